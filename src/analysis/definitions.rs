//! Where each value of an SSA body is defined.

use cranelift_entity::SecondaryMap;

use crate::ir::{Block, Body, Inst, Value};

#[derive(Clone, Copy, Debug, Default)]
enum Definition {
    /// A constant, or a parameter of the function.
    #[default]
    Outside,
    Param(Block, u32),
    Inst(Block, u32),
}

/// The definition of each value. Adding or moving an instruction outdates it.
#[derive(Clone, Debug)]
pub(crate) struct Definitions(SecondaryMap<Value, Definition>);

impl Definitions {
    /// The definitions in `body`.
    pub(crate) fn compute(body: &Body) -> Self {
        let mut places = body.value_table();
        for (block, data) in &body.blocks {
            for (place, &param) in data.params.iter().enumerate() {
                places[param] = Definition::Param(block, place as u32);
            }
            for (index, inst) in data.insts.iter().enumerate() {
                let definition = Definition::Inst(block, index as u32);
                inst.results.iter().for_each(|&result| places[result] = definition);
            }
        }
        Self(places)
    }

    /// The block that defines `value`. Constants and the function's parameters have none.
    pub(crate) fn block(&self, value: Value) -> Option<Block> {
        match self.0[value] {
            Definition::Outside => None,
            Definition::Param(block, _) | Definition::Inst(block, _) => Some(block),
        }
    }

    /// The place in its block of the instruction that defines `value`, if one does.
    pub(crate) fn index(&self, value: Value) -> Option<usize> {
        if let Definition::Inst(_, index) = self.0[value] { Some(index as usize) } else { None }
    }

    /// The place of `value` among the parameters of `block`, if it is one.
    pub(crate) fn place(&self, block: Block, value: Value) -> Option<usize> {
        match self.0[value] {
            Definition::Param(own, place) if own == block => Some(place as usize),
            _ => None,
        }
    }

    /// The instruction that defines `value`, if one does.
    pub(crate) fn inst<'a>(&self, body: &'a Body, value: Value) -> Option<&'a Inst> {
        Some(&body.blocks[self.block(value)?].insts[self.index(value)?])
    }

    /// The same, to change it.
    pub(crate) fn inst_mut<'a>(&self, body: &'a mut Body, value: Value) -> Option<&'a mut Inst> {
        Some(&mut body.blocks[self.block(value)?].insts[self.index(value)?])
    }
}
