//! Cuts the lines of a function into blocks, and joins those with edges.
//!
//! The entry block is always one of its own, which no label names. A `nop` is a written jump to
//! the next line, so it is counted like any instruction and goes when blocks are merged.

use cranelift_entity::SecondaryMap;
use rustc_hash::FxHashMap;

use crate::diagnostic::{Diagnostic, are_too_many};
use crate::formats::bril::syntax::{Function, Instr, Line};
use crate::ir::{Block, Body, Edge, Exit, Symbol, Terminator};

type Labels = FxHashMap<Symbol, Block>;

/// The control flow of one function.
#[derive(Default)]
pub(super) struct Skeleton<'a> {
    /// Its blocks, with terminators that have no operands yet.
    pub body: Body,
    /// The instructions of each block, including a written terminator.
    pub code: SecondaryMap<Block, Vec<&'a Instr>>,
    /// The last label at or before each block, which is what a `phi` knows it by.
    pub under: SecondaryMap<Block, Option<Symbol>>,
}

fn exit_of(instr: &Instr) -> Option<Exit> {
    match instr.op.text.as_str() {
        "jmp" | "nop" => Some(Exit::Jump),
        "br" => Some(Exit::Branch),
        "ret" => Some(Exit::Return),
        _ => None,
    }
}

impl<'a> Skeleton<'a> {
    pub fn of(function: &'a Function, faults: &mut Vec<Diagnostic>) -> Self {
        let mut skeleton = Self::default();
        let labels = skeleton.cut(function, faults);
        let mut pos = function.name.pos;
        let mut blocks = skeleton.body.blocks.keys().peekable();
        while let Some(block) = blocks.next() {
            let last = skeleton.code[block].last().copied();
            let next = blocks.peek().map(|&next| next.into());
            pos = last.map_or(pos, Instr::pos);
            let exit = last.and_then(exit_of);
            let edges = match last {
                Some(instr) if exit.is_some() && !instr.is("nop") => edges(instr, &labels, faults),
                _ => Vec::from_iter(next),
            };
            let unwritten = match (edges.first(), function.result) {
                (Some(_), _) => Exit::Jump,
                (None, None) => Exit::Return,
                (None, Some(_)) => Exit::Unreachable,
            };
            let term = Terminator::new(exit.unwrap_or(unwritten), &[], edges, pos);
            skeleton.body.blocks[block].term = Terminator { implicit: exit.is_none(), ..term };
        }
        skeleton
    }

    /// Makes the blocks, and returns the one that each label names.
    fn cut(&mut self, function: &'a Function, faults: &mut Vec<Diagnostic>) -> Labels {
        let mut labels = Labels::default();
        let mut current = self.body.add_block(None);
        let mut lines = function.lines.iter().peekable();
        while let Some(line) = lines.next() {
            match line {
                Line::Label(label) => {
                    current = self.body.add_block(Some(label.text));
                    self.under[current] = Some(label.text);
                    if labels.insert(label.text, current).is_some() {
                        let message = format!("`.{label}` is defined twice");
                        faults.push(Diagnostic::new(label.pos, message));
                    }
                }
                Line::Instr(instr) => {
                    self.code[current].push(instr);
                    let goes_on = instr.is("nop") || matches!(lines.peek(), Some(Line::Instr(_)));
                    if goes_on && exit_of(instr).is_some() {
                        let label = self.under[current];
                        current = self.body.add_block(None);
                        self.under[current] = label;
                    }
                }
            }
        }
        labels
    }
}

fn edges(instr: &Instr, labels: &Labels, faults: &mut Vec<Diagnostic>) -> Vec<Edge> {
    let mut edges = Vec::new();
    for label in &instr.labels {
        match labels.get(&label.text) {
            Some(&target) => edges.push(target.into()),
            None if are_too_many(faults) => {}
            None => faults.push(label.unknown("label", ".", labels.keys())),
        }
    }
    edges
}
