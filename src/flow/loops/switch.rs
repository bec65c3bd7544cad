//! Turning branches that compare one value with constants into one `switch`.
//!
//! The blocks form a tree. Its outcome can change only next to one of the constants, or where the
//! signed or the unsigned numbers wrap. So it is run on each number from its least constant to its
//! greatest, which gives the cases, and on those few others, which must all lead to one place.

use cranelift_entity::EntitySet;
use rustc_hash::FxHashSet;

use super::predict::{Fact, Known, Path};
use crate::analysis::Cfg;
use crate::flow::Context;
use crate::ir::{Block, Body, Bounds, Const, Edge, Exit, Op, Order, Prim, Type, Value};

/// How many instructions may lead to one condition.
const LONGEST_CONDITION: usize = 7;

/// A block whose branch depends on comparisons of `subject` with `constants` alone.
struct Test {
    subject: Value,
    constants: Vec<i64>,
    only_equalities: bool,
    /// How many of the block's instructions compute the condition.
    size: usize,
}

struct Table {
    /// The blocks that it replaces, each after the one that leads to it.
    tree: Vec<Block>,
    subject: Value,
    /// The number that takes the first edge.
    first: i64,
    edges: Vec<Edge>,
}

/// Replaces each such tree that is large and dense enough.
pub(crate) fn form_switches(body: &mut Body, cx: Context<'_>) -> bool {
    if !cx.module.target.switch || body.blocks.len() <= cx.budgets.loops.switch_tests {
        return false;
    }
    let flow = cx.flow.of(body);
    let known = Known::new(body, cx);
    let mut taken = EntitySet::new();
    let mut tables = Vec::new();
    for &root in flow.cfg().order() {
        let find = |only_equalities: bool| table(&known, flow.cfg(), root, only_equalities);
        if !taken.contains(root)
            && let Some(table) = find(false).or_else(|| find(true))
        {
            taken.extend(table.tree.iter().copied());
            tables.push(table);
        }
    }
    let changed = !tables.is_empty();
    tables.into_iter().for_each(|table| table.apply(body));
    changed
}

fn number(constant: Const) -> Option<i64> {
    if let Const::Char(it) = constant { Some(it as i64) } else { constant.as_int() }
}

fn test(body: &Body, block: Block) -> Option<Test> {
    let data = &body.blocks[block];
    if data.term.exit != Exit::Branch {
        return None;
    }
    let (mut subject, mut constants, mut only_equalities) = (None, Vec::new(), true);
    let (mut pending, mut seen) = (vec![data.term.args[0]], Vec::new());
    while let Some(value) = pending.pop() {
        if seen.contains(&value) {
            continue;
        }
        seen.push(value);
        let inst = data.insts.iter().rfind(|inst| inst.results[..] == [value])?;
        match (inst.op, &inst.args[..]) {
            _ if seen.len() > LONGEST_CONDITION => return None,
            (Op::Prim(Prim::Not | Prim::And | Prim::Or), args) => pending.extend(args),
            (Op::Prim(prim), &[a, b]) if Order::of(prim, true).is_some() => {
                let (tested, other) = if body.as_const(a).is_some() { (b, a) } else { (a, b) };
                constants.push(number(body.as_const(other)?)?);
                only_equalities &= matches!(prim, Prim::Eq | Prim::Ne);
                if *subject.get_or_insert(tested) != tested || body.as_const(tested).is_some() {
                    return None;
                }
            }
            _ => return None,
        }
    }
    Some(Test { subject: subject?, constants, only_equalities, size: seen.len() })
}

fn table(known: &Known<'_>, cfg: &Cfg, root: Block, only_equalities: bool) -> Option<Table> {
    let (body, budgets) = (known.body, &known.cx.budgets.loops);
    let subject = test(body, root)?.subject;
    let (mut tree, mut pending) = (Vec::new(), vec![root]);
    let (mut least, mut greatest, mut comparisons) = (i64::MAX, i64::MIN, 0);
    while let Some(block) = pending.pop() {
        let data = &body.blocks[block];
        let is_inner = || cfg.incoming(block).len() == 1 && data.params.is_empty();
        let Some(test) = test(body, block) else { continue };
        let low = test.constants.iter().fold(least, |a, &b| a.min(b));
        let high = test.constants.iter().fold(greatest, |a, &b| a.max(b));
        let fits = tree.is_empty() || block != root && is_inner() && test.size == data.insts.len();
        if fits
            && test.subject == subject
            && (test.only_equalities || !only_equalities)
            && high.abs_diff(low) < budgets.switch_cases as u64
            && tree.len() < budgets.switch_cases
        {
            (least, greatest) = (low, high);
            comparisons += test.constants.len();
            tree.push(block);
            pending.extend(data.term.successors());
        }
    }
    let most_cases = (comparisons * budgets.cases_per_test) as u64;
    if comparisons < budgets.switch_tests || greatest.abs_diff(least) >= most_cases {
        return None;
    }

    // A few more cases spare the subtraction.
    let first = if (0..=budgets.cases_per_test as i64).contains(&least) { 0 } else { least };
    let (members, all) = (tree.iter().copied().collect(), Bounds::of_type(body.ty(subject)));
    let outcome = |number: i64| outcome(known, root, &members, subject, number);
    let near = [first.checked_sub(1), greatest.checked_add(1)].into_iter().flatten();
    let mut outside = near
        .chain([all.lowest(), -1, 0, all.highest()])
        .filter(|&it| all.contains(it) && !(first..=greatest).contains(&it))
        .map(outcome);
    let default = outside.next()??;
    if !outside.all(|it| it == Some(default)) {
        return None;
    }
    let edges = (first..=greatest).map(outcome).chain([Some(default)]);
    let edges = edges.map(|it| it.cloned()).collect::<Option<_>>()?;
    Some(Table { tree, subject, first, edges })
}

/// The edge by which `tree` is left if `subject` is `number`.
fn outcome<'a>(
    known: &Known<'a>,
    root: Block,
    tree: &FxHashSet<Block>,
    subject: Value,
    number: i64,
) -> Option<&'a Edge> {
    let constant = match known.body.ty(subject) {
        Type::Char => Const::Char(char::from_u32(number.try_into().ok()?)?),
        ty => Const::int(ty, number)?,
    };
    let (mut path, mut from) = (Path::new(known), root);
    path.set(subject, Some(Fact::Is(constant)));
    loop {
        let data = &known.body.blocks[from];
        for inst in data.insts.iter().filter(|inst| !inst.results.contains(&subject)) {
            path.step(inst);
        }
        let edge = &data.term.edges[path.choice(&data.term)?];
        if edge.target == root || !tree.contains(&edge.target) {
            return Some(edge);
        }
        from = edge.target;
    }
}

impl Table {
    fn apply(self, body: &mut Body) {
        let (root, mut selector) = (self.tree[0], self.subject);
        let pos = body.blocks[root].term.pos;
        // Other code may read a condition too. The rest are dead now.
        for &inner in &self.tree[1..] {
            let insts = std::mem::take(&mut body.blocks[inner]).insts;
            body.blocks[root].insts.extend(insts);
        }
        let mut code = body.append_to(root, pos);
        if code.body.ty(selector) == Type::Char {
            selector = code.compute(Prim::CharToInt, &[selector], Type::I64);
        }
        let ty = code.body.ty(selector);
        if let Some(first) = Const::int(ty, self.first).filter(|_| self.first != 0) {
            let first = code.body.constant(ty, first);
            selector = code.compute(Prim::Sub, &[selector, first], ty);
        }
        code.end(Exit::Switch, &[selector], self.edges);
    }
}
