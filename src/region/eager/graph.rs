//! The terms of one walk: the e-graph of values, and the heap terms of the current operation.
//!
//! A value is worth remembering, since a later operation may compute it again. A heap term is not:
//! the walk describes memory anew for each access. So heap terms, with their keys and sites, get
//! ids beyond the e-graph's and last for one operation. Rules match both kinds alike.

use cranelift_entity::packed_option::PackedOption;
use egg::{Id, Language};

use crate::flow::Cursor;
use crate::ir::{Const, Type, Value};
use crate::region::EGraph;
use crate::region::analysis::{Analysis, Facts, always_holds};
use crate::region::language::Node;
use crate::region::matcher::Terms;
use crate::rules::Predicate;

const FIRST_PASSING: usize = 1 << 31;
/// How deep a root is kept when the graph is pruned.
const LEVELS_KEPT: u8 = 8;

pub(super) struct Graph {
    egraph: EGraph,
    passing: Vec<(Node, Facts)>,
    /// The value that last computed each class of the e-graph.
    values: Vec<PackedOption<Value>>,
}

impl Graph {
    pub fn new(analysis: Analysis) -> Self {
        Self { egraph: EGraph::new(analysis), passing: Vec::new(), values: Vec::new() }
    }

    pub fn analysis(&self) -> &Analysis {
        &self.egraph.analysis
    }

    pub fn clear(&mut self) {
        if !self.egraph.is_empty() {
            *self = Self::new(std::mem::take(&mut self.egraph.analysis));
        }
    }

    /// How many classes the e-graph has.
    #[inline]
    pub fn len(&self) -> usize {
        self.egraph.nodes().len()
    }

    /// Keeps what can still matter once only `roots` become operands, and gives each class's new id.
    /// It does nothing if that is most of the graph.
    ///
    /// Below a root, that is as much as a pattern looks at. Above, it is every term that could be
    /// computed again. A term at the lower edge becomes a leaf that keeps its facts.
    pub fn prune(&mut self, roots: impl Iterator<Item = Id>) -> Option<Vec<Option<Id>>> {
        let matters = self.mattering(roots);
        if 2 * matters.iter().filter(|&&it| it).count() > self.len() {
            return None;
        }
        let mut kept = Self::new(self.egraph.analysis.clone());
        let mut renamed = vec![None; self.len()];
        for old in (0..self.len()).filter(|&old| matters[old]).map(Id::from) {
            let (node, value) = (*self.node(old), self.value(old));
            let new = |operand: Id| renamed[usize::from(operand)];
            let node = match node.all(|operand| new(operand).is_some()) {
                true => Some(node.map_children(|operand| new(operand).unwrap_or(operand))),
                false => value.zip(node.ty()).map(|(value, ty)| Node::Value(value, ty)),
            };
            let Some(class) = node.map(|node| kept.egraph.add(node)) else { continue };
            kept.egraph[class].data = self.egraph[old].data;
            value.into_iter().for_each(|value| kept.set_value(class, value));
            renamed[usize::from(old)] = Some(class);
        }
        *self = kept;
        Some(renamed)
    }

    /// Operands have smaller ids than their users, so each direction takes one sweep.
    fn mattering(&self, roots: impl Iterator<Item = Id>) -> Vec<bool> {
        let nodes = self.egraph.nodes();
        let mut levels = vec![0; nodes.len()];
        roots.for_each(|root| levels[usize::from(root)] = LEVELS_KEPT);
        for (at, node) in nodes.iter().enumerate().rev() {
            let below = levels[at].saturating_sub(1);
            node.for_each(|it| levels[usize::from(it)] = levels[usize::from(it)].max(below));
        }
        let mut matters: Vec<bool> = levels.into_iter().map(|level| level > 0).collect();
        let is_fixed = |it: Id| matches!(nodes[usize::from(it)], Node::Const(..) | Node::Type(_));
        for (at, node) in nodes.iter().enumerate().filter(|(_, node)| !node.is_leaf()) {
            if node.all(|operand| matters[usize::from(operand)] || is_fixed(operand)) {
                matters[at] = true;
                node.for_each(|operand| matters[usize::from(operand)] = true);
            }
        }
        matters
    }

    /// Forgets the heap terms of the operation before.
    #[inline]
    pub fn next_operation(&mut self) {
        self.passing.clear();
    }

    /// The class of `node`. Equal nodes have one class.
    pub fn add(&mut self, node: Node) -> Id {
        if is_lasting(&node) {
            return self.egraph.add(node);
        }
        let at = self.passing.iter().position(|own| own.0 == node).unwrap_or_else(|| {
            self.passing.push((node, Facts::of(&node, |class| self.class(class))));
            self.passing.len() - 1
        });
        Id::from(FIRST_PASSING + at)
    }

    /// The only node of `class`.
    #[inline]
    pub fn node(&self, class: Id) -> &Node {
        match usize::from(class).checked_sub(FIRST_PASSING) {
            Some(at) => &self.passing[at].0,
            None => self.egraph.id_to_node(class),
        }
    }

    fn class(&self, class: Id) -> (&Node, &Facts) {
        let facts = match usize::from(class).checked_sub(FIRST_PASSING) {
            Some(at) => &self.passing[at].1,
            None => &self.egraph[class].data,
        };
        (self.node(class), facts)
    }

    /// Notes that `value` computes `class`, which is in the e-graph.
    pub fn set_value(&mut self, class: Id, value: Value) {
        self.values.resize(self.values.len().max(usize::from(class) + 1), None.into());
        self.values[usize::from(class)] = value.into();
    }

    /// The value that last computed `class`.
    #[inline]
    pub fn value(&self, class: Id) -> Option<Value> {
        self.values.get(usize::from(class))?.expand()
    }

    /// That value, if it can be used at the current operation.
    #[inline]
    pub fn available(&self, cursor: &Cursor<'_, '_>, class: Id) -> Option<Value> {
        self.value(class).filter(|&value| cursor.is_available(value))
    }

    /// The terms, with what `cursor` knows about their values at the current operation.
    pub fn view<'a, 'b>(&'a self, cursor: Option<&'a Cursor<'a, 'b>>) -> View<'a, 'b> {
        View { graph: self, cursor }
    }
}

#[inline]
fn is_lasting(node: &Node) -> bool {
    match node {
        Node::Const(..) | Node::Value(..) | Node::Type(_) => true,
        _ => node.ty().is_some() && node.all(|operand| usize::from(operand) < FIRST_PASSING),
    }
}

pub(super) struct View<'a, 'b> {
    graph: &'a Graph,
    cursor: Option<&'a Cursor<'a, 'b>>,
}

impl Terms for View<'_, '_> {
    #[inline]
    fn nodes(&self, class: Id) -> &[Node] {
        std::slice::from_ref(self.graph.node(class))
    }

    #[inline]
    fn constant(&self, class: Id) -> Option<Const> {
        self.graph.node(class).constant()
    }

    #[inline]
    fn ty(&self, class: Id) -> Option<Type> {
        self.graph.node(class).ty()
    }

    fn holds(&self, predicate: Predicate, classes: &[Id]) -> bool {
        always_holds(predicate, |index| self.graph.class(classes[index]))
            || self.holds_here(predicate, classes) == Some(true)
    }
}

impl View<'_, '_> {
    fn holds_here(&self, predicate: Predicate, classes: &[Id]) -> Option<bool> {
        let cursor = self.cursor?;
        let value = |index: usize| self.graph.available(cursor, classes[index]);
        let tested = || cursor.is_instance(value(0)?, self.graph.node(classes[1]).as_type()?);
        match predicate {
            Predicate::Distinct => Some(cursor.are_distinct(value(0)?, value(1)?)),
            Predicate::NonNull => Some(cursor.is_nonnull(value(0)?)),
            Predicate::NonNeg => Some(cursor.is_nonneg(value(0)?)),
            Predicate::NonZero => Some(cursor.is_nonzero(value(0)?)),
            Predicate::IsA => tested(),
            Predicate::IsNotA => tested().map(|truth| !truth),
            _ => None,
        }
    }
}
