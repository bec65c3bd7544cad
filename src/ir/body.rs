//! The code of one function: blocks of instructions over values.
//!
//! Constants are values with no defining instruction, usable anywhere. Blocks are laid out in the
//! order of their ids, and the first is the entry.

use std::sync::Arc;

use cranelift_entity::{EntityRef, PrimaryMap, SecondaryMap};
use rustc_hash::FxHashMap;
use smallvec::{SmallVec, smallvec};

use super::constant::Const;
use super::entities::{Block, Value, side_table};
use super::op::Op;
use super::types::Type;
use super::{Pos, Symbol};

/// A short list of values.
pub type Values = SmallVec<[Value; 4]>;

/// How often a variable may be assigned.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub enum Form {
    /// Any number of times. Block parameters are allowed too, and assign like instructions do.
    #[default]
    Locals,
    /// Once, at a point that dominates every use. No edge leads to the entry.
    Ssa,
}

/// A variable or a constant.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct ValueData {
    /// Its static type.
    pub ty: Type,
    /// The source variable that it is a version of. Printers make the names unique.
    pub name: Option<Symbol>,
    /// What it is, if it is a constant.
    pub constant: Option<Const>,
}

/// One operation.
#[derive(Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Inst {
    /// What it does.
    pub op: Op,
    /// Its operands.
    pub args: Values,
    /// The variables it assigns. Each may be of a supertype of what the operator gives.
    pub results: Values,
    /// Where it came from.
    pub pos: Pos,
    /// It is known not to trap *here*, which says nothing about any other place it is moved to.
    pub safe: bool,
}

impl Inst {
    /// The instruction `results = op args`.
    pub fn new(op: impl Into<Op>, args: &[Value], results: &[Value], pos: Pos) -> Self {
        let (args, results) = (Values::from_slice(args), Values::from_slice(results));
        Self { op: op.into(), args, results, pos, safe: false }
    }
}

/// `SmallVec` clones one element at a time, which takes twice as long.
impl Clone for Inst {
    fn clone(&self) -> Self {
        Self { safe: self.safe, ..Self::new(self.op, &self.args, &self.results, self.pos) }
    }
}

/// A way from one block to another. Arguments belong to edges, so two edges may share a target.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Edge {
    /// Where it leads.
    pub target: Block,
    /// The values for the target's parameters, assigned in parallel.
    pub args: Values,
}

impl Edge {
    /// The edge to `target` that passes `args`.
    pub fn new(target: Block, args: &[Value]) -> Self {
        Self { target, args: Values::from_slice(args) }
    }
}

impl From<Block> for Edge {
    fn from(target: Block) -> Self {
        Self { target, args: Values::new() }
    }
}

/// How a block ends.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Exit {
    /// Takes the one edge.
    Jump,
    /// Takes the first edge if the one operand is true, and otherwise the second.
    Branch,
    /// Takes the edge that the one integer operand numbers, or the last if there is no such edge.
    Switch,
    /// Returns the operands. A generator returns nothing, or one last value.
    Return,
    /// Raises the one operand, a reference, in the caller.
    Throw,
    /// Traps.
    #[default]
    Unreachable,
    /// Leaves the function, then makes this call and returns what it gives.
    TailCall(Op),
    /// Runs an operation that may raise or overflow. The first edge is for success, and the
    /// others are for failure.
    ///
    /// Each target is a *landing*: this edge is its only way in and has no arguments. The first
    /// landing's parameters receive the results. A failure landing has no parameter, or one for
    /// the exception. So results do not exist on a failure edge, and no pass has to know that.
    Try(Op),
}

/// The end of a block.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Terminator {
    /// Its kind.
    pub exit: Exit,
    /// Its own operands, without those of its edges.
    pub args: Values,
    /// Where it can go.
    pub edges: SmallVec<[Edge; 2]>,
    /// Where it came from.
    pub pos: Pos,
    /// It is a jump to the next block, or a return at the very end, that the format leaves
    /// unwritten and that therefore costs nothing. A mark anywhere else means nothing.
    pub implicit: bool,
    /// What the condition of a branch usually is, if the input says so.
    pub likely: Option<bool>,
    /// How often a profile says that each edge was taken. Of a `Try`: the first, and all others.
    pub(crate) taken: Option<Arc<[u64]>>,
}

impl Terminator {
    /// A terminator of any kind.
    pub fn new(
        exit: Exit,
        args: &[Value],
        edges: impl IntoIterator<Item = Edge>,
        pos: Pos,
    ) -> Self {
        Self {
            exit,
            args: Values::from_slice(args),
            edges: edges.into_iter().collect(),
            pos,
            implicit: false,
            likely: None,
            taken: None,
        }
    }

    /// A jump along `edge`.
    pub fn jump(edge: impl Into<Edge>, pos: Pos) -> Self {
        Self { exit: Exit::Jump, edges: smallvec![edge.into()], pos, ..Self::default() }
    }

    /// One that stands for this in a rebuilt body, and so keeps its position and its odds.
    pub(crate) fn rebuilt(&self, exit: Exit, args: &[Value], edges: SmallVec<[Edge; 2]>) -> Self {
        let (likely, taken) = (self.likely, self.taken.clone());
        Self { likely, taken, ..Self::new(exit, args, edges, self.pos) }
    }

    /// Swaps the two edges of a branch, with their odds.
    pub(crate) fn swap_edges(&mut self) {
        self.edges.swap(0, 1);
        self.likely = self.likely.map(|likely| !likely);
        self.taken = self.taken.as_ref().map(|taken| taken.iter().rev().copied().collect());
    }

    /// The operation that it runs, if it is a `Try` or a tail call.
    pub fn op(&self) -> Option<Op> {
        match self.exit {
            Exit::TailCall(op) | Exit::Try(op) => Some(op),
            _ => None,
        }
    }

    /// The target of each edge.
    pub fn successors(&self) -> impl DoubleEndedIterator<Item = Block> + ExactSizeIterator {
        self.edges.iter().map(|edge| edge.target)
    }

    /// Its operands and those of its edges.
    pub fn uses(&self) -> impl Iterator<Item = Value> {
        self.args.iter().chain(self.edges.iter().flat_map(|edge| &edge.args)).copied()
    }

    /// Its operands and those of its edges, to replace them.
    pub fn uses_mut(&mut self) -> impl Iterator<Item = &mut Value> {
        self.args.iter_mut().chain(self.edges.iter_mut().flat_map(|edge| &mut edge.args))
    }
}

/// Which exceptions a failure landing takes, in formats where exceptions have tags.
///
/// The landings of a `Try` are tried in order, and an exception that none takes leaves the
/// function. The parameters of such a landing are the tag's payload, and are never added to or
/// removed.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub struct Catch {
    /// The tag that it takes, or `None` for every exception. Two numbers may name one tag.
    pub tag: Option<u32>,
    /// One more parameter, after the payload, receives the exception itself.
    pub with_exception: bool,
}

/// A basic block.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct BlockData {
    /// Its label in the source. Printers make the names unique.
    pub name: Option<Symbol>,
    /// What it takes, if it is a failure landing for tagged exceptions.
    pub catch: Option<Catch>,
    /// The variables that incoming edges assign.
    pub params: Vec<Value>,
    /// Its instructions.
    pub insts: Vec<Inst>,
    /// Its end.
    pub term: Terminator,
}

impl BlockData {
    /// An empty block that stands for this one in a rebuilt body.
    pub(crate) fn blank_copy(&self) -> Self {
        Self { name: self.name, catch: self.catch, ..Self::default() }
    }

    /// Whether, as a failure landing, it takes every exception.
    pub(crate) fn catches_all(&self) -> bool {
        self.catch.is_none_or(|catch| catch.tag.is_none())
    }

    /// Every value that it reads.
    pub fn uses(&self) -> impl Iterator<Item = Value> {
        self.insts.iter().flat_map(|inst| &inst.args).copied().chain(self.term.uses())
    }

    /// Every value that it reads, to replace them.
    pub fn uses_mut(&mut self) -> impl Iterator<Item = &mut Value> {
        self.insts.iter_mut().flat_map(|inst| &mut inst.args).chain(self.term.uses_mut())
    }

    /// The operator and operands of each instruction, and of a `Try` or a tail call at its end.
    pub fn operations(&self) -> impl Iterator<Item = (Op, &[Value])> {
        let last = self.term.op().map(|op| (op, &self.term.args[..]));
        self.insts.iter().map(|inst| (inst.op, &inst.args[..])).chain(last)
    }

    /// The operator and position of each of those.
    pub(crate) fn placed_operators(&self) -> impl Iterator<Item = (Op, Pos)> {
        let last = self.term.op().map(|op| (op, self.term.pos));
        self.insts.iter().map(|inst| (inst.op, inst.pos)).chain(last)
    }

    /// Every variable that it assigns.
    pub fn defs(&self) -> impl Iterator<Item = Value> {
        self.params.iter().chain(self.insts.iter().flat_map(|inst| &inst.results)).copied()
    }
}

/// The code of a function.
#[derive(Clone, Debug, Default)]
pub struct Body {
    /// Whether it is in SSA form.
    pub form: Form,
    /// The variables that hold the arguments on entry.
    pub params: Vec<Value>,
    /// Its variables and constants. Some may be unused.
    pub values: PrimaryMap<Value, ValueData>,
    /// Its blocks, in layout order.
    pub blocks: PrimaryMap<Block, BlockData>,
    constants: FxHashMap<(Type, Const), Value>,
}

impl Body {
    /// The block where execution starts.
    pub fn entry(&self) -> Block {
        Block::new(0)
    }

    /// Adds a variable.
    pub fn add_value(&mut self, ty: Type, name: Option<Symbol>) -> Value {
        self.values.push(ValueData { ty, name, constant: None })
    }

    /// The value that is `constant` at type `ty`. Equal constants are one value.
    pub fn constant(&mut self, ty: Type, constant: Const) -> Value {
        let data = ValueData { ty, name: None, constant: Some(constant) };
        *self.constants.entry((ty, constant)).or_insert_with(|| self.values.push(data))
    }

    /// The value that is `constant` at type `ty`, if the body has one.
    pub(crate) fn find_constant(&self, ty: Type, constant: Const) -> Option<Value> {
        self.constants.get(&(ty, constant)).copied()
    }

    /// Adds a variable like `data`, or finds the constant that `data` describes.
    pub fn import(&mut self, data: ValueData) -> Value {
        match data.constant {
            Some(constant) => self.constant(data.ty, constant),
            None => self.values.push(data),
        }
    }

    /// Adds `block`, whose values are those of `from`. Each gets a new one, unless it is `renamed` already.
    pub(crate) fn import_block(
        &mut self,
        mut block: BlockData,
        from: &Self,
        renamed: &mut SecondaryMap<Value, Option<Value>>,
    ) {
        let mut rename = |value: &mut Value| {
            *value = *renamed[*value].get_or_insert_with(|| self.import(from.values[*value]));
        };
        block.uses_mut().for_each(&mut rename);
        block.params.iter_mut().for_each(&mut rename);
        block.insts.iter_mut().flat_map(|inst| &mut inst.results).for_each(&mut rename);
        block.term.implicit = false;
        self.blocks.push(block);
    }

    /// Adds an empty block at the end. It traps until it is given a terminator.
    pub fn add_block(&mut self, name: Option<Symbol>) -> Block {
        self.blocks.push(BlockData { name, ..BlockData::default() })
    }

    /// Adds an empty block before all others, as the entry. Returns the former entry's new id.
    pub(crate) fn add_entry(&mut self) -> Block {
        self.add_block(None);
        let mut order: Vec<Block> = self.blocks.keys().collect();
        order.rotate_right(1);
        self.reorder(&order);
        Block::new(1)
    }

    /// What messages call `value`.
    pub(crate) fn name_of(&self, value: Value) -> String {
        self.values[value].name.map_or(value.to_string(), |name| name.to_string())
    }

    /// The static type of `value`.
    #[inline]
    pub fn ty(&self, value: Value) -> Type {
        self.values[value].ty
    }

    /// The static types of `values`.
    pub fn types_of(&self, values: &[Value]) -> SmallVec<[Type; 4]> {
        let mut types = SmallVec::new();
        values.iter().for_each(|&value| types.push(self.ty(value)));
        types
    }

    /// What `value` is, if it is a constant.
    #[inline]
    pub fn as_const(&self, value: Value) -> Option<Const> {
        self.values[value].constant
    }

    /// What `value` is, if it is an integer constant.
    pub(crate) fn as_int(&self, value: Value) -> Option<i64> {
        self.as_const(value)?.as_int()
    }

    /// A side table with room for every value.
    pub(crate) fn value_table<T: Clone + Default>(&self) -> SecondaryMap<Value, T> {
        side_table(self.values.len())
    }

    /// How often each value is read.
    pub(crate) fn use_counts(&self) -> SecondaryMap<Value, u32> {
        let mut counts: SecondaryMap<Value, u32> = self.value_table();
        self.blocks.values().flat_map(BlockData::uses).for_each(|value| counts[value] += 1);
        counts
    }

    /// A side table with room for every block.
    pub(crate) fn block_table<T: Clone + Default>(&self) -> SecondaryMap<Block, T> {
        side_table(self.blocks.len())
    }

    /// Every instruction, in layout order.
    pub fn insts(&self) -> impl Iterator<Item = &Inst> {
        self.blocks.values().flat_map(|block| &block.insts)
    }

    /// Each parameter that an edge of `block` assigns, with its argument.
    pub(crate) fn passed_by(&self, block: &BlockData) -> impl Iterator<Item = (Value, Value)> {
        let params = |edge: &Edge| self.blocks[edge.target].params.iter().copied();
        block.term.edges.iter().flat_map(move |edge| params(edge).zip(edge.args.iter().copied()))
    }

    /// Whether the terminator of `block` goes unwritten, and so is not counted.
    #[inline]
    pub(crate) fn falls_through(&self, block: Block) -> bool {
        let (term, next) = (&self.blocks[block].term, block.index() + 1);
        match term.exit {
            Exit::Jump => term.implicit && term.edges[0].target.index() == next,
            Exit::Return => term.implicit && next == self.blocks.len(),
            _ => false,
        }
    }

    /// The number of instructions and terminators, not counting implicit ones.
    pub fn size(&self) -> usize {
        self.blocks
            .values()
            .map(|block| block.insts.len() + usize::from(!block.term.implicit))
            .sum()
    }

    /// Gives back the room that its lists have grown into. A module is mostly bodies at rest, and
    /// that room would double its size.
    pub(crate) fn compact(&mut self) {
        self.blocks.values_mut().for_each(|block| compact(&mut block.insts));
        let mut blocks: Vec<BlockData> = std::mem::take(&mut self.blocks).into();
        let mut values: Vec<ValueData> = std::mem::take(&mut self.values).into();
        compact(&mut blocks);
        compact(&mut values);
        (self.blocks, self.values) = (blocks.into(), values.into());
    }

    /// Puts a new block on edge `index` of `from`, which must not be a `Try`, and returns it.
    pub fn split_edge(&mut self, from: Block, index: usize) -> Block {
        let middle = self.add_block(None);
        let term = &mut self.blocks[from].term;
        let edge = std::mem::replace(&mut term.edges[index], middle.into());
        self.blocks[middle].term = Terminator::jump(edge, term.pos);
        middle
    }

    /// Moves the instructions of `block` from `index` on, and its terminator, to a new block that it
    /// then jumps to. Returns the new block.
    pub fn split_block(&mut self, block: Block, index: usize) -> Block {
        let rest = self.add_block(None);
        let data = &mut self.blocks[block];
        let (insts, jump) = (data.insts.split_off(index), Terminator::jump(rest, data.term.pos));
        let term = std::mem::replace(&mut data.term, jump);
        self.blocks[rest] = BlockData { insts, term, ..BlockData::default() };
        rest
    }

    /// Renumbers the blocks to lie in `order`, and drops the others, to which no kept edge may lead.
    pub fn reorder(&mut self, order: &[Block]) {
        if order.iter().copied().eq(self.blocks.keys()) {
            return;
        }
        // In place, since the blocks of a large body are much of the peak memory.
        let mut places = vec![None; self.blocks.len()];
        order.iter().enumerate().for_each(|(at, old)| places[old.index()] = Some(Block::new(at)));
        let mut blocks: Vec<BlockData> = std::mem::take(&mut self.blocks).into();
        let mut is_kept = places.iter().map(Option::is_some);
        blocks.retain(|_| is_kept.next() == Some(true));
        for edge in blocks.iter_mut().flat_map(|block| &mut block.term.edges) {
            edge.target =
                places.get(edge.target.index()).copied().flatten().unwrap_or(Block::new(0));
        }
        places.retain(Option::is_some);
        for at in 0..blocks.len() {
            while let Some(to) = places[at].map(Block::index).filter(|&to| to != at) {
                blocks.swap(at, to);
                places.swap(at, to);
            }
        }
        // Shrinking copies, which is not worth it for a few blocks.
        blocks.shrink_to(2 * order.len().max(128));
        self.blocks = blocks.into();
    }
}

/// Moves `list` to where it just fits. Asked to shrink it, an allocator may leave it where it is.
fn compact<T>(list: &mut Vec<T>) {
    // A huge list would be there twice, and the pages that it never touched cost nothing.
    let is_huge = size_of_val(&list[..]) > 1 << 22;
    if list.capacity() > list.len() + list.len() / 4 && !is_huge {
        let mut tight = Vec::with_capacity(list.len());
        tight.append(list);
        *list = tight;
    }
}
