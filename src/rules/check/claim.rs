//! What one case claims at one choice of types, as a formula that is true where it is wrong. The
//! claim is that every outcome of the right side is one that the left side allows.
//!
//! Objects, keys, sites and types are 64-bit names. A type is a set of classes, and an object's
//! class is the low six bits of its name. A fact in a guard is taken to be known whenever it is
//! true, and a measure may be any true estimate. That covers every analysis that could supply them.

use rustc_hash::FxHashMap;

use super::facts;
use super::formula::{Formula, Id, carrier, trap_code};
use super::heaps::{Heaps, Meaning};
use super::memory::{Heap, Memory, Space, Start};
use super::model::Model;
use super::nans::Nans;
use super::references;
use super::undef::{self, Scalar};
use super::unseen::Unseen;
use crate::ir::{Const, Entity, Prim, Trap, Type, TypeSet};
use crate::rules::kinds::{Typing, Unknown};
use crate::rules::measure::Measure;
use crate::rules::nan_choice::computes_nans;
use crate::rules::operator::{Operator, Predicate};
use crate::rules::pattern::{Case, Expr, Literal, Pattern, Sort, TypeOf, Var};
use crate::rules::vocabulary::Vocabulary;

/// A bit that the name of every new object has.
const NOT_NULL: Const = Const::I64(1 << 8);

pub(super) struct Claim<'a> {
    pub case: &'a Case,
    pub typing: &'a Typing,
    pub model: Model,
    pub formula: Formula,
    pub memory: Memory,
    /// The unknown for each variable that is not a heap.
    pub vars: Vec<Option<Scalar>>,
    /// The unknown for each measure that the case takes of a variable.
    pub measures: Vec<(Measure, Var, Id)>,
    /// The match is possible and the guard holds.
    pub applies: Id,
    /// The trap of the left side and of the right.
    pub traps: (Id, Id),
    /// What the sides give if there is no trap.
    pub results: Vec<Results>,
    /// What the lazy twins on the right require, with the fact's name.
    pub needs: Vec<(Id, &'static str)>,
    /// It applies, and one of the above fails.
    pub wrong: Id,
    /// It uses only scalars, loads and stores, so the model says all that a program needs.
    pub is_replayable: bool,
    /// It names what only a program defines. It can be proved, but no evaluation can refute it.
    pub is_about_program: bool,
}

#[derive(Clone, Copy)]
pub(super) struct Results {
    pub left: Scalar,
    pub right: Scalar,
    /// The right one may stand for the left one.
    pub is_allowed: Id,
}

struct Lowering<'a> {
    case: &'a Case,
    typing: &'a Typing,
    vocabulary: &'a Vocabulary,
    model: Model,
    formula: Formula,
    heaps: Heaps,
    vars: Vec<Option<Scalar>>,
    measures: Vec<(Measure, Var, Id)>,
    /// Whether the left side has been read.
    is_right: bool,
    /// How many operators have been read.
    applications: usize,
    assumptions: Vec<Id>,
    /// The trap code of each operator of the current side, in order of execution.
    traps: Vec<Id>,
    /// What the lazy twins of the current side require.
    needs: Vec<(Id, &'static str)>,
    /// The engine's result for each exact one. A term that appears twice is computed once.
    picked: FxHashMap<Id, Id>,
    /// Some operator computes a NaN. Otherwise open NaNs add nothing to the exact claim.
    has_nan: Id,
    /// The NaNs that the left side may give, if its root computes them.
    root_nans: Option<Nans>,
    is_replayable: bool,
    unseen: Unseen,
    /// The state in which the root of the left side runs.
    before_root: Option<Id>,
    /// What the named subpatterns mean.
    named: FxHashMap<Var, Meaning>,
}

impl<'a> Claim<'a> {
    /// The claim of `case` in `model`, with each term at the first type that `typing` allows.
    pub fn new(
        case: &'a Case,
        typing: &'a Typing,
        vocabulary: &'a Vocabulary,
        model: Model,
    ) -> Self {
        let mut formula = Formula::default();
        let never = formula.constant(Const::Bool(false));
        let mut vars = Vec::new();
        for (var, &sort) in case.vars.iter().zip(&typing.vars) {
            if var.sort == Sort::Heap {
                vars.push(None);
                continue;
            }
            let bits = formula.input(typing.first_type(sort).unwrap_or(Type::I64));
            let is_open = model.has_undef() && matches!(var.sort, Sort::Value(_)) && !var.constant;
            let is_undef = if is_open { formula.input(Type::Bool) } else { never };
            vars.push(Some(Scalar { bits, is_undef }));
        }
        // A copy does not say what it moves, but a load beside it does.
        let load = case.operators().position(|it| it == Operator::GetField);
        let element =
            load.and_then(|at| typing.first_type(typing.applications[at])).unwrap_or(Type::I64);
        let lowering = Lowering {
            case,
            typing,
            vocabulary,
            model,
            formula,
            heaps: Heaps::new(model.has_undef(), carrier(element)),
            vars,
            measures: Vec::new(),
            is_right: false,
            applications: 0,
            assumptions: Vec::new(),
            traps: Vec::new(),
            needs: Vec::new(),
            picked: FxHashMap::default(),
            has_nan: never,
            root_nans: None,
            is_replayable: matches!(model, Model::Exact | Model::SpreadingUndef),
            unseen: Unseen::default(),
            before_root: None,
            named: FxHashMap::default(),
        };
        lowering.claim()
    }
}

impl<'a> Lowering<'a> {
    fn claim(mut self) -> Claim<'a> {
        let no_trap = self.formula.constant(trap_code(None));
        self.tell_fields_apart();
        let left = self.pattern(&self.case.left);
        let left_state = std::mem::replace(&mut self.unseen.state, self.before_root);
        let freed = std::mem::take(&mut self.heaps.freed);
        self.assumptions.append(&mut self.heaps.alive);
        let left_trap = self.traps.pop().unwrap_or(no_trap);
        // The operands have been computed, and the twins among them were made by true rules.
        for trap in std::mem::take(&mut self.traps) {
            self.assumptions.push(self.formula.is_zero(trap));
        }
        self.assumptions.extend(self.needs.drain(..).map(|(need, _)| need));
        self.is_right = true;
        let right = self.pattern(&self.case.right);
        if let Some(guard) = &self.case.guard {
            let holds = self.guard(guard);
            self.assumptions.push(holds);
        }
        if self.model.has_undef() {
            // After a fault, anything may happen.
            let fault = self.formula.constant(trap_code(Some(Trap::Undefined)));
            let faults = self.formula.same(left_trap, fault);
            self.assumptions.push(self.formula.not(faults));
        }
        if self.model == Model::OpenNans {
            self.assumptions.push(self.has_nan);
        }
        let mut results = self.results(left, right, &freed);
        if left_state != self.unseen.state {
            let [left, right] = [left_state, self.unseen.state].map(|state| {
                let bits = self.unseen.state_or_first(&mut self.formula, state);
                Scalar::defined(&mut self.formula, bits)
            });
            let is_allowed = self.formula.same(left.bits, right.bits);
            results.push(Results { left, right, is_allowed });
        }
        let is_about_program =
            !self.unseen.is_empty() || self.case.vars.iter().any(|var| var.is_declared);

        let f = &mut self.formula;
        let right_trap = self.traps.iter().rev().fold(no_trap, |later, &trap| {
            let passed = f.is_zero(trap);
            if later == no_trap { trap } else { f.select(passed, later, trap) }
        });
        let yes = f.constant(Const::Bool(true));
        let mut right = self.needs.iter().fold(yes, |all, &(need, _)| f.and(all, need));
        let returns = f.is_zero(left_trap);
        for result in &results {
            let fine = f.select(returns, result.is_allowed, yes);
            right = f.and(right, fine);
        }
        let same_trap = f.same(left_trap, right_trap);
        right = f.and(same_trap, right);
        let applies = self.assumptions.iter().fold(yes, |all, &next| f.and(all, next));
        let fails = f.not(right);
        let wrong = f.and(applies, fails);
        Claim {
            case: self.case,
            typing: self.typing,
            model: self.model,
            formula: self.formula,
            memory: self.heaps.memory,
            vars: self.vars,
            measures: self.measures,
            applies,
            traps: (left_trap, right_trap),
            results,
            needs: self.needs,
            wrong,
            is_replayable: self.is_replayable,
            is_about_program,
        }
    }

    fn tell_fields_apart(&mut self) {
        let fields = self.case.vars.iter().zip(&self.vars);
        let fields = fields.filter(|(var, _)| var.is_declared && var.sort == Sort::Key);
        let mut keys: Vec<(Entity, Id)> = Vec::new();
        for (var, key) in fields.filter_map(|(var, key)| Some((var, (*key)?.bits))) {
            let field = self.vocabulary.declared.entities[&var.name];
            for &(other, earlier) in &keys {
                let is_same = self.formula.same(key, earlier);
                let fact = if other == field { is_same } else { self.formula.not(is_same) };
                self.assumptions.push(fact);
            }
            keys.push((field, key));
        }
    }

    /// What the sides give: one value each, or what their heaps hold at an arbitrary address.
    ///
    /// With `undef`, only definedness is compared. A defined result does not depend on the bits
    /// of an undefined operand, so it is the one that the exact claim is about.
    fn results(&mut self, left: Meaning, right: Meaning, freed: &[Id]) -> Vec<Results> {
        let f = &mut self.formula;
        let [never, always] = [false, true].map(|truth| f.constant(Const::Bool(truth)));
        let stays_defined = |f: &mut Formula, left: Id, right: Id| {
            let is_defined = f.not(right);
            if left == right { always } else { f.or(left, is_defined) }
        };
        match (left, right) {
            (Meaning::Scalar(mut left), Meaning::Scalar(right)) => {
                if let Some(nans) = self.root_nans {
                    left.bits = nans.result_like(f, left.bits, right.bits);
                }
                let is_allowed = if self.model.has_undef() {
                    stays_defined(f, left.is_undef, right.is_undef)
                } else {
                    f.same(left.bits, right.bits)
                };
                vec![Results { left, right, is_allowed }]
            }
            (Meaning::Heap(left), Meaning::Heap(right)) => {
                let mut results = Vec::new();
                let place = [f.input(Type::I64), f.input(Type::I64)];
                let is_freed = freed.iter().fold(never, |any, &object| {
                    let is_this = f.same(object, place[0]);
                    f.or(any, is_this)
                });
                for (space, left, right) in self.heaps.memory.probe(f, &left, &right, place) {
                    let is_allowed = match space {
                        Space::Undefs(_) => stays_defined(f, left, right),
                        _ if self.model.has_undef() => always,
                        _ => f.same(left, right),
                    };
                    // Nothing may look at what freed memory holds.
                    let is_content = matches!(space, Space::Cells(_) | Space::Undefs(_));
                    let is_allowed =
                        if is_content { f.or(is_freed, is_allowed) } else { is_allowed };
                    let [left, right] = [left, right].map(|bits| Scalar { bits, is_undef: never });
                    results.push(Results { left, right, is_allowed });
                }
                results
            }
            _ => unreachable!("both sides have one sort"),
        }
    }

    fn type_at(&self, sort: Unknown) -> Type {
        self.typing.first_type(sort).unwrap_or(Type::I64)
    }

    fn literal(&mut self, literal: Literal, of: TypeOf) -> Id {
        let ty = match of {
            TypeOf::Fixed(ty) => ty,
            TypeOf::Var(var) => self.type_at(self.typing.vars[var]),
            TypeOf::Root => self.type_at(self.typing.applications[0]),
        };
        self.formula.constant(literal.at(ty).expect("inference gave it a type that it fits"))
    }

    fn var(&self, var: usize) -> Meaning {
        match (self.named.get(&var), self.vars[var]) {
            (Some(named), _) => named.clone(),
            (None, Some(scalar)) => Meaning::Scalar(scalar),
            (None, None) => Meaning::Heap(Heap::new(Start::Var(var))),
        }
    }

    fn pattern(&mut self, pattern: &Pattern) -> Meaning {
        let constant = match pattern {
            Pattern::Var(var) => return self.var(*var),
            Pattern::Apply(operator, operands) => return self.application(*operator, operands),
            Pattern::Named(var, inner) => {
                let meaning = self.pattern(inner);
                if let Meaning::Scalar(scalar) = meaning {
                    self.vars[*var] = Some(scalar);
                }
                self.named.insert(*var, meaning.clone());
                return meaning;
            }
            Pattern::Literal(literal, of) => self.literal(*literal, *of),
            Pattern::Computed(expr) => {
                let (value, has_value) = self.expr(expr);
                self.assumptions.push(has_value);
                value
            }
        };
        Meaning::Scalar(Scalar::defined(&mut self.formula, constant))
    }

    fn application(&mut self, operator: Operator, operands: &[Pattern]) -> Meaning {
        let is_root = self.applications == 0;
        let ty = self.type_at(self.typing.applications[self.applications]);
        self.applications += 1;
        let (heap, scalars) = part(operands.iter().map(|operand| self.pattern(operand)));
        let operands = bits_of_all(&scalars);
        if is_root {
            self.before_root = self.unseen.state;
        }
        let (is_undef, faults) = undef::spread(&mut self.formula, self.model, operator, &scalars);
        let mut trap = self.formula.constant(trap_code(None));
        let meaning = match (heap, operator) {
            (Some(heap), _) => {
                if operator.is_lazy() {
                    let is_private = self.heaps.memory.is_private(&mut self.formula, &heap);
                    self.needs.push((is_private, "private"));
                }
                self.is_replayable &=
                    scalars.len() > 1 && self.model == Model::Exact && !operator.may_be_hidden();
                self.heaps.apply(&mut self.formula, operator, heap, &scalars, ty)
            }
            (None, Operator::Fresh) => Meaning::Heap(Heap::new(Start::Fresh(operands[0]))),
            (None, _) => {
                let is_open = self.model == Model::OpenNans;
                let bits = match operator {
                    Operator::Prim(prim) if is_open && computes_nans(prim) => {
                        self.with_open_nan(prim, &operands, is_root)
                    }
                    _ => self.on_scalars(operator, &operands, ty, &mut trap),
                };
                Meaning::Scalar(Scalar { bits, is_undef })
            }
        };
        let fault = self.formula.constant(trap_code(Some(Trap::Undefined)));
        self.traps.push(self.formula.select(faults, fault, trap));
        meaning
    }

    /// The result of float arithmetic whose NaN the engine picks.
    ///
    /// Only the left side's root may pick to suit the right side. Its operands may have other
    /// users, who have seen their NaNs already.
    fn with_open_nan(&mut self, prim: Prim, operands: &[Id], is_root: bool) -> Id {
        let formula = &mut self.formula;
        let exact = formula.prim(prim, operands);
        let nans = Nans::of(formula, exact, operands);
        self.has_nan = formula.or(self.has_nan, nans.occur);
        if is_root {
            self.root_nans = Some(nans);
            return exact;
        }
        *self.picked.entry(exact).or_insert_with(|| nans.any_result(formula, exact))
    }

    fn on_scalars(&mut self, operator: Operator, operands: &[Id], ty: Type, trap: &mut Id) -> Id {
        self.is_replayable &=
            matches!(operator, Operator::Prim(_) | Operator::SameAs | Operator::Select);
        let f = &mut self.formula;
        match (operator, operands) {
            (Operator::Prim(prim), _) => {
                *trap = f.trap_of(prim, operands);
                f.prim(prim, operands)
            }
            // A replay needs the selection, since its condition may be what is undefined.
            (Operator::Select, &[condition, yes, no]) if self.model.has_undef() => {
                f.select_as_written(condition, yes, no)
            }
            (Operator::Select, &[condition, yes, no]) => f.select(condition, yes, no),
            (Operator::PtrAdd, _) => f.prim(Prim::Add, operands),
            (Operator::PtrEq, &[a, b]) => f.same(a, b),
            (Operator::IsInstance, _) => facts::holds(f, Predicate::IsA, operands),
            (Operator::CheckedCast, &[object, _]) => {
                *trap = trap_unless(f, Predicate::IsA, operands, Trap::FailedCast);
                object
            }
            (Operator::Malloc | Operator::Virtual, &[site]) => {
                if operator == Operator::Virtual {
                    self.needs.push((facts::holds(f, Predicate::Removable, operands), "removable"));
                }
                f.with(Prim::Or, site, NOT_NULL)
            }
            (_, &[operand]) if references::OPERATORS.contains(&operator) => {
                let result;
                (result, *trap) = references::apply(f, operator, operand, &mut self.assumptions);
                result
            }
            (Operator::Length, &[array]) => {
                *trap = trap_if_null(f, array);
                self.assumptions.push(self.heaps.was_sized(f, array));
                self.heaps.length(f, array, ty)
            }
            (Operator::MallocArray | Operator::ArrayNew, &[.., length]) => {
                if f.ty(length) == Type::I64 {
                    *trap = trap_unless(f, Predicate::NonNeg, &[length], Trap::NegativeLength);
                }
                // On the left, a variable may have got its value from this very array.
                let vars = self.case.vars.iter().zip(&self.vars);
                let older =
                    vars.filter(|it| self.is_right && it.0.sort == Sort::Value(TypeSet::REF));
                let objects = older.filter_map(|(_, it)| Some(it.as_ref()?.bits)).collect();
                let (array, is_new) = self.heaps.new_array(f, length, objects);
                self.assumptions.extend(is_new);
                array
            }
            (Operator::LoadField, _) => {
                *trap = trap_if_null(f, operands[0]);
                let state = self.unseen.state_or_first(f, self.unseen.state);
                self.unseen.call(f, "", &[operands[0], operands[1], state], carrier(ty))
            }
            (Operator::Nothing, _) => f.constant(Const::I64(0)),
            _ if let Some(declared) = self.vocabulary.declaration(operator) => {
                self.unseen.run(f, declared, operands)
            }
            (Operator::Custom(name), _) => {
                let function = self.vocabulary.function(name.as_str());
                f.call(function.expect("the rule was read with it"), operands.to_vec())
            }
            _ => operands[0],
        }
    }

    /// The one estimate that `measure` gives for `var`.
    fn measure(&mut self, measure: Measure, var: Var) -> Id {
        if let Some(known) = self.measures.iter().find(|it| (it.0, it.1) == (measure, var)) {
            return known.2;
        }
        let value = self.vars[var].expect("only integers are measured").bits;
        let estimate = facts::estimate(&mut self.formula, measure, value);
        self.measures.push((measure, var, estimate));
        estimate
    }

    fn guard(&mut self, expr: &Expr) -> Id {
        let (value, defined) = self.expr(expr);
        self.formula.and(defined, value)
    }

    /// The value of `expr`, and whether it has one.
    fn expr(&mut self, expr: &Expr) -> (Id, Id) {
        let mut defined = self.formula.constant(Const::Bool(true));
        let mut operands = Vec::new();
        if let Expr::Prim(_, exprs) | Expr::Call(_, exprs) | Expr::Extreme(_, exprs) = expr {
            for operand in exprs {
                let (value, has_value) = self.expr(operand);
                defined = self.formula.and(defined, has_value);
                operands.push(value);
            }
        }
        let value = match expr {
            Expr::Var(var) => {
                let var = self.vars[*var].expect("expressions hold only values");
                return (var.bits, self.formula.not(var.is_undef));
            }
            Expr::Literal(literal, of) => self.literal(*literal, *of),
            Expr::Prim(prim, _) => {
                let trap = self.formula.trap_of(*prim, &operands);
                let returns = self.formula.is_zero(trap);
                defined = self.formula.and(defined, returns);
                self.formula.prim(*prim, &operands)
            }
            Expr::Call(function, _) => self.formula.call(function, operands),
            Expr::Extreme(order, _) => {
                let is_first = self.formula.prim(*order, &operands);
                self.formula.select(is_first, operands[0], operands[1])
            }
            Expr::Own(fact, vars) => {
                let scalars = part(vars.iter().map(|&var| self.var(var))).1;
                self.formula.call(&fact.function, bits_of_all(&scalars))
            }
            Expr::Measure(measure, var) => self.measure(*measure, *var),
            Expr::Holds(predicate, vars) => match part(vars.iter().map(|&var| self.var(var))) {
                (Some(heap), _) => self.heaps.memory.is_private(&mut self.formula, &heap),
                (None, scalars) => {
                    facts::holds(&mut self.formula, *predicate, &bits_of_all(&scalars))
                }
            },
            Expr::And(a, b) | Expr::Or(a, b) => {
                let (a, b) = (self.guard(a), self.guard(b));
                if let Expr::And(..) = expr {
                    self.formula.and(a, b)
                } else {
                    self.formula.or(a, b)
                }
            }
        };
        (value, defined)
    }
}

fn trap_if_null(f: &mut Formula, object: Id) -> Id {
    let [no_trap, on_null] = [None, Some(Trap::Null)].map(|it| f.constant(trap_code(it)));
    let is_null = f.is_zero(object);
    f.select(is_null, on_null, no_trap)
}

fn trap_unless(f: &mut Formula, predicate: Predicate, operands: &[Id], trap: Trap) -> Id {
    let passes = facts::holds(f, predicate, operands);
    let [no_trap, failure] = [None, Some(trap)].map(|it| f.constant(trap_code(it)));
    f.select(passes, no_trap, failure)
}

/// The heap among `operands`, if there is one, and the others.
fn part(operands: impl Iterator<Item = Meaning>) -> (Option<Heap>, Vec<Scalar>) {
    let (mut heap, mut scalars) = (None, Vec::new());
    for operand in operands {
        match operand {
            Meaning::Scalar(scalar) => scalars.push(scalar),
            Meaning::Heap(found) => heap = Some(found),
        }
    }
    (heap, scalars)
}

fn bits_of_all(scalars: &[Scalar]) -> Vec<Id> {
    scalars.iter().map(|scalar| scalar.bits).collect()
}
