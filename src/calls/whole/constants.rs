//! The private prebuilt objects that passes add.

use rustc_hash::{FxHashMap, FxHashSet};

use crate::ir::{Const, HeapType, Module, Prebuilt, PrebuiltData, Symbol, Type};

/// One object for each type and contents. None of them existed before, so the program has no way
/// to name one.
pub(super) struct Constants {
    made: FxHashMap<(HeapType, Vec<Const>), Prebuilt>,
    names: FxHashSet<Symbol>,
    /// The declared type of the global that each object can be read from.
    globals: FxHashMap<Const, Type>,
}

impl Constants {
    pub(super) fn new(module: &Module) -> Self {
        let names = module.prebuilt.values().map(|object| object.name).collect();
        let fixed = module.globals.values().rev().filter(|global| !global.mutable);
        let globals = fixed.filter_map(|global| Some((global.initial?, global.ty))).collect();
        Self { made: FxHashMap::default(), names, globals }
    }

    /// Whether a prebuilt object can start with `constant` in a part of type `ty`.
    pub(super) fn can_hold(&self, module: &Module, constant: Const, ty: Type) -> bool {
        match (constant, &module.boundary) {
            (Const::Undef, _) => false,
            (Const::Func(func), Some(boundary)) => boundary.referenced.binary_search(&func).is_ok(),
            // The initializer of a global can read another, but no field and no element.
            (Const::Object(object), Some(_)) if !module.prebuilt[object].private => {
                self.globals.get(&constant).is_some_and(|&own| module.types.is_subtype(own, ty))
            }
            _ => true,
        }
    }

    pub(super) fn get(&mut self, module: &mut Module, ty: HeapType, contents: Vec<Const>) -> Const {
        let object = self.made.entry((ty, contents)).or_insert_with_key(|(_, contents)| {
            let mut names = (module.prebuilt.len()..).map(|it| Symbol::from(format!("once{it}")));
            let name = names.find(|name| !self.names.contains(name)).expect("names never run out");
            self.names.insert(name);
            let data = PrebuiltData::new(name, ty, contents.clone());
            module.prebuilt.push(PrebuiltData { private: true, ..data })
        });
        Const::Object(*object)
    }
}

/// The type of each part of an object of `ty` that has so many `parts`.
pub(super) fn part_types(module: &Module, ty: HeapType, parts: usize) -> Vec<Type> {
    match module.types.element(ty) {
        Some(element) => vec![element.ty; parts],
        None => module.types.parts(ty),
    }
}
