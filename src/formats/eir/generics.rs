//! Generic functions. Each copy reads the text of its template again, with the type variables and
//! the constant arguments of its key bound.

use rustc_hash::FxHashMap;

use super::cursor::{Cursor, Name, PARENS, Parsed};
use super::draft::{Operand, Operation, Operator};
use super::literal::{Literal, TypeClue};
use super::names::TYPE_WORDS;
use super::scope::Scope;
use super::statements::read_body;
use super::templates::{Bindings, Generics, Param, ParamKind, Template, Unread};
use crate::diagnostic::Diagnostic;
use crate::ir::staging::{Argument, Marked, key_of};
use crate::ir::{Op, Pos, Symbol, Type};

/// A function that passes on its `...` twice doubles it with each copy.
const MOST_ARGUMENTS: usize = 1000;
/// A short file can ask for many copies of a long function.
const MOST_COPIED_OPERATIONS: usize = 2_000_000;

/// A call that is matched to a template.
struct Matched<'a> {
    key: Vec<Argument>,
    results: Vec<Type>,
    noinline: bool,
    bindings: Bindings<'a>,
    params: Vec<Name<'a>>,
    cursor: Cursor<'a>,
}

impl<'a> Scope<'a> {
    /// Reads the parameters of a generic function.
    pub fn add_template(
        &mut self,
        name: &Name<'a>,
        noinline: bool,
        mut cursor: Cursor<'a>,
    ) -> Parsed<()> {
        if self.funcs.get(&name.text).is_some() {
            return Err(Diagnostic::new(
                name.pos,
                format!("function `{}` is defined twice", name.text),
            ));
        }
        let params = cursor.list(PARENS, |cursor| self.template_param(cursor))?;
        if let Some(early) =
            params.iter().rev().skip(1).find(|it| matches!(it.kind, ParamKind::Rest))
        {
            return Err(Diagnostic::new(early.name.pos, "only the last parameter can be `...`"));
        }
        let template = Template { name: name.clone(), noinline, params, cursor };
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

    /// The result types of a call of the generic function `name`.
    pub fn generic_results(
        &mut self,
        name: Symbol,
        call: &Operation<'a>,
        clues: &[TypeClue],
    ) -> Option<Vec<Type>> {
        self.match_call(name, call, clues).ok().map(|matched| matched.results)
    }

    /// Makes `call` a call of the copy for its key, which is declared if it is new.
    pub fn bind_call(
        &mut self,
        name: Symbol,
        call: &mut Operation<'a>,
        clues: &[TypeClue],
    ) -> Parsed<()> {
        let Matched { key, results, noinline, bindings, params, cursor } =
            self.match_call(name, call, clues)?;
        let Generics { copies, unread, depth, .. } = &mut self.generics;
        let func = match copies.get(name, &key) {
            Some(func) => func,
            None => {
                let declared = copies.declare(&mut self.module, name, &key, results, *depth);
                // Any other copy would run into the same limit.
                let func =
                    declared.inspect_err(|_| unread.clear()).map_err(|it| fault(call.pos, it))?;
                (self.module.funcs[func].noinline, self.module.funcs[func].pos) =
                    (noinline, cursor.token.pos);
                unread.push(Unread {
                    func,
                    bindings,
                    params,
                    cursor,
                    depth: *depth + 1,
                    needed_at: call.pos,
                });
                func
            }
        };
        let mut parts = key.iter();
        call.args.retain(|_| matches!(parts.next(), Some(Argument::Value(_))));
        call.operator = Operator::Known(Op::Call(func));
        Ok(())
    }

    /// Reads the code of every copy that is needed, up to the first that has a fault.
    pub fn read_copies(&mut self, faults: &mut Vec<Diagnostic>) {
        let mut copied = 0;
        while let Some(Unread { func, bindings, params, mut cursor, depth, needed_at }) =
            self.generics.unread.pop()
        {
            (self.generics.bound, self.generics.depth) = (bindings, depth);
            let earlier = faults.len();
            cursor.skip_newlines();
            match cursor
                .expect("{")
                .and_then(|()| read_body(self, func, &params, &mut cursor, faults))
            {
                Ok(body) => {
                    copied += body.size();
                    self.module.funcs[func].body = Some(body);
                }
                Err(fault) => faults.push(fault),
            }
            if copied > MOST_COPIED_OPERATIONS {
                let limit = format!("more than {MOST_COPIED_OPERATIONS} operations");
                faults.push(fault(
                    needed_at,
                    format!("the copies of generic functions have {limit}"),
                ));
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

    fn match_call(
        &mut self,
        name: Symbol,
        call: &Operation<'a>,
        clues: &[TypeClue],
    ) -> Parsed<Matched<'a>> {
        let count = call.args.len();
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
        let types = self.bind_types(&template, call, clues)?;
        let callers =
            std::mem::replace(&mut self.generics.bound, Bindings { types, ..Bindings::default() });
        let matched = self.match_bound(&template, call, clues);
        self.generics.bound = callers;
        matched
    }

    /// A type variable is what its `type` argument says, or else holds all its arguments.
    fn bind_types(
        &self,
        template: &Template<'a>,
        call: &Operation<'a>,
        clues: &[TypeClue],
    ) -> Parsed<FxHashMap<String, Type>> {
        let mut types: FxHashMap<String, Type> = FxHashMap::default();
        for (index, &arg) in call.args.iter().enumerate() {
            let wants_type = |param: &&Param<'a>| matches!(param.kind, ParamKind::Type);
            match (template.params.get(index).filter(wants_type), arg) {
                (Some(param), Operand::Type(ty)) => {
                    types.insert(param.name.text.to_string(), ty);
                }
                (None, Operand::Variable(_) | Operand::Literal(..)) => {}
                (param, _) => {
                    let wanted =
                        if param.is_some() { "a type, as in `type i64`" } else { "a value" };
                    let message = format!(
                        "argument {} of `@{}` must be {wanted}",
                        index + 1,
                        template.name.text
                    );
                    return Err(fault(call.pos, message));
                }
            }
        }
        for (param, &clue) in template.params.iter().zip(clues) {
            let ParamKind::Open(variable) = param.kind else { continue };
            let shares = |(other, _): &(&Param<'a>, &TypeClue)| matches!(other.kind, ParamKind::Open(it) if it == variable);
            let peers = || template.params.iter().zip(clues).filter(shares).map(|(_, &clue)| clue);
            let typed = peers().filter_map(TypeClue::own_type);
            let joined = typed.reduce(|a, b| self.module.types.join(a, b).unwrap_or(a));
            let ty = joined.unwrap_or(clue.resolve(None));
            let ty = if peers().any(|it| it == TypeClue::Null) { ty.nullable() } else { ty };
            types.entry(variable.to_owned()).or_insert(ty);
        }
        Ok(types)
    }

    fn match_bound(
        &mut self,
        template: &Template<'a>,
        call: &Operation<'a>,
        clues: &[TypeClue],
    ) -> Parsed<Matched<'a>> {
        let param = |index: usize| &template.params[index.min(template.params.len() - 1)];
        let mut arguments = Vec::new();
        for (index, (&arg, &clue)) in call.args.iter().zip(clues).enumerate() {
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
        let name = Symbol::from(&*template.name.text);
        let key = key_of(name, &Marked::new(marked), &arguments, &self.module)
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
