//! What is measured, and on which programs.

pub mod shapes;

use std::time::Duration;

use eggress::formats::eir;
use eggress::ir::{Form, Module};
use eggress::{Level, Optimizer, Pipeline};

/// The command's allocator.
#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

/// The sizes of generated programs, in operations.
pub const SIZES: [usize; 4] = [1_000, 10_000, 100_000, 1_000_000];

/// Realistic, allocation-heavy programs, by name.
pub const PROGRAMS: [(&str, &str); 5] = [
    ("vectors", include_str!("../programs/vectors.eir")),
    ("iterators", include_str!("../programs/iterators.eir")),
    ("interpreter", include_str!("../programs/interpreter.eir")),
    ("generators", include_str!("../programs/generators.eir")),
    ("parser", include_str!("../programs/parser.eir")),
];

pub fn parse(text: &str) -> Module {
    eir::parse(text).unwrap_or_else(|faults| panic!("{faults}"))
}

/// Classic, `-O1` and `-O2`: each on one thread, from locals to locals.
pub fn pipelines() -> [(&'static str, Optimizer); 3] {
    let base = Optimizer::new().threads(1).emit(Form::Locals);
    [
        ("classic", base.clone().pipeline(Pipeline::Classic)),
        ("O1", base.clone().level(Level::O1)),
        ("O2", base.level(Level::O2)),
    ]
}

/// How long `optimizer` takes on a copy of `module`, without copying and verifying it.
pub fn time(optimizer: &Optimizer, module: &Module) -> Duration {
    let report = optimizer.optimize(&mut module.clone()).expect("benchmarks can be optimized");
    Duration::from_secs_f64(report.stats.optimize_seconds)
}
