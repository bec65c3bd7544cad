//! Building programs, at once and in stages.

use eggress::Optimizer;
use eggress::ir::staging::{
    self, Argument, Helper, Interface, Marked, Placeholder, Policy, Stage, StageError,
};
use eggress::ir::{
    Const, FunctionBuilder, GlobalData, Module, Op, Operand, Operands, Packing, Pos, PrebuiltData,
    Prim, Signature, Storage, Trap, Type, Types, Var,
};

use super::{parse, run};

/// `@main` prints `output` before and after it is optimized, and then allocates nothing.
fn assert_dissolves(mut module: Module, args: &[i64], output: &str) {
    assert_eq!(run(&module, args).0, output);
    Optimizer::new().verify_each(true).optimize(&mut module).unwrap();
    assert_eq!(run(&module, args), (output.into(), 0));
}

struct Twice(Var);

impl Operands for Twice {
    fn into_list(self) -> Vec<Operand> {
        vec![self.0.into(), Operand::Var(self.0)]
    }
}

#[test]
fn a_generator_of_objects() {
    let mut module = Module::default();
    let point = module.types.add_struct("Point", &[("x", Type::I64), ("y", Type::I64)]);
    let y = module.types.field_named(point, "y").unwrap();
    let parabola = module.declare_generator("parabola", [], Type::Ref(point), None);
    let mut f = FunctionBuilder::new(&mut module, parabola);
    let (x, step) = (f.variable("x", Type::I64), f.block("step"));
    f.assign(x, 0);
    f.jump(step);
    f.switch_to(step);
    let square = f.value(Prim::Mul, Twice(x));
    let made = f.value(Op::New(point), [x, square]);
    f.emit(Op::Yield, made);
    let next = f.value(Prim::Add, (x, 1));
    f.assign(x, next);
    f.jump(step);
    f.finish().unwrap();

    let main = module.declare("main", Signature::new([Type::I64], []));
    let mut f = FunctionBuilder::new(&mut module, main);
    let limit = f.param(0, "limit");
    let [next, show, done] = ["next", "show", "done"].map(|name| f.block(name));
    let points = f.value(Op::Call(parabola), ());
    f.jump(next);
    f.switch_to(next);
    let resumed = f.emit(Op::Resume, points);
    let height = f.value(Op::GetField(y), resumed[1]);
    let is_low = f.value(Prim::Lt, (height, limit));
    f.branch(is_low, show, done);
    f.switch_to(show);
    f.emit(Op::Print, vec![height]);
    f.jump(next);
    f.switch_to(done);
    f.ret(());
    f.finish().unwrap();
    assert_dissolves(module, &[10], "0\n1\n4\n9\n");
}

#[test]
fn a_method_that_throws() {
    let mut module = Module::default();
    let [table, animal] =
        ["Table", "Animal"].map(|it| module.types.declare(it, Some(Types::any())));
    let hiss = module.declare("hiss", Signature::new([Type::Ref(animal)], []));
    let method = module.funcs[hiss].ty;
    module
        .types
        .define_struct(table, &[("greet", Storage::of(Type::Ref(method)).immutable())])
        .unwrap();
    module
        .types
        .define_struct(animal, &[("table", Storage::of(Type::Ref(table)).immutable())])
        .unwrap();
    let cat = module.types.add_substruct("Cat", animal, &[("lives", Type::I64)]);
    assert!(module.types.extends(cat, animal) && !module.types.extends(animal, cat));
    assert_eq!(module.types.join(Type::NonNull(cat), Type::Ref(animal)), Some(Type::Ref(animal)));
    let cats = module.prebuilt.push(PrebuiltData::new("cats", table, [Const::Func(hiss)]));
    let [greet, table] = [table, animal].map(|ty| module.types.fields(ty)[0]);
    let mut f = FunctionBuilder::new(&mut module, hiss);
    let this = f.param(0, "this");
    f.throw(this);
    f.finish().unwrap();

    let main = module.declare("main", Signature::default());
    let mut f = FunctionBuilder::new(&mut module, main);
    let (caught, handler) = (f.variable("e", Type::any()), f.block("handler"));
    let tom = f.value(Op::New(cat), (Const::Object(cats), 9));
    let methods = f.value(Op::GetField(table), tom);
    let callee = f.value(Op::GetField(greet), methods);
    f.emit_catching(Op::CallIndirect(method), (tom, callee), Some(caught), handler);
    f.unreachable();
    f.switch_to(handler);
    let is_cat = f.value(Op::IsInstance(Type::NonNull(cat)), caught);
    f.emit(Op::Print, is_cat);
    f.ret(());
    f.finish().unwrap();
    assert_dissolves(module, &[], "true\n");
}

#[test]
fn arrays_packed_fields_globals_and_a_switch() {
    let mut module = Module::default();
    let array = module.types.array(Type::I64);
    let byte = module.types.declare("Byte", Some(Types::any()));
    module
        .types
        .define_struct(byte, &[("bits", Storage::of(Type::I64).packed(Packing::U8))])
        .unwrap();
    let bits = module.types.fields(byte)[0];
    let global = module.globals.push(GlobalData::new("start", Type::I64, Const::I64(300)));
    let main = module.declare("main", Signature::new([Type::I64], []));
    let mut f = FunctionBuilder::new(&mut module, main);
    let (n, [zero, other]) = (f.param(0, "n"), ["zero", "other"].map(|name| f.block(name)));
    f.switch(n, &[zero], other);
    assert!(f.has_ended());
    f.switch_to(zero);
    f.tail_call(Op::Call(main), 1);
    f.switch_to(other);
    let (start, object) = (f.value(Op::GetGlobal(global), ()), f.value(Op::Malloc(byte), ()));
    f.emit(Op::SetField(bits), (object, start));
    let narrowed = f.value(Op::GetField(bits), object);
    let pair = f.value(Op::NewArray(array), (n, narrowed));
    let (last, length) = (f.value(Op::GetItem(array), (pair, 1)), f.value(Op::Length, pair));
    f.emit(Op::Print, (last, length, true, 'x'));
    f.ret(());
    f.finish().unwrap();
    assert_dissolves(module, &[0], "44 2 true x\n");
}

#[test]
fn scalars_are_evaluated() {
    let eval = |name: &str, a: i64, b: i64| {
        Prim::named(name).unwrap().eval(&[Const::I64(a), Const::I64(b)])
    };
    assert_eq!(eval("add", i64::MAX, 1), Ok(Const::I64(i64::MIN)));
    assert_eq!(eval("add_ovf", i64::MAX, 1), Err(Trap::Overflow));
    assert_eq!(eval("rem", 1, 0), Err(Trap::DivisionByZero));
    assert_eq!(eval("shl", 1, 65), Ok(Const::I64(2)));
    assert!(Prim::ALL.iter().all(|&prim| Prim::ALL[prim as usize] == prim));
    assert_eq!(Const::int(Type::I32, 1 << 32), Some(Const::zero(Type::I32)));
    assert_ne!(Const::f64(0.0), Const::f64(-0.0));
}

#[test]
fn a_mistake_names_its_function_and_both_sources() {
    let mut module = Module::default();
    let main = module.declare("main", Signature::default());
    let mut f = FunctionBuilder::new(&mut module, main);
    f.at(Pos::new(3, 4));
    f.value(Prim::Add, (1, 2.0));
    f.ret(());
    let error = f.finish().unwrap_err();
    assert_eq!(
        (error.func.as_str(), error.pos, error.caller.file()),
        ("main", Pos::new(3, 4), file!())
    );
    assert!(module.funcs[main].body.is_none());
}

#[test]
fn functions_are_added_to_an_optimized_module() {
    let optimizer = Optimizer::new().incremental(true);
    let mut module = parse(
        "struct Box { value: i64 }\nfunc @wrap(x: i64) -> ref Box {\n  p = new Box(x)\n  return p\n}",
    );
    optimizer.optimize(&mut module).unwrap();
    let wrap = module.func_named("wrap").unwrap();
    let value = module.types.fields(module.types.named("Box").unwrap())[0];
    let main = module.declare("main", Signature::default());
    let mut f = FunctionBuilder::new(&mut module, main);
    let boxed = f.value(Op::Call(wrap), 7);
    let seven = f.value(Op::GetField(value), boxed);
    f.emit(Op::Print, seven);
    f.ret(());
    f.finish().unwrap();
    optimizer.optimize(&mut module).unwrap();
    assert_eq!(run(&module, &[]), ("7\n".into(), 0));
    assert!(module.open && !module.funcs[wrap].removed);
}

struct OnlyTypes;

impl Policy for OnlyTypes {
    fn key(&self, _: usize, argument: Argument, _: &Module) -> Option<Argument> {
        Some(Argument::Value(argument.ty()))
    }
}

fn product(name: &str) -> Helper {
    Helper::new(
        name,
        |key| vec![key[0].ty()],
        |_, f, _, values| {
            let product = f.value(Prim::Mul, values);
            f.ret(product);
            Ok(())
        },
    )
}

#[test]
fn helpers_are_copied_for_each_key() -> Result<(), StageError> {
    let (mut module, mut stage) = (Module::default(), Stage::default());
    stage.add_helper(product("marked").with_policy(Marked::new([1])));
    stage.add_helper(product("shared").with_policy(OnlyTypes));
    let main = module.declare("main", Signature::new([Type::I64], []));
    let mut f = FunctionBuilder::new(&mut module, main);
    let x = f.param(0, "x");
    for (helper, factor) in
        [("marked", 2), ("marked", 3), ("marked", 2), ("shared", 4), ("shared", 5)]
    {
        let results = stage.call(&mut f, helper, &[x.into(), Const::I64(factor).into()])?;
        f.emit(Op::Print, results);
    }
    let unmarked = stage.call(&mut f, "marked", &[x.into(), x.into()]);
    assert!(matches!(unmarked, Err(StageError::NotConstant { .. })));
    assert!(matches!(stage.call(&mut f, "missing", &[]), Err(StageError::UnknownHelper(_))));
    f.ret(());
    f.finish()?;
    stage.finish(&mut module)?;
    assert_eq!(stage.copies(), 3);
    assert_dissolves(module, &[10], "20\n30\n20\n40\n50\n");
    Ok(())
}

#[test]
fn definitions_may_follow_their_uses() -> Result<(), StageError> {
    let (mut module, mut stage) = (Module::default(), Stage::default());
    let cell = stage.declare_struct(&mut module, "Cell", Some(Types::any()));
    let signature = Signature::new([Type::Ref(cell)], [Type::I64]);
    let get = stage.declare_function(&mut module, "get", signature.clone());
    let answer = stage.declare_constant(&mut module, "answer", Type::I64);
    stage.define_struct(&mut module, cell, &[("value", Storage::of(Type::I64))])?;
    stage.add_method(cell, "get", get);
    let readable =
        Interface::default().method("get", &[Placeholder::This], &[Placeholder::Is(Type::I64)]);
    stage.implement(cell, &Interface::extending(&readable));

    let main = module.declare("main", Signature::default());
    let mut f = FunctionBuilder::new(&mut module, main);
    let number = f.value(answer.get(), ());
    let object = f.value(Op::New(cell), number);
    let opaque = staging::convert(&mut f, object, Type::any())?;
    let object = staging::convert(&mut f, opaque, Type::Ref(cell))?;
    let results = stage.call_method(&mut f, object, "get", &[])?;
    f.emit(Op::Print, results);
    f.ret(());
    f.finish()?;

    let value = module.types.fields(cell)[0];
    stage.define_function(&mut module, get, signature, move |_, f| {
        let this = f.param(0, "this");
        let held = f.value(Op::GetField(value), this);
        f.ret(held);
        Ok(())
    })?;
    assert!(matches!(stage.finish(&mut module), Err(StageError::Undefined { .. })));
    let wrong = stage.define_constant(&mut module, answer, Const::Bool(true));
    assert!(matches!(wrong, Err(StageError::Mismatch { .. })));
    stage.define_constant(&mut module, answer, Const::I64(42))?;
    stage.finish(&mut module)?;
    assert_eq!(stage.value_of(&module, answer)?, Const::I64(42));
    assert_dissolves(module, &[], "42\n");
    Ok(())
}
