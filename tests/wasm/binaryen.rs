//! Runs the `wasm-opt` that comes with the real programs.

use std::fs;
use std::process::Command;

use crate::{REAL, path_in};

/// `binary` after `wasm-opt` with these `flags`.
pub fn wasm_opt(binary: &[u8], flags: &str) -> Vec<u8> {
    let folder = tempfile::tempdir().unwrap();
    fs::write(folder.path().join("in.wasm"), binary).unwrap();
    let output = Command::new(path_in(REAL).join("env/bin/utils/wasm-opt"))
        .current_dir(&folder)
        .args(["in.wasm", "-o", "out.wasm"])
        .args(flags.split_whitespace())
        .output()
        .unwrap();
    assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
    fs::read(folder.path().join("out.wasm")).unwrap()
}
