//! Runs a program before and after each way of optimizing it, and checks the stated counts.

use eggress::flow::Strategy;
use eggress::formats::eir;
use eggress::interp::{Cause, Limit, Outcome, parse_arguments};
use eggress::ir::{self, Body, Exit, Field, Form, Func, Global, HeapType, Module, Op, Type};
use eggress::report::Explanation;
use eggress::rules::RuleSet;
use eggress::{Level, Optimizer, Pass, Pipeline, Report};
use libtest_mimic::Failed;

use crate::directives::{Directives, Run};
use crate::ensure;
use crate::world::{self, Seen};

const FUEL: u64 = 2_000_000;

/// One way to optimize a case.
struct Setting {
    flags: String,
    optimizer: Optimizer,
    /// The form of the result, if the stated counts apply to it.
    counted: Option<Form>,
}

struct Case<'a> {
    directives: Directives<'a>,
    original: Module,
    before: Vec<Seen>,
}

pub fn check(text: &str) -> Result<(), Failed> {
    let case = Case::new(text)?;
    for setting in settings(&case.directives)? {
        let (module, report) = case.optimize(&setting)?;
        let printed = eir::print(&module);
        let outcome = case.compare(&setting, &module, &report).and_then(|()| {
            let read_back = eir::parse(&printed)?;
            ensure!(eir::print(&read_back) == printed, "the output does not read back as it is");
            Ok(())
        });
        let explained = |failed: Failed| {
            format!("with {}: {}\n\n{printed}", setting.flags, failed.message().unwrap_or_default())
        };
        outcome.map_err(explained)?;
    }
    case.check_explicit()?;
    case.check_tracing()
}

/// Checks a case in one setting only, and returns the result.
pub fn check_once(text: &str, optimizer: Optimizer) -> Result<Module, Failed> {
    let case = Case::new(text)?;
    let optimizer = optimizer.threads(1).emit(Form::Locals);
    let setting = Setting { flags: "--emit locals".into(), optimizer, counted: Some(Form::Ssa) };
    let (module, report) = case.optimize(&setting)?;
    case.compare(&setting, &module, &report).map(|()| module)
}

fn settings(directives: &Directives<'_>) -> Result<Vec<Setting>, Failed> {
    let mut base = Optimizer::new().threads(1).verify_each(true);
    if directives.no_rules || !directives.disabled.is_empty() {
        let mut rules = if directives.no_rules { RuleSet::empty() } else { RuleSet::shipped() };
        directives.disabled.iter().try_for_each(|name| rules.disable(name))?;
        base = base.rules(rules);
    }
    let mut all = Vec::new();
    let mut add = |flags, optimizer, counted| all.push(Setting { flags, optimizer, counted });
    let mut subject = base.clone();
    if let Some(names) = &directives.passes {
        let passes = names.iter().map(|name| name.parse()).collect::<Result<Vec<Pass>, _>>()?;
        subject = subject.passes(passes);
        add(format!("--passes {}", names.join(",")), subject.clone(), Some(Form::Ssa));
    }
    for &pipeline in Pipeline::ALL {
        for &level in Level::ALL {
            let listed = directives.levels.as_ref().is_none_or(|it| it.contains(&level.name()));
            let counted =
                listed && !matches!(level, Level::O0 | Level::Os) && pipeline == Pipeline::EGraph;
            let counted = (counted && directives.passes.is_none()).then_some(Form::Ssa);
            let optimizer = base.clone().level(level).pipeline(pipeline);
            add(format!("-O{level} --pipeline {pipeline}"), optimizer, counted);
        }
    }
    for &strategy in Strategy::ALL {
        let optimizer = subject.clone().emit(Form::Locals).coalesce(strategy);
        add(format!("--emit locals --coalesce {strategy}"), optimizer, Some(Form::Locals));
    }
    Ok(all)
}

impl<'a> Case<'a> {
    fn new(text: &'a str) -> Result<Self, Failed> {
        let (directives, original) = (Directives::parse(text)?, eir::parse(text)?);
        let before = directives.runs.iter().map(|run| {
            let seen = execute(&original, run)?;
            check_stated_result(run, &seen).map(|()| seen)
        });
        Ok(Self { before: before.collect::<Result<_, _>>()?, directives, original })
    }

    fn optimize(&self, setting: &Setting) -> Result<(Module, Report), Failed> {
        let mut module = self.original.clone();
        let report = setting.optimizer.optimize(&mut module);
        Ok((module, report.map_err(|error| format!("with {}: {error}", setting.flags))?))
    }

    /// The explicit form is the same program, and only `same_as` converts in it.
    fn check_explicit(&self) -> Result<(), Failed> {
        let mut module = self.original.clone();
        Optimizer::new().threads(1).optimize(&mut module)?;
        let text = eir::print_explicit(&module);
        let module = eir::parse(&text).map_err(|faults| format!("{faults}\n{text}"))?;
        for (run, before) in self.directives.runs.iter().zip(&self.before) {
            check_same_behaviour(run, before, &execute(&module, run)?)?;
        }
        for (func, body) in module.bodies() {
            for edge in body.blocks.values().flat_map(|block| &block.term.edges) {
                let mut pairs = edge.args.iter().zip(&body.blocks[edge.target].params);
                let is_exact = pairs.all(|(&arg, &param)| body.ty(arg) == body.ty(param));
                ensure!(is_exact, "an edge converts in\n{text}");
            }
            for inst in body.insts().filter(|it| !matches!(it.op, Op::SameAs | Op::Const)) {
                let (args, results) = (body.types_of(&inst.args), body.types_of(&inst.results));
                let types = inst.op.types(&module, func, &args)?;
                let takes_any =
                    matches!(inst.op, Op::CastPointer(_) | Op::CheckedCast(_) | Op::IsInstance(_));
                let is_exact = (takes_any || args[..] == types.operands[..])
                    && types.results.starts_with(&results);
                ensure!(is_exact, "`{}` converts in\n{text}", inst.op.name(&module));
            }
        }
        Ok(())
    }

    /// Explaining must work on every case, and must not change what is explained.
    fn check_tracing(&self) -> Result<(), Failed> {
        let plain = Optimizer::new().threads(1);
        let traced = Pass::ALL.iter().copied().fold(plain.clone(), Optimizer::snapshot_after);
        let [mut expected, mut module] = [self.original.clone(), self.original.clone()];
        plain.optimize(&mut expected)?;
        let report = traced.watch("associate").optimize(&mut module)?;
        ensure!(eir::print(&module) == eir::print(&expected), "tracing changed the output");
        let text = Explanation::new(&self.original, &module, &report, plain.rule_set()).text();
        let untold = report.stats.rules.keys().find(|rule| !text.contains(&format!(" {rule}: ")));
        untold.map_or(Ok(()), |rule| Err(format!("`{rule}` fired, but not in\n{text}").into()))
    }

    fn compare(&self, setting: &Setting, module: &Module, report: &Report) -> Result<(), Failed> {
        let grew = report.stats.ops_after > report.stats.ops_before;
        ensure!(!(grew && setting.flags.starts_with("-Os")), "the program grew");
        for (run, before) in self.directives.runs.iter().zip(&self.before) {
            let after = execute(module, run)?;
            check_same_behaviour(run, before, &after)?;
            let counts = serde_json::to_value(after.counts)?;
            for count in &run.counts {
                let found =
                    counts[count.what].as_u64().ok_or(format!("no count `{}`", count.what))?;
                let form = if count.what == "copies" { Form::Locals } else { Form::Ssa };
                if setting.counted == Some(form) {
                    count.check(found, run.line)?;
                }
            }
        }
        if setting.counted != Some(Form::Ssa) {
            return Ok(());
        }
        for (name, count) in &self.directives.code {
            let func = name.map(|name| module.func_named(name).ok_or(format!("no `@{name}`")));
            let func = func.transpose()?;
            let bodies = module.bodies().filter(|&(other, _)| func.is_none_or(|it| it == other));
            let found: usize = bodies.map(|(_, body)| occurrences(module, body, count.what)).sum();
            ensure!(is_countable(&self.original, count.what), "cannot count `{}`", count.what);
            count
                .check(found as u64, format!("in the code of {}", name.unwrap_or("the module")))?;
        }
        for (name, count) in &self.directives.frames {
            let slots = report.stats.frames.get(*name).ok_or(format!("`@{name}` has no frame"))?;
            count.check(*slots as u64, format!("the frame of {name}"))?;
        }
        Ok(())
    }
}

fn execute(module: &Module, run: &Run<'_>) -> Result<Seen, Failed> {
    let func = module.func_named(run.func).ok_or(format!("there is no `@{}`", run.func))?;
    Ok(world::run(module, func, &parse_arguments(module, func, &run.args)?, FUEL))
}

fn check_stated_result(run: &Run<'_>, seen: &Seen) -> Result<(), Failed> {
    let ending = match &seen.observation.outcome {
        Outcome::Returned(results) => format!("returns {}", results.join(" ")),
        Outcome::Trapped(trap) => format!("traps {trap}"),
        Outcome::Failed(Cause::Limit(Limit::Fuel)) => "diverges".to_owned(),
        Outcome::Failed(cause) => format!("faults {cause}"),
        other => format!("{other:?}"),
    };
    let as_stated = run.ending.map_or(ending.starts_with("returns"), |it| it == ending.trim_end());
    ensure!(as_stated, "{}: the original {ending}", run.line);
    let printed = seen.observation.output.split_whitespace().collect::<Vec<_>>().join(" ");
    ensure!(
        run.prints.is_none_or(|it| it == printed),
        "{}: the original prints {printed}",
        run.line
    );
    Ok(())
}

fn check_same_behaviour(run: &Run<'_>, before: &Seen, after: &Seen) -> Result<(), Failed> {
    let (line, old, new) = (run.line, &before.observation, &after.observation);
    match old.outcome {
        Outcome::Failed(Cause::Limit(_)) => {
            ensure!(old.outcome == new.outcome, "{line}: it no longer diverges:\n{new}")
        }
        // After a fault the optimized program owes nothing.
        Outcome::Failed(_) => {}
        _ => {
            ensure!(old == new, "{line}: the behaviour changed from\n{old}to\n{new}");
            let (old, new) = (&before.calls, &after.calls);
            ensure!(old == new, "{line}: the outside calls changed from\n{old:#?}\nto\n{new:#?}");
            let (old, new) = (before.counts.allocs, after.counts.allocs);
            ensure!(new <= old, "{line}: the allocations rose from {old} to {new}");
        }
    }
    Ok(())
}

/// Whether [`occurrences`] could ever find `what`. A misspelt name would count as zero, and so pass.
fn is_countable(module: &Module, what: &str) -> bool {
    use Op::*;
    // A name does not depend on the type, field, global or function that an operator is for.
    let (ty, field) = (HeapType::from_u32(0), Field::from_u32(0));
    let (global, func, cast) = (Global::from_u32(0), Func::from_u32(0), Type::any());
    #[rustfmt::skip]
    let built_in = [
        Const, SameAs, Select, Malloc(ty), New(ty), GetField(field), SetField(field),
        MallocArray(ty), NewArray(ty), GetItem(ty), SetItem(ty), Length, Alloc(ty), PtrAdd, Load(ty),
        Store(ty), Free, GetGlobal(global), SetGlobal(global), CastPointer(cast), CheckedCast(cast),
        IsInstance(cast), PtrEq, IdentityHash, KeepAlive, IncRef, DecRef, Call(func),
        CallIndirect(ty), Print, Yield, Resume, ResumeThrow, Close, FailResume,
    ];
    let mut operators = built_in.into_iter().chain(module.opaques.keys().map(Opaque));
    ["ops", "params", "blocks", "funcs"].contains(&what)
        || ["jump", "branch", "switch", "return", "throw", "unreachable", "tail", "try"]
            .contains(&what)
        || ir::Prim::named(what).is_some()
        || operators.any(|op| op.name(module) == what)
}

fn occurrences(module: &Module, body: &Body, what: &str) -> usize {
    let terms = || body.blocks.values().map(|block| &block.term);
    match what {
        "funcs" => 1,
        "ops" => body.size(),
        "blocks" => body.blocks.len(),
        "params" => body.blocks.values().map(|block| block.params.len()).sum(),
        _ => {
            let ops = body.insts().map(|inst| inst.op).chain(terms().filter_map(|term| term.op()));
            let endings = terms().map(|term| match term.exit {
                Exit::Jump => "jump",
                Exit::Branch => "branch",
                Exit::Switch => "switch",
                Exit::Return => "return",
                Exit::Throw => "throw",
                Exit::Unreachable => "unreachable",
                Exit::TailCall(_) => "tail",
                _ => "try",
            });
            ops.map(|op| op.name(module)).chain(endings).filter(|&name| name == what).count()
        }
    }
}
