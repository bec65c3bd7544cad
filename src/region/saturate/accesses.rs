//! What the effects so far have shown to be in memory. All classes are canonical.

use egg::Id;
use rustc_hash::{FxHashMap, FxHashSet};

use super::window::Held;
use crate::ir::Value;

#[derive(Default)]
pub(super) struct Accesses {
    objects: FxHashSet<Id>,
    locations: FxHashSet<[Id; 2]>,
    classes: FxHashMap<Id, Sightings>,
    /// The last value of each class at each location, and how often the class had changed by then.
    last_at: FxHashMap<(Id, [Id; 2]), (Value, u32)>,
}

/// The values of one class that were loaded or stored.
struct Sightings {
    last: Value,
    /// How often one differed from the one before it.
    changes: u32,
    first_written: Option<Value>,
    has_written_others: bool,
}

impl Accesses {
    pub fn add(&mut self, Held { location, value, class }: Held, is_write: bool) {
        self.objects.insert(location[0]);
        self.locations.insert(location);
        let first =
            Sightings { last: value, changes: 0, first_written: None, has_written_others: false };
        let seen = self.classes.entry(class).or_insert(first);
        seen.changes += u32::from(std::mem::replace(&mut seen.last, value) != value);
        seen.has_written_others |= is_write && *seen.first_written.get_or_insert(value) != value;
        self.last_at.insert((class, location), (value, seen.changes));
    }

    pub fn has_object(&self, object: Id) -> bool {
        self.objects.contains(&object)
    }

    pub fn has_location(&self, location: [Id; 2]) -> bool {
        self.locations.contains(&location)
    }

    /// The value that `load` reads. Unless `undef` is `strict`, equal values may differ in whether
    /// they are `undef`. So it has to be the very one that was stored or loaded, there and wherever
    /// a later store may alias.
    pub fn source(&self, load: Held, strict: bool) -> Option<Value> {
        let seen = self.classes.get(&load.class)?;
        let there = self.last_at.get(&(load.class, load.location));
        let (value, changes) = there.copied().unwrap_or((seen.last, 0));
        if strict || changes == seen.changes { Some(value) } else { None }
    }

    /// Whether an earlier write stored another value of the same class. One may be `undef` where
    /// the other is not, so this store has to stay.
    pub fn may_differ_by_undef(&self, stored: Held) -> bool {
        self.classes.get(&stored.class).is_some_and(|seen| {
            seen.has_written_others || seen.first_written.is_some_and(|it| it != stored.value)
        })
    }
}
