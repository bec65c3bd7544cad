//! What became of each allocation site, and why.

use std::fmt;

use rustc_hash::FxHashMap;
use serde::Serialize;

use crate::ir::{Func, Pos};

/// What became of an allocation.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "lowercase")]
#[non_exhaustive]
pub enum Fate {
    /// It never runs.
    Removed,
    /// It runs only on the paths that need the object.
    Delayed,
    /// It runs as often as before.
    Kept,
}

/// Why an object had to exist.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
#[non_exhaustive]
pub enum Reason {
    /// The operation or terminator of this name needs it.
    Operation(&'static str),
    /// It meets something that it cannot be merged with at a join.
    Join,
    /// It does not keep its shape round a loop.
    Loop,
    /// It is too large, its size is not constant, or too many objects are live at once.
    Limit,
    /// It has a finalizer, or no rule removes allocations.
    NoRule,
}

impl Reason {
    /// The operation's name, or `join`, `loop`, `limit` or `no rule`.
    pub fn name(self) -> &'static str {
        match self {
            Self::Operation(name) => name,
            Self::Join => "join",
            Self::Loop => "loop",
            Self::Limit => "limit",
            Self::NoRule => "no rule",
        }
    }
}

impl Serialize for Reason {
    fn serialize<S: serde::Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.serialize_str(self.name())
    }
}

/// One place that forced an allocation.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[non_exhaustive]
pub struct Cause {
    /// Where it is in the source.
    pub pos: Pos,
    /// What is there.
    pub reason: Reason,
}

/// The story of one allocation site in one function.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct Remark {
    /// The function that holds it, after any inlining.
    pub function: &'static str,
    /// That function's id.
    #[serde(skip)]
    pub func: Func,
    /// That function is gone, so this copy of the site never runs. Any inlined copy has a remark of
    /// its own.
    pub in_removed_function: bool,
    /// Where it is in the source.
    pub pos: Pos,
    /// The variable that it assigns, if that has a name.
    pub variable: Option<&'static str>,
    /// The type that it allocates.
    #[serde(rename = "type")]
    pub ty: &'static str,
    /// What became of it.
    pub fate: Fate,
    /// What forced it, in source order. Empty if it was removed.
    pub causes: Vec<Cause>,
}

/// A merged object can be forced in any number of places; the first few tell the story.
pub(super) const MOST_CAUSES: usize = 8;

impl Remark {
    /// Copies of one site share its position. Built code has none, so names stand in.
    fn site(&self) -> (Pos, Option<&'static str>) {
        (self.pos, if self.pos.is_known() { None } else { self.variable })
    }

    /// Brings the remarks of one function up to date with those of a `later` walk over it.
    pub(crate) fn update(remarks: &mut Vec<Self>, later: Vec<Self>) {
        let mut latest: FxHashMap<(Pos, Option<&str>), usize> = FxHashMap::default();
        let earlier = std::mem::take(remarks);
        for remark in later {
            match latest.get(&remark.site()) {
                Some(&index) => remarks[index].add_copy(remark),
                None => {
                    latest.insert(remark.site(), remarks.len());
                    remarks.push(remark);
                }
            }
        }
        for remark in earlier {
            match latest.get(&remark.site()).map(|&index| &mut remarks[index]) {
                // The later walk found it where the earlier one had moved it.
                Some(new) if new.fate == Fate::Kept && remark.fate != Fate::Kept => {
                    new.fate = Fate::Delayed;
                }
                Some(_) => {}
                None => remarks.push(remark),
            }
        }
        remarks.sort_by_key(Self::site);
    }

    fn add_copy(&mut self, copy: Self) {
        if self.fate != copy.fate {
            self.fate = Fate::Delayed;
        }
        self.causes.extend(copy.causes);
        self.causes.sort_unstable();
        self.causes.dedup();
        self.causes.truncate(MOST_CAUSES);
    }
}

impl fmt::Display for Remark {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let fate = match self.fate {
            Fate::Removed => "removed",
            Fate::Delayed => "delayed",
            Fate::Kept => "kept",
        };
        write!(f, "@{} {}: `{}` {fate}", self.function, self.pos, self.ty)?;
        for (index, Cause { pos, reason }) in self.causes.iter().enumerate() {
            let lead = if index == 0 { ", forced by" } else { "," };
            write!(f, "{lead} {} at {pos}", reason.name())?;
        }
        Ok(())
    }
}
