//! Single functions: as text, or for reports as lines that know their positions and variables.

use super::print_body::{BodyPrinter, MARK};
use super::spelling::Spelling;
use crate::ir::{BlockData, Body, Func, Module, Pos, Value};

/// Writes single functions, with the names that [`print`](super::print()) gives to what their module declares.
pub struct Printer<'m>(Spelling<'m>);

impl<'m> Printer<'m> {
    /// A printer for the functions of `module`.
    pub fn new(module: &'m Module) -> Self {
        Self(Spelling::new(module))
    }

    /// `func` with the code `body`, which may be a snapshot from some earlier pass.
    pub fn function(&self, func: Func, body: &Body) -> String {
        self.0.function(func, body)
    }
}

/// One line of `.eir`.
#[derive(Clone, PartialEq, Eq)]
pub(crate) struct Line {
    pub pos: Pos,
    /// Its text in pieces, each with the variable that it names, if any.
    pub pieces: Vec<(String, Option<Value>)>,
}

impl Line {
    fn new(pos: Pos, marked: &str) -> Self {
        let piece = |(at, text): (usize, &str)| match text.split_once(' ') {
            Some((number, name)) if at % 2 == 1 => {
                (name.to_owned(), number.parse().ok().map(Value::from_u32))
            }
            _ => (text.to_owned(), None),
        };
        Self { pos, pieces: marked.split(MARK).enumerate().map(piece).collect() }
    }

    pub fn text(&self) -> String {
        self.pieces.iter().map(|(text, _)| text.as_str()).collect()
    }
}

/// The lines of a function.
pub(crate) struct Listing {
    pub header: Line,
    /// For each block: its label, its instructions and its terminator.
    pub blocks: Vec<Vec<Line>>,
}

impl Printer<'_> {
    pub(crate) fn listing(&self, func: Func, body: &Body) -> Listing {
        let mut printer = BodyPrinter::new(&self.0, func, body).marking_variables();
        let header = self.0.header(func, Some((body, printer.params(&body.params))));
        let blocks = body.blocks.iter().map(|(block, BlockData { insts, term, .. })| {
            let mut lines = vec![Line::new(Pos::default(), &printer.heading(block))];
            lines.extend(insts.iter().map(|inst| Line::new(inst.pos, &printer.inst(inst))));
            lines.push(Line::new(term.pos, &printer.terminator(term)));
            lines
        });
        Listing { header: Line::new(Pos::default(), &header), blocks: blocks.collect() }
    }
}
