//! Programs in which saturation has work to do.

use std::fmt::Write;
use std::fs;
use std::path::PathBuf;

use eggress::formats::eir;
use eggress::ir::Module;
use fastrand::Rng;

/// The file tests of the e-graph, the examples, and `random` blocks. Each comes with its text.
pub fn samples(random: u64) -> Vec<(String, Module)> {
    let folders = ["tests/filetests/egraph", "examples/programs"];
    let entries = folders.iter().flat_map(|folder| fs::read_dir(folder).unwrap());
    let mut paths: Vec<PathBuf> = entries.map(|entry| entry.unwrap().path()).collect();
    paths.sort();
    let random = std::env::var("EGGRESS_RANDOM").map_or(random, |it| it.parse().unwrap_or(random));
    let files = paths.iter().map(|path| fs::read_to_string(path).unwrap());
    let parsed = |text: String| {
        let module = eir::parse(&text).unwrap_or_else(|it| panic!("{}", it.with_text(&text)));
        (text, module)
    };
    files.chain((0..random).map(random_block)).map(parsed).collect()
}

/// One block of arithmetic on few values, with accesses of a new array and of a global.
pub fn random_block(seed: u64) -> String {
    let mut rng = Rng::with_seed(seed);
    let mut text = "global g: i64 = 0\nexport func @main(a: i64, b: i64, c: i64) -> i64 {
        table = malloc_array [i64], 64\n"
        .to_owned();
    let mut values: Vec<String> = ["a", "b", "c"].map(str::to_owned).into();
    for number in 0..rng.usize(3..9) {
        let x = &values[values.len() - 1 - rng.usize(..2)];
        let y = if rng.u32(..5) == 0 {
            rng.i64(1..5).to_string()
        } else {
            rng.choice(&values).unwrap().clone()
        };
        let op = rng.choice(["add", "add", "add", "sub", "sub", "mul", "mul", "and", "xor", "or"]);
        let code = match rng.u32(..12) {
            0 => format!("setitem table, {x}, {y}\nv{number} = getitem table, {x}"),
            1 => format!("v{number} = getitem table, {x}"),
            2 => format!("setglobal g, {y}\nprint {x}\nv{number} = getglobal g"),
            _ => format!("v{number} = {} {x}, {y}", op.unwrap()),
        };
        writeln!(text, "{code}").unwrap();
        values.push(format!("v{number}"));
    }
    format!("{text}return {}\n}}\n", values[values.len() - 1])
}
