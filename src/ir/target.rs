//! What a format allows and what things cost there, as data, so that no pass names a format.

use super::constant::Const;
use super::op::Op;
use super::types::Type;

/// The limits and costs that a module is optimized under. The default allows everything.
#[derive(Clone, Copy, Debug)]
#[non_exhaustive]
pub struct Target {
    /// Its name in messages.
    pub name: &'static str,
    /// Whether an operator exists, given the type of its first operand (`bool` if it has none).
    pub(crate) has_op: fn(Op, Type) -> bool,
    /// Whether a constant can be written.
    pub(crate) has_const: fn(Const) -> bool,
    /// The largest magnitude of a new integer constant that every implementation reads exactly.
    pub largest_exact_int: u64,
    /// What running an operator costs.
    pub(crate) cost: fn(Op) -> u32,
    /// Whether operands can be constants. If not, a `const` instruction has to run for each.
    pub immediates: bool,
    /// Whether passes may add functions with several results. If not, generators are not lowered.
    pub multiple_results: bool,
    /// The most results that any function can have, the program's own included.
    pub(crate) most_results: usize,
    /// Whether its writer takes SSA form. If not, the pipeline always leaves it.
    pub ssa: bool,
    /// Whether computing with an undefined value is a fault at once. If not, an operator that
    /// cannot trap gives an undefined value in turn.
    pub strict_undef: bool,
    /// Whether the engine picks the sign and payload of a computed NaN, within what WebAssembly
    /// promises. If not, it is the canonical one, or its bits are not preserved.
    pub open_nans: bool,
    /// Whether `switch` exists.
    pub switch: bool,
    /// Whether a store may initialize an immutable field. If not, only `new` can.
    pub initializing_stores: bool,
    /// The type of array indices and lengths.
    pub index_type: Type,
    /// By how many percent inlining and specialization may enlarge a module.
    pub growth_percent: u32,
    /// The user's own limit on the growth of the code, in percent. It replaces all the usual ones.
    pub(crate) max_growth: Option<u32>,
    /// Whether the output must be no larger to download than the input. `-Os` sets it.
    pub(crate) for_size: bool,
    /// Whether an optimizing compiler runs next. It will reshape calls and loops for speed itself,
    /// so here they are only changed where that lets an object go.
    pub optimized_later: bool,
    /// Whether the scalars in a new struct or array are undefined, and not zero. References still
    /// start as null, which a collector needs.
    pub uninitialized: bool,
    /// Whether the front end promises that no access meets null or an index out of bounds. One that
    /// does is then a fault, and not a trap.
    pub unchecked: bool,
    /// Whether values will compete for a machine's few registers. An operation then only leaves a
    /// loop if the first iteration is sure to run it.
    pub few_registers: bool,
    /// Whether `ptr_eq` can tell two functions apart.
    pub(crate) compares_functions: bool,
    /// Whether the user has made the promise of [`closed_world`](crate::Optimizer::closed_world).
    pub(crate) closed_world: bool,
}

impl Default for Target {
    fn default() -> Self {
        Self {
            name: "eir",
            has_op: |_, _| true,
            has_const: |_| true,
            largest_exact_int: u64::MAX,
            cost: latency,
            immediates: true,
            multiple_results: true,
            most_results: usize::MAX,
            ssa: true,
            strict_undef: false,
            open_nans: false,
            switch: true,
            initializing_stores: true,
            index_type: Type::I64,
            growth_percent: 100,
            max_growth: None,
            for_size: false,
            optimized_later: false,
            uninitialized: false,
            unchecked: false,
            few_registers: false,
            compares_functions: true,
            closed_world: false,
        }
    }
}

impl Target {
    /// The same target with just the operators that `has_op` accepts. It is also given the type of
    /// the first operand, or `bool` if there is none.
    pub fn with_operators(self, has_op: fn(Op, Type) -> bool) -> Self {
        Self { has_op, ..self }
    }

    /// The same target with just the constants that `has_const` accepts.
    pub fn with_constants(self, has_const: fn(Const) -> bool) -> Self {
        Self { has_const, ..self }
    }

    /// The same target with these costs.
    pub fn with_costs(self, cost: fn(Op) -> u32) -> Self {
        Self { cost, ..self }
    }

    /// Whether `op` exists for a first operand of type `first`.
    #[inline]
    pub fn has_op(&self, op: Op, first: Type) -> bool {
        (self.has_op)(op, first)
    }

    /// What running `op` costs.
    #[inline]
    pub fn cost(&self, op: Op) -> u32 {
        (self.cost)(op)
    }

    /// What `malloc` and `malloc_array` leave in a field or an element of type `ty`.
    pub(crate) fn initial(&self, ty: Type) -> Const {
        if self.uninitialized && ty.referent().is_none() { Const::Undef } else { Const::zero(ty) }
    }

    /// Whether `op` is promised not to trap where the program has it.
    #[inline]
    pub(crate) fn vouches_for(&self, op: Op) -> bool {
        self.unchecked && (op.is_load() || op.is_store())
    }

    /// The settings that `.eir` can state, each with its word.
    pub(crate) fn settings(&mut self) -> [(&'static str, &mut bool); 4] {
        [
            ("uninitialized", &mut self.uninitialized),
            ("unchecked", &mut self.unchecked),
            ("optimized_later", &mut self.optimized_later),
            ("few_registers", &mut self.few_registers),
        ]
    }

    /// Whether an optimization may bring `constant` into a program.
    pub fn may_create(&self, constant: Const) -> bool {
        let exact = |value: i64| value.unsigned_abs() <= self.largest_exact_int;
        (self.has_const)(constant) && constant.as_int().is_none_or(exact)
    }
}

/// Rough cycles on a current processor.
fn latency(op: Op) -> u32 {
    match op {
        Op::Prim(prim) => prim.cost(),
        Op::CastPointer(_) | Op::KeepAlive => 0,
        Op::Const | Op::SameAs | Op::PtrAdd | Op::PtrEq => 1,
        Op::Select => 2,
        _ if op.is_allocation() => 30,
        _ if op.is_load() || op.is_store() => 4,
        _ => 10,
    }
}
