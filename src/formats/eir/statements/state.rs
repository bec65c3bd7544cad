//! The variables and blocks that the lines of a function have named so far.

use crate::diagnostic::Diagnostic;
use crate::formats::eir::cursor::Name;
use crate::formats::eir::draft::{Draft, DraftBlock, Variable};
use crate::formats::eir::scope::{Scope, Table};
use crate::ir::{Block, Pos, Type, Value};

pub(super) struct Statements<'r, 'a> {
    pub scope: &'r mut Scope<'a>,
    pub draft: Draft<'a>,
    pub variables: Table<'a, Value>,
    pub labels: Table<'a, Block>,
    /// The block that takes the next statement, until it has an ending.
    pub open: Option<Block>,
    pub failure_landings: Vec<Block>,
    /// The last line was bad. It may have been a label or an ending, so neither is missed.
    pub after_fault: bool,
    pub faults: &'r mut Vec<Diagnostic>,
}

impl<'a> Statements<'_, 'a> {
    pub(super) fn finish(mut self, end: Pos) -> Draft<'a> {
        if self.draft.layout.is_empty() {
            self.current(end);
        }
        self.close_block(end);
        let Self { mut draft, variables, labels, faults, .. } = self;
        draft.layout.extend(self.failure_landings);
        for Variable { name, .. } in draft.variables.values().filter(|it| !it.assigned) {
            let mut fault = variables.unknown(name, [], |other| draft.variables[other].assigned);
            fault.message = format!("`{:.80}` is read but never assigned", name.text);
            faults.push(fault);
        }
        for name in draft.blocks.values().filter(|it| !it.defined).flat_map(|it| &it.name) {
            faults.push(labels.unknown(name, [], |other| draft.blocks[other].defined));
        }
        draft
    }

    pub(super) fn close_block(&mut self, pos: Pos) {
        if self.open.take().is_some() && !self.after_fault {
            let fault = Diagnostic::new(pos, "the block before this has no ending");
            self.faults.push(fault.with_help("end it with `jump`, `branch` or `return`"));
        }
    }

    pub(super) fn start(&mut self, block: Block) -> Block {
        self.draft.blocks[block].defined = true;
        self.draft.layout.push(block);
        *self.open.insert(block)
    }

    pub(super) fn unnamed_block(&mut self) -> Block {
        self.draft.blocks.push(DraftBlock { defined: true, ..DraftBlock::default() })
    }

    /// The block for a statement at `pos`. Only the first one needs no label.
    pub(super) fn current(&mut self, pos: Pos) -> Block {
        if let Some(block) = self.open {
            return block;
        }
        if !self.draft.layout.is_empty() && !self.after_fault {
            let fault = Diagnostic::new(pos, "this comes after the end of its block");
            self.faults.push(fault.with_help("put a label before it"));
        }
        let block = self.unnamed_block();
        self.start(block)
    }

    pub(super) fn block_named(&mut self, name: Name<'a>) -> Block {
        self.labels.get_or_define(&name.clone(), || {
            self.draft.blocks.push(DraftBlock { name: Some(name), ..DraftBlock::default() })
        })
    }

    pub(super) fn variable(&mut self, name: Name<'a>) -> Value {
        self.variables.get_or_define(&name.clone(), || {
            self.draft.variables.push(Variable { name, ty: None, declared: false, assigned: false })
        })
    }

    pub(super) fn assign(&mut self, name: Name<'a>, ty: Option<Type>) -> Value {
        let pos = name.pos;
        if self.scope.generics.bound.constants.contains_key(&*name.text) {
            self.faults.push(Diagnostic::new(pos, format!("`{}` is a constant here", name.text)));
        }
        let value = self.variable(name);
        let variable = &mut self.draft.variables[value];
        variable.assigned = true;
        match (variable.ty, ty) {
            (Some(old), Some(new)) if old != new => {
                let old = self.scope.module.types.show(old);
                let message = format!("`{}` was declared as `{old}` before", variable.name.text);
                self.faults.push(Diagnostic::new(pos, message));
            }
            (_, Some(_)) => (variable.ty, variable.declared) = (ty, true),
            _ => {}
        }
        value
    }
}
