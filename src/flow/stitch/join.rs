//! Starts a block that several edges lead to.
//!
//! The objects of a conflict are allocated on their edges. That takes along what they reach, and
//! so may spoil tuples that had merged. So the merge starts again until it finds no conflict. Each
//! round makes an object real, so this ends.

use super::cursor::Source;
use super::duplicate::Conflict;
use super::engine::Engine;
use super::merge::Merge;
use super::walk::{Arrival, Joined, Walk};
use crate::flow::Reason;
use crate::ir::{Block, BlockData, Pos, Value, Values};

impl<E: Engine> Walk<'_, '_, E> {
    /// Continues in a new output block that all `edges` lead to, and returns the values of the
    /// parameters of `block`. What had to be allocated for that is added to `conflicts`.
    pub fn join(
        &mut self,
        block: Block,
        pos: Pos,
        edges: &mut [Arrival],
        conflicts: &mut Vec<Conflict>,
    ) -> Values {
        let mut roots: Vec<Value> =
            edges.iter().flat_map(|edge| &edge.state.roots).copied().collect();
        roots.sort_unstable();
        roots.dedup();
        loop {
            let mut merge = Merge::new(self, Source::for_edge(Reason::Join, pos), block, edges);
            let args = merge.reach_all(&roots);
            if merge.conflicts.is_empty() {
                merge.state.roots = roots;
                merge.commit();
                return args;
            }
            merge.resolve_conflicts(conflicts);
        }
    }
}

impl<E: Engine> Merge<'_, '_, '_, E> {
    fn resolve_conflicts(&mut self, conflicts: &mut Vec<Conflict>) {
        for (tuple, route) in std::mem::take(&mut self.conflicts) {
            let mut virtual_on: Vec<usize> =
                (0..tuple.len()).filter(|&edge| self.is_virtual(edge, tuple[edge])).collect();
            self.walk.counts.allocated_on_edges += virtual_on.len();
            for &edge in &virtual_on {
                self.walk.on_edge(&mut self.edges[edge], |walk| {
                    walk.at(self.source).materialize(tuple[edge])
                });
            }
            // Copying the join for all of its edges would change nothing.
            if virtual_on.len() == tuple.len() {
                virtual_on.truncate(1);
            }
            let edges = virtual_on.iter().map(|&edge| self.edges[edge].via).collect();
            conflicts.push(Conflict { join: self.block, root: route.root, edges });
        }
    }

    /// Makes the block, and ends each edge with a jump to it.
    fn commit(mut self) {
        self.anticipate_loads();
        self.state.memory = self.merge_memory();
        let Self { walk, source, block, edges, params, state, .. } = self;
        for (name, object) in &state.objects {
            let differs = |edge: &Arrival| {
                edge.state.objects.get(name).is_none_or(|old| old.parts != object.parts)
            };
            walk.counts.merged_objects += usize::from(edges.iter().any(differs));
            if object.mirror.is_some() {
                walk.objects.ledger().spare(object.entry);
            }
        }
        let dominator = edges.iter().map(|edge| edge.block).reduce(|a, b| walk.out.common(a, b));
        let data = BlockData {
            params: params.iter().map(|(param, _)| *param).collect(),
            ..walk.input.body.blocks[block].blank_copy()
        };
        let target = walk.out.add_block(data, dominator, block);
        for (index, edge) in edges.iter_mut().enumerate() {
            let values: Values = params.iter().map(|(_, tuple)| tuple[index]).collect();
            walk.on_edge(edge, |walk| walk.at(source).jump(target, &values));
        }
        walk.out.move_to(target);
        walk.objects.set_state(state);
        walk.joined =
            Some(Joined { block: target, edges: edges.iter().map(|edge| edge.block).collect() });
    }
}
