//! Builds a class with a method table, and catches what its method throws.

use eggress::interp::Interpreter;
use eggress::ir::{
    Const, FunctionBuilder, Module, Op, PrebuiltData, Signature, Storage, Type, Types,
};

fn main() -> Result<(), Box<dyn std::error::Error>> {
    let mut module = Module::default();
    let [table, animal] =
        ["Table", "Animal"].map(|it| module.types.declare(it, Some(Types::any())));
    let hiss = module.declare("hiss", Signature::new([Type::Ref(animal)], []));
    let method = module.funcs[hiss].ty;
    module.types.define_struct(table, &[("greet", Storage::of(Type::Ref(method)).immutable())])?;
    module.types.define_struct(animal, &[("table", Storage::of(Type::Ref(table)).immutable())])?;
    let cat = module.types.add_substruct("Cat", animal, &[("lives", Type::I64)]);
    let cats = module.prebuilt.push(PrebuiltData::new("cats", table, [Const::Func(hiss)]));
    let [greet, table] = [table, animal].map(|ty| module.types.fields(ty)[0]);

    // Cat.greet() { throw this }
    let mut f = FunctionBuilder::new(&mut module, hiss);
    let this = f.param(0, "this");
    f.throw(this);
    f.finish()?;

    // func main() { try { Cat(9).greet() } catch (e) { print(e is Cat) } }
    let main = module.declare("main", Signature::default());
    let mut f = FunctionBuilder::new(&mut module, main);
    let (caught, handler) = (f.variable("e", Type::any()), f.block("handler"));
    let tom = f.value(Op::New(cat), (Const::Object(cats), 9));
    let methods = f.value(Op::GetField(table), tom);
    let callee = f.value(Op::GetField(greet), methods);
    f.emit_catching(Op::CallIndirect(method), (tom, callee), Some(caught), handler);
    f.ret(());
    f.switch_to(handler);
    let is_cat = f.value(Op::IsInstance(Type::NonNull(cat)), caught);
    f.emit(Op::Print, is_cat);
    f.ret(());
    f.finish()?;

    eggress::Optimizer::new().optimize(&mut module)?;
    let run = Interpreter::new(&module).run(main, &[]);
    print!("{}", eggress::formats::eir::print(&module));
    assert_eq!((run.output.as_str(), run.counts.allocs), ("true\n", 0));
    Ok(())
}
