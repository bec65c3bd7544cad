//! The interpreter: how runs end, what they count, and what can be seen of them.

use eggress::formats::eir;
use eggress::interp::{
    Cause, Datum, Error, Fault, Interpreter, Interrupt, Limit, Observation, Outcome, Run,
    parse_arguments,
};
use eggress::ir::{Const, Meaning, Module, Pos, Trap};

const TYPES: &str = "struct P { x: i64, next: ref P }
struct Q : P { immutable id: i64, small: i8 }
counted struct Cell { link: ref Cell }
finalized struct File { }
global g: ref P
";

/// A module whose `@main` has these statements, which `;` separates.
fn program(statements: &str) -> Module {
    let text = format!("{TYPES}func @main() {{\n{}\nreturn\n}}", statements.replace(';', "\n"));
    eir::parse(&text).unwrap_or_else(|faults| panic!("{faults}"))
}

fn run_with<'m>(module: &'m Module, interpreter: Interpreter<'m, '_>, args: &[Const]) -> Run<'m> {
    interpreter.run(module.func_named("main").unwrap(), args)
}

fn run(module: &Module) -> Run<'_> {
    run_with(module, Interpreter::new(module), &[])
}

fn error(statements: &str) -> Error {
    run(&program(statements)).result.unwrap_err()
}

fn observe(statements: &str) -> Observation {
    run(&program(statements)).observation()
}

#[test]
fn each_trap_has_its_kind() {
    for (statements, trap) in [
        ("p = null P; x = getfield p, P.x", Trap::Null),
        ("a = null [i64]; x = getitem a, -1", Trap::Null),
        ("a = malloc_array [i64], 2; setitem a, 2, 0", Trap::OutOfBounds),
        ("a = malloc_array [i64], 2; x = getitem a, -1", Trap::OutOfBounds),
        ("a = malloc_array [i64], -1", Trap::NegativeLength),
        ("x = rem 1, 0", Trap::DivisionByZero),
        ("x = add_ovf 0x7fffffffffffffff, 1", Trap::Overflow),
        ("p = malloc P; q = checked_cast p, Q", Trap::FailedCast),
        ("p = null P; q = checked_cast p, nonnull P", Trap::FailedCast),
        ("unreachable; after:", Trap::Unreachable),
        ("p = malloc P; throw p; after:", Trap::UncaughtException),
    ] {
        assert_eq!(error(statements).cause, Cause::Trap(trap), "{statements}");
    }
}

#[test]
fn each_fault_has_its_kind() {
    for (statements, fault) in [
        ("y = same_as x; x = const i64 1", Fault::Unassigned(Some("x".into()))),
        ("x = const i64 undef; y = same_as x; z = add y, 1; print z", Fault::Undefined),
        ("x = const i64 undef; y = div 1, x", Fault::Undefined),
        ("p = malloc P; q = cast_pointer p, Q; x = getfield q, Q.id", Fault::WrongCast),
        ("q = new Q(0, null, 1, 0); setfield q, Q.id, 2", Fault::ImmutableStore),
        ("p = alloc i64, 0", Fault::EmptyAlloc(0)),
        ("p = alloc i64, 1; q = ptradd p, 1; store q, 1", Fault::WildPointer(1)),
        ("p = alloc i64, 1; x = load p", Fault::UnwrittenCell),
        ("p = alloc i64, 1; free p; q = ptradd p, 0; store q, 1", Fault::UseAfterFree),
        ("p = alloc i64, 1; free p; free p", Fault::DoubleFree),
        ("p = alloc i64, 2; q = ptradd p, 1; free q", Fault::InteriorFree),
        ("p = alloc i64, 1", Fault::MemoryLeak),
        ("c = malloc Cell; incref c; decref c", Fault::ReferenceLeak),
        ("c = malloc Cell; decref c; d = getfield c, Cell.link", Fault::UseAfterRelease),
        ("c = malloc Cell; d = new Cell(c); decref d; decref c", Fault::DoubleRelease),
    ] {
        assert_eq!(error(statements).cause, Cause::Fault(fault), "{statements}");
    }
}

#[test]
fn an_operator_that_cannot_trap_passes_undef_on() {
    let module = program("x = const i64 undef; y = div x, 7; z = lt y, 1; w = select z, 1, 2");
    assert!(run(&module).result.is_ok());
    let mut strict = program("x = const i64 undef; y = add x, 1");
    strict.target.strict_undef = true;
    assert_eq!(run(&strict).result.unwrap_err().cause, Cause::Fault(Fault::Undefined));
}

#[test]
fn an_error_names_its_place() {
    assert_eq!(error("print 1;  x = div 1, 0").to_string(), "division by zero in `@main` at 8:7");
    assert_eq!(error("print 1;p = alloc i64, 1;print 2").pos.line, 8);
    assert_ne!(error("p = malloc P; throw p; after:").pos, Pos::default());
}

#[test]
fn a_trap_that_was_marked_impossible_is_a_bug() {
    let mut module = program("x = div 1, 0");
    let body = module.funcs.values_mut().find_map(|function| function.body.as_mut()).unwrap();
    body.blocks.values_mut().flat_map(|block| &mut block.insts).for_each(|inst| inst.safe = true);
    assert_eq!(run(&module).result.unwrap_err().cause, Cause::WronglySafe(Trap::DivisionByZero));
}

#[test]
fn counts_tell_operations_apart() {
    let module = program(
        "p = new P(1, null); q = same_as p; setfield q, P.x, 2; setglobal g, q; k = const i64 1;
         x = getfield p, P.x; jump next(x); next(y: i64):",
    );
    let counts = run(&module).counts;
    assert_eq!(
        [counts.instructions, counts.allocs, counts.loads, counts.stores, counts.copies],
        [8, 1, 1, 2, 1]
    );
}

const RECURSION: &str = "
func @down(n: i64) -> i64 {
entry:
  done = eq n, 0
  branch done, base, step
base:
  return 0
step:
  m = sub n, 1
  CALL
}
func @main(n: i64) -> i64 {
  tail call @down(n)
}";

#[test]
fn deep_recursion_is_no_crash_and_tail_calls_take_no_stack() {
    let nested = eir::parse(&RECURSION.replace("CALL", "r = call @down(m)\nreturn r")).unwrap();
    let tail = eir::parse(&RECURSION.replace("CALL", "tail call @down(m)")).unwrap();
    let result = |module: &Module, bytes: usize| {
        let run = run_with(module, Interpreter::new(module).memory(bytes), &[Const::I64(100_000)]);
        run.result.map_err(|error| error.cause)
    };
    let zero = Ok(vec![Datum::from(Const::I64(0))]);
    assert_eq!(result(&nested, 1 << 30), zero);
    assert_eq!(result(&nested, 1 << 16), Err(Limit::Stack.into()));
    assert_eq!(result(&tail, 1 << 16), zero);
}

#[test]
fn garbage_is_collected_and_live_data_is_limited() {
    let ending = |next: &str| {
        let module = program(&format!(
            "keep = new P(7, null); p = null P; i = const i64 0; jump again; again:; p = new P(i, {next});
             i = add i, 1; more = lt i, 5000; branch more, again, done; done:;
             x = getfield keep, P.x; print x"
        ));
        let run = run_with(&module, Interpreter::new(&module).memory(1 << 16), &[]);
        run.result.map(|_| run.output).map_err(|error| error.cause)
    };
    assert_eq!(ending("keep"), Ok("7\n".to_owned()));
    assert_eq!(ending("p"), Err(Limit::Memory.into()));
}

#[test]
fn a_huge_array_costs_only_what_is_written() {
    let statements =
        "a = malloc_array [u8], 0x7fffffffffffffff; setitem a, 0x7ffffffffffffff0, 300;
         x = getitem a, 0x7ffffffffffffff0; y = getitem a, 5; print x, y";
    assert_eq!(observe(statements).output, "44 0\n");
}

#[test]
fn fuel_stops_an_endless_loop() {
    let module = program("jump again; again:; jump again; after:");
    let run = run_with(&module, Interpreter::new(&module).fuel(100), &[]);
    assert_eq!(run.observation().outcome, Outcome::Failed(Limit::Fuel.into()));
}

#[test]
fn an_observation_shows_identity_and_not_the_order_of_allocation() {
    let chain = observe("a = malloc P; b = new P(0, a); setglobal g, b");
    let reordered =
        "x = malloc P; b = malloc P; a = malloc P; setfield b, P.next, a; setglobal g, b";
    assert_eq!(chain, observe(reordered));
    let short_cycle = observe("a = malloc P; setfield a, P.next, a; setglobal g, a");
    let long_cycle =
        observe("a = malloc P; b = new P(0, a); setfield a, P.next, b; setglobal g, a");
    assert_ne!(short_cycle, long_cycle);
    assert_ne!(observe("f = malloc File"), observe("p = malloc P"));
}

#[test]
fn the_heap_is_visible_after_a_trap() {
    let stored = |x: i64| observe(&format!("p = new P({x}, null); setglobal g, p; y = div 1, 0"));
    let thrown = |x: i64| observe(&format!("p = new P({x}, null); throw p; after:"));
    assert_ne!(stored(1), stored(2));
    assert_ne!(thrown(1), thrown(2));
}

#[test]
fn hosts_and_meanings_stand_for_outside_code() {
    let mut module = eir::parse(
        "struct P { x: i64 }
         operator twice(i64) -> i64
         extern func @bump(ref P)
         func @main() {
         entry:
           x = twice 4
           p = new P(x)
           call @bump(p) catch raised
           return
         raised:
           x = getfield p, P.x
           print x
           return
         }",
    )
    .unwrap();
    assert_eq!(run(&module).result.unwrap_err().cause, Cause::NoDefinition("twice".into()));
    let double = Meaning::new(|args| Ok(Const::I64(2 * args[0].as_int().unwrap())));
    module.opaques.values_mut().for_each(|operator| operator.meaning = Some(double.clone()));

    let mut output = Vec::new();
    let interpreter = Interpreter::new(&module).output(&mut output).host("bump", |heap, args| {
        let Datum::Ref(object) = args[0] else { return Err(Interrupt::Trap(Trap::Null)) };
        let x = module.types.fields(heap.type_of(object))[0];
        assert_eq!(heap.field(object, x), Ok(Const::I64(8).into()));
        heap.set_field(object, x, Const::I64(9).into()).unwrap();
        Err(Interrupt::Throw(args[0]))
    });
    let seen = run_with(&module, interpreter, &[]).observation();
    assert_eq!(seen.heap, ["host = #0", "#0 = P {x: 9}"]);
    assert_eq!(output, b"9\n");

    let wrong = Interpreter::new(&module).host("bump", |_, args| Ok(args.to_vec()));
    let cause = run_with(&module, wrong, &[]).result.unwrap_err().cause;
    assert_eq!(cause, Cause::Mismatch("bump".into()));
}

#[test]
fn arguments_are_read_by_type() {
    let module = eir::parse("func @main(a: i32, b: bool, c: f64, d: char) {\nreturn\n}").unwrap();
    let parse = |words: &[&str]| {
        parse_arguments(&module, module.func_named("main").unwrap(), words)
            .map_err(|e| e.to_string())
    };
    let parsed = vec![Const::I32(-3), Const::Bool(true), Const::f64(2.0), Const::Char('é')];
    assert_eq!(parse(&["-3", "true", "2", "é"]), Ok(parsed));
    assert_eq!(parse(&["1"]).unwrap_err(), "`@main` takes 4 arguments, not 1");
    let too_large = parse(&["4294967296", "true", "2", "a"]).unwrap_err();
    assert_eq!(too_large, "the argument `4294967296` is not a valid `i32`");
}
