//! Computes an operator on the edges into a join, where it folds on every one.
//!
//! ```text
//! yes:  jump join(x + 1)        yes:  jump join(1)
//! no:   jump join(x + 2)        no:   jump join(2)
//! join(y):  d = y - x           join(d):
//! ```
//!
//! The operator must be the only use of the parameter, so that one parameter replaces another.

use smallvec::SmallVec;

use super::cursor::Source;
use super::engine::{Emit, Engine};
use super::ranges::Ranges;
use super::walk::{Joined, Walk};
use crate::ir::{Block, Prim, Value, ValueData, Values};

impl<'a, E: Engine> Walk<'_, 'a, E> {
    /// A new parameter of the current block for the result of `prim` on `args`, if it has that
    /// result at hand on every edge.
    pub fn fold_on_edges(
        &mut self,
        source: Source<'a>,
        prim: Prim,
        args: &[Value],
        like: ValueData,
    ) -> Option<Value> {
        let Joined { block, edges } =
            self.joined.as_ref().filter(|it| it.block == self.out.block())?;
        let (block, params) = (*block, &self.out.body().blocks[*block].params);
        let place = |arg: Value| params.binary_search(&arg).ok();
        let places: SmallVec<[Option<usize>; 2]> = args.iter().map(|&arg| place(arg)).collect();
        // Values are numbered in order, so one that is older than the parameters is there on the edges.
        let is_older = |arg: Value| self.out.as_const(arg).is_some() || arg < params[0];
        let fits = |at: usize| match places[at] {
            Some(_) => self.input.is_used_once(source.written[at], self.visiting),
            None => is_older(args[at]),
        };
        if prim.can_trap() || places.iter().all(Option::is_none) || !(0..args.len()).all(fits) {
            return None;
        }
        let edges = edges.clone();
        let mut fold = |emit: Emit| -> Option<Vec<(Block, Value)>> {
            let on_edge = |&from: &Block| {
                let passed = &self.out.body().blocks[from].term.edges[0].args;
                let args: Values = args
                    .iter()
                    .zip(&places)
                    .map(|(&arg, at)| at.map_or(arg, |at| passed[at]))
                    .collect();
                self.out.move_to(from);
                let result = self.step(source).try_compute(prim.into(), &args, like.ty, emit);
                self.out.move_to(block);
                Some((from, result?))
            };
            edges.iter().map(on_edge).collect()
        };
        fold(Emit::Trial)?;
        let passed = fold(Emit::Nothing)?;
        if passed.iter().all(|it| it.1 == passed[0].1) {
            return Some(passed[0].1);
        }
        let param = self.out.add_param(like, &passed);
        if Ranges::covers(like.ty) {
            self.ranges.define_param(&mut self.out, param, passed.into_iter());
        }
        Some(param)
    }
}
