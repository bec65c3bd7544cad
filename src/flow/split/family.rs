//! The variables that hand objects to each other, and so are split together.
//!
//! Each variable gets a copy of the fields. If two may hold one object, that is right only while
//! the object is not written, and if it is made through one of them the other must be dead.

use rustc_hash::{FxHashMap, FxHashSet};

use super::graph::{Graph, Question, Role};
use crate::analysis::uses::{Point, Use};
use crate::ir::{Block, Body, Const, HeapType, Module, Op, Pos, Slot, Type, Value};

#[derive(Default)]
pub(super) struct Family {
    pub variables: Vec<Value>,
    /// The results of its casts and copies, each with its variable.
    pub casts: Vec<(Value, Value)>,
    /// The types of its new objects, each with the position of a site.
    pub shapes: Vec<(HeapType, Pos)>,
    pub parts: Vec<Part>,
    pub sites: Vec<Point>,
    /// The operands that are its variables, each by its operation and its place.
    pub operands: Vec<(Point, usize, Role)>,
}

/// An answer that each variable carries along.
pub(super) struct Part {
    pub question: Question,
    /// It is also filled in for the other references, so that using it takes no test of the flag.
    pub is_total: bool,
}

/// The families of `sites` that can be split within the budget.
pub(super) fn families(graph: &Graph<'_>, sites: &[Value]) -> Vec<Family> {
    // The variables that the sites reach, each with those that it shares an edge with.
    let mut links: FxHashMap<Value, Vec<Value>> =
        sites.iter().map(|&it| (it, Vec::new())).collect();
    let mut pending = sites.to_vec();
    while let Some(variable) = pending.pop() {
        for &used in &graph.uses[&variable] {
            if let Use::Edge(_, param) = used {
                if !links.contains_key(&param) {
                    pending.push(param);
                }
                links.entry(param).or_default().push(variable);
                links.entry(variable).or_default().push(param);
            }
        }
    }
    let mut room = graph.cx.room(graph.body);
    let mut found = Vec::new();
    for &site in sites {
        let mut variables = Vec::new();
        pending.push(site);
        while let Some(variable) = pending.pop() {
            if let Some(linked) = links.remove(&variable) {
                variables.push(variable);
                pending.extend(linked);
            }
        }
        if !variables.is_empty()
            && let Some(family) = Family::new(graph, variables)
            && graph.cx.budgets.split.added.admits(family.added_size())
            && family.pays(graph)
            && room.take(family.added_size())
        {
            found.push(family);
        }
    }
    found
}

impl Family {
    fn new(graph: &Graph<'_>, variables: Vec<Value>) -> Option<Self> {
        let (body, cx, budget) = (graph.body, graph.cx, &graph.cx.budgets.split);
        let uses: usize = variables.iter().map(|it| graph.uses[it].len()).sum();
        if variables.len() > budget.variables || uses > budget.uses {
            return None;
        }
        let mut family = Self { variables, ..Self::default() };
        family.gather(graph);
        let escapes: Vec<Point> = family.escapes().collect();
        let is_written = family.operands.iter().any(|it| matches!(it.2, Role::Writes(_)));
        let is_alone = |&point: &Point| {
            let live = graph.live_at(point).filter(|it| family.variables.contains(it));
            live.collect::<FxHashSet<Value>>().len() == 1
        };
        if family.has_aliases(graph) && (is_written || !escapes.iter().all(is_alone)) {
            return None;
        }

        let others = family.others(graph);
        let is_total = |question: Question| match question {
            Question::Instance(ty) => {
                others.iter().all(|&it| passes(body, cx.module, it, ty).is_some())
            }
            Question::Field(field) => {
                let owner = cx.module.types[field].owner;
                others.iter().all(|&other| can_load_early(graph, other, owner))
                    && graph.is_unchanged(Slot::Field(field))
            }
        };
        let mut parts: Vec<Part> = Vec::new();
        let mut add = |question: Question, is_asked: bool| {
            if !parts.iter().any(|part| part.question == question) {
                parts.push(Part { question, is_total: is_asked && is_total(question) });
            }
        };
        for &(.., role) in &family.operands {
            if let Role::Asks(question) = role {
                add(question, true);
            }
        }
        for &(shape, _) in family.shapes.iter().filter(|_| !escapes.is_empty()) {
            cx.module.types.fields(shape).iter().for_each(|&it| add(Question::Field(it), false));
        }
        Some(Self { parts, ..family })
    }

    /// Lists the sites and the operations.
    fn gather(&mut self, graph: &Graph<'_>) {
        let (body, definitions) = (graph.body, &graph.definitions);
        for &variable in &self.variables {
            if let Some(shape) = graph.shape(variable)
                && let Some((block, at)) =
                    definitions.block(variable).zip(definitions.index(variable))
            {
                self.sites.push((block, at));
                if !self.shapes.iter().any(|it| it.0 == shape) {
                    self.shapes.push((shape, body.blocks[block].insts[at].pos));
                }
            }
            for &used in &graph.uses[&variable] {
                let Use::Operand(point, index) = used else { continue };
                self.operands.push((point, index, graph.role(point, index)));
                let cast = body.blocks[point.0].insts.get(point.1).filter(|it| it.op.forwards());
                self.casts.extend(cast.map(|cast| (cast.results[0], variable)));
            }
        }
    }

    fn escapes(&self) -> impl Iterator<Item = Point> {
        self.operands.iter().filter(|it| it.2 == Role::Escapes).map(|it| it.0)
    }

    /// Whether some edge leaves one object in two variables.
    fn has_aliases(&self, graph: &Graph<'_>) -> bool {
        self.variables.iter().any(|&variable| {
            let mut edges = FxHashSet::default();
            graph.uses[&variable].iter().any(|&used| {
                let Use::Edge(at, _) = used else { return false };
                !edges.insert(at) || graph.is_live_in(variable, at.edge(graph.body).target)
            })
        })
    }

    /// The references from outside the family that its parameters get.
    fn others(&self, graph: &Graph<'_>) -> Vec<Value> {
        let mut others = Vec::new();
        for &variable in &self.variables {
            let Some(block) = graph.definitions.block(variable) else { continue };
            let Some(place) = graph.definitions.place(block, variable) else { continue };
            for at in graph.flow.cfg().incoming(block) {
                let arg = at.edge(graph.body).args[place];
                if !graph.variables.get(&arg).is_some_and(|it| self.variables.contains(it)) {
                    others.push(arg);
                }
            }
        }
        others
    }

    /// Whether the tests and copies are guessed to cost less than half of the allocations do.
    fn pays(&self, graph: &Graph<'_>) -> bool {
        let runs = |block: Block| graph.flow.frequencies().block(block);
        let cost = |op: Op| f64::from(graph.cx.module.target.cost(op));
        let price =
            |&(block, at): &Point| runs(block) * cost(graph.body.blocks[block].insts[at].op);
        let tests = self.operands.iter().filter(|it| self.tests_flag(it.2)).map(|it| runs(it.0.0));
        let params = self.variables.iter().filter(|&&it| graph.shape(it).is_none());
        let joins: f64 = params.filter_map(|&it| graph.definitions.block(it)).map(runs).sum();
        let copies = joins * (self.parts.len() + self.shapes.len()) as f64 / 2.0;
        2.0 * tests.sum::<f64>() + copies < self.sites.iter().map(price).sum::<f64>() / 2.0
    }

    fn tests_flag(&self, role: Role) -> bool {
        match role {
            Role::Renames | Role::Bypasses => false,
            Role::Asks(asked) => !self.parts.iter().any(|it| it.question == asked && it.is_total),
            _ => true,
        }
    }

    /// Roughly how many operations splitting adds, with a copy for every second part of a variable.
    fn added_size(&self) -> usize {
        let size = |role: Role| match role {
            _ if !self.tests_flag(role) => 0,
            Role::Escapes => 2 * self.shapes.len() + self.parts.len(),
            _ => 3,
        };
        self.operands.iter().map(|it| size(it.2)).sum::<usize>()
            + self.variables.len() * self.parts.len() / 2
    }
}

/// The result of `is_instance value, ty`, if the type of `value` or its being a constant decides it.
pub(super) fn passes(body: &Body, module: &Module, value: Value, ty: Type) -> Option<bool> {
    let is_never_null = matches!(body.ty(value), Type::NonNull(_));
    match body.as_const(value) {
        Some(Const::Null) => Some(matches!(ty, Type::Ref(_))),
        Some(Const::Object(it)) => {
            Some(module.types.is_subtype(Type::NonNull(module.prebuilt[it].ty), ty))
        }
        Some(Const::Undef) => Some(false),
        _ if module.types.is_subtype(body.ty(value), ty) => Some(true),
        _ if is_never_null && !module.types.are_related(body.ty(value), ty) => Some(false),
        _ => None,
    }
}

/// Whether the fields of `owner` can be loaded from `value` with no test, or it surely has none.
fn can_load_early(graph: &Graph<'_>, value: Value, owner: HeapType) -> bool {
    let body = graph.body;
    if let Some(constant) = body.as_const(value) {
        return matches!(constant, Const::Object(_) | Const::Undef);
    }
    // A parameter of a block or a mere copy may be unassigned, whatever its type says.
    let is_assigned = match graph.definitions.inst(body, value) {
        Some(inst) => !matches!(inst.op, Op::Const | Op::SameAs | Op::Select | Op::CastPointer(_)),
        None => graph.definitions.block(value).is_none(),
    };
    is_assigned && passes(body, graph.cx.module, value, Type::NonNull(owner)).is_some()
}
