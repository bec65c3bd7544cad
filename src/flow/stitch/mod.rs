//! Rebuilds a body region by region, carrying what is known from each region to the next.
//!
//! This is partial escape analysis, as in Stadler, Würthinger and Mössenböck's "Partial Escape
//! Analysis and Scalar Replacement for Java", with an [`Engine`] as its transfer function. The same
//! walk numbers values, folds branches and forwards loads. An object is allocated only on the paths
//! where it escapes, and no path allocates more than it did before.
//!
//! A *walk* reads one body, the *input*, and builds another, the *output*. From the bottom up:
//!
//! | Files | Job |
//! |---|---|
//! | `output`, `references`, `ranges`, `objects`, `versions` | each owns one kind of knowledge about the output |
//! | `object`, `memory`, `aliasing`, `join_memory` | what the heap holds |
//! | `guesses`, `gaps` | optimistic assumptions, and their refutation |
//! | `input`, `walk` | looking ahead in the input; the state of one walk |
//! | `materialize`, `cursor` | emit code, making objects real where it needs them |
//! | `engine` | the questions that rules, or the classic pipeline, answer |
//! | `step`, `access`, `lifetime`, `arrays`, `edges`, `transfer` | one instruction |
//! | `merge`, `join`, `header`, `counters`, `back_edge` | the places where paths meet |
//! | `visit` | the order of the blocks, and their edges |
//! | `duplicate`, `selections` | reshaping the input for another walk |

mod access;
mod aliasing;
mod arrays;
mod back_edge;
mod counters;
mod counts;
mod cursor;
mod duplicate;
mod edges;
mod engine;
mod gaps;
mod guesses;
mod header;
mod holds;
mod input;
mod join;
mod join_memory;
mod ledger;
mod lifetime;
mod materialize;
mod memory;
mod merge;
mod object;
mod objects;
mod output;
mod ranges;
mod references;
mod scoped;
mod selections;
mod step;
mod transfer;
mod versions;
mod visit;
mod walk;

pub use counts::Counts;
pub(crate) use cursor::Cursor;
pub(crate) use engine::{Bulk, Element, Emit, Engine, Overwrite, Owed, StoreFate};

pub(crate) use versions::{Access, Address, Heap, Moment, Version, Write};

use cranelift_entity::EntitySet;

use self::guesses::Guesses;
use self::input::Input;
use self::visit::taken_edge;
use crate::budgets::Room;
use crate::flow::{Context, Remark, place_phis};
use crate::ir::{Body, Bounds, Exit, Terminator, Value};

/// The outcome of [`stitch`].
pub(crate) struct Stitched {
    pub remarks: Vec<Remark>,
    pub counts: Counts,
    /// The bounds of the values that have any, wherever they can be used.
    pub bounds: Vec<(Value, Bounds)>,
    /// Stitching again after a clean-up may gain more.
    pub unfinished: bool,
}

/// Rewrites `body`, which is in SSA form and stays so. It leaves dead code behind.
///
/// The operations that it duplicates are taken from `room`.
pub(crate) fn stitch(
    body: &mut Body,
    cx: Context<'_>,
    engine: &mut impl Engine,
    room: &mut Room,
) -> Stitched {
    fold_constant_branches(body);
    let mut earlier = Counts::default();
    let (mut reshapings, mut retreats) = (0, 0);
    let mut made_in_place = EntitySet::new();
    loop {
        let input = Input::new(cx, body, &made_in_place);
        let mut guesses = Guesses::new(&cx.budgets.walk);
        let visited = loop {
            earlier.walks += 1;
            if let Some(visited) = visit::visit(&input, engine, &mut guesses) {
                break visited;
            }
        };
        let copied = visited.ledger.copied_too_often(&cx.budgets.walk, input.size);
        if !copied.is_empty() && retreats < cx.budgets.walk.retreats {
            retreats += 1;
            made_in_place.extend(copied);
            continue;
        }
        // If an object was allocated only because of the shape of the input, change that shape.
        reshapings += 1;
        if reshapings <= cx.budgets.walk.duplications {
            if !visited.selections.is_empty() {
                selections::expand(body, &visited.selections);
                continue;
            }
            let plans = duplicate::plan(&input, visited.conflicts, room);
            if !plans.is_empty() {
                earlier.duplicated_joins += plans.len();
                duplicate::apply(body, &plans);
                place_phis(body);
                continue;
            }
        }
        let mut counts = visited.counts;
        // A use in a block that turned out dead may have kept an object alive at a join.
        let unfinished = counts.folded_branches > 0
            && (counts.allocated_on_edges > 0 || guesses.keep_branches());
        counts += earlier;
        *body = visited.body;
        place_phis(body);
        return Stitched {
            remarks: visited.ledger.into_remarks(cx.module, cx.func),
            counts,
            bounds: visited.ranges.into_bounds(),
            unfinished,
        };
    }
}

/// Folding these before the walk can leave a cycle with one entry where it had several.
fn fold_constant_branches(body: &mut Body) {
    for block in body.blocks.keys() {
        let term = &body.blocks[block].term;
        if matches!(term.exit, Exit::Branch | Exit::Switch)
            && let Some(taken) = taken_edge(body.as_const(term.args[0]), term)
        {
            body.blocks[block].term = Terminator::jump(term.edges[taken].clone(), term.pos);
        }
    }
}
