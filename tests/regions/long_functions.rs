//! The e-graph of a long function is pruned as it grows, and that must not show.

use eggress::ir::{Op, Prim};
use eggress::{Optimizer, Pass};

use crate::{counts, optimized};

#[test]
fn terms_are_shared_and_rewritten_across_a_long_stretch_of_other_code() {
    let mut text = String::from(
        "struct Box { value: i64 }
        global g: i64
        noinline func @next() -> i64 {
          x = getglobal g
          x = add x, 3
          setglobal g, x
          return x
        }
        func @main(a: i64, b: i64) {
          product = mul a, b
          print product
          sum = add a, 1
          masked = and b, 255
          difference = sub a, b
          box = new Box(difference)
          s = const i64 0
        ",
    );
    text += &"t = call @next()\n t = xor t, s\n s = shr t, 1\n".repeat(4000);
    text += "again = mul a, b
          back = sub sum, 1
          is_negative = lt masked, 0
          held = getfield box, Box.value
          undone = add held, b
          print s, again, back, is_negative, undone
          return
        }";
    let one_walk = || Optimizer::new().passes([Pass::Regions]);
    assert_eq!(counts(&text, one_walk(), &[5, -7])[0], 0);
    let (module, _) = optimized(&text, one_walk());
    let main = module.funcs[module.func_named("main").unwrap()].body.as_ref().unwrap();
    let count = |prim| main.insts().filter(|inst| inst.op == Op::Prim(prim)).count();
    assert_eq!([Prim::Mul, Prim::Sub, Prim::Add, Prim::Lt].map(count), [1, 0, 0, 0]);
}
