//! All fuzz targets in one binary, so that it is built once. `EGGRESS_FUZZ` picks one.

#![no_main]

mod behaviour;
mod mutate;
mod targets;
#[path = "../../tests/filetests/world.rs"]
mod world;

use std::sync::LazyLock;

use eggress::formats::Format;
use libfuzzer_sys::{Corpus, fuzz_mutator, fuzz_target, fuzzer_mutate};

/// How often the pipeline's mutator tries for a program that verifies.
const ATTEMPTS: usize = 20;

enum Target {
    Reader(Format),
    Rules,
    Pipeline,
}

static TARGET: LazyLock<Target> =
    LazyLock::new(|| match std::env::var("EGGRESS_FUZZ").expect("EGGRESS_FUZZ is set").as_str() {
        "rules" => Target::Rules,
        "pipeline" => Target::Pipeline,
        format => Target::Reader(format.parse().expect("the name of a target")),
    });

fuzz_target!(|bytes: &[u8]| -> Corpus {
    match *TARGET {
        Target::Reader(format) => targets::reader(format, bytes),
        Target::Rules => targets::rules(bytes),
        Target::Pipeline => match targets::program(bytes) {
            Some((format, module)) => targets::pipeline(format, &module),
            None => return Corpus::Reject,
        },
    }
    Corpus::Keep
});

fuzz_mutator!(|bytes: &mut [u8], size: usize, most: usize, seed: u32| {
    let mut rng = fastrand::Rng::with_seed(seed.into());
    let must_verify = matches!(*TARGET, Target::Pipeline);
    let Some(text) = str::from_utf8(&bytes[..size]).ok().filter(|_| must_verify || rng.bool())
    else {
        return fuzzer_mutate(bytes, size, most);
    };
    let mutant = (0..ATTEMPTS)
        .map(|_| mutate::text(text, &mut rng))
        .find(|it| it.len() <= most && (!must_verify || targets::program(it.as_bytes()).is_some()));
    let Some(mutant) = mutant else { return fuzzer_mutate(bytes, size, most) };
    bytes[..mutant.len()].copy_from_slice(mutant.as_bytes());
    mutant.len()
});
