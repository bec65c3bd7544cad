//! Tries a rule with a program's own functions, by running both sides in the interpreter.

use fastrand::Rng;
use rustc_hash::FxHashSet;

use super::bench::Bench;
use super::sides::operation;
use super::specimens::{Specimens, random_scalar};
use super::verdict::{Doubt, Refutation, Verdict};
use crate::analysis::verify;
use crate::diagnostic::{Diagnostic, Diagnostics, Pos};
use crate::formats::text::lines;
use crate::interp::parse_arguments;
use crate::ir::{Const, Func, HeapKind, Module, Op, Type};
use crate::rules::declarations::Callable;
use crate::rules::kinds::members;
use crate::rules::operator::Operator;
use crate::rules::pattern::{Case, Pattern, Sort};
use crate::rules::rule::Rule;
use crate::rules::set::RuleSet;

/// How many instructions all the runs for one case may take.
const FUEL_IN_ALL: u64 = 30_000_000;

/// A program to try rules with, and the values that it passes to what they name.
///
/// ```
/// use eggress::rules::{Checker, RuleSet, Trial};
///
/// let text = "// run 3
///             func @twice(x: i64) -> i64 {\n y = add x, x\n return y\n}
///             func @main(x: i64) {\n y = call @twice(x)\n return\n}";
/// let mut rules = RuleSet::empty();
/// rules.add_text("mine.rules", "extern func @twice(i64) -> i64\nrule r: (@twice ?x) => (mul ?x ?x)")?;
/// let module = eggress::formats::eir::parse(text)?;
/// let runs = Trial::runs_in(text, &module)?;
/// let checker = Checker::new().trial(Trial::new(&rules, module, &runs)?);
/// assert_eq!(checker.check(rules.named("r")?).word(), "refuted");
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
#[derive(Debug)]
pub struct Trial {
    module: Module,
    specimens: Specimens,
    /// How many prebuilt objects it had before it got those.
    own_objects: usize,
}

impl Trial {
    /// Verifies `module`, links `rules` with it, and makes its `runs`, each a function and its
    /// arguments.
    pub fn new(
        rules: &RuleSet,
        mut module: Module,
        runs: &[(Func, Vec<Const>)],
    ) -> Result<Self, Diagnostics> {
        verify(&module)?;
        rules.link(&mut module)?;
        let own_objects = module.prebuilt.len();
        let specimens = Specimens::collect(&mut module, runs);
        Ok(Self { module, specimens, own_objects })
    }

    /// The runs that the `text` of `module` lists, in lines such as `// run 1 2` or `// run @f 1 2`.
    /// What follows a colon is ignored.
    pub fn runs_in(text: &str, module: &Module) -> Result<Vec<(Func, Vec<Const>)>, Diagnostics> {
        let (mut runs, mut faults) = (Vec::new(), Vec::new());
        for (line, written) in (1..).zip(lines(text)) {
            let Some(comment) = written.trim_start().strip_prefix("//") else { continue };
            let words: Vec<&str> =
                comment.split(':').take(1).flat_map(str::split_whitespace).collect();
            let (name, args) = match words[..] {
                ["run", name, ref args @ ..] if name.starts_with('@') => (&name[1..], args),
                ["run", ref args @ ..] => ("main", args),
                _ => continue,
            };
            let func = module.func_named(name).ok_or(format!("there is no `@{name}` to run"));
            let run = func.and_then(|func| {
                Ok((func, parse_arguments(module, func, args).map_err(|it| it.to_string())?))
            });
            match run {
                Ok(run) => runs.push(run),
                Err(message) => faults.push(Diagnostic::new(Pos::new(line, 1), message)),
            }
        }
        Diagnostics::check(faults).map(|()| runs).map_err(|it| it.with_text(text))
    }

    /// Tries each case of `rule` on so many `samples`.
    pub(super) fn run(&self, rule: &Rule, samples: usize) -> Verdict {
        let mut bench = Bench::new(self.module.clone(), self.own_objects);
        let (mut rng, mut passed) = (Rng::with_seed(0), 0);
        for case in rule.cases() {
            if let Some(why) = self.obstacle(rule, case) {
                return Verdict::Tested(Doubt::NotTried(why));
            }
            bench.spent = 0;
            let observers = self.observers(rule, case);
            let mut tried = FxHashSet::default();
            for _ in 0..samples {
                let (values, observer) =
                    (self.choose(case, &mut rng), rng.choice(&observers).copied());
                if bench.spent > FUEL_IN_ALL || !tried.insert((values.clone(), observer)) {
                    continue;
                }
                match bench.compare(&self.module, case, values, observer) {
                    Some(Ok(())) => passed += 1,
                    Some(Err(found)) => return Verdict::Refuted(Refutation::Counterexample(found)),
                    None => {}
                }
            }
        }
        Verdict::Tested(match (passed, bench.failure) {
            (0, Some(cause)) => Doubt::NotTried(cause.to_string()),
            (0, None) => Doubt::NotTried("no values were found that it applies to".to_owned()),
            _ => Doubt::Tried(passed),
        })
    }

    /// The functions that tell what the result of `case` is, if its type is declared abstract. Two
    /// such objects may differ inside, say in spare room, and still be one value to their users.
    fn observers(&self, rule: &Rule, case: &Case) -> Vec<Op> {
        let declared = &rule.vocabulary.declared;
        let root = case.left.operators().next().and_then(|it| rule.vocabulary.declaration(it));
        let result = root.and_then(|it| it.signature.results.first()?.referent());
        let Some(ty) = result.filter(|&ty| declared.module.types[ty].kind == HeapKind::Abstract)
        else {
            return Vec::new();
        };
        let tells = |it: &&Callable| match (&it.signature.params[..], &it.signature.results[..]) {
            ([param], [told]) => param.referent() == Some(ty) && told.referent() != Some(ty),
            _ => false,
        };
        let linked = |it: &Callable| Some(operation(&self.module, case, it.operator, &[])?.0);
        declared.callables.iter().filter(tells).filter_map(linked).collect()
    }

    /// Why `case` cannot be written as code of the program.
    fn obstacle(&self, rule: &Rule, case: &Case) -> Option<String> {
        let links = &self.module.links;
        let lacks = |name: &str| Some(format!("the program has no `{name}`"));
        let mut declared = case.vars.iter().filter(|var| var.is_declared);
        if let Some(var) = declared.find(|var| links.entities.iter().all(|it| it.0 != var.name)) {
            return lacks(var.name.as_str());
        }
        let (operator, _) = applications(case).find(|&(operator, operands)| {
            operator != Operator::Nothing
                && operation(&self.module, case, operator, operands).is_none()
        })?;
        match rule.vocabulary.declaration(operator) {
            Some(_) => lacks(operator.name()),
            None => Some(format!("its `{}` is not one operation of a program", operator.name())),
        }
    }

    /// Values for the variables of `case`. The operands of one operation often come from one of
    /// its runs, since they may only make sense together.
    fn choose(&self, case: &Case, rng: &mut Rng) -> Vec<Option<Const>> {
        let mut values = vec![None; case.vars.len()];
        let linked = |(operator, operands)| operation(&self.module, case, operator, operands);
        for (op, operands) in applications(case).filter_map(linked) {
            let run = self.specimens.operands.get(&op).and_then(|runs| rng.choice(runs));
            let types = op.types(&self.module, Func::from_u32(0), &[]).map(|it| it.operands);
            let is_whole = rng.bool();
            for (at, operand) in operands.iter().enumerate() {
                let &Pattern::Var(var) = operand else { continue };
                let ty = types.as_ref().ok().and_then(|types| types.get(at).copied());
                values[var] = values[var].or_else(|| match run {
                    Some(run) if is_whole => Some(run[at]),
                    _ => self.any_value(case.vars[var].sort, ty, op, rng),
                });
            }
        }
        values
    }

    /// A value of `sort` for an operand of `op`, that is of type `ty` if that is fixed.
    fn any_value(&self, sort: Sort, ty: Option<Type>, op: Op, rng: &mut Rng) -> Option<Const> {
        let Sort::Value(types) = sort else { return None };
        let ty = ty.or_else(|| rng.choice(members(types).collect::<Vec<Type>>()))?;
        let fits = |value: &&Const| {
            self.module.type_of(**value).is_some_and(|own| {
                let is_array =
                    own.referent().and_then(|it| self.module.types.element(it)).is_some();
                self.module.types.is_subtype(own, ty) && (is_array || op != Op::Length)
            })
        };
        let seen: Vec<&Const> = self.specimens.values.iter().filter(fits).collect();
        if Const::zero(ty).scalar_type().is_some() && (seen.is_empty() || rng.bool()) {
            return Some(random_scalar(rng, ty));
        }
        rng.choice(seen).copied()
    }
}

/// Each operator of `case`, with its operands.
fn applications(case: &Case) -> impl Iterator<Item = (Operator, &[Pattern])> {
    case.left.parts().chain(case.right.parts()).filter_map(|part| match part {
        Pattern::Apply(operator, operands) => Some((*operator, &operands[..])),
        _ => None,
    })
}
