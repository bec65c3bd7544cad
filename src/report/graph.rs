//! The graphs that are drawn, as boxes of text and arrows, and their DOT form.

use std::cmp::Reverse;

use cranelift_entity::EntityRef;

use super::Explanation;
use crate::analysis::ControlFlow;
use crate::flow::place_phis;
use crate::formats::eir::{Line, Listing};
use crate::ir::check::counted;
use crate::ir::{Block, Exit, Func};
use crate::region::{Class, Outline, Rewrite, rewrites};

/// A box shows this many lines of a long block, and says how many it left out.
const MOST_LINES: usize = 24;
/// A longer block has an e-graph that nobody can read.
const LONGEST_REGION: usize = 30;

pub(super) struct Arrow {
    pub from: usize,
    pub to: usize,
    pub label: String,
}

pub(super) struct Graph {
    pub title: String,
    /// The lines of each box. The first is its heading.
    pub boxes: Vec<Vec<String>>,
    pub arrows: Vec<Arrow>,
}

impl Explanation<'_> {
    /// The control-flow graph and one e-graph for each function, in Graphviz's DOT language.
    pub fn dot(&self) -> String {
        let rewrites = rewrites(self.rule_set);
        let graphs = self.funcs.keys().flat_map(|&func| self.graphs(func, &rewrites));
        let clusters: String = graphs.enumerate().map(|(at, graph)| graph.cluster(at)).collect();
        format!("digraph eggress {{\n  node [shape=box, fontname=monospace];\n{clusters}}}\n")
    }

    pub(super) fn graphs(
        &self,
        func: Func,
        rewrites: &[Rewrite],
    ) -> impl Iterator<Item = Graph> + use<> {
        self.control_flow(func).into_iter().chain(self.e_graph(func, rewrites))
    }

    fn control_flow(&self, func: Func) -> Option<Graph> {
        let body = self.output.funcs[func].body.as_ref()?;
        let Listing { blocks, .. } = self.printer.listing(func, body);
        let mut arrows = Vec::new();
        for (from, data) in &body.blocks {
            arrows.extend(data.term.successors().enumerate().map(|(at, to)| {
                let label = match data.term.exit {
                    Exit::Branch => (at == 0).to_string(),
                    Exit::Switch if at + 1 == data.term.edges.len() => "else".to_owned(),
                    Exit::Switch => at.to_string(),
                    Exit::Try(_) if at > 0 => "fails".to_owned(),
                    _ => String::new(),
                };
                Arrow { from: from.index(), to: to.index(), label }
            }));
        }
        let title = format!("Control flow of @{} after optimization", self.name(func));
        Some(Graph { title, boxes: blocks.iter().map(|lines| abridged(lines)).collect(), arrows })
    }

    /// The e-graph of the block of the input that likely matters most: the longest in the deepest loop.
    fn e_graph(&self, func: Func, rewrites: &[Rewrite]) -> Option<Graph> {
        let mut body = self.input.funcs.get(func)?.body.clone()?;
        place_phis(&mut body);
        let flow = ControlFlow::of(&body);
        let (cfg, loops) = (flow.cfg(), flow.loops());
        let length = |block: Block| body.blocks[block].insts.len();
        let block = (cfg.order().iter().copied())
            .filter(|&block| (1..=LONGEST_REGION).contains(&length(block)))
            .max_by_key(|&block| {
                (length(block) > 1, loops.depth(block), length(block), Reverse(block))
            })?;
        let Outline { classes, iterations, saturated } =
            Outline::of(self.output, &body, block, rewrites);
        let label = body.blocks[block].name.map_or("a block", |name| name.as_str());
        let state = if saturated { "saturated" } else { "cut off" };
        let (name, rounds) = (self.name(func), counted(iterations, "iteration"));
        let title = format!("E-graph of {label} in @{name}, {state} after {rounds}");
        (!classes.is_empty()).then(|| Graph::of_classes(title, &classes))
    }
}

fn abridged(lines: &[Line]) -> Vec<String> {
    if lines.len() <= MOST_LINES {
        return lines.iter().map(Line::text).collect();
    }
    let (first, last) = (&lines[..MOST_LINES - 2], &lines[lines.len() - 1]);
    let gap = format!("({} more)", lines.len() - first.len() - 1);
    first.iter().map(Line::text).chain([gap, last.text()]).collect()
}

impl Graph {
    /// A box for each class, with a line for each node. A class of one leaf is written in place.
    fn of_classes(title: String, classes: &[Class]) -> Self {
        let is_leaf =
            |class: &Class| matches!(&class.nodes[..], [(_, operands)] if operands.is_empty());
        let mut boxes = vec![None; classes.len()];
        let drawn = || (0..classes.len()).filter(|&at| !is_leaf(&classes[at]));
        drawn().enumerate().for_each(|(number, at)| boxes[at] = Some(number));
        let mention =
            |at: usize| boxes[at].map_or(classes[at].nodes[0].0.clone(), |it| format!("#{it}"));
        let mut graph = Self { title, boxes: Vec::new(), arrows: Vec::new() };
        for (from, at) in drawn().enumerate() {
            let Class { names, nodes } = &classes[at];
            let mut lines = vec![format!("#{from} {}", names.join(", "))];
            lines.extend(nodes.iter().map(|(head, operands)| {
                operands.iter().fold(head.clone(), |line, &operand| line + " " + &mention(operand))
            }));
            graph.boxes.push(lines);
            let mut used: Vec<usize> =
                nodes.iter().flat_map(|it| &it.1).filter_map(|&it| boxes[it]).collect();
            used.sort_unstable();
            used.dedup();
            graph.arrows.extend(used.into_iter().map(|to| Arrow {
                from,
                to,
                label: String::new(),
            }));
        }
        graph
    }

    fn cluster(&self, number: usize) -> String {
        let mut text =
            format!("  subgraph cluster{number} {{\n    label=\"{}\";\n", escaped(&self.title));
        for (at, lines) in self.boxes.iter().enumerate() {
            let label: String = lines.iter().map(|line| escaped(line) + "\\l").collect();
            text += &format!("    g{number}n{at} [label=\"{label}\"];\n");
        }
        for Arrow { from, to, label } in &self.arrows {
            text += &format!("    g{number}n{from} -> g{number}n{to} [label=\"{label}\"];\n");
        }
        text + "  }\n"
    }
}

/// Graphviz reads backslash escapes and HTML entities in a label.
fn escaped(text: &str) -> String {
    text.replace('\\', "\\\\")
        .replace('"', "\\\"")
        .replace('&', "&amp;")
        .replace(char::is_control, " ")
}
