//! Gives neighbouring calls that have the same handlers one `try`.

use wasm_encoder::Instruction;

use super::token::Token;
use crate::ir::{Effects, Module, Op};

/// The last `try`, while it could still be made to reach as far as the current token.
struct Candidate {
    /// The places of its `Try` and its `EndTry`.
    start: usize,
    end: usize,
    /// How many constructs have been opened since, and not closed.
    depth: usize,
}

pub(super) fn merge_tries(module: &Module, tokens: Vec<Token>) -> Vec<Token> {
    let mut merged: Vec<Token> = Vec::with_capacity(tokens.len());
    let mut start = 0;
    let mut last: Option<Candidate> = None;
    for token in tokens {
        match (&token, &mut last) {
            (Token::Try(next), Some(Candidate { start: first, end, depth: 0 })) if matches!(&merged[*first], Token::Try(it) if it.landings == next.landings) =>
            {
                // It now gives the results of the later call.
                merged.remove(*end);
                merged[*first] = token;
                last = None;
                continue;
            }
            (Token::Try(_), _) => (start, last) = (merged.len(), None),
            (Token::EndTry(_), _) => last = Some(Candidate { start, end: merged.len(), depth: 0 }),
            (Token::Open { .. }, Some(last)) => last.depth += 1,
            (Token::End | Token::Else | Token::Hold, Some(Candidate { depth: 0, .. })) => {
                last = None
            }
            (Token::End, Some(last)) => last.depth -= 1,
            _ if may_raise(module, &token) => last = None,
            _ => {}
        }
        merged.push(token);
    }
    merged
}

/// Whether a handler around `token` could catch something that the input let pass.
fn may_raise(module: &Module, token: &Token) -> bool {
    match *token {
        Token::Opaque(opaque) => Op::Opaque(opaque).effects(module).intersects(Effects::THROWS),
        Token::Call(_) | Token::Rethrow(_) | Token::Plain(Instruction::CallRef(_)) => true,
        _ => false,
    }
}
