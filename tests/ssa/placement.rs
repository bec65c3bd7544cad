//! Where constants, copies, pure instructions and blocks end up, judged by what is executed.

use eggress::flow::Strategy;
use eggress::formats::eir;

use crate::{agree, locals, placed, read};

/// The instructions that each input executes, on a target with no immediate operands.
#[track_caller]
fn executes(text: &str, expected: &[(i64, u64)]) {
    let source = read(text);
    let result = locals(&placed(&source, false), &Strategy::default());
    let found: Vec<_> =
        expected.iter().map(|&(n, _)| (n, agree(&source, &result, &[n]).instructions)).collect();
    assert_eq!(found, expected, "{}", eir::print(&result));
}

#[test]
fn a_loop_runs_no_constant_and_no_jump() {
    let text = "func @main(n: i64) {
        jump test
      test:
        go = lt 0, n
        branch go, body, done
      body:
        n = sub n, 1
        jump test
      done:
        print n
        return
    }";
    executes(text, &[(0, 5), (10, 35)]);
}

#[test]
fn a_constant_and_a_product_stay_off_the_path_that_needs_neither() {
    let text = "func @main(n: i64) -> i64 {
        product = mul n, 3
        small = lt n, 2
        branch small, base, step
      base:
        return n
      step:
        sum = add product, 2
        return sum
    }";
    executes(text, &[(0, 4), (5, 7)]);
}

#[test]
fn a_counter_starts_in_the_variable_of_an_equal_constant() {
    let text = "func @main(n: i64) {
        print 0
        jump top(0)
      top(i: i64):
        j = add i, n
        go = lt j, n
        branch go, top(j), done
      done:
        return
    }";
    executes(text, &[(1, 5)]);
}

#[test]
fn a_copy_goes_before_the_branch_when_that_saves_a_jump() {
    let text = "func @main(n: i64) {
        c = lt 0, n
        branch c, arm, join(n)
      arm:
        m = neg n
        jump join(m)
      join(x: i64):
        print x, n
        return
    }";
    executes(text, &[(0, 5), (1, 6)]);
}

#[test]
fn nothing_sinks_into_a_loop() {
    let text = "func @main(n: i64) {
        square = mul n, n
        jump top
      top:
        n = add n, n
        go = lt n, square
        branch go, top, done
      done:
        return
    }";
    executes(text, &[(16, 13)]);
}

#[test]
fn neighbouring_cells_share_one_offset() {
    let cell = |i| format!("q{i} = ptradd p, {i}\nstore q{i}, n\nx{i} = load q{i}\nprint x{i}\n");
    let cells: String = (1..6).map(cell).collect();
    executes(
        &format!("func @main(n: i64) {{\np = alloc i64, n\n{cells}free p\nreturn\n}}"),
        &[(9, 23)],
    );
}

#[test]
fn a_loop_variable_is_not_read_once_its_next_value_exists() {
    let text = "func @main(n: i64) {
        jump top(n)
      top(i: i64):
        next = sub i, 1
        before = sub i, 2
        print before
        stop = eq i, 1
        branch stop, done, top(next)
      done:
        return
    }";
    let source = read(text);
    for immediates in [false, true] {
        let result = locals(&placed(&source, immediates), &Strategy::default());
        assert_eq!(agree(&source, &result, &[6]).copies, 0);
    }
}

const FACTORIAL: &str = "func @main(n: i64) {
    stop = eq n, 0
    branch stop, done(1), top(n, 1)
  top(i: i64, product: i64):
    next = sub i, 1
    last = eq next, 0
    more = mul product, i
    branch last, done(more), top(next, more)
  done(result: i64):
    print result
    return
}";

#[test]
fn the_next_value_waits_for_the_last_read_of_the_old_one() {
    executes(FACTORIAL, &[(1, 10), (5, 26)]);
}

#[test]
fn what_both_edges_of_a_branch_assign_is_assigned_once() {
    executes(FACTORIAL, &[(0, 6)]);
}
