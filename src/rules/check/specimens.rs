//! Values that a program really passes to the operations that rules name.
//!
//! The program runs with a call of a host function before and after each such operation. An object
//! that it sees is copied, with all that it reaches, into prebuilt objects of the program. So every
//! specimen is a constant.

use std::cell::RefCell;
use std::collections::BTreeMap;

use cranelift_entity::EntityRef;
use fastrand::Rng;
use rustc_hash::FxHashMap;

use super::formula::from_bits;
use super::sample::boundary;
use crate::interp::{Datum, Heap, Interpreter, Object};
use crate::ir::{
    Const, Entity, Func, HeapKind, HeapType, Inst, Module, Op, Prebuilt, PrebuiltData, Signature,
    Type, Value,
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
        let collector = RefCell::new(Collector {
            objects: Vec::new(),
            first: module.prebuilt.len(),
            cells: 0,
            seen: vec![0; hooks.len()],
            found: Self::default(),
        });
        for (func, args) in runs {
            let mut interpreter = Interpreter::new(&watched).fuel(FUEL);
            for (place, &(hook, op)) in hooks.iter().enumerate() {
                let (collector, watched) = (&collector, &watched);
                interpreter =
                    interpreter.host(watched.funcs[hook].name.as_str(), move |heap, data| {
                        collector.borrow_mut().see(watched, heap, (place, op), data);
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
        let mut types: Vec<HeapType> =
            functions.flat_map(|it| it.operands).filter_map(Type::referent).collect();
        types.sort_unstable();
        types.dedup();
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
    for (func, body) in module.bodies() {
        let mut body = body.clone();
        for block in body.blocks.keys() {
            let mut hook = |op: Option<Op>, values: &[Value], pos| {
                let types = module.funcs[func].body.as_ref().map(|it| it.types_of(values).to_vec());
                let hook =
                    *known.entry((op, types.unwrap_or_default())).or_insert_with_key(|key| {
                        let name = format!("the hook {}", hooks.len());
                        let hook = watched.declare(name, Signature::new(&*key.1, []));
                        hooks.push((hook, op));
                        hook
                    });
                Inst::new(Op::Call(hook), values, &[], pos)
            };
            let data = &mut body.blocks[block];
            for inst in std::mem::take(&mut data.insts) {
                if !is_watched(inst.op) {
                    data.insts.push(inst);
                    continue;
                }
                let before = hook(Some(inst.op), &inst.args, inst.pos);
                let after = hook(None, &inst.results, inst.pos);
                data.insts.extend([before, inst, after]);
            }
            if let Some(op) = data.term.op()
                && is_watched(op)
            {
                data.insts.push(hook(Some(op), &data.term.args, data.term.pos));
            }
        }
        watched.funcs[func].body = Some(body);
    }
    (watched, hooks)
}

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
    fn see(
        &mut self,
        module: &Module,
        heap: &Heap<'_>,
        (hook, op): (usize, Option<Op>),
        data: &[Datum],
    ) {
        self.seen[hook] += 1;
        let seen = self.seen[hook];
        if !seen.is_multiple_of((seen.next_power_of_two() / 4).max(1)) {
            return;
        }
        let Some(values) = self.copy(module, heap, data) else { return };
        self.found.values.extend(&values);
        if let Some(op) = op {
            self.found.operands.entry(op).or_default().push(values);
        }
    }

    /// `data` as constants, unless it reaches too much, or what no constant can be.
    fn copy(&mut self, module: &Module, heap: &Heap<'_>, data: &[Datum]) -> Option<Vec<Const>> {
        let first = self.first + self.objects.len();
        let mut met: Vec<Object> = Vec::new();
        let mut numbers: FxHashMap<Object, usize> = FxHashMap::default();
        let own = module.prebuilt.keys().map(Const::Object);
        let own: FxHashMap<Object, Const> = own
            .filter_map(
                |it| if let Datum::Ref(object) = it.into() { Some((object, it)) } else { None },
            )
            .collect();
        let mut constant = |datum: Datum, met: &mut Vec<Object>| match datum {
            Datum::Const(constant) => Some(constant),
            Datum::Ref(object) if own.contains_key(&object) => Some(own[&object]),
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
            let parts = parts(module, heap, object, MOST_CELLS)?;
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

/// The fields or elements of a struct, or of an array of at most `most`.
pub(super) fn parts(
    module: &Module,
    heap: &Heap<'_>,
    object: Object,
    most: usize,
) -> Option<Vec<Datum>> {
    match &module.types[heap.type_of(object)].kind {
        HeapKind::Struct(fields) => fields.iter().map(|&it| heap.field(object, it).ok()).collect(),
        HeapKind::Array(_) if heap.item(object, most as u64).is_none() => {
            Some((0..).map_while(|index| heap.item(object, index)).collect())
        }
        _ => None,
    }
}
