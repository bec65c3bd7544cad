//! Looks for a counterexample by evaluation: first on small values, then on boundary and random
//! ones. The samples are the same on every run.

use fastrand::Rng;

use super::claim::Claim;
use super::formula::{bits_of, from_bits};
use crate::ir::{Const, Type};

/// The values of `ty` at which operators change their behaviour, the plainest first.
pub(super) fn boundary(ty: Type) -> Vec<Const> {
    let special = [0.0, 1.0, -0.0, -1.0, f64::NAN, f64::INFINITY];
    let floats = special.into_iter().chain([0.5, 2.5, -1.5, 0.1, 3e9, -3e9, 1e19, -1e19, 1e300]);
    match ty {
        Type::Bool => vec![Const::Bool(false), Const::Bool(true)],
        Type::Char => ['a', '\0', 'b', '\u{d7ff}', '\u{e000}', char::MAX].map(Const::Char).to_vec(),
        Type::F32 => {
            let odd = [1, 0x7f7f_ffff, 0xff80_0000, 0xffc0_0001, 0x7f80_0001].map(Const::F32);
            floats.map(|x| Const::f32(x as f32)).chain(odd).collect()
        }
        Type::F64 => {
            let odd = [1, f64::MAX.to_bits(), 0xfff << 52, 0xfff8 << 48 | 1, 0x7ff << 52 | 1];
            floats.map(Const::f64).chain(odd.map(Const::F64)).collect()
        }
        _ => {
            let (min, max) =
                if ty == Type::I32 { (-1 << 31, (1 << 31) - 1) } else { (i64::MIN, i64::MAX) };
            let near = [0, 1, -1, 2, min, max, -2, 3, min + 1, max - 1];
            let far =
                [-5, 4, 31, 32, 63, 64, 128, 0xd800, 0x11_0000, 1 << 31, (1 << 32) - 1, 1 << 32];
            near.into_iter().chain(far).map(|value| from_bits(ty, value as u64)).collect()
        }
    }
}

/// Evaluates `claim` on `count` inputs, with the values in `hints` before any others. Gives how
/// many it applied to, or else inputs on which it is wrong.
pub(super) fn sample(claim: &Claim, count: usize, hints: &[Const]) -> Result<usize, Vec<Const>> {
    let formula = &claim.formula;
    let pool = |ty: Type| -> Vec<Const> {
        let own = (0..formula.terms.len()).filter(|&id| formula.ty(id) == ty);
        let own = own.filter_map(|id| formula.as_const(id)).map(bits_of);
        let around = own.flat_map(|bits| [bits, bits.wrapping_add(1), bits.wrapping_sub(1)]);
        let hints = hints.iter().copied().filter(|hint| hint.scalar_type() == Some(ty));
        hints.chain(boundary(ty)).chain(around.map(|bits| from_bits(ty, bits))).collect()
    };
    let types: Vec<Type> = formula.inputs.iter().map(|&id| formula.ty(id)).collect();
    let pools: Vec<Vec<Const>> = types.iter().map(|&ty| pool(ty)).collect();
    let mut rng = Rng::with_seed(0);
    let (mut inputs, mut values) = (Vec::new(), Vec::new());
    let mut applied = 0;
    for round in 0..count {
        inputs.clear();
        for (pool, &ty) in pools.iter().zip(&types) {
            let peer: Option<Const> = rng.choice(&inputs).copied();
            inputs.push(match rng.u8(..8) {
                _ if round < count / 2 => pool[rng.usize(..pool.len().min(2 + round / 8))],
                0 if let Some(peer) = peer.filter(|peer| peer.scalar_type() == Some(ty)) => peer,
                1 => from_bits(ty, (1_u64 << rng.u32(..64)).wrapping_sub(rng.u64(..2))),
                2 | 3 => from_bits(ty, (rng.i64(..) >> rng.u32(..64)) as u64),
                4 | 5 => from_bits(ty, rng.u64(..)),
                _ => pool[rng.usize(..pool.len())],
            });
        }
        formula.evaluate(&inputs, &mut values);
        if values[claim.wrong] == Const::Bool(true) {
            return Err(inputs);
        }
        applied += usize::from(values[claim.applies] == Const::Bool(true));
    }
    Ok(applied)
}
