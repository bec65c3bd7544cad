//! What the walks over a body did, for the statistics.

/// What the dataflow layer did.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, serde::Serialize)]
#[non_exhaustive]
pub struct Counts {
    /// Walks over a body, those that were thrown away included.
    pub walks: usize,
    /// Branches, switches and overflow checks that can only go one way.
    pub folded_branches: usize,
    /// Virtual objects made from differing ones at a join or a loop header.
    pub merged_objects: usize,
    /// Virtual objects that were allocated on an edge.
    pub allocated_on_edges: usize,
    /// Joins whose following code was copied to keep an object virtual.
    pub duplicated_joins: usize,
}

impl std::ops::AddAssign for Counts {
    fn add_assign(&mut self, other: Self) {
        self.walks += other.walks;
        self.folded_branches += other.folded_branches;
        self.merged_objects += other.merged_objects;
        self.allocated_on_edges += other.allocated_on_edges;
        self.duplicated_joins += other.duplicated_joins;
    }
}
