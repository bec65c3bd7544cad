//! What each rule did to which term, in words that outlive the e-graph. Kept only on request.

use egg::Id;
use smallvec::SmallVec;

use super::language::Node;
use super::matcher::Vars;
use crate::ir::{Body, Const, Module, Pos, Slot, Symbol, Value};
use crate::rules::{Case, Rule};

/// What came of offering a term to a rule.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Verdict {
    /// The rule turned it into this term.
    Fired(String),
    /// It has the rule's operator, but not the shape or the types of its left side.
    NoMatch,
    /// It matches, but the guard is false or not known to be true.
    GuardFalse,
    /// It matches, but the rule at this place in the set comes first and applied.
    Preempted(usize),
    /// It matches, but the right side has no value or cannot be written in the target format.
    Unwritable,
    /// It matches, but a budget had run out.
    OutOfBudget,
    /// Saturation added this equal term, and extraction chose a form that does not need it.
    LostOnCost(String),
    /// A window was searched only for the rule's sake, and other rules improved it.
    CausedSearch,
}

/// One meeting of a rule and a term.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub struct Event {
    /// The rule's place in its set.
    pub rule: usize,
    /// The operation that the term stands for.
    pub pos: Pos,
    /// The term, with the names of the program.
    pub term: String,
    /// What came of it.
    pub verdict: Verdict,
}

/// Asks for an event for each firing.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Tracing {
    /// The rule whose failures to fire are recorded too.
    pub watched: Option<usize>,
}

/// What a proof says about a case of a rule.
#[derive(Clone, Debug)]
pub(super) struct Label {
    pub rule: Symbol,
    /// As it is written.
    pub guard: Option<Symbol>,
    /// The name of each variable, and whether it matches only constants.
    pub vars: SmallVec<[(Symbol, bool); 4]>,
}

impl Label {
    /// The label of each case of `rule`.
    pub fn of(rule: &Rule) -> impl Fn(&Case) -> Self {
        let (name, text) = (Symbol::from(rule.name()), rule.text());
        let is_in_name = |it: char| it.is_alphanumeric() || "_?@.".contains(it);
        let guard = text.match_indices("if").find_map(|(at, word)| {
            let (before, after) = (&text[..at], &text[at + word.len()..]);
            let is_keyword = !before.ends_with(is_in_name) && !after.starts_with(is_in_name);
            if is_keyword { Some(Symbol::from(after.trim())) } else { None }
        });
        move |case| {
            let vars = case.vars.iter().map(|var| (var.name, var.constant)).collect();
            Self { rule: name, guard, vars }
        }
    }
}

/// One use of a rule, in a graph with explanations. Each id there is a term, and not only a class.
#[derive(Clone, Debug)]
pub(super) struct Application {
    pub label: Label,
    pub vars: Vars,
    /// The left side and the right side.
    pub sides: [Id; 2],
    /// The terms in those that stand for operators of the rule.
    pub parts: Vec<Id>,
}

/// `head` applied to `operands`, as rule files write it.
pub(super) fn applied(head: &str, operands: impl IntoIterator<Item = String>) -> String {
    operands.into_iter().fold(format!("({head}"), |text, operand| text + " " + &operand) + ")"
}

/// A node without its operands, under the names that the program has for it.
pub(super) fn head(node: Node, module: &Module, body: &Body) -> String {
    let variable = |value: Value| {
        let name = body.values.get(value).and_then(|data| data.name);
        name.map_or_else(|| format!("%{}", value.as_u32()), |name| name.to_string())
    };
    match node {
        Node::Const(Const::Func(func), _) => format!("@{}", module.funcs[func].name),
        Node::Const(Const::Object(object), _) => format!("${}", module.prebuilt[object].name),
        Node::Value(value, _) | Node::Site { object: value, .. } => variable(value),

        Node::Key(Slot::Field(field)) => format!(".{}", module.types[field].name),
        Node::Key(Slot::Global(global)) => module.globals[global].name.to_string(),
        Node::Type(ty) => format!("<{}>", module.types.show(ty)),
        Node::Key(Slot::Cell(_)) => "cell".to_owned(),
        Node::Heap(_) => "heap".to_owned(),
        _ => node.to_string(),
    }
}
