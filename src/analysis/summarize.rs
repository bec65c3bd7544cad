//! Computes [`Summaries`]: callees first, and to a fixed point where functions are recursive.

use rustc_hash::FxHashMap;

use super::call_graph::{CallGraph, Callee, operators};
use super::control_flow::ControlFlow;
use super::counters::Induction;
use super::frozen::initialized_late;
use super::summaries::{Footprint, Slots, Summaries, Summary, cannot_trap};
use super::webs::Webs;
use crate::ir::{Body, Effects, Exit, Form, Func, HeapType, Module, Op, Type, Value};
use crate::workers::Workers;

impl Summaries {
    /// The summaries of all functions of `module`. Loops are only seen to end in SSA form.
    pub fn compute(module: &Module) -> Self {
        Self::compute_with(module, Workers::One)
    }

    pub(crate) fn compute_with(module: &Module, workers: Workers) -> Self {
        let graph = CallGraph::complete(module);
        let mut summaries =
            Self { initialized_late: Some(initialized_late(module)), ..Self::default() };
        for op in module.opaques.keys().map(Op::Opaque).chain(module.funcs.keys().map(Op::Call)) {
            if let Some(types) = module.touched_by(op) {
                summaries.confined.insert(op, Slots::in_objects_of(types, module));
            }
        }
        for level in graph.levels() {
            let (cycles, others): (Vec<_>, Vec<_>) =
                level.into_iter().partition(|component| graph.is_recursive(component));
            let found = workers.map(others, |it| (it[0], summaries.find(module, &graph, it[0])));
            for (callee, summary) in found {
                summaries.entry(module, callee).absorb(&summary);
                summaries.trust(module, callee);
            }
            cycles.iter().for_each(|cycle| summaries.solve(module, &graph, cycle));
        }
        summaries
    }

    /// Summarizes `func` anew, after its code changed or was added.
    pub(crate) fn refresh(&mut self, module: &Module, func: Func) {
        let mut ops = module.funcs[func].body.iter().flat_map(operators);
        if ops.any(|op| op == Op::Call(func)) {
            // Starting from the old summary would only confirm it.
            self.direct[func] = None;
            self.entry(module, Callee::Direct(func)).footprint.endless = true;
            loop {
                let found = self.summarize(module, func);
                if !self.entry(module, Callee::Direct(func)).absorb(&found) {
                    break;
                }
            }
        } else {
            self.direct[func] = Some(Box::new(self.summarize(module, func)));
        }
        self.trust(module, Callee::Direct(func));
    }

    fn entry(&mut self, module: &Module, callee: Callee) -> &mut Summary {
        match callee {
            Callee::Direct(func) => self.direct[func]
                .get_or_insert_with(|| Box::new(Summary::least(module, module.funcs[func].ty))),
            Callee::Indirect(ty) => {
                self.indirect.entry(ty).or_insert_with(|| Summary::least(module, ty))
            }
        }
    }

    /// Summarizes functions that may all call each other. They share one footprint.
    fn solve(&mut self, module: &Module, graph: &CallGraph, component: &[Callee]) {
        let mut shared = Footprint { endless: true, ..Footprint::default() };
        let mut callers: FxHashMap<Callee, Vec<usize>> = FxHashMap::default();
        for (index, &member) in component.iter().enumerate() {
            self.entry(module, member);
            graph.callees(member).for_each(|it| callers.entry(it).or_default().push(index));
        }
        let mut is_stale = vec![true; component.len()];
        let mut stale: std::collections::VecDeque<usize> = (0..component.len()).collect();
        while let Some(index) = stale.pop_front() {
            is_stale[index] = false;
            let member = component[index];
            let found = self.find(module, graph, member);
            shared.extend(&found.footprint);
            if self.entry(module, member).absorb(&found) {
                let affected = callers.get(&member).into_iter().flatten().copied();
                stale.extend(affected.filter(|&it| !std::mem::replace(&mut is_stale[it], true)));
            }
        }
        for &member in component {
            self.entry(module, member).footprint = shared;
            self.trust(module, member);
        }
    }

    /// Takes the word of the program, or of a rule file, for what `callee` does not do.
    fn trust(&mut self, module: &Module, callee: Callee) {
        let Callee::Direct(func) = callee else { return };
        let linked = module.links.ops.get(&Op::Call(func)).map_or(Effects::ALL, |it| it.effects);
        let declared = module.funcs[func].effects.within(linked);
        if declared != Effects::ALL {
            self.entry(module, callee).footprint.confine(declared);
        }
    }

    /// The summary of `callee`, by those that there are so far.
    fn find(&self, module: &Module, graph: &CallGraph, callee: Callee) -> Summary {
        match callee {
            Callee::Direct(func) => self.summarize(module, func),
            Callee::Indirect(ty) => self.any_of(module, graph, ty),
        }
    }

    fn any_of(&self, module: &Module, graph: &CallGraph, ty: HeapType) -> Summary {
        let mut summary = Summary::least(module, ty);
        summary.footprint.effects = Effects::TRAPS;
        for target in graph.callees(Callee::Indirect(ty)).filter_map(|target| self.get(target)) {
            summary.absorb(target);
        }
        summary
    }

    fn summarize(&self, module: &Module, func: Func) -> Summary {
        let ty = module.funcs[func].ty;
        let Some(body) = &module.funcs[func].body else {
            return Summary::opaque(module, ty, Effects::ALL, self.reach(Op::Call(func)));
        };
        if module.funcs[func].generator {
            // Making a generator runs none of its code, but may take over counted arguments.
            let effects = Effects::ALLOCATES | Effects::ESCAPES | Effects::WRITES_WORLD;
            return Summary::opaque(module, ty, effects, Slots::ALL);
        }
        let results = &module.signature(func).results;
        let webs = Webs::compute(body, results.len(), module, self);
        let mut footprint = self.footprint_of_body(body, &webs, module);
        let returns_objects =
            results.iter().any(|ty| ty.is_pointer() || matches!(ty, Type::Opaque(_)));
        let showing = Effects::WRITES | Effects::WRITES_WORLD | Effects::THROWS;
        if !returns_objects && !footprint.effects.intersects(showing) {
            footprint.effects = footprint.effects.without(Effects::ALLOCATES | Effects::ESCAPES);
        }
        let params = body.params.iter().map(|&param| {
            webs.of(param).as_parameter(webs.is_always_kept(body, body.entry(), param))
        });
        Summary { footprint, params: params.collect(), results: webs.results().collect() }
    }

    fn footprint_of_body(&self, body: &Body, webs: &Webs, module: &Module) -> Footprint {
        let mut total = Footprint::default();
        let mut add = |op: Op, args: &[Value], mut absent: Effects| {
            let effects = op.effects(module);
            if effects == Effects::NONE {
                return;
            }
            let has_object = (op.is_load() || op.is_store()) && !matches!(op, Op::SetGlobal(_));
            let is_new = |&it: &Value| body.as_const(it).is_none() && webs.of(it).is_new();
            if has_object && args.first().is_some_and(is_new) {
                absent = absent | Effects::READS | Effects::WRITES;
            }
            if effects.intersects(Effects::TRAPS) && cannot_trap(body, op, args) {
                absent = absent | Effects::TRAPS;
            }
            if effects.hoards() || op.makes_finalized(&module.types) {
                total.effects = total.effects | Effects::WRITES_WORLD;
            }
            if effects.without(absent) != Effects::NONE {
                let mut own = self.footprint(op, module);
                if absent.intersects(Effects::READS) {
                    (own.reads, own.writes) = Default::default();
                }
                total.extend(&Footprint { effects: own.effects.without(absent), ..own });
            }
        };
        let mut of_exits = Effects::NONE;
        for block in body.blocks.values() {
            for inst in &block.insts {
                add(inst.op, &inst.args, if inst.safe { Effects::TRAPS } else { Effects::NONE });
            }
            match block.term.exit {
                Exit::Try(Op::Prim(_)) => {}
                Exit::Try(op) => {
                    let mut handlers = block.term.successors().skip(1);
                    let is_caught = handlers.any(|landing| body.blocks[landing].catches_all());
                    let absent = if is_caught { Effects::THROWS } else { Effects::NONE };
                    add(op, &block.term.args, absent);
                }
                Exit::TailCall(op) => add(op, &block.term.args, Effects::NONE),
                Exit::Throw => of_exits = of_exits | Effects::THROWS | Effects::ESCAPES,
                Exit::Unreachable => of_exits = of_exits | Effects::TRAPS,
                _ => {}
            }
        }
        total.effects = total.effects | of_exits;
        total.endless =
            total.endless || total.effects.intersects(Effects::WRITES_WORLD) || !surely_ends(body);
        total
    }
}

fn surely_ends(body: &Body) -> bool {
    let flow = ControlFlow::of(body);
    !flow.has_cycle()
        || body.form == Form::Ssa && Induction::new(body, flow.into()).all_finite(body)
}
