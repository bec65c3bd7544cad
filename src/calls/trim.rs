//! Drops the parameters and results of copies that nothing uses, and the copies that nothing calls.
//!
//! All calls of a copy are known and direct. So this is dead code removal across them, in which a
//! value that only goes round a recursion is dead too.

use std::collections::BTreeMap;

use cranelift_entity::SecondaryMap;
use rustc_hash::FxHashSet;

use super::{Program, Site};
use crate::analysis::Cfg;
use crate::analysis::definitions::Definitions;
use crate::flow::clean::{clean_up, must_run};
use crate::ir::{Body, Exit, Func, HeapKind, Module, Op, Signature, Value};

/// Something that may be needed.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
enum Item {
    Value(Func, Value),
    Param(Func, usize),
    Result(Func, usize),
}

/// Trims the copies, and returns the functions whose code changed.
pub(crate) fn trim_copies(program: &mut Program<'_>) -> Vec<Func> {
    program.remove_unused_copies();
    let module = &*program.module;
    let is_copy = |func: Func| program.is_copy(func) && module.funcs[func].consumed.is_empty();
    let mut marks = Marks::new(module, &is_copy);
    marks.run();
    let Marks { needed, bodies, .. } = marks;
    let mut kept: BTreeMap<Func, Kept> = BTreeMap::new();
    for &func in bodies.keys().filter(|&&func| is_copy(func)) {
        let Signature { params, results } = module.signature(func);
        let params = (0..params.len()).map(|at| needed.contains(&Item::Param(func, at)));
        let results = (0..results.len()).map(|at| needed.contains(&Item::Result(func, at)));
        let found = Kept { params: params.collect(), results: results.collect() };
        if found.params.contains(&false) || found.results.contains(&false) {
            kept.insert(func, found);
        }
    }
    let funcs: Vec<Func> = bodies.into_keys().collect();

    for (&func, Kept { params, results }) in &kept {
        let old = program.module.signature(func);
        let signature =
            Signature { params: only(&old.params, params), results: only(&old.results, results) };
        program.module.funcs[func].ty = program.module.types.intern(HeapKind::Func(signature));
    }
    let mut changed = Vec::new();
    for func in funcs {
        let Some(mut body) = program.module.funcs[func].body.take() else { continue };
        if edit(&mut body, kept.get(&func), &kept) {
            clean_up(&mut body, program.module);
            program.ledger.record(func, &body);
            changed.push(func);
        }
        program.module.funcs[func].body = Some(body);
    }
    if !changed.is_empty() {
        program.summarize();
    }
    changed
}

/// Which parameters and results of a copy stay.
struct Kept {
    params: Vec<bool>,
    results: Vec<bool>,
}

fn only<T: Copy, List: FromIterator<T>>(items: &[T], kept: &[bool]) -> List {
    items.iter().zip(kept).filter(|(_, kept)| **kept).map(|(&item, _)| item).collect()
}

/// Fits `body` to its `own` new signature and to those of its callees, and tells whether any is new.
/// What was computed from a dropped value is dead, and still has to be swept away.
fn edit(body: &mut Body, own: Option<&Kept>, kept: &BTreeMap<Func, Kept>) -> bool {
    let sites: Vec<Site> = Site::all(body).filter(|it| kept.contains_key(&it.callee)).collect();
    for site in &sites {
        let (Kept { params, results }, data) = (&kept[&site.callee], &mut body.blocks[site.block]);
        if let Some(inst) = data.insts.get_mut(site.index) {
            (inst.args, inst.results) = (only(&inst.args, params), only(&inst.results, results));
            continue;
        }
        data.term.args = only(&data.term.args, params);
        if let Some(landing) = data.term.edges.first().map(|edge| edge.target) {
            body.blocks[landing].params = only(&body.blocks[landing].params, results);
        }
    }
    if let Some(Kept { params, results }) = own {
        body.params = only(&body.params, params);
        for data in body.blocks.values_mut().filter(|data| data.term.exit == Exit::Return) {
            data.term.args = only(&data.term.args, results);
        }
    }
    own.is_some() || !sites.is_empty()
}

struct Marks<'a> {
    module: &'a Module,
    is_copy: &'a dyn Fn(Func) -> bool,
    /// The copies and their callers.
    bodies: BTreeMap<Func, (&'a Body, Definitions, Cfg)>,
    calls: SecondaryMap<Func, Vec<(Func, Site)>>,
    needed: FxHashSet<Item>,
    pending: Vec<Item>,
}

impl<'a> Marks<'a> {
    fn new(module: &'a Module, is_copy: &'a dyn Fn(Func) -> bool) -> Self {
        let (bodies, calls, needed, pending) = Default::default();
        let mut marks = Self { module, is_copy, bodies, calls, needed, pending };
        for (func, body) in module.bodies() {
            let sites: Vec<Site> = Site::all(body).filter(|site| is_copy(site.callee)).collect();
            if is_copy(func) || !sites.is_empty() {
                sites.into_iter().for_each(|site| marks.calls[site.callee].push((func, site)));
                marks.bodies.insert(func, (body, Definitions::compute(body), Cfg::compute(body)));
                marks.add_roots(func, body);
            }
        }
        marks
    }

    fn copy_called(&self, op: Op) -> Option<Func> {
        if let Op::Call(callee) = op { Some(callee).filter(|&it| (self.is_copy)(it)) } else { None }
    }

    fn add_roots(&mut self, func: Func, body: &Body) {
        for data in body.blocks.values() {
            for inst in &data.insts {
                if self.copy_called(inst.op).is_none() && must_run(body, self.module, inst) {
                    self.need(func, &inst.args);
                }
            }
            let callee = data.term.op().and_then(|op| self.copy_called(op));
            if callee.is_none() && (data.term.exit != Exit::Return || !(self.is_copy)(func)) {
                self.need(func, &data.term.args);
            }
            // The two ends of a tail call must give the same results.
            if let Exit::TailCall(_) = data.term.exit {
                for end in callee.into_iter().chain([func]) {
                    let results = 0..self.module.signature(end).results.len();
                    self.pending.extend(results.map(|at| Item::Result(end, at)));
                }
            }
        }
    }

    fn need(&mut self, func: Func, values: &[Value]) {
        self.pending.extend(values.iter().map(|&value| Item::Value(func, value)));
    }

    fn run(&mut self) {
        while let Some(item) = self.pending.pop() {
            if !self.needed.insert(item) {
                continue;
            }
            match item {
                Item::Value(func, value) => self.need_sources(func, value),
                Item::Param(copy, at) => {
                    for &(caller, site) in &self.calls[copy] {
                        self.pending
                            .push(Item::Value(caller, site.args(self.bodies[&caller].0)[at]));
                    }
                }
                Item::Result(func, at) => {
                    let terms = self.bodies[&func].0.blocks.values().map(|data| &data.term);
                    let returns = terms.filter(|term| term.exit == Exit::Return);
                    let returned = returns.filter_map(|term| term.args.get(at));
                    self.pending.extend(returned.map(|&value| Item::Value(func, value)));
                }
            }
        }
    }

    fn need_sources(&mut self, func: Func, value: Value) {
        let (body, definitions, cfg) = &self.bodies[&func];
        let place = |values: &[Value]| values.iter().position(|&it| it == value);
        let mut sources = Vec::new();
        if let Some(inst) = definitions.inst(body, value) {
            match self.copy_called(inst.op) {
                Some(copy) => sources.extend(place(&inst.results).map(|at| Item::Result(copy, at))),
                None => sources.extend(inst.args.iter().map(|&arg| Item::Value(func, arg))),
            }
        } else if let Some(block) = definitions.block(value)
            && let Some(at) = definitions.place(block, value)
        {
            for edge in cfg.incoming(block) {
                let term = &body.blocks[edge.from].term;
                let copy = term.op().and_then(|op| self.copy_called(op));
                sources.extend(copy.filter(|_| edge.index == 0).map(|it| Item::Result(it, at)));
                let passed = term.edges[edge.index as usize].args.get(at);
                sources.extend(passed.map(|&arg| Item::Value(func, arg)));
            }
        } else {
            sources.extend(place(&body.params).map(|at| Item::Param(func, at)));
        }
        self.pending.extend(sources);
    }
}
