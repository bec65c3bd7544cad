//! How far each pass goes: one table, chosen by the level, the target and the profile.
//!
//! Sizes count operations, and nothing counts time, so the output is the same on every machine.
//! Past a budget a pass leaves the code as it is, or forgets a fact. It never fails.

use crate::choice::choices;
use crate::ir::Module;

choices! {
    /// How hard to try.
    Level "level" {
        /// Changes nothing.
        O0 "0",
        /// Everything, with each operation rewritten by the one-way rules as it is reached.
        O1 "1",
        /// The same, then bounded equality saturation where it can pay.
        O2 "2",
        /// Larger budgets.
        O3 "3",
        /// Like `O2`, but only as far as the output does not grow. It sorts after all the others.
        Os "s",
    }
}

/// The largest size at which a transformation is made, if it is made at all.
#[derive(Clone, Copy)]
pub(crate) struct Limit(Option<usize>);

impl Limit {
    pub fn admits(self, size: usize) -> bool {
        self.0.is_some_and(|most| size <= most)
    }

    /// By how much `size` is too large, if it is.
    pub fn excess(self, size: usize) -> Option<usize> {
        if self.admits(size) { None } else { Some(size - self.0.unwrap_or(0)) }
    }

    pub fn admits_any(self) -> bool {
        self.0.is_some()
    }
}

/// The number of operations that may still be added.
pub(crate) struct Room(pub usize);

impl Room {
    /// Takes `size` operations, if there is room for them.
    pub fn take(&mut self, size: usize) -> bool {
        let fits = size <= self.0;
        if fits {
            self.0 -= size;
        }
        fits
    }
}

/// A budget that grows with the code that it is for.
#[derive(Clone, Copy)]
pub(crate) struct Share {
    /// A percentage of something small would not pay for a single copy.
    base: usize,
    percent: usize,
    factor: usize,
}

impl Share {
    const fn new(base: usize, percent: usize) -> Self {
        Self { base, percent, factor: 1 }
    }

    pub fn of(self, size: usize) -> usize {
        (self.base + size * self.percent / 100) * self.factor
    }
}

/// Where the best code, or the search for it, would be quadratic. These hold at every level.
pub(crate) mod linear {
    use super::Share;

    /// A function that would need more phis is left as it is.
    pub const PHIS: Share = Share::new(1 << 18, 1600);
    /// The phis that are placed without knowing whether they are live.
    pub const UNCHECKED_PHIS: Share = Share::new(4096, 400);
    /// A join with more edges than this, and more phis too, is reached through a tree of joins.
    pub const CROWDED_JOIN: usize = 32;
    /// The edges into each join of that tree. With fewer, tidying would bypass the lowest ones.
    pub const FUNNEL_WIDTH: usize = 8;
    /// The assignments that may repeat a local's initial value, before it gets that at the entry.
    pub const REPEATED_CONSTANTS: Share = Share::new(64, 10);
    /// The edges over which a variable is always followed, for each block that mentions it.
    pub const SHORT_RANGE: usize = 8;
    /// The edges over which the other variables of a generator may be live, in all. Each may come to
    /// store or reload its variable.
    pub const SPILLED_RANGES: Share = Share::new(4096, 1600);
    /// The same where liveness takes only time.
    #[cfg(feature = "wasm")]
    pub const LIVE_RANGES: Share = Share::new(1 << 16, 6400);
    /// The landings of a Wasm function, by its bytes. A call has one for each tag caught around it.
    #[cfg(feature = "wasm")]
    pub const LANDINGS: Share = Share::new(8192, 200);
}

pub(crate) struct Budgets {
    /// Whether code is reshaped merely to run fewer instructions. If an optimizing compiler runs
    /// next, it does that itself, and knows its machine. Then only a removed object pays.
    pub for_speed: bool,
    pub rounds: Rounds,
    pub growth: Growth,
    pub walk: Walk,
    pub rewriting: Rewriting,
    pub saturation: Saturation,
    pub specialize: Specialize,
    pub guard: Guard,
    pub inline: Inline,
    pub unbox: Unbox,
    pub defer: Defer,
    pub split: Split,
    pub share: Sharing,
    pub loops: Loops,
    pub profiled: Profiled,
}

/// What only applies with a profile.
pub(crate) struct Profiled {
    /// What may be added for each executed allocation that could go. Most attempts come to nothing,
    /// so all allocations together may ask for several times the room that there is.
    pub operations_per_allocation: f64,
    /// The share of an indirect call's runs that makes a target worth a guard, and how many get one.
    pub dominant: f64,
    pub guards: usize,
    /// The share of a function's calls below which a part of it is left out of its inlined copies.
    pub cold: f64,
    /// Searching a function for such parts can take quadratic time.
    pub outlined: Limit,
    /// What leaving out a part must spare, beyond the values that go in and out.
    pub least_spared: usize,
}

/// How often the schedule repeats a step that keeps finding more.
pub(crate) struct Rounds {
    /// Tidying up after a walk can uncover more for the next.
    pub regions: usize,
    /// The most walks in a row while a branch or a selection on a constant remains.
    pub constant_choices: usize,
    /// The largest body that is walked again to simplify values, and to remove an object. A compiler
    /// that runs next simplifies values itself, and a huge body is mostly code that runs once.
    pub repeated_for_values: usize,
    pub repeated_for_objects: usize,
    /// The same, after saturation has only spelled its operations differently.
    pub repeated_for_spellings: usize,
    /// Each round can thread the jumps that the one before exposed.
    pub untangle: usize,
    /// What one search finds can bring other terms together.
    pub saturate: usize,
    /// Each step across calls opens others: a direct call can be inlined, which shows a class, which
    /// makes another call direct.
    pub calls: usize,
    /// Those rounds end once no more than one in so many functions has changed. With a profile, the
    /// few that do are those that matter.
    pub functions_per_change: usize,
    /// A value that a copy no longer takes may be what kept an object or a call alive.
    pub trim: usize,
    /// Each round looks at the calls that the last one brought in or made direct.
    pub inline: usize,
    /// A larger caller gets several rounds for one walk, since each changes little of it.
    pub settled_after_each_inlining: usize,
    /// Objects that share a variable are deferred in different rounds, as is one held by another.
    pub defer: usize,
    /// Unrolling a loop can make the trip count of another constant.
    pub unroll: usize,
    /// The counters of a loop can only be related once those of the loops inside it have been.
    pub counters: usize,
    /// A loop can only go once those inside it have gone.
    pub idle_loops: usize,
    /// Each round takes one branch out of a loop, and doubles the loop.
    pub unswitch: usize,
}

/// How much larger code may get.
pub(crate) struct Growth {
    /// By inlining, copies and guards together.
    pub module: Share,
    /// With less room left than one operation for so many, the steps that only prepare for inlining
    /// and unboxing are skipped.
    pub operations_per_room: usize,
    /// By one loop pass, in one body.
    pub body: Share,
    /// By copying the targets of jumps, as the blocks of one body are laid out.
    pub layout: Share,
    duplicates: bool,
    percent: usize,
}

impl Growth {
    /// By all the copies that keep objects virtual past a join, in a body of `size`.
    pub fn duplication(&self, size: usize) -> usize {
        if self.duplicates { 40 + (size + 400) * self.percent / 200 } else { 0 }
    }
}

/// What a walk over the regions keeps track of. Most of these keep it linear.
pub(crate) struct Walk {
    /// Each part of a virtual struct or array may need a parameter at every join.
    pub fields: usize,
    pub elements: usize,
    /// An array of one repeated element is listed up to this length, so that it can dissolve. If it
    /// does not, its code is that much longer.
    pub listed: usize,
    /// Pointers into one virtual object are all computed again where it is allocated.
    pub interior_pointers: usize,
    /// The virtual objects that may cross any edge, and how many more may cross all edges together.
    pub carried_per_edge: usize,
    pub carried: Share,
    /// An object is allocated on each path that needs it. Past this many such copies in a body,
    /// those with more than `copies_per_object` are allocated where they are made.
    pub allocation_copies: Share,
    pub copies_per_object: u32,
    /// How often a walk is repeated for that. The objects that are left may be carried further.
    pub retreats: usize,
    /// Mirrors made at one block. Shared and cyclic objects unfold into ever more.
    pub mirrors: usize,
    /// Known locations of real objects. The table is copied and merged at edges.
    pub cells_in_region: usize,
    pub cells_on_edge: usize,
    /// How far into a join a load is looked for that some edges know the answer to.
    pub look_ahead: usize,
    /// After this many walks were spoilt by one block's guesses, it makes no more.
    pub strikes: u8,
    /// After this many spoilt walks no block guesses, so the next walk cannot fail.
    pub spoilt_walks: u8,
    /// Operations copied to keep one object virtual past a join.
    pub copied: usize,
    /// How often one `stitch` reshapes its input, by expanding selections or by copying joins that
    /// do not overlap.
    pub duplications: usize,
    /// Overwritten locations that the search for dead stores follows at once.
    pub overwritten: usize,
}

/// What the one-way rules may spend on one operation. This is what stops a rule that loops.
pub(crate) struct Rewriting {
    /// How often a right side may be rewritten in turn.
    pub depth: usize,
    pub firings: usize,
    /// The spellings that one class keeps. Each is one more way for every pattern to match.
    pub class_nodes: usize,
    /// Past this size the e-graph starts afresh, so that a huge function needs no huge graph. Terms
    /// are not shared or matched across that cut.
    pub graph_nodes: usize,
}

/// Associativity alone makes an e-graph grow exponentially, so every search is cut short.
pub(crate) struct Saturation {
    /// Whether the usual schedule saturates.
    pub is_on: bool,
    /// The operations in a window.
    pub window: usize,
    /// The rounds of `~>` and `<=>` rules in a window.
    pub rounds: usize,
    /// The e-nodes of one window, and of all the windows of a function.
    pub window_nodes: Share,
    pub function_nodes: Share,
}

pub(crate) struct Specialize {
    /// The largest callee that is copied for what a call knows.
    pub callee: Limit,
    /// The same, if the argument still escapes on some paths. Unboxing will copy it all again.
    pub keeping_callee: Limit,
    /// How many calls deep a known argument is followed.
    pub nesting: usize,
}

pub(crate) struct Guard {
    /// With more targets than this, no test is likely to pass.
    pub targets: usize,
    /// A direct call of a larger function would be neither inlined nor unboxed early enough.
    pub callee: Limit,
}

/// The largest callee that is inlined for each reason.
pub(crate) struct Inline {
    /// Its only call goes, so the module does not grow. No larger callee is ever inlined.
    pub only_call: Limit,
    /// An allocation is worth much more than a call.
    pub for_object: Limit,
    /// Knowing a class is only a first step, so this is for little more than an allocation.
    pub factory: Limit,
    pub in_loop: Limit,
    pub elsewhere: Limit,
    /// What is expected to fold for each constant argument.
    pub per_constant: usize,
    pub into_itself: Limit,
}

pub(crate) struct Unbox {
    /// The largest callee that is copied in each round. Small ones get the room first, and each
    /// round can unbox the objects that the one before took out of others.
    pub callees: [usize; 4],
    /// How many copies may wait for the copies of their own callees.
    pub nesting: usize,
    /// How often the plan for one body is made anew after a copy failed.
    pub attempts: usize,
    /// The parameters, and the results, of a copy. More would be passed in memory anyway.
    pub values: usize,
    /// The largest callee in each round for objects that only some paths need. Those are less sure
    /// to pay, and a second round retries the callers in which some did not.
    pub hopeful_callees: [usize; 2],
    /// Such an object must then be guessed to be made less than this share of the time. One arm of
    /// a branch counts as half.
    pub rarer: f64,
}

/// Objects that are made once.
pub(crate) struct Sharing {
    /// Each part is spelled out, and the object is made even if no run needs it.
    pub parts: usize,
    /// How often all searches for comparisons may visit a value, on average.
    pub visits_per_value: usize,
    /// Through how many calls a length of zero is followed, to find the arrays that may be empty.
    pub calls_of_a_length: usize,
    /// How deep the blank object for an unread field may nest.
    pub blank_depth: usize,
}

/// The most that one deferred object may have, since each costs a flag, a test or a copy.
pub(crate) struct Defer {
    pub parts: usize,
    pub variables: usize,
    pub accesses: usize,
    pub escaping_blocks: usize,
    /// How often all searches in one body may visit a block, on average.
    pub visits_per_block: usize,
}

/// The most that variables which are split together may have.
pub(crate) struct Split {
    /// An object in a field of another is split in the round after that one.
    pub rounds: usize,
    /// Larger groups are not looked into, which keeps the search linear.
    pub variables: usize,
    pub uses: usize,
    /// The tests of the flag, the copies of fields and the allocations that may be added. Where size
    /// counts, a larger split takes the room of something that gains more.
    pub added: Limit,
    /// The share of a site's objects that must be guessed to die unallocated, to pay for the flag.
    pub spared_percent: u32,
    /// Through how many blocks they are followed for that guess.
    pub followed_blocks: usize,
}

pub(crate) struct Loops {
    /// How often a loop that is unrolled may start an iteration.
    pub trips: usize,
    /// What may be left of an unrolled loop: to spare its tests, or its array.
    pub unrolled_for_speed: Limit,
    pub unrolled_for_array: Limit,
    /// A loop that is peeled to remove an allocation, and to remove a load.
    pub peeled_for_object: Limit,
    pub peeled_for_invariant: Limit,
    /// Loops of more blocks are not measured, which keeps deep nests linear.
    pub unrolled_blocks: usize,
    pub peeled_blocks: usize,
    /// The test of a loop that rotation copies.
    pub rotated_test: usize,
    /// A join that is copied to spare a branch.
    pub threaded_join: usize,
    /// Any change costs a walk over the body, and a large one always has a few more jumps to
    /// thread. So past this size there must be one for every so many operations.
    pub always_threaded: usize,
    pub operations_per_thread: usize,
    /// A join that is copied to spare a jump in a loop, and elsewhere.
    pub hot_tail: usize,
    pub tail: usize,
    /// The copied joins on one path. On a longer ladder every variable needs a phi at each rung.
    pub ladder: u32,
    /// The same as `hot_tail` and `tail`, once the copies out of SSA are in place.
    pub laid_out_hot_tail: usize,
    pub laid_out_tail: usize,
    /// The operations between a counter and a value that is made to follow it.
    pub linear_chain: usize,
    /// Fewer comparisons than this are as quick as a jump through a table.
    pub switch_tests: usize,
    /// The edges of a `switch`, in all and for each comparison that it replaces.
    pub switch_cases: usize,
    pub cases_per_test: usize,
    /// What copying a loop may add, to spare it one branch.
    pub unswitched: Limit,
    /// A loop that is searched for loads to carry, which takes quadratic time.
    pub carrying: usize,
    /// Each carried load takes up a register for the whole loop.
    pub carried_loads: usize,
    /// The iterations for each test. Four spare most of the tests, and few loops are shorter.
    pub unroll_factor: usize,
    /// What all partial unrolling may add to a body. It gains less for its size than any other copy.
    pub unrolled_partly: Share,
    /// What unrolling may add to spare tests. With a loop for the rest, it also costs a few operations
    /// on the way in, so the test must be a greater part of the loop.
    pub unrolled_evenly: Limit,
    pub unrolled_with_rest: Limit,
    /// A loop that is doubled to spare its copies, in all and for each copy.
    pub unrolled_for_copies: Limit,
    pub operations_per_copy: usize,
}

impl Budgets {
    pub fn new(level: Level, module: &Module) -> Self {
        let (target, heat) = (&module.target, module.heat.as_ref());
        let for_speed = !target.optimized_later && level != Level::Os;
        let is_large = level == Level::O3;
        let factor = if is_large { 2 } else { 1 };
        // Where a compiler runs next, the writer knows the bytes and takes back what does not fit.
        let is_tight = level == Level::Os && !target.optimized_later;
        let limit = if is_tight { Some(target.max_growth.unwrap_or(0)) } else { target.max_growth };
        let percent = match limit {
            Some(percent) if !target.optimized_later => percent as usize,
            _ => target.growth_percent.max(limit.unwrap_or(0)) as usize,
        };
        let growth = |base: usize| match limit {
            Some(_) if !target.optimized_later => Share { base: 0, percent, factor: 1 },
            _ => Share { base, percent, factor },
        };
        let size = |most: usize| Limit(Some(most * factor));
        let speed = |most: usize| if for_speed { size(most) } else { Limit(None) };
        let share = Share::new;
        // With a profile only hot code grows, and where a compiler runs next the writer keeps the best.
        let module_growth = match heat {
            Some(_) if target.optimized_later => {
                Share { base: 2000, percent: percent.max(30), factor }
            }
            _ => growth(150),
        };
        let operations_per_allocation = heat.map_or(0.0, |heat| {
            let times = if for_speed && limit.is_none() { 100 } else { 6 };
            let pool = module_growth.of(module.size()) * times;
            pool as f64 / heat.profile.total_allocations().max(1) as f64
        });
        Self {
            for_speed,
            rounds: Rounds {
                regions: 4,
                constant_choices: 64,
                repeated_for_values: if for_speed { usize::MAX } else { 200 },
                repeated_for_objects: if for_speed { usize::MAX } else { 4000 },
                repeated_for_spellings: if target.optimized_later { 200 } else { usize::MAX },
                untangle: 4,
                saturate: 2,
                calls: if heat.is_some() { 8 } else { 5 },
                functions_per_change: if heat.is_some() { usize::MAX } else { 100 },
                trim: 2,
                inline: 4,
                settled_after_each_inlining: if target.optimized_later && heat.is_none() {
                    1000
                } else {
                    usize::MAX
                },
                defer: 3,
                unroll: 3,
                counters: 5,
                idle_loops: 4,
                unswitch: 2,
            },
            growth: Growth {
                module: module_growth,
                operations_per_room: 500,
                body: growth(120),
                layout: share(0, if for_speed { percent } else { 0 }),
                duplicates: !is_tight,
                percent,
            },
            walk: Walk {
                fields: 128,
                elements: 32,
                listed: 16,
                interior_pointers: 256,
                carried_per_edge: 16,
                carried: share(1 << 14, 400),
                allocation_copies: share(200, 50),
                copies_per_object: 2,
                retreats: 2,
                mirrors: 64,
                cells_in_region: 512,
                cells_on_edge: 64,
                look_ahead: 16,
                strikes: 4,
                spoilt_walks: 9,
                copied: 120,
                duplications: 4,
                overwritten: 32,
            },
            rewriting: Rewriting { depth: 8, firings: 64, class_nodes: 4, graph_nodes: 1 << 15 },
            saturation: Saturation {
                is_on: level >= Level::O2,
                window: if is_large { 64 } else { 24 },
                rounds: if is_large { 6 } else { 3 },
                window_nodes: if is_large { share(600, 3000) } else { share(40, 600) },
                function_nodes: if is_large { share(20_000, 800) } else { share(150, 12) },
            },
            specialize: Specialize { callee: size(400), keeping_callee: size(48), nesting: 6 },
            guard: Guard { targets: 4, callee: size(400) },
            inline: Inline {
                only_call: size(400),
                for_object: size(48),
                factory: size(12),
                in_loop: speed(64),
                elsewhere: speed(24),
                per_constant: 8 * factor,
                into_itself: size(32),
            },
            unbox: Unbox {
                callees: [100, 400, 1000, 1000].map(|most| most * factor),
                nesting: 12,
                attempts: 4,
                values: 24,
                hopeful_callees: [200, 400].map(|most| most * factor),
                rarer: 0.6,
            },
            defer: Defer {
                parts: 10,
                variables: 40,
                accesses: 24,
                escaping_blocks: 2,
                visits_per_block: 32,
            },
            split: Split {
                rounds: 3,
                variables: 24,
                uses: 96,
                added: size(if for_speed { 64 } else { 20 }),
                spared_percent: 30,
                followed_blocks: 512,
            },
            share: Sharing {
                parts: 16,
                visits_per_value: 16,
                calls_of_a_length: 3,
                blank_depth: 3,
            },
            loops: Loops {
                trips: 17 * factor,
                unrolled_for_speed: speed(100),
                unrolled_for_array: size(200),
                peeled_for_object: size(120),
                peeled_for_invariant: speed(24),
                unrolled_blocks: 200,
                peeled_blocks: 120,
                rotated_test: 16 * factor,
                threaded_join: 8 * factor,
                always_threaded: 10_000,
                operations_per_thread: 1_000,
                hot_tail: 8 * factor,
                tail: 3 * factor,
                ladder: 8,
                laid_out_hot_tail: 16,
                laid_out_tail: 6,
                linear_chain: 8,
                switch_tests: 3,
                switch_cases: 256,
                cases_per_test: 4,
                unswitched: speed(24),
                carrying: 120,
                carried_loads: 4,
                unroll_factor: 4,
                unrolled_partly: share(20 * factor, 10 * factor),
                unrolled_evenly: speed(24),
                unrolled_with_rest: speed(20),
                unrolled_for_copies: speed(24),
                operations_per_copy: 6,
            },
            profiled: Profiled {
                operations_per_allocation,
                dominant: 0.25,
                guards: 2,
                cold: 0.1,
                outlined: size(2000),
                least_spared: 8,
            },
        }
    }
}
