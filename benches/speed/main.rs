//! Measures the time, memory and scaling of the pipelines, and prints them as Markdown.
//!
//!     cargo bench --bench speed [-- PLOT.svg]
//!     cargo bench --bench speed -- --wide
//!
//! A time is the least of several samples. The samples of what is compared take turns, pipelines and
//! sizes alike, and a sample of a small program is the mean of many runs. So a busy moment on the
//! machine falls on all of them alike, and a short run cannot slip between two such moments.

mod plot;
#[path = "../support/mod.rs"]
mod support;
mod wide;

use std::error::Error;
use std::path::PathBuf;
use std::process::Command;
use std::time::Instant;

use eggress::Optimizer;
use eggress::formats::Format;
use eggress::ir::Module;
use support::shapes::ProgramShape;
use support::{PROGRAMS, SIZES, parse, pipelines, time};
use wide::Wide;

type Outcome<T> = Result<T, Box<dyn Error>>;

/// The seconds that each pipeline takes at each of [`SIZES`].
type Timings = Vec<[f64; 3]>;

const LARGEST: usize = SIZES[SIZES.len() - 1];
/// A sample repeats a generated program until it has optimized this many operations.
const SAMPLE: usize = 200_000;
const SAMPLES: usize = 4;
const WIDTHS: [usize; 2] = [1_000, 10_000];
/// The argument that makes this program optimize one shape and print its own peak memory.
const PEAK_OF: &str = "--peak-of";

fn main() -> Outcome<()> {
    let args: Vec<String> = std::env::args().skip(1).filter(|arg| arg != "--bench").collect();
    let plot: PathBuf = match &args[..] {
        [flag, shape] if flag == PEAK_OF => return print_peak(shape),
        [flag] if flag == "--wide" => return print_growth(),
        [path] if path.ends_with(".svg") => path.into(),
        [] => [env!("CARGO_TARGET_TMPDIR"), "time-against-size.svg"].iter().collect(),
        _ => return Err("usage: cargo bench --bench speed [-- PLOT.svg | --wide]".into()),
    };
    println!("| Program | Operations | classic | `-O1` / classic | `-O2` / classic |");
    println!("|---|--:|--:|--:|--:|");
    for (name, text) in PROGRAMS {
        time_pipelines(name, &[(parse(text), 40)]);
    }
    let shapes = ProgramShape::MAIN.map(|shape| {
        time_pipelines(shape.name(), &SIZES.map(|size| (shape.module(size), SAMPLE.div_ceil(size))))
    });
    plot::draw(&plot, &shapes)?;

    let peaks = ProgramShape::MAIN
        .iter()
        .map(|&shape| Ok(format!("`{}` {}", shape.name(), peak_memory(shape)?)));
    let peaks = peaks.collect::<Outcome<Vec<String>>>()?.join(", ");
    let many = [(ProgramShape::Functions.module(SAMPLE), 1)];
    let [one, two] = least_times([1, 2].map(|threads| default_level().threads(threads)), &many)[0];
    println!("\n| At `-O2` | Measured |\n|---|---|");
    println!("| peak memory for 1,000,000 operations | {peaks} |");
    println!("| two threads against one | {:.2} times as fast |", one / two);
    println!("\nThe plot is in {}", plot.display());
    Ok(())
}

/// The seconds that each optimizer takes on each module. A sample is the mean of so many runs.
fn least_times<const N: usize>(
    optimizers: [Optimizer; N],
    modules: &[(Module, usize)],
) -> Vec<[f64; N]> {
    let mut least = vec![[f64::INFINITY; N]; modules.len()];
    for _ in 0..SAMPLES {
        for (least, &(ref module, runs)) in least.iter_mut().zip(modules) {
            for (least, optimizer) in least.iter_mut().zip(&optimizers) {
                let total: f64 = (0..runs).map(|_| time(optimizer, module).as_secs_f64()).sum();
                *least = least.min(total / runs as f64);
            }
        }
    }
    least
}

/// Times the pipelines on `modules`, and prints their rows.
fn time_pipelines(name: &str, modules: &[(Module, usize)]) -> Timings {
    let timings = least_times(pipelines().map(|(_, optimizer)| optimizer), modules);
    for ((module, _), times) in modules.iter().zip(&timings) {
        let [classic, o1, o2] = times.map(|seconds| seconds * 1e3);
        println!(
            "| {name} | {} | {classic:.2} ms | {:.2} | {:.2} |",
            module.size(),
            o1 / classic,
            o2 / classic
        );
    }
    timings
}

/// Prints what ten times the width costs, from reading to writing.
fn print_growth() -> Outcome<()> {
    println!("| Program | Output | Time at width {} | Times as long | Times as large |", WIDTHS[0]);
    println!("|---|---|--:|--:|--:|");
    let wasm = wide::EIR.iter().chain(wide::WAT).map(|family| (family, Format::Wasm));
    for (family, to) in wide::EIR.iter().map(|family| (family, Format::Eir)).chain(wasm) {
        let [narrow, wide] = WIDTHS.map(|width| time_and_bytes(family, width, to));
        let (narrow, wide) = (narrow?, wide?);
        let (name, to, millis) = (family.name, to.name(), narrow.0 * 1e3);
        let (time, size) = (wide.0 / narrow.0, wide.1 as f64 / narrow.1 as f64);
        println!("| {name} | {to} | {millis:.0} ms | {time:.1} | {size:.1} |");
    }
    Ok(())
}

fn time_and_bytes(family: &Wide, width: usize, to: Format) -> Outcome<(f64, usize)> {
    let (text, optimizer) = ((family.text)(width), default_level());
    let (mut least, mut bytes) = (f64::INFINITY, 0);
    for _ in 0..SAMPLES {
        let started = Instant::now();
        let mut module = family.format.read(text.as_bytes())?;
        to.prepare(&mut module);
        optimizer.optimize(&mut module)?;
        bytes = to.write(&module)?.len();
        least = least.min(started.elapsed().as_secs_f64());
    }
    Ok((least, bytes))
}

fn default_level() -> Optimizer {
    let [.., (_, optimizer)] = pipelines();
    optimizer
}

/// The peak of a process of its own that generates, reads and optimizes the largest program.
fn peak_memory(shape: ProgramShape) -> Outcome<String> {
    let args = [PEAK_OF, shape.name()];
    let output = Command::new(std::env::current_exe()?).args(args).output()?;
    if !output.status.success() {
        return Err(String::from_utf8(output.stderr)?.into());
    }
    Ok(String::from_utf8(output.stdout)?)
}

fn print_peak(shape: &str) -> Outcome<()> {
    // Only Linux has this file.
    let status = || std::fs::read_to_string("/proc/self/status");
    if status().is_err() {
        print!("unknown");
        return Ok(());
    }
    let shape =
        ProgramShape::MAIN.into_iter().find(|it| it.name() == shape).ok_or("no such shape")?;
    default_level().optimize(&mut shape.module(LARGEST))?;
    let status = status()?;
    let peak = status.lines().find_map(|line| line.strip_prefix("VmHWM:")).ok_or("no peak")?;
    print!("{:.0} MB", peak.trim_end_matches("kB").trim().parse::<f64>()? * 1024.0 / 1e6);
    Ok(())
}
