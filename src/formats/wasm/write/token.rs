//! A function on its way to bytes: Wasm instructions over variables and named labels.
//!
//! Which locals are needed, which of them can be non-nullable, and how deep each label lies are
//! only known once the whole function is laid out, so tokens leave all three open.

use wasm_encoder::{Instruction, RefType};

use crate::formats::wasm::moves::Mark;
use crate::ir::{Block, BlockData, Catch, Func, Opaque, Prim, Type, Value};

/// Where a branch goes.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Label {
    /// Past the `end` that this block follows, with the values of its parameters.
    Forward(Block),
    /// To the `loop` that this block heads.
    Back(Block),
    /// Out of the function.
    Return,
}

/// What the consumer of a non-nullable variable needs, in case its local turns out nullable.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Demand {
    Nothing,
    NonNull,
    /// It is only copied to this non-nullable variable, which then becomes nullable too. A check
    /// would be wrong here: a variable that was never assigned may be copied.
    Into(Value),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Construct {
    Block,
    Loop,
    If,
    /// A legacy `try` that catches only what is delegated to it.
    Holder,
    /// A block that gives the `anyref` that failed a cast.
    Cast,
}

/// What a branch asks of the reference that it takes along.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Narrowing {
    NonNull,
    Cast(Type),
}

/// The handlers around one call or `throw`.
#[derive(Clone, Debug)]
pub(super) struct Handlers {
    /// The block that receives the results.
    pub success: Block,
    pub landings: Vec<(Catch, Block)>,
    /// They are the clauses of a `try`, and not of a `try_table`.
    pub legacy: bool,
}

#[derive(Clone, Debug)]
pub(super) enum Token {
    /// Where the next instruction came from.
    At(Mark),
    /// An instruction that names no local, label or function.
    Plain(Instruction<'static>),
    /// A scalar operator on operands of this type.
    Prim(Prim, Type),
    /// Turns any `i32` into 0 or 1. A condition needs no such thing.
    Normalize,
    Opaque(Opaque),
    /// The tail call of an opaque `call_indirect`.
    TailOpaque(Opaque),
    Call(Func),
    TailCall(Func),
    RefFunc(Func),
    /// Raises what this landing holds.
    Rethrow(Block),

    Get(Value, Demand),
    Set(Value),
    Tee(Value, Demand),
    /// This non-nullable variable is about to be given what validation takes to be nullable.
    Undefine(Value),

    /// Opens a construct that `label` names, and whose `end` gives what `leads_to` takes.
    Open {
        construct: Construct,
        label: Option<Label>,
        leads_to: Option<Label>,
    },
    Else,
    /// Starts the clause of a [`Construct::Holder`].
    Hold,
    End,
    /// Control cannot get here, but validation does not know it.
    Dead,
    Br(Label),
    BrIf(Label),
    BrOnNull(Label),
    /// Branches with a reference that passes, and drops any other.
    BrOn(Narrowing, Label),
    /// Leaves the innermost construct, a [`Construct::Cast`], unless its operand is of this type.
    BrOnCastFail(RefType),
    /// The last label is the default.
    BrTable(Vec<Label>),
    Try(Box<Handlers>),
    /// Ends the innermost `Try`, and holds the `catch` clauses of a legacy one.
    EndTry(Box<Handlers>),
}

impl Handlers {
    /// Whether a legacy clause stores the payload for `landing` itself. A label could only carry
    /// several values as multiple results, which the input may not have.
    pub(super) fn stores_payload(legacy: bool, landing: &BlockData) -> bool {
        legacy && landing.params.len() > 1 || Self::holds(legacy, landing)
    }

    /// Whether `landing` is written inside a clause of its own, for the sake of a `rethrow`.
    pub(super) fn holds(legacy: bool, landing: &BlockData) -> bool {
        legacy && landing.catch.is_some_and(|catch| catch.with_exception)
    }
}

/// Makes a condition of the `i32` that `tokens` end with, negated if `negate` is set.
pub(super) fn as_condition(tokens: &mut Vec<Token>, mut negate: bool) {
    loop {
        match tokens.last_mut() {
            Some(Token::Normalize) => {}
            Some(Token::Plain(Instruction::I32Eqz)) => negate = !negate,
            Some(Token::Prim(prim, _)) if negate && opposite(*prim).is_some() => {
                *prim = opposite(*prim).unwrap_or(*prim);
                return;
            }
            _ => {
                if negate {
                    tokens.push(Token::Plain(Instruction::I32Eqz));
                }
                return;
            }
        }
        tokens.pop();
    }
}

/// Whether the condition that `tokens` end with is shorter when it is negated.
pub(super) fn is_negated(tokens: &[Token]) -> bool {
    matches!(tokens.last(), Some(Token::Plain(Instruction::I32Eqz)))
}

fn opposite(comparison: Prim) -> Option<Prim> {
    use Prim::{Eq, Feq, Fne, Ge, GeU, Gt, GtU, Le, LeU, Lt, LtU, Ne};
    let pairs = [(Eq, Ne), (Lt, Ge), (Gt, Le), (LtU, GeU), (GtU, LeU), (Feq, Fne)];
    let mut both_ways = pairs.into_iter().flat_map(|(a, b)| [(a, b), (b, a)]);
    both_ways.find(|&(a, _)| a == comparison).map(|(_, b)| b)
}
