//! The rules about WebAssembly's own operators, and a user's rules on a WebAssembly module.

use eggress::formats::wasm::{self, Rewrite};
use eggress::rules::RuleSet;
use eggress::{Level, Optimizer};
use fastrand::Rng;
use libtest_mimic::Trial;
use serde_json::json;

use crate::engine::{self, hex};
use crate::modules::improve;
use crate::{NODE, assemble, optimize, read, seeds, trials};

pub fn trials() -> Vec<Trial> {
    let mut all = trials![&[];
        round_trips_and_short_arrays_go,
        an_integer_is_not_tagged_for_a_small_callee,
        shared_memory_is_read_again,
        functions_are_known_by_import_export_or_name,
        a_declaration_that_does_not_fit_is_refused,
    ];
    all.extend(trials![&[NODE]; random_uses_behave_the_same]);
    all
}

fn round_trips_and_short_arrays_go() {
    let module = assemble(
        r#"(type $a (array (mut i32))) (memory 1)
        (func (export "i31") (param i32) (result i32) (i31.get_s (ref.i31 (local.get 0))))
        (func (export "i31c") (result i32) (i31.get_s (ref.i31 (i32.const 5))))
        (func (export "len") (param i32) (result i32) (array.len (array.new $a (local.get 0) (i32.const 4))))
        (func (export "copy") (param i32) (result i32) (local $s (ref $a)) (local $d (ref $a))
          (local.set $s (array.new_fixed $a 2 (local.get 0) (i32.const 1)))
          (local.set $d (array.new_default $a (i32.const 2)))
          (array.copy $a $a (local.get $d) (i32.const 0) (local.get $s) (i32.const 0) (i32.const 2))
          (array.get $a (local.get $d) (i32.const 0)))
        (func (export "fill") (param i32) (result i32) (local $d (ref $a))
          (local.set $d (array.new_default $a (i32.const 3)))
          (array.fill $a (local.get $d) (i32.const 1) (local.get 0) (i32.const 2))
          (array.get $a (local.get $d) (i32.const 2)))
        (func (export "ext") (param anyref) (result anyref) (any.convert_extern (extern.convert_any (local.get 0))))
        (func (export "mem") (param i32 i32) (result i32) (i32.store (local.get 0) (local.get 1)) (i32.load (local.get 0)))"#,
    );
    let text = wasm::print(&optimize(read(&module), Level::O2, Rewrite::All).bytes).unwrap();
    for gone in ["i31.get", "array.new", "array.copy", "array.fill", "convert_", "i32.load"] {
        assert!(!text.contains(gone), "{gone}\n{text}");
    }
}

fn an_integer_is_not_tagged_for_a_small_callee() {
    let (_, text) = improve(
        r#"(func $succ (param $x (ref eq)) (result (ref eq))
          (ref.i31 (i32.add (i31.get_s (ref.cast (ref i31) (local.get $x))) (i32.const 1))))
        (func (export "run") (param $n i32) (result i32)
          (loop $again
            (local.set $n (i31.get_s (ref.cast (ref i31) (call $succ (ref.i31 (local.get $n))))))
            (br_if $again (i32.lt_s (local.get $n) (i32.const 9))))
          (local.get $n))"#,
    );
    assert!(!text.contains("i31"), "{text}");
}

fn shared_memory_is_read_again() {
    let module = assemble(
        r#"(memory 1 1 shared)
        (func (export "f") (param i32) (result i32) (i32.store (local.get 0) (i32.const 1)) (i32.load (local.get 0)))"#,
    );
    let text = wasm::print(&optimize(read(&module), Level::O2, Rewrite::All).bytes).unwrap();
    assert!(text.contains("i32.load"), "{text}");
}

fn with_rules(text: &str, rules: &str) -> Result<String, String> {
    let (mut module, mut set) = (read(&assemble(text)), RuleSet::shipped());
    set.add_text("test.rules", rules).unwrap();
    let optimizer = Optimizer::new().rules(set).verify_each(true);
    optimizer.optimize(&mut module).map_err(|error| error.to_string())?;
    Ok(wasm::print(&wasm::write(&module, Rewrite::Improved).unwrap().bytes).unwrap())
}

/// Its type has no name, and its import none but that of the import.
const TEXTS: &str = r#"(type (array (mut i8)))
    (import "text" "concat" (func (param (ref 0) (ref 0)) (result (ref 0))))
    (func $twice (export "double") (param (ref 0)) (result (ref 0)) (call 0 (local.get 0) (local.get 0)))
    (func (export "f") (param (ref 0)) (result i32) (array.len (call $twice (local.get 0))))"#;

fn functions_are_known_by_import_export_or_name() {
    let calls = |rules: &str| with_rules(TEXTS, rules).unwrap().matches("call ").count();
    assert_eq!(calls(""), 2);
    for name in ["concat", "text.concat"] {
        let rules = format!(
            "array Text [u8]\nextern func @{name}(ref Text, ref Text) -> ref Text effects reads, allocates
             rule r: (length (@{name} ?a ?b)) => (add (length ?a) (length ?b))"
        );
        assert_eq!(calls(&rules), 1, "{name}");
    }
    for name in ["twice", "double"] {
        let rules = format!(
            "abstract Text\nextern func @{name}(ref Text) -> ref Text effects reads, allocates
             rule r: (length (@{name} ?a)) => (mul (length ?a) 2)"
        );
        assert_eq!(calls(&rules), 1, "{name}");
    }
}

fn a_declaration_that_does_not_fit_is_refused() {
    let rules = "array Text [i64]\nextern func @concat(ref Text, ref Text) -> ref Text";
    assert!(with_rules(TEXTS, rules).unwrap_err().contains("array t0 [u8 as i32]"));
    let account = "(type $Account (struct (field $size i64) (field $balance i64)))";
    assert!(with_rules(account, "struct Account { size: i64, balance: i64 }").is_ok());
    let error = with_rules(account, "struct Account { balance: i64, size: i64 }").unwrap_err();
    assert!(error.contains("struct Account { size: i64, balance: i64 }"), "{error}");
    let twice = r#"(import "a" "f" (func)) (import "b" "f" (func))"#;
    assert!(with_rules(twice, "extern func @f()").unwrap_err().contains("could mean 2"));
    assert!(with_rules(twice, "extern func @b.f()").is_ok());
}

/// `$log` is a hash of all that was seen. `$kept` is a real array, and the others can be virtual.
const PRELUDE: &str = r#"(type $a (array (mut i16))) (type $box (struct (field (mut i32))))
    (memory 1)
    (global $log (export "log") (mut i32) (i32.const 1))
    (global $kept (mut (ref $a)) (array.new $a (i32.const 3) (i32.const 5)))
    (func $note (param i32)
      (global.set $log (i32.add (i32.mul (global.get $log) (i32.const 1664525)) (local.get 0))))
    (func $scribble (param i32) (i32.store8 (i32.and (local.get 0) (i32.const 7)) (global.get $log)))
    (func (export "run") (result i32)
      (local $x i32) (local $y i32) (local $turns i32) (local $p (ref $a)) (local $q (ref $a))
      (call $note (array.get_u $a (global.get $kept) (i32.const 1)))
      (local.set $x (global.get $log))
      (local.set $y (i32.and (i32.shr_u (global.get $log) (i32.const 9)) (i32.const 7)))
      (local.set $p (array.new_default $a (i32.const 4)))
      (local.set $q (array.new_fixed $a 4 (local.get $x) (i32.const 1) (local.get $y) (i32.const 70000)))"#;

/// `A` is an array, `N` a small number, `I` one that may be a variable, `X` any, and `S` a statement.
const STATEMENTS: &[&str] = &[
    "(array.copy $a $a A N A I N)",
    "(array.copy $a $a A N A N N)",
    "(array.fill $a A N X N)",
    "(array.set $a A N X)",
    "(call $note (array.get_s $a A N))",
    "(local.set $p (array.new $a X (i32.add N (i32.const 3))))",
    "(call $note (array.len (array.new $a X I)))",
    "(local.set $x (i31.get_s (ref.i31 X)))",
    "(local.set $x (i31.get_u (ref.i31 (i31.get_s (ref.i31 X)))))",
    "(call $note (ref.eq (ref.i31 X) (ref.i31 (i32.const 0x80000001))))",
    "(call $note (struct.get $box 0 (ref.cast (ref $box) (any.convert_extern (extern.convert_any (struct.new $box X))))))",
    "(i32.store (local.get $y) X) S (call $note (i32.load (local.get $y)))",
    "(call $note (i32.load offset=1 I)) S (call $note (i32.load offset=1 I))",
    "(i32.store offset=1 I (i32.load offset=1 I))",
    "(i64.store I (i64.extend_i32_s X))",
    "(memory.fill I X N)",
    "(call $scribble X)",
    "(if (i32.and X (i32.const 64)) (then S S) (else S))",
    "(loop $again S S (br_if $again (i32.and (local.tee $turns (i32.add (local.get $turns) (i32.const 1))) (i32.const 1))))",
];

fn generate(seed: u64) -> Vec<u8> {
    let mut rng = Rng::with_seed(seed);
    let mut body = "S S S S S S".to_owned();
    for depth in 0..4 {
        // The last few hold other statements, and loops do not nest, or they might not end.
        let choices = &STATEMENTS[..[STATEMENTS.len(), STATEMENTS.len() - 1, 17, 11][depth]];
        let statement = |word: &str| match word.strip_prefix('S') {
            Some(rest) => choices[rng.usize(..choices.len())].to_owned() + rest,
            None => word.to_owned(),
        };
        body = body.split(' ').map(statement).collect::<Vec<_>>().join(" ");
    }
    let mut text = PRELUDE.to_owned();
    for letter in body.chars() {
        let small = format!("(i32.const {})", [0, 0, 1, 1, 1, 2, 2, 3][rng.usize(..8)]);
        let options = match letter {
            'A' => vec!["(local.get $p)", "(local.get $q)", "(local.get $q)", "(global.get $kept)"],
            'N' => vec![&*small],
            'I' => vec![&*small, &*small, "(local.get $y)"],
            'X' => vec!["(local.get $x)", "(global.get $log)", "(i32.const 1)", "(local.get $y)"],
            _ => {
                text.push(letter);
                continue;
            }
        };
        text += options[rng.usize(..options.len())];
    }
    let item = |at: u32| {
        let [p, q] =
            ["p", "q"].map(|it| format!("(array.get_u $a (local.get ${it}) (i32.const {at}))"));
        format!(
            "(call $note {p}) (call $note {q}) (call $note (i32.load offset={at} (i32.const 2)))"
        )
    };
    assemble(
        &(text
            + &(0..3).map(item).collect::<String>()
            + "(i32.xor (global.get $log) (local.get $x)))"),
    )
}

fn random_uses_behave_the_same() {
    let calls = vec![json!({ "name": "run", "args": [] }); 20];
    let pairs: Vec<[Vec<u8>; 2]> = seeds(150)
        .map(generate)
        .map(|original| [optimize(read(&original), Level::O2, Rewrite::All).bytes, original])
        .collect();
    for operator in ["array.copy", "array.fill", "i31.get", "convert_", "i32.load", "array.new "] {
        let count = |binary: &Vec<u8>| wasm::print(binary).unwrap().matches(operator).count();
        let fewer = pairs.iter().filter(|[after, before]| count(after) < count(before)).count();
        assert!(fewer * 10 >= pairs.len(), "only {fewer} lost a `{operator}`");
    }
    let jobs = pairs.iter().flatten().map(|it| json!({ "binary": hex(it), "calls": calls }));
    let seen: Vec<Vec<String>> =
        serde_json::from_value(engine::run("observe", jobs.collect())).unwrap();
    let finished = seen.iter().filter(|it| it[0].contains("gives")).count();
    assert!(finished * 2 >= seen.len(), "only {finished} runs end without a trap");
    for (seed, pair) in seeds(150).zip(seen.chunks(2)) {
        assert_eq!(pair[0], pair[1], "seed {seed}");
    }
}
