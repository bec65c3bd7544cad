//! Classes of values that share a local: a union-find in which each class knows when it is live.
//!
//! The segments of a class never overlap, so a merge looks up each segment of the smaller class in
//! the larger, and no pair of values is ever compared.

use std::ops::Range;

use cranelift_entity::EntityRef;
use rustc_hash::FxHashSet;
use smallvec::SmallVec;

use super::ranges::{Point, Ranges, Segment};
use super::segments::Segments;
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
    live: Segments,
}

pub(super) struct Classes {
    parents: Vec<u32>,
    classes: Vec<Class>,
    refused: FxHashSet<(usize, usize)>,
    pins_parameters: bool,
}

impl Classes {
    /// One class for each value.
    pub(super) fn new(body: &Body, ranges: &mut Ranges<'_>, writes_parameters: bool) -> Self {
        let mut classes = Vec::with_capacity(body.values.len());

        ranges.for_each(body, |value, range| {
            let claim = body.values[value].name.map_or(Claim::Unnamed, |_| Claim::Named);
            classes.push(Class {
                local: (claim, value),
                live: Segments::List(SmallVec::from_slice(range)),
            });
        });
        for &param in body.blocks.values().flat_map(|block| &block.params) {
            if body.values[param].name.is_some() {
                classes[param.index()].local.0 = Claim::NamedPhi;
            }
        }
        for &param in &body.params {
            let class = &mut classes[param.index()];
            class.local.0 = Claim::Parameter;
            if !writes_parameters {
                // A parameter that is live everywhere can share only with its own copies.
                class.live.insert(Segment { start: 0, end: Point::MAX, holds: param });
            }
        }
        let parents: Vec<u32> = (0..classes.len() as u32).collect();
        let refused: FxHashSet<(usize, usize)> = FxHashSet::default();
        Self { parents, classes, refused, pins_parameters: !writes_parameters }
    }

    #[inline]
    fn find(&mut self, value: Value) -> usize {
        let mut at = value.index();
        while self.parents[at] as usize != at {
            self.parents[at] = self.parents[self.parents[at] as usize];
            at = self.parents[at] as usize;
        }
        at
    }

    /// The value that stands for the local of `value`. A constant stands for itself.
    #[inline]
    pub(super) fn local(&mut self, value: Value) -> Value {
        let class = self.find(value);
        self.classes[class].local.1
    }

    /// Whether the local of `value` is a parameter that always holds its argument.
    pub(super) fn is_pinned(&mut self, value: Value) -> bool {
        let class = self.find(value);
        self.pins_parameters && self.classes[class].local.0 == Claim::Parameter
    }

    /// The points from the first to the last at which the local of `value` is live.
    pub(super) fn hull(&mut self, value: Value) -> Range<Point> {
        let class = self.find(value);
        self.classes[class].live.hull()
    }

    /// Whether the local of `value` may be live at `point`.
    pub(super) fn is_live_at(&mut self, value: Value, point: Point) -> bool {
        let class = self.find(value);
        self.classes[class].live.any_over(point..point + 1, |_| true)
    }

    /// Gives `a` and `b` one local, unless it would have to hold two values at once. Returns
    /// whether they now share. Their types are the caller's concern.
    pub(super) fn try_merge(&mut self, a: Value, b: Value) -> bool {
        let (a, b) = (self.find(a), self.find(b));
        if a == b {
            return true;
        }
        let len = |class: usize| self.classes[class].live.len();
        let (small, large) = if len(a) < len(b) { (a, b) } else { (b, a) };
        let costly = len(small) > CHEAP_RETRY;
        if costly && self.refused.contains(&(small, large)) {
            return false;
        }
        if self.classes[large].live.conflicts_with(&self.classes[small].live) {
            if costly {
                self.refused.insert((small, large));
            }
            return false;
        }
        self.parents[small] = large as u32;
        self.classes[large].local = self.classes[large].local.min(self.classes[small].local);
        let live = std::mem::take(&mut self.classes[small].live);
        self.classes[large].live.absorb(live);
        true
    }

    /// Like [`Classes::try_merge`], where the local must also be free over `extra`, and is then
    /// reserved there.
    pub(super) fn try_merge_over(&mut self, a: Value, b: Value, extra: &[Segment]) -> bool {
        let both = [self.find(a), self.find(b)];
        let taken =
            |segment: &Segment| both.iter().any(|&at| self.classes[at].live.conflicts(segment));
        if extra.iter().any(taken) || !self.try_merge(a, b) {
            return false;
        }
        let class = self.find(a);
        extra.iter().for_each(|&segment| self.classes[class].live.insert(segment));
        true
    }

    /// Keeps the local of `value` from any value that is live at `point`.
    pub(super) fn reserve(&mut self, value: Value, point: Point) {
        if !self.is_live_at(value, point) {
            let class = self.find(value);
            self.classes[class].live.insert(Segment { start: point, end: point + 1, holds: value });
        }
    }
}
