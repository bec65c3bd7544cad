//! What is known about each e-class. These facts are timeless: they hold wherever the class does,
//! and stay true as classes merge.

use std::panic::{RefUnwindSafe, UnwindSafe};
use std::sync::Arc;

use egg::{DidMerge, Id, Language};

use super::EGraph;
use super::language::{Apply, Node, Terms, unfolded};
use super::linked::{Callable, Linked};
use super::trace::Application;
use crate::ir::{Bounds, Const, Func, Module, Op, Order, Symbol, Target, Type, TypeSet, Value};
use crate::rules::{Known, Operator, OwnAnalysis, Predicate, RuleSet};

/// The data of one e-class.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Facts {
    /// Its type, if it is a value.
    pub ty: Option<Type>,
    /// Its value, if it is a constant.
    pub constant: Option<Const>,
    /// The allocation that it is the result of.
    pub object: Option<Value>,
    /// It is an object that has not been allocated yet, or such an object's heap.
    pub private: bool,
    /// It is an integer whose sign bit is clear.
    pub nonneg: bool,
    /// Its interval and its known bits, if it is an integer or a character.
    pub bounds: Bounds,
    /// What an [`OwnAnalysis`] says of it.
    pub own: u64,
    /// How often merging has narrowed the bounds, or changed that.
    narrowings: u8,
}

/// A false rule such as `x = x + 1` could narrow an interval one step at a time, almost for ever.
const MOST_NARROWINGS: u8 = 8;

/// The e-class analysis, and what rules need to know about the module.
#[derive(Clone, Debug, Default)]
pub struct Analysis {
    pub(super) target: Target,
    pub(super) linked: Arc<Linked>,
    /// Whether a right side may bring in a call.
    may_call: bool,
    own: Option<Arc<dyn OwnAnalysis>>,
    /// The first two different constants that were merged, which shows that some rule is false.
    pub conflict: Option<(Const, Const)>,
    /// In a graph with explanations, the merges that rules have made.
    pub(super) applications: Vec<Application>,
}

// A user's analysis is only ever asked questions, and these two are promised.
impl UnwindSafe for Analysis {}
impl RefUnwindSafe for Analysis {}

impl Analysis {
    /// The analysis for regions of `module`, with the names that [`RuleSet::link`] found in it.
    pub fn new(module: &Module) -> Self {
        Self { target: module.target, linked: Arc::new(Linked::of(module)), ..Self::default() }
    }

    /// The same, keeping the [`OwnAnalysis`] of `rules` too.
    pub(crate) fn with_rules(self, rules: &RuleSet) -> Self {
        Self { own: rules.analysis(), ..self }
    }

    /// The same for the code of `func`, into which rules may bring the calls that cannot reach it.
    pub(crate) fn within(self, module: &Module, func: Func) -> Self {
        Self { may_call: module.links.may_call[func], ..self }
    }

    /// An e-graph that holds only the types and fields which rules name.
    pub(super) fn into_graph(self) -> EGraph {
        let linked = if self.linked.leaves.is_empty() { None } else { Some(self.linked.clone()) };
        let mut egraph = EGraph::new(self);
        for &(_, leaf) in linked.iter().flat_map(|it| &it.leaves) {
            egraph.add(leaf);
        }
        egraph
    }

    /// The term for `operator` on `operands` in the right side of a rule whose left is of type `root`.
    pub(super) fn apply(
        &self,
        terms: &impl Terms,
        operator: Operator,
        operands: &[Id],
        root: Option<Type>,
    ) -> Option<Apply> {
        let ty = |index: usize| terms.ty(operands[index]);
        let result = match operator {
            Operator::Prim(prim) => Some(prim.scheme().result.at(ty(0)?)),
            Operator::SameAs | Operator::PtrAdd => Some(ty(0)?),
            Operator::Select if ty(1) == ty(2) => Some(ty(1)?),
            Operator::PtrEq | Operator::IsInstance => Some(Type::Bool),
            Operator::CastPointer | Operator::CheckedCast => terms.nodes(operands[1])[0].as_type(),
            Operator::Select | Operator::GetField | Operator::Malloc | Operator::Virtual => {
                Some(root?)
            }
            Operator::Length => Some(self.target.index_type),
            Operator::MallocArray => {
                let array = terms.nodes(operands[0])[0].as_type()?.referent()?;
                let apply = Apply::new(operator, operands, Some(Type::NonNull(array)));
                return Some(apply.standing_for(Op::MallocArray(array)));
            }
            Operator::LoadField => {
                let (field, ty) = self.linked.field(terms.nodes(operands[1])[0])?;
                return Some(
                    Apply::new(operator, operands, Some(ty)).standing_for(Op::GetField(field)),
                );
            }
            Operator::MemoryLoad | Operator::ArrayNew => return None,
            Operator::Custom(_)
            | Operator::Call(_)
            | Operator::RefI31
            | Operator::I31GetS
            | Operator::I31GetU
            | Operator::Externalize
            | Operator::Internalize => return self.call(terms, operator, operands),
            _ => None,
        };
        Some(Apply::new(operator, operands, result))
    }

    fn call(&self, terms: &impl Terms, operator: Operator, operands: &[Id]) -> Option<Apply> {
        let Callable { op, signature, .. } = self.linked.callables.get(&operator)?;
        let given = unfolded(operands, terms);
        let fits =
            |(&class, &ty): (&Id, &Type)| terms.ty(class).is_some_and(|it| are_alike(it, ty));
        if given.len() != signature.params.len()
            || !given.iter().zip(&signature.params).all(fits)
            || matches!(op, Op::Call(_)) && !self.may_call
        {
            return None;
        }
        Some(Apply::new(operator, operands, signature.results.first().copied()).standing_for(*op))
    }

    /// Whether the target can run `apply`. Heap terms never run, so they are always allowed.
    pub(super) fn allows(&self, terms: &impl Terms, apply: &Apply) -> bool {
        apply.to_op(|class| terms.nodes(class)[0].as_type()).is_none_or(|(op, operands)| {
            let first = operands.first().and_then(|&class| terms.ty(class));
            self.target.has_op(op, first.unwrap_or(Type::Bool))
        })
    }
}

/// Whether two types are one, or both are references. Rules see no more of a reference's type.
pub(super) fn are_alike(a: Type, b: Type) -> bool {
    a == b || a.referent().is_some() && b.referent().is_some()
}

impl Facts {
    /// The facts about `node`, given a node and the facts of each class that it has as an operand.
    pub(super) fn of<'a>(node: &Node, class: impl Fn(Id) -> (&'a Node, &'a Self)) -> Self {
        let mut facts = Self { ty: node.ty(), constant: node.constant(), ..Self::default() };
        let mut bounds = match *node {
            Node::Const(constant, ty) => Bounds::of_const(constant, ty),
            _ => node.ty().map_or(Bounds::ALL, Bounds::of_type),
        };
        let Node::Apply(apply) = node else {
            facts.private = matches!(node, Node::PrivateHeap | Node::Private(_));
            return facts.within(bounds);
        };
        let operand = |index: usize| class(apply.operands()[index]).1;
        match apply.operator() {
            Operator::Prim(prim) if facts.ty.is_some_and(|ty| TypeSet::INT.contains(ty)) => {
                let (a, b) = (operand(0), operand(apply.operands().len() - 1));
                bounds = a.ty.map_or(bounds, |ty| prim.bounds(ty, a.bounds, b.bounds));
            }
            Operator::I31GetS => bounds = Bounds::between(-(1 << 30), (1 << 30) - 1),
            Operator::I31GetU => bounds = Bounds::between(0, i32::MAX.into()),
            Operator::Select => bounds = operand(1).bounds.hull(operand(2).bounds),
            Operator::Malloc | Operator::Virtual => {
                facts.private = apply.operator() == Operator::Virtual;
                if let Node::Site { object, .. } = *class(apply.operands()[0]).0 {
                    facts.object = Some(object);
                }
            }
            Operator::Fresh => facts.private = operand(0).private,
            Operator::VSet | Operator::VIncRef | Operator::VDecRef | Operator::VKeepAlive => {
                facts.private = operand(0).private;
            }
            _ => {}
        }
        facts.within(bounds)
    }

    fn known(&self) -> Known {
        Known { ty: self.ty, constant: self.constant, bounds: self.bounds, own: self.own }
    }

    /// The same facts, with these bounds.
    pub(super) fn within(self, bounds: Bounds) -> Self {
        Self { bounds, nonneg: bounds.lowest() >= 0 && self.ty != Some(Type::Char), ..self }
    }
}

fn describe(egraph: &EGraph, class: Id) -> (&Node, &Facts) {
    let class = &egraph[class];
    (&class.nodes[0], &class.data)
}

impl egg::Analysis<Node> for Analysis {
    type Data = Facts;

    fn make(egraph: &mut EGraph, node: &Node, _: Id) -> Facts {
        let mut facts = Facts::of(node, |class| describe(egraph, class));
        if let Some(own) = &egraph.analysis.own {
            let operands = unfolded(node.children(), egraph);
            let operands: Vec<Known> = operands.iter().map(|&it| egraph[it].data.known()).collect();
            facts.own = own.make(node.operator(), &facts.known(), &operands);
        }
        facts
    }

    fn merge(&mut self, into: &mut Facts, other: Facts) -> DidMerge {
        if let Some((a, b)) = into.constant.zip(other.constant).filter(|(a, b)| a != b) {
            self.conflict.get_or_insert((a, b));
        }
        let before = *into;
        into.constant = into.constant.or(other.constant);
        into.object = into.object.or(other.object);
        into.private |= other.private;
        let narrower = into.bounds.meet(other.bounds);
        let own = self.own.as_ref().map_or(0, |it| it.meet(into.own, other.own));
        if (narrower, own) != (into.bounds, into.own) && into.narrowings < MOST_NARROWINGS {
            *into = Facts { own, narrowings: into.narrowings + 1, ..into.within(narrower) };
        }
        DidMerge(
            *into != before,
            Facts { ty: other.ty, narrowings: other.narrowings, ..*into } != other,
        )
    }
}

impl Terms for EGraph {
    fn nodes(&self, class: Id) -> &[Node] {
        &self[class].nodes
    }

    fn constant(&self, class: Id) -> Option<Const> {
        self[class].data.constant
    }

    fn ty(&self, class: Id) -> Option<Type> {
        self[class].data.ty
    }

    fn bounds(&self, class: Id) -> Bounds {
        self[class].data.bounds
    }

    fn own(&self, class: Id) -> u64 {
        self[class].data.own
    }

    fn declared(&self, name: Symbol) -> Option<Id> {
        self.lookup(self.analysis.linked.leaf(name)?)
    }

    fn holds(&self, predicate: Predicate, classes: &[Id]) -> bool {
        always_holds(predicate, |index| describe(self, classes[index]))
    }
}

/// Whether `predicate` follows from a node and the facts of each of its arguments.
pub(super) fn always_holds<'a>(
    predicate: Predicate,
    argument: impl Fn(usize) -> (&'a Node, &'a Facts),
) -> bool {
    let (node, first) = argument(0);
    match predicate {
        Predicate::Private => first.private,
        Predicate::Removable => matches!(node, Node::Site { removable: true, .. }),
        Predicate::NonNeg => first.nonneg,
        Predicate::NonZero => !first.bounds.contains(0),
        Predicate::NonNull => first.object.is_some() || matches!(first.ty, Some(Type::NonNull(_))),
        Predicate::IsA | Predicate::Subtype => {
            let types = first.ty.or(node.as_type()).zip(argument(1).0.as_type());
            types.is_some_and(|(ty, of)| ty == of || ty.nullable() == of)
        }
        Predicate::Distinct => {
            let (other, second) = argument(1);
            first.ty == second.ty && differ(first.constant, second.constant)
                || first.bounds.excludes(second.bounds)
                || differ(first.object, second.object)
                || matches!((node, other), (Node::Key(a), Node::Key(b)) if a != b)
                || first.object.is_some() && second.constant.is_some()
                || second.object.is_some() && first.constant.is_some()
        }
        _ => predicate.order().zip(first.ty).is_some_and(|(prim, ty)| {
            Order::between(ty, first.bounds, argument(1).1.bounds).implies(prim)
        }),
    }
}

fn differ<T: PartialEq>(a: Option<T>, b: Option<T>) -> bool {
    a.zip(b).is_some_and(|(a, b)| a != b)
}
