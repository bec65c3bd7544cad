//! Dead code, trivial parameters and idle blocks.

use eggress::flow;
use eggress::interp::Outcome;
use eggress::ir::{Module, Op, Prim};

use crate::{agree, apply, cleaned, main_of, phis, read, run, ssa};

fn clean(text: &str) -> Module {
    let source = read(text);
    let result = cleaned(&source);
    [-1, 0, 1, 4].into_iter().for_each(|n| _ = agree(&source, &result, &[n]));
    result
}

#[test]
fn a_counter_read_only_by_its_increment_goes() {
    let text = "func @main(n: i64) {
        count = const i64 0
        jump top
      top:
        count = add count, 1
        n = sub n, 1
        c = lt 0, n
        branch c, top, done
      done:
        return
    }";
    assert_eq!(phis(&clean(text)), ["n"]);
}

#[test]
fn an_unused_division_stays_only_if_it_can_trap() {
    let result = clean("func @main(n: i64) {\na = div n, 7\nb = rem 7, n\nreturn\n}");
    let ops: Vec<Op> = main_of(&result).insts().map(|inst| inst.op).collect();
    assert_eq!(ops, [Prim::Rem.into()]);
}

#[test]
fn nested_branches_that_decide_nothing_become_one_block() {
    let text = "func @main(n: i64) {
        c = lt n, 1
        branch c, left, join(n)
      left:
        d = lt n, 0
        branch d, inner(n), empty
      empty:
        jump inner(n)
      inner(y: i64):
        jump join(y)
      join(x: i64):
        print x
        return
    }";
    let result = clean(text);
    assert_eq!((main_of(&result).blocks.len(), main_of(&result).insts().count()), (1, 1));
    apply(&ssa(&read(text)), |body, module| assert!(!flow::clean_up(body, module)));
}

#[test]
fn an_empty_join_is_bypassed_unless_its_parameter_is_read_later() {
    let text = "func @main(n: i64) {
        c = lt n, 1
        branch c, first(1), first(2)
      first(x: i64):
        jump second(x, 3)
      second(y: i64, z: i64):
        print y, z, LAST
        n = sub n, 1
        c = lt 0, n
        branch c, second(z, y), done
      done:
        return
    }";
    assert_eq!(phis(&clean(&text.replace("LAST", "0"))), ["n", "y", "z"]);
    assert_eq!(phis(&clean(&text.replace("LAST", "x"))), ["n", "x", "y", "z"]);
}

#[test]
fn an_empty_endless_loop_stays() {
    let result = cleaned(&read("func @main() {\njump a\na:\njump b\nb:\njump a\n}"));
    assert!(matches!(run(&result, &[]).0.outcome, Outcome::Failed(_)));
}

#[test]
fn a_parameter_gives_way_to_a_value_of_a_narrower_type() {
    let text = "struct Box { x: i64 }
      func @main(n: i64) {
        p = new Box(n)
        jump next(p)
      next(q: ref any):
        c = ptr_eq p, q
        print c
        return
    }";
    assert!(phis(&clean(text)).is_empty());
    apply(&ssa(&read(text)), |body, module| assert!(flow::clean_up(body, module)));
}
