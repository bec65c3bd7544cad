//! What one case claims at one choice of types, as a formula that is true where it is wrong.
//!
//! Objects, keys, sites and types are 64-bit names. A type is a set of classes, and an object's
//! class is the low six bits of its name. A fact in a guard is taken to be known whenever it is
//! true, which covers every analysis that could supply it.

use super::formula::{Formula, Id, carrier, trap_code};
use super::memory::{Address, Heap, Memory, Space, Start};
use crate::ir::{Const, Prim, Trap, Type};
use crate::rules::kinds::{Typing, Unknown};
use crate::rules::operator::{Operator, Predicate};
use crate::rules::pattern::{Case, Expr, Literal, Pattern, Sort, TypeOf};
use crate::rules::vocabulary::Vocabulary;

pub(super) struct Claim {
    pub formula: Formula,
    pub memory: Memory,
    /// The unknown for each variable that is not a heap.
    pub vars: Vec<Option<Id>>,
    /// The match is possible and the guard holds.
    pub applies: Id,
    /// The trap of the left side and of the right.
    pub traps: (Id, Id),
    /// What must be equal on the left and on the right if there is no trap.
    pub results: Vec<(Id, Id)>,
    /// What the lazy twins on the right require, with the fact's name.
    pub needs: Vec<(Id, &'static str)>,
    /// It applies, and one of the above fails.
    pub wrong: Id,
    /// It uses only scalars, loads and stores, so the model says all that a program needs.
    pub is_replayable: bool,
}

enum Meaning {
    Scalar(Id),
    Heap(Heap),
}

struct Lowering<'a> {
    case: &'a Case,
    typing: &'a Typing,
    vocabulary: &'a Vocabulary,
    formula: Formula,
    memory: Memory,
    vars: Vec<Option<Id>>,
    /// How many operators have been read.
    applications: usize,
    assumptions: Vec<Id>,
    /// The trap code of each operator of the current side, in order of execution.
    traps: Vec<Id>,
    /// What the lazy twins of the current side require.
    needs: Vec<(Id, &'static str)>,
    is_replayable: bool,
}

impl Claim {
    /// The claim of `case`, with each term at the first type that `typing` allows.
    pub fn new(case: &Case, typing: &Typing, vocabulary: &Vocabulary) -> Self {
        let mut formula = Formula::default();
        let vars: Vec<Option<Id>> = (case.vars.iter().zip(&typing.vars))
            .map(|(var, &sort)| {
                let ty = typing.first_type(sort).unwrap_or(Type::I64);
                (var.sort != Sort::Heap).then(|| formula.input(ty))
            })
            .collect();
        let lowering = Lowering {
            case,
            typing,
            vocabulary,
            formula,
            memory: Memory::default(),
            vars,
            applications: 0,
            assumptions: Vec::new(),
            traps: Vec::new(),
            needs: Vec::new(),
            is_replayable: true,
        };
        lowering.claim()
    }
}

impl Lowering<'_> {
    fn claim(mut self) -> Claim {
        let no_trap = self.formula.constant(trap_code(None));
        let left = self.pattern(&self.case.left);
        let left_trap = self.traps.pop().unwrap_or(no_trap);
        // The operands have been computed, and the twins among them were made by true rules.
        for trap in std::mem::take(&mut self.traps) {
            self.assumptions.push(self.formula.is_zero(trap));
        }
        self.assumptions.extend(self.needs.drain(..).map(|(need, _)| need));
        let right = self.pattern(&self.case.right);
        if let Some(guard) = &self.case.guard {
            let holds = self.guard(guard);
            self.assumptions.push(holds);
        }

        let Self { mut formula, mut memory, vars, assumptions, traps, needs, .. } = self;
        let f = &mut formula;
        let right_trap = traps.iter().rev().fold(no_trap, |later, &trap| {
            let passed = f.is_zero(trap);
            if later == no_trap { trap } else { f.select(passed, later, trap) }
        });
        let results = match (left, right) {
            (Meaning::Scalar(left), Meaning::Scalar(right)) => vec![(left, right)],
            (Meaning::Heap(left), Meaning::Heap(right)) => memory.probe(f, &left, &right),
            _ => unreachable!("both sides have one sort"),
        };
        let yes = f.constant(Const::Bool(true));
        let mut right = needs.iter().fold(yes, |all, &(need, _)| f.and(all, need));
        let returns = f.is_zero(left_trap);
        for &(a, b) in &results {
            let same = f.same(a, b);
            let fine = f.select(returns, same, yes);
            right = f.and(right, fine);
        }
        let same_trap = f.same(left_trap, right_trap);
        right = f.and(same_trap, right);
        let applies = assumptions.iter().fold(yes, |all, &next| f.and(all, next));
        let fails = f.not(right);
        let wrong = f.and(applies, fails);
        let traps = (left_trap, right_trap);
        let is_replayable = self.is_replayable;
        Claim { formula, memory, vars, applies, traps, results, needs, wrong, is_replayable }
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
        let heap = Heap { start: Start::Var(var), writes: Vec::new() };
        self.vars[var].map_or(Meaning::Heap(heap), Meaning::Scalar)
    }

    fn pattern(&mut self, pattern: &Pattern) -> Meaning {
        match pattern {
            Pattern::Var(var) => self.var(*var),
            Pattern::Literal(literal, of) => Meaning::Scalar(self.literal(*literal, *of)),
            Pattern::Computed(expr) => {
                let (value, defined) = self.expr(expr);
                self.assumptions.push(defined);
                Meaning::Scalar(value)
            }
            Pattern::Apply(operator, operands) => {
                let ty = self.type_at(self.typing.applications[self.applications]);
                self.applications += 1;
                let (heap, scalars) = part(operands.iter().map(|operand| self.pattern(operand)));
                let mut trap = self.formula.constant(trap_code(None));
                let meaning = match heap {
                    Some(heap) => self.on_heap(*operator, heap, &scalars, ty),
                    None if *operator == Operator::Fresh => {
                        Meaning::Heap(Heap { start: Start::Fresh(scalars[0]), writes: Vec::new() })
                    }
                    None => Meaning::Scalar(self.on_scalars(*operator, &scalars, &mut trap)),
                };
                self.traps.push(trap);
                meaning
            }
        }
    }

    fn on_scalars(&mut self, operator: Operator, operands: &[Id], trap: &mut Id) -> Id {
        self.is_replayable &=
            matches!(operator, Operator::Prim(_) | Operator::SameAs | Operator::Select);
        match (operator, operands) {
            (Operator::Prim(prim), _) => {
                *trap = self.formula.trap_of(prim, operands);
                self.formula.prim(prim, operands)
            }
            (Operator::Select, &[condition, yes, no]) => self.formula.select(condition, yes, no),
            (Operator::PtrAdd, _) => self.formula.prim(Prim::Add, operands),
            (Operator::PtrEq, &[a, b]) => self.formula.same(a, b),
            (Operator::IsInstance, _) => self.fact(Predicate::IsA, None, operands),
            (Operator::CheckedCast, &[object, _]) => {
                let passes = self.fact(Predicate::IsA, None, operands);
                let failure = self.formula.constant(trap_code(Some(Trap::FailedCast)));
                *trap = self.formula.select(passes, *trap, failure);
                object
            }
            (Operator::Malloc | Operator::Virtual, &[site]) => {
                if operator == Operator::Virtual {
                    let removable = self.fact(Predicate::Removable, None, operands);
                    self.needs.push((removable, "removable"));
                }
                let not_null = self.formula.constant(Const::I64(1 << 8));
                self.formula.prim(Prim::Or, &[site, not_null])
            }
            (Operator::Custom(name), _) => {
                let function = self.vocabulary.function(name.as_str());
                self.formula.call(function.expect("the rule was read with it"), operands.to_vec())
            }
            _ => operands[0],
        }
    }

    fn on_heap(&mut self, operator: Operator, mut heap: Heap, rest: &[Id], ty: Type) -> Meaning {
        use Operator::*;
        if matches!(operator, VSet | VFree | VIncRef | VDecRef | VKeepAlive) {
            self.needs.push((self.memory.is_private(&mut self.formula, &heap), "private"));
        }
        self.is_replayable &= rest.len() > 1;
        let key = rest.get(1).map(|&key| self.widened(key));
        let (formula, memory, object) = (&mut self.formula, &mut self.memory, rest[0]);
        Meaning::Heap(match (operator, key) {
            (GetField, Some(key)) => {
                let address = Address { space: Space::Cells(carrier(ty)), object, key };
                return Meaning::Scalar(memory.read(formula, &heap, address));
            }
            (_, Some(key)) => {
                let space = Space::Cells(formula.ty(rest[2]));
                heap.writes.push((Address { space, object, key }, rest[2]));
                heap
            }
            (Free | VFree, _) => memory.counted(formula, heap, (Space::Frees, 1), object),
            (IncRef | VIncRef, _) => memory.counted(formula, heap, (Space::Count, 1), object),
            (DecRef | VDecRef, _) => memory.released(formula, heap, object),
            _ => memory.counted(formula, heap, (Space::Keeps, 1), object),
        })
    }

    fn widened(&mut self, key: Id) -> Id {
        match self.formula.ty(key) {
            Type::I32 => self.formula.prim(Prim::Extend, &[key]),
            _ => key,
        }
    }

    fn fact(&mut self, predicate: Predicate, heap: Option<Heap>, operands: &[Id]) -> Id {
        let denial = match (predicate, heap) {
            (_, Some(heap)) => return self.memory.is_private(&mut self.formula, &heap),
            (Predicate::IsA | Predicate::IsNotA, _) => {
                let classes = self.formula.prim(Prim::ShrU, &[operands[1], operands[0]]);
                let outside = self.is_even(classes);
                if predicate == Predicate::IsA { outside } else { return outside }
            }
            (Predicate::Removable, _) => self.is_even(operands[0]),
            (Predicate::Distinct, _) => {
                let (a, b) = (self.widened(operands[0]), self.widened(operands[1]));
                self.formula.same(a, b)
            }
            (Predicate::NonNeg, _) => {
                let zero = self.formula.constant(Const::zero(self.formula.ty(operands[0])));
                self.formula.prim(Prim::Lt, &[operands[0], zero])
            }
            _ => self.formula.is_zero(operands[0]),
        };
        self.formula.not(denial)
    }

    fn is_even(&mut self, name: Id) -> Id {
        let one = self.formula.constant(Const::I64(1));
        let low = self.formula.prim(Prim::And, &[name, one]);
        self.formula.is_zero(low)
    }

    fn guard(&mut self, expr: &Expr) -> Id {
        let (value, defined) = self.expr(expr);
        self.formula.and(defined, value)
    }

    /// The value of `expr`, and whether it has one.
    fn expr(&mut self, expr: &Expr) -> (Id, Id) {
        let mut defined = self.formula.constant(Const::Bool(true));
        let mut all = |this: &mut Self, operands: &[Expr]| -> Vec<Id> {
            let one = |operand: &Expr| -> Id {
                let (value, has_value) = this.expr(operand);
                defined = this.formula.and(defined, has_value);
                value
            };
            operands.iter().map(one).collect()
        };
        let value = match expr {
            Expr::Var(var) => self.vars[*var].expect("expressions hold only values"),
            Expr::Literal(literal, of) => self.literal(*literal, *of),
            Expr::Prim(prim, operands) => {
                let operands = all(self, operands);
                let trap = self.formula.trap_of(*prim, &operands);
                let returns = self.formula.is_zero(trap);
                defined = self.formula.and(defined, returns);
                self.formula.prim(*prim, &operands)
            }
            Expr::Call(function, operands) => {
                let operands = all(self, operands);
                self.formula.call(function, operands)
            }
            Expr::Holds(predicate, vars) => {
                let (heap, scalars) = part(vars.iter().map(|&var| self.var(var)));
                self.fact(*predicate, heap, &scalars)
            }
            Expr::And(a, b) => {
                let (a, b) = (self.guard(a), self.guard(b));
                self.formula.and(a, b)
            }
            Expr::Or(a, b) => {
                let (a, b) = (self.guard(a), self.guard(b));
                self.formula.or(a, b)
            }
        };
        (value, defined)
    }
}

/// The heap among `operands`, if there is one, and the others.
fn part(operands: impl Iterator<Item = Meaning>) -> (Option<Heap>, Vec<Id>) {
    let (mut heap, mut scalars) = (None, Vec::new());
    for operand in operands {
        match operand {
            Meaning::Scalar(id) => scalars.push(id),
            Meaning::Heap(found) => heap = Some(found),
        }
    }
    (heap, scalars)
}
