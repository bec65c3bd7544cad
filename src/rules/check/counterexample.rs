//! Values on which a rule is wrong, in words and as a program.

use std::fmt;

use super::claim::Claim;
use super::formula::{Id, trap_of_code};
use super::memory::{Space, Start};
use super::replay;
use super::undef::Scalar;
use crate::ir::{Const, Module, Trap, Type};
use crate::rules::pattern::{Case, Pattern, Sort};

/// Values on which the two sides of a rule differ.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Counterexample {
    /// The left side that matched, which names the member of a family and the direction.
    pub matched: String,
    /// Each variable, each measure of one, and each place in memory that matters, with its value.
    pub values: Vec<(String, String)>,
    /// What the left side does, such as `gives 3`.
    pub left: String,
    /// What the right side does.
    pub right: String,
    /// Where that happens, if not in `.eir`: the point on which Bril or WebAssembly differs.
    pub note: Option<&'static str>,
    /// A program whose functions `left` and `right` run the two sides on these values, and whose
    /// `main` prints both. There is one if the rule uses only scalars, loads and stores, and the
    /// interpreter can show the difference.
    pub program: Option<Module>,
}

impl fmt::Display for Counterexample {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "in {}", self.matched)?;
        for (index, (name, value)) in self.values.iter().enumerate() {
            write!(f, "{} {name} = {value}", if index == 0 { " with" } else { "," })?;
        }
        write!(f, "\nthe left side {}, but the right side {}", self.left, self.right)?;
        self.note.map_or(Ok(()), |note| write!(f, "\n{note}"))
    }
}

/// `constant` as a rule would spell it. An unusual NaN shows its bits.
pub(super) fn show(constant: Const) -> String {
    match constant {
        Const::F32(0x7fc0_0000) | Const::F64(0x7ff8_0000_0000_0000) => "nan".to_owned(),
        Const::F32(bits) if f32::from_bits(bits).is_nan() => format!("nan({bits:#x})"),
        Const::F64(bits) if f64::from_bits(bits).is_nan() => format!("nan({bits:#x})"),
        _ => constant.to_string(),
    }
}

pub(super) fn outline(case: &Case, pattern: &Pattern) -> String {
    match pattern {
        Pattern::Var(var) => case.vars[*var].name.to_string(),
        Pattern::Literal(literal, _) => literal.to_string(),
        Pattern::Computed(_) => "{..}".to_owned(),
        Pattern::Named(var, inner) => {
            format!("{} @ {}", case.vars[*var].name, outline(case, inner))
        }
        Pattern::Apply(operator, operands) => {
            let operands = operands.iter().map(|operand| format!(" {}", outline(case, operand)));
            format!("({}{})", operator.name(), operands.collect::<String>())
        }
    }
}

/// Numbers the 64-bit names of the model in the order that they are mentioned.
struct Names {
    seen: Vec<(&'static str, Const)>,
    /// The name 0 is null, unless memory is accessed through it.
    has_null: bool,
}

impl Names {
    fn of(&mut self, noun: &'static str, name: Const) -> String {
        if !self.seen.contains(&(noun, name)) {
            self.seen.push((noun, name));
        }
        let before = self.seen.iter().take_while(|&&known| known != (noun, name));
        format!("{noun} {}", before.filter(|known| known.0 == noun).count() + 1)
    }

    fn value(&mut self, ty: Option<Type>, value: Const) -> String {
        match ty {
            Some(Type::Ref(_)) if self.has_null && value == Const::I64(0) => "null".to_owned(),
            Some(ty) if ty.is_pointer() && value != Const::Undef => self.of("object", value),
            _ => show(value),
        }
    }
}

impl Counterexample {
    /// The counterexample that `inputs` are, if evaluation confirms that they are one.
    pub(super) fn new(claim: &Claim, inputs: &[Const]) -> Option<Self> {
        let Claim { case, typing, .. } = claim;
        let mut at = Vec::new();
        claim.formula.evaluate(inputs, &mut at);
        if at[claim.wrong] != Const::Bool(true) {
            return None;
        }
        let has_null = claim.memory.objects().all(|object| at[object] != Const::I64(0));
        let mut names = Names { seen: Vec::new(), has_null };
        let mut values = Vec::new();
        let value_of = |scalar: Scalar| match at[scalar.is_undef] {
            Const::Bool(true) => Const::Undef,
            _ => at[scalar.bits],
        };
        for ((var, &sort), scalar) in case.vars.iter().zip(&typing.vars).zip(&claim.vars) {
            let Some(value) = scalar.map(value_of) else { continue };
            let shown = match (var.sort, typing.first_type(sort)) {
                (_, Some(ty)) if ty.is_pointer() => names.value(Some(ty), value),
                (_, Some(ty)) => format!("{}:{}", show(value), ty.keyword()),
                (Sort::Site, _) => names.of("site", value),
                (Sort::Type, _) => names.of("type", value),
                _ => format!("key {}", show(value)),
            };
            values.push((var.name.to_string(), shown));
        }
        for &(measure, var, id) in &claim.measures {
            values.push((format!("{}({})", measure.name(), case.vars[var].name), show(at[id])));
        }

        let differing = claim.results.iter().find(|it| at[it.is_allowed] == Const::Bool(false));
        let results = differing.unwrap_or(&claim.results[0]);
        let sides = (results.left.bits, results.right.bits);
        let root = typing.first_type(typing.applications[0]);
        let mut probed = String::new();
        for read in &claim.memory.reads {
            let object = names.value(Some(Type::any()), at[read.address.object]);
            let key = show(at[read.address.key]);
            let place = match read.address.space {
                Space::Cells(_) => format!("key {key} of {object}"),
                Space::Undefs(_) => format!("whether key {key} of {object} is undef"),
                Space::Count => format!("the count of {object}"),
                Space::Frees => format!("the number of frees of {object}"),
                Space::Keeps => format!("whether {object} is kept alive"),
                Space::Lengths => format!("the length of {object}"),
                Space::Bytes => format!("byte {key} of linear memory"),
            };
            if root.is_none() && read.result != sides.0 && read.result != sides.1 {
                continue;
            }
            let entry = match read.heap.start {
                Start::Fixed if object != "null" => Some((place.clone(), show(at[read.result]))),
                Start::Var(var) => {
                    Some((format!("{place} in {}", case.vars[var].name), show(at[read.initial])))
                }
                _ => None,
            };
            values.extend(entry.filter(|entry| !values.contains(entry)));
            probed = place;
        }

        let mut outcome = |trap: Id, result: Scalar| match trap_of_code(at[trap]) {
            Some(fault @ Trap::Undefined) => format!("faults ({fault})"),
            Some(trap) => format!("traps ({trap})"),
            None if root.is_none() => format!("leaves {probed} at {}", show(value_of(result))),
            None => format!("gives {}", names.value(root, value_of(result))),
        };
        let mut left = outcome(claim.traps.0, results.left);
        let mut right = outcome(claim.traps.1, results.right);
        let unmet = claim.needs.iter().find(|n| at[n.0] == Const::Bool(false));
        if let Some((_, fact)) = unmet {
            left = "takes effect at once".to_owned();
            right = format!("is lazy where `{fact}` does not hold");
        }
        let is_replayable = claim.is_replayable && unmet.is_none();
        let program = if is_replayable { replay::program(claim, &at, sides) } else { None };
        let (matched, note) = (outline(case, &case.left), claim.model.note());
        Some(Self { matched, values, left, right, note, program })
    }
}
