//! Decides what the copies of a generic helper are specialized on.

use eggress::formats::eir;
use eggress::ir::staging::{Argument, Helper, Policy, Stage, StageError};
use eggress::ir::{Const, Func, FunctionBuilder, Module, Op, Prim, Signature, Type, Var};

/// Makes a copy for each small constant, and one more for all other arguments.
struct SmallConstants;

impl Policy for SmallConstants {
    fn key(&self, _: usize, argument: Argument, _: &Module) -> Option<Argument> {
        match argument {
            Argument::Constant(_, Const::I64(0..10)) => Some(argument),
            _ => Some(Argument::Value(argument.ty())),
        }
    }
}

fn main() -> Result<(), StageError> {
    let (mut module, mut stage): (Module, Stage) = Default::default();
    let scale: Helper = Helper::new(
        "scale",
        |_| vec![Type::I64],
        |_, f, _, values| {
            let product: Var = f.value(Prim::Mul, values);
            f.ret(product);
            Ok(())
        },
    );
    stage.add_helper(scale.with_policy(SmallConstants));

    let main: Func = module.declare("main", Signature::new([Type::I64], []));
    let mut f: FunctionBuilder<'_> = FunctionBuilder::new(&mut module, main);
    let x: Var = f.param(0, "x");
    for factor in [2, 3, 2, 100, 1000] {
        let scaled: Var = stage.call(&mut f, "scale", &[x.into(), Const::I64(factor).into()])?[0];
        f.emit(Op::Print, scaled);
    }
    f.ret(());
    f.finish()?;
    stage.finish(&mut module)?;

    let text: String = eir::print(&module);
    print!("{text}");
    assert_eq!(text.matches("= mul").count(), 3);
    Ok(())
}
