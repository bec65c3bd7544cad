//! What the names in rules stand for in one module, as terms need them.

use rustc_hash::FxHashMap;

use super::language::{Node, operator_of};
use crate::ir::{Effects, Entity, Field, Intrinsic, Module, Op, Signature, Slot, Symbol, Type};
use crate::rules::Operator;

/// What the key of a length is called. No declaration can be: a field's name has a dot, and this
/// is no type's, since it starts with a space.
pub(super) const LENGTH: &str = " length";

/// A call or an opaque operator that a right side can bring in.
#[derive(Debug)]
pub(super) struct Callable {
    pub op: Op,
    pub signature: Signature,
    /// What it is declared to do.
    pub effects: Effects,
}

#[derive(Debug, Default)]
pub(super) struct Linked {
    pub callables: FxHashMap<Operator, Callable>,
    /// The types and fields that rules name.
    pub leaves: Vec<(Symbol, Node)>,
    /// What each of those fields holds.
    contents: FxHashMap<Field, Type>,
}

impl Linked {
    pub fn of(module: &Module) -> Self {
        let mut names = Self::default();
        let is_known = |&op: &Op| match op {
            Op::Opaque(opaque) => {
                let data = &module.opaques[opaque];
                data.meaning.is_some() && data.effects.is_functional()
                    || data.intrinsic.is_some_and(is_computation)
            }
            _ => false,
        };
        let known = module.opaques.keys().map(Op::Opaque).filter(is_known);
        for op in module.links.ops.keys().copied().chain(known) {
            let (signature, effects) = match op {
                Op::Opaque(opaque) => (&module.opaques[opaque].signature, op.effects(module)),
                Op::Call(func) => (module.signature(func), module.links.ops[&op].effects),
                _ => continue,
            };
            if let Some(operator) = operator_of(op, module) {
                let callable = Callable { op, signature: signature.clone(), effects };
                names.callables.entry(operator).or_insert(callable);
            }
        }
        for &(name, entity) in &module.links.entities {
            let leaf = match entity {
                Entity::Type(ty) => Node::Type(ty),
                Entity::Field(field) => Node::key(module, Slot::Field(field)),
            };
            if let Node::Key(Slot::Field(field)) = leaf {
                names.contents.insert(field, module.types[field].storage.ty);
            }
            names.leaves.push((name, leaf));
        }
        names
    }

    /// The named field that `key` is, and what it holds.
    pub fn field(&self, key: Node) -> Option<(Field, Type)> {
        let Node::Key(Slot::Field(field)) = key else { return None };
        Some((field, *self.contents.get(&field)?))
    }

    pub fn leaf(&self, name: Symbol) -> Option<Node> {
        match self.leaves.iter().find(|leaf| leaf.0 == name) {
            Some(&(_, leaf)) => Some(leaf),
            None if name.as_str() == LENGTH => Some(Node::Key(Slot::Length)),
            None => None,
        }
    }
}

/// Whether the terms of `intrinsic` have just its operands, and depend on nothing else.
fn is_computation(intrinsic: Intrinsic) -> bool {
    use Intrinsic::*;
    matches!(intrinsic, Tag | UntagSigned | UntagUnsigned | Externalize | Internalize)
}
