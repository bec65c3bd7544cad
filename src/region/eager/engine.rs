//! Puts the walk's questions to the rules as terms, and emits what their answers need.

use cranelift_entity::packed_option::PackedOption;
use egg::{Id, Language};

use super::emit::extract;
use super::outcome::Outcome;
use super::rewriter::Rewriter;
use super::runs;
use crate::flow::stitch::{
    Access, Bulk, Element, Emit, Heap, Overwrite, Owed, StoreFate, Version, Write,
};
use crate::flow::{Context, Cursor, Engine};
use crate::ir::{Body, Bounds, HeapType, Module, Op, Type, Value, Values};
use crate::region::language::MOST_OPERANDS;
use crate::region::{Analysis, Apply, Node, RuleTable, Tracing};
use crate::rules::Operator;

pub(crate) struct Eager<'a> {
    module: &'a Module,
    rules: Rewriter<'a>,
}

impl<'a> Eager<'a> {
    pub fn new(
        table: &'a RuleTable,
        cx: Context<'a>,
        analysis: Analysis,
        trace: Option<Tracing>,
    ) -> Self {
        Self { module: cx.module, rules: Rewriter::new(table, cx, analysis, trace) }
    }

    /// What the rules did in the last walk, and since.
    pub fn into_outcome(self) -> Outcome {
        self.rules.outcome
    }

    /// The bounds that the analysis of the e-classes gives to the values of the last walk.
    pub fn bounds(&self) -> impl Iterator<Item = (Value, Bounds)> {
        self.rules.graph.bounds()
    }

    fn simplify(&mut self, at: &Cursor<'_, '_>, root: Apply) -> Option<Id> {
        self.rules.simplify(Some(at), at.body(), at.pos(), root)
    }

    /// Runs `attempt`, and forgets its firings unless it gives something.
    fn attempt<T>(&mut self, attempt: impl FnOnce(&mut Self) -> Option<T>) -> Option<T> {
        let fired = self.rules.outcome.firings.len();
        let result = attempt(self);
        if result.is_none() {
            self.rules.outcome.keep(fired);
        }
        result
    }

    fn term(&mut self, at: &Cursor<'_, '_>, op: Op, args: &[Value], ty: Type) -> Option<Apply> {
        let graph = &mut self.rules.graph;
        let mut operands = [Id::from(0); MOST_OPERANDS];
        let operands = operands.get_mut(..args.len())?;
        for (operand, &arg) in operands.iter_mut().zip(args) {
            *operand = graph.class_of(at, arg);
        }
        Apply::of_op(op, operands, ty, self.module, |ty| graph.add(Node::Type(ty)))
    }

    fn load_term(&mut self, at: &Cursor<'_, '_>, access: Access, heap: Version) -> Apply {
        let [object, key] = self.rules.graph.location(at, access.address, access.is_private);
        let operands = [self.rules.graph.heap(at, heap), object, key];
        Apply::new(Operator::GetField, &operands, Some(self.module.storage(access.address.slot).ty))
    }

    /// The value of `root`, if that takes no more than it may `emit`.
    fn answer(&mut self, at: &mut Cursor<'_, '_>, root: Id, emit: Emit) -> Option<Value> {
        let graph = &self.rules.graph;
        let is_there = graph.node(root).constant().is_some() || graph.available(at, root).is_some();
        match emit {
            Emit::Anything => self.extract(at, root),
            _ if !self.rules.must_run.is_empty() => None,
            Emit::Nothing | Emit::Trial if !is_there => None,
            _ => self.extract(at, root),
        }
    }

    fn extract(&mut self, at: &mut Cursor<'_, '_>, root: Id) -> Option<Value> {
        extract(&mut self.rules.graph, at, &mut self.rules.must_run, root)
    }
}

impl Engine for Eager<'_> {
    fn begin(&mut self, input: &Body) {
        self.rules.graph.begin(input.values.len());
        self.rules.outcome = Outcome::default();
    }

    fn compute(
        &mut self,
        at: &mut Cursor<'_, '_>,
        op: Op,
        args: &[Value],
        ty: Type,
        emit: Emit,
    ) -> Option<Value> {
        self.rules.graph.make_room();
        let root = self.term(at, op, args, ty)?;
        let (fired, missed) = (self.rules.outcome.firings.len(), self.rules.outcome.misses.len());
        let simpler = self.attempt(|eager| {
            let class = eager.simplify(at, root)?;
            eager.answer(at, class, emit)
        });
        if emit == Emit::Trial {
            self.rules.outcome.keep(fired);
            self.rules.outcome.misses.truncate(missed);
        }
        // Sharing a copy would be folding it, which is for a rule to do.
        if simpler.is_some() || emit == Emit::NoTrap || op == Op::SameAs {
            return simpler;
        }
        let graph = &mut self.rules.graph;
        if emit != Emit::Anything {
            return graph.available(at, graph.lookup(root.canonical())?);
        }
        let class = graph.add(Node::Apply(root));
        graph.available(at, class).or_else(|| {
            let value = at.emit(op, args, ty);
            graph.associate(class, value);
            Some(value)
        })
    }

    fn operate(
        &mut self,
        at: &mut Cursor<'_, '_>,
        op: Op,
        args: &[Value],
        ty: Option<Type>,
    ) -> Option<Values> {
        self.rules.graph.make_room();
        runs::operate(&mut self.rules, at, op, args, ty)
    }

    fn split(&mut self, at: &mut Cursor<'_, '_>, bulk: Bulk<'_>) -> Option<Vec<(Value, Element)>> {
        self.rules.graph.make_room();
        self.attempt(|eager| runs::split(&mut eager.rules, at, bulk))
    }

    fn made_array(&mut self, at: &mut Cursor<'_, '_>, op: Op, length: Value, array: Value) {
        if self.rules.table.sees_arrays {
            runs::note_array(&mut self.rules, at, op, length, array);
        }
    }

    fn defers_allocation(&mut self, at: &mut Cursor<'_, '_>, object: Value, ty: HeapType) -> bool {
        self.rules.graph.make_room();
        let site = self
            .rules
            .graph
            .add(Node::Site { object, removable: !self.module.types[ty].finalized });
        let root = Apply::new(Operator::Malloc, &[site], Some(at.body().ty(object)));
        let lazy = self
            .simplify(at, root)
            .filter(|&it| self.rules.graph.node(it).operator() == Some(Operator::Virtual));
        let class = lazy.unwrap_or_else(|| self.rules.graph.add(Node::Apply(root)));
        self.rules.graph.associate(class, object);
        lazy.is_some()
    }

    fn defers(&mut self, at: &mut Cursor<'_, '_>, op: Op, object: Value, heap: Version) -> bool {
        let (operator, twin) = match op {
            Op::Free => (Operator::Free, Operator::VFree),
            Op::IncRef => (Operator::IncRef, Operator::VIncRef),
            Op::DecRef => (Operator::DecRef, Operator::VDecRef),
            _ => (Operator::KeepAlive, Operator::VKeepAlive),
        };
        let operands = [self.rules.graph.heap(at, heap), self.rules.graph.class_of(at, object)];
        let after = self.simplify(at, Apply::new(operator, &operands, None));
        after.is_some_and(|class| self.rules.graph.node(class).operator() == Some(twin))
    }

    fn load(&mut self, at: &mut Cursor<'_, '_>, access: Access) -> Option<(Value, Owed)> {
        self.rules.graph.make_room();
        // The last store that may have reached the location is the quick way to an answer. Failing
        // that, rules get to look at all the stores in turn.
        let current = if access.last == Some(access.heap) { None } else { Some(access.heap) };
        [access.last, current].into_iter().flatten().find_map(|heap| {
            let root = self.load_term(at, access, heap);
            self.attempt(|eager| {
                let class = eager.simplify(at, root)?;
                Some((eager.answer(at, class, Emit::Anything)?, eager.rules.owed))
            })
        })
    }

    fn loaded(&mut self, at: &mut Cursor<'_, '_>, access: Access, result: Value) {
        let term = Node::Apply(self.load_term(at, access, access.heap));
        let graph = &mut self.rules.graph;
        let class = graph.add(term);
        // Sharing a class with an earlier load would be forwarding it, which is for a rule to do.
        if graph.available(at, class).is_none() && term.ty() == Some(at.body().ty(result)) {
            graph.define(at, class, result);
            if self.rules.table.times_loads {
                graph.stamp(at, class);
            }
        }
    }

    fn store(&mut self, at: &mut Cursor<'_, '_>, access: Access, value: Value) -> StoreFate {
        let graph = &mut self.rules.graph;
        graph.make_room();
        let current = graph.heap(at, access.heap);
        let mut known = None;
        // If an older write left this value here, a `known` on top lets `redundant-store` match.
        if let Some(last) = access.last
            && last != access.heap
            && !access.is_private
            && matches!(at.heap(last), Heap::Written { value: held, .. } if held == value)
        {
            known = Some(graph.write(at, Write::Known, current, access.address, value));
        }
        let [object, key] = graph.location(at, access.address, access.is_private);
        let stored = graph.class_of(at, value);
        let mut fate = |eager: &mut Self, before: Id| {
            let root = Apply::new(Operator::SetField, &[before, object, key, stored], None);
            let after = eager.simplify(at, root)?;
            if after == before {
                return Some(StoreFate::Drop);
            }
            // Only this store can change here. Whether an earlier one is dead is asked later.
            let after = *eager.rules.graph.node(after);
            let &[_, same_object, same_key, new] = after.children() else { return None };
            if [same_object, same_key] != [object, key] {
                return None;
            }
            match (after.operator()?, eager.extract(at, new)?) {
                (Operator::VSet, new) => Some(StoreFate::Defer(new)),
                (_, new) if new != value => Some(StoreFate::Run(new)),
                _ => None,
            }
        };
        let mut heaps = known.into_iter().chain([current]);
        let changed = heaps.find_map(|before| self.attempt(|eager| fate(eager, before)));
        changed.unwrap_or(StoreFate::Run(value))
    }

    fn drops_overwritten(&mut self, body: &Body, stores: Overwrite) -> bool {
        // These values are those of the finished body, and not of the walk.
        let Overwrite { pos, address, values } = stores;
        let graph = &mut self.rules.graph;
        graph.clear();
        let leaf = |value: PackedOption<Value>| value.expand().map(|it| Node::leaf(body, it));
        let object = leaf(address.object).unwrap_or(Node::Globals);
        let key = leaf(address.index).unwrap_or(Node::Key(address.slot));

        let [heap, object, key] = [Node::Heap(0), object, key].map(|leaf| graph.add(leaf));
        let [first, second] = values.map(|value| graph.add(Node::leaf(body, value)));
        let store =
            |heap: Id, value: Id| Apply::new(Operator::SetField, &[heap, object, key, value], None);
        let [between, alone] =
            [first, second].map(|value| graph.add(Node::Apply(store(heap, value))));
        let dropped = self.attempt(|eager| {
            eager.rules.simplify(None, body, pos, store(between, second)).filter(|&it| it == alone)
        });
        dropped.is_some()
    }
}
