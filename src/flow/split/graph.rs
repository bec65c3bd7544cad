//! Where the objects go that are allocated and then passed to a join.

use std::cell::OnceCell;
use std::rc::Rc;

use rustc_hash::{FxHashMap, FxHashSet};

use crate::analysis::definitions::Definitions;
use crate::analysis::uses::{Point, Use, uses_of};
use crate::analysis::{ControlFlow, Liveness};
use crate::flow::Context;
use crate::flow::unchanged::Unchanged;
use crate::ir::{
    Block, Body, Const, Field, HeapType, Inst, Module, Op, Slot, Storage, Type, Value,
};

/// What can be asked of an object without having it.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Question {
    Field(Field),
    Instance(Type),
}

/// What an operation does with one of its operands.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Role {
    /// Gives it another name.
    Renames,
    /// A load, a type test or a checked cast.
    Asks(Question),
    /// Compares it with a reference that cannot be the same new object.
    Compares,
    Writes(Field),
    Escapes,
    /// Takes it whole, under a type that no new object has.
    Bypasses,
}

impl Role {
    pub fn takes_whole(self) -> bool {
        matches!(self, Self::Escapes | Self::Bypasses)
    }
}

/// A *variable* is the result of a site, or a parameter that its object can reach.
pub(super) struct Graph<'a> {
    pub body: &'a Body,
    pub cx: Context<'a>,
    pub flow: Rc<ControlFlow>,
    pub definitions: Definitions,
    pub sites: Vec<Value>,
    /// The variable that each value is, or is a cast of.
    pub variables: FxHashMap<Value, Value>,
    /// The uses of each variable, under all of its names.
    pub uses: FxHashMap<Value, Vec<Use>>,
    /// The types that the objects of the sites have, supertypes included.
    classes: FxHashSet<HeapType>,
    live: Liveness,
    unchanged: OnceCell<Unchanged>,
}

/// Whether `inst` allocates a struct that is nothing but its fields.
fn is_plain_site(inst: &Inst, module: &Module) -> bool {
    let (Op::New(ty) | Op::Malloc(ty)) = inst.op else { return false };
    let types = &module.types;
    let is_plain = |&field: &Field| {
        let is_filled =
            inst.op == Op::New(ty) || Const::zero(types[field].storage.ty) != Const::Undef;
        is_filled && !types.is_narrowed(field)
    };
    types.is_plain(ty) && types.fields(ty).iter().all(is_plain)
}

/// The results of the allocations that an edge passes on.
fn sites(body: &Body, module: &Module) -> Vec<Value> {
    let sites = body.insts().filter(|inst| is_plain_site(inst, module));
    let mut sites: Vec<Value> = sites.map(|inst| inst.results[0]).collect();
    if sites.is_empty() {
        return sites;
    }
    let edges = body.blocks.values().flat_map(|block| &block.term.edges);
    let passed: FxHashSet<&Value> = edges.flat_map(|edge| &edge.args).collect();
    sites.retain(|site| passed.contains(site));
    sites
}

impl<'a> Graph<'a> {
    pub fn compute(body: &'a Body, cx: Context<'a>) -> Option<Self> {
        let sites = sites(body, cx.module);
        if sites.is_empty() {
            return None;
        }
        let is_wanted = |it: Value| body.ty(it).referent().is_some() && body.as_const(it).is_none();
        let mut by_name = uses_of(body, is_wanted);
        let mut variables = FxHashMap::default();
        let mut uses: FxHashMap<Value, Vec<Use>> = FxHashMap::default();
        let mut pending: Vec<(Value, Value)> = sites.iter().map(|&site| (site, site)).collect();
        while let Some((name, variable)) = pending.pop() {
            variables.insert(name, variable);
            let own = std::mem::take(&mut by_name[name]);
            for &used in &own {
                match used {
                    Use::Edge(_, param) => pending.push((param, param)),
                    Use::Operand((block, at), _) => {
                        let cast = body.blocks[block].insts.get(at).filter(|it| it.op.forwards());
                        pending.extend(cast.map(|cast| (cast.results[0], variable)));
                    }
                }
            }
            uses.entry(variable).or_default().extend(own);
        }
        let flow = cx.flow.of(body);
        let live = Liveness::compute_for(body, flow.cfg(), |value| variables.contains_key(&value));
        let definitions = Definitions::compute(body);
        let shapes = sites.iter().filter_map(|&it| definitions.inst(body, it)?.op.allocated());
        let classes = shapes.flat_map(|shape| cx.module.types.ancestors(shape)).collect();
        let unchanged = OnceCell::new();
        Some(Self { body, cx, flow, definitions, sites, variables, uses, classes, live, unchanged })
    }

    pub fn is_unchanged(&self, slot: Slot) -> bool {
        let Self { body, cx, .. } = *self;
        self.unchanged.get_or_init(|| Unchanged::compute(body, cx)).contains(slot, cx)
    }

    /// The type that `site` allocates, if it is an allocation.
    pub fn shape(&self, site: Value) -> Option<HeapType> {
        self.definitions.inst(self.body, site)?.op.allocated()
    }

    /// What the operation at a point does with its operand `index`.
    pub fn role(&self, (block, at): Point, index: usize) -> Role {
        let Some(inst) = self.body.blocks[block].insts.get(at) else { return Role::Escapes };
        match inst.op {
            Op::SameAs | Op::CastPointer(_) => Role::Renames,
            Op::CheckedCast(ty) | Op::IsInstance(ty) => Role::Asks(Question::Instance(ty)),
            Op::GetField(field) => Role::Asks(Question::Field(field)),
            Op::PtrEq if !self.variables.contains_key(&inst.args[1 - index]) => Role::Compares,
            Op::SetField(field) if index == 0 => match self.cx.module.types[field].storage {
                Storage { mutable: true, packing: None, .. } => Role::Writes(field),
                _ => Role::Escapes,
            },
            _ if self.can_be_new(inst.args[index]) => Role::Escapes,
            _ => Role::Bypasses,
        }
    }

    fn can_be_new(&self, name: Value) -> bool {
        self.body.ty(name).referent().is_some_and(|ty| self.classes.contains(&ty))
    }

    /// The operations that need the real object in `variable`.
    pub fn escapes(&self, variable: Value) -> impl Iterator<Item = Point> {
        self.uses[&variable].iter().filter_map(|&used| match used {
            Use::Operand(point, index) if self.role(point, index) == Role::Escapes => Some(point),
            _ => None,
        })
    }

    pub fn is_live_in(&self, variable: Value, block: Block) -> bool {
        self.live.live_in(block).iter().any(|name| self.variables[name] == variable)
    }

    /// The variables that may be used at or after a point.
    pub fn live_at(&self, (block, at): Point) -> impl Iterator<Item = Value> {
        let data = &self.body.blocks[block];
        let later = data.insts[at..].iter().flat_map(|inst| &inst.args).chain(&data.term.args);
        later.chain(self.live.live_out(block)).filter_map(|name| self.variables.get(name).copied())
    }
}
