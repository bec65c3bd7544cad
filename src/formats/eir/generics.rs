//! Generic functions. Each copy reads the text of its template again, with the type variables and
//! the constant arguments of its key bound.

use super::cursor::{Cursor, Name, PARENS, Parsed};
use super::draft::{Operand, Operation, Operator};
use super::literal::{Literal, TypeClue};
use super::names::TYPE_WORDS;
use super::scope::Scope;
use super::statements::read_body;
use super::templates::{Bindings, Call, Generics, Matched, Param, ParamKind, Pending, Template};
use crate::diagnostic::Diagnostic;
use crate::ir::staging::{Argument, Marked, key_of};
use crate::ir::{Op, Pos, Symbol};

/// A function that passes on its `...` twice doubles it with each copy.
const MOST_ARGUMENTS: usize = 1000;
/// A short file can ask for many copies of a long function.
const MOST_COPIED_OPERATIONS: usize = 2_000_000;

impl<'a> Scope<'a> {
    /// Reads the parameters of a generic function.
    pub fn add_template(
        &mut self,
        name: &Name<'a>,
        noinline: bool,
        mut cursor: Cursor<'a>,
    ) -> Parsed<()> {
        if self.funcs.get(&name.text).is_some() {
            return Err(fault(name.pos, format!("function `{}` is defined twice", name.text)));
        }
        let params = cursor.list(PARENS, |cursor| self.template_param(cursor))?;
        if let Some(early) =
            params.iter().rev().skip(1).find(|it| matches!(it.kind, ParamKind::Rest))
        {
            return Err(Diagnostic::new(early.name.pos, "only the last parameter can be `...`"));
        }
        let template = Template { noinline, params, cursor };
        self.generics.templates.entry(Symbol::from(&*name.text)).or_default().push(template);
        Ok(())
    }

    fn template_param(&self, cursor: &mut Cursor<'a>) -> Parsed<Param<'a>> {
        let is_const = !cursor.ahead().at(":") && cursor.eat("const");
        let name = cursor.name("the name of a parameter")?;
        cursor.expect(":")?;
        let (start, word) = (*cursor, cursor.token.text);
        let kind = if cursor.eat("type") {
            ParamKind::Type
        } else if cursor.at(".") {
            (0..3).try_for_each(|_| cursor.expect("."))?;
            ParamKind::Rest
        } else if !TYPE_WORDS.contains(&word) && self.types.get(word).is_none() {
            cursor.name("a type")?;
            ParamKind::Open(word)
        } else {
            skip_type(cursor);
            ParamKind::Stated(start)
        };
        Ok(Param { name, is_const, kind })
    }

    /// Makes `operation` a call of the copy for the key of `call`, which is declared if it is new.
    pub fn bind_call(&mut self, call: &Call<'a>, operation: &mut Operation<'a>) -> Parsed<()> {
        let matched = self.match_call(call)?;
        let (key, results) = (matched.key.clone(), matched.results.clone());
        let Generics { copies, unread, depth, .. } = &mut self.generics;
        let func = match copies.get(call.name, &key) {
            Some(func) => func,
            None => {
                let declared = copies.declare(&mut self.module, call.name, &key, results, *depth);
                // Any other copy would run into the same limit.
                let func =
                    declared.inspect_err(|_| unread.clear()).map_err(|it| fault(call.pos, it))?;
                self.module.funcs[func].noinline = matched.noinline;
                self.module.funcs[func].pos = matched.cursor.token.pos;
                unread.push(Pending { func, matched, depth: *depth + 1, needed_at: call.pos });
                func
            }
        };
        let mut parts = key.iter();
        operation.args.retain(|_| matches!(parts.next(), Some(Argument::Value(_))));
        operation.operator = Operator::Known(Op::Call(func));
        Ok(())
    }

    /// Reads the code of every copy that is needed, up to the first that has a fault.
    pub fn read_copies(&mut self, faults: &mut Vec<Diagnostic>) {
        let mut copied = 0;
        while let Some(Pending { func, matched, depth, needed_at }) = self.generics.unread.pop() {
            let Matched { bindings, params, mut cursor, .. } = matched;
            (self.generics.bound, self.generics.depth) = (bindings, depth);
            let earlier = faults.len();
            cursor.skip_newlines();
            let opened = cursor.expect("{");
            match opened.and_then(|()| read_body(self, func, &params, &mut cursor, faults)) {
                Ok(body) => {
                    copied += body.size();
                    self.module.funcs[func].body = Some(body);
                }
                Err(fault) => faults.push(fault),
            }
            if copied > MOST_COPIED_OPERATIONS {
                let limit = format!("more than {MOST_COPIED_OPERATIONS} operations");
                let message = format!("the copies of generic functions have {limit}");
                faults.push(fault(needed_at, message));
            }
            let name = self.module.funcs[func].name;
            for fault in &mut faults[earlier..] {
                fault.help.get_or_insert_with(|| {
                    format!("this is in `@{:.80}`, for the call at {needed_at}", name.as_str())
                });
            }
            if faults.len() > earlier {
                return;
            }
        }
    }

    pub fn match_call(&mut self, call: &Call<'a>) -> Parsed<Matched<'a>> {
        let (name, count) = (call.name, call.args.len());
        if count > MOST_ARGUMENTS {
            let limit = format!("a generic function takes at most {MOST_ARGUMENTS}");
            return Err(fault(call.pos, format!("this call has {count} arguments, and {limit}")));
        }
        let fits = |template: &&Template<'a>| match template.params.last() {
            Some(Param { kind: ParamKind::Rest, .. }) => count + 1 >= template.params.len(),
            _ => count == template.params.len(),
        };
        let template = self.generics.templates[&name].iter().find(fits).cloned();
        let template = template
            .ok_or_else(|| fault(call.pos, format!("no `@{name}` takes {count} arguments")))?;
        let bound = self.bind_types(&template, call)?;
        let callers = std::mem::replace(&mut self.generics.bound, bound);
        let matched = self.match_bound(&template, call);
        self.generics.bound = callers;
        matched
    }

    /// A type variable is what its `type` argument says, or else holds all its arguments.
    fn bind_types(&self, template: &Template<'a>, call: &Call<'a>) -> Parsed<Bindings<'a>> {
        let mut bound = Bindings::default();
        for (index, &(arg, _)) in call.args.iter().enumerate() {
            let wants_type = |param: &&Param<'a>| matches!(param.kind, ParamKind::Type);
            match (template.params.get(index).filter(wants_type), arg) {
                (Some(param), Operand::Type(ty)) => {
                    bound.types.insert(param.name.text.to_string(), ty);
                }
                (None, Operand::Variable(_) | Operand::Literal(..)) => {}
                (param, _) => {
                    let wanted =
                        if param.is_some() { "a type, as in `type i64`" } else { "a value" };
                    let message =
                        format!("argument {} of `@{}` must be {wanted}", index + 1, call.name);
                    return Err(fault(call.pos, message));
                }
            }
        }
        let clues = || template.params.iter().zip(call.args.iter().map(|&(_, clue)| clue));
        for (param, clue) in clues() {
            let ParamKind::Open(variable) = param.kind else { continue };
            let shares =
                |other: &Param<'a>| matches!(other.kind, ParamKind::Open(it) if it == variable);
            let peers = || clues().filter(|(other, _)| shares(other)).map(|(_, clue)| clue);
            let typed = peers().filter_map(TypeClue::own_type);
            let joined = typed.reduce(|a, b| self.module.types.join(a, b).unwrap_or(a));
            let ty = joined.unwrap_or(clue.resolve(None));
            let ty = if peers().any(|it| it == TypeClue::Null) { ty.nullable() } else { ty };
            bound.types.entry(variable.to_owned()).or_insert(ty);
        }
        Ok(bound)
    }

    fn match_bound(&mut self, template: &Template<'a>, call: &Call<'a>) -> Parsed<Matched<'a>> {
        let param = |index: usize| &template.params[index.min(template.params.len() - 1)];
        let mut arguments = Vec::new();
        for (index, &(arg, clue)) in call.args.iter().enumerate() {
            let ty = match param(index).kind {
                ParamKind::Type | ParamKind::Rest => clue.resolve(None),
                ParamKind::Open(variable) => self.generics.bound.types[variable],
                ParamKind::Stated(mut cursor) => self.value_type(&mut cursor)?,
            };
            arguments.push(match arg {
                Operand::Type(_) => Argument::Type(ty),
                Operand::Variable(_) => Argument::Value(ty),
                Operand::Literal(literal, _, pos) => Argument::Constant(
                    ty,
                    literal.at(ty, &self.module).map_err(|it| fault(pos, it))?,
                ),
            });
        }
        let marked: Vec<usize> =
            (0..arguments.len()).filter(|&index| param(index).is_const).collect();
        let key = key_of(call.name, &Marked::new(marked), &arguments, &self.module)
            .map_err(|it| fault(call.pos, it))?;
        let mut cursor = template.cursor;
        let results = self.results(&mut cursor)?;

        let mut bindings = std::mem::take(&mut self.generics.bound);
        let rest = template.params.last().filter(|it| matches!(it.kind, ParamKind::Rest));
        bindings.rest = rest.map(|rest| (rest.name.text.to_string(), Vec::new()));
        let mut params = Vec::new();
        for (index, &part) in key.iter().enumerate() {
            let mut name = param(index).name.clone();
            if let (ParamKind::Rest, Some((_, members))) = (param(index).kind, &mut bindings.rest) {
                name.text = format!("{}.{}", name.text, members.len() + 1).into();
                members.push(name.clone());
            }
            match part {
                Argument::Value(_) => params.push(name),
                Argument::Constant(ty, constant) => {
                    let operand = Operand::Literal(Literal::Other(constant), Some(ty), name.pos);
                    bindings.constants.insert(name.text.into_owned(), operand);
                }
                Argument::Type(_) => {}
            }
        }
        Ok(Matched { key, results, noinline: template.noinline, bindings, params, cursor })
    }
}

fn fault(pos: Pos, message: impl ToString) -> Diagnostic {
    Diagnostic::new(pos, message.to_string())
}

/// Moves to the comma or the parenthesis that ends the type of a parameter.
fn skip_type(cursor: &mut Cursor<'_>) {
    let mut open: usize = 0;
    while !cursor.at_line_end() && !(open == 0 && (cursor.at(",") || cursor.at(")"))) {
        match cursor.advance().text {
            "(" => open += 1,
            ")" => open -= 1,
            _ => {}
        }
    }
}
