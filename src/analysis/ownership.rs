//! Which counted references a generator owns at each `yield`, and which it only borrows.
//!
//! Closing a generator has to release what its code would have released later. The code does not
//! say what that is, so this follows how many references each variable stands for. Where the
//! answer at a `yield` depends on the path, that is an error and never a guess.

use std::collections::{BTreeMap, BTreeSet};

use cranelift_entity::SecondaryMap;
use rustc_hash::{FxHashMap, FxHashSet};

use super::{Cfg, Liveness};
use crate::diagnostic::Diagnostic;
use crate::ir::{Block, BlockData, Body, Edge, Effects, Exit, Func, Inst, Module, Op, Slot, Value};

/// The counted variables at one `yield`.
#[derive(Clone, Debug, Default)]
pub(crate) struct Suspension {
    /// Each variable, as many times as it stands for a reference.
    pub owned: Vec<Value>,
    /// The variables that are needed later, and stand for none.
    pub borrowed: Vec<Value>,
}

/// A block, and the index of an instruction or one past the last for the terminator.
type Point = (Block, usize);

/// How many instructions before a store the load of the old value is looked for.
const LOOK_BACK: usize = 32;

/// The [`Suspension`] of each reachable `yield` of a body.
#[derive(Clone, Debug, Default)]
pub(crate) struct Ownership(FxHashMap<Point, Suspension>);

impl Ownership {
    /// It is empty unless `func` is a generator that has counted variables and lists no holds.
    pub fn infer(module: &Module, func: Func, body: &Body) -> Result<Self, Diagnostic> {
        let is_counted = |value: Value| module.types.is_counted(body.ty(value));
        let inferred = module.funcs[func].generator && !module.funcs[func].explicit;
        if !inferred || !body.values.keys().any(is_counted) {
            return Ok(Self::default());
        }
        let cfg = Cfg::compute(body);
        let liveness = Liveness::compute_for(body, &cfg, is_counted);
        let yields = module.generator_types(func);
        let yields_counted = yields.is_some_and(|(ty, _)| module.types.is_counted(ty));
        let attempt = |far_moves: bool| {
            let mut flow = Flow {
                module,
                body,
                liveness: &liveness,
                yields_counted,
                moves: FxHashSet::default(),
                needed: FxHashMap::default(),
                at_yields: BTreeMap::new(),
            };
            cfg.order().iter().for_each(|&block| flow.survey(block, far_moves));
            flow.solve(&cfg);
            let found =
                flow.at_yields.iter().map(|(&at, state)| Ok((at, flow.suspension(at, state)?)));
            found.collect::<Result<_, Diagnostic>>().map(Self)
        };
        // An endless generator never releases some variables, so their last copy may only borrow.
        attempt(true).or_else(|fault| attempt(false).or(Err(fault)))
    }

    /// What holds at the `yield` that is operation `index` of `block`.
    pub fn at(&self, block: Block, index: usize) -> Option<&Suspension> {
        self.0.get(&(block, index))
    }
}

/// What one variable stands for.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Share {
    /// It is null or prebuilt, so any number of references is as good as another.
    Immortal,
    /// None, but it is a copy of this variable, and can give up that one's.
    Alias(Value),
    /// This many references. Below zero, it has given away one that it has yet to take.
    Count(i32),
    /// The paths disagree.
    Unclear,
}

impl Share {
    const NOTHING: Self = Self::Count(0);

    fn join(self, other: Self) -> Self {
        match (self, other) {
            (Self::Immortal, share) | (share, Self::Immortal) => share,
            _ if self == other => self,
            (Self::Alias(_) | Self::NOTHING, Self::Alias(_) | Self::NOTHING) => Self::NOTHING,
            _ => Self::Unclear,
        }
    }

    fn matters(self) -> bool {
        !matches!(self, Self::Immortal | Self::Alias(_) | Self::NOTHING)
    }
}

#[derive(Clone, Debug, Default, PartialEq, Eq)]
struct State {
    /// Variables that are left out stand for nothing.
    shares: BTreeMap<Value, Share>,
    /// A variable that was assigned while it still stood for a reference.
    lost: Option<Value>,
}

impl State {
    fn get(&self, variable: Value) -> Share {
        self.shares.get(&variable).copied().unwrap_or(Share::NOTHING)
    }

    fn set(&mut self, variable: Value, share: Share) {
        if share == Share::NOTHING {
            self.shares.remove(&variable);
        } else {
            self.shares.insert(variable, share);
        }
    }

    fn add(&mut self, variable: Value, change: i32) {
        match self.get(variable) {
            Share::Alias(source) if change < 0 => self.add(source, change),
            Share::Alias(_) => self.set(variable, Share::Count(change)),
            Share::Count(count) => self.set(variable, Share::Count(count + change)),
            Share::Immortal | Share::Unclear => {}
        }
    }

    /// Takes what `variable` stands for away from it, and leaves `heir` to its aliases.
    fn take(&mut self, variable: Value, heir: Share) -> Share {
        let aliases = self.shares.values_mut().filter(|share| **share == Share::Alias(variable));
        aliases.for_each(|share| *share = heir);
        self.shares.remove(&variable).unwrap_or(Share::NOTHING)
    }

    /// What the variable stood for before passes to a copy of it, if there is one.
    fn assign(&mut self, variable: Value, share: Share) {
        let is_alias =
            |(&other, &it): (&Value, &Share)| (it == Share::Alias(variable)).then_some(other);
        let heir = self.shares.iter().find_map(is_alias);
        let old = self.take(variable, heir.map_or(Share::NOTHING, Share::Alias));
        match heir {
            Some(heir) => self.set(heir, old),
            None if old.matters() => self.lost = self.lost.or(Some(variable)),
            None => {}
        }
        self.set(variable, share);
    }

    fn join(&self, other: &Self) -> Self {
        let mut joined = Self { shares: BTreeMap::new(), lost: self.lost.or(other.lost) };
        for &variable in self.shares.keys().chain(other.shares.keys()) {
            joined.set(variable, self.get(variable).join(other.get(variable)));
        }
        joined
    }
}

struct Flow<'a> {
    module: &'a Module,
    body: &'a Body,
    liveness: &'a Liveness,
    yields_counted: bool,
    /// The copies whose source is not read again.
    moves: FxHashSet<Point>,
    /// The counted variables that are live across each `yield`.
    needed: FxHashMap<Point, Vec<Value>>,
    at_yields: BTreeMap<Point, State>,
}

fn is_copy(op: Op) -> bool {
    matches!(op, Op::Const | Op::SameAs | Op::CastPointer(_) | Op::CheckedCast(_))
}

impl Flow<'_> {
    fn is_tracked(&self, value: Value) -> bool {
        self.module.types.is_counted(self.body.ty(value)) && self.body.as_const(value).is_none()
    }

    /// Without `far_moves`, only a source that `block` assigns passes its references on.
    fn survey(&mut self, block: Block, far_moves: bool) {
        let local: FxHashSet<Value> = self.body.blocks[block].defs().collect();
        let may_move = |source: &Value| far_moves || local.contains(source);
        let BlockData { insts, term, .. } = &self.body.blocks[block];
        let mut live: BTreeSet<Value> = self.liveness.live_out(block).iter().copied().collect();
        if term.exit == Exit::Try(Op::Yield) {
            self.needed.insert((block, insts.len()), live.iter().copied().collect());
        }
        live.extend(term.args.iter().filter(|&&arg| self.is_tracked(arg)));
        for (index, inst) in insts.iter().enumerate().rev() {
            inst.results.iter().for_each(|result| _ = live.remove(result));
            if inst.op == Op::Yield {
                self.needed.insert((block, index), live.iter().copied().collect());
            } else if is_copy(inst.op) && !live.contains(&inst.args[0]) && may_move(&inst.args[0]) {
                self.moves.insert((block, index));
            }
            live.extend(inst.args.iter().filter(|&&arg| self.is_tracked(arg)));
        }
    }

    fn solve(&mut self, cfg: &Cfg) {
        let body = self.body;
        let mut start = State::default();
        let params = body.params.iter().filter(|&&param| self.is_tracked(param));
        params.for_each(|&param| start.add(param, 1));
        let mut on_entry = SecondaryMap::new();
        on_entry[body.entry()] = Some(start);
        let mut pending = BTreeSet::from([0]);
        while let Some(block) = pending.pop_first().map(|rank| cfg.order()[rank as usize]) {
            let mut state = on_entry[block].clone().unwrap_or_default();
            let BlockData { insts, term, .. } = &body.blocks[block];
            for (index, inst) in insts.iter().enumerate() {
                self.instruction(&mut state, (block, index), inst);
            }
            if let Some(op) = term.op() {
                self.operands(&mut state, (block, insts.len()), op, &term.args);
            }
            for (index, target) in term.successors().enumerate() {
                let mut arriving = self.along(state.clone(), block, index);
                if let Some(known) = &on_entry[target] {
                    arriving = known.join(&arriving);
                }
                if on_entry[target].as_ref() != Some(&arriving) {
                    on_entry[target] = Some(arriving);
                    pending.insert(cfg.rank(target));
                }
            }
        }
    }

    fn instruction(&mut self, state: &mut State, at: Point, inst: &Inst) {
        self.operands(state, at, inst.op, &inst.args);
        if is_copy(inst.op) {
            self.copy(state, &inst.results, &inst.args, |_| self.moves.contains(&at));
        } else {
            self.results(state, inst.op, &inst.results);
        }
    }

    fn operands(&mut self, state: &mut State, at: Point, op: Op, args: &[Value]) {
        let module = self.module;
        let owns = |slot: Slot| module.types.is_counted(module.storage(slot).ty);
        let is_given_up = |index: usize| match op {
            Op::DecRef => true,
            Op::Yield => self.yields_counted,
            Op::Call(callee) => module.funcs[callee].consumed.contains(&index),
            Op::New(ty) => owns(Slot::Field(module.types.fields(ty)[index])),
            Op::NewArray(ty) => owns(Slot::Item(ty)),
            _ => {
                op.is_store() && index + 1 == args.len() && op.slot(&module.types).is_some_and(owns)
            }
        };
        for (index, &arg) in args.iter().enumerate().filter(|&(_, &arg)| self.is_tracked(arg)) {
            if op == Op::IncRef {
                state.add(arg, 1);
            } else if is_given_up(index) {
                state.add(arg, -1);
            }
        }
        if op.is_store() {
            if let Some(old) = self.overwritten(at) {
                state.add(old, 1);
            }
        } else if op == Op::Yield {
            self.at_yields.insert(at, state.clone());
        }
    }

    /// The variable that holds what the store `at` overwrites, and so inherits that reference.
    fn overwritten(&self, (block, index): Point) -> Option<Value> {
        let (insts, types) = (&self.body.blocks[block].insts, &self.module.types);
        let (store, address) = (insts[index].op, insts[index].args.split_last()?.1);
        let mut assigned = Vec::new();
        let keeps = |inst: &&Inst| {
            !inst.effects(self.module).intersects(Effects::WRITES)
                || inst.op.is_store()
                    && !types.is_counted(self.body.ty(inst.args[inst.args.len() - 1]))
        };
        for inst in insts[..index].iter().rev().take(LOOK_BACK).take_while(keeps) {
            if inst.results.iter().any(|result| address.contains(result)) {
                return None;
            }
            if inst.op.is_load()
                && inst.op.slot(types) == store.slot(types)
                && inst.args[..] == *address
            {
                return Some(inst.results[0])
                    .filter(|it| self.is_tracked(*it) && !assigned.contains(it));
            }
            assigned.extend(&inst.results);
        }
        None
    }

    fn results(&self, state: &mut State, op: Op, results: &[Value]) {
        let is_borrowed = op.is_load() || matches!(op, Op::Select | Op::Yield);
        for &result in results.iter().filter(|&&result| self.is_tracked(result)) {
            state.assign(result, Share::Count((!is_borrowed).into()));
        }
    }

    /// Assigns `sources` to `targets` at once. One that `is_dead` afterwards hands over its share.
    fn copy(
        &self,
        state: &mut State,
        targets: &[Value],
        sources: &[Value],
        is_dead: impl Fn(Value) -> bool,
    ) {
        let mut moved: Vec<(Value, Value)> = Vec::new();
        let mut shares = Vec::new();
        for (&target, &source) in
            targets.iter().zip(sources).filter(|(it, _)| self.is_tracked(**it))
        {
            let heir = moved.iter().find(|it| it.0 == source).map(|it| it.1);
            let share = match state.get(source) {
                _ if self.body.as_const(source).is_some() => Share::Immortal,
                _ if !self.is_tracked(source) => Share::NOTHING,
                share @ (Share::Immortal | Share::Alias(_)) => share,
                _ if heir.is_none() && is_dead(source) => {
                    moved.push((source, target));
                    state.take(source, Share::NOTHING)
                }
                _ => Share::Alias(heir.unwrap_or(source)),
            };
            shares.push((target, share));
        }
        // A copy of an alias of itself changes nothing.
        shares.retain(|&(target, share)| share != Share::Alias(target));
        shares.iter().for_each(|&(target, _)| state.assign(target, Share::NOTHING));
        for &(target, share) in &shares {
            let is_stale = |source: Value| {
                targets.contains(&source) && !moved.iter().any(|&(_, heir)| heir == source)
            };
            match share {
                Share::Alias(source) if is_stale(source) => {}
                _ => state.set(target, share),
            }
        }
    }

    /// The state at the far end of edge `index` of `block`.
    fn along(&self, mut state: State, block: Block, index: usize) -> State {
        let data = &self.body.blocks[block];
        let Edge { target, args } = &data.term.edges[index];
        let params = &self.body.blocks[*target].params;
        match data.term.exit {
            Exit::Try(op) if index == 0 => self.results(&mut state, op, params),
            Exit::Branch if index == 0 => {
                if let Some(variable) = self.known_immortal(&state, data) {
                    state.take(variable, Share::Immortal);
                    state.set(variable, Share::Immortal);
                }
            }
            _ => {}
        }
        self.copy(&mut state, params, args, |arg| !self.liveness.is_live_in(*target, arg));
        let is_needed = |variable: &Value| {
            params.contains(variable) || self.liveness.is_live_in(*target, *variable)
        };
        // Dead copies would pile up.
        state.shares.retain(|it, share| !matches!(share, Share::Alias(_)) || is_needed(it));
        state
    }

    /// The variable that is null or prebuilt if the branch that ends `block` is taken.
    fn known_immortal(&self, state: &State, block: &BlockData) -> Option<Value> {
        let test = block.insts.last()?;
        let is_immortal =
            |it: Value| self.body.as_const(it).is_some() || state.get(it) == Share::Immortal;
        let (Op::PtrEq, &[a, b]) = (test.op, &test.args[..]) else { return None };
        if test.results != block.term.args {
            return None;
        }
        let is_known = |&(it, other): &(Value, Value)| self.is_tracked(it) && is_immortal(other);
        [(a, b), (b, a)].into_iter().find(is_known).map(|(variable, _)| variable)
    }

    fn suspension(&self, at: Point, state: &State) -> Result<Suspension, Diagnostic> {
        let fault = |variable: Value, why: &str| {
            let BlockData { insts, term, .. } = &self.body.blocks[at.0];
            let pos = insts.get(at.1).map_or(term.pos, |inst| inst.pos);
            let name = self.body.name_of(variable);
            let message = format!("cannot tell what this `yield` holds: `{name}` {why}");
            Diagnostic::new(pos, message).with_help(
                "write `explicit generator`, and list the held references after the value",
            )
        };
        if let Some(variable) = state.lost {
            return Err(fault(variable, "was assigned while it still owned a reference"));
        }
        let mut owned = Vec::new();
        for (&variable, &share) in &state.shares {
            match share {
                Share::Count(..0) => {
                    return Err(fault(variable, "gave up a reference that it did not own"));
                }
                Share::Count(count) => owned.extend((0..count).map(|_| variable)),
                Share::Unclear => {
                    return Err(fault(variable, "owns more on one path than on another"));
                }
                Share::Immortal | Share::Alias(_) => {}
            }
        }
        let borrows =
            |variable: &Value| matches!(state.get(*variable), Share::Alias(_) | Share::NOTHING);
        let borrowed = self.needed[&at].iter().copied().filter(borrows).collect();
        Ok(Suspension { owned, borrowed })
    }
}
