//! The IR's operations in terms of those that Wasm has.
//!
//! A `bool` or a `char` becomes an `i32`, indices are narrowed, and every value is cast back to
//! its own type after it is loaded. The copies that this makes cost nothing once written.

use cranelift_entity::SecondaryMap;

use super::runtime::{self, Helper};
use super::skeleton::{STORES_PER_INITIALIZER, Skeleton};
use crate::diagnostic::{Diagnostic, Pos};
use crate::formats::wasm::limits;
use crate::ir::{
    Block, Body, Catch, Const, Edge, Exit, HeapType, Inst, Module, Op, Packing, Prebuilt, Prim,
    Role, Storage, Terminator, Type, Value, Values,
};

pub(super) struct Lowering<'a> {
    source: &'a Module,
    skeleton: &'a Skeleton<'a>,
    faults: &'a mut Vec<Diagnostic>,
    body: Body,
    block: Block,
    pos: Pos,
}

impl<'a> Lowering<'a> {
    pub(super) fn new(skeleton: &'a Skeleton<'a>, faults: &'a mut Vec<Diagnostic>) -> Self {
        let (source, mut body) = (skeleton.source, Body::default());
        Self { source, skeleton, faults, block: body.add_block(None), body, pos: Pos::default() }
    }

    /// The body of this one of the skeleton's initializers.
    pub(super) fn initializer(mut self, part: usize) -> Body {
        let (source, skeleton) = (self.source, self.skeleton);
        let mut parts = (0..).map(|store: usize| store / STORES_PER_INITIALIZER);
        let mut next_is_own = || parts.next() == Some(part);
        for (global, data) in &source.globals {
            if let Some(initial) = data.initial
                && next_is_own()
            {
                let value = self.constant(data.ty, initial);
                self.emit(Op::SetGlobal(skeleton.global(global)), &[value], &[]);
            }
        }
        for (object, data) in &source.prebuilt {
            for (at, &content) in data.contents.iter().enumerate() {
                if next_is_own() {
                    self.fill(object, at, content);
                }
            }
        }
        if part == 0 {
            for &other in &skeleton.initializers[1..] {
                self.emit(Op::Call(other), &[], &[]);
            }
        }
        self.end(Exit::Return, &[], Vec::new());
        self.body
    }

    /// Stores `content` in the field or element `at` of `object`, which starts as all zeros.
    fn fill(&mut self, object: Prebuilt, at: usize, content: Const) {
        let (types, ty) = (&self.source.types, self.source.prebuilt[object].ty);
        let field = types.fields(ty).get(at).copied();
        let storage = field.map(|field| types[field].storage).or(types.element(ty));
        let Some(storage) = storage.filter(|it| content != Const::zero(it.ty)) else { return };
        let object = self.constant(Type::Ref(ty), Const::Object(object));
        let value = self.constant(storage.ty, content);
        let value = self.pack(storage, value);
        match field {
            Some(field) => {
                self.emit(Op::SetField(self.skeleton.field(field)), &[object, value], &[])
            }
            None => self.set_item(ty, object, at, value),
        }
    }

    /// Stores a packed `value` in an `array` that has the type `ty` in the source.
    fn set_item(&mut self, ty: HeapType, array: Value, at: usize, value: Value) {
        let index = self.i32(at as i32);
        self.emit(Op::SetItem(self.skeleton.heap(ty)), &[array, index, value], &[]);
    }

    pub(super) fn function(mut self, old: &Body) -> Body {
        let mut variables = SecondaryMap::new();
        for (value, data) in old.values.iter().filter(|(_, data)| data.constant.is_none()) {
            variables[value] = Some(self.body.add_value(self.skeleton.value(data.ty), None));
        }
        let assigned =
            |values: &[Value]| -> Values { values.iter().flat_map(|&v| variables[v]).collect() };
        let read = |this: &mut Self, values: &[Value]| -> Values {
            let constant = |value: Value| old.as_const(value).unwrap_or(Const::Undef);
            let one =
                |&v: &Value| variables[v].unwrap_or_else(|| this.constant(old.ty(v), constant(v)));
            values.iter().map(one).collect()
        };
        self.body.params = assigned(&old.params).into_vec();
        for (block, data) in &old.blocks {
            if block != old.entry() {
                self.body.add_block(None);
            }
            self.body.blocks[block].params = assigned(&data.params).into_vec();
        }
        for (block, data) in &old.blocks {
            self.block = block;
            for inst in &data.insts {
                self.pos = inst.pos;
                let args = read(&mut self, &inst.args);
                self.operation(inst.op, &args, &old.types_of(&inst.args), &assigned(&inst.results));
            }
            let term = &data.term;
            self.pos = term.pos;
            let args = read(&mut self, &term.args);
            let edge =
                |edge: &Edge| Edge { target: edge.target, args: read(&mut self, &edge.args) };
            let edges: Vec<Edge> = term.edges.iter().map(edge).collect();
            self.terminator(term.exit, args, &old.types_of(&term.args), edges);
        }
        self.body
    }

    fn terminator(&mut self, exit: Exit, mut args: Values, types: &[Type], mut edges: Vec<Edge>) {
        let exit = match exit {
            Exit::Branch => {
                args[0] = self.truth(args[0]);
                exit
            }
            Exit::Switch => {
                args[0] = self.index(args[0]);
                exit
            }
            Exit::Throw => {
                self.help(Helper::Throw, &std::mem::take(&mut args));
                Exit::Unreachable
            }
            Exit::TailCall(op) if let Some(call) = self.renamed(op) => Exit::TailCall(call),
            Exit::Try(op) if let Some(call) = self.renamed(op) => {
                edges.truncate(2);
                self.catch_at(edges[1].target);
                Exit::Try(call)
            }
            Exit::Try(Op::Prim(prim)) if prim.is_checked() => {
                let overflows = self.help(Helper::Scalar(prim, types[0]), &args);
                let result = self.compute(unchecked(prim).into(), &args, types[0]);
                let success = &self.body.blocks[edges[0].target].params;
                edges[0].args = success.iter().map(|_| result).collect();
                if let Some(&exception) = self.body.blocks[edges[1].target].params.first() {
                    edges[1].args.push(self.body.constant(self.body.ty(exception), Const::Null));
                }
                edges = vec![edges[1].clone(), edges[0].clone()];
                args = [self.truth(overflows[0])][..].into();
                Exit::Branch
            }
            Exit::TailCall(op) | Exit::Try(op) => return self.refuse(op),
            Exit::Jump | Exit::Return | Exit::Unreachable => exit,
        };
        self.end(exit, &args, edges);
    }

    /// Makes `landing` take the module's one tag, whose payload is the exception.
    fn catch_at(&mut self, landing: Block) {
        let exception = self.body.add_value(self.skeleton.value(Type::any()), None);
        let data = &mut self.body.blocks[landing];
        data.catch = Some(Catch { tag: Some(0), with_exception: false });
        if data.params.is_empty() {
            data.params.push(exception);
        }
    }

    /// What `op` is in Wasm, if it takes the same operands there and gives the same results.
    fn renamed(&self, op: Op) -> Option<Op> {
        match op {
            Op::Call(func) => Some(Op::Call(self.skeleton.func(func))),
            Op::CallIndirect(ty) => {
                Some(Op::CallIndirect(self.skeleton.heap(self.skeleton.source.callee_type(ty))))
            }
            Op::Malloc(ty) => Some(Op::Malloc(self.skeleton.heap(ty))),
            Op::GetGlobal(global) => Some(Op::GetGlobal(self.skeleton.global(global))),
            Op::SetGlobal(global) => Some(Op::SetGlobal(self.skeleton.global(global))),
            Op::CheckedCast(to) => Some(Op::CheckedCast(self.exact(to))),
            _ => None,
        }
    }

    /// `types` are those that the operands have in the source.
    fn operation(&mut self, op: Op, args: &[Value], types: &[Type], results: &[Value]) {
        let source = &self.source.types;
        let element = |array: HeapType| source.element(array).unwrap_or(Storage::of(Type::I32));

        if let Some(ty) = op.allocated().filter(|&ty| source[ty].finalized) {
            let name = source.show(Type::Ref(ty)).replace("ref ", "");
            let message = format!("`{name}` has a finalizer, which WebAssembly would not run");
            return self.faults.push(Diagnostic::new(self.pos, message));
        }
        let value = match op {
            _ if let Some(renamed) = self.renamed(op) => return self.emit(renamed, args, results),
            Op::Const | Op::SameAs | Op::CastPointer(_) => args[0],
            Op::Prim(prim) => self.scalar(prim, args, types[0]),
            Op::Select => {
                let condition = self.truth(args[0]);
                return self.emit(op, &[condition, args[1], args[2]], results);
            }

            Op::New(ty) => {
                let fields = source.fields(ty).iter().zip(args);
                let args: Values =
                    fields.map(|(&field, &arg)| self.pack(source[field].storage, arg)).collect();
                return self.emit(Op::New(self.skeleton.heap(ty)), &args, results);
            }
            Op::GetField(field) => {
                let lowered = self.skeleton.field(field);
                let held = self.skeleton.module.types[lowered].storage.ty;
                let value = self.compute(Op::GetField(lowered), args, held);
                self.unpack(source[field].storage, value)
            }
            Op::SetField(field) => {
                let value = self.pack(source[field].storage, args[1]);
                return self.emit(Op::SetField(self.skeleton.field(field)), &[args[0], value], &[]);
            }
            Op::MallocArray(ty) => {
                let length = self.index(args[0]);
                return self.emit(Op::MallocArray(self.skeleton.heap(ty)), &[length], results);
            }
            Op::NewArray(ty) if args.len() > limits::FIXED_ELEMENTS => {
                let length = self.i32(args.len() as i32);
                let made = Type::NonNull(self.skeleton.heap(ty));
                let array = self.compute(Op::MallocArray(self.skeleton.heap(ty)), &[length], made);
                for (at, &arg) in args.iter().enumerate() {
                    let value = self.pack(element(ty), arg);
                    self.set_item(ty, array, at, value);
                }
                array
            }
            Op::NewArray(ty) => {
                let args: Values = args.iter().map(|&arg| self.pack(element(ty), arg)).collect();
                return self.emit(Op::NewArray(self.skeleton.heap(ty)), &args, results);
            }
            Op::GetItem(ty) => {
                let (array, index) = (self.skeleton.heap(ty), self.index(args[1]));
                let held = self.skeleton.module.types.element(array).map_or(Type::I32, |it| it.ty);
                let value = self.compute(Op::GetItem(array), &[args[0], index], held);
                self.unpack(element(ty), value)
            }
            Op::SetItem(ty) => {
                let operands = [args[0], self.index(args[1]), self.pack(element(ty), args[2])];
                return self.emit(Op::SetItem(self.skeleton.heap(ty)), &operands, &[]);
            }
            Op::Length => {
                let length = self.compute(op, args, Type::I32);
                self.widen(length, self.source.target.index_type, Prim::ExtendU)
            }
            Op::IsInstance(to) => self.test(Op::IsInstance(self.exact(to)), args),
            Op::PtrEq if !self.compares_functions(args) => self.test(op, args),
            Op::KeepAlive => return,
            Op::FailResume => {
                let always = self.i32(1);
                self.help(Helper::TrapIf, &[always]);
                return;
            }
            Op::Print => return self.print(args, types),
            _ => return self.refuse(op),
        };
        if let Some(&result) = results.first() {
            let to = self.body.ty(result);
            let fits = self.skeleton.module.types.is_subtype(self.body.ty(value), to);
            self.emit(if fits { Op::SameAs } else { Op::CastPointer(to) }, &[value], &[result]);
        }
    }

    fn scalar(&mut self, prim: Prim, args: &[Value], ty: Type) -> Value {
        let result = prim.scheme().result.at(ty);
        if self.skeleton.helper(Helper::Scalar(prim, ty)).is_some() {
            let given = self.help(Helper::Scalar(prim, ty), args);
            if !prim.is_checked() {
                return given[0];
            }
            self.help(Helper::TrapIf, &given);
            return self.compute(unchecked(prim).into(), args, ty);
        }
        match prim {
            Prim::BoolToI32 => args[0],
            Prim::CharToInt => self.compute(Prim::ExtendU.into(), args, Type::I64),
            Prim::Not if ty == Type::Bool => {
                let zero = self.i32(0);
                self.test(Prim::Eq.into(), &[args[0], zero])
            }
            _ if prim.scheme().result == Role::Fixed(Type::Bool) => self.test(prim.into(), args),
            _ => self.compute(prim.into(), args, self.skeleton.value(result)),
        }
    }

    fn print(&mut self, args: &[Value], types: &[Type]) {
        for (&arg, &ty) in args.iter().zip(types) {
            let shown = match self.body.ty(arg) {
                reference @ Type::Ref(_) => {
                    let null = self.body.constant(reference, Const::Null);
                    self.test(Op::PtrEq, &[arg, null])
                }
                _ => arg,
            };
            self.help(runtime::print(ty), &[shown]);
        }
        self.help(Helper::PrintLine, &[]);
    }

    fn compares_functions(&self, args: &[Value]) -> bool {
        let is_function = |heap: HeapType| self.skeleton.module.types.signature(heap).is_some();
        args.iter().all(|&arg| self.body.as_const(arg) != Some(Const::Null))
            && args.iter().any(|&arg| self.body.ty(arg).referent().is_some_and(is_function))
    }

    fn constant(&mut self, ty: Type, constant: Const) -> Value {
        let ty = self.skeleton.value(ty);
        let constant = match constant {
            Const::Bool(value) => Const::I32(value.into()),
            Const::Char(value) => Const::I32(value as i32),
            Const::Func(func) => Const::Func(self.skeleton.func(func)),
            Const::Undef => Const::zero(ty),
            Const::Object(object) => {
                return self.compute(Op::GetGlobal(self.skeleton.holder(object)), &[], ty);
            }
            _ => constant,
        };
        self.body.constant(ty, constant)
    }

    fn i32(&mut self, value: i32) -> Value {
        self.body.constant(Type::I32, Const::I32(value))
    }

    /// A value as packed storage takes it.
    fn pack(&mut self, storage: Storage, value: Value) -> Value {
        let wide = storage.packing.is_some() && storage.ty == Type::I64;
        if wide { self.compute(Prim::Wrap.into(), &[value], Type::I32) } else { value }
    }

    fn unpack(&mut self, storage: Storage, value: Value) -> Value {
        let value = match storage.packing {
            None => return value,
            Some(Packing::I8) => self.compute(Prim::Extend8.into(), &[value], Type::I32),
            Some(Packing::I16) => self.compute(Prim::Extend16.into(), &[value], Type::I32),
            Some(Packing::U8 | Packing::U16) => value,
        };
        self.widen(value, storage.ty, Prim::Extend)
    }

    fn widen(&mut self, value: Value, to: Type, how: Prim) -> Value {
        if to == Type::I64 { self.compute(how.into(), &[value], to) } else { value }
    }

    fn index(&mut self, value: Value) -> Value {
        match self.body.as_const(value) {
            _ if self.body.ty(value) == Type::I32 => value,
            Some(Const::I64(index)) => self.i32(u32::try_from(index).map_or(-1, u32::cast_signed)),
            _ => self.help(Helper::Narrow, &[value])[0],
        }
    }

    /// The `bool` that an `i32` stands for.
    fn truth(&mut self, value: Value) -> Value {
        let zero = self.i32(0);
        self.compute(Prim::Ne.into(), &[value, zero], Type::Bool)
    }

    /// The `bool` that `op` gives, as an `i32`.
    fn test(&mut self, op: Op, args: &[Value]) -> Value {
        let truth = self.compute(op, args, Type::Bool);
        self.compute(Prim::BoolToI32.into(), &[truth], Type::I32)
    }

    fn help(&mut self, helper: Helper, args: &[Value]) -> Values {
        let func = self.skeleton.helper(helper).expect("the skeleton saw what the bodies need");
        let results = self.skeleton.module.signature(func).results.iter();
        let results: Values = results.map(|&ty| self.body.add_value(ty, None)).collect();
        self.emit(Op::Call(func), args, &results);
        results
    }

    fn compute(&mut self, op: Op, args: &[Value], ty: Type) -> Value {
        let result = self.body.add_value(ty, None);
        self.emit(op, args, &[result]);
        result
    }

    fn emit(&mut self, op: Op, args: &[Value], results: &[Value]) {
        self.body.blocks[self.block].insts.push(Inst::new(op, args, results, self.pos));
    }

    fn end(&mut self, exit: Exit, args: &[Value], edges: Vec<Edge>) {
        self.body.blocks[self.block].term = Terminator::new(exit, args, edges, self.pos);
    }

    fn refuse(&mut self, op: Op) {
        let message = format!("`{}` has no meaning in WebAssembly", op.name(self.source));
        let fault = Diagnostic::new(self.pos, message);
        self.faults.push(match op {
            Op::Opaque(_) => fault.with_help("declare it as an `extern func` to import it"),
            Op::PtrEq => fault.with_help("there, a function can only be compared with null"),
            _ => fault,
        });
    }

    /// The type that a cast tests for, which may rule out null.
    fn exact(&self, ty: Type) -> Type {
        let lowered = self.skeleton.value(ty);
        if matches!(ty, Type::NonNull(_)) { lowered.non_null() } else { lowered }
    }
}

fn unchecked(prim: Prim) -> Prim {
    match prim {
        Prim::AddOvf => Prim::Add,
        Prim::SubOvf => Prim::Sub,
        _ => Prim::Mul,
    }
}
