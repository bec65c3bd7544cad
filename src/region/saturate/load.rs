//! Turns instructions into terms: the one loader, for the pipeline and for [`BlockGraph`].
//!
//! A rule may assume that the operands of its left side did not trap. `(x +? 5) - 5` is `x`, so
//! once those are one class, `x` seems to be too small to overflow, and the check would go. So the
//! result of an operation that can trap is in one of two states. It is *opaque*: its users see a
//! leaf, and only the operation itself can be rewritten. Or rules see through it, and then neither
//! it nor anything before it may change.
//!
//! [`BlockGraph`]: super::BlockGraph

use egg::Id;
use rustc_hash::FxHashMap;
use smallvec::SmallVec;

use super::chains::Chains;
use super::terms::{is_computation, is_pure};
use super::window::{Effect, Held, Input, Member, Role, Window};
use crate::ir::{
    Block, Body, Const, Effects, HeapType, Inst, Module, Op, Slot, Type, Value, Values,
};
use crate::region::{Analysis, Apply, EGraph, Node};
use crate::rules::Operator;

/// An object with more parts is a leaf, since each part is a term.
const MOST_PARTS: usize = 32;

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Traps {
    Opaque,
    SeenThrough,
}

pub(super) struct Loader<'a> {
    module: &'a Module,
    body: &'a Body,
    traps: Traps,
    /// What a value has been replaced by since the body was last written.
    resolve: &'a dyn Fn(Value) -> Value,
    egraph: EGraph,
    window: Window,
    classes: FxHashMap<Value, Id>,
    chains: Chains,
    /// The place of each result that rules see through, though it rests on a check.
    assumed: FxHashMap<Value, usize>,
    /// The exact type of each new object, and the length of an array.
    allocated: FxHashMap<Value, (HeapType, Option<Id>)>,
}

impl<'a> Loader<'a> {
    pub fn new(
        module: &'a Module,
        body: &'a Body,
        block: Block,
        analysis: Analysis,
        traps: Traps,
        resolve: &'a dyn Fn(Value) -> Value,
    ) -> Self {
        let mut egraph = analysis.into_graph();
        let chains = Chains::new(&mut egraph);
        let (classes, assumed, allocated) = Default::default();
        Self {
            module,
            body,
            traps,
            resolve,
            egraph,
            window: Window::new(block),
            classes,
            chains,
            assumed,
            allocated,
        }
    }

    /// The window, its graph, and the class of each value. The graph has not been rebuilt.
    pub fn finish(self) -> (Window, EGraph, FxHashMap<Value, Id>) {
        (self.window, self.egraph, self.classes)
    }

    /// Adds a computation that has run before the window starts.
    pub fn add_context(&mut self, inst: &Inst) {
        let member = self.member(0, inst, Role::Pure);
        self.window.has_assumptions |= !is_pure(inst, self.body, self.module);
        self.define(member.value, member.class);
        self.window.context.push(member);
    }

    /// Adds a pure computation from before the window, as if it stood at `index`.
    pub fn add_borrowed(&mut self, index: usize, inst: &Inst) {
        let member = self.member(index, inst, Role::Borrowed);
        self.classes.insert(member.value, member.class);
        self.window.members.push(member);
    }

    /// Adds the instruction at `index` of the block. What rules cannot speak of gives a leaf.
    pub fn add(&mut self, index: usize, inst: &Inst) {
        let args: Values = inst.args.iter().map(|&arg| (self.resolve)(arg)).collect();
        let effect = match inst.op {
            _ if is_computation(inst, self.body, self.module) => {
                return self.compute(index, inst, &args);
            }
            Op::Const
            | Op::SameAs
            | Op::CastPointer(_)
            | Op::CheckedCast(_)
            | Op::PtrEq
            | Op::IsInstance(_)
            | Op::Select => self.look(index, inst, &args),
            Op::Free => self.free(args[0]),
            op if op.is_allocation() => self.allocate(inst, &args),
            op => op.slot(&self.module.types).and_then(|slot| self.access(inst, &args, slot)),
        };
        if let Some(effect) = effect {
            return self.window.effects.push((index, effect));
        }
        args.iter().for_each(|&arg| self.chains.publish(&mut self.egraph, arg));
        if inst.op.effects(self.module).intersects(Effects::WRITES) && !inst.op.is_store() {
            self.chains.cut(&mut self.egraph);
        }
    }

    /// Gives `value` a class, if it has none.
    pub fn name(&mut self, value: Value) {
        if !self.classes.contains_key(&value) {
            self.class(value);
        }
    }

    /// The class of `value` as an operand. It is a leaf unless it has been loaded.
    fn class(&mut self, value: Value) -> Id {
        if let Some(&index) = self.assumed.get(&value) {
            self.window.first_open = self.window.first_open.max(index + 1);
            self.window.has_assumptions = true;
        }
        if let Some(&class) = self.classes.get(&value) {
            return class;
        }
        let class = self.egraph.add(Node::leaf(self.body, value));
        match self.body.as_const(value) {
            Some(_) => _ = self.classes.insert(value, class),
            None => self.define(value, class),
        }
        class
    }

    /// Makes `value`, which stays in the code, an input.
    fn define(&mut self, value: Value, class: Id) {
        self.classes.insert(value, class);
        self.window.inputs.push(Input::new(value, class));
    }

    fn term(&mut self, op: Op, operands: &[Id], result: Value) -> Option<Id> {
        let egraph = &mut self.egraph;
        let apply = Apply::of_op(op, operands, self.body.ty(result), self.module, |ty| {
            egraph.add(Node::Type(ty))
        })?;
        Some(egraph.add(Node::Apply(apply.canonical())))
    }

    fn member(&mut self, index: usize, inst: &Inst, role: Role) -> Member {
        let args = inst.args.iter().map(|&arg| (self.resolve)(arg)).collect::<Values>();
        let operands: SmallVec<[(Value, Id); 3]> =
            args.iter().map(|&arg| (arg, self.class(arg))).collect();
        let classes: SmallVec<[Id; 3]> = operands.iter().map(|operand| operand.1).collect();
        let (op, pos, value) = (inst.op, inst.pos, inst.results[0]);
        let class = self.term(op, &classes, value).expect("every computation has a term");
        Member { index, pos, op, role, value, class, operands, is_root: true }
    }

    fn compute(&mut self, index: usize, inst: &Inst, args: &[Value]) {
        let is_pure = is_pure(inst, self.body, self.module);
        let member = self.member(index, inst, if is_pure { Role::Pure } else { Role::Trap });
        if inst.op == Op::PtrAdd && self.chains.object(args[0]).is_some() {
            self.chains.alias(member.value, args[0]);
            self.window.effects.push((index, Effect::Offset(member.class)));
        } else {
            args.iter().for_each(|&arg| self.chains.publish(&mut self.egraph, arg));
        }
        if is_pure || self.assume(index, member.value) {
            self.classes.insert(member.value, member.class);
        }
        self.window.members.push(member);
    }

    /// Whether rules may see through `result`, which rests on a check at `index`.
    fn assume(&mut self, index: usize, result: Value) -> bool {
        if self.traps == Traps::SeenThrough {
            self.assumed.insert(result, index);
        }
        self.traps == Traps::SeenThrough
    }

    fn look(&mut self, index: usize, inst: &Inst, args: &[Value]) -> Option<Effect> {
        let result = inst.results[0];
        let operands: SmallVec<[Id; 3]> = args.iter().map(|&arg| self.class(arg)).collect();
        let class =
            if inst.op == Op::Const { operands[0] } else { self.term(inst.op, &operands, result)? };
        let mut is_certain = true;
        match inst.op {
            Op::Select => args.iter().for_each(|&arg| self.chains.publish(&mut self.egraph, arg)),
            Op::SameAs => self.chains.alias(result, args[0]),
            // A cast's type is a claim about the object, which holds only once the cast has run.
            Op::CastPointer(to) | Op::CheckedCast(to) => {
                let exact = self.chains.object(args[0]).and_then(|it| self.allocated.get(&it));
                let known = exact.map_or(self.body.ty(args[0]), |it| Type::NonNull(it.0));
                is_certain = self.module.types.is_subtype(known, to);
                self.chains.alias(result, args[0]);
            }
            _ => {}
        }
        if is_certain || self.assume(index, result) {
            self.define(result, class);
        }
        Some(Effect::Look(class))
    }

    fn allocate(&mut self, inst: &Inst, args: &[Value]) -> Option<Effect> {
        let (types, object) = (&self.module.types, inst.results[0]);
        let ty = if let Op::Alloc(ty) = inst.op { ty } else { inst.op.allocated()? };
        let fields = types.fields(ty);
        if fields.len().max(args.len()) > MOST_PARTS {
            return None;
        }
        let site = self.egraph.add(Node::Site { object, removable: !types[ty].finalized });
        let class = self.egraph.add(Node::Apply(Apply::new(
            Operator::Malloc,
            &[site],
            Some(self.body.ty(object)),
        )));
        self.define(object, class);
        let index_type = self.module.target.index_type;
        let number = |it: usize| {
            Node::Const(Const::int(index_type, it as i64).unwrap_or(Const::Undef), index_type)
        };
        let length = match inst.op {
            Op::MallocArray(_) => Some(self.class(args[0])),
            Op::NewArray(_) => Some(self.egraph.add(number(args.len()))),
            _ => None,
        };
        self.allocated.insert(object, (ty, length));
        let key = |at: usize| {
            fields.get(at).map_or(number(at), |&it| Node::key(self.module, Slot::Field(it)))
        };
        let zeroed = if let Op::Malloc(_) = inst.op { fields } else { &[] };
        let zeros = zeroed.iter().enumerate().map(|(at, &field)| {
            let ty = types[field].storage.ty;
            [key(at), Node::Const(self.module.target.initial(ty), ty)]
                .map(|leaf| self.egraph.add(leaf))
        });
        let zeros = zeros.collect();
        self.chains.allocate(&mut self.egraph, object, class, zeros);
        let mut contents = Vec::new();
        if let Op::New(_) | Op::NewArray(_) = inst.op {
            for (at, &value) in args.iter().enumerate() {
                let held = Held {
                    location: [class, self.egraph.add(key(at))],
                    value,
                    class: self.class(value),
                };
                self.chains.store(&mut self.egraph, Some(object), held);
                contents.push(held);
            }
        }
        if let (Op::MallocArray(_), Some(length)) = (inst.op, length) {
            let key = self.egraph.add(Node::Key(Slot::Length));
            contents.push(Held { location: [class, key], value: args[0], class: length });
        }
        Some(Effect::Allocate { object: class, contents })
    }

    fn free(&mut self, pointer: Value) -> Option<Effect> {
        self.chains.object(pointer)?;
        let operands = [self.chains.heap(Some(pointer)), self.class(pointer)];
        let after = self.egraph.add(Node::heap(Operator::Free, &operands));
        self.chains.set_heap(Some(pointer), after);
        Some(Effect::Free { after })
    }

    /// A load or a store. Packed storage holds less than it is given, so no load of it is a term.
    fn access(&mut self, inst: &Inst, args: &[Value], slot: Slot) -> Option<Effect> {
        if self.module.storage(slot).packing.is_some() && inst.op.is_load() {
            return None;
        }
        let through = if let Slot::Global(_) = slot { None } else { Some(args[0]) };
        let object = through.map(|it| self.class(it));
        let object = object.unwrap_or_else(|| self.egraph.add(Node::Globals));
        let key = match slot {
            Slot::Item(_) => self.class(args[1]),
            _ => self.egraph.add(Node::key(self.module, slot)),
        };
        if inst.op.is_store() {
            let value = args[args.len() - 1];
            let held = Held { location: [object, key], value, class: self.class(value) };
            let [before, after] = self.chains.store(&mut self.egraph, through, held);
            return Some(Effect::Store { held, before, after });
        }
        let value = inst.results[0];
        let heap = if slot == Slot::Length {
            self.length_heap(args[0], [object, key])
        } else {
            self.chains.load(&mut self.egraph, through, key, value);
            self.chains.heap(through)
        };
        let load = Apply::new(Operator::GetField, &[heap, object, key], Some(self.body.ty(value)));
        let class = self.egraph.add(Node::Apply(load));
        self.define(value, class);
        Some(Effect::Load(Held { location: [object, key], value, class }))
    }

    /// No store changes a length, so it is asked of the first heap.
    fn length_heap(&mut self, array: Value, [object, key]: [Id; 2]) -> Id {
        let first = self.egraph.add(Node::Heap(0));
        match self.chains.object(array).and_then(|it| self.allocated.get(&it)?.1) {
            Some(length) => {
                self.egraph.add(Node::heap(Operator::Known, &[first, object, key, length]))
            }
            None => first,
        }
    }
}
