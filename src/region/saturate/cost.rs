//! What extraction minimizes.

use crate::ir::{Const, Op, Target, Type};

/// Prices the operations that saturation chooses between.
///
/// ```
/// use eggress::ir::{Op, Prim, Target, Type};
/// use eggress::region::CostModel;
///
/// /// A machine with no multiplier.
/// struct SlowProducts;
///
/// impl CostModel for SlowProducts {
///     fn operation(&self, op: Op, _: Type, target: &Target) -> u32 {
///         if op == Op::Prim(Prim::Mul) { 40 } else { target.cost(op) }
///     }
/// }
///
/// let optimizer = eggress::Optimizer::new().cost_model(SlowProducts);
/// ```
pub trait CostModel: Send + Sync {
    /// The price of `op` where it gives a value of type `ty`.
    fn operation(&self, op: Op, ty: Type, target: &Target) -> u32;

    /// The price of a constant that the code does not have at hand. By default it is free as an
    /// immediate, and otherwise costs the instruction that makes it.
    fn constant(&self, _constant: Const, ty: Type, target: &Target) -> u32 {
        if target.immediates { 0 } else { self.operation(Op::Const, ty, target) }
    }

    /// Whether prices are paid per execution, so that work is cheaper outside a loop.
    fn counts_executions(&self) -> bool {
        true
    }
}

/// Running time, by the target's own costs. This is the default.
#[derive(Clone, Copy, Debug, Default)]
pub struct Speed;

impl CostModel for Speed {
    fn operation(&self, op: Op, _: Type, target: &Target) -> u32 {
        target.cost(op)
    }
}

/// The number of instructions in the code.
#[derive(Clone, Copy, Debug, Default)]
pub struct Size;

impl CostModel for Size {
    fn operation(&self, _: Op, _: Type, _: &Target) -> u32 {
        1
    }

    fn counts_executions(&self) -> bool {
        false
    }
}
