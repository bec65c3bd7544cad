//! Copies the classes out of a searched graph, with prices, roots and what was extracted.

use egg::{Id, Language};
use rustc_hash::FxHashMap;

use super::choices::Source;
use super::cost::CostModel;
use super::extraction::Extraction;
use super::function::Function;
use super::region::{RegionClass, RegionNode};
use super::window::{Effect, Window};
use crate::ir::{Body, Module};
use crate::region::names::Names;
use crate::region::{EGraph, Node};

/// A class, and the place of a node in it.
type Place = (usize, usize);

pub(super) struct Outline<'a, 'n> {
    egraph: &'a EGraph,
    names: &'a mut Names<'n>,
    classes: Vec<RegionClass>,
    /// The index of each e-class.
    numbers: FxHashMap<Id, usize>,
    places: FxHashMap<Node, Place>,
    /// For each class, the node that stands for it unless another is extracted.
    at_hand: Vec<Option<usize>>,
}

impl<'a, 'n> Outline<'a, 'n> {
    /// The graph of `window`, whose first `loaded` nodes are the code's own.
    pub fn new(
        egraph: &'a EGraph,
        (window, loaded): (&Window, usize),
        module: &Module,
        names: &'a mut Names<'n>,
    ) -> Self {
        let (classes, numbers, places, at_hand) = Default::default();
        let mut outline = Self { egraph, names, classes, numbers, places, at_hand };
        for at in 0..egraph.nodes().len() {
            let class = &egraph[Id::from(at)];
            if *outline.numbers.entry(class.id).or_insert(outline.classes.len())
                == outline.classes.len()
            {
                let ty = class.data.ty.map(|ty| module.types.show(ty).to_string());
                outline.classes.push(RegionClass {
                    ty,
                    names: vec![],
                    is_root: false,
                    nodes: vec![],
                });
                outline.at_hand.push(None);
            }
        }
        for (at, &node) in egraph.nodes().iter().enumerate() {
            let (class, place) = outline.add(Id::from(at), node);
            // What is known of memory takes no code.
            if at < loaded && (node.ty().is_none() || node.is_leaf()) {
                outline.classes[class].nodes[place].cost = Some(0.0);
                if node.ty().is_none() || matches!(node, Node::Const(..)) {
                    outline.at_hand[class].get_or_insert(place);
                }
            }
        }
        let inputs = window.inputs.iter().map(|it| (it.value, it.class));
        for (value, class) in inputs.chain(window.members.iter().map(|it| (it.value, it.class))) {
            let (class, name) = (outline.number(class), outline.names.variable(value));
            outline.classes[class].names.push(name);
        }
        outline
    }

    fn number(&self, class: Id) -> usize {
        self.numbers[&self.egraph.find(class)]
    }

    /// The place of `node` in `class`, where it is added if it is not there.
    fn add(&mut self, class: Id, node: Node) -> Place {
        let node = node.map_children(|child| self.egraph.find(child));
        if let Some(&place) = self.places.get(&node) {
            return place;
        }
        let operands = node.children().iter().map(|&child| self.number(child)).collect();
        let (class, op) = (self.number(class), self.names.head(node));
        let nodes = &mut self.classes[class].nodes;
        nodes.push(RegionNode { op, operands, cost: None, is_extracted: false });
        *self.places.entry(node).or_insert((class, nodes.len() - 1))
    }

    /// The place of the node that was loaded as `term`.
    fn loaded(&mut self, term: Id) -> Place {
        self.add(term, *self.egraph.id_to_node(term))
    }

    fn node(&mut self, (class, place): Place) -> &mut RegionNode {
        &mut self.classes[class].nodes[place]
    }

    /// The classes of a window after `extraction`, whose edits are recorded in `function`.
    pub fn of_window(
        mut self,
        Extraction { window, choices, ways, .. }: &Extraction,
        (module, body, function): (&Module, &Body, &Function),
    ) -> Vec<RegionClass> {
        let mut effects = Vec::new();
        for &(index, ref effect) in &window.effects {
            let term = match *effect {
                Effect::Allocate { object: term, .. } | Effect::Look(term) => term,
                Effect::Store { after, .. } | Effect::Free { after } => after,
                Effect::Load(held) => held.class,
                Effect::Offset(_) => continue,
            };
            let (place, op) = (self.loaded(term), body.blocks[window.block].insts[index].op);
            let stays = !function.is_removed_at(window.block, index);
            self.node(place).cost = Some(module.target.cost(op).into());
            self.node(place).is_extracted |= stays;
            effects.push((term, stays));
        }
        let mut places: Vec<Vec<Place>> = vec![Vec::new(); choices.ways.len()];
        for (class, all) in choices.ways.iter().enumerate() {
            for way in all {
                let mut node = way.node;
                if let Source::Input(index) = way.source {
                    let input = &window.inputs[index];
                    if effects.iter().all(|it| it.0 != input.class) {
                        node = Node::Value(input.value, body.ty(input.value));
                    }
                }
                let (number, place) = self.add(choices.ids[class], node);
                if node.is_leaf() || !way.operands.is_empty() {
                    self.node((number, place)).cost = Some(way.price);
                }
                if way.operands.is_empty() {
                    self.at_hand[number].get_or_insert(place);
                }
                places[class].push((number, place));
            }
        }
        let computed: Vec<Place> = match ways {
            Some(ways) => ways.iter().map(|&(class, way)| places[class][way]).collect(),
            None => window.members.iter().map(|it| self.loaded(it.class)).collect(),
        };
        computed.into_iter().for_each(|place| self.node(place).is_extracted = true);
        let is_there = |&(term, stays): &(Id, bool)| {
            let number = self.number(term);
            let RegionClass { ty, nodes, .. } = &self.classes[number];
            let is_had = self.at_hand[number].is_some() || nodes.iter().any(|it| it.is_extracted);
            stays || ty.is_some() && is_had
        };
        let effects: Vec<Id> = effects.into_iter().filter(is_there).map(|it| it.0).collect();
        let roots = choices.roots.iter().map(|root| choices.ids[root.class]);
        self.finish(roots.chain(effects))
    }

    /// The classes of a join's arms, each of which ends in one of the `results`. Only the first
    /// arm stays if they are `merged`.
    pub fn of_join(
        mut self,
        (window, results, merged): (&Window, &[Id], bool),
        (module, body, model): (&Module, &Body, &dyn CostModel),
    ) -> Vec<RegionClass> {
        let mut stays = true;
        for member in &window.members {
            let place = self.loaded(member.class);
            let cost = model.operation(member.op, body.ty(member.value), &module.target);
            self.node(place).cost = Some(cost.into());
            self.node(place).is_extracted |= stays;
            stays &= !merged || member.class != results[0];
            for &(_, operand) in &member.operands {
                if self.egraph.id_to_node(operand).is_leaf() {
                    let (class, place) = self.loaded(operand);
                    self.at_hand[class].get_or_insert(place);
                }
            }
        }
        self.finish(results.iter().copied())
    }

    /// Marks the `roots`, and what they and the extracted nodes read without computing it.
    fn finish(mut self, roots: impl Iterator<Item = Id>) -> Vec<RegionClass> {
        let mut pending: Vec<usize> = roots.map(|root| self.number(root)).collect();
        pending.iter().for_each(|&root| self.classes[root].is_root = true);
        let nodes = self.classes.iter().flat_map(|class| &class.nodes);
        pending.extend(nodes.filter(|it| it.is_extracted).flat_map(|it| &it.operands));
        while let Some(class) = pending.pop() {
            let nodes = &mut self.classes[class].nodes;
            if nodes.iter().all(|it| !it.is_extracted)
                && let Some(place) = self.at_hand[class]
            {
                nodes[place].is_extracted = true;
                pending.extend(&nodes[place].operands);
            }
        }
        self.classes
    }
}
