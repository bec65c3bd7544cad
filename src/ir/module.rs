//! A whole program: its types, globals, prebuilt objects, operators and functions.

use std::any::Any;
use std::collections::BTreeMap;
use std::fmt;
use std::sync::Arc;

use cranelift_entity::PrimaryMap;

use super::body::Body;
use super::boundary::{Boundary, Table};
use super::bounds::Bounds;
use super::constant::Const;
use super::effects::{Effects, Slot};
use super::entities::{Func, Global, HeapType, Opaque, Prebuilt};
use super::heat::Heat;
use super::intrinsic::Intrinsic;
use super::links::Links;
use super::op::Op;
use super::prim::Trap;
use super::tags::Tags;
use super::target::Target;
use super::type_table::{HeapKind, Types};
use super::types::{Signature, Storage, Type};
use super::{Pos, Symbol};
use crate::profile::Fingerprint;

/// A function, with or without its code.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Function {
    /// Its name, without the `@`.
    pub name: Symbol,
    /// Its function type, as callers see it.
    pub ty: HeapType,
    /// Its code. Without any it is defined elsewhere.
    pub body: Option<Body>,
    /// The most that a call of it may do, whatever its code seems to.
    pub effects: Effects,
    /// The types of the only objects that it reads and writes, if it has no code and that is known.
    pub touches: Option<Vec<HeapType>>,
    /// The name of the function of the input that it is a specialized copy of.
    pub original: Option<Symbol>,
    /// Calling it makes a generator, its one result, and the body runs on `resume`.
    pub generator: bool,
    /// Each `yield` of this generator lists the counted references that it holds. If not, they
    /// are inferred.
    pub explicit: bool,
    /// This generator's frame is an environment that the generator object points to.
    pub separate_frame: bool,
    /// The places of the counted parameters whose reference a direct call hands over.
    pub consumed: Vec<usize>,
    /// It must not be inlined. It may still be specialized.
    pub noinline: bool,
    /// Its code is left alone: it is not optimized, inlined or copied. No pass removes it.
    pub skip: bool,
    /// A user's rule or pass changed it, so a writer must not prefer its original code. Set it
    /// after editing the body outside a pass.
    pub changed_by_user: bool,
    /// Code outside the module may call it. `@main` counts as exported without this mark.
    pub exported: bool,
    /// Nothing can call it any more, so its code was dropped. It stays to keep ids stable, and
    /// writers leave it out.
    pub removed: bool,
    /// It holds only paths that a profile calls rare, whatever that says of its position.
    pub(crate) cold: bool,
    /// It has been optimized, and an incremental run leaves it as it is.
    pub(crate) finished: bool,
    /// Where it was declared.
    pub pos: Pos,
}

/// A global variable.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct GlobalData {
    /// Its name.
    pub name: Symbol,
    /// Its type.
    pub ty: Type,
    /// Whether `setglobal` may write it.
    pub mutable: bool,
    /// What it holds at the start, unless that is decided outside the module.
    pub initial: Option<Const>,
}

impl GlobalData {
    /// A mutable global that starts as `initial`.
    pub fn new(name: impl Into<Symbol>, ty: Type, initial: Const) -> Self {
        Self { name: name.into(), ty, mutable: true, initial: Some(initial) }
    }
}

/// A struct or an array that exists before the program starts.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct PrebuiltData {
    /// Its name.
    pub name: Symbol,
    /// Its exact type.
    pub ty: HeapType,
    /// Every field or element, as at the start. [`Const::Undef`] stands for one that is not known.
    pub contents: Vec<Const>,
    /// Only the module's own code can find it, so it is no root of the visible heap.
    pub private: bool,
}

impl PrebuiltData {
    /// An object of exactly the type `ty`, with these fields or elements.
    pub fn new(name: impl Into<Symbol>, ty: HeapType, contents: impl Into<Vec<Const>>) -> Self {
        Self { name: name.into(), ty, contents: contents.into(), private: false }
    }
}

/// What an opaque operator computes from constant operands.
#[derive(Clone)]
pub struct Meaning(Arc<MeaningFn>);

type MeaningFn = dyn Fn(&[Const]) -> Result<Const, Trap> + Send + Sync;

impl Meaning {
    /// Wraps a function from operands to the one result.
    pub fn new(eval: impl Fn(&[Const]) -> Result<Const, Trap> + Send + Sync + 'static) -> Self {
        Self(Arc::new(eval))
    }

    /// The result on `operands`.
    pub fn eval(&self, operands: &[Const]) -> Result<Const, Trap> {
        (self.0)(operands)
    }
}

impl fmt::Debug for Meaning {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("Meaning")
    }
}

/// An operator that the optimizer knows only by its types and effects.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct OpaqueData {
    /// Its name in programs and rules.
    pub name: Symbol,
    /// Its operand and result types.
    pub signature: Signature,
    /// What it may do.
    pub effects: Effects,
    /// The types of the only objects that it reads and writes, if that is known.
    pub touches: Option<Vec<HeapType>>,
    /// Its rough latency, where an addition costs 1.
    pub cost: u32,
    /// What it computes, for the interpreter, the folding rules and the rule checker.
    pub meaning: Option<Meaning>,
    pub(crate) intrinsic: Option<Intrinsic>,
}

impl OpaqueData {
    /// An operator of cost 1 with no meaning yet.
    pub fn new(name: impl Into<Symbol>, signature: Signature, effects: Effects) -> Self {
        Self {
            name: name.into(),
            signature,
            effects,
            touches: None,
            cost: 1,
            meaning: None,
            intrinsic: None,
        }
    }

    /// An operator (array, index, source, index, count) that copies elements from an array of type
    /// `from` to one of type `to`, as if all were read before any is written. It traps on null, and
    /// then on a range out of bounds. `index` is the [`index_type`](Target::index_type).
    ///
    /// ```
    /// use eggress::formats::eir;
    /// use eggress::ir::{Module, OpaqueData, Type};
    ///
    /// let mut module = Module::default();
    /// let numbers = module.types.array(Type::I64);
    /// module.opaques.push(OpaqueData::array_copy("blit", numbers, numbers, Type::I64));
    /// assert_eq!(eir::print(&module), "operator blit(ref [i64], i64, ref [i64], i64, i64) copies\n");
    /// ```
    pub fn array_copy(name: impl Into<Symbol>, to: HeapType, from: HeapType, index: Type) -> Self {
        let signature = Signature::new([Type::Ref(to), index, Type::Ref(from), index, index], []);
        let effects = Effects::READS | Effects::WRITES | Effects::ESCAPES | Effects::TRAPS;
        Self {
            touches: Some(vec![to, from]),
            intrinsic: Some(Intrinsic::ArrayCopy { to, from }),
            ..Self::new(name, signature, effects)
        }
    }

    /// The same operator at this cost.
    pub fn with_cost(self, cost: u32) -> Self {
        Self { cost, ..self }
    }

    /// The same operator, computing what `eval` does.
    pub fn with_meaning(
        self,
        eval: impl Fn(&[Const]) -> Result<Const, Trap> + Send + Sync + 'static,
    ) -> Self {
        Self { meaning: Some(Meaning::new(eval)), ..self }
    }
}

/// A program.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct Module {
    /// What the format that it will be written in allows, and what things cost there.
    pub target: Target,
    /// Its heap types.
    pub types: Types,
    /// Its functions.
    pub funcs: PrimaryMap<Func, Function>,
    /// Its global variables.
    pub globals: PrimaryMap<Global, GlobalData>,
    /// Its prebuilt objects.
    pub prebuilt: PrimaryMap<Prebuilt, PrebuiltData>,
    /// Its own operators.
    pub opaques: PrimaryMap<Opaque, OpaqueData>,
    /// The only functions that an indirect call at each of these types reaches. Such a type just
    /// names its list: the callee is a value of its parent, a function type with the same signature.
    pub call_targets: BTreeMap<HeapType, Vec<Func>>,
    /// Functions may be added to it later, and those may use anything in it.
    pub open: bool,
    /// The calls and functions that the input wants always or never inlined, by position.
    pub(crate) inline_hints: BTreeMap<Pos, bool>,
    /// Further names by which a rule file may know a function, such as that of an import.
    pub(crate) aliases: Vec<(Symbol, Func)>,
    /// What the names in the rules stand for, once they are linked.
    pub(crate) links: Links,
    /// That of the source which it was read from.
    pub(crate) fingerprint: Option<Fingerprint>,
    /// The profile that it was last optimized with.
    pub(crate) heat: Option<Arc<Heat>>,
    /// What is known about its tagged exceptions.
    pub(crate) tags: Tags,
    /// What its reader left for the writer of the same format. Passes do not look inside, but it
    /// refers to the entities above, so while it is set none of them is removed or renumbered.
    pub(crate) origin: Option<Arc<dyn Any + Send + Sync>>,
    /// What `-Os` keeps from growing, in place of the operations. It has no answer for a module
    /// that cannot be written.
    pub(crate) written_size: Option<fn(&Self) -> Option<usize>>,
    /// The functions that each indirect call has been given guards for, by position.
    pub(crate) guarded: BTreeMap<Pos, Vec<Func>>,
    /// What its reader has proved about imports, exports and tables.
    pub(crate) boundary: Option<Arc<Boundary>>,
    /// Reads the input again. It is set if the writer may give any function its first code back, so
    /// that a fact about all code has to hold of that too.
    pub(crate) reread: Option<fn(&Module) -> Option<Module>>,
}

impl Module {
    /// Adds a function with no body yet. One that never gets any is defined outside the module.
    pub fn declare(&mut self, name: impl Into<Symbol>, signature: Signature) -> Func {
        let ty = self.types.intern(HeapKind::Func(signature));
        self.declare_as(name, ty)
    }

    /// Adds a function of the function type `ty`, with no body yet.
    pub fn declare_as(&mut self, name: impl Into<Symbol>, ty: HeapType) -> Func {
        self.funcs.push(Function {
            name: name.into(),
            ty,
            body: None,
            effects: Effects::ALL,
            touches: None,
            original: None,
            generator: false,
            explicit: false,
            separate_frame: false,
            consumed: Vec::new(),
            noinline: false,
            skip: false,
            changed_by_user: false,
            exported: false,
            removed: false,
            cold: false,
            finished: false,
            pos: Pos::default(),
        })
    }

    /// Adds a generator function with no body yet. A call passes it `params`. Each `yield` hands
    /// out a `yields`, and gets back a `receives` if there is one.
    pub fn declare_generator(
        &mut self,
        name: impl Into<Symbol>,
        params: impl Into<Vec<Type>>,
        yields: Type,
        receives: Option<Type>,
    ) -> Func {
        let made = self.types.generator(yields, receives);
        let func = self.declare(name, Signature::new(params, [Type::Ref(made)]));
        self.funcs[func].generator = true;
        func
    }

    /// The first function that is called `name`. Only those of exports and `@main` must be unique.
    pub fn func_named(&self, name: &str) -> Option<Func> {
        let name: Symbol = name.into();
        self.funcs.iter().find(|(_, it)| it.name == name && !it.removed).map(|(func, _)| func)
    }

    /// What tells its profiles from those of other programs: a hash of the source that it was read
    /// from, or else of the names and sizes of its functions.
    pub fn fingerprint(&self) -> Fingerprint {
        let line =
            |(func, body): (Func, &Body)| format!("{} {}\n", self.funcs[func].name, body.size());
        let outline = || Fingerprint::of_text(&self.bodies().map(line).collect::<String>());
        self.fingerprint.unwrap_or_else(outline)
    }

    /// What callers of `func` pass and get.
    pub fn signature(&self, func: Func) -> &Signature {
        static NONE: Signature = Signature { params: Vec::new(), results: Vec::new() };
        self.types.signature(self.funcs[func].ty).unwrap_or(&NONE)
    }

    /// Whether the input wants the call of `callee` at `pos` inlined, if it has a wish at all.
    pub(crate) fn inline_hint(&self, pos: Pos, callee: Func) -> Option<bool> {
        let hints = &self.inline_hints;
        hints.get(&pos).or(hints.get(&self.funcs[callee].pos)).copied()
    }

    /// The unchanging table that `op` calls an entry of, and the function type that it asks for.
    pub(crate) fn table_call(&self, op: Op) -> Option<(&Table, HeapType)> {
        let Op::Opaque(opaque) = op else { return None };
        let (table, ty) = self.boundary.as_ref()?.table_calls.get(&opaque)?;
        Some((table, *ty))
    }

    /// The function that `op` calls if its last operand is `selector`, if it is an indirect call.
    pub(crate) fn selected(&self, op: Op, selector: Const) -> Option<Func> {
        let (func, ty) = match (op, selector, self.table_call(op)) {
            (Op::CallIndirect(ty), Const::Func(func), _) => (func, ty),
            (_, Const::I32(index), Some((table, ty))) => (table.get((index as u32).into())?, ty),
            (_, Const::I64(index), Some((table, ty))) => (table.get(index as u64)?, ty),
            _ => return None,
        };
        if self.may_reach(ty, func) { Some(func) } else { None }
    }

    /// Whether an indirect call at the type `ty` may be one of `func`.
    pub(crate) fn may_reach(&self, ty: HeapType, func: Func) -> bool {
        match self.call_targets.get(&ty) {
            Some(listed) => listed.contains(&func),
            None => self.types.extends(self.funcs[func].ty, ty),
        }
    }

    /// The type of the callee in an indirect call at the type `ty`.
    pub(crate) fn callee_type(&self, ty: HeapType) -> HeapType {
        match self.types[ty].parent {
            Some(parent) if self.call_targets.contains_key(&ty) => parent,
            _ => ty,
        }
    }

    /// The array types that `op` writes and reads, if it is an [`OpaqueData::array_copy`].
    pub(crate) fn copied_arrays(&self, op: Op) -> Option<(HeapType, HeapType)> {
        match op.intrinsic(self) {
            // A reader's own copy is that format's instruction, with indices of its kind.
            Some(Intrinsic::ArrayCopy { to, from }) if self.touched_by(op).is_some() => {
                Some((to, from))
            }
            _ => None,
        }
    }

    /// The types to which the reads and writes of `op` are declared to be confined.
    pub(crate) fn touched_by(&self, op: Op) -> Option<&[HeapType]> {
        match op {
            Op::Opaque(opaque) => self.opaques[opaque].touches.as_deref(),
            Op::Call(func) => self.funcs[func].touches.as_deref(),
            _ => None,
        }
    }

    /// What `func` yields and receives, if it is a generator function.
    pub fn generator_types(&self, func: Func) -> Option<(Type, Option<Type>)> {
        if self.funcs[func].generator { self.returned_generator(func) } else { None }
    }

    /// What the generator that `func` returns yields and receives, if it returns one.
    pub(crate) fn returned_generator(&self, func: Func) -> Option<(Type, Option<Type>)> {
        let made = self.signature(func).results.first()?.referent()?;
        match self.types[made].kind {
            HeapKind::Generator { yields, receives } => Some((yields, receives)),
            _ => None,
        }
    }

    /// What any load from `slot` is known to be within, beyond its type.
    pub(crate) fn bounds_in(&self, slot: Slot) -> Option<Bounds> {
        match slot {
            // A 32-bit length is unsigned in WebAssembly.
            Slot::Length if self.target.index_type == Type::I64 => {
                Some(Bounds::between(0, i64::MAX))
            }
            _ => self.storage(slot).packing.map(Bounds::of_packing),
        }
    }

    /// What the locations of `slot` hold.
    #[inline]
    pub fn storage(&self, slot: Slot) -> Storage {
        let index = Storage::of(self.target.index_type).immutable();
        match slot {
            Slot::Field(field) => self.types[field].storage,
            Slot::Item(array) | Slot::Cell(array) => self.types.element(array).unwrap_or(index),
            Slot::Length => index,
            Slot::Global(global) => {
                let GlobalData { ty, mutable, .. } = self.globals[global];
                Storage { ty, packing: None, mutable }
            }
        }
    }

    /// Whether a store to `slot` is possible, if only an initializing one.
    pub(crate) fn can_change(&self, slot: Slot) -> bool {
        self.storage(slot).mutable || self.target.initializing_stores && slot != Slot::Length
    }

    /// The narrowest type of `constant`. Null and undefined values have none of their own.
    pub fn type_of(&self, constant: Const) -> Option<Type> {
        match constant {
            Const::Func(func) => Some(Type::NonNull(self.funcs[func].ty)),
            Const::Object(object) => Some(Type::NonNull(self.prebuilt[object].ty)),
            _ => constant.scalar_type(),
        }
    }

    /// Every function that has code, with that code.
    pub fn bodies(&self) -> impl Iterator<Item = (Func, &Body)> {
        self.funcs.iter().filter_map(|(func, function)| Some((func, function.body.as_ref()?)))
    }

    /// The number of operations in all bodies.
    pub fn size(&self) -> usize {
        self.bodies().map(|(_, body)| body.size()).sum()
    }
}
