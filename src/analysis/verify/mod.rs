//! The verifier: what every reader promises and every pass keeps true.
//!
//! It takes any module at all without a panic. So ids are checked before anything looks them up,
//! and the type table is checked for cycles before anything walks it.

mod code;
mod declarations;

pub(crate) use declarations::Declaration;

use crate::diagnostic::{Diagnostic, Diagnostics};
use crate::ir::check::Code;
use crate::ir::{Body, Func, Module, Pos};

/// Checks the declarations and the code of `module`, and reports all that is wrong with them.
///
/// ```
/// use eggress::analysis::verify;
/// use eggress::formats::eir;
///
/// let mut module = eir::parse("func @one() -> i64 {\n  return 1\n}")?;
/// let one = module.func_named("one").unwrap();
/// let body = module.funcs[one].body.as_mut().unwrap();
/// body.blocks.values_mut().for_each(|block| block.term.args.clear());
/// let faults = verify(&module).unwrap_err();
/// assert_eq!(faults.faults()[0].message, "`return` takes 1 operand, not 0");
/// # Ok::<(), eggress::diagnostic::Diagnostics>(())
/// ```
pub fn verify(module: &Module) -> Result<(), Diagnostics> {
    Diagnostics::check(faults(module, |_| Pos::default()))
}

/// Checks `body` as the code of `func`, in a module whose declarations are sound. The body need
/// not be in the module.
pub fn verify_body(module: &Module, func: Func, body: &Body) -> Result<(), Diagnostics> {
    Diagnostics::check(code::faults(Code { module, func, body }))
}

/// All that is wrong with `module`. A reader knows the `place` of each declaration.
pub(crate) fn faults(module: &Module, place: impl Fn(Declaration) -> Pos) -> Vec<Diagnostic> {
    let placed = |(declaration, message): (Declaration, String)| match declaration {
        Declaration::Func(func) => Diagnostic::new(module.funcs[func].pos, message),
        _ => Diagnostic::new(place(declaration), message),
    };
    let broken: Vec<Diagnostic> = declarations::unusable(module).map(placed).collect();
    if !broken.is_empty() {
        return broken;
    }
    let in_code =
        module.bodies().flat_map(|(func, body)| code::faults(Code { module, func, body }));
    declarations::ill_formed(module).map(placed).chain(in_code).collect()
}
