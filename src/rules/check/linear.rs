//! Linear memory as bytes. A key is any offset, so accesses under different keys may overlap.

use super::formula::{Formula, Id};
use super::memory::{Address, Heap, Memory, Space};
use super::smt::width;
use crate::ir::{Const, Prim, Type};

/// The number of the first byte that an access of `address` under `key` touches.
pub(super) fn place(f: &mut Formula, address: Id, key: Id) -> Id {
    let parts = [address, key].map(|it| match f.ty(it) {
        Type::I32 => f.prim(Prim::ExtendU, &[it]),
        _ => it,
    });
    f.prim(Prim::Add, &parts)
}

/// The addresses of the bytes of a `ty`, lowest first.
fn bytes(f: &mut Formula, start: Id, ty: Type) -> Vec<Address> {
    let object = f.constant(Const::I64(1));
    let byte = |offset: u32| {
        let key = f.with(Prim::Add, start, Const::I64(offset.into()));
        Address { space: Space::Bytes, object, key }
    };
    (0..width(ty) / 8).map(byte).collect()
}

pub(super) fn load(f: &mut Formula, memory: &mut Memory, heap: &Heap, place: Id, ty: Type) -> Id {
    let [mut bits, eight] = [0, 8].map(|number| f.constant(Const::I64(number)));
    for address in bytes(f, place, ty).into_iter().rev() {
        let byte = memory.read(f, heap, address);
        let (byte, higher) = (f.prim(Prim::ExtendU, &[byte]), f.prim(Prim::Shl, &[bits, eight]));
        bits = f.prim(Prim::Or, &[higher, byte]);
    }
    let steps: &[Prim] = match ty {
        Type::I32 => &[Prim::Wrap],
        Type::F32 => &[Prim::Wrap, Prim::BitsToF32],
        Type::F64 => &[Prim::BitsToF64],
        _ => &[],
    };
    steps.iter().fold(bits, |bits, &step| f.prim(step, &[bits]))
}

pub(super) fn store(f: &mut Formula, mut heap: Heap, place: Id, value: Id) -> Heap {
    let ty = f.ty(value);
    let steps: &[Prim] = match ty {
        Type::I32 => &[Prim::ExtendU],
        Type::F32 => &[Prim::F32ToBits, Prim::ExtendU],
        Type::F64 => &[Prim::F64ToBits],
        _ => &[],
    };
    let mut bits = steps.iter().fold(value, |bits, &step| f.prim(step, &[bits]));
    let [eight, mask] = [8, 0xff].map(|number| f.constant(Const::I64(number)));
    for address in bytes(f, place, ty) {
        let byte = f.prim(Prim::And, &[bits, mask]);
        heap.writes.push((address, f.prim(Prim::Wrap, &[byte])));
        bits = f.prim(Prim::ShrU, &[bits, eight]);
    }
    heap
}
