//! The choices that have names on the command line.

use crate::choice::choices;

choices! {


    /// What simplifies straight-line code.
    Pipeline "pipeline" {
        /// Rules from files, in an e-graph.
        EGraph "egraph",
        /// Conventional separate passes, with no e-graph and no rules: the baseline.
        Classic "classic",
    }

    /// One step of the pipeline. Each places phis first if the body needs them.
    Pass "pass" {
        /// Turns mutable locals into pruned SSA.
        Phis "phis",
        /// Removes dead code, dead blocks and trivial phis.
        Clean "clean",
        /// Rewrites the regions and stitches them: folding, forwarding and allocation removal.
        Regions "regions",
        /// Lowers generators to frames and ordinary functions.
        Spill "spill",
        /// Everything from `prune-calls` to `remove-functions`, with `regions` wherever code changed.
        Calls "calls",
        /// Removes unused calls that have no effect, and handlers of calls that cannot raise.
        PruneCalls "prune-calls",
        /// Turns tail recursion into a loop.
        TailRecursion "tail-recursion",
        /// Takes edges past the branches that they decide.
        Thread "thread",
        /// Inlines calls, callees first.
        Inline "inline",
        /// Calls copies that take and return fields in place of objects.
        Unbox "unbox",
        /// Puts off allocations past the joins where they meet other objects.
        Defer "defer",
        /// Inlines small recursive functions into themselves, once.
        InlineRecursion "inline-recursion",
        /// Unrolls short counted loops.
        Unroll "unroll",
        /// Moves the test of a loop to its bottom.
        Rotate "rotate",
        /// Moves invariant operations out of loops.
        Hoist "hoist",
        /// Runs the first iteration of a loop before it.
        Peel "peel",
        /// Turns linear functions of a loop counter into counters.
        ReduceStrength "reduce-strength",
        /// Copies short joins into the arms that jump to them.
        DuplicateTails "duplicate-tails",
        /// Removes the functions that nothing can call.
        RemoveFunctions "remove-functions",
        /// Searches windows of straight-line code by equality saturation, and keeps what is cheaper.
        Saturate "saturate",
        /// Moves pure operations off the paths that do not use them.
        Sink "sink",
        /// Leaves SSA: coalesces live ranges and lays out the blocks.
        Coalesce "coalesce",
        /// Replaces loop counters that are equal to others, or functions of them.
        EquateCounters "equate-counters",
        /// Splits variables that hold a new object on some paths into its fields and a flag.
        Split "split",
        /// Gives a phi the type that it is cast to, if all of its inputs have that. Converts an `externref`
        /// phi on its edges, if they all bring objects.
        Narrow "narrow",
        /// Copies a call after a join for the edge that brings it a new object.
        SeparateCalls "separate-calls",
        /// Turns comparisons of one value with constants into a `switch`.
        Switch "switch",
        /// Removes counted loops that have no effect.
        RemoveLoops "remove-loops",
        /// Moves invariant branches out of loops.
        Unswitch "unswitch",
        /// Replaces a load by the value that the last iteration stored or loaded.
        CarryLoads "carry-loads",
        /// Unrolls loops a few times over, to spare tests or copies.
        UnrollPartly "unroll-partly",
        /// Calls copies that know the class of an argument, or the code of a closure.
        Specialize "specialize",
        /// Tests for the few targets of an indirect call, and calls those directly.
        Guard "guard",
        /// Drops the parameters and results of copies that nothing uses.
        Trim "trim",
        /// Stores constants in the fields that nothing can read.
        ClearFields "clear-fields",
        /// Makes objects once that are the same every time.
        Share "share",
        ..
        /// The pass that was [added](super::Optimizer::add_pass) under this name.
        Own,
    }
}

impl Pass {
    /// Whether `part` runs when this pass is asked for.
    pub(super) fn includes(self, part: Self) -> bool {
        match self {
            Self::Calls => true,
            // These keep values out of a generator's frame.
            Self::Spill => matches!(
                part,
                Self::Regions
                    | Self::PruneCalls
                    | Self::Thread
                    | Self::Specialize
                    | Self::Inline
                    | Self::Unbox
            ),
            // These cannot judge their code before it is simplified.
            Self::Unbox => {
                matches!(part, Self::Unbox | Self::Specialize | Self::Trim | Self::Regions)
            }
            Self::Specialize | Self::Defer | Self::Split | Self::CarryLoads => {
                part == self || part == Self::Regions
            }
            _ => part == self,
        }
    }

    /// Whether all that it gains is speed, and never an allocation.
    pub(super) fn is_for_speed(self) -> bool {
        matches!(
            self,
            Self::TailRecursion
                | Self::InlineRecursion
                | Self::Rotate
                | Self::Hoist
                | Self::ReduceStrength
                | Self::DuplicateTails
                | Self::Switch
                | Self::Unswitch
                | Self::CarryLoads
                | Self::UnrollPartly
        )
    }
}
