//! Makes each legacy `rethrow` name a clause around it, where the IR has it name a value.
//!
//! No local can hold what a legacy clause has caught. So a landing whose exception is needed later
//! becomes a *holder*: all that it dominates is written inside a `catch_all`, and the way there is
//! to `delegate` the exception to it. Where paths from several holders meet, each raises its
//! exception again for a new one. Afterwards no variable holds an exception.

use cranelift_entity::{EntitySet, SecondaryMap};
use rustc_hash::FxHashMap;

use super::select::{Unwritable, is_copy};
use crate::analysis::{Cfg, Dominators, Incoming, Liveness};
use crate::budgets::linear::LIVE_RANGES;
use crate::formats::wasm::origin::Origin;
use crate::ir::{Block, BlockData, Body, Catch, Const, Exit, Op, Terminator, Type, Value};

/// The holder of the exception in each variable.
type Held = Vec<(Value, Block)>;

/// Makes the operand of each `rethrow` the number of its holder, and leaves only holders marked as
/// `with_exception`. Returns whether `body`, which is reducible, had any such exception.
pub(super) fn resolve(body: &mut Body, cfg: &Cfg, origin: &Origin) -> Result<bool, Unwritable> {
    let Some(rethrow) = origin.rethrow.map(Op::Opaque) else { return Ok(false) };
    let caught = origin.types.caught();
    let mut landings = body.blocks.values().filter(|data| data.catch.is_some());
    if !landings.any(|data| data.params.last().is_some_and(|&last| body.ty(last) == caught)) {
        return Ok(false);
    }
    let fixed = fixed_holders(body, cfg, caught);
    let moves = |value: Value| body.ty(value) == caught && !fixed.contains_key(&value);
    let live = Liveness::compute_within(body, cfg, moves, LIVE_RANGES.of(body.size()));
    if !live.is_exact() {
        return Err(Unwritable::Rethrow);
    }
    let mut resolver = Resolver { body, cfg, caught, rethrow, fixed, at_end: SecondaryMap::new() };
    let mut at_headers = Vec::new();
    for &block in cfg.order() {
        let held = resolver.enter(block, live.live_in(block))?;
        if cfg.is_header(block) {
            at_headers.push((block, held.clone()));
        }
        resolver.pass_through(block, held, live.live_out(block))?;
    }
    for (header, held) in at_headers {
        for latch in cfg.predecessors(header).filter(|&from| cfg.is_retreating(from, header)) {
            if !held.iter().all(|entry| resolver.at_end[latch].contains(entry)) {
                return Err(Unwritable::Rethrow);
            }
        }
    }
    Ok(true)
}

/// The holder of each exception that is only ever raised again, and only where its one landing
/// dominates. Those need not be followed, of which nested clauses have many at once.
fn fixed_holders(body: &Body, cfg: &Cfg, caught: Type) -> FxHashMap<Value, Block> {
    let dominators = Dominators::compute(cfg);
    let (mut assignments, mut holders) = (body.value_table::<u32>(), FxHashMap::default());
    for &block in cfg.order() {
        let data = &body.blocks[block];
        data.defs().for_each(|value| assignments[value] += 1);
        if let Some(&last) = data.params.last()
            && body.ty(last) == caught
        {
            holders.insert(last, block);
        }
    }
    let mut is_raised = EntitySet::new();
    for &block in cfg.order() {
        for (op, args) in body.blocks[block].operations() {
            for &arg in args {
                is_raised.insert(arg);
                let is_held = |&holder: &Block| dominators.dominates(holder, block);
                if is_copy(op) || !holders.get(&arg).is_some_and(is_held) {
                    holders.remove(&arg);
                }
            }
        }
    }
    holders.retain(|&value, _| assignments[value] == 1 && is_raised.contains(value));
    holders
}

struct Resolver<'a> {
    body: &'a mut Body,
    cfg: &'a Cfg,
    caught: Type,
    rethrow: Op,
    fixed: FxHashMap<Value, Block>,
    at_end: SecondaryMap<Block, Held>,
}

fn holder_of(held: &Held, variable: Value) -> Option<Block> {
    held.iter().rfind(|&&(it, _)| it == variable).map(|&(_, holder)| holder)
}

impl Resolver<'_> {
    /// The holders of the `live` variables on the way into `block`.
    fn enter(&mut self, block: Block, live: &[Value]) -> Result<Held, Unwritable> {
        let is_forward = |edge: &&Incoming| !self.cfg.is_retreating(edge.from, block);
        let mut held = Held::new();
        let mut merged: Option<(Vec<Block>, Block)> = None;
        for &variable in live {
            let edges: Vec<Incoming> =
                self.cfg.incoming(block).iter().filter(is_forward).copied().collect();
            let sources = edges.iter().map(|edge| holder_of(&self.at_end[edge.from], variable));
            let sources: Vec<Block> = sources.collect::<Option<_>>().ok_or(Unwritable::Rethrow)?;
            let holder = match (&sources[..], &merged) {
                ([first, rest @ ..], _) if rest.iter().all(|other| other == first) => *first,
                (_, Some((earlier, holder))) if *earlier == sources => *holder,
                // Only one exception at a time can be on its way, and not to a landing.
                ([_, ..], None) if self.body.blocks[block].catch.is_none() => {
                    let holder = self.merge(block, &edges, &sources);
                    merged.insert((sources, holder)).1
                }
                _ => return Err(Unwritable::Rethrow),
            };
            held.push((variable, holder));
        }
        Ok(held)
    }

    /// Adds a holder before `join`, for which each of `edges` raises what its source holds.
    fn merge(&mut self, join: Block, edges: &[Incoming], sources: &[Block]) -> Block {
        let pos = self.body.blocks[join].term.pos;
        let holder = self.body.blocks.push(BlockData {
            catch: Some(Catch { tag: None, with_exception: true }),
            term: Terminator::jump(join, pos),
            ..BlockData::default()
        });
        for (edge, &source) in edges.iter().zip(sources) {
            let stub = self.body.split_edge(edge.from, edge.index as usize);
            let (operand, never) = (self.number(source), self.body.add_block(None));
            let edges = [never.into(), holder.into()];
            self.body.blocks[stub].term =
                Terminator::new(Exit::Try(self.rethrow), &[operand], edges, pos);
        }
        holder
    }

    fn number(&mut self, holder: Block) -> Value {
        self.body.constant(Type::I32, Const::I32(holder.as_u32() as i32))
    }

    /// Takes the variables that hold exceptions out of `block`.
    fn pass_through(
        &mut self,
        block: Block,
        mut held: Held,
        live_out: &[Value],
    ) -> Result<(), Unwritable> {
        let mut data = std::mem::take(&mut self.body.blocks[block]);
        let own = data.params.pop_if(|param| self.body.ty(*param) == self.caught);
        held.extend(own.map(|variable| (variable, block)));
        let mut is_needed = own.is_some_and(|variable| self.fixed.contains_key(&variable));
        let mut operands = |this: &mut Self, op: Option<Op>, args: &mut [Value], held: &Held| {
            for arg in args {
                if this.body.ty(*arg) == this.caught {
                    let holder = this.fixed.get(arg).copied().or_else(|| holder_of(held, *arg));
                    let holder = if op == Some(this.rethrow) { holder } else { None };
                    is_needed |= holder == Some(block);
                    *arg = this.number(holder.ok_or(Unwritable::Rethrow)?);
                }
            }
            Ok::<(), Unwritable>(())
        };
        for mut inst in std::mem::take(&mut data.insts) {
            match (inst.op, &inst.results[..]) {
                (Op::SameAs | Op::Const, &[to]) if self.body.ty(to) == self.caught => {
                    let holder = holder_of(&held, inst.args[0]);
                    held.retain(|&(variable, _)| variable != to);
                    held.extend(holder.map(|holder| (to, holder)));
                }
                _ => {
                    operands(self, Some(inst.op), &mut inst.args, &held)?;
                    data.insts.push(inst);
                }
            }
        }
        operands(self, data.term.op(), &mut data.term.args, &held)?;
        let still_held = |&variable: &Value| Some((variable, holder_of(&held, variable)?));
        self.at_end[block] = live_out.iter().filter_map(still_held).collect();
        is_needed |= self.at_end[block].iter().any(|&(_, holder)| holder == block);
        match &mut data.catch {
            Some(catch) if own.is_some() => catch.with_exception = is_needed,
            // A real `exnref` comes only from a `try_table`, which cannot be mixed with clauses.
            Some(Catch { with_exception: true, .. }) => return Err(Unwritable::Rethrow),
            _ => {}
        }
        self.body.blocks[block] = data;
        Ok(())
    }
}
