//! Helper methods of types, and interfaces that say which methods a type must have.
//!
//! A method is chosen by the static type of its receiver, so calling one is a direct call.

use super::delayed::mismatch;
use super::interface::{Interface, Method, Placeholder};
use super::{Stage, StageError};
use crate::ir::{
    Func, FunctionBuilder, HeapKind, HeapType, Module, Op, Signature, Symbol, Type, Var,
};

impl Stage {
    /// Makes `func` the method `name` of `ty`, and of its subtypes that have none of their own.
    pub fn add_method(&mut self, ty: HeapType, name: &str, func: Func) {
        self.methods.insert((ty, name.into()), func);
    }

    /// Has [`Stage::finish`] check that `ty` has the methods of `interface`.
    pub fn implement(&mut self, ty: HeapType, interface: &Interface) {
        self.promises.push((ty, interface.clone()));
    }

    /// The method `name` of `ty`, its own or inherited.
    pub fn method(&self, module: &Module, ty: Type, name: &str) -> Result<Func, StageError> {
        let method: Symbol = name.into();
        let mut owners = ty.referent().into_iter().flat_map(|heap| module.types.ancestors(heap));
        let found = owners.find_map(|owner| self.methods.get(&(owner, method)).copied());
        found.ok_or_else(|| StageError::UnknownMethod { ty: module.types.show(ty), method })
    }

    /// Adds a call of the method `name` of `receiver`, and returns its results.
    #[track_caller]
    pub fn call_method(
        &self,
        f: &mut FunctionBuilder<'_>,
        receiver: Var,
        name: &str,
        others: &[Var],
    ) -> Result<Vec<Var>, StageError> {
        let ty = f.inspect(receiver)?.1.ty;
        let method = self.method(f.module(), ty, name)?;
        Ok(f.emit(Op::Call(method), [&[receiver], others].concat()))
    }

    /// A method may take more than its interface asks for, and give less.
    pub(super) fn check_interfaces(&mut self, module: &mut Module) -> Result<(), StageError> {
        for (ty, interface) in &self.promises {
            let fill = |&placeholder: &Placeholder| match placeholder {
                Placeholder::This => Type::Ref(*ty),
                Placeholder::Is(it) => it,
            };
            for Method { name, params, results } in &interface.methods {
                let func = self.method(module, Type::Ref(*ty), name.as_str())?;
                let wanted = Signature {
                    params: params.iter().map(fill).collect(),
                    results: results.iter().map(fill).collect(),
                };
                let (types, found) = (&module.types, module.signature(func));
                if !types.are_subtypes(&wanted.params, &found.params)
                    || !types.are_subtypes(&found.results, &wanted.results)
                {
                    let wanted = Type::Ref(module.types.intern(HeapKind::Func(wanted)));
                    let found = Type::Ref(module.funcs[func].ty);
                    return Err(mismatch(&module.types, name.to_string(), wanted, found));
                }
            }
        }
        self.promises.clear();
        Ok(())
    }
}
