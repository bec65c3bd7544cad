//! The rules that a run uses, in priority order, and where they come from.

use std::io::Read;
use std::path::{Path, PathBuf};
use std::sync::{Arc, LazyLock};
use std::{fs, io};

use rustc_hash::{FxHashMap, FxHashSet};

use super::declarations::Declarations;
use super::function::UserFunction;
use super::idle::why_idle;
use super::link::link;
use super::operator::Operator;
use super::own_analysis::{Known, OwnAnalysis, OwnFact};
use super::rule::{File, Rule};
use super::syntax::{self};
use super::vocabulary::Vocabulary;
use crate::diagnostic::{Diagnostic, Diagnostics, Pos};
use crate::formats::text::{check_size, decode};
use crate::ir::{Const, Effects, Module, OpaqueData, Type, TypeSet};

/// The size of the largest rule file.
const MOST_BYTES: usize = 4 << 20;

macro_rules! embed {
    ($($file:literal),*) => {
        &[$((concat!("rewrites/", $file), include_str!(concat!("../../rewrites/", $file)))),*]
    };
}

/// In name order, so that loading the folder gives the same priorities.
const SHIPPED: &[(&str, &str)] = embed![
    "casts.rules",
    "fold.rules",
    "fp.rules",
    "integers.rules",
    "logic.rules",
    "memory.rules",
    "order.rules",
    "search.rules",
    "selections.rules",
    "wasm.rules",
    "widths.rules",
    "within_bounds.rules"
];

/// Why a rule set could not be changed.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum RuleError {
    /// A file or folder could not be read.
    #[error("cannot read {}: {cause}", .path.display())]
    #[non_exhaustive]
    Unreadable {
        /// Which.
        path: PathBuf,
        /// Why.
        cause: io::Error,
    },
    /// A folder holds no rule file.
    #[error("there is no `.rules` file in {}", .0.display())]
    EmptyFolder(PathBuf),
    /// The faults of each file that has any.
    #[error("{}", .0.iter().map(Diagnostics::to_string).collect::<Vec<String>>().join("\n"))]
    Invalid(Vec<Diagnostics>),
    /// No rule has this name.
    #[error("there is no rule `{name}`{}", .help.as_ref().map_or(String::new(), |h| format!("; {h}")))]
    #[non_exhaustive]
    UnknownRule {
        /// The name that was asked for.
        name: String,
        /// A similar name, as a question.
        help: Option<String>,
    },
    /// A new predicate or operator has a name that already means something.
    #[error("`{0}` already has a meaning in rules")]
    NameTaken(String),
    /// Rules cannot speak of this operator.
    #[error("rules cannot name `{name}`: {cause}")]
    #[non_exhaustive]
    UnfitOperator {
        /// Its name.
        name: String,
        /// Why not.
        cause: &'static str,
    },
}

/// An ordered set of rules. A user's rules come before the shipped ones.
///
/// ```
/// use eggress::rules::RuleSet;
///
/// let mut rules = RuleSet::shipped();
/// rules.add_text("mine.rules", "rule xor-twice: (xor (xor ?x ?y) ?y) => ?x")?;
/// rules.disable("same-as")?;
/// assert_eq!(rules.iter().next().map(|rule| rule.name()), Some("xor-twice"));
/// # Ok::<(), eggress::rules::RuleError>(())
/// ```
#[derive(Clone, Debug)]
pub struct RuleSet {
    rules: Vec<Arc<Rule>>,
    disabled: FxHashSet<String>,
    vocabulary: Vocabulary,
    /// What each file declares.
    declared: Vec<Arc<Declarations>>,
    analysis: Option<Arc<dyn OwnAnalysis>>,
}

impl Default for RuleSet {
    /// The shipped rules.
    fn default() -> Self {
        Self::shipped()
    }
}

impl RuleSet {
    /// No rules. Not even constants fold.
    pub fn empty() -> Self {
        let (rules, disabled, vocabulary, declared, analysis) = Default::default();
        Self { rules, disabled, vocabulary, declared, analysis }
    }

    /// The rules of `rewrites/`, as they were when this crate was built.
    pub fn shipped() -> Self {
        static PARSED: LazyLock<RuleSet> = LazyLock::new(|| {
            let mut rules = RuleSet::empty();
            for (file, text) in SHIPPED {
                rules.add(file, text, true).unwrap_or_else(|faults| panic!("{faults}"));
            }
            rules
        });
        PARSED.clone()
    }

    /// Adds the rules in `text`, which messages will call `file_name`. A rule with the name of a
    /// shipped one replaces it. If there is any fault, nothing is added.
    pub fn add_text(&mut self, file_name: &str, text: &str) -> Result<(), RuleError> {
        self.add(file_name, text, false).map_err(|faults| RuleError::Invalid(vec![faults]))
    }

    /// Adds a rule file, or the `*.rules` files of a folder in name order. If there is any fault,
    /// nothing is added.
    pub fn add_path(&mut self, path: impl AsRef<Path>) -> Result<(), RuleError> {
        let mut grown = self.clone();
        let mut faults = Vec::new();
        for file in rule_files(path.as_ref())? {
            let mut bytes = Vec::new();
            fs::File::open(&file)
                .and_then(|opened| opened.take(MOST_BYTES as u64 + 1).read_to_end(&mut bytes))
                .map_err(unreadable(&file))?;
            let name = file.display().to_string();
            if let Err(found) = grown.add_bytes(&name, &bytes) {
                faults.push(found.in_file(&name));
            }
        }
        if !faults.is_empty() {
            return Err(RuleError::Invalid(faults));
        }
        *self = grown;
        Ok(())
    }

    fn add_bytes(&mut self, name: &str, bytes: &[u8]) -> Result<(), Diagnostics> {
        check_size(bytes.len(), MOST_BYTES)?;
        self.add(name, &decode(bytes)?, false)
    }

    fn add(&mut self, name: &str, text: &str, shipped: bool) -> Result<(), Diagnostics> {
        let text = text.trim_start_matches('\u{feff}');
        let mut faults = Vec::new();
        let (parsed, declared) = syntax::parse(text, &mut faults);
        let shown = |faults: Diagnostics| faults.in_file(name).with_text(text);
        let declared = match Declarations::read(name.into(), text, &declared) {
            Ok(declared) => Arc::new(declared),
            // Every use of what is declared would look wrong too.
            Err(found) => {
                faults.extend_from_slice(found.faults());
                return Diagnostics::check(faults).map_err(shown);
            }
        };
        let vocabulary = &Vocabulary { declared: declared.clone(), ..self.vocabulary.clone() };
        let mut file = File { name: name.into(), shipped, vocabulary, faults, terms: 0 };
        let mut added = Vec::new();
        for rule in &parsed {
            if file.is_hopeless() {
                break;
            }
            added.push(Rule::build(rule, &mut file));
        }
        let mut faults = file.faults;

        let peers = || self.rules.iter().filter(|rule| rule.is_shipped() == shipped);
        let mut named: FxHashMap<&str, &Rule> =
            peers().map(|rule| (rule.name(), &**rule)).collect();
        for rule in &added {
            if let Some(first) = named.insert(rule.name(), rule) {
                let message = format!("there is already a rule `{}`", rule.name());
                let help = format!("the other is at {}:{}", first.file(), first.pos());
                faults.push(Diagnostic::new(rule.pos(), message).with_help(help));
            }
        }
        Diagnostics::check(faults).map_err(shown)?;

        let behind: Vec<Arc<Rule>> =
            (self.rules.iter()).filter(|rule| !named.contains_key(rule.name())).cloned().collect();
        self.rules =
            peers().cloned().chain(added.into_iter().map(Arc::new)).chain(behind).collect();
        self.declared.push(declared);
        Ok(())
    }

    /// Switches off the rule called `name`, with its whole family.
    pub fn disable(&mut self, name: &str) -> Result<(), RuleError> {
        self.named(name)?;
        self.disabled.insert(name.to_owned());
        Ok(())
    }

    /// The rule called `name`, even if it is disabled.
    pub fn named(&self, name: &str) -> Result<&Rule, RuleError> {
        self.rules.iter().map(|rule| &**rule).find(|rule| rule.name() == name).ok_or_else(|| {
            let names = self.rules.iter().map(|rule| rule.name());
            let near = Diagnostic::new(Pos::default(), "").suggesting(name, names);
            RuleError::UnknownRule { name: name.to_owned(), help: near.help }
        })
    }

    /// The rules that are not disabled, in priority order.
    pub fn iter(&self) -> impl Iterator<Item = &Rule> {
        self.rules.iter().map(|rule| &**rule).filter(|rule| !self.disabled.contains(rule.name()))
    }

    /// Matches what the rule files declare with the types, operators and functions of `module`,
    /// for the e-graphs that are made of it from now on. An [`Optimizer`](crate::Optimizer) does
    /// this itself. If a declaration does not fit, the error shows both, and nothing changes.
    ///
    /// ```
    /// let mut module = eggress::formats::eir::parse("extern func @twice(i32) -> i32")?;
    /// let mut rules = eggress::rules::RuleSet::empty();
    /// rules.add_text("mine.rules", "extern func @twice(i64) -> i64 effects none")?;
    /// assert!(rules.link(&mut module).is_err());
    /// # Ok::<(), Box<dyn std::error::Error>>(())
    /// ```
    pub fn link(&self, module: &mut Module) -> Result<(), Diagnostics> {
        let rules: Vec<&Rule> = self.iter().filter(|rule| !rule.is_shipped()).collect();
        module.links = link(&self.declared, &rules, module)?;
        Ok(())
    }

    /// What is probably not meant in `rule`, among these rules: its own [`Rule::warnings`], and
    /// whether others keep it from ever firing.
    ///
    /// ```
    /// let mut rules = eggress::rules::RuleSet::shipped();
    /// rules.add_text("mine.rules", "rule late: (mul (sub ?x ?x) _) => 0")?;
    /// assert!(rules.warnings(rules.named("late")?)[0].message.contains("never fire"));
    /// # Ok::<(), eggress::rules::RuleError>(())
    /// ```
    pub fn warnings(&self, rule: &Rule) -> Vec<Diagnostic> {
        let mut warnings = rule.warnings();
        let all: Vec<&Rule> = self.iter().collect();
        if let Some(why) = why_idle(rule, &all) {
            warnings.push(Diagnostic::new(rule.pos(), "the rule can never fire").with_help(why));
        }
        warnings
    }

    /// Has the e-graphs of [`Optimizer::optimize`](crate::Optimizer::optimize) keep `analysis`, in
    /// place of any earlier one. In other graphs every word is 0. Guards get at it through
    /// [`RuleSet::add_fact`]. `examples/own_analysis.rs` shows both.
    pub fn set_analysis(&mut self, analysis: impl OwnAnalysis + 'static) {
        self.analysis = Some(Arc::new(analysis));
    }

    pub(crate) fn analysis(&self) -> Option<Arc<dyn OwnAnalysis>> {
        self.analysis.clone()
    }

    /// Lets the guards of rules added from now on ask for the fact `name` about terms of the scalar
    /// types `params`. `is_known` answers from the analysis. `means` says what the fact claims of
    /// actual values, which is what rules are checked against.
    pub fn add_fact(
        &mut self,
        name: &str,
        params: &[Type],
        is_known: impl Fn(&[Known]) -> bool + Send + Sync + 'static,
        means: impl Fn(&[Const]) -> bool + Send + Sync + 'static,
    ) -> Result<(), RuleError> {
        self.check_free(name)?;
        let function = UserFunction::predicate(name, params, means);
        self.vocabulary.facts.push(OwnFact { function, is_known: Arc::new(is_known) });
        Ok(())
    }

    /// Lets the guards of rules added from now on call `name` on constants of the types `params`.
    ///
    /// ```
    /// use eggress::ir::Type;
    /// use eggress::rules::RuleSet;
    ///
    /// let mut rules = RuleSet::empty();
    /// rules.add_predicate("even", &[Type::I64], |c| c[0].as_int().is_some_and(|c| c % 2 == 0))?;
    /// rules.add_text("mine.rules", "rule low-bit: (and (mul _ ?c) 1) => 0 if even(?c)")?;
    /// # Ok::<(), eggress::rules::RuleError>(())
    /// ```
    pub fn add_predicate(
        &mut self,
        name: &str,
        params: &[Type],
        holds: impl Fn(&[Const]) -> bool + Send + Sync + 'static,
    ) -> Result<(), RuleError> {
        self.declare(UserFunction::predicate(name, params, holds))
    }

    /// Lets rules added from now on name `operator`, which has a meaning, no effects, and scalar
    /// operands and result. In a pattern it stands for a module's operator of that name. Guards,
    /// computed constants and the checker use its meaning.
    ///
    /// ```
    /// use eggress::ir::{Effects, OpaqueData, Signature, Type};
    /// use eggress::rules::RuleSet;
    ///
    /// let binary = Signature::new([Type::I64; 2], [Type::I64]);
    /// let max = OpaqueData::new("max", binary, Effects::NONE).with_meaning(|c| Ok(c[0].max(c[1])));
    /// let mut rules = RuleSet::empty();
    /// rules.add_operator(&max)?;
    /// rules.add_text("mine.rules", "rule max-self: (max ?x ?x) => ?x")?;
    /// # Ok::<(), eggress::rules::RuleError>(())
    /// ```
    pub fn add_operator(&mut self, operator: &OpaqueData) -> Result<(), RuleError> {
        let OpaqueData { name, signature, effects, meaning, .. } = operator.clone();
        let unfit =
            |cause: &'static str| RuleError::UnfitOperator { name: name.to_string(), cause };
        let meaning = meaning.ok_or_else(|| unfit("it has no meaning"))?;
        let [result] = signature.results[..] else { return Err(unfit("it needs one result")) };
        let is_scalar = |&ty: &Type| TypeSet::of(ty).scalars().next().is_some();
        if effects != Effects::NONE {
            return Err(unfit("it has effects"));
        }
        if !signature.params.iter().chain([&result]).all(is_scalar) {
            return Err(unfit("its operands and result must be scalars"));
        }
        if signature.params.len() > Operator::MOST_OPERANDS {
            return Err(unfit("it has more than four operands"));
        }
        self.declare(UserFunction {
            name,
            params: signature.params,
            result,
            is_operator: true,
            meaning: Arc::new(move |operands| meaning.eval(operands).ok()),
        })
    }

    fn declare(&mut self, function: UserFunction) -> Result<(), RuleError> {
        self.check_free(function.name.as_str())?;
        self.vocabulary.functions.push(function);
        Ok(())
    }

    fn check_free(&self, name: &str) -> Result<(), RuleError> {
        if self.vocabulary.is_taken(name) { Err(RuleError::NameTaken(name.into())) } else { Ok(()) }
    }
}

fn unreadable(path: &Path) -> impl Fn(io::Error) -> RuleError {
    |cause| RuleError::Unreadable { path: path.to_owned(), cause }
}

fn rule_files(path: &Path) -> Result<Vec<PathBuf>, RuleError> {
    if !path.is_dir() {
        return Ok(vec![path.to_owned()]);
    }
    let mut files: Vec<PathBuf> = fs::read_dir(path)
        .and_then(|entries| entries.map(|entry| Ok(entry?.path())).collect())
        .map_err(unreadable(path))?;
    files.retain(|file| {
        file.extension().is_some_and(|extension| extension.eq_ignore_ascii_case("rules"))
    });
    files.sort();
    if files.is_empty() { Err(RuleError::EmptyFolder(path.to_owned())) } else { Ok(files) }
}
