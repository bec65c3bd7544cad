//! What a guard can ask about values, as formulas over the names that `claim.rs` describes.

use super::formula::{Formula, Id};
use super::memory::widened;
use crate::ir::{Const, Prim};
use crate::rules::measure::Measure;
use crate::rules::operator::Predicate;

/// Whether `predicate` is true of `operands`, none of which is a heap.
pub(super) fn holds(f: &mut Formula, predicate: Predicate, operands: &[Id]) -> Id {
    let denial = match predicate {
        _ if let Some(order) = predicate.order() => return f.prim(order, operands),
        Predicate::IsA | Predicate::IsNotA => {
            let classes = f.prim(Prim::ShrU, &[operands[1], operands[0]]);
            let outside = is_even(f, classes);
            if predicate == Predicate::IsA { outside } else { return outside }
        }
        Predicate::Subtype => {
            let common = f.prim(Prim::And, operands);
            return f.same(common, operands[0]);
        }
        Predicate::Removable => is_even(f, operands[0]),
        Predicate::Distinct => {
            let [a, b] = [0, 1].map(|at| widened(f, operands[at]));
            f.same(a, b)
        }
        Predicate::NonNeg => f.with(Prim::Lt, operands[0], Const::zero(f.ty(operands[0]))),
        _ => f.is_zero(operands[0]),
    };
    f.not(denial)
}

/// Any constant that `measure` may give for `value`. It is a free unknown, moved just as far as
/// its meaning requires, so that no sample is wasted on bounds that miss the value.
pub(super) fn estimate(f: &mut Formula, measure: Measure, value: Id) -> Id {
    let free = f.input(f.ty(value));
    match measure {
        Measure::Lowest | Measure::Highest => {
            let order = if measure == Measure::Lowest { Prim::Le } else { Prim::Ge };
            let is_bound = f.prim(order, &[free, value]);
            f.select(is_bound, free, value)
        }
        Measure::MaybeOnes => f.prim(Prim::Or, &[value, free]),
        Measure::SureOnes => f.prim(Prim::And, &[value, free]),
    }
}

fn is_even(f: &mut Formula, name: Id) -> Id {
    let low = f.with(Prim::And, name, Const::I64(1));
    f.is_zero(low)
}
