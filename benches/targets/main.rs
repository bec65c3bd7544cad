//! Measures each figure that the project has a speed target for, and prints it as Markdown.
//!
//!     cargo bench --bench targets [-- PLOT.svg]
//!
//! A time is the least of several samples. The samples of what is compared take turns, pipelines and
//! sizes alike, and a sample of a small program is the mean of many runs. So a busy moment on the
//! machine falls on all of them alike, and a short run cannot slip between two such moments.

mod plot;
#[path = "../support/mod.rs"]
mod support;

use std::error::Error;
use std::path::PathBuf;
use std::process::Command;

use eggress::Optimizer;
use eggress::compare::{Comparison, Table, samples_in};
use eggress::ir::Module;
use support::shapes::ProgramShape;
use support::{PROGRAMS, SIZES, parse, pipelines, time};

type Outcome<T> = Result<T, Box<dyn Error>>;

/// The seconds that each pipeline takes at each of [`SIZES`].
type Timings = Vec<[f64; 3]>;

const LARGEST: usize = SIZES[SIZES.len() - 1];
/// A sample repeats a generated program until it has optimized this many operations.
const SAMPLE: usize = 200_000;
const SAMPLES: usize = 4;
/// The argument that makes this program optimize one shape and print its own peak memory.
const PEAK_OF: &str = "--peak-of";

fn main() -> Outcome<()> {
    let args: Vec<String> = std::env::args().skip(1).filter(|arg| arg != "--bench").collect();
    let plot = match &args[..] {
        [flag, shape, pipeline] if flag == PEAK_OF => return print_peak(shape, pipeline),
        [path] if path.ends_with(".svg") => path.into(),
        [] => [env!("CARGO_TARGET_TMPDIR"), "time-against-size.svg"].iter().collect(),
        _ => return Err("usage: cargo bench --bench targets [-- PLOT.svg]".into()),
    };
    println!(
        "| Program | Operations | classic | `-O1` | `-O2` | `-O1` / classic | `-O2` / classic |"
    );
    println!("|---|--:|--:|--:|--:|--:|--:|");
    let programs = PROGRAMS.map(|(name, text)| time_pipelines(name, &[(parse(text), 40)]));
    let shapes = ProgramShape::MAIN.map(|shape| {
        time_pipelines(shape.name(), &SIZES.map(|size| (shape.module(size), SAMPLE.div_ceil(size))))
    });
    plot::draw(&plot, &shapes)?;

    let ratios = programs.iter().chain(&shapes).flatten().map(|times| times[1] / times[0]);
    let mut rows = vec![("`-O1` time against classic".to_owned(), "1.5 or less", spread(ratios))];
    rows.push(("Programs worse than under classic".to_owned(), "none", worse_than_classic()?));
    for (shape, timings) in ProgramShape::MAIN.iter().zip(&shapes) {
        let steepest = |pipeline: usize| {
            timings.windows(2).map(|pair| pair[1][pipeline] / pair[0][pipeline]).fold(0.0, f64::max)
        };
        let what = format!("Time for ten times the operations, worst step, {}", shape.name());
        rows.push((what, "13 or less", per_pipeline(|at| Ok(format!("{:.1}", steepest(at))))?));
    }
    for shape in ProgramShape::MAIN {
        let what = format!("Peak memory for 1,000,000 operations, {}", shape.name());
        rows.push((what, "1 GB or less", per_pipeline(|at| peak_memory(shape, at))?));
    }
    let many = [(ProgramShape::Functions.module(SAMPLE), 1)];
    let speedup = |at: usize| {
        let optimizer = &pipelines()[at].1;
        let [one, two] = least_times([1, 2].map(|n| optimizer.clone().threads(n)), &many)[0];
        Ok(format!("{:.2}", one / two))
    };
    rows.push(("Two threads against one".to_owned(), "1.6 or more", per_pipeline(speedup)?));

    println!("\n| Figure | Target | Measured |\n|---|---|---|");
    rows.iter().for_each(|(what, target, measured)| println!("| {what} | {target} | {measured} |"));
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
            "| {name} | {} | {classic:.2} ms | {o1:.2} ms | {o2:.2} ms | {:.2} | {:.2} |",
            module.size(),
            o1 / classic,
            o2 / classic
        );
    }
    timings
}

fn spread(ratios: impl Iterator<Item = f64>) -> String {
    let mut ratios: Vec<f64> = ratios.collect();
    ratios.sort_by(f64::total_cmp);
    let (least, median, most) = (ratios[0], ratios[ratios.len() / 2], ratios[ratios.len() - 1]);
    format!("{least:.2} to {most:.2}, median {median:.2}")
}

fn per_pipeline(measure: impl Fn(usize) -> Outcome<String>) -> Outcome<String> {
    let labelled = |(at, name): (usize, &str)| Ok(format!("{name} {}", measure(at)?));
    let names = pipelines().into_iter().map(|(name, _)| name).enumerate();
    Ok(names.map(labelled).collect::<Outcome<Vec<String>>>()?.join(", "))
}

fn worse_than_classic() -> Outcome<String> {
    let comparison = Comparison::of_pipelines();
    let mut table = Table::default();
    for (name, text) in PROGRAMS {
        table.push(comparison.measure(name, &parse(text), &samples_in(text))?);
    }
    let losses: Vec<String> = table.losses().iter().map(ToString::to_string).collect();
    Ok(if losses.is_empty() { format!("none of {}", PROGRAMS.len()) } else { losses.join("; ") })
}

/// The peak of a process of its own that generates, reads and optimizes the largest program.
fn peak_memory(shape: ProgramShape, pipeline: usize) -> Outcome<String> {
    let args = [PEAK_OF, shape.name(), pipelines()[pipeline].0];
    let output = Command::new(std::env::current_exe()?).args(args).output()?;
    if !output.status.success() {
        return Err(String::from_utf8(output.stderr)?.into());
    }
    Ok(String::from_utf8(output.stdout)?)
}

fn print_peak(shape: &str, pipeline: &str) -> Outcome<()> {
    // Only Linux has this file.
    let status = || std::fs::read_to_string("/proc/self/status");
    if status().is_err() {
        print!("unknown");
        return Ok(());
    }
    let shape =
        ProgramShape::MAIN.into_iter().find(|it| it.name() == shape).ok_or("no such shape")?;
    let (_, optimizer) =
        pipelines().into_iter().find(|it| it.0 == pipeline).ok_or("no such pipeline")?;
    optimizer.optimize(&mut shape.module(LARGEST))?;
    let status = status()?;
    let peak = status.lines().find_map(|line| line.strip_prefix("VmHWM:")).ok_or("no peak")?;
    print!("{:.0} MB", peak.trim_end_matches("kB").trim().parse::<f64>()? * 1024.0 / 1e6);
    Ok(())
}
