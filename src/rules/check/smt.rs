//! A formula in SMT-LIB. Every value is a bit vector, so that floats keep their exact bits.
//!
//! Terms and functions are named by number: no text from a rule reaches the solver.

use std::collections::BTreeMap;

use super::formula::{Formula, Id, Subformula, bits_of, trap_code};
use crate::ir::{Const, Prim, Trap, Type};

/// Other meanings for some terms of a formula.
#[derive(Default)]
pub(super) struct Replacements {
    /// The sort of each new unknown, by its name.
    pub unknowns: BTreeMap<String, String>,
    pub values: BTreeMap<Id, String>,
    /// What is true of the unknowns and the terms.
    pub laws: Vec<String>,
}

pub(super) fn width(ty: Type) -> u32 {
    match ty {
        Type::Bool => 1,
        Type::I32 | Type::F32 | Type::Char => 32,
        _ => 64,
    }
}

fn sort(ty: Type) -> String {
    format!("(_ BitVec {})", width(ty))
}

pub(super) fn constant(constant: Const) -> String {
    format!("(_ bv{} {})", bits_of(constant), constant.scalar_type().map_or(64, width))
}

pub(super) fn name(id: Id) -> String {
    format!("t{id}")
}

/// Commands that assert `goal`, with the inputs in `fixed` set to constants.
pub(super) fn assertion(
    formula: &Formula,
    goal: Id,
    fixed: &[(Id, Const)],
    replacements: &Replacements,
) -> String {
    let unknowns = replacements.unknowns.iter();
    let mut commands: Vec<String> =
        unknowns.map(|(it, sort)| format!("(declare-const {it} {sort})")).collect();
    for (index, function) in formula.functions.iter().enumerate() {
        let params: Vec<String> = function.params.iter().map(|&ty| sort(ty)).collect();
        let (params, result) = (params.join(" "), sort(function.result));
        commands.push(format!("(declare-fun f{index} ({params}) {result})"));
    }
    let mut lets = Vec::new();
    for (id, (term, ty)) in formula.terms.iter().enumerate() {
        let own = name(id);
        let value = match term {
            _ if let Some(value) = replacements.values.get(&id) => value.clone(),
            Subformula::Input(_) => {
                commands.push(format!("(declare-const {own} {})", sort(*ty)));
                if *ty == Type::Char {
                    commands.push(format!("(assert {})", is_character(&own, 32)));
                }
                let Some(&(_, value)) = fixed.iter().find(|input| input.0 == id) else { continue };
                commands.push(format!("(assert (= {own} {}))", constant(value)));
                constant(value)
            }
            Subformula::Const(value) => constant(*value),
            Subformula::Prim(prim, ids) => Operands::of(formula, ids).result(*prim),
            Subformula::TrapOf(prim, ids) => Operands::of(formula, ids).trap(*prim),
            Subformula::Select(condition, yes, no) => {
                format!("(ite (= t{condition} #b1) t{yes} t{no})")
            }
            Subformula::Call(index, ids) if ids.is_empty() => format!("f{index}"),
            Subformula::Call(index, ids) => {
                let names: Vec<String> = ids.iter().copied().map(name).collect();
                format!("(f{index} {})", names.join(" "))
            }
        };
        lets.push(format!("(let (({own} {value}))"));
    }
    let closing = ")".repeat(lets.len());
    let (lets, laws) = (lets.join("\n"), replacements.laws.join("\n"));
    commands.push(format!("(assert {lets} (and (= t{goal} #b1) {laws}){closing})"));
    commands.join("\n")
}

fn is_character(x: &str, w: u32) -> String {
    let below = |limit: u32| format!("(bvult {x} (_ bv{limit} {w}))");
    format!("(and {} (or {} (not {})))", below(0x11_0000), below(0xd800), below(0xe000))
}

fn float_format(ty: Type) -> &'static str {
    if ty == Type::F32 { "(_ to_fp 8 24)" } else { "(_ to_fp 11 53)" }
}

/// The bits of the float `x`, with the canonical NaN for any NaN.
fn float_bits(ty: Type, x: &str) -> String {
    let nan = if ty == Type::F32 { "#x7fc00000" } else { "#x7ff8000000000000" };
    format!("(let ((x {x})) (ite (fp.isNaN x) {nan} (fp.to_ieee_bv x)))")
}

/// The operands of one operator. A single one is both `a` and `b`.
struct Operands {
    a: String,
    b: String,
    ty: Type,
}

impl Operands {
    fn of(formula: &Formula, ids: &[Id]) -> Self {
        Self { a: name(ids[0]), b: name(ids[ids.len() - 1]), ty: formula.ty(ids[0]) }
    }

    fn number(&self, value: u64) -> String {
        format!("(_ bv{value} {})", width(self.ty))
    }

    fn result(&self, prim: Prim) -> String {
        use Prim::*;
        let Self { a, b, ty } = self;
        let w = width(*ty);
        let to_fp = float_format(*ty);
        let (fa, fb) = (format!("({to_fp} {a})"), format!("({to_fp} {b})"));
        let (sign, mask) = (self.number(1 << (w - 1)), self.number((w - 1).into()));

        let ints = |op: &str| format!("({op} {a} {b})");
        let test = |op: &str, a: &str, b: &str| format!("(ite ({op} {a} {b}) #b1 #b0)");
        let shift = |op: &str, by: &str| format!("({op} {a} (bvand {by} {mask}))");
        let rotate = |out: &str, back: &str| {
            format!("(bvor {} {})", shift(out, b), shift(back, &format!("(bvneg {b})")))
        };
        let low =
            |bits: u32| format!("((_ sign_extend {}) ((_ extract {} 0) {a}))", w - bits, bits - 1);
        let bit = |at: u32| format!("((_ extract {at} {at}) {a})");
        // The count of zeros before the first one, reading the bits in the order of `place`.
        let zeros = |place: &dyn Fn(u32) -> u32| {
            (0..w).rev().fold(self.number(w.into()), |rest, count| {
                format!("(ite (= {} #b1) {} {rest})", bit(place(count)), self.number(count.into()))
            })
        };
        let floats = |op: &str| float_bits(*ty, &format!("({op} RNE {fa} {fb})"));
        let round = |mode: &str| float_bits(*ty, &format!("(fp.roundToIntegral {mode} {fa})"));
        // Equal floats differ at most in the sign of zero, which `tie` settles.
        let extreme = |wins: &str, tie: &str| {
            let nan = float_bits(*ty, &format!("(ite (fp.isNaN {fa}) {fa} {fb})"));
            let ordered = format!("(ite ({wins} {fa} {fb}) {a} {nan})");
            format!("(ite (fp.eq {fa} {fb}) {} {ordered})", ints(tie))
        };
        let saturate = |bits: u32| {
            let limit: u64 = 1 << (bits - 1);
            let bound = format!("({to_fp} RNE {limit}.0)");
            let (min, max) =
                (format!("(_ bv{limit} {bits})"), format!("(_ bv{} {bits})", limit - 1));
            format!(
                "(ite (fp.isNaN {fa}) (_ bv0 {bits}) (ite (fp.geq {fa} {bound}) {max} \
                 (ite (fp.leq {fa} (fp.neg {bound})) {min} ((_ fp.to_sbv {bits}) RTZ {fa}))))"
            )
        };
        let convert =
            |to: Type, x: &str| float_bits(to, &format!("({} RNE {x})", float_format(to)));

        match prim {
            Add | AddOvf => ints("bvadd"),
            Sub | SubOvf => ints("bvsub"),
            Mul | MulOvf => ints("bvmul"),
            Div | DivStrict => ints("bvsdiv"),
            DivU => ints("bvudiv"),
            Rem => ints("bvsrem"),
            RemU => ints("bvurem"),
            Neg => format!("(bvneg {a})"),
            Abs => format!("(ite (bvslt {a} {}) (bvneg {a}) {a})", self.number(0)),
            And => ints("bvand"),
            Or => ints("bvor"),
            Xor => ints("bvxor"),
            Not => format!("(bvnot {a})"),
            Shl => shift("bvshl", b),
            Shr => shift("bvashr", b),
            ShrU => shift("bvlshr", b),
            Rotl => rotate("bvshl", "bvlshr"),
            Rotr => rotate("bvlshr", "bvshl"),
            Clz => zeros(&|count| w - 1 - count),
            Ctz => zeros(&|count| count),
            Popcnt => {
                let bits = (0..w).map(|at| format!(" ((_ zero_extend 6) {})", bit(at)));
                format!("((_ zero_extend {}) (bvadd{}))", w - 7, bits.collect::<String>())
            }
            Eq => test("=", a, b),
            Ne => test("distinct", a, b),
            Lt => test("bvslt", a, b),
            Le => test("bvsle", a, b),
            Gt => test("bvsgt", a, b),
            Ge => test("bvsge", a, b),
            LtU => test("bvult", a, b),
            LeU => test("bvule", a, b),
            GtU => test("bvugt", a, b),
            GeU => test("bvuge", a, b),
            Fadd => floats("fp.add"),
            Fsub => float_bits(*ty, &format!("(fp.add RNE {fa} ({to_fp} (bvxor {b} {sign})))")),
            Fmul => floats("fp.mul"),
            Fdiv => floats("fp.div"),
            Fmin => extreme("fp.lt", "bvor"),
            Fmax => extreme("fp.gt", "bvand"),
            Fsqrt => float_bits(*ty, &format!("(fp.sqrt RNE {fa})")),
            Fceil => round("RTP"),
            Ffloor => round("RTN"),
            Ftrunc => round("RTZ"),
            Fnearest => round("RNE"),
            Fneg => format!("(bvxor {a} {sign})"),
            Fabs => format!("(bvand {a} (bvnot {sign}))"),
            Fcopysign => format!("(bvor (bvand {a} (bvnot {sign})) (bvand {b} {sign}))"),
            Feq => test("fp.eq", &fa, &fb),
            Fne => format!("(bvnot {})", test("fp.eq", &fa, &fb)),
            Flt => test("fp.lt", &fa, &fb),
            Fle => test("fp.leq", &fa, &fb),
            Fgt => test("fp.gt", &fa, &fb),
            Fge => test("fp.geq", &fa, &fb),
            Extend8 => low(8),
            Extend16 => low(16),
            Extend32 => low(32),
            Extend => format!("((_ sign_extend 32) {a})"),
            ExtendU | CharToInt => format!("((_ zero_extend 32) {a})"),
            Wrap | IntToChar => format!("((_ extract 31 0) {a})"),
            BoolToI32 => format!("((_ zero_extend 31) {a})"),
            ToF32 => convert(Type::F32, a),
            ToF64 => convert(Type::F64, a),
            ToI32 => saturate(32),
            ToI64 => saturate(64),
            Promote => convert(Type::F64, &fa),
            Demote => convert(Type::F32, &fa),
            CheckIndex | F32ToBits | F64ToBits | BitsToF32 | BitsToF64 => a.clone(),
        }
    }

    fn trap(&self, prim: Prim) -> String {
        use Prim::*;
        let Self { a, b, ty } = self;
        let w = width(*ty);
        let by_zero = (format!("(= {b} {})", self.number(0)), Trap::DivisionByZero);
        let overflow = |op: &str, more: u32| {
            let wide = |x: &str| format!("((_ sign_extend {more}) {x})");
            let narrow = wide(&format!("({op} {a} {b})"));
            (format!("(distinct {narrow} ({op} {} {}))", wide(a), wide(b)), Trap::Overflow)
        };
        let causes = match prim {
            Div | DivU | Rem | RemU => vec![by_zero],
            DivStrict => {
                let (min, one) = (self.number(1 << (w - 1)), self.number(1));
                let overflows = format!("(and (= {a} {min}) (= {b} (bvneg {one})))");
                vec![by_zero, (overflows, Trap::Overflow)]
            }
            AddOvf => vec![overflow("bvadd", 1)],
            SubOvf => vec![overflow("bvsub", 1)],
            MulOvf => vec![overflow("bvmul", w)],
            CheckIndex => vec![(format!("(bvuge {a} {b})"), Trap::OutOfBounds)],
            IntToChar => vec![(format!("(not {})", is_character(a, w)), Trap::NotACharacter)],
            _ => Vec::new(),
        };
        causes.iter().rfold(constant(trap_code(None)), |rest, (cause, trap)| {
            format!("(ite {cause} {} {rest})", constant(trap_code(Some(*trap))))
        })
    }
}
