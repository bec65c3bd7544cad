//! Generated programs of any size. All shapes are made of the same seeded mix of statements, so
//! they differ only in their control flow.

use eggress::ir::Module;
use fastrand::Rng;

/// How the operations of a program are arranged.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ProgramShape {
    /// Functions of about 100 operations, each a loop around a few branches.
    Functions,
    /// One function of one block.
    Block,
    /// One function that is a chain of if-then-else diamonds.
    Diamonds,
    /// A chain of diamonds in a generator, which yields after each.
    Generator,
}

const DECLARATIONS: &str = "
struct Pair { a: i64, b: i64 }
struct Holder { pair: ref Pair, count: i64 }
extern func @sink(ref Pair)
";

/// Every function keeps this many integers and this many pairs alive from start to end.
const INTEGERS: u32 = 6;
const PAIRS: u32 = 3;

/// Sizes in operations.
const FUNCTION: usize = 120;
const LONGEST_DIAMOND: usize = 26;

impl ProgramShape {
    /// The shapes that the whole pipeline is measured on.
    pub const MAIN: [Self; 3] = [Self::Functions, Self::Block, Self::Diamonds];

    pub fn name(self) -> &'static str {
        match self {
            Self::Functions => "functions",
            Self::Block => "block",
            Self::Diamonds => "diamonds",
            Self::Generator => "generator",
        }
    }

    /// A program of exactly this many `operations`, which must be 100 or more.
    pub fn module(self, operations: usize) -> Module {
        super::parse(&self.text(operations))
    }

    /// The same program as `.eir`.
    pub fn text(self, operations: usize) -> String {
        let mut writer =
            Writer { text: DECLARATIONS.to_owned(), operations: 0, random: Rng::with_seed(1) };
        while writer.operations < operations {
            writer.function(self, operations);
        }
        writer.text
    }
}

struct Writer {
    text: String,
    operations: usize,
    random: Rng,
}

impl Writer {
    /// Adds `code`, in which `;` separates lines.
    fn write(&mut self, code: &str) {
        for line in code.split(';').map(str::trim) {
            self.operations += usize::from(!line.ends_with([':', '{', '}']));
            self.text.extend([line, "\n"]);
        }
    }

    fn function(&mut self, shape: ProgramShape, total: usize) {
        let (start, params) = (self.operations, "n: i64, shared: ref Pair");
        match shape {
            ProgramShape::Generator => {
                self.write(&format!("export generator @f({params}) yields i64 {{"))
            }
            _ => self.write(&format!("export func @f{start}({params}) -> i64 {{")),
        }
        self.write("entry:");
        (0..INTEGERS).for_each(|i| self.write(&format!("x{i} = xor n, {i}")));
        (0..PAIRS).for_each(|i| self.write(&format!("p{i} = new Pair(x{i}, n)")));
        let looped = shape == ProgramShape::Functions;
        if looped {
            self.write("jump test; test:; more = lt 0, n; branch more, body, done; body:");
        }
        let is_last = !looped || total - start < 2 * FUNCTION;
        let end = if is_last { total } else { start + FUNCTION };
        let epilogue = (INTEGERS + 2 * PAIRS + 1) as usize + if looped { 2 } else { 0 };
        while self.operations + LONGEST_DIAMOND + epilogue <= end {
            match shape {
                ProgramShape::Block => self.statement(),
                _ => self.diamond(),
            }
            if shape == ProgramShape::Generator {
                self.write("yield x0");
            }
        }
        while is_last && self.operations + epilogue < end {
            self.write("x0 = mul x0, x1");
        }
        if looped {
            self.write("n = sub n, 1; jump test; done:");
        }
        (0..INTEGERS).for_each(|i| self.write(&format!("n = add n, x{i}")));
        (0..PAIRS).for_each(|i| self.write(&format!("t = getfield p{i}, Pair.a; n = add n, t")));
        self.write("return n; }");
    }

    fn diamond(&mut self) {
        let (id, x) = (self.operations, self.random.u32(..INTEGERS));
        self.statement();
        self.write(&format!("c = lt x{x}, {id}; branch c, left{id}, right{id}"));
        for arm in ["left", "right"] {
            self.write(&format!("{arm}{id}:"));
            self.statement();
            self.write(&format!("jump join{id}"));
        }
        self.write(&format!("join{id}:"));
    }

    /// What a simple front end makes of one source statement.
    fn statement(&mut self) {
        let x = self.random.u32(..INTEGERS);
        let y = (x + self.random.u32(1..INTEGERS)) % INTEGERS;
        let (p, k) = (self.random.u32(..PAIRS), self.random.u32(2..100));
        let code = match self.random.u32(..20) {
            // A temporary object.
            0..4 => format!(
                "q = malloc Pair; setfield q, Pair.a, x{x}; setfield q, Pair.b, x{y}; \
                 r = same_as q; t = getfield r, Pair.a; u = getfield r, Pair.b; x{x} = sub t, u"
            ),
            // A long-lived object is replaced, updated, or reached through another.
            4..6 => format!("t = getfield p{p}, Pair.a; u = add t, x{x}; p{p} = new Pair(u, x{y})"),
            6..8 => format!(
                "t = getfield p{p}, Pair.b; x{x} = xor x{x}, t; setfield p{p}, Pair.b, x{y}"
            ),
            8..10 => format!(
                "h = malloc Holder; setfield h, Holder.pair, p{p}; q = getfield h, Holder.pair; \
                 t = getfield q, Pair.a; x{x} = add x{x}, t"
            ),
            // Memory that others can see.
            10..12 => format!(
                "t = getfield shared, Pair.a; u = add t, x{y}; setfield shared, Pair.a, u; \
                 t = getfield shared, Pair.a; x{x} = xor x{x}, t"
            ),
            12 => format!("q = new Pair(x{x}, {k}); call @sink(q)"),
            // Arithmetic: constants, an identity, a repeated expression, and nothing to gain.
            13..15 => format!("t = const i64 {k}; u = mul t, 3; x{x} = xor x{x}, u"),
            15 => format!("t = mul x{y}, 1; u = add t, 0; x{x} = sub x{x}, u"),
            16 => format!("t = mul x{x}, x{y}; u = mul x{x}, x{y}; u = shr u, 7; x{x} = add t, u"),
            _ => format!("t = mul x{y}, {k}; u = same_as t; x{x} = add x{x}, u"),
        };
        self.write(&code);
    }
}
