//! The terms of a region, and how they correspond to the IR's operators.

use std::fmt;
use std::hash::{Hash, Hasher};
use std::num::NonZeroU32;

use egg::{Id, Language};
use smallvec::SmallVec;

use crate::ir::{
    Body, Bounds, Const, Field, Func, HeapType, Module, Op, Opaque, Slot, Symbol, Type, Value,
};
use crate::rules::{Operator, Predicate};

pub(super) const MOST_OPERANDS: usize = Operator::MOST_OPERANDS;

/// An operator with its operands.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Apply {
    operator: Operator,
    /// The number of the operator, function, field or type of the module that it stands for.
    entity: Option<NonZeroU32>,
    /// Tells apart the runs of an operation whose result depends on more than its operands.
    run: u16,
    len: u8,
    operands: [Id; MOST_OPERANDS],
    ty: Option<Type>,
}

impl Apply {
    /// `operator` on at most four `operands`, giving a value of type `ty`, or a heap.
    #[inline]
    pub fn new(operator: Operator, operands: &[Id], ty: Option<Type>) -> Self {
        assert!(operands.len() <= MOST_OPERANDS, "a term has at most four operands");
        let padded = std::array::from_fn(|at| operands.get(at).copied().unwrap_or(Id::from(0)));
        Self { operator, entity: None, run: 0, len: operands.len() as u8, operands: padded, ty }
    }

    /// The term for an operator of the IR that depends on its operands alone. `type_class` gives the
    /// class of the type in a cast or a test.
    pub(crate) fn of_op(
        op: Op,
        operands: &[Id],
        ty: Type,
        module: &Module,
        type_class: impl FnOnce(Type) -> Id,
    ) -> Option<Self> {
        let (operator, about) = match op {
            Op::Prim(prim) => (Operator::Prim(prim), None),
            Op::SameAs => (Operator::SameAs, None),
            Op::Select => (Operator::Select, None),
            Op::PtrAdd => (Operator::PtrAdd, None),
            Op::PtrEq => (Operator::PtrEq, None),
            Op::CastPointer(to) => (Operator::CastPointer, Some(to)),
            Op::CheckedCast(to) => (Operator::CheckedCast, Some(to)),
            Op::IsInstance(to) => (Operator::IsInstance, Some(to)),
            Op::Opaque(_) | Op::Call(_) if operands.len() <= MOST_OPERANDS => {
                return Some(
                    Self::new(operator_of(op, module)?, operands, Some(ty)).standing_for(op),
                );
            }
            _ => return None,
        };
        Some(match about {
            Some(about) => Self::new(operator, &[*operands.first()?, type_class(about)], Some(ty)),
            None => Self::new(operator, operands, Some(ty)),
        })
    }

    /// The same term, for the very operator `op`. Names need not be unique.
    pub(super) fn standing_for(self, op: Op) -> Self {
        let number = match op {
            Op::Opaque(opaque) => opaque.as_u32(),
            Op::Call(func) => func.as_u32(),
            Op::GetField(field) => field.as_u32(),
            Op::MallocArray(ty) => ty.as_u32(),
            _ => return self,
        };
        Self { entity: NonZeroU32::new(number + 1), ..self }
    }

    /// The same term, for one run of its operation.
    pub(super) fn in_run(self, run: u16) -> Self {
        Self { run, ..self }
    }

    /// Whether it stands for one run, which cannot be made again.
    pub(super) fn is_one_run(&self) -> bool {
        self.run != 0
    }

    /// The operator of the IR that computes it, and that operator's operands. Heap terms have none.
    /// `type_in` gives the type that a class stands for.
    pub fn to_op(&self, type_in: impl FnOnce(Id) -> Option<Type>) -> Option<(Op, &[Id])> {
        let (all, first) = (self.operands(), &self.operands[..1]);
        let number = || Some(self.entity?.get() - 1);
        Some(match self.operator {
            Operator::Prim(prim) => (Op::Prim(prim), all),
            Operator::SameAs => (Op::SameAs, all),
            Operator::Select => (Op::Select, all),
            Operator::PtrAdd => (Op::PtrAdd, all),
            Operator::PtrEq => (Op::PtrEq, all),
            Operator::CastPointer => (Op::CastPointer(type_in(self.operands[1])?), first),
            Operator::CheckedCast => (Op::CheckedCast(type_in(self.operands[1])?), first),
            Operator::IsInstance => (Op::IsInstance(type_in(self.operands[1])?), first),
            Operator::Length => (Op::Length, all),
            Operator::LoadField => (Op::GetField(Field::from_u32(number()?)), first),
            Operator::MallocArray => (Op::MallocArray(HeapType::from_u32(number()?)), &all[1..]),
            Operator::Call(_) => (Op::Call(Func::from_u32(number()?)), all),
            _ => (Op::Opaque(Opaque::from_u32(number()?)), all),
        })
    }

    /// Its head.
    #[inline]
    pub fn operator(&self) -> Operator {
        self.operator
    }

    /// Its operands.
    #[inline]
    pub fn operands(&self) -> &[Id] {
        &self.operands[..self.len as usize]
    }

    /// The same term with commutative operands in a fixed order, so that both orders are one node.
    pub fn canonical(mut self) -> Self {
        if self.operator.is_commutative() {
            self.operands[..2].sort_unstable();
        }
        self
    }
}

/// What rules call `op`, a call or an opaque operator. A function has to be declared to them.
pub(super) fn operator_of(op: Op, module: &Module) -> Option<Operator> {
    match op {
        Op::Opaque(opaque) => {
            let data = &module.opaques[opaque];
            Some(data.intrinsic.map_or(Operator::Custom(data.name), Operator::of))
        }
        _ => Some(Operator::Call(module.links.ops.get(&op)?.name)),
    }
}

/// `operands` as an e-node can hold them: where there are too many, the last is one that `rest`
/// makes of those that do not fit.
pub(super) fn folded<T>(mut operands: Vec<T>, mut rest: impl FnMut(Vec<T>) -> T) -> Vec<T> {
    while operands.len() > MOST_OPERANDS {
        let kept = (operands.len() - 2) / (MOST_OPERANDS - 1) * (MOST_OPERANDS - 1);
        let last = rest(operands.split_off(kept));
        operands.push(last);
    }
    operands
}

/// The reverse of [`folded`].
pub(super) fn unfolded(operands: &[Id], terms: &impl Terms) -> SmallVec<[Id; 4]> {
    let mut all = SmallVec::from_slice(operands);
    while all.len() >= MOST_OPERANDS
        && let Node::Apply(rest) = terms.nodes(all[all.len() - 1])[0]
        && rest.operator == Operator::Rest
    {
        all.pop();
        all.extend_from_slice(rest.operands());
    }
    all
}

/// Every operation is hashed at least twice, and the fields that are left out seldom tell two apart.
impl Hash for Apply {
    #[inline]
    fn hash<H: Hasher>(&self, state: &mut H) {
        let [a, b, c, d] = self.operands.map(|class| usize::from(class) as u64);
        state.write_u64((a << 32 | b) ^ u64::from(self.run) << 16);
        state.write_u64((c << 32 | d) ^ (self.operator.index() as u64) << 24);
    }
}

/// An e-node.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
#[non_exhaustive]
pub enum Node {
    /// An operator with its operands.
    Apply(Apply),
    /// A constant.
    Const(Const, Type),
    /// A value from outside the graph: a parameter, or the result of a call or a load.
    Value(Value, Type),
    /// The allocating instruction that makes this value. Each is a leaf of its own, or hash-consing
    /// would merge two allocations.
    #[non_exhaustive]
    Site {
        /// The object.
        object: Value,
        /// Whether nothing can observe that it is allocated.
        removable: bool,
    },
    /// The key of a field, a length or a global, or of the cell that a pointer is to. Elements have
    /// integers as keys.
    Key(Slot),
    /// The type in a cast or a type test.
    Type(Type),
    /// A numbered heap about which nothing is known.
    Heap(u32),
    /// Some heap of an object that has not been allocated yet.
    PrivateHeap,
    /// A numbered heap of an object that has not been allocated yet.
    Private(u32),
    /// The object that holds all global variables.
    Globals,
    /// The key of an access of linear memory: a number for its memory, its offset and its type.
    Access(u32),
}

impl Node {
    /// The leaf for `value`, a variable or a constant of `body`.
    pub(super) fn leaf(body: &Body, value: Value) -> Self {
        let data = body.values[value];
        data.constant.map_or(Self::Value(value, data.ty), |constant| Self::Const(constant, data.ty))
    }

    /// The key of `slot`. A field that a subtype narrows has two names, and must have one key.
    pub(super) fn key(module: &Module, slot: Slot) -> Self {
        Self::Key(if let Slot::Field(field) = slot {
            Slot::Field(module.types.widest(field))
        } else {
            slot
        })
    }

    /// The term for a new heap.
    pub(super) fn heap(operator: Operator, operands: &[Id]) -> Self {
        Self::Apply(Apply::new(operator, operands, None))
    }

    /// Its type, if it is a value.
    #[inline]
    pub fn ty(&self) -> Option<Type> {
        match *self {
            Self::Apply(Apply { ty, .. }) => ty,
            Self::Const(_, ty) | Self::Value(_, ty) => Some(ty),
            _ => None,
        }
    }

    /// Its operator, unless it is a leaf.
    #[inline]
    pub fn operator(&self) -> Option<Operator> {
        if let Self::Apply(apply) = self { Some(apply.operator) } else { None }
    }

    /// Its value, if it is a constant other than [`Const::Undef`].
    #[inline]
    pub fn constant(&self) -> Option<Const> {
        match *self {
            Self::Const(constant, _) if constant != Const::Undef => Some(constant),
            _ => None,
        }
    }

    /// The type that it stands for in a cast or a test.
    pub fn as_type(&self) -> Option<Type> {
        if let Self::Type(ty) = *self { Some(ty) } else { None }
    }
}

impl Language for Node {
    type Discriminant = Option<Operator>;

    fn discriminant(&self) -> Option<Operator> {
        self.operator()
    }

    fn matches(&self, other: &Self) -> bool {
        match (self, other) {
            (Self::Apply(a), Self::Apply(b)) => {
                (a.operator, a.entity, a.run, a.len) == (b.operator, b.entity, b.run, b.len)
            }
            _ => self == other,
        }
    }

    #[inline]
    fn children(&self) -> &[Id] {
        if let Self::Apply(apply) = self { apply.operands() } else { &[] }
    }

    #[inline]
    fn children_mut(&mut self) -> &mut [Id] {
        if let Self::Apply(apply) = self {
            &mut apply.operands[..apply.len as usize]
        } else {
            &mut []
        }
    }
}

impl fmt::Display for Node {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match *self {
            Self::Apply(apply) => f.write_str(apply.operator.name()),
            Self::Const(constant, _) => constant.fmt(f),
            Self::Value(value, _) => value.fmt(f),
            Self::Site { object, .. } => write!(f, "site.{object}"),
            Self::Key(Slot::Field(field)) => field.fmt(f),
            Self::Key(Slot::Global(global)) => global.fmt(f),
            Self::Key(Slot::Cell(_)) => f.write_str("cell"),
            Self::Key(_) => f.write_str("length"),
            Self::Type(ty) => ty.referent().map_or(Ok(()), |heap| heap.fmt(f)),
            Self::Heap(number) => write!(f, "heap{number}"),
            Self::PrivateHeap | Self::Private(_) => f.write_str("private"),
            Self::Globals => f.write_str("globals"),
            Self::Access(number) => write!(f, "access{number}"),
        }
    }
}

/// The e-classes that a match looks at.
pub(super) trait Terms {
    fn nodes(&self, class: Id) -> &[Node];
    fn constant(&self, class: Id) -> Option<Const>;
    fn ty(&self, class: Id) -> Option<Type>;
    fn holds(&self, predicate: Predicate, classes: &[Id]) -> bool;

    fn bounds(&self, class: Id) -> Bounds;
    /// What a user's analysis says of `class`.
    fn own(&self, class: Id) -> u64;
    /// The class of the type or the field that rules call `name`.
    fn declared(&self, name: Symbol) -> Option<Id>;
}
