//! Runs a job on Node. The jobs are in `engine.mjs`.

use std::io::Write;
use std::process::Command;

use eggress::profile::Profile;
use serde_json::{Value, json};
use wasmparser::types::EntityType;
use wasmparser::{FuncType, Validator, WasmFeatures};

use crate::{NODE, path_in};

pub fn run(job: &str, input: Value) -> Value {
    let mut file = tempfile::NamedTempFile::new().unwrap();
    file.write_all(json!({ "job": job, "input": input }).to_string().as_bytes()).unwrap();
    let driver = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/wasm/engine.mjs");
    let output = Command::new(path_in(NODE)).arg(driver).arg(file.path()).output().unwrap();
    assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
    serde_json::from_slice(&output.stdout).unwrap()
}

pub fn hex(bytes: &[u8]) -> String {
    bytes
        .iter()
        .flat_map(|byte| [byte >> 4, byte & 15])
        .flat_map(|n| char::from_digit(n.into(), 16))
        .collect()
}

/// Takes the profile off what `observe` gave for a counting module.
pub fn take_profile(seen: &mut Vec<String>) -> Profile {
    let hex = seen.pop().unwrap();
    let byte = |at: usize| u8::from_str_radix(&hex[at..at + 2], 16).unwrap();
    Profile::read(&(0..hex.len()).step_by(2).map(byte).collect::<Vec<u8>>()).unwrap()
}

/// What can be seen of each module after its calls.
pub fn observe<'a>(runs: impl IntoIterator<Item = (&'a [u8], &'a [Value])>) -> Vec<Vec<String>> {
    let job = |(binary, calls)| json!({ "binary": hex(binary), "calls": calls });
    serde_json::from_value(run("observe", runs.into_iter().map(job).collect())).unwrap()
}

pub fn exported_functions(binary: &[u8]) -> Vec<(String, FuncType)> {
    let types = Validator::new_with_features(WasmFeatures::all()).validate_all(binary).unwrap();
    let function = |(name, entity): (&str, EntityType)| match entity {
        EntityType::Func(id) | EntityType::FuncExact(id) => {
            Some((name.to_owned(), types[id].unwrap_func().clone()))
        }
        _ => None,
    };
    types.as_ref().core_exports().unwrap().filter_map(function).collect()
}
