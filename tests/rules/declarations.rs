//! Rules about what a program declares: its types, fields, operators and functions.

use eggress::formats::eir;
use eggress::interp::Interpreter;
use eggress::ir::{Const, Module};
use eggress::rules::{Checker, Doubt, Refutation, RuleSet, Trial, Verdict};
use eggress::{Error, Level, Optimizer};

use crate::load;

const LIBRARY: &str = include_str!("programs/library.eir");
const LIBRARY_RULES: &str = include_str!("programs/library.rules");
const TEXT: &str = include_str!("programs/text.eir");
const TEXT_RULES: &str = include_str!("programs/text.rules");

fn try_optimize(program: &str, rules: &str, level: Level) -> Result<Module, Error> {
    let mut set = RuleSet::shipped();
    set.add_text("test.rules", rules).unwrap_or_else(|error| panic!("{error}"));
    let mut module = eir::parse(program).unwrap_or_else(|faults| panic!("{faults}"));
    Optimizer::new().level(level).rules(set).verify_each(true).optimize(&mut module)?;
    Ok(module)
}

/// The optimized program, which does on `args` what the original does, and its allocations.
fn behaves(program: &str, rules: &str, args: &[i64]) -> (String, u64) {
    let args: Vec<Const> = args.iter().copied().map(Const::I64).collect();
    let run = |module: &Module| {
        let run =
            Interpreter::new(module).fuel(1 << 24).run(module.func_named("main").unwrap(), &args);
        (run.observation(), run.counts.allocs)
    };
    let expected = run(&eir::parse(program).unwrap()).0;
    let [_, last] = [Level::O1, Level::O2].map(|level| {
        let module = try_optimize(program, rules, level).unwrap();
        let (found, allocs) = run(&module);
        assert_eq!(found, expected, "{}", eir::print(&module));
        (eir::print(&module), allocs)
    });
    last
}

fn optimized(program: &str, rules: &str) -> String {
    eir::print(&try_optimize(program, rules, Level::O1).unwrap())
}

fn fault(rules: &str) -> String {
    RuleSet::empty().add_text("test.rules", rules).unwrap_err().to_string()
}

fn tried(rules: &str, name: &str, program: &str) -> Verdict {
    let (set, module) = (load(rules), eir::parse(program).unwrap());
    let runs = Trial::runs_in(program, &module).unwrap();
    let checker = Checker::new().solver(None).samples(100);
    checker.trial(Trial::new(&set, module, &runs).unwrap()).check(set.named(name).unwrap())
}

#[test]
fn a_box_that_is_only_opened_goes() {
    let text = optimized(include_str!("programs/box.eir"), include_str!("programs/box.rules"));
    assert!(text.ends_with("entry:\n  return x\n}\n"), "{text}");
}

#[test]
fn a_rule_about_one_field_leaves_the_others() {
    let text =
        optimized(include_str!("programs/fields.eir"), include_str!("programs/fields.rules"));
    assert!(!text.contains("-1") && text.contains("lt balance, 0"), "{text}");
}

#[test]
fn texts_that_are_only_measured_are_not_joined() {
    assert_eq!(behaves(TEXT, TEXT_RULES, &[100]).1, 2);
    assert_eq!(behaves(TEXT, "", &[100]).1, 202);
}

#[test]
fn a_rule_whose_names_the_program_lacks_does_nothing() {
    let program = include_str!("programs/fields.eir");
    let rules = format!(
        "{TEXT_RULES}extern func @cmp(i64) -> bool effects none\nrule r: (lt ?x 0) => (@cmp ?x)"
    );
    assert_eq!(optimized(program, &rules), optimized(program, ""));
}

#[test]
fn a_mismatch_shows_the_declaration_and_what_the_program_has() {
    let program = "struct A { x: i64 }\nabstract Any\noperator box(i64) -> opaque Any effects allocates\n\
                   extern func @f(ref A, i64) -> i64";
    for (declared, found) in [
        ("struct A { x: i32 }", "struct A { x: i64 }"),
        ("struct A { y: i64 }", "struct A { x: i64 }"),
        ("struct A { x: i64, y: i64 }", "struct A { x: i64 }"),
        ("array A [i64]", "struct A { x: i64 }"),
        ("abstract A\nextern func @f(ref A, i32) -> i64", "func @f(ref A, i64) -> i64"),
        ("abstract B\nextern func @f(ref B, i64) -> i64", "func @f(ref A, i64) -> i64"),
        (
            "abstract Any\noperator box(i64) -> opaque Any",
            "operator box(i64) -> opaque Any effects allocates",
        ),
    ] {
        let error = try_optimize(program, declared, Level::O1).unwrap_err().to_string();
        let last = declared.lines().last().unwrap();
        assert!(error.contains(last) && error.contains(found), "{error}");
    }
    assert!(
        try_optimize(program, "abstract A\nextern func @f(ref A, i64) -> i64", Level::O1).is_ok()
    );
}

#[test]
fn an_inherited_field_cannot_pass_for_that_of_one_subtype() {
    let program = "struct Base { size: i64 }\nstruct Account : Base {}";
    let rule = "rule r: (lt (getfield _ _ Account.size) 0) => false";
    let flat = format!("struct Account {{ size: i64 }}\n{rule}");
    let error = try_optimize(program, &flat, Level::O1).unwrap_err().to_string();
    assert!(error.contains("a field of every `Base`"), "{error}");
    assert!(fault(&format!("{program}\n{rule}")).contains("unknown type or field"));
}

#[test]
fn a_store_between_two_calls_keeps_them_apart() {
    let program = |between: &str| {
        format!(
            "{LIBRARY}func @main(x: i64) {{\n a = call @make(x, x)\n j = call @concat(a, a)\n {between}\n\
             s = call @sum(j)\n print s\n return\n}}"
        )
    };
    assert_eq!(behaves(&program(""), LIBRARY_RULES, &[3]).1, 0);
    assert_eq!(behaves(&program("print x"), LIBRARY_RULES, &[3]).1, 0);
    for between in ["setitem a, 0, 9", "setitem j, 0, 9", "call @poke(j, 9)"] {
        behaves(&program(between), LIBRARY_RULES, &[3]);
    }
}

#[test]
fn no_call_is_brought_into_the_code_that_it_runs() {
    let program = "noinline func @times(x: i64, y: i64) -> i64 {\n z = mul x, x\n return z\n}
        noinline func @square(x: i64) -> i64 {\n y = call @times(x, x)\n return y\n}
        func @main(x: i64) {\n y = mul x, x\n print y\n return\n}";
    let rules = "extern func @square(i64) -> i64 effects none\nrule r: (mul ?x ?x) => (@square ?x)";
    assert_eq!(behaves(program, rules, &[5]).0.matches("call @square").count(), 1);
}

#[test]
fn an_unused_call_goes_only_if_its_effects_allow() {
    let program = "extern func @f(i64) -> i64\nfunc @main(x: i64) {\n y = call @f(x)\n return\n}";
    for (effects, stays) in [
        ("", true),
        ("effects none", false),
        ("effects reads, reads_world, allocates", false),
        ("effects traps", true),
        ("effects writes", true),
        ("effects escapes", true),
    ] {
        let declaration = format!("extern func @f(i64) -> i64 {effects}");
        assert_eq!(optimized(program, &declaration).contains("call"), stays, "{effects}");
        let own = program.replace("extern func @f(i64) -> i64", &declaration);
        assert_eq!(optimized(&own, "").contains("call"), stays, "{effects}");
        assert!(eir::print(&eir::parse(&own).unwrap()).contains(declaration.trim()));
    }
}

#[test]
fn a_call_without_a_result_can_go() {
    let program =
        "extern func @pad(i64)\nfunc @main(x: i64) {\n call @pad(0)\n call @pad(x)\n return\n}";
    let text = optimized(program, "extern func @pad(i64)\nrule r: (@pad 0) => (nothing)");
    assert!(text.contains("@pad(x)") && !text.contains("@pad(0)"), "{text}");
}

#[test]
fn a_load_whose_value_is_known_keeps_its_trap() {
    let program = "struct A { kind: i64 }\nglobal a: ref A
        func @main() {\n p = getglobal a\n k = getfield p, A.kind\n print k\n return\n}";
    let rules = "struct A { kind: i64 }\nrule r: (getfield _ _ A.kind) => 3";
    assert!(behaves(program, rules, &[]).0.contains("print 3"));
}

#[test]
fn types_can_be_named_and_compared() {
    let types = "abstract Shape\nstruct Dot : Shape {}\nstruct Line : Shape {}\n";
    let test = |first: &str, second: &str| {
        format!(
            "{types}export func @f(p: ref any) -> bool {{\n a = is_instance p, {first}\n\
             b = is_instance p, {second}\n c = or a, b\n return c\n}}"
        )
    };
    let wider =
        "rule r: (or (is_instance ?p ?s) ?wide @ (is_instance ?p ?t)) => ?wide if subtype(?s, ?t)";
    assert_eq!(optimized(&test("Dot", "Shape"), wider).matches("is_instance").count(), 1);
    assert_eq!(optimized(&test("Dot", "Line"), wider).matches("is_instance").count(), 2);
    let sealed = format!(
        "{types}rule r: (or (is_instance ?p Dot:nonnull) (is_instance ?p Line:nonnull)) \
         => (is_instance ?p Shape:nonnull)"
    );
    let text = optimized(&test("nonnull Dot", "nonnull Line"), &sealed);
    assert!(text.contains("is_instance p, nonnull Shape"), "{text}");
    assert_eq!(optimized(&test("Dot", "Line"), &sealed).matches("is_instance").count(), 2);
}

#[test]
fn names_may_be_quoted_and_declarations_may_span_lines() {
    let program = "extern func @\"String.+\"(i64) -> i64\nstruct \"a b\" { rule: i64 }
        export func @f(p: ref \"a b\") -> i64 {\n x = getfield p, \"a b\".rule\n y = call @\"String.+\"(x)\n return y\n}";
    let rules = "rule r: (@\"String.+\" ?x @ (getfield _ _ \"a b\".rule)) => ?x\r\n\
                 struct \"a b\" {\r\n  rule: i64, // why\r\n}\r\nextern func @\"String.+\"(i64) -> i64\r\n";
    assert!(!optimized(program, rules).contains("call"));
}

#[test]
fn extremes_and_named_parts_are_checked_like_the_rest() {
    let verdict = |rule: &str| Checker::new().solver(None).check(load(rule).named("r").unwrap());
    let both = "rule r: (and (lt ?x ?a:const) (lt ?x ?b:const)) => (lt ?x {min(?a, ?b)})
                  test (and (lt x 3) (lt x -2)) => (lt x -2)";
    assert_eq!(verdict(both).word(), "tested");
    assert_eq!(verdict(&both.replace("min", "min_u")).word(), "refuted");
    assert_eq!(verdict(&both.replace("min", "max")).word(), "refuted");
    let named = "rule r: (abs ?s @ (add _ _)) => ?s if nonneg(?s)";
    assert_eq!(verdict(named).word(), "tested");
    assert_eq!(verdict(&named.replace("nonneg", "nonzero")).word(), "refuted");
}

#[test]
fn faults_in_the_new_forms_name_their_cause() {
    for (rules, cause) in [
        ("rule r: (@f ?x) => ?x", "unknown function `@f`"),
        ("struct A { x: i64 }\nrule r: (getfield _ _ A.y) => 0", "did you mean `A.x`"),
        ("struct A { x: bool }\nrule r: (add (getfield _ _ A.x) 0) => 0", "found bool"),
        ("func @f(x: i64) -> i64 {\n return x\n}", "declares only"),
        ("extern func @f(ref Missing)", "Missing"),
        ("extern func @f() -> (i64, i64)\nrule r: (@f) => 0", "several results"),
        ("extern func @f(i64)\nrule r: (neg (@f ?x)) => 0", "no result"),
        ("rule r: (add ?x ?x @ (neg _)) => 0", "used before"),
        ("rule r: (neg ?x) => ?y @ (neg ?x)", "left side"),
        ("rule r: (neg (getfield _ ?p ?f)) => (getfield _ ?p ?f)", "declared field"),
    ] {
        assert!(fault(rules).contains(cause), "{rules}: {}", fault(rules));
    }
}

#[test]
fn a_program_refutes_a_false_rule_about_its_functions() {
    let verdict = tried(include_str!("programs/text_wrong.rules"), "length-of-concat", TEXT);
    let Verdict::Refuted(Refutation::Counterexample(found)) = verdict else {
        panic!("{verdict:?}")
    };
    assert!(found.to_string().contains("?b = Text {"), "{found}");
    let verdict = tried(TEXT_RULES, "length-of-concat", TEXT);
    assert!(matches!(verdict, Verdict::Tested(Doubt::Tried(20..))), "{verdict:?}");
}

#[test]
fn a_trial_compares_results_output_and_memory() {
    let program = format!(
        "// run 2\n{LIBRARY}func @main(x: i64) {{\n a = call @make(x, x)\n call @show(a)\n call @poke(a, 1)\n\
         p = call @pair(x, 1)\n f = call @first(p)\n h = new Handle(x)\n i = call @id_of(h)\n decref h\n return\n}}"
    );
    for rule in load(LIBRARY_RULES).iter() {
        let verdict = tried(LIBRARY_RULES, rule.name(), &program);
        assert!(
            matches!(verdict, Verdict::Tested(Doubt::Tried(_))),
            "{}: {verdict:?}",
            rule.name()
        );
    }
    for (rule, difference) in [
        ("(@show ?a) => (@say (length ?a))", "prints"),
        ("(@poke _ _) => (nothing)", "leaves"),
        ("(@concat ?a ?b) => (@concat ?b ?a)", "gives List"),
        ("(lt (getfield _ _ Pair.a) 2) => true", "gives false"),
    ] {
        let verdict = tried(&format!("{LIBRARY_RULES}rule r: {rule}"), "r", &program);
        assert!(
            matches!(&verdict, Verdict::Refuted(why) if why.to_string().contains(difference)),
            "{verdict:?}"
        );
    }
}

#[test]
fn an_abstract_result_is_judged_by_what_the_declared_functions_make_of_it() {
    let program = format!(
        "// run 2\n{LIBRARY}func @main(x: i64) {{\n a = call @make(x, x)\n b = call @concat(a, a)\n return\n}}"
    );
    let rules = "abstract List\nextern func @concat(ref List, ref List) -> ref List effects reads, allocates
                 rule swapped: (@concat ?a ?b) => (@concat ?b ?a)\nrule first: (@concat ?a _) => ?a\n";
    assert_eq!(tried(rules, "swapped", &program).word(), "refuted");
    let as_bags = format!("{rules}extern func @sum(ref List) -> i64 effects reads");
    assert_eq!(tried(&as_bags, "swapped", &program).word(), "tested");
    let verdict = tried(&as_bags, "first", &program);
    assert!(
        matches!(&verdict, Verdict::Refuted(why) if why.to_string().contains("in (@sum (@concat")),
        "{verdict:?}"
    );
}

#[test]
#[ignore = "needs z3"]
fn a_rule_over_calls_is_proved_only_if_it_holds_whatever_they_do() {
    let declared = "extern func @pure(i64) -> i64 effects none\nextern func @noisy(i64) -> i64
                    extern func @make(i64) -> ref any effects allocates\nstruct A { x: i64, y: i64 }\n";
    for (rule, word) in [
        ("(sub (@pure ?x) (@pure ?x)) => 0", "proved"),
        ("(sub (@noisy ?x) (@noisy ?x)) => 0", "tested"),
        ("(@noisy (xor ?x (xor ?y ?y))) => (@noisy ?x)", "proved"),
        ("(mul (@noisy ?x) 1) => (@noisy ?x)", "tested"),
        ("(and ?x 0) => (and (@noisy ?x) 0)", "tested"),
        ("(ptr_eq (@make ?x) (@make ?x)) => true", "tested"),
        ("(@pure ?x) => ?x", "tested"),
        ("(getfield (setfield ?h _ A.x _) ?p A.y) => (getfield ?h ?p A.y)", "proved"),
        ("(lt (getfield _ _ A.x) 0) => false", "tested"),
    ] {
        let rules = load(&format!("{declared}rule r: {rule}"));
        assert_eq!(Checker::new().check(rules.named("r").unwrap()).word(), word, "{rule}");
    }
}

#[test]
#[ignore = "needs z3"]
fn counting_freeing_and_keeping_alive_mean_what_they_seem_to() {
    for (rule, word) in [
        ("(decref (incref ?h ?p) ?p) => ?h", "proved"),
        ("(incref (decref ?h ?p) ?q) => ?h", "refuted"),
        ("(free (setfield ?h ?p _ _) ?p) => (free ?h ?p)", "proved"),
        ("(free (setfield ?h _ _ _) ?p) => (free ?h ?p)", "refuted"),
        ("(keepalive (keepalive ?h ?p) ?p) => (keepalive ?h ?p)", "proved"),
        ("(keepalive ?h _) => ?h", "refuted"),
    ] {
        let rules = load(&format!("rule r: {rule}"));
        assert_eq!(Checker::new().check(rules.named("r").unwrap()).word(), word, "{rule}");
    }
}

#[test]
#[ignore = "needs z3"]
fn near_misses_of_the_rules_for_webassembly_are_refuted() {
    for rule in [
        "(i31.get_s (ref.i31 ?x)) => ?x",
        "(i31.get_u (ref.i31 ?x)) => (shr (shl ?x 1) 1)",
        "(mul (i31.get_u ?p) 0) => (i31.get_u ?p)",
        "(extern.convert_any ?p) => ?p",
        "(length (array.new _ ?v:i32 _)) => ?v",
        "(array.fill ?h ?a ?i ?v 2) => (setfield ?h ?a ?i ?v)",
        "(array.copy ?h ?a ?i ?b ?j 2) => (array.copy (array.copy ?h ?a ?i ?b ?j 1) ?a (add ?i 1) ?b (add ?j 1) 1)",
        "(memory.load (memory.store ?h ?b ?k _) ?a ?k) => (memory.load ?h ?a ?k) if distinct(?a, ?b)",
    ] {
        let rules = load(&format!("rule r: {rule}"));
        assert_eq!(Checker::new().check(rules.named("r").unwrap()).word(), "refuted", "{rule}");
    }
}

#[test]
fn a_rule_that_can_never_fire_is_told_why() {
    let why = |rules: &str| {
        let mut set = RuleSet::shipped();
        set.add_text("test.rules", rules).unwrap();
        set.warnings(set.named("r").unwrap()).pop().and_then(|warning| warning.help)
    };
    for (rules, reason) in [
        ("rule r: (mul (same_as ?x) 2) => (add ?x ?x)", "`same-as`"),
        ("rule r: (mul (add ?x 0) ?y) ~> (mul ?y ?x)", "`add` is always rewritten first"),
        ("rule q: (or ?x ?y) => (or ?y ?x)\nrule r: (or ?x 5) => (or 5 ?x)", "`q`"),
        ("rule r: (decref (incref ?h ?p) ?p) => ?h", "`vdecref`"),
        (
            "extern func @f(i64) -> i64 effects reads\nrule r: (@f (neg ?x)) ~> (@f ?x)",
            "write `=>`",
        ),
    ] {
        assert!(why(rules).is_some_and(|it| it.contains(reason)), "{rules}: {:?}", why(rules));
    }
    for rules in ["rule r: (add ?x 0) => ?x", "rule r: (shr (mul ?x 4) 2) => (shr (shl ?x 2) 2)"] {
        assert_eq!(why(rules), None, "{rules}");
    }
    let shipped = RuleSet::shipped();
    for rule in shipped.iter() {
        assert_eq!(shipped.warnings(rule), [], "{}", rule.name());
    }
}

#[test]
fn true_rules_are_not_misapplied() {
    let folder = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/rules/programs/pitfalls");
    for (name, args) in [
        ("overwritten_cache", &[3][..]),
        ("unread_cache", &[3]),
        ("one_allocation_twice", &[3]),
        ("one_write_twice", &[3]),
        ("calls_out_of_order", &[3]),
        ("item_of_a_call", &[3, 5]),
        ("item_of_a_new_array", &[3, 5]),
        ("null_from_a_named_call", &[0]),
    ] {
        let read = |kind: &str| std::fs::read_to_string(format!("{folder}/{name}.{kind}")).unwrap();
        behaves(&read("eir"), &read("rules"), args);
    }
}

#[test]
fn an_unused_call_that_keeps_its_argument_stays() {
    let declared = "struct A { id: i64 }\nextern func @intern(ref A) -> ref A";
    let program =
        format!("{declared}\nfunc @main(p: ref A) {{\n  q = call @intern(p)\n  return\n}}");
    for (effects, stays) in [("allocates", false), ("allocates, escapes", true)] {
        let rule = "rule r: (@intern (@intern ?a)) => (@intern ?a)";
        let text = optimized(&program, &format!("{declared} effects {effects}\n{rule}"));
        assert_eq!(text.contains("call @intern"), stays, "{text}");
    }
}

#[test]
fn a_rule_that_adds_calls_without_end_adds_none() {
    let declared = "extern func @f(i64) -> i64\n";
    let program =
        format!("{declared}func @main(n: i64) {{\n  a = call @f(n)\n  print a\n  return\n}}");
    let text = optimized(&program, &format!("{declared}rule r: (@f ?x) => (@f (@f ?x))"));
    assert_eq!(text.matches("call @f").count(), 1, "{text}");
}

#[test]
#[ignore = "needs z3"]
fn claims_about_new_arrays_lengths_and_tagged_integers_are_exact() {
    for (rule, is_true) in [
        ("(ptr_eq (malloc_array T ?n) ?p) => false", false),
        ("(ptr_eq (malloc_array T ?n) (malloc_array T ?m)) => false", true),
        ("(lt (and ?x:i64 (length ?a)) 0) => false", true),
        ("(neg ?n:i64) => (length (malloc_array T (neg ?n)))", false),
        ("(ptr_eq ?p null) => (and (ptr_eq ?p null) (eq (length ?p) (length ?p)))", false),
        ("(is_instance (ref.i31 0) ?t) => (is_instance null ?t)", false),
        ("(is_instance (ref.i31 ?x) ?t) => (is_instance (ref.i31 0) ?t)", true),
    ] {
        let set = load(&format!("array T [i64]\nrule r: {rule}"));
        let verdict = Checker::new().check(set.named("r").unwrap());
        assert_eq!(matches!(verdict, Verdict::Proved), is_true, "{rule}: {verdict:?}");
    }
}
