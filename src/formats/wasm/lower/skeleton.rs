//! A program's declarations as a Wasm module, and where each of them went.
//!
//! All types share one recursion group, which keeps equal layouts distinct. Every reference is
//! nullable and every field mutable, because the IR allocates first and initializes afterwards.

use std::collections::BTreeSet;
use std::sync::Arc;

use cranelift_entity::SecondaryMap;
use rustc_hash::FxHashMap;
use wasmparser::AbstractHeapType;

use super::fit::{self, is_exported, lineage};
use super::runtime::{self, Helper};
use crate::diagnostic::{Diagnostic, Diagnostics, Pos};
use crate::formats::wasm::origin::{Origin, origin_of};
use crate::formats::wasm::text::assemble;
use crate::formats::wasm::{limits, read};
use crate::ir::{
    Exit, Field, FieldData, Func, Global, HeapKind, HeapType, Module, Op, Packing, Prebuilt, Prim,
    Signature, Storage, Type, Types,
};

/// How many globals, fields and elements one function fills. A store takes less than 50 bytes, so
/// this keeps it shorter than engines demand.
pub(super) const STORES_PER_INITIALIZER: usize = 100_000;

pub(super) struct Skeleton<'a> {
    pub source: &'a Module,
    pub module: Module,
    origin: Arc<Origin>,
    indices: Indices,
    /// The functions that fill the globals and the prebuilt objects. The first is the start
    /// function, and calls the others.
    pub initializers: Vec<Func>,
}

#[derive(Default)]
struct Indices {
    types: SecondaryMap<HeapType, u32>,
    funcs: SecondaryMap<Func, u32>,
    helpers: FxHashMap<Helper, u32>,
    globals: SecondaryMap<Global, u32>,
    objects: SecondaryMap<Prebuilt, u32>,
}

impl<'a> Skeleton<'a> {
    pub(super) fn of(source: &'a Module) -> Result<Self, Diagnostics> {
        fit::check_sizes(source)?;
        let indices = Indices::default();
        let mut text = Text { source, indices, lines: Vec::new(), funcs: 0, globals: 0 };
        let types = text.types();
        text.imports();
        let (imported_funcs, imported_globals) = (text.funcs, text.globals);
        text.variables();
        let exports = text.functions();
        let initializers = text.initializers();
        fit::check_counts(&[
            (types, "types", limits::TYPES),
            (imported_funcs + imported_globals, "imports", limits::IMPORTS),
            (exports, "exports", limits::EXPORTS),
            (text.funcs - imported_funcs, "functions", limits::FUNCTIONS),
            (text.globals - imported_globals, "globals and objects", limits::GLOBALS),
        ])?;
        let refused = |faults: Diagnostics| {
            let cause = faults.faults().first().map_or("", |fault| &fault.message);
            let message = format!("the declarations do not fit WebAssembly: {cause}");
            Diagnostic::new(Pos::default(), message)
        };
        let binary = assemble(&text.lines.join("\n")).map_err(refused)?;
        let module = read::read(&binary).map_err(|fault| refused(fault.into()))?;
        let origin = origin_of(&module).expect("the reader leaves an origin");
        Ok(Self { source, module, origin, indices: text.indices, initializers })
    }

    pub(super) fn func(&self, func: Func) -> Func {
        Func::from_u32(self.indices.funcs[func])
    }

    pub(super) fn helper(&self, helper: Helper) -> Option<Func> {
        self.indices.helpers.get(&helper).map(|&index| Func::from_u32(index))
    }

    pub(super) fn global(&self, global: Global) -> Global {
        Global::from_u32(self.indices.globals[global])
    }

    /// The global that holds `object`.
    pub(super) fn holder(&self, object: Prebuilt) -> Global {
        Global::from_u32(self.indices.objects[object])
    }

    pub(super) fn heap(&self, ty: HeapType) -> HeapType {
        match self.source.types[ty].kind {
            _ if ty == Types::any() => self.origin.types.abstract_type(AbstractHeapType::Eq),
            HeapKind::Bottom(_) => self.origin.types.abstract_type(AbstractHeapType::None),
            _ => self.origin.types.at(self.indices.types[ty]),
        }
    }

    pub(super) fn field(&self, field: Field) -> Field {
        let FieldData { owner, index, .. } = self.source.types[field];
        self.module.types.fields(self.heap(owner))[index as usize]
    }

    pub(super) fn value(&self, ty: Type) -> Type {
        match ty {
            Type::Bool | Type::Char => Type::I32,
            Type::Ptr(_) => Type::I64,
            Type::Ref(heap) | Type::NonNull(heap) => Type::Ref(self.heap(heap)),
            Type::Opaque(_) => Type::Ref(self.origin.types.abstract_type(AbstractHeapType::Extern)),
            _ => ty,
        }
    }
}

/// The module in the text format, while it is being spelled.
struct Text<'a> {
    source: &'a Module,
    indices: Indices,
    lines: Vec<String>,
    funcs: u32,
    globals: u32,
}

/// `name` as a string of the text format.
fn quoted(name: &str) -> String {
    format!("\"{}\"", name.bytes().map(|byte| format!("\\{byte:02x}")).collect::<String>())
}

fn next(counter: &mut u32) -> u32 {
    std::mem::replace(counter, *counter + 1)
}

impl Text<'_> {
    fn value(&self, ty: Type) -> String {
        match ty {
            Type::Bool | Type::I32 | Type::Char => "i32".into(),
            Type::I64 | Type::Ptr(_) => "i64".into(),
            Type::F32 | Type::F64 => ty.keyword().into(),
            Type::Opaque(_) => "externref".into(),
            Type::Ref(heap) | Type::NonNull(heap) => match self.source.types[heap].kind {
                _ if heap == Types::any() => "eqref".into(),
                HeapKind::Bottom(_) => "nullref".into(),
                _ => format!("(ref null {})", self.indices.types[heap]),
            },
        }
    }

    fn storage(&self, storage: Storage) -> String {
        match storage.packing {
            Some(Packing::I8 | Packing::U8) => "(mut i8)".into(),
            Some(Packing::I16 | Packing::U16) => "(mut i16)".into(),
            None => format!("(mut {})", self.value(storage.ty)),
        }
    }

    fn signature(&self, signature: &Signature) -> String {
        let list =
            |types: &[Type]| types.iter().map(|&ty| self.value(ty) + " ").collect::<String>();
        format!("(func (param {}) (result {}))", list(&signature.params), list(&signature.results))
    }

    /// Returns how many there are.
    fn types(&mut self) -> u32 {
        let types = &self.source.types;
        // Hosts and other modules can only match a function type that is in no group.
        let is_plain = |ty: HeapType| {
            types[ty].name.is_none()
                && types.signature(ty).is_some_and(|Signature { params, results }| {
                    params.iter().chain(results).all(|ty| ty.referent().is_none())
                })
        };
        let defined =
            types.iter().skip(1).filter(|(_, data)| !matches!(data.kind, HeapKind::Bottom(_)));
        let mut order: Vec<HeapType> = defined.map(|(ty, _)| ty).collect();
        order.sort_by_cached_key(|&ty| (!is_plain(ty), types.ancestors(ty).count()));
        (0..).zip(&order).for_each(|(index, &ty)| self.indices.types[ty] = index);
        let (plain, grouped) = order.split_at(order.partition_point(|&ty| is_plain(ty)));
        for signature in plain.iter().filter_map(|&ty| types.signature(ty)) {
            self.lines.push(format!("(type {})", self.signature(signature)));
        }
        let grouped: String = grouped.iter().map(|&ty| self.definition(ty)).collect();
        // The last type is there to tell the writer that it may use all of GC.
        self.lines.push(format!("(rec {grouped} (type (struct)))"));
        order.len() as u32 + 1
    }

    /// Mutable storage cannot be narrowed, so it keeps the type that it was first declared with.
    fn definition(&self, ty: HeapType) -> String {
        let types = &self.source.types;
        let line = || lineage(types, ty);
        let layout = match &types[ty].kind {
            HeapKind::Func(signature) => self.signature(signature),
            &HeapKind::Array(own) => {
                let first = line().last().and_then(|top| types.element(top)).unwrap_or(own);
                format!("(array {})", self.storage(first))
            }
            _ => {
                let count = line().map(|up| types.fields(up).len()).max().unwrap_or(0);
                let first = |at: usize| line().filter_map(|up| types.fields(up).get(at)).last();
                let field =
                    |&field: &Field| format!("(field {})", self.storage(types[field].storage));
                format!("(struct {})", (0..count).filter_map(first).map(field).collect::<String>())
            }
        };
        let parent = line().nth(1).map_or(String::new(), |up| self.indices.types[up].to_string());
        let name = types[ty].name.map(|name| format!("(@name {})", quoted(name.as_str())));
        format!("(type {} (sub {parent} {layout}))", name.unwrap_or_default())
    }

    fn imports(&mut self) {
        let source = self.source;
        let mut printed = BTreeSet::new();
        for (_, body) in source.bodies() {
            let operations = body.blocks.values().flat_map(|block| block.operations());
            for (_, args) in operations.filter(|&(op, _)| op == Op::Print) {
                printed.extend(args.iter().map(|&arg| Some(body.ty(arg))).chain([None]));
            }
        }
        for ty in printed {
            let helper = ty.map_or(Helper::PrintLine, runtime::print);
            let (name, params) = ty.map_or(("print_line", ""), runtime::printer);
            self.indices.helpers.entry(helper).or_insert_with(|| {
                let func = format!("(func ${name} (param {params}))");
                self.lines.push(format!("(import \"eggress\" \"{name}\" {func})"));
                next(&mut self.funcs)
            });
        }
        for (func, data) in source.funcs.iter().filter(|(_, it)| it.body.is_none() && !it.removed) {
            let (name, ty) = (quoted(data.name.as_str()), self.indices.types[data.ty]);
            self.lines.push(format!("(import \"env\" {name} (func (@name {name}) (type {ty})))"));
            self.indices.funcs[func] = next(&mut self.funcs);
        }
        for (global, data) in source.globals.iter().filter(|(_, data)| data.initial.is_none()) {
            let (name, ty) = (quoted(data.name.as_str()), self.value(data.ty));
            let ty = if data.mutable { format!("(mut {ty})") } else { ty };
            self.lines.push(format!("(import \"env\" {name} (global {ty}))"));
            self.indices.globals[global] = next(&mut self.globals);
        }
    }

    /// The globals and the prebuilt objects, all zero until the start function has run.
    fn variables(&mut self) {
        let source = self.source;
        for (global, data) in source.globals.iter().filter(|(_, data)| data.initial.is_some()) {
            let (name, ty) = (quoted(data.name.as_str()), self.value(data.ty));
            let zero = match data.ty.referent() {
                Some(heap) if source.types.signature(heap).is_some() => "ref.null nofunc".into(),
                Some(_) => "ref.null none".into(),
                None if ty == "externref" => "ref.null noextern".into(),
                None => format!("{ty}.const 0"),
            };
            self.lines.push(format!("(global (@name {name}) (mut {ty}) ({zero}))"));
            self.indices.globals[global] = next(&mut self.globals);
        }
        for (object, data) in &source.prebuilt {
            let (name, ty) = (quoted(data.name.as_str()), self.indices.types[data.ty]);
            let new = match source.types.element(data.ty) {
                Some(_) => format!("array.new_default {ty} (i32.const {})", data.contents.len()),
                None => format!("struct.new_default {ty}"),
            };
            self.lines.push(format!("(global (@name {name}) (ref {ty}) ({new}))"));
            self.indices.objects[object] = next(&mut self.globals);
        }
    }

    /// Returns how many exports there are.
    fn functions(&mut self) -> u32 {
        let source = self.source;
        let (mut exports, mut raises) = (0, false);
        for (func, body) in source.bodies() {
            let data = &source.funcs[func];
            let (name, ty) = (quoted(data.name.as_str()), self.indices.types[data.ty]);
            let index = next(&mut self.funcs);
            self.lines.push(format!("(func (@name {name}) (type {ty}) unreachable)"));
            if is_exported(data) {
                exports += 1;
                self.lines.push(format!("(export {name} (func {index}))"));
            }
            self.indices.funcs[func] = index;
            raises |= body.blocks.values().any(|block| match block.term.exit {
                Exit::Try(op) => !matches!(op, Op::Prim(prim) if Prim::is_checked(prim)),
                exit => exit == Exit::Throw,
            });
        }
        if raises {
            self.lines.push("(tag (export \"eggress.exception\") (param eqref))".into());
        }
        for (helper, name, text) in runtime::definitions(raises) {
            self.lines.push(format!("(func $eggress.{name} {text})"));
            self.indices.helpers.insert(helper, next(&mut self.funcs));
        }
        exports + u32::from(raises)
    }

    fn initializers(&mut self) -> Vec<Func> {
        let source = self.source;
        let stores = source.globals.values().filter(|data| data.initial.is_some()).count()
            + source.prebuilt.values().map(|data| data.contents.len()).sum::<usize>();
        let mut initializers = Vec::new();
        for part in 0..stores.div_ceil(STORES_PER_INITIALIZER) {
            self.lines.push(match part {
                0 => "(func $eggress.start) (start $eggress.start)".into(),
                _ => format!("(func $eggress.start.{part})"),
            });
            initializers.push(Func::from_u32(next(&mut self.funcs)));
        }
        initializers
    }
}
