//! Programs in the IR, written as Wasm GC: they do on a real engine what the interpreter does.

use eggress::Level;
use eggress::formats::eir;
use eggress::formats::wasm::{self, Rewrite};
use eggress::interp::{Interpreter, Outcome, parse_arguments};
use eggress::ir::{Const, Inst, Module, Op};
use libtest_mimic::Trial;
use serde_json::{Value, json};

use crate::engine::{self, hex};
use crate::generate::{Flavour, generate};
use crate::{NODE, optimize, read, seeds, trials, try_optimize};

pub fn trials() -> Vec<Trial> {
    let mut all = trials![&[];
        operations_with_no_meaning_are_refused_by_name,
        a_function_used_as_any_is_refused,
        only_what_is_used_is_imported,
        the_output_can_be_read_back_and_run,
    ];
    all.extend(trials![&[NODE]; samples_run, random_programs_run]);
    all
}

pub fn parse(text: &str) -> Module {
    eir::parse(text).unwrap_or_else(|faults| panic!("{}", faults.with_text(text)))
}

pub fn refusal(text: &str) -> String {
    wasm::write(&parse(text), Rewrite::Improved).unwrap_err().to_string()
}

fn operations_with_no_meaning_are_refused_by_name() {
    let refused = refusal(
        "struct Box { x: i64 }\nfinalized struct File { x: i64 }\noperator tick() -> i64
         func @main() {\n b = malloc Box\n h = identity_hash b\n p = alloc i64, 1\n t = tick
         f = malloc File\n return\n}",
    );
    for part in ["`identity_hash`", ":6:", "`alloc`", "`tick`", "`File` has a finalizer"] {
        assert!(refused.contains(part), "{part} in {refused}");
    }
    assert!(refusal("generator @g() yields i64 {\n yield 1\n return\n}").contains("`yield`"));
}

fn a_function_used_as_any_is_refused() {
    let refused = refusal("global g: ref any\nfunc @main() {\n setglobal g, @main\n return\n}");
    assert!(refused.contains("`@main` uses a function as `any`"), "{refused}");
}

fn only_what_is_used_is_imported() {
    let module = parse("export func @\"a \\\" é\"(x: i64) {\n print x\n return\n}");
    let text = wasm::print(&optimize(module, Level::O2, Rewrite::Improved).bytes).unwrap();
    assert_eq!(text.matches("(import").count(), 2, "{text}");
    assert!(text.contains("print_i64") && text.contains(r#"(export "a \u{22} \u{e9}""#), "{text}");
    assert!(!text.contains("(tag") && !text.contains("eggress.div"), "{text}");
}

/// The loop has two entries, so the writer has to give it one.
fn the_output_can_be_read_back_and_run() {
    let source = parse(
        "export func @f(n: i64, odd: bool) -> i64 {\nentry:\n sum = const i64 0\n branch odd, a, b
         a:\n sum = add sum, n\n n = sub n, 1\n jump b
         b:\n sum = mul sum, 3\n sum = div sum, -1\n more = lt 0, n\n branch more, a, done
         done:\n return sum\n}",
    );
    let run = |module: &Module, args: &[Const]| {
        Interpreter::new(module).run(module.func_named("f").unwrap(), args).observation().outcome
    };
    for level in [Level::O0, Level::O2] {
        let back = read(&optimize(source.clone(), level, Rewrite::Improved).bytes);
        for odd in [false, true] {
            let expected = run(&source, &[Const::I64(5), Const::Bool(odd)]);
            assert!(matches!(expected, Outcome::Returned(_)));
            assert_eq!(run(&back, &[Const::I64(5), Const::I32(odd.into())]), expected);
        }
    }
}

/// Programs to run, each with what the interpreter makes of it.
#[derive(Default)]
pub struct Batch {
    jobs: Vec<Value>,
    expected: Vec<(String, String, bool)>,
}

impl Batch {
    /// Adds `module` as written at `level`, and that output as optimized once more.
    pub fn add(&mut self, name: &str, module: &Module, level: Level, inputs: &[Vec<Const>]) {
        let write = |module, level| match try_optimize(module, level, Rewrite::All) {
            Ok(written) => written.bytes,
            Err(error) => panic!("{name}: {error}"),
        };
        let first = write(module.clone(), level);
        let second = write(read(&first), Level::O2);
        for args in inputs {
            let nothing = |_: &mut eggress::interp::Heap<'_>, _: &[_]| Ok(Vec::new());
            let interpreter = Interpreter::new(module).host("keep", nothing).host("touch", nothing);
            let seen = interpreter.run(module.func_named("main").unwrap(), args).observation();
            assert!(!matches!(seen.outcome, Outcome::Failed(_)), "{name}: {seen}");
            let args: Value = args.iter().copied().map(argument).collect();
            for (binary, stage) in [(&first, "written"), (&second, "optimized as Wasm")] {
                self.jobs.push(json!({ "binary": hex(binary), "args": args }));
                let returned = matches!(seen.outcome, Outcome::Returned(_));
                self.expected.push((format!("{name}, {stage}"), seen.output.clone(), returned));
            }
        }
    }

    pub fn check(self) {
        let runs = engine::run("program", self.jobs.into());
        assert_eq!(runs.as_array().unwrap().len(), self.expected.len());
        assert!(self.expected.iter().any(|(_, output, _)| !output.is_empty()));
        for ((name, output, returned), run) in self.expected.iter().zip(runs.as_array().unwrap()) {
            // The interpreter takes arrays that are longer than an engine allows.
            if run["memory"] == true {
                assert!(output.starts_with(run["output"].as_str().unwrap()), "{name}");
                continue;
            }
            assert_eq!(run["output"], **output, "{name}: {}", run["failure"]);
            let stopped = run["failure"] == "trap" || run["failure"] == "exception";
            assert!(if *returned { run["failure"].is_null() } else { stopped }, "{name}: {run}");
        }
    }
}

fn argument(constant: Const) -> Value {
    let (ty, bits) = match constant {
        Const::Bool(value) => ("i32", value.into()),
        Const::I32(value) => ("i32", value.cast_unsigned().into()),
        Const::I64(value) => ("i64", value.cast_unsigned()),
        Const::F64(bits) => ("f64", bits),
        Const::Null => return json!({}),
        _ => panic!("cannot pass {constant:?}"),
    };
    json!({ "type": ty, "bits": bits.to_string() })
}

fn samples_run() {
    let mut batch = Batch::default();
    for entry in
        std::fs::read_dir(concat!(env!("CARGO_MANIFEST_DIR"), "/examples/programs")).unwrap()
    {
        let path = entry.unwrap().path();
        let text = std::fs::read_to_string(&path).unwrap();
        let module = parse(&text);
        let runs = text.lines().filter_map(|line| line.strip_prefix("// run")?.split_once(':'));
        let main = module.func_named("main").unwrap();
        let arguments = |(words, _): (&str, &str)| {
            parse_arguments(&module, main, &words.split_whitespace().collect::<Vec<_>>()).unwrap()
        };
        batch.add(
            &path.display().to_string(),
            &module,
            Level::O2,
            &runs.map(arguments).collect::<Vec<_>>(),
        );
    }
    batch.check();
}

/// Takes out the few things that random programs do and Wasm cannot.
fn make_writable(module: &mut Module) {
    let types: Vec<_> = module.types.iter().map(|(ty, _)| ty).collect();
    for ty in types {
        if module.types[ty].counted || module.types[ty].finalized {
            module.types.set_counted(ty, false).unwrap();
            module.types.set_finalized(ty, false).unwrap();
        }
    }
    for body in module.funcs.values_mut().filter_map(|function| function.body.as_mut()) {
        let number = body.constant(eggress::ir::Type::I64, Const::I64(2));
        for block in body.blocks.values_mut() {
            block.insts.retain(|inst| !matches!(inst.op, Op::IncRef | Op::DecRef));
            for inst in &mut block.insts {
                if matches!(inst.op, Op::Opaque(_) | Op::IdentityHash) {
                    *inst = Inst::new(Op::Const, &[number], &inst.results, inst.pos);
                }
            }
        }
    }
}

fn random_programs_run() {
    let mut batch = Batch::default();
    let mut refused = 0;
    for seed in seeds(60) {
        let flavour = if seed % 3 == 0 { Flavour::Generators } else { Flavour::Objects };
        let mut program = generate(&flavour.world(), flavour, seed);
        make_writable(&mut program.module);
        let level = if seed % 3 == 1 { Level::O0 } else { Level::O1 };
        match try_optimize(program.module.clone(), level, Rewrite::All) {
            Err(error) if error.contains("no meaning") || error.contains("as `any`") => {
                refused += 1
            }
            _ => batch.add(&format!("seed {seed}"), &program.module, level, &program.inputs),
        }
    }
    println!("{refused} refused");
    assert!(refused * 2 < seeds(60).count(), "{refused} programs were refused");
    batch.check();
}
