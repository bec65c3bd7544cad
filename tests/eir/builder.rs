//! The builder makes verified code, and names each misuse.

use eggress::analysis::verify;
use eggress::formats::eir;
use eggress::interp::Interpreter;
use eggress::ir::{Const, FunctionBuilder, Module, Op, Pos, Prim, Signature, Type};

#[test]
fn a_built_function_verifies_prints_and_runs() {
    let mut module = Module::default();
    let boxed = module.types.add_struct("Box", &[("value", Type::I64)]);
    let value = module.types.field_named(boxed, "value").unwrap();
    let main = module.declare("main", Signature::new([Type::I64], []));
    let mut f = FunctionBuilder::new(&mut module, main);
    let (n, item) = (f.param(0, "n"), f.variable("item", Type::Ref(boxed)));
    let [zero, other, overflow, _unused] =
        ["zero", "other", "overflow", "unused"].map(|it| f.block(it));
    let null = f.constant(Type::Ref(boxed), Const::Null);
    f.assign(item, null);
    f.switch(n, &[zero], other);
    f.switch_to(zero);
    f.emit(Op::Print, (item, 1.5, true));
    f.ret(());
    f.switch_to(other);
    let next = f.emit_catching(Prim::AddOvf, (n, 1), None, overflow)[0];
    let made = f.value(Op::New(boxed), next);
    f.assign(item, made);
    let loaded = f.value(Op::GetField(value), item);
    f.emit(Op::Print, loaded);
    f.ret(());
    f.switch_to(overflow);
    f.tail_call(Op::Call(main), 6);
    f.finish().unwrap();

    verify(&module).unwrap();
    for module in [&module, &eir::parse(&eir::print(&module)).unwrap()] {
        let output = |n| Interpreter::new(module).run(main, &[Const::I64(n)]).output;
        assert_eq!(output(0), "null 1.50000000000000000 true\n");
        assert_eq!(output(41), "42\n");
        assert_eq!(output(i64::MAX), "7\n");
    }
}

fn mistake(build: impl FnOnce(&mut FunctionBuilder<'_>)) -> String {
    let mut module = Module::default();
    let func = module.declare("f", Signature::new([Type::I64], [Type::I64]));
    let mut f = FunctionBuilder::new(&mut module, func);
    build(&mut f);
    let error = f.finish().unwrap_err();
    assert!(module.funcs[func].body.is_none());
    assert_eq!(error.caller.file(), file!());
    error.cause
}

#[test]
fn misuse_is_an_error_that_names_the_cause() {
    assert_eq!(mistake(|_| {}), "the block `entry` has no terminator");
    assert_eq!(mistake(|f| _ = f.param(1, "y")), "it has 1 parameter");
    assert_eq!(mistake(|f| f.ret(true)), "operand 1 of `return` must be `i64`, not `bool`");
    assert_eq!(mistake(|f| _ = f.emit(Prim::Add, 1)[0]), "`add` takes 2 operands, not 1");
    assert_eq!(mistake(|f| _ = f.value(Op::Print, 1)), "`print` gives 0 results, not 1");
    assert_eq!(mistake(|f| _ = f.emit(Op::Yield, 1)), "`yield` outside a generator");
    assert!(mistake(|f| f.throw(Const::Null)).contains("need a type"));
    let twice = mistake(|f| {
        f.ret(1);
        f.ret(2);
    });
    assert_eq!(twice, "the block `entry` has already ended");
    let unfilled = mistake(|f| {
        let next = f.block("next");
        f.jump(next);
    });
    assert_eq!(unfilled, "the block `next` has no terminator");
    let unassigned = mistake(|f| {
        let x = f.variable("x", Type::I64);
        f.ret(x);
    });
    assert_eq!(unassigned, "`x` is read but never assigned");
    let mistyped = mistake(|f| {
        let x = f.param(0, "x");
        f.assign(x, 1.5);
    });
    assert_eq!(mistyped, "`x` holds `i64`, not `f64`");
}

#[test]
fn ids_from_elsewhere_are_refused() {
    let mut other = Module::default();
    let foreign_type = other.types.add_struct("T", &[]);
    let foreign_type = other.types.add_struct("U", &[("t", Type::Ref(foreign_type))]);
    let func = other.declare("g", Signature::new([Type::I64; 3], []));
    let mut g = FunctionBuilder::new(&mut other, func);
    // Both have the numbers of something in the function that they are misused in.
    let (value, block) = (g.param(0, "z"), g.current_block());
    assert!(mistake(|f| f.ret(value)).contains("another function"));
    assert!(mistake(|f| f.jump(block)).contains("another function"));
    assert!(mistake(|f| _ = f.emit(Op::Malloc(foreign_type), ())).contains("another module"));
    let error = FunctionBuilder::new(&mut Module::default(), func).finish().unwrap_err();
    assert_eq!(error.cause, "it belongs to another module");
}

#[test]
fn code_that_nothing_reaches_need_not_be_complete() {
    let mut module = Module::default();
    let main = module.declare("main", Signature::default());
    let mut f = FunctionBuilder::new(&mut module, main);
    let (exception, handler) = (f.variable("exception", Type::any()), f.block("handler"));
    f.ret(());
    f.switch_to(handler);
    f.emit(Op::Print, [exception]);
    assert_eq!(f.type_of(exception), Some(Type::any()));
    f.finish().unwrap();
    assert_eq!(eir::print(&module), "func @main() {\nentry:\n  return\n}\n");

    let mut again = FunctionBuilder::new(&mut module, main);
    again.unreachable();
    assert_eq!(again.finish().unwrap_err().cause, "it already has code");
}

#[test]
fn a_gap_is_reported_where_its_block_was_made() {
    let mut module = Module::default();
    let main = module.declare("main", Signature::default());
    let mut f = FunctionBuilder::new(&mut module, main);
    f.at(Pos::new(3, 5));
    let (next, line) = (f.block("next"), line!());
    f.at(Pos::new(9, 1));
    f.jump(next);
    let error = f.finish().unwrap_err();
    assert_eq!((error.caller.line(), error.pos), (line, Pos::new(3, 5)));
}
