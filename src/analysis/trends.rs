//! Header parameters that only ever move one way, by constant steps.
//!
//! The step may differ from path to path, and may be none at all. With the test that ends the loop,
//! that is enough to bound the parameter.

use smallvec::SmallVec;

use super::cfg::Incoming;
use super::counters::{Induction, mirrored, passed};
use super::loops::Loop;
use crate::ir::{Body, Op, Prim, TypeSet, Value};

/// How many values are followed from an edge back towards the parameter.
const MOST_FOLLOWED: usize = 16;

/// While what a loop goes on, for a counter that moves towards its limit.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Stays {
    Before,
    UpTo,
    Unequal,
}

/// A test that every iteration which goes on has passed.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Limit {
    pub stays: Stays,
    pub is_unsigned: bool,
    /// It is the next value that is tested, and not the parameter.
    pub of_next: bool,
    /// What it is compared with, if that is the same in every iteration.
    pub invariant: Option<Value>,
}

#[derive(Clone, Copy, Debug)]
pub(crate) struct Trend {
    /// The parameter's place among those of the header.
    pub index: usize,
    pub rises: bool,
    /// The most that one iteration moves it by.
    pub longest_step: i64,
    /// Some step is not checked for overflow.
    pub may_wrap: bool,
    pub test: Option<Limit>,
}

impl Induction {
    /// The parameters of the header of `of` that never fall, or never rise.
    pub(crate) fn trends(&self, body: &Body, of: Loop) -> Vec<Trend> {
        let params = body.blocks[self.flow.loops().header(of)].params.iter().enumerate();
        let integers = params.filter(|&(_, &param)| TypeSet::INT.contains(body.ty(param)));
        let mut trends: Vec<(Trend, Value)> = integers
            .filter_map(|(index, &param)| Some((self.trend(body, of, index, param)?, param)))
            .collect();
        if trends.is_empty() {
            return Vec::new();
        }
        let spine = self.flow.spine(of).into_iter();
        let tests: Vec<_> = spine.filter_map(|block| self.staying_test(body, of, block)).collect();
        for (trend, param) in &mut trends {
            let next = passed(body, self.flow.back_edges(of), trend.index);
            let both_ways = tests.iter().flat_map(|&(prim, a, b)| {
                [Some((prim, a, b)), mirrored(prim).map(|it| (it, b, a))]
            });
            let of_counter = both_ways.flatten().filter(|it| it.1 == *param || Some(it.1) == next);
            let limits = of_counter.filter_map(|(prim, tested, limit)| {
                let stays = match (prim, trend.rises) {
                    (Prim::Lt | Prim::LtU, true) | (Prim::Gt, false) => Stays::Before,
                    (Prim::Le | Prim::LeU, true) | (Prim::Ge, false) => Stays::UpTo,
                    (Prim::Ne, _) => Stays::Unequal,
                    _ => return None,
                };
                let invariant = if self.is_invariant(of, limit) { Some(limit) } else { None };
                let is_unsigned = matches!(prim, Prim::LtU | Prim::LeU);
                Some(Limit { stays, is_unsigned, of_next: tested != *param, invariant })
            });
            // These need the least to be known about the limit.
            trend.test = limits.min_by_key(|it| (it.stays != Stays::Before, it.is_unsigned));
        }
        trends.into_iter().map(|(trend, _)| trend).collect()
    }

    /// Follows what the edges back pass for `param`, through constant steps and joins, to `param`.
    fn trend(&self, body: &Body, of: Loop, index: usize, param: Value) -> Option<Trend> {
        let arg = |edge: Incoming, index: usize| edge.edge(body).args.get(index).copied();
        let mut pending: SmallVec<[(Value, i64); 4]> = SmallVec::new();
        for edge in self.flow.back_edges(of) {
            pending.push((arg(edge, index)?, 0));
        }
        let mut trend = Trend { index, rises: true, longest_step: 0, may_wrap: false, test: None };
        let mut direction = None;
        for _ in 0..MOST_FOLLOWED {
            let Some((value, moved)) = pending.pop() else {
                return Some(Trend { rises: direction?, ..trend });
            };
            if value == param {
                trend.longest_step = trend.longest_step.max(moved);
            } else if let Some(inst) = self.definitions.inst(body, value) {
                let constant = |at: usize| body.as_const(*inst.args.get(at)?)?.as_int();
                let (prim, from, step) = match (inst.op, constant(0), constant(1)) {
                    (Op::Prim(prim @ (Prim::Add | Prim::AddOvf)), _, Some(step)) => (prim, 0, step),
                    (Op::Prim(prim @ (Prim::Add | Prim::AddOvf)), Some(step), _) => (prim, 1, step),
                    (Op::Prim(prim @ (Prim::Sub | Prim::SubOvf)), _, Some(step)) => {
                        (prim, 0, step.checked_neg()?)
                    }
                    _ => return None,
                };
                if *direction.get_or_insert(step >= 0) != (step >= 0) {
                    return None;
                }
                trend.may_wrap |= !prim.is_checked();
                pending.push((inst.args[from], moved.checked_add(step.checked_abs()?)?));
            } else {
                let join = self.definitions.block(value)?;
                if self.flow.loops().innermost(join) != Some(of) || self.flow.cfg().is_header(join)
                {
                    return None;
                }
                let place = self.definitions.place(join, value)?;
                for &edge in self.flow.cfg().incoming(join) {
                    pending.push((arg(edge, place)?, moved));
                }
            }
        }
        None
    }
}
