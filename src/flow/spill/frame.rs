//! The types of frames.
//!
//! A frame is a subtype of the generator type that it stands for, so it goes wherever the
//! generator went and no other type changes. All frames of one generator type start with the same
//! *header*: a function for each of [`Op::ON_GENERATORS`], and the resume state.

use rustc_hash::FxHashMap;

use super::slots::Slots;
use crate::ir::{Field, Func, HeapKind, HeapType, Module, Op, Storage, Symbol, Type, Types};

/// What follows the name of a generator in the names of its functions, and names their fields.
pub(super) const ENTRY_NAMES: [&str; 3] = ["resume", "throw", "close"];

/// The header of each generator type that has frames.
pub(super) type Headers = FxHashMap<HeapType, HeapType>;

/// The headers that earlier runs left in `types`.
pub(super) fn find_headers(types: &Types) -> Headers {
    let headers = types.iter().filter_map(|(ty, data)| {
        let generator = types.generator_of(ty).filter(|&it| data.parent == Some(it))?;
        let own = types.fields(ty).iter().map(|&field| (types[field].name, types[field].storage));
        let layout = header_fields(&mut types.clone(), generator);
        own.eq(layout).then_some((generator, ty))
    });
    headers.collect()
}

fn header_fields(types: &mut Types, generator: HeapType) -> Vec<(Symbol, Storage)> {
    let entry = |(op, name): (Op, &str)| {
        let ty = types.intern(HeapKind::Func(types.resumption(op, generator)?));
        Some((name.into(), Storage::of(Type::NonNull(ty)).immutable()))
    };
    let entries = Op::ON_GENERATORS.into_iter().zip(ENTRY_NAMES).filter_map(entry);
    entries.chain([("state".into(), Storage::of(Type::I32))]).collect()
}

/// The layout of one generator's frames.
pub(super) struct FrameType {
    /// The type of the generator object.
    pub object: HeapType,
    /// The type that has the slots: `object`, or else the environment.
    pub home: HeapType,
    pub state: Field,
    /// The field of `object` that points to the environment, if that is separate.
    pub environment: Option<Field>,
    pub slots: Vec<Field>,
}

impl FrameType {
    pub fn declare(module: &mut Module, headers: &mut Headers, func: Func, slots: &Slots) -> Self {
        let made = module.signature(func).results.first();
        let generator = made.and_then(|ty| ty.referent()).unwrap_or(Types::any());
        let (name, is_separate) = (module.funcs[func].name, module.funcs[func].separate_frame);
        let types = &mut module.types;
        let header = *headers.entry(generator).or_insert_with(|| {
            let fields = header_fields(types, generator);
            let name = format!("{}Frame", types[generator].name.map_or("", |it| it.as_str()));
            let header = types.declare(name, Some(generator));
            types.lay_out(header, fields);
            header
        });
        let state = types.fields(header)[Op::ON_GENERATORS.len()];

        let named = |(at, &ty): (usize, &Type)| (format!("slot{at}").into(), Storage::of(ty));
        let mut own: Vec<(Symbol, Storage)> = slots.types.iter().enumerate().map(named).collect();
        let mut separate = None;
        if is_separate {
            let environment = types.declare(format!("{name}_environment"), Some(Types::any()));
            types.lay_out(environment, own);
            types.edit(environment).counted = types[generator].counted;
            own = vec![("environment".into(), Storage::of(Type::NonNull(environment)).immutable())];
            separate = Some(environment);
        }
        let object = types.declare(format!("{name}_frame"), Some(header));
        types.lay_out(object, own);
        let home = separate.unwrap_or(object);
        let fields = types.fields(home);
        Self {
            object,
            home,
            state,
            environment: separate.and(types.fields(object).last().copied()),
            slots: fields[fields.len() - slots.types.len()..].to_vec(),
        }
    }
}
