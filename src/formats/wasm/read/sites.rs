//! The instructions that may throw, and are waiting for the next clause around them.

use std::collections::BTreeMap;

use crate::budgets::Room;
use crate::ir::Block;

/// Sites, by the sorted tags that they have landings for. A clause for one of those tags never
/// sees their exceptions, so a deep nest of handlers for one tag costs one landing at each site.
#[derive(Default)]
pub(super) struct Sites(BTreeMap<Vec<u32>, Vec<Block>>);

impl Sites {
    pub fn push(&mut self, site: Block) {
        self.0.entry(Vec::new()).or_default().push(site);
    }

    pub fn append(&mut self, mut other: Self) {
        if self.0.len() < other.0.len() {
            std::mem::swap(self, &mut other);
        }
        other.0.into_iter().for_each(|(tags, sites)| self.add(tags, sites));
    }

    fn add(&mut self, tags: Vec<u32>, mut sites: Vec<Block>) {
        let own = self.0.entry(tags).or_default();
        if own.len() < sites.len() {
            std::mem::swap(own, &mut sites);
        }
        own.append(&mut sites);
    }

    /// Passes a clause for `tag`, or for everything, and gives the sites that need a landing for
    /// it, in order. Gives nothing if there is no `room` for those, and then forgets all sites.
    pub fn catch(&mut self, tag: Option<u32>, room: &mut Room) -> Option<Vec<Block>> {
        let mut caught = Vec::new();
        for (mut tags, sites) in std::mem::take(&mut self.0) {
            let place = tag.map(|tag| (tag, tags.binary_search(&tag)));
            let is_new = !matches!(place, Some((_, Ok(_))));
            if !room.take(if is_new { sites.len() } else { 1 }) {
                self.0.clear();
                return None;
            }
            if is_new {
                caught.extend(&sites);
            }
            if let Some((tag, place)) = place {
                if let Err(at) = place {
                    tags.insert(at, tag);
                }
                self.add(tags, sites);
            }
        }
        caught.sort_unstable();
        Some(caught)
    }

    /// The sites that have no landing.
    pub fn unhandled(mut self) -> Vec<Block> {
        self.0.remove(&Vec::new()).unwrap_or_default()
    }
}
