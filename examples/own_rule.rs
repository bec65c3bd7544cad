//! Builds a function, optimizes it with a rule of one's own, and runs it.

use eggress::Optimizer;
use eggress::formats::eir;
use eggress::interp::Interpreter;
use eggress::ir::{
    Const, Field, Func, FunctionBuilder, HeapType, Module, Op, Prim, Signature, Type, Var,
};
use eggress::rules::RuleSet;

fn main() -> Result<(), Box<dyn std::error::Error>> {
    let mut module: Module = Module::default();
    let boxed: HeapType = module.types.add_struct("Box", &[("value", Type::I64)]);
    let field: Field = module.types.fields(boxed)[0];
    let func: Func = module.declare("main", Signature::new([Type::I64, Type::I64], []));

    // print(Box(a + b).value * (a - b) + b * b), which is a * a the long way round.
    let mut f: FunctionBuilder<'_> = FunctionBuilder::new(&mut module, func);
    let (a, b): (Var, Var) = (f.param(0, "a"), f.param(1, "b"));
    let object: Var = f.value(Op::Malloc(boxed), ());
    let sum: Var = f.value(Prim::Add, (a, b));
    f.emit(Op::SetField(field), (object, sum));
    let sum: Var = f.value(Op::GetField(field), object);
    let difference: Var = f.value(Prim::Sub, (a, b));
    let product: Var = f.value(Prim::Mul, (sum, difference));
    let square: Var = f.value(Prim::Mul, (b, b));
    let result: Var = f.value(Prim::Add, (product, square));
    f.emit(Op::Print, result);
    f.ret(());
    f.finish()?;

    let mut rules: RuleSet = RuleSet::shipped();
    rules.add_text(
        "squares.rules",
        "rule squares: (add (mul (add ?a ?b) (sub ?a ?b)) (mul ?b ?b)) => (mul ?a ?a)",
    )?;
    let report: eggress::Report = Optimizer::new().rules(rules).optimize(&mut module)?;
    print!("{}", eir::print(&module));
    println!("`squares` fired {} time(s)", report.stats.rules["squares"]);

    let run = Interpreter::new(&module).run(func, &[Const::I64(7), Const::I64(3)]);
    println!("prints {} with {} allocations", run.output.trim(), run.counts.allocs);
    assert_eq!((run.output.as_str(), run.counts.allocs), ("49\n", 0));
    Ok(())
}
