//! What each rule did to which term, in words that outlive the e-graph. Kept only on request.

use crate::ir::{Body, Const, Module, Pos, Slot, Value};

use super::language::Node;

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
