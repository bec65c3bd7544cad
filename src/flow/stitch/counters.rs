//! The bounds of loop counters, worked out as their header is entered.
//!
//! Take `for (i = 0; i < n; i++)`. Every iteration that goes on has passed the test, so there `i` is
//! below the largest integer and `i + 1` does not wrap. So `i` never falls below its start. If it
//! starts at most at `n`, it also stays so, and after the loop it equals `n`.
//!
//! This is a proof by induction and not a guess, so it never costs a second walk.

use super::engine::Engine;
use super::walk::Walk;
use crate::analysis::trends::{Stays, Trend};
use crate::ir::{Block, Bounds, Order, Prim, Value};

impl<E: Engine> Walk<'_, '_, E> {
    /// Says what holds in every iteration for the `params` of the header `block`, which start as
    /// `starts`.
    pub fn bound_counters(&mut self, block: Block, starts: &[Value], params: &[Value]) {
        let Some(of) = self.input.natural_loop(block) else { return };
        for trend in self.input.induction().trends(self.input.body, of) {
            self.bound_counter(trend, starts[trend.index], params[trend.index]);
        }
    }

    fn bound_counter(&mut self, trend: Trend, start: Value, param: Value) {
        let all = Bounds::of_type(self.out.ty(param));
        // A falling counter is reasoned about as the rising one that is its negation.
        let ends = |bounds: Bounds| {
            let (low, high) = (i128::from(bounds.lowest()), i128::from(bounds.highest()));
            if trend.rises { (low, high) } else { (-high, -low) }
        };
        let (first, last_start) = ends(self.ranges.bounds(&self.out, start));
        let (step, end) = (i128::from(trend.longest_step), ends(all).1);
        let mut last = end;
        let mut relation = None;
        if let Some(test) = trend.test {
            let limit = test.invariant.map(|old| self.value(old));
            let limits = limit.map_or(all, |it| self.ranges.bounds(&self.out, it));
            let (before, up_to) =
                if trend.rises { (Prim::Lt, Prim::Le) } else { (Prim::Gt, Prim::Ge) };
            let starts = |how: Prim| {
                limit.is_some_and(|it| self.ranges.order(&self.out, start, it).implies(how))
            };
            // What holds at the header if it does on the way in.
            let kept = match (test.stays, test.of_next) {
                (Stays::UpTo, true) => Some(up_to),
                (Stays::Before | Stays::Unequal, true) => Some(before),
                (Stays::Before | Stays::Unequal, false) if step == 1 => Some(up_to),
                _ => None,
            };
            relation = kept.filter(|&how| starts(how)).zip(limit);
            // Steps of 1 meet a limit that is ahead. Unsigned, the numbers must not be negative.
            if test.stays == Stays::Unequal && (step != 1 || relation.is_none())
                || test.is_unsigned && (!trend.rises || first < 0 || limits.lowest() < 0)
            {
                return;
            }
            let passing = ends(limits).1 - i128::from(test.stays != Stays::UpTo);
            last = last_start.max(if test.of_next { passing } else { passing + step });
            let stepped_from = if test.of_next { last } else { passing };
            if trend.may_wrap && stepped_from + step > end {
                return;
            }
        } else if trend.may_wrap {
            return;
        }
        let (low, high) =
            if trend.rises { (first, last.min(end)) } else { (-last.min(end), -first) };
        self.ranges.define(&self.out, param, Bounds::between(low as i64, high as i64));
        if let Some((how, limit)) = relation
            && let Some(order) = Order::of(how, true)
        {
            self.ranges.assume_order(&self.out, param, order, limit);
        }
    }
}
