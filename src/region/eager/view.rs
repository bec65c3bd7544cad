//! The e-graph as a match sees it: the facts of its classes, and what the path adds to them.

use std::cell::Cell;

use egg::Id;

use super::graph::Graph;
use crate::flow::Cursor;
use crate::ir::{Bounds, Const, Order, Prim, Symbol, Type, Value};
use crate::region::Node;
use crate::region::analysis::always_holds;
use crate::region::language::Terms;
use crate::rules::Predicate;

pub(super) struct View<'v, 'a> {
    pub graph: &'v Graph<'v>,
    /// Where the walk is. Without it, only what holds everywhere is known.
    pub at: Option<&'v Cursor<'v, 'a>>,
    /// The last two classes that were compared. Several rules ask about the same two in a row.
    compared: Cell<Option<([Id; 2], Order)>>,
    /// The same for the bounds of the last two classes.
    measured: [Cell<Option<(Id, Bounds)>>; 2],
}

impl<'v, 'a> View<'v, 'a> {
    pub fn new(graph: &'v Graph<'v>, at: Option<&'v Cursor<'v, 'a>>) -> Self {
        Self { graph, at, compared: Cell::new(None), measured: Default::default() }
    }

    fn value(&self, class: Id) -> Option<Value> {
        self.graph.available(self.at?, class)
    }

    fn order(&self, a: Id, b: Id) -> Option<Order> {
        match self.compared.get() {
            Some((pair, order)) if pair == [a, b] => return Some(order),
            Some((pair, order)) if pair == [b, a] => return Some(order.swapped()),
            _ => {}
        }
        let ty = self.ty(a).filter(|&ty| matches!(ty, Type::I32 | Type::I64 | Type::Char))?;
        let order = match (self.at, self.value(a), self.value(b)) {
            (Some(at), Some(a), Some(b)) => at.order(a, b),
            _ => Order::between(ty, self.bounds(a), self.bounds(b)),
        };
        self.compared.set(Some(([a, b], order)));
        Some(order)
    }

    fn holds_here(&self, predicate: Predicate, classes: &[Id]) -> Option<bool> {
        let at = self.at?;
        let value = |index: usize| self.value(classes[index]);
        let tested = || at.is_instance(value(0)?, self.graph.node(classes[1]).as_type()?);
        match predicate {
            Predicate::Distinct => match value(0).zip(value(1)) {
                Some((a, b)) => Some(at.are_distinct(a, b)),
                None => Some(self.order(classes[0], classes[1])?.implies(Prim::Ne)),
            },
            Predicate::NonNull => Some(at.is_nonnull(value(0)?)),
            Predicate::NonNeg => Some(self.bounds(classes[0]).lowest() >= 0),
            Predicate::NonZero => Some(at.is_nonzero(value(0)?)),
            Predicate::Subtype => {
                let [a, b] = [0, 1].map(|at| self.graph.node(classes[at]).as_type());
                Some(at.module().types.is_subtype(a?, b?))
            }
            Predicate::IsA => tested(),
            Predicate::IsNotA => tested().map(|truth| !truth),
            _ => predicate
                .order()
                .and_then(|prim| Some(self.order(classes[0], classes[1])?.implies(prim))),
        }
    }
}

impl Terms for View<'_, '_> {
    #[inline]
    fn nodes(&self, class: Id) -> &[Node] {
        self.graph.nodes(class)
    }

    #[inline]
    fn constant(&self, class: Id) -> Option<Const> {
        self.graph.node(class).constant()
    }

    #[inline]
    fn ty(&self, class: Id) -> Option<Type> {
        self.graph.node(class).ty()
    }

    fn bounds(&self, class: Id) -> Bounds {
        if let Some(constant) = self.constant(class).and_then(Const::as_int) {
            return Bounds::exactly(constant);
        }
        if let Some((_, bounds)) =
            self.measured.iter().filter_map(Cell::get).find(|it| it.0 == class)
        {
            return bounds;
        }
        let everywhere = self.graph.facts(class).bounds;
        let bounds = match self.at.zip(self.value(class)).map(|(at, value)| at.bounds(value)) {
            Some(here) if here != everywhere => here.meet(everywhere),
            _ => everywhere,
        };
        self.measured[1].set(self.measured[0].replace(Some((class, bounds))));
        bounds
    }

    fn own(&self, class: Id) -> u64 {
        self.graph.facts(class).own
    }

    fn declared(&self, name: Symbol) -> Option<Id> {
        self.graph.declared(name)
    }

    fn holds(&self, predicate: Predicate, classes: &[Id]) -> bool {
        let describe =
            |index: usize| (self.graph.node(classes[index]), self.graph.facts(classes[index]));
        match self.holds_here(predicate, classes) {
            Some(true) => true,
            // The path knows of two values all that their classes do.
            Some(false) if predicate.order().is_some() => false,
            _ => always_holds(predicate, describe),
        }
    }
}
