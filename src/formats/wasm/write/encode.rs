//! From tokens to the bytes of a function body.

use cranelift_entity::SecondaryMap;
use wasm_encoder::{BlockType, Encode, Function, Instruction, RefType, ValType};

use super::locals::Locals;
use super::select::Selector;
use super::token::{Construct, Demand, Handlers, Label, Narrowing, Token};
use crate::formats::wasm::moves::{Mark, Role};
use crate::formats::wasm::origin::{Code, Mention};
use crate::formats::wasm::scalars;
use crate::ir::{Block, Catch, Func, Packing, Prim, Type, Value};

/// `return_call_indirect` has the immediates of `call_indirect`, after this opcode.
const RETURN_CALL_INDIRECT: u8 = 0x13;
/// The opcodes of `throw` and `throw_ref`, which need no `unreachable` after them.
const THROWS: [u8; 2] = [0x08, 0x0a];

pub(super) struct Encoder<'a, 'm> {
    cx: Selector<'a, 'm>,
    locals: &'a Locals,
    legacy_try: bool,
    /// For each open construct, the function's first: whether its `end` needs values.
    open: Vec<bool>,
    /// The places in `open` of each block's forward and backward label.
    places: SecondaryMap<Block, (usize, usize)>,
    code: Code,
}

impl<'a, 'm> Encoder<'a, 'm> {
    pub(super) fn new(cx: Selector<'a, 'm>, locals: &'a Locals, legacy_try: bool) -> Self {
        let open = vec![!cx.module.signature(cx.func).results.is_empty()];
        Self { cx, locals, legacy_try, open, places: SecondaryMap::new(), code: Code::default() }
    }

    pub(super) fn run(mut self, tokens: &[Token]) -> Code {
        use Instruction as I;
        let declared = self.locals.declared.iter().map(|&ty| self.cx.table.value(ty));
        let declared: Vec<ValType> = declared.collect();
        self.code.bytes = Function::new_with_locals_types(declared).into_raw_body();
        let source = self.cx.module.funcs[self.cx.func].pos.column;
        self.code.marks.push((0, Mark { source, role: Role::Other }));
        for (index, &param) in (0..).zip(&self.cx.body.params) {
            if let Some(local) = self.locals.index(param).filter(|&local| local != index) {
                self.put(I::LocalGet(index));
                self.put(I::LocalSet(local));
            }
        }
        let mut rest = tokens;
        while let [token, after @ ..] = rest {
            rest = after;
            if let [Token::At(_), Token::Plain(I::Unreachable), later @ ..] = after
                && self.always_throws(token)
            {
                rest = later;
            }
            match after.first().and_then(|next| self.fused(token, next)) {
                Some(both) => {
                    self.put(both);
                    rest = &after[1..];
                }
                None => self.token(token, after.first()),
            }
        }
        self.put(I::End);
        self.code
    }

    fn always_throws(&self, token: &Token) -> bool {
        match *token {
            Token::Opaque(opaque) => THROWS.contains(&self.cx.origin.instructions[opaque][0]),
            _ => matches!(token, Token::Rethrow(_)),
        }
    }

    /// One instruction for two tokens.
    fn fused(&self, token: &Token, next: &Token) -> Option<Instruction<'static>> {
        use Instruction as I;
        let Token::Plain(first) = token else { return None };
        let types = &self.cx.module.types;
        let widens = |packing: Option<Packing>| {
            let extension =
                if packing == Some(Packing::U8) { Prim::Extend8 } else { Prim::Extend16 };
            matches!(next, &Token::Prim(prim, Type::I32) if prim == extension)
        };
        match *first {
            I::StructGetU { struct_type_index, field_index } => {
                let fields = types.fields(self.cx.origin.types.at(struct_type_index));
                if widens(types[fields[field_index as usize]].storage.packing) {
                    Some(I::StructGetS { struct_type_index, field_index })
                } else {
                    None
                }
            }
            I::ArrayGetU(index) => {
                let element = types.element(self.cx.origin.types.at(index))?;
                if widens(element.packing) { Some(I::ArrayGetS(index)) } else { None }
            }
            _ => None,
        }
    }

    fn put(&mut self, instruction: Instruction<'_>) {
        instruction.encode(&mut self.code.bytes);
    }

    fn token(&mut self, token: &Token, next: Option<&Token>) {
        use Instruction as I;
        match *token {
            Token::At(mark) => self.code.marks.push((self.code.bytes.len() as u32, mark)),
            Token::Plain(ref instruction) => instruction.encode(&mut self.code.bytes),
            Token::Prim(prim, ty) => self.scalar(prim, ty),
            Token::Normalize => match next {
                Some(Token::Plain(I::Select | I::TypedSelect(_) | I::I32Eqz)) => {}
                _ => {
                    self.put(I::I32Eqz);
                    self.put(I::I32Eqz);
                }
            },
            Token::Opaque(opaque) => self.code.bytes.extend(&self.cx.origin.instructions[opaque]),
            Token::TailOpaque(opaque) => {
                self.code.bytes.push(RETURN_CALL_INDIRECT);
                self.code.bytes.extend(&self.cx.origin.instructions[opaque][1..]);
            }
            Token::Call(func) => self.mention(I::Call, func, false),
            Token::TailCall(func) => self.mention(I::ReturnCall, func, false),
            Token::RefFunc(func) => self.mention(I::RefFunc, func, true),
            Token::Rethrow(holder) => self.put(I::Rethrow(self.depth(Label::Forward(holder)))),

            Token::Get(variable, demand) => self.read(I::LocalGet, variable, demand),
            Token::Tee(variable, demand) => self.read(I::LocalTee, variable, demand),
            Token::Set(variable) => self.set(variable),
            Token::Undefine(_) => {}

            Token::Open { construct: Construct::Cast, .. } => {
                self.open.push(true);
                self.put(I::Block(BlockType::Result(RefType::ANYREF.into())));
            }
            Token::Open { construct, label, leads_to } => {
                let results = leads_to.map(|to| self.carried(to)).unwrap_or_default();
                match label {
                    Some(Label::Forward(block)) => self.places[block].0 = self.open.len(),
                    Some(Label::Back(block)) => self.places[block].1 = self.open.len(),
                    _ => {}
                }
                let ty = self.begin(&results);
                self.put(match construct {
                    Construct::Block | Construct::Cast => I::Block(ty),
                    Construct::Loop => I::Loop(ty),
                    Construct::If => I::If(ty),
                    Construct::Holder => I::Try(ty),
                });
                // A second `try` sends all other exceptions past the holder, to the caller.
                if construct == Construct::Holder {
                    self.begin_bare_try();
                }
            }
            Token::Else => self.put(I::Else),
            Token::Hold => {
                self.delegate(Label::Return);
                self.put(I::CatchAll);
            }
            Token::End => self.end(),
            Token::Dead if self.open.last() == Some(&true) => self.put(I::Unreachable),
            Token::Dead => {}
            Token::Br(Label::Return) => self.put(I::Return),
            Token::Br(label) => self.put(I::Br(self.depth(label))),
            Token::BrIf(label) => self.put(I::BrIf(self.depth(label))),
            Token::BrOnNull(label) => self.put(I::BrOnNull(self.depth(label))),
            Token::BrOn(Narrowing::NonNull, label) => self.put(I::BrOnNonNull(self.depth(label))),
            Token::BrOn(Narrowing::Cast(ty), label) => {
                if let ValType::Ref(to_ref_type) = self.cx.table.value(ty) {
                    let (relative_depth, from_ref_type) = (self.depth(label), RefType::ANYREF);
                    self.put(I::BrOnCast { relative_depth, from_ref_type, to_ref_type });
                }
                self.put(I::Drop);
            }
            Token::BrOnCastFail(to_ref_type) => self.put(I::BrOnCastFail {
                relative_depth: 0,
                from_ref_type: RefType::ANYREF,
                to_ref_type,
            }),
            Token::BrTable(ref labels) => {
                let mut depths: Vec<u32> = labels.iter().map(|&label| self.depth(label)).collect();
                let default = depths.pop().unwrap_or(0);
                self.put(I::BrTable(depths.into(), default));
            }
            Token::Try(ref handlers) => self.begin_try(handlers),
            Token::EndTry(ref handlers) => self.end_try(handlers),
        }
    }

    fn scalar(&mut self, prim: Prim, ty: Type) {
        let kept = match prim {
            Prim::Extend8 => Some(8),
            Prim::Extend16 => Some(16),
            Prim::Extend32 => Some(32),
            _ => None,
        };
        match kept {
            Some(bits) if !self.cx.origin.features.sign_extension => {
                for shift in [Prim::Shl, Prim::Shr] {
                    self.put(match ty {
                        Type::I64 => Instruction::I64Const((64 - bits).into()),
                        _ => Instruction::I32Const(32 - bits),
                    });
                    self.scalar(shift, ty);
                }
            }
            _ => self.put(scalars::instruction(prim, ty).unwrap_or(Instruction::Unreachable)),
        }
    }

    fn mention(
        &mut self,
        instruction: fn(u32) -> Instruction<'static>,
        func: Func,
        reference: bool,
    ) {
        let start = self.code.bytes.len() + 1;
        self.put(instruction(func.as_u32()));
        self.code.mentions.push(Mention { place: start..self.code.bytes.len(), func, reference });
    }

    fn read(&mut self, access: fn(u32) -> Instruction<'static>, variable: Value, demand: Demand) {
        if let Some(local) = self.locals.index(variable) {
            self.put(access(local));
        }
        let typed = self.cx.origin.features.typed_references;
        if typed && demand == Demand::NonNull && self.locals.is_nullable(variable) {
            self.put(Instruction::RefAsNonNull);
        }
    }

    fn set(&mut self, variable: Value) {
        self.put(self.locals.index(variable).map_or(Instruction::Drop, Instruction::LocalSet));
    }

    /// What a branch to `label` takes along.
    fn carried(&self, label: Label) -> Vec<Type> {
        let body = self.cx.body;
        match label {
            Label::Return => self.cx.module.signature(self.cx.func).results.clone(),
            Label::Back(_) => Vec::new(),
            Label::Forward(block) if self.stores_payload(block) => Vec::new(),
            Label::Forward(block) => {
                body.blocks[block].params.iter().map(|&to| self.locals.type_of(body, to)).collect()
            }
        }
    }

    fn stores_payload(&self, block: Block) -> bool {
        Handlers::stores_payload(self.legacy_try, &self.cx.body.blocks[block])
    }

    fn depth(&self, label: Label) -> u32 {
        let place = match label {
            Label::Forward(block) => self.places[block].0,
            Label::Back(block) => self.places[block].1,
            Label::Return => 0,
        };
        (self.open.len() - 1 - place) as u32
    }

    fn begin(&mut self, results: &[Type]) -> BlockType {
        self.open.push(!results.is_empty());
        self.cx.table.block(results)
    }

    fn end(&mut self) {
        self.open.pop();
        self.put(Instruction::End);
    }

    fn begin_bare_try(&mut self) {
        let ty = self.begin(&[]);
        self.put(Instruction::Try(ty));
    }

    /// Ends the innermost construct, a legacy `try`.
    fn delegate(&mut self, to: Label) {
        self.open.pop();
        self.put(Instruction::Delegate(self.depth(to)));
    }

    fn begin_try(&mut self, handlers: &Handlers) {
        let clause = |&(catch, landing): &(Catch, Block)| {
            let label = self.depth(Label::Forward(landing));
            match (catch.tag, catch.with_exception) {
                (Some(tag), false) => wasm_encoder::Catch::One { tag, label },
                (Some(tag), true) => wasm_encoder::Catch::OneRef { tag, label },
                (None, false) => wasm_encoder::Catch::All { label },
                (None, true) => wasm_encoder::Catch::AllRef { label },
            }
        };
        let clauses: Vec<wasm_encoder::Catch> = handlers.landings.iter().map(clause).collect();
        let body = self.cx.body;
        let ty = self.begin(&body.types_of(&body.blocks[handlers.success].params));
        self.put(match handlers.legacy {
            true => Instruction::Try(ty),
            false => Instruction::TryTable(ty, clauses.into()),
        });
    }

    fn end_try(&mut self, handlers: &Handlers) {
        let body = self.cx.body;
        if !handlers.legacy {
            return self.end();
        }
        let holds = |landing: Block| Handlers::holds(handlers.legacy, &body.blocks[landing]);
        if let [(Catch { tag: None, .. }, landing), ..] = handlers.landings[..]
            && holds(landing)
        {
            return self.delegate(Label::Forward(landing));
        }
        for &(catch, landing) in &handlers.landings {
            self.put(catch.tag.map_or(Instruction::CatchAll, Instruction::Catch));
            if self.stores_payload(landing) {
                self.cx.body.blocks[landing].params.iter().rev().for_each(|&to| self.set(to));
            }
            if holds(landing) {
                self.begin_bare_try();
                self.put(Instruction::Rethrow(1));
                self.delegate(Label::Forward(landing));
                self.put(Instruction::Unreachable);
            } else {
                self.put(Instruction::Br(self.depth(Label::Forward(landing))));
            }
            if catch.tag.is_none() {
                break;
            }
        }
        self.end();
    }
}
