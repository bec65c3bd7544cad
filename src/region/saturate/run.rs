//! Saturates the windows and the joins of one body.

use std::cell::OnceCell;
use std::hash::{Hash, Hasher};

use cranelift_entity::SecondaryMap;
use rustc_hash::{FxHashMap, FxHashSet, FxHasher};

use super::cost::CostModel;
use super::credit::{Claim, Replay};
use super::extraction::extract;
use super::extractor::Extractor;
use super::function::Function;
use super::joins::Candidate;
use super::outline::Outline;
use super::record::Record;
use super::region::{RegionClass, SaturatedRegion};
use super::scout::{Goal, Scout};
use super::search::{SearchRules, Trace};
use super::surroundings::Surroundings;
use super::terms::Span;
use super::window::{Effect, Member, Window};
use super::witness::{Witness, survey};
use super::{joins, terms};
use crate::analysis::ControlFlow;
use crate::analysis::definitions::Definitions;
use crate::flow::Context;
use crate::ir::{Body, Inst, Pos, Value};
use crate::region::names::Names;
use crate::region::{Analysis, EGraph, Event, Firing, Tracing, Verdict};
use crate::rules::Suspects;

/// What earlier searches of one function have come to. It is searched again after each pass that
/// may have given it new windows, and most are as they were.
#[derive(Default)]
pub(crate) struct Searched {
    /// The fingerprints of the windows that gained nothing.
    fruitless: FxHashSet<u64>,
    /// The nodes that have been taken from the function's budget. The last search has it anew.
    spent: usize,
    searches: usize,
}

pub(crate) struct Search<'a> {
    pub cx: Context<'a>,
    pub rules: &'a SearchRules,
    pub suspects: &'a Suspects,
    pub model: &'a dyn CostModel,
    pub extractor: &'a dyn Extractor,
    pub analysis: &'a Analysis,
    pub tracing: Option<Tracing>,
    pub goal: Goal,
    pub searched: &'a mut Searched,
    pub record: Record,
}

/// A search that is over.
struct Ended<'a> {
    window: &'a Window,
    egraph: &'a EGraph,
    trace: Trace,
    /// The fingerprint of its code.
    print: u64,
    pos: Pos,
    is_improved: bool,
}

impl<'a> Search<'a> {
    /// Saturates an SSA body and keeps what is cheaper. Dead code may be left.
    pub fn run(mut self, body: &mut Body) -> Record {
        let (cx, module) = (self.cx, self.cx.module);
        self.searched.searches += 1;
        if self.goal == Goal::Cost {
            self.searched.spent = 0;
        }
        let room = cx.budgets.saturation.function_nodes.of(body.size());
        let (definitions, flow) = (Definitions::compute(body), cx.flow.of(body));
        let mut uses = OnceCell::new();
        let scout = self.scout(body, &definitions, &uses);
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
        if !spans.is_empty() {
            let runs = |span: &Span| flow.frequencies().block(span.block);
            spans.sort_by(|a, b| runs(b).total_cmp(&runs(a)));
            // Until its test has been moved to its end, a loop may well not run at all.
            let hoists = cx.budgets.for_speed && self.goal == Goal::Cost;
            let mut function = Function::new(body, flow.clone(), definitions, hoists);
            for span in &spans {
                if self.searched.spent < room && !self.record.has_failed() {
                    let (fired, improved) =
                        (self.record.firings.len(), self.record.windows.improved);
                    self.window(span, body, &mut function);
                    if self.record.windows.improved > improved {
                        let motives = self.scout(body, &function.definitions, &uses).motives(span);
                        self.credit_motives(motives, fired, span.insts(body)[0].pos);
                    }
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
            if self.searched.spent < room && !self.record.has_failed() {
                self.join(candidate, body, &flow);
            }
        }
        self.record
    }

    fn scout<'s>(
        &self,
        body: &'s Body,
        definitions: &'s Definitions,
        uses: &'s OnceCell<SecondaryMap<Value, u32>>,
    ) -> Scout<'s>
    where
        'a: 's,
    {
        let Self { cx, rules, model, goal, .. } = *self;
        Scout { body, module: cx.module, rules, model, definitions, goal, uses, without: None }
    }

    /// Credits the `motives` for the window at `pos`, whose own firings start at `first`. Its gain
    /// rests on them even if they did nothing.
    fn credit_motives(&mut self, motives: Vec<usize>, first: usize, pos: Pos) {
        for rule in motives {
            if self.record.firings[first..].iter().all(|it| it.rule != rule) {
                self.record.firings.push(Firing { rule, pos });
                let (term, verdict) = ("the window from here".to_owned(), Verdict::CausedSearch);
                self.record.events.extend(self.tracing.map(|_| Event { rule, pos, term, verdict }));
            }
        }
    }

    fn window(&mut self, span: &Span, body: &mut Body, function: &mut Function) {
        let module = self.cx.module;
        let around = Surroundings::find(span, body, module, function);
        let uses = around.insts().flat_map(|inst| &inst.results).map(|&it| function.uses[it]);
        let may_hoist = function.hoists && around.reads_invariant();
        let print = fingerprint(body, around.insts(), uses.chain([u32::from(may_hoist)]));
        if self.searched.fruitless.contains(&print) {
            return;
        }
        let (window, egraph) = around.load(self.analysis.clone());
        let Some((egraph, trace)) = self.saturate(&window, egraph) else { return };
        let pos = span.insts(body)[0].pos;
        let tools = (module, self.model, self.extractor);
        let extraction = match extract(&window, &egraph, tools, body, function) {
            Ok(extraction) => extraction,
            Err(wrong) => return self.record.wrong_picks = Some((pos, wrong)),
        };
        let is_improved = extraction.is_improved();
        self.record.did_more_than_respell |=
            !extraction.removed.is_empty() || function.has_replaced();
        let ended = Ended { window: &window, egraph: &egraph, trace, print, pos, is_improved };
        self.conclude(
            ended,
            (body, &function.flow),
            |replay| replay.claims(&extraction),
            |outline| outline.of_window(&extraction, (module, body, function)),
        );
    }

    fn join(&mut self, candidate: Candidate, body: &mut Body, flow: &ControlFlow) {
        let print = fingerprint(body, candidate.insts(), []);
        if self.searched.fruitless.contains(&print) {
            return;
        }
        let (window, egraph) = candidate.load(body, self.cx.module, self.analysis.clone());
        let Some((egraph, trace)) = self.saturate(&window, egraph) else { return };
        let (results, pos) = (candidate.results(&window), candidate.pos());
        let is_improved = results.iter().all(|&it| egraph.find(it) == egraph.find(results[0]));
        let ended = Ended { window: &window, egraph: &egraph, trace, print, pos, is_improved };
        let prices = (self.cx.module, &*body, self.model);
        self.conclude(
            ended,
            (body, flow),
            |replay| results.iter().map(|&it| replay.claim([it, results[0]], pos)).collect(),
            |outline| outline.of_join((&window, &results, is_improved), prices),
        );
        if is_improved {
            candidate.commit(body);
            self.record.did_more_than_respell = true;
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

    /// Credits the rules with the `claims` of a search that changed the code, or remembers that it
    /// did not. A traced run keeps its `classes`.
    fn conclude(
        &mut self,
        Ended { window, egraph, trace, print, pos, is_improved }: Ended<'_>,
        (body, flow): (&Body, &ControlFlow),
        claims: impl FnOnce(&mut Replay<'_>) -> Vec<Claim>,
        classes: impl FnOnce(Outline<'_, '_>) -> Vec<RegionClass>,
    ) {
        let (mut replay, mut credits) = (None, Vec::new());
        if is_improved {
            self.record.windows.improved += 1;
            let replay = replay.insert(Replay::new(self.rules, &trace, egraph));
            let claims = claims(replay);
            credits = replay.credit(claims);
            credits.iter().for_each(|credit| self.record.credit(&trace, credit));
        } else {
            self.searched.fruitless.insert(print);
        }
        let Some(Tracing { watched }) = self.tracing else { return };
        let module = self.cx.module;
        let witness = Witness { rules: self.rules, module, body, window, egraph };
        witness.tell(&trace, &credits, watched, &mut self.record.events);
        let names = &mut Names::new(module, body);
        let is_own = |it: &&(usize, Effect)| !matches!(it.1, Effect::Offset(_));
        self.record.regions.push(SaturatedRegion {
            block: body.blocks[window.block].name,
            pos,
            runs: flow.frequencies().block(window.block),
            search: self.searched.searches,
            operations: window.members.len() + window.effects.iter().filter(is_own).count(),
            is_improved,
            was_cut: trace.was_cut,
            classes: classes(Outline::new(egraph, (window, trace.loaded), module, names)),
            proofs: replay.map_or(Vec::new(), |mut it| it.proofs(&credits, names)),
        });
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
