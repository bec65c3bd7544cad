//! Helpers, delayed definitions, methods and conversions, through the builder.

use eggress::ir::staging::{
    Argument, Given, Helper, Interface, Marked, Placeholder, Policy, Stage, StageError, convert,
};
use eggress::ir::{
    Const, Func, FunctionBuilder, HeapKind, Module, Op, Prim, Signature, Storage, Type,
};

use crate::{names, output};

fn show() -> Helper {
    Helper::new(
        "show",
        |_| vec![],
        |_, f, _, values| {
            f.emit(Op::Print, values);
            f.ret(());
            Ok(())
        },
    )
}

fn build(
    module: &mut Module,
    name: &str,
    signature: Signature,
    code: impl FnOnce(&mut FunctionBuilder<'_>),
) -> Func {
    let func = module.declare(name, signature);
    let mut f = FunctionBuilder::new(module, func);
    code(&mut f);
    if !f.has_ended() {
        f.ret(());
    }
    f.finish().unwrap();
    func
}

fn main(module: &mut Module, code: impl FnOnce(&mut FunctionBuilder<'_>)) {
    build(module, "main", Signature::default(), code);
}

#[test]
fn equal_looking_constants_are_different_keys() {
    let (mut module, mut stage) = (Module::default(), Stage::default());
    stage.add_helper(show().with_policy(Marked::new([0])));
    let floats = [1.0, 0.0, -0.0, f64::NAN, f64::NAN].map(Const::f64);
    main(&mut module, |f| {
        for constant in [Const::I64(1), Const::Bool(true)].into_iter().chain(floats) {
            stage.call(f, "show", &[constant.into()]).unwrap();
        }
        let variable = f.value(Prim::Add, (1, 2));
        let error = stage.call(f, "show", &[variable.into()]).unwrap_err();
        assert!(matches!(error, StageError::NotConstant { number: 1, .. }));
    });
    assert_eq!(stage.copies(), 6);
    assert!(output(&module).starts_with("1\ntrue\n"));
}

#[test]
fn types_with_one_name_get_copies_with_different_names() {
    let (mut module, mut stage) = (Module::default(), Stage::default());
    stage.add_helper(show());
    let types = [0, 1].map(|_| Type::Ref(module.types.add_struct("Node", &[])));
    for ty in [types[0], types[1], types[0]] {
        stage.specialize(&mut module, "show", &[Argument::Type(ty)]).unwrap();
    }
    for count in [2, 3] {
        stage.specialize(&mut module, "show", &vec![Argument::Value(Type::I64); count]).unwrap();
    }
    assert_eq!(names(&module), ["show.Node", "show.Node.2", "show.i64.i64", "show.i64.i64.i64"]);
}

#[test]
fn a_policy_decides_what_is_shared() {
    struct Erase(Type);
    impl Policy for Erase {
        fn key(&self, _: usize, _: Argument, _: &Module) -> Option<Argument> {
            Some(Argument::Value(self.0))
        }
    }
    let (mut module, mut stage) = (Module::default(), Stage::default());
    let keep = Helper::new(
        "keep",
        |_| vec![],
        |_, f, _, values| {
            f.emit(Op::KeepAlive, values);
            f.ret(());
            Ok(())
        },
    );
    stage.add_helper(keep.with_policy(Erase(Type::any())));
    for name in ["A", "B"] {
        let ty = Type::Ref(module.types.add_struct(name, &[]));
        stage.specialize(&mut module, "keep", &[Argument::Value(ty)]).unwrap();
    }
    assert_eq!(names(&module), ["keep.any"]);
    let error = stage.specialize(&mut module, "keep", &[Argument::Value(Type::I64)]);
    assert!(matches!(error, Err(StageError::BadPolicy { .. })));
}

#[test]
fn a_growing_key_fails_and_leaves_nothing_behind() {
    let (mut module, mut stage) = (Module::default(), Stage::default());
    stage.add_helper(show());
    stage.add_helper(Helper::new(
        "grow",
        |_| vec![],
        |stage, f, key, _| {
            stage.call(f, "show", &[Const::Bool(true).into()])?;
            let array = f.module().types.intern(HeapKind::Array(Storage::of(key[0].ty())));
            stage.call(f, "grow", &[Type::Ref(array).into()])?;
            f.ret(());
            Ok(())
        },
    ));
    let kept = stage.specialize(&mut module, "show", &[Argument::Value(Type::I64)]).unwrap();
    let error = stage.specialize(&mut module, "grow", &[Argument::Type(Type::I64)]).unwrap_err();
    assert_eq!(error.to_string(), "the key of `@grow` keeps growing: stopped after 64 copies");
    assert_eq!((stage.copies(), names(&module)), (1, vec!["show.i64"]));
    assert_eq!(stage.specialize(&mut module, "show", &[Argument::Value(Type::I64)]), Ok(kept));
    main(&mut module, |f| drop(stage.call(f, "show", &[Const::Bool(false).into()]).unwrap()));
    assert_eq!((output(&module).as_str(), names(&module)[2]), ("false\n", "show.bool"));
}

#[test]
fn a_helper_can_call_itself() {
    let (mut module, mut stage) = (Module::default(), Stage::default());
    stage.add_helper(Helper::new(
        "count",
        |_| vec![],
        |stage, f, _, values| {
            let (more, done) = (f.block("more"), f.block("done"));
            f.emit(Op::Print, values[0]);
            let goes_on = f.value(Prim::Gt, (values[0], 1));
            f.branch(goes_on, more, done);
            f.switch_to(more);
            let less = f.value(Prim::Sub, (values[0], 1));
            stage.call(f, "count", &[Given::Var(less)])?;
            f.jump(done);
            f.switch_to(done);
            f.ret(());
            Ok(())
        },
    ));
    main(&mut module, |f| drop(stage.call(f, "count", &[Const::I64(3).into()]).unwrap()));
    assert_eq!((stage.copies(), output(&module).as_str()), (1, "3\n2\n1\n"));
}

#[test]
fn declarations_are_used_at_once_and_resolved_by_finish() {
    let (mut module, mut stage) = (Module::default(), Stage::default());
    let unary = || Signature::new([Type::I64], [Type::I64]);
    let pair = stage.declare_struct(&mut module, "Pair", None);
    let twice = stage.declare_function(&mut module, "twice", unary());
    let pointer = stage.declare_function_pointer(&mut module, "pointer", unary());
    let answer = stage.declare_constant(&mut module, "answer", Type::I64);
    let ty = module.funcs[twice].ty;
    main(&mut module, |f| {
        let (callee, argument) = (f.value(pointer.get(), ()), f.value(answer.get(), ()));
        let result = f.value(Op::CallIndirect(ty), (argument, callee));
        f.emit(Op::Print, result);
    });
    let code = move |_: &mut Stage, f: &mut FunctionBuilder<'_>| {
        let (x, field) = (f.param(0, "x"), f.module().types.fields(pair)[0]);
        let object = f.value(Op::New(pair), x);
        let y = f.value(Op::GetField(field), object);
        let sum = f.value(Prim::Add, (x, y));
        f.ret(sum);
        Ok(())
    };
    stage.define_function(&mut module, twice, unary(), code).unwrap();
    stage.define_struct(&mut module, pair, &[("x", Storage::of(Type::I64))]).unwrap();
    stage.define_constant(&mut module, pointer, Const::Func(twice)).unwrap();
    let error = stage.finish(&mut module).unwrap_err();
    assert_eq!(error.to_string(), "`answer` is declared as `i64` but never defined");

    stage.define_constant(&mut module, answer, Const::I64(21)).unwrap();
    let error = stage.value_of(&module, answer).unwrap_err().to_string();
    assert!(error.contains("still a delayed `i64`"), "{error}");
    stage.finish(&mut module).unwrap();
    assert_eq!(stage.value_of(&module, answer), Ok(Const::I64(21)));
    assert_eq!(output(&module), "42\n");
    assert!(!eggress::formats::eir::print(&module).contains("getglobal"));
    assert!(matches!(
        stage.define_constant(&mut module, answer, Const::I64(1)),
        Err(StageError::NotPending(_))
    ));
}

#[test]
fn a_definition_that_differs_names_both_types() {
    let (mut module, mut stage) = (Module::default(), Stage::default());
    let [ints, floats] = [Type::I64, Type::F64].map(|ty| Signature::new([ty], []));
    let func = stage.declare_function(&mut module, "f", ints.clone());
    let pointer = stage.declare_function_pointer(&mut module, "p", floats.clone());
    let errors = [
        stage.define_function(&mut module, func, floats, |_, _| Ok(())).unwrap_err(),
        stage.define_constant(&mut module, pointer, Const::Func(func)).unwrap_err(),
    ];
    for error in errors.map(|error| error.to_string()) {
        assert!(error.contains("func(i64)") && error.contains("func(f64)"), "{error}");
    }
    let returns_too_much = |_: &mut Stage, f: &mut FunctionBuilder<'_>| {
        f.ret(1);
        Ok(())
    };
    stage.define_function(&mut module, func, ints, returns_too_much).unwrap();
    assert!(matches!(stage.finish(&mut module), Err(StageError::Build(_))));
    assert!(matches!(stage.finish(&mut module), Err(StageError::Undefined { .. })));
}

#[test]
fn methods_are_inherited_and_checked_against_interfaces() {
    use Placeholder::{Is, This};
    let (mut module, mut stage) = (Module::default(), Stage::default());
    let base = module.types.add_struct("Base", &[]);
    let derived = module.types.declare("Derived", Some(base));
    module.types.define_struct(derived, &[]).unwrap();
    let size =
        build(&mut module, "size", Signature::new([Type::Ref(base)], [Type::I64]), |f| f.ret(7));
    let identity = |module: &mut Module, name: &str, ty: Type| {
        build(module, name, Signature::new([ty], [ty]), |f| {
            let this = f.param(0, "this");
            f.ret(this);
        })
    };
    stage.add_method(base, "size", size);
    main(&mut module, |f| {
        let object = f.value(Op::Malloc(derived), ());
        let size = stage.call_method(f, object, "size", &[]).unwrap();
        f.emit(Op::Print, size[0]);
    });
    assert_eq!(output(&module), "7\n");

    let sized = Interface::default().method("size", &[This], &[Is(Type::I64)]);
    stage.implement(derived, &Interface::extending(&sized).method("copy", &[This], &[This]));
    assert_eq!(
        stage.finish(&mut module).unwrap_err().to_string(),
        "`ref Derived` has no method `copy`"
    );
    stage.add_method(base, "copy", identity(&mut module, "copy_base", Type::Ref(base)));
    let error = stage.finish(&mut module).unwrap_err().to_string();
    assert!(error.contains("-> (ref Derived)") && error.contains("-> (ref Base)"), "{error}");
    stage.add_method(derived, "copy", identity(&mut module, "copy_derived", Type::Ref(derived)));
    stage.finish(&mut module).unwrap();
}

#[test]
fn conversions_keep_null_and_identity() {
    let mut module = Module::default();
    let [ty, other] = ["Box", "Other"].map(|name| module.types.add_struct(name, &[]));
    main(&mut module, |f| {
        let (object, null) = (f.value(Op::Malloc(ty), ()), f.constant(Type::Ref(ty), Const::Null));
        for value in [object, null] {
            let opaque = convert(f, value, Type::any()).unwrap();
            let back = convert(f, opaque, Type::Ref(ty)).unwrap();
            let (same, is_null) =
                (f.value(Op::PtrEq, (back, value)), f.value(Op::PtrEq, (back, null)));
            f.emit(Op::Print, (same, is_null));
        }
        let error = convert(f, null, Type::Ref(other)).unwrap_err();
        assert_eq!(error.to_string(), "`ref Box` cannot be viewed as `ref Other`");
    });
    assert_eq!(output(&module), "true false\ntrue true\n");
}
