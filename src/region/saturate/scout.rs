//! Tells from the instructions alone where building an e-graph cannot be worth it.
//!
//! The eager tier has applied the `=>` rules already, so a gain needs one of the others, an array
//! that is confined to the window, or a user's heap rule.

use std::cell::OnceCell;

use cranelift_entity::SecondaryMap;
use egg::Id;

use super::cost::CostModel;
use super::search::SearchRules;
use super::terms::{Span, is_computation, is_pure};
use crate::analysis::definitions::Definitions;
use crate::ir::{Body, Inst, Module, Op, Type, Value};
use crate::region::matcher::Build;
use crate::region::rewrite::Entry;
use crate::region::sieve::{Shapes, shape_of};
use crate::region::{Apply, Node};
use crate::rules::Operator;

/// What a search is for.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Goal {
    /// Terms that cancel or are equal, which other passes can build on.
    Equalities,
    /// Those, and cheaper spellings. They only pay once the code has its final shape.
    Cost,
}

#[derive(Clone, Copy)]
pub(super) struct Scout<'a> {
    pub body: &'a Body,
    pub module: &'a Module,
    pub rules: &'a SearchRules,
    pub model: &'a dyn CostModel,
    pub definitions: &'a Definitions,
    pub goal: Goal,
    pub uses: &'a OnceCell<SecondaryMap<Value, u32>>,
    /// A rule to do without.
    pub without: Option<usize>,
}

/// Whether `entry` looks into an operand, and does not merely respell one operation.
fn is_nested(entry: &Entry) -> bool {
    entry.matcher.shapes.iter().any(|&shapes| shapes != Shapes::MAX && shapes > 1)
}

fn right_root(entry: &Entry) -> Option<Operator> {
    if let Build::Apply(operator, _) = entry.matcher.right.last()? { Some(*operator) } else { None }
}

fn shape_of_operator(operator: Operator) -> Shapes {
    shape_of(&Node::Apply(Apply::new(operator, &[], None)))
}

impl Scout<'_> {
    /// Whether searching `span` could gain anything.
    pub fn is_promising(&self, span: &Span) -> bool {
        let insts = span.insts(self.body);
        insts.iter().any(|inst| match inst.op {
            Op::MallocArray(_) | Op::NewArray(_) | Op::Alloc(_) => {
                self.is_confined(inst.results[0], insts)
            }
            op if op.is_load() => self.has_more_for(Operator::GetField),
            op if op.is_store() => self.has_more_for(Operator::SetField),
            _ => is_computation(inst, self.body, self.module) && self.might_pay(inst),
        })
    }

    /// The rules without any one of which `span` would not be searched.
    pub fn motives(&self, span: &Span) -> Vec<usize> {
        let is_needed = |&rule: &usize| !Self { without: Some(rule), ..*self }.is_promising(span);
        self.rules.motives.iter().copied().filter(is_needed).collect()
    }

    fn has_more_for(&self, access: Operator) -> bool {
        self.rules.with_more_for(access).any(|entry| Some(entry.rule) != self.without)
    }

    /// Whether `array` is only accessed, and only by `insts`. The walk cannot keep such an array
    /// virtual if it is long, or indexed by a variable.
    fn is_confined(&self, array: Value, insts: &[Inst]) -> bool {
        let accesses = insts.iter().filter(|inst| {
            inst.args.first() == Some(&array)
                && (inst.op.is_load()
                    || inst.op.is_store() && inst.args.len() > 1
                    || matches!(inst.op, Op::PtrAdd | Op::Free))
        });
        self.uses.get_or_init(|| self.body.use_counts())[array] as usize == accesses.count()
    }

    /// Whether a window should end with `inst`, so that rules can see through it in the next.
    pub fn ends_window(&self, inst: &Inst) -> bool {
        matches!(inst.op, Op::Prim(prim) if prim.can_trap() && self.rules.looks_into(prim))
            && !is_pure(inst, self.body, self.module)
    }

    /// Whether a rule could apply to `inst` to some purpose. Respelling it has none, unless the
    /// result may be cheaper at once.
    fn might_pay(&self, inst: &Inst) -> bool {
        let Self { body, model, module: Module { target, .. }, .. } = *self;
        let price = |op: Op| model.operation(op, body.ty(inst.results[0]), target);
        let costs = |&arg: &Value| {
            body.as_const(arg).is_some_and(|value| model.constant(value, body.ty(arg), target) > 0)
        };
        self.fitting(inst, |operand| self.shapes(operand)).any(|entry| {
            let is_cheaper = || match right_root(entry) {
                Some(Operator::Prim(prim)) => price(Op::Prim(prim)) < price(inst.op),
                _ => true,
            };
            !entry.is_shipped
                || is_nested(entry)
                || self.goal == Goal::Cost && (inst.args.iter().any(costs) || is_cheaper())
        })
    }

    fn operator(&self, inst: &Inst) -> Option<Operator> {
        Some(Apply::of_op(inst.op, &[], Type::Bool, self.module, |_| Id::from(0))?.operator())
    }

    /// The cases that `inst` could match, given the `shapes` of each operand.
    fn fitting(
        &self,
        inst: &Inst,
        shapes: impl Fn(Value) -> Shapes,
    ) -> impl Iterator<Item = &Entry> {
        let entries: &[Entry] = self.operator(inst).map_or(&[], |root| self.rules.exploring(root));
        let shapes = [0, 1].map(|at| match inst.args.get(at) {
            Some(&operand) if !entries.is_empty() => shapes(operand),
            _ => Shapes::MAX,
        });
        entries.iter().filter(move |entry| entry.fits(shapes) && Some(entry.rule) != self.without)
    }

    fn leaf_shape(&self, value: Value) -> Shapes {
        let ty = self.body.ty(value);
        shape_of(&self.body.as_const(value).map_or(Node::Value(value, ty), |c| Node::Const(c, ty)))
    }

    /// The shape of `value`, and those that it can be respelled to.
    fn shapes(&self, value: Value) -> Shapes {
        let Some(inst) = self.definitions.inst(self.body, value) else {
            return self.leaf_shape(value);
        };
        let mut shapes = self.leaf_shape(value) | self.operator(inst).map_or(0, shape_of_operator);
        if inst.args.iter().any(|&arg| self.body.as_const(arg).is_some()) {
            let respellings = self.fitting(inst, |operand| self.leaf_shape(operand));
            for operator in respellings.filter_map(right_root) {
                shapes |= shape_of_operator(operator);
            }
        }
        shapes
    }
}
