//! Makes one branch of a test of a reference and the cast that follows it.
//!
//! Such a branch has the reference as its operand. If that passes, it takes its first edge, and
//! gives the reference to the parameter there, as `br_on_non_null` and `br_on_cast` do.

use cranelift_entity::SecondaryMap;
use wasmparser::AbstractHeapType;

use super::select::is_copy;
use super::token::Narrowing;
use crate::analysis::ControlFlow;
use crate::formats::wasm::origin::Origin;
use crate::ir::{Block, BlockData, Body, Const, Exit, Inst, Module, Op, Type, Value};

pub(super) type Narrowings = SecondaryMap<Block, Option<Narrowing>>;

/// The test that a block ends with.
#[derive(Clone, Copy)]
pub(super) struct Test {
    pub reference: Value,
    /// The type of a reference that passes, and the index of the edge that it takes.
    pub ty: Type,
    pub passed: usize,
    narrowing: Narrowing,
}

pub(super) struct Tests<'m> {
    module: &'m Module,
    origin: &'m Origin,
    reads: SecondaryMap<Value, u32>,
}

impl<'m> Tests<'m> {
    pub(super) fn new(module: &'m Module, origin: &'m Origin, body: &Body) -> Self {
        Self { module, origin, reads: body.use_counts() }
    }

    /// The test of `block`, if it could become part of the branch. Only a plain branch takes a hint.
    pub(super) fn of(&self, body: &Body, block: Block) -> Option<Test> {
        let BlockData { insts, term, .. } = &body.blocks[block];
        let Inst { op, args, results, .. } = insts.last()?;
        if term.exit != Exit::Branch
            || term.likely.is_some()
            || *results != term.args
            || self.reads[results[0]] != 1
            || !self.origin.features.typed_references
        {
            return None;
        }
        let types = &self.module.types;
        let any = Type::Ref(self.origin.types.abstract_type(AbstractHeapType::Any));
        let reference = *args.first().filter(|&&it| body.as_const(it).is_none())?;
        let non_null = body.ty(reference).non_null();
        let (ty, passed, narrowing) = match *op {
            Op::PtrEq if body.as_const(args[1]) == Some(Const::Null) => {
                (non_null, 1, Narrowing::NonNull)
            }
            Op::IsInstance(ty @ Type::NonNull(_)) if types.is_subtype(non_null, ty) => {
                (non_null, 0, Narrowing::NonNull)
            }
            Op::IsInstance(ty) if types.is_subtype(non_null, any) && types.is_subtype(ty, any) => {
                (ty, 0, Narrowing::Cast(ty))
            }
            _ => return None,
        };
        Some(Test { reference, ty, passed, narrowing })
    }

    /// Whether `inst` only gives the reference that passed `test` another name.
    fn renames(&self, body: &Body, inst: &Inst, test: Test) -> bool {
        let fits = |ty: Type| self.module.types.is_subtype(test.ty, ty);
        let keeps = is_copy(inst.op) || matches!(inst.op, Op::CheckedCast(to) if fits(to));
        keeps && inst.args[0] == test.reference && fits(body.ty(inst.results[0]))
    }

    /// The join that `arm` passes the reference to, if it does nothing else.
    fn join_after(&self, body: &Body, arm: Block, test: Test) -> Option<Block> {
        let BlockData { insts, term, .. } = &body.blocks[arm];
        let passed = match &insts[..] {
            [] => test.reference,
            [inst] if self.renames(body, inst, test) && self.reads[inst.results[0]] == 1 => {
                inst.results[0]
            }
            _ => return None,
        };
        let edge = term.edges.first().filter(|edge| edge.args[..] == [passed])?;
        let wanted = body.ty(body.blocks[edge.target].params[0]);
        if self.module.types.is_subtype(test.ty, wanted) { Some(edge.target) } else { None }
    }

    /// Takes the cast of the reference out of `arm`, and gives the variable that it assigned.
    fn take_cast(&self, body: &mut Body, arm: Block, test: Test) -> Option<Value> {
        let insts = &body.blocks[arm].insts;
        let at = insts.iter().position(|inst| mentions(inst, test.reference))?;
        let cast = &insts[at];
        if !self.renames(body, cast, test)
            || insts[..at].iter().any(|inst| mentions(inst, cast.results[0]))
        {
            return None;
        }
        Some(body.blocks[arm].insts.remove(at).results[0])
    }
}

fn mentions(inst: &Inst, variable: Value) -> bool {
    inst.args.contains(&variable) || inst.results.contains(&variable)
}

/// Fuses the tests whose reference goes to a join, and those that guard against a dead end.
pub(super) fn fuse_tests(
    tests: &Tests<'_>,
    body: &mut Body,
    flow: &ControlFlow,
    zeroed: &[Value],
) -> Narrowings {
    let cfg = flow.cfg();
    let found: Vec<(Block, Test)> =
        cfg.order().iter().filter_map(|&block| Some((block, tests.of(body, block)?))).collect();
    let is_confined = confined(body, flow, zeroed, &found);
    let mut narrowings = Narrowings::new();
    for (block, mut test) in found {
        let edges = &body.blocks[block].term.edges;
        let (mut arm, other) = (edges[test.passed].target, edges[1 - test.passed].target);
        if cfg.incoming(arm).len() > 1 {
            continue;
        }
        if let Some(join) = tests.join_after(body, arm, test) {
            arm = join;
        } else if cfg.incoming(other).len() > 1 || !body.blocks[other].term.edges.is_empty() {
            continue;
        } else if is_confined[block]
            && let Some(tested) = rename_tested(body, block, test)
        {
            body.blocks[arm].params = vec![std::mem::replace(&mut test.reference, tested)];
        } else if let Some(variable) = tests.take_cast(body, arm, test) {
            body.blocks[arm].params = vec![variable];
        } else {
            continue;
        }
        let BlockData { insts, term, .. } = &mut body.blocks[block];
        insts.pop();
        term.args[0] = test.reference;
        term.edges = [arm.into(), other.into()].into();
        narrowings[block] = Some(test.narrowing);
    }
    narrowings
}

/// For each block that tests a variable for null, whether that is assigned once, and otherwise read
/// only where it has passed.
fn confined(
    body: &Body,
    flow: &ControlFlow,
    zeroed: &[Value],
    tests: &[(Block, Test)],
) -> SecondaryMap<Block, bool> {
    // Each variable, with the blocks that test it and that it goes to if it passes.
    let mut guards: SecondaryMap<Value, Option<(Block, Block)>> = SecondaryMap::new();
    for &(block, test) in tests.iter().rev().filter(|(_, it)| it.narrowing == Narrowing::NonNull) {
        guards[test.reference] = Some((block, body.blocks[block].term.edges[test.passed].target));
    }
    // The assignments, the reads that the test does not guard, and those that it does.
    let mut counts: SecondaryMap<Block, [u32; 3]> = SecondaryMap::new();
    for &variable in body.params.iter().chain(zeroed) {
        guards[variable] = None;
    }
    for &block in flow.cfg().order() {
        for (tester, _) in body.blocks[block].defs().filter_map(|it| guards[it]) {
            counts[tester][0] += 1;
        }
        for (tester, arm) in body.blocks[block].uses().filter_map(|it| guards[it]) {
            counts[tester][1 + usize::from(flow.dominators().dominates(arm, block))] += 1;
        }
    }
    counts.iter().map(|(block, counts)| (block, matches!(counts, [1, 1, (1..)]))).collect()
}

/// Has the instruction before the test assign a new variable, and narrows the type of the old one.
fn rename_tested(body: &mut Body, block: Block, test: Test) -> Option<Value> {
    let at = body.blocks[block].insts.len().checked_sub(2)?;
    if body.blocks[block].insts[at].results[..] != [test.reference] {
        return None;
    }
    let tested = body.add_value(body.ty(test.reference), None);
    body.blocks[block].insts[at].results[0] = tested;
    body.values[test.reference].ty = test.ty;
    Some(tested)
}
