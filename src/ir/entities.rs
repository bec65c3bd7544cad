//! Typed indices. Facts about them live in dense side tables.

use cranelift_entity::{EntityRef, SecondaryMap};

/// A table with `len` default entries. One that grows as it is filled is several times slower.
pub(crate) fn side_table<K: EntityRef, T: Clone + Default>(len: usize) -> SecondaryMap<K, T> {
    let mut table = SecondaryMap::new();
    table.resize(len);
    table
}

macro_rules! entities {
    ($($(#[$doc:meta])* $name:ident $prefix:literal;)*) => {$(
        $(#[$doc])*
        #[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
        pub struct $name(u32);
        cranelift_entity::entity_impl!($name, $prefix);
    )*};
}

entities! {
    /// A variable or a constant of one body.
    Value "v";
    /// A basic block of one body.
    Block "b";
    /// A function of a module.
    Func "f";
    /// A global variable of a module.
    Global "g";
    /// An object that exists before the program starts.
    Prebuilt "k";
    /// An operator that a module declares for itself.
    Opaque "op";
    /// What a reference can point at: a struct, an array, a function or a generator.
    HeapType "t";
    /// A struct field. A subtype shares the ids of the fields it inherits.
    Field "field";
}

impl HeapType {
    /// Every table of types starts with this one.
    pub(super) const ANY: Self = Self(0);
}
