//! Decides whether rules are true: by their examples, by evaluation, and then by proof.
//!
//! Each case, at each choice of types and in each format's model, becomes one formula over scalars.
//! The sampler and the solver read that same formula, and whatever the solver finds is evaluated
//! before it is believed.

mod bench;
mod claim;
mod counterexample;
mod examples;
mod facts;
mod formula;
mod heaps;
mod laws;
mod likeness;
mod linear;
mod memory;
mod model;
mod nans;
mod references;
mod replay;
mod sample;
mod sides;
mod smt;
mod solver;
mod specimens;
mod stated;
mod trial;
mod undef;
mod unseen;
mod verdict;

use std::io;
use std::panic::{RefUnwindSafe, UnwindSafe};
use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use self::claim::Claim;
pub use self::counterexample::Counterexample;
use self::formula::{Formula, Id, Subformula, carrier, from_bits};
use self::model::Model;
use self::solver::{Answer, Solver};
pub use self::trial::Trial;
pub use self::verdict::{Doubt, Refutation, Verdict};
use super::kinds::{Typing, Unifier, members};
use super::pattern::Case;
use super::rule::Rule;
use crate::ir::{Const, Prim, Type, TypeSet};

/// How many choices of types are checked for one case, and for all the cases of a rule.
const MOST_TYPINGS: usize = 2000;
const MOST_INSTANCES: usize = 20_000;

/// Checks rules.
///
/// ```
/// use eggress::rules::{Checker, RuleSet};
///
/// let mut rules = RuleSet::empty();
/// rules.add_text("mine.rules", "rule halve: (div ?x 2) => (shr ?x 1)")?;
/// assert_eq!(Checker::new().check(rules.named("halve")?).word(), "refuted");
/// # Ok::<(), eggress::rules::RuleError>(())
/// ```
#[derive(Clone, Debug)]
pub struct Checker {
    solver: Option<PathBuf>,
    timeout: Duration,
    samples: usize,
    trial: Option<Arc<Trial>>,
}

// Checking only reads the trial's module, and these two are promised.
impl UnwindSafe for Checker {}
impl RefUnwindSafe for Checker {}

impl Default for Checker {
    fn default() -> Self {
        let timeout = Duration::from_secs(10);
        Self { solver: Some("z3".into()), timeout, samples: 1000, trial: None }
    }
}

impl Checker {
    /// A checker that uses the `z3` on the `PATH`, if there is one.
    pub fn new() -> Self {
        Self::default()
    }

    /// Sets the Z3 program to run. With `None`, no rule is proved.
    pub fn solver(self, program: Option<PathBuf>) -> Self {
        Self { solver: program, ..self }
    }

    /// Sets how long the solver may take over one question. The default is 10 seconds.
    pub fn timeout(self, timeout: Duration) -> Self {
        Self { timeout, ..self }
    }

    /// Sets how many inputs each case is evaluated on, at each choice of types. The default is 1000.
    pub fn samples(self, samples: usize) -> Self {
        Self { samples, ..self }
    }

    /// Tries the rules that depend on a program, and have no proof, with that of `trial`.
    pub fn trial(self, trial: Trial) -> Self {
        Self { trial: Some(Arc::new(trial)), ..self }
    }

    /// Checks `rule`.
    pub fn check(&self, rule: &Rule) -> Verdict {
        let mut verdict = self.check_truth(rule);
        if let (Verdict::Tested(doubt), Some(trial)) = (&verdict, &self.trial)
            && *doubt != Doubt::Vacuous
            && is_about_program(rule)
        {
            verdict = trial.run(rule, self.samples);
        }
        let failed = rule.examples.iter().find_map(|example| examples::run(rule, example));
        match (verdict, failed) {
            (verdict @ Verdict::Refuted(_), _) | (verdict, None) => verdict,
            (_, Some(fault)) => Verdict::Refuted(Refutation::Example(fault)),
        }
    }

    fn check_truth(&self, rule: &Rule) -> Verdict {
        let (typed, doubt) = typed_cases(rule);
        let mut claims = Vec::new();
        let mut applied = false;
        for model in Model::ALL {
            for (case, typing) in &typed {
                let claim = Claim::new(case, typing, &rule.vocabulary, model);
                let is_false = |id: Id| claim.formula.as_const(id) == Some(Const::Bool(false));
                // Where the sides are the same term, as in constant folding, nothing is left to show.
                if is_false(claim.wrong) {
                    applied |= model == Model::Exact && !is_false(claim.applies);
                    continue;
                }
                let samples = if claim.is_about_program { 0 } else { self.samples };
                match sample::sample(&claim, samples, &[]) {
                    Err(inputs) => return claim.verdict_on(&inputs),
                    Ok(count) => applied |= count > 0,
                }
                claims.push(claim);
            }
        }
        match self.prove(&claims) {
            Ok(Verdict::Proved) if !applied && self.never_applies(&claims) => {
                Verdict::Tested(Doubt::Vacuous)
            }
            Ok(Verdict::Proved) => doubt.map_or(Verdict::Proved, Verdict::Tested),
            Ok(verdict) => verdict,
            Err(error) if error.kind() == io::ErrorKind::NotFound => {
                let is_tried = applied || is_about_program(rule);
                Verdict::Tested(if is_tried { Doubt::NoSolver } else { Doubt::NeverApplied })
            }
            Err(error) => Verdict::Tested(Doubt::SolverFailed(error.to_string())),
        }
    }

    fn start_solver(&self) -> io::Result<Solver> {
        Solver::start(self.solver.as_ref().ok_or(io::ErrorKind::NotFound)?, self.timeout)
    }

    /// Whether the solver shows that no inputs pass the guard of any claim.
    fn never_applies(&self, claims: &[Claim]) -> bool {
        let Ok(mut solver) = self.start_solver() else { return false };
        let mut answers = claims.iter().map(|it| solver.solve(&it.formula, it.applies, &[]));
        answers.all(|answer| matches!(answer, Ok(Answer::Impossible)))
    }

    fn prove(&self, claims: &[Claim]) -> io::Result<Verdict> {
        let mut solver = self.start_solver()?;
        let mut verdict = Verdict::Proved;
        // Within each model, narrow types first: they are the quickest to show a fault.
        let by_model = claims.chunk_by(|a, b| a.model == b.model);
        for claim in by_model.flat_map(|claims| claims.iter().rev()) {
            let Claim { formula, wrong, .. } = claim;
            if let Some(loose) = laws::loosened(formula) {
                match solver.ask(formula, &smt::assertion(formula, *wrong, &[], &loose))? {
                    Answer::Impossible => continue,
                    Answer::TimedOut => solver = self.start_solver()?,
                    Answer::Possible(_) | Answer::Unknown => {}
                }
            }
            match claim.solve(&mut solver)? {
                Answer::Impossible => {}
                Answer::Unknown => return Ok(Verdict::Tested(Doubt::GaveUp)),
                Answer::TimedOut => return Ok(Verdict::Tested(Doubt::TimedOut)),
                Answer::Possible(inputs) => verdict = claim.verdict_on(&inputs),
            }
            if matches!(verdict, Verdict::Refuted(_)) {
                break;
            }
        }
        Ok(verdict)
    }
}

/// Whether evaluation finds operands on which the sides of `rule` differ, trying `hints` first.
pub(super) fn differs_on_a_sample(rule: &Rule, samples: usize, hints: &[Const]) -> bool {
    typed_cases(rule).0.iter().any(|(case, typing)| {
        let claim = Claim::new(case, typing, &rule.vocabulary, Model::Exact);
        !claim.is_about_program && sample::sample(&claim, samples, hints).is_err()
    })
}

fn is_about_program(rule: &Rule) -> bool {
    rule.cases().iter().any(|case| {
        case.vars.iter().any(|var| var.is_declared)
            || case.operators().any(|it| rule.vocabulary.declaration(it).is_some())
    })
}

/// Each case of `rule` at each choice of types, with a doubt if some choices are left out.
fn typed_cases(rule: &Rule) -> (Vec<(&Case, Typing)>, Option<Doubt>) {
    let (mut typed, mut doubt) = (Vec::new(), None);
    for (case, typing) in rule.cases().iter().zip(&rule.typings) {
        let most = (MOST_INSTANCES / rule.cases().len()).clamp(2, MOST_TYPINGS);
        let typings = typings(typing, most);
        if typings.len() >= most {
            doubt = Some(Doubt::TooManyTypes);
        }
        typed.extend(typings.into_iter().map(|typing| (case, typing)));
    }
    (typed, doubt)
}

impl Claim<'_> {
    fn verdict_on(&self, inputs: &[Const]) -> Verdict {
        if self.is_about_program {
            return Verdict::Tested(Doubt::NoProgram);
        }
        match Counterexample::new(self, inputs) {
            Some(found) => Verdict::Refuted(Refutation::Counterexample(Box::new(found))),
            None if !self.formula.functions.is_empty() => Verdict::Tested(Doubt::UserFunction),
            None => Verdict::Tested(Doubt::SolverFailed("its counterexample is none".to_owned())),
        }
    }

    /// Looks for inputs on which the claim is wrong.
    fn solve(&self, solver: &mut Solver) -> io::Result<Answer> {
        let Claim { model, formula, wrong, .. } = self;
        let telling = if *model == Model::Exact { telling_values(formula) } else { None };
        let Some((input, values)) = telling else {
            return solver.solve(formula, *wrong, &[]);
        };
        let mut rest = formula.clone();
        let mut goal = *wrong;
        for value in values {
            let answer = solver.solve(formula, *wrong, &[(input, value)])?;
            if answer != Answer::Impossible {
                return Ok(answer);
            }
            let value = rest.constant(value);
            let other = rest.prim(Prim::Ne, &[input, value]);
            goal = rest.and(other, goal);
        }
        solver.solve(&rest, goal, &[])
    }
}

/// An input, and values of it that are each worth a question of their own. Products by an unknown
/// power of two, and shifts by an unknown sum, are slow to prove as a whole.
fn telling_values(formula: &Formula) -> Option<(Id, Vec<Const>)> {
    let (input, powers) = formula.terms.iter().find_map(|(term, _)| match term {
        Subformula::Prim(Prim::Popcnt, ids) => Some((ids[0], true)),
        Subformula::Prim(Prim::Shl | Prim::Shr | Prim::ShrU, ids)
            if let Subformula::Prim(Prim::Add, terms) = &formula.terms[ids[1]].0 =>
        {
            Some((terms[0], false))
        }
        _ => None,
    })?;
    let ty = formula.ty(input);
    let value = |count: u64| from_bits(ty, if powers { 1 << count } else { count });
    let values: Vec<Const> = (0..if ty == Type::I32 { 32 } else { 64 }).map(value).collect();
    formula.inputs.contains(&input).then_some((input, values))
}

/// Every choice of types for the terms of a case, up to `most`. Types that are modelled alike
/// count once.
fn typings(typing: &Typing, most: usize) -> Vec<Typing> {
    let mut choices = vec![typing.unifier.clone()];
    for &sort in typing.vars.iter().chain(&typing.applications) {
        let split = |unifier: &Unifier| -> Vec<Unifier> {
            let types = unifier.kinds(sort).values;
            let first_like = |ty: Type| members(types).find(|&like| carrier(like) == carrier(ty));
            let among = members(types).filter_map(first_like).map(TypeSet::of);
            unifier.split(sort, among.fold(TypeSet::EMPTY, TypeSet::union))
        };
        choices = choices.iter().flat_map(split).take(most).collect();
    }
    choices.into_iter().map(|unifier| Typing { unifier, ..typing.clone() }).collect()
}
