//! Which value an offset is measured from.
//!
//! Rules measure `x + 1 + 1` and `p + 1 + 1` from `x` and `p`, which is what lets equal addresses
//! meet. But if the step between is still computed, that has a price. Without immediate operands
//! each new offset is one more `const`. And reading a loop variable after its next value exists
//! costs a copy per iteration. So each such instruction picks again among the values at hand that
//! differ from its operand by a constant. No instruction is added, removed or moved.

use std::ops::Range;

use cranelift_entity::{EntityRef, EntitySet};
use rustc_hash::{FxHashMap, FxHashSet};

use crate::analysis::Dominators;
use crate::flow::Context;
use crate::ir::{Block, BlockData, Body, Const, Inst, Op, Prim, Target, Type, Value};

const ADD: Op = Op::Prim(Prim::Add);
const SUB: Op = Op::Prim(Prim::Sub);

/// Lets the constant offsets of an SSA body start from the values that make them cheapest.
pub(crate) fn rebase_offsets(body: &mut Body, cx: Context<'_>) {
    let module = cx.module;
    let may_gain =
        !module.target.immediates || body.blocks.values().any(|block| !block.params.is_empty());
    if !may_gain || body.insts().filter_map(|inst| with_constant(body, inst)).nth(1).is_none() {
        return;
    }
    let flow = cx.flow.of(body);
    let dominators = flow.dominators();
    let Survey { sites, ways, kept_alive, .. } = Survey::of(body, &module.target, dominators);
    let mut constants =
        Constants { dominators, users: Default::default(), used_in: Default::default() };
    if !module.target.immediates && !sites.is_empty() {
        constants.count(body, &sites, &ways);
    }
    let mut sites = sites.iter().peekable();
    for &block in dominators.preorder() {
        if !module.target.immediates {
            let own = sites.clone().take_while(|site| site.block == block);
            fixed_constants(body, block, own).for_each(|constant| constants.note(constant, block));
        }
        while let Some(site) = sites.next_if(|site| site.block == block) {
            let ways = &ways[site.ways.clone()];
            let merit = |way: &&Way| {
                (
                    !way.is_stale || kept_alive.contains(way.base),
                    constants.merit(way.constant, block),
                )
            };
            // Of equals the last wins, and that should be the way that the instruction has now.
            let Some(&Way { op, base, constant, .. }) = ways.iter().rev().max_by_key(merit) else {
                continue;
            };
            if !module.target.immediates {
                constants.note(constant, block);
            }
            if base != ways[0].base {
                let constant = body.constant(constant.scalar_type().unwrap_or(Type::I64), constant);
                let inst = &mut body.blocks[block].insts[site.at];
                (inst.op, inst.args) = (op, [base, constant][..].into());
            }
        }
    }
}

/// The variable and the integer of `x + c`, `x - c`, `p + c`, `x == c` or `x != c`.
fn with_constant(body: &Body, inst: &Inst) -> Option<(Value, Const)> {
    let (ADD | SUB | Op::PtrAdd | Op::Prim(Prim::Eq | Prim::Ne), &[a, b]) =
        (inst.op, &inst.args[..])
    else {
        return None;
    };
    let found = match (body.as_const(a), body.as_const(b)) {
        (None, Some(constant)) => (a, constant),
        (Some(constant), None) if inst.op.is_commutative() => (b, constant),
        _ => return None,
    };
    found.1.as_int().map(|_| found)
}

/// One way to write an instruction: `op base, constant`.
#[derive(Clone, Copy)]
struct Way {
    op: Op,
    base: Value,
    constant: Const,
    /// The base is a loop variable whose next value exists already.
    is_stale: bool,
}

/// An instruction that can be written in several ways, of which the first is the present one.
struct Site {
    block: Block,
    at: usize,
    ways: Range<usize>,
}

/// A value that is `offset` away from the root of its family.
#[derive(Clone, Copy)]
struct Member {
    value: Value,
    offset: i64,
    home: Block,
}

#[derive(Default)]
struct Survey {
    /// The root of each value's family, and its offset from there.
    places: Vec<(Value, i64)>,
    /// The values that edges pass, and each loop variable with what a back edge passes to it.
    passed: EntitySet<Value>,
    passings: FxHashSet<(Value, Value)>,
    /// For each root, the member defined last, the last one that becomes its next value, and the
    /// last one at each offset. They are of use only where they dominate.
    latest: FxHashMap<Value, Member>,
    next: FxHashMap<Value, Member>,
    at_offset: FxHashMap<(Value, i64), Member>,
    /// The loop variables that something else reads after their next value exists.
    kept_alive: EntitySet<Value>,
    sites: Vec<Site>,
    ways: Vec<Way>,
}

impl Survey {
    fn of(body: &Body, target: &Target, tree: &Dominators) -> Self {
        let places = body.values.keys().map(|value| (value, 0)).collect();
        let mut survey = Self { places, ..Self::default() };
        for &block in tree.preorder() {
            for edge in &body.blocks[block].term.edges {
                survey.passed.extend(edge.args.iter().copied());
                if tree.dominates(edge.target, block) {
                    let params = body.blocks[edge.target].params.iter().copied();
                    survey.passings.extend(params.zip(edge.args.iter().copied()));
                }
            }
        }
        for &block in tree.preorder() {
            let BlockData { insts, term, .. } = &body.blocks[block];
            (0..insts.len()).for_each(|at| survey.visit(body, target, tree, block, at));
            term.uses().for_each(|value| survey.read(tree, value, block));
        }
        survey
    }

    fn read(&mut self, tree: &Dominators, value: Value, block: Block) {
        if self.next.get(&value).is_some_and(|next| tree.dominates(next.home, block)) {
            self.kept_alive.insert(value);
        }
    }

    fn visit(&mut self, body: &Body, target: &Target, tree: &Dominators, block: Block, at: usize) {
        let inst = &body.blocks[block].insts[at];
        let Some((base, constant)) = with_constant(body, inst) else {
            return inst.args.iter().for_each(|&arg| self.read(tree, arg, block));
        };
        let (root, from) = self.places[base.index()];
        let step = constant.as_int().unwrap_or_default();
        let is_step = matches!(inst.op, ADD | SUB | Op::PtrAdd);
        // For a comparison, the value of the root at which it holds.
        let offset = match inst.op {
            ADD | Op::PtrAdd => from.wrapping_add(step),
            SUB => from.wrapping_sub(step),
            _ => step.wrapping_sub(from),
        };
        let at_hand =
            |member: Option<&Member>| member.copied().filter(|m| tree.dominates(m.home, block));
        let next = at_hand(self.next.get(&root));
        let mut others = [next, None, None, None];
        if !target.immediates {
            let near = |by: i64| {
                if is_step { self.at_offset.get(&(root, offset.wrapping_add(by))) } else { None }
            };
            // A value that an edge passes should not outlive that edge.
            let harmless =
                |member: &Member| member.home == block || !self.passed.contains(member.value);
            let found = [near(-1), near(1), self.latest.get(&root)];
            others[1..].copy_from_slice(&found.map(|member| at_hand(member).filter(harmless)));
        }

        let first = self.ways.len();
        self.ways.push(Way {
            op: inst.op,
            base,
            constant,
            is_stale: base == root && next.is_some(),
        });
        for other in others.into_iter().flatten().filter(|other| other.value != base) {
            let distance = offset.wrapping_sub(other.offset);
            let forms: &[(Op, i64)] = match inst.op {
                ADD | SUB if distance < 0 => &[(SUB, distance.wrapping_neg()), (ADD, distance)],
                ADD | SUB => &[(ADD, distance), (SUB, distance.wrapping_neg())],
                Op::PtrAdd => &[(Op::PtrAdd, distance)],
                op => &[(op, offset.wrapping_add(other.offset))],
            };
            for &(op, number) in forms {
                let constant = constant.scalar_type().and_then(|ty| Const::int(ty, number));
                let is_known = |way: &Way| (way.op, way.base) == (op, other.value);
                if let Some(constant) = constant.filter(|&c| target.may_create(c))
                    && target.has_op(op, body.ty(base))
                    && !self.ways[first..].iter().any(is_known)
                {
                    self.ways.push(Way { op, base: other.value, constant, is_stale: false });
                }
            }
        }
        match self.ways.len() - first {
            1 => self.ways.truncate(first),
            count => self.sites.push(Site { block, at, ways: first..first + count }),
        }

        if let (true, &[value]) = (is_step, &inst.results[..]) {
            let member = Member { value, offset, home: block };
            self.places[value.index()] = (root, offset);
            if self.passings.contains(&(root, value)) {
                self.next.insert(root, member);
            }
            if !target.immediates {
                self.latest.insert(root, member);
                self.at_offset.insert((root, offset), member);
            }
        }
    }
}

/// The constant operands in `block` of all but `sites`.
fn fixed_constants<'a>(
    body: &Body,
    block: Block,
    sites: impl Iterator<Item = &'a Site>,
) -> impl Iterator<Item = Const> {
    let BlockData { insts, term, .. } = &body.blocks[block];
    let mut sites = sites.peekable();
    let fixed = insts
        .iter()
        .enumerate()
        .filter(move |&(at, _)| sites.next_if(|site| site.at == at).is_none());
    fixed.flat_map(|(_, inst)| &inst.args).chain(&term.args).filter_map(|&arg| body.as_const(arg))
}

/// How likely each constant is to be in a variable anyway.
struct Constants<'a> {
    dominators: &'a Dominators,
    /// How many instructions do or could use it.
    users: FxHashMap<Const, u32>,
    /// The highest block on the way to the current one that is known to use it.
    used_in: FxHashMap<Const, Block>,
}

impl Constants<'_> {
    fn count(&mut self, body: &Body, sites: &[Site], ways: &[Way]) {
        let present =
            body.insts().flat_map(|inst| &inst.args).filter_map(|&arg| body.as_const(arg));
        let possible = sites.iter().flat_map(|site| &ways[site.ways.clone()][1..]);
        for constant in present.chain(possible.map(|way| way.constant)) {
            *self.users.entry(constant).or_default() += 1;
        }
    }

    fn is_at_hand(&self, constant: Const, block: Block) -> bool {
        self.used_in.get(&constant).is_some_and(|&above| self.dominators.dominates(above, block))
    }

    fn note(&mut self, constant: Const, block: Block) {
        if !self.is_at_hand(constant, block) {
            self.used_in.insert(constant, block);
        }
    }

    fn merit(&self, constant: Const, block: Block) -> u32 {
        if self.is_at_hand(constant, block) {
            return u32::MAX;
        }
        self.users.get(&constant).copied().unwrap_or(0)
    }
}
