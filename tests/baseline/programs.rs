//! What is benchmarked must also be right.

use eggress::compare::{Comparison, samples_in};
use eggress::interp::{Datum, Interpreter, parse_arguments};
use eggress::ir::{Const, Module};

use crate::figures;
use crate::support::shapes::ProgramShape;
use crate::support::{PROGRAMS, parse, pipelines};

#[test]
fn realistic_programs_print_what_they_say_in_every_pipeline() {
    let mut measured = Vec::new();
    for (name, text) in PROGRAMS {
        let line = text.lines().find_map(|line| line.strip_prefix("// run ")).unwrap();
        let (arg, expected) = line.split_once(": prints ").unwrap();
        let module = parse(text);
        let main = module.func_named("main").unwrap();
        let args = parse_arguments(&module, main, &[arg.to_owned()]).unwrap();
        assert_eq!(
            Interpreter::new(&module).run(main, &args).output.trim_end(),
            expected,
            "{name}"
        );

        let entry = Comparison::of_pipelines().measure(name, &module, &samples_in(text)).unwrap();
        for row in &entry.rows[1..] {
            assert!(!row.differs, "{name} under {}", row.name);
            let counts = row.counts.unwrap();
            assert!(counts.allocs <= entry.rows[0].counts.unwrap().allocs, "{name}");
            for (what, count) in [("allocs", counts.allocs), ("instructions", counts.instructions)]
            {
                measured.push((format!("{what} {name} {}", row.name), count as f64));
            }
        }
    }
    figures::hold("tests/baseline/programs.tsv", measured);
}

#[test]
fn a_figure_may_move_by_one_percent_either_way_and_no_name_may_come_or_go() {
    let differences = |measured: &[(&str, f64)]| {
        let measured = measured.iter().map(|&(name, value)| (name.to_owned(), value));
        figures::differences("a b\t200\nnone\t0\n", measured.collect())
    };
    for value in [198.0, 202.0] {
        assert_eq!(differences(&[("a b", value), ("none", 0.0)]), [""; 0]);
    }
    for value in [197.0, 203.0] {
        let expected = [format!("a b: was 200, is {value}"), "none: was 0, is 1".to_owned()];
        assert_eq!(differences(&[("a b", value), ("none", 1.0)]), expected);
    }
    let expected = ["none: was 0, is not measured", "other: new, 0"];
    assert_eq!(differences(&[("a b", 200.0), ("other", 0.0)]), expected);
}

#[test]
fn shapes_have_the_size_asked_for() {
    for shape in [
        ProgramShape::Functions,
        ProgramShape::Block,
        ProgramShape::Diamonds,
        ProgramShape::Generator,
    ] {
        for size in [100, 239, 240, 1_000, 3_001] {
            assert_eq!(shape.module(size).size(), size, "{shape:?}");
        }
    }
}

#[test]
fn shapes_behave_the_same_in_every_pipeline() {
    let observe = |module: &Module, n: i64| {
        let interpreter = Interpreter::new(module).host("sink", |_, _: &[Datum]| Ok(Vec::new()));
        let shared = Const::Object(module.prebuilt.keys().next().unwrap());
        let run = interpreter.run(module.func_named("f0").unwrap(), &[Const::I64(n), shared]);
        assert!(run.result.is_ok());
        run.observation()
    };
    for shape in ProgramShape::MAIN {
        let input = parse(
            &(shape.text(if shape == ProgramShape::Functions { 2_000 } else { 10_000 })
                + "object $shared: Pair { a: 1 }\n"),
        );
        for (name, optimizer) in pipelines() {
            let mut output = input.clone();
            optimizer.verify_each(true).optimize(&mut output).unwrap();
            for n in [0, 3, 77] {
                assert_eq!(observe(&output, n), observe(&input, n), "{shape:?} under {name}");
            }
        }
    }
}

#[test]
fn every_pipeline_stops_once_nothing_changes() {
    for (name, optimizer) in pipelines() {
        let mut module = parse("func @f(x: i64) -> i64 {\n y = mul x, x\n return y\n}");
        assert_eq!(optimizer.optimize(&mut module).unwrap().stats.flow.walks, 1, "{name}");
    }
}
