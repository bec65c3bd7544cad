//! The e-graph of a search as plain data, which outlives the run, and its form as JSON.

use std::collections::BTreeMap;

use serde::Serialize;

use crate::ir::{Pos, Symbol};
use crate::region::Proof;

/// What a node costs in JSON if it could not have been extracted. Not every reader heeds `subsumed`.
const PROHIBITIVE: f64 = 1e9;

/// A window or a join, with the e-graph that extraction saw. A traced run keeps each one in
/// [`Report::regions`](crate::Report::regions).
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct SaturatedRegion {
    /// The name of its block.
    pub block: Option<Symbol>,
    /// Where its first operation comes from.
    pub pos: Pos,
    /// How often it is guessed to run for each call of its function.
    pub runs: f64,
    /// Which search of its function it was part of, counting from 1.
    pub search: usize,
    /// How many operations it had.
    pub operations: usize,
    /// Its code was replaced.
    pub is_improved: bool,
    /// A budget ended the search while rules were still applying.
    pub was_cut: bool,
    /// The e-classes, oldest first.
    pub classes: Vec<RegionClass>,
    /// Why the new code is equal to the old. The ids in their steps are not those of `classes`.
    pub proofs: Vec<Proof>,
}

/// An e-class of a [`SaturatedRegion`].
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct RegionClass {
    /// Its type, if it is a value and not a heap or a key.
    pub ty: Option<String>,
    /// The variables that held it.
    pub names: Vec<String>,
    /// Other code needs it, or it is an effect that stays.
    pub is_root: bool,
    /// Its e-nodes. A value that earlier code computes also has a leaf, under its name.
    pub nodes: Vec<RegionNode>,
}

/// An e-node of a [`SaturatedRegion`].
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct RegionNode {
    /// Its operator, or the leaf that it is.
    pub op: String,
    /// Indices into [`SaturatedRegion::classes`].
    pub operands: Vec<usize>,
    /// Its price without its operands, unless it could not have been extracted.
    pub cost: Option<f64>,
    /// The code had it after the search.
    pub is_extracted: bool,
}

// The format's own crate would switch on `preserve_order` in `serde_json`, and so reorder the JSON
// of every program that uses this library. The tests read these back with it.
#[derive(Default, Serialize)]
struct Graph<'a> {
    nodes: BTreeMap<String, Node<'a>>,
    root_eclasses: Vec<String>,
    class_data: BTreeMap<String, BTreeMap<&'static str, String>>,
}

#[derive(Serialize)]
struct Node<'a> {
    op: &'a str,
    children: Vec<String>,
    eclass: String,
    cost: f64,
    subsumed: bool,
}

impl SaturatedRegion {
    /// The graph in the format of the `egraph-serialize` crate, which extraction-gym and the
    /// e-graph visualizers read. `docs/explain.md` says what is in it.
    pub fn json(&self) -> String {
        let mut graph = Graph::default();
        for (at, class) in self.classes.iter().enumerate() {
            let mut extracted = Vec::new();
            for (number, node) in class.nodes.iter().enumerate() {
                let id = format!("{at}.{number}");
                if node.is_extracted {
                    extracted.push(id.clone());
                }
                // The format names an operand's class by any of its nodes.
                let children = node.operands.iter().map(|class| format!("{class}.0")).collect();
                let (cost, subsumed) = (node.cost.unwrap_or(PROHIBITIVE), node.cost.is_none());
                let eclass = at.to_string();
                graph.nodes.insert(id, Node { op: &node.op, children, eclass, cost, subsumed });
            }
            if class.is_root {
                graph.root_eclasses.push(at.to_string());
            }
            let data = [
                ("type", class.ty.as_deref().unwrap_or("memory").to_owned()),
                ("let", class.names.join(", ")),
                ("extracted", extracted.join(", ")),
            ];
            let data = data.into_iter().filter(|it| !it.1.is_empty());
            graph.class_data.insert(at.to_string(), data.collect());
        }
        serde_json::to_string_pretty(&graph).expect("every key is a string") + "\n"
    }
}
