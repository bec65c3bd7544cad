//! Decides about each effect of a saturated window, in its place.
//!
//! | Effect | Goes when |
//! |---|---|
//! | a load, a copy or a cast | its class holds a value that is there already |
//! | a store | the heap after it is in the class of the heap before it |
//! | an allocation, with its stores | all have lazy twins in their classes, and nothing that stays needs the object |
//!
//! Rules know nothing of null and bounds checks. So an access goes only if its checks are known to
//! pass, or can be kept as a `check_index`.

use egg::{Id, Language};
use rustc_hash::{FxHashMap, FxHashSet};

use super::function::Function;
use super::window::{Effect, Held, Window};
use crate::ir::{Body, Const, Inst, Module, Op, Pos, Prim, Slot, Type, Value};
use crate::region::EGraph;
use crate::rules::Operator;

/// What has to stay of an access that goes.
#[derive(Clone, Copy)]
enum Check {
    Passes,
    /// The index must be below the length of the array that this value was allocated as.
    Index(Value),
}

pub(super) struct Remover<'a> {
    pub module: &'a Module,
    pub egraph: &'a EGraph,
    pub window: &'a Window,
    pub body: &'a mut Body,
    pub function: &'a mut Function,
    /// The class that each removal rests on, and its position.
    pub removed: Vec<(Id, Pos)>,
}

impl Remover<'_> {
    pub fn run(mut self) -> Vec<(Id, Pos)> {
        let window = self.window;
        let mut checks = Vec::new();
        for (at, (index, effect)) in window.effects.iter().enumerate() {
            let (inst, earlier) = (self.inst(*index), &window.effects[..at]);
            let check = self.check(&inst, effect, earlier);
            checks.push(check);
            let Some(check) = check else { continue };
            match *effect {
                _ if *index < window.first_open => {}
                Effect::Look(class) => {
                    let is_copy = !matches!(inst.op, Op::PtrEq | Op::IsInstance(_) | Op::Select);
                    let copied = if is_copy && self.is_its_operand(class) {
                        Some(inst.args[0])
                    } else {
                        None
                    };
                    self.replace(*index, class, copied, check);
                }
                Effect::Load(held) => {
                    self.replace(*index, held.class, self.source(held, earlier), check)
                }
                Effect::Store { held, before, after }
                    if self.same(before, after) && !self.may_differ_by_undef(held, earlier) =>
                {
                    self.remove(*index, after, check);
                }
                _ => {}
            }
        }
        self.remove_objects(&checks);
        self.removed
    }

    /// The instruction at `index`, with the operands that it has by now.
    fn inst(&self, index: usize) -> Inst {
        let mut inst = self.body.blocks[self.window.block].insts[index].clone();
        inst.args.iter_mut().for_each(|arg| *arg = self.function.resolve(*arg));
        inst
    }

    fn same(&self, a: Id, b: Id) -> bool {
        self.egraph.find(a) == self.egraph.find(b)
    }

    fn same_location(&self, a: Held, b: Held) -> bool {
        self.same(a.location[0], b.location[0]) && self.same(a.location[1], b.location[1])
    }

    fn holds(&self, class: Id, operator: Operator) -> bool {
        self.egraph[class].iter().any(|node| node.operator() == Some(operator))
    }

    /// Whether the term that was loaded as `class` equals its first operand.
    fn is_its_operand(&self, class: Id) -> bool {
        self.egraph.id_to_node(class).children().first().is_some_and(|&it| self.same(it, class))
    }

    fn check(&self, inst: &Inst, effect: &Effect, earlier: &[(usize, Effect)]) -> Option<Check> {
        let (&Effect::Load(held) | &Effect::Store { held, .. }) = effect else {
            return Some(Check::Passes);
        };
        let mut accessed = earlier.iter().flat_map(|it| it.1.held());
        let new_object = self.egraph[held.location[0]].data.object;
        let passes = match inst.op.slot(&self.module.types)? {
            Slot::Global(_) | Slot::Cell(_) => true,
            Slot::Item(_) => accessed.any(|&it| self.same_location(it, held)),
            _ => {
                new_object.is_some()
                    || matches!(self.body.ty(inst.args[0]), Type::NonNull(_))
                    || accessed.any(|it| self.same(it.location[0], held.location[0]))
            }
        };
        if passes || inst.safe {
            return Some(Check::Passes);
        }
        let target = &self.module.target;
        if target.has_op(Prim::CheckIndex.into(), target.index_type) {
            new_object.map(Check::Index)
        } else {
            None
        }
    }

    /// The value that `load` reads. Equal values may differ in whether they are `undef`, so it has
    /// to be the very one that was stored or loaded, there and wherever a later store may alias.
    fn source(&self, load: Held, earlier: &[(usize, Effect)]) -> Option<Value> {
        let all = earlier.iter().rev().flat_map(|it| it.1.held());
        let mut source = None;
        for &held in all.filter(|it| self.same(it.class, load.class)) {
            let value = self.function.resolve(held.value);
            if *source.get_or_insert(value) != value && !self.module.target.strict_undef {
                return None;
            }
            if self.same_location(held, load) {
                return Some(value);
            }
        }
        source
    }

    /// Whether an earlier write stored another value of the same class. One may be `undef` where
    /// the other is not, so this store has to stay.
    fn may_differ_by_undef(&self, stored: Held, earlier: &[(usize, Effect)]) -> bool {
        let written = earlier.iter().filter(|it| !matches!(it.1, Effect::Load(_)));
        let value = |held: &Held| self.function.resolve(held.value);
        let mut equal =
            written.flat_map(|it| it.1.held()).filter(|it| self.same(it.class, stored.class));
        !self.module.target.strict_undef && equal.any(|it| value(it) != value(&stored))
    }

    /// Removes the instruction at `index` if its `class` is a constant, or there is an `equal` value.
    fn replace(&mut self, index: usize, class: Id, equal: Option<Value>, check: Check) {
        let result = self.inst(index).results[0];
        let ty = self.body.ty(result);
        let constant =
            self.egraph[class].data.constant.filter(|&it| it != Const::Null || ty == ty.nullable());
        let constant =
            constant.map(|it| self.body.constant(self.module.type_of(it).unwrap_or(ty), it));
        let fits = |value: &Value| self.module.types.can_stand_in(self.body.ty(*value), ty);
        if let Some(value) = constant.filter(fits).or(equal.filter(fits)) {
            self.remove(index, class, check);
            self.function.replace(result, value);
        }
    }

    fn remove(&mut self, index: usize, class: Id, check: Check) {
        let (inst, block) = (self.inst(index), self.window.block);
        self.function.remove(self.body, block, index);
        self.removed.push((class, inst.pos));
        if let Check::Index(array) = check
            && let Some(made) = self.function.definitions.inst(self.body, array).cloned()
        {
            let ty = self.module.target.index_type;
            let length = match made.op {
                Op::MallocArray(_) => self.function.resolve(made.args[0]),
                _ => self
                    .body
                    .constant(ty, Const::int(ty, made.args.len() as i64).unwrap_or(Const::Undef)),
            };
            let checked = Inst::new(
                Prim::CheckIndex,
                &[inst.args[1], length],
                &[self.body.add_value(ty, None)],
                inst.pos,
            );
            self.function.insert(self.body, block, index, checked);
        }
    }

    /// Whether nothing can tell that `inst`, which allocates `object`, has not run.
    fn can_wait(&self, inst: &Inst, object: Id) -> bool {
        let never_traps = |length: Value| match self.window.class_of(length) {
            Some(class) => self.egraph[class].data.nonneg,
            None => self.body.as_const(length).and_then(Const::as_int).is_some_and(|it| it >= 0),
        };
        self.holds(object, Operator::Virtual)
            && (!matches!(inst.op, Op::MallocArray(_)) || never_traps(inst.args[0]))
    }

    fn remove_objects(&mut self, checks: &[Option<Check>]) {
        let (window, block) = (self.window, self.window.block);
        let stays =
            |index: usize| index >= window.first_open && !self.function.is_removed_at(block, index);
        // What would go with each object: its instructions, each with its class and its check.
        let mut parts: Vec<(Value, usize, Id, Check)> = Vec::new();
        let mut owners = FxHashMap::default();

        for (&(index, ref effect), &check) in
            window.effects.iter().zip(checks).filter(|it| stays(it.0.0))
        {
            let inst = self.inst(index);
            let owner = inst.args.first().and_then(|it| owners.get(it)).copied();
            let (owner, class) = match *effect {
                Effect::Allocate { object, .. } if self.can_wait(&inst, object) => {
                    (Some(inst.results[0]), object)
                }
                Effect::Store { after, .. } if self.holds(after, Operator::VSet) => (owner, after),
                Effect::Free { after } if self.holds(after, Operator::VFree) => (owner, after),
                Effect::Offset(pointer) => (owner, pointer),
                _ => continue,
            };
            if let Some((owner, check)) = owner.zip(check) {
                parts.push((owner, index, class, check));
                owners.extend(inst.results.iter().map(|&result| (result, owner)));
            }
        }
        // An object that is needed keeps its stores, and those may need another.
        loop {
            let mut going: FxHashMap<Value, u32> = FxHashMap::default();
            for arg in parts.iter().flat_map(|part| self.inst(part.1).args) {
                *going.entry(arg).or_default() += 1;
            }
            let is_read =
                |value: &Value| self.function.uses[*value] > going.get(value).copied().unwrap_or(0);
            let needed: FxHashSet<Value> =
                owners.iter().filter(|it| is_read(it.0)).map(|it| *it.1).collect();
            let before = parts.len();
            parts.retain(|part| !needed.contains(&part.0));
            if parts.len() == before {
                break;
            }
        }
        for (_, index, class, check) in parts {
            self.remove(index, class, check);
        }
    }
}
