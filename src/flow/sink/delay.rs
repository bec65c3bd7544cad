//! Sinking within a block: the next value of a variable waits for the last read of the old one.
//!
//! In `j = i + 1; s = s * i`, with `j` to become `i`, the two overlap and need a copy. With the
//! instructions swapped they share a local. Values count as one variable if edges connect them.

use cranelift_entity::EntityRef;
use cranelift_entity::packed_option::PackedOption;
use smallvec::SmallVec;

use crate::flow::clean::must_run;
use crate::ir::{Body, Inst, Module, Value};

/// How far an instruction may be delayed.
const WINDOW: usize = 32;

/// Delays pure instructions, with those that depend on them, where that ends an overlap.
pub(super) fn delay_next_values(body: &mut Body, module: &Module) {
    let variables = Variables::compute(body);
    for block in body.blocks.keys() {
        for at in (0..body.blocks[block].insts.len().saturating_sub(1)).rev() {
            let insts = &body.blocks[block].insts;
            let window = at..insts.len().min(at + WINDOW);
            let can_wait = |inst: &Inst| {
                inst.op.effects(module).is_functional() && !must_run(body, module, inst)
            };
            let delayed = variables.plan(&insts[window.clone()], can_wait).unwrap_or_default();
            let Some((&last, delayed)) = delayed.split_last() else { continue };
            let insts = &mut body.blocks[block].insts[window];
            for (done, &place) in delayed.iter().rev().enumerate() {
                insts[place..=last - done].rotate_left(1);
            }
        }
    }
}

/// A union-find over the values that edges pass or receive.
struct Variables(Vec<PackedOption<Value>>);

impl Variables {
    fn compute(body: &Body) -> Self {
        let mut found = Self(vec![None.into(); body.values.len()]);
        for (param, arg) in body.blocks.values().flat_map(|block| body.passed_by(block)) {
            if body.as_const(arg).is_none() {
                let (a, b) = (found.root(param), found.root(arg));
                found.0[a.max(b).index()] = a.min(b).into();
            }
        }
        // Parents come before their children, so one pass leaves every value pointing at its root.
        for at in 0..found.0.len() {
            found.0[at] = found.0[at].expand().and_then(|parent| found.of(parent)).into();
        }
        found
    }

    fn root(&mut self, mut value: Value) -> Value {
        loop {
            let parent = self.of(value).unwrap_or(value);
            let next = self.of(parent).unwrap_or(parent);
            self.0[value.index()] = next.into();
            if next == value {
                return value;
            }
            value = next;
        }
    }

    fn of(&self, value: Value) -> Option<Value> {
        self.0[value.index()].expand()
    }

    /// If the first of `insts` should wait: the places of it and of what must wait with it, and
    /// then the place of the last read of the old value, which they are to follow.
    fn plan(
        &self,
        insts: &[Inst],
        can_wait: impl Fn(&Inst) -> bool,
    ) -> Option<SmallVec<[usize; 4]>> {
        let &[next] = &insts[0].results[..] else { return None };
        let variable = Some(self.of(next)?);
        let is_version = |&value: &Value| self.of(value) == variable;
        let reads_old = |inst: &Inst| inst.args.iter().any(|arg| *arg != next && is_version(arg));
        let assigns = insts[1..].iter().position(|inst| inst.results.iter().any(is_version));
        let last =
            1 + insts[1..assigns.map_or(insts.len(), |at| at + 2)].iter().rposition(reads_old)?;

        let mut delayed: SmallVec<[usize; 4]> = SmallVec::new();
        for (at, inst) in insts[..=last].iter().enumerate() {
            let waiting = || delayed.iter().map(|&place| &insts[place]);
            if at == 0
                || waiting().any(|w| w.results.iter().any(|result| inst.args.contains(result)))
            {
                if !can_wait(inst) || at > 0 && reads_old(inst) {
                    return None;
                }
                delayed.push(at);
                continue;
            }
            // Passing the next value of an operand would only trade one overlap for another.
            let read = |assigned: Value| {
                waiting().flat_map(|w| &w.args).any(|&arg| self.of(arg) == Some(assigned))
            };
            if inst.results.iter().filter_map(|&result| self.of(result)).any(read) {
                return None;
            }
        }
        delayed.push(last);
        Some(delayed)
    }
}
