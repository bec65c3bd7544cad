//! The output's sections: the input's own, with new code and with functions renumbered.

use std::convert::Infallible;

use cranelift_entity::{EntityRef, SecondaryMap};
use wasm_encoder::reencode::{self, Reencode};
use wasm_encoder::{
    CodeSection, ElementSection, Elements, ExportSection, FuncType, FunctionSection, GlobalSection,
    RawSection, StartSection, TableSection, TypeSection,
};
use wasmparser::{CustomSectionReader, Parser, Payload};

use super::plan::Chosen;
use crate::formats::wasm::FEATURES;
use crate::formats::wasm::names::{self, Moved};
use crate::formats::wasm::origin::Origin;
use crate::ir::{Func, Module};

type Result<T> = std::result::Result<T, reencode::Error>;

pub(super) struct Assembler<'a> {
    module: &'a Module,
    origin: &'a Origin,
    /// The functions to define, in order, each with its type index.
    functions: &'a [(Func, u32, Chosen<'a>)],
    added_types: &'a [FuncType],
    moved: SecondaryMap<Func, Option<Moved>>,
    /// The targets of `ref.func` that no section of the input declares.
    undeclared: Vec<u32>,
    output: wasm_encoder::Module,
    warnings: Vec<String>,
}

impl Reencode for Assembler<'_> {
    type Error = Infallible;

    fn function_index(&mut self, func: u32) -> Result<u32> {
        Ok(self.index(Func::from_u32(func)))
    }
}

/// Whether a custom section of this name holds offsets into the code, or leads to a file that does.
fn points_into_code(name: &str) -> bool {
    [".debug_", "metadata.code.", "reloc."].iter().any(|prefix| name.starts_with(prefix))
        || ["sourceMappingURL", "external_debug_info", "linking"].contains(&name)
}

impl<'a> Assembler<'a> {
    pub(super) fn new(
        module: &'a Module,
        origin: &'a Origin,
        functions: &'a [(Func, u32, Chosen<'a>)],
        added_types: &'a [FuncType],
    ) -> Self {
        let mut moved: SecondaryMap<Func, Option<Moved>> = SecondaryMap::new();
        let imported = (0..origin.imports).map(|index| (Func::new(index), false));
        let defined = functions.iter().map(|(func, _, chosen)| (*func, chosen.is_new()));
        for (index, (func, is_new)) in (0..).zip(imported.chain(defined)) {
            let params = module.signature(func).params.len() as u32;
            moved[func] = Some(Moved { index, rewritten: is_new.then_some(params) });
        }
        let mut declared: SecondaryMap<Func, bool> = SecondaryMap::new();
        origin.roots.iter().for_each(|&func| declared[func] = true);
        let undeclared: Vec<u32> = functions
            .iter()
            .flat_map(|(_, _, chosen)| &chosen.code().mentions)
            .filter(|mention| {
                mention.reference && !std::mem::replace(&mut declared[mention.func], true)
            })
            .filter_map(|mention| Some(moved[mention.func]?.index))
            .collect();
        let output = wasm_encoder::Module::new();
        Self {
            module,
            origin,
            functions,
            added_types,
            moved,
            undeclared,
            output,
            warnings: Vec::new(),
        }
    }

    fn index(&self, func: Func) -> u32 {
        self.moved[func].map_or(func.as_u32(), |moved| moved.index)
    }

    /// The binary, and a warning for each section that was left out.
    pub(super) fn run(mut self) -> Result<(Vec<u8>, Vec<String>)> {
        let mut parser = Parser::new(0);
        parser.set_features(FEATURES);
        for payload in parser.parse_all(&self.origin.bytes) {
            self.section(payload?)?;
        }
        Ok((self.output.finish(), self.warnings))
    }

    fn section(&mut self, payload: Payload<'a>) -> Result<()> {
        let after_elements =
            matches!(payload, Payload::DataCountSection { .. } | Payload::CodeSectionStart { .. });
        if after_elements && !self.undeclared.is_empty() {
            self.finish_elements(ElementSection::new());
        }
        match payload {
            Payload::TypeSection(reader) => {
                let mut section = TypeSection::new();
                self.parse_type_section(&mut section, reader)?;
                self.added_types.iter().for_each(|ty| section.ty().func_type(ty));
                self.output.section(&section);
            }
            Payload::FunctionSection(_) => {
                let mut section = FunctionSection::new();
                self.functions.iter().for_each(|&(_, ty, _)| _ = section.function(ty));
                self.output.section(&section);
            }
            Payload::TableSection(reader) => {
                let mut section = TableSection::new();
                self.parse_table_section(&mut section, reader)?;
                self.output.section(&section);
            }
            Payload::GlobalSection(reader) => {
                let mut section = GlobalSection::new();
                self.parse_global_section(&mut section, reader)?;
                self.output.section(&section);
            }
            Payload::ExportSection(reader) => {
                let mut section = ExportSection::new();
                self.parse_export_section(&mut section, reader)?;
                self.output.section(&section);
            }
            Payload::StartSection { func, .. } => {
                let function_index = self.index(Func::from_u32(func));
                self.output.section(&StartSection { function_index });
            }
            Payload::ElementSection(reader) => {
                let mut section = ElementSection::new();
                self.parse_element_section(&mut section, reader)?;
                self.finish_elements(section);
            }
            Payload::CodeSectionStart { .. } => {
                let mut section = CodeSection::new();
                for (_, _, chosen) in self.functions {
                    section.raw(&chosen.code().link(|func| self.index(func)));
                }
                self.output.section(&section);
            }
            Payload::CustomSection(reader) if reader.name() == "name" => self.names(&reader),
            Payload::CustomSection(reader) if points_into_code(reader.name()) => {
                let name = reader.name().escape_debug();
                self.warnings
                    .push(format!("dropped the section `{name}`: it points into the old code"));
            }
            other => {
                if let Some((id, range)) = other.as_section() {
                    let data = &self.origin.bytes[range.start as usize..range.end as usize];
                    self.output.section(&RawSection { id, data });
                }
            }
        }
        Ok(())
    }

    fn finish_elements(&mut self, mut section: ElementSection) {
        if !self.undeclared.is_empty() {
            section.declared(Elements::Functions(std::mem::take(&mut self.undeclared).into()));
        }
        self.output.section(&section);
    }

    fn names(&mut self, reader: &CustomSectionReader<'a>) {
        let added =
            self.functions.iter().filter(|(func, ..)| self.origin.original(*func).is_none());
        let added: Vec<(u32, &str)> = added
            .map(|&(func, ..)| (self.index(func), self.module.funcs[func].name.as_str()))
            .collect();
        let known = self.origin.imports + self.origin.functions.len();
        let moved =
            |index: u32| ((index as usize) < known).then(|| self.moved[Func::from_u32(index)])?;
        match names::rewrite(reader.data(), moved, &added) {
            Ok(section) => _ = self.output.section(&section),
            Err(error) => self.warnings.push(format!("dropped the broken section `name`: {error}")),
        }
    }
}
