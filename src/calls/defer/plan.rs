//! Which allocations to defer: those that reach a join, and that some way out does not need.
//!
//! Only the latest object of a site can be deferred, so no older one may be live there. Once an
//! object may have escaped, its fields must not be touched again.

use cranelift_entity::SecondaryMap;
use rustc_hash::FxHashSet;

use crate::analysis::Liveness;
use crate::analysis::uses::{Point, Use, uses_of};
use crate::analysis::webs::Shape;
use crate::budgets::Room;
use crate::flow::Context;
use crate::ir::{Block, BlockData, Body, Const, Exit, Field, Inst, Module, Op, Type, Value};

/// One allocation, and all that happens to its object.
pub(super) struct Deferral {
    pub site: Point,
    pub shape: Shape,
    /// Those that may hold the object. The first is the result of the site.
    pub variables: Vec<Value>,
    /// The instructions that copy, cast, test, read or write it as their first operand.
    pub accesses: Vec<Point>,
    /// The other operations that use it, in order.
    pub escapes: Vec<Point>,
    /// A block before which none of the variables is assigned.
    pub start: Block,
}

/// Deferrals for `body` that share no variable and no instruction.
pub(super) fn deferrals(body: &Body, cx: Context<'_>) -> Vec<Deferral> {
    let has_phi = |data: &BlockData| data.params.iter().any(|&it| body.ty(it).referent().is_some());
    let sites = sites(body, cx);
    if sites.is_empty() || cx.is_cold() || !body.blocks.values().any(has_phi) {
        return Vec::new();
    }
    let uses = uses(body);
    let follow = |&(site, shape): &(Point, Shape)| follow(body, &uses, site, shape, cx);
    let mut found: Vec<(Deferral, Vec<Block>)> = sites.iter().filter_map(follow).collect();
    let mut visits = Room(body.blocks.len() * cx.budgets.defer.visits_per_block);
    found.retain(|(deferral, _)| pays(body, deferral, &mut visits));
    if found.is_empty() {
        return Vec::new();
    }

    let flow = cx.flow.of(body);
    let dominators = flow.dominators();
    let followed: FxHashSet<Value> =
        found.iter().flat_map(|(it, _)| &it.variables).copied().collect();
    let live = Liveness::compute_for(body, flow.cfg(), |value| followed.contains(&value));
    let mut variables: FxHashSet<Value> = FxHashSet::default();
    let mut places: FxHashSet<Point> = FxHashSet::default();
    let mut chosen = Vec::new();
    for (mut deferral, joins) in found {
        let home = deferral.site.0;
        let touched = || deferral.accesses.iter().chain(&deferral.escapes).chain([&deferral.site]);
        let is_taken = |value: &Value| variables.contains(value) || live.is_live_in(home, *value);
        if joins.contains(&home)
            || deferral.variables.iter().any(is_taken)
            || touched().any(|place| places.contains(place))
        {
            continue;
        }
        variables.extend(&deferral.variables);
        places.extend(touched());
        let before_joins = joins.iter().filter_map(|&join| dominators.parent(join));
        deferral.start = before_joins.fold(home, |a, b| dominators.common(a, b));
        chosen.push(deferral);
    }
    chosen
}

fn sites(body: &Body, cx: Context<'_>) -> Vec<(Point, Shape)> {
    let shape = |inst: &Inst| {
        let (ty, parts) = match inst.op {
            Op::New(ty) | Op::Malloc(ty) => (ty, cx.module.types.fields(ty).len()),
            Op::NewArray(ty) => (ty, inst.args.len()),
            _ => return None,
        };
        let types = &cx.module.types;
        let has_zero = |&field: &Field| Const::zero(types[field].storage.ty) != Const::Undef;
        let is_filled = inst.op != Op::Malloc(ty) || types.fields(ty).iter().all(has_zero);
        let fits = types.is_plain(ty) && is_filled && parts <= cx.budgets.defer.parts;
        fits.then_some(Shape { ty, parts })
    };
    let mut sites = Vec::new();
    for (block, data) in &body.blocks {
        let insts = data.insts.iter().enumerate();
        sites.extend(insts.filter_map(|(at, inst)| Some(((block, at), shape(inst)?))));
    }
    sites
}

/// The uses of each variable that may hold an object which was made here.
fn uses(body: &Body) -> SecondaryMap<Value, Vec<Use>> {
    let mut is_wanted = SecondaryMap::new();
    for data in body.blocks.values() {
        let made = data.insts.iter().filter(|it| it.op.is_allocation() || it.op.forwards());
        for &value in made.flat_map(|inst| &inst.results).chain(&data.params) {
            is_wanted[value] = body.ty(value).referent().is_some();
        }
    }
    uses_of(body, |value| is_wanted[value])
}

/// What happens to the object of `site`, and the joins that it reaches, if there are any.
fn follow(
    body: &Body,
    uses: &SecondaryMap<Value, Vec<Use>>,
    site: Point,
    shape: Shape,
    cx: Context<'_>,
) -> Option<(Deferral, Vec<Block>)> {
    let mut variables = vec![body.blocks[site.0].insts[site.1].results[0]];
    let (mut accesses, mut escapes): (Vec<Point>, Vec<Point>) = Default::default();
    let (budget, mut joins, mut next) = (&cx.budgets.defer, Vec::new(), 0);
    while let Some(&variable) = variables.get(next) {
        next += 1;
        for &used in &uses[variable] {
            match used {
                Use::Edge(_, param) if variables.contains(&param) => {}
                Use::Edge(at, param) => {
                    variables.push(param);
                    joins.push(at.edge(body).target);
                }
                Use::Operand(place, index) => match body.blocks[place.0].insts.get(place.1) {
                    Some(inst) if index == 0 && is_access(body, inst, shape, cx.module)? => {
                        accesses.push(place);
                        if inst.op.forwards() {
                            variables.push(inst.results[0]);
                        }
                    }
                    _ => escapes.push(place),
                },
            }
            if variables.len().max(escapes.len()) > budget.variables
                || accesses.len() > budget.accesses
            {
                return None;
            }
        }
    }
    escapes.sort_unstable();
    escapes.dedup();
    let is_cheap = escapes.chunk_by(|a, b| a.0 == b.0).count() <= budget.escaping_blocks;
    let deferral = Deferral { site, shape, variables, accesses, escapes, start: site.0 };
    (is_cheap && !joins.is_empty()).then_some((deferral, joins))
}

/// Whether a stand-in of `shape` can be the first operand of `inst`, or else the real object must.
/// Gives nothing if neither would do.
fn is_access(body: &Body, inst: &Inst, shape: Shape, module: &Module) -> Option<bool> {
    let fits = |ty: Type| module.types.is_subtype(Type::NonNull(shape.ty), ty);
    let is_part =
        |it: Value| body.as_int(it).is_some_and(|it| (0..shape.parts as i64).contains(&it));
    let is_mutable = || inst.op.slot(&module.types).is_some_and(|it| module.storage(it).mutable);
    match inst.op {
        Op::SetField(_) | Op::SetItem(_) if !is_mutable() => None,
        Op::CastPointer(ty) | Op::CheckedCast(ty) => fits(ty).then_some(true),
        Op::SameAs | Op::IsInstance(_) | Op::Length | Op::GetField(_) | Op::SetField(_) => {
            Some(true)
        }
        Op::GetItem(_) | Op::SetItem(_) => Some(is_part(inst.args[1])),
        Op::PtrEq => Some(body.as_const(inst.args[1]).is_some()),
        _ => Some(false),
    }
}

/// Whether no load or store can follow an escape, and the function can go on without any escape.
fn pays(body: &Body, deferral: &Deferral, visits: &mut Room) -> bool {
    let Deferral { site: (home, _), accesses, escapes, .. } = deferral;
    let escapes_in = |block: Block| escapes.iter().any(|place| place.0 == block);
    let follows = |access: &Point| escapes.iter().any(|it| it.0 == access.0 && it.1 <= access.1);
    let touches_field = |&&(block, at): &&Point| {
        let op = body.blocks[block].insts[at].op;
        op.is_store() || op.is_load() && op != Op::Length
    };
    let accesses = || accesses.iter().filter(touches_field);
    if escapes_in(*home) || accesses().any(follows) {
        return false;
    }
    let mut search = |mut pending: Vec<Block>, stops: &dyn Fn(Block) -> bool| {
        let mut seen = FxHashSet::default();
        while let Some(block) = pending.pop() {
            if !visits.take(1) {
                return None;
            }
            let onward = body.blocks[block].term.successors();
            pending.extend(onward.filter(|&next| seen.insert(next) && !stops(next)));
        }
        Some(seen)
    };
    let is_home = |block: Block| block == *home;
    let Some(after_escapes) = search(escapes.iter().map(|it| it.0).collect(), &is_home) else {
        return false;
    };
    let is_end = |&block: &Block| {
        let returns = matches!(body.blocks[block].term.exit, Exit::Return | Exit::TailCall(_));
        is_home(block) || returns && !escapes_in(block)
    };
    !accesses().any(|it| !is_home(it.0) && after_escapes.contains(&it.0))
        && search(vec![*home], &|block| is_home(block) || escapes_in(block))
            .is_some_and(|spared| spared.iter().any(is_end))
}
