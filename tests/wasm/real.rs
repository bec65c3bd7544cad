//! Real compilers' output prints the same once optimized, and again after `wasm-opt`.
//!
//! Its allocations and its size are held to the tables in `figures/`.

use std::ffi::OsStr;
use std::fs;
use std::process::Command;
use std::time::Instant;

use eggress::Level;
use eggress::formats::wasm::{self, Rewrite};
use eggress::profile::Profile;
use libtest_mimic::Trial;
use wasmparser::{Parser, Payload};

use crate::binaryen::wasm_opt;
use crate::counting::with_counter;
use crate::size::download;
use crate::{CORPUS, NODE, REAL, figures, optimize, optimize_with, path_in, read, trial};

const HERE: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/wasm");

/// The bytes by which the download of any module may grow.
const LEAST_ROOM: usize = 650;

const FEATURES: &str = "--enable-gc --enable-reference-types --enable-multivalue
    --enable-exception-handling --enable-nontrapping-float-to-int --enable-sign-ext
    --enable-bulk-memory --enable-simd --enable-threads --enable-tail-call";

/// The module, the case of the corpus's runner, and that case's input.
type Program = (&'static str, &'static str, &'static str);

const SMALL: [Program; 5] = [
    ("dart_fmt", "dart_fmt", "env/lib/collection"),
    ("stdlib", "dart", "modules/stdlib.mjs"),
    ("stdlib.unopt", "dart", "modules/stdlib.unopt.mjs"),
    ("raytrace", "dart", "modules/raytrace.mjs"),
    ("raytrace.unopt", "dart", "modules/raytrace.unopt.mjs"),
];

/// These need `--release`.
const LARGE: [Program; 4] = [
    ("dart_fmt.unopt", "dart_fmt", "env/lib/collection"),
    ("moonc", "moonc", "moonbit"),
    ("vf", "vf", "lang3"),
    ("cfr", "cfr", "lang3"),
];

pub fn trials() -> Vec<Trial> {
    let mut all = vec![trial("wasm::real::large::devtools", &[REAL], devtools_comes_out_valid)];
    for (size, programs) in [("small", &SMALL[..]), ("large", &LARGE[..])] {
        for &program in programs {
            let name = format!("wasm::real::{size}::{}", program.0);
            all.push(trial(name, &[CORPUS, NODE, REAL], move || prints_the_same(program)));
            if !program.0.ends_with(".unopt") {
                let name = format!("wasm::real::{size}::{}::with_a_profile", program.0);
                all.push(trial(name, &[CORPUS, NODE, REAL], move || gains_by_a_profile(program)));
                let peer = trial(format!("wasm::peer::{}", program.0), &[], move || {
                    measure_wasm_opt(program)
                });
                all.push(peer.with_ignored_flag(true));
            }
        }
    }
    all
}

fn original(name: &str) -> Vec<u8> {
    fs::read(path_in(REAL).join(format!("modules/{name}.wasm"))).unwrap()
}

fn optimized(name: &str) -> Vec<u8> {
    let written = optimize(read(&original(name)), Level::O2, Rewrite::Improved);
    assert!(written.rewritten > 0 && written.copied.len() * 100 < written.rewritten + written.kept);
    written.bytes
}

fn devtools_comes_out_valid() {
    read(&optimized("devtools"));
}

fn prints_the_same(program: Program) {
    let name = program.0;
    let (digest, binary) = (run(program, &original(name)), optimized(name));
    assert_eq!(digest.lines().count(), 1, "{digest}");
    assert_eq!(run(program, &binary), digest);
    assert_eq!(
        run(program, &wasm_opt(&binary, &format!("-O1 {FEATURES}"))),
        digest,
        "after wasm-opt"
    );

    let shipped = download(&original(name));
    assert!(download(&binary) <= shipped + (shipped / 20).max(LEAST_ROOM));
    let small = optimize(read(&original(name)), Level::Os, Rewrite::Improved).bytes;
    assert!(download(&small) <= shipped);
    assert_eq!(run(program, &small), digest, "for size");
    let all = optimize(read(&original(name)), Level::O2, Rewrite::All).bytes;
    assert_eq!(run(program, &all), digest, "with all functions rewritten");

    let measured = [
        ("allocations".to_owned(), allocations(program, &binary, &digest)),
        ("code bytes".to_owned(), code_bytes(&binary).into()),
    ];
    figures::hold(format!("{HERE}/figures/{name}.tsv"), measured);
}

fn gains_by_a_profile(program @ (name, case, input): Program) {
    let (shipped, file) = (original(name), tempfile::NamedTempFile::new().unwrap());
    let (digest, counting) = (run(program, &shipped), wasm::instrument(&shipped).unwrap());
    let saving = ("PROFILE", file.path().as_os_str());
    assert_eq!(run_with(program, &counting, &[saving]), digest);
    // Where the runner has other work, that is what trains.
    let other = if name == "dart_fmt" { "env/lib/convert" } else { input };
    run_with((name, case, other), &counting, &[saving, ("TRAIN", "1".as_ref())]);

    let profile = Profile::read(&fs::read(&file).unwrap()).unwrap();
    let binary = optimize_with(&shipped, profile, Rewrite::Improved);
    assert!(download(&binary) <= download(&shipped) + (download(&shipped) / 25).max(LEAST_ROOM));
    let measured = [("allocations".to_owned(), allocations(program, &binary, &digest))];
    figures::hold(format!("{HERE}/figures/{name}.profiled.tsv"), measured);
}

/// Prints the figures that the manual sets beside those of eggress.
fn measure_wasm_opt(program: Program) {
    let (name, input) = (program.0, original(program.0));
    let digest = run(program, &input);
    println!("{name}: {} allocations as shipped", allocations(program, &input, &digest));
    // It does not finish that one.
    if name != "cfr" {
        let started = Instant::now();
        let binary = wasm_opt(&input, &format!("-g -O3 {FEATURES}"));
        let seconds = started.elapsed().as_secs_f64();
        let left = allocations(program, &binary, &digest);
        println!("{name}: {left} allocations after {seconds:.3} s of wasm-opt -O3");
    }
}

/// How many allocations `binary` executes. It must print what has this `digest`.
fn allocations(program: Program, binary: &[u8], digest: &str) -> f64 {
    let counted = run(program, &with_counter(binary));
    let count = counted.strip_prefix(digest).and_then(|rest| rest.trim().parse().ok());
    count.unwrap_or_else(|| panic!("{counted}"))
}

/// The digest of what `binary` prints in place of the module, and then its count if it has one.
fn run(program: Program, binary: &[u8]) -> String {
    run_with(program, binary, &[])
}

fn run_with((_, case, input): Program, binary: &[u8], variables: &[(&str, &OsStr)]) -> String {
    let file = tempfile::Builder::new().suffix(".wasm").tempfile().unwrap();
    fs::write(&file, binary).unwrap();
    let output = Command::new(path_in(NODE))
        .current_dir(path_in(REAL))
        .args(["--import", &format!("{HERE}/counting.mjs")])
        .arg(path_in(CORPUS).join("wasm-real/run.mjs"))
        .arg(case)
        .arg(file.path())
        .arg(input)
        .envs(variables.iter().copied())
        .output()
        .unwrap();
    assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
    String::from_utf8(output.stdout).unwrap()
}

/// The size of the whole module varies with the folder that it was built in, which its names hold.
fn code_bytes(binary: &[u8]) -> u32 {
    let size = Parser::new(0).parse_all(binary).find_map(|payload| match payload.unwrap() {
        Payload::CodeSectionStart { size, .. } => Some(size),
        _ => None,
    });
    size.unwrap()
}
