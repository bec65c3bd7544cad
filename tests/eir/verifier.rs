//! Faults that no text can spell, because only a pass or a library user can make them.

use eggress::analysis::verify;
use eggress::flow::place_phis;
use eggress::formats::{bril, eir};
use eggress::ir::{
    Block, Body, Const, Form, Func, HeapType, Module, Op, Storage, Type, Types, Value,
};

const DIAMOND: &str = "
struct A { x: i64 }
struct B : A {}
object $k: A {}
func @f(c: bool) -> i64 {
entry:
  branch c, left, right
left:
  x = add 1, 2
  y = rem x, 3
  return y
right:
  z = call @g()
  return z
}
func @g() -> i64 {
  return 0
}";

#[track_caller]
fn assert_fault(expected: &str, spoil: impl FnOnce(&mut Module)) {
    let mut module = eir::parse(DIAMOND).unwrap();
    place_phis(body(&mut module));
    verify(&module).unwrap();
    spoil(&mut module);
    let faults = verify(&module).unwrap_err().to_string();
    assert!(faults.contains(expected), "{faults}");
}

fn body(module: &mut Module) -> &mut Body {
    module.funcs[Func::from_u32(0)].body.as_mut().unwrap()
}

fn block<'m>(module: &'m mut Module, name: &str) -> &'m mut eggress::ir::BlockData {
    body(module).blocks.values_mut().find(|block| block.name == Some(name.into())).unwrap()
}

#[test]
fn ssa_form_is_held_to_its_promises() {
    assert_fault("no definition of `x` dominates", |m| block(m, "left").insts.reverse());
    assert_fault("no definition of `y` dominates", |m| {
        block(m, "right").term.args = block(m, "left").term.args.clone();
    });
    assert_fault("`x` is assigned twice", |m| {
        let first = block(m, "left").insts[0].clone();
        block(m, "left").insts.push(first);
    });
    assert_fault("an edge leads to the entry", |m| {
        block(m, "entry").term.edges[0].target = Block::from_u32(0);
    });
}

#[test]
fn locals_may_be_assigned_anywhere() {
    let mut module = eir::parse(DIAMOND).unwrap();
    block(&mut module, "left").insts.reverse();
    assert_eq!(body(&mut module).form, Form::Locals);
    verify(&module).unwrap();
}

#[test]
fn ids_out_of_range_are_faults_and_not_panics() {
    let far = HeapType::from_u32(99);
    assert_fault("`v99`", |m| block(m, "left").term.args[0] = Value::from_u32(99));
    assert_fault("`b99`", |m| block(m, "entry").term.edges[0].target = Block::from_u32(99));
    assert_fault("Malloc(t99)", |m| block(m, "left").insts[0].op = Op::Malloc(far));
    assert_fault("does not have", |m| m.funcs[Func::from_u32(1)].ty = far);
    assert_fault("does not have", |m| _ = m.types.add_substruct("C", far, &[("x", Type::I64)]));
    assert_fault("has no block", |m| body(m).blocks.clear());
}

#[test]
fn type_tables_are_consistent() {
    let a = HeapType::from_u32(1);
    assert_fault("does not fit", |m| {
        let (c, array) = (m.types.declare("C", Some(a)), m.types.array(Type::I64));
        m.types.define_like(c, array).unwrap();
    });
    assert_fault("counted or finalized", |m| m.types.set_counted(a, true).unwrap());
    assert_fault("after its parts", |m| {
        let own = HeapType::from_u32(m.types.iter().len() as u32);
        m.types.array(Type::Ref(own));
    });
}

#[test]
fn a_type_is_defined_once_and_before_its_subtypes() {
    let mut types = Module::default().types;
    let field = [("x", Storage::of(Type::I64))];
    let [base, other] = ["Base", "Other"].map(|name| types.declare(name, Some(Types::any())));
    let middle = types.declare("Middle", Some(base));
    types.add_substruct("Leaf", middle, &[("y", Type::I64)]);
    let array = types.array(Type::I64);
    types.define_struct(other, &field).unwrap();
    let refusals = [base, other].map(|ty| types.define_struct(ty, &field).unwrap_err().to_string());
    assert_eq!(refusals[0], "cannot define `Base`: a subtype of it was defined first");
    assert_eq!(refusals[1], "cannot define `Other`: it is already defined");
    assert!(types.set_counted(array, true).is_err());

    let shadowing = types.add_substruct("Shadowing", other, &[("x", Type::Bool)]);
    assert_eq!(types.field_named(shadowing, "x"), Some(types.fields(shadowing)[1]));
}

#[test]
fn two_exports_cannot_share_a_name() {
    assert_fault("exported under this name", |m| {
        _ = [(); 2].map(|()| m.declare("main", Default::default()));
    });
}

#[test]
fn declarations_agree_with_their_uses() {
    assert_fault("has 1 field, not 0", |m| {
        m.prebuilt.values_mut().for_each(|k| k.contents.clear())
    });
    assert_fault("differ from the signature", |m| body(m).params.clear());
    assert_fault("`@g` was removed", |m| m.funcs[Func::from_u32(1)].removed = true);
    assert_fault("the generator", |m| m.funcs[Func::from_u32(1)].generator = true);
    assert_fault("a constant cannot be assigned", |m| {
        block(m, "left").insts[1].results[0] = body(m).constant(Type::I64, Const::I64(5));
    });
}

#[test]
fn the_target_decides_what_is_legal() {
    let mut module = eir::parse(
        "func @f(x: i64) -> (f64, f64) {\n y = rem x, 2\n switch y, a, a\na:\n return nan, 1.0\n}",
    )
    .unwrap();
    module.target = bril::target();
    let faults = verify(&module).unwrap_err();
    let messages: Vec<&str> = faults.faults().iter().map(|fault| &*fault.message).collect();
    let expected = [
        "in `@f`: Bril has no functions with several results",
        "Bril has no `rem` on `i64`",
        "Bril has no `switch`",
        "Bril has no constant `NaN`",
    ];
    assert_eq!(messages, expected);
}
