//! Values that a program really passes to the operations that rules name.
//!
//! The program runs with a call of a host function before and after each such operation. An object
//! that it sees is copied, with all that it reaches, into prebuilt objects of the program. So every
//! specimen is a constant.

use std::cell::RefCell;
use std::collections::{BTreeMap, BTreeSet};

use cranelift_entity::EntityRef;
use fastrand::Rng;
use rustc_hash::FxHashMap;

use super::formula::from_bits;
use super::sample::boundary;
use crate::interp::{Datum, Heap, Interpreter, Object};
use crate::ir::{
    Const, Entity, Func, HeapType, Inst, Module, Op, Prebuilt, PrebuiltData, Signature, Type, Value,
};

/// How many instructions one of the program's own runs may take.
const FUEL: u64 = 20_000_000;

/// How many fields and elements one specimen may have, and all together. Every trial loads them.
const MOST_CELLS: usize = 2_000;
const MOST_CELLS_IN_ALL: usize = 40_000;

#[derive(Debug, Default)]
pub(super) struct Specimens {
    /// The operands of some runs of each operation.
    pub operands: BTreeMap<Op, Vec<Vec<Const>>>,
    /// Every operand and result.
    pub values: Vec<Const>,
}

impl Specimens {
    /// Collects them from `runs` of `module`, which is linked and gets the objects.
    pub fn collect(module: &mut Module, runs: &[(Func, Vec<Const>)]) -> Self {
        let (watched, hooks) = with_hooks(module);
        let (first, seen) = (module.prebuilt.len(), vec![0; hooks.len()]);
        let collector = RefCell::new(Collector { first, seen, ..Collector::default() });
        for (func, args) in runs {
            let mut interpreter = Interpreter::new(&watched).fuel(FUEL);
            for (place, &(hook, op)) in hooks.iter().enumerate() {
                let (collector, name) = (&collector, watched.funcs[hook].name.as_str());
                interpreter = interpreter.host(name, move |heap, data| {
                    collector.borrow_mut().see(heap, place, op, data);
                    Ok(Vec::new())
                });
            }
            interpreter.run(*func, args);
        }
        let Collector { objects, mut found, .. } = collector.into_inner();
        objects.into_iter().for_each(|object| _ = module.prebuilt.push(object));
        found.add_random_arrays(module);
        found
    }

    /// Any array of scalars is a valid one. A random struct could break what its program relies on.
    fn add_random_arrays(&mut self, module: &mut Module) {
        let functions =
            module.links.ops.keys().filter_map(|&op| op.types(module, Func::new(0), &[]).ok());
        let types: BTreeSet<HeapType> =
            functions.flat_map(|it| it.operands).filter_map(Type::referent).collect();
        let mut rng = Rng::with_seed(0);
        for ty in types {
            let Some(element) = module.types.element(ty) else { continue };
            if Const::zero(element.ty).scalar_type().is_none() {
                continue;
            }
            for length in [0, 1, 2, 3, 5, 8, 13, 40] {
                let item = |_| {
                    let item = random_scalar(&mut rng, element.ty);
                    let narrow = element.packing.zip(item.as_int()).map(|(it, n)| it.narrow(n));
                    narrow.and_then(|it| Const::int(element.ty, it)).unwrap_or(item)
                };
                let contents: Vec<Const> = (0..length).map(item).collect();
                let name = format!("specimen{}", module.prebuilt.len());
                let object = module.prebuilt.push(PrebuiltData::new(name, ty, contents));
                self.values.push(Const::Object(object));
            }
        }
    }
}

/// A small, a boundary or any value of the scalar type `ty`.
pub(super) fn random_scalar(rng: &mut Rng, ty: Type) -> Const {
    match rng.u8(..4) {
        0 | 1 if let Some(small) = Const::int(ty, rng.i64(-4..20)) => small,
        0..3 => rng.choice(boundary(ty)).unwrap_or(Const::zero(ty)),
        _ => from_bits(ty, (rng.i64(..) >> rng.u32(..64)) as u64),
    }
}

/// `module` with calls of new host functions. Each gets the operands of its operator, or if it has
/// none, a result.
fn with_hooks(module: &Module) -> (Module, Vec<(Func, Option<Op>)>) {
    let mut watched = module.clone();
    let mut hooks: Vec<(Func, Option<Op>)> = Vec::new();
    let mut known: FxHashMap<(Option<Op>, Vec<Type>), Func> = FxHashMap::default();
    let is_watched = |op: Op| {
        let is_field = |field| module.links.entities.iter().any(|it| it.1 == Entity::Field(field));
        module.links.ops.contains_key(&op) || matches!(op, Op::GetField(field) if is_field(field))
    };
    for (func, old) in module.bodies() {
        let mut hook = |op: Option<Op>, values: &[Value], pos| {
            let hook = known.entry((op, old.types_of(values).to_vec())).or_insert_with_key(|key| {
                let name = format!("the hook {}", hooks.len());
                let hook = watched.declare(name, Signature::new(&*key.1, []));
                hooks.push((hook, op));
                hook
            });
            Inst::new(Op::Call(*hook), values, &[], pos)
        };
        let mut body = old.clone();
        for data in body.blocks.values_mut() {
            for inst in std::mem::take(&mut data.insts) {
                if !is_watched(inst.op) {
                    data.insts.push(inst);
                    continue;
                }
                let before = hook(Some(inst.op), &inst.args, inst.pos);
                let after = hook(None, &inst.results, inst.pos);
                data.insts.extend([before, inst, after]);
            }
            if data.term.op().is_some_and(is_watched) {
                data.insts.push(hook(data.term.op(), &data.term.args, data.term.pos));
            }
        }
        watched.funcs[func].body = Some(body);
    }
    (watched, hooks)
}

#[derive(Default)]
struct Collector {
    objects: Vec<PrebuiltData>,
    /// The number of the first of those.
    first: usize,
    cells: usize,
    /// How often each hook has run.
    seen: Vec<usize>,
    found: Specimens,
}

impl Collector {
    /// Keeps the first few runs of a hook, and ever fewer of the later ones.
    fn see(&mut self, heap: &Heap<'_>, hook: usize, op: Option<Op>, data: &[Datum]) {
        self.seen[hook] += 1;
        let seen = self.seen[hook];
        if !seen.is_multiple_of((seen.next_power_of_two() / 4).max(1)) {
            return;
        }
        let Some(values) = self.copy(heap, data) else { return };
        self.found.values.extend(&values);
        if let Some(op) = op {
            self.found.operands.entry(op).or_default().push(values);
        }
    }

    /// `data` as constants, unless it reaches too much, or what no constant can be.
    fn copy(&mut self, heap: &Heap<'_>, data: &[Datum]) -> Option<Vec<Const>> {
        let first = self.first + self.objects.len();
        let mut met: Vec<Object> = Vec::new();
        let mut numbers: FxHashMap<Object, usize> = FxHashMap::default();
        let mut constant = |datum: Datum, met: &mut Vec<Object>| match datum {
            _ if let Some(constant) = heap.constant(datum) => Some(constant),
            Datum::Ref(object) => {
                let number = *numbers.entry(object).or_insert_with(|| {
                    met.push(object);
                    met.len() - 1
                });
                Some(Const::Object(Prebuilt::new(first + number)))
            }
            _ => None,
        };
        let values = data.iter().map(|&it| constant(it, &mut met)).collect::<Option<_>>()?;
        let (mut objects, mut cells) = (Vec::new(), 0);
        while let Some(&object) = met.get(objects.len()) {
            let parts = heap.parts(object, MOST_CELLS)?;
            cells += parts.len() + 1;
            if cells > MOST_CELLS.min(MOST_CELLS_IN_ALL - self.cells) {
                return None;
            }
            let contents: Option<Vec<Const>> =
                parts.iter().map(|&it| constant(it, &mut met)).collect();
            let name = format!("specimen{}", first + objects.len());
            objects.push(PrebuiltData::new(name, heap.type_of(object), contents?));
        }
        self.cells += cells;
        self.objects.extend(objects);
        Some(values)
    }
}
