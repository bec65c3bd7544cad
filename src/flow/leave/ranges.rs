//! The live range of each SSA value, as segments of one line through the blocks.
//!
//! Blocks lie in dominator preorder. A block has a point for the way in and one for its
//! parameters; an instruction has one to read and one to write; a terminator has one for its
//! operands and one for the arguments of its edges.
//!
//! Exact ranges can cost values times blocks. So the search back from the uses has a budget, and
//! when that runs out the rest of the way to the definition counts as live. A range may then be
//! too large, which costs a copy at worst, but it is exact near its uses, where copies are decided.
//! Short searches forwards also clear it of the values that it meets at a phi.

use std::cmp::Reverse;
use std::ops::Range;

use cranelift_entity::{EntityRef, PrimaryMap, SecondaryMap, entity_impl};

use super::runs::Runs;
use crate::analysis::{Ancestry, ControlFlow};
use crate::ir::{Block, BlockData, Body, Op, Value};

/// The edges that a search may follow for each use.
const STEPS_PER_USE: usize = 32;
/// What all searches together may follow beyond that. It makes ordinary functions exact.
const SPARE_STEPS: usize = 1 << 20;

/// A place on the line.
pub(in crate::flow) type Point = u32;

/// The points `start..end`, over which a local must keep one value.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(in crate::flow) struct Segment {
    pub(in crate::flow) start: Point,
    pub(in crate::flow) end: Point,
    /// The value, traced back through copies. Segments that agree on it may overlap.
    pub(super) holds: Value,
}

/// A read of a value in another block than its own.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct FarUse {
    pub(super) value: Value,
    pub(super) point: Point,
    pub(super) block: Block,
    /// The block and the place of the parameter, if it is the argument of an edge.
    pub(super) passed_to: Option<(Block, u32)>,
}

#[derive(Clone, Copy, Default)]
struct Span {
    start: Point,
    end: Point,
    /// Its place among the blocks on the line.
    position: u32,
    /// The last search that found its value live on the way in.
    seen_by: u32,
    /// The last search that found its value dead on the way in.
    dead_in: u32,
}

#[derive(Clone, Copy, PartialEq, Eq)]
struct Cycle(u32);
entity_impl!(Cycle);

/// The stretch from a block to the end of the last one with an edge back to it.
type Stretch = Range<Point>;

pub(in crate::flow) struct Ranges<'a> {
    pub(super) flow: &'a ControlFlow,
    spans: SecondaryMap<Block, Span>,
    /// Each value's block, and its segment from the definition to the last use in that block.
    homes: Vec<(Block, Segment)>,
    /// The variables, in order of definition.
    defined: Vec<Value>,
    far_uses: Vec<FarUse>,
    /// In order of their starts.
    cycles: PrimaryMap<Cycle, Stretch>,
    /// Above each cycle is the nearest earlier one that ends later.
    nesting: Ancestry,
    searches: u32,
    spare_steps: usize,
    queue: Vec<Block>,
    /// The positions of the blocks out of which the current search has found its value live.
    live_out: Runs,
}

impl<'a> Ranges<'a> {
    pub(in crate::flow) fn compute(body: &Body, flow: &'a ControlFlow) -> Self {
        let nowhere = |holds: Value| (body.entry(), Segment { start: 0, end: 0, holds });
        let mut ranges = Self {
            flow,
            spans: body.block_table(),
            homes: body.values.keys().map(nowhere).collect(),
            defined: Vec::new(),
            far_uses: Vec::new(),
            cycles: PrimaryMap::new(),
            nesting: Ancestry::default(),
            searches: 0,
            spare_steps: SPARE_STEPS,
            queue: Vec::new(),
            live_out: Runs::new(flow.dominators().preorder().len()),
        };
        body.params.iter().for_each(|&param| ranges.define(param, body.entry(), 1));
        let mut start = 0;
        for (position, &block) in (0..).zip(flow.dominators().preorder()) {
            let BlockData { params, insts, term, .. } = &body.blocks[block];
            params.iter().for_each(|&param| ranges.define(param, block, start + 1));
            let mut point = start + 2;
            for inst in insts {
                inst.args.iter().for_each(|&arg| ranges.read(arg, block, point, None));
                inst.results.iter().for_each(|&result| ranges.define(result, block, point + 1));
                if let (Op::SameAs | Op::Const, &[copy]) = (inst.op, &inst.results[..]) {
                    ranges.homes[copy.index()].1.holds = ranges.holds(inst.args[0]);
                }
                point += 2;
            }
            term.args.iter().for_each(|&arg| ranges.read(arg, block, point, None));
            for edge in &term.edges {
                for (at, &arg) in (0..).zip(&edge.args) {
                    ranges.read(arg, block, point + 1, Some((edge.target, at)));
                }
            }
            ranges.spans[block] = Span { start, end: point + 2, position, seen_by: 0, dead_in: 0 };
            start = point + 2;
        }
        ranges.far_uses.sort_unstable_by_key(|far| far.value);
        ranges.find_cycles();
        ranges
    }

    fn define(&mut self, value: Value, block: Block, point: Point) {
        self.homes[value.index()] = (block, Segment { start: point, end: point + 1, holds: value });
        self.defined.push(value);
    }

    #[inline]
    fn read(&mut self, value: Value, block: Block, point: Point, passed_to: Option<(Block, u32)>) {
        match &mut self.homes[value.index()] {
            (_, Segment { end: 0, .. }) => {}
            (home, segment) if *home == block => segment.end = point + 1,
            _ => self.far_uses.push(FarUse { value, point, block, passed_to }),
        }
    }

    fn find_cycles(&mut self) {
        let (cfg, dominators) = (self.flow.cfg(), self.flow.dominators());
        for &header in dominators.preorder().iter().filter(|&&block| cfg.is_header(block)) {
            let start = self.spans[header].start;
            let end = cfg.predecessors(header).map(|b| self.spans[b].end).fold(0, Point::max);
            let mut outwards = std::iter::successors(self.cycles.keys().next_back(), |&it| {
                self.nesting.parent(it)
            });
            let outer = outwards.find(|&it| self.cycles[it].end > end);
            self.nesting.add(self.cycles.push(start..end), outer);
        }
    }

    /// The variables of reachable blocks, in order of definition.
    pub(super) fn defined(&self) -> &[Value] {
        &self.defined
    }

    /// The block that defines `value`.
    pub(super) fn home(&self, value: Value) -> Block {
        self.homes[value.index()].0
    }

    /// What `value` is a copy of, or else itself.
    pub(super) fn holds(&self, value: Value) -> Value {
        self.homes[value.index()].1.holds
    }

    /// The point on the way into `block`.
    pub(super) fn way_in(&self, block: Block) -> Point {
        self.spans[block].start
    }

    /// The point where the edges of `block` read their arguments.
    pub(super) fn way_out(&self, block: Block) -> Point {
        self.spans[block].end - 1
    }

    /// Gives `visit` the range of each value in turn. That of a constant is empty.
    pub(in crate::flow) fn for_each(
        &mut self,
        body: &Body,
        mut visit: impl FnMut(Value, &[Segment]),
    ) {
        let far_uses = std::mem::take(&mut self.far_uses);
        let mut groups = far_uses.chunk_by(|a, b| a.value == b.value).peekable();
        let mut range = Vec::new();
        for value in (0..self.homes.len()).map(Value::new) {
            match (groups.next_if(|uses| uses[0].value == value), self.homes[value.index()].1) {
                (Some(uses), _) => visit(value, self.reaching(body, value, uses, &mut range)),
                (None, Segment { end: 0, .. }) => visit(value, &[]),
                (None, segment) => visit(value, &[segment]),
            }
        }
    }

    /// The sorted, disjoint segments over which `value` must live to reach `uses`.
    pub(super) fn reaching<'r>(
        &mut self,
        body: &Body,
        value: Value,
        uses: &[FarUse],
        range: &'r mut Vec<Segment>,
    ) -> &'r [Segment] {
        let steps = self.spare_steps + STEPS_PER_USE * uses.len();
        self.spare_steps = self.spare_steps.min(self.search(body, value, uses, steps, range));
        range
    }

    /// Fills `range`, following at most `steps` edges, and returns how many steps are left.
    fn search(
        &mut self,
        body: &Body,
        value: Value,
        uses: &[FarUse],
        mut steps: usize,
        range: &mut Vec<Segment>,
    ) -> usize {
        let (home, own) = self.homes[value.index()];
        range.clear();
        range.push(own);
        self.searches += 1;
        self.queue.clear();
        let Self { flow, searches, ref mut spans, ref mut queue, ref mut live_out, .. } = *self;
        let reach = |block: Block, span: &mut Span, queue: &mut Vec<Block>| {
            if block != home && std::mem::replace(&mut span.seen_by, searches) != searches {
                queue.push(block);
            }
        };
        for far in uses {
            let span = &mut spans[far.block];
            range.push(Segment { start: span.start.max(own.start), end: far.point + 1, ..own });
            reach(far.block, span, queue);
        }

        let (cfg, line) = (flow.cfg(), flow.dominators().preorder());
        let mut done = 0;
        while let Some(edges) = queue.get(done).map(|&block| cfg.incoming(block))
            && let Some(left) = steps.checked_sub(edges.len())
        {
            (steps, done) = (left, done + 1);
            for edge in edges {
                let span = &mut spans[edge.from];
                live_out.insert(span.position as usize);
                reach(edge.from, span, queue);
            }
        }
        live_out.drain(|run| {
            let (first, last) = (spans[line[run.start]], spans[line[run.end - 1]]);
            range.push(Segment { start: first.start.max(own.start), end: last.end, ..own });
        });

        let unsearched = self.queue[done..].iter().map(|&block| self.spans[block].start);
        if let Some(last) = unsearched.max() {
            let mut rest = Segment { end: self.bound(own.start, last), ..own };
            let mut gaps = self.gaps(body, value, uses, rest.end);
            gaps.sort_unstable_by_key(|gap| gap.start);
            for gap in gaps {
                if rest.start < gap.start {
                    range.push(Segment { end: gap.start, ..rest });
                }
                rest.start = rest.start.max(gap.end);
            }
            if rest.start < rest.end {
                range.push(rest);
            }
        }

        // Most are in order already, which a stable sort gains by.
        range.sort_by_key(|segment| segment.start);
        range.dedup_by(|next, kept| {
            let touches = next.start <= kept.end;
            if touches {
                kept.end = kept.end.max(next.end);
            }
            touches
        });
        steps
    }

    /// Blocks before `end` out of which `value` is not live, though its search was cut short. They
    /// are looked for after the definitions of its [rivals](Self::rivals).
    fn gaps(&mut self, body: &Body, value: Value, uses: &[FarUse], end: Point) -> Vec<Stretch> {
        let (home, own) = self.homes[value.index()];
        let mut steps = STEPS_PER_USE * uses.len();
        let mut gaps = Vec::new();
        for start in self.rivals(body, uses) {
            let mut reached = vec![start];
            let mut done = 0;
            let mut is_dead = (own.start..end).contains(&self.spans[start].start);
            while is_dead && let Some(&block) = reached.get(done) {
                done += 1;
                for next in body.blocks[block].term.successors() {
                    let span = &mut self.spans[next];
                    if steps == 0 || span.seen_by == self.searches {
                        is_dead = false;
                        break;
                    }
                    steps -= 1;
                    if next != home
                        && (own.start..end).contains(&span.start)
                        && std::mem::replace(&mut span.dead_in, self.searches) != self.searches
                    {
                        reached.push(next);
                    }
                }
            }
            if is_dead {
                gaps.extend(reached.iter().map(|&it| self.spans[it].start..self.spans[it].end));
            } else {
                reached[1..].iter().for_each(|&block| self.spans[block].dead_in = 0);
            }
        }
        gaps
    }

    /// The blocks that define the parameters which `uses` pass a value to, and their other arguments.
    fn rivals(&self, body: &Body, uses: &[FarUse]) -> Vec<Block> {
        let mut params: Vec<(Block, u32)> = uses.iter().filter_map(|far| far.passed_to).collect();
        params.sort_unstable();
        params.dedup();
        let mut blocks = Vec::new();
        for (join, at) in params {
            blocks.push(join);
            for edge in self.flow.cfg().incoming(join).iter().take(STEPS_PER_USE) {
                let args = &edge.edge(body).args;
                blocks.push(self.home(args[at as usize]));
            }
        }
        // Later ones first, since the searches from the others end there.
        blocks.sort_unstable_by_key(|&block| Reverse(self.spans[block].start));
        blocks.dedup();
        blocks
    }

    /// A point from which on nothing leads back to `end` or before, except through `definition`.
    fn bound(&self, definition: Point, mut end: Point) -> Point {
        let is_later = |cycle: Cycle| self.cycles[cycle].start > definition;
        loop {
            let started = self.cycles.as_values_slice().partition_point(|it| it.start <= end);
            let last = started.checked_sub(1).map(Cycle::new).filter(|&it| is_later(it));
            match last.map(|last| self.cycles[self.nesting.climb_while(last, is_later)].end) {
                Some(further) if further > end => end = further,
                _ => return end,
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::ir::{Edge, Exit, Pos, Terminator, Type};

    /// A random graph in which each block defines a value, and passes it on.
    fn random_body(rng: &mut fastrand::Rng) -> Body {
        let mut body = Body::default();
        let blocks: Vec<Block> = (0..rng.usize(2..24)).map(|_| body.add_block(None)).collect();
        for (at, &block) in blocks.iter().enumerate() {
            let value = body.add_value(Type::I64, None);
            body.blocks[block].params.push(value);
            let near = at.saturating_sub(4).max(1)..blocks.len().min(at + 5);
            let edges =
                (0..rng.usize(1..3)).map(|_| Edge::new(blocks[rng.usize(near.clone())], &[value]));
            let edges: Vec<Edge> = edges.collect();
            body.blocks[block].term = Terminator::new(Exit::Switch, &[], edges, Pos::default());
        }
        body
    }

    #[test]
    fn a_search_that_is_cut_short_still_covers_the_exact_range() {
        let mut rng = fastrand::Rng::with_seed(1);
        let mut inexact = 0;
        for _ in 0..300 {
            let body = random_body(&mut rng);
            let flow = ControlFlow::of(&body);
            let mut ranges = Ranges::compute(&body, &flow);
            for &home in flow.cfg().order() {
                for &block in &flow.dominators().subtree(home)[1..] {
                    let value = body.blocks[home].params[0];
                    let other = flow.cfg().order()[rng.usize(..flow.cfg().order().len())];
                    let uses = [FarUse {
                        value,
                        point: ranges.way_out(block),
                        block,
                        passed_to: Some((other, 0)),
                    }];
                    let [exact, rough] = [1000, rng.usize(..6)].map(|steps| {
                        let mut range = Vec::new();
                        ranges.search(&body, value, &uses, steps, &mut range);
                        range
                    });
                    let covered =
                        |a: &Segment| rough.iter().any(|b| b.start <= a.start && a.end <= b.end);
                    assert!(exact.iter().all(covered), "{exact:?} in {rough:?}");
                    inexact += usize::from(exact != rough);
                }
            }
        }
        assert!(inexact > 100);
    }
}
