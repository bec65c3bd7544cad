//! What programs mean once they are read, and what is said about those that cannot be.

use eggress::diagnostic::Diagnostics;
use eggress::formats::bril;
use eggress::ir::Module;
use libtest_mimic::Trial;

use crate::{read, rewritten, run, trials};

pub fn trials() -> Vec<Trial> {
    trials![
        only_written_instructions_are_counted,
        a_variable_may_change_its_type,
        annotations_may_be_left_out,
        literals_are_exact,
        json_is_read_as_upstreams_interpreter_reads_it,
        set_and_get_swap,
        phis_run_one_after_another,
        a_phi_may_pass_on_an_unassigned_variable,
        misuse_is_found_when_it_runs,
        files_may_be_saved_in_any_way,
        bad_text_is_located,
        bad_json_is_located,
        every_faulty_instruction_is_reported,
        deep_nesting_is_refused,
        no_truncated_file_panics,
    ]
}

/// Checks the output of `text`, also after writing it, and returns its instruction count.
fn prints(text: &str, args: &str, expected: &str) -> u64 {
    let module = read(text);
    for module in rewritten(&module) {
        assert_eq!(run(&module, args).unwrap().0, expected);
    }
    let (output, counts) = run(&module, args).unwrap();
    assert_eq!(output, expected);
    counts.instructions
}

fn only_written_instructions_are_counted() {
    let one = "x: int = const 1;";
    assert_eq!(prints(&format!("@main {{ {one} .a: .b: print x; .c: }}"), "", "1\n"), 2);
    assert_eq!(prints(&format!("@main {{ {one} jmp .a; .a: print x; ret; }}"), "", "1\n"), 4);
    assert_eq!(prints(&format!("@main {{ nop; {one} nop; .a: print x; nop; }}"), "", "1\n"), 5);
    assert_eq!(prints(&format!("@main {{ {one} ret; print x; }}"), "", ""), 2);
    assert_eq!(prints("@main {}", "", ""), 0);
}

fn a_variable_may_change_its_type() {
    let text = "@main(x: bool) {
        br x .yes .no;
      .yes: x: int = const 1; jmp .join;
      .no:  print x; x: int = const 2;
      .join: print x; x: ptr<int> = alloc x;
      .next: free x; x: char = const 'c';
      .last: print x;
    }";
    prints(text, "true", "1\nc\n");
    prints(text, "false", "false\n2\nc\n");
}

fn annotations_may_be_left_out() {
    let text = "@half(x: float): float { two = const 2.0; y = fdiv x two; ret y; }
        @main { a = const 3.0; b = call @half a; c = id b; d = flt c a; print c d; }";
    prints(text, "", "1.50000000000000000 true\n");
}

fn json_is_read_as_upstreams_interpreter_reads_it() {
    let json = r#"{"imports": null, "functions": [{"name": "main", "args": null, "instrs": [
        {"op": "const", "dest": "x", "type": "int", "value": 1e3, "args": null},
        {"op": "const", "dest": "y", "type": "int", "value": 4.0},
        {"op": "const", "dest": "z", "type": "int", "value": -0.5},
        {"op": "print", "args": ["x", "y", "z"], "funcs": null, "labels": null}]}]}"#;
    assert_eq!(run(&bril::parse_json(json).unwrap(), "").unwrap().0, "1000 4 -1\n");
}

fn literals_are_exact() {
    let cases = [
        ("int", "9007199254740993", "9007199254740993"),
        ("int", "-9223372036854775808", "-9223372036854775808"),
        ("int", "+7", "7"),
        ("float", "-0.0", "-0.00000000000000000"),
        ("int", "1e3", "1000"),
        ("int", "-1.5", "-2"),
        ("int", "-9223372036854775808.0", "-9223372036854775808"),
        ("float", "-0", "0.00000000000000000"),
        ("float", "3", "3.00000000000000000"),
        ("float", "5e-324", "4.94065645841246544e-324"),
        ("float", "+.1e22", "1.00000000000000000e+21"),
        ("char", "'''", "'"),
        ("char", r"'\'", r"\"),
        ("char", r"'\t'", "\t"),
        ("char", "'#'", "#"),
        ("char", "'🦀'", "🦀"),
    ];
    for (ty, literal, shown) in cases {
        prints(
            &format!("@main {{ x: {ty} = const {literal}; print x; }}"),
            "",
            &format!("{shown}\n"),
        );
    }
}

fn set_and_get_swap() {
    let text = "@main {
        one: int = const 1; two: int = const 2; set a one; set b two;
      .top: a: int = get; b: int = get; print a b;
        again: bool = lt a b; set a b; set b a; br again .top .end;
      .end: }";
    assert_eq!(prints(text, "", "1 2\n2 1\n"), 18);
}

fn phis_run_one_after_another() {
    let text = "@main {
      .start: one: int = const 1; two: int = const 2;
      .top: a: int = phi one b .start .top; b: int = phi two a .start .top; print a b;
        again: bool = lt a b; br again .top .end;
      .end: }";
    assert_eq!(prints(text, "", "1 2\n2 2\n"), 12);
}

fn a_phi_may_pass_on_an_unassigned_variable() {
    let text = "@main(c: bool) {
      .start: br c .set .join;
      .set: x: int = const 4;
      .join: y: int = phi x x .start .set; z: int = phi __undefined x .start .set;
        br c .use .end;
      .use: print y z;
      .end: }";
    assert_eq!(prints(text, "true", "4 4\n"), 6);
    assert_eq!(prints(text, "false", ""), 4);
}

fn misuse_is_found_when_it_runs() {
    for misuse in [
        "y: int = id late;",
        "x: int = undef; print x;",
        "x: int = get;",
        "free p;",
        "x: int = load p;",
        "q: ptr<int> = ptradd p one; store q one;",
        "q: ptr<int> = alloc one;",
        "x: int = call @nothing;",
    ] {
        let module = read(&format!(
            "@nothing: int {{}}
             @main(c: bool) {{ one: int = const 1; p: ptr<int> = alloc one; br c .bad .end;
               .bad: {misuse} .end: free p; late: int = const 1; }}"
        ));
        assert!(run(&module, "false").is_ok(), "{misuse}");
        assert!(run(&module, "true").is_err(), "{misuse}");
    }
}

fn files_may_be_saved_in_any_way() {
    prints(
        "\u{feff}# café\r\n@main {\r\n\tété: int = const 1;\r\n\tprint été;\r\n} # end",
        "",
        "1\n",
    );
    let json = "\u{feff}{\"functions\":\r\n[{\"name\":\"main\",\"instrs\":[{\"op\":\"print\"}]}]}";
    assert_eq!(run(&bril::parse_json(json).unwrap(), "").unwrap().0, "\n");
}

fn first_fault(result: Result<Module, Diagnostics>) -> String {
    let faults = result.expect_err("this should be refused");
    format!("{}: {}", faults.faults()[0].pos, faults.faults()[0].message)
}

fn bad_text_is_located() {
    let extension = |word: &str, name: &str| {
        format!("`{word}` belongs to Bril's {name} extension, which is not supported")
    };
    let cases = [
        ("x: int = ad n n;", "2:10: unknown operator `ad`"),
        ("x: itn = id n;", "2:4: unknown type `itn`"),
        ("x: int = add n 1;", "2:16: expected a variable, found `1`"),
        ("x: int = add n m;", "2:16: undefined variable `m`"),
        ("x: int = add n;", "2:10: `add` takes 2 operands, not 1"),
        ("x: int = add n c;", "2:16: expected `int`, but `c` is `bool`"),
        ("x: int = lt n n;", "2:1: `lt` gives `bool`, but `x` is declared `int`"),
        ("x: bool = const 1.5;", "2:1: `const` gives `float`, but `x` is declared `bool`"),
        ("x: int = const 9.3e18;", "2:16: this number does not fit in the 64 bits of an `int`"),
        ("x: int = const 1e999;", "2:16: this number does not fit in the 64 bits of an `int`"),
        ("x: float = const 1e999;", "2:18: this number does not fit in a `float`"),
        ("x: int = alloc n;", "2:1: `alloc` gives a pointer, not `int`"),
        ("add n n;", "2:1: `add` needs a destination"),
        ("x: int = print n;", "2:1: `print` gives nothing to put in `x`"),
        ("free n;", "2:6: expected a pointer, but `n` is `int`"),
        ("jmp .nowhere;", "2:5: undefined label `.nowhere`"),
        (".a: .a:", "2:5: `.a` is defined twice"),
        ("call @main n;", "2:1: `@main` takes 2 operands, not 1"),
        ("ret n;", "2:1: `ret` in `@main` takes 0 operands, not 1"),
        ("print n", "2:1: this `print` has no `;` at its end"),
        (
            "br c .a .b; .a: c: int = id n; .b: print c;",
            "2:42: `c` is `int` on one path to here and `bool` on another",
        ),
        ("speculate;", &format!("2:1: {}", extension("speculate", "speculation"))),
        ("x: any = id n;", &format!("2:4: {}", extension("any", "dynamic types"))),
    ];
    for (line, expected) in cases {
        let text = format!("@main(n: int, c: bool) {{\n{line}\n}}");
        assert_eq!(first_fault(bril::parse_text(&text)), expected);
    }
    let import = bril::parse_text("from \"lib.bril\" import @f;");
    assert_eq!(first_fault(import), format!("1:1: {}", extension("from", "import")));
}

fn bad_json_is_located() {
    let cases = [
        (r#"{"op": "nop",}"#, "2:16: invalid JSON"),
        (r#"{"op": "ñ", "args": 3}"#, "2:23: not Bril: invalid type: integer `3`"),
        (r#"{"op": "nop"}, {"op": "guard"}"#, "2:18: `guard` belongs to Bril's speculation"),
        (r#"{"dest": "x"}"#, "2:3: this object needs either"),
        (r#"{"op": "const", "dest": "x", "type": "int"}"#, "2:3: `const` needs a \"value\""),
        (r#"{"op": "const", "dest": "x", "value": "ab"}"#, "2:3: \"value\" must be"),
        (r#"{"op": "const", "dest": "x", "value": 9223372036854775808}"#, "2:3: this number does"),
    ];
    for (line, expected) in cases {
        let json = format!("{{\"functions\": [{{\"name\": \"main\", \"instrs\": [\n  {line}]}}]}}");
        let found = first_fault(bril::parse_json(&json));
        assert!(found.starts_with(expected), "{found}");
    }
}

fn every_faulty_instruction_is_reported() {
    for text in ["@main {\nx: int = ;\nprint 1;\n}", "@main {\nx: int = id y;\nprint x z;\n}"] {
        let faults = bril::parse_text(text).unwrap_err();
        assert_eq!(faults.faults().iter().map(|fault| fault.pos.line).collect::<Vec<_>>(), [2, 3]);
    }
}

fn deep_nesting_is_refused() {
    let text = format!("@f(p: {}int{}) {{}}", "ptr<".repeat(50_000), ">".repeat(50_000));
    assert!(first_fault(bril::parse_text(&text)).contains("nests over 100 pointers"));
    let ty = format!("{}\"int\"{}", "{\"ptr\":".repeat(50_000), "}".repeat(50_000));
    let json = format!("{{\"functions\": [{{\"name\": \"f\", \"type\": {ty}}}]}}");
    assert!(first_fault(bril::parse_json(&json)).contains("recursion limit"));
}

fn no_truncated_file_panics() {
    let text = "@f(p: ptr<char>): float { c: char = const 'é'; .l: x = const -1.5e+3; ret x; }";
    let json = bril::print_json(&read(text)).unwrap();
    for (end, _) in text.char_indices().skip(1) {
        assert!(bril::parse_text(&text[..end]).is_err(), "{}", &text[..end]);
    }
    for (end, _) in json.trim_end().char_indices() {
        assert!(bril::parse_json(&json[..end]).is_err());
    }
}
