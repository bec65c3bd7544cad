//! The types, operators and functions that one rule file declares. They are read as a program with
//! no code.

use std::sync::Arc;

use rustc_hash::FxHashMap;

use super::lexer::spelled;
use super::operator::Operator;
use super::syntax::DeclarationSyntax;
use crate::diagnostic::{Diagnostic, Diagnostics, Pos};
use crate::formats::eir;
use crate::ir::{Effects, Entity, Module, Op, Signature, Symbol, Type};

/// What a type's name starts with in a cast that null does not pass.
pub(super) const NONNULL: &str = "nonnull ";

/// A declared operator or function.
#[derive(Clone, Debug)]
pub(super) struct Callable {
    pub operator: Operator,
    /// Which it is among the declarations.
    pub op: Op,
    pub signature: Signature,
    pub effects: Effects,
}

#[derive(Debug, Default)]
pub(super) struct Declarations {
    file: Arc<str>,
    text: String,
    pub module: Module,
    pub callables: Vec<Callable>,
    /// The types and fields, by what patterns call them.
    pub entities: FxHashMap<Symbol, Entity>,
    places: FxHashMap<String, Pos>,
}

impl Declarations {
    /// Reads the `declared` parts of `text`, which is that of `file`.
    pub fn read(
        file: Arc<str>,
        text: &str,
        declared: &[DeclarationSyntax],
    ) -> Result<Self, Diagnostics> {
        if declared.is_empty() {
            return Ok(Self::default());
        }
        // Blanks stand for the rules, so that positions stay as they are.
        let (mut program, mut done) = (String::new(), 0);
        for DeclarationSyntax { range, .. } in declared {
            let blank = |c: char| if c == '\n' || c == '\r' { c } else { ' ' };
            program.extend(text[done..range.start].chars().map(blank));
            program += &text[range.clone()];
            done = range.end;
        }
        let module = eir::parse(&program)?;

        let mut callables = Vec::new();
        for (opaque, data) in &module.opaques {
            let (operator, op) = (Operator::Custom(data.name), Op::Opaque(opaque));
            let (signature, effects) = (data.signature.clone(), data.effects);
            callables.push(Callable { operator, op, signature, effects });
        }
        for (func, data) in &module.funcs {
            let (operator, op) = (Operator::Call(format!("@{}", data.name).into()), Op::Call(func));
            let (signature, effects) = (module.signature(func).clone(), data.effects);
            callables.push(Callable { operator, op, signature, effects });
        }
        let mut entities = FxHashMap::default();
        for (ty, data) in module.types.iter() {
            let Some(name) = data.name else { continue };
            entities.insert(name, Entity::Type(Type::Ref(ty)));
            entities.insert(format!("{NONNULL}{name}").into(), Entity::Type(Type::NonNull(ty)));
            for &field in module.types.fields(ty).iter().filter(|&&it| module.types[it].owner == ty)
            {
                let name = format!("{name}.{}", module.types[field].name);
                entities.insert(name.into(), Entity::Field(field));
            }
        }
        let places = declared.iter().map(|it| (spelled(it.name.text), it.name.pos)).collect();
        Ok(Self { file, text: text.to_owned(), module, callables, entities, places })
    }

    /// A fault in the declaration of `name`.
    pub fn fault(&self, name: &str, message: String, help: String) -> Diagnostic {
        Diagnostic::new(self.places.get(name).copied().unwrap_or_default(), message).with_help(help)
    }

    /// An error that shows `faults` in the file, if there are any.
    pub fn check(&self, faults: Vec<Diagnostic>) -> Result<(), Diagnostics> {
        Diagnostics::check(faults).map_err(|it| it.in_file(&*self.file).with_text(&self.text))
    }
}
