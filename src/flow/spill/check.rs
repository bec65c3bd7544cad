//! A plain check of the stores and reloads, which shares no logic with their placement.
//!
//! Like the checker of regalloc2, it follows which value of the original code each variable and
//! each slot holds on all paths. A suspension wipes the variables. Every use must find its value,
//! and whenever the generator stops, the owning slots must hold exactly what it owns.

use std::collections::{BTreeMap, BTreeSet};

use cranelift_entity::SecondaryMap;
use rustc_hash::FxHashSet;

use crate::analysis::{Cfg, Liveness};
use crate::ir::{Block, BlockData, Body, Exit, Field, Func, Inst, Module, Op, Pos, Symbol, Value};

/// A fault in the lowering of a generator. It is a bug in eggress.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("in `@{generator}` at {pos}: {problem}")]
pub struct SpillError {
    generator: Symbol,
    pos: Pos,
    problem: String,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
enum Location {
    Variable(Value),
    Slot(Field),
}

/// What each location surely holds: a value of the original code, or `None` for null.
type Contents = BTreeMap<Location, Option<Value>>;

/// Checks that `after` is `before` with a working traffic to and from the `slots` of `home`.
pub(super) fn check(
    before: &Body,
    after: &Body,
    home: Value,
    slots: &[Field],
    module: &Module,
    func: Func,
) -> Result<(), SpillError> {
    let liveness = Liveness::compute(before, &Cfg::compute(before));
    let mut followed = FxHashSet::default();
    for (block, data) in before.blocks.iter().filter(|(_, it)| it.term.exit == Exit::Try(Op::Yield))
    {
        followed.extend(liveness.live_out(block).iter().chain(&data.term.args[1..]));
    }
    let is_owning = |&slot: &Field| module.types.is_counted(module.types[slot].storage.ty);
    let owning: Vec<Field> = slots.iter().copied().filter(is_owning).collect();
    let checker = Checker { before, after, home, followed, owning };
    let generator = module.funcs[func].name;
    checker.run().map_err(|(pos, problem)| SpillError { generator, pos, problem })
}

type Checked = Result<(), (Pos, String)>;

struct Checker<'a> {
    before: &'a Body,
    after: &'a Body,
    home: Value,
    /// The values that a suspension would lose.
    followed: FxHashSet<Value>,
    owning: Vec<Field>,
}

impl Checker<'_> {
    /// Knowledge only shrinks as paths are added, so a fault that shows early is a real one.
    fn run(&self) -> Checked {
        let cfg = Cfg::compute(self.after);
        let mut start: Contents =
            self.owning.iter().map(|&it| (Location::Slot(it), None)).collect();
        self.after.params.iter().for_each(|&param| self.define(&mut start, param));
        let mut on_entry: SecondaryMap<Block, Option<Contents>> = SecondaryMap::new();
        on_entry[self.after.entry()] = Some(start);
        let mut pending = BTreeSet::from([0]);
        while let Some(block) = pending.pop_first().map(|rank| cfg.order()[rank as usize]) {
            let mut contents = on_entry[block].clone().unwrap_or_default();
            self.block(&mut contents, &self.after.blocks[block])?;
            for next in self.after.blocks[block].term.successors() {
                let size = on_entry[next].as_ref().map(Contents::len);
                let known = on_entry[next].get_or_insert_with(|| contents.clone());
                known.retain(|location, held| contents.get(location) == Some(held));
                if size != Some(known.len()) {
                    pending.insert(cfg.rank(next));
                }
            }
        }
        Ok(())
    }

    fn block(&self, contents: &mut Contents, block: &BlockData) -> Checked {
        let BlockData { params, insts, term, .. } = block;
        params.iter().for_each(|&param| self.define(contents, param));
        insts.iter().try_for_each(|inst| self.instruction(contents, inst))?;
        let mut held = match term.exit {
            Exit::Try(Op::Yield) => term.args[1..].iter().copied().map(Some).collect(),
            _ => Vec::new(),
        };
        let read = term.uses().count() - held.len();
        term.uses().take(read).try_for_each(|value| self.read(contents, value, term.pos))?;
        if !matches!(term.exit, Exit::Try(Op::Yield) | Exit::Return) {
            return Ok(());
        }
        contents.retain(|location, _| matches!(location, Location::Slot(_)));
        let found = self.owning.iter().map(|&slot| contents.get(&Location::Slot(slot)).copied());
        let mut found: Option<Vec<Option<Value>>> = found.filter(|it| *it != Some(None)).collect();
        held.sort_unstable();
        found.iter_mut().for_each(|found| found.sort_unstable());
        if found == Some(held) {
            return Ok(());
        }
        Err((term.pos, "the frame does not own exactly what the generator holds".to_owned()))
    }

    fn instruction(&self, contents: &mut Contents, inst: &Inst) -> Checked {
        let is_added = |value: Value| !self.before.values.is_valid(value);
        let (from, to) = match (inst.op, &inst.args[..], &inst.results[..]) {
            (Op::GetField(slot), &[object], &[result]) if object == self.home => {
                (Location::Slot(slot), Location::Variable(result))
            }
            (Op::SetField(slot), &[object, value], _) if object == self.home => {
                if self.after.as_const(value).is_some() {
                    contents.insert(Location::Slot(slot), None);
                    return Ok(());
                }
                (Location::Variable(value), Location::Slot(slot))
            }
            (Op::CastPointer(_), &[wide], &[result]) if is_added(wide) => {
                (Location::Variable(wide), Location::Variable(result))
            }
            _ => {
                inst.args.iter().try_for_each(|&arg| self.read(contents, arg, inst.pos))?;
                inst.results.iter().for_each(|&result| self.define(contents, result));
                return Ok(());
            }
        };
        match contents.get(&from).copied() {
            Some(held) => contents.insert(to, held),
            None => contents.remove(&to),
        };
        Ok(())
    }

    /// In a loop, whatever held the previous value of `variable` is now out of date.
    fn define(&self, contents: &mut Contents, variable: Value) {
        if self.followed.contains(&variable) {
            contents.retain(|_, held| *held != Some(variable));
            contents.insert(Location::Variable(variable), Some(variable));
        }
    }

    fn read(&self, contents: &Contents, value: Value, pos: Pos) -> Checked {
        if !self.followed.contains(&value)
            || contents.get(&Location::Variable(value)) == Some(&Some(value))
        {
            return Ok(());
        }
        let name = self.before.name_of(value);
        Err((pos, format!("`{name}` is used where it may not have been reloaded")))
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::formats::eir;
    use crate::ir::Const;

    const SPILLED: &str = "
        counted struct Cell { value: i64 }
        struct Home { plain: i64, owning: ref Cell }
        explicit generator @g(home: ref Home, x: i64, y: i64, c: ref Cell) yields i64 {
          setfield home, Home.plain, x
          setfield home, Home.owning, c
          try yield(y, c), resumed, raised
        resumed:
          x = getfield home, Home.plain
          c = getfield home, Home.owning
          decref c
          setfield home, Home.owning, null
          return x
        raised:
          unreachable
        }";

    fn problem_after(edit: impl FnOnce(&mut Body)) -> Option<String> {
        let module = eir::parse(SPILLED).unwrap();
        let func = module.func_named("g").unwrap();
        let mut after = module.funcs[func].body.clone().unwrap();
        let (mut before, home) = (after.clone(), after.params[0]);
        for block in before.blocks.values_mut() {
            block.insts.retain(|inst| inst.args[0] != home);
        }
        edit(&mut after);
        let slots = module.types.fields(after.ty(home).referent().unwrap());
        check(&before, &after, home, slots, &module, func).err().map(|error| error.problem)
    }

    #[test]
    fn wrong_traffic_is_caught() {
        let (entry, resumed) = (Block::from_u32(0), Block::from_u32(1));
        let without = |block: Block, at: usize| {
            problem_after(|body| drop(body.blocks[block].insts.remove(at))).unwrap()
        };
        assert_eq!(problem_after(|_| {}), None);
        assert!(without(entry, 0).contains("`x` is used"));
        assert!(without(resumed, 0).contains("`x` is used"));
        assert!(without(entry, 1).contains("does not own"));
        assert!(without(resumed, 3).contains("does not own"));
        let other_value =
            problem_after(|body| body.blocks[entry].insts[0].args[1] = body.params[2]);
        assert!(other_value.unwrap().contains("`x` is used"));
        let constant = problem_after(|body| {
            body.blocks[entry].insts[0].args[1] =
                body.constant(crate::ir::Type::I64, Const::I64(0));
        });
        assert!(constant.unwrap().contains("`x` is used"));
    }
}
