//! The counting module: the input's own bytes, with calls of a few helpers between them.
//!
//! Everything new goes at the end of its index space, so nothing is renumbered.

mod code;
mod runtime;

use wasm_encoder::reencode::{self, Reencode, RoundtripReencoder};
use wasm_encoder::{
    CodeSection, ConstExpr, DataCountSection, DataSection, ExportKind, ExportSection,
    FunctionSection, GlobalSection, GlobalType, MemorySection, MemoryType, RawSection, SectionId,
    TypeSection, ValType,
};
use wasmparser::types::TypesRef;
use wasmparser::{Parser, Payload, Validator};

use self::runtime::{Helper, Runtime};
use super::custom;
use super::dialect::FEATURES;
use crate::diagnostic::{Diagnostic, Pos};
use crate::profile::{Fingerprint, Layout};

/// The name under which the counters' memory is exported.
const EXPORT: &str = "eggress.profile";
const PAGE: usize = 1 << 16;

/// The counting form of `bytes`, a valid module.
pub(super) fn instrument(bytes: &[u8]) -> Result<Vec<u8>, Diagnostic> {
    let refuse = |cause: &dyn std::fmt::Display| {
        Diagnostic::new(Pos::default(), format!("cannot make a counting module: {cause}"))
    };
    let validate = |bytes: &[u8]| {
        Validator::new_with_features(FEATURES).validate_all(bytes).map_err(|it| refuse(&it))
    };
    let types = validate(bytes)?;
    if types.as_ref().core_exports().into_iter().flatten().any(|(name, _)| name == EXPORT) {
        return Err(refuse(&format_args!("this is one already, since it exports `{EXPORT}`")));
    }
    let counting = Sections::read(bytes, types.as_ref()).map_err(|it| refuse(&it))?.finish(bytes);
    // The counters can push a huge function past the limits of engines.
    validate(&counting)?;
    Ok(counting)
}

/// The sections that are added to, and the others as they were.
#[derive(Default)]
struct Sections<'a> {
    types: TypeSection,
    functions: FunctionSection,
    memories: MemorySection,
    globals: GlobalSection,
    exports: ExportSection,
    code: CodeSection,
    data: DataSection,
    has_data_count: bool,
    unchanged: Vec<RawSection<'a>>,
    /// The custom sections that come before all others, as `dylink.0` must.
    leading: Vec<RawSection<'a>>,
    runtime: Runtime,
    layout: Layout,
}

impl<'a> Sections<'a> {
    fn read(bytes: &'a [u8], types: TypesRef<'_>) -> Result<Self, reencode::Error> {
        let mut this = Self { runtime: Runtime::after(types), ..Self::default() };
        let (mut copier, mut parser) = (RoundtripReencoder, Parser::new(0));
        parser.set_features(FEATURES);
        let (mut func, mut has_begun) = (0, false);
        for payload in parser.parse_all(bytes) {
            let payload = payload?;
            let raw = payload.as_section().map(|(id, range)| RawSection {
                id,
                data: &bytes[range.start as usize..range.end as usize],
            });
            has_begun |= raw.is_some_and(|it| it.id != u8::from(SectionId::Custom));
            match payload {
                Payload::TypeSection(it) => copier.parse_type_section(&mut this.types, it)?,
                Payload::FunctionSection(it) => {
                    copier.parse_function_section(&mut this.functions, it)?;
                }
                Payload::MemorySection(it) => {
                    copier.parse_memory_section(&mut this.memories, it)?
                }
                Payload::GlobalSection(it) => copier.parse_global_section(&mut this.globals, it)?,
                Payload::ExportSection(it) => copier.parse_export_section(&mut this.exports, it)?,
                Payload::DataSection(it) => copier.parse_data_section(&mut this.data, it)?,
                Payload::DataCountSection { .. } => this.has_data_count = true,
                Payload::CodeSectionStart { count, .. } => func = types.function_count() - count,
                Payload::CodeSectionEntry(body) => {
                    let counting =
                        code::counting(&body, func, types, this.runtime, &mut this.layout);
                    this.code.raw(&counting?);
                    func += 1;
                }
                Payload::CustomSection(it) if !custom::holds_for_any_code(it.name()) => {}
                Payload::CustomSection(_) if !has_begun => this.leading.extend(raw),
                _ => this.unchanged.extend(raw),
            }
        }
        Ok(this)
    }

    fn add_runtime(&mut self, program: Fingerprint) {
        let Runtime { first_type, memory, .. } = self.runtime;
        for (ty, helper) in (first_type..).zip(Helper::ALL) {
            let (params, results) = helper.signature();
            self.types.ty().function(params.iter().copied(), results.iter().copied());
            self.functions.function(ty);
            self.code.function(&self.runtime.code(helper));
        }
        let pending = GlobalType { val_type: ValType::I32, mutable: true, shared: false };
        self.globals.global(pending, &ConstExpr::i32_const(0));

        let (offset, table) = (self.layout.table_offset(), self.layout.table());
        let pages = (offset + table.len()).div_ceil(PAGE);
        self.memories.memory(MemoryType {
            minimum: pages as u64,
            maximum: Some(pages as u64),
            memory64: false,
            shared: false,
            page_size_log2: None,
        });
        self.exports.export(EXPORT, ExportKind::Memory, memory);
        let header = self.layout.header(program, pages * PAGE);
        self.data.active(memory, &ConstExpr::i32_const(0), header);
        self.data.active(memory, &ConstExpr::i32_const(offset as i32), table.iter().copied());
    }

    fn finish(mut self, input: &[u8]) -> Vec<u8> {
        self.add_runtime(Fingerprint::of_bytes(input));
        let mut output = wasm_encoder::Module::new();
        self.leading.iter().for_each(|section| _ = output.section(section));
        let copy = |output: &mut wasm_encoder::Module, ids: &[SectionId]| {
            let is_wanted = |it: &&RawSection<'_>| ids.iter().any(|&id| u8::from(id) == it.id);
            self.unchanged.iter().filter(is_wanted).for_each(|it| _ = output.section(it));
        };
        copy(output.section(&self.types), &[SectionId::Import]);
        copy(output.section(&self.functions), &[SectionId::Table]);
        copy(output.section(&self.memories), &[SectionId::Tag]);
        output.section(&self.globals);
        copy(output.section(&self.exports), &[SectionId::Start, SectionId::Element]);
        if self.has_data_count {
            output.section(&DataCountSection { count: self.data.len() });
        }
        copy(output.section(&self.code).section(&self.data), &[SectionId::Custom]);
        output.finish()
    }
}
