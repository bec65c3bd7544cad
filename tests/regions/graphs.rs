//! The e-graphs of a traced run are those that it used.

use std::collections::BTreeSet;

use eggress::ir::{Module, Op};
use eggress::region::{RegionNode, SaturatedRegion};
use eggress::{Optimizer, Pass};
use egraph_serialize::{ClassId, EGraph, NodeId};

use crate::samples::{random_block, samples};

fn extracted(region: &SaturatedRegion) -> impl Iterator<Item = &RegionNode> {
    region.classes.iter().flat_map(|class| &class.nodes).filter(|node| node.is_extracted)
}

/// The classes that can be built from the nodes that `may_use` allows.
fn buildable(graph: &EGraph, may_use: impl Fn(&NodeId) -> bool) -> BTreeSet<&ClassId> {
    let mut built = BTreeSet::new();
    loop {
        let before = built.len();
        for (_, node) in graph.nodes.iter().filter(|it| may_use(it.0)) {
            if node.children.iter().all(|child| built.contains(graph.nid_to_cid(child))) {
                built.insert(&node.eclass);
            }
        }
        if built.len() == before {
            return built;
        }
    }
}

#[test]
fn every_search_is_kept_and_reads_back_with_its_extraction() {
    let mut improved = 0;
    for (text, mut module) in samples(60) {
        let report = Optimizer::new().trace().optimize(&mut module).unwrap();
        let regions = || report.regions.iter().flat_map(|it| &it.1);
        let windows = report.stats.windows;
        assert_eq!(regions().count(), windows.searched, "{text}");
        assert_eq!(regions().filter(|it| it.is_improved).count(), windows.improved, "{text}");
        improved += windows.improved;
        assert!(report.regions.iter().all(|it| it.1.is_sorted_by(|a, b| a.runs >= b.runs)));
        for region in regions() {
            let json = region.json();
            let graph: EGraph = serde_json::from_str(&json).unwrap();
            assert_eq!(graph.classes().len(), region.classes.len());
            let marked = |node: &NodeId| {
                let marks = graph.class_data[graph.nid_to_cid(node)].extra.get("extracted");
                marks.is_some_and(|it| it.split(", ").any(|it| it == node.as_ref()))
            };
            assert_eq!(
                graph.nodes.keys().filter(|it| marked(it)).count(),
                extracted(region).count()
            );
            let built = buildable(&graph, |node| marked(node) && !graph[node].subsumed);
            assert!(graph.root_eclasses.iter().all(|root| built.contains(root)), "{text}{json}");
        }
    }
    assert!(improved > 30, "{improved}");
}

/// The operators of the code, under the names that rules have for them.
fn operators(module: &Module) -> Vec<&'static str> {
    let insts = module.bodies().flat_map(|(_, body)| body.insts());
    let name = |op: Op| match op {
        Op::Prim(prim) if !prim.can_trap() => Some(prim.name()),
        _ if op.is_load() => Some("getfield"),
        _ if op.is_store() => Some("setfield"),
        _ if op.is_allocation() => Some("malloc"),
        _ => None,
    };
    let mut names: Vec<&str> = insts.filter_map(|inst| name(inst.op)).collect();
    names.sort_unstable();
    names
}

#[test]
fn what_is_marked_is_the_code_that_the_search_left() {
    let mut compared = 0;
    for seed in 0..150 {
        let text = random_block(seed);
        let mut module = eggress::formats::eir::parse(&text).unwrap();
        Optimizer::new().passes([Pass::Regions]).optimize(&mut module).unwrap();
        let report =
            Optimizer::new().passes([Pass::Saturate]).trace().optimize(&mut module).unwrap();
        let [region] = &report.regions[0].1[..] else { continue };
        let mut marked: Vec<&str> = extracted(region)
            .filter(|node| !node.operands.is_empty() && !["fresh", "known"].contains(&&*node.op))
            .map(|node| node.op.as_str())
            .collect();
        marked.sort_unstable();
        assert_eq!(marked, operators(&module), "{text}{}", eggress::formats::eir::print(&module));
        compared += usize::from(region.is_improved);
    }
    assert!(compared > 30, "{compared}");
}

#[test]
fn a_run_that_is_not_traced_keeps_none() {
    let mut module =
        eggress::formats::eir::parse(include_str!("../../examples/programs/sums.eir")).unwrap();
    let report = Optimizer::new().optimize(&mut module).unwrap();
    assert!(report.stats.windows.improved > 0 && report.regions.iter().all(|it| it.1.is_empty()));
}
