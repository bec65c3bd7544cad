//! Structured control flow as blocks and edges.
//!
//! A label is a block whose parameters take the branch's operands. An instruction that may throw
//! inside a handled region ends its block with a `Try`; it is a *site*, and collects one landing
//! from each clause around it that may take its exception, innermost first, as the constructs are closed.

use cranelift_entity::EntityRef;
use wasmparser::{AbstractHeapType, BlockType, BrTable, Operator, Result};

use super::frame::{Frame, TypeList};
use super::sites::Sites;
use super::translator::Translator;
use crate::ir::{Block, Catch, Edge, Exit, Inst, Op, Terminator, Type, Value};

fn clause(catch: &wasmparser::Catch) -> (Catch, u32) {
    let (tag, with_exception, label) = match *catch {
        wasmparser::Catch::One { tag, label } => (Some(tag), false, label),
        wasmparser::Catch::OneRef { tag, label } => (Some(tag), true, label),
        wasmparser::Catch::All { label } => (None, false, label),
        wasmparser::Catch::AllRef { label } => (None, true, label),
    };
    (Catch { tag, with_exception }, label)
}

impl Translator<'_> {
    /// Translates one valid instruction.
    pub(super) fn instruction(&mut self, operator: &Operator<'_>, encoding: &[u8]) -> Result<()> {
        use Operator as O;
        match *operator {
            O::Block { .. }
            | O::Loop { .. }
            | O::If { .. }
            | O::Try { .. }
            | O::TryTable { .. }
                if self.block.is_none() =>
            {
                self.skipped += 1;
            }
            O::End | O::Delegate { .. } if self.skipped > 0 => self.skipped -= 1,
            _ if self.skipped > 0 => {}
            O::Else => self.else_arm(),
            O::Catch { tag_index } => self.catch_arm(Some(tag_index)),
            O::CatchAll => self.catch_arm(None),
            O::End => self.close(0),
            O::Delegate { relative_depth } => self.close(relative_depth),
            _ if self.block.is_none() => {}

            O::Block { blockty } => self.open(blockty, false),
            O::Loop { blockty } => self.open_loop(blockty),
            O::If { blockty } => self.open_if(blockty),
            O::Try { blockty } => {
                (self.legacy_try, self.cx.features.legacy_try) = (true, true);
                self.open(blockty, true);
            }
            O::TryTable { ref try_table } => {
                self.cx.features.try_table = true;
                self.open(try_table.ty, true);
                self.frame(0).clauses = try_table.catches.iter().map(clause).collect();
            }
            O::Rethrow { relative_depth } => {
                let exception = self.exception(relative_depth);
                self.stack.push(exception);
                self.throw(operator, &encoding[..1], vec![self.cx.types.caught()]);
            }

            O::Unreachable => self.end_block(Exit::Unreachable, &[], []),
            O::Return => {
                let results = self.take(self.frames[0].carried.len());
                self.end_block(Exit::Return, &results, []);
            }
            O::Br { relative_depth } => self.jump(relative_depth),
            O::BrIf { relative_depth } => {
                let condition = self.pop_truth();
                let edge = self.edge(relative_depth);
                self.branch(condition, true, edge);
            }
            O::BrTable { ref targets } => self.switch(targets)?,
            O::BrOnNull { relative_depth } => {
                let reference = self.pop();
                let is_null = self.is_null(reference);
                let edge = self.edge(relative_depth);
                self.branch(is_null, true, edge);
                self.push_as(reference, self.body.ty(reference).non_null());
            }
            O::BrOnNonNull { relative_depth } => {
                let reference = self.pop();
                let is_null = self.is_null(reference);
                let ty = self.body.ty(reference).non_null();
                self.branch_as(is_null, false, relative_depth, reference, ty);
            }
            O::BrOnCast { relative_depth, to_ref_type, .. } => {
                self.branch_on_cast(relative_depth, self.cx.types.reference(to_ref_type), true);
            }
            O::BrOnCastFail { relative_depth, to_ref_type, .. } => {
                self.branch_on_cast(relative_depth, self.cx.types.reference(to_ref_type), false);
            }
            _ => self.operation(operator, encoding),
        }
        Ok(())
    }

    /// The edge to the label at `depth`, with operands that stay on the stack.
    fn edge(&mut self, depth: u32) -> Edge {
        let carried = self.frame(depth).carried.clone();
        let target = self.frame(depth).label.unwrap_or_else(|| self.block_with(&carried));
        self.frame(depth).label = Some(target);
        Edge { target, args: self.peek(carried.len()) }
    }

    /// Jumps to the label at `depth`, if control gets here.
    fn jump(&mut self, depth: u32) {
        if self.block.is_some() {
            let edge = self.edge(depth);
            self.end_block(Exit::Jump, &[], [edge]);
        }
    }

    /// Takes `edge` if `condition` is `when`, and otherwise goes on in a new block.
    fn branch(&mut self, condition: Value, when: bool, edge: Edge) {
        let next = self.body.add_block(None);
        let edges = if when { [edge, next.into()] } else { [next.into(), edge] };
        self.end_block(Exit::Branch, &[condition], edges);
        self.block = Some(next);
    }

    /// A branch to the label at `depth` whose last operand is `reference`, known there to be a `ty`.
    fn branch_as(&mut self, condition: Value, when: bool, depth: u32, reference: Value, ty: Type) {
        let taken = self.body.add_block(None);
        self.branch(condition, when, taken.into());
        let next = self.block.replace(taken);
        self.push_as(reference, ty);
        self.jump(depth);
        self.pop();
        self.block = next;
    }

    fn branch_on_cast(&mut self, depth: u32, to: Type, on_success: bool) {
        let reference = self.pop();
        let from = self.body.ty(reference);
        let rest = if matches!(to, Type::Ref(_)) { from.non_null() } else { from };
        let (taken, stays) = if on_success { (to, rest) } else { (rest, to) };
        let passes = self.compute(Op::IsInstance(to), &[reference], Type::Bool);
        self.branch_as(passes, on_success, depth, reference, taken);
        self.push_as(reference, stays);
    }

    fn push_as(&mut self, reference: Value, ty: Type) {
        let already = self.cx.module.types.is_subtype(self.body.ty(reference), ty);
        let narrowed =
            if already { reference } else { self.compute(Op::CastPointer(ty), &[reference], ty) };
        self.stack.push(narrowed);
    }

    fn switch(&mut self, table: &BrTable<'_>) -> Result<()> {
        let index: Value = self.pop();
        let depths = table.targets().chain([Ok(table.default())]);
        let edges: Vec<Edge> = depths.map(|depth| Ok(self.edge(depth?))).collect::<Result<_>>()?;
        self.end_block(Exit::Switch, &[index], edges);
        Ok(())
    }

    /// The parameters and results of a construct.
    fn shape(&self, ty: BlockType) -> (TypeList, TypeList) {
        match ty {
            BlockType::Empty => Default::default(),
            BlockType::Type(ty) => (TypeList::new(), [self.cx.types.value(ty)][..].into()),
            BlockType::FuncType(index) => {
                let signature = self.signature(self.cx.types.at(index));
                (signature.params.into(), signature.results.into())
            }
        }
    }

    fn open(&mut self, ty: BlockType, catches: bool) {
        // A local may be assigned on only some of the paths through the construct.
        self.settle();
        let (params, carried) = self.shape(ty);
        let catcher = if catches { Some(self.frames.len()) } else { self.frame(0).catcher };
        let height = self.stack.len() - params.len();
        self.frames.push(Frame { carried, height, catcher, ..Frame::default() });
    }

    fn open_loop(&mut self, ty: BlockType) {
        self.open(ty, false);
        let (params, _) = self.shape(ty);
        let header = self.block_with(&params);
        let frame = self.frame(0);
        (frame.carried, frame.label, frame.is_loop) = (params, Some(header), true);
        self.jump(0);
        self.restart(header);
    }

    fn open_if(&mut self, ty: BlockType) {
        let condition = self.pop_truth();
        self.open(ty, false);
        let otherwise = self.body.add_block(None);
        self.branch(condition, false, otherwise.into());
        let height = self.frame(0).height;
        self.frame(0).otherwise = Some((otherwise, self.stack[height..].into()));
    }

    /// Goes on in `block` with the stack as it was outside the innermost construct.
    fn restart(&mut self, block: Block) {
        let height = self.frame(0).height;
        self.truncate(height);
        self.enter(block);
    }

    fn else_arm(&mut self) {
        if let Some((arm, params)) = self.frame(0).otherwise.take() {
            self.jump(0);
            self.restart(arm);
            self.stack.extend(params);
        }
    }

    /// A `catch` or `catch_all` of a legacy `try`.
    fn catch_arm(&mut self, tag: Option<u32>) {
        self.jump(0);
        self.frame(0).catcher = self.frame(1).catcher;
        let mut sites = std::mem::take(&mut self.frame(0).sites);
        let caught = self.caught(&mut sites, tag);
        self.frame(0).sites = sites;
        if caught.is_empty() {
            return;
        }
        let catch = Catch { tag, with_exception: false };
        let arm = self.block_with(&self.payload(catch));
        let first = self.body.blocks.len();
        self.add_landings(&caught, catch, arm);
        self.frame(0).landings = (first..self.body.blocks.len()).map(Block::new).collect();
        self.frame(0).exception = None;
        self.restart(arm);
    }

    /// What the arm of the legacy `try` at `depth` has caught.
    fn exception(&mut self, depth: u32) -> Value {
        if let Some(variable) = self.frame(depth).exception {
            return variable;
        }
        let variable = self.body.add_value(self.cx.types.caught(), None);
        for landing in std::mem::take(&mut self.frame(depth).landings) {
            let data = &mut self.body.blocks[landing];
            data.params.push(variable);
            data.catch = data.catch.map(|catch| Catch { with_exception: true, ..catch });
        }
        *self.frame(depth).exception.insert(variable)
    }

    /// Ends a construct. What it has not caught goes on as if raised in the construct at `depth`.
    fn close(&mut self, depth: u32) {
        self.else_arm();
        let joins = self.frame(0).label.is_some() && !self.frame(0).is_loop;
        if joins {
            self.jump(0);
        }
        let Some(Frame { carried, label, height, mut sites, clauses, .. }) = self.frames.pop()
        else {
            return;
        };
        for (catch, depth) in clauses {
            let caught = self.caught(&mut sites, catch.tag);
            if !caught.is_empty() {
                let carried = self.frame(depth).carried.clone();
                let label = self.frame(depth).label.unwrap_or_else(|| self.block_with(&carried));
                self.frame(depth).label = Some(label);
                self.add_landings(&caught, catch, label);
            }
        }
        if joins && let Some(join) = label {
            self.truncate(height);
            self.enter(join);
        }
        if self.frames.is_empty() {
            if self.block.is_some() {
                let results = self.take(carried.len());
                self.end_block(Exit::Return, &results, []);
            }
        } else if let Some(catcher) = self.frame(depth).catcher {
            self.frames[catcher].sites.append(sites);
        } else {
            sites.unhandled().into_iter().for_each(|site| self.untry(site));
        }
    }

    /// What a landing for `catch` receives.
    fn payload(&self, catch: Catch) -> Vec<Type> {
        let tagged = |tag: u32| self.signature(self.cx.tags[tag as usize]).params;
        let mut payload = catch.tag.map(tagged).unwrap_or_default();
        if catch.with_exception {
            payload.push(Type::NonNull(self.cx.types.abstract_type(AbstractHeapType::Exn)));
        }
        payload
    }

    /// Those of `sites` whose exceptions a clause for `tag` may take.
    fn caught(&mut self, sites: &mut Sites, tag: Option<u32>) -> Vec<Block> {
        sites.catch(tag, &mut self.landings).unwrap_or_else(|| {
            self.obstacle = Some("too many of its calls are inside too many handlers");
            Vec::new()
        })
    }

    /// Gives each site a landing that leads to `handler`.
    fn add_landings(&mut self, sites: &[Block], catch: Catch, handler: Block) {
        let payload = self.payload(catch);
        for &site in sites {
            let landing = self.block_with(&payload);
            let data = &mut self.body.blocks[landing];
            data.catch = Some(catch);
            let edge = Edge { target: handler, args: data.params[..].into() };
            data.term = Terminator::jump(edge, self.pos);
            self.body.blocks[site].term.edges.push(landing.into());
        }
    }

    /// Makes an ordinary instruction of a site that no clause was found for.
    fn untry(&mut self, site: Block) {
        let Terminator { exit, args, edges, pos, .. } = self.body.blocks[site].term.clone();
        if let (Exit::Try(op), [success]) = (exit, &edges[..]) {
            let results = std::mem::take(&mut self.body.blocks[success.target].params);
            self.body.blocks[site].insts.push(Inst::new(op, &args, &results, pos));
            self.body.blocks[site].term = Terminator::jump(success.target, pos);
        }
    }
}
