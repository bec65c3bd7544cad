//! Formulas over scalars, which both the sampler and the solver understand.
//!
//! A formula is a list of terms in which each refers only to earlier ones, and equal terms are one.

use rustc_hash::FxHashMap;
use smallvec::SmallVec;

use crate::ir::{Const, Prim, Trap, Type};
use crate::rules::function::UserFunction;

/// An index into [`Formula::terms`].
pub(super) type Id = usize;

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(super) enum Subformula {
    /// The unknown with this index in [`Formula::inputs`].
    Input(usize),
    Const(Const),
    /// The operator's result. It is unspecified where the operator traps.
    Prim(Prim, Vec<Id>),
    /// The [`trap_code`] of the operator on these operands.
    TrapOf(Prim, Vec<Id>),
    Select(Id, Id, Id),
    /// The function with this index in [`Formula::functions`].
    Call(usize, Vec<Id>),
}

const TRAPS: [Trap; 7] = [
    Trap::DivisionByZero,
    Trap::Overflow,
    Trap::NotACharacter,
    Trap::OutOfBounds,
    Trap::FailedCast,
    Trap::Undefined,
    Trap::Null,
];

/// A trap as an `i32`, where 0 is none. [`Trap::Undefined`] stands for the fault of using `undef`.
pub(super) fn trap_code(trap: Option<Trap>) -> Const {
    Const::I32(TRAPS.iter().position(|&known| Some(known) == trap).map_or(0, |at| at as i32 + 1))
}

pub(super) fn trap_of_code(code: Const) -> Option<Trap> {
    TRAPS.into_iter().find(|&trap| trap_code(Some(trap)) == code)
}

/// The bits of a scalar constant, zero-extended.
pub(super) fn bits_of(constant: Const) -> u64 {
    match constant {
        Const::Bool(value) => value.into(),
        Const::I32(value) => (value as u32).into(),
        Const::I64(value) => value as u64,
        Const::F32(bits) => bits.into(),
        Const::F64(bits) => bits,
        Const::Char(value) => value.into(),
        _ => 0,
    }
}

/// The constant of a scalar type that has the low `bits`.
pub(super) fn from_bits(ty: Type, bits: u64) -> Const {
    match ty {
        Type::Bool => Const::Bool(bits & 1 == 1),
        Type::I32 => Const::I32(bits as i32),
        Type::F32 => Const::F32(bits as u32),
        Type::F64 => Const::F64(bits),
        Type::Char => Const::Char(char::from_u32(bits as u32 & 0x1f_ffff).unwrap_or(char::MAX)),
        _ => Const::I64(bits as i64),
    }
}

/// The scalar type that stands for `ty`. Whatever is no scalar is a 64-bit name, and null is 0.
pub(super) fn carrier(ty: Type) -> Type {
    Const::zero(ty).scalar_type().unwrap_or(Type::I64)
}

#[derive(Clone, Default)]
pub(super) struct Formula {
    pub terms: Vec<(Subformula, Type)>,
    pub inputs: Vec<Id>,
    pub functions: Vec<UserFunction>,
    known: FxHashMap<Subformula, Id>,
}

impl Formula {
    fn add(&mut self, term: Subformula, ty: Type) -> Id {
        *self.known.entry(term).or_insert_with_key(|term| {
            self.terms.push((term.clone(), ty));
            self.terms.len() - 1
        })
    }

    pub fn ty(&self, id: Id) -> Type {
        self.terms[id].1
    }

    pub fn as_const(&self, id: Id) -> Option<Const> {
        if let Subformula::Const(constant) = self.terms[id].0 { Some(constant) } else { None }
    }

    pub fn input(&mut self, ty: Type) -> Id {
        let id = self.add(Subformula::Input(self.inputs.len()), carrier(ty));
        self.inputs.push(id);
        id
    }

    pub fn constant(&mut self, constant: Const) -> Id {
        let ty = constant.scalar_type().unwrap_or(Type::I64);
        self.add(Subformula::Const(from_bits(ty, bits_of(constant))), ty)
    }

    /// The constant of type `ty` that has the low `bits`.
    pub fn number(&mut self, ty: Type, bits: u64) -> Id {
        self.constant(from_bits(ty, bits))
    }

    pub fn prim(&mut self, prim: Prim, operands: &[Id]) -> Id {
        let ty = prim.scheme().result.at(self.ty(operands[0]));
        self.add(Subformula::Prim(prim, ordered(prim, operands)), ty)
    }

    /// `prim` on `a` and the constant `b`.
    pub fn with(&mut self, prim: Prim, a: Id, b: Const) -> Id {
        let b = self.constant(b);
        self.prim(prim, &[a, b])
    }

    pub fn trap_of(&mut self, prim: Prim, operands: &[Id]) -> Id {
        if !prim.can_trap() {
            return self.constant(trap_code(None));
        }
        self.add(Subformula::TrapOf(prim, ordered(prim, operands)), Type::I32)
    }

    pub fn call(&mut self, function: &UserFunction, operands: Vec<Id>) -> Id {
        let index = self.functions.iter().position(|f| f == function).unwrap_or_else(|| {
            self.functions.push(function.clone());
            self.functions.len() - 1
        });
        self.add(Subformula::Call(index, operands), carrier(function.result))
    }

    pub fn select(&mut self, condition: Id, yes: Id, no: Id) -> Id {
        match self.as_const(condition) {
            Some(Const::Bool(false)) => no,
            Some(_) => yes,
            None if yes == no => yes,
            None => self.select_as_written(condition, yes, no),
        }
    }

    /// A selection that stays one, even between equal arms.
    pub fn select_as_written(&mut self, condition: Id, yes: Id, no: Id) -> Id {
        self.add(Subformula::Select(condition, yes, no), self.ty(yes))
    }

    pub fn not(&mut self, a: Id) -> Id {
        match self.as_const(a) {
            Some(Const::Bool(value)) => self.constant(Const::Bool(!value)),
            _ => self.prim(Prim::Not, &[a]),
        }
    }

    pub fn and(&mut self, a: Id, b: Id) -> Id {
        let no = self.constant(Const::Bool(false));
        self.select(a, b, no)
    }

    pub fn or(&mut self, a: Id, b: Id) -> Id {
        let yes = self.constant(Const::Bool(true));
        self.select(a, yes, b)
    }

    /// Whether `a` and `b` have the same bits.
    pub fn same(&mut self, a: Id, b: Id) -> Id {
        if a == b {
            return self.constant(Const::Bool(true));
        }
        let bits = [a, b].map(|id| match self.ty(id) {
            Type::F32 => self.prim(Prim::F32ToBits, &[id]),
            Type::F64 => self.prim(Prim::F64ToBits, &[id]),
            _ => id,
        });
        self.prim(Prim::Eq, &bits)
    }

    pub fn is_zero(&mut self, a: Id) -> Id {
        let zero = self.constant(Const::zero(self.ty(a)));
        self.same(a, zero)
    }

    /// Fills `values` with the value of every term, by the interpreter's meaning of each operator.
    pub fn evaluate(&self, inputs: &[Const], values: &mut Vec<Const>) {
        values.clear();
        for (term, ty) in &self.terms {
            let of = |ids: &[Id]| ids.iter().map(|&id| values[id]).collect::<SmallVec<[_; 2]>>();
            let value = match term {
                Subformula::Input(index) => Some(inputs[*index]),
                Subformula::Const(constant) => Some(*constant),
                Subformula::Prim(prim, ids) => prim.eval(&of(ids)).ok(),
                Subformula::TrapOf(prim, ids) => Some(trap_code(prim.eval(&of(ids)).err())),
                &Subformula::Select(condition, yes, no) => {
                    Some(values[if values[condition] == Const::Bool(true) { yes } else { no }])
                }
                Subformula::Call(index, ids) => self.functions[*index].call(&of(ids)),
            };
            values.push(value.unwrap_or(Const::zero(*ty)));
        }
    }
}

fn ordered(prim: Prim, operands: &[Id]) -> Vec<Id> {
    let mut operands = operands.to_vec();
    if prim.is_commutative() {
        operands.sort_unstable();
    }
    operands
}
