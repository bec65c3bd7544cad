//! Keeps values on the operand stack, so that most of them need no local.
//!
//! A block is walked backwards. An operand stays on the stack if the instruction that makes it
//! comes just before what has been placed so far, or before a few whole statements. Instructions
//! keep their order, except that one with no effect but to allocate may move down to its only use.
//! Neither that nor the read of a variable moves across an assignment.

use cranelift_entity::SecondaryMap;

use super::select::{Selected, Selector, Tokens, Unwritable, Want, is_copy};
use super::token::Token;
use crate::formats::wasm::moves::{Mark, Role};
use crate::ir::{Block, BlockData, Effects, Exit, Inst, Op, Pos, Prim, Terminator, Type, Value};

/// How many instructions a value may wait on the stack for.
const LONGEST_WAIT: usize = 40;
const REF_I31: [u8; 2] = [0xfb, 0x1c];

#[derive(Clone, Copy, Default)]
struct Usage<'a> {
    assignments: u32,
    reads: u32,
    /// Its reads that have been found and not yet placed. They will come before all placed code.
    pending: u32,
    /// The instruction that gives it, if that is repeated at each use: the read of an immutable
    /// global, or a constant `i31`. Those compress well, and the index of a local does not.
    repeated: Option<&'a Inst>,
}

enum Task {
    Operand(Value, Want),
    /// Place statements until only the first so many instructions are left.
    Statements(usize),
    /// Place the instruction that makes this operand, and lift the floor that protected it.
    Resume(Value, Want, usize),
}

pub(super) struct Stackifier<'a, 'm> {
    selector: Selector<'a, 'm>,
    usage: SecondaryMap<Value, Usage<'a>>,
    /// The instructions of the current block that are not yet placed.
    rest: Vec<&'a Inst>,
    /// No instruction below this index may become part of the expression being built.
    floor: usize,
    tasks: Vec<Task>,
    backwards: Vec<Token>,
}

/// The tokens of one block.
pub(super) struct Stacked {
    /// They leave the stack empty.
    pub statements: Vec<Token>,
    /// They push the operands of the terminator, and run its operation if it has one.
    pub exit: Vec<Token>,
}

impl<'a, 'm> Stackifier<'a, 'm> {
    pub(super) fn new(selector: Selector<'a, 'm>, blocks: &[Block], zeroed: &[Value]) -> Self {
        let mut usage: SecondaryMap<Value, Usage<'a>> = SecondaryMap::new();
        usage.resize(selector.body.values.len());
        let blocks = || blocks.iter().map(|&block| &selector.body.blocks[block]);
        let params = selector.body.params.iter().chain(zeroed).copied();
        params.chain(blocks().flat_map(BlockData::defs)).for_each(|v| usage[v].assignments += 1);
        blocks().flat_map(BlockData::uses).for_each(|value| usage[value].reads += 1);
        for inst in blocks().flat_map(|data| &data.insts) {
            match (inst.op, inst.results.first()) {
                (Op::GetGlobal(global), Some(&result))
                    if !selector.module.globals[global].mutable
                        && usage[result].assignments == 1 =>
                {
                    usage[result].repeated = Some(inst);
                }
                (Op::Opaque(opaque), Some(&result))
                    if selector
                        .origin
                        .instructions
                        .get(opaque)
                        .is_some_and(|it| **it == REF_I31)
                        && selector.body.as_const(inst.args[0]).is_some()
                        && usage[result].assignments == 1 =>
                {
                    usage[result].repeated = Some(inst);
                }
                (Op::Prim(Prim::CheckIndex), _) => usage[inst.args[0]].reads += 1,
                _ => {}
            }
        }
        Self {
            selector,
            usage,
            rest: Vec::new(),
            floor: 0,
            tasks: Vec::new(),
            backwards: Vec::new(),
        }
    }

    pub(super) fn has_typed_references(&self) -> bool {
        self.selector.origin.features.typed_references
    }

    pub(super) fn block(&mut self, block: Block) -> Result<Stacked, Unwritable> {
        let data = &self.selector.body.blocks[block];
        let is_repeated =
            |inst: &Inst| inst.results.iter().any(|&v| self.usage[v].repeated.is_some());
        self.rest = data.insts.iter().filter(|inst| !is_repeated(inst)).collect();
        if matches!(data.term.exit, Exit::Try(_)) {
            // The operands are computed under the handlers, which must see no other exception.
            let throws =
                |inst: &&Inst| inst.effects(self.selector.module).intersects(Effects::THROWS);
            self.floor = self.rest.iter().rposition(throws).map_or(0, |at| at + 1);
        }
        let selected = self.terminator(&data.term)?;
        self.place(selected);
        let exit = self.run()?;
        self.floor = 0;
        self.tasks.push(Task::Statements(0));
        Ok(Stacked { statements: self.run()?, exit })
    }

    fn terminator(&mut self, term: &Terminator) -> Result<Selected, Unwritable> {
        let Selector { module, body, func, .. } = self.selector;
        let wants = match term.exit {
            Exit::Try(op) => return self.marked(op, &term.args, term.pos, false),
            Exit::TailCall(op) => return self.marked(op, &term.args, term.pos, true),
            Exit::Throw => return Err(Unwritable::Operator("throw")),
            Exit::Return => module.signature(func).results.iter().map(|&ty| ty.into()).collect(),
            Exit::Jump => {
                body.blocks[term.edges[0].target].params.iter().map(|&v| self.storing(v)).collect()
            }
            Exit::Branch if body.ty(term.args[0]).referent().is_some() => {
                vec![body.ty(term.args[0]).nullable().into()]
            }
            Exit::Branch | Exit::Switch | Exit::Unreachable => vec![Type::I32.into()],
        };
        Ok(Selected { operands: term.uses().zip(wants).collect(), tokens: Tokens::new() })
    }

    /// Selects `op`, and says where it came from if a stack trace could show it.
    fn marked(
        &mut self,
        op: Op,
        args: &[Value],
        pos: Pos,
        tail: bool,
    ) -> Result<Selected, Unwritable> {
        let mut selected = self.selector.select(op, args, tail)?;
        let Selector { module, origin, .. } = self.selector;
        let role = match op {
            Op::Call(callee) if origin.names.len() <= callee.as_u32() as usize => Role::CallOfCopy,
            Op::Call(_) | Op::CallIndirect(_) => Role::Call,
            Op::Opaque(_) if op.effects(module) == Effects::ALL => Role::Call,
            _ => Role::Other,
        };
        if op.effects(module) != Effects::NONE && !selected.tokens.is_empty() {
            // A call may come after a `ref.func` of its own.
            let at = if role == Role::Other { 0 } else { selected.tokens.len() - 1 };
            selected.tokens.insert(at, Token::At(Mark { source: pos.column, role }));
        }
        Ok(selected)
    }

    fn storing(&self, variable: Value) -> Want {
        Want { ty: self.selector.body.ty(variable), into: Some(variable) }
    }

    fn run(&mut self) -> Result<Vec<Token>, Unwritable> {
        while let Some(task) = self.tasks.pop() {
            match task {
                Task::Operand(value, want) => self.operand(value, want)?,
                Task::Statements(left) if self.rest.len() > left => {
                    self.tasks.push(Task::Statements(left));
                    self.statement()?;
                }
                Task::Statements(_) => {}
                Task::Resume(value, want, floor) => {
                    self.floor = floor;
                    self.produce(value, want)?;
                }
            }
        }
        Ok(self.backwards.drain(..).rev().collect())
    }

    fn put(&mut self, tokens: Tokens) {
        self.backwards.extend(tokens.into_iter().rev());
    }

    fn place(&mut self, selected: Selected) {
        self.put(selected.tokens);
        for (value, want) in selected.operands {
            self.usage[value].pending += 1;
            self.tasks.push(Task::Operand(value, want));
        }
    }

    /// Places `inst`. If it is a copy, its operand is asked for what `want` needs of its result.
    fn instruction(&mut self, inst: &Inst, want: Option<Want>) -> Result<(), Unwritable> {
        let selected = match want {
            Some(want) if is_copy(inst.op) => {
                Selected { operands: [(inst.args[0], want)][..].into(), tokens: Tokens::new() }
            }
            _ => match self.mirrored(inst) {
                Some(op) => self.marked(op, &[inst.args[1], inst.args[0]], inst.pos, false)?,
                None => self.marked(inst.op, &inst.args, inst.pos, false)?,
            },
        };
        self.place(selected);
        Ok(())
    }

    /// The operator that does the same as `inst` with its two operands swapped, if they are then in
    /// the order in which they are made. A constant goes last, as other compilers have it.
    fn mirrored(&self, inst: &Inst) -> Option<Op> {
        let body = self.selector.body;
        let (Op::Prim(prim), &[left, right]) = (inst.op, &inst.args[..]) else { return None };
        let age = |value: Value| {
            self.rest.iter().rev().take(LONGEST_WAIT).position(|it| it.results.contains(&value))
        };
        let is_backwards = match (body.as_const(left), body.as_const(right)) {
            (Some(_), None) => true,
            (None, None) => age(left).zip(age(right)).is_some_and(|(left, right)| left < right),
            _ => false,
        };
        if is_backwards { mirror(prim, body.ty(left)).map(Op::Prim) } else { None }
    }

    fn statement(&mut self) -> Result<(), Unwritable> {
        let Some(inst) = self.rest.pop() else { return Ok(()) };
        if is_copy(inst.op) && (self.usage[inst.results[0]].reads == 0 || inst.args == inst.results)
        {
            return Ok(());
        }
        self.backwards.extend(inst.results.iter().map(|&result| Token::Set(result)));
        self.instruction(inst, inst.results.first().map(|&result| self.storing(result)))
    }

    fn operand(&mut self, value: Value, want: Want) -> Result<(), Unwritable> {
        self.usage[value].pending -= 1;
        let tokens = if let Some(constant) = self.selector.body.as_const(value) {
            self.selector.constant(constant, want)?
        } else if let Some(inst) = self.usage[value].repeated {
            let Op::GetGlobal(global) = inst.op else {
                let made = inst.op.types(self.selector.module, self.selector.func, &[Type::I32])?;
                self.backwards.extend(self.selector.convert(made.results[0], want.ty));
                return self.instruction(inst, None);
            };
            self.selector.global(global, want)
        } else if self.sink_maker(value) {
            return self.produce(value, want);
        } else if let Some(at) = self.maker_within_reach(value) {
            self.tasks.push(Task::Resume(value, want, self.floor));
            self.tasks.push(Task::Statements(at + 1));
            self.floor = at + 1;
            return Ok(());
        } else {
            self.selector.read(value, want, Token::Get)
        };
        self.put(tokens);
        Ok(())
    }

    /// Makes the instruction that gives `value` the last, if it is free to move.
    fn sink_maker(&mut self, value: Value) -> bool {
        let Usage { reads, assignments, .. } = self.usage[value];
        if (reads, assignments) != (1, 1) {
            return false;
        }
        let mut near = self.rest.iter().enumerate().skip(self.floor).rev().take(LONGEST_WAIT);
        let Some((at, &maker)) = near.find(|(_, inst)| inst.results[..] == [value]) else {
            return false;
        };
        let is_free = matches!(maker.op, Op::New(_) | Op::NewArray(_) | Op::Malloc(_))
            || maker.effects(self.selector.module) == Effects::NONE;
        let mut assigned = self.rest[at + 1..].iter().flat_map(|inst| &inst.results);
        if !is_free || assigned.any(|result| maker.args.contains(result)) {
            return false;
        }
        self.rest[at..].rotate_left(1);
        true
    }

    /// The index of the instruction that gives `value`, if the value can stay on the stack.
    fn maker_within_reach(&self, value: Value) -> Option<usize> {
        let Usage { reads, assignments, .. } = self.usage[value];
        // A value with other readers goes through its local, unless it was made just now.
        let reach = if (reads, assignments) == (1, 1) { LONGEST_WAIT } else { 1 };
        let candidates = self.rest.iter().enumerate().skip(self.floor).rev().take(reach);
        let movable = |inst: &Inst| inst.results.iter().all(|&v| self.usage[v].pending == 0);
        let (at, maker) = candidates
            .take_while(|(_, inst)| movable(inst))
            .find(|(_, inst)| inst.results.contains(&value))?;
        if maker.results.len() == 1 { Some(at) } else { None }
    }

    /// Places the last instruction, whose result `value` is wanted on the stack.
    fn produce(&mut self, value: Value, want: Want) -> Result<(), Unwritable> {
        let Some(maker) = self.rest.pop() else { return Ok(()) };
        let Usage { reads, assignments, .. } = self.usage[value];
        if (reads, assignments) != (1, 1) {
            let tokens = self.selector.read(value, want, Token::Tee);
            self.put(tokens);
            return self.instruction(maker, Some(self.storing(value)));
        }
        if !is_copy(maker.op) {
            self.backwards.extend(self.selector.convert(self.selector.body.ty(value), want.ty));
        }
        self.instruction(maker, Some(want))
    }
}

/// The operator for swapped operands of type `ty`. With floats, their order may choose the NaN.
fn mirror(prim: Prim, ty: Type) -> Option<Prim> {
    use Prim::{Fge, Fgt, Fle, Flt, Ge, GeU, Gt, GtU, Le, LeU, Lt, LtU};
    if prim.is_commutative() && !matches!(ty, Type::F32 | Type::F64) {
        return Some(prim);
    }
    let pairs = [(Lt, Gt), (Le, Ge), (LtU, GtU), (LeU, GeU), (Flt, Fgt), (Fle, Fge)];
    let mut both_ways = pairs.into_iter().flat_map(|(a, b)| [(a, b), (b, a)]);
    both_ways.find(|&(a, _)| a == prim).map(|(_, b)| b)
}
