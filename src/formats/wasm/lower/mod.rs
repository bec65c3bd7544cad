//! The back end for programs that did not come from Wasm.
//!
//! Their declarations are spelled as a Wasm module with empty functions, which is read like any
//! other. The bodies are then translated into that module, and the ordinary writer does the rest.

mod bodies;
mod fit;
mod resumptions;
mod runtime;
mod skeleton;

use self::bodies::Lowering;
use self::skeleton::Skeleton;
use crate::analysis::verify_body;
use crate::diagnostic::{Diagnostic, Diagnostics};
use crate::ir::{Body, Func, Module};

/// `source` with only the types and operators that Wasm has.
pub(super) fn lower(source: &Module) -> Result<Module, Diagnostics> {
    let source: &Module = &*resumptions::replace(source)?;
    let skeleton = Skeleton::of(source)?;
    let mut faults = Vec::new();
    let mut bodies: Vec<(Func, Body)> = Vec::new();
    for (func, body) in source.bodies() {
        let lowered = Lowering::new(&skeleton, &mut faults).function(body);
        // Nothing else is well typed in the IR and not in Wasm.
        if faults.is_empty()
            && verify_body(&skeleton.module, skeleton.func(func), &lowered).is_err()
        {
            let (name, pos) = (source.funcs[func].name, source.funcs[func].pos);
            let message = format!(
                "`@{name}` uses a function as `any`, or an array as an abstract type, which WebAssembly cannot do"
            );
            faults.push(Diagnostic::new(pos, message).with_help("wrap it in a struct"));
        }
        bodies.push((skeleton.func(func), lowered));
    }
    for (part, &func) in skeleton.initializers.iter().enumerate() {
        bodies.push((func, Lowering::new(&skeleton, &mut faults).initializer(part)));
    }
    Diagnostics::check(faults)?;
    let mut module = skeleton.module;
    for (func, body) in bodies {
        module.funcs[func].body = Some(body);
    }
    Ok(module)
}
