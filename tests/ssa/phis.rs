//! Phi placement.

use eggress::flow::{self, Strategy};
use eggress::formats::eir;
use eggress::interp::Outcome;
use eggress::ir::{Form, Op};

use crate::{agree, apply, diamonds, locals, main_of, phis, read, run, ssa};

#[track_caller]
fn places(text: &str, expected: &[&str]) {
    let source = read(text);
    let placed = ssa(&source);
    assert_eq!(phis(&placed), expected, "{}", eir::print(&placed));
    let back = locals(&placed, &Strategy::RootOperand);
    for n in [-1, 0, 1, 2, 5] {
        agree(&source, &placed, &[n]);
        agree(&source, &back, &[n]);
    }
}

#[test]
fn only_what_differs_and_is_read_gets_a_phi() {
    let text = "func @main(n: i64) {
        y = add n, 1
        z = add n, 2
        c = lt n, 1
        branch c, left, right
      left:
        x = add n, 3
        z = add n, 4
        jump join
      right:
        x = add n, 5
        jump join
      join:
        print x, y
        return
    }";
    places(text, &["x"]);
}

#[test]
fn an_assignment_in_an_inner_loop_reaches_both_headers() {
    let text = "func @main(n: i64) {
        x = const i64 7
        jump outer
      outer:
        j = same_as n
        n = sub n, 1
        c = lt 0, j
        branch c, inner, done
      inner:
        j = sub j, 1
        c = lt 0, j
        branch c, body, outer
      body:
        x = add j, 10
        jump inner
      done:
        print x
        return
    }";
    places(text, &["j", "n", "x", "x"]);
}

const SOMETIMES_ASSIGNED: &str = "func @main(n: i64) {
    c = lt n, 1
    branch c, set, middle
  set:
    d = add n, 5
    jump middle
  middle:
    again = lt n, LIMIT
    branch again, use, done
  use:
    print d
    jump done
  done:
    return
}";

#[test]
fn a_variable_may_be_unassigned_where_it_is_not_read() {
    places(&SOMETIMES_ASSIGNED.replace("LIMIT", "1"), &["d"]);
    let careless = ssa(&read(&SOMETIMES_ASSIGNED.replace("LIMIT", "9")));
    assert!(matches!(run(&careless, &[3]).0.outcome, Outcome::Failed(_)));
}

#[test]
fn a_loop_at_the_entry_merges_with_the_argument() {
    let text = "func @main(n: i64) {
      top:
        print n
        n = sub n, 1
        c = lt 0, n
        branch c, top, done
      done:
        return
    }";
    places(text, &["n"]);
}

#[test]
fn an_unreachable_assignment_adds_no_input() {
    let text = "func @main(n: i64) {
        jump join
      dead:
        n = add n, 1
        jump join
      join:
        print n
        return
    }";
    places(text, &[]);
}

#[test]
fn a_loop_may_have_two_entries_and_blocks_any_order() {
    let text = "func @main(n: i64) {
        k = add n, 9
        jump start
      done:
        print n, k
        return
      odd:
        n = sub n, 1
        k = same_as k
        jump even
      even:
        n = sub n, 2
        c = lt 0, n
        branch c, odd, done
      start:
        c = lt n, 2
        branch c, even, odd
    }";
    places(text, &["k", "k", "n", "n"]);
    places(&text.replace("k = same_as k", ""), &["n", "n"]);
}

#[test]
fn two_edges_to_one_block_keep_their_own_values() {
    let text = "func @main(n: i64) {
        switch n, join(10), join(20), join(n)
      join(x: i64):
        print x
        return
    }";
    places(text, &["x"]);
}

#[test]
fn phis_that_only_pass_one_value_round_go() {
    let text = "func @main(n: i64) {
        k = add n, 9
        c = lt n, 2
        branch c, even(k, k), odd(k)
      odd(a: i64):
        jump even(a, a)
      even(b: i64, unused: i64):
        n = sub n, 1
        c = lt 0, n
        branch c, odd(b), done
      done:
        print b
        return
    }";
    places(text, &["n", "n"]);
}

#[test]
fn a_handler_sees_the_value_from_before_the_failure() {
    let text = "func @main(n: i64) {
        x = const i64 1
        x = mul_ovf n, 0x4000000000000000 catch failed
        x = add_ovf x, x catch failed
        print x
        return
      failed:
        print x, n
        return
    }";
    let source = read(text);
    for n in [0, 1, 2] {
        agree(&source, &ssa(&source), &[n]);
    }
}

#[test]
fn many_variables_live_across_many_diamonds() {
    let source = diamonds(5_000);
    let placed = ssa(&source);
    assert_eq!(phis(&placed).len(), 10_000);
    let leave = || apply(&placed, |body, m| _ = flow::leave_ssa(body, m, &Strategy::RootOperand));
    let back = leave();
    assert_eq!(agree(&source, &back, &[40]).copies, 0);
    assert_eq!(main_of(&back).blocks, main_of(&leave()).blocks);
}

#[test]
fn repair_keeps_the_ids_of_values_assigned_once() {
    let placed = ssa(&read(&SOMETIMES_ASSIGNED.replace("LIMIT", "1")));
    let repaired = apply(&placed, |body, _| {
        body.form = Form::Locals;
        flow::place_phis(body);
    });
    assert_eq!(main_of(&repaired).blocks, main_of(&placed).blocks);
    assert_eq!(main_of(&repaired).values.len(), main_of(&placed).values.len());
}

#[test]
fn copies_and_constants_are_left_to_the_rules() {
    let placed = ssa(&read("func @main() {\nx = const i64 1\nx = same_as x\nprint x\nreturn\n}"));
    let ops: Vec<Op> = main_of(&placed).insts().map(|inst| inst.op).collect();
    assert_eq!(ops, [Op::Const, Op::SameAs, Op::Print]);
}

#[test]
fn an_assignment_deep_in_a_loop_nest_reaches_every_header() {
    let depth = 3000;
    let mut text = String::from("func @main(x: i64) {\njump top0\n");
    for i in 0..depth {
        text += &format!("top{i}:\nprint x\njump top{}\n", i + 1);
        text += &format!("end{}:\nagain = eq x, {i}\nbranch again, top{i}, end{i}\n", i + 1);
    }
    text += &format!("top{depth}:\nx = add x, 1\njump end{depth}\nend0:\nreturn\n}}\n");
    let source = read(&text);
    let placed = ssa(&source);
    assert_eq!(phis(&placed).len(), depth);
    agree(&source, &placed, &[2995]);
}

/// Each block of one rail has all the later rungs in its dominance frontier.
#[test]
fn a_ladder_gets_the_phis_it_needs_without_its_frontiers() {
    let rungs = 2000;
    let mut text = String::from("func @main(n: i64) {\nx = const i64 1\nkept = add n, 7\n");
    text += "again = const bool true\njump left0\n";
    for i in 0..rungs {
        let next = i + 1;
        text += &format!("left{i}:\nt{i} = add x, {i}\nx = xor x, n\nc = eq n, {i}\n");
        text += &format!("branch c, right{i}, left{next}\n");
        text += &format!("right{i}:\nx = mul x, 3\nt{i} = add x, kept\njump right{next}\n");
    }
    text += &format!("left{rungs}:\njump right{rungs}\nright{rungs}:\nprint x, kept\n");
    text += "n = add n, 5\nbranch again, back, done\nback:\nagain = const bool false\n";
    text += "jump left0\ndone:\nreturn\n}\n";
    let source = read(&text);
    let placed = ssa(&source);
    // `x` at every rung but the first, and `x`, `n` and `again` at the top.
    assert_eq!(phis(&placed).len(), rungs + 3);
    for n in [-9, -2, 0, 77, 1998] {
        agree(&source, &placed, &[n]);
    }
}
