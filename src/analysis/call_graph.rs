//! Which functions may call which, and an order that has callees first.
//!
//! An indirect call leads to a node for its function type, and from there to every function of
//! that type whose address is taken. That keeps the graph linear in the size of the module.

use cranelift_entity::EntityRef;
use rustc_hash::FxHashMap;

use super::exposure::open_function_types;
use crate::ir::{Body, Const, Func, HeapType, Module, Op};

/// What a call leads to.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(crate) enum Callee {
    /// This function.
    Direct(Func),
    /// Some function of this type.
    Indirect(HeapType),
}

impl Callee {
    /// What `op` calls, if it is a call.
    pub(crate) fn of(op: Op) -> Option<Self> {
        match op {
            Op::Call(func) => Some(Self::Direct(func)),
            Op::CallIndirect(ty) => Some(Self::Indirect(ty)),
            _ => None,
        }
    }

    /// The function, if the call is direct.
    pub(crate) fn func(self) -> Option<Func> {
        if let Self::Direct(func) = self { Some(func) } else { None }
    }
}

/// Every operator in `body`, those of terminators included.
pub(crate) fn operators(body: &Body) -> impl Iterator<Item = Op> {
    body.blocks.values().flat_map(|block| block.operations()).map(|(op, _)| op)
}

/// The functions that `body` takes the address of.
pub(crate) fn addresses(body: &Body) -> impl Iterator<Item = Func> {
    let uses = body.blocks.values().flat_map(|block| block.uses());
    uses.filter_map(|value| address(body.as_const(value)?))
}

/// The functions whose address is in a global, a prebuilt object or a list of call targets.
pub(crate) fn static_addresses(module: &Module) -> impl Iterator<Item = Func> {
    let globals = module.globals.values().filter_map(|global| global.initial);
    let contents = module.prebuilt.values().flat_map(|object| &object.contents).copied();
    let listed = module.call_targets.values().flatten().copied();
    globals.chain(contents).filter_map(address).chain(listed)
}

fn address(constant: Const) -> Option<Func> {
    if let Const::Func(func) = constant { Some(func) } else { None }
}

/// Every function to which there can be a reference, in order.
pub(crate) fn referenced(module: &Module) -> Vec<Func> {
    let taken = module.bodies().flat_map(|(_, body)| addresses(body));
    let mut taken: Vec<Func> = taken.chain(static_addresses(module)).collect();
    taken.extend(module.boundary.iter().flat_map(|boundary| &boundary.referenced));
    taken.sort_unstable();
    taken.dedup();
    taken
}

/// The calls of a module.
#[derive(Clone, Debug)]
pub(crate) struct CallGraph {
    /// The functions in order of their ids, and then the types of indirect calls.
    nodes: Vec<Callee>,
    edges: Vec<Vec<usize>>,
    indirect: FxHashMap<HeapType, usize>,
}

impl CallGraph {
    /// The graph of the direct calls alone.
    pub(crate) fn direct(module: &Module) -> Self {
        Self::build(module, |_| false)
    }

    /// The graph of the direct calls, and of the indirect ones whose targets are all known.
    pub(crate) fn complete(module: &Module) -> Self {
        let open = open_function_types(module);
        let is_described = module.origin.is_none() || module.boundary.is_some();
        let is_listed = |ty: HeapType| module.call_targets.contains_key(&ty);
        let mut graph = Self::build(module, |ty| is_listed(ty) || !open[ty] && is_described);
        for (ty, listed) in &module.call_targets {
            if let Some(&node) = graph.indirect.get(ty) {
                graph.edges[node].extend(listed.iter().map(|func| func.index()));
            }
        }
        if !graph.indirect.is_empty() {
            for func in referenced(module) {
                let types = module.types.ancestors(module.funcs[func].ty);
                for &node in types.filter_map(|ty| graph.indirect.get(&ty)) {
                    graph.edges[node].push(func.index());
                }
            }
        }
        graph
    }

    fn build(module: &Module, follows: impl Fn(HeapType) -> bool) -> Self {
        let mut nodes: Vec<Callee> = module.funcs.keys().map(Callee::Direct).collect();
        let mut edges = vec![Vec::new(); nodes.len()];
        let mut indirect = FxHashMap::default();
        for (func, body) in module.bodies() {
            let out = &mut edges[func.index()];
            for callee in operators(body).filter_map(Callee::of) {
                match callee {
                    Callee::Direct(callee) => out.push(callee.index()),
                    Callee::Indirect(ty) if follows(ty) => {
                        out.push(*indirect.entry(ty).or_insert_with(|| {
                            nodes.push(callee);
                            nodes.len() - 1
                        }));
                    }
                    Callee::Indirect(_) => {}
                }
            }
            out.sort_unstable();
            out.dedup();
        }
        edges.resize(nodes.len(), Vec::new());
        Self { nodes, edges, indirect }
    }

    /// What `caller`, a node of the graph, leads to directly.
    pub(crate) fn callees(&self, caller: Callee) -> impl Iterator<Item = Callee> {
        self.edges[self.node(caller)].iter().map(|&next| self.nodes[next])
    }

    fn node(&self, callee: Callee) -> usize {
        match callee {
            Callee::Direct(func) => func.index(),
            Callee::Indirect(ty) => self.indirect[&ty],
        }
    }

    /// The components by their height, leaves first. Those of one level do not call each other.
    pub(crate) fn levels(&self) -> Vec<Vec<Vec<Callee>>> {
        let mut heights = vec![0; self.nodes.len()];
        let mut levels = Vec::new();
        for component in self.components() {
            let callees = component.iter().flat_map(|&it| &self.edges[self.node(it)]);
            let height = callees.map(|&callee| heights[callee]).max().unwrap_or(0);
            component.iter().for_each(|&it| heights[self.node(it)] = height + 1);
            levels.resize(levels.len().max(height + 1), Vec::new());
            levels[height].push(component);
        }
        levels
    }

    /// Whether the members of a component call themselves or each other.
    pub(crate) fn is_recursive(&self, component: &[Callee]) -> bool {
        component.len() > 1 || self.callees(component[0]).any(|callee| callee == component[0])
    }

    /// The strongly connected components, each after all that it calls, by Tarjan's algorithm.
    pub(crate) fn components(&self) -> Vec<Vec<Callee>> {
        const UNSEEN: usize = 0;
        const DONE: usize = usize::MAX;
        let mut components = Vec::new();
        // The lowest height of `open` that each node is known to reach.
        let mut low = vec![UNSEEN; self.nodes.len()];
        let mut open = Vec::new();
        // A node, its height in `open`, and how many of its edges are dealt with.
        let mut path = Vec::new();
        for root in 0..self.nodes.len() {
            if low[root] == UNSEEN {
                path.push((root, 1, 0));
            }
            while let Some(&mut (node, height, ref mut followed)) = path.last_mut() {
                if low[node] == UNSEEN {
                    low[node] = height;
                    open.push(node);
                }
                match self.edges[node].get(*followed) {
                    Some(&next) if low[next] == UNSEEN => path.push((next, open.len() + 1, 0)),
                    Some(&next) => {
                        low[node] = low[node].min(low[next]);
                        *followed += 1;
                    }
                    None => {
                        path.pop();
                        if low[node] == height {
                            let members = open.split_off(height - 1);
                            members.iter().for_each(|&member| low[member] = DONE);
                            components.push(members.iter().rev().map(|&m| self.nodes[m]).collect());
                        }
                    }
                }
            }
        }
        components
    }
}
