//! The second tier: equality saturation on windows of pure operations, and extraction by cost.
//!
//! Budgets count nodes and rounds, never seconds, and the windows that run most often go first. A
//! window is replaced only by cheaper code, so running out of budget costs nothing but the gain.

mod choices;
mod cost;
mod definedness;
mod extract;
mod function;
mod plan;
mod record;
mod scout;
mod search;
mod terms;
mod window;
mod witness;

use crate::budgets::Level;
use egg::Id;

use self::choices::Prices;
use self::function::Function;
use self::plan::Plan;
use self::scout::Scout;
use self::terms::Span;
use self::window::Window;
use self::witness::{Witness, survey};
use super::trace::Tracing;
use super::{Analysis, EGraph};
use crate::analysis::ControlFlow;
use crate::analysis::definitions::Definitions;
use crate::budgets::Budgets;
use crate::flow::{Context, place_phis};
use crate::ir::{Body, Module, Pos};

pub use self::cost::{CostModel, Size, Speed};
pub(crate) use self::record::Record;
pub use self::record::{Effort, Windows};
pub(crate) use self::search::SearchRules;

/// Saturates the windows of an SSA body and keeps what is cheaper. Dead code may be left.
pub(crate) fn saturate(
    body: &mut Body,
    cx: Context<'_>,
    (rules, model): (&SearchRules, &dyn CostModel),
    analysis: &Analysis,
    tracing: Option<Tracing>,
) -> Record {
    let (module, budget) = (cx.module, &cx.budgets.saturation);
    let mut record = Record::default();
    let definitions = Definitions::compute(body);
    let scout = Scout { body, module, rules, model, definitions: &definitions };
    let mut spans = terms::spans(body, module, budget.window, |inst| scout.might_pay(inst));
    let watched = tracing.and_then(|tracing| tracing.watched);
    if let Some(rule) = watched {
        record.events = survey(body, cx, (rules, rule), &spans, analysis);
    }
    if spans.is_empty() {
        return record;
    }
    let mut function = Function::new(body, cx.flow.of(body), definitions, cx.budgets);
    spans.retain(|span| function.flow.cfg().is_reachable(span.block));
    let runs = |span: &Span| function.flow.frequencies().block(span.block);
    spans.sort_by(|a, b| runs(b).total_cmp(&runs(a)));

    let mut left = budget.function_nodes.of(body.size());
    let mut analysis = analysis.clone();
    for span in &spans {
        if left == 0 {
            break;
        }
        let (window, egraph) = Window::load(span, body, module, &function, analysis);
        let nodes = budget.window_nodes.of(window.terms.len());
        let (egraph, trace) = rules.run(egraph, nodes, budget.rounds);
        left = left.saturating_sub(egraph.nodes().len());
        record.add_search(&trace);
        let pos = |index: usize| -> Pos { body.blocks[span.block].insts[index].pos };
        // No term of a window traps and no fact depends on the path, so even in code that cannot
        // be reached, only a false rule merges two constants.
        if let Some((a, b)) = egraph.analysis.conflict {
            let is_merged = |class: Id| [Some(a), Some(b)].contains(&egraph[class].data.constant);
            let term = window.terms.iter().find(|term| is_merged(term.class));
            record.blame(&trace, &egraph, [a, b], pos(term.map_or(span.range.start, |t| t.index)));
            return record;
        }
        let prices = Prices { model, module, body, function: &function, window: &window };
        let plan = Plan::extract(&egraph, &prices);
        let mut credited: Vec<(usize, Pos)> = Vec::new();
        for (class, operands, term) in plan.iter().flat_map(|it| it.novelties(&window, &egraph)) {
            let steps = record.credit(&trace, &egraph, class, &operands, pos(term.index));
            credited.extend(steps.into_iter().map(|step| (step, pos(term.index))));
        }
        if tracing.is_some() {
            let witness = Witness { rules, module, body, window: &window, egraph: &egraph };
            witness.tell(&trace, &credited, watched, &mut record.events);
        }
        if let Some(plan) = plan {
            record.windows.improved += 1;
            plan.commit(&window, body, &mut function);
        }
        analysis = egraph.analysis;
    }
    record.windows.skipped = spans.len() - record.windows.searched;
    function.finish(body);
    record
}

/// Hands each window of `body` to `search` as an e-graph, and extracts from the graph that comes
/// back. It says whether the code changed.
///
/// A window is at most `most_operations` pure operations of one block that cannot trap. `search`
/// may add to the graph and merge its classes, usually by running an [`egg::Runner`] over
/// [`rewrites`](super::rewrites). The window is replaced only by code that is cheaper under `model`.
/// A graph in which two different constants were merged is ignored. The body is put into SSA form.
///
/// ```
/// use eggress::{egg::Runner, formats::eir, region, rules::RuleSet};
///
/// let mut module = eir::parse(
///     "func @f(a: i64, b: i64, c: i64) -> i64 {
///      entry:
///        x = mul a, b
///        y = mul a, c
///        z = add x, y
///        return z
///      }",
/// )?;
/// let f = module.func_named("f").unwrap();
/// let mut body = module.funcs[f].body.take().unwrap();
/// let rewrites = region::rewrites(&RuleSet::shipped());
/// region::search_windows(&mut body, &module, 100, &region::Speed, |egraph| {
///     Runner::<_, _>::default().with_egraph(egraph).with_iter_limit(3).run(&rewrites).egraph
/// });
/// assert_eq!(body.insts().count(), 2);
/// # Ok::<(), eggress::diagnostic::Diagnostics>(())
/// ```
///
/// # Panics
///
/// It may if `search` returns another graph than the one it was given.
pub fn search_windows(
    body: &mut Body,
    module: &Module,
    most_operations: usize,
    model: &dyn CostModel,
    mut search: impl FnMut(EGraph) -> EGraph,
) -> bool {
    place_phis(body);
    let (flow, budgets) = (ControlFlow::of(body), Budgets::new(Level::O2, &module.target));
    let mut function = Function::new(body, flow.into(), Definitions::compute(body), &budgets);
    for span in terms::spans(body, module, most_operations.max(1), |_| true) {
        if !function.flow.cfg().is_reachable(span.block) {
            continue;
        }
        let (window, egraph) = Window::load(&span, body, module, &function, Analysis::new(module));
        let mut egraph = search(egraph);
        egraph.rebuild();
        let prices = Prices { model, module, body, function: &function, window: &window };
        if egraph.analysis.conflict.is_none()
            && let Some(plan) = Plan::extract(&egraph, &prices)
        {
            plan.commit(&window, body, &mut function);
        }
    }
    function.finish(body)
}
