//! Names for the leaves of one e-graph, such that no two read the same.

use rustc_hash::FxHashMap;

use super::language::Node;
use super::trace::head;
use crate::ir::{Body, Module, Type, Value};

pub(super) struct Names<'a> {
    module: &'a Module,
    body: &'a Body,
    /// The versions of each source variable that have been named so far.
    versions: FxHashMap<String, Vec<Value>>,
}

impl<'a> Names<'a> {
    pub fn new(module: &'a Module, body: &'a Body) -> Self {
        Self { module, body, versions: FxHashMap::default() }
    }

    /// The first version of `x` that is asked for is `x`, and the second is `x'2`.
    pub fn variable(&mut self, value: Value) -> String {
        let name = head(Node::Value(value, Type::Bool), self.module, self.body);
        let versions = self.versions.entry(name.clone()).or_default();
        if !versions.contains(&value) {
            versions.push(value);
        }
        match versions.iter().position(|&it| it == value) {
            Some(at @ 1..) => format!("{name}'{}", at + 1),
            _ => name,
        }
    }

    /// `node` without its operands.
    pub fn head(&mut self, node: Node) -> String {
        match node {
            Node::Value(value, _) | Node::Site { object: value, .. } => self.variable(value),
            Node::Heap(_) => node.to_string(),
            _ => head(node, self.module, self.body),
        }
    }
}
