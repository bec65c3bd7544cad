//! A run of instructions, and which classes of its e-graph stand for them.
//!
//! *Members* compute, and extraction may rearrange them. *Effects* keep their order, and each
//! either stays or goes. *Inputs* are values that cost nothing more to read.

use egg::Id;
use rustc_hash::{FxHashMap, FxHashSet};
use smallvec::SmallVec;

use super::function::Function;
use crate::ir::{Block, Op, Pos, Value};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(super) enum Role {
    /// It cannot trap, so it can be anywhere.
    Pure,
    /// It may trap, so it or an equal has to run in its place.
    Trap,
    /// It is computed before the window, and nothing else on this path needs it.
    Borrowed,
}

/// An instruction that computes a scalar or a pointer from others.
#[derive(Clone)]
pub(super) struct Member {
    /// Its place in the block.
    pub index: usize,
    pub pos: Pos,
    pub op: Op,
    pub role: Role,
    pub value: Value,
    pub class: Id,
    pub operands: SmallVec<[(Value, Id); 3]>,
    /// Something other than a member reads it, or it may trap.
    pub is_root: bool,
}

/// A value that the window can read without computing it.
#[derive(Clone)]
pub(super) struct Input {
    pub value: Value,
    pub class: Id,
    /// The first place in the block where it may be read.
    pub ready: usize,
    /// The last place where it can be read without a copy, since a loop variable shares a local
    /// with its next value.
    pub expires: usize,
}

impl Input {
    pub fn new(value: Value, class: Id) -> Self {
        Self { value, class, ready: 0, expires: usize::MAX }
    }
}

/// A value at a location. The location is the classes of an object and a key.
#[derive(Clone, Copy)]
pub(super) struct Held {
    pub location: [Id; 2],
    pub value: Value,
    pub class: Id,
}

#[derive(Clone)]
pub(super) enum Effect {
    /// With what it puts in the new object, and a length that it is given.
    Allocate {
        object: Id,
        contents: Vec<Held>,
    },
    Load(Held),
    Store {
        held: Held,
        before: Id,
        after: Id,
    },
    Free {
        after: Id,
    },
    /// A copy, a cast or a test of a reference, whose result is in this class.
    Look(Id),
    /// A `ptradd` into a new object. It is a member too, but has to go if the object does.
    Offset(Id),
}

impl Effect {
    /// What it shows to be in memory.
    pub fn held(&self) -> &[Held] {
        match self {
            Self::Allocate { contents, .. } => contents,
            Self::Load(held) | Self::Store { held, .. } => std::slice::from_ref(held),
            _ => &[],
        }
    }
}

#[derive(Clone)]
pub(super) struct Window {
    pub block: Block,
    /// Earlier code that rules can see into, and that is never changed.
    pub context: Vec<Member>,
    pub members: Vec<Member>,
    pub inputs: Vec<Input>,
    /// Each with its place in the block.
    pub effects: Vec<(usize, Effect)>,
    /// Nothing before this place may change, since some terms assume that it has run.
    pub first_open: usize,
    /// Some term assumes that an operation has not trapped. In code that cannot be reached, true
    /// rules can then prove anything.
    pub has_assumptions: bool,
}

impl Window {
    pub fn new(block: Block) -> Self {
        let (context, members, inputs, effects, first_open, has_assumptions) = Default::default();
        Self { block, context, members, inputs, effects, first_open, has_assumptions }
    }

    /// The class of a variable that the window computes or reads.
    pub fn class_of(&self, value: Value) -> Option<Id> {
        let inputs = self.inputs.iter().map(|it| (it.value, it.class));
        inputs
            .chain(self.members.iter().map(|it| (it.value, it.class)))
            .find(|it| it.0 == value)
            .map(|it| it.1)
    }

    /// Readies the members and inputs for extraction, as `function` is now.
    pub fn place(&mut self, function: &Function) {
        let block = self.block;
        let removed =
            self.effects.iter().map(|it| it.0).filter(|&it| function.is_removed_at(block, it));
        let removed: FxHashSet<usize> = removed.collect();
        let place = |value: Value| {
            if function.definitions.block(value)? == block {
                function.definitions.index(value)
            } else {
                None
            }
        };
        let is_gone = |value: Value| place(value).is_some_and(|index| removed.contains(&index));
        self.members.retain(|member| !is_gone(member.value));
        self.inputs.retain(|input| !is_gone(input.value));
        let closed = self.members.iter().take_while(|it| it.index < self.first_open).count();
        self.inputs.extend(self.members[..closed].iter().map(|it| Input::new(it.value, it.class)));
        self.context.extend(self.members.drain(..closed));

        let mut inner_uses: FxHashMap<Value, u32> = FxHashMap::default();
        for (value, _) in self.members.iter_mut().flat_map(|member| &mut member.operands) {
            *value = function.resolve(*value);
            *inner_uses.entry(*value).or_default() += 1;
        }
        for member in &mut self.members {
            let inner = inner_uses.get(&member.value).copied().unwrap_or(0);
            member.is_root = match member.role {
                Role::Pure => function.uses[member.value] > inner,
                Role::Trap => true,
                Role::Borrowed => false,
            };
        }

        for input in &mut self.inputs {
            let reads = |member: &&Member| member.operands.iter().any(|it| it.0 == input.value);
            let readers = || self.members.iter().filter(reads).map(|member| member.index);
            input.ready = place(input.value).map_or(0, |index| index + 1);
            if function.doubtful.contains(&input.value) {
                input.ready = readers().next().unwrap_or(input.ready);
            }
            if let Some(&next) = function.successors.get(&input.value)
                && let Some(home) = function.definitions.block(next)
                && function.flow.dominators().dominates(home, block)
            {
                input.expires = readers().chain(place(next)).max().unwrap_or(0);
            }
        }
    }
}
