//! Programs that code generators emit, in which many things are live across many edges. Handled
//! naively, each takes quadratic time or gives quadratic code.

use eggress::formats::Format;

/// A family of programs, of a size in proportion to their *width*.
#[derive(Clone, Copy)]
pub struct Wide {
    pub name: &'static str,
    pub format: Format,
    pub text: fn(usize) -> String,
}

macro_rules! families {
    ($format:expr; $($text:ident),* $(,)?) => {
        &[$(Wide { name: stringify!($text), format: $format, text: $text }),*]
    };
}

/// Each has a `@main` that takes a seed and prints.
pub const EIR: &[Wide] = families![Format::Eir;
    state_machine, shared_handler, shared_cleanup, updated_in_turn, boxes_updated_in_turn,
    boxes_escaping_together, list_returned_early, yields_in_a_row, optional_yields, loop_nest,
    short_lives_in_a_loop, short_lives_across_yields,
];

/// Each exports a `run` that takes nothing, and gives another number each time.
pub const WAT: &[Wide] = families![Format::Wat;
    wasm_state_machine, wasm_updated_in_turn, wasm_shared_handler, wasm_boxes_under_try,
    wasm_long_table, wasm_tries_of_one_tag, wasm_tries_of_many_tags, wasm_tries_in_clauses,
];

/// `template` for each of `places`, with that for `#`, the one after it for `+`, and for `~` one
/// that is far from it.
fn spell(places: impl Iterator<Item = usize>, width: usize, template: &str) -> String {
    let one = |at: usize| {
        let [own, next, far] = [at, at + 1, (5 * at + 3) % width].map(|it| it.to_string());
        template.replace('#', &own).replace('+', &next).replace('~', &far)
    };
    places.map(one).collect()
}

fn each(width: usize, template: &str) -> String {
    spell(0..width, width, template)
}

fn backwards(width: usize, template: &str) -> String {
    spell((0..width).rev(), width, template)
}

/// `code` after the declarations that all share. In it, `;` separates lines.
fn eir(code: &[&str]) -> String {
    let shared = "
        struct Box { value: i64 }; struct Link { value: i64, rest: ref Link }
        global seed: i64; global kept: ref Box
        noinline func @roll(sides: i64) -> i64 {
          x = getglobal seed; x = mul x, 6364136223846793005; x = add x, 1442695040888963407
          setglobal seed, x; x = shr x, 33; x = and x, 1073741823; x = rem x, sides; return x
        }
        noinline func @risk(sides: i64) -> i64 {
          entry:; x = call @roll(sides); fails = eq x, 0; branch fails, raise, fine
          raise:; error = new Box(sides); throw error
          fine:; return x
        }
        noinline func @show() {
          box = getglobal kept; x = getfield box, Box.value; print x; return
        }
    ";
    [shared, &code.concat()].concat().replace(';', "\n")
}

const MAIN: &str = "export func @main(start: i64) {; entry:; setglobal seed, start;";
const END: &str = "return; };";
const DRAIN: &str = "steps = call @steps(); jump next; next:; more, x = resume steps; print x;
    branch more, next, done; done:;";

/// One in three times, does `action`.
fn sometimes(width: usize, action: &str) -> String {
    let test = "x = call @roll(3); t = eq x, 0; branch t, do#, after#; do#:";
    each(width, &format!("{test}; {action}; jump after#; after#:;"))
}

/// Does `action`, and then goes to `exit` about once in the whole run.
fn until_exit(width: usize, action: &str, exit: &str) -> String {
    each(
        width,
        &format!("x = call @roll({width}); {action}; t = eq x, 0; branch t, {exit}, on#; on#:;"),
    )
}

fn state_machine(width: usize) -> String {
    eir(&[
        MAIN,
        &each(width, "v# = const i64 #;"),
        &format!("jump top; top:; state = call @roll({}); switch state, ", width + 1),
        &each(width, "case#, "),
        "done;",
        &each(width, "case#:; v# = add v~, state; print v#; jump top;"),
        "done:;",
        END,
    ])
}

fn shared_handler(width: usize) -> String {
    eir(&[
        MAIN,
        &each(width, "v# = const i64 0;"),
        &each(width, &format!("v# = call @risk({width}) catch failed;")),
        "return; failed:;",
        &each(width, "print v#;"),
        END,
    ])
}

fn shared_cleanup(width: usize) -> String {
    eir(&[
        MAIN,
        &each(width, "v# = const i64 +;"),
        &until_exit(width, "v# = mul x, start", "cleanup"),
        "jump cleanup; cleanup:;",
        &each(width, "print v#;"),
        END,
    ])
}

fn updated_in_turn(width: usize) -> String {
    eir(&[
        MAIN,
        &each(width, "v# = call @roll(100);"),
        &sometimes(width, "v# = add v#, v~"),
        &each(width, "print v#;"),
        END,
    ])
}

fn boxes_updated_in_turn(width: usize) -> String {
    eir(&[
        MAIN,
        &each(width, "box# = new Box(#);"),
        &sometimes(width, "setfield box#, Box.value, start"),
        &each(width, "x = getfield box#, Box.value; print x;"),
        END,
    ])
}

fn boxes_escaping_together(width: usize) -> String {
    eir(&[
        MAIN,
        &each(width, "box# = new Box(#);"),
        &until_exit(width, "setfield box#, Box.value, x", "publish"),
        "return; publish:;",
        &each(width, "setglobal kept, box#; call @show();"),
        END,
    ])
}

fn list_returned_early(width: usize) -> String {
    eir(&[
        "export noinline func @build() -> ref Link {; entry:; list0 = null Link;",
        &until_exit(width, "list+ = new Link(x, list#)", "exit#"),
        &format!("return list{width};"),
        &each(width, "exit#:; return list+;"),
        "};",
        MAIN,
        "list = call @build(); jump next; next:; x = getfield list, Link.value; print x;
         list = getfield list, Link.rest; t = ptr_eq list, null; branch t, done, next; done:;",
        END,
    ])
}

fn yields_in_a_row(width: usize) -> String {
    eir(&[
        "noinline generator @steps() yields i64 {;",
        &each(width, "v# = call @roll(100);"),
        &each(width, "yield v~;"),
        &each(width, "print v#;"),
        END,
        MAIN,
        DRAIN,
        END,
    ])
}

fn optional_yields(width: usize) -> String {
    eir(&[
        "noinline generator @steps() yields i64 {; entry:;",
        &each(width, "v# = call @roll(100);"),
        &twice(&sometimes(width, "yield v#; v# = add v#, v~")),
        END,
        MAIN,
        DRAIN,
        END,
    ])
}

/// The innermost loop assigns all the variables, so each needs a phi at every level.
fn loop_nest(width: usize) -> String {
    eir(&[
        MAIN,
        &each(width, "v# = const i64 #;"),
        &each(width, "jump level#; level#:;"),
        &each(width, "v# = add v#, v~;"),
        &backwards(
            width,
            &format!("x = call @roll({width}); t = eq x, 0; branch t, level#, left#; left#:;"),
        ),
        &each(width, "print v#;"),
        END,
    ])
}

/// `code` in a loop that runs twice.
fn twice(code: &str) -> String {
    format!(
        "rounds = const i64 2; jump top; top:; {code}
         rounds = sub rounds, 1; t = lt 0, rounds; branch t, top, done; done:;"
    )
}

/// Each variable lives across one join, before which `action` may be done.
fn short_lives(width: usize, action: &str) -> String {
    let test = "v# = call @roll(3); t = eq v#, 0; branch t, do#, after#; do#:";
    each(width, &format!("{test}; {action}; jump after#; after#:; print v#;"))
}

/// Any step can be the first, so the assignments of a variable meet at every one.
fn short_lives_in_a_loop(width: usize) -> String {
    let entries = each(width, "do#, ");
    let start = format!("x = call @roll({}); switch x, {entries} first; first:;", 2 * width);
    let steps = start + &short_lives(width, "v# = call @roll(100)");
    eir(&[MAIN, &twice(&steps), END])
}

/// The same, once the generator is lowered.
fn short_lives_across_yields(width: usize) -> String {
    let start = "noinline generator @steps() yields i64 {; entry:;";
    eir(&[start, &twice(&short_lives(width, "yield #")), END, MAIN, DRAIN, END])
}

/// A function of `width` locals of type `local`, with `code` and an allocation that can go.
fn wat(width: usize, local: &str, code: &[&str]) -> String {
    let shared = r#"
        (type $box (struct (field (mut i32))))
        (global $log (mut i32) (i32.const 1))
        (global $seed (mut i32) (i32.const 1))
        (global $kept (mut (ref null $box)) (ref.null none))
        (func $note (param i32)
          (global.set $log (i32.add (i32.mul (global.get $log) (i32.const 1664525)) (local.get 0))))
        (func $roll (param i32) (result i32)
          (global.set $seed (i32.add (i32.mul (global.get $seed) (i32.const 69069)) (i32.const 1)))
          (call $note (global.get $seed))
          (i32.rem_u (i32.shr_u (global.get $seed) (i32.const 8)) (local.get 0)))
        (func $risk (result i32)
          (if (i32.eqz (call $roll (i32.const WIDTH))) (then (throw $tag0 (global.get $log))))
          (global.get $log))
        (func $show (call $note (struct.get $box 0 (global.get $kept))))"#;
    let parts = [
        "(module",
        &each(width, "(tag $tag# (param i32))"),
        shared,
        r#"(func (export "run") (result i32) (local $first (ref $box))"#,
        &each(width, &format!("(local $v# {local})")),
        "(local.set $first (struct.new $box (global.get $log)))",
        &code.join("\n"),
        "(i32.xor (global.get $log) (struct.get $box 0 (local.get $first)))))",
    ];
    parts.join("\n").replace("WIDTH", &width.to_string())
}

const NOTE: &str = "(call $note (local.get $v#))";

fn wasm_state_machine(width: usize) -> String {
    wat(
        width,
        "i32",
        &[
            "loop $top block $done",
            &backwards(width, "block $case# "),
            "(br_table $done",
            &each(width, "$case# "),
            "(call $roll (i32.const WIDTH)))",
            &each(
                width,
                "end (local.set $v# (i32.add (local.get $v~) (global.get $log))) (call $note (local.get $v#)) br $top ",
            ),
            "end end",
        ],
    )
}

fn wasm_updated_in_turn(width: usize) -> String {
    wat(
        width,
        "i32",
        &[
            &each(width, "(local.set $v# (call $roll (i32.const 100)))"),
            &each(
                width,
                "(if (call $roll (i32.const 2)) (then (local.set $v# (global.get $log))))",
            ),
            &each(width, NOTE),
        ],
    )
}

fn wasm_shared_handler(width: usize) -> String {
    wat(
        width,
        "i32",
        &[
            "block $done block $failed try_table (catch_all $failed)",
            &each(width, "(local.set $v# (call $risk))"),
            "end br $done end",
            &each(width, NOTE),
            "end",
        ],
    )
}

fn wasm_boxes_under_try(width: usize) -> String {
    wat(
        width,
        "(ref null $box)",
        &[
            &each(width, "(local.set $v# (struct.new $box (i32.const #)))"),
            "try",
            &each(width, "(struct.set $box 0 (local.get $v#) (call $risk))"),
            "catch_all",
            &each(width, "(global.set $kept (local.get $v#)) call $show "),
            "end",
        ],
    )
}

/// Many entries of one table lead to a join at which many locals differ.
fn wasm_long_table(width: usize) -> String {
    wat(
        width,
        "i32",
        &[
            "block $far block $near (br_if $near (call $roll (i32.const 2))) (br_if $far (call $roll (i32.const 2)))",
            &each(width, "(local.set $v# (call $roll (i32.const 100)))"),
            "(br_table",
            &each(width, "$near $far $far "),
            "(call $roll (i32.const WIDTH))) end (call $note (i32.const 7)) end",
            &each(width, NOTE),
        ],
    )
}

fn nested_tries(width: usize, tag: &str) -> String {
    let open = format!("block $done# block $caught# (result i32) try_table (catch {tag} $caught#)");
    wat(
        width,
        "i32",
        &[
            &each(width, &format!("{open} (call $note (call $risk))")),
            &backwards(width, "end br $done# end (i32.const #) i32.add call $note end "),
        ],
    )
}

fn wasm_tries_of_one_tag(width: usize) -> String {
    nested_tries(width, "$tag0")
}

fn wasm_tries_of_many_tags(width: usize) -> String {
    nested_tries(width, "$tag#")
}

/// Each `try` is in the clause of the one before, so all their exceptions are held at once.
fn wasm_tries_in_clauses(width: usize) -> String {
    wat(
        width,
        "i32",
        &[
            "try",
            &each(
                width,
                "try (if (call $roll (i32.const WIDTH)) (then (throw $tag0 (i32.const #)))) catch_all ",
            ),
            &each(width, "(if (i32.eqz (call $roll (i32.const WIDTH))) (then rethrow 1)) end "),
            "catch $tag0 call $note end",
        ],
    )
}
