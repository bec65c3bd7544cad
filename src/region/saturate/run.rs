//! Saturates the windows and the joins of one body.

use std::cell::OnceCell;
use std::hash::{Hash, Hasher};

use rustc_hash::{FxHashMap, FxHashSet, FxHasher};

use super::cost::CostModel;
use super::extraction::{Change, extract};
use super::function::Function;
use super::joins::Candidate;
use super::record::Record;
use super::scout::{Goal, Scout};
use super::search::{SearchRules, Trace};
use super::surroundings::Surroundings;
use super::terms::Span;
use super::window::{Member, Window};
use super::witness::{Witness, survey};
use super::{joins, terms};
use crate::analysis::definitions::Definitions;
use crate::flow::Context;
use crate::ir::{Body, Inst, Pos, Value};
use crate::region::{Analysis, EGraph, Tracing};
use crate::rules::Suspects;

/// What earlier searches of one function have come to. It is searched again after each pass that
/// may have given it new windows, and most are as they were.
#[derive(Default)]
pub(crate) struct Searched {
    /// The fingerprints of the windows that gained nothing.
    fruitless: FxHashSet<u64>,
    /// The nodes that have been taken from the function's budget. The last search has it anew.
    spent: usize,
}

pub(crate) struct Search<'a> {
    pub cx: Context<'a>,
    pub rules: &'a SearchRules,
    pub suspects: &'a Suspects,
    pub model: &'a dyn CostModel,
    pub analysis: &'a Analysis,
    pub tracing: Option<Tracing>,
    pub goal: Goal,
    pub searched: &'a mut Searched,
    pub record: Record,
}

impl Search<'_> {
    /// Saturates an SSA body and keeps what is cheaper. Dead code may be left.
    pub fn run(mut self, body: &mut Body) -> Record {
        let (cx, module) = (self.cx, self.cx.module);
        if self.goal == Goal::Cost {
            self.searched.spent = 0;
        }
        let room = cx.budgets.saturation.function_nodes.of(body.size());
        let (definitions, flow) = (Definitions::compute(body), cx.flow.of(body));
        let scout = Scout {
            body,
            module,
            rules: self.rules,
            model: self.model,
            definitions: &definitions,
            goal: self.goal,
            uses: OnceCell::new(),
        };
        let all = terms::spans(body, module, cx.budgets.saturation.window, |inst| {
            scout.ends_window(inst)
        });
        let is_worth_it =
            |span: &&Span| flow.cfg().is_reachable(span.block) && scout.is_promising(span);
        let mut spans: Vec<Span> = all.iter().filter(is_worth_it).cloned().collect();
        if let Some(rule) = self.tracing.and_then(|it| it.watched)
            && self.goal == Goal::Cost
        {
            self.record.events =
                survey(body, cx, (self.rules, rule), [&all, &spans], self.analysis);
        }
        let mut uses = scout.uses;
        if !spans.is_empty() {
            let runs = |span: &Span| flow.frequencies().block(span.block);
            spans.sort_by(|a, b| runs(b).total_cmp(&runs(a)));
            // Until its test has been moved to its end, a loop may well not run at all.
            let hoists = cx.budgets.for_speed && self.goal == Goal::Cost;
            let mut function = Function::new(body, flow.clone(), definitions, hoists);
            for span in &spans {
                if self.searched.spent < room && self.record.merge.is_none() {
                    self.window(span, body, &mut function);
                } else {
                    self.record.windows.skipped += 1;
                }
            }
            if function.finish(body) {
                uses = OnceCell::new();
            }
        }
        for candidate in joins::candidates(body, module, &flow, cx.budgets.saturation.window, &uses)
        {
            if self.searched.spent < room && self.record.merge.is_none() {
                self.join(candidate, body);
            }
        }
        self.record
    }

    fn window(&mut self, span: &Span, body: &mut Body, function: &mut Function) {
        let module = self.cx.module;
        let around = Surroundings::find(span, body, module, function);
        let uses = around.insts().flat_map(|inst| &inst.results).map(|&it| function.uses[it]);
        let print = fingerprint(
            body,
            around.insts(),
            uses.chain([u32::from(function.hoists && function.way_out(span.block).is_some())]),
        );
        if self.searched.fruitless.contains(&print) {
            return;
        }
        let (window, egraph) = around.load(self.analysis.clone());
        let Some((egraph, trace)) = self.saturate(&window, egraph) else { return };
        let changes = extract(&window, &egraph, (module, self.model), body, function);
        self.conclude(&window, (&egraph, &trace), body, changes, print);
    }

    fn join(&mut self, candidate: Candidate, body: &mut Body) {
        let print = fingerprint(body, candidate.insts(), []);
        if self.searched.fruitless.contains(&print) {
            return;
        }
        let (window, egraph) = candidate.load(body, self.cx.module, self.analysis.clone());
        let Some((egraph, trace)) = self.saturate(&window, egraph) else { return };
        let common = candidate.common(&window, &egraph);
        let changes = common.map(|(class, pos)| vec![Change { class, operands: Vec::new(), pos }]);
        self.conclude(&window, (&egraph, &trace), body, changes, print);
        if common.is_some() {
            candidate.commit(body);
        }
    }

    /// Runs the rules. Gives nothing if they contradict each other.
    fn saturate(&mut self, window: &Window, egraph: EGraph) -> Option<(EGraph, Trace)> {
        let budget = &self.cx.budgets.saturation;
        // Memory comes on top, since the rules for saturation seldom add to it.
        let memory = 2 * window.effects.len();
        let nodes = budget.window_nodes.of(window.members.len()) + memory;
        let (egraph, trace) = self.rules.run(egraph, nodes, budget.rounds);
        self.searched.spent += egraph.nodes().len().saturating_sub(memory);
        self.record.add_search(&trace);
        let Some((a, b)) = egraph.analysis.conflict else { return Some((egraph, trace)) };
        if !window.has_assumptions
            || trace.steps.iter().any(|it| self.suspects.is_false(it.rule, &[a, b]))
        {
            let is_merged =
                |it: &&Member| [Some(a), Some(b)].contains(&egraph[it.class].data.constant);
            let member = window.members.iter().find(is_merged).or(window.members.first());
            self.record.blame(&trace, &egraph, [a, b], member.map_or(Pos::default(), |it| it.pos));
        }
        None
    }

    /// Credits the rules with the `changes` to a window, or remembers that there were none.
    fn conclude(
        &mut self,
        window: &Window,
        (egraph, trace): (&EGraph, &Trace),
        body: &Body,
        changes: Option<Vec<Change>>,
        print: u64,
    ) {
        match changes {
            Some(_) => self.record.windows.improved += 1,
            None => _ = self.searched.fruitless.insert(print),
        }
        let mut credited = Vec::new();
        for Change { class, operands, pos } in changes.into_iter().flatten() {
            let steps = self.record.credit(trace, egraph, class, &operands, pos);
            credited.extend(steps.into_iter().map(|step| (step, pos)));
        }
        if let Some(Tracing { watched }) = self.tracing {
            let witness =
                Witness { rules: self.rules, module: self.cx.module, body, window, egraph };
            witness.tell(trace, &credited, watched, &mut self.record.events);
        }
    }
}

/// A hash of `insts` and their `setting`. Walks number values anew, so those count by where they
/// first appear.
fn fingerprint<'a>(
    body: &Body,
    insts: impl Iterator<Item = &'a Inst>,
    setting: impl IntoIterator<Item = u32>,
) -> u64 {
    let mut hasher = FxHasher::default();
    let mut numbers: FxHashMap<Value, usize> = FxHashMap::default();
    for inst in insts {
        inst.op.hash(&mut hasher);
        for &value in inst.args.iter().chain(&inst.results) {
            let next = numbers.len();
            (*numbers.entry(value).or_insert(next), body.as_const(value)).hash(&mut hasher);
        }
    }
    setting.into_iter().for_each(|it| it.hash(&mut hasher));
    hasher.finish()
}
