//! The modules in `across/` behave the same on an engine once optimized, and allocate what they say.
//!
//! | Line | Asks for |
//! |---|---|
//! | `;; run 5: gives 7, allocs 0`, `;; run 5: traps` | a call of `run`; the count is for after |
//! | `;; gone: TEXT`, `;; stays: TEXT` | that the printed output lacks or has this |
//! | `;; closed world` | that promise |
//! | `;; host` | what follows is a second module, which imports the first as `m` and has `run` |

use std::path::Path;
use std::process::Command;

use eggress::formats::wasm::{self, Rewrite};
use eggress::{Optimizer, Pipeline};
use libtest_mimic::Trial;

use crate::counting::with_counter;
use crate::{NODE, assemble, path_in, read, trial};

const FOLDER: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/wasm/across");

pub fn trials() -> Vec<Trial> {
    let mut paths: Vec<_> =
        std::fs::read_dir(FOLDER).unwrap().map(|it| it.unwrap().path()).collect();
    paths.sort();
    let case = |path: std::path::PathBuf| {
        let name = format!("{}::{}", module_path!(), path.file_stem().unwrap().display());
        trial(name, &[NODE], move || check(&std::fs::read_to_string(path).unwrap()))
    };
    paths.into_iter().map(case).collect()
}

fn check(text: &str) {
    let (own, host) = text.split_once(";; host\n").map_or((text, None), |it| (it.0, Some(it.1)));
    // The counter needs a section of globals.
    let own = format!("{}(global i32 (i32.const 0)))", own.trim_end().strip_suffix(')').unwrap());
    let (input, host) = (assemble(&own), host.map(assemble));
    let optimized = |pipeline: Pipeline, rewrite: Rewrite| {
        let optimizer = Optimizer::new().pipeline(pipeline).threads(1).verify_each(true);
        let mut module = read(&input);
        optimizer.closed_world(text.contains(";; closed world\n")).optimize(&mut module).unwrap();
        wasm::write(&module, rewrite).unwrap().bytes
    };
    let usual = optimized(Pipeline::EGraph, Rewrite::Improved);
    let others = [Pipeline::EGraph, Pipeline::Classic].map(|it| optimized(it, Rewrite::All));
    let printed = wasm::print(&usual).unwrap();
    let mut runs = 0;
    for (head, rest) in text.lines().filter_map(|line| line.strip_prefix(";; ")?.split_once(": ")) {
        match head.split_once(' ') {
            None if head == "gone" => assert!(!printed.contains(rest), "`{rest}` in\n{printed}"),
            None if head == "stays" => assert!(printed.contains(rest), "no `{rest}` in\n{printed}"),
            Some(("run", argument)) => {
                let (ending, allocs) = rest.split_once(", allocs ").unwrap_or((rest, ""));
                let run = |binary: &[u8]| execute(binary, host.as_deref(), argument);
                let (before, after) = (run(&input), run(&usual));
                assert_eq!(before.0, ending, "the input, on {argument}");
                assert!(allocs.is_empty() || allocs.parse() == Ok(after.1), "{after:?}\n{printed}");
                for found in others.iter().map(|binary| run(binary)).chain([after]) {
                    assert!(found.0 == ending && found.1 <= before.1, "{found:?}\n{printed}");
                }
                runs += 1;
            }
            _ => {}
        }
    }
    assert!(runs > 0, "a case needs a `;; run` line");
}

/// How the run ended, and how often it allocated.
fn execute(binary: &[u8], host: Option<&[u8]>, argument: &str) -> (String, u64) {
    let folder = tempfile::tempdir().unwrap();
    let mut command = Command::new(path_in(NODE));
    command.arg(Path::new(FOLDER).with_extension("mjs")).arg(argument);
    for (name, bytes) in [("own", Some(&with_counter(binary)[..])), ("host", host)] {
        if let Some(bytes) = bytes {
            std::fs::write(folder.path().join(name), bytes).unwrap();
            command.arg(folder.path().join(name));
        }
    }
    let output = command.output().unwrap();
    assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
    let printed = String::from_utf8(output.stdout).unwrap();
    let (ending, allocs) = printed.trim_end().split_once('\n').unwrap();
    (ending.to_owned(), allocs.parse().unwrap())
}
