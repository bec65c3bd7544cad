//! Arithmetic: every scalar operator, on small and on boundary values.

use eggress::ir::{Const, Op, Prim, Type, Value};

use super::world::Names;
use super::writer::Writer;
use super::{ALL, EIR, Flavour, Statement};

pub const STATEMENTS: &[Statement] = &[
    (10, ALL, |w| w.compute()),
    (3, ALL, |w| w.print()),
    (2, ALL, |w| w.swap()),
    (2, EIR, |w| w.checked_arithmetic()),
    (2, EIR, |w| w.select()),
    (1, EIR, |w| w.declared_operator()),
];

pub const BOUNDARIES: &[i64] = &[
    0,
    1,
    -1,
    2,
    -2,
    4,
    8,
    31,
    32,
    63,
    64,
    127,
    128,
    255,
    256,
    300,
    -129,
    65535,
    65536,
    0xd800,
    i32::MAX as i64,
    i32::MIN as i64,
    1 << 32,
    1 << 53,
    i64::MAX,
    i64::MAX - 1,
    i64::MIN,
];
const FLOATS: &[f64] =
    &[0.0, -0.0, 1.0, -1.0, 2.0, 0.5, 0.1, 2.5, 3e9, 1e300, 5e-324, f64::INFINITY, f64::NAN];
const COMMON: &[Prim] = &[
    Prim::Add,
    Prim::Add,
    Prim::Sub,
    Prim::Mul,
    Prim::Div,
    Prim::And,
    Prim::Or,
    Prim::Xor,
    Prim::Not,
    Prim::Shl,
    Prim::Lt,
    Prim::Le,
    Prim::Eq,
    Prim::Ne,
];

impl Writer<'_> {
    fn literal(&mut self, ty: Type) -> Value {
        let int = if self.chance(25) { self.one_of(BOUNDARIES) } else { self.rng.i64(-2..8) };
        let constant = match ty {
            Type::Bool => Const::Bool(self.rng.bool()),
            Type::F32 => Const::f32(self.one_of(FLOATS) as f32),
            Type::F64 => Const::f64(self.one_of(FLOATS)),
            Type::Char => Const::Char(self.one_of(&['a', 'b', 'é', '\u{10ffff}'])),
            _ => Const::int(ty, int).unwrap(),
        };
        if self.module.target.may_create(constant) {
            self.constant(ty, constant)
        } else {
            self.literal(ty)
        }
    }

    /// A variable or a constant.
    pub fn scalar(&mut self, ty: Type) -> Value {
        match self.pick_variable(|variable| variable.ty == ty) {
            Some(variable) if self.chance(75) => variable.value,
            _ => self.literal(ty),
        }
    }

    /// An integer that is seldom known before the run.
    pub fn unknown(&mut self) -> Value {
        let is_main = self.this.role == super::Role::Main;
        match self.pick_variable(|variable| variable.ty == Type::I64) {
            _ if is_main && self.chance(50) => self.body.params[self.rng.usize(..2)],
            Some(variable) => variable.value,
            None => self.literal(Type::I64),
        }
    }

    /// An integer from 0 up to, but not including, `bound`.
    pub fn below(&mut self, bound: i64) -> Value {
        let x = self.unknown();
        if self.mix.flavour == Flavour::Bril {
            let (result, zero) = (self.variable(Type::I64), self.int(0));
            let bound = self.int(bound);
            let quotient = self.get(Prim::Div, &[x, bound]);
            let multiple = self.get(Prim::Mul, &[quotient, bound]);
            self.emit_into(Prim::Sub, &[x, multiple], &[result]);
            let negative = self.get(Prim::Lt, &[result, zero]);
            self.when(negative, |w| w.emit_into(Prim::Add, &[result, bound], &[result]));
            return result;
        }
        let is_mask = bound.count_ones() == 1 && self.chance(70);
        let (prim, operand) = if is_mask { (Prim::And, bound - 1) } else { (Prim::RemU, bound) };
        let operand = self.int(operand);
        self.get(prim, &[x, operand])
    }

    pub fn condition(&mut self) -> Value {
        match self.rng.u32(..10) {
            0..2 => match self.pick_variable(|variable| variable.ty == Type::Bool) {
                Some(variable) => variable.value,
                None => self.condition(),
            },
            2 if self.mix.flavour != Flavour::Bril => self.reference_test(),
            3 => self.expression(Type::Bool, 2),
            _ => {
                let prim = self.one_of(&[Prim::Lt, Prim::Gt, Prim::Le, Prim::Ge, Prim::Eq]);
                let (left, small) = (self.unknown(), self.rng.i64(0..4));
                let right = if self.chance(70) { self.int(small) } else { self.scalar(Type::I64) };
                self.get(prim, &[left, right])
            }
        }
    }

    fn expression(&mut self, ty: Type, depth: u32) -> Value {
        if depth == 0 {
            return self.scalar(ty);
        }
        for _ in 0..40 {
            let prims = if self.chance(50) { COMMON } else { Prim::ALL };
            let prim = self.one_of(prims);
            let scheme = prim.scheme();
            let domain = scheme.domain.scalars().filter(|ty| self.mix.scalars.contains(ty));
            let at = self.pick(domain).or(scheme.domain.scalars().next()).unwrap();
            if scheme.result.at(at) != ty || !self.has(prim, at) {
                continue;
            }
            let deeper = self.rng.u32(..depth);
            let mut args = vec![self.expression(at, deeper)];
            if scheme.arity == 2 {
                let deeper = self.rng.u32(..depth) / 2;
                args.push(if self.chance(12) { args[0] } else { self.expression(at, deeper) });
            }
            if !prim.can_trap() || self.dares() {
                return self.get(prim, &args);
            }
            if matches!(prim, Prim::Div | Prim::DivU | Prim::Rem | Prim::RemU | Prim::DivStrict) {
                return self.guarded_division(prim, args[0], args[1]);
            }
        }
        self.scalar(ty)
    }

    fn guarded_division(&mut self, prim: Prim, dividend: Value, divisor: Value) -> Value {
        let ty = self.body.ty(divisor);
        if self.chance(50) {
            let divisor = Const::int(ty, self.one_of(&[1, 2, 3, 4, 7, 8, -1, -4])).unwrap();
            let divisor = self.constant(ty, divisor);
            return self.get(prim, &[dividend, divisor]);
        }
        let (result, zero) = (self.copy(ty, dividend), self.constant(ty, Const::zero(ty)));
        let is_zero = self.get(Prim::Eq, &[divisor, zero]);
        self.either(is_zero, |_| {}, |w| w.emit_into(prim, &[dividend, divisor], &[result]));
        result
    }

    fn compute(&mut self) {
        let ty = self.one_of(&self.mix.scalars);
        let result = self.expression(ty, 3);
        if self.chance(92) {
            self.consume(result, false);
        }
    }

    fn print(&mut self) {
        let types: Vec<Type> =
            (0..self.rng.usize(1..3)).map(|_| self.one_of(&self.mix.scalars)).collect();
        let values: Vec<Value> = types.into_iter().map(|ty| self.scalar(ty)).collect();
        self.emit(Op::Print, &values);
    }

    fn swap(&mut self) {
        let Some(a) = self.pick_variable(|_| true) else { return };
        let b = self.pick_variable(|b| (b.ty, b.maybe_null) == (a.ty, a.maybe_null)).unwrap();
        let saved = self.copy(a.ty, a.value);
        self.assign(a.value, b.value);
        self.assign(b.value, saved);
    }

    fn checked_arithmetic(&mut self) {
        let prim = self.one_of(&[Prim::AddOvf, Prim::SubOvf, Prim::MulOvf]);
        let ty = if self.mix.scalars.contains(&Type::I32) { Type::I32 } else { Type::I64 };
        let args = [self.scalar(ty), self.scalar(ty)];
        let ([success, overflow], after) = (self.attempt(prim.into(), &args), self.block());
        self.at = overflow;
        self.statements();
        self.jump(after);
        self.at = success;
        self.consume(self.body.blocks[success].params[0], false);
        self.go_on_at(after);
    }

    fn select(&mut self) {
        let Some(variable) = self.pick_variable(|_| true) else { return };
        let condition = self.condition();
        let arms = [(); 2].map(|()| self.value(variable.ty, variable.maybe_null));
        let chosen = self.get(Op::Select, &[condition, arms[0], arms[1]]);
        self.assign(variable.value, chosen);
    }

    fn declared_operator(&mut self) {
        let result = match self.rng.u32(..3) {
            0 => self.get(self.module.outside("tick"), &[]),
            1 => {
                let operand = self.scalar(Type::I64);
                self.get(self.module.outside("scramble"), &[operand])
            }
            _ => {
                let object = self.reference(self.module.reference("Box").non_null(), false);
                self.get(self.module.outside("peek"), &[object])
            }
        };
        self.consume(result, false);
    }
}
