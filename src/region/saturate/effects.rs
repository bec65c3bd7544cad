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
use rustc_hash::FxHashMap;

use super::accesses::Accesses;
use super::function::Function;
use super::window::{Effect, Held, Window};
use crate::ir::{
    Body, Const, Inst, Module, Op, Pos, Prim, Slot, Type, Value, Values, reached_from,
};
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
        let (mut checks, mut earlier) = (Vec::new(), Accesses::default());
        for &(index, ref effect) in &window.effects {
            let check = self.check(&self.inst(index), effect, &earlier);
            checks.push(check);
            if let Some(check) = check
                && index >= window.first_open
            {
                self.decide(index, effect, check, &earlier);
            }
            for &held in effect.held() {
                earlier.add(self.canonical(held), !matches!(effect, Effect::Load(_)));
            }
        }
        self.remove_objects(&checks);
        self.removed
    }

    fn decide(&mut self, index: usize, effect: &Effect, check: Check, earlier: &Accesses) {
        let (inst, is_strict) = (self.inst(index), self.module.target.strict_undef);
        match *effect {
            Effect::Look(class) => {
                let is_copy = !matches!(inst.op, Op::PtrEq | Op::IsInstance(_) | Op::Select);
                let copied =
                    if is_copy && self.is_its_operand(class) { Some(inst.args[0]) } else { None };
                self.replace(index, class, copied, check);
            }
            Effect::Load(held) => self.replace(
                index,
                held.class,
                earlier.source(self.canonical(held), is_strict),
                check,
            ),
            Effect::Store { held, before, after }
                if self.same(before, after)
                    && (is_strict || !earlier.may_differ_by_undef(self.canonical(held))) =>
            {
                self.remove(index, after, check);
            }
            _ => {}
        }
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

    fn canonical(&self, Held { location, value, class }: Held) -> Held {
        let (location, class) = (location.map(|it| self.egraph.find(it)), self.egraph.find(class));
        Held { location, value: self.function.resolve(value), class }
    }

    fn holds(&self, class: Id, operator: Operator) -> bool {
        self.egraph[class].iter().any(|node| node.operator() == Some(operator))
    }

    /// Whether the term that was loaded as `class` equals its first operand.
    fn is_its_operand(&self, class: Id) -> bool {
        self.egraph.id_to_node(class).children().first().is_some_and(|&it| self.same(it, class))
    }

    fn check(&self, inst: &Inst, effect: &Effect, earlier: &Accesses) -> Option<Check> {
        let (&Effect::Load(held) | &Effect::Store { held, .. }) = effect else {
            return Some(Check::Passes);
        };
        let location = self.canonical(held).location;
        let new_object = self.egraph[held.location[0]].data.object;
        let passes = match inst.op.slot(&self.module.types)? {
            Slot::Global(_) | Slot::Cell(_) => true,
            Slot::Item(_) => earlier.has_location(location),
            _ => {
                new_object.is_some()
                    || matches!(self.body.ty(inst.args[0]), Type::NonNull(_))
                    || earlier.has_object(location[0])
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
        let mut going: FxHashMap<Value, u32> = FxHashMap::default();
        let mut operands: FxHashMap<Value, Values> = FxHashMap::default();
        for &(owner, index, ..) in &parts {
            let args = self.inst(index).args;
            args.iter().for_each(|&arg| *going.entry(arg).or_default() += 1);
            operands.entry(owner).or_default().extend(args);
        }
        let is_read =
            |value: &Value| self.function.uses[*value] > going.get(value).copied().unwrap_or(0);
        let read = owners.iter().filter(|it| is_read(it.0)).map(|it| *it.1);
        // An object that is needed keeps its stores, and those may need another.
        let needed = reached_from(read.collect(), |owner| {
            operands[&owner].iter().filter_map(|arg| owners.get(arg).copied())
        });
        parts.retain(|part| !needed.contains(&part.0));
        for (_, index, class, check) in parts {
            self.remove(index, class, check);
        }
    }
}
