//! Things that are declared first, used at once and defined later.
//!
//! A delayed constant is an immutable global until `finish`, which puts its value in every use.

use super::{Stage, StageError};
use crate::ir::{
    Const, Func, FunctionBuilder, Global, GlobalData, HeapKind, HeapType, Inst, Module, Op,
    Signature, Storage, Type, Types,
};

/// A constant, such as a function pointer, whose value may not be known yet.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Delayed(Global);

impl Delayed {
    /// The operator that gives its value. It takes no operands.
    pub fn get(self) -> Op {
        Op::GetGlobal(self.0)
    }
}

impl Stage {
    /// Declares a function that must have code by the end of [`Stage::finish`].
    pub fn declare_function(
        &mut self,
        module: &mut Module,
        name: &str,
        signature: Signature,
    ) -> Func {
        let func = module.declare(name, signature);
        self.functions.push(func);
        func
    }

    /// Has [`Stage::finish`] write the code of `func` with `build`, which is code for `signature`.
    pub fn define_function(
        &mut self,
        module: &mut Module,
        func: Func,
        signature: Signature,
        build: impl FnOnce(&mut Stage, &mut FunctionBuilder<'_>) -> Result<(), StageError> + 'static,
    ) -> Result<(), StageError> {
        let name = format!("@{}", module.funcs[func].name);
        if module.funcs[func].body.is_some() || self.defined.contains(&func) {
            return Err(StageError::NotPending(name));
        }
        if *module.signature(func) != signature {
            let declared = Type::Ref(module.funcs[func].ty);
            let defined = Type::Ref(module.types.intern(HeapKind::Func(signature)));
            return Err(mismatch(&module.types, name, declared, defined));
        }
        self.defined.insert(func);
        self.definitions.push_back((func, Box::new(build)));
        Ok(())
    }

    /// Declares a constant of type `ty`.
    pub fn declare_constant(&mut self, module: &mut Module, name: &str, ty: Type) -> Delayed {
        let data = GlobalData { name: name.into(), ty, mutable: false, initial: None };
        let global = module.globals.push(data);
        self.constants.insert(global);
        Delayed(global)
    }

    /// Declares a constant that points to some function of `signature`.
    pub fn declare_function_pointer(
        &mut self,
        module: &mut Module,
        name: &str,
        signature: Signature,
    ) -> Delayed {
        let ty = module.types.intern(HeapKind::Func(signature));
        self.declare_constant(module, name, Type::Ref(ty))
    }

    /// Gives `constant` its value, which must be of the declared type.
    pub fn define_constant(
        &mut self,
        module: &mut Module,
        constant: Delayed,
        value: Const,
    ) -> Result<(), StageError> {
        let GlobalData { name, ty, initial, .. } = module.globals[constant.0];
        if initial.is_some() {
            return Err(StageError::NotPending(name.to_string()));
        }
        if module.check_constant(value, ty).is_err() {
            let own = module.type_of(value).unwrap_or(Type::any());
            return Err(mismatch(&module.types, name.to_string(), ty, own));
        }
        module.globals[constant.0].initial = Some(value);
        Ok(())
    }

    /// The value of `constant`, once [`Stage::finish`] has resolved it.
    pub fn value_of(&self, module: &Module, constant: Delayed) -> Result<Const, StageError> {
        let GlobalData { name, ty, initial, .. } = module.globals[constant.0];
        let resolved = if self.constants.contains(&constant.0) { None } else { initial };
        resolved.ok_or_else(|| StageError::Unfinished { name, declared: module.types.show(ty) })
    }

    /// Declares a struct. References to it can be used at once, and its fields once it is defined.
    pub fn declare_struct(
        &mut self,
        module: &mut Module,
        name: &str,
        parent: Option<HeapType>,
    ) -> HeapType {
        let ty = module.types.declare(name, parent.or(Some(Types::any())));
        self.structs.insert(ty);
        ty
    }

    /// Gives a declared struct its own fields. Its parent must have been defined.
    pub fn define_struct(
        &mut self,
        module: &mut Module,
        ty: HeapType,
        fields: &[(&str, Storage)],
    ) -> Result<(), StageError> {
        if let Some(parent) = module.types[ty].parent.filter(|parent| self.structs.contains(parent))
        {
            return Err(undefined_struct(&module.types, parent));
        }
        if !self.structs.remove(&ty) {
            return Err(StageError::NotPending(module.types.show(Type::Ref(ty))));
        }
        Ok(module.types.define_struct(ty, fields)?)
    }

    /// Builds the delayed functions, and any that those define in turn.
    pub(super) fn build_definitions(&mut self, module: &mut Module) -> Result<(), StageError> {
        while let Some((func, build)) = self.definitions.pop_front() {
            self.defined.remove(&func);
            let mut f = FunctionBuilder::new(module, func);
            build(self, &mut f)?;
            f.finish()?;
        }
        Ok(())
    }

    /// Checks that everything is defined, and puts each constant in the places that read it.
    pub(super) fn resolve(&mut self, module: &mut Module) -> Result<(), StageError> {
        let types = &module.types;
        let undefined = |name, ty: Type| StageError::Undefined { name, declared: types.show(ty) };
        if let Some(&ty) = self.structs.first() {
            return Err(undefined_struct(&module.types, ty));
        }
        let mut functions = self.functions.iter().map(|&it| &module.funcs[it]);
        if let Some(it) = functions.find(|it| it.body.is_none()) {
            return Err(undefined(format!("@{}", it.name), Type::Ref(it.ty)));
        }
        let mut constants = self.constants.iter().map(|&it| &module.globals[it]);
        if let Some(it) = constants.find(|it| it.initial.is_none()) {
            return Err(undefined(it.name.to_string(), it.ty));
        }
        for body in module.funcs.values_mut().filter_map(|function| function.body.as_mut()) {
            let mut blocks = std::mem::take(&mut body.blocks);
            for inst in blocks.values_mut().flat_map(|block| &mut block.insts) {
                if let Op::GetGlobal(global) = inst.op
                    && self.constants.contains(&global)
                    && let GlobalData { ty, initial: Some(value), .. } = module.globals[global]
                {
                    *inst =
                        Inst::new(Op::Const, &[body.constant(ty, value)], &inst.results, inst.pos);
                }
            }
            body.blocks = blocks;
        }
        self.functions.clear();
        self.constants.clear();
        Ok(())
    }
}

pub(super) fn mismatch(types: &Types, name: String, declared: Type, defined: Type) -> StageError {
    StageError::Mismatch { name, declared: types.show(declared), defined: types.show(defined) }
}

fn undefined_struct(types: &Types, ty: HeapType) -> StageError {
    let name = types[ty].name.map(|name| name.to_string()).unwrap_or_default();
    StageError::Undefined { name, declared: "struct".to_owned() }
}
