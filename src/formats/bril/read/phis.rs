//! Turns the operands of Bril's old `phi` instructions into arguments of edges.

use cranelift_entity::SecondaryMap;
use rustc_hash::FxHashMap;

use crate::ir::{Block, Body, Const, Edge, Symbol, Terminator, Value};

/// One `phi`. Each has a parameter of its block, in the same order.
#[derive(Clone)]
pub(super) struct Phi {
    pub result: Value,
    /// What it takes when control comes from under each label.
    pub inputs: FxHashMap<Symbol, Value>,
}

/// Gives each edge the inputs of the phis that it leads to. They run one after another, so a
/// phi that reads an earlier one gets that one's input.
pub(super) fn pass_inputs(
    body: &mut Body,
    phis: &SecondaryMap<Block, Vec<Phi>>,
    under: &SecondaryMap<Block, Option<Symbol>>,
) {
    let mut passed = Vec::new();
    for from in body.blocks.keys() {
        for index in 0..body.blocks[from].term.edges.len() {
            let mut assigned = FxHashMap::default();
            for phi in &phis[body.blocks[from].term.edges[index].target] {
                let input = match under[from].and_then(|label| phi.inputs.get(&label)) {
                    Some(input) => *assigned.get(input).unwrap_or(input),
                    None => body.constant(body.ty(phi.result), Const::Undef),
                };
                assigned.insert(phi.result, input);
                body.blocks[from].term.edges[index].args.push(input);
                passed.push(input);
            }
        }
    }
    passed.sort_unstable();
    passed.dedup();
    passed.retain(|&v| body.as_const(v).is_none() && !body.params.contains(&v));
    if !passed.is_empty() {
        start_undefined(body, passed);
    }
}

/// A phi may pass on an unassigned variable, which a copy may not. So `variables` start out
/// as `undef`, by an edge that costs nothing.
fn start_undefined(body: &mut Body, variables: Vec<Value>) {
    let (start, entry) = (body.entry(), body.add_entry());
    let undef = |&value: &Value| body.constant(body.ty(value), Const::Undef);
    let edge = Edge { target: entry, args: variables.iter().map(undef).collect() };
    body.blocks[entry].params = variables;
    body.blocks[start].term =
        Terminator { implicit: true, ..Terminator::jump(edge, body.blocks[entry].term.pos) };
}
