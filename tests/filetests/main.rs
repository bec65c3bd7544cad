//! One test for each `.eir` file under this folder and under `examples/programs`.
//!
//! `docs/testing.md` describes the directives in their comments.

mod case;
mod directives;
mod errors;
mod generated;
mod harness;
mod world;

use std::fs;
use std::path::{Path, PathBuf};

use libtest_mimic::{Arguments, Failed, Trial};

fn main() {
    let mut files = Vec::new();
    collect(Path::new("tests/filetests"), &mut files);
    collect(Path::new("examples/programs"), &mut files);
    files.sort();
    let trials = files.into_iter().map(|path| {
        let name = path.strip_prefix("tests/filetests").unwrap_or(&path).with_extension("");
        Trial::test(name.display().to_string(), move || check(&fs::read_to_string(&path)?))
    });
    libtest_mimic::run(
        &Arguments::from_args(),
        trials.chain(generated::trials()).chain(harness::trials()).collect(),
    )
    .exit();
}

fn collect(folder: &Path, files: &mut Vec<PathBuf>) {
    for path in fs::read_dir(folder).unwrap().map(|entry| entry.unwrap().path()) {
        if path.is_dir() {
            collect(&path, files);
        } else if path.extension().is_some_and(|extension| extension == "eir") {
            files.push(path);
        }
    }
}

fn check(text: &str) -> Result<(), Failed> {
    if text.contains(errors::MARK) { errors::check(text) } else { case::check(text) }
}

/// Fails with the formatted message unless the condition holds.
macro_rules! ensure {
    ($condition:expr, $($message:tt)+) => {
        if !$condition {
            return Err(format!($($message)+).into());
        }
    };
}
use ensure;
