//! A function under construction. Each addition is checked, and refused with its cause.

use std::panic::Location;
use std::sync::atomic::{AtomicU64, Ordering};

use cranelift_entity::{EntitySet, SecondaryMap};

use super::operands::{Label, Operand, Operands, Owner, Var};
use crate::ir::check::{Checked, Code, require};
use crate::ir::{
    Block, Body, Edge, Exit, Func, Inst, Module, Op, Pos, Terminator, Value, Values, reached_from,
};

const FOREIGN: &str = "mentions something of another module";

/// Where a step was taken: in the front end's Rust, and in the program that it translates.
pub(super) type StepOrigin = (&'static Location<'static>, Pos);

pub(super) struct Draft<'m> {
    pub module: &'m mut Module,
    pub func: Func,
    pub body: Body,
    pub current: Block,
    pub pos: Pos,
    pub ended: EntitySet<Block>,
    /// Where the user's blocks and variables were made.
    pub blocks_made: SecondaryMap<Block, Option<StepOrigin>>,
    pub variables_made: SecondaryMap<Value, Option<StepOrigin>>,
    owner: Owner,
}

impl<'m> Draft<'m> {
    pub fn new(module: &'m mut Module, func: Func) -> Self {
        static OWNERS: AtomicU64 = AtomicU64::new(0);
        let owner = Owner(OWNERS.fetch_add(1, Ordering::Relaxed));
        let mut body = Body::default();
        let current = body.add_block(None);
        if module.funcs.is_valid(func) {
            let types = module.signature(func).params.iter();
            body.params = types.map(|&ty| body.add_value(ty, None)).collect();
        }
        let (pos, ended, blocks_made, variables_made) = Default::default();
        Self { module, func, body, current, pos, ended, blocks_made, variables_made, owner }
    }

    pub fn var(&self, value: Value) -> Var {
        Var { owner: self.owner, value }
    }

    pub fn label(&self, block: Block) -> Label {
        Label { owner: self.owner, block }
    }

    pub fn value_of(&self, var: Var) -> Checked<Value> {
        require!(var.owner == self.owner, "a variable belongs to another function")?;
        let name = || self.code().name(var.value);
        require!(self.module.has_value(&self.body.values[var.value]), "{} {FOREIGN}", name())?;
        Ok(var.value)
    }

    pub fn block_of(&self, label: Label) -> Checked<Block> {
        require!(label.owner == self.owner, "a block belongs to another function")?;
        Ok(label.block)
    }

    pub fn code(&self) -> Code<'_> {
        Code { module: self.module, func: self.func, body: &self.body }
    }

    fn name(&self, block: Block) -> String {
        let unnamed =
            || if block == self.body.entry() { "entry".into() } else { block.to_string() };
        self.body.blocks[block].name.map_or_else(unnamed, |name| name.to_string())
    }

    pub fn resolve(&mut self, operands: impl Operands) -> Checked<Values> {
        let resolve_one = |operand: Operand| match operand {
            Operand::Var(var) => self.value_of(var),
            Operand::Const(constant) => {
                require!(self.module.has_constant(constant), "{constant:?} {FOREIGN}")?;
                let untyped = "null and undefined values need a type; use `constant`";
                Ok(self.body.constant(self.module.type_of(constant).ok_or(untyped)?, constant))
            }
        };
        operands.into_list().into_iter().map(resolve_one).collect()
    }

    pub fn operation(&mut self, op: Op, operands: impl Operands) -> Checked<Inst> {
        require!(self.module.has_op(op), "{op:?} {FOREIGN}")?;
        let args = self.resolve(operands)?;
        let types = self.code().check_op(op, &args)?.results.into_iter();
        let results: Values = types.map(|ty| self.body.add_value(ty, None)).collect();
        Ok(Inst::new(op, &args, &results, self.pos))
    }

    fn check_open(&self) -> Checked {
        let is_open = !self.ended.contains(self.current);
        require!(is_open, "the block `{}` has already ended", self.name(self.current))
    }

    pub fn push(&mut self, inst: Inst) -> Checked {
        self.check_open()?;
        self.code().check_inst(&inst)?;
        self.body.blocks[self.current].insts.push(inst);
        Ok(())
    }

    pub fn end(&mut self, exit: Exit, args: &[Value], targets: &[Label]) -> Checked {
        self.check_open()?;
        let edges = targets.iter().map(|&target| self.block_of(target).map(Edge::from));
        let edges: Vec<Edge> = edges.collect::<Checked<_>>()?;
        let term = Terminator::new(exit, args, edges, self.pos);
        if let Some(op) = term.op() {
            require!(self.module.has_op(op), "{op:?} {FOREIGN}")?;
        }
        self.code().check_terminator(&term)?;
        self.body.blocks[self.current].term = term;
        self.ended.insert(self.current);
        Ok(())
    }

    /// The blocks that some path leads to, in the order that they were made.
    pub fn reachable(&self) -> Vec<Block> {
        let blocks = &self.body.blocks;
        let seen = reached_from(vec![self.body.entry()], |block| blocks[block].term.successors());
        blocks.keys().filter(|block| seen.contains(block)).collect()
    }

    /// The first thing that `blocks` lack, and where the block or variable at fault was made.
    pub fn gap_in(&self, blocks: &[Block]) -> Option<(String, Option<StepOrigin>)> {
        if let Some(&open) = blocks.iter().find(|&&block| !self.ended.contains(block)) {
            let cause = format!("the block `{}` has no terminator", self.name(open));
            return Some((cause, self.blocks_made[open]));
        }
        let code = || blocks.iter().map(|&block| &self.body.blocks[block]);
        let mut assigned = EntitySet::new();
        assigned.extend(code().flat_map(|it| it.defs()).chain(self.body.params.iter().copied()));
        let is_known =
            |value: Value| assigned.contains(value) || self.body.as_const(value).is_some();
        let unknown = code().flat_map(|it| it.uses()).find(|&value| !is_known(value))?;
        let cause = format!("{} is read but never assigned", self.code().name(unknown));
        Some((cause, self.variables_made[unknown]))
    }
}
