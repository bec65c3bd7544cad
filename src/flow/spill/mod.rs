//! Generators become frames and ordinary functions.
//!
//! A generator's code is optimized first, with its `yield`s in place, so that only what is still
//! live across one needs a slot. Afterwards `resume` is a load and a call, which the other passes
//! can inline, dissolving the frame. The steps, each in a file of its own:
//!
//! 1. `holds`, before any optimization: each `yield` lists the counted references that it owns.
//! 2. `suspensions`: creation and every `yield` end a block.
//! 3. `recompute`: cheap values are computed again where that makes the frame smaller.
//! 4. `slots` and `traffic`: which slot each value has, and where it is stored and reloaded.
//! 5. `check`: an independent check of step 4.
//! 6. `frame` and `entries`: the frame's type, and the functions that create, resume and close it.
//! 7. `sites`: calls of those functions replace `resume`, `resume_throw` and `close`.

mod check;
mod edit;
mod entries;
mod frame;
mod holds;
mod inferred;
mod recompute;
mod sites;
mod slots;
mod suspensions;
mod traffic;

use rustc_hash::FxHashSet;

pub use check::SpillError;
pub use holds::list_holds;
pub use inferred::keeping_holds;

use super::phis::place_phis;
use crate::analysis::call_graph::operators;
use crate::ir::{Func, Module, Op, Symbol};
use frame::{FrameType, Headers, find_headers};
use sites::Makers;
use slots::Slots;
use suspensions::Suspensions;

/// What a generator was lowered to.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Frame {
    /// The name of the generator.
    pub generator: Symbol,
    /// How many data slots its frame has, not counting the resume state.
    pub slots: usize,
}

/// How many generators deep one can be dissolved into the frame of another.
const MOST_ROUNDS: usize = 4;

/// Lowers the generators of a module, the innermost first.
pub(crate) struct Spiller {
    /// The generators lowered so far.
    pub frames: Vec<Frame>,
    checks: bool,
    rounds: usize,
    waiting: Vec<Func>,
    makers: Makers,
    headers: Headers,
}

impl Spiller {
    /// Generators must list their holds. Finished functions are left alone. So are all, if the
    /// target takes no new function with two results, as `resume` would become.
    pub fn new(module: &Module, checks: bool) -> Self {
        let is_open = |func: &Func| {
            let function = &module.funcs[*func];
            function.generator && !function.finished && module.target.multiple_results
        };
        Self {
            frames: Vec::new(),
            checks,
            rounds: 0,
            waiting: module.bodies().map(|(func, _)| func).filter(is_open).collect(),
            makers: Makers::default(),
            headers: find_headers(&module.types),
        }
    }

    pub fn is_done(&self) -> bool {
        self.waiting.is_empty()
    }

    /// Whether a generator that is still waiting makes calls, which might be inlined first.
    pub fn awaits_inlining(&self, module: &Module) -> bool {
        let bodies = self.waiting.iter().filter_map(|&func| module.funcs[func].body.as_ref());
        bodies.flat_map(operators).any(|op| matches!(op, Op::Call(_)))
    }

    /// Lowers the generators that make no others that are still waiting, and then what resumes
    /// them.
    pub fn round(&mut self, module: &mut Module) -> Result<(), SpillError> {
        self.rounds += 1;
        let unlowered: FxHashSet<Func> = self.waiting.iter().copied().collect();
        let is_ready = |func: &Func| {
            let mut ops = module.funcs[*func].body.iter().flat_map(operators);
            self.rounds == MOST_ROUNDS
                || !ops
                    .any(|op| matches!(op, Op::Call(it) if it != *func && unlowered.contains(&it)))
        };
        let ready: Vec<Func>;
        (ready, self.waiting) = self.waiting.iter().copied().partition(is_ready);
        ready.into_iter().try_for_each(|func| self.lower(module, func))?;
        sites::lower(module, &self.headers, &self.makers);
        Ok(())
    }

    fn lower(&mut self, module: &mut Module, func: Func) -> Result<(), SpillError> {
        let Some(mut body) = module.funcs[func].body.clone() else { return Ok(()) };
        place_phis(&mut body);
        suspensions::end_blocks(&mut body, module, func);
        recompute::shrink_frame(&mut body, module);
        suspensions::separate_holds(&mut body, &module.types);
        let suspensions = Suspensions::compute(&body, &module.types);
        let Some(slots) = Slots::assign(&body, &module.types, &suspensions) else {
            return Ok(());
        };
        let frame = FrameType::declare(module, &mut self.headers, func, &slots);

        let before = self.checks.then(|| body.clone());
        let home = traffic::insert(&mut body, &module.types, &suspensions, &slots, &frame);
        let generator = module.funcs[func].name;
        if let Some(before) = before {
            check::check(&before, &body, home, &frame.slots, module, func)?;
        }
        self.frames.push(Frame { generator, slots: frame.slots.len() });
        self.makers.insert(func, entries::install(module, func, body, home, &frame));
        Ok(())
    }
}
