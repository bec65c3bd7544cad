//! Spelling names so that they are unique and are not mistaken for keywords.

use rustc_hash::{FxHashMap, FxHashSet};

use super::lexer::{continues_sigil_name, word_length};

/// Words that mean something of their own where an operand may stand or end.
pub(super) const OPERAND_WORDS: &[&str] =
    &["true", "false", "null", "undef", "nan", "inf", "catch", "as"];
/// Words that start a value type.
pub(super) const TYPE_WORDS: &[&str] =
    &["bool", "i32", "i64", "f32", "f64", "char", "ref", "nonnull", "ptr", "opaque"];
/// Words that start a structural heap type.
pub(super) const HEAP_WORDS: &[&str] = &["func", "generator", "none"];

/// The variable that `name` is a version of: `x` for `x.2`.
pub(super) fn without_version(mut name: &str) -> &str {
    while let Some((base, version)) = name.rsplit_once('.') {
        if version.is_empty() || !version.bytes().all(|byte| byte.is_ascii_digit()) {
            break;
        }
        name = base;
    }
    name
}

/// `name`, in quotes if it is no identifier or is a keyword where it stands.
pub(super) fn quoted(name: String, is_keyword: impl Fn(&str) -> bool) -> String {
    let plain = !name.is_empty() && word_length(&name) == name.len() && !is_keyword(&name);
    if plain { name } else { format!("{name:?}") }
}

/// `name` after `sigil`, in quotes if it needs them.
pub(super) fn with_sigil(sigil: char, name: &str) -> String {
    let plain = !name.is_empty() && name.chars().all(continues_sigil_name);
    if plain { format!("{sigil}{name}") } else { format!("{sigil}{name:?}") }
}

/// Hands out names that differ from each other.
#[derive(Default)]
pub(super) struct Namer {
    taken: FxHashSet<String>,
    /// The last number given to each stem, so that many versions of one name take linear time.
    numbers: FxHashMap<String, u32>,
}

impl Namer {
    /// `wish` if it is free, and otherwise `wish.1`, `wish.2` and so on.
    pub fn unique(&mut self, wish: &str) -> String {
        if self.taken.insert(wish.to_owned()) {
            return wish.to_owned();
        }
        self.numbered(&format!("{wish}."))
    }

    /// The first free name of `stem1`, `stem2` and so on.
    pub fn numbered(&mut self, stem: &str) -> String {
        let number = self.numbers.entry(stem.to_owned()).or_default();
        loop {
            *number += 1;
            let name = format!("{stem}{number}");
            if self.taken.insert(name.clone()) {
                return name;
            }
        }
    }

    /// Makes `name` free again.
    pub fn release(&mut self, name: &str) {
        self.taken.remove(name);
        self.numbers = FxHashMap::default();
    }

    /// A name for each wish, in order. Those with none get `stem` and a number, after the others
    /// have chosen.
    pub fn all<'a>(wishes: impl Iterator<Item = Option<&'a str>>, stem: &str) -> Vec<String> {
        let mut namer = Self::default();
        let named: Vec<Option<String>> = wishes.map(|wish| Some(namer.unique(wish?))).collect();
        named.into_iter().map(|name| name.unwrap_or_else(|| namer.numbered(stem))).collect()
    }
}
