//! A small e-graph as plain data, for those who draw it.

use std::time::Duration;

use egg::{Id, Language, Runner, SimpleScheduler, StopReason};
use rustc_hash::FxHashMap;

use super::Rewrite;
use super::analysis::Analysis;
use super::language::Node;
use super::trace::head;
use crate::ir::{Block, Body, Module};
use crate::region::BlockGraph;

/// The graph is grown an iteration at a time, for as long as it has no more nodes than this.
const MOST_NODES: usize = 48;
const MOST_ITERATIONS: usize = 6;

/// An e-class.
#[derive(Default)]
pub(crate) struct Class {
    /// The variables that hold its value.
    pub names: Vec<String>,
    /// The head of each node, and the indices of its operands' classes.
    pub nodes: Vec<(String, Vec<usize>)>,
}

/// The e-graph of one block after some iterations of the rules.
pub(crate) struct Outline {
    pub classes: Vec<Class>,
    pub iterations: usize,
    /// No rule has anything to add.
    pub saturated: bool,
}

impl Outline {
    pub fn of(module: &Module, body: &Body, block: Block, rewrites: &[Rewrite]) -> Self {
        let mut graph = BlockGraph::load(module, body, block);
        let (mut iterations, mut saturated) = (0, false);
        while iterations < MOST_ITERATIONS && graph.egraph.total_number_of_nodes() <= MOST_NODES {
            let runner: Runner<Node, Analysis> = Runner::new(Analysis::default())
                .with_egraph(graph.egraph.clone())
                .with_scheduler(SimpleScheduler)
                .with_iter_limit(1)
                .with_time_limit(Duration::MAX)
                .run(rewrites);
            saturated = matches!(runner.stop_reason, Some(StopReason::Saturated));
            if saturated || runner.egraph.total_number_of_nodes() > MOST_NODES {
                break;
            }
            (graph.egraph, iterations) = (runner.egraph, iterations + 1);
        }
        let egraph = &graph.egraph;
        let mut ids: Vec<Id> = egraph.classes().map(|class| class.id).collect();
        ids.sort_unstable();
        let places: FxHashMap<Id, usize> = ids.iter().copied().zip(0..).collect();
        let place = |&class: &Id| places[&egraph.find(class)];
        let node =
            |node: &Node| (head(*node, module, body), node.children().iter().map(place).collect());
        let class =
            |&id: &Id| Class { nodes: egraph[id].iter().map(node).collect(), names: vec![] };
        let mut classes: Vec<Class> = ids.iter().map(class).collect();
        for value in body.blocks[block].insts.iter().flat_map(|inst| &inst.results) {
            if let (Some(class), Some(name)) = (graph.class_of(*value), body.values[*value].name) {
                classes[place(&class)].names.push(name.to_string());
            }
        }
        Self { classes, iterations, saturated }
    }
}
