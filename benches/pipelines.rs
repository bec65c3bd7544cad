//! Times the classic pipeline, `-O1` and `-O2` on the same programs, and some passes on their own.
//!
//! Throughput is in operations of the input.

mod support;

use std::cell::LazyCell;
use std::time::Duration;

use criterion::measurement::WallTime;
use criterion::{
    AxisScale, Bencher, BenchmarkGroup, BenchmarkId, Criterion, PlotConfiguration, SamplingMode,
    Throughput, criterion_group, criterion_main,
};
use eggress::flow::Strategy;
use eggress::ir::Module;
use eggress::{Optimizer, Pass, Pipeline};
use support::shapes::ProgramShape;
use support::{PROGRAMS, SIZES, parse, pipelines, time};

/// The size that single passes are timed at.
const PASS_SIZE: usize = 100_000;

fn group<'a>(criterion: &'a mut Criterion, name: &str) -> BenchmarkGroup<'a, WallTime> {
    let mut group = criterion.benchmark_group(name);
    group.sampling_mode(SamplingMode::Flat);
    group
}

fn measure(bencher: &mut Bencher<'_>, optimizer: &Optimizer, module: &Module) {
    bencher.iter_custom(|runs| (0..runs).map(|_| time(optimizer, module)).sum());
}

fn programs(criterion: &mut Criterion) {
    let mut group = group(criterion, "programs");
    for (program, text) in PROGRAMS {
        let module = parse(text);
        group.throughput(Throughput::Elements(module.size() as u64));
        for (name, optimizer) in pipelines() {
            group.bench_function(BenchmarkId::new(name, program), |b| {
                measure(b, &optimizer, &module)
            });
        }
    }
}

fn shapes(criterion: &mut Criterion) {
    for shape in ProgramShape::MAIN {
        let mut group = group(criterion, shape.name());
        group.plot_config(PlotConfiguration::default().summary_scale(AxisScale::Logarithmic));
        for size in SIZES {
            // Lazy, so that a filter on the command line skips the generation too.
            let module = LazyCell::new(|| shape.module(size));
            group.throughput(Throughput::Elements(size as u64));
            for (name, optimizer) in pipelines() {
                group.bench_function(BenchmarkId::new(name, size), |b| {
                    measure(b, &optimizer, &module)
                });
            }
        }
    }
}

/// Times `pass` in each of the `variants`, on programs that the passes `before` it have prepared.
fn one_pass(
    criterion: &mut Criterion,
    name: &str,
    shapes: &[ProgramShape],
    (before, pass): (&[Pass], Pass),
    variants: &[(&str, Optimizer)],
) {
    let mut group = group(criterion, name);
    group.throughput(Throughput::Elements(PASS_SIZE as u64));
    for shape in shapes {
        let module = LazyCell::new(|| {
            let mut module = shape.module(PASS_SIZE);
            let prepare = Optimizer::new().passes(before.iter().copied());
            prepare.optimize(&mut module).expect("benchmarks can be optimized");
            module
        });
        for (variant, optimizer) in variants {
            let optimizer = optimizer.clone().threads(1).passes([pass]);
            let id = BenchmarkId::new(*variant, shape.name());
            group.bench_function(id, |b| measure(b, &optimizer, &module));
        }
    }
}

fn passes(criterion: &mut Criterion) {
    let (main, ssa) = (&ProgramShape::MAIN, &[Pass::Phis]);
    let pipeline = |&it: &Pipeline| (it.name(), Optimizer::new().pipeline(it));
    let pipelines: Vec<(&str, Optimizer)> = Pipeline::ALL.iter().map(pipeline).collect();
    let strategy = |&it: &Strategy| (it.name(), Optimizer::new().coalesce(it));
    let strategies: Vec<(&str, Optimizer)> = Strategy::ALL.iter().map(strategy).collect();
    let plain = [("default", Optimizer::new())];

    one_pass(criterion, "phi_placement", main, (&[], Pass::Phis), &plain);
    one_pass(criterion, "rewriting", main, (ssa, Pass::Regions), &pipelines);
    one_pass(criterion, "saturation", main, (&[Pass::Regions], Pass::Saturate), &plain);
    one_pass(criterion, "coalescing", main, (ssa, Pass::Coalesce), &strategies);
    one_pass(criterion, "spilling", &[ProgramShape::Generator], (ssa, Pass::Spill), &plain);
}

criterion_group! {
    name = benches;
    config = Criterion::default()
        .sample_size(10)
        .warm_up_time(Duration::from_millis(300))
        .measurement_time(Duration::from_secs(1))
        .nresamples(10_000);
    targets = programs, shapes, passes
}
criterion_main!(benches);
