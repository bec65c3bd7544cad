//! Puts the walk's questions to the rules as terms, and reads the answers off the results.

use egg::{Id, Language};

use super::{Built, Eager, Outcome};
use crate::flow::{Address, Contents, Cursor, Engine, StoreFate};
use crate::ir::{Body, HeapType, Op, Pos, Slot, Type, Value};
use crate::region::language::{Apply, MOST_OPERANDS, Node};
use crate::rules::Operator;

/// A graph of this many classes fits a core's own cache.
const LEAST_HEADROOM: usize = 3000;
/// Each pruning looks at every value of the input.
const MOST_PRUNINGS: usize = 100;

impl Eager<'_> {
    fn term_for(
        &mut self,
        cursor: &Cursor<'_, '_>,
        op: Op,
        args: &[Value],
        ty: Type,
    ) -> Option<Apply> {
        let mut operands = [Id::from(0); MOST_OPERANDS];
        let operands = operands.get_mut(..args.len())?;
        for (operand, &arg) in operands.iter_mut().zip(args) {
            *operand = self.class_of(cursor, arg);
        }
        Apply::of_op(op, operands, ty, self.module, |ty| self.graph.add(Node::Type(ty)))
    }

    /// The object and the key of an access.
    fn location(&mut self, cursor: &Cursor<'_, '_>, address: Address) -> [Id; 2] {
        self.graph.next_operation();
        [(address.object, Node::Globals), (address.index, Node::Key(address.slot))].map(
            |(value, leaf)| match value.expand() {
                Some(value) => self.class_of(cursor, value),
                None => self.graph.add(leaf),
            },
        )
    }

    /// A heap with these `contents` at a location.
    fn heap(&mut self, cursor: &Cursor<'_, '_>, [object, key]: [Id; 2], contents: Contents) -> Id {
        let (write, before, value) = match contents {
            Contents::Unknown => return self.graph.add(Node::Heap(0)),
            Contents::Fresh => {
                return self.graph.add(Node::Apply(Apply::new(Operator::Fresh, &[object], None)));
            }
            Contents::Deferred(value) => (Operator::VSet, Node::PrivateHeap, value),
            Contents::Stored(value) => (Operator::SetField, Node::Heap(0), value),
            Contents::Known(value) => (Operator::Known, Node::Heap(0), value),
        };
        let operands = [self.graph.add(before), object, key, self.class_of(cursor, value)];
        self.graph.add(Node::Apply(Apply::new(write, &operands, None)))
    }

    /// The operator that the rules turn `root` into.
    fn simplified_operator(&mut self, cursor: &Cursor<'_, '_>, root: Apply) -> Option<Operator> {
        self.simplify(Some(cursor), cursor.pos(), root).and_then(|term| self.node(term).operator())
    }
}

impl Engine for Eager<'_> {
    fn begin(&mut self, input: &Body) {
        self.graph.clear();
        self.classes = input.value_table();
        self.headroom = LEAST_HEADROOM.max(input.values.len() / MOST_PRUNINGS);
        self.crowded_at = self.headroom;
        self.outcome = Outcome::default();
    }

    fn is_crowded(&self) -> bool {
        self.graph.len() >= self.crowded_at
    }

    fn forget_all_but(&mut self, operands: &[Value]) {
        let Self { graph, classes, classed, .. } = self;
        if let Some(renamed) = graph.prune(operands.iter().filter_map(|&value| classes[value])) {
            classed.retain(|&value| {
                classes[value] = classes[value].and_then(|old| renamed[usize::from(old)]);
                classes[value].is_some()
            });
        }
        self.crowded_at = 2 * self.graph.len() + self.headroom;
    }

    fn end(&mut self) {
        (self.classes, self.classed) = Default::default();
        self.graph.clear();
    }

    fn compute(&mut self, cursor: &mut Cursor<'_, '_>, op: Op, args: &[Value], ty: Type) -> Value {
        let Some(root) = self.term_for(cursor, op, args, ty) else {
            return cursor.emit(op, args, ty);
        };
        let simpler = self.simplify(Some(cursor), cursor.pos(), root);
        if let Some(value) = simpler.and_then(|term| self.extract(cursor, term)) {
            return value;
        }
        // Sharing a copy would be folding it.
        if op == Op::SameAs {
            return cursor.emit(op, args, ty);
        }
        let class = self.class(Built::New(Node::Apply(root)));
        self.graph.available(cursor, class).unwrap_or_else(|| {
            let value = cursor.emit(op, args, ty);
            self.associate(class, value);
            value
        })
    }

    fn compute_unchecked(
        &mut self,
        cursor: &mut Cursor<'_, '_>,
        op: Op,
        args: &[Value],
    ) -> Option<Value> {
        let root = self.term_for(cursor, op, args, cursor.body().ty(args[0]))?;
        let fired = self.outcome.firings.len();
        let simpler = self.simplify(Some(cursor), cursor.pos(), root)?;
        if !self.trapping.is_empty() {
            self.outcome.firings.truncate(fired);
            return None;
        }
        self.extract(cursor, simpler)
    }

    fn defers_allocation(
        &mut self,
        cursor: &mut Cursor<'_, '_>,
        object: Value,
        ty: HeapType,
    ) -> bool {
        self.graph.next_operation();
        let site =
            self.graph.add(Node::Site { object, removable: !self.module.types[ty].finalized });
        let root = Apply::new(Operator::Malloc, &[site], Some(cursor.body().ty(object)));
        self.simplified_operator(cursor, root) == Some(Operator::Virtual)
    }

    fn defers(&mut self, cursor: &mut Cursor<'_, '_>, op: Op, object: Value) -> bool {
        let (operator, twin) = match op {
            Op::Free => (Operator::Free, Operator::VFree),
            Op::IncRef => (Operator::IncRef, Operator::VIncRef),
            Op::DecRef => (Operator::DecRef, Operator::VDecRef),
            _ => (Operator::KeepAlive, Operator::VKeepAlive),
        };
        self.graph.next_operation();
        let operands = [self.graph.add(Node::PrivateHeap), self.class_of(cursor, object)];
        self.simplified_operator(cursor, Apply::new(operator, &operands, None)) == Some(twin)
    }

    fn load(
        &mut self,
        cursor: &mut Cursor<'_, '_>,
        address: Address,
        contents: Contents,
    ) -> Option<Value> {
        let [object, key] = self.location(cursor, address);
        let operands = [self.heap(cursor, [object, key], contents), object, key];
        let root =
            Apply::new(Operator::GetField, &operands, Some(self.module.storage(address.slot).ty));
        let simpler = self.simplify(Some(cursor), cursor.pos(), root)?;
        (self.node(simpler).operator() != Some(Operator::GetField))
            .then(|| self.extract(cursor, simpler))?
    }

    fn store(
        &mut self,
        cursor: &mut Cursor<'_, '_>,
        address: Address,
        contents: Contents,
        value: Value,
    ) -> StoreFate {
        let [object, key] = self.location(cursor, address);
        let heap = match contents {
            // What a virtual object held makes no difference.
            Contents::Fresh | Contents::Deferred(_) => self.graph.add(Node::PrivateHeap),
            // Whether an earlier store is dead is not for this one to say.
            Contents::Stored(old) => self.heap(cursor, [object, key], Contents::Known(old)),
            _ => self.heap(cursor, [object, key], contents),
        };
        let root = Apply::new(
            Operator::SetField,
            &[heap, object, key, self.class_of(cursor, value)],
            None,
        );
        let Some(after) =
            self.simplify(Some(cursor), cursor.pos(), root).map(|term| self.node(term))
        else {
            return StoreFate::Run(value);
        };
        if after == *self.graph.node(heap) {
            return StoreFate::Drop;
        }
        let written = match *after.children() {
            [_, same_object, same_key, new] if (same_object, same_key) == (object, key) => {
                self.extract(cursor, Built::Class(new))
            }
            _ => None,
        };
        match (after.operator(), written) {
            (Some(Operator::VSet), Some(new)) => StoreFate::Defer(new),
            _ => StoreFate::Run(written.unwrap_or(value)),
        }
    }

    fn drops_overwritten(&mut self, pos: Pos, ty: Type) -> bool {
        self.graph.next_operation();
        let [heap, object, key] = [Node::Heap(0), Node::Globals, Node::Key(Slot::Length)]
            .map(|leaf| self.graph.add(leaf));
        let [first, second] =
            [0, 1].map(|number| self.graph.add(Node::Value(Value::from_u32(number), ty)));
        let store =
            |heap: Id, value: Id| Apply::new(Operator::SetField, &[heap, object, key, value], None);
        let between = self.graph.add(Node::Apply(store(heap, first)));
        let simpler = self.simplify(None, pos, store(between, second));
        simpler.is_some_and(|term| self.node(term) == Node::Apply(store(heap, second)))
    }
}
