//! The end of the output, while one operation of the input is being rewritten.
//!
//! Values flow without regard to their static reference type, and may name virtual objects. Both
//! are put right here, at the moment an emitted operation takes a value as an operand. Joins,
//! loops, stores that cannot wait and budgets also force an object, through `materialize`.

use smallvec::SmallVec;

use super::aliasing::Aliasing;
use super::holds::real_holds;
use super::input::Input;
use super::materialize::Materializer;
use super::objects::Objects;
use super::output::Output;
use super::ranges::Ranges;
use super::references::References;
use super::versions::{Heap, Moment, Version};
use crate::flow::{Context, Reason};
use crate::ir::{
    Block, Body, Bounds, Const, Edge, Effects, Module, Op, Order, Pos, Prim, Symbol, Terminator,
    Type, Value, Values,
};

/// What code is being emitted for.
#[derive(Clone, Copy)]
pub(super) enum Purpose {
    Op(Op),
    Other(Reason),
}

/// The operation of the input that emitted code stands for.
#[derive(Clone, Copy)]
pub(super) struct Source<'a> {
    pub pos: Pos,
    /// The name of its result.
    pub name: Option<Symbol>,
    /// What the remarks blame if it makes an object real.
    pub purpose: Purpose,
    /// Its operands, as values of the input.
    pub written: &'a [Value],
}

impl Source<'_> {
    /// The work of the walk itself, on an edge.
    pub fn for_edge(reason: Reason, pos: Pos) -> Self {
        Self { pos, name: None, purpose: Purpose::Other(reason), written: &[] }
    }
}

/// The parts of a walk, borrowed for one operation. An engine sees only the methods that are
/// public to the crate.
pub(crate) struct Cursor<'w, 'a> {
    pub(super) input: &'a Input<'a>,
    pub(super) source: Source<'a>,
    pub(super) out: &'w mut Output<'a>,
    pub(super) refs: &'w mut References,
    pub(super) ranges: &'w mut Ranges,
    pub(super) objects: &'w mut Objects<'a>,
}

impl<'a> Cursor<'_, 'a> {
    pub fn module(&self) -> &'a Module {
        self.out.module()
    }

    /// The output, for the types and constants of its values.
    pub fn body(&self) -> &Body {
        self.out.body()
    }

    pub fn pos(&self) -> Pos {
        self.source.pos
    }

    pub fn constant(&mut self, ty: Type, constant: Const) -> Value {
        self.out.constant(ty, constant)
    }

    /// Whether a result of [`Cursor::emit`] can be used here.
    #[inline]
    pub fn is_available(&self, value: Value) -> bool {
        self.out.is_available(value)
    }

    pub fn is_nonnull(&self, value: Value) -> bool {
        self.refs.is_nonnull(self.out, value)
    }

    /// The result of `is_instance value, ty`, if it is known.
    pub fn is_instance(&self, value: Value, ty: Type) -> Option<bool> {
        self.refs.is_instance(self.out, value, ty)
    }

    /// Whether two references surely differ, two pointers are into different objects, or two
    /// integers are unequal.
    pub fn are_distinct(&self, a: Value, b: Value) -> bool {
        Aliasing { out: self.out, refs: self.refs, objects: self.objects, ranges: self.ranges }
            .are_distinct(a, b)
    }

    /// The bounds of an integer or a character here.
    pub fn bounds(&self, value: Value) -> Bounds {
        self.ranges.bounds(self.out, value)
    }

    /// The bounds that it has wherever it can be used.
    pub fn own_bounds(&self, value: Value) -> Bounds {
        self.ranges.own_bounds(self.out, value)
    }

    /// How two integers or characters can compare here.
    pub fn order(&self, a: Value, b: Value) -> Order {
        self.ranges.order(self.out, a, b)
    }

    pub fn is_nonzero(&self, value: Value) -> bool {
        self.ranges.is_nonzero(self.out, value)
    }

    pub fn heap(&self, version: Version) -> Heap {
        self.objects.heap(version)
    }

    pub fn now(&mut self) -> Moment {
        self.objects.now()
    }

    /// Which kinds of write may have run since `then`.
    pub fn changes_since(&self, then: Moment) -> Effects {
        let clock = self.objects.memory().clock;
        let heap = if clock.heap == then.heap.into() { Effects::NONE } else { Effects::WRITES };
        if clock.world == then.world.into() { heap } else { heap | Effects::WRITES_WORLD }
    }

    /// An array type that `value` has, or has been cast to.
    pub fn array_type(&self, value: Value) -> Option<Type> {
        let types = &self.module().types;
        let is_array = |ty: &Type| ty.referent().is_some_and(|it| types.element(it).is_some());
        self.refs.types(self.out, value).find(is_array).map(Type::nullable)
    }

    /// Adds any operation with at most one result, of type `ty`, and returns that.
    pub fn perform(&mut self, op: Op, args: &[Value], ty: Option<Type>) -> Option<Value> {
        let operands = self.operands(op, args);
        let result = ty.map(|ty| self.out.add_result(op, args, ty, self.source.name));
        self.out.push(op, operands, result.as_slice(), false, self.source.pos);
        self.clobber(op);
        result
    }

    /// Forgets what `op` may overwrite.
    pub(super) fn clobber(&mut self, op: Op) {
        let Context { module, summaries, .. } = self.input.cx;
        let effects = summaries.effects(op, module);
        self.objects.tick(effects);
        if effects.intersects(Effects::WRITES) {
            self.objects.clobber(module, summaries.writer(op, module));
        }
    }

    /// Adds an operator that depends on its operands alone, and returns its result.
    pub fn emit(&mut self, op: Op, args: &[Value], ty: Type) -> Value {
        let result = self.out.add_result(op, args, ty, self.source.name);
        // A pointer into a virtual object is computed if and when the object is allocated.
        if op == Op::PtrAdd
            && let Some(object) = self.objects.edit(self.out.base(result))
            && object.interior.len() < self.input.cx.budgets.walk.interior_pointers
        {
            object.interior.push(result);
            return result;
        }
        self.ranges.define_result(self.out, result, op, args);
        let safe = matches!(op, Op::Prim(prim) if prim.can_trap() && self.cannot_trap(prim, args));
        if let (Op::Prim(prim), false) = (op, safe) {
            self.ranges.assume_success(self.out, prim, args);
        }
        let args = match op {
            Op::Select => self.operands_as(args, &[Type::Bool, ty, ty]),
            Op::Length if let Some(array) = self.array_type(args[0]) => {
                self.operands_as(args, &[array])
            }
            _ => self.operands(op, args),
        };
        self.out.push(op, args, &[result], safe, self.source.pos);
        result
    }

    fn cannot_trap(&self, prim: Prim, args: &[Value]) -> bool {
        let known: SmallVec<[_; 2]> = args.iter().map(|&arg| self.out.as_const(arg)).collect();
        !prim.can_trap_on(&known)
            || matches!(prim, Prim::Div | Prim::DivU | Prim::Rem | Prim::RemU)
                && self.is_nonzero(args[1])
    }

    /// Adds any instruction.
    pub(super) fn run(&mut self, op: Op, args: &[Value], results: &[Value], safe: bool) {
        let args = self.operands(op, args);
        self.out.push(op, args, results, safe, self.source.pos);
    }

    /// Ends the block with a jump that passes each value to its parameter.
    pub(super) fn jump(&mut self, target: Block, values: &[Value]) {
        let types = self.body().types_of(&self.body().blocks[target].params);
        let args = self.operands_as(values, &types);
        self.out
            .end_block(self.out.block(), Terminator::jump(Edge { target, args }, self.source.pos));
    }

    /// What the branches taken show `value` to be, or else `value`.
    #[inline]
    pub(super) fn sharpened(&self, value: Value) -> Value {
        let known = if self.out.ty(value).is_pointer() {
            self.refs.as_constant(self.out, value)
        } else {
            self.ranges.equal(self.out, value)
        };
        known.unwrap_or(value)
    }

    #[inline]
    pub(super) fn is_virtual(&self, value: Value) -> bool {
        self.objects.is_virtual(self.out, value)
    }

    /// Makes `value` real, if it names a virtual object or points into one.
    #[inline]
    pub(super) fn materialize(&mut self, value: Value) {
        if self.is_virtual(value) {
            let Source { pos, name, purpose, .. } = self.source;
            let reason = match purpose {
                Purpose::Op(op) => Reason::Operation(op.name(self.module())),
                Purpose::Other(reason) => reason,
            };
            let root = self.out.base(value);
            Materializer { out: self.out, refs: self.refs, objects: self.objects, pos, name }
                .run(root, reason);
        }
    }

    /// The real `value` under a static type that fits `ty`.
    pub(super) fn view(&mut self, value: Value, ty: Type) -> Value {
        self.refs.view(self.out, value, ty, self.source.pos)
    }

    /// `args` as real values whose static types fit `types`.
    pub(super) fn operands_as(&mut self, args: &[Value], types: &[Type]) -> Values {
        let mut operands = Values::from_slice(&args[..args.len().min(types.len())]);
        for (operand, &ty) in operands.iter_mut().zip(types).filter(|(_, ty)| ty.is_pointer()) {
            self.materialize(*operand);
            *operand = self.view(*operand, ty);
        }
        operands
    }

    /// `args` as real values of the types that `op` takes.
    pub(super) fn operands(&mut self, op: Op, args: &[Value]) -> Values {
        if !args.iter().any(|&arg| self.out.ty(arg).is_pointer()) {
            return Values::from_slice(args);
        }
        let Context { module, func, .. } = self.input.cx;
        match op {
            Op::Yield => return self.yield_operands(args),
            // The two most common ones need no list of types to be made.
            Op::Call(callee) => return self.operands_as(args, &module.signature(callee).params),
            Op::GetField(field) => {
                return self.operands_as(args, &[Type::Ref(module.types[field].owner)]);
            }
            _ => {}
        }
        let own = self.body().types_of(args);
        let as_written = || op.types(module, func, &self.input.body.types_of(self.source.written));
        // Some operators take their type from an operand, which may have lost it with its cast.
        // `length` would take any abstract type, under which there may be structs too.
        let found = match op {
            Op::Length => as_written(),
            _ => op.types(module, func, &own).or_else(|_| as_written()),
        };
        self.operands_as(args, found.as_ref().map_or(&own, |found| &found.operands))
    }

    /// The yielded value and the held references, all real.
    fn yield_operands(&mut self, args: &[Value]) -> Values {
        let yields = self.module().generator_types(self.input.cx.func).map(|it| it.0);
        let mut operands = self.operands_as(args, yields.as_slice());
        let types = self.input.body.types_of(self.source.written);
        let listed: Vec<(Value, Type)> = args.iter().copied().zip(types).skip(1).collect();
        for (held, ty) in real_holds(self.module(), self.objects, &listed).unwrap_or(listed) {
            if self.out.as_const(held).is_none() {
                operands.extend(self.operands_as(&[held], &[ty]));
            }
        }
        operands
    }
}
