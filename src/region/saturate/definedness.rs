//! Keeps extraction from making a value `undef` that was not.
//!
//! Rules are equalities only on defined values. `(a + y) - y` and `a` share a class, but if `y` is
//! `undef` then only the first is. Any input of a window may be, so new code is taken only if no
//! input reaches a result that it did not reach before.

use egg::Id;
use rustc_hash::FxHashMap;

use super::choices::{Class, Source, Way};
use super::window::Window;
use crate::ir::{Body, Const, Op, Value};
use crate::region::EGraph;

/// A `select` passes on only one arm, so what reaches a result depends on the conditions. A set of
/// cases has one bit for each way that six conditions can fall, and these are where each is true.
const WHERE_TRUE: [u64; 6] = [
    0xaaaa_aaaa_aaaa_aaaa,
    0xcccc_cccc_cccc_cccc,
    0xf0f0_f0f0_f0f0_f0f0,
    0xff00_ff00_ff00_ff00,
    0xffff_0000_ffff_0000,
    0xffff_ffff_0000_0000,
];

/// For each input, the cases in which it reaches some term.
type Reach = FxHashMap<Value, u64>;

/// Whether every result of `window` is defined in the `new` code wherever it is in the old.
///
/// `new` has operands first. `ids` gives the e-class of each class, and `terms` the class of each
/// term of the window.
pub(super) fn is_kept<'a>(
    egraph: &EGraph,
    body: &Body,
    window: &Window,
    (ids, terms): (&[Id], &[Class]),
    new: impl Iterator<Item = (Class, &'a Way)>,
) -> bool {
    let mut conditions = Conditions { egraph, seen: Vec::new() };
    let mut before = FxHashMap::default();
    // Beyond six conditions, an arm may reach its `select` but cannot be relied on to.
    let mut at_most = FxHashMap::default();
    let reach = |reaches: &FxHashMap<Value, Reach>, value: Value| match reaches.get(&value) {
        Some(reach) => reach.clone(),
        None if body.as_const(value).is_some() => Reach::default(),
        None => Reach::from_iter([(value, u64::MAX)]),
    };
    for member in window.context.iter().chain(&window.members) {
        for (reaches, unknown) in [(&mut before, 0), (&mut at_most, u64::MAX)] {
            let operands: Vec<Reach> =
                member.operands.iter().map(|it| reach(reaches, it.0)).collect();
            let own = match member.op {
                Op::Select => {
                    joined(operands.iter().zip(conditions.of_select(member.operands[0].1, unknown)))
                }
                _ => joined(operands.iter().map(|operand| (operand, u64::MAX))),
            };
            reaches.insert(member.value, own);
        }
    }

    let mut after = vec![Reach::default(); ids.len()];
    for (class, way) in new {
        let operands = way.operands.iter().map(|&operand| &after[operand]);
        let is_undefined_constant = |&operand: &Class| {
            egraph[ids[operand]].data.constant.is_some() && !after[operand].is_empty()
        };
        after[class] = match way.source {
            Source::Input(index) => reach(&at_most, window.inputs[index].value),
            Source::Op(Op::Select, _) => {
                joined(operands.zip(conditions.of_select(ids[way.operands[0]], u64::MAX)))
            }
            // It is harmless only thanks to its constants, and faults if they are not there.
            Source::Op(Op::Prim(prim), _)
                if prim.can_trap()
                    && !way.traps
                    && way.operands.iter().any(is_undefined_constant) =>
            {
                return false;
            }
            _ => joined(operands.map(|operand| (operand, u64::MAX))),
        };
    }
    window.members.iter().zip(terms).filter(|(term, _)| term.is_root).all(|(term, &class)| {
        let before = &before[&term.value];
        after[class].iter().all(|(input, cases)| cases & !before.get(input).unwrap_or(&0) == 0)
    })
}

/// What reaches a term that uses each of its `operands` in the given cases.
fn joined<'a>(operands: impl Iterator<Item = (&'a Reach, u64)>) -> Reach {
    let mut all = Reach::default();
    for (reach, used) in operands {
        for (&input, &cases) in reach {
            *all.entry(input).or_default() |= cases & used;
        }
    }
    all
}

struct Conditions<'a> {
    egraph: &'a EGraph,
    seen: Vec<Id>,
}

impl Conditions<'_> {
    /// The cases in which a `select` on `condition` uses each operand. For a condition beyond the
    /// sixth, both arms get `unknown`.
    fn of_select(&mut self, condition: Id, unknown: u64) -> [u64; 3] {
        let class = &self.egraph[condition];
        let where_true = if let Some(Const::Bool(truth)) = class.data.constant {
            Some(if truth { u64::MAX } else { 0 })
        } else {
            let place = self.seen.iter().position(|&seen| seen == class.id).unwrap_or_else(|| {
                self.seen.push(class.id);
                self.seen.len() - 1
            });
            WHERE_TRUE.get(place).copied()
        };
        where_true.map_or([u64::MAX, unknown, unknown], |cases| [u64::MAX, cases, !cases])
    }
}
