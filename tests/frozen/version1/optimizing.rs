//! Reading, optimizing, running and writing programs.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use eggress::analysis::{Cfg, Dominators, Liveness, Loops, Summaries, verify, verify_body};
use eggress::compare::{Comparison, Sample, Table, samples_in};
use eggress::diagnostic::{Diagnostic, Diagnostics, Pos};
use eggress::flow::{self, Fate, Reason, Strategy};
use eggress::formats::{self, Format, bril, eir};
use eggress::interp::{
    self, ArgumentError, Cause, Datum, Fault, Interpreter, Interrupt, Limit, Outcome,
};
use eggress::ir::{Const, Effects, Form, Module, Op, Slot, Trap};
use eggress::report::Explanation;
use eggress::{Coverage, Error, Level, Optimizer, Pass, Pipeline};

use super::{BOXED, parse, run};

const RARE: &str = "struct Box { value: i64 }
global kept: ref Box
func @main(n: i64) {
entry:
  box = new Box(n)
  rare = eq n, 0
  branch rare, keep, done
keep:
  setglobal kept, box
  jump done
done:
  print n
  return
}";

#[test]
fn every_pipeline_and_level_removes_the_boxes() {
    for pipeline in [Pipeline::EGraph, Pipeline::Classic] {
        for level in [Level::O0, Level::O1, Level::O2, Level::O3] {
            let mut module = parse(BOXED);
            let before = module.size();
            let optimizer = Optimizer::new().pipeline(pipeline).level(level).verify_each(true);
            let stats = optimizer.optimize(&mut module).unwrap().stats;
            assert_eq!((stats.ops_before, stats.ops_after), (before, module.size()));
            let allocations = if level == Level::O0 { 101 } else { 0 };
            assert_eq!(run(&parse(&eir::print(&module)), &[100]), ("4950\n".into(), allocations));
        }
    }
}

#[test]
fn one_optimizer_serves_several_threads_and_gives_the_same_code() {
    let optimizer = Optimizer::default();
    let code = |optimizer: &Optimizer| {
        let mut module = parse(BOXED);
        optimizer.optimize(&mut module).unwrap();
        eir::print(&module)
    };
    let elsewhere = std::thread::scope(|scope| scope.spawn(|| code(&optimizer)).join().unwrap());
    assert_eq!(elsewhere, code(&optimizer.clone().threads(1)));
    assert_eq!(elsewhere, code(&optimizer.threads(2)));
}

#[test]
fn options_keep_their_names_and_each_pass_runs_alone() {
    let passes = "phis clean regions spill calls prune-calls tail-recursion thread inline unbox defer \
        inline-recursion unroll rotate hoist peel reduce-strength duplicate-tails remove-functions \
        saturate sink coalesce";
    for name in passes.split_whitespace() {
        let pass: Pass = name.parse().unwrap();
        assert!(pass.name() == name && pass.to_string() == name && Pass::ALL.contains(&pass));
        let mut module = parse(BOXED);
        Optimizer::new().passes([pass]).verify_each(true).optimize(&mut module).unwrap();
        assert_eq!(run(&module, &[5]).0, "10\n");
    }
    for name in ["root-operand", "root-operand-excluding-args", "aggressive"] {
        let strategy: Strategy = name.parse().unwrap();
        let mut module = parse(BOXED);
        Optimizer::new().emit(Form::Locals).coalesce(strategy).optimize(&mut module).unwrap();
        assert!(module.bodies().all(|(_, body)| body.form == Form::Locals));
        assert_eq!(run(&module, &[5]), ("10\n".into(), 0));
    }
    assert_eq!("2".parse::<Level>().unwrap(), Level::O2);
    assert_eq!("classic".parse::<Pipeline>().unwrap(), Pipeline::Classic);
    assert_eq!("egraph".parse::<Pipeline>().unwrap(), Pipeline::EGraph);
    assert!("no such pass".parse::<Pass>().is_err());
}

#[test]
fn a_report_tells_what_happened() {
    let (input, mut output) = (parse(RARE), parse(RARE));
    let main = input.func_named("main").unwrap();
    let progressed = Arc::new(AtomicBool::new(false));
    let flag = progressed.clone();
    let optimizer = Optimizer::new().trace().snapshot_after(Pass::Phis);
    let optimizer = optimizer.on_progress(move |_, _, _| flag.store(true, Ordering::Relaxed));
    let report = optimizer.optimize(&mut output).unwrap();
    assert!(progressed.load(Ordering::Relaxed));
    assert_eq!((run(&output, &[0]).1, run(&output, &[1]).1), (1, 0));

    let remark = report.stats.remarks.iter().find(|it| it.pos.line == 5).unwrap();
    assert_eq!((remark.function, remark.func, remark.ty), ("main", main, "Box"));
    assert_eq!((remark.variable, remark.fate), (Some("box"), Fate::Delayed));
    let cause = remark.causes[0];
    assert_eq!((cause.pos.line, cause.reason), (9, Reason::Operation("setglobal")));
    assert_eq!(serde_json::to_value(remark).unwrap()["fate"], "delayed");

    let snapshot = &report.snapshots[0];
    assert_eq!((snapshot.pass, snapshot.func, snapshot.body.form), (Pass::Phis, main, Form::Ssa));
    assert!(eir::Printer::new(&input).function(main, &snapshot.body).contains("new Box"));

    let explanation = Explanation::new(&input, &output, &report, optimizer.rule_set()).only(main);
    assert!(explanation.text().contains("main") && explanation.dot().contains("digraph"));
    assert!(explanation.html("A title").contains("A title"));
    assert!(explanation.rule("no-such-rule").is_err());
}

#[test]
fn bad_input_is_reported_with_its_place() {
    let text = "func @main() {\n  x = frobnicate 1\n  return\n}";
    let faults = eir::parse(text).unwrap_err().in_file("bad.eir").with_text(text);
    assert_eq!(faults.faults()[0].pos, Pos::new(2, 7));
    assert!(faults.render(false).contains("bad.eir") && faults.to_string().contains("frobnicate"));
    for &format in Format::ALL {
        assert!(format.read(b"\xff{?").is_err());
    }

    let at = |line: u32| Diagnostic::new(Pos::new(line, 1), "wrong");
    let faults = Diagnostics::check(vec![at(2).with_help("mend it"), at(1)]).unwrap_err();
    assert_eq!(faults.faults()[1].help.as_deref(), Some("mend it"));
    assert!(at(1).suggesting("mallok", ["malloc"]).help.unwrap().contains("malloc"));
    assert!(Diagnostics::check(Vec::new()).is_ok() && !Pos::default().is_known());

    let mut module = parse(BOXED);
    let main = module.func_named("main").unwrap();
    let body = module.funcs[main].body.as_mut().unwrap();
    let entry = body.entry();
    body.blocks[entry].insts[0].args.clear();
    assert!(verify(&module).is_err());
    assert!(matches!(Optimizer::new().optimize(&mut module), Err(Error::Invalid(_))));
    let watching = Optimizer::new().watch("no-such-rule");
    assert!(matches!(watching.optimize(&mut parse(BOXED)), Err(Error::UnknownRule(_))));
}

#[test]
fn traps_are_preserved_and_faults_and_limits_are_reported() {
    let mut module = parse("func @main(n: i64) {\n  print n\n  unused = div 1, n\n  return\n}");
    let main = module.func_named("main").unwrap();
    let observe =
        |module: &Module| Interpreter::new(module).run(main, &[Const::I64(0)]).observation();
    let before = observe(&module);
    assert_eq!(
        (&before.outcome, &*before.output),
        (&Outcome::Trapped(Trap::DivisionByZero), "0\n")
    );
    Optimizer::new().optimize(&mut module).unwrap();
    assert_eq!(observe(&module), before);

    let cause = |code: &str| {
        let module = parse(&format!("func @main() {{\nentry:\n{code}\n}}"));
        let interpreter = Interpreter::new(&module).fuel(100_000).memory(1 << 16);
        interpreter.run(module.func_named("main").unwrap(), &[]).result.unwrap_err().cause
    };
    assert_eq!(cause("jump again\nagain:\njump again"), Cause::Limit(Limit::Fuel));
    assert_eq!(cause("call @main()\nreturn"), Cause::Limit(Limit::Stack));
    assert_eq!(cause("p = alloc i64, 1\nreturn"), Cause::Fault(Fault::MemoryLeak));
    assert_eq!(cause("p = alloc i64, 1\nfree p\nfree p\nreturn"), Cause::Fault(Fault::DoubleFree));
}

#[test]
fn a_host_sees_and_changes_the_heap() {
    let mut module = parse(
        "struct Box { value: i64 }
        extern func @double(ref Box)
        func @main(n: i64) -> i64 {
          box = new Box(n)
          call @double(box)
          n = getfield box, Box.value
          print n
          return n
        }",
    );
    Optimizer::new().optimize(&mut module).unwrap();
    let (main, ty) = (module.func_named("main").unwrap(), module.types.named("Box").unwrap());
    let value = module.types.field_named(ty, "value").unwrap();
    let args = interp::parse_arguments(&module, main, &["21"]).unwrap();
    let mut printed = Vec::new();
    let interpreter =
        Interpreter::new(&module).output(&mut printed).host("double", |heap, args| {
            let Datum::Ref(object) = args[0] else { panic!() };
            assert_eq!(
                (heap.type_of(object), heap.field(object, value)),
                (ty, Ok(Const::I64(21).into()))
            );
            heap.set_field(object, value, Const::I64(42).into()).unwrap();
            Ok(Vec::new())
        });
    assert_eq!(interpreter.run(main, &args).result, Ok(vec![Datum::Const(Const::I64(42))]));
    assert_eq!(printed, b"42\n");

    let throwing =
        Interpreter::new(&module).host("double", |_, args| Err(Interrupt::Throw(args[0])));
    let ended = throwing.run(main, &args);
    assert!(matches!(ended.thrown, Some(Datum::Ref(_))));
    assert_eq!(ended.result.unwrap_err().cause, Cause::Trap(Trap::UncaughtException));
    let cause = Interpreter::new(&module).run(main, &args).result.unwrap_err().cause;
    assert_eq!(cause, Cause::NoDefinition("double".into()));
    let too_many = interp::parse_arguments(&module, main, &["1", "2"]);
    assert!(matches!(too_many, Err(ArgumentError::Count { wanted: 1, given: 2, .. })));
}

#[test]
fn a_body_is_analysed_and_taken_through_ssa_by_hand() {
    let mut module = parse(BOXED);
    let main = module.func_named("main").unwrap();
    let mut body = module.funcs[main].body.clone().unwrap();
    let named =
        |name: &str| body.blocks.iter().find(|it| it.1.name == Some(name.into())).unwrap().0;
    let [test, inside, done] = ["test", "body", "done"].map(named);
    let cfg = Cfg::compute(&body);
    let dominators = Dominators::compute(&cfg);
    let loops = Loops::compute(&cfg, &dominators);
    assert!(
        cfg.order()[0] == body.entry() && cfg.is_header(test) && cfg.is_retreating(inside, test)
    );
    assert_eq!((dominators.parent(done), dominators.common(inside, done)), (Some(test), test));
    assert_eq!((loops.depth(inside), loops.depth(done)), (1, 0));
    assert_eq!(loops.header(loops.innermost(inside).unwrap()), test);
    let live = Liveness::compute(&body, &cfg);
    assert!(live.is_live_in(inside, body.params[0]) && !live.is_live_in(done, body.params[0]));

    flow::place_phis(&mut body);
    flow::clean_up(&mut body, &module);
    assert_eq!(body.form, Form::Ssa);
    verify_body(&module, main, &body).unwrap();
    let mut by_parts = body.clone();
    flow::coalesce(&mut by_parts, &Strategy::Aggressive);
    flow::check_coalescing(&body, &by_parts).unwrap();
    flow::lay_out(&mut by_parts, &module);
    flow::leave_ssa_checked(&mut body, &module, &Strategy::default()).unwrap();
    for body in [body, by_parts] {
        module.funcs[main].body = Some(body);
        assert_eq!(run(&module, &[5]), ("10\n".into(), 6));
    }

    let module = parse(RARE);
    let (call, summaries) =
        (Op::Call(module.func_named("main").unwrap()), Summaries::compute(&module));
    assert!(summaries.may_write(
        call,
        Slot::Global(module.globals.keys().next().unwrap()),
        &module
    ));
    assert!(summaries.effects(call, &module).intersects(Effects::WRITES_WORLD));
}

#[test]
fn pipelines_are_compared_and_rules_counted() {
    let samples = samples_in("// run 100\n");
    assert_eq!(samples[0].to_string(), Sample::new("main", ["100"]).to_string());
    let comparison = Comparison::of_pipelines().with("none", Optimizer::new().level(Level::O0));
    let mut table = Table::default();
    table.push(comparison.measure("boxed", &parse(BOXED), &samples).unwrap());
    let rows = &table.entries()[0].rows;
    assert_eq!((rows[0].counts.unwrap().allocs, rows[1].counts.unwrap().allocs), (101, 0));
    assert!(!table.has_differences() && table.to_string().contains("boxed"));
    assert!(table.losses().iter().any(|loss| loss.row.name == "none"));

    let optimizer = Optimizer::new();
    let mut coverage = Coverage::new(optimizer.rule_set());
    coverage.add(&optimizer.optimize(&mut parse(BOXED)).unwrap().stats);
    assert!(coverage.rules().iter().any(|usage| usage.fired > 0 && usage.programs == 1));
}

#[test]
fn bril_is_read_optimized_and_written() {
    let text = "@main(n: int) {
        one: int = const 1; p: ptr<int> = alloc one; store p n; x: int = load p; free p;
        eight: int = const 8; y: int = mul x eight; print y;
    }";
    let mut module = bril::parse_text(text).unwrap();
    assert_eq!(run(&module, &[5]), ("40\n".into(), 1));
    Optimizer::new().optimize(&mut module).unwrap();
    let as_json = bril::parse_json(&bril::print_json(&module).unwrap()).unwrap();
    let as_text = bril::parse_text(&bril::print_text(&as_json).unwrap()).unwrap();
    assert_eq!(run(&as_text, &[5]), ("40\n".into(), 0));

    assert!(Format::Bril.write(&parse(RARE)).is_err());
    assert_eq!(Format::of_path("a.JSON"), Some(Format::BrilJson));
    assert_eq!(formats::decode(b"\xff\xfea\0").unwrap(), "a");
    for &format in [Format::Eir, Format::Bril, Format::BrilJson].iter() {
        let mut module = parse("func @main(n: i64) {\n  y = mul n, 8\n  print y\n  return\n}");
        format.prepare(&mut module);
        Optimizer::new().optimize(&mut module).unwrap();
        assert_eq!(run(&format.read(&format.write(&module).unwrap()).unwrap(), &[5]).0, "40\n");
    }
}

#[cfg(feature = "wasm")]
#[test]
fn webassembly_is_read_optimized_and_written() {
    use eggress::formats::wasm::{self, Rewrite};

    let text = r#"(module (type $box (struct (field i64)))
        (func $id (export "id") (param i64) (result i64)
          (struct.get $box 0 (struct.new $box (local.get 0)))))"#;
    let binary = wasm::assemble(text).unwrap();
    let untouched = wasm::write(&wasm::read(&binary).unwrap(), Rewrite::Improved).unwrap();
    assert_eq!((untouched.bytes, untouched.kept), (binary, 1));

    let mut module = wasm::parse(text).unwrap();
    Optimizer::new().optimize(&mut module).unwrap();
    let written = Format::Wasm.write_with_notes(&module).unwrap();
    assert_eq!((written.rewritten, written.copied.len()), (1, 0));
    let module = Format::Wat.read(wasm::print(&written.bytes).unwrap().as_bytes()).unwrap();
    let ended = Interpreter::new(&module).run(module.bodies().next().unwrap().0, &[Const::I64(7)]);
    assert_eq!((ended.result, ended.counts.allocs), (Ok(vec![Const::I64(7).into()]), 0));

    let mut module = parse(BOXED);
    Format::Wasm.prepare(&mut module);
    Optimizer::new().optimize(&mut module).unwrap();
    let lowered = wasm::print(&wasm::write(&module, Rewrite::All).unwrap().bytes).unwrap();
    assert!(lowered.contains(r#"(export "main""#) && lowered.contains(r#""eggress" "print_i64""#));
    assert!(wasm::parse("(module (func (result i32)))").is_err());
}
