//! Shorter ways to say a test of a reference, where the code goes on with one that passes.
//!
//! They depend on how the blocks were nested, so they are found among the tokens.

use cranelift_entity::SecondaryMap;
use wasm_encoder::{Instruction as I, RefType};
use wasmparser::AbstractHeapType;

use super::token::{Construct, Demand, Token};
use crate::formats::wasm::origin::Origin;
use crate::ir::{Body, Module, Type, Value};

#[derive(Clone, Copy, Default)]
struct Usage {
    writes: u32,
    /// The places of its first and last reads.
    reads: Option<(usize, usize)>,
    /// How many reads rely on its not being null.
    demands: u32,
}

fn usage(body: &Body, tokens: &[Token]) -> SecondaryMap<Value, Usage> {
    let mut usage: SecondaryMap<Value, Usage> = body.value_table();
    let params = body.blocks.values().flat_map(|data| &data.params).chain(&body.params);
    params.for_each(|&param| usage[param].writes += 1);
    for (at, token) in tokens.iter().enumerate() {
        if let Token::Set(variable) | Token::Tee(variable, _) = *token {
            usage[variable].writes += 1;
        }
        if let Token::Get(variable, _) = *token {
            usage[variable].reads = Some((usage[variable].reads.map_or(at, |it| it.0), at));
        }
        if let Token::Get(variable, demand) | Token::Tee(variable, demand) = *token {
            usage[variable].demands += u32::from(demand != Demand::Nothing);
        }
    }
    usage
}

/// For each token, the place of the one that ends the arm or the construct around it.
fn scope_ends(tokens: &[Token]) -> Vec<usize> {
    let mut ends = vec![tokens.len(); tokens.len() + 1];
    let mut open = Vec::new();
    for (at, token) in tokens.iter().enumerate().rev() {
        match token {
            Token::End | Token::EndTry(_) => open.push(at),
            Token::Else | Token::Hold => {
                open.pop();
                open.push(at);
            }
            Token::Open { .. } | Token::Try(_) => _ = open.pop(),
            _ => {}
        }
        ends[at] = open.last().copied().unwrap_or(tokens.len());
    }
    ends
}

/// Writes `br_on_null` and `br_on_cast_fail`. A variable that is only read once it has passed a
/// test for null is assigned after that test, and loses null from its type.
pub(super) fn fuse_branches(
    module: &Module,
    origin: &Origin,
    body: &mut Body,
    tokens: &[Token],
) -> Vec<Token> {
    let (usage, ends) = (usage(body, tokens), scope_ends(tokens));
    let any = Type::Ref(origin.types.abstract_type(AbstractHeapType::Any));
    let mut narrowed = SecondaryMap::new();
    // The places of the `End`s of the blocks that give what failed a cast, innermost last.
    let mut casts: Vec<usize> = Vec::new();
    let mut fused: Vec<Token> = Vec::with_capacity(tokens.len());
    let mut at = 0;
    while at < tokens.len() {
        let is_read_later = |variable: Value| {
            let Usage { writes, reads, .. } = usage[variable];
            writes == 1 && reads.is_some_and(|(first, last)| at < first && last < ends[at])
        };
        at += match tokens[at..] {
            [Token::Tee(tested, _), Token::Plain(I::RefIsNull), Token::BrIf(label), ..]
                if is_read_later(tested) && matches!(body.ty(tested), Type::Ref(_)) =>
            {
                fused.extend([Token::BrOnNull(label), Token::Set(tested)]);
                body.values[tested].ty = body.ty(tested).non_null();
                narrowed[tested] = true;
                3
            }
            [
                ref access @ (Token::Get(tested, _) | Token::Tee(tested, _)),
                Token::Plain(I::RefIsNull),
                Token::BrIf(label),
                Token::Get(next, _),
                ref rest @ ..,
            ] if tested == next => {
                fused.extend([access.clone(), Token::BrOnNull(label)]);
                if matches!(rest, [Token::Plain(I::RefAsNonNull), ..]) { 5 } else { 4 }
            }
            [
                Token::Get(tested, _),
                Token::Plain(I::RefIsNull),
                Token::Plain(I::I32Eqz),
                Token::Open { construct: Construct::If, label: Some(label), leads_to },
                Token::Get(next, _),
                ref rest @ ..,
            ] if tested == next && matches!(tokens[ends[at + 4]], Token::End) => {
                fused.extend([
                    Token::Open { construct: Construct::Block, label: Some(label), leads_to },
                    Token::Get(tested, Demand::Nothing),
                    Token::BrOnNull(label),
                ]);
                if matches!(rest, [Token::Plain(I::RefAsNonNull), ..]) { 6 } else { 5 }
            }
            [
                ref access @ (Token::Get(tested, _) | Token::Tee(tested, _)),
                Token::Plain(I::RefTestNonNull(heap_type)),
                Token::Open { construct: Construct::If, label: None, leads_to: None },
                Token::Get(next, _),
                ref rest @ ..,
            ] if tested == next
                && module.types.is_subtype(body.ty(tested), any)
                && matches!(tokens[ends[at + 3]], Token::End)
                && let [Token::Plain(I::RefCastNonNull(to) | I::RefCastNullable(to)), ..]
                | [
                    Token::At(_),
                    Token::Plain(I::RefCastNonNull(to) | I::RefCastNullable(to)),
                    ..,
                ] = *rest
                && to == heap_type =>
            {
                if matches!(access, Token::Tee(..)) {
                    fused.push(Token::Set(tested));
                }
                fused.extend([
                    Token::Open { construct: Construct::Cast, label: None, leads_to: None },
                    Token::Get(tested, Demand::Nothing),
                    Token::BrOnCastFail(RefType { nullable: false, heap_type }),
                ]);
                casts.push(ends[at + 3]);
                if matches!(rest[0], Token::At(_)) { 6 } else { 5 }
            }
            [Token::Get(variable, _), Token::Plain(I::RefAsNonNull), ..] if narrowed[variable] => {
                fused.push(Token::Get(variable, Demand::NonNull));
                2
            }
            _ => {
                fused.push(tokens[at].clone());
                if casts.pop_if(|end| *end == at).is_some() {
                    fused.push(Token::Plain(I::Drop));
                }
                1
            }
        };
    }
    fused
}

/// Drops each `ref.as_non_null` that only serves the type of a variable whose readers take null.
/// One that can trap has a mark before it, and stays.
pub(super) fn drop_null_checks(body: &Body, tokens: &mut [Token]) {
    let usage = usage(body, tokens);
    for at in 1..tokens.len().saturating_sub(1) {
        if let [ref before, Token::Plain(I::RefAsNonNull), Token::Set(to) | Token::Tee(to, _)] =
            tokens[at - 1..=at + 1]
            && !matches!(before, Token::At(_))
            && usage[to].demands == 0
        {
            tokens[at] = Token::Undefine(to);
        }
    }
}
