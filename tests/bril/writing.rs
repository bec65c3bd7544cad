//! What the writer makes of modules, and what it refuses.

use eggress::Optimizer;
use eggress::formats::{bril, eir};
use libtest_mimic::Trial;

use crate::{read, rewritten, run, trials};

pub fn trials() -> Vec<Trial> {
    trials![
        a_tidy_program_is_written_as_it_was,
        unused_labels_go,
        names_become_legal_and_stay_distinct,
        every_float_reads_back_exactly,
        undefined_values_get_a_legal_spelling,
        constants_and_block_parameters_are_written,
        what_bril_lacks_is_refused_by_name,
        a_get_that_nothing_sets_is_written_so_that_it_reads_back,
        a_function_with_a_result_always_has_a_ret,
        main_has_no_result,
    ]
}

fn a_tidy_program_is_written_as_it_was() {
    let text = "\
@first(p: ptr<ptr<int>>, %n.0: int): ptr<int> {
  q: ptr<int> = load p;
  ret q;
}
@main(n: int) {
.again:
  p: ptr<ptr<int>> = alloc n;
  unused: ptr<int> = call @first p n;
  c: bool = lt n n;
  br c .again .done;
.done:
  free p;
}
";
    for module in rewritten(&read(text)) {
        assert_eq!(bril::print_text(&module).unwrap(), text);
    }
}

fn unused_labels_go() {
    assert_eq!(
        bril::print_text(&read("@main { .a: print; .b: }")).unwrap(),
        "@main {\n  print;\n}\n"
    );
}

fn names_become_legal_and_stay_distinct() {
    let module = bril::parse_json(
        r#"{"functions": [{"name": "main", "instrs": [
          {"op": "const", "dest": "a b", "type": "int", "value": 1},
          {"op": "const", "dest": "a_b", "type": "int", "value": 2},
          {"op": "const", "dest": "", "type": "int", "value": 3},
          {"op": "jmp", "labels": ["7"]}, {"label": "7"},
          {"op": "print", "args": ["a b", "a_b", ""]}]}]}"#,
    )
    .unwrap();
    let text = bril::print_text(&module).unwrap();
    assert!(text.contains("print a_b.1 a_b _;") && text.contains("jmp ._7;"), "{text}");
    assert_eq!(run(&read(&text), "").unwrap().0, "1 2 3\n");
    assert!(bril::print_json(&module).unwrap().contains("\"a b\""));
}

fn every_float_reads_back_exactly() {
    let mut random = fastrand::Rng::with_seed(1);
    let special = [0.0, -0.0, f64::MAX, f64::MIN_POSITIVE, 1e16, 1e-7];
    let floats = special.into_iter().chain((0..200).map(|_| f64::from_bits(random.u64(..))));
    let (mut code, mut expected) = (String::new(), String::new());
    for float in floats.filter(|float| float.is_finite()) {
        code += &format!("x: float = const {float:e}; b: int = float2bits x; print b;");
        expected += &format!("{}\n", float.to_bits() as i64);
    }
    for module in rewritten(&read(&format!("@main {{ {code} }}"))) {
        assert_eq!(run(&module, "").unwrap().0, expected);
    }
}

fn undefined_values_get_a_legal_spelling() {
    let module = read(
        "@ignore(n: int, p: ptr<int>) {}
         @main { n: int = undef; copied: ptr<int> = undef; q: ptr<int> = id copied;
           passed: ptr<int> = undef; r: ptr<int> = id passed; call @ignore n r; }",
    );
    let text = bril::print_text(&module).unwrap();
    for line in ["n: int = const 0;", "copied: ptr<int> = undef;", "free passed;"] {
        assert!(text.contains(line), "{text}");
    }
    assert!(run(&read(&text), "").is_ok());
}

fn constants_and_block_parameters_are_written() {
    let module = eir::parse(
        "func @main(n: i64) {
         entry:
           jump top(1, 2, n)
         top(a: i64, b: i64, left: i64):
           print a, b
           fewer = sub left, 1
           more = lt 0, fewer
           branch more, top(b, a, fewer), done(a)
         done(last: i64):
           fine = eq last, 1
           branch fine, end, bad
         bad:
           unreachable
         end:
           return
         }",
    )
    .unwrap();
    for written in rewritten(&module) {
        assert_eq!(run(&written, "3").unwrap().0, "1 2\n2 1\n1 2\n");
        assert!(run(&written, "2").is_err());
    }
}

fn what_bril_lacks_is_refused_by_name() {
    for (code, expected) in [
        (
            "func @f(n: i64) {\nentry:\n x = shl n, n\n return\n}",
            "3: Bril has no operator `shl` on `i64`",
        ),
        (
            "func @f(c: bool) {\nentry:\n x = eq c, c\n return\n}",
            "3: Bril has no operator `eq` on `bool`",
        ),
        ("func @f(n: i32) {\nentry:\n return\n}", "1: Bril has no type `i32`"),
        (
            "struct S { x: i64 }\nfunc @f() {\nentry:\n s = malloc S\n return\n}",
            "4: Bril has no operator `malloc`",
        ),
        (
            "func @f(n: i64) -> (i64, i64) {\nentry:\n return n, n\n}",
            "1: Bril has no functions with several results, such as `@f`",
        ),
        (
            "generator @g() yields i64 {\nentry:\n return\n}",
            "1: Bril has no generators, such as `@g`",
        ),
    ] {
        let faults = bril::print_text(&eir::parse(code).unwrap()).unwrap_err();
        let fault = &faults.faults()[0];
        assert_eq!(format!("{}: {}", fault.pos.line, fault.message), expected);
    }
}

fn a_get_that_nothing_sets_is_written_so_that_it_reads_back() {
    for ty in ["int", "ptr<bool>"] {
        let module =
            bril::parse_text(&format!("@main {{ x: {ty} = get; y: {ty} = id x; }}")).unwrap();
        bril::parse_text(&bril::print_text(&module).unwrap()).unwrap();
        bril::parse_json(&bril::print_json(&module).unwrap()).unwrap();
    }
}

fn a_function_with_a_result_always_has_a_ret() {
    for ty in ["int", "float", "ptr<bool>"] {
        let mut module = read(&format!(
            "@serve(x: {ty}, n: int): {ty} {{
               stop: bool = const false; .again: print n; br stop .out .again; .out: ret x; }}"
        ));
        Optimizer::new().optimize(&mut module).unwrap();
        let text = bril::print_text(&module).unwrap();
        assert!(!text.contains("br ") && text.matches("  ret ").count() == 1, "{text}");
        assert_eq!(bril::print_text(&read(&text)).unwrap().matches("  ret ").count(), 1);
    }
    // The `ret` that is added must not be reached.
    for module in rewritten(&read("@f: int { print; } @main { x: int = call @f; }")) {
        assert!(bril::print_text(&module).unwrap().contains("  ret "));
        run(&module, "").unwrap_err();
    }
}

fn main_has_no_result() {
    let text = "func @main(result: i64) -> i64 {
        entry:
          print result
          more = gt result, 0
          branch more, again, done
        again:
          less = sub result, 1
          inner = call @main(less)
          print inner
          jump done
        done:
          return result
        }";
    for module in rewritten(&eir::parse(text).unwrap()) {
        assert!(module.signature(module.func_named("main").unwrap()).results.is_empty());
        assert_eq!(run(&module, "1").unwrap().0, "1\n0\n0\n");
    }
}
