//! The regions that saturation searched: which there are, and which one is drawn.

use super::Explanation;
use crate::ir::Func;
use crate::ir::check::counted;
use crate::region::SaturatedRegion;

impl<'a> Explanation<'a> {
    /// The e-graphs that saturation searched in `func`, hottest first.
    pub fn regions(&self, func: Func) -> &'a [SaturatedRegion] {
        self.funcs.get(&func).map_or(&[], |record| record.regions)
    }

    /// Draws and proves the one at `index` among the [`regions`](Self::regions) of `func`, in place
    /// of the hottest. If there is no such region, none is shown.
    pub fn select_region(mut self, func: Func, index: usize) -> Self {
        self.funcs.entry(func).and_modify(|record| record.drawn = index);
        self
    }

    /// A line for each saturated region. They are numbered from 1 in each function.
    pub fn regions_text(&self) -> String {
        let all = self.funcs.iter().flat_map(|(&func, record)| {
            (0..record.regions.len()).map(move |index| self.region_title(func, index) + "\n")
        });
        let text: String = all.collect();
        if text.is_empty() { "no region was saturated\n".to_owned() } else { text }
    }

    /// The line for the region that is drawn of each function, and the proofs of its new code.
    pub fn proofs_text(&self) -> String {
        let mut text = String::new();
        for &func in self.funcs.keys() {
            if let Some((index, region)) = self.drawn_region(func) {
                text += &(self.region_title(func, index) + "\n");
                text.extend(region.proofs.iter().map(|proof| format!("\n{proof}")));
            }
        }
        text
    }

    pub(super) fn drawn_region(&self, func: Func) -> Option<(usize, &'a SaturatedRegion)> {
        let record = self.funcs.get(&func)?;
        Some((record.drawn, record.regions.get(record.drawn)?))
    }

    pub(super) fn region_title(&self, func: Func, index: usize) -> String {
        let region = &self.regions(func)[index];
        let nodes: usize = region.classes.iter().map(|class| class.nodes.len()).sum();
        let at = if region.pos.is_known() { format!(" at {}", region.pos) } else { String::new() };
        format!(
            "region {} of @{}: {}{at}, {}x per call, search {}, {}, {}{}, {}",
            index + 1,
            self.name(func),
            region.block.map_or("a block", |name| name.as_str()),
            (region.runs * 100.0).round() / 100.0,
            region.search,
            counted(region.operations, "operation"),
            counted(nodes, "node"),
            if region.was_cut { " at the limit" } else { "" },
            if region.is_improved { "improved" } else { "unchanged" },
        )
    }
}
