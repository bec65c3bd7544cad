//! The heap types whose objects outside code can get hold of or supply.
//!
//! Whoever has a reference can cast it to any subtype and follow its fields, so a type that crosses
//! the module's border takes all of those along. In a closed world, an abstract type takes along no
//! struct and no array.

use cranelift_entity::SecondaryMap;

use crate::ir::{Const, Effects, Exit, Func, HeapKind, HeapType, Module, Op, Type};

/// A set of heap types.
pub(crate) type Exposed = SecondaryMap<HeapType, bool>;

/// The functions that outside code may call: `@main` and the exports, or all if there are none.
pub(crate) fn entry_points(module: &Module) -> Vec<Func> {
    let main = module.func_named("main");
    let is_entry = |&func: &Func| module.funcs[func].exported || Some(func) == main;
    let marked: Vec<Func> = module.funcs.keys().filter(is_entry).collect();
    if marked.is_empty() || module.open {
        return module.funcs.keys().filter(|&func| !module.funcs[func].removed).collect();
    }
    marked
}

/// The function types through which a call may reach a function of the outside.
pub(crate) fn open_function_types(module: &Module) -> Exposed {
    let mut open = closure(module, crossing(module));
    // An outside function can also be called through any supertype of its own.
    let direct: Vec<HeapType> = open.iter().filter(|(_, open)| **open).map(|(ty, _)| ty).collect();
    for ty in direct {
        for above in module.types.ancestors(ty).skip(1) {
            if std::mem::replace(&mut open[above], true) {
                break;
            }
        }
    }
    open
}

/// The types whose objects may be read, written or told apart other than by the module's own loads,
/// stores and comparisons.
pub(crate) fn observed_types(module: &Module) -> Exposed {
    let mut seen = crossing(module);
    let shows_heap = module.boundary.is_none() && !module.target.closed_world;
    if shows_heap {
        seen.extend(module.globals.values().map(|global| global.ty));
        let public = module.prebuilt.values().filter(|object| !object.private);
        seen.extend(public.map(|object| Type::Ref(object.ty)));
    }
    for (_, body) in module.bodies() {
        for block in body.blocks.values() {
            if block.term.exit == Exit::Throw && shows_heap {
                seen.push(body.ty(block.term.args[0]));
            }
            for (op, args) in block.operations() {
                if op == Op::KeepAlive || op == Op::ResumeThrow && shows_heap {
                    seen.extend(args.last().map(|&arg| body.ty(arg)));
                }
            }
        }
    }
    let mut observed = closure(module, seen);
    // Finalizers, counts and resumptions use the fields of these, though not what those point at.
    for (ty, data) in module.types.iter() {
        observed[ty] |= data.finalized || data.counted || module.types.generator_of(ty).is_some();
    }
    observed
}

/// The types of the values that running outside code gives or takes.
fn crossing(module: &Module) -> Vec<Type> {
    let is_closed = module.target.closed_world;
    if module.open || module.boundary.as_ref().is_some_and(|it| it.has_unseen_code) {
        return module.types.iter().map(|(ty, _)| Type::Ref(ty)).collect();
    }
    if let Some(boundary) = &module.boundary {
        let converted = if is_closed { &[] } else { &boundary.converted[..] };
        return [&boundary.named, converted].concat();
    }
    let mut crossing = Vec::new();
    let imports = module.funcs.iter().filter(|(_, it)| it.body.is_none() && !it.removed);
    let imports: Vec<Func> = imports.map(|(func, _)| func).collect();
    let entries = entry_points(module);
    let signatures = imports.iter().chain(&entries).map(|&func| module.signature(func));
    for signature in signatures.chain(module.opaques.values().map(|op| &op.signature)) {
        crossing.extend(signature.params.iter().chain(&signature.results));
    }
    let meddles = |effects: Effects| effects.intersects(Effects::WRITES | Effects::THROWS);
    let runs_outside = !imports.is_empty() || module.opaques.values().any(|op| meddles(op.effects));
    let shared = module.globals.values();
    let shared = shared.filter(|global| global.initial.is_none() || runs_outside && !is_closed);
    crossing.extend(shared.map(|global| global.ty));
    let unknown = module.prebuilt.values().filter(|it| it.contents.contains(&Const::Undef));
    crossing.extend(unknown.map(|object| Type::Ref(object.ty)));
    // An exception can be any object at all, and can come from or go to the outside.
    let handlers = || module.bodies().flat_map(|(_, body)| body.blocks.values());
    let catches = |op: Op| op.effects(module).intersects(Effects::THROWS);
    if runs_outside && handlers().any(|block| block.term.op().is_some_and(catches)) {
        crossing.push(Type::any());
    }
    crossing
}

/// The types of the functions to which there is a reference, and of the indirect calls.
fn indirect_types(module: &Module) -> Exposed {
    // Only a closed world can gain by leaving any out: elsewhere `any` brings along all objects.
    if !module.target.closed_world {
        return SecondaryMap::with_default(true);
    }
    let mut found = Exposed::new();
    let held = module.prebuilt.values().flat_map(|object| &object.contents).copied();
    let mut constants: Vec<Const> =
        held.chain(module.globals.values().filter_map(|it| it.initial)).collect();
    for (_, body) in module.bodies() {
        constants.extend(body.values.values().filter_map(|value| value.constant));
        for (op, _) in body.blocks.values().flat_map(|block| block.operations()) {
            if let Op::CallIndirect(ty) = op {
                found[ty] = true;
            }
        }
    }
    for constant in constants {
        if let Const::Func(func) = constant {
            found[module.funcs[func].ty] = true;
        }
    }
    found
}

/// The types that can be reached from values of the types `start`.
fn closure(module: &Module, start: Vec<Type>) -> Exposed {
    let types = &module.types;
    let heap = |ty: Type| if let Type::Ptr(cells) = ty { Some(cells) } else { ty.referent() };
    let mut subtypes: SecondaryMap<HeapType, Vec<HeapType>> = SecondaryMap::new();
    for (ty, data) in types.iter() {
        if let Some(parent) = data.parent {
            subtypes[parent].push(ty);
        }
    }
    let in_use = indirect_types(module);
    let is_object =
        |ty: HeapType| matches!(types[ty].kind, HeapKind::Struct(_) | HeapKind::Array(_));
    let mut pending: Vec<HeapType> = start.into_iter().filter_map(heap).collect();
    let mut reached = Exposed::new();
    while let Some(ty) = pending.pop() {
        if std::mem::replace(&mut reached[ty], true) {
            continue;
        }
        let hides_objects = module.target.closed_world && types[ty].kind == HeapKind::Abstract;
        pending.extend(subtypes[ty].iter().filter(|&&sub| !(hides_objects && is_object(sub))));
        // Every function has a type, but few of those can be the way to anything.
        let is_spare = types[ty].name.is_none() && types.signature(ty).is_some() && !in_use[ty];
        if !is_spare {
            let follows_parent = types[ty].parent.is_some_and(|parent| reached[parent]);
            let parts = if follows_parent { types.own_parts(ty) } else { types.parts(ty) };
            pending.extend(parts.into_iter().filter_map(heap));
        }
    }
    reached
}
