//! The functions that an indirect call may reach, each with a test for it.
//!
//! WebAssembly cannot compare functions. So where possible a test looks at what the function was
//! chosen by: a condition, the way into a join, a table index or a method table.

use rustc_hash::{FxHashMap, FxHashSet};

use super::edit::{Guard, Test};
use crate::analysis::call_graph::referenced;
use crate::analysis::definitions::Definitions;
use crate::analysis::dispatch::uncast;
use crate::analysis::exposure::{Exposed, open_function_types};
use crate::flow::Context;
use crate::ir::{
    Body, Const, Field, Func, HeapType, Inst, Module, Op, Pos, Prebuilt, Prim, Slot, Type, Value,
};
use crate::profile::{Callee, Profile};

/// What the module as a whole says about the targets of its indirect calls.
pub(crate) struct Targets {
    open: Exposed,
    /// The functions that can be called through each type.
    of_type: FxHashMap<HeapType, Vec<Func>>,
    /// The prebuilt objects that have a function in each field.
    holders: FxHashMap<Field, Vec<(Prebuilt, Func)>>,
    /// The fields that are also in objects which the program makes as it runs.
    allocated: FxHashSet<Field>,
    /// The numbers that each immutable field is seen to be given, in objects of which type.
    classes: FxHashMap<Field, Vec<(Const, HeapType)>>,
    /// The indices that each table call can succeed with, if they are few.
    indices: FxHashMap<Op, Vec<u64>>,
}

impl Targets {
    pub fn of(module: &Module, few: usize) -> Self {
        let (of_type, holders, allocated, classes, indices) = Default::default();
        let open = open_function_types(module);
        let mut found = Self { open, of_type, holders, allocated, classes, indices };
        let types = &module.types;
        for func in referenced(module) {
            for ty in types.ancestors(module.funcs[func].ty) {
                found.of_type.entry(ty).or_default().push(func);
            }
        }
        for (&ty, listed) in &module.call_targets {
            found.of_type.insert(ty, listed.clone());
            found.open[ty] = false;
        }
        for (object, data) in &module.prebuilt {
            for (&field, &constant) in types.fields(data.ty).iter().zip(&data.contents) {
                found.note_class(module, field, Some(constant), data.ty);
                if let Const::Func(func) = constant {
                    found.holders.entry(types.widest(field)).or_default().push((object, func));
                }
            }
        }
        for (_, body) in module.bodies() {
            for inst in body.insts() {
                let Some(ty) = inst.op.allocated() else { continue };
                for (at, &field) in types.fields(ty).iter().enumerate() {
                    found.allocated.insert(types.widest(field));
                    let constant = inst.args.get(at).and_then(|&it| body.as_const(it));
                    found.note_class(module, field, constant, ty);
                }
            }
        }
        for classes in found.classes.values_mut() {
            classes.sort_unstable();
            classes.dedup();
        }
        for op in module.opaques.keys().map(Op::Opaque) {
            let Some((table, ty)) = module.table_call(op) else { continue };
            let fits = |func: Func| types.extends(module.funcs[func].ty, ty);
            let fitting = table.entries.iter().filter(|(_, func)| func.is_some_and(fits));
            let indices: Vec<u64> = fitting.map(|(&index, _)| index).take(few + 1).collect();
            if indices.len() <= few && !table.filler.is_some_and(fits) {
                found.indices.insert(op, indices);
            }
        }
        found
    }

    fn note_class(&mut self, module: &Module, field: Field, given: Option<Const>, ty: HeapType) {
        if let Some(number) = given.filter(|it| it.as_int().is_some())
            && !module.types[field].storage.mutable
        {
            self.classes.entry(field).or_default().push((number, ty));
        }
    }
}

/// Finds the guards that are possible at the calls of one body.
#[derive(Clone, Copy)]
pub(super) struct Finder<'a> {
    pub targets: &'a Targets,
    pub body: &'a Body,
    pub definitions: &'a Definitions,
    pub cx: Context<'a>,
}

impl Finder<'_> {
    /// A guard for each target that is known of the call `op` through `selector`. A list that is
    /// too long to use may be cut short.
    pub fn guards(self, op: Op, selector: Value) -> Vec<Guard> {
        let Self { targets, body, definitions, cx: cx @ Context { module, .. } } = self;
        let guard = |(test, selected): (Test, Const)| {
            Some(Guard { test, target: module.selected(op, selected)?, taken: None })
        };
        let Op::CallIndirect(ty) = op else {
            let indices = self.table_indices(op, selector);
            let guards = indices.filter_map(|it| guard((Test::Equals(selector, it), it)));
            return guards.take(cx.budgets.guard.targets + 1).collect();
        };
        let funcs = targets.of_type.get(&ty).map_or(&[][..], |funcs| funcs);
        let mut tests = self.by_origin(uncast(body, definitions, selector));
        match funcs {
            &[only] if !targets.open[ty] => {
                tests = vec![(Test::NotNull(selector), Const::Func(only))]
            }
            _ if tests.is_empty() && module.target.compares_functions => {
                let constants = funcs.iter().map(|&func| Const::Func(func));
                tests.extend(constants.map(|it| (Test::Equals(selector, it), it)));
                // Once all others are ruled out, it is the last or null.
                if let Some((last, _)) = tests.last_mut().filter(|_| !targets.open[ty]) {
                    *last = Test::NotNull(selector);
                }
            }
            _ => {}
        }
        tests.into_iter().filter_map(guard).collect()
    }

    /// Guards for the dominant targets that `profile` has seen at `pos`, as far as there are tests.
    pub fn likely_guards(self, op: Op, selector: Value, profile: &Profile, pos: Pos) -> Vec<Guard> {
        let Self { body, cx, .. } = self;
        let seen = profile.commonest_targets(pos);
        let runs = profile.calls.get(&pos).copied().unwrap_or(0);
        let budget = &cx.budgets.profiled;
        let known = match op {
            Op::CallIndirect(_) if !seen.is_empty() => self.guards(op, selector),
            _ => Vec::new(),
        };
        let guard = |(callee, passes): (Callee, u64)| {
            let (test, target) = match callee {
                Callee::TableEntry(index) => {
                    let index = Const::int(body.ty(selector), index as i64)?;
                    (Test::Equals(selector, index), cx.module.selected(op, index)?)
                }
                Callee::Function(index) => {
                    match known.iter().find(|it| it.target.as_u32() == index)? {
                        // That test is only right after those for all the others.
                        &Guard { test: Test::NotNull(_), target, .. } if known.len() > 1 => {
                            (Test::Equals(selector, Const::Func(target)), target)
                        }
                        guard => (guard.test, guard.target),
                    }
                }
            };
            Some(Guard { test, target, taken: Some([passes, runs.saturating_sub(passes)]) })
        };
        let dominant = seen.into_iter().filter(|it| it.1 as f64 >= runs as f64 * budget.dominant);
        dominant.filter_map(guard).take(budget.guards).collect()
    }

    /// Tests of where `function` came from, each with what it then is.
    fn by_origin(self, function: Value) -> Vec<(Test, Const)> {
        let Self { targets, body, definitions, cx } = self;
        match definitions.inst(body, function) {
            Some(Inst { op: Op::Select, args, .. }) => {
                let arms = [true, false].into_iter().zip(&args[1..]);
                let test = |truth: bool| Test::Equals(args[0], Const::Bool(truth));
                arms.filter_map(|(truth, &arm)| Some((test(truth), body.as_const(arm)?))).collect()
            }
            Some(&Inst { op: Op::GetField(field), ref args, .. }) => {
                let (types, widest) = (&cx.module.types, cx.module.types.widest(field));
                if targets.allocated.contains(&widest)
                    || !cx.summaries.is_frozen(Slot::Field(field), cx.module)
                {
                    return Vec::new();
                }
                let holder = args[0];
                let holders = targets.holders.get(&widest).into_iter().flatten();
                let fitting = holders.filter(|&&(object, _)| {
                    types.is_subtype(Type::NonNull(cx.module.prebuilt[object].ty), body.ty(holder))
                });
                let test = |object: Prebuilt| Test::Equals(holder, Const::Object(object));
                fitting.map(|&(object, func)| (test(object), Const::Func(func))).collect()
            }
            Some(_) => Vec::new(),
            None => {
                let Some(join) = definitions.block(function) else { return Vec::new() };
                let Some(at) = definitions.place(join, function) else { return Vec::new() };
                let flow = cx.flow.of(body);
                let edges = flow.cfg().incoming(join).iter().map(|it| it.edge(body));
                let mut passed: Vec<Const> =
                    edges.filter_map(|edge| body.as_const(*edge.args.get(at)?)).collect();
                passed.sort_unstable();
                passed.dedup();
                passed.into_iter().map(|it| (Test::Passed(join, at), it)).collect()
            }
        }
    }

    /// The values that `index` is expected to have. It is usually a class number and an offset.
    fn table_indices(self, op: Op, index: Value) -> impl Iterator<Item = Const> {
        let Self { targets, body, definitions, cx: Context { module, .. } } = self;
        let (class, offset) = match definitions.inst(body, index) {
            Some(Inst { op: Op::Prim(Prim::Add), args, .. }) => (args[0], body.as_int(args[1])),
            _ => (index, Some(0)),
        };
        let listed = targets.indices.get(&op);
        let (classes, receiver) = match definitions.inst(body, class) {
            Some(Inst { op: Op::GetField(field), args, .. }) if listed.is_none() => {
                (targets.classes.get(field), body.ty(args[0]))
            }
            _ => (None, Type::any()),
        };
        let fits = move |ty: HeapType| module.types.is_subtype(Type::NonNull(ty), receiver);
        let classes = classes.into_iter().flatten().filter(move |it| fits(it.1));
        let computed = classes.filter_map(move |it| Some(it.0.as_int()?.wrapping_add(offset?)));
        let numbers = listed.into_iter().flatten().map(|&it| it as i64).chain(computed);
        numbers.filter_map(move |number| Const::int(body.ty(index), number))
    }
}
