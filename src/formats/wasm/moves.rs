//! Where the functions of the input, and the instructions in them, are in the output.

#[derive(Default)]
pub(super) struct Moves {
    /// By index in the input. A function that was dropped has `None`.
    pub functions: Vec<Option<Moved>>,
    /// The functions that the input lacks.
    pub added: Vec<Added>,
}

impl Moves {
    /// The moves of a module with so many `functions` that stays as it is.
    pub(super) fn none(functions: usize) -> Self {
        let unmoved = |index: u32| Some(Moved { index, change: Change::Relinked(Vec::new()) });
        Self { functions: (0..functions as u32).map(unmoved).collect(), added: Vec::new() }
    }

    /// What became of the function that had `index`, which may be any number at all.
    pub(super) fn of(&self, index: u32) -> Option<&Moved> {
        self.functions.get(index as usize)?.as_ref()
    }

    /// The index and the marks of each function that has new code.
    pub(super) fn new_code(&self) -> impl Iterator<Item = (u32, &[(u32, Mark)])> {
        let rewritten = self.functions.iter().flatten().filter_map(|moved| match &moved.change {
            Change::Rewritten { marks, .. } => Some((moved.index, &marks[..])),
            Change::Relinked(_) => None,
        });
        rewritten.chain(self.added.iter().map(|added| (added.index, &added.marks[..])))
    }
}

pub(super) struct Added {
    pub index: u32,
    pub name: &'static str,
    /// The index in the input of the function that it is a copy of.
    pub source: Option<u32>,
    pub marks: Vec<(u32, Mark)>,
}

#[derive(Clone)]
pub(super) struct Moved {
    /// Its index in the output.
    pub index: u32,
    pub change: Change,
}

#[derive(Clone)]
pub(super) enum Change {
    /// It has the same instructions, which lie as these shifts say, in their order.
    Relinked(Vec<Shift>),
    /// It has new code, and of its locals only this many parameters are the same.
    Rewritten { params: u32, marks: Vec<(u32, Mark)> },
}

/// Where an instruction of new code came from.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(super) struct Mark {
    /// An offset into the whole input: after inlining it may lie in any function.
    pub source: u32,
    pub role: Role,
}

/// One instruction of the input can become several, and an annotation suits only one of them.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(super) enum Role {
    Call,
    /// A call of a copy, which takes other arguments than the input's call did.
    CallOfCopy,
    /// An `if` or a `br_if` whose condition is usually this.
    Branch(bool),
    Other,
}

/// The bytes of a body from offset `old` on are now at `new`: an index before them may have
/// changed its length.
#[derive(Clone, Copy)]
pub(super) struct Shift {
    pub old: u32,
    pub new: u32,
}

/// Where the `shifts` have put the instruction at offset `old`.
pub(super) fn shifted(shifts: &[Shift], old: u32) -> u32 {
    match shifts[..shifts.partition_point(|shift| shift.old <= old)].last() {
        Some(shift) => shift.new.saturating_add(old - shift.old),
        None => old,
    }
}
