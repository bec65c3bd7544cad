//! Loop passes where Bril differs: copies cost an instruction, and there is no shift or `switch`.

use eggress::Optimizer;
use eggress::interp::Counts;
use libtest_mimic::Trial;

use crate::{read, rewritten, run, trials};

pub fn trials() -> Vec<Trial> {
    trials![
        two_iterations_spare_the_copies,
        an_unread_loop_goes,
        an_invariant_branch_is_taken_once,
        a_sum_is_halved_by_division_only_where_its_count_is_positive,
        cells_of_the_last_two_iterations_are_carried,
    ]
}

/// What the optimized `text` executes on the last of `inputs`, having printed the same on all.
fn optimized(text: &str, inputs: &[&str]) -> Counts {
    let (original, mut module) = (read(text), read(text));
    Optimizer::new().verify_each(true).optimize(&mut module).unwrap();
    let [module, _] = rewritten(&module);
    let runs = inputs.iter().map(|args| {
        let (output, counts) = run(&module, args).unwrap();
        assert_eq!(output, run(&original, args).unwrap().0, "on {args}");
        counts
    });
    runs.collect::<Vec<Counts>>().pop().unwrap()
}

/// A program that runs `body` for each `i` from `first` up to `n`, and then prints `s`.
fn counting(first: &str, before: &str, body: &str, after: &str) -> String {
    format!(
        "@main(n: int, up: bool) {{ one: int = const 1; s: int = const 0; i: int = {first}; {before}
         .test: more: bool = lt i n; br more .body .done;
         .body: {body} i: int = add i one; jmp .test;
         .done: {after} print s; }}"
    )
}

fn two_iterations_spare_the_copies() {
    let text = "@main(a: int, b: int) { zero: int = const 0;
        .test: done: bool = eq b zero; br done .end .body;
        .body: q: int = div a b; p: int = mul q b; r: int = sub a p;
          a: int = id b; b: int = id r; jmp .test;
        .end: print a; }";
    let counts = optimized(text, &["7 0", "12 4", "12 8", "13 8", "832040 514229"]);
    assert!(counts.copies <= 2, "{counts:?}");
}

fn an_unread_loop_goes() {
    let text = counting("const 0", "junk: int = const 1;", "junk: int = mul junk n;", "");
    assert_eq!(optimized(&text, &["-1 true", "1000 true"]).instructions, 2);
}

fn an_invariant_branch_is_taken_once() {
    let body =
        "br up .a .b; .a: s: int = add s s; s: int = add s i; jmp .c; .b: s: int = sub i s; .c:";
    let counts = optimized(&counting("const 0", "", body, ""), &["0 true", "9 true", "1000 false"]);
    assert!(counts.instructions <= 4020, "{counts:?}");
}

fn a_sum_is_halved_by_division_only_where_its_count_is_positive() {
    let inputs = ["-4 true", "0 true", "1 true", "2 true", "7 true", "1000 true"];
    let from = |first: &str| optimized(&counting(first, "", "s: int = add s i;", ""), &inputs);
    assert!(from("const 0").instructions < 20);
    // From below zero, the count could pass the largest integer.
    assert!(from("const -3").instructions > 1000);
}

fn cells_of_the_last_two_iterations_are_carried() {
    let before = "a: ptr<int> = alloc n; store a s; p: ptr<int> = ptradd a one; store p one; back: int = const -1;";
    let body = "p: ptr<int> = ptradd a i; q: ptr<int> = ptradd p back; r: ptr<int> = ptradd q back;
        x: int = load q; y: int = load r; s: int = add x y; store p s;";
    let text = counting("const 2", before, body, "free a;");
    assert!(optimized(&text, &["2 true", "3 true", "4 true", "50 true"]).loads <= 2);
}
