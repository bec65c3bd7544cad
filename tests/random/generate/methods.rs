//! Programs whose functions hand a few objects back and forth: as optional results, as receivers of
//! methods, and to paths that seldom run.
//!
//! Each function does only a few kinds of thing with them, so that a transformation across calls
//! often applies, and often just misses.

use std::fmt::Write;

use eggress::formats::eir;
use eggress::ir::Const;
use fastrand::Rng;

use super::Program;

const DECLARATIONS: &str = "
type Method = func(ref Item, i64) -> i64
struct Class { immutable method: nonnull Method }
struct Item { immutable class: ref Class, value: i64 }
struct Tag { key: i64 }
struct Note { number: i64 }
struct Shelf { item: ref Item, tag: ref Tag, old: ref Tag, note: nonnull Note, list: ref [i64], code: ref Method }
object $first: Class { method: @m0 }
object $second: Class { method: @m1 }
object $item: Item { class: $first, value: 3 }

noinline func @choose(p: ref Item, q: ref Item, x: i64) -> (ref Item, ref Item) {
entry:
  c = lt x, 4
  branch c, given, made
given:
  return p, q
made:
  a = new Item($first, x)
  b = new Item($first, 1)
  return a, b
}

noinline func @either(p: ref Item, x: i64) -> ref Item {
entry:
  c = lt x, 4
  branch c, given, made
given:
  return p
made:
  a = new Item($second, x)
  return a
}
";

const PARAMS: &str = "(d: i64, p: ref Item, q: ref Item, s: ref Shelf)";

type Statement = fn(&mut Writer);

/// What leaves an object private, and what does not.
const HARMLESS: &[Statement] = &[
    Writer::read,
    Writer::read,
    Writer::call,
    Writer::call,
    Writer::recurse,
    Writer::dispatch,
    Writer::leave_early,
    Writer::use_shelf,
    Writer::write_kept,
    Writer::check,
];
const HARMFUL: &[Statement] = &[
    Writer::write,
    Writer::compare,
    Writer::keep,
    Writer::keep,
    Writer::raise,
    Writer::merge,
    Writer::write_through_choice,
    Writer::lend,
];

struct Writer {
    rng: Rng,
    text: String,
    labels: usize,
    /// The functions before this one, which it may call.
    earlier: usize,
    is_main: bool,
    has_global: bool,
    /// Whether anything compares or writes a tag, and reads a note.
    watches_tags: bool,
    reads_notes: bool,
    /// What the current function may return.
    results: Vec<&'static str>,
}

/// The program numbered `seed`.
pub fn generate(seed: u64) -> Program {
    let mut rng = Rng::with_seed(seed);
    let (has_global, watches_tags, reads_notes) = (rng.bool(), rng.bool(), rng.bool());
    let text = DECLARATIONS.to_owned();
    let results = Vec::new();
    let mut w = Writer {
        rng,
        text,
        labels: 0,
        earlier: 0,
        is_main: false,
        has_global,
        watches_tags,
        reads_notes,
        results,
    };
    if has_global {
        let ty = w.one_of(&["Item", "Item", "any"]);
        w.put(&format!("global last: ref {ty}"));
    }
    w.method("m0");
    w.method("m1");
    w.checker();
    for _ in 0..w.rng.usize(1..4) {
        w.function();
    }
    w.main();
    let module = eir::parse(&w.text).unwrap_or_else(|faults| panic!("{faults}\n{}", w.text));
    let mut input = || vec![Const::I64(w.rng.i64(0..9)), Const::I64(w.rng.i64(0..9))];
    Program { module, inputs: (0..4).map(|_| input()).collect() }
}

impl Writer {
    fn put(&mut self, lines: &str) {
        writeln!(self.text, "{}", lines.replace("; ", "\n")).unwrap();
    }

    fn one_of<T: Copy>(&mut self, choices: &[T]) -> T {
        choices[self.rng.usize(..choices.len())]
    }

    fn label(&mut self) -> String {
        self.labels += 1;
        format!("l{}", self.labels)
    }

    /// Runs what `write` puts if `c` is true.
    fn when(&mut self, write: impl FnOnce(&mut Self)) {
        let (yes, after) = (self.label(), self.label());
        self.put(&format!("branch c, {yes}, {after}; {yes}:"));
        write(self);
        self.put(&format!("jump {after}; {after}:"));
    }

    fn seldom(&mut self, write: impl FnOnce(&mut Self)) {
        let (mask, wanted) = (self.one_of(&[1, 3, 3, 7]), self.rng.u32(..2));
        self.put(&format!("t = and x, {mask}; c = eq t, {wanted}"));
        self.when(write);
    }

    /// Ends the block with `ending`. What follows cannot be reached.
    fn end(&mut self, ending: &str) {
        let dead = self.label();
        self.put(&format!("{ending}; {dead}:"));
    }

    fn item(&mut self) -> &'static str {
        self.one_of(&["p", "p", "q"])
    }

    fn make(&mut self, variable: &str) {
        let class = self.one_of(&["$first", "$second"]);
        self.put(&format!("{variable} = new Item({class}, x)"));
    }

    fn method(&mut self, name: &str) {
        self.put(&format!(
            "func @{name}(p: ref Item, x: i64) -> i64 as Method {{; entry:; q = same_as p"
        ));
        self.read();
        match self.rng.u32(..8) {
            0 => self.write(),
            1 => self.raise(),
            2 if self.has_global => self.seldom(|w| w.put("setglobal last, p")),
            _ => {}
        }
        self.put("return x; }");
    }

    /// A function that may be inlined, and is short but for a path that hardly ever runs.
    fn checker(&mut self) {
        self.put(&format!("func @check{PARAMS} -> ref Item {{; entry:; x = same_as d"));
        self.results = vec!["null", self.one_of(&["new", "null", "q"])];
        self.read();
        self.labour();
        self.put("print x; return null; }");
    }

    fn check(&mut self) {
        self.make("r");
        let other = self.item();
        self.put(&format!(
            "u = call @check(x, r, {other}, s); t = getfield r, Item.value; print t"
        ));
    }

    fn function(&mut self) {
        let modifier = self.one_of(&["noinline ", "noinline ", ""]);
        self.put(&format!("{modifier}func @f{}{PARAMS} -> ref Item {{; entry:", self.earlier));
        self.put("x = getfield p, Item.value; x = add x, d");
        let others = ["new", "null", "null", "$item", "p", "p", "q"];
        self.results = vec![self.one_of(&["new", "new", "new", "p"]), self.one_of(&others)];
        for _ in 0..self.rng.usize(1..5) {
            let kinds = if self.rng.u32(..4) == 0 { HARMFUL } else { HARMLESS };
            self.one_of(kinds)(self);
        }
        // The results meet at a join, or else leave by returns of their own.
        let [first, second] = [self.results[0], self.results[1]];
        if self.rng.bool() {
            self.put("out = null Item");
            self.assign_result(first);
            self.seldom(|w| w.assign_result(second));
        } else {
            self.leave_early();
            self.assign_result(first);
        }
        self.put("return out; }");
        self.earlier += 1;
    }

    fn assign_result(&mut self, result: &str) {
        match result {
            "new" => self.make("out"),
            "null" => self.put("out = null Item"),
            _ => self.put(&format!("out = cast_pointer {result}, Item")),
        }
    }

    fn main(&mut self) {
        self.is_main = true;
        self.put("func @main(x: i64, n: i64) {; entry:; d = const i64 2; note: nonnull Note = new Note(n)");
        self.put("tag = new Tag(x); list = malloc_array [i64], n");
        // An array that is indexed by a variable keeps the shelf in memory.
        self.put("s = new Shelf($item, tag, tag, note, list, @m0); size = add n, 1");
        self.put("shelves = malloc_array [ref Shelf], size; setitem shelves, n, s");
        self.put("t = rem_u x, size; setitem shelves, t, s; s = getitem shelves, n");
        self.make("p");
        self.make("q");
        self.put("jump again; again:");
        for _ in 0..self.rng.usize(2..6) {
            match self.rng.u32(..10) {
                0 => self.one_of(HARMFUL)(self),
                1..4 => self.use_shelf(),
                4 => self.check(),
                _ => self.call(),
            }
        }
        self.put("print x; x = add x, n; n = sub n, 1; c = gt n, 0; branch c, again, done; done:");
        self.put("p = getfield s, Shelf.item; t = getfield p, Item.value; print t; return; }");
    }

    fn read(&mut self) {
        let item = self.item();
        self.put(&format!("t = getfield {item}, Item.value; x = mul x, 3; x = add x, t"));
    }

    fn write(&mut self) {
        let item = self.item();
        self.put(&format!("x = add x, 1; setfield {item}, Item.value, x"));
    }

    fn compare(&mut self) {
        match self.rng.bool() {
            true => self.put("c = ptr_eq p, q; print c"),
            false => self.put("r = getfield s, Shelf.item; c = ptr_eq p, r; print c"),
        }
    }

    fn keep(&mut self) {
        let item = self.item();
        let place = if self.has_global && self.rng.bool() {
            "setglobal last"
        } else {
            "setfield s, Shelf.item"
        };
        self.seldom(|w| w.put(&format!("{place}, {item}")));
    }

    fn raise(&mut self) {
        let item = self.item();
        self.seldom(|w| w.seldom(|w| w.end(&format!("throw {item}"))));
    }

    /// Long work, which a profile can keep out of inlined copies.
    fn labour(&mut self) {
        let last = self.one_of(&[Self::keep, Self::write, Self::compare, Self::leave_early]);
        self.put("t = rem_u x, 23; c = eq t, 5");
        self.when(|w| {
            (0..w.rng.u32(4..16))
                .for_each(|n| w.put(&format!("x = mul x, x; x = xor x, {n}; print x")));
            last(w);
        });
    }

    /// Writes a result that may be an argument, and so may be another result too.
    fn write_through_choice(&mut self) {
        let item = self.item();
        self.put("t = and x, 7");
        if self.rng.bool() {
            self.put(&format!("r = call @either({item}, t); setfield r, Item.value, 42"));
        } else {
            self.make("r");
            let other = self.one_of(&["r", item]);
            self.put(&format!("r, u = call @choose(r, {other}, t); setfield r, Item.value, 42"));
            self.put("t = getfield u, Item.value; print t");
        }
    }

    /// Seldom shows an object to a method, which may keep it.
    fn lend(&mut self) {
        let item = self.item();
        self.seldom(|w| {
            w.seldom(|w| {
                w.put(&format!("code = getfield s, Shelf.code; x = call_indirect code({item}, x)"))
            })
        });
    }

    fn write_kept(&mut self) {
        if self.has_global && self.rng.u32(..3) == 0 {
            self.put("held = getglobal last; c = is_instance held, nonnull Item");
            self.when(|w| w.put("r = cast_pointer held, Item; setfield r, Item.value, 77"));
        }
    }

    fn merge(&mut self) {
        self.seldom(|w| w.put("q = same_as p"));
    }

    fn leave_early(&mut self) {
        let result = self.results[1];
        self.seldom(|w| {
            w.assign_result(result);
            w.end("return out");
        });
    }

    fn dispatch(&mut self) {
        let item = self.item();
        self.put(&format!(
            "class = getfield {item}, Item.class; code = getfield class, Class.method"
        ));
        self.put(&format!("x = call_indirect code({item}, x)"));
    }

    fn use_shelf(&mut self) {
        match self.rng.u32(..6) {
            0 | 1 => {
                self.put("old = getfield s, Shelf.tag; setfield s, Shelf.old, old");
                self.put("tag = new Tag(4); setfield s, Shelf.tag, tag; t = getfield old, Tag.key; x = add x, t");
                if self.watches_tags {
                    let watch =
                        self.one_of(&["c = ptr_eq old, tag; print c", "setfield old, Tag.key, x"]);
                    self.seldom(|w| w.put(&format!("tag = getfield s, Shelf.tag; {watch}")));
                }
            }
            2 => {
                if self.reads_notes {
                    self.put(
                        "note: nonnull Note = getfield s, Shelf.note; t = getfield note, Note.number; print t",
                    );
                }
                self.put("note: nonnull Note = new Note(x); setfield s, Shelf.note, note");
            }
            3 => {
                self.put("list = getfield s, Shelf.list; t = length list; x = add x, t");
                self.put("list = malloc_array [i64], d; setfield s, Shelf.list, list");
            }
            _ => {
                self.make("r");
                self.put("code = getfield s, Shelf.code; x = call_indirect code(r, x)");
                let next = self.one_of(&["@m0", "@m1"]);
                self.seldom(|w| w.put(&format!("setfield s, Shelf.code, {next}")));
            }
        }
    }

    fn call(&mut self) {
        if self.earlier > 0 {
            let (callee, depth) = (self.rng.usize(..self.earlier), self.one_of(&["d", "d", "0"]));
            self.invoke(callee, depth);
        }
    }

    fn recurse(&mut self) {
        self.put("c = gt d, 0; less = sub d, 1");
        self.when(|w| w.invoke(w.earlier, "less"));
    }

    fn invoke(&mut self, callee: usize, depth: &str) {
        let args = ["a", "b"].map(|fresh| match self.rng.u32(..8) {
            0..3 => self.item(),
            3 => "$item",
            _ => {
                self.make(fresh);
                fresh
            }
        });
        let call = format!("r = call @f{callee}({depth}, {}, {}, s)", args[0], args[1]);
        let (caught, after) = (self.label(), self.label());
        let catches = self.rng.u32(..5) == 0;
        self.put(&if catches { format!("{call} catch e, {caught}") } else { call });
        self.put("c = is_instance r, nonnull Item");
        self.when(|w| match w.rng.u32(..12) {
            0 => w.put(&format!(
                "setfield r, Item.value, 1; t = getfield {}, Item.value; print t",
                args[0]
            )),
            1 => w.put(&format!("c = ptr_eq r, {}; print c", args[0])),
            2 => w.put("p = same_as r"),
            3 => w.seldom(|w| w.put("setfield s, Shelf.item, r")),
            4 | 5 if !w.is_main => w.end("return r"),
            _ => w.put("t = getfield r, Item.value; x = add x, t"),
        });
        if self.rng.u32(..4) == 0 {
            self.put(&format!("t = getfield {}, Item.value; print t", args[0]));
        }
        if catches {
            self.put(&format!(
                "jump {after}; {caught}:; c = ptr_eq e, p; print c; jump {after}; {after}:"
            ));
        }
    }
}
