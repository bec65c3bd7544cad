//! From a parallel copy to a sequence: a local is written only once nothing still has to read it.
//!
//! What then remains are cycles. One is broken through a copy that has been made anyway, or else
//! through a temporary, and one temporary for each type serves the whole body.

use cranelift_entity::SecondaryMap;
use cranelift_entity::packed_option::PackedOption;
use rustc_hash::FxHashMap;

use crate::ir::{Body, Inst, Op, Pos, Type, Value};

/// One part of a parallel copy. `from` is another local, or a constant.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(super) struct Move {
    pub(super) to: Value,
    pub(super) from: Value,
}

/// The part that a local plays in the copy at hand. It is blank between copies.
#[derive(Clone, Copy, Default)]
struct Role {
    /// What it has yet to receive.
    awaits: PackedOption<Value>,
    /// How many moves have yet to read it.
    readers: u32,
    /// A local of the same type that already holds its old value.
    saved_in: PackedOption<Value>,
}

#[derive(Default)]
pub(super) struct Sequencer {
    roles: SecondaryMap<Value, Role>,
    temporaries: FxHashMap<Type, Value>,
}

impl Sequencer {
    /// How many temporaries have been added.
    pub(super) fn temporaries(&self) -> usize {
        self.temporaries.len()
    }

    /// Instructions with the effect of doing all `moves` at once.
    pub(super) fn sequence(&mut self, body: &mut Body, moves: &[Move], pos: Pos) -> Vec<Inst> {
        let mut insts = Vec::with_capacity(moves.len());
        for &Move { to, from } in moves {
            self.roles[to].awaits = from.into();
            self.roles[from].readers += 1;
        }
        for &Move { to, .. } in moves {
            self.unwind(body, to, pos, &mut insts);
        }
        // A cycle with a member that is saved already needs no temporary, so those go first.
        for may_save in [false, true] {
            for &Move { to, from } in moves {
                if self.roles[to].awaits.is_none() {
                    continue;
                }
                let saved = match self.roles[from].saved_in.expand() {
                    Some(saved) => saved,
                    None if may_save => self.save(body, from, pos, &mut insts),
                    None => continue,
                };
                self.roles[to].awaits = saved.into();
                self.roles[saved].readers += 1;
                self.roles[from].readers -= 1;
                self.unwind(body, from, pos, &mut insts);
            }
        }
        insts.iter().for_each(|inst| self.roles[inst.args[0]] = Role::default());
        moves.iter().for_each(|done| self.roles[done.from] = Role::default());
        insts
    }

    /// Writes `to` if nothing reads it, then its source if that is now free, and so on.
    fn unwind(&mut self, body: &Body, mut to: Value, pos: Pos, insts: &mut Vec<Inst>) {
        while self.roles[to].readers == 0
            && let Some(from) = self.roles[to].awaits.take()
        {
            let op = body.as_const(from).map_or(Op::SameAs, |_| Op::Const);
            insts.push(Inst::new(op, &[from], &[to], pos));
            self.roles[from].readers -= 1;
            if body.ty(to) == body.ty(from) {
                self.roles[from].saved_in = to.into();
            }
            to = from;
        }
    }

    fn save(&mut self, body: &mut Body, value: Value, pos: Pos, insts: &mut Vec<Inst>) -> Value {
        let ty = body.ty(value);
        let saved = *self.temporaries.entry(ty).or_insert_with(|| body.add_value(ty, None));
        insts.push(Inst::new(Op::SameAs, &[value], &[saved], pos));
        saved
    }
}
