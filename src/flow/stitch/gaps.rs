//! Parameters of loop headers for which an edge back has no value.
//!
//! A header gives a parameter to each known cell that the loop may store to, guessing that the edge
//! back will know the cell too. If it does not, it passes `undef`. That is harmless as long as no
//! load was answered from the parameter, and most such parameters are never read. So the guess is
//! judged only at the end of the walk, which saves walking again.

use cranelift_entity::{EntitySet, SecondaryMap};

use super::guesses::{Guess, Guesses};
use crate::ir::{Body, Op, Value, Values};

#[derive(Default)]
pub(super) struct Gaps {
    params: Vec<(Value, Guess)>,
    /// The values that a load was answered with.
    loaded: EntitySet<Value>,
}

impl Gaps {
    /// Notes that `param`, which rests on `guess`, got no value on some edge.
    pub fn add(&mut self, param: Value, guess: Guess) {
        self.params.push((param, guess));
    }

    pub fn note_load(&mut self, answer: Value) {
        self.loaded.insert(answer);
    }

    /// Refutes the guess behind each gap that a load in the finished `body` depends on.
    pub fn check(&mut self, body: &Body, guesses: &mut Guesses<'_>) {
        if self.params.is_empty() {
            return;
        }
        let mut sources: SecondaryMap<Value, Values> = SecondaryMap::new();
        for edge in body.blocks.values().flat_map(|block| &block.term.edges) {
            for (&param, &arg) in body.blocks[edge.target].params.iter().zip(&edge.args) {
                sources[param].push(arg);
            }
        }
        for inst in body.insts().filter(|inst| matches!(inst.op, Op::CastPointer(_))) {
            sources[inst.results[0]].push(inst.args[0]);
        }
        let mut pending: Vec<Value> = self.loaded.iter().collect();
        while let Some(value) = pending.pop() {
            pending.extend(sources[value].iter().filter(|&&source| self.loaded.insert(source)));
        }
        for &(param, guess) in &self.params {
            if self.loaded.contains(param) {
                guesses.refute(guess);
            }
        }
    }
}
