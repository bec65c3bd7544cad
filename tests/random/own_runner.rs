//! Optimizes with a stock `egg::Runner`, as a user of the library would.

use eggress::egg::Runner;
use eggress::flow::place_phis;
use eggress::ir::{Func, Module};
use eggress::region::{self, BlockGraph, EGraph, Rewrite, Speed};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Unit {
    /// [`BlockGraph`], on each block in turn.
    Block,
    /// [`region::search_windows`], with this many operations in a window.
    Window(usize),
}

/// Returns whether any code changed.
pub fn optimize(module: &mut Module, unit: Unit, rewrites: &[Rewrite]) -> bool {
    let search = |egraph: EGraph| {
        let nodes = 3 * egraph.nodes().len() + 50;
        let runner: Runner<_, _> = Runner::default().with_iter_limit(4).with_node_limit(nodes);
        runner.with_time_limit(std::time::Duration::MAX).with_egraph(egraph).run(rewrites).egraph
    };
    let mut changed = false;
    for func in module.bodies().map(|(func, _)| func).collect::<Vec<Func>>() {
        let mut body = module.funcs[func].body.clone().unwrap();
        if let Unit::Window(most) = unit {
            changed |= region::search_windows(&mut body, module, most, &Speed, search);
        } else {
            place_phis(&mut body);
            for block in body.blocks.keys() {
                if body.blocks[block].insts.len() > 1 {
                    let mut graph = BlockGraph::load(module, &body, block);
                    graph.egraph = search(graph.egraph);
                    changed |= graph.extract(&mut body, module, &Speed);
                }
            }
        }
        module.funcs[func].body = Some(body);
    }
    changed
}
