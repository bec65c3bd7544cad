//! Declares an operator, and teaches the optimizer about it with rules.

use std::error::Error;

use eggress::Optimizer;
use eggress::formats::eir;
use eggress::interp::Interpreter;
use eggress::ir::{
    Const, Effects, Func, FunctionBuilder, Module, Op, Opaque, OpaqueData, Signature, Type, Var,
};
use eggress::rules::RuleSet;

const RULES: &str = "
rule fold-max: (max ?a:const ?b:const) => {max(?a, ?b)}
rule max-twice: (max (max ?x ?y) ?y) => (max ?x ?y)";

fn main() -> Result<(), Box<dyn Error>> {
    let mut module: Module = Module::default();
    let binary: Signature = Signature::new([Type::I64; 2], [Type::I64]);
    let max: OpaqueData = OpaqueData::new("max", binary, Effects::NONE)
        .with_cost(2)
        .with_meaning(|operands| Ok(operands[0].max(operands[1])));
    let mut rules: RuleSet = RuleSet::shipped();
    rules.add_operator(&max)?;
    rules.add_text("max.rules", RULES)?;
    let max: Opaque = module.opaques.push(max);

    // print(max(max(x, 3), max(2, 3)))
    let main: Func = module.declare("main", Signature::new([Type::I64], []));
    let mut f: FunctionBuilder<'_> = FunctionBuilder::new(&mut module, main);
    let x: Var = f.param(0, "x");
    let left: Var = f.value(Op::Opaque(max), (x, 3));
    let right: Var = f.value(Op::Opaque(max), (2, 3));
    let result: Var = f.value(Op::Opaque(max), (left, right));
    f.emit(Op::Print, result);
    f.ret(());
    f.finish()?;

    Optimizer::new().rules(rules).optimize(&mut module)?;
    let text: String = eir::print(&module);
    print!("{text}");
    assert_eq!(text.matches("= max").count(), 1);
    assert_eq!(Interpreter::new(&module).run(main, &[Const::I64(-5)]).output, "3\n");
    Ok(())
}
