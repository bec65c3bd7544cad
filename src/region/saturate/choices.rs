//! The ways in which each class of a saturated window can be had, with their prices.

use egg::{Id, Language};
use smallvec::SmallVec;

use super::cost::CostModel;
use super::function::Function;
use super::terms::is_harmless;
use super::window::{Input, Member, Role, Window};
use crate::ir::{Block, Body, Const, Module, Op, Type, Value};
use crate::region::{EGraph, Node};

/// An index into [`Choices::ways`].
pub(super) type Class = usize;

/// Where a [`Way`] gets its value from.
#[derive(Clone, Copy, Debug, PartialEq)]
#[non_exhaustive]
pub enum Source {
    /// A value that is available, by its index in [`Choices::inputs`].
    Input(usize),
    /// A constant of this type.
    Const(Const, Type),
    /// An operation that gives this type.
    Op(Op, Type),
}

/// One way to have a class.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Way {
    /// What it is.
    pub source: Source,
    /// The classes that it needs, as indices into [`Choices::ways`].
    pub operands: SmallVec<[usize; 3]>,
    /// Its own price, without that of its operands, for each run of the window.
    pub price: f64,
    /// The first place in the block where it is possible, given its operands.
    pub ready: usize,
    /// It may trap, and so has to be at just that place.
    pub traps: bool,
    pub(super) node: Node,
}

/// A class that the code around a window needs.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Root {
    /// An index into [`Choices::ways`].
    pub class: usize,
    /// The last place in the block where it may be computed.
    pub place: usize,
}

/// Prices for one window, in units of one run of its block.
pub(super) struct Prices<'a> {
    pub model: &'a dyn CostModel,
    pub module: &'a Module,
    pub body: &'a Body,
    pub function: &'a Function,
    pub window: &'a Window,
}

impl Prices<'_> {
    pub fn operation(&self, op: Op, ty: Type) -> f64 {
        self.model.operation(op, ty, &self.module.target).into()
    }

    /// How often `other` runs for each run of the window.
    pub fn share(&self, other: Block) -> f64 {
        let frequencies = self.function.flow.frequencies();
        frequencies.block(other) / frequencies.block(self.window.block)
    }

    /// A constant is made once, in the coldest block above.
    pub fn constant(&self, constant: Const, ty: Type) -> f64 {
        let price: f64 = self.model.constant(constant, ty, &self.module.target).into();
        let block = self.window.block;
        let is_at_hand = |value: Value| {
            let operands = self.window.members.iter().flat_map(|term| &term.operands);
            let own = operands.filter(|operand| operand.0 == value).count();
            self.function.has_at_hand(value, block, own as u32)
        };
        if price == 0.0 || self.body.find_constant(ty, constant).is_some_and(is_at_hand) {
            0.0
        } else if self.model.counts_executions() {
            price * self.share(self.function.flow.frequencies().coldest_above(block, |_| true))
        } else {
            price
        }
    }

    /// The block before the window's loop, if invariant operations are to go there.
    pub fn outside(&self) -> Option<Block> {
        if !self.model.counts_executions() || !self.function.hoists {
            return None;
        }
        self.function.way_out(self.window.block).map(|(_, before)| before)
    }

    pub fn is_invariant(&self, input: &Input) -> bool {
        let way_out = self.function.way_out(self.window.block);
        way_out.is_some_and(|(around, _)| self.function.is_invariant(input.value, around))
    }

    /// What the window costs as it stands.
    pub fn of_original(&self) -> f64 {
        let Self { body, window, .. } = *self;
        let operands = window.members.iter().flat_map(|term| &term.operands);
        let mut read: Vec<Value> = operands.map(|operand| operand.0).collect();
        read.sort_unstable();
        read.dedup();
        let constants =
            read.iter().filter_map(|&v| Some(self.constant(body.as_const(v)?, body.ty(v))));

        let operations = window.members.iter().map(|t| self.operation(t.op, body.ty(t.value)));
        constants.chain(operations).sum()
    }
}

/// What an [`Extractor`](super::Extractor) chooses from: the computations of a saturated window.
///
/// Loads, stores and allocations have been decided on by then, and what the loads that stay give
/// is among the inputs. Way 0 of each class that is needed is always a right answer.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Choices {
    /// For each class, every way to have it. The first is how the code had it, or its constant. A
    /// heap has none.
    pub ways: Vec<Vec<Way>>,
    /// What has to be computed. A class can be a root at several places.
    pub roots: Vec<Root>,
    /// The values that are available without being computed.
    pub inputs: Vec<Value>,
    /// The e-class of each class.
    pub ids: Vec<Id>,
    /// The class of each term of the window.
    pub(super) terms: Vec<Class>,
}

impl Choices {
    pub(super) fn new(egraph: &EGraph, prices: &Prices) -> Self {
        let Prices { window, body, module, .. } = *prices;
        let ids: Vec<Id> = egraph.classes().map(|class| class.id).collect();
        let mut numbers = vec![0; egraph.nodes().len()];
        ids.iter().enumerate().for_each(|(number, &id)| numbers[usize::from(id)] = number);
        let class = |id: Id| numbers[usize::from(egraph.find(id))];
        let loaded = |term: Id| egraph.id_to_node(term).map_children(|child| egraph.find(child));
        let operation = |node: Node, op: Op, ty: Type, operands: SmallVec<[Class; 3]>| Way {
            node,
            source: Source::Op(op, ty),
            operands,
            price: prices.operation(op, ty),
            ready: 0,
            traps: false,
        };
        let leaf = |node: Node, source: Source, price: f64, ready: usize| Way {
            node,
            source,
            operands: SmallVec::new(),
            price,
            ready,
            traps: false,
        };

        // The code's own ways come first, in the order that it had them. So they form no cycle.
        let mut ways = vec![Vec::new(); ids.len()];
        for (eclass, ways) in egraph.classes().zip(&mut ways) {
            if let Some((constant, ty)) = eclass.data.constant.zip(eclass.data.ty) {
                let node = eclass.iter().copied().find(|node| node.constant().is_some());
                let (source, price) = (Source::Const(constant, ty), prices.constant(constant, ty));
                ways.push(leaf(node.unwrap_or(Node::Const(constant, ty)), source, price, 0));
            }
        }
        let inputs = window.inputs.iter().enumerate().map(|(index, input)| {
            let way = leaf(loaded(input.class), Source::Input(index), 0.0, input.ready);
            (2 * input.ready, class(input.class), way)
        });
        let terms = window.members.iter().map(|term| {
            let operands = term.operands.iter().map(|operand| class(operand.1)).collect();
            let ready = if term.role == Role::Trap { term.index } else { 0 };
            let way = Way {
                ready,
                traps: term.role == Role::Trap,
                ..operation(loaded(term.class), term.op, body.ty(term.value), operands)
            };
            (2 * term.index + 1, class(term.class), way)
        });
        let mut own: Vec<(usize, Class, Way)> = inputs.chain(terms).collect();
        own.sort_by_key(|&(time, ..)| time);
        own.into_iter().for_each(|(_, class, way)| ways[class].push(way));

        for (eclass, ways) in egraph.classes().zip(&mut ways) {
            if ways
                .first()
                .is_some_and(|way| way.operands.is_empty() && way.price == 0.0 && way.ready == 0)
            {
                continue;
            }
            let own = ways.len();
            let all = eclass.nodes.iter().filter_map(|node| {
                let Node::Apply(apply) = node else { return None };
                let (op, _) =
                    apply.to_op(|_| None).filter(|it| !matches!(it.0, Op::SameAs | Op::PtrEq))?;
                if node.ty()?.referent().is_some() {
                    return None;
                }
                let known: SmallVec<[Option<Const>; 3]> =
                    node.children().iter().map(|&id| egraph[id].data.constant).collect();
                let operands = node.children().iter().map(|&id| class(id)).collect();
                let way = operation(*node, op, node.ty()?, operands);
                if is_harmless(op, &known, module) {
                    return Some(way);
                }
                if let Op::Call(_) = op {
                    return None;
                }
                // An operation that can trap is only a way to have one that could, and in its place.
                let is_its_own =
                    |it: &&Member| it.role == Role::Trap && egraph.find(it.class) == eclass.id;
                let trap = window.members.iter().find(is_its_own)?;
                Some(Way { ready: trap.index, traps: true, ..way })
            });
            for way in all {
                let is_the_same =
                    |it: &Way| (it.node, it.source, it.traps) == (way.node, way.source, way.traps);
                if !ways[..own].iter().any(is_the_same) {
                    ways.push(way);
                }
            }
        }
        let terms: Vec<Class> = window.members.iter().map(|term| class(term.class)).collect();
        let roots = window.members.iter().filter(|term| term.is_root);
        let roots =
            roots.map(|term| Root { class: class(term.class), place: term.index }).collect();
        let inputs = window.inputs.iter().map(|input| input.value).collect();
        let mut choices = Self { ways, roots, inputs, ids, terms };
        if let Some(outside) = prices.outside() {
            choices.discount_invariants(prices, prices.share(outside));
        }
        choices
    }

    /// Prices what can be computed before the loop at its `share`.
    fn discount_invariants(&mut self, prices: &Prices, share: f64) {
        let mut invariant = vec![false; self.ways.len()];
        let is_invariant = |way: &Way, invariant: &[bool]| match way.source {
            Source::Input(index) => prices.is_invariant(&prices.window.inputs[index]),
            _ => !way.traps && way.operands.iter().all(|&operand| invariant[operand]),
        };
        let mut grew = true;
        while std::mem::take(&mut grew) {
            for (class, ways) in self.ways.iter().enumerate() {
                if !invariant[class] && ways.iter().any(|way| is_invariant(way, &invariant)) {
                    (invariant[class], grew) = (true, true);
                }
            }
        }
        for way in self.ways.iter_mut().flatten() {
            if matches!(way.source, Source::Op(..)) && is_invariant(way, &invariant) {
                way.price *= share;
            }
        }
    }
}
