//! Runs the two sides of a case on one choice of values, and compares what they do.

use super::counterexample::{Counterexample, outline};
use super::likeness::{describe, difference};
use super::sides::{Inputs, Side, operation};
use crate::interp::{Cause, Datum, Interpreter, Run};
use crate::ir::{Body, Const, Effects, Func, HeapKind, Module, Op, Signature, Type};
use crate::rules::pattern::{Case, Pattern, Var};

/// How many instructions one side may take.
const FUEL: u64 = 200_000;
const MEMORY: usize = 16 << 20;

/// The program, with a function for each side.
pub(super) struct Bench {
    module: Module,
    sides: [Func; 2],
    /// How many of its prebuilt objects are no specimens.
    own_objects: usize,
    /// How many instructions its runs have taken.
    pub spent: u64,
    /// Why the last run that did not count ended as it did.
    pub failure: Option<Cause>,
}

impl Bench {
    pub fn new(mut module: Module, own_objects: usize) -> Self {
        let sides = ["left", "right"].map(|name| module.declare(name, Signature::default()));
        Self { module, sides, own_objects, spent: 0, failure: None }
    }

    fn install(&mut self, side: usize, (body, results): (Body, Vec<Type>)) {
        let ty = self.module.types.intern(HeapKind::Func(Signature::new([], results)));
        let function = &mut self.module.funcs[self.sides[side]];
        (function.ty, function.body) = (ty, Some(body));
    }

    /// Runs both sides of `case`, if it applies to `values`, which are those of `program`. Their
    /// results go through the `observer`.
    pub fn compare(
        &mut self,
        program: &Module,
        case: &Case,
        values: Vec<Option<Const>>,
        observer: Option<Op>,
    ) -> Option<Result<(), Box<Counterexample>>> {
        let mut inputs = Inputs { module: program, case, values, root: None };
        self.try_operands(&mut inputs)?;
        let mut left = Side::new(&inputs)?;
        let results = left.results(&case.left)?;
        let root = results.first().map(|&it| left.code.body.ty(it));
        let left = left.finish(observer, results)?;
        inputs.root = root;
        if !case.guard.as_ref().is_none_or(|guard| guard.is_true(&inputs)) {
            return None;
        }
        let mut right = Side::new(&inputs)?;
        let results = right.results(&case.right)?;
        let right = right.finish(observer, results)?;
        self.install(0, left);
        self.install(1, right);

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
        // What lies behind an abstract type may keep caches, which an observer fills or not.
        let hidden = if observer.is_some() { Some(self.own_objects) } else { None };
        let Some([left, right]) = difference(&runs, hidden) else { return Some(Ok(())) };
        let fresh = Interpreter::new(&self.module).fuel(0).run(self.sides[0], &[]);
        let named = case.vars.iter().zip(&inputs.values);
        let shown = |value: Const| describe(&fresh, value.into(), true);
        let values = named.filter_map(|(var, it)| Some((var.name.to_string(), shown((*it)?))));
        let (mut matched, values) = (outline(case, &case.left), values.collect());
        if let Some(observer) = observer {
            matched = format!("({} {matched})", program.links.ops[&observer].name);
        }
        let found = Counterexample { matched, values, left, right, note: None, program: None };
        Some(Err(Box::new(found)))
    }

    /// Runs the operands of the left side, which have to return, and notes the named scalars.
    fn try_operands(&mut self, inputs: &mut Inputs<'_>) -> Option<()> {
        let side = Side::new(inputs)?;
        let (vars, values): (Vec<Var>, Vec<_>) = side.named.iter().unzip();
        self.install(0, side.finish(None, values)?);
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
