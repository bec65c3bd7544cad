//! A rule's case compiled for matching. Both tiers use it.
//!
//! egg's own patterns cannot say "zero at any width" or "either operand order", and can only match
//! a node that is already in a clean graph. This one also matches a node about to be added.

use egg::Id;
use smallvec::SmallVec;

use super::language::{Apply, Node, Terms};
use super::lowering::Lowered;
use super::sieve::{Hints, Shapes};
use crate::flow::stitch::Owed;
use crate::ir::{Bounds, Const, Symbol, Target, Type, TypeSet};
use crate::rules::{
    Bindings, Case, Expr, Known, Literal, NanChoice, Operator, OwnFact, Pattern, Predicate, Sort,
    TypeOf, Var,
};

/// An index into the classes found so far. The root's operands come first.
type Register = usize;

#[derive(Clone, Debug)]
enum Step {
    /// Finds a node with this operator in a class, and puts its operands in registers from `to` on.
    Descend {
        class: Register,
        operator: Operator,
        to: Register,
    },
    Same(Register, Register),
    Literal(Register, Literal),
    Typed(Register, TypeSet),
    Constant(Register),
    /// Puts the class of a declared type or field in a register.
    Declared(Register, Symbol),
}

/// One step of building the right side, which is kept in postfix order.
#[derive(Clone, Debug)]
pub(super) enum Build {
    Var(Var),
    Constant(Expr),
    Apply(Operator, usize),
}

/// The class of each variable of a rule.
pub(super) type Vars = SmallVec<[Id; 8]>;

/// The constants of a right side, last first.
pub(super) type Constants = SmallVec<[Node; 2]>;

/// A part of a right side that is to be built.
pub(super) enum Piece<'a> {
    Constant(Node),
    /// An operator, its operands, and whether it is the root.
    Apply(Operator, &'a [Id], bool),
}

/// What a left side matched.
pub(super) struct Match<'a, T> {
    pub terms: &'a T,
    pub vars: Vars,
    /// The type of the left side.
    pub root: Option<Type>,
}

impl<T: Terms> Bindings for Match<'_, T> {
    fn constant(&self, var: Var) -> Option<Const> {
        self.terms.constant(self.vars[var])
    }

    fn type_of(&self, of: TypeOf) -> Option<Type> {
        match of {
            TypeOf::Fixed(ty) => Some(ty),
            TypeOf::Var(var) => self.terms.ty(self.vars[var]),
            TypeOf::Root => self.root,
        }
    }

    fn holds(&self, predicate: Predicate, vars: &[Var]) -> bool {
        // A predicate has one argument or two.
        let classes = [vars[0], vars[vars.len() - 1]].map(|var| self.vars[var]);
        self.terms.holds(predicate, &classes)
    }

    fn bounds(&self, var: Var) -> Bounds {
        self.terms.bounds(self.vars[var])
    }

    fn knows(&self, fact: &OwnFact, vars: &[Var]) -> bool {
        let known = |&var: &Var| {
            let (terms, class) = (self.terms, self.vars[var]);
            let (ty, constant) = (terms.ty(class), terms.constant(class));
            Known { ty, constant, bounds: terms.bounds(class), own: terms.own(class) }
        };
        (fact.is_known)(&vars.iter().map(known).collect::<Vec<Known>>())
    }
}

/// A compiled [`Case`].
#[derive(Clone, Debug)]
pub(super) struct Matcher {
    pub operator: Operator,
    /// The shapes that the first two operands can have, to rule out most cases at a glance.
    pub shapes: [Shapes; 2],
    /// The left side as it would be built, to show a match.
    pub left: Vec<Build>,
    pub right: Vec<Build>,
    root: TypeSet,
    steps: Vec<Step>,
    registers: usize,
    vars: Vec<Option<Register>>,
    guard: Option<Expr>,
    pub hints: Hints,
    pub nan_choice: Option<NanChoice>,
    /// Whether either side can stand for the other wherever one of them is computed.
    pub is_symmetric: bool,
    /// As in [`Lowered`].
    pub is_timed: bool,
    pub earlier: Vec<(Var, Operator)>,
    /// The variables that the rule leaves open, and that a key could be bound to.
    pub keys: Vec<Var>,
    /// Whether it may take away the use that made an object real.
    pub spares_objects: bool,
    /// If it is about a load, the checks that its left side does not show to pass.
    pub owed: Owed,
}

fn postfix(pattern: &Pattern) -> Vec<Build> {
    fn push(pattern: &Pattern, steps: &mut Vec<Build>) {
        let step = match pattern {
            Pattern::Var(var) => Build::Var(*var),
            Pattern::Literal(literal, of) => Build::Constant(Expr::Literal(*literal, *of)),
            Pattern::Computed(expr) => Build::Constant(expr.clone()),
            Pattern::Named(_, inner) => return push(inner, steps),
            Pattern::Apply(operator, operands) => {
                operands.iter().for_each(|operand| push(operand, steps));
                Build::Apply(*operator, operands.len())
            }
        };
        steps.push(step);
    }
    let mut steps = Vec::new();
    push(pattern, &mut steps);
    steps
}

/// A write to the same place has passed all checks, and an object of known origin is not null.
fn owed_by(operator: Operator, operands: &[Pattern]) -> Owed {
    let (Operator::GetField, [heap, object, key]) = (operator, operands) else {
        return Owed::Nothing;
    };
    let mut heap = heap.unnamed();
    while let Pattern::Apply(write, written) = heap
        && matches!(write, Operator::SetField | Operator::VSet | Operator::Known)
    {
        if let [_, Pattern::Var(p), Pattern::Var(f), _] = written[..]
            && matches!((object, key), (&Pattern::Var(q), &Pattern::Var(g)) if (p, f) == (q, g))
        {
            return Owed::Nothing;
        }
        heap = written[0].unnamed();
    }
    if let Pattern::Apply(..) = object.unnamed() { Owed::Bounds } else { Owed::NullAndBounds }
}

impl Matcher {
    pub fn compile(case: &Case) -> Option<Self> {
        let Lowered { ref case, is_timed, earlier } = Lowered::new(case);
        let Pattern::Apply(operator, operands) = &case.left else { return None };
        let shapes = |index: usize| match operands.get(index).map(Pattern::unnamed) {
            Some(Pattern::Apply(operator, _)) => 4 << operator.index(),
            Some(Pattern::Literal(..)) => 1,
            Some(&Pattern::Var(var)) if case.vars[var].constant => 1,
            _ => Shapes::MAX,
        };
        let is_open_key = |&var: &Var| {
            !case.vars[var].is_declared
                && !matches!(case.vars[var].sort, Sort::Heap | Sort::Nothing)
        };
        let mut matcher = Self {
            operator: *operator,
            shapes: [shapes(0), shapes(1)],
            left: postfix(&case.left),
            right: postfix(&case.right),
            root: case.root,
            steps: Vec::new(),
            registers: operands.len(),
            vars: vec![None; case.vars.len()],
            hints: Hints::needed_by(operands),
            guard: case.guard.clone(),
            nan_choice: NanChoice::of(case),
            is_symmetric: case.is_reversible() && NanChoice::of(case).is_none(),
            is_timed,
            earlier,
            keys: (0..case.vars.len()).filter(is_open_key).collect(),
            spares_objects: is_timed || case.left.operators().any(|it| it == Operator::Externalize),
            owed: owed_by(*operator, operands),
        };
        for (var, info) in case.vars.iter().enumerate().filter(|(_, info)| info.is_declared) {
            matcher.vars[var] = Some(matcher.registers);
            matcher.steps.push(Step::Declared(matcher.registers, info.name));
            matcher.registers += 1;
        }
        matcher.compile_operands(operands, 0, case);
        Some(matcher)
    }

    fn compile_operands(&mut self, operands: &[Pattern], first: Register, case: &Case) {
        for (class, mut operand) in (first..).zip(operands) {
            while let Pattern::Named(var, inner) = operand {
                self.compile_operands(&[Pattern::Var(*var)], class, case);
                operand = inner;
            }
            match *operand {
                Pattern::Var(var) => match self.vars[var] {
                    Some(earlier) => self.steps.push(Step::Same(class, earlier)),
                    None => {
                        self.vars[var] = Some(class);
                        if case.vars[var].constant {
                            self.steps.push(Step::Constant(class));
                        }
                        if let Sort::Value(types) = case.vars[var].sort
                            && types != TypeSet::ALL
                        {
                            self.steps.push(Step::Typed(class, types));
                        }
                    }
                },
                Pattern::Literal(literal, _) => self.steps.push(Step::Literal(class, literal)),
                Pattern::Apply(operator, ref inner) => {
                    let to = self.registers;
                    self.registers += inner.len();
                    self.steps.push(Step::Descend { class, operator, to });
                    self.compile_operands(inner, to, case);
                }
                Pattern::Computed(_) | Pattern::Named(..) => {}
            }
        }
    }

    /// How many variables a match binds.
    pub fn var_count(&self) -> usize {
        self.vars.len()
    }

    /// Calls `found` on each way in which `root` matches with a true guard, until it returns true.
    pub fn find<'a, T: Terms>(
        &self,
        terms: &'a T,
        root: &Apply,
        found: &mut impl FnMut(Match<'a, T>) -> bool,
    ) -> bool {
        self.find_unguarded(terms, root, &mut |matched| {
            self.guard_holds(&matched) && found(matched)
        })
    }

    #[inline]
    pub fn guard_holds(&self, matched: &Match<'_, impl Terms>) -> bool {
        self.guard.as_ref().is_none_or(|guard| guard.is_true(matched))
    }

    /// Like [`Matcher::find`], whatever the guard says.
    #[inline]
    pub fn find_unguarded<'a, T: Terms>(
        &self,
        terms: &'a T,
        root: &Apply,
        found: &mut impl FnMut(Match<'a, T>) -> bool,
    ) -> bool {
        let ty = Node::Apply(*root).ty();
        if ty.is_some_and(|ty| !self.root.contains(ty)) {
            return false;
        }
        let mut registers = SmallVec::from_buf([Id::from(0); 16]);
        if self.registers > registers.len() {
            registers.resize(self.registers, Id::from(0));
        }
        self.enter(terms, root, 0, &self.steps, &mut registers, &mut |registers| {
            let mut vars = Vars::new();
            self.vars.iter().for_each(|var| vars.push(registers[var.unwrap_or(0)]));
            found(Match { terms, vars, root: ty })
        })
    }

    /// Goes on with the operands of `node`, in each order that they can have.
    fn enter(
        &self,
        terms: &impl Terms,
        node: &Apply,
        to: Register,
        steps: &[Step],
        registers: &mut [Id],
        done: &mut impl FnMut(&[Id]) -> bool,
    ) -> bool {
        let operands = node.operands();
        let Some(slots) = registers.get_mut(to..to + operands.len()) else { return false };
        slots.iter_mut().zip(operands).for_each(|(slot, &class)| *slot = class);
        self.run(terms, steps, registers, done)
            || node.operator().is_commutative() && operands[0] != operands[1] && {
                registers.swap(to, to + 1);
                self.run(terms, steps, registers, done)
            }
    }

    fn run(
        &self,
        terms: &impl Terms,
        steps: &[Step],
        registers: &mut [Id],
        done: &mut impl FnMut(&[Id]) -> bool,
    ) -> bool {
        for (index, step) in steps.iter().enumerate() {
            let passes = match *step {
                Step::Same(a, b) => registers[a] == registers[b],
                Step::Constant(class) => terms.constant(registers[class]).is_some(),
                Step::Declared(to, name) => {
                    terms.declared(name).map(|it| registers[to] = it).is_some()
                }
                Step::Typed(class, types) => {
                    terms.ty(registers[class]).is_none_or(|ty| types.contains(ty))
                }
                Step::Literal(class, literal) => {
                    terms.constant(registers[class]).is_some_and(|constant| {
                        terms.ty(registers[class]).and_then(|ty| literal.at(ty)) == Some(constant)
                    })
                }
                Step::Descend { class, operator, to } => {
                    return terms.nodes(registers[class]).iter().any(|node| match node {
                        Node::Apply(apply) if apply.operator() == operator => {
                            self.enter(terms, apply, to, &steps[index + 1..], registers, done)
                        }
                        _ => false,
                    });
                }
            };
            if !passes {
                return false;
            }
        }
        done(registers)
    }

    /// Builds the right side from the bottom up, with `add` giving the class of each new piece.
    pub fn build(
        &self,
        vars: &[Id],
        mut constants: Constants,
        mut add: impl FnMut(Piece<'_>) -> Option<Id>,
    ) -> Option<Id> {
        let mut built: SmallVec<[Id; 8]> = SmallVec::new();
        for (at, step) in self.right.iter().enumerate() {
            let class = match *step {
                Build::Var(var) => vars[var],
                Build::Constant(_) => add(Piece::Constant(constants.pop()?))?,
                Build::Apply(operator, arity) => {
                    let first = built.len() - arity;
                    let class =
                        add(Piece::Apply(operator, &built[first..], at + 1 == self.right.len()))?;
                    built.truncate(first);
                    class
                }
            };
            built.push(class);
        }
        built.pop()
    }

    /// The constants of the right side, if each has a value that `target` can hold.
    pub fn constants(&self, matched: &Match<'_, impl Terms>, target: &Target) -> Option<Constants> {
        let mut nodes = Constants::new();
        for step in self.right.iter().rev() {
            if let Build::Constant(expr) = step {
                let constant =
                    expr.eval(matched).filter(|&constant| target.may_create(constant))?;
                let written = if let Expr::Literal(_, of) = expr {
                    matched.type_of(*of)
                } else {
                    matched.root
                };
                nodes.push(Node::Const(constant, constant.scalar_type().or(written)?));
            }
        }
        Some(nodes)
    }
}
