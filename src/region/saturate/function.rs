//! What a window needs to know about the function around it, and the edits that windows make.
//!
//! Edits are only recorded until every window is done, so positions stay valid throughout. Use
//! counts are kept up to date, so that no window drops a value that another has come to rely on.

use std::rc::Rc;

use cranelift_entity::SecondaryMap;
use rustc_hash::{FxHashMap, FxHashSet};
use smallvec::SmallVec;

use crate::analysis::definitions::Definitions;
use crate::analysis::{ControlFlow, Loop, possibly_undefined};
use crate::budgets::{Budgets, Level};
use crate::ir::{Block, Body, Inst, Module, Value};

/// How many of the blocks that use a constant are asked whether they provide it.
const MOST_PROVIDERS: usize = 16;

pub(super) struct Function {
    pub flow: Rc<ControlFlow>,
    /// Whether invariant operations may leave their loop.
    pub hoists: bool,
    pub definitions: Definitions,
    /// How often each variable is read.
    pub uses: SecondaryMap<Value, u32>,
    /// The values that are unassigned on some path. They must not be read any earlier than now.
    pub doubtful: FxHashSet<Value>,
    /// For a loop variable, its value in the next iteration.
    pub successors: FxHashMap<Value, Value>,
    /// How often each block has a constant as an operand.
    constants: FxHashMap<Value, SmallVec<[(Block, u32); 2]>>,
    /// The places of the instructions that go.
    removed: FxHashSet<(Block, usize)>,
    /// New instructions, each before the old one with this index.
    inserted: Vec<(Block, usize, Inst)>,
    aliases: FxHashMap<Value, Value>,
}

impl Function {
    pub fn new(body: &Body, flow: Rc<ControlFlow>, definitions: Definitions, hoists: bool) -> Self {
        let mut function = Self {
            flow,
            hoists,
            definitions,
            uses: body.value_table(),
            doubtful: possibly_undefined(body),
            successors: FxHashMap::default(),
            constants: FxHashMap::default(),
            removed: FxHashSet::default(),
            inserted: Vec::new(),
            aliases: FxHashMap::default(),
        };
        for (block, data) in &body.blocks {
            for &arg in data.insts.iter().flat_map(|inst| &inst.args).chain(&data.term.args) {
                function.count(body, block, arg, 1);
            }
            for edge in &data.term.edges {
                edge.args.iter().for_each(|&arg| function.uses[arg] += 1);
                let cfg = function.flow.cfg();
                if cfg.is_reachable(block) && cfg.is_retreating(block, edge.target) {
                    let params = body.blocks[edge.target].params.iter().copied();
                    function.successors.extend(params.zip(edge.args.iter().copied()));
                }
            }
        }
        function
    }

    /// The same, outside a run of the pipeline.
    pub fn alone(body: &Body, module: &Module) -> Self {
        let hoists = Budgets::new(Level::O2, module).for_speed;
        Self::new(body, ControlFlow::of(body).into(), Definitions::compute(body), hoists)
    }

    fn count(&mut self, body: &Body, block: Block, value: Value, change: i32) {
        if body.as_const(value).is_none() {
            self.uses[value] = self.uses[value].saturating_add_signed(change);
            return;
        }
        let blocks = self.constants.entry(value).or_default();
        if let Some((_, uses)) = blocks.iter_mut().find(|known| known.0 == block) {
            *uses = uses.saturating_add_signed(change);
        } else if blocks.len() < MOST_PROVIDERS && change > 0 {
            blocks.push((block, 1));
        }
    }

    /// Whether `constant` is made in `block` or above it even without `own` of its uses there.
    pub fn has_at_hand(&self, constant: Value, block: Block, own: u32) -> bool {
        self.constants.get(&constant).into_iter().flatten().any(|&(user, uses)| {
            uses > if user == block { own } else { 0 }
                && self.flow.cfg().is_reachable(user)
                && self.flow.dominators().dominates(user, block)
        })
    }

    /// The value that `value` has been replaced by, or itself.
    pub fn resolve(&self, mut value: Value) -> Value {
        while let Some(&next) = self.aliases.get(&value) {
            value = next;
        }
        value
    }

    /// The loop around `block` and the block before that loop, if that runs less often.
    pub fn way_out(&self, block: Block) -> Option<(Loop, Block)> {
        let (loops, dominators, frequencies) =
            (self.flow.loops(), self.flow.dominators(), self.flow.frequencies());
        let around = loops.innermost(block)?;
        let before = dominators.parent(loops.header(around))?;
        if frequencies.block(before) < frequencies.block(block) {
            Some((around, before))
        } else {
            None
        }
    }

    /// Whether `value` is surely assigned before `of` starts.
    pub fn is_invariant(&self, value: Value, of: Loop) -> bool {
        !self.doubtful.contains(&value)
            && self.definitions.block(value).is_none_or(|at| !self.flow.loops().contains(of, at))
    }

    /// Whether the instruction that defined `value` has gone. A new one may define it again.
    pub fn is_removed(&self, value: Value) -> bool {
        let place = self.definitions.block(value).zip(self.definitions.index(value));
        place.is_some_and(|(block, index)| self.is_removed_at(block, index))
    }

    pub fn is_removed_at(&self, block: Block, index: usize) -> bool {
        self.removed.contains(&(block, index))
    }

    pub fn remove(&mut self, body: &Body, block: Block, index: usize) {
        for &arg in &body.blocks[block].insts[index].args {
            self.count(body, block, self.resolve(arg), -1);
        }
        self.removed.insert((block, index));
    }

    pub fn insert(&mut self, body: &Body, block: Block, index: usize, inst: Inst) {
        inst.args.iter().for_each(|&arg| self.count(body, block, self.resolve(arg), 1));
        self.inserted.push((block, index, inst));
    }

    /// Makes whatever still reads `value` read `equal`.
    pub fn replace(&mut self, value: Value, equal: Value) {
        self.uses[equal] += self.uses[value];
        self.aliases.insert(value, equal);
    }

    pub fn has_replaced(&self) -> bool {
        !self.aliases.is_empty()
    }

    /// Makes the recorded edits, and says whether there were any.
    pub fn finish(mut self, body: &mut Body) -> bool {
        if self.removed.is_empty() {
            return false;
        }
        let mut inserted = std::mem::take(&mut self.inserted);
        inserted.sort_by_key(|&(block, index, _)| (block, index));
        let mut inserted = inserted.into_iter().peekable();
        for (block, data) in &mut body.blocks {
            let old = std::mem::take(&mut data.insts);
            data.insts.reserve(old.len());
            for (index, inst) in old.into_iter().map(Some).chain([None]).enumerate() {
                while let Some((.., new)) = inserted.next_if(|new| (new.0, new.1) == (block, index))
                {
                    data.insts.push(new);
                }
                if !self.removed.contains(&(block, index)) {
                    data.insts.extend(inst);
                }
            }
            data.uses_mut().for_each(|value| *value = self.resolve(*value));
        }
        true
    }
}
