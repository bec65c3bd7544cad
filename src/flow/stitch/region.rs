//! The output of a walk, and the place in it where code is being added.
//!
//! Values flow without regard to their static reference type, and may name virtual objects. Both
//! are put right here, at the moment an emitted operation takes a value as an operand.

use cranelift_entity::SecondaryMap;
use cranelift_entity::packed_option::PackedOption;

use super::facts::{Fact, Facts};
use super::guesses::Guesses;
use super::ledger::Ledger;
use super::objects::{Object, State};
use super::scopes::Scopes;
use super::{Context, Counts};
use crate::flow::remarks::Reason;
use crate::ir::{
    Block, BlockData, Body, Const, HeapType, Inst, Module, Op, Pos, Symbol, Type, Value, Values,
};

/// More pointers into one object than this, and it is allocated.
const MOST_INTERIOR: usize = 256;

/// Where an object comes from, as far as that tells it from others.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(super) enum Origin {
    #[default]
    Unknown,
    /// An allocating instruction.
    Site,
    /// Virtual objects that met at a join or a header.
    Merge,
}

/// What holds of a value wherever it can be used.
#[derive(Clone, Copy, Default)]
pub(super) struct Info {
    /// The block that computes it, for results of `emit`.
    pub home: PackedOption<Block>,
    /// The operator and its first and last operand, for results of `emit`.
    pub definition: Option<(Op, Value, Value)>,
    /// The pointer that a chain of `ptradd`s started from.
    pub base: PackedOption<Value>,
    pub origin: Origin,
    pub exact: PackedOption<HeapType>,
    /// The length of an array, if it is known and small.
    pub length: Option<u8>,
    pub nonnull: bool,
    /// It has been the name of a virtual object.
    pub was_virtual: bool,
    /// Such a name has been assigned somewhere.
    pub assigned: bool,
    /// A load was answered with it.
    pub loaded: bool,
}

/// What the code being emitted is for.
#[derive(Clone, Copy)]
pub(super) enum Purpose {
    Op(Op),
    Other(Reason),
}

/// The output so far, with what is known at its current end.
pub(crate) struct Region<'a> {
    pub(super) cx: Context<'a>,
    pub(super) body: Body,
    pub(super) block: Block,
    pub(super) state: State,
    pub(super) scopes: Scopes,
    pub(super) info: SecondaryMap<Value, Info>,
    pub(super) facts: Facts,
    pub(super) guesses: Guesses,
    pub(super) ledger: Ledger,
    pub(super) counts: Counts,
    /// Counts what is learned about memory, to tell old from new.
    pub(super) clock: u32,
    /// Some variable is assigned in several places.
    pub(super) needs_phis: bool,
    /// The position, result name and purpose of the input's operation.
    pub(super) pos: Pos,
    pub(super) name: Option<Symbol>,
    pub(super) purpose: Purpose,
    /// The types that its operands have in the input.
    pub(super) written_types: Vec<Type>,
}

impl<'a> Region<'a> {
    /// An empty output, with room for about as much as `input`.
    pub(super) fn new(cx: Context<'a>, input: &Body, guesses: Guesses) -> Self {
        let mut body = Body::default();
        body.values.reserve(input.values.len());
        body.blocks.reserve(input.blocks.len() * 3 / 2);
        Self {
            cx,
            block: body.entry(),
            body,
            state: State::default(),
            scopes: Scopes::default(),
            info: input.value_table(),
            facts: Facts::default(),
            guesses,
            ledger: Ledger::default(),
            counts: Counts::default(),
            clock: 0,
            needs_phis: false,
            pos: Pos::default(),
            name: None,
            purpose: Purpose::Other(Reason::Limit),
            written_types: Vec::new(),
        }
    }

    pub fn module(&self) -> &'a Module {
        self.cx.module
    }

    /// The output, for the types and constants of its values.
    pub fn body(&self) -> &Body {
        &self.body
    }

    /// The position of the input's operation.
    pub fn pos(&self) -> Pos {
        self.pos
    }

    pub fn constant(&mut self, ty: Type, constant: Const) -> Value {
        self.body.constant(self.cx.module.type_of(constant).unwrap_or(ty), constant)
    }

    /// Whether a result of [`Region::emit`] can be used here.
    #[inline]
    pub fn is_available(&self, value: Value) -> bool {
        self.info[value].home.expand().is_none_or(|home| self.scopes.dominates(home, self.block))
    }

    /// Adds an operator that depends on its operands alone, and returns its result.
    pub fn emit(&mut self, op: Op, args: &[Value], ty: Type) -> Value {
        let result = self.body.add_value(ty, self.name);
        let ends = args.first().zip(args.last());
        self.info[result] = Info {
            home: self.block.into(),
            definition: ends.map(|(&first, &last)| (op, first, last)),
            ..Info::default()
        };
        if op == Op::PtrAdd {
            let base = self.base(args[0]);
            self.info[result].base = base.into();
            let object = self.state.edit(base);
            if let Some(object) = object.filter(|object| object.interior.len() < MOST_INTERIOR) {
                object.interior.push(result);
                return result;
            }
        }
        let safe = match op {
            Op::Prim(prim) if prim.can_trap() => {
                let known = args.iter().map(|&arg| self.body.as_const(arg));
                !prim.can_trap_on(&known.collect::<smallvec::SmallVec<[Option<Const>; 2]>>())
            }
            _ => false,
        };
        let args = match op {
            Op::Select => [Type::Bool, ty, ty]
                .iter()
                .zip(args)
                .map(|(&ty, &arg)| self.operand(arg, ty))
                .collect(),
            _ => self.operands(op, args),
        };
        self.push(op, args, &[result], safe);
        result
    }

    /// Makes room for `count` instructions in an empty block. Most blocks hold one or two, and a
    /// vector that is left to grow starts with four.
    pub(super) fn make_room(&mut self, count: usize) {
        let insts = &mut self.body.blocks[self.block].insts;
        if insts.is_empty() && count < 4 {
            insts.reserve_exact(count);
        }
    }

    /// Adds any instruction.
    pub(super) fn run(&mut self, op: Op, args: &[Value], results: &[Value], safe: bool) {
        let args = self.operands(op, args);
        self.push(op, args, results, safe);
    }

    pub(super) fn push(&mut self, op: Op, args: Values, results: &[Value], safe: bool) {
        let inst = Inst { op, args, results: Values::from_slice(results), pos: self.pos, safe };
        self.body.blocks[self.block].insts.push(inst);
    }

    /// `args` as real values of the types that `op` takes.
    pub(super) fn operands(&mut self, op: Op, args: &[Value]) -> Values {
        if !args.iter().any(|&arg| self.body.ty(arg).is_pointer()) {
            return Values::from_slice(args);
        }
        if op == Op::Yield {
            return self.yield_operands(args);
        }
        let Context { module, func, .. } = self.cx;
        let types = self.body.types_of(args);
        // Some operators take their type from an operand, which may have lost it with its cast.
        // `length` would take any abstract type, under which there may be structs too.
        let own: &[Type] = if op == Op::Length { &self.written_types } else { &types };
        let found =
            op.types(module, func, own).or_else(|_| op.types(module, func, &self.written_types));
        let wanted: &[Type] = found.as_ref().map_or(&types, |found| &found.operands);
        args.iter().zip(wanted).map(|(&arg, &ty)| self.operand(arg, ty)).collect()
    }

    /// `value` as a real value whose static type fits `ty`.
    pub(super) fn operand(&mut self, value: Value, ty: Type) -> Value {
        if !ty.is_pointer() {
            return value;
        }
        self.materialize(value);
        self.view(value, ty)
    }

    /// The real `value` under a static type that fits `ty`.
    pub(super) fn view(&mut self, value: Value, ty: Type) -> Value {
        let fits = |value: Value| self.cx.module.types.is_subtype(self.body.ty(value), ty);
        if fits(value) {
            return value;
        }
        if let Some(view) = self.views(value).find(|&view| fits(view)) {
            return view;
        }
        match (self.body.as_const(value), ty) {
            (Some(constant @ Const::Undef), _) | (Some(constant @ Const::Null), Type::Ref(_)) => {
                self.body.constant(ty, constant)
            }
            _ => {
                let view = self.body.add_value(ty, self.body.values[value].name);
                self.push(Op::CastPointer(ty), [value][..].into(), &[view], false);
                self.learn(value, Fact::View(view));
                view
            }
        }
    }

    pub(super) fn add_block(&mut self, data: BlockData, dominator: Option<Block>) -> Block {
        let block = self.body.blocks.push(data);
        self.scopes.add(block, dominator);
        block
    }

    /// The pointer that `value` was computed from by offsets, or `value` itself.
    #[inline]
    pub(super) fn base(&self, value: Value) -> Value {
        self.info[value].base.expand().unwrap_or(value)
    }

    /// The virtual object that `value` names.
    #[inline]
    pub(super) fn object(&self, value: Value) -> Option<&Object> {
        self.info[value]
            .was_virtual
            .then(|| self.state.objects.get(&value))?
            .map(|object| &**object)
    }

    /// Whether `value` names a virtual object or points into one.
    #[inline]
    pub(super) fn is_virtual(&self, value: Value) -> bool {
        self.object(self.base(value)).is_some()
    }

    pub(super) fn int(&self, value: Value) -> Option<i64> {
        self.body.as_const(value)?.as_int()
    }

    pub(super) fn int_constant(&mut self, ty: Type, value: i64) -> Value {
        self.body.constant(ty, Const::int(ty, value).unwrap_or(Const::Undef))
    }
}
