//! Gives the variables and literals of a [`Draft`] their types, and makes a body of it.
//!
//! A variable without a declared type has the join of all that is assigned to it. Types only
//! widen, so a worklist reaches the same answer in any order of blocks. What cannot be typed is
//! left out of the body, so that the verifier can still look at the rest.

use std::collections::VecDeque;

use cranelift_entity::{PrimaryMap, SecondaryMap};
use smallvec::SmallVec;

use super::draft::{
    Draft, DraftBlock, DraftEdge, Ending, Operand, Operation, Operator, Variable, assigned_type,
    implied_type, pointee,
};
use super::literal::{TypeClue, op_types};
use super::names::without_version;
use super::scope::Scope;
use super::templates::Call;
use crate::diagnostic::Diagnostic;
use crate::ir::{
    Block, BlockData, Body, Edge, Exit, Func, Inst, Module, Op, OpTypes, Symbol, Terminator, Type,
    Types, Value, Values,
};

type Variables<'a> = PrimaryMap<Value, Variable<'a>>;

/// The body of `func`. Unless the draft is `clean`, a missing type is taken to follow from a
/// fault that has been reported.
pub(super) fn build<'a>(
    mut draft: Draft<'a>,
    scope: &mut Scope<'a>,
    func: Func,
    clean: bool,
    faults: &mut Vec<Diagnostic>,
) -> Body {
    infer(&mut draft.variables, &draft.operations, scope, func);
    let earlier_faults = faults.len();
    for operation in &mut draft.operations {
        if let Some(call) = generic_call(operation, &draft.variables, &scope.module) {
            faults.extend(scope.bind_call(&call, operation).err());
        }
    }
    let module = &scope.module;
    let mut lowering = Lowering { draft: &draft, module, func, body: Body::default(), faults };
    lowering.run();
    let body = lowering.body;
    if clean
        && faults.len() == earlier_faults
        && let Some(Variable { name, .. }) = draft.variables.values().find(|it| it.ty.is_none())
    {
        let message = format!("cannot infer the type of `{}`", name.text);
        let help = format!("declare it, as in `{}: i64 = ...`", name.text);
        faults.push(Diagnostic::new(name.pos, message).with_help(help));
    }
    body
}

fn infer<'a>(
    variables: &mut Variables<'_>,
    operations: &[Operation<'a>],
    scope: &mut Scope<'a>,
    func: Func,
) {
    let mut readers: SecondaryMap<Value, SmallVec<[u32; 4]>> = SecondaryMap::new();
    // Even an operator with fixed results, such as `ptr_eq`, may not resolve without its operands.
    let depends = |operation: &Operation<'_>| !operation.results.is_empty();
    for (index, operation) in operations.iter().enumerate().filter(|(_, it)| depends(it)) {
        for &operand in &operation.args {
            if let Operand::Variable(value) = operand {
                readers[value].push(index as u32);
            }
        }
    }
    let mut pending: VecDeque<u32> = (0..operations.len() as u32).collect();
    let mut queued = vec![true; operations.len()];
    while let Some(index) = pending.pop_front() {
        queued[index as usize] = false;
        let operation = &operations[index as usize];
        let Some(given) = assigned_types(operation, variables, scope, func) else { continue };
        for (&result, ty) in operation.results.iter().zip(given) {
            let variable = &mut variables[result];
            // Types without a join are for the verifier to report.
            let wider = variable.ty.map_or(Some(ty), |old| scope.module.types.join(old, ty));
            if !variable.declared && wider.is_some() && wider != variable.ty {
                variable.ty = wider;
                let idle = |&&reader: &&u32| !std::mem::replace(&mut queued[reader as usize], true);
                pending.extend(readers[result].iter().filter(idle));
            }
        }
    }
}

/// The types that `operation` gives its results, as far as the variables have types yet.
fn assigned_types<'a>(
    operation: &Operation<'a>,
    variables: &Variables<'_>,
    scope: &mut Scope<'a>,
    func: Func,
) -> Option<SmallVec<[Type; 3]>> {
    if let Some(call) = generic_call(operation, variables, &scope.module) {
        return scope.match_call(&call).ok().map(|matched| matched.results.into());
    }
    let (op, found) = resolve(operation, variables, &scope.module, func)?.ok()?;
    Some(found.results.into_iter().map(|ty| assigned_type(op, ty)).collect())
}

/// `call`, if it is of a generic function and all its arguments have clues to their types.
fn generic_call<'a>(
    call: &Operation<'a>,
    variables: &Variables<'_>,
    module: &Module,
) -> Option<Call<'a>> {
    let Operator::Generic(name) = call.operator else { return None };
    let args = call.args.iter().map(|&arg| Some((arg, clue(arg, variables, module)?)));
    Some(Call { name, args: args.collect::<Option<_>>()?, pos: call.pos })
}

/// Whether the results of `op` have types that depend on those of its operands.
pub(super) fn is_polymorphic(op: Op) -> bool {
    matches!(
        op,
        Op::Prim(_)
            | Op::Const
            | Op::SameAs
            | Op::Select
            | Op::PtrAdd
            | Op::Resume
            | Op::ResumeThrow
    )
}

fn clue(operand: Operand<'_>, variables: &Variables<'_>, module: &Module) -> Option<TypeClue> {
    match operand {
        Operand::Variable(value) => variables[value].ty.map(TypeClue::Typed),
        Operand::Type(ty) => Some(TypeClue::Typed(ty)),
        Operand::Literal(literal, ty, _) => Some(ty.map_or(literal.clue(module), TypeClue::Typed)),
    }
}

/// The operator of `operation` and its types, unless they wait for the type of a variable.
fn resolve(
    operation: &Operation<'_>,
    variables: &Variables<'_>,
    module: &Module,
    func: Func,
) -> Option<Result<(Op, OpTypes), String>> {
    let known = |&operand: &Operand<'_>| clue(operand, variables, module);
    let op = match operation.operator {
        Operator::Known(op) => op,
        Operator::Generic(_) => return None,
        Operator::OfOperand(make) => {
            let blank = make(Types::any());
            let (_, at) = implied_type(blank, operation.args.len())?;
            let Some(operand) = operation.args.get(at) else {
                return Some(Err(format!("`{}` has too few operands", blank.name(module))));
            };
            let ty = known(operand)?.resolve(None);
            let Some(heap) = pointee(ty, module) else {
                let (name, ty) = (blank.name(module), module.types.show(ty));
                return Some(Err(format!("`{name}` does not work on `{ty}`")));
            };
            make(heap)
        }
    };
    let complete = operation.args.iter().all(|operand| known(operand).is_some());
    if !complete && is_polymorphic(op) {
        return None;
    }
    let clues: SmallVec<[TypeClue; 4]> =
        operation.args.iter().map(|operand| known(operand).unwrap_or(TypeClue::Undef)).collect();
    let result = operation.results.first().map(|&value| &variables[value]);
    let declared = result.filter(|it| it.declared).and_then(|it| it.ty);
    match op_types(op, module, func, &clues, declared) {
        Ok(found) => Some(Ok((op, found))),
        Err(error) if complete => Some(Err(error.to_string())),
        Err(_) => None,
    }
}

/// The types that the operands of an `exit` without an operation should have.
pub(super) fn exit_types(exit: Exit, module: &Module, func: Func) -> Vec<Type> {
    match (exit, module.generator_types(func)) {
        (Exit::Return, Some((yields, _))) => vec![yields],
        (Exit::Return, None) => module.signature(func).results.clone(),
        (Exit::Branch, _) => vec![Type::Bool],
        _ => Vec::new(),
    }
}

struct Lowering<'r, 'a> {
    draft: &'r Draft<'a>,
    module: &'r Module,
    func: Func,
    body: Body,
    faults: &'r mut Vec<Diagnostic>,
}

impl Lowering<'_, '_> {
    fn run(&mut self) {
        let draft = self.draft;
        for Variable { name, ty, .. } in draft.variables.values() {
            let name: Symbol = without_version(&name.text).into();
            self.body.add_value(ty.unwrap_or(Type::I64), Some(name));
        }
        self.body.params = draft.params.clone();
        for &DraftBlock { ref name, ref params, catch, .. } in draft.blocks.values() {
            let name = name.as_ref().map(|name| Symbol::from(&*name.text));
            let params = params.clone();
            self.body.blocks.push(BlockData { name, catch, params, ..BlockData::default() });
        }
        for &block in &draft.layout {
            let operations = draft.blocks[block].operations.iter();
            let mut insts = Vec::with_capacity(operations.len());
            insts.extend(operations.filter_map(|&at| self.inst(at)));
            self.body.blocks[block].insts = insts;
            self.body.blocks[block].term = self.terminator(block).unwrap_or_default();
        }
        self.body.reorder(&draft.layout);
    }

    fn inst(&mut self, index: usize) -> Option<Inst> {
        let (mut inst, given) = self.operation(index)?;
        if inst.results.is_empty() {
            inst.results = given.results.iter().map(|&ty| self.body.add_value(ty, None)).collect();
        }
        Some(inst)
    }

    fn operation(&mut self, index: usize) -> Option<(Inst, OpTypes)> {
        let operation = &self.draft.operations[index];
        let Operation { args, results, pos, .. } = operation;
        let (op, found) = resolve(operation, &self.draft.variables, self.module, self.func)?
            .map_err(|message| self.faults.push(Diagnostic::new(*pos, message)))
            .ok()?;
        let args = self.values(args, &found.operands)?;
        Some((Inst::new(op, &args, results, *pos), found))
    }

    fn values(&mut self, operands: &[Operand<'_>], wanted: &[Type]) -> Option<Values> {
        let mut values = Values::new();
        for (at, &operand) in operands.iter().enumerate() {
            let ty =
                clue(operand, &self.draft.variables, self.module)?.resolve(wanted.get(at).copied());
            match operand {
                Operand::Variable(value) => values.push(value),
                Operand::Type(_) => return None,
                Operand::Literal(literal, _, pos) => match literal.at(ty, self.module) {
                    Ok(constant) => values.push(self.body.constant(ty, constant)),
                    Err(message) => self.faults.push(Diagnostic::new(pos, message)),
                },
            }
        }
        if values.len() == operands.len() { Some(values) } else { None }
    }

    fn edge(&mut self, edge: &DraftEdge<'_>) -> Option<Edge> {
        let target = &self.draft.blocks[edge.target];
        let args = self.values(&edge.args, &self.body.types_of(&target.params))?;
        if target.defined { Some(Edge { target: edge.target, args }) } else { None }
    }

    fn terminator(&mut self, block: Block) -> Option<Terminator> {
        let DraftBlock { ending, edges, .. } = &self.draft.blocks[block];
        let edges: Vec<Edge> = edges.iter().map(|edge| self.edge(edge)).collect::<Option<_>>()?;
        let (exit, inst): (fn(Op) -> Exit, Inst) = match *ending.as_ref()? {
            Ending::Plain(exit, ref args, pos) => {
                let args = self.values(args, &exit_types(exit, self.module, self.func))?;
                return Some(Terminator::new(exit, &args, edges, pos));
            }
            Ending::Tail(index) => (Exit::TailCall, self.operation(index)?.0),
            Ending::Try(index) => (Exit::Try, self.operation(index)?.0),
            Ending::Catch(index) => {
                let inst = self.inst(index)?;
                self.body.blocks[edges[0].target].params = inst.results.to_vec();
                (Exit::Try, inst)
            }
        };
        Some(Terminator::new(exit(inst.op), &inst.args, edges, inst.pos))
    }
}
