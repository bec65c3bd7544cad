//! Names for output. Each is legal and unique, and is the source's own wherever that is possible.

use std::borrow::Cow;

use cranelift_entity::{EntityRef, SecondaryMap};
use rustc_hash::{FxHashMap, FxHashSet};

use crate::ir::Symbol;

/// Which names a form of Bril can hold.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Spelling {
    /// Any string, as in JSON.
    Any,
    /// ASCII letters, digits, `_`, `%` and `.`, with no digit or dot in front.
    Identifiers,
}

impl Spelling {
    fn legalize(self, name: &str) -> Cow<'_, str> {
        let opens = |c: char| c.is_ascii_alphabetic() || matches!(c, '_' | '%');
        let illegal = |c: char| !opens(c) && !c.is_ascii_digit() && c != '.';
        if self == Self::Any || name.starts_with(opens) && !name.contains(illegal) {
            return name.into();
        }
        let legal = name.replace(illegal, "_");
        if legal.starts_with(opens) { legal.into() } else { format!("_{legal}").into() }
    }
}

/// One namespace: the functions of a program, or the variables or the labels of a function.
pub(super) struct Names<K: EntityRef> {
    spelling: Spelling,
    given: SecondaryMap<K, Option<Symbol>>,
    taken: FxHashSet<Symbol>,
    /// The last number that was put after each stem.
    numbers: FxHashMap<Symbol, u32>,
}

impl<K: EntityRef> Names<K> {
    /// Each name in `wishes` goes to the first key that wishes for it.
    pub fn new(spelling: Spelling, wishes: impl Iterator<Item = (K, Option<Symbol>)>) -> Self {
        let mut given: SecondaryMap<K, Option<Symbol>> = SecondaryMap::new();
        let mut taken = FxHashSet::default();
        for (key, wish) in wishes.filter_map(|(key, wish)| Some((key, wish?))) {
            if given[key].is_none()
                && matches!(spelling.legalize(wish.as_str()), Cow::Borrowed(_))
                && taken.insert(wish)
            {
                given[key] = Some(wish);
            }
        }
        Self { spelling, given, taken, numbers: FxHashMap::default() }
    }

    /// The name of `key`. If it has none yet, it gets one made from `wish`, or else from `stem`.
    pub fn of(&mut self, key: K, wish: Option<Symbol>, stem: &str) -> Symbol {
        let name =
            self.given[key].unwrap_or_else(|| self.fresh(wish.map_or(stem, |wish| wish.as_str())));
        *self.given[key].insert(name)
    }

    /// A name like `stem` that nothing else has.
    pub fn fresh(&mut self, stem: &str) -> Symbol {
        let stem: Symbol = self.spelling.legalize(stem).as_ref().into();
        let mut name = stem;
        while !self.taken.insert(name) {
            let number = self.numbers.entry(stem).or_default();
            *number += 1;
            name = format!("{stem}.{number}").into();
        }
        name
    }
}
