//! The IR's operations in terms of those that Wasm has.
//!
//! A `bool` or a `char` becomes an `i32`, indices are narrowed, and every value is cast back to
//! its own type after it is loaded. The copies that this makes cost nothing once written.

use cranelift_entity::SecondaryMap;

use super::runtime::{self, Helper};
use super::skeleton::{STORES_PER_INITIALIZER, Skeleton};
use crate::diagnostic::Diagnostic;
use crate::formats::wasm::limits;
use crate::ir::{
    Appender, Block, Body, Catch, Const, Edge, Exit, Field, HeapType, Module, Op, Packing,
    Prebuilt, Prim, Role, Storage, Type, Value, Values,
};

pub(super) struct Lowering<'a> {
    source: &'a Module,
    skeleton: &'a Skeleton<'a>,
    faults: &'a mut Vec<Diagnostic>,
    code: Appender<Body>,
}

impl<'a> Lowering<'a> {
    pub(super) fn new(skeleton: &'a Skeleton<'a>, faults: &'a mut Vec<Diagnostic>) -> Self {
        Self { source: skeleton.source, skeleton, faults, code: Appender::start() }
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
                self.code.emit(Op::SetGlobal(skeleton.global(global)), &[value], &[]);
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
                self.code.emit(Op::Call(other), &[], &[]);
            }
        }
        self.code.returning(&[])
    }

    /// Stores `content` in the field or element `at` of `object`, which starts as all zeros.
    fn fill(&mut self, object: Prebuilt, at: usize, content: Const) {
        let (types, ty) = (&self.source.types, self.source.prebuilt[object].ty);
        let field = types.fields(ty).get(at).copied();
        let storage = field.map(|field| types[field].storage).or(types.element(ty));
        let Some(storage) = storage.filter(|it| content != Const::zero(it.ty)) else { return };
        let object = self.constant(Type::Ref(ty), Const::Object(object));
        let value = self.constant(storage.ty, content);
        match field {
            Some(field) => self.set_field(field, object, value),
            None => self.set_item(ty, object, at, value),
        }
    }

    fn set_field(&mut self, field: Field, object: Value, value: Value) {
        let value = self.pack(self.source.types[field].storage, value);
        self.code.emit(Op::SetField(self.skeleton.field(field)), &[object, value], &[]);
    }

    /// Stores `value` in an `array` that has the type `ty` in the source.
    fn set_item(&mut self, ty: HeapType, array: Value, at: usize, value: Value) {
        let value = self.source.types.element(ty).map_or(value, |it| self.pack(it, value));
        let index = self.i32(at as i32);
        self.code.emit(Op::SetItem(self.skeleton.heap(ty)), &[array, index, value], &[]);
    }

    pub(super) fn function(mut self, old: &Body) -> Body {
        let mut variables = SecondaryMap::new();
        for (value, data) in old.values.iter().filter(|(_, data)| data.constant.is_none()) {
            variables[value] = Some(self.code.body.add_value(self.skeleton.value(data.ty), None));
        }
        let assigned =
            |values: &[Value]| -> Values { values.iter().flat_map(|&v| variables[v]).collect() };
        let read = |this: &mut Self, values: &[Value]| -> Values {
            let constant = |value: Value| old.as_const(value).unwrap_or(Const::Undef);
            let one =
                |&v: &Value| variables[v].unwrap_or_else(|| this.constant(old.ty(v), constant(v)));
            values.iter().map(one).collect()
        };
        self.code.body.params = assigned(&old.params).into_vec();
        for (block, data) in &old.blocks {
            if block != old.entry() {
                self.code.body.add_block(None);
            }
            self.code.body.blocks[block].params = assigned(&data.params).into_vec();
        }
        for (block, data) in &old.blocks {
            self.code.block = block;
            for inst in &data.insts {
                self.code.pos = inst.pos;
                let args = read(&mut self, &inst.args);
                self.operation(inst.op, &args, &old.types_of(&inst.args), &assigned(&inst.results));
            }
            let term = &data.term;
            self.code.pos = term.pos;
            let args = read(&mut self, &term.args);
            let edge =
                |edge: &Edge| Edge { target: edge.target, args: read(&mut self, &edge.args) };
            let edges: Vec<Edge> = term.edges.iter().map(edge).collect();
            self.terminator(term.exit, args, &old.types_of(&term.args), edges);
        }
        self.code.body
    }

    fn terminator(&mut self, exit: Exit, mut args: Values, types: &[Type], mut edges: Vec<Edge>) {
        let exit = match exit {
            Exit::Branch | Exit::Switch => {
                args[0] =
                    if exit == Exit::Branch { self.truth(args[0]) } else { self.index(args[0]) };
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
                let result = self.code.compute(unchecked(prim), &args, types[0]);
                let success = &self.code.body.blocks[edges[0].target].params;
                edges[0].args = success.iter().map(|_| result).collect();
                if let Some(&exception) = self.code.body.blocks[edges[1].target].params.first() {
                    let body = &mut self.code.body;
                    edges[1].args.push(body.constant(body.ty(exception), Const::Null));
                }
                edges = vec![edges[1].clone(), edges[0].clone()];
                args = [self.truth(overflows[0])][..].into();
                Exit::Branch
            }
            Exit::TailCall(op) | Exit::Try(op) => return self.refuse(op),
            Exit::Jump | Exit::Return | Exit::Unreachable => exit,
        };
        self.code.end(exit, &args, edges);
    }

    /// Makes `landing` take the module's one tag, whose payload is the exception.
    fn catch_at(&mut self, landing: Block) {
        let exception = self.code.body.add_value(self.skeleton.value(Type::any()), None);
        let data = &mut self.code.body.blocks[landing];
        data.catch = Some(Catch { tag: Some(0), with_exception: false });
        if data.params.is_empty() {
            data.params.push(exception);
        }
    }

    /// What `op` is in Wasm, if it takes the same operands there and gives the same results.
    fn renamed(&self, op: Op) -> Option<Op> {
        let heap = |ty: HeapType| self.skeleton.heap(ty);
        match op {
            Op::Call(func) => Some(Op::Call(self.skeleton.func(func))),
            Op::CallIndirect(ty) => Some(Op::CallIndirect(heap(self.source.callee_type(ty)))),
            Op::Malloc(ty) => Some(Op::Malloc(heap(ty))),
            Op::GetGlobal(global) => Some(Op::GetGlobal(self.skeleton.global(global))),
            Op::SetGlobal(global) => Some(Op::SetGlobal(self.skeleton.global(global))),
            Op::CheckedCast(to) => Some(Op::CheckedCast(self.exact(to))),
            _ => None,
        }
    }

    /// `types` are those that the operands have in the source.
    fn operation(&mut self, op: Op, args: &[Value], types: &[Type], results: &[Value]) {
        let (source, skeleton) = (&self.source.types, self.skeleton);
        let element = |array: HeapType| source.element(array).unwrap_or(Storage::of(Type::I32));

        if let Some(ty) = op.allocated().filter(|&ty| source[ty].finalized) {
            let name = source.show(Type::Ref(ty)).replace("ref ", "");
            let message = format!("`{name}` has a finalizer, which WebAssembly would not run");
            return self.faults.push(Diagnostic::new(self.code.pos, message));
        }
        let value = match op {
            _ if let Some(op) = self.renamed(op) => return self.code.emit(op, args, results),
            Op::Const | Op::SameAs | Op::CastPointer(_) => args[0],
            Op::Prim(prim) => self.scalar(prim, args, types[0]),
            Op::Select => {
                let condition = self.truth(args[0]);
                return self.code.emit(op, &[condition, args[1], args[2]], results);
            }

            Op::New(ty) => {
                let fields = source.fields(ty).iter().zip(args);
                let args: Values =
                    fields.map(|(&field, &arg)| self.pack(source[field].storage, arg)).collect();
                return self.code.emit(Op::New(skeleton.heap(ty)), &args, results);
            }
            Op::GetField(field) => {
                let lowered = skeleton.field(field);
                let held = skeleton.module.types[lowered].storage.ty;
                let value = self.code.compute(Op::GetField(lowered), args, held);
                self.unpack(source[field].storage, value)
            }
            Op::SetField(field) => return self.set_field(field, args[0], args[1]),
            Op::MallocArray(ty) => {
                let length = self.index(args[0]);
                return self.code.emit(Op::MallocArray(skeleton.heap(ty)), &[length], results);
            }
            Op::NewArray(ty) if args.len() > limits::FIXED_ELEMENTS => {
                let (length, made) = (self.i32(args.len() as i32), skeleton.heap(ty));
                let array =
                    self.code.compute(Op::MallocArray(made), &[length], Type::NonNull(made));
                for (at, &arg) in args.iter().enumerate() {
                    self.set_item(ty, array, at, arg);
                }
                array
            }
            Op::NewArray(ty) => {
                let args: Values = args.iter().map(|&arg| self.pack(element(ty), arg)).collect();
                return self.code.emit(Op::NewArray(skeleton.heap(ty)), &args, results);
            }
            Op::GetItem(ty) => {
                let (array, index) = (skeleton.heap(ty), self.index(args[1]));
                let held = skeleton.module.types.element(array).map_or(Type::I32, |it| it.ty);
                let value = self.code.compute(Op::GetItem(array), &[args[0], index], held);
                self.unpack(element(ty), value)
            }
            Op::SetItem(ty) => {
                let operands = [args[0], self.index(args[1]), self.pack(element(ty), args[2])];
                return self.code.emit(Op::SetItem(skeleton.heap(ty)), &operands, &[]);
            }
            Op::Length => {
                let length = self.code.compute(op, args, Type::I32);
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
            let (from, to) = (self.code.body.ty(value), self.code.body.ty(result));
            let fits = skeleton.module.types.is_subtype(from, to);
            let copy = if fits { Op::SameAs } else { Op::CastPointer(to) };
            self.code.emit(copy, &[value], &[result]);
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
            return self.code.compute(unchecked(prim), args, ty);
        }
        match prim {
            Prim::BoolToI32 => args[0],
            Prim::CharToInt => self.code.compute(Prim::ExtendU, args, Type::I64),
            Prim::Not if ty == Type::Bool => {
                let zero = self.i32(0);
                self.test(Prim::Eq.into(), &[args[0], zero])
            }
            _ if prim.scheme().result == Role::Fixed(Type::Bool) => self.test(prim.into(), args),
            _ => self.code.compute(prim, args, self.skeleton.value(result)),
        }
    }

    fn print(&mut self, args: &[Value], types: &[Type]) {
        for (&arg, &ty) in args.iter().zip(types) {
            let shown = match self.code.body.ty(arg) {
                reference @ Type::Ref(_) => {
                    let null = self.code.body.constant(reference, Const::Null);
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
        args.iter().all(|&arg| self.code.body.as_const(arg) != Some(Const::Null))
            && args.iter().any(|&arg| self.code.body.ty(arg).referent().is_some_and(is_function))
    }

    fn constant(&mut self, ty: Type, constant: Const) -> Value {
        let ty = self.skeleton.value(ty);
        let constant = match constant {
            Const::Bool(value) => Const::I32(value.into()),
            Const::Char(value) => Const::I32(value as i32),
            Const::Func(func) => Const::Func(self.skeleton.func(func)),
            Const::Undef => Const::zero(ty),
            Const::Object(object) => {
                return self.code.compute(Op::GetGlobal(self.skeleton.holder(object)), &[], ty);
            }
            _ => constant,
        };
        self.code.body.constant(ty, constant)
    }

    fn i32(&mut self, value: i32) -> Value {
        self.code.body.constant(Type::I32, Const::I32(value))
    }

    /// A value as packed storage takes it.
    fn pack(&mut self, storage: Storage, value: Value) -> Value {
        let wide = storage.packing.is_some() && storage.ty == Type::I64;
        if wide { self.code.compute(Prim::Wrap, &[value], Type::I32) } else { value }
    }

    fn unpack(&mut self, storage: Storage, value: Value) -> Value {
        let value = match storage.packing {
            None => return value,
            Some(Packing::I8) => self.code.compute(Prim::Extend8, &[value], Type::I32),
            Some(Packing::I16) => self.code.compute(Prim::Extend16, &[value], Type::I32),
            Some(Packing::U8 | Packing::U16) => value,
        };
        self.widen(value, storage.ty, Prim::Extend)
    }

    fn widen(&mut self, value: Value, to: Type, how: Prim) -> Value {
        if to == Type::I64 { self.code.compute(how, &[value], to) } else { value }
    }

    fn index(&mut self, value: Value) -> Value {
        match self.code.body.as_const(value) {
            _ if self.code.body.ty(value) == Type::I32 => value,
            Some(Const::I64(index)) => self.i32(u32::try_from(index).map_or(-1, u32::cast_signed)),
            _ => self.help(Helper::Narrow, &[value])[0],
        }
    }

    /// The `bool` that an `i32` stands for.
    fn truth(&mut self, value: Value) -> Value {
        let zero = self.i32(0);
        self.code.compute(Prim::Ne, &[value, zero], Type::Bool)
    }

    /// The `bool` that `op` gives, as an `i32`.
    fn test(&mut self, op: Op, args: &[Value]) -> Value {
        let truth = self.code.compute(op, args, Type::Bool);
        self.code.compute(Prim::BoolToI32, &[truth], Type::I32)
    }

    fn help(&mut self, helper: Helper, args: &[Value]) -> Values {
        let func = self.skeleton.helper(helper).expect("the skeleton saw what the bodies need");
        let results = self.skeleton.module.signature(func).results.iter();
        let results: Values = results.map(|&ty| self.code.body.add_value(ty, None)).collect();
        self.code.emit(Op::Call(func), args, &results);
        results
    }

    fn refuse(&mut self, op: Op) {
        let message = format!("`{}` has no meaning in WebAssembly", op.name(self.source));
        let fault = Diagnostic::new(self.code.pos, message);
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
