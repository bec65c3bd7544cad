//! A plain checker for coalescing, which shares no logic with it and knows nothing of live ranges.
//!
//! Each operand of the result makes a claim: this local holds that SSA value here. A claim is
//! followed backwards through copies and along every edge, where a parameter turns into its
//! argument, until the instruction that defines the value confirms it or another write refutes it.

use cranelift_entity::packed_option::PackedOption;
use cranelift_entity::{EntityRef, SecondaryMap};
use rustc_hash::{FxHashMap, FxHashSet};

use crate::analysis::{Cfg, Incoming};
use crate::ir::{Block, BlockData, Body, Const, Exit, Inst, Op, Value};

/// A way in which coalescing has changed what a function does.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum CoalesceError {
    /// More than copies and names differ.
    #[error("coalescing changed the operations or edges of {0}")]
    Changed(Block),
    /// A local may hold something else where it stands for a value.
    #[error("after coalescing, {local} may not hold {wanted} in {block}")]
    #[non_exhaustive]
    Clobbered {
        /// The local.
        local: Value,
        /// The SSA value, or the constant.
        wanted: String,
        /// The block in which the search for it failed.
        block: Block,
    },
}

/// Checks that `after`, which [`coalesce`](super::coalesce) made from the SSA body `before`, gives
/// every operation the operands that it had, and never copies an unassigned local.
pub fn check_coalescing(before: &Body, after: &Body) -> Result<(), CoalesceError> {
    let mut checker = Checker {
        before,
        after,
        cfg: Cfg::compute(after),
        meanings: SecondaryMap::new(),
        params: FxHashMap::default(),
        writes: FxHashMap::default(),
        claims: Vec::new(),
        seen: FxHashSet::default(),
    };
    checker.read_ssa();
    if before.params.len() != after.params.len() {
        return Err(CoalesceError::Changed(after.entry()));
    }
    checker.define(after.entry(), 0, &after.params, &before.params);
    for block in checker.cfg.order().to_vec() {
        checker.match_block(block).ok_or(CoalesceError::Changed(block))?;
    }
    while let Some(claim) = checker.claims.pop() {
        checker.follow(claim)?;
    }
    Ok(())
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
enum Wanted {
    Variable(Value),
    Constant(Const),
    /// Any value, so long as the local is assigned.
    Something,
}

/// `local` holds `wanted` just before `step` of `block`. Step 0 assigns the parameters.
#[derive(Clone, Copy)]
struct Claim {
    local: Value,
    wanted: Wanted,
    block: Block,
    step: usize,
}

#[derive(Clone, Copy)]
enum Write {
    /// A copy of this local or constant.
    Copy(Value),
    /// The definition of this SSA value.
    Defines(Value),
}

struct Checker<'a> {
    before: &'a Body,
    after: &'a Body,
    cfg: Cfg,
    /// What each SSA copy is a copy of, in the end.
    meanings: SecondaryMap<Value, PackedOption<Value>>,
    /// The block and place of each SSA parameter.
    params: FxHashMap<Value, (Block, usize)>,
    /// The steps at which a block writes a local, in order.
    writes: FxHashMap<(Block, Value), Vec<(usize, Write)>>,
    claims: Vec<Claim>,
    seen: FxHashSet<(Block, Value, Wanted)>,
}

fn is_copy(inst: &Inst) -> bool {
    matches!(inst.op, Op::SameAs | Op::Const)
}

impl Checker<'_> {
    fn read_ssa(&mut self) {
        for &block in Cfg::compute(self.before).order() {
            let BlockData { params, insts, .. } = &self.before.blocks[block];
            self.params.extend(params.iter().enumerate().map(|(at, &param)| (param, (block, at))));
            for inst in insts.iter().filter(|inst| is_copy(inst)) {
                let source = self.meanings[inst.args[0]].expand().unwrap_or(inst.args[0]);
                inst.results.iter().for_each(|&copy| self.meanings[copy] = source.into());
            }
        }
    }

    fn meaning(&self, value: Value) -> Wanted {
        let source = self.meanings[value].expand().unwrap_or(value);
        self.before.as_const(source).map_or(Wanted::Variable(source), Wanted::Constant)
    }

    fn define(&mut self, block: Block, step: usize, locals: &[Value], values: &[Value]) {
        for (&local, &value) in locals.iter().zip(values) {
            self.writes.entry((block, local)).or_default().push((step, Write::Defines(value)));
        }
    }

    fn claim(&mut self, block: Block, step: usize, locals: &[Value], values: &[Value]) {
        for (&local, &value) in locals.iter().zip(values) {
            self.claims.push(Claim { local, wanted: self.meaning(value), block, step });
        }
    }

    fn is_new(&self, block: Block) -> bool {
        block.index() >= self.before.blocks.len()
    }

    /// Pairs the operations of `block` with those that it had, and notes its claims and writes.
    fn match_block(&mut self, block: Block) -> Option<()> {
        let new = &self.after.blocks[block];
        let old = self.before.blocks.get(block);
        if !new.params.is_empty() {
            let old = &old.filter(|old| old.params.len() == new.params.len())?.params;
            let from = self.cfg.predecessors(block).next()?;
            if !matches!(self.after.blocks[from].term.exit, Exit::Try(_)) {
                return None;
            }
            self.define(block, 0, &new.params, old);
        }
        let mut operations = old.iter().flat_map(|old| &old.insts).filter(|inst| !is_copy(inst));
        for (step, inst) in (1..).zip(&new.insts) {
            if is_copy(inst) {
                let (local, &to) = (inst.args[0], inst.results.first()?);
                self.claims.push(Claim { local, wanted: Wanted::Something, block, step });
                self.writes.entry((block, to)).or_default().push((step, Write::Copy(local)));
                continue;
            }
            let outline = |inst: &Inst| (inst.op, inst.args.len(), inst.results.len());
            let was = operations.next().filter(|was| outline(was) == outline(inst))?;
            self.claim(block, step, &inst.args, &was.args);
            self.define(block, step, &inst.results, &was.results);
        }
        let intact = match old {
            None => new.term.exit == Exit::Jump && self.cfg.incoming(block).len() == 1,
            Some(old) => {
                self.claim(block, new.insts.len() + 1, &new.term.args, &old.term.args);
                let targets = new.term.successors().map(|to| match self.is_new(to) {
                    true => self.after.blocks[to].term.successors().next(),
                    false => Some(to),
                });
                (new.term.exit, new.term.args.len()) == (old.term.exit, old.term.args.len())
                    && targets.eq(old.term.successors().map(Some))
            }
        };
        if intact && operations.next().is_none() { Some(()) } else { None }
    }

    /// Confirms `claim`, refutes it, or replaces it by claims about earlier points.
    fn follow(&mut self, claim: Claim) -> Result<(), CoalesceError> {
        let Claim { local, wanted, block, step } = claim;
        let confirmed_by = |found: Wanted| match wanted {
            Wanted::Something => Ok(()),
            _ if wanted == found => Ok(()),
            _ => Err(refuted(claim)),
        };
        if wanted == Wanted::Constant(Const::Undef) {
            return Ok(());
        }
        if let Some(constant) = self.after.as_const(local) {
            // The constant may be what a parameter receives on the one way in.
            return match self.param_of(block, wanted) {
                Some(at) => self.ask_predecessors(claim, Some(at)),
                None => confirmed_by(Wanted::Constant(constant)),
            };
        }
        let writes: &[(usize, Write)] = self.writes.get(&(block, local)).map_or(&[], Vec::as_slice);
        match writes[..writes.partition_point(|&(at, _)| at < step)].last() {
            Some(&(_, Write::Defines(value))) => confirmed_by(Wanted::Variable(value)),
            Some(&(step, Write::Copy(local))) => {
                self.claims.push(Claim { local, step, ..claim });
                Ok(())
            }
            None => self.ask_predecessors(claim, self.param_of(block, wanted)),
        }
    }

    fn param_of(&self, block: Block, wanted: Wanted) -> Option<usize> {
        let Wanted::Variable(value) = wanted else { return None };
        self.params.get(&value).filter(|&&(home, _)| home == block).map(|&(_, at)| at)
    }

    fn ask_predecessors(
        &mut self,
        claim: Claim,
        param: Option<usize>,
    ) -> Result<(), CoalesceError> {
        if claim.block == self.after.entry() {
            return Err(refuted(claim));
        }
        if !self.seen.insert((claim.block, claim.local, claim.wanted)) {
            return Ok(());
        }
        for &edge in self.cfg.incoming(claim.block) {
            let mut wanted = claim.wanted;
            if let Some(at) = param {
                let Incoming { from, index } =
                    if self.is_new(edge.from) { self.cfg.incoming(edge.from)[0] } else { edge };
                let args = &self.before.blocks[from].term.edges[index as usize].args;
                wanted = self.meaning(*args.get(at).ok_or_else(|| refuted(claim))?);
            }
            self.claims.push(Claim { wanted, block: edge.from, step: usize::MAX, ..claim });
        }
        Ok(())
    }
}

fn refuted(Claim { local, wanted, block, .. }: Claim) -> CoalesceError {
    let wanted = match wanted {
        Wanted::Variable(value) => value.to_string(),
        Wanted::Constant(constant) => format!("{constant:?}"),
        Wanted::Something => "anything".to_owned(),
    };
    CoalesceError::Clobbered { local, wanted, block }
}
