//! Turns a selection into instructions, and puts them in place of the window's if they are cheaper.
//!
//! A class that the code computed before keeps its variable and, where it can, its place.

use egg::Id;

use super::choices::{Choices, Class, Prices, Source, Way};
use super::definedness;
use super::function::Function;
use super::selection::{NOISE, Selection};
use super::window::{Member, Role, Window};
use crate::ir::{Block, Body, Inst, Op, Values};
use crate::region::EGraph;

/// One class of the new code.
struct Item {
    class: Class,
    way: Way,
    /// It is computed where this term of the window stood.
    slot: usize,
    /// It is computed before the loop instead.
    is_hoisted: bool,
}

/// New code for a window, operands first.
pub(super) struct Plan {
    items: Vec<Item>,
    /// The class of each term of the window.
    terms: Vec<Class>,
    ids: Vec<Id>,
    outside: Option<Block>,
}

impl Plan {
    /// The cheapest code that is found in `egraph`, if it is cheaper than the window.
    pub fn extract(egraph: &EGraph, prices: &Prices) -> Option<Self> {
        let window = prices.window;
        let choices = Choices::new(egraph, prices);
        let terms = || window.members.iter().zip(choices.terms.iter().copied());
        let roots: Vec<(Class, usize)> =
            terms().filter(|(term, _)| term.is_root).map(|(t, class)| (class, t.index)).collect();
        let selection = Selection::cheapest(&choices, &roots);

        let ready = selection.readiness(&selection.in_order(roots.iter().map(|r| r.0)));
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
            let way = selection.way(class).clone();
            invariant[class] = match way.source {
                Source::Input(index) => prices.is_invariant(&window.inputs[index]),
                _ => !way.traps && way.operands.iter().all(|&operand| invariant[operand]),
            };
            placed[class] = true;
            let is_hoisted = invariant[class] && outside.is_some();
            items.push(Item { class, way, slot: tops[next].0, is_hoisted });
        }
        let plan = Self { items, terms: choices.terms.clone(), ids: choices.ids, outside };
        let ways = plan.items.iter().map(|item| (item.class, &item.way));
        let is_better = plan.price(prices) < prices.of_original() - NOISE
            // Where computing with `undef` is a fault, the window's inputs are defined.
            && (prices.module.target.strict_undef
                || definedness::is_kept(egraph, prices.body, window, (&plan.ids, &plan.terms), ways));
        if is_better { Some(plan) } else { None }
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

    /// Each class whose code is new: its e-class, the e-classes of its operands, and the term of
    /// the window that it stands at.
    pub fn novelties<'a>(
        &'a self,
        window: &'a Window,
        egraph: &'a EGraph,
    ) -> impl Iterator<Item = (Id, Vec<Id>, &'a Member)> {
        self.items.iter().filter_map(|item| {
            let operands: Vec<Id> =
                item.way.operands.iter().map(|&class| self.ids[class]).collect();
            let mut old = window.members.iter().zip(&self.terms).filter(|old| *old.1 == item.class);
            let is_as_before = |term: &Member| {
                term.operands
                    .iter()
                    .map(|operand| egraph.find(operand.1))
                    .eq(operands.iter().copied())
            };
            let term = match (old.next(), old.next()) {
                (Some((term, _)), None) if is_as_before(term) => return None,
                (None, _) if operands.is_empty() => return None,
                (first, second) => second.or(first).map_or(&window.members[item.slot], |old| old.0),
            };
            Some((self.ids[item.class], operands, term))
        })
    }

    pub fn commit(self, window: &Window, body: &mut Body, function: &mut Function) {
        let block = window.block;
        let is_own = |member: &Member| member.role != Role::Borrowed;
        for member in window.members.iter().filter(|it| is_own(it)) {
            function.remove(body, block, member.index);
        }
        let mut values = vec![None; self.ids.len()];
        for Item { class, way, slot, is_hoisted } in self.items {
            values[class] = Some(match way.source {
                Source::Input(index) => window.inputs[index].value,
                Source::Const(constant, ty) => body.constant(ty, constant),
                Source::Op(op, ty) => {
                    let members = || {
                        window
                            .members
                            .iter()
                            .zip(&self.terms)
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
        for (term, &class) in window.members.iter().zip(&self.terms) {
            if let Some(equal) = values[class]
                && equal != term.value
                && is_own(term)
            {
                function.replace(term.value, equal);
            }
        }
    }
}
