//! For running egg oneself: one block as an e-graph and back, or every window of a body.

use egg::Id;
use rustc_hash::FxHashMap;

use super::cost::CostModel;
use super::extraction::extract;
use super::extractor::{Extractor, LocalSearch, WrongPicks};
use super::function::Function;
use super::load::{Loader, Traps};
use super::surroundings::Surroundings;
use super::terms;
use super::window::{Effect, Window};
use crate::flow::{keeping_holds, place_phis};
use crate::ir::{Block, Body, Form, Module, Value};
use crate::region::{Analysis, EGraph};

const LOCAL_SEARCH_IS_RIGHT: &str = "the default extractor only improves on a right answer";

/// The terms of one block of a body in SSA form, loads and stores included.
///
/// Memory that others can see is one chain of heap versions, cut by calls. A new object has a chain
/// of its own, starting at `(fresh p)`, until it escapes. [`BlockGraph::extract`] is the way back.
///
/// ```
/// use eggress::{egg::Runner, formats::eir, ir::Const, region, rules::RuleSet};
///
/// let module = eir::parse(
///     "struct Box { value: i64 }
///      func @f(p: ref Box) -> i64 {
///      entry:
///        setfield p, Box.value, 7
///        x = getfield p, Box.value
///        return x
///      }",
/// )?;
/// let (_, body) = module.bodies().next().unwrap();
/// let mut graph = region::BlockGraph::load(&module, body, body.entry());
/// let returned = graph.class_of(body.blocks[body.entry()].term.args[0]).unwrap();
///
/// let rewrites = region::rewrites(&RuleSet::shipped());
/// let runner: Runner<_, _> = Runner::default().with_egraph(graph.egraph).run(&rewrites);
/// assert_eq!(runner.egraph[returned].data.constant, Some(Const::I64(7)));
/// # Ok::<(), eggress::diagnostic::Diagnostics>(())
/// ```
#[non_exhaustive]
pub struct BlockGraph {
    /// The graph. For explanations, pass it through
    /// [`with_explanations`](crate::region::with_explanations) before any rule runs: egg's own
    /// `with_explanations_enabled` panics on a graph that holds terms.
    pub egraph: EGraph,
    classes: FxHashMap<Value, Id>,
    window: Window,
}

impl BlockGraph {
    /// Loads `block`. An operation that rules cannot speak of gives a leaf.
    pub fn load(module: &Module, body: &Body, block: Block) -> Self {
        let mut loader =
            Loader::new(module, body, block, Analysis::new(module), Traps::SeenThrough, &|value| {
                value
            });
        let insts = &body.blocks[block].insts;
        insts.iter().enumerate().for_each(|(index, inst)| loader.add(index, inst));
        // These only get a class to be asked for, so no term rests on them.
        insts
            .iter()
            .flat_map(|inst| inst.args.iter().chain(&inst.results))
            .for_each(|&it| loader.name(it));
        let (window, mut egraph, classes) = loader.finish();
        egraph.rebuild();
        Self { egraph, classes, window }
    }

    /// The class of a value that the block computes or uses.
    pub fn class_of(&self, value: Value) -> Option<Id> {
        self.classes.get(&value).copied()
    }

    /// The class of the heap after instruction `index` of the block, if that is a store.
    pub fn heap_after(&self, index: usize) -> Option<Id> {
        let effects = &self.window.effects;
        match effects[effects.binary_search_by_key(&index, |it| it.0).ok()?].1 {
            Effect::Store { after, .. } => Some(after),
            _ => None,
        }
    }

    /// Rewrites the block by what [`BlockGraph::egraph`] now holds, and says whether it changed.
    ///
    /// Loads, copies, stores and allocations go where the graph shows that they can, and the
    /// computations are replaced if there is code that is cheaper under `model`. Rules see through
    /// operations that can trap, so the last one whose result they saw stays as it is, with all
    /// before it. A graph in which two different constants were merged is ignored.
    /// So is one whose code would change what is inferred about the references that a generator holds.
    ///
    /// `examples/round_trip.rs` takes a block there and back.
    ///
    /// # Panics
    ///
    /// If `body` is not in SSA form. It may also if `body` has changed since it was loaded, or if
    /// the graph is another than the one that was loaded.
    pub fn extract(self, body: &mut Body, module: &Module, model: &dyn CostModel) -> bool {
        self.extract_with(body, module, model, &LocalSearch).expect(LOCAL_SEARCH_IS_RIGHT)
    }

    /// The same, with `extractor` to choose the computations. If its answer is wrong, the code
    /// stays as it is.
    pub fn extract_with(
        mut self,
        body: &mut Body,
        module: &Module,
        model: &dyn CostModel,
        extractor: &dyn Extractor,
    ) -> Result<bool, WrongPicks> {
        assert!(body.form == Form::Ssa, "place phis before a block is loaded");
        self.egraph.rebuild();
        let edit = |body: &mut Body| {
            let mut function = Function::alone(body, module);
            if self.egraph.analysis.conflict.is_none()
                && function.flow.cfg().is_reachable(self.window.block)
            {
                extract(
                    &self.window,
                    &self.egraph,
                    (module, model, extractor),
                    body,
                    &mut function,
                )?;
            }
            Ok(function.finish(body))
        };
        keeping_holds(body, module, edit).unwrap_or(Ok(false))
    }
}

/// Hands each window of `body` to `search` as an e-graph, and extracts from the graph that comes
/// back. It says whether the code changed.
///
/// A window is up to `most_operations` computations of one block, with its loads and stores. `search`
/// may add to the graph and merge its classes, usually by running an [`egg::Runner`] over
/// [`rewrites`](crate::region::rewrites). The window is replaced only by code that is cheaper under `model`.
/// A graph in which two different constants were merged is ignored. The body is put into SSA form.
/// Nothing changes if the result would change what is inferred about the references that a generator holds.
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
/// It may if `search` returns another graph than the one it was given, or than the copy that
/// [`with_explanations`](crate::region::with_explanations) makes of it. Use that in place of egg's
/// `with_explanations_enabled`, which panics on a graph that holds terms.
pub fn search_windows(
    body: &mut Body,
    module: &Module,
    most_operations: usize,
    model: &dyn CostModel,
    mut search: impl FnMut(EGraph) -> EGraph,
) -> bool {
    let edit = |body: &mut Body| {
        place_phis(body);
        let mut function = Function::alone(body, module);
        for span in terms::spans(body, module, most_operations.max(1), |_| false) {
            if !function.flow.cfg().is_reachable(span.block) {
                continue;
            }
            let (window, mut egraph) =
                Surroundings::find(&span, body, module, &function).load(Analysis::new(module));
            egraph.rebuild();
            egraph = search(egraph);
            egraph.rebuild();
            if egraph.analysis.conflict.is_none() {
                extract(&window, &egraph, (module, model, &LocalSearch), body, &mut function)
                    .expect(LOCAL_SEARCH_IS_RIGHT);
            }
        }
        function.finish(body)
    };
    keeping_holds(body, module, edit).unwrap_or(false)
}
