//! The options of a run.

use std::sync::{Arc, OnceLock};

use super::names::{Pass, Pipeline};
use super::own::{OwnExtractor, OwnPass, PassContext};
use crate::budgets::Level;
use crate::flow::{Grouping, Strategy};
use crate::ir::{Form, Module};
use crate::profile::Profile;
use crate::region::{CostModel, Extractor, LocalSearch, RuleTable, SearchRules, Size, Speed};
use crate::rules::RuleSet;

/// Is told the pass, how many functions it has finished, and how many there are.
type Progress = dyn Fn(Pass, usize, usize) + Send + Sync;

/// Only `*` is special. Names may well hold a `?`.
type NamePattern = wildmatch::WildMatchPattern<'*', '\0'>;

/// Optimizes modules. One optimizer can be used for many, also from several threads.
///
/// ```
/// use eggress::{Level, Optimizer, formats::eir};
///
/// let mut module = eir::parse(
///     "struct Box { value: i64 }
///      func @f(x: i64) -> i64 {
///      entry:
///        p = malloc Box
///        setfield p, Box.value, x
///        y = getfield p, Box.value
///        return y
///      }",
/// )?;
/// let report = Optimizer::new().level(Level::O1).optimize(&mut module)?;
/// assert!(!eir::print(&module).contains("malloc"));
/// assert_eq!((report.stats.ops_before, report.stats.ops_after), (4, 1));
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
#[derive(Clone)]
pub struct Optimizer {
    pub(super) level: Level,
    pub(super) pipeline: Pipeline,
    pub(super) passes: Option<Vec<Pass>>,
    pub(super) own: Vec<OwnPass>,
    pub(super) emit: Form,
    pub(super) grouping: Arc<dyn Grouping>,
    cost_model: Option<Arc<dyn CostModel>>,
    pub(super) extractor: Arc<dyn Extractor>,
    pub(super) max_growth: Option<u32>,
    pub(super) profile: Option<Arc<Profile>>,
    pub(super) no_inline: Vec<NamePattern>,
    pub(super) skip: Vec<NamePattern>,
    pub(super) threads: usize,
    pub(super) verify_each: bool,
    pub(super) incremental: bool,
    pub(super) closed_world: bool,
    pub(super) snapshots: Vec<Pass>,
    pub(super) trace: bool,
    pub(super) watched: Option<String>,
    pub(super) progress: Option<Arc<Progress>>,
    /// The shipped rules, unless others were given.
    rules: Option<Arc<Rules>>,
}

pub(super) struct Rules {
    pub set: RuleSet,
    pub table: RuleTable,
    search: OnceLock<SearchRules>,
}

impl Rules {
    fn new(set: RuleSet) -> Self {
        Self { table: RuleTable::new(&set), search: OnceLock::new(), set }
    }

    pub fn search(&self) -> &SearchRules {
        self.search.get_or_init(|| SearchRules::new(&self.set, &self.table))
    }
}

impl Default for Optimizer {
    fn default() -> Self {
        Self {
            level: Level::O2,
            pipeline: Pipeline::EGraph,
            passes: None,
            own: Vec::new(),
            emit: Form::Ssa,
            grouping: Arc::new(Strategy::default()),
            cost_model: None,
            extractor: Arc::new(LocalSearch),
            max_growth: None,
            profile: None,
            no_inline: Vec::new(),
            skip: Vec::new(),
            threads: 0,
            verify_each: false,
            incremental: false,
            closed_world: false,
            snapshots: Vec::new(),
            trace: false,
            watched: None,
            progress: None,
            rules: None,
        }
    }
}

impl Optimizer {
    /// The e-graph pipeline at `-O2`, with the shipped rules, on all cores, giving SSA.
    pub fn new() -> Self {
        Self::default()
    }

    /// Sets how hard to try.
    pub fn level(self, level: Level) -> Self {
        Self { level, ..self }
    }

    /// Lets the uncompressed code grow by `percent`, in place of the limits that the format has.
    /// [`Level::Os`] still keeps the download from growing.
    pub fn max_growth(self, percent: u32) -> Self {
        Self { max_growth: Some(percent), ..self }
    }

    /// Has `profile` say which code is hot, and where indirect calls go. It must be of the module that
    /// is optimized, as that was read. For several runs, [add](Profile::add) their profiles first.
    pub fn profile(self, profile: Profile) -> Self {
        Self { profile: Some(Arc::new(profile)), ..self }
    }

    /// Never inlines the functions whose names match `pattern`, where `*` stands for any text. A
    /// name has no `@` before it. The module keeps this mark, as it does that of `skip`.
    pub fn no_inline(mut self, pattern: &str) -> Self {
        self.no_inline.push(NamePattern::new(pattern));
        self
    }

    /// Leaves the code of the functions that match `pattern` alone, as [`skip`] says.
    ///
    /// [`skip`]: crate::ir::Function::skip
    pub fn skip(mut self, pattern: &str) -> Self {
        self.skip.push(NamePattern::new(pattern));
        self
    }

    /// Sets what simplifies straight-line code.
    pub fn pipeline(self, pipeline: Pipeline) -> Self {
        Self { pipeline, ..self }
    }

    /// Uses `rules` in place of the shipped ones.
    pub fn rules(self, rules: RuleSet) -> Self {
        Self { rules: Some(Arc::new(Rules::new(rules))), ..self }
    }

    /// Runs just these passes, in this order.
    pub fn passes(self, passes: impl IntoIterator<Item = Pass>) -> Self {
        Self { passes: Some(passes.into_iter().collect()), ..self }
    }

    /// Adds a pass of one's own, which is run on each function.
    ///
    /// It comes after [`Pass::Calls`], and the regions are rewritten again after it. `-O0` runs
    /// no pass. To place it elsewhere, list [`Pass::Own`] among the [`passes`](Self::passes). If it
    /// leaves code that does not verify, or panics, the run ends with
    /// [`Error::OwnPass`](super::Error::OwnPass).
    pub fn add_pass(
        mut self,
        name: &'static str,
        run: impl Fn(PassContext<'_>) + Send + Sync + 'static,
    ) -> Self {
        self.own.push(OwnPass { name, run: Arc::new(run) });
        self
    }

    /// Sets the form of the result. A target that cannot hold SSA always gets locals.
    pub fn emit(self, emit: Form) -> Self {
        Self { emit, ..self }
    }

    /// Sets which values may share a local when SSA is left: a [`Strategy`], or one's own.
    pub fn coalesce(self, grouping: impl Grouping + 'static) -> Self {
        Self { grouping: Arc::new(grouping), ..self }
    }

    /// Sets what saturation minimizes: [`Speed`], [`Size`], or one's own. The default is
    /// `Size` at [`Level::Os`], and otherwise `Speed`.
    pub fn cost_model(self, model: impl CostModel + 'static) -> Self {
        Self { cost_model: Some(Arc::new(model)), ..self }
    }

    /// Sets what chooses the computations of each saturated window, in place of [`LocalSearch`].
    /// A wrong answer ends the run with [`Error::Extractor`](super::Error::Extractor).
    pub fn extractor(self, extractor: impl Extractor + 'static) -> Self {
        Self { extractor: Arc::new(OwnExtractor(extractor)), ..self }
    }

    /// Sets the number of threads; 0 uses the current `rayon` pool. The result does not depend on it.
    pub fn threads(self, threads: usize) -> Self {
        Self { threads, ..self }
    }

    /// Runs the verifier, and the checker of any pass that has one, after each pass.
    pub fn verify_each(self, verify_each: bool) -> Self {
        Self { verify_each, ..self }
    }

    /// Optimizes only the functions that no earlier run has. They may inline the others, whose code
    /// stays as it is.
    ///
    /// Such a run also makes the module [open](crate::ir::Module::open), so it removes no function and assumes
    /// nothing about indirect calls. Use it for the first run too, unless the module is open.
    pub fn incremental(self, incremental: bool) -> Self {
        Self { incremental, ..self }
    }

    /// Promises that outside code only holds and hands back the structs and arrays that it gets
    /// under an abstract type, such as `any` or `externref`: it does not read, write or compare
    /// them, and makes none of its own. Nor does it look at a global or a prebuilt object that is
    /// not imported or exported, or into an uncaught exception. `docs/calls.md` has the details.
    ///
    /// More objects can then be made once, and more fields are known to be unread. If the promise
    /// is broken, the outside may see one object where there were two, or a blank field.
    ///
    /// ```
    /// use eggress::{Optimizer, formats::eir};
    ///
    /// let text = "struct Box { value: i64 }
    ///      global last: ref Box
    ///      export func @reset() {
    ///        p = new Box(0)
    ///        setglobal last, p
    ///        return
    ///      }";
    /// for closed in [false, true] {
    ///     let mut module = eir::parse(text)?;
    ///     Optimizer::new().closed_world(closed).optimize(&mut module)?;
    ///     assert_eq!(eir::print(&module).contains("private object"), closed);
    /// }
    /// # Ok::<(), Box<dyn std::error::Error>>(())
    /// ```
    pub fn closed_world(self, closed_world: bool) -> Self {
        Self { closed_world, ..self }
    }

    /// Keeps a copy of each body after `pass`, in [`Report::snapshots`](super::Report::snapshots).
    pub fn snapshot_after(mut self, pass: Pass) -> Self {
        self.snapshots.push(pass);
        self
    }

    /// Records the term before and after each firing, in [`Report::events`](super::Report::events),
    /// and the e-graphs of saturation in [`Report::regions`](super::Report::regions).
    pub fn trace(self) -> Self {
        Self { trace: true, ..self }
    }

    /// Traces, and also records where the rule called `name` did not fire, and why.
    pub fn watch(self, name: &str) -> Self {
        Self { watched: Some(name.to_owned()), ..self.trace() }
    }

    /// Calls `progress` with the pass, the functions it has finished and their total, as work goes on.
    pub fn on_progress(
        self,
        progress: impl Fn(Pass, usize, usize) + Send + Sync + 'static,
    ) -> Self {
        Self { progress: Some(Arc::new(progress)), ..self }
    }

    /// The rules in use.
    pub fn rule_set(&self) -> &RuleSet {
        &self.compiled_rules().set
    }

    pub(super) fn unmatched_patterns(&self, module: &Module) -> Vec<String> {
        let is_unmatched = |pattern: &&NamePattern| {
            !module.bodies().any(|(func, _)| pattern.matches(module.funcs[func].name.as_str()))
        };
        self.no_inline
            .iter()
            .chain(&self.skip)
            .filter(is_unmatched)
            .map(ToString::to_string)
            .collect()
    }

    pub(super) fn model(&self) -> &dyn CostModel {
        match &self.cost_model {
            Some(model) => &**model,
            None if self.level == Level::Os => &Size,
            None => &Speed,
        }
    }

    pub(super) fn compiled_rules(&self) -> &Rules {
        static SHIPPED: OnceLock<Rules> = OnceLock::new();
        self.rules
            .as_deref()
            .unwrap_or_else(|| SHIPPED.get_or_init(|| Rules::new(RuleSet::shipped())))
    }
}
