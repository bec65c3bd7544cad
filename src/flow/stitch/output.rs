//! The body that a walk builds, and the block that it is adding to.
//!
//! A value can be used in the blocks that its own block dominates. The dominator tree is grown as
//! blocks are made. The input's tree would not do, since folding a branch makes more values
//! available: the arm that is left then dominates the old join.

use cranelift_entity::packed_option::PackedOption;
use cranelift_entity::{EntityRef, EntitySet, SecondaryMap};

use super::object::{Blueprint, Layout};
use super::versions::Address;
use crate::analysis::Ancestry;
use crate::ir::{
    Block, BlockData, Body, Const, Form, Inst, Module, Op, Pos, Symbol, Terminator, Type, Value,
    ValueData, Values,
};

/// An operator, with its first and last operand.
pub(super) type Definition = (Op, Value, Value);

/// How a value was computed, if it depends on its operands alone.
#[derive(Clone, Copy, Default)]
struct Computed {
    home: PackedOption<Block>,
    definition: Option<Definition>,
    /// The pointer that a chain of `ptradd`s started from.
    base: PackedOption<Value>,
}

pub(super) struct Output<'a> {
    module: &'a Module,
    body: Body,
    block: Block,
    dominators: Ancestry,
    /// For each block, the block of the input that it is laid out at.
    layout: Vec<Block>,
    computed: SecondaryMap<Value, Computed>,
    /// The names of virtual objects that have been assigned. One may be on several paths.
    assigned: EntitySet<Value>,
    needs_phis: bool,
}

impl<'a> Output<'a> {
    /// An entry block like that of `input`, and room for about as much as it holds.
    pub fn new(module: &'a Module, input: &Body) -> Self {
        let mut body = Body::default();
        body.values.reserve(input.values.len());
        body.blocks.reserve(input.blocks.len() * 3 / 2);
        let (block, computed) = (input.entry(), input.value_table());
        let (dominators, layout, assigned, needs_phis) = Default::default();
        let mut out =
            Self { module, body, block, dominators, layout, computed, assigned, needs_phis };
        out.add_block(input.blocks[block].blank_copy(), None, block);
        out
    }

    pub fn module(&self) -> &'a Module {
        self.module
    }

    pub fn body(&self) -> &Body {
        &self.body
    }

    /// The finished body, in the input's block order. It may need its phis placed.
    pub fn finish(mut self, params: Vec<Value>) -> Body {
        let mut order: Vec<Block> = self.body.blocks.keys().collect();
        order.sort_by_key(|block| self.layout[block.index()]);
        self.body.reorder(&order);
        self.body.params = params;
        self.body.form = if self.needs_phis { Form::Locals } else { Form::Ssa };
        self.body
    }

    pub fn block(&self) -> Block {
        self.block
    }

    /// Goes on in `block`, and returns the block that it was in.
    pub fn move_to(&mut self, block: Block) -> Block {
        std::mem::replace(&mut self.block, block)
    }

    /// Adds a block, to be laid out where the input has the block `at`.
    pub fn add_block(&mut self, data: BlockData, dominator: Option<Block>, at: Block) -> Block {
        let block = self.body.blocks.push(data);
        self.dominators.add(block, dominator);
        self.layout.push(at);
        block
    }

    pub fn set_params(&mut self, params: &[Value]) {
        self.body.blocks[self.block].params = params.to_vec();
    }

    pub fn end_block(&mut self, block: Block, term: Terminator) {
        self.body.blocks[block].term = term;
    }

    #[inline]
    pub fn dominates(&self, a: Block, b: Block) -> bool {
        let tree = &self.dominators;
        a == b || a.index() == 0 || (a < b && tree.raised(b, tree.depth(a)) == a)
    }

    /// The nearest block that dominates both.
    pub fn common(&self, a: Block, b: Block) -> Block {
        self.dominators.common(a, b)
    }

    /// Makes room for `count` instructions in an empty block. Most blocks hold one or two, and a
    /// vector that is left to grow starts with four.
    pub fn make_room(&mut self, count: usize) {
        let insts = &mut self.body.blocks[self.block].insts;
        if insts.is_empty() && count < 4 {
            insts.reserve_exact(count);
        }
    }

    pub fn push(&mut self, op: Op, args: Values, results: &[Value], safe: bool, pos: Pos) {
        let safe = safe || self.module().target.vouches_for(op);
        let inst = Inst { op, args, results: Values::from_slice(results), pos, safe };
        self.body.blocks[self.block].insts.push(inst);
    }

    /// Adds an instruction that assigns `name`, which other paths may assign too.
    pub fn assign(&mut self, name: Value, op: Op, args: Values, pos: Pos) {
        self.needs_phis |= !self.assigned.insert(name);
        self.push(op, args, &[name], matches!(op, Op::MallocArray(_)), pos);
    }

    pub fn add_value(&mut self, ty: Type, name: Option<Symbol>) -> Value {
        self.body.add_value(ty, name)
    }

    pub fn import(&mut self, data: ValueData) -> Value {
        self.body.import(data)
    }

    /// A variable for the result of `op` in this block. The instruction is still to be pushed.
    pub fn add_result(&mut self, op: Op, args: &[Value], ty: Type, name: Option<Symbol>) -> Value {
        let result = self.body.add_value(ty, name);
        let definition = args.first().zip(args.last()).map(|(&first, &last)| (op, first, last));
        let base = if op == Op::PtrAdd { Some(self.base(args[0])) } else { None };
        self.computed[result] = Computed { home: self.block.into(), definition, base: base.into() };
        result
    }

    /// A variable for the result of a load in this block.
    pub fn add_loaded(&mut self, ty: Type, name: Option<Symbol>) -> Value {
        let result = self.body.add_value(ty, name);
        self.computed[result].home = self.block.into();
        result
    }

    /// Gives the current block one more parameter, to which the jump of each block in `passed`
    /// passes its value.
    pub fn add_param(&mut self, data: ValueData, passed: &[(Block, Value)]) -> Value {
        let param = self.body.import(data);
        self.body.blocks[self.block].params.push(param);
        for &(from, value) in passed {
            self.body.blocks[from].term.edges[0].args.push(value);
        }
        param
    }

    /// The block that computes or loads `value`, if one does.
    pub fn home(&self, value: Value) -> Option<Block> {
        self.computed[value].home.expand()
    }

    /// Whether a computed or loaded value can be used here. Other values are only ever
    /// reached through the input's names for them, so they can.
    #[inline]
    pub fn is_available(&self, value: Value) -> bool {
        self.home(value).is_none_or(|home| self.dominates(home, self.block))
    }

    #[inline]
    pub fn definition(&self, value: Value) -> Option<Definition> {
        self.computed[value].definition
    }

    /// The pointer that `value` was computed from by offsets, or `value` itself.
    #[inline]
    pub fn base(&self, value: Value) -> Value {
        self.computed[value].base.expand().unwrap_or(value)
    }

    #[inline]
    pub fn ty(&self, value: Value) -> Type {
        self.body.ty(value)
    }

    #[inline]
    pub fn as_const(&self, value: Value) -> Option<Const> {
        self.body.as_const(value)
    }

    pub fn int(&self, value: Value) -> Option<i64> {
        self.as_const(value)?.as_int()
    }

    pub fn constant(&mut self, ty: Type, constant: Const) -> Value {
        self.body.constant(self.module.type_of(constant).unwrap_or(ty), constant)
    }

    pub fn int_constant(&mut self, ty: Type, value: i64) -> Value {
        self.body.constant(ty, Const::int(ty, value).unwrap_or(Const::Undef))
    }

    /// What zero-filled storage of `ty` holds.
    pub fn zero(&mut self, ty: Type) -> Value {
        self.body.constant(ty, Const::zero(ty))
    }

    /// Where part `index` of the object `name` is.
    pub fn address_in(&mut self, name: Value, shape: Blueprint, index: usize) -> Address {
        let slot = shape.slot(self.module, index);
        let index = if shape.layout == Layout::Struct {
            None
        } else {
            Some(self.index_constant(shape, index))
        };
        Address { slot, object: name.into(), index: index.into() }
    }

    /// The index or offset of part `index` of an object of `shape`.
    pub fn index_constant(&mut self, shape: Blueprint, index: usize) -> Value {
        let ty =
            if shape.layout == Layout::Cells { Type::I64 } else { self.module.target.index_type };
        self.int_constant(ty, index as i64)
    }
}
