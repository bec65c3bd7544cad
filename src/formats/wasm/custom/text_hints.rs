//! Inlining hints in the text format, which the assembler skips like any annotation it does not know.

use std::collections::BTreeMap;

use wasm_encoder::{CustomSection, Section};
use wasmparser::{FunctionBody, Parser, Payload, TypeRef};
use wast::Wat;
use wast::core::{Func, FuncKind, Module, ModuleField, ModuleKind};
use wast::lexer::{Lexer, TokenKind};
use wast::token::Span;

use super::annotations::{self, INLINE_HINTS, WHOLE_FUNCTION};

/// For the name of each section, its payloads by the offset of the keyword that they stand before.
#[derive(Default)]
pub(in crate::formats::wasm) struct TextHints(BTreeMap<&'static str, BTreeMap<usize, Vec<u8>>>);

impl TextHints {
    pub fn find(lexer: &Lexer<'_>) -> Self {
        let (mut hints, text) = (Self::default(), lexer.input());
        let (mut section, mut pending) = (None, Vec::new());
        for token in lexer.iter(0).map_while(Result::ok) {
            match token.kind {
                TokenKind::Annotation => {
                    section = INLINE_HINTS.into_iter().find(|&name| name == &token.src(text)[1..]);
                }
                TokenKind::String if let Some(name) = section.take() => {
                    pending.push((name, token.string(text).into_owned()));
                }
                TokenKind::RParen => section = None,
                TokenKind::Keyword => {
                    for (name, payload) in pending.drain(..) {
                        hints.0.entry(name).or_default().insert(token.offset, payload);
                    }
                }
                _ => {}
            }
        }
        hints
    }

    /// Adds the sections to `binary`, which was made of `wat` with the spans of its instructions.
    pub fn insert(&self, wat: &Wat<'_>, binary: &mut Vec<u8>) {
        let Wat::Module(Module { kind: ModuleKind::Text(fields), .. }) = wat else { return };
        let (mut imports, mut before_code, mut bodies) = (0, 0, Vec::new());
        for payload in Parser::new(0).parse_all(binary).map_while(Result::ok) {
            if let Payload::ImportSection(section) = &payload {
                let all = section.clone().into_imports().map_while(Result::ok);
                imports = all.filter(|it| matches!(it.ty, TypeRef::Func(_))).count() as u32;
            }
            match (payload.as_section(), payload) {
                (_, Payload::CodeSectionEntry(body)) => bodies.push(body),
                (_, Payload::CodeSectionStart { .. }) => {}
                (Some((_, range)), _) if bodies.is_empty() => before_code = range.end as usize,
                _ => {}
            }
        }
        let functions = fields.iter().filter_map(|field| match field {
            ModuleField::Func(func) => Some(func),
            _ => None,
        });
        let mut sections = Vec::new();
        for (&name, hints) in &self.0 {
            let all = functions.clone().zip(&bodies).map(|(func, body)| placed(hints, func, body));
            let data = annotations::write((imports..).zip(all).filter(|it| !it.1.is_empty()));
            CustomSection { name: name.into(), data: data.into() }.append_to(&mut sections);
        }
        binary.splice(before_code..before_code, sections);
    }
}

/// The `hints` that are on `func` or its instructions, by their offsets into its `body`.
fn placed<'h>(
    hints: &'h BTreeMap<usize, Vec<u8>>,
    func: &Func<'_>,
    body: &FunctionBody<'_>,
) -> Vec<(u32, &'h [u8])> {
    let mut places = vec![(func.span, WHOLE_FUNCTION)];
    if let FuncKind::Inline { expression, .. } = &func.kind
        && let Ok(operators) = body.get_operators_reader()
    {
        let offsets = operators.into_iter_with_offsets().map_while(Result::ok);
        let offsets = offsets.map(|(_, offset)| (offset - body.range().start) as u32);
        places.extend(expression.instr_spans.iter().flatten().copied().zip(offsets));
    }
    let hinted = |(span, at): (Span, u32)| Some((at, &hints.get(&span.offset())?[..]));
    places.into_iter().filter_map(hinted).collect()
}
