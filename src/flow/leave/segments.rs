//! A set of disjoint segments, in order.
//!
//! Most sets are tiny, or grow at their end, and a list is fastest for those. One that is entered
//! far from its end becomes a tree, so that no order of merging is quadratic.

use std::collections::BTreeMap;
use std::ops::Range;

use smallvec::SmallVec;

use super::ranges::{Point, Segment};

/// The most segments that an insertion into a list may shift.
const MAX_SHIFT: usize = 256;

pub(super) enum Segments {
    List(SmallVec<[Segment; 1]>),
    /// Keyed by the ends.
    Tree(BTreeMap<Point, Segment>),
}

impl Default for Segments {
    fn default() -> Self {
        Self::List(SmallVec::new())
    }
}

impl Segments {
    pub(super) fn len(&self) -> usize {
        match self {
            Self::List(list) => list.len(),
            Self::Tree(tree) => tree.len(),
        }
    }

    /// The points from the first segment to the last.
    pub(super) fn hull(&self) -> Range<Point> {
        let (first, last) = match self {
            Self::List(list) => (list.first(), list.last()),
            Self::Tree(tree) => (tree.values().next(), tree.values().next_back()),
        };
        first.map_or(0, |first| first.start)..last.map_or(0, |last| last.end)
    }

    /// Whether `test` holds for some segment that overlaps `points`.
    #[inline]
    pub(super) fn any_over(
        &self,
        points: Range<Point>,
        test: impl FnMut(&Segment) -> bool,
    ) -> bool {
        let overlaps = |segment: &&Segment| segment.start < points.end;
        match self {
            Self::List(list) => {
                list[first_after(list, points.start)..].iter().take_while(overlaps).any(test)
            }
            Self::Tree(tree) => {
                tree.range(points.start + 1..).map(|entry| entry.1).take_while(overlaps).any(test)
            }
        }
    }

    /// Whether `segment` overlaps one that holds something else.
    #[inline]
    pub(super) fn conflicts(&self, segment: &Segment) -> bool {
        self.any_over(segment.start..segment.end, |other| other.holds != segment.holds)
    }

    /// Whether any segment of `smaller` conflicts.
    pub(super) fn conflicts_with(&self, smaller: &Self) -> bool {
        smaller.any_over(0..Point::MAX, |segment| self.conflicts(segment))
    }

    /// Adds the segments of `smaller`, none of which conflicts.
    pub(super) fn absorb(&mut self, smaller: Self) {
        match smaller {
            Self::List(list) => list.iter().for_each(|&segment| self.insert(segment)),
            Self::Tree(tree) => tree.into_values().for_each(|segment| self.insert(segment)),
        }
    }

    /// Adds a segment that conflicts with none, fused with those that it overlaps.
    pub(super) fn insert(&mut self, mut segment: Segment) {
        let (start, end) = (segment.start, segment.end);
        let mut fuse = |other: Segment| {
            segment.start = segment.start.min(other.start);
            segment.end = segment.end.max(other.end);
        };
        match self {
            Self::List(list) => {
                let first = first_after(list, start);
                if list.len() - first > MAX_SHIFT {
                    *self = Self::Tree(list.iter().map(|&own| (own.end, own)).collect());
                    return self.insert(segment);
                }
                while list.get(first).is_some_and(|other| other.start < end) {
                    fuse(list.remove(first));
                }
                list.insert(first, segment);
            }
            Self::Tree(tree) => {
                while let Some((_, &other)) = tree.range(start + 1..).next()
                    && other.start < end
                {
                    tree.remove(&other.end);
                    fuse(other);
                }
                tree.insert(segment.end, segment);
            }
        }
    }
}

/// The place of the first segment that ends after `point`.
#[inline]
fn first_after(list: &[Segment], point: Point) -> usize {
    match list.last() {
        Some(last) if last.end > point => list.partition_point(|segment| segment.end <= point),
        _ => list.len(),
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::ir::Value;

    #[test]
    fn lists_and_trees_agree_with_a_table_of_points() {
        let mut rng = fastrand::Rng::with_seed(1);
        let (mut set, mut table) = (Segments::default(), vec![None; 4010]);
        for _ in 0..4000 {
            let (start, holds) = (rng.u32(..4000), Value::from_u32(rng.u32(..2)));
            let segment = Segment { start, end: start + rng.u32(1..6), holds };
            let points = &mut table[start as usize..segment.end as usize];
            let taken = points.iter().flatten().any(|&other| other != holds);
            assert_eq!(set.conflicts(&segment), taken);
            if !taken {
                points.fill(Some(holds));
                set.insert(segment);
            }
        }
        assert!(matches!(set, Segments::Tree(_)));
    }
}
