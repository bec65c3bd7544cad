use eggress::formats::eir;
use eggress::ir::{Const, Form, Inst, Op, Prim, Type};
use eggress::{Error, Optimizer, Pass, PassContext};

use crate::{BOXED_LOOP, run};

const DOUBLE: &str = "func @main(x: i64) {\n y = add x, x\n print y\n return\n}";

fn failure(optimizer: Optimizer) -> Error {
    optimizer.optimize(&mut eir::parse(DOUBLE).unwrap()).unwrap_err()
}

#[test]
fn a_pass_may_assign_twice_and_have_phis_placed() {
    let increment = |cx: PassContext<'_>| {
        let (x, one) = (cx.body.params[0], cx.body.constant(Type::I64, Const::I64(1)));
        let inst = Inst::new(Prim::Add, &[x, one], &[x], Default::default());
        let entry = cx.body.entry();
        cx.body.blocks[entry].insts.insert(0, inst);
        cx.body.form = Form::Locals;
    };
    let mut module = eir::parse(DOUBLE).unwrap();
    let optimizer = Optimizer::new().add_pass("increment", increment);
    optimizer.passes([Pass::Own("increment"); 2]).optimize(&mut module).unwrap();
    assert_eq!(run(&module, &[4]).output, "12\n");
    assert!(module.bodies().all(|(_, body)| body.form == Form::Ssa));
}

#[test]
fn a_pass_sees_the_code_after_the_calls_and_can_be_snapshot() {
    let mut module = eir::parse(BOXED_LOOP).unwrap();
    let look = |cx: PassContext<'_>| assert!(cx.body.insts().all(|it| !it.op.is_allocation()));
    let optimizer = Optimizer::new().add_pass("look", look).snapshot_after(Pass::Own("look"));
    let snapshots = optimizer.optimize(&mut module).unwrap().snapshots;
    assert_eq!(snapshots.iter().map(|it| it.pass.name()).collect::<Vec<_>>(), ["look"]);
}

#[test]
fn a_pass_that_breaks_the_code_is_named_and_not_called_a_bug_of_ours() {
    let drop_sums = |cx: PassContext<'_>| {
        let is_kept = |inst: &Inst| inst.op == Op::Print;
        cx.body.blocks.values_mut().for_each(|block| block.insts.retain(is_kept));
    };
    let error = failure(Optimizer::new().add_pass("drop-sums", drop_sums)).to_string();
    assert!(error.starts_with("the pass `drop-sums` failed on `@main`\n"), "{error}");
}

#[test]
fn listing_a_pass_that_was_not_added_is_an_error() {
    let error = failure(Optimizer::new().passes([Pass::Own("missing")]));
    assert_eq!(error.to_string(), "no pass called `missing` was added");
}

#[test]
fn a_pass_may_split_a_block_or_give_up() {
    let split = |cx: PassContext<'_>| _ = cx.body.split_block(cx.body.entry(), 1);
    let mut module = eir::parse(DOUBLE).unwrap();
    let optimizer = Optimizer::new().add_pass("split", split);
    optimizer.passes([Pass::Own("split")]).optimize(&mut module).unwrap();
    assert_eq!((module.size(), run(&module, &[4]).output.as_str()), (4, "8\n"));

    let error = failure(Optimizer::new().add_pass("fussy", |cx| cx.fail("too short")));
    assert_eq!(error.to_string(), "the pass `fussy` failed on `@main`\ntoo short");
}

#[test]
fn watching_an_unknown_rule_is_an_error() {
    let error = failure(Optimizer::new().watch("typo"));
    assert_eq!(error.to_string(), "there is no rule `typo` to watch");
}
