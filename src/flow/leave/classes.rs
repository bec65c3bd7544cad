//! Classes of values that share a local: a union-find in which each class knows when it is live.
//!
//! The segments of a class never overlap, so a merge looks up each segment of the smaller class in
//! the larger, and no pair of values is ever compared.

use std::collections::BTreeMap;
use std::ops::Range;

use cranelift_entity::EntityRef;
use rustc_hash::FxHashSet;

use super::ranges::{Point, Ranges, Segment};
use crate::ir::{Body, Value};

/// A failed merge is remembered if trying it again could take more look-ups than this.
const CHEAP_RETRY: usize = 16;

/// Which member a class is named after, best first.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Claim {
    Parameter,
    NamedPhi,
    Named,
    Unnamed,
}

struct Class {
    /// The member that stands for the local.
    local: (Claim, Value),
    /// Its segments in `Classes::initial`, until it takes in another class.
    initial: Range<u32>,
    /// Its segments from then on, by their ends.
    merged: BTreeMap<Point, Segment>,
}

pub(super) struct Classes {
    parents: Vec<u32>,
    classes: Vec<Class>,
    initial: Vec<Segment>,
    refused: FxHashSet<(usize, usize)>,
    pins_parameters: bool,
}

impl Classes {
    /// One class for each value.
    pub(super) fn new(body: &Body, ranges: &mut Ranges<'_>, writes_parameters: bool) -> Self {
        let mut classes: Vec<Class> = Vec::with_capacity(body.values.len());
        let mut initial: Vec<Segment> = Vec::with_capacity(body.values.len());
        ranges.for_each(|value, range| {
            let claim: Claim = body.values[value].name.map_or(Claim::Unnamed, |_| Claim::Named);
            let first: u32 = initial.len() as u32;
            initial.extend_from_slice(range);
            let initial: Range<u32> = first..initial.len() as u32;
            classes.push(Class { local: (claim, value), initial, merged: BTreeMap::new() });
        });
        for &param in body.blocks.values().flat_map(|block| &block.params) {
            if body.values[param].name.is_some() {
                classes[param.index()].local.0 = Claim::NamedPhi;
            }
        }
        for &param in &body.params {
            let class: &mut Class = &mut classes[param.index()];
            class.local.0 = Claim::Parameter;
            if !writes_parameters {
                // A parameter that is live everywhere can share only with its own copies.
                class.initial.end = class.initial.start + 1;
                initial[class.initial.start as usize].end = Point::MAX;
            }
        }
        let parents: Vec<u32> = (0..classes.len() as u32).collect();
        let refused: FxHashSet<(usize, usize)> = FxHashSet::default();
        Self { parents, classes, initial, refused, pins_parameters: !writes_parameters }
    }

    #[inline]
    fn find(&mut self, value: Value) -> usize {
        let mut at: usize = value.index();
        while self.parents[at] as usize != at {
            self.parents[at] = self.parents[self.parents[at] as usize];
            at = self.parents[at] as usize;
        }
        at
    }

    /// The value that stands for the local of `value`. A constant stands for itself.
    #[inline]
    pub(super) fn local(&mut self, value: Value) -> Value {
        let class: usize = self.find(value);
        self.classes[class].local.1
    }

    /// Whether the local of `value` is a parameter that always holds its argument.
    pub(super) fn is_pinned(&mut self, value: Value) -> bool {
        let class: usize = self.find(value);
        self.pins_parameters && self.classes[class].local.0 == Claim::Parameter
    }

    /// The points from the first to the last at which the local of `value` is live.
    pub(super) fn hull(&mut self, value: Value) -> Range<Point> {
        let class: usize = self.find(value);
        let start: Point = self.segments(class).next().map_or(0, |first| first.start);
        start..self.segments(class).next_back().map_or(0, |last| last.end)
    }

    /// Whether the local of `value` may be live at `point`.
    pub(super) fn is_live_at(&mut self, value: Value, point: Point) -> bool {
        let class: usize = self.find(value);
        self.segments_after(class, point).next().is_some_and(|segment| segment.start <= point)
    }

    /// Gives `a` and `b` one local, unless it would have to hold two values at once. Returns
    /// whether they now share. Their types are the caller's concern.
    pub(super) fn try_merge(&mut self, a: Value, b: Value) -> bool {
        let (a, b): (usize, usize) = (self.find(a), self.find(b));
        if a == b {
            return true;
        }
        let (small, large): (usize, usize) =
            if self.len(a) < self.len(b) { (a, b) } else { (b, a) };
        let costly: bool = self.len(small) > CHEAP_RETRY;
        if costly && self.refused.contains(&(small, large)) {
            return false;
        }
        if self.segments(small).any(|segment| self.conflicts(large, segment)) {
            self.refused.extend(costly.then_some((small, large)));
            return false;
        }
        self.parents[small] = large as u32;
        self.classes[large].local = self.classes[large].local.min(self.classes[small].local);
        for at in std::mem::take(&mut self.classes[small].initial) {
            self.insert(large, self.initial[at as usize]);
        }
        for segment in std::mem::take(&mut self.classes[small].merged).into_values() {
            self.insert(large, segment);
        }
        true
    }

    /// Like [`Classes::try_merge`], where the local must also be free over `extra`, and is then
    /// reserved there.
    pub(super) fn try_merge_over(&mut self, a: Value, b: Value, extra: &[Segment]) -> bool {
        let both: [usize; 2] = [self.find(a), self.find(b)];
        let taken = |&segment: &Segment| both.iter().any(|&class| self.conflicts(class, segment));
        if extra.iter().any(taken) || !self.try_merge(a, b) {
            return false;
        }
        let class: usize = self.find(a);
        extra.iter().for_each(|&segment| self.insert(class, segment));
        true
    }

    /// Keeps the local of `value` from any value that is live at `point`.
    pub(super) fn reserve(&mut self, value: Value, point: Point) {
        if !self.is_live_at(value, point) {
            let class: usize = self.find(value);
            self.insert(class, Segment { start: point, end: point + 1, holds: value });
        }
    }

    fn len(&self, class: usize) -> usize {
        self.classes[class].initial.len() + self.classes[class].merged.len()
    }

    fn initial(&self, class: usize) -> &[Segment] {
        let Range { start, end } = self.classes[class].initial;
        &self.initial[start as usize..end as usize]
    }

    fn segments(&self, class: usize) -> impl DoubleEndedIterator<Item = Segment> {
        self.initial(class).iter().chain(self.classes[class].merged.values()).copied()
    }

    /// The segments that end after `point`, in order.
    fn segments_after(&self, class: usize, point: Point) -> impl Iterator<Item = Segment> {
        let initial: &[Segment] = self.initial(class);
        let merged = self.classes[class].merged.range(point + 1..).map(|(_, segment)| segment);
        initial[initial.partition_point(|s| s.end <= point)..].iter().chain(merged).copied()
    }

    fn conflicts(&self, class: usize, segment: Segment) -> bool {
        self.segments_after(class, segment.start)
            .take_while(|other| other.start < segment.end)
            .any(|other| other.holds != segment.holds)
    }

    /// Adds a segment that conflicts with none, fused with those that it overlaps.
    fn insert(&mut self, class: usize, mut segment: Segment) {
        let Class { initial, merged, .. } = &mut self.classes[class];
        for own in std::mem::take(initial).map(|at| self.initial[at as usize]) {
            merged.insert(own.end, own);
        }
        while let Some((_, &other)) = merged.range(segment.start + 1..).next()
            && other.start < segment.end
        {
            merged.remove(&other.end);
            segment.start = segment.start.min(other.start);
            segment.end = segment.end.max(other.end);
        }
        merged.insert(segment.end, segment);
    }
}
