//! Random nests of the legacy `try`, with `rethrow` and `delegate`, behave the same on an engine.

use eggress::Level;
use eggress::formats::Written;
use eggress::formats::wasm::{self, Rewrite};
use fastrand::Rng;
use libtest_mimic::Trial;
use serde_json::json;

use crate::engine::{self, hex};
use crate::{NODE, assemble, optimize, read, seeds, trials};

pub fn trials() -> Vec<Trial> {
    let mut all = trials![&[]; keep_their_form];
    all.extend(trials![&[NODE]; behave_the_same]);
    all
}

/// `$log` is a hash of all that happened, and each branch depends on it.
const PRELUDE: &str = r#"
    (type $box (struct (field (mut i32))))
    (tag $none) (tag $one (param i32)) (tag $two (param i32 (ref $box)))
    (global $log (export "log") (mut i32) (i32.const 1))
    (global $kept (mut (ref null $box)) (ref.null none))
    (func $note (param i32)
      (global.set $log (i32.add (i32.mul (global.get $log) (i32.const 1664525)) (local.get 0))))
    (func $roll (param i32) (result i32)
      (call $note (i32.const 1013904223))
      (i32.rem_u (i32.shr_u (global.get $log) (i32.const 16)) (local.get 0)))
    (func $risky
      block block block block (br_table 0 1 2 3 (call $roll (i32.const 6))) end
      throw $none end
      (throw $one (global.get $log)) end
      (throw $two (i32.const 2) (struct.new $box (global.get $log))) end)"#;

const NOTE_BOX: &str = "struct.get $box 0 call $note ";

#[derive(Clone, Copy, PartialEq)]
enum Label {
    Plain,
    Clause,
    /// Branching here again could make the function endless.
    Loop,
}

struct Writer {
    rng: Rng,
    text: String,
    labels: Vec<Label>,
    /// The functions before this one, which it may call.
    earlier: usize,
}

impl Writer {
    fn put(&mut self, text: &str) {
        self.text += text;
        self.text.push('\n');
    }

    fn nested(&mut self, label: Label) {
        self.labels.push(label);
        (0..self.rng.usize(1..4)).for_each(|_| self.statement());
        self.labels.pop();
    }

    fn branch(&mut self, name: &str, to: Label) {
        let depths = self.labels.iter().rev().enumerate().filter(|&(_, &label)| label == to);
        let depths: Vec<usize> = depths.map(|(depth, _)| depth).collect();
        match self.rng.choice(depths) {
            Some(depth) if self.rng.bool() => self.put(&format!("{name} {depth}")),
            Some(depth) => {
                self.put(&format!("(if (call $roll (i32.const 2)) (then {name} {}))", depth + 1))
            }
            None => self.put("call $risky"),
        }
    }

    fn statement(&mut self) {
        match self.rng.usize(..if self.labels.len() < 4 { 15 } else { 10 }) {
            0 | 1 => self.put("call $risky"),
            2 => self.put("(local.set $p (struct.new $box (global.get $log)))"),
            3 => self.put("(struct.set $box 0 (local.get $p) (call $roll (i32.const 99)))"),
            4 => self.put(&format!("local.get $p {NOTE_BOX}")),
            5 if self.earlier > 0 => {
                let callee = self.rng.usize(..self.earlier);
                self.put(&format!("(call $f{callee} (local.get $p))"));
            }
            5 | 6 if self.rng.bool() => self.put("(global.set $kept (local.get $p))"),
            6 => self.branch("br", Label::Plain),
            5..=9 => self.branch("rethrow", Label::Clause),
            10 => {
                self.put("(call $roll (i32.const 2)) if");
                self.nested(Label::Plain);
                self.put("else");
                self.nested(Label::Plain);
                self.put("end");
            }
            11 => {
                self.put("loop");
                self.nested(Label::Loop);
                self.put("(br_if 0 (i32.eqz (call $roll (i32.const 3)))) end");
            }
            _ => self.handlers(),
        }
    }

    fn handlers(&mut self) {
        self.put("try call $risky");
        self.nested(Label::Plain);
        if self.rng.u8(..8) == 0 {
            let depth = self.rng.usize(..=self.labels.len());
            return self.put(&format!("delegate {depth}"));
        }
        let two = format!("catch $two {NOTE_BOX} call $note");
        for clause in ["catch $none", "catch $one call $note", &two, "catch_all"] {
            if self.rng.u8(..5) < 2 {
                self.put(clause);
                self.nested(Label::Clause);
            }
        }
        self.put("end");
    }
}

fn generate(seed: u64) -> Vec<u8> {
    let (rng, text) = (Rng::with_seed(seed), PRELUDE.to_owned());
    let mut writer = Writer { rng, text, labels: Vec::new(), earlier: 0 };
    for number in 0..3 {
        writer.earlier = number;
        writer.put(&format!("(func $f{number} (param $p (ref $box))"));
        writer.handlers();
        writer.put(&format!("local.get $p {NOTE_BOX})"));
    }
    writer.put(&format!(
        r#"(func (export "run") (result i32)
             try (call $f2 (struct.new $box (i32.const 7)))
             catch $none (call $note (i32.const 5)) catch $one call $note
             catch $two {NOTE_BOX} call $note end global.get $log)"#
    ));
    assemble(&writer.text)
}

fn rewritten(seed: u64, original: &[u8]) -> Written {
    let level = [Level::O2, Level::O0, Level::O3][seed as usize % 3];
    let written = optimize(read(original), level, Rewrite::All);
    // Only duplicated code can bring two exceptions to one join.
    assert!(level != Level::O0 || written.copied.is_empty(), "seed {seed}");
    written
}

fn keep_their_form() {
    let (mut with_rethrow, mut copied, mut functions) = (0, 0, 0);
    for seed in seeds(12) {
        let written = rewritten(seed, &generate(seed));
        let text = wasm::print(&written.bytes).unwrap();
        assert!(!["try_table", "throw_ref", "exn"].iter().any(|it| text.contains(it)), "{text}");
        with_rethrow += usize::from(text.contains("rethrow"));
        copied += written.copied.len();
        functions += written.rewritten;
    }
    assert!(with_rethrow * 2 > seeds(12).count() && copied * 20 < functions);
}

fn behave_the_same() {
    let calls = vec![json!({ "name": "run", "args": [] }); 60];
    let both = |seed| {
        let original = generate(seed);
        [hex(&original), hex(&rewritten(seed, &original).bytes)]
    };
    let jobs = seeds(60).flat_map(both).map(|binary| json!({ "binary": binary, "calls": calls }));
    let seen: Vec<Vec<String>> =
        serde_json::from_value(engine::run("observe", jobs.collect())).unwrap();
    for (seed, pair) in seeds(60).zip(seen.chunks(2)) {
        assert!(pair[0][0].contains("gives"), "seed {seed}: {}", pair[0][0]);
        assert_eq!(pair[0], pair[1], "seed {seed}");
    }
}
