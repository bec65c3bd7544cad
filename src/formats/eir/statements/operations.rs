//! The syntax of each operator and of its operands.

use super::state::Statements;
use crate::formats::eir::cursor::{Cursor, Name, PARENS, Parsed};
use crate::formats::eir::draft::{Operand, Operands, Operation, Operator};
use crate::formats::eir::keywords::{PLAIN, SPECIAL, builtins};
use crate::formats::eir::lexer::Kind;
use crate::formats::eir::literal::Literal;
use crate::ir::{Const, HeapType, Op, Prim, Values};

impl<'a> Statements<'_, 'a> {
    /// Reads an operator and its operands, and gives its index in the draft.
    pub(super) fn operation(
        &mut self,
        cursor: &mut Cursor<'a>,
        results: Values,
        tried: bool,
    ) -> Parsed<usize> {
        let word = cursor.token.text;
        let name = cursor.name("an operator")?;
        let plain = || PLAIN.into_iter().find(|op| op.keyword() == word);
        let (operator, args) = if let Some(op) = Prim::named(word).map(Op::Prim).or_else(plain) {
            (Operator::Known(op), self.operands(cursor, tried)?)
        } else if SPECIAL.contains(&word) {
            self.special(word, cursor)?
        } else if let Some(opaque) = self.scope.operators.get(&name.text) {
            (Operator::Known(Op::Opaque(opaque)), self.operands(cursor, tried)?)
        } else if self.variables.get(&name.text).is_some() && cursor.at_line_end() {
            let fault = self.scope.operators.unknown(&name, [], |_| false);
            return Err(fault.with_help(format!("a copy is written `same_as {word}`")));
        } else {
            return Err(self.scope.operators.unknown(&name, builtins(), |_| true));
        };
        self.draft.operations.push(Operation { operator, args, results, pos: name.pos });
        Ok(self.draft.operations.len() - 1)
    }

    fn special(&mut self, word: &str, cursor: &mut Cursor<'a>) -> Parsed<(Operator, Operands<'a>)> {
        let mut args = Operands::new();
        let op = match word {
            "null" => {
                let (pos, ty) = (cursor.token.pos, self.scope.cast_target(cursor)?);
                args.push(Operand::Literal(Literal::Other(Const::Null), Some(ty), pos));
                Op::Const
            }
            "malloc" => Op::Malloc(self.scope.heap_type(cursor)?),
            "malloc_array" => Op::MallocArray(self.scope.heap_type(cursor)?),
            "alloc" => Op::Alloc(self.scope.cells(cursor)?),
            "new" => Op::New(self.scope.heap_type(cursor)?),
            "new_array" => Op::NewArray(self.scope.heap_type(cursor)?),
            "call" => return self.call(cursor),
            "getglobal" => Op::GetGlobal(self.scope.globals.find(&cursor.name("a global")?)?),
            "setglobal" => Op::SetGlobal(self.scope.globals.find(&cursor.name("a global")?)?),
            "getitem" => return self.of_operand(Op::GetItem, cursor, None),
            "setitem" => return self.of_operand(Op::SetItem, cursor, None),
            "load" => return self.of_operand(Op::Load, cursor, None),
            "store" => return self.of_operand(Op::Store, cursor, None),
            "call_indirect" => {
                let callee = self.operand(cursor)?;
                return self.of_operand(Op::CallIndirect, cursor, Some(callee));
            }
            _ => {
                args.push(self.operand(cursor)?);
                cursor.expect(",")?;
                self.on_object(word, cursor)?
            }
        };
        if matches!(op, Op::New(_) | Op::NewArray(_)) {
            args = self.arguments(cursor)?;
        } else {
            while cursor.eat(",") {
                args.push(self.operand(cursor)?);
            }
        }
        Ok((Operator::Known(op), args))
    }

    /// An operator that names a field or a type after its first operand.
    fn on_object(&mut self, word: &str, cursor: &mut Cursor<'a>) -> Parsed<Op> {
        Ok(match word {
            "cast_pointer" => Op::CastPointer(self.scope.cast_target(cursor)?),
            "checked_cast" => Op::CheckedCast(self.scope.cast_target(cursor)?),
            "is_instance" => Op::IsInstance(self.scope.cast_target(cursor)?),
            _ if !cursor.ahead().at(".") => {
                return Err(cursor.expected("a field such as `Point.x`"));
            }
            _ => {
                let owner = self.scope.named_type(cursor)?;
                cursor.advance();
                let access = if word == "getfield" { Op::GetField } else { Op::SetField };
                access(self.scope.field(cursor, owner)?)
            }
        })
    }

    /// The operands of an operator whose type is that of an operand, unless `as` gives another.
    fn of_operand(
        &mut self,
        make: fn(HeapType) -> Op,
        cursor: &mut Cursor<'a>,
        callee: Option<Operand<'a>>,
    ) -> Parsed<(Operator, Operands<'a>)> {
        let mut args = match callee {
            Some(_) => self.arguments(cursor)?,
            None => self.operands(cursor, false)?,
        };
        args.extend(callee);
        let stated = if cursor.eat("as") { Some(self.scope.heap_type(cursor)?) } else { None };
        Ok((stated.map_or(Operator::OfOperand(make), |ty| Operator::Known(make(ty))), args))
    }

    pub(super) fn arguments(&mut self, cursor: &mut Cursor<'a>) -> Parsed<Operands<'a>> {
        let mut args = Operands::new();
        cursor.list(PARENS, |cursor| self.push_operands(cursor, &mut args)).map(|_| args)
    }

    /// Operands, in parentheses or not. After `try` the last two names of a line are labels.
    pub(super) fn operands(
        &mut self,
        cursor: &mut Cursor<'a>,
        tried: bool,
    ) -> Parsed<Operands<'a>> {
        if cursor.at("(") {
            return self.arguments(cursor);
        }
        let mut args = Operands::new();
        if !ends_operand(cursor) {
            self.push_operands(cursor, &mut args)?;
            let at_labels = |at: &Cursor<'a>| at.ahead().ahead().ahead().ahead().at_line_end();
            while !(tried && at_labels(cursor)) && cursor.eat(",") {
                self.push_operands(cursor, &mut args)?;
            }
        }
        Ok(args)
    }

    pub(super) fn operand(&mut self, cursor: &mut Cursor<'a>) -> Parsed<Operand<'a>> {
        // `ptr` and `ref` are fine names for variables.
        let typed = self.scope.at_type(cursor) && !ends_operand(&cursor.ahead());
        let ty = if typed { Some(self.scope.value_type(cursor)?) } else { None };
        let pos = cursor.token.pos;
        match self.scope.literal(cursor)? {
            Some(literal) => Ok(Operand::Literal(literal, ty, pos)),
            None if typed => Err(cursor.expected("a constant")),
            None => Ok(self.named_operand(cursor.name("an operand")?)),
        }
    }

    fn named_operand(&mut self, name: Name<'a>) -> Operand<'a> {
        let constant = self.scope.generics.bound.constants.get(&*name.text).copied();
        constant.unwrap_or_else(|| Operand::Variable(self.variable(name)))
    }

    /// Adds an operand to `args`, or all the members of a `...` parameter.
    fn push_operands(&mut self, cursor: &mut Cursor<'a>, args: &mut Operands<'a>) -> Parsed<()> {
        match &self.scope.generics.bound.rest {
            Some((rest, members)) if cursor.eat(rest) => {
                args.extend(members.clone().into_iter().map(|member| self.named_operand(member)));
            }
            _ => args.push(self.operand(cursor)?),
        }
        Ok(())
    }

    fn call(&mut self, cursor: &mut Cursor<'a>) -> Parsed<(Operator, Operands<'a>)> {
        let name = cursor.sigil_name(Kind::Func)?;
        if !self.scope.generics.has(&name.text) {
            let op = Op::Call(self.scope.funcs.find(&name)?);
            return Ok((Operator::Known(op), self.arguments(cursor)?));
        }
        let mut args = Operands::new();
        cursor.list(PARENS, |cursor| {
            if ends_operand(&cursor.ahead()) || !cursor.eat("type") {
                return self.push_operands(cursor, &mut args);
            }
            self.scope.value_type(cursor).map(|ty| args.push(Operand::Type(ty)))
        })?;
        Ok((Operator::Generic((&*name.text).into()), args))
    }
}

fn ends_operand(cursor: &Cursor<'_>) -> bool {
    cursor.at_line_end() || matches!(cursor.token.text, "," | "(" | ")" | "}" | "catch" | "as")
}
