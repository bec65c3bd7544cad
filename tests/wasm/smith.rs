//! Modules from `wasm-smith` stay valid, need no new feature, and behave the same.

use arbitrary::Unstructured;
use eggress::Level;
use eggress::formats::wasm::{self, Rewrite};
use libtest_mimic::Trial;
use serde_json::{Value, json};
use wasm_smith::Config;
use wasmparser::{ValType, Validator, WasmFeatures};

use crate::engine::{self, exported_functions, hex, take_profile};
use crate::{NODE, optimize_with, read, seeds, trials, try_optimize};

pub fn trials() -> Vec<Trial> {
    let mut all = trials![&[]; stay_valid_without_new_features];
    all.extend(trials![&[NODE]; behave_the_same, behave_the_same_counted_and_with_that_profile]);
    all
}

/// A module that ends and has no imports. It gives the same NaNs on every engine, apart from
/// those of `promote` and `demote`, whose bits about one seed in a thousand shows.
fn generate(seed: u64) -> Vec<u8> {
    let mut rng = fastrand::Rng::with_seed(seed);
    let references = rng.u8(..6) > 0;
    let config = Config {
        reference_types_enabled: references,
        gc_enabled: references && rng.u8(..4) > 0,
        exceptions_enabled: references && rng.bool(),
        sign_extension_ops_enabled: rng.bool(),
        saturating_float_to_int_enabled: rng.bool(),
        multi_value_enabled: rng.bool(),
        tail_call_enabled: rng.bool(),
        simd_enabled: rng.u8(..4) == 0,
        disallow_traps: rng.bool(),
        relaxed_simd_enabled: false,
        threads_enabled: false,
        memory64_enabled: false,
        wide_arithmetic_enabled: false,
        compact_imports_enabled: false,
        canonicalize_nans: true,
        export_everything: true,
        allow_start_export: false,
        limit_arrays_in_const_exprs: true,
        max_imports: 0,
        min_types: 4,
        max_types: 12,
        min_funcs: 3,
        max_funcs: 6,
        max_globals: 8,
        max_tags: 3,
        max_data_segments: 1,
        max_element_segments: 1,
        max_instructions: 300,
        max_memory32_bytes: 1 << 17,
        max_table_elements: 50,
        memory_max_size_required: true,
        table_max_size_required: true,
        ..Config::default()
    };
    let entropy: Vec<u8> = (0..6000).map(|_| rng.u8(..)).collect();
    let mut module = wasm_smith::Module::new(config, &mut Unstructured::new(&entropy)).unwrap();
    module.ensure_termination(2000).unwrap();
    module.to_bytes()
}

fn rewritten(seed: u64, original: &[u8]) -> Vec<u8> {
    let level = [Level::O2, Level::O0, Level::O1, Level::O3][seed as usize % 4];
    let mut module = read(original);
    module.target.multiple_results = accepts(WasmFeatures::MULTI_VALUE, original).is_err();
    let written = try_optimize(module, level, Rewrite::All);
    let written = written.unwrap_or_else(|error| panic!("seed {seed}: {error}"));
    assert_eq!(written.copied, [], "seed {seed}");
    written.bytes
}

fn accepts(without: WasmFeatures, binary: &[u8]) -> Result<(), String> {
    let mut validator = Validator::new_with_features(WasmFeatures::WASM3 - without);
    validator.validate_all(binary).map(drop).map_err(|error| error.to_string())
}

fn stay_valid_without_new_features() {
    use WasmFeatures as F;
    let features = [
        F::GC,
        F::GC | F::FUNCTION_REFERENCES,
        F::GC | F::FUNCTION_REFERENCES | F::REFERENCE_TYPES,
        F::SIGN_EXTENSION,
        F::SATURATING_FLOAT_TO_INT,
        F::MULTI_VALUE,
        F::TAIL_CALL,
        F::EXCEPTIONS,
        F::SIMD,
        F::empty(),
    ];
    for seed in seeds(40) {
        let original = generate(seed);
        let output = rewritten(seed, &original);
        for feature in features.into_iter().filter(|&it| accepts(it, &original).is_ok()) {
            assert_eq!(accepts(feature, &output), Ok(()), "seed {seed}");
        }
    }
}

/// Three calls of each export.
fn calls(binary: &[u8]) -> Vec<Value> {
    let mut calls = Vec::new();
    for (name, ty) in exported_functions(binary) {
        for bits in ["0", "1", "4294967291"] {
            let argument = |ty: &ValType| match ty {
                ValType::Ref(_) | ValType::V128 => json!({}),
                _ => json!({ "type": ty.to_string(), "bits": bits }),
            };
            let args: Value = ty.params().iter().map(argument).collect();
            calls.push(json!({ "name": name, "args": args }));
        }
    }
    calls
}

/// Running out of stack or memory is not preserved.
fn is_exhausted(seen: &[String]) -> bool {
    seen.iter().any(|line| line.contains("RangeError"))
}

fn behave_the_same() {
    let mut jobs = Vec::new();
    for seed in seeds(200) {
        let original = generate(seed);
        let (calls, binaries) =
            (calls(&original), [hex(&original), hex(&rewritten(seed, &original))]);
        jobs.extend(binaries.map(|binary| json!({ "binary": binary, "calls": calls })));
    }
    let seen: Vec<Vec<String>> =
        serde_json::from_value(engine::run("observe", jobs.into())).unwrap();
    let mut returned = 0;
    for (seed, pair) in seeds(200).zip(seen.chunks(2)) {
        if !is_exhausted(&pair[0]) {
            assert_eq!(pair[0], pair[1], "seed {seed}");
            returned += pair[0].iter().filter(|line| line.contains(": gives")).count();
        }
    }
    assert!(returned >= seen.len() / 2, "only {returned} calls returned");
}

fn behave_the_same_counted_and_with_that_profile() {
    let originals: Vec<Vec<u8>> = seeds(50).map(generate).collect();
    let calls: Vec<Vec<Value>> = originals.iter().map(|binary| calls(binary)).collect();
    let observe = |binaries: &[Vec<u8>], share: usize| {
        let runs = binaries.iter().zip(&calls);
        engine::observe(runs.map(|(binary, calls)| (&binary[..], &calls[..calls.len() / share])))
    };
    let counting: Vec<Vec<u8>> = originals.iter().map(|it| wasm::instrument(it).unwrap()).collect();
    // Half of the functions are left out of the training.
    let (trained, mut outputs, mut entries) = (observe(&counting, 2), Vec::new(), 0);
    for (original, mut seen) in originals.iter().zip(trained) {
        if seen[0].starts_with("start: ") {
            outputs.push(original.clone());
            continue;
        }
        let profile = take_profile(&mut seen);
        entries += profile.entries.len();
        outputs.push(optimize_with(original, profile, Rewrite::All));
    }
    assert!(entries >= originals.len(), "only {entries} functions were entered");
    let [before, counted, after] = [&originals, &counting, &outputs].map(|it| observe(it, 1));
    for (at, seed) in seeds(50).enumerate().filter(|it| !is_exhausted(&before[it.0])) {
        assert_eq!(before[at], counted[at][..before[at].len()], "seed {seed}, counting");
        assert_eq!(before[at], after[at], "seed {seed}");
    }
}
