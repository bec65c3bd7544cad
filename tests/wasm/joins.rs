//! Objects that meet constants, casts after joins, default vectors and exceptions that stay in one
//! function. Each module is checked by its optimized text, and on an engine before and after.

use eggress::Level;
use eggress::formats::wasm::{self, Rewrite};
use libtest_mimic::Trial;
use serde_json::json;

use crate::engine::{self, hex};
use crate::{NODE, assemble, optimize, read, trial};

const PRELUDE: &str = r#"
    (type $number (sub (struct (field i32))))
    (type $small (sub $number (struct (field i32))))
    (type $large (sub $number (struct (field i32) (field i32))))
    (type $other (struct (field f32)))
    (type $cache (array (ref $number)))
    (type $mixed (struct (field (mut i32)) (field (mut v128)) (field (mut anyref))))
    (type $vectors (array (mut v128)))
    (tag $stop (param (ref $number))) (tag $halt (param (ref $number)))
    (global $one (ref eq) (struct.new $number (i32.const 1)))
    (global $cache (ref $cache) (array.new_fixed $cache 2 (struct.new $number (i32.const 0)) (struct.new $number (i32.const 1))))
    (global $s (export "s") (mut (ref $small)) (struct.new $small (i32.const 3)))
    (global $l (export "l") (mut (ref $large)) (struct.new $large (i32.const 4) (i32.const 0)))
    (global $o (export "o") (mut (ref $other)) (struct.new $other (f32.const 0)))
    (global $kept (export "kept") (mut anyref) (ref.null none))
    (table $t (export "t") 1 funcref) (elem (i32.const 0) $risky)
    (func $risky (param i32) (if (local.get 0) (then (throw $stop (global.get $s)))))
    (func $raise (param i32) (throw $stop (struct.new $number (local.get 0))))
    (func $of (param i32) (result (ref $number))
      (if (i32.lt_u (local.get 0) (i32.const 2)) (then (return (array.get $cache (global.get $cache) (local.get 0)))))
      (struct.new $number (local.get 0)))"#;

/// A name, the body of `$f`, and how often some words are left in it.
type Case = (&'static str, &'static str, &'static [(&'static str, usize)]);

const CASES: &[Case] = &[
    (
        "a_sum_starts_as_a_constant",
        "(local.set $x (global.get $one))
         (loop $next
           (if (i32.rem_u (local.get $n) (i32.const 3)) (then (local.set $x (struct.new $number
             (i32.add (local.get $n) (struct.get $number 0 (ref.cast (ref $number) (local.get $x))))))))
           (br_if $next (i32.gt_s (local.tee $n (i32.sub (local.get $n) (i32.const 1))) (i32.const 0))))
         (struct.get $number 0 (ref.cast (ref $number) (local.get $x)))",
        &[("struct.new", 0), ("ref.cast", 0)],
    ),
    (
        "a_cached_box_escapes_after_its_loop",
        "(local.set $y (call $of (i32.const 0)))
         (loop $next
           (local.set $y (call $of (i32.add (struct.get $number 0 (local.get $y)) (local.get $n))))
           (br_if $next (i32.gt_s (local.tee $n (i32.sub (local.get $n) (i32.const 1))) (i32.const 0))))
         (global.set $kept (local.get $y))
         (i32.add (struct.get $number 0 (local.get $y))
           (ref.eq (local.get $y) (array.get $cache (global.get $cache) (i32.const 1))))",
        &[("struct.new", 1), ("call", 0)],
    ),
    (
        "a_cast_of_a_new_object_still_fails",
        "(local.set $x (global.get $s))
         (loop $next
           (if (i32.eq (local.get $n) (i32.const 3)) (then (local.set $x (struct.new $other (f32.const 1)))))
           (br_if $next (i32.gt_s (local.tee $n (i32.sub (local.get $n) (i32.const 1))) (i32.const 0))))
         (struct.get $number 0 (ref.cast (ref $number) (local.get $x)))",
        &[("struct.new", 0), ("unreachable", 1)],
    ),
    (
        "a_merge_makes_a_cast_sure",
        "(local.set $x (global.get $s))
         (loop $next
           (if (i32.eq (local.get $n) (i32.const 2)) (then (local.set $x (global.get $l))))
           (br_if $next (i32.gt_s (local.tee $n (i32.sub (local.get $n) (i32.const 1))) (i32.const 0))))
         (struct.get $number 0 (ref.cast (ref null $number) (local.get $x)))",
        &[("ref.cast", 0)],
    ),
    (
        "one_edge_brings_another_type",
        "(local.set $x (global.get $s))
         (loop $next
           (if (i32.eq (local.get $n) (i32.const 2)) (then (local.set $x (global.get $o))))
           (br_if $next (i32.gt_s (local.tee $n (i32.sub (local.get $n) (i32.const 1))) (i32.const 0))))
         (struct.get $number 0 (ref.cast (ref null $number) (local.get $x)))",
        &[("ref.cast", 1)],
    ),
    (
        "a_default_struct_has_a_vector",
        "(local.set $m (struct.new_default $mixed))
         (if (local.get $n) (then (struct.set $mixed 1 (local.get $m) (i32x4.splat (local.get $n)))))
         (i32.add (i32x4.extract_lane 3 (struct.get $mixed 1 (local.get $m)))
           (i32.add (struct.get $mixed 0 (local.get $m)) (ref.is_null (struct.get $mixed 2 (local.get $m)))))",
        &[("struct.", 0)],
    ),
    (
        "a_default_array_has_vectors",
        "(i32x4.extract_lane 0 (array.get $vectors (array.new_default $vectors (i32.const 2)) (i32.const 1)))",
        &[("array.", 0)],
    ),
    (
        "a_default_array_has_a_variable_length",
        "(array.len (array.new_default $vectors (local.get $n)))",
        &[("array.new_default", 1)],
    ),
    (
        "a_throw_passes_another_tag",
        "(struct.get $number 0 (block $mine (result (ref $number))
           (drop (block $wrong (result (ref $number))
             (try_table (catch $halt $wrong) (catch $stop $mine)
               (if (local.get $n) (then (throw $stop (struct.new $number (local.get $n))))))
             (return (i32.const -1))))
           (return (i32.const -2))))",
        &[("throw", 0), ("struct.new", 0)],
    ),
    (
        "an_inlined_throw_is_caught",
        "(struct.get $number 0 (block $mine (result (ref $number))
           (try_table (catch $stop $mine) (call $raise (local.get $n))) (unreachable)))",
        &[("throw", 0), ("struct.new", 0)],
    ),
    (
        "the_first_clause_that_fits_wins",
        "(block $all (drop (block $mine (result (ref $number))
           (try_table (catch $stop $mine) (try_table (catch_all $all) (throw $stop (global.get $s))))
           (unreachable))) (return (i32.const 1)))
         (i32.const 2)",
        &[("throw", 0)],
    ),
    (
        "a_throw_of_another_tag_leaves",
        "(struct.get $number 0 (block $wrong (result (ref $number))
           (try_table (catch $halt $wrong) (throw $stop (struct.new $number (local.get $n)))) (unreachable)))",
        &[("throw", 1)],
    ),
    (
        "a_legacy_clause_catches_a_throw",
        "try (result i32) (throw $stop (struct.new $number (local.get $n)))
         catch $halt drop i32.const -1 catch $stop struct.get $number 0 end",
        &[("throw", 0), ("struct.new", 0)],
    ),
    (
        "a_legacy_clause_rethrows",
        "try (throw $stop (global.get $s)) catch $stop drop (if (local.get $n) (then rethrow 1)) end i32.const 7",
        &[("throw $stop", 1)],
    ),
    (
        "an_unused_exception_goes",
        "(drop (block $caught (result exnref)
           (try_table (catch_all_ref $caught) (call_indirect (param i32) (local.get $n) (i32.const 0)))
           (return (i32.const 1))))
         (i32.const 2)",
        &[("catch_all_ref", 0), ("catch_all", 1)],
    ),
    (
        "an_exception_that_is_thrown_again_stays",
        "(throw_ref (block $caught (result exnref)
           (try_table (catch_all_ref $caught) (if (local.get $n) (then (throw $stop (global.get $s)))))
           (return (i32.const 1))))",
        &[("catch_all_ref", 1), ("throw $stop", 1)],
    ),
];

pub fn trials() -> Vec<Trial> {
    let mut all =
        vec![trial("wasm::joins::imported_tags_may_be_one", &[], imported_tags_may_be_one)];
    for &(name, body, counts) in CASES {
        all.push(trial(format!("wasm::joins::{name}::text"), &[], move || {
            has_words(&module("", body), counts)
        }));
        all.push(trial(format!("wasm::joins::{name}::runs"), &[NODE], move || {
            behaves_the_same(&module("", body))
        }));
    }
    all
}

fn module(imports: &str, body: &str) -> Vec<u8> {
    assemble(&format!(
        "{imports} {PRELUDE} (func $f (export \"f\") (param $n i32) (result i32)
           (local $x anyref) (local $y (ref $number)) (local $m (ref $mixed)) {body})"
    ))
}

fn optimized(binary: &[u8]) -> Vec<u8> {
    optimize(read(binary), Level::O2, Rewrite::All).bytes
}

fn has_words(binary: &[u8], counts: &[(&str, usize)]) {
    let text = wasm::print(&optimized(binary)).unwrap();
    let (_, code) = text.split_once("\n  (func $f ").unwrap();
    let code = code.split("\n  (").next().unwrap();
    for &(word, count) in counts {
        assert_eq!(code.matches(word).count(), count, "`{word}` in {code}");
    }
}

fn behaves_the_same(binary: &[u8]) {
    let call = |n: u32| json!({ "name": "f", "args": [{ "type": "i32", "bits": n.to_string() }] });
    let calls = [0, 1, 2, 3, 10].map(call);
    let job = |binary: &[u8]| json!({ "binary": hex(binary), "calls": calls });
    let seen = engine::run("observe", json!([job(binary), job(&optimized(binary))]));
    assert!(seen[0][0].as_str().unwrap().starts_with("\"f\""), "{seen}");
    assert_eq!(seen[0], seen[1]);
}

fn imported_tags_may_be_one() {
    let imports = r#"(import "m" "a" (tag $a)) (import "m" "b" (tag $b))"#;
    let catching = |first: &str| {
        let body = format!(
            "(block $own (block $first (try_table (catch {first} $first) (catch $a $own) (throw $a)))
               (return (i32.const 1)))
             (i32.const 2)"
        );
        module(&format!("{imports} (tag $c)"), &body)
    };
    has_words(&catching("$b"), &[("throw", 1)]);
    has_words(&catching("$c"), &[("throw", 0)]);
}
