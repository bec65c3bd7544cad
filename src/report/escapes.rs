//! Follows an object through the optimized program, to the places that keep it in memory.

use std::collections::VecDeque;

use cranelift_entity::SecondaryMap;
use rustc_hash::{FxHashMap, FxHashSet};

use crate::analysis::call_graph::{addresses, static_addresses};
use crate::analysis::exposure::entry_points;
use crate::ir::{Block, BlockData, Body, Effects, Exit, Func, Module, Op, Pos, Value};

/// How many variables are looked at for one object.
const MOST_STEPS: usize = 2000;

/// An instruction, or the terminator after the last.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(super) struct Place {
    pub func: Func,
    pub block: Block,
    pub index: usize,
    pub pos: Pos,
}

impl Place {
    /// The operator here, if there is one, with the operands and the results.
    pub(super) fn operation(self, body: &Body) -> (Option<Op>, &[Value], &[Value]) {
        let BlockData { insts, term, .. } = &body.blocks[self.block];
        match (insts.get(self.index), term.exit) {
            (Some(inst), _) => (Some(inst.op), &inst.args, &inst.results),
            (None, Exit::Try(op)) => {
                (Some(op), &term.args, &body.blocks[term.edges[0].target].params)
            }
            (None, _) => (term.op(), &term.args, &[]),
        }
    }
}

pub(super) fn places(func: Func, body: &Body) -> impl Iterator<Item = Place> {
    body.blocks.iter().flat_map(move |(block, data)| {
        let positions = data.insts.iter().map(|inst| inst.pos).chain([data.term.pos]);
        positions.enumerate().map(move |(index, pos)| Place { func, block, index, pos })
    })
}

/// Where an object goes beyond what the optimizer can follow.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Escape {
    Stored,
    /// It is a part of an object that is itself allocated.
    Held,
    Thrown,
    IndirectCall,
    Import(Func),
    Operator(Op),
    /// It is returned from a function that can be called indirectly, or from outside.
    UnknownCaller,
}

/// A direct call that the object goes into, or comes out of.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) struct Crossing {
    pub call: Place,
    pub callee: Func,
}

#[derive(Default)]
pub(super) struct Trail {
    /// Nearest first.
    pub escapes: Vec<(Place, Escape)>,
    pub crossings: Vec<Crossing>,
    /// It goes further than it was followed.
    pub is_cut_short: bool,
}

/// A variable that holds the object, and the call that passed it to this function.
type Step = (Func, Value, Option<Place>);

pub(super) struct Tracker<'a> {
    module: &'a Module,
    pub callers: SecondaryMap<Func, Vec<Place>>,
    /// It can be called indirectly, or from outside.
    pub is_exposed: SecondaryMap<Func, bool>,
    users: FxHashMap<Func, SecondaryMap<Value, Vec<Place>>>,
    pending: VecDeque<Step>,
    /// For each call that the object went into, the call that it had gone into before.
    outer: FxHashMap<Place, Option<Place>>,
    trail: Trail,
}

impl<'a> Tracker<'a> {
    pub(super) fn new(module: &'a Module) -> Self {
        let mut callers: SecondaryMap<Func, Vec<Place>> = SecondaryMap::new();
        for (func, body) in module.bodies() {
            for place in places(func, body) {
                if let (Some(Op::Call(callee)), ..) = place.operation(body) {
                    callers[callee].push(place);
                }
            }
        }
        let mut is_exposed = SecondaryMap::new();
        let taken = module.bodies().flat_map(|(_, body)| addresses(body));
        for func in taken.chain(static_addresses(module)).chain(entry_points(module)) {
            is_exposed[func] = true;
        }
        let (users, pending, outer, trail) = Default::default();
        Self { module, callers, is_exposed, users, pending, outer, trail }
    }

    /// Where the object in the variable `value` of `func` goes.
    pub(super) fn follow(&mut self, func: Func, value: Value) -> Trail {
        let mut seen = FxHashSet::default();
        self.pending = VecDeque::from([(func, value, None)]);
        self.outer.clear();
        while let Some(step @ (func, value, _)) = self.pending.pop_front() {
            if seen.len() == MOST_STEPS {
                self.trail.is_cut_short = true;
                break;
            }
            let Some(body) = &self.module.funcs[func].body else { continue };
            if seen.insert(step) {
                let users = self.users.entry(func).or_insert_with(|| users(func, body));
                users[value].clone().into_iter().for_each(|place| self.visit(body, place, step));
            }
        }
        std::mem::take(&mut self.trail)
    }

    fn visit(&mut self, body: &Body, place: Place, (func, value, inside): Step) {
        let (op, args, results) = place.operation(body);
        let BlockData { insts, term, .. } = &body.blocks[place.block];
        if place.index == insts.len() {
            let passed = body.passed_by(&body.blocks[place.block]).filter(|it| it.1 == value);
            self.pending.extend(passed.map(|(param, _)| (func, param, inside)));
        }
        for at in (0..args.len()).filter(|&at| args[at] == value) {
            let Some(op) = op else {
                match term.exit {
                    Exit::Return => self.leave(place, at, inside),
                    Exit::Throw => self.escape(place, Escape::Thrown),
                    _ => {}
                }
                continue;
            };
            let effects = op.effects(self.module);
            let escape = match op {
                _ if op.forwards() || matches!(op, Op::Select | Op::PtrAdd) => {
                    self.pending.extend(results.iter().map(|&result| (func, result, inside)));
                    continue;
                }
                Op::Call(callee) => {
                    self.enter(Crossing { call: place, callee }, at, inside);
                    continue;
                }
                Op::CallIndirect(_) => Escape::IndirectCall,
                Op::Opaque(_) if effects == Effects::ALL => Escape::IndirectCall,
                Op::Opaque(_) if effects.intersects(Effects::THROWS) => Escape::Thrown,
                Op::New(_) | Op::NewArray(_) => Escape::Held,
                _ if op.is_store() && at + 1 == args.len() => Escape::Stored,
                _ if effects.intersects(Effects::ESCAPES) && !op.is_store() => Escape::Operator(op),
                _ => continue,
            };
            self.escape(place, escape);
        }
    }

    fn escape(&mut self, place: Place, escape: Escape) {
        if !self.trail.escapes.contains(&(place, escape)) {
            self.trail.escapes.push((place, escape));
        }
    }

    /// The object is the argument number `at` of a call.
    fn enter(&mut self, crossing: Crossing, at: usize, inside: Option<Place>) {
        let Crossing { call, callee } = crossing;
        let Some(body) = &self.module.funcs[callee].body else {
            return self.escape(call, Escape::Import(callee));
        };
        self.trail.crossings.push(crossing);
        self.outer.entry(call).or_insert(inside);
        self.pending.push_back((callee, body.params[at], Some(call)));
    }

    /// The object is the result number `at` of the `return` at `place`.
    fn leave(&mut self, place: Place, at: usize, inside: Option<Place>) {
        let mut returns = vec![(place, inside)];
        let mut seen = FxHashSet::default();
        while let Some((place, inside)) = returns.pop() {
            if inside.is_none() && self.is_exposed[place.func] {
                self.escape(place, Escape::UnknownCaller);
            }
            for call in inside.map_or_else(|| self.callers[place.func].clone(), |call| vec![call]) {
                let Some(body) = &self.module.funcs[call.func].body else { continue };
                let outer = inside.and_then(|call| self.outer[&call]);
                if inside.is_none() {
                    self.trail.crossings.push(Crossing { call, callee: place.func });
                }
                let (.., results) = call.operation(body);
                match results.get(at) {
                    Some(&result) => self.pending.push_back((call.func, result, outer)),
                    // A tail call hands its results on.
                    None if seen.insert(call) => returns.push((call, outer)),
                    None => {}
                }
            }
        }
    }
}

fn users(func: Func, body: &Body) -> SecondaryMap<Value, Vec<Place>> {
    let mut users: SecondaryMap<Value, Vec<Place>> = body.value_table();
    for place in places(func, body) {
        let BlockData { insts, term, .. } = &body.blocks[place.block];
        match insts.get(place.index) {
            Some(inst) => inst.args.iter().for_each(|&arg| users[arg].push(place)),
            None => term.uses().for_each(|used| users[used].push(place)),
        }
    }
    users
}
