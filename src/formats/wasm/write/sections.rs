//! The output's standard sections: the input's own, with new code and with functions renumbered.

use std::convert::Infallible;

use cranelift_entity::{EntityRef, SecondaryMap};
use wasm_encoder::reencode::{self, Reencode};
use wasm_encoder::{
    CodeSection, ElementSection, Elements, ExportSection, FuncType, FunctionSection, GlobalSection,
    RawSection, StartSection, TableSection, TypeSection,
};
use wasmparser::{Parser, Payload};

use super::plan::{Chosen, Plan};
use super::twins::{in_order, twins};
use super::type_table::TypeTable;
use crate::formats::wasm::added_objects;
use crate::formats::wasm::custom::Custom;
use crate::formats::wasm::dialect::FEATURES;
use crate::formats::wasm::moves::{Added, Change, Mark, Moved, Moves, shifted};
use crate::formats::wasm::origin::Origin;
use crate::ir::{Func, Module};

type Result<T> = std::result::Result<T, reencode::Error>;

/// A module that still lacks its custom sections.
pub(super) struct Assembled<'a> {
    pub binary: Vec<u8>,
    pub added_types: usize,
    pub customs: Vec<Custom<'a>>,
    pub moves: Moves,
    pub code_offset: usize,
    pub element_segments: usize,
}

pub(super) struct Assembler<'a, 'p> {
    module: &'a Module,
    origin: &'a Origin,
    /// The functions to define, in order, each with its type index.
    functions: Vec<(Func, u32, &'p Chosen<'a>)>,
    added_types: Vec<FuncType>,
    indices: SecondaryMap<Func, u32>,
    /// The targets of `ref.func` that no section of the input declares.
    undeclared: Vec<u32>,
    /// The objects that passes have added are still to be defined.
    lacks_objects: bool,
    output: wasm_encoder::Module,
    customs: Vec<Custom<'a>>,
    moves: Moves,
    code_offset: usize,
    element_segments: usize,
}

impl Reencode for Assembler<'_, '_> {
    type Error = Infallible;

    fn function_index(&mut self, func: u32) -> Result<u32> {
        Ok(self.indices[Func::from_u32(func)])
    }
}

impl<'a, 'p> Assembler<'a, 'p> {
    pub(super) fn new(
        module: &'a Module,
        origin: &'a Origin,
        plan: &'p Plan<'a>,
        mut table: TypeTable<'a>,
    ) -> Self {
        let twins = twins(module, origin, plan);
        let functions: Vec<(Func, u32, &Chosen<'a>)> = in_order(module, origin, plan)
            .into_iter()
            .filter(|func| !twins.contains_key(func))
            .map(|func| (func, table.index(module.funcs[func].ty), &plan[&func]))
            .collect();
        let mut indices: SecondaryMap<Func, u32> = SecondaryMap::new();
        let imported = (0..origin.imports).map(Func::new);
        for (index, func) in (0..).zip(imported.chain(functions.iter().map(|&(func, ..)| func))) {
            indices[func] = index;
        }
        twins.iter().for_each(|(&twin, &first)| indices[twin] = indices[first]);
        let mut moves = Moves::none(origin.imports);
        moves.functions.resize(origin.imports + origin.functions.len(), None);
        let mut declared = SecondaryMap::new();
        origin.roots.iter().for_each(|&func| declared[func] = true);
        let undeclared: Vec<u32> = functions
            .iter()
            .flat_map(|(_, _, chosen)| &chosen.code().mentions)
            .filter(|mention| {
                mention.reference && !std::mem::replace(&mut declared[mention.func], true)
            })
            .map(|mention| indices[mention.func])
            .collect();
        let output = wasm_encoder::Module::new();
        Self {
            module,
            origin,
            functions,
            added_types: table.added,
            indices,
            undeclared,
            lacks_objects: added_objects::exist(module, origin),
            output,
            customs: Vec::new(),
            moves,
            code_offset: 0,
            element_segments: 0,
        }
    }

    pub(super) fn run(mut self) -> Result<Assembled<'a>> {
        let mut parser = Parser::new(0);
        parser.set_features(FEATURES);
        for payload in parser.parse_all(&self.origin.bytes) {
            self.section(payload?)?;
        }
        let added_types = self.added_types.len();
        let Self { output, customs, moves, code_offset, element_segments, .. } = self;
        Ok(Assembled {
            binary: output.finish(),
            added_types,
            customs,
            moves,
            code_offset,
            element_segments,
        })
    }

    fn section(&mut self, payload: Payload<'a>) -> Result<()> {
        let after_elements =
            matches!(payload, Payload::DataCountSection { .. } | Payload::CodeSectionStart { .. });
        let after_globals = after_elements
            || matches!(
                payload,
                Payload::ExportSection(_)
                    | Payload::StartSection { .. }
                    | Payload::ElementSection(_)
            );
        if after_globals && self.lacks_objects {
            self.finish_globals(GlobalSection::new());
        }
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
                for &(_, ty, _) in &self.functions {
                    section.function(ty);
                }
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
                self.finish_globals(section);
            }
            Payload::ExportSection(reader) => {
                let mut section = ExportSection::new();
                self.parse_export_section(&mut section, reader)?;
                self.output.section(&section);
            }
            Payload::StartSection { func, .. } => {
                let function_index = self.indices[Func::from_u32(func)];
                self.output.section(&StartSection { function_index });
            }
            Payload::ElementSection(reader) => {
                let mut section = ElementSection::new();
                self.parse_element_section(&mut section, reader)?;
                self.finish_elements(section);
            }
            Payload::CodeSectionStart { .. } => self.code(),
            Payload::CustomSection(reader) => {
                let offset = self.output.len();
                self.customs.push(Custom {
                    name: reader.name(),
                    data: reader.data().into(),
                    offset,
                });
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

    fn finish_globals(&mut self, mut section: GlobalSection) {
        if std::mem::take(&mut self.lacks_objects) {
            added_objects::define(self.module, self.origin, &mut section, |it| self.indices[it]);
        }
        self.output.section(&section);
    }

    fn finish_elements(&mut self, mut section: ElementSection) {
        if !self.undeclared.is_empty() {
            section.declared(Elements::Functions(std::mem::take(&mut self.undeclared).into()));
        }
        self.element_segments = section.len() as usize;
        self.output.section(&section);
    }

    fn code(&mut self) {
        self.code_offset = self.output.len();
        let mut section = CodeSection::new();
        for &(func, _, chosen) in &self.functions {
            let (bytes, shifts) = chosen.code().link(|func| self.indices[func]);
            section.raw(&bytes);
            let index = self.indices[func];
            let marks = chosen.code().marks.iter();
            let marks: Vec<(u32, Mark)> =
                marks.map(|&(offset, mark)| (shifted(&shifts, offset), mark)).collect();
            if self.origin.original(func).is_none() {
                let name = self.module.funcs[func].name.as_str();
                let source = self.origin.source_of(self.module, func).map(Func::as_u32);
                self.moves.added.push(Added { index, name, source, marks });
                continue;
            }
            let change = if chosen.is_new() {
                Change::Rewritten { params: self.module.signature(func).params.len() as u32, marks }
            } else {
                Change::Relinked(shifts)
            };
            self.moves.functions[func.index()] = Some(Moved { index, change });
        }
        self.output.section(&section);
    }
}
