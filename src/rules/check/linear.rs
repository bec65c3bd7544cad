//! Linear memory as bytes. A key is any offset, so accesses under different keys may overlap.

use super::formula::{Formula, Id};
use super::memory::{Address, Heap, Memory, Space};
use super::smt::width;
use crate::ir::{Const, Prim, Type};

/// The addresses of the bytes of a `ty`, lowest first. Both `at` and `key` are `i64`s.
fn bytes(formula: &mut Formula, [at, key]: [Id; 2], ty: Type) -> Vec<Address> {
    let (object, start) = (formula.constant(Const::I64(1)), formula.prim(Prim::Add, &[at, key]));
    let byte = |offset: u32| {
        let offset = formula.constant(Const::I64(offset.into()));
        Address { space: Space::Bytes, object, key: formula.prim(Prim::Add, &[start, offset]) }
    };
    (0..width(ty) / 8).map(byte).collect()
}

pub(super) fn load(
    formula: &mut Formula,
    memory: &mut Memory,
    heap: &Heap,
    place: [Id; 2],
    ty: Type,
) -> Id {
    let [mut bits, eight] = [0, 8].map(|number| formula.constant(Const::I64(number)));
    for address in bytes(formula, place, ty).into_iter().rev() {
        let byte = memory.read(formula, heap, address);
        let (byte, higher) =
            (formula.prim(Prim::ExtendU, &[byte]), formula.prim(Prim::Shl, &[bits, eight]));
        bits = formula.prim(Prim::Or, &[higher, byte]);
    }
    let steps: &[Prim] = match ty {
        Type::I32 => &[Prim::Wrap],
        Type::F32 => &[Prim::Wrap, Prim::BitsToF32],
        Type::F64 => &[Prim::BitsToF64],
        _ => &[],
    };
    steps.iter().fold(bits, |bits, &step| formula.prim(step, &[bits]))
}

pub(super) fn store(formula: &mut Formula, mut heap: Heap, place: [Id; 2], value: Id) -> Heap {
    let ty = formula.ty(value);
    let steps: &[Prim] = match ty {
        Type::I32 => &[Prim::ExtendU],
        Type::F32 => &[Prim::F32ToBits, Prim::ExtendU],
        Type::F64 => &[Prim::F64ToBits],
        _ => &[],
    };
    let mut bits = steps.iter().fold(value, |bits, &step| formula.prim(step, &[bits]));
    let [eight, mask] = [8, 0xff].map(|number| formula.constant(Const::I64(number)));
    for address in bytes(formula, place, ty) {
        let byte = formula.prim(Prim::And, &[bits, mask]);
        heap.writes.push((address, formula.prim(Prim::Wrap, &[byte])));
        bits = formula.prim(Prim::ShrU, &[bits, eight]);
    }
    heap
}
