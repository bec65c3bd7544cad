//! Cases that are too long to keep as files.

use std::fmt::Write;

use eggress::Optimizer;
use eggress::formats::eir;
use libtest_mimic::{Failed, Trial};

use crate::{case, ensure};

pub fn trials() -> Vec<Trial> {
    vec![
        Trial::test("generated/doubling_200_times", || case::check(&doubling())),
        Trial::test("generated/sum_of_60_terms", || case::check(&long_sum())),
        Trial::test("generated/20000_diamonds_fit_a_small_stack", || {
            on_a_small_stack(&diamonds(20_000))
        }),
        Trial::test("generated/100000_operations_fit_a_small_stack", || {
            on_a_small_stack(&block(100_000))
        }),
        Trial::test("generated/same_output_every_time", || {
            [diamonds(300), block(2000)].iter().try_for_each(|text| repeatable(text))
        }),
    ]
}

/// As a tree this has 2^200 leaves. Mixing `y` in keeps it from being folded to zero.
fn doubling() -> String {
    let (plain, mixed) = ("x = add x, x\n".repeat(200), "x = add x, x\nx = xor x, y\n".repeat(200));
    format!(
        "// run 3: returns 0\n// run @mixed 3 5:\n// code @main: ops <= 201\n\
         // code @mixed: ops <= 401\nfunc @main(x: i64) -> i64 {{\n{plain}return x\n}}\n\
         export func @mixed(x: i64, y: i64) -> i64 {{\n{mixed}return x\n}}"
    )
}

fn long_sum() -> String {
    let each = |item: &dyn Fn(u32) -> String| (0..60).map(item).collect::<String>();
    let (args, params) = (each(&|i| format!(" {i}")), each(&|i| format!("x{i}: i64,")));
    let additions = (1..60).map(|i| format!("x0 = add x0, x{i}\n")).collect::<String>();
    format!(
        "// run{args}: returns 1770\n// code: ops <= 60\n\
         func @main({params}) -> i64 {{\n{additions}return x0\n}}"
    )
}

fn diamonds(count: usize) -> String {
    let mut text = "// run 7: allocs 0\n// run 8: allocs 0\nstruct Box { value: i64 }\n\
        func @main(x: i64) -> i64 {\nbox = malloc Box\njump top0\n"
        .to_owned();
    for i in 0..count {
        let next = i + 1;
        write!(
            text,
            "top{i}:\nc = lt x, {i}\nbranch c, left{i}, right{i}\n\
             left{i}:\nsetfield box, Box.value, x\njump top{next}\n\
             right{i}:\nx = mul x, -3\njump top{next}\n"
        )
        .unwrap();
    }
    text + &format!("top{count}:\nx = getfield box, Box.value\nreturn x\n}}")
}

fn block(operations: usize) -> String {
    let steps =
        "box = new Box(x)\ny = getfield box, Box.value\ny = mul y, y\nx = xor y, z\nz = add z, x\n";
    format!(
        "// run 7 1: allocs 0\nstruct Box {{ value: i64 }}\n\
         func @main(x: i64, z: i64) -> i64 {{\n{}return z\n}}",
        steps.repeat(operations / 5)
    )
}

fn repeatable(text: &str) -> Result<(), Failed> {
    let once = || case::check_once(text, Optimizer::new());
    let [first, second] = [once()?, once()?];
    ensure!(eir::print(&first) == eir::print(&second), "two runs gave different output");
    Ok(())
}

/// On a small stack, recursion on the size of the input cannot go unnoticed.
fn on_a_small_stack(text: &str) -> Result<(), Failed> {
    let check = || case::check_once(text, Optimizer::new()).map(drop);
    let thread = std::thread::Builder::new().stack_size(512 << 10);
    std::thread::scope(|scope| thread.spawn_scoped(scope, check).unwrap().join().unwrap())
}
