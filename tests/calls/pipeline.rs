//! Whole runs: incremental use, threads, and what a target allows.

use eggress::formats::eir::{parse, print};
use eggress::interp::Interpreter;
use eggress::ir::{Const, Form, FunctionBuilder, Module, Op, Signature, Type};
use eggress::{Optimizer, Pass};

use crate::names;

const VECTORS: &str = include_str!("../../examples/programs/vector_calls.eir");

fn optimized(mut module: Module, optimizer: Optimizer) -> Module {
    optimizer.verify_each(true).optimize(&mut module).unwrap();
    module
}

/// The output and the allocations of `name` on the one argument `n`.
fn run(module: &Module, name: &str, n: i64) -> (String, u64) {
    let run = Interpreter::new(module).run(module.func_named(name).unwrap(), &[Const::I64(n)]);
    run.result.as_ref().unwrap();
    (run.output, run.counts.allocs)
}

/// `count` functions that each pass an object to the one before, and a `@main` for the last.
fn chain(count: usize) -> Module {
    let mut text = "struct Box { x: i64 }
        func @f0(p: ref Box) -> i64 {\nx = getfield p, Box.x\nreturn x\n}\n"
        .to_owned();
    for index in 1..=count {
        let (mark, before) = (["", "noinline"][index % 2], index - 1);
        text += &format!(
            "{mark} func @f{index}(p: ref Box) -> i64 {{\nx = getfield p, Box.x\nprint x
            y = add x, 1\nq = new Box(y)\nr = call @f{before}(q)\ns = call @f{}(q)\nt = add r, s\nreturn t\n}}\n",
            index.min(3) - 1
        );
    }
    text += &format!(
        "func @main(n: i64) {{\np = new Box(n)\nr = call @f{count}(p)\nprint r\nreturn\n}}"
    );
    parse(&text).unwrap()
}

#[test]
fn only_new_functions_are_optimized() {
    let old = "struct Box { x: i64 }
        func @get(p: ref Box) -> i64 {\nx = getfield p, Box.x\nx = add x, 1\nreturn x\n}
        func @main() {\nreturn\n}";
    let optimizer = Optimizer::new().incremental(true).emit(Form::Locals);
    let mut module = optimized(parse(old).unwrap(), optimizer.clone());
    let before = print(&module);

    let get = module.func_named("get").unwrap();
    let ty = module.signature(get).params[0].referent().unwrap();
    let new = module.declare("new", Signature::new([Type::I64], []));
    let mut f = FunctionBuilder::new(&mut module, new);
    let n = f.param(0, "n");
    let object = f.value(Op::New(ty), n);
    let x = f.value(Op::Call(get), object);
    f.emit(Op::Print, x);
    f.ret(());
    f.finish().unwrap();

    let mut module = optimized(module, optimizer.clone());
    let after = print(&module);
    assert!(after.starts_with(&before) && !after.contains("call"), "{after}");
    assert_eq!(run(&module, "new", 4), ("5\n".to_owned(), 0));
    let report = optimizer.optimize(&mut module).unwrap();
    assert_eq!((print(&module), report.stats.flow.walks), (after, 0));
}

#[test]
fn an_open_module_assumes_nothing_about_indirect_calls() {
    let text = "global hook: ref func() = @idle\nglobal count: i64
        func @idle() {\nreturn\n}
        func @main() {\nsetglobal count, 1\nf = getglobal hook\ncall_indirect f()
        n = getglobal count\nprint n\nreturn\n}";
    let reloads = |incremental| {
        print(&optimized(parse(text).unwrap(), Optimizer::new().incremental(incremental)))
            .contains("getglobal count")
    };
    assert_eq!((reloads(false), reloads(true)), (false, true));
}

#[test]
fn the_result_does_not_depend_on_the_threads() {
    let [one, four] = [1, 4].map(|threads| optimized(chain(30), Optimizer::new().threads(threads)));
    assert_eq!(print(&one), print(&four));
    assert_eq!(run(&one, "main", 1), (run(&chain(30), "main", 1).0, 0));
}

#[test]
fn a_long_chain_of_calls_needs_no_stack() {
    let module =
        optimized(chain(3000), Optimizer::new().passes([Pass::PruneCalls, Pass::RemoveFunctions]));
    assert_eq!(names(&module).len(), 3002);
}

#[test]
fn a_copy_is_named_for_its_key_and_replaces_its_original() {
    let module = optimized(parse(VECTORS).unwrap(), Optimizer::new());
    assert_eq!(names(&module), ["main", "plus.Vec2.Vec2.to.Vec2"]);
    assert_eq!(run(&module, "main", 1000), ("499500\n2000\n".to_owned(), 0));
}

#[test]
fn without_multiple_results_only_arguments_are_unboxed() {
    let mut module = parse(VECTORS).unwrap();
    module.target.multiple_results = false;
    let module = optimized(module, Optimizer::new());
    assert!(module.bodies().all(|(func, _)| module.signature(func).results.len() <= 1));
    assert_eq!(run(&module, "main", 1000), ("499500\n2000\n".to_owned(), 1001));
}

#[test]
fn a_stored_marker_does_not_hide_the_new_object_that_it_meets() {
    let text = "struct Box { x: i64, next: ref Box }
        object $end: Box {}
        global marker: ref Box = $end
        export func @find(n: i64) -> ref Box {\nmarker = getglobal marker\nprint n\nprint n\nc = lt n, 0
        branch c, none, some\nnone:\nreturn marker\nsome:\np = new Box(n, marker)\nreturn p\n}
        func @main(n: i64) {\np = call @find(n)\nx = getfield p, Box.x\nprint x\nreturn\n}";
    let mut module = parse(text).unwrap();
    module.target.optimized_later = true;
    assert_eq!(run(&optimized(module, Optimizer::new()), "main", 4), ("4\n4\n4\n".to_owned(), 0));
}

#[test]
fn growth_stays_within_the_budget() {
    let body = "print x\n".repeat(12);
    let calls = "call @noisy(n)\n".repeat(2000);
    let text = format!(
        "func @noisy(x: i64) {{\n{body}return\n}}\nfunc @main(n: i64) {{\n{calls}return\n}}"
    );
    let mut module = parse(&text).unwrap();
    module.target.growth_percent = 10;
    let before = module.size();
    let after = optimized(module, Optimizer::new()).size();
    assert!(before < after && after < before * 12 / 10, "{before} became {after}");
}

#[test]
fn code_that_is_optimized_later_changes_only_for_objects() {
    let text = "struct Box { x: i64 }
        func @get(p: ref Box) -> i64 {\nx = getfield p, Box.x\nreturn x\n}
        func @twice(x: i64) -> i64 {\ny = add x, x\nreturn y\n}
        func @main(n: i64) {\np = new Box(n)\nx = call @get(p)\ny = call @twice(x)\nprint y\nreturn\n}";
    let mut module = parse(text).unwrap();
    module.target.optimized_later = true;
    let module = optimized(module, Optimizer::new());
    assert_eq!(
        (names(&module), run(&module, "main", 4)),
        (vec!["twice", "main"], ("8\n".to_owned(), 0))
    );
}
