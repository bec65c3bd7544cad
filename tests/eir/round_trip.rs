//! Whatever is printed reads back as the same program.

use eggress::formats::eir;

pub fn reprint(text: &str) -> String {
    let printed = eir::print(&eir::parse(text).unwrap_or_else(|faults| panic!("{faults}")));
    let again = eir::parse(&printed).unwrap_or_else(|faults| panic!("{faults}\n{printed}"));
    assert_eq!(eir::print(&again), printed);
    printed
}

#[test]
fn sample_programs_print_as_they_are_written() {
    let code = |text: &str| -> Vec<String> {
        let lines = text.lines().filter(|line| !line.is_empty() && !line.starts_with("//"));
        lines.map(str::to_owned).collect()
    };
    for entry in std::fs::read_dir("examples/programs").unwrap() {
        let text = std::fs::read_to_string(entry.unwrap().path()).unwrap();
        assert_eq!(code(&reprint(&text)), code(&text));
    }
}

#[test]
fn examples_in_the_manual_are_valid() {
    let examples: Vec<&str> = include_str!("../../docs/eir.md").split("```eir").skip(1).collect();
    assert!(!examples.is_empty());
    for example in examples {
        reprint(example.split("```").next().unwrap());
    }
}
