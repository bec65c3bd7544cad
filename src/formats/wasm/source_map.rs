//! Source maps. That of a Wasm binary has one line, whose columns are offsets into the file.

use oxc_sourcemap::Token;
use wasmparser::{Parser, Payload};

use super::moves::{Change, Moves, shifted};
use super::origin::Origin;
use crate::diagnostic::{Diagnostic, Diagnostics, Pos};
use crate::formats::decode;

/// The source positions of the instructions in a binary.
#[derive(Clone, Debug)]
pub struct SourceMap {
    map: oxc_sourcemap::SourceMap<'static>,
    /// In the order of their offsets.
    tokens: Vec<Token>,
    /// The fields that tools have added, such as Dart's table of minified names.
    extensions: Fields,
}

type Fields = serde_json::Map<String, serde_json::Value>;

impl SourceMap {
    /// Reads the JSON of a map, in version 3 of the format.
    pub fn read(json: &[u8]) -> Result<Self, Diagnostics> {
        let refuse = |why: String| {
            Diagnostic::new(Pos::default(), format!("this is not a source map for Wasm: {why}"))
        };
        let text = decode(json)?;
        let map = oxc_sourcemap::SourceMap::from_json_string(&text)
            .map_err(|cause| refuse(cause.to_string()))?
            .into_owned();
        let mut tokens: Vec<Token> = map.get_tokens().collect();
        if tokens.iter().any(|token| token.get_dst_line() > 0) {
            return Err(refuse("it maps several lines, as that of a script does".to_owned()).into());
        }
        let mut extensions: Fields = serde_json::from_str(&text).unwrap_or_default();
        // The parser takes an index map for an empty one.
        if tokens.is_empty() && !extensions.contains_key("mappings") {
            return Err(refuse("it has no `mappings`".to_owned()).into());
        }
        extensions.retain(|name, _| name.starts_with("x_"));
        tokens.sort_by_key(Token::get_dst_col);
        Ok(Self { map, tokens, extensions })
    }

    /// The source of the instruction at `offset` as `file:line:column`, both counted from 1.
    pub fn locate(&self, offset: u32) -> Option<String> {
        let token = self.token_at(offset)?;
        let file = self.map.get_source(token.get_source_id()?)?;
        let [line, column] =
            [token.get_src_line(), token.get_src_col()].map(|it| u64::from(it) + 1);
        let root = self.map.get_source_root().unwrap_or_default();
        let slash = if root.is_empty() || root.ends_with('/') { "" } else { "/" };
        Some(format!("{root}{slash}{file}:{line}:{column}"))
    }

    /// Whether it has an offset that a binary of this `length` has not.
    pub(super) fn reaches_past(&self, length: usize) -> bool {
        self.tokens.last().is_some_and(|last| last.get_dst_col() as usize > length)
    }

    fn token_at(&self, offset: u32) -> Option<&Token> {
        self.tokens[..self.tokens.partition_point(|it| it.get_dst_col() <= offset)].last()
    }

    /// The JSON of the map for `binary`, which `moves` has made of `origin`.
    pub(super) fn moved(&self, origin: &Origin, moves: &Moves, binary: &[u8]) -> String {
        let body_start = |payload: Payload<'_>| match payload {
            Payload::CodeSectionEntry(body) => Some(body.range().start as u32),
            _ => None,
        };
        let starts: Vec<u32> =
            Parser::new(0).parse_all(binary).flatten().filter_map(body_start).collect();
        let start = |index: u32| starts[index as usize - origin.imports];
        // Offsets into the output, each with the offset into the input that it stands for.
        let mut places: Vec<(u32, u32)> = Vec::new();
        for (original, moved) in origin.functions.iter().zip(&moves.functions[origin.imports..]) {
            let Some(moved) = moved else { continue };
            let Change::Relinked(shifts) = &moved.change else { continue };
            let first = self.tokens.partition_point(|it| it.get_dst_col() <= original.start);
            let end = original.start + original.code.bytes.len() as u32;
            let inside = self.tokens[first..].iter().map(Token::get_dst_col);
            for old in std::iter::once(original.start).chain(inside.take_while(|&old| old < end)) {
                places.push((start(moved.index) + shifted(shifts, old - original.start), old));
            }
        }
        for (index, marks) in moves.new_code() {
            places.extend(marks.iter().map(|(offset, mark)| (start(index) + offset, mark.source)));
        }
        places.sort_by_key(|&(new, _)| new);

        let mut tokens: Vec<Token> = Vec::new();
        let mut previous = placed(None, 0);
        for (new, old) in places {
            let token = self.token_at(old);
            if placed(token, 0) != previous {
                previous = placed(token, 0);
                tokens.pop_if(|last| last.get_dst_col() == new);
                tokens.push(placed(token, new));
            }
        }
        let mut parts = self.map.clone().into_parts();
        // These describe the old bytes.
        (parts.token_chunks, parts.debug_id, parts.scopes, parts.ranges) = Default::default();
        parts.tokens = tokens.into();
        let json = oxc_sourcemap::SourceMap::from_parts(parts).to_json_string();
        let mut fields = self.extensions.clone();
        fields.extend(serde_json::from_str::<Fields>(&json).expect("a map is a JSON object"));
        serde_json::Value::Object(fields).to_string()
    }
}

/// What `token` says, said of `offset`.
fn placed(token: Option<&Token>, offset: u32) -> Token {
    match token.filter(|token| token.get_source_id().is_some()) {
        Some(it) => {
            let (line, column) = (it.get_src_line(), it.get_src_col());
            Token::new(0, offset, line, column, it.get_source_id(), it.get_name_id())
        }
        None => Token::unmapped(0, offset),
    }
}
