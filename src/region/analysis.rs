//! What is known about each e-class. These facts are timeless: they hold wherever the class does,
//! and stay true as classes merge.

use egg::{DidMerge, Id};

use super::EGraph;
use super::language::{Apply, Node, Terms};
use super::trace::Application;
use crate::ir::{Bounds, Const, Module, Opaque, Order, Symbol, Target, Type, TypeSet, Value};
use crate::rules::{Operator, Predicate};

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
    /// How often merging has narrowed the bounds.
    narrowings: u8,
}

/// A false rule such as `x = x + 1` could narrow an interval one step at a time, almost for ever.
const MOST_NARROWINGS: u8 = 8;

/// The e-class analysis, and what rules need to know about the module.
#[derive(Clone, Debug, Default)]
pub struct Analysis {
    pub(super) target: Target,
    /// The operators that a right side can name, with their result types.
    customs: Vec<(Symbol, Opaque, Type)>,
    /// The first two different constants that were merged, which shows that some rule is false.
    pub conflict: Option<(Const, Const)>,
    /// In a graph with explanations, the merges that rules have made.
    pub(super) applications: Vec<Application>,
}

impl Analysis {
    /// The analysis for regions of `module`.
    pub fn new(module: &Module) -> Self {
        let known = module.opaques.iter().filter(|(_, data)| data.meaning.is_some());
        let pure = known.filter(|(_, data)| data.effects.is_functional());
        let customs = pure.filter_map(|(opaque, data)| {
            Some((data.name, opaque, *data.signature.results.first()?))
        });
        Self { target: module.target, customs: customs.collect(), ..Self::default() }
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
            Operator::Custom(name) => {
                let &(_, opaque, ty) = self.customs.iter().find(|custom| custom.0 == name)?;
                return Some(Apply::new(operator, operands, Some(ty)).standing_for(opaque));
            }
            _ => None,
        };
        Some(Apply::new(operator, operands, result))
    }

    /// Whether the target can run `apply`. Heap terms never run, so they are always allowed.
    pub(super) fn allows(&self, terms: &impl Terms, apply: &Apply) -> bool {
        apply.to_op(|class| terms.nodes(class)[0].as_type()).is_none_or(|(op, operands)| {
            let first = operands.first().and_then(|&class| terms.ty(class));
            self.target.has_op(op, first.unwrap_or(Type::Bool))
        })
    }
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
        Facts::of(node, |class| describe(egraph, class))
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
        if narrower != into.bounds && into.narrowings < MOST_NARROWINGS {
            *into = Facts { narrowings: into.narrowings + 1, ..into.within(narrower) };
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
        Predicate::IsA => {
            let types = first.ty.zip(argument(1).0.as_type());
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
