//! Cuts a spilled generator into ordinary functions: one makes the frame, and three continue it.
//!
//! `resume` and `throw` switch on the state to a landing of the last suspension. Each keeps only
//! the code that it can reach, so `throw` is small unless the generator catches. `close` runs none
//! of the generator's code: the owning slots are all that there is to release.

use super::edit::{Code, on_exception};
use super::frame::{ENTRY_NAMES, FrameType};
use super::suspensions::suspends;
use crate::flow::phis::place_phis;
use crate::ir::{
    Block, BlockData, Body, Const, Edge, Exit, Field, Form, Func, Function, Module, Op, Pos, Prim,
    Type, Types, Value,
};

const RUNNING: i32 = 0;
const FINISHED: i32 = 1;
/// The state at the first suspension, which is creation. The others follow.
const CREATED: i32 = 2;

/// Replaces the generator `func` by functions made from `body`, in which `home` has the slots.
/// Gives the function for each of [`Op::ON_GENERATORS`].
pub(super) fn install(
    module: &mut Module,
    func: Func,
    mut body: Body,
    home: Value,
    frame: &FrameType,
) -> Vec<Func> {
    let Function { name, noinline, pos, .. } = module.funcs[func];
    let mut entries = Vec::new();
    for (at, suffix) in ENTRY_NAMES.into_iter().enumerate() {
        let holder = module.types[module.types.fields(frame.object)[at]].storage.ty;
        let ty = holder.referent().unwrap_or(Types::any());
        let entry = module.declare_as(format!("{name}.{suffix}"), ty);
        (module.funcs[entry].noinline, module.funcs[entry].pos) = (noinline, pos);
        entries.push(entry);
    }

    let object = match frame.environment {
        Some(_) => body.add_value(Type::NonNull(frame.object), Some("generator".into())),
        None => home,
    };
    let cutter = Cutter { module, frame, object, home, pos };
    let maker = cutter.maker(body.clone(), &entries);
    let landings = cutter.leave_at_suspensions(&mut body, func);
    let arms = |way: usize| landings.iter().map(move |both| both[way]);
    let bodies = [
        maker,
        cutter.continuation(body.clone(), entries[0], arms(0)),
        cutter.continuation(body.clone(), entries[1], arms(1)),
        cutter.closer(body, entries[2]),
    ];

    for (&entry, mut body) in [func].iter().chain(&entries).zip(bodies) {
        body.form = Form::Locals;
        place_phis(&mut body);
        module.funcs[entry].body = Some(body);
    }
    let function = &mut module.funcs[func];
    (function.generator, function.explicit, function.separate_frame) = (false, false, false);
    entries
}

struct Cutter<'a> {
    module: &'a Module,
    frame: &'a FrameType,
    /// The variable for the generator object.
    object: Value,
    /// The variable for the object that has the slots.
    home: Value,
    pos: Pos,
}

impl Cutter<'_> {
    fn code<'b>(&'b self, body: &'b mut Body) -> Code<'b> {
        Code::new(body, &self.module.types, self.pos)
    }

    fn owning_slots(&self) -> impl Iterator<Item = Field> {
        let types = &self.module.types;
        self.frame.slots.iter().copied().filter(|&slot| types.is_counted(types[slot].storage.ty))
    }

    fn set_state(&self, code: &mut Code<'_>, state: i32) {
        code.store(self.object, self.frame.state, Const::I32(state));
    }

    /// The entry block, with its stores turned into the fields of a `new`.
    fn maker(&self, mut body: Body, entries: &[Func]) -> Body {
        let (types, entry) = (&self.module.types, body.entry());
        let zero = |&slot: &Field| (types[slot].storage.ty, Const::zero(types[slot].storage.ty));
        let mut slots: Vec<Value> =
            self.frame.slots.iter().map(zero).map(|(ty, zero)| body.constant(ty, zero)).collect();
        body.blocks[entry].insts.retain(|inst| {
            let Op::SetField(slot) = inst.op else { return true };
            slots[(types[slot].index - types[self.frame.slots[0]].index) as usize] = inst.args[1];
            false
        });
        let reference =
            |&it: &Func| body.constant(Type::NonNull(self.module.funcs[it].ty), Const::Func(it));
        let mut fields: Vec<Value> = entries.iter().map(reference).collect();
        fields.push(body.constant(Type::I32, Const::I32(CREATED)));

        let mut code = self.code(&mut body);
        if self.frame.environment.is_some() {
            code.emit(Op::New(self.frame.home), &slots, &[self.home]);
            slots = vec![self.home];
        }
        fields.extend(slots);
        code.emit(Op::New(self.frame.object), &fields, &[self.object]);
        code.end(entry, Exit::Return, &[self.object], Vec::new());
        body
    }

    /// Makes each way out record the state and give what `resume` gives. Returns the landings of
    /// each suspension, in the order of their states.
    fn leave_at_suspensions(&self, body: &mut Body, func: Func) -> Vec<[Block; 2]> {
        let mut code = self.code(body);
        self.owning_slots().for_each(|slot| code.store(self.home, slot, Const::Null));
        self.set_state(&mut code, FINISHED);
        let cleanup = code.insts;
        on_exception(body, self.module, cleanup, self.pos);

        let yields = self.module.generator_types(func).map_or(Type::Bool, |it| it.0);
        let zero = body.constant(yields, Const::zero(yields));
        let mut landings = Vec::new();
        for block in body.blocks.keys() {
            let (term, more) = (&body.blocks[block].term, suspends(body, block));
            let (value, pos) = (term.args.first().copied().unwrap_or(zero), term.pos);
            let state = if more { CREATED + landings.len() as i32 } else { FINISHED };
            if more {
                landings.push([term.edges[0].target, term.edges[1].target]);
            } else if term.exit != Exit::Return {
                continue;
            }
            let more = body.constant(Type::Bool, Const::Bool(more));
            let mut code = Code::new(body, &self.module.types, pos);
            self.set_state(&mut code, state);
            code.end(block, Exit::Return, &[more, value], Vec::new());
        }
        landings
    }

    /// Empties the entry block and starts it anew for `entry`. Gives the state that it finds,
    /// and a block that traps.
    fn prologue(&self, code: &mut Code<'_>, entry: Func) -> (Value, Block) {
        let params = self.module.signature(entry).params.iter().zip(["self", "sent"]);
        code.body.params =
            params.map(|(&ty, name)| code.body.add_value(ty, Some(name.into()))).collect();
        let (start, generator) = (code.body.entry(), code.body.params[0]);
        code.body.blocks[start] = BlockData::default();
        code.emit(Op::CastPointer(Type::NonNull(self.frame.object)), &[generator], &[self.object]);
        if let Some(environment) = self.frame.environment {
            code.emit(Op::GetField(environment), &[self.object], &[self.home]);
        }
        let state = code.load(self.object, self.frame.state);

        let block = code.body.add_block(None);
        let running = code.body.constant(Type::I32, Const::I32(RUNNING));
        let mut code = self.code(code.body);
        let is_running = code.value(Prim::Eq, &[state, running], Type::Bool);
        code.emit(Op::FailResume, &[is_running], &[]);
        code.end(block, Exit::Unreachable, &[], Vec::new());
        (state, block)
    }

    fn continuation(&self, mut body: Body, entry: Func, arms: impl Iterator<Item = Block>) -> Body {
        let mut code = self.code(&mut body);
        let (state, refusal) = self.prologue(&mut code, entry);
        let (start, dispatch) = (code.body.entry(), code.body.add_block(None));
        let created = code.body.constant(Type::I32, Const::I32(CREATED));
        let case = code.value(Prim::Sub, &[state, created], Type::I32);
        let is_suspended = code.value(Prim::Ge, &[state, created], Type::Bool);
        code.end(start, Exit::Branch, &[is_suspended], vec![dispatch.into(), refusal.into()]);

        let (sent, blocks) = (&code.body.params[1..], &code.body.blocks);
        let edge =
            |target: Block| Edge { target, args: sent[..blocks[target].params.len()].into() };
        let edges: Vec<Edge> = arms.map(edge).collect();
        self.set_state(&mut code, RUNNING);
        code.end(dispatch, Exit::Switch, &[case], edges);
        body
    }

    fn closer(&self, mut body: Body, entry: Func) -> Body {
        let mut code = self.code(&mut body);
        let (state, refusal) = self.prologue(&mut code, entry);
        let (start, finish) = (code.body.entry(), code.body.add_block(None));
        let running = code.body.constant(Type::I32, Const::I32(RUNNING));
        let is_running = code.value(Prim::Eq, &[state, running], Type::Bool);
        code.end(start, Exit::Branch, &[is_running], vec![refusal.into(), finish.into()]);

        self.set_state(&mut code, FINISHED);
        for slot in self.owning_slots() {
            let held = code.load(self.home, slot);
            code.store(self.home, slot, Const::Null);
            code.emit(Op::DecRef, &[held], &[]);
        }
        code.end(finish, Exit::Return, &[], Vec::new());
        body
    }
}
