//! Rebuilds a body region by region, carrying what is known from each region to the next.
//!
//! This is partial escape analysis, as in Stadler, Würthinger and Mössenböck's "Partial Escape
//! Analysis and Scalar Replacement for Java", with an [`Engine`] as its transfer function. The same
//! walk numbers values, folds branches and forwards loads. An object is allocated only on the paths
//! where it escapes, and no path allocates more than it did before.

mod access;
mod assumed;
mod back_edge;
mod context;
mod deduce;
mod duplicate;
mod engine;
mod facts;
mod guesses;
mod header;
mod holds;
mod identity;
mod input;
mod join;
mod join_memory;
mod ledger;
mod materialize;
mod memory;
mod objects;
mod region;
mod scopes;
mod selections;
mod transfer;
mod walk;

pub(crate) use context::Context;
pub use context::Counts;
pub(crate) use engine::{Engine, StoreFate};
pub(crate) use memory::{Address, Contents};
pub(crate) use region::Region;

use self::guesses::Guesses;
use self::input::Input;
use self::walk::Walk;
use super::place_phis;
use super::remarks::Remark;
use crate::ir::{Body, Exit, Terminator};

/// How often code is duplicated in one body. Each time can only take copies that do not overlap.
const MOST_DUPLICATIONS: usize = 4;

/// The outcome of [`stitch`].
pub(crate) struct Stitched {
    pub remarks: Vec<Remark>,
    pub counts: Counts,
    /// Stitching again after a clean-up may gain more.
    pub unfinished: bool,
}

/// Rewrites `body`, which is in SSA form and stays so. It leaves dead code behind.
///
/// The operations that it duplicates are taken from `budget`.
pub(crate) fn stitch(
    body: &mut Body,
    cx: Context<'_>,
    engine: &mut impl Engine,
    budget: &mut usize,
) -> Stitched {
    fold_constant_branches(body);
    let mut earlier = Counts::default();
    let mut duplications = 0;
    loop {
        let input = Input::new(cx, body);
        let mut guesses = Guesses::default();
        let mut walk = loop {
            earlier.walks += 1;
            let mut walk = Walk::run(&input, &mut *engine, guesses);
            if walk.out.guesses.settle() {
                break walk;
            }
            guesses = walk.out.guesses;
        };
        if !walk.selections.is_empty() && duplications < MOST_DUPLICATIONS {
            duplications += 1;
            let results = walk.selections;
            selections::expand(body, &results);
            continue;
        }
        let conflicts = std::mem::take(&mut walk.conflicts);
        let plans = if duplications < MOST_DUPLICATIONS {
            duplicate::plan(&input, conflicts, budget)
        } else {
            Vec::new()
        };
        if plans.is_empty() {
            let output = walk.take_body();
            let Region { ledger, mut counts, guesses, .. } = walk.out;
            // A use in a block that turned out dead may have kept an object alive at a join.
            let unfinished = counts.folded_branches > 0
                && (counts.allocated_on_edges > 0 || guesses.keep_branches);
            counts += earlier;
            *body = output;
            place_phis(body);
            return Stitched {
                remarks: ledger.into_remarks(cx.module, cx.func),
                counts,
                unfinished,
            };
        }
        duplications += 1;
        earlier.duplicated_joins += plans.len();
        duplicate::apply(body, &plans);
        place_phis(body);
    }
}

/// Folding these before the walk can leave a cycle with one entry where it had several.
fn fold_constant_branches(body: &mut Body) {
    for block in body.blocks.keys() {
        let term = &body.blocks[block].term;
        if matches!(term.exit, Exit::Branch | Exit::Switch)
            && let Some(taken) = walk::taken_edge(body, term.args[0], term.edges.len() - 1)
        {
            body.blocks[block].term = Terminator::jump(term.edges[taken].clone(), term.pos);
        }
    }
}
