//! The one intermediate representation, from reading to writing.
//!
//! A [`Module`] declares types, globals and functions; a function's code is a [`Body`]. A body is
//! in one of two [`Form`]s: mutable locals, or SSA with block parameters. Both use the same data
//! structures, so the verifier and the interpreter can run after every pass.

mod appender;
mod body;
mod boundary;
mod bounds;
mod builder;
pub(crate) mod check;
mod constant;
mod declared;
mod effects;
mod entities;
mod heat;
mod ids;
mod intrinsic;
mod links;
mod module;
mod op;
mod order;
mod prim;
mod show;
mod signature;
pub mod staging;
mod tags;
mod target;
mod transfer;
mod type_table;
mod types;
mod worklist;

pub(crate) use appender::Appender;
pub use body::{BlockData, Body, Catch, Edge, Exit, Form, Inst, Terminator, ValueData, Values};
#[cfg_attr(not(feature = "wasm"), expect(unused_imports))]
pub(crate) use boundary::{Boundary, Table};
pub use bounds::Bounds;
pub use builder::{BuildError, FunctionBuilder, Label, Operand, Operands, Var};
pub use constant::Const;
pub use effects::{Effects, Slot};
pub(crate) use entities::side_table;
pub use entities::{Block, Field, Func, Global, HeapType, Opaque, Prebuilt, Value};
pub(crate) use heat::Heat;
pub(crate) use intrinsic::Intrinsic;
pub(crate) use links::{Entity, Link, Links};
pub use module::{Function, GlobalData, Meaning, Module, OpaqueData, PrebuiltData};
pub use op::Op;
pub(crate) use order::Order;
pub use prim::{Prim, Role, Scheme, Trap};
pub use signature::{OpTypes, TypeError};
pub use target::Target;
pub use type_table::{FieldData, HeapKind, HeapTypeData, LayoutError, Types};
pub use types::{Packing, Signature, Storage, Type, TypeSet};
pub(crate) use worklist::reached_from;

pub use crate::diagnostic::Pos;

/// An interned name. Symbols order by when they were interned, so sort by text instead.
pub type Symbol = symbol_table::GlobalSymbol;
