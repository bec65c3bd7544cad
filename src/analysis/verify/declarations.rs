//! Checks of the type table, globals, prebuilt objects, operators and function headers.

use rustc_hash::FxHashMap;

use crate::ir::check::{Checked, counted, require};
use crate::ir::{
    Const, Field, FieldData, Func, Function, Global, GlobalData, HeapKind, HeapType, Module, Op,
    Opaque, Prebuilt, PrebuiltData, Signature, Storage, Symbol, Type, TypeSet, Types,
};

/// Something that a module declares.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) enum Declaration {
    Type(HeapType),
    Global(Global),
    Object(Prebuilt),
    Operator(Opaque),
    Func(Func),
}

/// The declarations that fail `check`, each with a message that names it.
fn failing(
    module: &Module,
    check: impl Fn(Declaration) -> Checked,
) -> impl Iterator<Item = (Declaration, String)> {
    let name = |declaration: Declaration| match declaration {
        Declaration::Type(ty) => match module.types[ty].name {
            Some(name) => format!("`{name}`"),
            None => "a structural type".to_owned(),
        },
        Declaration::Global(global) => format!("`{}`", module.globals[global].name),
        Declaration::Object(object) => format!("`${}`", module.prebuilt[object].name),
        Declaration::Operator(opaque) => format!("`{}`", module.opaques[opaque].name),
        Declaration::Func(func) => format!("`@{}`", module.funcs[func].name),
    };
    (module.types.iter().map(|(ty, _)| Declaration::Type(ty)))
        .chain(module.globals.keys().map(Declaration::Global))
        .chain(module.prebuilt.keys().map(Declaration::Object))
        .chain(module.opaques.keys().map(Declaration::Operator))
        .chain(module.funcs.keys().map(Declaration::Func))
        .filter_map(move |it| Some((it, check(it).err()?)))
        .map(move |(it, fault)| (it, format!("in {}: {fault}", name(it))))
}

/// The declarations that would make a later check index out of range, or never end.
pub(super) fn unusable(module: &Module) -> impl Iterator<Item = (Declaration, String)> {
    let value_type = |&ty: &Type| module.has_type(ty);
    let constant = |&constant: &Const| module.has_constant(constant);
    let all_exist =
        |types: &Option<Vec<HeapType>>| types.iter().flatten().all(|&ty| module.has_heap_type(ty));
    failing(module, move |declaration| {
        let complete = match declaration {
            Declaration::Type(ty) => return usable_type(module, ty),
            Declaration::Global(global) => {
                let GlobalData { ty, initial, .. } = &module.globals[global];
                value_type(ty) && initial.iter().all(constant)
            }
            Declaration::Object(object) => {
                let PrebuiltData { ty, contents, .. } = &module.prebuilt[object];
                module.has_heap_type(*ty) && contents.iter().all(constant)
            }
            Declaration::Operator(opaque) => {
                let Signature { params, results } = &module.opaques[opaque].signature;
                params.iter().chain(results).all(value_type)
                    && all_exist(&module.opaques[opaque].touches)
            }
            Declaration::Func(func) => {
                module.has_heap_type(module.funcs[func].ty)
                    && all_exist(&module.funcs[func].touches)
            }
        };
        require!(complete, "{DANGLING}")
    })
}

const DANGLING: &str = "it mentions something that the module does not have";

fn usable_type(module: &Module, ty: HeapType) -> Checked {
    let types = &module.types;
    let exists = |heap: HeapType| module.has_heap_type(heap);
    let whole = |&field: &Field| types.has_field(field) && exists(types[field].owner);
    require!(types.fields(ty).iter().all(whole), "{DANGLING}")?;
    let mut listed = module.call_targets.get(&ty).into_iter().flatten();
    require!(listed.all(|&func| module.funcs.is_valid(func)), "{DANGLING}")?;
    let mut parts = types.parts(ty);
    if let HeapKind::Bottom(root) = types[ty].kind {
        parts.push(Type::Ref(root));
    }
    for part in parts.into_iter().filter_map(Type::heap_type) {
        require!(exists(part), "{DANGLING}")?;
        let named = types[ty].name.is_some() || types[part].name.is_some();
        require!(named || part < ty, "a type without a name must come after its parts")?;
    }
    let mut above = types[ty].parent;
    for _ in 0..=Types::DEEPEST {
        let Some(parent) = above else { return Ok(()) };
        require!(exists(parent), "{DANGLING}")?;
        require!(parent != ty, "it inherits from itself")?;
        above = types[parent].parent;
    }
    Err(format!("it has more than {} supertypes", Types::DEEPEST))
}

/// The declarations that break a rule of the IR.
pub(super) fn ill_formed(module: &Module) -> impl Iterator<Item = (Declaration, String)> {
    // A reader that leaves an origin keeps the names of the exports there.
    let is_entry = |it: &Function| {
        (it.exported || it.name.as_str() == "main") && !it.removed && module.origin.is_none()
    };
    let entries = module.funcs.iter().rev().filter(|(_, function)| is_entry(function));
    let first_entries: FxHashMap<Symbol, Func> =
        entries.map(|(func, it)| (it.name, func)).collect();
    failing(module, move |declaration| match declaration {
        Declaration::Type(ty) => check_type(module, ty).and_then(|()| check_targets(module, ty)),
        Declaration::Global(global) => {
            let GlobalData { ty, initial, .. } = module.globals[global];
            check_value_type(&module.types, ty)?;
            initial.map_or(Ok(()), |constant| module.check_constant(constant, ty))
        }
        Declaration::Object(object) => check_object(module, &module.prebuilt[object]),
        Declaration::Operator(opaque) => {
            let Signature { params, results } = &module.opaques[opaque].signature;
            params.iter().chain(results).try_for_each(|&ty| check_value_type(&module.types, ty))?;
            let copied = module.copied_arrays(Op::Opaque(opaque));
            copied.map_or(Ok(()), |(to, from)| check_copy(&module.types, to, from))
        }
        Declaration::Func(func) => {
            let function = &module.funcs[func];
            let is_unique = !is_entry(function) || first_entries[&function.name] == func;
            require!(is_unique, "another function is exported under this name")?;
            check_header(module, func)
        }
    })
}

pub(super) fn check_value_type(types: &Types, ty: Type) -> Checked {
    let shown = || types.show(ty);
    match ty {
        Type::Ptr(cells) => require!(types.element(cells).is_some(), "`{}` has no cells", shown()),
        Type::Opaque(name) => {
            require!(types[name].kind == HeapKind::Abstract, "`{}` needs an abstract type", shown())
        }
        _ => Ok(()),
    }
}

fn check_storage(storage: Storage) -> Checked {
    let fits = storage.packing.is_none() || TypeSet::INT.contains(storage.ty);
    require!(fits, "only integers can be packed")
}

/// What can be written must keep its type in a subtype. What is only read may be narrowed.
fn narrows(types: &Types, own: Storage, inherited: Storage) -> bool {
    let alike = Storage { ty: inherited.ty, ..own } == inherited;
    own == inherited || alike && !own.mutable && types.is_subtype(own.ty, inherited.ty)
}

fn check_type(module: &Module, ty: HeapType) -> Checked {
    let types: &Types = &module.types;
    let data = &types[ty];
    types.own_parts(ty).into_iter().try_for_each(|it| check_value_type(types, it))?;
    types.element(ty).map_or(Ok(()), check_storage)?;
    let inherited = types.inherited(ty);
    for (at, field) in types.fields(ty).iter().enumerate() {
        if inherited.get(at) == Some(field) {
            continue;
        }
        let FieldData { name, owner, index, storage } = types[*field];
        require!(index as usize == at && owner == ty, "the field `{name}` is out of place")?;
        check_storage(storage)?;
        let fits = inherited
            .get(at)
            .is_none_or(|&it| types.is_narrowed(it) && narrows(types, storage, types[it].storage));
        require!(fits, "`{name}` may only narrow the type of an immutable field")?;
    }
    let Some(parent) = data.parent else { return Ok(()) };
    let fits = match (&data.kind, &types[parent].kind) {
        (_, HeapKind::Abstract) | (HeapKind::Bottom(_), _) => true,
        (HeapKind::Struct(own), HeapKind::Struct(_)) => own.len() >= inherited.len(),
        (&HeapKind::Array(own), &HeapKind::Array(above)) => narrows(types, own, above),
        (HeapKind::Func(own), HeapKind::Func(above)) => {
            types.are_subtypes(&above.params, &own.params)
                && types.are_subtypes(&own.results, &above.results)
        }
        // A generator's frame is a struct that stands for it.
        (own, above @ HeapKind::Generator { .. }) => {
            own == above || matches!(own, HeapKind::Struct(_))
        }
        _ => false,
    };
    let above = || types.show(Type::Ref(parent));
    require!(fits, "its layout does not fit where a `{}` is expected", above())?;
    let kept = data.counted >= types[parent].counted && data.finalized >= types[parent].finalized;
    require!(kept, "it must be counted or finalized as `{}` is", above())
}

fn check_targets(module: &Module, ty: HeapType) -> Checked {
    let types = &module.types;
    let is_below_list = types[ty].parent.is_some_and(|it| module.call_targets.contains_key(&it));
    require!(!is_below_list, "a type that lists targets has no subtypes")?;
    let Some(listed) = module.call_targets.get(&ty) else { return Ok(()) };
    let parent = module.callee_type(ty);
    let is_alike =
        parent != ty && types.signature(ty).is_some() && types[ty].kind == types[parent].kind;
    require!(is_alike, "a type that lists targets needs a parent with the same signature")?;
    listed.iter().try_for_each(|&func| {
        let Function { name, ty, .. } = module.funcs[func];
        require!(types.extends(ty, parent), "`@{name}` is no `{}`", types.show(Type::Ref(parent)))
    })
}

fn check_copy(types: &Types, to: HeapType, from: HeapType) -> Checked {
    let fits = types.element(to).zip(types.element(from)).is_some_and(|(to, from)| {
        to.mutable
            && to.packing == from.packing
            && types.is_subtype(from.ty, to.ty)
            && !types.is_counted(to.ty)
    });
    require!(
        fits,
        "it must copy to a mutable array that can hold the elements, which are not counted"
    )
}

fn check_object(module: &Module, object: &PrebuiltData) -> Checked {
    let contents = &object.contents;
    let check = |storage: Storage, constant: Const| -> Checked {
        module.check_constant(constant, storage.ty)?;
        let (Some(packing), Some(value)) = (storage.packing, constant.as_int()) else {
            return Ok(());
        };
        require!(packing.narrow(value) == value, "{value} does not fit its packed place")
    };
    match &module.types[object.ty].kind {
        HeapKind::Array(element) => contents.iter().try_for_each(|&it| check(*element, it)),
        HeapKind::Struct(fields) => {
            let (wanted, given) = (counted(fields.len(), "field"), contents.len());
            require!(fields.len() == given, "its type has {wanted}, not {given}")?;
            let mut pairs = fields.iter().zip(contents);
            pairs.try_for_each(|(&field, &constant)| check(module.types[field].storage, constant))
        }
        _ => Err("an object is a struct or an array".to_owned()),
    }
}

fn check_header(module: &Module, func: Func) -> Checked {
    let Function { ty, generator, removed, ref body, .. } = module.funcs[func];
    require!(module.types.signature(ty).is_some(), "its type is no function type")?;
    require!(!module.call_targets.contains_key(&ty), "its type only lists the targets of calls")?;
    require!(!removed || body.is_none(), "it was removed, and still has code")?;
    let results = module.signature(func).results.len();
    let makes_one = results == 1 && module.generator_types(func).is_some();
    require!(!generator || makes_one, "a generator function has one result, the generator")?;
    let allowed = results <= module.target.most_results;
    require!(allowed, "{} has no functions with several results", module.target.name)
}
