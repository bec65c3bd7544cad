//! Nests the blocks of a reducible graph in `block`, `loop` and `if`.
//!
//! This follows Ramsey's "Beyond Relooper": a block with one way in is written where that edge
//! is, and any other follows a construct opened by its immediate dominator. On top of that, a
//! branch to whatever comes next is left out, an `if` serves as the label of its own join, and a
//! loop ends after its last backward branch.

use cranelift_entity::SecondaryMap;
use wasm_encoder::Instruction;

use super::narrowing::Narrowings;
use super::select::Unwritable;
use super::stackify::{Stacked, Stackifier};
use super::token::{Construct, Handlers, Label, Token, as_condition, is_negated};
use crate::analysis::ControlFlow;
use crate::formats::wasm::moves::{Mark, Role};
use crate::ir::{Block, BlockData, Body, Catch, Exit, Terminator};

/// An arm of up to this many blocks may be nested even if the other is smaller.
const SMALL_ARM: usize = 16;

/// What control reaches by running off the end of the code being written, if anything.
type Follow = Option<Label>;

enum Task {
    /// Write the edge between these blocks.
    Go(Block, Block, Follow),
    /// End the construct that this block follows, and write the block.
    Join(Block, Follow),
    /// Start the clause that holds the exception of this landing, and write the landing.
    Hold(Block),
    EndHold,
    /// The first arm of the `if` at this token is written. Write the other.
    OtherArm {
        open: usize,
        arm: Block,
        follow: Follow,
    },
    Else,
    End,
    /// End this loop, unless that has been done.
    EndLoop(Block),
}

pub(super) struct Structurer<'a, 'm> {
    body: &'a Body,
    flow: &'a ControlFlow,
    narrowings: &'a Narrowings,
    stackifier: Stackifier<'a, 'm>,
    legacy_try: bool,
    /// How many branches to each loop header are still to be written.
    back_edges: SecondaryMap<Block, usize>,
    /// The open constructs, with the header of each that is a loop.
    open: Vec<Option<Block>>,
    tasks: Vec<Task>,
    tokens: Vec<Token>,
}

impl<'a, 'm> Structurer<'a, 'm> {
    pub(super) fn new(
        body: &'a Body,
        flow: &'a ControlFlow,
        narrowings: &'a Narrowings,
        stackifier: Stackifier<'a, 'm>,
        legacy_try: bool,
    ) -> Self {
        Self {
            body,
            flow,
            narrowings,
            stackifier,
            legacy_try,
            back_edges: SecondaryMap::new(),
            open: Vec::new(),
            tasks: Vec::new(),
            tokens: Vec::new(),
        }
    }

    /// The tokens of a function with this many `results`, without its last `end`.
    pub(super) fn run(mut self, results: usize) -> Result<Vec<Token>, Unwritable> {
        let follow = if results <= 1 { Some(Label::Return) } else { None };
        self.block(self.body.entry(), follow)?;
        while let Some(task) = self.tasks.pop() {
            match task {
                Task::Go(from, to, follow) => match self.label(from, to) {
                    Some(label) => self.jump(label, follow),
                    None => self.block(to, follow)?,
                },
                Task::Join(join, follow) => {
                    self.drop_branch_to(Label::Forward(join));
                    self.end();
                    self.block(join, follow)?;
                }
                Task::Hold(holder) => {
                    self.tokens.push(Token::Hold);
                    self.tasks.push(Task::EndHold);
                    self.block(holder, None)?;
                }
                Task::EndHold => self.end_unreached(),
                Task::OtherArm { open, arm, follow } => self.other_arm(open, arm, follow)?,
                Task::Else => self.tokens.push(Token::Else),
                Task::End => self.end(),
                Task::EndLoop(header) if self.open.last() == Some(&Some(header)) => {
                    self.end_unreached();
                }
                Task::EndLoop(_) => {}
            }
        }
        self.drop_branch_to(Label::Return);
        Ok(self.tokens)
    }

    /// Whether `block` is reached by branching to a label, and not written in place.
    fn is_labelled(&self, block: Block) -> bool {
        let mut forward = self
            .flow
            .cfg()
            .predecessors(block)
            .filter(|&b| !self.flow.cfg().is_retreating(b, block));
        let needs_label = |from: Block| match &self.body.blocks[from].term {
            Terminator { exit: Exit::Try(_), edges, .. } => edges[0].target != block,
            Terminator { edges, .. } if self.narrowings[from].is_some() => edges[0].target == block,
            term => term.exit == Exit::Switch,
        };
        forward.next().is_some_and(needs_label) || forward.next().is_some()
    }

    fn label(&self, from: Block, to: Block) -> Option<Label> {
        if self.flow.cfg().is_retreating(from, to) {
            return Some(Label::Back(to));
        }
        if self.is_labelled(to) { Some(Label::Forward(to)) } else { None }
    }

    /// Notes that a branch to `label` has been written.
    fn count(&mut self, label: Label) -> Label {
        if let Label::Back(header) = label {
            self.back_edges[header] -= 1;
        }
        label
    }

    fn begin(&mut self, construct: Construct, label: Option<Label>) {
        let header = match label {
            Some(Label::Back(header)) => Some(header),
            _ => None,
        };
        self.open.push(header);
        let leads_to =
            if matches!(construct, Construct::Block | Construct::If) { label } else { None };
        self.tokens.push(Token::Open { construct, label, leads_to });
    }

    fn end(&mut self) {
        self.open.pop();
        self.tokens.push(Token::End);
    }

    /// Ends a construct that is only ever left by branches.
    fn end_unreached(&mut self) {
        self.end();
        self.tokens.push(Token::Dead);
    }

    /// The stack must be empty.
    fn end_finished_loops(&mut self) {
        while matches!(self.open.last(), Some(&Some(header)) if self.back_edges[header] == 0) {
            self.end();
        }
    }

    fn drop_branch_to(&mut self, label: Label) -> bool {
        self.tokens.pop_if(|last| matches!(last, Token::Br(to) if *to == label)).is_some()
    }

    fn jump(&mut self, label: Label, follow: Follow) {
        if matches!(label, Label::Forward(to) if self.body.blocks[to].params.is_empty()) {
            self.end_finished_loops();
        }
        if follow != Some(label) {
            let label = self.count(label);
            self.tokens.push(Token::Br(label));
        }
    }

    /// Writes `block`, with its parameters on the stack, and schedules all that it dominates.
    fn block(&mut self, block: Block, mut follow: Follow) -> Result<(), Unwritable> {
        let BlockData { params, term, catch, .. } = &self.body.blocks[block];
        if catch.is_none() || !Handlers::stores_payload(self.legacy_try, &self.body.blocks[block]) {
            self.tokens.extend(params.iter().rev().map(|&param| Token::Set(param)));
        }
        self.end_finished_loops();
        if self.flow.cfg().is_header(block) {
            let latches = self
                .flow
                .cfg()
                .predecessors(block)
                .filter(|&b| self.flow.cfg().is_retreating(b, block));
            self.back_edges[block] = latches.count();
            self.begin(Construct::Loop, Some(Label::Back(block)));
            self.tasks.push(Task::EndLoop(block));
            follow = None;
        }
        let Stacked { mut statements, mut exit } = self.stackifier.block(block)?;
        self.tokens.append(&mut statements);

        let joins: Vec<Block> = self
            .flow
            .dominators()
            .children(block)
            .filter(|&child| self.is_labelled(child))
            .collect();
        let own_join = joins.first().copied().filter(|&join| {
            !self.holds(join) && self.is_if(block, join) && !self.skips_null(block, join, &exit)
        });
        for &join in joins.iter().rev() {
            if self.holds(join) {
                self.tasks.push(Task::Hold(join));
                self.begin(Construct::Holder, Some(Label::Forward(join)));
                follow = None;
                continue;
            }
            self.tasks.push(Task::Join(join, follow));
            follow = Some(Label::Forward(join));
            if own_join != Some(join) {
                self.begin(Construct::Block, follow);
            }
        }
        if matches!(term.exit, Exit::Try(_)) {
            let handlers = Box::new(self.handlers(term));
            exit.insert(0, Token::Try(handlers.clone()));
            exit.push(Token::EndTry(handlers));
        }
        self.tokens.append(&mut exit);
        match term.exit {
            Exit::Jump | Exit::Try(_) => {
                self.tasks.push(Task::Go(block, term.edges[0].target, follow))
            }
            Exit::Branch if let Some(narrowing) = self.narrowings[block] => {
                let [passed, failed] = self.arms(block);
                self.tokens.push(Token::BrOn(narrowing, Label::Forward(passed)));
                self.tasks.push(Task::Go(block, failed, follow));
            }
            Exit::Branch if own_join.is_some() => self.labelled_if(block, follow),
            Exit::Branch => self.branch(block, follow),
            Exit::Switch => {
                let labels: Vec<Label> =
                    term.successors().flat_map(|to| self.label(block, to)).collect();
                let labels: Vec<Label> =
                    labels.into_iter().map(|label| self.count(label)).collect();
                self.tokens.push(Token::BrTable(labels));
            }
            Exit::Return => self.jump(Label::Return, follow),
            Exit::Unreachable | Exit::Throw => {
                self.tokens.push(Token::At(Mark { source: term.pos.column, role: Role::Other }));
                self.tokens.push(Token::Plain(Instruction::Unreachable));
            }
            Exit::TailCall(_) => {}
        }
        Ok(())
    }

    fn holds(&self, block: Block) -> bool {
        Handlers::holds(self.legacy_try, &self.body.blocks[block])
    }

    fn handlers(&self, term: &Terminator) -> Handlers {
        let everything = Catch { tag: None, with_exception: false };
        let mut landings = Vec::new();
        for landing in term.successors().skip(1) {
            landings.push((self.body.blocks[landing].catch.unwrap_or(everything), landing));
        }
        Handlers { success: term.edges[0].target, landings, legacy: self.legacy_try }
    }

    fn arms(&self, block: Block) -> [Block; 2] {
        [0, 1].map(|at| self.body.blocks[block].term.edges[at].target)
    }

    /// Whether `block` ends in an `if` that can be the label of `join`.
    fn is_if(&self, block: Block, join: Block) -> bool {
        self.body.blocks[block].term.exit == Exit::Branch
            && self.narrowings[block].is_none()
            && match self.arms(block).map(|arm| (arm, self.label(block, arm))) {
                [(_, None), (_, None)] => true,
                [(_, None), (other, _)] | [(other, _), (_, None)] => other == join,
                _ => false,
            }
    }

    /// Whether `block` goes to `join` on a null, for which `br_on_null` is shorter than an `if`.
    fn skips_null(&self, block: Block, join: Block, exit: &[Token]) -> bool {
        let [.., Token::Tee(tested, _), Token::Plain(Instruction::RefIsNull)] = *exit else {
            return false;
        };
        let [on_null, other] = self.arms(block);
        let first_read = self.body.blocks[other].uses().any(|value| value == tested);
        self.stackifier.has_typed_references() && on_null == join && first_read
    }

    /// Finishes the condition of the branch that ends `block`, and passes its hint on.
    fn condition(&mut self, block: Block, negate: bool) {
        as_condition(&mut self.tokens, negate);
        let Terminator { likely, pos, .. } = self.body.blocks[block].term;
        if let Some(likely) = likely {
            let role = Role::Branch(likely != negate);
            self.tokens.push(Token::At(Mark { source: pos.column, role }));
        }
    }

    fn labelled_if(&mut self, block: Block, join: Follow) {
        let [mut first, mut second] = self.arms(block);
        let swap = self.label(block, first).is_some()
            || self.label(block, second).is_none() && is_negated(&self.tokens);
        if swap {
            (first, second) = (second, first);
        }
        self.condition(block, swap);
        self.begin(Construct::If, join);
        if self.label(block, second).is_none() {
            self.tasks.extend([Task::Go(block, second, join), Task::Else]);
        }
        self.tasks.push(Task::Go(block, first, join));
    }

    fn branch(&mut self, block: Block, follow: Follow) {
        let arms = self.arms(block);
        let labels = arms.map(|arm| self.label(block, arm));
        // The arm that is dealt with first: by `br_if` if it has a label, or else inside an `if`.
        let first = match labels {
            [None, None] => self.arm_to_nest(block, arms),
            [Some(a), Some(b)] => {
                usize::from(Some(a) == follow || Some(b) != follow && matches!(b, Label::Back(_)))
            }
            [taken, _] => usize::from(taken.is_none()),
        };
        self.condition(block, first == 1);
        if let Some(label) = labels[first] {
            let label = self.count(label);
            self.tokens.push(Token::BrIf(label));
            self.tasks.push(Task::Go(block, arms[1 - first], follow));
        } else {
            self.tasks.push(Task::OtherArm {
                open: self.tokens.len(),
                arm: arms[1 - first],
                follow,
            });
            self.tasks.push(Task::Go(block, arms[first], None));
            self.begin(Construct::If, None);
        }
    }

    /// Nesting the smaller arm keeps a long run of early exits flat.
    fn arm_to_nest(&self, block: Block, arms: [Block; 2]) -> usize {
        let leaves = |arm: Block| {
            self.flow
                .loops()
                .headed_by(block)
                .is_some_and(|this| !self.flow.loops().contains(this, arm))
        };
        let sizes = arms.map(|arm| self.flow.dominators().subtree(arm).len());
        let shorter = usize::from(is_negated(&self.tokens));
        match arms.map(leaves) {
            [true, false] if sizes[0] > 1 => 1,
            [false, true] if sizes[1] > 1 => 0,
            _ if sizes[shorter] <= SMALL_ARM.max(sizes[1 - shorter]) => shorter,
            _ => 1 - shorter,
        }
    }

    /// If the first arm ended by branching to `follow`, an `else` says the same in fewer bytes.
    fn other_arm(&mut self, open: usize, arm: Block, follow: Follow) -> Result<(), Unwritable> {
        let falls = follow.is_some_and(|to| to != Label::Return && self.drop_branch_to(to));
        if falls {
            self.tokens[open] =
                Token::Open { construct: Construct::If, label: None, leads_to: follow };
            self.tokens.push(Token::Else);
            self.tasks.push(Task::End);
        } else {
            self.end();
        }
        self.block(arm, follow)
    }
}
