//! One pass over the blocks, each after those that can reach it without going round a loop.
//!
//! Every edge out of a branch gets an output block of its own, where the branch's facts hold and
//! where objects can be allocated. A block with one way in continues the output block of that edge,
//! so a chain of blocks is one region.

use cranelift_entity::SecondaryMap;
use cranelift_entity::packed_option::PackedOption;
use rustc_hash::{FxHashMap, FxHashSet};
use smallvec::SmallVec;

use super::assumed::Header;
use super::duplicate::Conflict;
use super::engine::Engine;
use super::facts::Fact;
use super::guesses::{Claim, Guess, Guesses};
use super::input::Input;
use super::objects::{Object, State};
use super::region::{Purpose, Region};
use crate::analysis::Incoming;
use crate::flow::remarks::Reason;
use crate::ir::{
    Block, BlockData, Body, Const, Edge, Effects, Exit, Form, Op, Pos, Prim, Terminator, Type,
    Value, Values,
};

/// How many virtual objects may cross the edges of a body in all, which bounds the work on them.
const CARRIED_IN_ALL: usize = 1 << 18;
/// The limit for one edge is its share of that, within this range.
const CARRIED_PER_EDGE: (usize, usize) = (16, 1024);

/// An edge on its way to a block that has not been visited yet.
pub(super) struct Arrival {
    pub via: Incoming,
    /// The output block that it has reached, which has no terminator yet.
    pub block: Block,
    pub args: Values,
    pub state: State,
}

pub(super) struct Walk<'a, E> {
    pub input: &'a Input<'a>,
    pub engine: &'a mut E,
    pub out: Region<'a>,
    /// What each value of the input has become.
    env: SecondaryMap<Value, PackedOption<Value>>,
    /// The block of the input being visited.
    pub visiting: Block,
    arrivals: FxHashMap<Block, SmallVec<[Arrival; 2]>>,
    /// The output block in which each visited block started.
    pub started_in: SecondaryMap<Block, PackedOption<Block>>,
    /// The input block that each output block is laid out at.
    pub layout: Vec<Block>,
    pub headers: FxHashMap<Block, Header>,
    /// Parameters that got no value on some edge. Each spoils its guess if a load came to use it.
    pub gaps: Vec<(Value, Guess)>,
    pub conflicts: Vec<Conflict>,
    /// The results, in the input, of selections that alone may have made an object real.
    pub selections: FxHashSet<Value>,
}

impl<'a, E: Engine> Walk<'a, E> {
    pub fn run(input: &'a Input<'a>, engine: &'a mut E, guesses: Guesses) -> Self {
        let body = input.body;
        engine.begin(body);
        let mut walk = Self {
            input,
            engine,
            out: Region::new(input.cx, body, guesses),
            env: body.value_table(),
            visiting: body.entry(),
            arrivals: FxHashMap::default(),
            started_in: body.block_table(),
            layout: Vec::new(),
            headers: FxHashMap::default(),
            gaps: Vec::new(),
            conflicts: Vec::new(),
            selections: FxHashSet::default(),
        };
        walk.add_block(body.blocks[body.entry()].blank_copy(), None, body.entry());
        walk.out.body.params = walk.define(&body.params).to_vec();
        for &block in input.dominators.preorder() {
            walk.visiting = block;
            if block == body.entry() || walk.enter(block) {
                walk.started_in[block] = walk.out.block.into();
                let insts = &body.blocks[block].insts;
                walk.out.make_room(insts.len());
                for (index, inst) in insts.iter().enumerate() {
                    if walk.engine.is_crowded() {
                        walk.engine.forget_all_but(&walk.operands_ahead(index));
                    }
                    walk.transfer(inst);
                }
                walk.leave(&body.blocks[block].term);
            }
        }
        walk.check_gaps();
        walk.engine.end();
        walk
    }

    /// The values that the code from instruction `index` of this block on can still come by.
    fn operands_ahead(&self, index: usize) -> Vec<Value> {
        let named = self.input.read_from(self.visiting, index);
        let mut values: Vec<Value> = named.filter_map(|old| self.env[old].expand()).collect();
        // Within a block the state keeps its dead objects too.
        let live: Vec<Value> = self.out.reachable(values.clone()).collect();
        let mut objects: Vec<&Object> = live.iter().filter_map(|&it| self.out.object(it)).collect();
        values.extend(self.out.state.memory.cells().iter().map(|cell| cell.value));
        for Arrival { args, state, .. } in self.arrivals.values().flatten() {
            values
                .extend(args.iter().copied().chain(state.memory.cells().iter().map(|it| it.value)));
            objects.extend(state.objects.values().map(|object| &**object));
        }
        values.extend(objects.iter().flat_map(|it| &it.parts).filter_map(|part| part.value()));
        values
    }

    /// The output, in the input's block order.
    pub fn take_body(&mut self) -> Body {
        let mut body = std::mem::take(&mut self.out.body);
        let mut order: Vec<Block> = body.blocks.keys().collect();
        order.sort_by_key(|block| self.layout[block.as_u32() as usize]);
        body.reorder(&order);
        body.form = if self.out.needs_phis { Form::Locals } else { Form::Ssa };
        body
    }

    pub fn add_block(&mut self, data: BlockData, dominator: Option<Block>, at: Block) -> Block {
        self.layout.push(at);
        self.out.add_block(data, dominator)
    }

    /// What `old` has become.
    #[inline]
    pub fn value(&mut self, old: Value) -> Value {
        self.env[old].expand().unwrap_or_else(|| {
            let new = self.out.body.import(self.input.body.values[old]);
            self.env[old] = new.into();
            new
        })
    }

    /// What `old` has become, if its definition has been visited.
    pub fn visited_value(&self, old: Value) -> Option<Value> {
        self.env[old].expand()
    }

    pub fn values(&mut self, old: &[Value]) -> Values {
        let mut values = Values::from_slice(old);
        values.iter_mut().for_each(|value| *value = self.value(*value));
        values
    }

    /// Turns to the input's operation at `pos`, and returns what its operands have become.
    pub fn start_operation(&mut self, args: &[Value], pos: Pos) -> Values {
        self.out.pos = pos;
        self.out.written_types.clear();
        self.out.written_types.extend(args.iter().map(|&arg| self.input.body.ty(arg)));
        self.values(args)
    }

    #[inline]
    pub fn bind(&mut self, old: Value, new: Value) {
        self.env[old] = new.into();
        if self.out.is_virtual(new) {
            self.out.state.roots.push(old);
        }
    }

    /// Binds each of `old` to a new variable about which nothing is known.
    pub fn define(&mut self, old: &[Value]) -> Values {
        let define = |&old: &Value| {
            let new = self.out.body.import(self.input.body.values[old]);
            self.env[old] = new.into();
            new
        };
        old.iter().map(define).collect()
    }

    /// Runs `action` at the end of `arrival`.
    pub fn on_edge<T>(&mut self, arrival: &mut Arrival, action: impl FnOnce(&mut Self) -> T) -> T {
        std::mem::swap(&mut self.out.state, &mut arrival.state);
        let resumed = std::mem::replace(&mut self.out.block, arrival.block);
        let result = action(self);
        self.out.block = resumed;
        std::mem::swap(&mut self.out.state, &mut arrival.state);
        result
    }

    /// Ends the current output block with a jump that passes each value to its parameter.
    pub fn jump(&mut self, target: Block, values: &[Value]) {
        let mut args = Values::new();
        for (index, &value) in values.iter().enumerate() {
            let ty = self.out.body.ty(self.out.body.blocks[target].params[index]);
            args.push(self.out.operand(value, ty));
        }
        self.out.body.blocks[self.out.block].term =
            Terminator::jump(Edge { target, args }, self.out.pos);
    }

    /// Sets up the start of `block`, unless no live edge leads there.
    fn enter(&mut self, block: Block) -> bool {
        let Some(mut arrivals) = self.arrivals.remove(&block) else { return false };
        let data = &self.input.body.blocks[block];
        self.out.pos = data.insts.first().map_or(data.term.pos, |inst| inst.pos);
        self.out.name = None;
        let mut args = match &mut arrivals[..] {
            [only] => {
                self.out.block = only.block;
                self.out.state = std::mem::take(&mut only.state);
                std::mem::take(&mut only.args)
            }
            several => self.join(block, several),
        };
        if self.input.cfg.is_header(block) {
            args = self.enter_loop(block, &args);
        }
        data.params.iter().zip(args).for_each(|(&param, arg)| self.bind(param, arg));
        true
    }

    fn leave(&mut self, term: &Terminator) {
        self.out.name = None;
        let mut args = self.start_operation(&term.args, term.pos);
        let wanted: &[Type] = match term.exit {
            Exit::Jump => return self.follow(0, None),
            Exit::Branch | Exit::Switch => return self.branch(term, args[0]),
            Exit::Try(op) => return self.attempt(term, op, args),
            Exit::TailCall(op) => {
                let op = self.devirtualized(op, &mut args);
                self.out.purpose = Purpose::Op(op);
                let args: Values = self.out.operands(op, &args);
                return self.finish(Exit::TailCall(op), &args);
            }
            Exit::Throw => &[Type::any()],
            Exit::Unreachable => &[],
            Exit::Return => match self.out.cx.module.generator_types(self.out.cx.func) {
                Some((yields, _)) => &[yields],
                None => &self.out.cx.module.signature(self.out.cx.func).results,
            },
        };
        let name = if term.exit == Exit::Throw { "throw" } else { "return" };
        self.out.purpose = Purpose::Other(Reason::Operation(name));
        let args: Values =
            args.iter().zip(wanted).map(|(&arg, &ty)| self.out.operand(arg, ty)).collect();
        self.finish(term.exit, &args);
    }

    /// Ends the function on this path.
    fn finish(&mut self, exit: Exit, args: &[Value]) {
        self.out.body.blocks[self.out.block].term = Terminator::new(exit, args, [], self.out.pos);
        for object in std::mem::take(&mut self.out.state).objects.values() {
            self.out.ledger.spare(object.entry);
        }
    }

    fn branch(&mut self, term: &Terminator, selector: Value) {
        let selector = self.out.sharpened(selector);
        let last = term.edges.len() - 1;
        if let Some(taken) = taken_edge(&self.out.body, selector, last) {
            self.out.counts.folded_branches += 1;
            if !self.out.guesses.keep_branches {
                return self.follow(taken, None);
            }
        }
        let from = self.out.block;
        self.fork(term, term.exit, &[selector], |walk, index| {
            if term.exit == Exit::Branch {
                walk.out.assume(selector, index == 0);
            } else if index < last {
                let case = walk.out.int_constant(walk.out.body.ty(selector), index as i64);
                walk.out.learn(selector, Fact::Equals(case));
            }
            None
        });
        if let Some((Op::Prim(Prim::Not), negated, _)) = self.out.info[selector].definition
            && term.exit == Exit::Branch
        {
            let term = &mut self.out.body.blocks[from].term;
            term.args[0] = negated;
            term.edges.swap(0, 1);
        }
    }

    fn attempt(&mut self, term: &Terminator, op: Op, mut args: Values) {
        let op = self.devirtualized(op, &mut args);
        let results = &self.input.body.blocks[term.edges[0].target].params;
        let cx = self.out.cx;
        self.out.purpose = Purpose::Op(op);
        if self.out.guesses.keep_branches {
        } else if let Op::Prim(_) = op {
            if let Some(result) = self.engine.compute_unchecked(&mut self.out, op, &args) {
                self.out.counts.folded_branches += 1;
                return self.follow(0, Some([result][..].into()));
            }
        } else if matches!(op, Op::Call(_))
            && !cx.summaries.effects(op, cx.module).intersects(Effects::THROWS)
        {
            let results = self.run_as_is(op, &args, results);
            return self.follow(0, Some(results));
        }
        let args = self.out.operands(op, &args);
        self.clobber(op);
        self.fork(term, Exit::Try(op), &args, |walk, index| {
            let params = walk.define(&walk.input.body.blocks[term.edges[index].target].params);
            walk.out.body.blocks[walk.out.block].params = params.to_vec();
            Some(params)
        });
    }

    /// Ends the output block with all the edges of `term`. `start` sets up the block of one edge,
    /// and may say what its target's parameters get.
    fn fork(
        &mut self,
        term: &Terminator,
        exit: Exit,
        args: &[Value],
        mut start: impl FnMut(&mut Self, usize) -> Option<Values>,
    ) {
        let from = self.out.block;
        self.out.state.memory.trim_for_edge();
        let mut state = std::mem::take(&mut self.out.state);
        let mut edges: SmallVec<[Edge; 2]> = SmallVec::new();
        for (index, target) in term.successors().enumerate() {
            let (data, at) = match self.input.cfg.incoming(target) {
                [_] => (self.input.body.blocks[target].blank_copy(), target),
                _ => (BlockData::default(), self.visiting),
            };
            self.out.block = self.add_block(data, Some(from), at);
            edges.push(self.out.block.into());
            self.out.state = if index + 1 == term.edges.len() {
                std::mem::take(&mut state)
            } else {
                state.clone()
            };
            let params = start(self, index);
            self.follow(index, params);
        }
        self.out.body.blocks[from].term = Terminator::new(exit, args, edges, term.pos);
    }

    /// Sends the current state along edge `index` of the block being visited.
    fn follow(&mut self, index: usize, params: Option<Values>) {
        let edge = &self.input.body.blocks[self.visiting].term.edges[index];
        let args = params.unwrap_or_else(|| self.values(&edge.args));
        self.keep_live(edge.target, &args);
        if !self.input.cfg.is_retreating(self.visiting, edge.target) {
            let via = Incoming { from: self.visiting, index: index as u32 };
            let state = std::mem::take(&mut self.out.state);
            let arrival = Arrival { via, block: self.out.block, args, state };
            self.arrivals.entry(edge.target).or_default().push(arrival);
        } else if let Some(header) = self.headers.remove(&edge.target) {
            self.close_loop(edge.target, &header, &args);
            self.headers.insert(edge.target, header);
        } else {
            self.out.guesses.refute((edge.target, Claim::EnteredForwards));
        }
    }

    /// Forgets the virtual objects that nothing can reach in `target`.
    fn keep_live(&mut self, target: Block, args: &[Value]) {
        self.out.state.memory.trim_for_edge();
        let mut roots = std::mem::take(&mut self.out.state.roots);
        if self.out.state.objects.is_empty() {
            return;
        }
        roots.retain(|&root| {
            let virtual_now = self.env[root].expand().is_some_and(|new| self.out.is_virtual(new));
            virtual_now && self.input.is_live_in(root, target)
        });
        let mut starts = self.values(&roots).to_vec();
        starts.extend(args);
        let mut live: Vec<Value> = self.out.reachable(starts).collect();
        let most = (CARRIED_IN_ALL / self.input.body.blocks.len())
            .clamp(CARRIED_PER_EDGE.0, CARRIED_PER_EDGE.1);
        if live.len() > most {
            self.out.purpose = Purpose::Other(Reason::Limit);
            live.sort_unstable();
            live[..live.len() - most].iter().for_each(|&oldest| self.out.materialize(oldest));
        }
        let mut all = std::mem::take(&mut self.out.state);
        self.out.state = State { roots, memory: all.memory, ..State::default() };
        for name in live {
            if let Some(object) = all.objects.remove(&name) {
                self.out.state.insert(name, object);
            }
        }
        all.objects.values().for_each(|object| self.out.ledger.spare(object.entry));
    }

    /// A call through a constant function is a direct call.
    pub fn devirtualized(&mut self, op: Op, args: &mut Values) -> Op {
        let module = self.out.cx.module;
        match (op, args.last().and_then(|&callee| self.out.body.as_const(callee))) {
            (Op::CallIndirect(ty), Some(Const::Func(func)))
                if module.types.extends(module.funcs[func].ty, ty) =>
            {
                args.pop();
                Op::Call(func)
            }
            _ => op,
        }
    }
}

/// The edge that a branch or a switch takes, if `selector` is a constant.
pub(super) fn taken_edge(body: &Body, selector: Value, last: usize) -> Option<usize> {
    match body.as_const(selector)? {
        Const::Bool(truth) => Some(usize::from(!truth)),
        constant => Some(usize::try_from(constant.as_int()?).map_or(last, |case| case.min(last))),
    }
}
