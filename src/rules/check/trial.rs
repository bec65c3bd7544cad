//! Tries a rule with a program's own functions, by running both sides in the interpreter.

use fastrand::Rng;
use rustc_hash::FxHashSet;

use super::counterexample::{Counterexample, outline};
use super::likeness::{describe, difference};
use super::sides::{Inputs, Side, operation};
use super::specimens::{Specimens, random_scalar};
use super::verdict::{Doubt, Refutation, Verdict};
use crate::diagnostic::{Diagnostic, Diagnostics, Pos};
use crate::interp::{Cause, Datum, Interpreter, Run, parse_arguments};
use crate::ir::{Body, Const, Effects, Func, HeapKind, Module, Op, Signature, Type};
use crate::rules::declarations::Callable;
use crate::rules::kinds::members;
use crate::rules::operator::Operator;
use crate::rules::pattern::{Case, Pattern, Sort, Var};
use crate::rules::rule::Rule;
use crate::rules::set::RuleSet;

/// How many instructions one side may take, and all the sides of one case.
const FUEL: u64 = 200_000;
const FUEL_IN_ALL: u64 = 30_000_000;
const MEMORY: usize = 16 << 20;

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
/// let checker = Checker::new().with(Trial::new(&rules, module, &runs)?);
/// assert_eq!(checker.check(rules.named("r")?).word(), "refuted");
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
#[derive(Debug)]
pub struct Trial {
    module: Module,
    specimens: Specimens,
}

impl Trial {
    /// Links `rules` with `module`, and makes its `runs`, each a function and its arguments.
    pub fn new(
        rules: &RuleSet,
        mut module: Module,
        runs: &[(Func, Vec<Const>)],
    ) -> Result<Self, Diagnostics> {
        rules.link(&mut module)?;
        let specimens = Specimens::collect(&mut module, runs);
        Ok(Self { module, specimens })
    }

    /// The runs that the `text` of `module` lists, in lines such as `// run 1 2` or `// run @f 1 2`.
    /// What follows a colon is ignored.
    pub fn runs_in(text: &str, module: &Module) -> Result<Vec<(Func, Vec<Const>)>, Diagnostics> {
        let (mut runs, mut faults) = (Vec::new(), Vec::new());
        for (line, written) in (1..).zip(text.trim_start_matches('\u{feff}').lines()) {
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
        let mut bench = Bench::new(self.module.clone());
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
        case.left.parts().chain(case.right.parts()).find_map(|part| match part {
            Pattern::Apply(operator, operands)
                if *operator != Operator::Nothing
                    && operation(&self.module, case, *operator, operands).is_none() =>
            {
                match rule.vocabulary.declaration(*operator) {
                    Some(_) => lacks(operator.name()),
                    None => {
                        Some(format!("its `{}` is not one operation of a program", operator.name()))
                    }
                }
            }
            _ => None,
        })
    }

    /// Values for the variables of `case`. The operands of one operation often come from one of
    /// its runs, since they may only make sense together.
    fn choose(&self, case: &Case, rng: &mut Rng) -> Vec<Option<Const>> {
        let mut values = vec![None; case.vars.len()];
        for part in case.left.parts().chain(case.right.parts()) {
            let Pattern::Apply(operator, operands) = part else { continue };
            let Some((op, operands)) = operation(&self.module, case, *operator, operands) else {
                continue;
            };
            let run = self.specimens.operands.get(&op).and_then(|runs| rng.choice(runs));
            let types = op.types(&self.module, Func::from_u32(0), &[]).map(|it| it.operands);
            let is_whole = rng.bool();
            for (at, operand) in operands.iter().enumerate() {
                let &Pattern::Var(var) = operand else { continue };
                let ty = types.as_ref().ok().and_then(|types| types.get(at).copied());
                values[var] = values[var].or_else(|| match run {
                    Some(run) if is_whole => Some(run[at]),
                    _ => self.any_value(case, var, ty, op, rng),
                });
            }
        }
        values
    }

    /// A value for `var`, an operand of `op`, that is of type `ty` if that is fixed.
    fn any_value(
        &self,
        case: &Case,
        var: Var,
        ty: Option<Type>,
        op: Op,
        rng: &mut Rng,
    ) -> Option<Const> {
        let Sort::Value(types) = case.vars[var].sort else { return None };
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

/// The program, with a function for each side.
struct Bench {
    module: Module,
    sides: [Func; 2],
    spent: u64,
    /// Why the last run that did not count ended as it did.
    failure: Option<Cause>,
}

impl Bench {
    fn new(mut module: Module) -> Self {
        let sides = ["left", "right"].map(|name| module.declare(name, Signature::default()));
        Self { module, sides, spent: 0, failure: None }
    }

    fn install(&mut self, side: usize, (body, results): (Body, Vec<Type>)) {
        let ty = self.module.types.intern(HeapKind::Func(Signature::new([], results)));
        let function = &mut self.module.funcs[self.sides[side]];
        (function.ty, function.body) = (ty, Some(body));
    }

    /// Runs both sides of `case`, if it applies to `values`, which are those of `program`. Their
    /// results go through the `observer`.
    fn compare(
        &mut self,
        program: &Module,
        case: &Case,
        values: Vec<Option<Const>>,
        observer: Option<Op>,
    ) -> Option<Result<(), Box<Counterexample>>> {
        let mut inputs = Inputs { module: program, case, values, root: None };
        self.try_operands(&mut inputs)?;
        let mut left = Side::new(&inputs)?;
        let results = left.root()?;
        let root = left.type_of(&results);
        let results = left.observe(observer, results)?;
        let left = left.finish(&results);
        inputs.root = root;
        if !case.guard.as_ref().is_none_or(|guard| guard.is_true(&inputs)) {
            return None;
        }
        let mut right = Side::new(&inputs)?;
        let results = right.right()?;
        let results = right.observe(observer, results)?;
        self.install(0, left);
        self.install(1, right.finish(&results));

        let runs = self.sides.map(|side| run(&self.module, side));
        self.spent += runs.iter().map(|it| it.counts.instructions).sum::<u64>();
        let causes = runs.each_ref().map(|it| it.result.as_ref().err().map(|it| &it.cause));
        match causes {
            // The declarations say that the program never gets into such a call.
            [Some(Cause::Trap(_)), _] if !may_trap(program, case) => return None,
            [Some(cause), _] | [_, Some(cause @ Cause::Limit(_))]
                if !matches!(cause, Cause::Trap(_)) =>
            {
                self.failure = Some(cause.clone());
                return None;
            }
            _ => {}
        }
        let Some([left, right]) = difference(&self.module, &runs) else { return Some(Ok(())) };
        let fresh = Interpreter::new(&self.module).fuel(0).run(self.sides[0], &[]);
        let named = case.vars.iter().zip(&inputs.values);
        let shown = |value: Const| describe(&self.module, &fresh, value.into(), true);
        let values = named.filter_map(|(var, it)| Some((var.name.to_string(), shown((*it)?))));
        let (mut matched, values) = (outline(case, &case.left), values.collect());
        if let Some(observer) = observer {
            matched = format!("({} {matched})", program.links.ops[&observer].name);
        }
        Some(Err(Box::new(Counterexample {
            matched,
            values,
            left,
            right,
            note: None,
            program: None,
        })))
    }

    /// Runs the operands of the left side, which have to return, and notes the named scalars.
    fn try_operands(&mut self, inputs: &mut Inputs<'_>) -> Option<()> {
        let side = Side::new(inputs)?;
        let (vars, values): (Vec<Var>, Vec<_>) = side.named.iter().unzip();
        self.install(0, side.finish(&values));
        let Run { result, counts, .. } = run(&self.module, self.sides[0]);
        self.spent += counts.instructions;
        let results = result.map_err(|error| self.failure = Some(error.cause)).ok()?;
        for (var, result) in vars.into_iter().zip(results) {
            inputs.values[var] = if let Datum::Const(value) = result { Some(value) } else { None };
        }
        Some(())
    }
}

fn run(module: &Module, side: Func) -> Run<'_> {
    Interpreter::new(module).fuel(FUEL).memory(MEMORY).run(side, &[])
}

/// Whether the root of the left side can trap or throw, for all that is declared. A load's check
/// for null is no part of its term.
fn may_trap(module: &Module, case: &Case) -> bool {
    let Pattern::Apply(operator, operands) = &case.left else { return false };
    operation(module, case, *operator, operands).is_some_and(|(op, _)| {
        let effects = module.links.ops.get(&op).map_or(op.effects(module), |link| link.effects);
        !op.is_load() && effects.intersects(Effects::TRAPS | Effects::THROWS)
    })
}
