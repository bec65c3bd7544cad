//! Turns a selection into instructions, and puts them in place of the window's.
//!
//! A class that the code computed before keeps its variable and, where it can, its place.

use super::choices::{Choices, Class, Prices, Source, Way};
use super::definedness;
use super::function::Function;
use super::selection::{NOISE, Selection};
use super::window::{Member, Role, Window};
use crate::ir::{Block, Body, Inst, Op, Values};
use crate::region::EGraph;

/// One class of the new code.
struct Item<'a> {
    class: Class,
    way: &'a Way,
    /// It is computed where this term of the window stood.
    slot: usize,
    /// It is computed before the loop instead.
    is_hoisted: bool,
}

/// New code for a window, operands first.
pub(super) struct Plan<'a> {
    items: Vec<Item<'a>>,
    choices: &'a Choices,
    outside: Option<Block>,
}

impl<'a> Plan<'a> {
    pub fn new(
        choices: &'a Choices,
        selection: &Selection<'a>,
        egraph: &EGraph,
        prices: &Prices,
    ) -> Self {
        let window = prices.window;
        let terms = || window.members.iter().zip(choices.terms.iter().copied());
        let ready =
            selection.readiness(&selection.in_order(choices.roots.iter().map(|it| it.class)));
        let tops: Vec<(usize, Class)> = (terms().enumerate())
            .filter(|&(_, (term, class))| selection.is_needed(class) && ready[class] <= term.index)
            .map(|(slot, (_, class))| (slot, class))
            .collect();
        let outside = prices.outside();
        let mut invariant = vec![false; choices.ways.len()];
        let mut placed = invariant.clone();
        let mut next = 0;
        let mut items = Vec::new();
        for class in selection.in_order(tops.iter().map(|top| top.1)) {
            while placed[tops[next].1] {
                next += 1;
            }
            let way = selection.way(class);
            // A class may be constant only thanks to a check that the loop makes.
            let is_computed_constant = |&operand: &Class| {
                egraph[choices.ids[operand]].data.constant.is_some()
                    && !matches!(selection.way(operand).source, Source::Const(..))
            };
            invariant[class] = match way.source {
                Source::Input(index) => prices.is_invariant(&window.inputs[index]),
                Source::Op(Op::Prim(prim), _)
                    if prim.can_trap() && way.operands.iter().any(is_computed_constant) =>
                {
                    false
                }
                _ => !way.traps && way.operands.iter().all(|&operand| invariant[operand]),
            };
            placed[class] = true;
            let is_hoisted = invariant[class] && outside.is_some();
            items.push(Item { class, way, slot: tops[next].0, is_hoisted });
        }
        Self { items, choices, outside }
    }

    /// The classes that it has, operands first.
    pub fn classes(&self) -> impl Iterator<Item = Class> {
        self.items.iter().map(|item| item.class)
    }

    pub fn is_cheaper(&self, prices: &Prices) -> bool {
        self.price(prices) < prices.of_original() - NOISE
    }

    /// Whether its results are defined wherever those of the window are.
    pub fn keeps_definedness(&self, egraph: &EGraph, prices: &Prices) -> bool {
        let Choices { ids, terms, .. } = self.choices;
        let ways = self.items.iter().map(|item| (item.class, item.way));
        // Where computing with `undef` is a fault, the window's inputs are defined.
        prices.module.target.strict_undef
            || definedness::is_kept(egraph, prices.body, prices.window, (ids, terms), ways)
    }

    fn price(&self, prices: &Prices) -> f64 {
        let window = prices.window;
        let share = self.outside.map_or(1.0, |outside| prices.share(outside));
        let price = |item: &Item| match item.way.source {
            Source::Op(op, ty) => {
                prices.operation(op, ty) * if item.is_hoisted { share } else { 1.0 }
            }
            Source::Const(..) => item.way.price,
            Source::Input(index) => {
                let input = &window.inputs[index];
                let mut readers =
                    self.items.iter().filter(|i| i.way.operands.contains(&item.class));
                let is_late = readers.any(|i| window.members[i.slot].index > input.expires);
                if is_late {
                    prices.operation(Op::SameAs, prices.body.ty(input.value))
                } else {
                    0.0
                }
            }
        };
        self.items.iter().map(price).sum()
    }

    pub fn commit(self, window: &Window, body: &mut Body, function: &mut Function) {
        let block = window.block;
        let is_own = |member: &Member| member.role != Role::Borrowed;
        for member in window.members.iter().filter(|it| is_own(it)) {
            function.remove(body, block, member.index);
        }
        let mut values = vec![None; self.choices.ways.len()];
        for Item { class, way, slot, is_hoisted } in self.items {
            values[class] = Some(match way.source {
                Source::Input(index) => window.inputs[index].value,
                Source::Const(constant, ty) => body.constant(ty, constant),
                Source::Op(op, ty) => {
                    let members = || {
                        window
                            .members
                            .iter()
                            .zip(&self.choices.terms)
                            .filter(|it| *it.1 == class)
                            .map(|it| it.0)
                    };
                    let result = members()
                        .find(|it| is_own(it))
                        .map_or_else(|| body.add_value(ty, None), |it| it.value);
                    let pos = members().next().unwrap_or(&window.members[slot]).pos;
                    let args: Values =
                        way.operands.iter().flat_map(|&class| values[class]).collect();
                    let safe = !way.traps && matches!(op, Op::Prim(prim) if prim.can_trap());
                    let inst = Inst { safe, ..Inst::new(op, &args, &[result], pos) };
                    let (to, index) = match self.outside {
                        Some(outside) if is_hoisted => (outside, body.blocks[outside].insts.len()),
                        _ => (block, window.members[slot].index),
                    };
                    function.insert(body, to, index, inst);
                    result
                }
            });
        }
        for (term, &class) in window.members.iter().zip(&self.choices.terms) {
            if let Some(equal) = values[class]
                && equal != term.value
                && is_own(term)
            {
                function.replace(term.value, equal);
            }
        }
    }
}
