//! The escape patterns reach their least allocations, and the real programs print the same.

use std::process::Command;

use eggress::Level;
use eggress::formats::Format;
use eggress::formats::wasm::{self, Rewrite};
use eggress::interp::{Interpreter, Outcome};
use eggress::ir::Const;
use libtest_mimic::Trial;

use crate::{CORPUS, NODE, REAL, optimize, path_in, read, trial, trials};

/// The module, the case of the corpus's runner, and that case's input.
const PROGRAMS: [(&str, &str, &str); 9] = [
    ("dart_fmt", "dart_fmt", "env/lib/collection"),
    ("dart_fmt.unopt", "dart_fmt", "env/lib/collection"),
    ("moonc", "moonc", "moonbit"),
    ("vf", "vf", "lang3"),
    ("cfr", "cfr", "lang3"),
    ("stdlib", "dart", "modules/stdlib.mjs"),
    ("stdlib.unopt", "dart", "modules/stdlib.unopt.mjs"),
    ("raytrace", "dart", "modules/raytrace.mjs"),
    ("raytrace.unopt", "dart", "modules/raytrace.unopt.mjs"),
];

pub fn trials() -> Vec<Trial> {
    let mut all = trials![&[CORPUS]; escape_patterns_reach_the_least];
    all.extend(trials![&[REAL]; devtools_comes_out_valid]);
    for (module, case, input) in PROGRAMS {
        let test = move || prints_the_same(module, case, input);
        all.push(trial(format!("wasm::corpus::real::{module}"), &[CORPUS, NODE, REAL], test));
    }
    all
}

fn escape_patterns_reach_the_least() {
    let folder = path_in(CORPUS).join("wasm-escape");
    let table = std::fs::read_to_string(folder.join("expected.tsv")).unwrap();
    let (mut reached, mut least) = (Vec::new(), Vec::new());
    for row in table.lines().skip(1) {
        let [name, n, result, before, _, after] = row.split('\t').collect::<Vec<_>>()[..] else {
            panic!("{row}")
        };
        let allocations = |binary: &[u8]| {
            let mut module = read(binary);
            // The reader leaves mutable globals unknown. In these patterns they start as null.
            module.globals.values_mut().for_each(|global| global.initial = Some(Const::Null));
            let (run, _) = module.funcs.iter().find(|(_, function)| function.exported).unwrap();
            let run = Interpreter::new(&module).run(run, &[Const::I32(n.parse().unwrap())]);
            assert_eq!(
                run.observation().outcome,
                Outcome::Returned(vec![result.to_owned()]),
                "{name}"
            );
            run.counts.allocs.to_string()
        };
        let text = std::fs::read_to_string(folder.join(format!("{name}.wat"))).unwrap();
        let original = wasm::assemble(&text).unwrap();
        assert_eq!(allocations(&original), before, "{name}");
        reached.push((
            name,
            allocations(&optimize(read(&original), Level::O2, Rewrite::Improved).bytes),
        ));
        least.push((name, after.to_owned()));
    }
    assert_eq!(reached.len(), 8);
    assert_eq!(reached, least);
}

fn optimized(name: &str) -> Vec<u8> {
    let original = std::fs::read(path_in(REAL).join(format!("modules/{name}.wasm"))).unwrap();
    let written = optimize(Format::Wasm.read(&original).unwrap(), Level::O2, Rewrite::Improved);
    assert!(written.rewritten > 0 && written.copied.len() * 100 < written.rewritten + written.kept);
    written.bytes
}

fn devtools_comes_out_valid() {
    read(&optimized("devtools"));
}

fn prints_the_same(module: &str, case: &str, input: &str) {
    let digest = |binary: &std::path::Path| {
        let runner = path_in(CORPUS).join("wasm-real/run.mjs");
        let mut node = Command::new(path_in(NODE));
        let output = node
            .current_dir(path_in(REAL))
            .arg(runner)
            .arg(case)
            .arg(binary)
            .arg(input)
            .output()
            .unwrap();
        assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
        String::from_utf8(output.stdout).unwrap()
    };
    let file = tempfile::Builder::new().suffix(".wasm").tempfile().unwrap();
    std::fs::write(&file, optimized(module)).unwrap();
    assert_eq!(digest(file.path()), digest(&path_in(REAL).join(format!("modules/{module}.wasm"))));
}
