//! Coalescing under each strategy, and the checker that watches it.

use std::collections::BTreeSet;

use eggress::flow::{self, CoalesceError, Group, Grouping, Strategy};
use eggress::formats::eir;
use eggress::ir::{Body, Module, Op, Value};

use crate::{agree, apply, locals, main_of, propagated, read, ssa};

/// A loop that runs `n` times, or once if `n` is less.
fn looping(before: &str, inside: &str, after: &str) -> Module {
    read(&format!(
        "func @main(n: i64) {{\n{before}\njump top\ntop:\n{inside}\nn = sub n, 1\ngo = lt 0, n
         branch go, top, done\ndone:\n{after}\nreturn\n}}"
    ))
}

/// Checks the copies that one more iteration costs, under every strategy.
#[track_caller]
fn copies_per_iteration(source: &Module, expected: u64) {
    for &strategy in Strategy::ALL {
        let result = locals(&propagated(source), &strategy);
        let copies = [1, 4, 5].map(|n| agree(source, &result, &[n]).copies);
        assert_eq!(copies[2] - copies[1], expected, "{strategy}\n{}", eir::print(&result));
    }
}

fn variables(module: &Module) -> BTreeSet<Value> {
    let body = main_of(module);
    body.blocks.values().flat_map(|block| block.defs()).chain(body.params.clone()).collect()
}

const THREE: &str = "a = add n, 1\nb = add n, 2\nc = add n, 3";

#[test]
fn a_cycle_needs_one_temporary() {
    copies_per_iteration(
        &looping(THREE, "t = same_as a\na = same_as b\nb = same_as t", "print a, b"),
        3,
    );
    let rotate = "t = same_as a\na = same_as b\nb = same_as c\nc = same_as t";
    copies_per_iteration(&looping(THREE, rotate, "print a, b, c"), 4);
}

#[test]
fn the_last_but_one_value_survives() {
    copies_per_iteration(&looping("i = neg n", "old = same_as i\ni = add i, 1", "print old"), 1);
}

#[test]
fn the_branch_reads_the_old_value() {
    let source = read(
        "func @main(n: i64) {
            jump top(true, 0)
          top(go: bool, i: i64):
            j = add i, 1
            more = lt j, n
            branch go, top(more, j), done
          done:
            print j
            return
        }",
    );
    copies_per_iteration(&source, 1);
}

#[test]
fn one_edge_fans_out_swaps_and_sets_a_constant() {
    let source = read(
        "func @main(n: i64) {
            jump top(1, 2, 3, 4)
          top(a: i64, b: i64, c: i64, d: i64):
            print a, b, c, d
            n = sub n, 1
            go = lt 0, n
            branch go, top(b, a, a, 7), done
          done:
            return
        }",
    );
    copies_per_iteration(&source, 3);
}

#[test]
fn counters_need_no_copy_and_fibonacci_two() {
    let sum = "next = add i, 1\ni = same_as next\ns = add s, i";
    copies_per_iteration(&looping("i = neg n\ns = const i64 0", sum, "print s"), 0);
    copies_per_iteration(&read(include_str!("../../examples/programs/fibonacci.eir")), 2);
}

#[test]
fn overlapping_ranges_of_one_value_share() {
    let source =
        read("func @main(x: i64) {\ny = same_as x\nz = same_as y\nprint x, y, z\nreturn\n}");
    for &strategy in Strategy::ALL {
        assert_eq!(agree(&source, &locals(&source, &strategy), &[3]).copies, 0);
    }
    apply(&source, |body, module| {
        let saved = flow::leave_ssa(body, module, &Strategy::default());
        assert_eq!((saved.locals(), saved.copies()), (2, 2));
    });
}

#[test]
fn dead_results_and_unused_parameters_keep_places_of_their_own() {
    let source = read(
        "func @pair() -> (i64, i64) {\nreturn 1, 2\n}
         func @main(n: i64, unused: i64, idle: i64) {
            x = add n, 1
            dead, y = call @pair()
            z, gone = call @pair()
            print x, y, z
            return
        }",
    );
    for &strategy in Strategy::ALL {
        let result = locals(&source, &strategy);
        agree(&source, &result, &[5, 6, 7]);
        assert_eq!(main_of(&result).params.iter().collect::<BTreeSet<_>>().len(), 3);
    }
}

const DISJOINT: &str = "struct Box { x: i64 }
  func @main() {
    a = add 1, 2
    print a
    p = malloc Box
    keepalive p
    b = add 3, 4
    print b
    a = add 5, 6
    print a
    c = add 7, 8
    print c
    return
}";

#[test]
fn names_or_types_decide_what_merges() {
    let source = read(DISJOINT);
    for (strategy, expected) in Strategy::ALL.iter().copied().zip([4, 4, 2]) {
        let result = locals(&source, &strategy);
        agree(&source, &result, &[]);
        assert_eq!(variables(&result).len(), expected);
    }
}

#[test]
fn a_grouping_of_ones_own_is_followed() {
    struct Apart;
    impl Grouping for Apart {
        fn group(&self, _: &Body, _: Value) -> Group {
            Group::Alone
        }
        fn merges_copy(&self, _: &Body, _: Value, _: Value) -> bool {
            false
        }
    }
    assert_eq!(variables(&locals(&read(DISJOINT), &Apart)).len(), 5);
    let source = looping("", "", "print n");
    assert!(agree(&source, &locals(&source, &Apart), &[5]).copies >= 5);
}

#[test]
fn a_parameter_is_written_only_where_the_strategy_allows() {
    let source = looping("", "", "print n");
    for &strategy in Strategy::ALL {
        let result = locals(&source, &strategy);
        let body = main_of(&result);
        let written = body.insts().any(|inst| inst.results.contains(&body.params[0]));
        assert_eq!(written, strategy == Strategy::RootOperand);
        assert_eq!(agree(&source, &result, &[3]).copies, u64::from(!written));
        assert_eq!(body.values[body.params[0]].name, Some("n".into()));
    }
}

#[test]
fn a_handler_keeps_the_old_value() {
    let source = read(
        "func @main(x: i64) {
          top:
            old = same_as x
            x = mul_ovf x, 1000 catch failed
            print old
            jump top
          failed:
            print x
            return
        }",
    );
    for &strategy in Strategy::ALL {
        agree(&source, &locals(&propagated(&source), &strategy), &[7]);
    }
}

#[test]
fn an_undefined_argument_is_written_only_if_it_is_copied() {
    let text = "func @main(n: i64) {
        c = lt 0, n
        branch c, first(n), first(undef)
      first(x: i64):
        branch c, second(ARG), second(x)
      second(y: i64):
        branch c, use, done
      use:
        print y, x
        jump done
      done:
        return
    }";
    for (arg, expected) in [("x", 0), ("5", 2)] {
        let source = read(&text.replace("ARG", arg));
        let result = locals(&source, &Strategy::RootOperand);
        [0, 1].into_iter().for_each(|n| _ = agree(&source, &result, &[n]));
        assert_eq!(main_of(&result).insts().filter(|inst| inst.op == Op::Const).count(), expected);
    }
}

#[test]
fn the_checker_refuses_every_lost_copy_and_every_wrong_local() {
    let swap = "t = same_as a\na = same_as b\nb = same_as t\nprint a";
    let before = ssa(&propagated(&looping(THREE, swap, "print a, b")));
    let after = apply(&before, |body, _| _ = flow::coalesce(body, &Strategy::RootOperand));
    let check = |body: &Body| flow::check_coalescing(main_of(&before), body);
    assert_eq!(check(main_of(&after)), Ok(()));
    let mut copies = 0;
    for (block, data) in &main_of(&after).blocks {
        for (at, inst) in data.insts.iter().enumerate() {
            let mut lost = main_of(&after).clone();
            lost.blocks[block].insts.remove(at);
            let is_clobbered = matches!(check(&lost), Err(CoalesceError::Clobbered { .. }));
            assert_eq!((check(&lost).is_err(), is_clobbered), (true, inst.op == Op::SameAs));
            copies += usize::from(is_clobbered);

            let mut wrong = main_of(&after).clone();
            let stranger = wrong.add_value(wrong.ty(inst.args[0]), None);
            wrong.blocks[block].insts[at].args[0] = stranger;
            assert!(check(&wrong).is_err());
        }
    }
    assert_eq!(copies, 3);
}
