//! The world outside a test program: functions that no analysis can look into.
//!
//! They look at and change all that they can reach. So a store that comes too late, or a load that
//! is not repeated, shows in the comparison.

use std::cell::RefCell;

use eggress::interp::{Counts, Datum, Heap, Interpreter, Interrupt, Object, Observation};
use eggress::ir::{Const, Func, HeapKind, Module};

pub struct Seen {
    pub observation: Observation,
    pub counts: Counts,
    /// Each call of the world, with the fields that it found.
    pub calls: Vec<String>,
}

#[derive(Default)]
struct World {
    retained: Vec<Datum>,
    calls: Vec<String>,
}

impl World {
    fn meddle(&mut self, module: &Module, heap: &mut Heap<'_>) {
        let public = module.prebuilt.iter().filter(|(_, data)| !data.private);
        let statics = public.map(|(object, _)| Const::Object(object).into());
        let globals = module.globals.keys().map(|global| heap.global(global));
        let mut pending: Vec<Datum> = statics.chain(globals).chain(self.retained.clone()).collect();
        let (mut met, mut found): (Vec<Object>, Vec<Const>) = Default::default();
        while let Some(datum) = pending.pop() {
            let Datum::Ref(object) = datum else { continue };
            let ty = heap.type_of(object);
            // The frame of a generator is private to it.
            let mut above = module.types.ancestors(ty);
            let is_frame =
                above.any(|ty| matches!(module.types[ty].kind, HeapKind::Generator { .. }));
            if is_frame || met.contains(&object) {
                continue;
            }
            met.push(object);
            for &field in module.types.fields(ty) {
                match heap.field(object, field) {
                    Ok(Datum::Const(Const::I64(value))) => {
                        found.push(Const::I64(value));
                        if module.types[field].storage.mutable {
                            let changed = Const::I64(value.wrapping_add(100));
                            heap.set_field(object, field, changed.into()).unwrap();
                        }
                    }
                    other => pending.extend(other),
                }
            }
        }
        self.calls.push(format!("io saw {found:?}"));
    }
}

pub fn run(module: &Module, func: Func, args: &[Const], fuel: u64) -> Seen {
    let world = RefCell::new(World::default());
    let run = Interpreter::new(module)
        .fuel(fuel)
        .host("sink", |heap, args| {
            world.borrow_mut().retained.extend(args);
            world.borrow_mut().meddle(module, heap);
            Ok(vec![])
        })
        .host("io", |heap, _| {
            world.borrow_mut().meddle(module, heap);
            Ok(vec![])
        })
        .host("fetch", |_, _| {
            Ok(vec![*world.borrow().retained.last().unwrap_or(&Const::Null.into())])
        })
        .host("opaque", |_, args| {
            world.borrow_mut().calls.push(format!("opaque got {args:?}"));
            Ok(args.to_vec())
        })
        .host("raise_if", |_, args| match args {
            [Datum::Const(Const::Bool(true))] => Err(Interrupt::Throw(Const::Null.into())),
            _ => Ok(vec![]),
        })
        .run(func, args);
    Seen { observation: run.observation(), counts: run.counts, calls: world.into_inner().calls }
}
