//! The graphs that are drawn, as boxes of text and arrows, and their DOT form.

use std::collections::BTreeMap;

use cranelift_entity::EntityRef;

use super::Explanation;
use crate::formats::eir::{Line, Listing};
use crate::ir::{Exit, Func};
use crate::region::{RegionClass, RegionNode};

/// A box shows this many lines of a long block, and says how many it left out.
const MOST_LINES: usize = 24;
/// What stands before a node of the extracted code.
pub(super) const EXTRACTED: &str = "* ";
/// How DOT draws the classes and the operands of the extracted code.
const EMPHASIS: &str = ", color=royalblue, penwidth=2";

pub(super) struct Arrow {
    pub from: usize,
    pub to: usize,
    pub label: String,
    pub is_extracted: bool,
}

pub(super) struct Graph {
    pub title: String,
    /// The lines of each box. The first is its heading.
    pub boxes: Vec<Vec<String>>,
    pub arrows: Vec<Arrow>,
    /// The boxes that hold some of the extracted code.
    pub extracted: Vec<usize>,
}

impl Explanation<'_> {
    /// For each function its control-flow graph, and the e-graph of its hottest saturated
    /// [region](Self::select_region), in Graphviz's DOT language.
    pub fn dot(&self) -> String {
        let graphs = self.funcs.keys().flat_map(|&func| self.graphs(func));
        let clusters: String = graphs.enumerate().map(|(at, graph)| graph.cluster(at)).collect();
        format!("digraph eggress {{\n  node [shape=box, fontname=monospace];\n{clusters}}}\n")
    }

    pub(super) fn graphs(&self, func: Func) -> impl Iterator<Item = Graph> + use<> {
        self.control_flow(func).into_iter().chain(self.e_graph(func))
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
                Arrow { from: from.index(), to: to.index(), label, is_extracted: false }
            }));
        }
        let title = format!("Control flow of @{} after optimization", self.name(func));
        let boxes = blocks.iter().map(|lines| abridged(lines)).collect();
        Some(Graph { title, boxes, arrows, extracted: Vec::new() })
    }

    fn e_graph(&self, func: Func) -> Option<Graph> {
        let (index, region) = self.drawn_region(func)?;
        let title = format!("E-graph of {}", self.region_title(func, index));
        Some(Graph::of_classes(title, &region.classes))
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
    fn of_classes(title: String, classes: &[RegionClass]) -> Self {
        let is_leaf = |class: &RegionClass| {
            !class.is_root && matches!(&class.nodes[..], [only] if only.operands.is_empty())
        };
        let mut boxes = vec![None; classes.len()];
        let drawn = || (0..classes.len()).filter(|&at| !is_leaf(&classes[at]));
        drawn().enumerate().for_each(|(number, at)| boxes[at] = Some(number));
        let mention = |at: usize| match boxes[at] {
            Some(_) => format!(" #{at}"),
            None => format!(" {}", classes[at].nodes[0].op),
        };
        let line = |node: &RegionNode| {
            let mark = if node.is_extracted { EXTRACTED } else { "  " };
            let operands: String = node.operands.iter().map(|&at| mention(at)).collect();
            let cost = node.cost.map(|cost| format!("  [{}]", (cost * 100.0).round() / 100.0));
            format!("{mark}{}{operands}{}", node.op, cost.unwrap_or_default())
        };
        let mut graph = Self { title, boxes: vec![], arrows: vec![], extracted: vec![] };
        for (from, at) in drawn().enumerate() {
            let RegionClass { names, nodes, is_root, .. } = &classes[at];
            let names = format!("#{at} {}", names.join(", "));
            let heading = names.trim_end().to_owned() + if *is_root { " (root)" } else { "" };
            graph.boxes.push([heading].into_iter().chain(nodes.iter().map(line)).collect());
            if nodes.iter().any(|node| node.is_extracted) {
                graph.extracted.push(from);
            }
            let mut used: BTreeMap<usize, bool> = BTreeMap::new();
            for node in nodes {
                for to in node.operands.iter().filter_map(|&operand| boxes[operand]) {
                    *used.entry(to).or_default() |= node.is_extracted;
                }
            }
            let arrow = |(to, is_extracted)| Arrow { from, to, label: String::new(), is_extracted };
            graph.arrows.extend(used.into_iter().map(arrow));
        }
        graph
    }

    fn cluster(&self, number: usize) -> String {
        let mut text =
            format!("  subgraph cluster{number} {{\n    label=\"{}\";\n", escaped(&self.title));
        for (at, lines) in self.boxes.iter().enumerate() {
            let label: String = lines.iter().map(|line| escaped(line) + "\\l").collect();
            let style = if self.extracted.contains(&at) { EMPHASIS } else { "" };
            text += &format!("    g{number}n{at} [label=\"{label}\"{style}];\n");
        }
        for Arrow { from, to, label, is_extracted } in &self.arrows {
            let style = if *is_extracted { EMPHASIS } else { "" };
            text +=
                &format!("    g{number}n{from} -> g{number}n{to} [label=\"{label}\"{style}];\n");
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
