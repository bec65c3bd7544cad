//! Resolves the names in one direction of one member of a family, and infers its types.
//!
//! Until `settle.rs` has run, every constant in the result carries `TypeOf::Var(unknown)`, where
//! `unknown` is its entry in the unifier.

use super::declarations::NONNULL;
use super::kinds::{Kinds, Unifier, Unknown};
use super::lexer::{Kind, Token, spelled};
use super::measure::Measure;
use super::operator::{Operator, Predicate};
use super::pattern::{Expr, Literal, NAMED_LITERALS, Pattern, TypeOf, Var};
use super::syntax::{Atom, Tree};
use super::vocabulary::{self, EXTREMES, PREDICATES, SortRole, SortScheme, Vocabulary};
use crate::diagnostic::{Diagnostic, Pos};
use crate::ir::{Entity, Field, Prim, Symbol, Type, TypeSet};

/// What each name of a `for` stands for in this member.
pub(super) type Member<'a> = Vec<(&'a str, Atom<'a>)>;

/// What an equation is read as.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Reading {
    Forwards,
    /// A `<=>` rule from right to left.
    Backwards,
    /// A `test` line, whose variables are bare words.
    Example,
}

pub(super) struct Variable {
    pub name: &'static str,
    pub sort: Unknown,
    pub constant: bool,
    /// The type or field that it is the name of.
    pub entity: Option<Entity>,
}

pub(super) struct Inference<'a> {
    vocabulary: &'a Vocabulary,
    member: &'a Member<'a>,
    pub reading: Reading,
    pub unifier: Unifier,
    pub vars: Vec<Variable>,
    /// The sort of each operator's result, in reading order.
    pub applications: Vec<Unknown>,
    /// The constants of the left side, other than keys.
    pub matched_literals: Vec<(Pos, Unknown)>,
    pub faults: Vec<Diagnostic>,
    /// The left side is being read, so a new variable is bound and not a fault.
    binding: bool,
    /// The sort of what each key holds.
    contents: Vec<(Pattern, Unknown)>,
}

impl<'a> Inference<'a> {
    pub fn new(vocabulary: &'a Vocabulary, member: &'a Member<'a>, reading: Reading) -> Self {
        Self {
            vocabulary,
            member,
            reading,
            unifier: Unifier::default(),
            vars: Vec::new(),
            applications: Vec::new(),
            matched_literals: Vec::new(),
            faults: Vec::new(),
            binding: true,
            contents: Vec::new(),
        }
    }

    /// Reads the left side, and gives its sort too.
    pub fn left(&mut self, tree: &Tree<'a>) -> (Pattern, Unknown) {
        if !matches!(tree, Tree::Apply(..)) {
            let fault =
                Diagnostic::new(tree.pos(), "the side that is matched must start with an operator");
            self.fault_in_direction(fault);
        }
        let root = self.unifier.fresh(Kinds::ANY);
        let pattern = self.pattern(tree, root);
        self.binding = false;
        (pattern, root)
    }

    fn fault_in_direction(&mut self, fault: Diagnostic) {
        self.faults.push(match self.reading {
            Reading::Backwards => fault.with_help("`<=>` also runs from right to left; use `=>`"),
            _ => fault,
        });
    }

    /// `atom`, or what it stands for in this member of the family.
    fn substitute(&self, atom: Atom<'a>) -> Atom<'a> {
        let found = self.member.iter().find(|(name, _)| *name == atom.token.text);
        found.map_or(atom, |&(_, meaning)| meaning)
    }

    fn word(&self, token: Token<'a>) -> Token<'a> {
        self.substitute(Atom { token, negated: false }).token
    }

    fn expect(&mut self, pos: Pos, found: Unknown, wanted: Unknown) {
        if !self.unifier.unify(wanted, found) {
            let [wanted, found] = [wanted, found].map(|sort| self.unifier.kinds(sort).describe());
            self.faults.push(Diagnostic::new(pos, format!("expected {wanted}, found {found}")));
        }
    }

    fn expect_kinds(&mut self, pos: Pos, found: Kinds, wanted: Unknown) {
        let found = self.unifier.fresh(found);
        self.expect(pos, found, wanted);
    }

    /// Reads a pattern that has to be of the sort `wanted`.
    pub fn pattern(&mut self, tree: &Tree<'a>, wanted: Unknown) -> Pattern {
        match tree {
            Tree::Leaf(atom, notes) if let Some(var) = self.declared(*atom, notes, wanted) => {
                Pattern::Var(var)
            }
            Tree::Leaf(atom, notes) => {
                let is_key = self.unifier.kinds(wanted) == Kinds::KEY;
                let leaf = self.leaf(*atom, wanted);
                if self.binding && !is_key && matches!(leaf, Pattern::Literal(..)) {
                    self.matched_literals.push((tree.pos(), wanted));
                }
                notes.iter().for_each(|&note| self.annotate(&leaf, self.word(note), wanted));
                leaf
            }
            Tree::Apply(head, operands) => self.application(self.word(*head), operands, wanted),
            Tree::Named(name, inner) => self.named(*name, inner, wanted),
            Tree::Computed(pos, _) if self.binding || self.reading == Reading::Example => {
                let message = "a computed constant can only stand on a rule's right side";
                self.fault_in_direction(Diagnostic::new(*pos, message));
                placeholder(wanted)
            }
            Tree::Computed(_, inner) => Pattern::Computed(self.expr(inner, wanted, true)),
            Tree::Sign(..) => unreachable!("signs are parsed only in expressions"),
        }
    }

    fn named(&mut self, name: Token<'a>, inner: &Tree<'a>, wanted: Unknown) -> Pattern {
        let inner = self.pattern(inner, wanted);
        let message = if !self.binding || self.reading == Reading::Example {
            "only a part of a rule's left side can be given a name".to_owned()
        } else if self.vars.iter().any(|var| var.name == name.text) {
            format!("`{}` is used before it is defined here", name.text)
        } else {
            return Pattern::Named(self.add_variable(name.text, wanted, None), Box::new(inner));
        };
        self.fault_in_direction(Diagnostic::new(name.pos, message));
        inner
    }

    /// The variable for the declared type or field that `atom` names, where one can stand.
    fn declared(&mut self, atom: Atom<'a>, notes: &[Token<'a>], wanted: Unknown) -> Option<Var> {
        let token = self.substitute(atom).token;
        let kinds = self.unifier.kinds(wanted);
        if token.kind != Kind::Word || kinds.is_within(Kinds::VALUE) {
            return None;
        }
        let name = match notes {
            [] => spelled(token.text),
            [note] if note.text == "nonnull" => NONNULL.to_owned() + &spelled(token.text),
            _ => return None,
        };
        let entity = *self.vocabulary.declared.entities.get(&Symbol::from(&name))?;
        let sort = self.unifier.fresh(match entity {
            Entity::Type(_) => Kinds::TYPE,
            Entity::Field(_) => Kinds::FIELD,
        });
        self.expect(token.pos, sort, wanted);
        let known = self.vars.iter().position(|var| var.name == name && var.entity.is_some());
        Some(known.unwrap_or_else(|| self.add_variable(&name, sort, Some(entity))))
    }

    fn add_variable(&mut self, name: &str, sort: Unknown, entity: Option<Entity>) -> Var {
        let name = Symbol::from(name).as_str();
        self.vars.push(Variable { name, sort, constant: false, entity });
        self.vars.len() - 1
    }

    fn leaf(&mut self, atom: Atom<'a>, wanted: Unknown) -> Pattern {
        let Atom { token, negated } = self.substitute(atom);
        let literal = match token.kind {
            Kind::Number => vocabulary::number(token.text, negated),
            _ if negated => Some(Literal::Float(f64::NEG_INFINITY)),
            _ => NAMED_LITERALS.iter().find(|named| named.0 == token.text).map(|named| named.1),
        };
        if let Some(literal) = literal {
            self.expect_kinds(token.pos, Kinds::values(vocabulary::literal_types(literal)), wanted);
            return Pattern::Literal(literal, TypeOf::Var(wanted));
        }
        let text = token.text;
        let fault = match token.kind {
            Kind::Number => Diagnostic::new(token.pos, format!("`{text}` is not a 64-bit number")),
            Kind::Word
                if text != "_"
                    && self.reading != Reading::Example
                    && [Kinds::TYPE, Kinds::KEY].contains(&self.unifier.kinds(wanted)) =>
            {
                let mut known: Vec<&str> =
                    self.vocabulary.declared.entities.keys().map(|it| it.as_str()).collect();
                known.sort_unstable();
                Diagnostic::new(token.pos, format!("unknown type or field `{text}`"))
                    .with_help(format!("declare it in this file, or write a variable as `?{text}`"))
                    .suggesting(text, known)
            }
            Kind::Word if text != "_" && self.reading != Reading::Example => {
                Diagnostic::new(token.pos, format!("unknown constant `{text}`"))
                    .with_help(format!("a variable is written `?{text}`"))
                    .suggesting(text, NAMED_LITERALS.map(|(name, _)| name))
            }
            _ => return self.variable(token, wanted).map_or(placeholder(wanted), Pattern::Var),
        };
        self.faults.push(fault);
        placeholder(wanted)
    }

    fn variable(&mut self, token: Token<'a>, wanted: Unknown) -> Option<Var> {
        let name = token.text;
        if let Some(var) = self.vars.iter().position(|var| var.name == name && name != "_") {
            self.expect(token.pos, self.vars[var].sort, wanted);
            return Some(var);
        }
        if self.binding {
            return Some(self.add_variable(name, wanted, None));
        }
        let side = if self.reading == Reading::Backwards { "right" } else { "left" };
        let fault = Diagnostic::new(token.pos, format!("`{name}` is not bound by the {side} side"));
        let bound = self.vars.iter().map(|var| var.name).filter(|&name| name != "_");
        self.fault_in_direction(fault.suggesting(name, bound));
        None
    }

    fn annotate(&mut self, leaf: &Pattern, note: Token<'a>, sort: Unknown) {
        let types =
            vocabulary::annotations().find(|named| named.0 == note.text).map(|named| named.1);
        match (leaf, types) {
            (Pattern::Literal(..), _) if self.binding && self.reading != Reading::Example => {
                let fault =
                    Diagnostic::new(note.pos, "a constant that is matched takes no annotation");
                self.faults.push(fault.with_help("annotate a variable of the same type"));
            }
            (_, Some(types)) => self.expect_kinds(note.pos, Kinds::values(types), sort),
            (&Pattern::Var(var), None) if note.text == "const" => {
                self.vars[var].constant = true;
                self.expect_kinds(note.pos, Kinds::VALUE, sort);
            }
            _ if note.text == "const" => {}
            _ => {
                let known = vocabulary::annotations().map(|(name, _)| name).chain(["const"]);
                let fault = Diagnostic::new(note.pos, format!("unknown type `{}`", note.text));
                self.faults.push(fault.suggesting(note.text, known));
            }
        }
    }

    fn application(&mut self, head: Token<'a>, mut trees: &[Tree<'a>], wanted: Unknown) -> Pattern {
        self.applications.push(wanted);
        let mut operator = self.operator(head);
        if let [Tree::Leaf(heap, _), _, _] = trees
            && (operator, heap.token.text, self.binding) == (Some(Operator::GetField), "_", false)
        {
            (operator, trees) = (Some(Operator::LoadField), &trees[1..]);
        }
        let scheme = operator.map(|operator| self.vocabulary.scheme(operator));
        let sorts = self.instantiate(head, scheme.as_ref(), trees.len(), wanted);
        let operands: Vec<Pattern> =
            trees.iter().zip(&sorts).map(|(tree, &sort)| self.pattern(tree, sort)).collect();
        let is_key = |role: &SortRole| *role == SortRole::Within(Kinds::KEY);
        if let Some(at) = scheme.and_then(|it| it.operands.iter().position(is_key))
            && let Some(key) = operands.get(at)
        {
            self.hold(head.pos, key, sorts.get(at + 1).copied().unwrap_or(wanted));
            if operator == Some(Operator::LoadField) && self.field(key).is_none() {
                let message = "a load that a rule brings in has to name a declared field";
                self.fault_in_direction(Diagnostic::new(head.pos, message));
            }
        }
        operator.map_or(placeholder(wanted), |operator| Pattern::Apply(operator, operands))
    }

    fn operator(&mut self, head: Token<'a>) -> Option<Operator> {
        let name = head.text;
        let operator = self.vocabulary.operator(&spelled(name));
        let fault = match operator.map(|it| self.vocabulary.declaration(it)) {
            Some(Some(declared)) if declared.signature.results.len() > 1 => {
                Diagnostic::new(head.pos, format!("`{name}` has several results, and is no term"))
            }
            Some(_) => return operator,
            None if name.starts_with('@') => {
                Diagnostic::new(head.pos, format!("unknown function `{name}`"))
                    .with_help(format!("declare it in this file: `extern func {name}(...) -> ...`"))
            }
            None => Diagnostic::new(head.pos, format!("unknown operator `{name}`")),
        };
        self.faults.push(fault.suggesting(name, self.vocabulary.operators().map(Operator::name)));
        None
    }

    /// The declared field that `key` is.
    fn field(&self, key: &Pattern) -> Option<Field> {
        match *key {
            Pattern::Var(var) if let Some(Entity::Field(it)) = self.vars[var].entity => Some(it),
            _ => None,
        }
    }

    /// One key holds one type, which ties a load to the store that it reads.
    fn hold(&mut self, pos: Pos, key: &Pattern, content: Unknown) {
        if let Some(field) = self.field(key) {
            let ty = self.vocabulary.declared.module.types[field].storage.ty;
            self.expect_kinds(pos, Kinds::of(ty), content);
        }
        match self.contents.iter().find(|(known, _)| known == key) {
            Some(&(_, earlier)) => self.expect(pos, content, earlier),
            None => self.contents.push((key.clone(), content)),
        }
    }

    /// Checks one use of an operator, and gives the sorts that its `count` operands must have.
    fn instantiate(
        &mut self,
        head: Token<'a>,
        scheme: Option<&SortScheme>,
        count: usize,
        wanted: Unknown,
    ) -> Vec<Unknown> {
        let Some(scheme) =
            scheme.filter(|scheme| self.has_arity(head, scheme.operands.len(), count))
        else {
            return (0..count).map(|_| self.unifier.fresh(Kinds::ANY)).collect();
        };
        let shared = self.unifier.fresh(scheme.shared);
        let mut sort = |role: &SortRole| match *role {
            SortRole::Shared | SortRole::Content => shared,
            SortRole::Within(kinds) => self.unifier.fresh(kinds),
        };
        let result = sort(&scheme.result);
        let operands: Vec<Unknown> = scheme.operands.iter().map(sort).collect();
        self.expect(head.pos, result, wanted);
        operands
    }

    fn has_arity(&mut self, head: Token<'a>, arity: usize, count: usize) -> bool {
        if arity != count {
            let noun = if arity == 1 { "operand" } else { "operands" };
            let message = format!("`{}` takes {arity} {noun}, not {count}", head.text);
            self.faults.push(Diagnostic::new(head.pos, message));
        }
        arity == count
    }

    /// Reads a guard. Facts may stand only here, under `and` and `or`: one that is not known
    /// may still be true, so nothing can be concluded from its absence.
    pub fn guard(&mut self, tree: &Tree<'a>) -> Expr {
        match tree {
            Tree::Sign(sign, operands) if ["and", "&&", "or", "||"].contains(&sign.text) => {
                let [a, b] = [0, 1].map(|at| Box::new(self.guard(&operands[at])));
                if matches!(sign.text, "and" | "&&") { Expr::And(a, b) } else { Expr::Or(a, b) }
            }
            Tree::Sign(sign, operands) if sign.text == "!=" && self.are_symbolic(operands) => {
                self.fact(*sign, Predicate::Distinct, &[Kinds::ANY; 2], operands)
            }
            Tree::Apply(head, operands)
                if let Some(fact) = self.vocabulary.fact(self.word(*head).text) =>
            {
                let sorts: Vec<Kinds> =
                    fact.function.params.iter().map(|&ty| Kinds::of(ty)).collect();
                Expr::Own(fact.clone(), self.variables(*head, &sorts, operands))
            }
            Tree::Apply(head, operands)
                if let Some(&(_, predicate, sorts)) =
                    PREDICATES.iter().find(|named| named.0 == self.word(*head).text)
                    && self.vocabulary.function(self.word(*head).text).is_none() =>
            {
                self.fact(*head, predicate, sorts, operands)
            }
            _ => {
                let truth = self.unifier.fresh(Kinds::of(Type::Bool));
                self.expr(tree, truth, false)
            }
        }
    }

    /// Whether all of `trees` are variables for keys or objects, which have no order or sum.
    fn are_symbolic(&self, trees: &[Tree<'a>]) -> bool {
        trees.iter().all(|tree| {
            let Tree::Leaf(atom, _) = tree else { return false };
            let var = self.vars.iter().find(|var| var.name == atom.token.text);
            var.map(|var| self.unifier.kinds(var.sort))
                .is_some_and(|kinds| kinds == Kinds::KEY || kinds.is_within(Kinds::OBJECT))
        })
    }

    /// Reads the operands of `head`, which have to be variables of these `sorts`.
    fn variables(&mut self, head: Token<'a>, sorts: &[Kinds], trees: &[Tree<'a>]) -> Vec<Var> {
        self.has_arity(head, sorts.len(), trees.len());
        let mut vars = Vec::new();
        for (tree, &kinds) in trees.iter().zip(sorts) {
            let wanted = self.unifier.fresh(kinds);
            match tree {
                Tree::Leaf(atom, notes) if let Some(var) = self.declared(*atom, notes, wanted) => {
                    vars.push(var);
                }
                Tree::Leaf(atom, _)
                    if let token = self.word(atom.token)
                        && (token.kind == Kind::Var || self.reading == Reading::Example) =>
                {
                    vars.extend(self.variable(token, wanted));
                }
                _ => self.faults.push(Diagnostic::new(
                    tree.pos(),
                    format!("`{}` takes variables only", head.text),
                )),
            }
        }
        vars
    }

    fn fact(
        &mut self,
        head: Token<'a>,
        predicate: Predicate,
        sorts: &[Kinds],
        trees: &[Tree<'a>],
    ) -> Expr {
        let vars = self.variables(head, sorts, trees);
        if let [a, b] = vars[..] {
            let (a, b) = (self.vars[a].sort, self.vars[b].sort);
            if predicate == Predicate::Distinct {
                self.expect_alike(head, a, b);
            } else if predicate.order().is_some() {
                self.expect(trees[1].pos(), b, a);
            }
        }
        Expr::Holds(predicate, vars)
    }

    /// Narrows `a` and `b` to sorts that can be told apart. Two keys need not have one type.
    fn expect_alike(&mut self, head: Token<'a>, a: Unknown, b: Unknown) {
        let is_one_sort = self.unifier.find(a) == self.unifier.find(b);
        let keys = if is_one_sort { Kinds::KEY_OR_CHAR } else { Kinds::KEY };
        let fits = |kinds: &Kinds| {
            [a, b].iter().all(|&sort| self.unifier.kinds(sort).meet(*kinds).is_some())
        };
        match [keys, Kinds::OBJECT, Kinds::of(Type::Char)].into_iter().find(fits) {
            Some(kinds) => [a, b].into_iter().for_each(|sort| {
                self.unifier.narrow(sort, kinds);
            }),
            None => self.faults.push(Diagnostic::new(
                head.pos,
                format!("`{}` compares two objects, keys, integers or characters", head.text),
            )),
        }
    }

    /// Reads an expression over constants. If it is `needed`, its variables match nothing else.
    fn expr(&mut self, tree: &Tree<'a>, wanted: Unknown, needed: bool) -> Expr {
        match tree {
            Tree::Leaf(atom, _) => {
                self.expect_kinds(tree.pos(), Kinds::VALUE, wanted);
                match self.leaf(*atom, wanted) {
                    Pattern::Var(var) => {
                        self.vars[var].constant |= needed;
                        Expr::Var(var)
                    }
                    Pattern::Literal(literal, of) => Expr::Literal(literal, of),
                    _ => unreachable!("a leaf is a variable or a constant"),
                }
            }
            Tree::Sign(sign, trees) => {
                let shared = self.unifier.fresh(Kinds::VALUE);
                let operands: Vec<Expr> =
                    trees.iter().map(|tree| self.expr(tree, shared, needed)).collect();
                let floats = self.unifier.kinds(shared).is_within(Kinds::values(TypeSet::FLOAT));
                let prim = vocabulary::sign_meaning(sign.text, trees.len(), floats);
                let scheme = SortScheme::of_prim(prim);
                let sorts = self.instantiate(*sign, Some(&scheme), trees.len(), wanted);
                self.expect(sign.pos, shared, sorts[0]);
                Expr::Prim(prim, operands)
            }
            Tree::Apply(head, trees) => self.call(self.word(*head), trees, wanted, needed),
            Tree::Computed(..) | Tree::Named(..) => {
                unreachable!("these are parsed only in patterns")
            }
        }
    }

    fn call(&mut self, head: Token<'a>, trees: &[Tree<'a>], wanted: Unknown, needed: bool) -> Expr {
        let name = head.text;
        let (prim, function) = (Prim::named(name), self.vocabulary.function(name));
        if let (Some(measure), None) = (Measure::named(name), function) {
            let [var] = self.variables(head, &[Kinds::values(TypeSet::INT)], trees)[..] else {
                return Expr::Literal(Literal::Zero, TypeOf::Var(wanted));
            };
            self.expect(head.pos, self.vars[var].sort, wanted);
            return Expr::Measure(measure, var);
        }
        let extreme = EXTREMES.iter().find(|named| named.0 == name).map(|named| named.1);
        let scheme = match (name, prim, function) {
            ("log2", ..) => SortScheme::of_prim(Prim::Clz),
            ("pow2", ..) => SortScheme {
                result: SortRole::Within(Kinds::of(Type::Bool)),
                ..SortScheme::of_prim(Prim::Clz)
            },
            (_, Some(prim), _) => SortScheme::of_prim(prim),
            (_, _, Some(function)) => SortScheme::of_function(function),
            _ if extreme.is_some() => SortScheme::of_prim(Prim::Sub),
            _ => {
                let is_fact = PREDICATES.iter().any(|named| named.0 == name)
                    || self.vocabulary.fact(name).is_some();
                self.faults.push(if is_fact {
                    Diagnostic::new(head.pos, format!("`{name}` can only be required by a guard"))
                        .with_help("a fact that is not known may still be true")
                } else {
                    Diagnostic::new(head.pos, format!("unknown function `{name}`"))
                        .suggesting(name, self.vocabulary.callable())
                });
                return Expr::Literal(Literal::Zero, TypeOf::Var(wanted));
            }
        };
        let sorts = self.instantiate(head, Some(&scheme), trees.len(), wanted);
        let operands: Vec<Expr> =
            trees.iter().zip(&sorts).map(|(tree, &sort)| self.expr(tree, sort, needed)).collect();
        let sort = TypeOf::Var(sorts.first().copied().unwrap_or(wanted));
        let one = Expr::Literal(Literal::Int(1), sort);
        match (prim, function) {
            (Some(prim), _) => Expr::Prim(prim, operands),
            (_, Some(function)) => Expr::Call(function.clone(), operands),
            _ if let Some(order) = extreme => Expr::Extreme(order, operands),
            _ if name == "pow2" => {
                Expr::Prim(Prim::Eq, vec![Expr::Prim(Prim::Popcnt, operands), one])
            }
            _ => {
                let top = Expr::Prim(Prim::Sub, vec![Expr::Literal(Literal::Width, sort), one]);
                Expr::Prim(Prim::Sub, vec![top, Expr::Prim(Prim::Clz, operands)])
            }
        }
    }
}

/// Stands in for a term whose fault has been reported.
fn placeholder(sort: Unknown) -> Pattern {
    Pattern::Literal(Literal::Zero, TypeOf::Var(sort))
}
