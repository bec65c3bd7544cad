//! Bril's JSON form, to and from the syntax tree.
//!
//! Functions, instructions and literals are first read as slices of the source. A slice tells
//! where it stands, for messages, and keeps every digit of a number.

use serde::de::IgnoredAny;
use serde::{Deserialize, Deserializer, Serialize};
use serde_json::value::RawValue;
use serde_json::{Value as Json, json};

use super::operators::unsupported;
use super::syntax::{Function, Instr, Line, Name, Program, Ty, number};
use crate::diagnostic::{Diagnostic, Diagnostics, are_too_many};
use crate::formats::text::Unread;
use crate::ir::{Const, Pos};

// Fields are in alphabetical order, in which upstream writes them.

#[derive(Deserialize, Serialize)]
#[serde(expecting = "a Bril program: an object with \"functions\"")]
struct ProgramObject<F> {
    functions: Vec<F>,
    #[serde(default, deserialize_with = "list", skip_serializing)]
    imports: Vec<IgnoredAny>,
    #[serde(default, deserialize_with = "list", skip_serializing)]
    structs: Vec<IgnoredAny>,
}

#[derive(Deserialize, Serialize)]
#[serde(expecting = "a function: an object with \"name\" and \"instrs\"")]
struct FunctionObject<L> {
    #[serde(default, deserialize_with = "list", skip_serializing_if = "Vec::is_empty")]
    args: Vec<ParamObject>,
    #[serde(default = "Vec::new")]
    instrs: Vec<L>,
    name: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    r#type: Option<Json>,
}

#[derive(Deserialize, Serialize)]
#[serde(expecting = "a parameter: an object with \"name\" and \"type\"")]
struct ParamObject {
    name: String,
    r#type: Json,
}

#[derive(Default, Deserialize, Serialize)]
#[serde(expecting = "an instruction: an object with \"op\" or \"label\"")]
#[serde(bound(deserialize = "S: Deserialize<'de>, V: Deserialize<'de>"))]
struct LineObject<S, V> {
    #[serde(default, deserialize_with = "list", skip_serializing_if = "Vec::is_empty")]
    args: Vec<S>,
    #[serde(skip_serializing_if = "Option::is_none")]
    dest: Option<S>,
    #[serde(default, deserialize_with = "list", skip_serializing_if = "Vec::is_empty")]
    funcs: Vec<S>,
    #[serde(skip_serializing_if = "Option::is_none")]
    label: Option<S>,
    #[serde(default, deserialize_with = "list", skip_serializing_if = "Vec::is_empty")]
    labels: Vec<S>,
    #[serde(skip_serializing_if = "Option::is_none")]
    op: Option<S>,
    #[serde(skip_serializing_if = "Option::is_none")]
    r#type: Option<Json>,
    #[serde(skip_serializing_if = "Option::is_none")]
    value: Option<V>,
}

/// A list, for which upstream's interpreter also takes `null`.
fn list<'de, D: Deserializer<'de>, T: Deserialize<'de>>(from: D) -> Result<Vec<T>, D::Error> {
    Option::deserialize(from).map(Option::unwrap_or_default)
}

/// The tree of `source`, with a fault for each object that is not as Bril describes it.
pub(super) fn parse(source: &str) -> Result<Program, Diagnostics> {
    let rest = Unread::new(source);
    let program: ProgramObject<&RawValue> = decode(rest.text, rest.pos)?;
    let mut reader = Reader { rest, faults: Vec::new() };
    for (word, uses) in [("imports", &program.imports), ("structs", &program.structs)] {
        if !uses.is_empty() {
            reader.faults.extend(unsupported(word, Pos::START));
        }
    }
    let functions = reader.each(&program.functions, Reader::function);
    Diagnostics::check(reader.faults)?;
    Ok(functions)
}

/// Decodes `text`, which stands at `start` in the file.
fn decode<'a, T: Deserialize<'a>>(text: &'a str, start: Pos) -> Result<T, Diagnostic> {
    serde_json::from_str(text).map_err(|error| {
        // The error counts bytes from the start of `text`, and its message ends with that count.
        let lines = text.split_inclusive('\n').take(error.line().saturating_sub(1));
        let offset = lines.map(str::len).sum::<usize>() + error.column().saturating_sub(1);
        let message = error.to_string();
        let cause: &str = message.rsplit_once(" at line ").map_or(&message, |(cause, _)| cause);
        let problem = if error.is_data() { "not Bril" } else { "invalid JSON" };
        let pos = start.after(&text[..text.floor_char_boundary(offset)]);
        Diagnostic::new(pos, format!("{problem}: {cause}"))
    })
}

struct Reader<'a> {
    /// The source from the latest object on.
    rest: Unread<'a>,
    faults: Vec<Diagnostic>,
}

impl<'a> Reader<'a> {
    /// Reads each of `objects`, which come in source order, and notes their faults.
    fn each<T>(
        &mut self,
        objects: &[&'a RawValue],
        read: impl Fn(&mut Self, &'a str) -> Result<T, Diagnostic>,
    ) -> Vec<T> {
        let mut found = Vec::new();
        for object in objects.iter().map(|object| object.get()) {
            self.rest.take(object.as_ptr().addr() - self.rest.text.as_ptr().addr());
            match read(self, object) {
                Ok(item) => found.push(item),
                Err(_) if are_too_many(&self.faults) => break,
                Err(fault) => self.faults.push(fault),
            }
        }
        found
    }

    fn function(&mut self, text: &'a str) -> Result<Function, Diagnostic> {
        let pos = self.rest.pos;
        let object: FunctionObject<&RawValue> = decode(text, pos)?;
        let param = |p: &ParamObject| Ok((Name::new(&p.name, pos), read_type(&p.r#type, pos)?));
        Ok(Function {
            name: Name::new(&object.name, pos),
            params: object.args.iter().map(param).collect::<Result<_, Diagnostic>>()?,
            result: object.r#type.map(|ty| read_type(&ty, pos)).transpose()?,
            lines: self.each(&object.instrs, |reader, text| read_line(text, reader.rest.pos)),
        })
    }
}

fn read_line(text: &str, pos: Pos) -> Result<Line, Diagnostic> {
    let object: LineObject<String, &RawValue> = decode(text, pos)?;
    let name = |text: &String| Name::new(text, pos);
    let op = match (&object.op, &object.label) {
        (Some(op), None) => name(op),
        (None, Some(label)) => return Ok(Line::Label(name(label))),
        _ => return Err(Diagnostic::new(pos, "this object needs either \"op\" or \"label\"")),
    };
    let ty = object.r#type.map(|ty| read_type(&ty, pos)).transpose()?;
    Ok(Line::Instr(Instr {
        op,
        dest: object.dest.as_ref().map(name),
        ty,
        args: object.args.iter().map(name).collect(),
        funcs: object.funcs.iter().map(name).collect(),
        labels: object.labels.iter().map(name).collect(),
        value: object.value.map(|value| read_literal(value.get(), ty, pos)).transpose()?,
    }))
}

fn read_type(mut ty: &Json, pos: Pos) -> Result<Ty, Diagnostic> {
    let mut pointers = 0;
    while let Some(pointee) = ty.get("ptr") {
        (ty, pointers) = (pointee, pointers + 1);
    }
    match ty {
        Json::String(name) => Ty::named(name, pointers, pos),
        other => Ty::named(&other.to_string(), pointers, pos),
    }
}

fn read_literal(text: &str, ty: Option<Ty>, pos: Pos) -> Result<Const, Diagnostic> {
    if text.starts_with(|c: char| c == '-' || c.is_ascii_digit()) {
        return number(text, ty, pos);
    }
    let character = |_| serde_json::from_str(text).map(Const::Char);
    text.parse().map(Const::Bool).or_else(character).map_err(|_| {
        Diagnostic::new(pos, "\"value\" must be a number, a boolean or a string of one character")
    })
}

/// `program` as indented JSON.
pub(super) fn print(program: &Program) -> Result<String, Diagnostic> {
    let functions = program.iter().map(write_function).collect();
    let object = ProgramObject { functions, imports: Vec::new(), structs: Vec::new() };
    let text = serde_json::to_string_pretty(&object);
    text.map(|text| text + "\n").map_err(|error| Diagnostic::new(Pos::default(), error.to_string()))
}

fn write_function(function: &Function) -> FunctionObject<LineObject<&str, Json>> {
    let param =
        |&(name, ty): &(Name, Ty)| ParamObject { name: name.to_string(), r#type: write_type(ty) };
    FunctionObject {
        args: function.params.iter().map(param).collect(),
        instrs: function.lines.iter().map(write_line).collect(),
        name: function.name.to_string(),
        r#type: function.result.map(write_type),
    }
}

fn write_line(line: &Line) -> LineObject<&str, Json> {
    let text = |name: &Name| name.text.as_str();
    match line {
        Line::Label(label) => LineObject { label: Some(text(label)), ..LineObject::default() },
        Line::Instr(instr) => LineObject {
            args: instr.args.iter().map(text).collect(),
            dest: instr.dest.as_ref().map(text),
            funcs: instr.funcs.iter().map(text).collect(),
            label: None,
            labels: instr.labels.iter().map(text).collect(),
            op: Some(text(&instr.op)),
            r#type: instr.ty.map(write_type),
            value: instr.value.map(|value| match value {
                Const::Bool(value) => json!(value),
                Const::I64(value) => json!(value),
                Const::Char(value) => json!(value),
                _ => json!(value.as_float()),
            }),
        },
    }
}

fn write_type(ty: Ty) -> Json {
    (0..ty.pointers).fold(json!(ty.scalar_name()), |pointee, _| json!({ "ptr": pointee }))
}
