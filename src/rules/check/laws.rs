//! Laws of division and of overflowing products, in SMT-LIB.
//!
//! No solver gets through a 64-bit divider or a 128-bit multiplier bit by bit. So it is first asked
//! a looser question, in which each quotient and each overflow is an unknown that obeys these laws.
//! What is impossible there is impossible for the real operators. Any other answer means nothing.

use std::collections::BTreeSet;

use super::formula::{Formula, Id, Subformula, trap_code};
use super::smt::{Replacements, constant, name, width};
use crate::ir::{Prim, Trap};

/// The looser meaning of `formula`, if it has a term that the laws speak of.
pub(super) fn loosened(formula: &Formula) -> Option<Replacements> {
    let mut loose = Replacements::default();
    let mut products = BTreeSet::new();
    for (id, (term, ty)) in formula.terms.iter().enumerate() {
        match term {
            Subformula::TrapOf(Prim::MulOvf, factors) => {
                let factors = [factors[0], factors[1]];
                products.insert(factors);
                let [trap, none] = [Some(Trap::Overflow), None].map(|it| constant(trap_code(it)));
                loose.values.insert(id, format!("(ite {} {trap} {none})", overflow(factors)));
            }
            Subformula::Prim(prim, operands) if let Some(signed) = is_signed_division(*prim) => {
                let [a, b] = [operands[0], operands[1]];
                let quotient = format!("{}{a}_{b}", if signed { "s" } else { "u" });
                loose.unknowns.insert(quotient.clone(), format!("(_ BitVec {})", width(*ty)));
                if let (true, Subformula::Prim(Prim::Mul | Prim::MulOvf, factors)) =
                    (signed, &formula.terms[a].0)
                    && let Some(at) = factors.iter().position(|&factor| factor == b)
                {
                    let overflows = overflow([factors[0], factors[1]]);
                    products.insert([factors[0], factors[1]]);
                    let other = name(factors[1 - at]);
                    let law = factor_divides(&other, &name(b), &overflows, &quotient, width(*ty));
                    loose.laws.push(law);
                }
                let is_rest = matches!(prim, Prim::Rem | Prim::RemU);
                let value = if is_rest { rest(&name(a), &name(b), &quotient) } else { quotient };
                loose.values.insert(id, value);
            }
            _ => {}
        }
    }
    for [x, y] in products {
        let overflows = overflow([x, y]);
        loose.laws.push(small_product_fits(&name(x), &name(y), &overflows, width(formula.ty(x))));
        loose.unknowns.insert(overflows, "Bool".to_owned());
    }
    (!loose.values.is_empty()).then_some(loose)
}

/// Whether `prim` is signed, if it is a quotient or a remainder.
fn is_signed_division(prim: Prim) -> Option<bool> {
    match prim {
        Prim::Div | Prim::DivStrict | Prim::Rem => Some(true),
        Prim::DivU | Prim::RemU => Some(false),
        _ => None,
    }
}

/// The unknown that says whether the signed product of two terms overflows.
fn overflow([x, y]: [Id; 2]) -> String {
    format!("o{x}_{y}")
}

/// The remainder of `a` by `b`, signed or not as `quotient` is.
fn rest(a: &str, b: &str, quotient: &str) -> String {
    format!("(bvsub {a} (bvmul {quotient} {b}))")
}

/// Unless `x * y` overflows or `y` is zero, its signed `quotient` by `y` is `x`, exactly.
fn factor_divides(x: &str, y: &str, overflows: &str, quotient: &str, w: u32) -> String {
    let (product, zero) = (format!("(bvmul {x} {y})"), format!("(_ bv0 {w})"));
    let is_exact = format!("(= {} {zero})", rest(&product, y, quotient));
    let min = format!("(_ bv{} {w})", 1_u64 << (w - 1));
    let fits = format!("(not (and (= {product} {min}) (= {y} (bvnot {zero}))))");
    format!("(or {overflows} (= {y} {zero}) (and (= {quotient} {x}) {is_exact} {fits}))")
}

/// A product does not overflow if the sizes of its factors together have fewer than `w` bits.
fn small_product_fits(x: &str, y: &str, overflows: &str, w: u32) -> String {
    let has_bits = |it: &str, bits: u32| {
        let size = format!("(ite (bvslt {it} (_ bv0 {w})) (bvneg {it}) {it})");
        format!("(bvult {size} (_ bv{} {w}))", 1_u64 << bits)
    };
    let splits =
        (0..w).map(|bits| format!("(and {} {})", has_bits(x, bits), has_bits(y, w - 1 - bits)));
    format!("(not (and {overflows} (or {})))", splits.collect::<Vec<String>>().join(" "))
}

#[cfg(test)]
mod tests {
    use std::io::Write;
    use std::process::{Command, Stdio};

    use super::super::formula::bits_of;
    use super::super::sample::boundary;
    use super::*;
    use crate::ir::Type;

    /// All the laws, of the real operators on `x` and `y`.
    fn laws(w: u32) -> String {
        let wide = |it: &str| format!("((_ sign_extend {w}) {it})");
        let overflows =
            format!("(distinct {} (bvmul {} {}))", wide("(bvmul x y)"), wide("x"), wide("y"));
        format!(
            "(and (= (bvsrem x y) {}) (= (bvurem x y) {}) {} {})",
            rest("x", "y", "(bvsdiv x y)"),
            rest("x", "y", "(bvudiv x y)"),
            factor_divides("x", "y", &overflows, "(bvsdiv (bvmul x y) y)", w),
            small_product_fits("x", "y", &overflows, w),
        )
    }

    fn ask(script: &str) -> String {
        let mut command = Command::new("z3");
        command.arg("-in").stdin(Stdio::piped()).stdout(Stdio::piped());
        let mut z3 = command.spawn().unwrap();
        z3.stdin.take().unwrap().write_all(script.as_bytes()).unwrap();
        String::from_utf8(z3.wait_with_output().unwrap().stdout).unwrap()
    }

    #[test]
    #[ignore = "needs z3"]
    fn the_laws_hold_of_all_narrow_integers() {
        for w in 2..=8 {
            let unknowns =
                format!("(declare-const x (_ BitVec {w})) (declare-const y (_ BitVec {w}))");
            let script = format!("{unknowns} (assert (not {})) (check-sat)", laws(w));
            assert_eq!(ask(&script), "unsat\n", "{w} bits");
        }
    }

    #[test]
    #[ignore = "needs z3"]
    fn the_laws_hold_at_the_boundaries_of_the_real_widths() {
        for ty in [Type::I32, Type::I64] {
            let w = width(ty);
            let roots = [(1 << (w / 2)) - 1, (1 << (w / 2 - 1)) - 1, 1 << (w / 2 - 1)];
            let values: Vec<u64> = boundary(ty).into_iter().map(bits_of).chain(roots).collect();
            let mut script = format!(
                "(define-fun laws ((x (_ BitVec {w})) (y (_ BitVec {w}))) Bool {})",
                laws(w)
            );
            script += "(assert (not (and";
            for (x, y) in values.iter().flat_map(|x| values.iter().map(move |y| (x, y))) {
                script += &format!(" (laws (_ bv{x} {w}) (_ bv{y} {w}))");
            }
            assert_eq!(ask(&(script + "))) (check-sat)")), "unsat\n", "{w} bits");
        }
    }
}
