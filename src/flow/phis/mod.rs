//! Phi placement: from mutable locals to pruned SSA, after Cytron et al., "Efficiently Computing
//! Static Single Assignment Form and the Control Dependence Graph".
//!
//! Only *broken* variables are touched: those with several assignments, or with one that does not
//! dominate every use. Liveness per variable would cost variables times blocks, so two cheap tests
//! rule out most dead phis before they are placed, and a sweep removes the rest. Where the tests
//! leave very many, the variables with short ranges are followed after all.

mod flatten;
mod frontiers;
mod funnel;

use cranelift_entity::packed_option::PackedOption;
use cranelift_entity::{EntityRef, PrimaryMap, SecondaryMap, entity_impl};
use smallvec::SmallVec;

use self::flatten::flatten;
use self::frontiers::{Frontiers, earliest_reachable, frontiers};
use self::funnel::funnel_crowded_joins;
use super::clean::{remove_trivial_params_if, remove_unreachable_blocks, sweep};
use crate::analysis::{Cfg, ControlFlow, Dominators, FlowCache, Liveness};
use crate::budgets::linear::{PHIS, UNCHECKED_PHIS};
use crate::ir::{Block, Body, Const, Form, Terminator, Value, side_table};

/// Puts `body` in SSA form, unless it says that it is already.
///
/// This is also how a pass repairs SSA: it assigns a value in several places, sets the form to
/// [`Form::Locals`] and calls this. A value that is assigned once keeps its id, and new versions
/// keep the name and type of their variable. A path that assigns nothing gives [`Const::Undef`].
/// Unreachable blocks go, and so do parameters that are dead or always receive one value. A join
/// with very many edges and phis gets a tree of empty blocks before it, in which the edges meet.
pub fn place_phis(body: &mut Body) {
    place_within(body, usize::MAX);
}

/// Does the same unless the phis would be out of all proportion to the body, as in a deep nest of
/// loops with a variable for each level. Returns whether it did. If not, the body does what it did.
pub(crate) fn try_place_phis(body: &mut Body) -> bool {
    body.form == Form::Ssa || place_within(body, PHIS.of(body.size()))
}

/// Puts `body` in SSA form in order to analyse it, whatever that does to the quality of its code.
pub(crate) fn place_phis_to_read(body: &mut Body) {
    if !try_place_phis(body) {
        flatten(body);
        place_phis(body);
    }
}

fn place_within(body: &mut Body, most: usize) -> bool {
    if body.form == Form::Ssa || body.blocks.is_empty() {
        body.form = Form::Ssa;
        return true;
    }
    let mut flow = remove_unreachable_blocks(body, &FlowCache::default());
    if !flow.cfg().incoming(body.entry()).is_empty() {
        // The arguments need an edge to arrive on.
        let (entry, old) = (body.entry(), body.add_entry());
        let jump = Terminator::jump(old, body.blocks[old].term.pos);
        body.blocks[entry].term = Terminator { implicit: true, ..jump };
        flow = ControlFlow::of(body).into();
    }
    let mut broken = Broken::find(body, flow.dominators());
    if !broken.variables.is_empty() {
        let Some(mut phis) = broken.phis(body, &flow, most) else { return false };
        if funnel_crowded_joins(body, &flow, &phis) {
            flow = ControlFlow::of(body).into();
            broken = Broken::find(body, flow.dominators());
            let Some(spread) = broken.phis(body, &flow, most) else { return false };
            phis = spread;
        }
        let added = add_params(body, flow.cfg(), phis);
        broken.rename(body, flow.dominators(), &added);
    }
    body.form = Form::Ssa;
    let cfg = flow.cfg();
    if body.blocks.values().any(|block| !block.params.is_empty()) {
        sweep(body, cfg, |_, _| true);
        remove_trivial_params_if(body, cfg, |param, value| param == value);
    }
    true
}

#[derive(Clone, Copy, PartialEq, Eq)]
struct Variable(u32);
entity_impl!(Variable);

struct VariableData {
    value: Value,
    /// The blocks that assign it, in dominator preorder.
    assigned_in: SmallVec<[Block; 4]>,
    /// The first and last block, in dominator preorder, that reads it before assigning it.
    exposed: Option<(Block, Block)>,
    /// The version that reaches the point being renamed.
    current: PackedOption<Value>,
    /// Some assignment has kept the id of `value`.
    id_taken: bool,
}

#[derive(Clone, Copy)]
enum Access {
    Read,
    Write,
}

/// Visits every read and assignment, each after those that dominate it.
#[inline]
fn for_each_access(
    body: &Body,
    dominators: &Dominators,
    mut visit: impl FnMut(Access, Value, Block),
) {
    body.params.iter().for_each(|&param| visit(Access::Write, param, body.entry()));
    for &block in dominators.preorder() {
        let data = &body.blocks[block];
        data.params.iter().for_each(|&param| visit(Access::Write, param, block));
        for inst in &data.insts {
            inst.args.iter().for_each(|&arg| visit(Access::Read, arg, block));
            inst.results.iter().for_each(|&result| visit(Access::Write, result, block));
        }
        data.term.uses().for_each(|arg| visit(Access::Read, arg, block));
    }
}

/// Variables, each with a join.
type Phis = Vec<(Value, Block)>;

/// How many parameters each block gained.
type Added = SecondaryMap<Block, u32>;

/// Makes each variable a parameter of its join, and passes it to itself there.
fn add_params(body: &mut Body, cfg: &Cfg, phis: Phis) -> Added {
    let mut added = body.block_table();
    for (value, join) in phis {
        added[join] += 1;
        body.blocks[join].params.push(value);
        for edge in cfg.incoming(join) {
            edge.edge_mut(body).args.push(value);
        }
    }
    added
}

/// The variables that are not in SSA form.
struct Broken {
    index: Vec<PackedOption<Variable>>,
    variables: PrimaryMap<Variable, VariableData>,
    undo: Vec<Shadowed>,
}

impl Broken {
    fn find(body: &Body, dominators: &Dominators) -> Self {
        let mut index: Vec<PackedOption<Variable>> = vec![None.into(); body.values.len()];
        let mut variables: PrimaryMap<Variable, VariableData> = PrimaryMap::new();
        let mut home = vec![None.into(); body.values.len()];
        for_each_access(body, dominators, |access, value, block| {
            let home: &mut PackedOption<Block> = &mut home[value.index()];
            let fine = match (access, home.expand()) {
                (Access::Write, _) => std::mem::replace(home, block.into()).is_none(),
                (Access::Read, Some(home)) => home == block || dominators.dominates(home, block),
                (Access::Read, None) => body.as_const(value).is_some(),
            };
            if !fine && index[value.index()].is_none() {
                let data = VariableData {
                    value,
                    assigned_in: SmallVec::new(),
                    exposed: None,
                    current: None.into(),
                    id_taken: false,
                };
                index[value.index()] = variables.push(data).into();
            }
        });
        Self { index, variables, undo: Vec::new() }
    }

    /// Notes where each variable is assigned and where it is read from another block.
    fn survey(&mut self, body: &Body, dominators: &Dominators) {
        for_each_access(body, dominators, |access, value, block| {
            let Some(variable) = self.index[value.index()].expand() else { return };
            let data = &mut self.variables[variable];
            match access {
                _ if data.assigned_in.last() == Some(&block) => {}
                Access::Write => data.assigned_in.push(block),
                Access::Read => data.exposed.get_or_insert((block, block)).1 = block,
            }
        });
    }

    /// Each variable with each join where it may need a phi, if there are at `most` so many.
    fn phis(&mut self, body: &Body, flow: &ControlFlow, most: usize) -> Option<Phis> {
        let cfg = flow.cfg();
        if cfg.order().iter().all(|&block| cfg.incoming(block).len() < 2) {
            return Some(Vec::new());
        }
        self.survey(body, flow.dominators());
        let Some(frontiers) = frontiers(cfg, flow.dominators()) else {
            return self.live_joins(body, cfg, most);
        };
        let unchecked = UNCHECKED_PHIS.of(body.size()).min(most);
        self.iterated_frontiers(flow, &frontiers, unchecked, |_, _| true).or_else(|| {
            let liveness = self.liveness(body, cfg, unchecked);
            self.iterated_frontiers(flow, &frontiers, most, |value, join| {
                liveness.is_unknown(value) || liveness.is_live_in(join, value)
            })
        })
    }

    /// The liveness of the variables, in about the time that so many `phis` would take.
    fn liveness(&self, body: &Body, cfg: &Cfg, phis: usize) -> Liveness {
        // A variable is live on several edges for each join.
        let edges = phis.saturating_mul(4);
        Liveness::compute_within(body, cfg, |it| self.index[it.index()].is_some(), edges)
    }

    /// The iterated dominance frontier of each variable, less most joins where it is dead, and
    /// those where it is not `wanted`.
    fn iterated_frontiers(
        &self,
        flow: &ControlFlow,
        frontiers: &Frontiers,
        most: usize,
        wanted: impl Fn(Value, Block) -> bool,
    ) -> Option<Phis> {
        let (cfg, dominators) = (flow.cfg(), flow.dominators());
        let earliest = earliest_reachable(cfg, dominators);
        let mut seen: SecondaryMap<Block, PackedOption<Variable>> = side_table(cfg.order().len());
        let (mut phis, mut pending): (Phis, Vec<Block>) = Default::default();
        for (variable, data) in &self.variables {
            let Some((first, last)) = data.exposed else { continue };
            let above = |a: Block, b: Block| a != b && dominators.dominates(a, b);
            // An assignment that dominates every read hides whatever happens outside its subtree.
            let root =
                data.assigned_in.iter().rfind(|&&root| above(root, first) && above(root, last));
            let may_be_live = |join: Block| {
                earliest[dominators.position(join) as usize] <= dominators.position(last)
                    && root.is_none_or(|&root| above(root, join))
                    && wanted(data.value, join)
            };
            pending.extend(&data.assigned_in);
            while let Some(block) = pending.pop() {
                for &join in &frontiers[block] {
                    if seen[join] == variable.into() || !may_be_live(join) {
                        continue;
                    }
                    seen[join] = variable.into();
                    pending.push(join);
                    phis.push((data.value, join));
                }
            }
            if phis.len() > most {
                return None;
            }
        }
        Some(phis)
    }

    /// Every join where a variable is live, which needs no frontiers. Many of these are trivial.
    fn live_joins(&self, body: &Body, cfg: &Cfg, most: usize) -> Option<Phis> {
        let variable = |value: Value| self.index[value.index()].expand();
        let liveness = self.liveness(body, cfg, most);
        if !liveness.is_exact() {
            return None;
        }
        let mut phis = Vec::new();
        for &join in cfg.order().iter().filter(|&&block| cfg.incoming(block).len() > 1) {
            phis.extend(liveness.live_in(join).iter().map(|&value| (value, join)));
        }
        phis.sort_by_key(|&(value, _)| variable(value).map(Variable::index));
        Some(phis)
    }

    /// Gives each assignment a version of its own, and each read the version that reaches it.
    fn rename(&mut self, body: &mut Body, dominators: &Dominators, added: &Added) {
        let mut blocks = std::mem::take(&mut body.blocks);
        for at in 0..body.params.len() {
            body.params[at] = self.assign(body, body.params[at], false, body.entry());
        }
        for &block in dominators.preorder() {
            while let Some(old) = self.undo.pop_if(|old| !dominators.dominates(old.block, block)) {
                self.variables[old.variable].current = old.version;
            }
            let data = &mut blocks[block];
            let own = data.params.len() - added[block] as usize;
            // New phis first: a parameter that was there before assigns over them.
            for at in (own..data.params.len()).chain(0..own) {
                data.params[at] = self.assign(body, data.params[at], at >= own, block);
            }
            for inst in &mut data.insts {
                inst.args.iter_mut().for_each(|arg| self.read(body, arg));
                for result in &mut inst.results {
                    *result = self.assign(body, *result, false, block);
                }
            }
            data.term.uses_mut().for_each(|arg| self.read(body, arg));
        }
        body.blocks = blocks;
    }

    #[inline]
    fn read(&self, body: &mut Body, value: &mut Value) {
        if let Some(variable) = self.index[value.index()].expand() {
            let current = self.variables[variable].current.expand();
            *value = current.unwrap_or_else(|| body.constant(body.ty(*value), Const::Undef));
        }
    }

    #[inline]
    fn assign(&mut self, body: &mut Body, value: Value, is_phi: bool, block: Block) -> Value {
        let Some(variable) = self.index[value.index()].expand() else { return value };
        let data = &mut self.variables[variable];
        let keeps_id = !is_phi && !std::mem::replace(&mut data.id_taken, true);
        let version = if keeps_id { value } else { body.import(body.values[value]) };
        self.undo.push(Shadowed { variable, version: data.current, block });
        data.current = version.into();
        version
    }
}

/// A version that comes back once the walk leaves the subtree of `block`.
struct Shadowed {
    variable: Variable,
    version: PackedOption<Value>,
    block: Block,
}
