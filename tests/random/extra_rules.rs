//! True rules that eggress does not ship: they span two stores, or look through what can trap.

use eggress::rules::RuleSet;

/// Each name with its two sides, its guard, and whether it can also be read backwards.
const RULES: &[(&str, &str, &str, &str, bool)] = &[
    ("either", "(getfield (setfield (setfield _ ?p ?f ?v) _ _ ?v) ?p ?f)", "?v", "", false),
    ("store-back", "(setfield ?h ?p ?f (getfield ?h ?p ?f))", "?h", "", false),
    (
        "store-again",
        "(setfield (setfield (setfield ?h ?p ?f ?v) ?q ?g ?v) ?p ?f ?v)",
        "(setfield (setfield ?h ?p ?f ?v) ?q ?g ?v)",
        "",
        true,
    ),
    (
        "exchange",
        "(setfield (setfield ?h ?p ?f ?v) ?q ?g ?w)",
        "(setfield (setfield ?h ?q ?g ?w) ?p ?f ?v)",
        "if distinct(?f, ?g)",
        true,
    ),
    ("checked-step", "(lt (add_ovf ?x ?c:const) ?x)", "{?c < 0}", "", false),
    ("checked-index", "(lt_u (check_index ?i ?n) ?n)", "true", "", false),
    ("checked-difference", "(eq (sub_ovf ?x ?y) ?x)", "(eq ?y 0)", "", false),
    ("checked-bound", "(lt (add_ovf ?x ?y) ?z)", "(lt (add ?x ?y) ?z)", "", false),
    ("checked-sum", "(add (add_ovf ?x ?y) ?z)", "(add (add ?x ?y) ?z)", "", false),
    ("checked-negation", "(sub_ovf ?x 1)", "(add_ovf ?x -1)", "", true),
];

/// Those whose left side has two stores, or a store and a load.
pub const ON_MEMORY: &[&str] = &["either", "store-back", "store-again", "exchange"];
pub const ON_TRAPS: &[&str] =
    &["checked-step", "checked-index", "checked-difference", "checked-bound", "checked-sum"];

/// The rules as a file. One that cannot be read backwards has `~>` in place of `<=>`.
pub fn text(arrow: &str) -> String {
    let line = |&(name, left, right, guard, is_reversible): &(&str, &str, &str, &str, bool)| {
        let arrow = if arrow == "<=>" && !is_reversible { "~>" } else { arrow };
        format!("rule {name}: {left} {arrow} {right} {guard}\n")
    };
    RULES.iter().map(line).collect()
}

pub fn add(rules: &mut RuleSet, arrow: &str) {
    rules.add_text("extra.rules", &text(arrow)).unwrap_or_else(|error| panic!("{error}"));
}
