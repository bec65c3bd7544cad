//! A rule about memory applies where its left side is in the program, whatever its arrow.

use eggress::formats::eir;
use eggress::rules::RuleSet;
use eggress::{Level, Optimizer, Pass};

use crate::{optimized_at, run};

const EITHER: &str = "(getfield (setfield (setfield _ ?p ?f ?v) _ _ ?v) ?p ?f)";

/// Each stores `v`, stores it again where that may or may not be the same place, and loads.
const FIELDS: &str = "struct Box { value: i64 }
    object $a: Box {}
    object $b: Box {}
    func @main(i: i64, v: i64) {
      same = eq i, 0
      p = select same, $a, $b
      setfield p, Box.value, v
      setfield $a, Box.value, v
      x = getfield p, Box.value
      print x
      return
    }";
const ELEMENTS: &str = "object $a: [i64] { 0, 0 }
    func @main(i: i64, v: i64) {
      setitem $a, i, v
      setitem $a, 0, v
      x = getitem $a, i
      print x
      return
    }";
const CELLS: &str = "export noinline func @either(base: ptr i64, p: ptr i64, v: i64) {
      store p, v
      store base, v
      x = load p
      print x
      return
    }
    func @main(i: i64, v: i64) {
      base = alloc i64, 2
      p = ptradd base, i
      call @either(base, p, v)
      free base
      return
    }";
/// Two globals never alias, so the shipped rules are enough for this one.
const GLOBALS: &str = "global g: i64
    global h: i64
    func @main(i: i64, v: i64) {
      setglobal g, v
      setglobal h, v
      x = getglobal g
      print x
      return
    }";

fn with(mut rules: RuleSet, rule: &str) -> Optimizer {
    rules.add_text("extra.rules", &format!("rule extra: {rule}")).unwrap();
    Optimizer::new().rules(rules)
}

/// The executed loads and stores, once the behaviour is seen to be the same.
fn accesses(level: Level, text: &str, optimizer: Optimizer) -> [u64; 2] {
    let (input, output) = (eir::parse(text).unwrap(), optimized_at(level, text, optimizer).0);
    for args in [[0, 7], [1, 7]] {
        assert_eq!(run(&input, &args).observation(), run(&output, &args).observation());
    }
    let counts = run(&output, &[1, 7]).counts;
    [counts.loads, counts.stores]
}

fn loads(level: Level, text: &str, optimizer: Optimizer) -> u64 {
    accesses(level, text, optimizer)[0]
}

#[test]
fn a_load_past_two_stores_goes_with_its_rule_and_only_with_it() {
    for text in [FIELDS, ELEMENTS, CELLS] {
        assert_eq!(loads(Level::O3, text, Optimizer::new()), 1, "{text}");
        for others in [RuleSet::shipped, RuleSet::empty] {
            let under = |arrow: &str| with(others(), &format!("{EITHER} {arrow} ?v"));
            assert_eq!(loads(Level::O1, text, under("=>")), 0, "{text}");
            assert_eq!(loads(Level::O1, text, under("~>")), 1, "{text}");
            assert_eq!(loads(Level::O2, text, under("~>")), 0, "{text}");
        }
    }
}

#[test]
fn a_rule_over_two_globals_applies_in_saturation() {
    assert_eq!(loads(Level::O2, GLOBALS, Optimizer::new().rules(RuleSet::empty())), 1);
    for arrow in ["=>", "~>"] {
        let optimizer = with(RuleSet::empty(), &format!("{EITHER} {arrow} ?v"));
        assert_eq!(loads(Level::O2, GLOBALS, optimizer), 0, "{arrow}");
    }
}

#[test]
fn a_two_way_rule_over_two_stores_applies_in_either_direction() {
    let first = "(setfield (setfield ?h ?p ?f ?v) ?q ?g ?v)";
    let second = "(setfield (setfield ?h ?q ?g ?v) ?p ?f ?v)";
    let loaded = [first, second].map(|heap| format!("(getfield {heap} ?p ?f)"));
    for rule in [
        format!("{first} <=> {second}"),
        format!("{} <=> {}", loaded[0], loaded[1]),
        format!("{} <=> {}", loaded[1], loaded[0]),
    ] {
        for text in [FIELDS, ELEMENTS, CELLS] {
            assert_eq!(
                loads(Level::O2, text, with(RuleSet::shipped(), &rule)),
                0,
                "{rule}\n{text}"
            );
        }
    }
}

#[test]
fn a_load_stays_if_the_two_stores_differ() {
    for text in [FIELDS, ELEMENTS, CELLS] {
        let text = text.replacen(", v\n", ", 3\n", 1);
        let optimizer = with(RuleSet::shipped(), &format!("{EITHER} => ?v"));
        assert_eq!(loads(Level::O2, &text, optimizer), 1, "{text}");
    }
}

#[test]
fn a_rule_alone_drops_the_store_of_a_loaded_value() {
    let text = "global g: i64
        func @main(i: i64, v: i64) {
          x = getglobal g
          setglobal g, x
          print x
          return
        }";
    assert_eq!(accesses(Level::O2, text, Optimizer::new().rules(RuleSet::empty())), [1, 1]);
    for (level, arrow) in [(Level::O1, "=>"), (Level::O2, "~>")] {
        let rule = format!("(setfield ?h ?p ?f (getfield ?h ?p ?f)) {arrow} ?h");
        assert_eq!(accesses(level, text, with(RuleSet::empty(), &rule)), [1, 0], "{arrow}");
    }
}

#[test]
fn disabling_a_heap_rule_takes_away_what_it_did() {
    let cases = [
        ("get-known", "x = getglobal g\n y = getglobal g\n print x, y"),
        ("get-setfield", "setglobal g, v\n x = getglobal g\n print x"),
        ("get-vset", "p = new Box(v)\n x = getfield p, Box.value\n print x"),
        ("get-fresh", "p = malloc Box\n x = getfield p, Box.value\n print x"),
        ("redundant-store", "x = getglobal g\n setglobal g, x\n print x"),
        ("overwritten-store", "setglobal g, i\n setglobal g, v"),
        ("lazy-setfield", "p = malloc Box\n setfield p, Box.value, v\n keepalive p"),
    ];
    for (name, code) in cases {
        let text = format!(
            "struct Box {{ value: i64 }}
            global g: i64
            export func @set(v: i64) {{\n setglobal g, v\n return\n }}
            func @main(i: i64, v: i64) {{\n {code}\n return\n }}"
        );
        for level in [Level::O1, Level::O3] {
            let mut rules = RuleSet::shipped();
            rules.disable(name).unwrap();
            let total =
                |optimizer: Optimizer| accesses(level, &text, optimizer).iter().sum::<u64>();
            let (all, fewer) = (total(Optimizer::new()), total(Optimizer::new().rules(rules)));
            assert!(all < fewer, "{name} at {level}: {all} accesses with it, {fewer} without");
        }
    }
}

#[test]
fn a_load_past_two_stores_is_not_given_an_equal_that_may_be_undefined() {
    // `m` equals `w` only if `u` is defined.
    let text = "struct Box { value: i64 }
        noinline func @f(n: i64, a: i64, u: i64, c: bool, p: ref Box, q: ref Box) {
        entry:
          t = xor u, a
          s = xor t, n
          m = xor s, u
          branch c, show, go
        show:
          print m, s, t
          jump go
        go:
          w = xor a, n
          setfield p, Box.value, m
          setfield q, Box.value, w
          x = getfield p, Box.value
          print x
          return
        }
        func @main(a: i64) {
          p = new Box(1)
          call @f(1, a, undef, false, p, p)
          return
        }";
    let optimizer = with(RuleSet::shipped(), &format!("{EITHER} ~> ?v"));
    let (module, report) =
        optimized_at(Level::O3, text, optimizer.passes([Pass::Phis, Pass::Saturate]));
    assert!(report.stats.saturation["extra"].applied > 0);
    assert_eq!(run(&module, &[2]).output, "3\n");
}
