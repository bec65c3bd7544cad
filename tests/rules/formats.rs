//! A proved rule is safe in every format: with `undef`, and where the engine picks its NaNs.

use eggress::formats::{Format, eir};
use eggress::interp::Interpreter;
use eggress::ir::{Const, Effects, Module, Op, OpaqueData, Prim, Signature, Type};
use eggress::rules::{Checker, RuleSet, Verdict};
use eggress::{Error, Optimizer, Pass};

use crate::checking::{check, refute, sampler};
use crate::load;

/// True on defined values. Each lets an `undef` through that its left side keeps out.
const SPREAD_UNDEF: [&str; 5] = [
    "(select ?c ?x:int ?y) => (xor ?y (and (xor ?x ?y) (select ?c -1 0)))",
    "(select ?c ?x false) => (and ?c ?x)",
    "(and ?c ?x:bool) <=> (select ?c ?x false)",
    "(add ?x 0) => (add_ovf ?x 0)",
    "(div ?x 3) => (sub_ovf (div ?x 3) 0)",
];

const STORE_UNDEF: [&str; 2] = [
    "(setfield ?h ?p ?f (select ?c ?x false)) => (setfield ?h ?p ?f (and ?c ?x))",
    "(getfield (setfield ?h ?p ?f ?v:i64) ?p ?f) => (add ?v (and (getfield ?h ?p ?f) 0))",
];

const FAULT_IN_BRIL: [&str; 2] =
    ["(same_as ?x:int) => (add ?x 0)", "(getfield (setfield _ ?p ?f ?v:i64) ?p ?f) => (mul ?v 1)"];

const WRONG_IN_WASM: [&str; 5] = [
    "(fabs (fmul ?x ?x)) => (fmul ?x ?x)",
    "(fmul (fabs ?x) (fabs ?x)) <=> (fabs (fmul ?x ?x))",
    "(lt (f32_to_bits (fmul ?x ?x)) 0) => false",
    "(f64_to_bits (fadd ?x nan)) => 0x7ff8_0000_0000_0000",
    // The payload is promised to be canonical only on the left.
    "(fmul (fcopysign nan ?x) 2.0) => (fadd ?x nan)",
];

const SAFE: [&str; 9] = [
    "(and ?c ?x:bool) => (select ?c ?x false)",
    "(mul _ 0) => 0",
    "(div ?x 1) => (div_u ?x 1)",
    "(add_ovf ?x 0) => (sub_ovf ?x 0)",
    "(fadd ?x nan) => nan",
    "(fsub ?a:const ?b:const) => {?a - ?b}",
    "(fadd ?x ?y) <=> (fadd ?y ?x)",
    "(fneg (fneg (fadd ?x ?y))) => (fadd ?x ?y)",
    "(fceil (fabs ?x:f32)) => (fabs (fceil (fabs ?x)))",
];

fn refutes_what_is_unsafe_in_some_format(checker: &Checker) {
    for rule in SPREAD_UNDEF {
        let found = refute(checker, rule);
        assert!(found.values.iter().any(|value| value.1.starts_with("undef")), "{found}");
        let program = found.program.as_ref().unwrap_or_else(|| panic!("no program for {found}"));
        let [left, right] = ["left", "right"].map(|name| {
            Interpreter::new(program).run(program.func_named(name).unwrap(), &[]).observation()
        });
        assert_ne!(left, right, "{found}");
    }
    for rule in STORE_UNDEF {
        let found = refute(checker, rule);
        assert!(found.note.is_none() && found.to_string().contains("undef"), "{found}");
    }
    for (rules, format) in [(&FAULT_IN_BRIL[..], "Bril"), (&WRONG_IN_WASM, "WebAssembly")] {
        for found in rules.iter().map(|rule| refute(checker, rule)) {
            assert!(found.note.is_some_and(|note| note.contains(format)), "{found}");
            assert!(found.left != found.right && found.program.is_none(), "{found}");
        }
    }
}

#[test]
fn sampling_refutes_what_is_unsafe_in_some_format() {
    refutes_what_is_unsafe_in_some_format(&sampler().samples(10_000));
    for rule in SAFE {
        assert_eq!(check(&sampler(), rule).word(), "tested", "{rule}");
    }
}

#[test]
#[ignore = "needs z3"]
fn the_solver_refutes_what_is_unsafe_in_some_format() {
    let checker = Checker::new().samples(0).timeout(std::time::Duration::from_secs(120));
    refutes_what_is_unsafe_in_some_format(&checker);
    for rule in SAFE {
        let verdict = check(&checker, rule);
        assert!(matches!(verdict, Verdict::Proved), "{rule}: {verdict:?}");
    }
}

#[test]
fn saturation_merges_a_narrower_choice_of_nan_only_where_there_is_no_choice() {
    let text = "export func @f(x: f64) -> (f64, f64) {
        a = fabs x
        up = fceil a
        promised = fabs up
        return up, promised
    }";
    let absolutes = |format: Format, rule: &str| {
        let mut module = eir::parse(text).unwrap();
        format.prepare(&mut module);
        let optimizer = Optimizer::new().rules(load(&format!("rule r: {rule}")));
        let stats = optimizer.passes([Pass::Saturate]).optimize(&mut module).unwrap().stats;
        let insts = module.bodies().flat_map(|(_, body)| body.insts());
        (insts.filter(|inst| inst.op == Op::Prim(Prim::Fabs)).count(), stats.saturation.len())
    };
    let narrowing = "(fceil (fabs ?x)) ~> (fabs (fceil (fabs ?x)))";
    assert_eq!(absolutes(Format::Eir, narrowing), (1, 1));
    #[cfg(feature = "wasm")]
    {
        assert_eq!(absolutes(Format::Wasm, narrowing), (2, 0));
        let keeping = "(fceil (fabs ?x)) ~> (fceil (fneg (fneg (fabs ?x))))";
        assert_eq!(absolutes(Format::Wasm, keeping), (2, 1));
    }
}

#[test]
fn a_pure_operator_of_ones_own_passes_undef_on() {
    let text = "operator double(i64) -> i64
        func @f(c: bool) -> i64 {
          y = double undef
          z = select c, 7, y
          return z
        }";
    let mut module = eir::parse(text).unwrap();
    let double = OpaqueData::new("double", Signature::new([Type::I64], [Type::I64]), Effects::NONE)
        .with_meaning(|c| Prim::Add.eval(&[c[0], c[0]]));
    *module.opaques.values_mut().next().unwrap() = double;
    let run = |module: &Module| {
        let args = [Const::Bool(true)];
        Interpreter::new(module).run(module.func_named("f").unwrap(), &args).result
    };
    assert_eq!(run(&module).unwrap(), [Const::I64(7).into()]);
    module.target.strict_undef = true;
    assert!(run(&module).unwrap_err().to_string().contains("undefined"));
}

fn optimize(rules: &str, code: &str) -> Result<(), Error> {
    let text = format!("struct Box {{ value: i64 }}\nfunc @main(n: i64) {{\n{code}\nreturn\n}}");
    let before = eir::parse(&text.replace(';', "\n")).unwrap();
    let (mut after, mut set) = (before.clone(), RuleSet::shipped());
    set.add_text("mine.rules", rules).unwrap();
    Optimizer::new().rules(set).optimize(&mut after)?;
    let [before, after] = [before, after].map(|module| {
        Interpreter::new(&module)
            .run(module.func_named("main").unwrap(), &[Const::I64(1)])
            .observation()
    });
    assert_eq!(before, after);
    Ok(())
}

const NOT_NULL: &str = "rule not-null: (ptr_eq ?p null) => false if nonnull(?p)";
const NULL_AND_NOT: &str =
    "p = null Box; q = checked_cast p, nonnull Box; c = ptr_eq q, null; print c";

#[test]
fn true_rules_may_disagree_in_code_that_cannot_be_reached() {
    optimize(NOT_NULL, NULL_AND_NOT).unwrap();
    // Neither has a guard: it is the operand that always traps.
    for arrow in ["=>", "~>"] {
        let rules = format!(
            "rule yes: (lt (div _ 0) _) {arrow} true\nrule no: (lt (div _ 0) _) {arrow} false"
        );
        optimize(&rules, "q = div n, 0; c = lt q, n; print c").unwrap();
    }
}

#[test]
fn true_rules_about_bounds_are_not_blamed_for_facts_that_contradict() {
    let rules = "
        rule low: (lt ?x ?y) => true if highest(?x) < lowest(?y) or below(?x, ?y)
        rule high: (lt ?x ?y) => false if lowest(?x) >= highest(?y) or at_most(?y, ?x)";
    // The quotient always traps, so it can be taken for any number.
    let trapped = "rule trapped: (lt (div_u _ 0) _) => true";
    let code = format!("q = div_u n, 0; c = lt q, {}; print c", i64::MIN);
    optimize(&format!("{trapped}{rules}"), &code).unwrap();
    let code = "entry:; a = lt n, 0; branch a, low, done; low:; b = lt 5, n; branch b, both, done;\
        both:; c = lt n, 3; print c; jump done; done:";
    optimize(rules, code).unwrap();
}

#[test]
fn a_harmless_disagreement_does_not_hide_a_false_rule() {
    let rules = format!("{NOT_NULL}\nrule wrong: (sub ?x ?x) => 1");
    let code = format!("{NULL_AND_NOT}; d = sub n, n; print d");
    let Err(Error::FalseRule { source, .. }) = optimize(&rules, &code) else { panic!() };
    assert_eq!(source.rules[0], "wrong");
}

#[test]
fn a_rule_that_is_false_only_for_the_constants_at_hand_stops_the_run() {
    let rule = "(add ?a:const ?b:const) => 0 if ?a * 7 == 864197523084";
    assert_eq!(check(&sampler(), rule).word(), "tested");
    let outcome = optimize(&format!("rule r: {rule}"), "s = add 123456789012, 5; print s");
    assert!(matches!(outcome, Err(Error::FalseRule { .. })), "{outcome:?}");
}
