//! Builds a program with a generic helper and a function pointer that is defined after its use.

use eggress::formats::eir;
use eggress::interp::Interpreter;
use eggress::ir::staging::{Delayed, Helper, Stage, StageError};
use eggress::ir::{Const, Func, FunctionBuilder, Module, Op, Prim, Signature, Type, Var};

/// `max(a, b)`, for integers and for floats.
fn max() -> Helper {
    Helper::new(
        "max",
        |key| vec![key[0].ty()],
        |_, f, key, values| {
            let greater: Prim = if key[0].ty() == Type::F64 { Prim::Fgt } else { Prim::Gt };
            let first_wins: Var = f.value(greater, values);
            let larger: Var = f.value(Op::Select, (first_wins, values[0], values[1]));
            f.ret(larger);
            Ok(())
        },
    )
}

fn main() -> Result<(), StageError> {
    let (mut module, mut stage): (Module, Stage) = Default::default();
    stage.add_helper(max());
    let unary: Signature = Signature::new([Type::I64], []);
    let report: Func = stage.declare_function(&mut module, "report", unary.clone());
    let hook: Delayed = stage.declare_function_pointer(&mut module, "hook", unary.clone());
    let through_hook: Op = Op::CallIndirect(module.funcs[report].ty);

    let main: Func = module.declare("main", Signature::default());
    let mut f: FunctionBuilder<'_> = FunctionBuilder::new(&mut module, main);
    let int: Var = stage.call(&mut f, "max", &[Const::I64(3).into(), Const::I64(7).into()])?[0];
    let float: Var =
        stage.call(&mut f, "max", &[Const::f64(0.5).into(), Const::f64(0.25).into()])?[0];
    let callee: Var = f.value(hook.get(), ());
    f.emit(through_hook, (int, callee));
    f.emit(Op::Print, float);
    f.ret(());
    f.finish()?;

    stage.define_constant(&mut module, hook, Const::Func(report))?;
    stage.define_function(&mut module, report, unary, |_, f| {
        let x: Var = f.param(0, "x");
        f.emit(Op::Print, x);
        f.ret(());
        Ok(())
    })?;
    stage.finish(&mut module)?;

    let output: String = Interpreter::new(&module).run(main, &[]).output;
    println!("{}\n{output}", eir::print(&module));
    assert!(output.starts_with("7\n0.5"));
    Ok(())
}
