//! How everything that a module declares is spelled in one printout.
//!
//! Each entity gets one spelling, which no other entity of its kind has.

use cranelift_entity::{EntityRef, PrimaryMap, SecondaryMap};

use super::keywords::is_builtin;
use super::literal::spell;
use super::names::{HEAP_WORDS, Namer, TYPE_WORDS, quoted, with_sigil};
use super::scope::{DEEPEST_TYPE, PACKINGS};
use crate::ir::{
    Const, Field, Func, Global, HeapKind, HeapType, Module, Opaque, Prebuilt, Signature, Storage,
    Symbol, Type, Types,
};

/// A structural type with a longer spelling gets a name. Each level of nesting takes at least
/// four characters, so this also keeps within what the reader accepts.
const LONGEST_SPELLING: usize = 2 * DEEPEST_TYPE;

pub(super) struct Spelling<'m> {
    pub module: &'m Module,
    /// Whether types are also written where a reader could infer them.
    pub is_explicit: bool,
    pub funcs: PrimaryMap<Func, String>,
    pub globals: PrimaryMap<Global, String>,
    pub objects: PrimaryMap<Prebuilt, String>,
    pub operators: PrimaryMap<Opaque, String>,
    /// The name of a type that has a declaration, or else its layout.
    pub heaps: SecondaryMap<HeapType, String>,
    pub declared: SecondaryMap<HeapType, bool>,
    pub fields: SecondaryMap<Field, String>,
}

fn spelled<K: EntityRef>(
    names: impl Iterator<Item = Symbol>,
    write: impl Fn(String) -> String,
) -> PrimaryMap<K, String> {
    Namer::all(names.map(|name| Some(name.as_str())), "").into_iter().map(write).collect()
}

/// `items` with commas between them.
pub(super) fn commas(items: impl IntoIterator<Item = String>) -> String {
    items.into_iter().collect::<Vec<String>>().join(", ")
}

impl<'m> Spelling<'m> {
    pub fn new(module: &'m Module) -> Self {
        let Module { funcs, globals, prebuilt, opaques, .. } = module;
        let mut spelling = Self {
            module,
            is_explicit: false,
            funcs: spelled(funcs.values().map(|it| it.name), |name| with_sigil('@', &name)),
            globals: spelled(globals.values().map(|it| it.name), |name| quoted(name, |_| false)),
            objects: spelled(prebuilt.values().map(|it| it.name), |name| with_sigil('$', &name)),
            operators: spelled(opaques.values().map(|it| it.name), |name| quoted(name, is_builtin)),
            heaps: SecondaryMap::new(),
            declared: SecondaryMap::new(),
            fields: SecondaryMap::new(),
        };
        spelling.spell_types();
        spelling.spell_fields();
        spelling
    }

    /// A structural type is made of earlier ones, so one pass in order needs no recursion.
    fn spell_types(&mut self) {
        let types = &self.module.types;
        let mut namer = Namer::default();
        let is_keyword = |word: &str| TYPE_WORDS.contains(&word) || HEAP_WORDS.contains(&word);
        for (ty, name) in types.iter().filter_map(|(ty, data)| Some((ty, data.name?))) {
            self.heaps[ty] = quoted(namer.unique(name.as_str()), is_keyword);
            self.declared[ty] = true;
        }
        for (ty, data) in types.iter().filter(|(_, data)| data.name.is_none()) {
            let plain = data.parent == Some(Types::any()) && !data.finalized && !data.counted;
            let layout = if plain { self.layout(&data.kind) } else { None };
            let layout = layout.filter(|text| text.len() <= LONGEST_SPELLING);
            self.declared[ty] = layout.is_none();
            self.heaps[ty] = layout.unwrap_or_else(|| namer.numbered("T"));
        }
    }

    /// A field is named after its place, so one that narrows another has that one's name.
    fn spell_fields(&mut self) {
        let types: &Types = &self.module.types;
        let mut heirs: SecondaryMap<HeapType, Vec<HeapType>> = SecondaryMap::new();
        let mut pending = Vec::new();
        for (ty, data) in types.iter().filter(|&(ty, _)| !types.fields(ty).is_empty()) {
            match data.parent {
                Some(parent) if !types.inherited(ty).is_empty() => heirs[parent].push(ty),
                _ => pending.push(ty),
            }
        }
        // Depth first, so that the names of the inherited fields are still in place.
        let (mut namer, mut names) = (Namer::default(), Vec::<String>::new());
        while let Some(ty) = pending.pop() {
            let inherited = types.inherited(ty);
            names.drain(inherited.len().min(names.len())..).for_each(|name| namer.release(&name));
            for (index, &field) in types.fields(ty).iter().enumerate() {
                if index == names.len() {
                    names.push(namer.unique(types[field].name.as_str()));
                }
                if inherited.get(index) != Some(&field) {
                    self.fields[field] = quoted(names[index].clone(), |_| false);
                }
            }
            pending.extend(&heirs[ty]);
        }
    }

    /// The spelling of a layout that can do without a name.
    pub fn layout(&self, kind: &HeapKind) -> Option<String> {
        Some(match *kind {
            HeapKind::Abstract | HeapKind::Struct(_) => return None,
            HeapKind::Bottom(root) if root == Types::any() => "none".to_owned(),
            HeapKind::Bottom(root) => format!("none of {}", self.heaps[root]),
            HeapKind::Array(element) if element.mutable => format!("[{}]", self.storage(element)),
            HeapKind::Array(element) => format!("[immutable {}]", self.storage(element)),
            HeapKind::Func(Signature { ref params, ref results }) => {
                format!("func({}) -> ({})", self.list(params), self.list(results))
            }
            HeapKind::Generator { yields, receives } => {
                let both: Vec<Type> = [yields].into_iter().chain(receives).collect();
                format!("generator({})", self.list(&both))
            }
        })
    }

    pub fn ty(&self, ty: Type) -> String {
        match ty {
            Type::Ptr(heap) => format!("ptr {}", self.cells(heap)),
            _ if let Some(heap) = ty.heap_type() => {
                format!("{} {}", ty.keyword(), self.heaps[heap])
            }
            _ => ty.keyword().to_owned(),
        }
    }

    /// What follows `ptr` or `alloc`: `i64` for the array type `[i64]`.
    pub fn cells(&self, array: HeapType) -> &str {
        let (text, data) = (&self.heaps[array], &self.module.types[array]);
        match data.kind {
            HeapKind::Array(cell) if cell == Storage::of(cell.ty) && !self.declared[array] => {
                &text[1..text.len() - 1]
            }
            _ => text,
        }
    }

    pub fn list(&self, types: &[Type]) -> String {
        commas(types.iter().map(|&ty| self.ty(ty)))
    }

    /// Nothing, ` -> T` or ` -> (T, U)`.
    pub fn results(&self, results: &[Type]) -> String {
        match results {
            [] => String::new(),
            [_] => format!(" -> {}", self.list(results)),
            _ => format!(" -> ({})", self.list(results)),
        }
    }

    /// The type of `storage`, without its mutability.
    pub fn storage(&self, storage: Storage) -> String {
        match PACKINGS.iter().find(|&&(_, packing)| storage.packing == Some(packing)) {
            Some((word, _)) if storage.ty == Type::I64 => (*word).to_owned(),
            Some((word, _)) => format!("{word} as {}", self.ty(storage.ty)),
            None => self.ty(storage.ty),
        }
    }

    pub fn constant(&self, constant: Const) -> String {
        match constant {
            Const::Func(func) => self.funcs[func].clone(),
            Const::Object(object) => self.objects[object].clone(),
            _ => spell(constant),
        }
    }
}
