//! Linear memory as bytes. A key is any offset, so accesses under different keys may overlap.

use super::formula::{Formula, Id};
use super::memory::{Address, Heap, Memory, Space};
use super::smt::width;
use crate::ir::{Const, Prim, Type};

/// The number of the first byte that an access of `address` under `key` touches.
pub(super) fn place(formula: &mut Formula, address: Id, key: Id) -> Id {
    let parts = [address, key].map(|it| match formula.ty(it) {
        Type::I32 => formula.prim(Prim::ExtendU, &[it]),
        _ => it,
    });
    formula.prim(Prim::Add, &parts)
}

/// The addresses of the bytes of a `ty`, lowest first.
fn bytes(formula: &mut Formula, start: Id, ty: Type) -> Vec<Address> {
    let object = formula.constant(Const::I64(1));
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
    place: Id,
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

pub(super) fn store(formula: &mut Formula, mut heap: Heap, place: Id, value: Id) -> Heap {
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
