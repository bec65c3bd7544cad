//! From the syntax tree to a module: names are resolved, blocks are cut and types are checked.
//!
//! Each Bril instruction becomes one operation. What Bril leaves unwritten is marked implicit.

mod blocks;
mod instrs;
mod phis;
mod variables;

use self::instrs::Callees;
use super::operators::target;
use super::syntax::{Function, Program};
use crate::analysis::verify;
use crate::diagnostic::{Diagnostic, Diagnostics};
use crate::ir::{Module, Signature, Type};

pub(super) fn module(program: &Program) -> Result<Module, Diagnostics> {
    let mut module = Module { target: target(), ..Module::default() };
    let mut faults = Vec::new();
    let mut callees = Callees::default();
    for function in program {
        let Function { name, params, result, .. } = function;
        let params: Vec<Type> = params.iter().map(|(_, ty)| ty.to_ir(&mut module.types)).collect();
        let results: Vec<Type> = result.iter().map(|ty| ty.to_ir(&mut module.types)).collect();
        let func = module.declare(name.text, Signature::new(params, results));
        module.funcs[func].pos = name.pos;
        if callees.entry(name.text).or_insert((func, function)).0 != func {
            faults.push(Diagnostic::new(name.pos, format!("`@{name}` is defined twice")));
        }
    }
    // Without an entry point it is a library, and any function may be the one that is wanted.
    let is_library = module.func_named("main").is_none();
    for (made, function) in module.funcs.values_mut().zip(program) {
        let body = instrs::body(function, &callees, &mut module.types, &mut faults);
        (made.body, made.exported) = (Some(body), is_library);
    }
    Diagnostics::check(faults)?;
    verify(&module)?;
    Ok(module)
}
