//! Where the functions of the input, and the instructions in them, are in the output.

#[derive(Default)]
pub(super) struct Moves {
    /// By index in the input. A function that was dropped has `None`.
    pub functions: Vec<Option<Moved>>,
    /// The index and the name of each function that the input lacks.
    pub added: Vec<(u32, &'static str)>,
}

impl Moves {
    /// What became of the function that had `index`, which may be any number at all.
    pub(super) fn of(&self, index: u32) -> Option<&Moved> {
        self.functions.get(index as usize)?.as_ref()
    }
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
    Rewritten { params: u32 },
}

/// The bytes of a body from offset `old` on are now at `new`: an index before them may have
/// changed its length.
#[derive(Clone, Copy)]
pub(super) struct Shift {
    pub old: u32,
    pub new: u32,
}

impl Moved {
    /// The offset in its body of the instruction that was at `old`, if that is still there.
    pub(super) fn offset(&self, old: u32) -> Option<u32> {
        let Change::Relinked(shifts) = &self.change else { return None };
        match shifts[..shifts.partition_point(|shift| shift.old <= old)].last() {
            Some(shift) => shift.new.checked_add(old - shift.old),
            None => Some(old),
        }
    }
}
