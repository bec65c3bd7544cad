//! What can be reached in a graph, without recursion.

use std::hash::Hash;

use rustc_hash::FxHashSet;

/// The `seeds`, and all that `next` leads to from them in any number of steps.
pub(crate) fn reached_from<T: Copy + Eq + Hash, I: IntoIterator<Item = T>>(
    mut seeds: Vec<T>,
    mut next: impl FnMut(T) -> I,
) -> FxHashSet<T> {
    let mut found = FxHashSet::default();
    while let Some(node) = seeds.pop() {
        if found.insert(node) {
            seeds.extend(next(node));
        }
    }
    found
}
