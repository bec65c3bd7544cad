//! Makes a module count the allocations that it executes. `counting.mjs` prints the count.

use std::convert::Infallible;

use wasm_encoder::reencode::{self, Reencode, utils};
use wasm_encoder::{
    CodeSection, ConstExpr, ExportKind, ExportSection, GlobalSection, GlobalType, Module, ValType,
};
use wasmparser::{
    CustomSectionReader, ExportSectionReader, FunctionBody, GlobalSectionReader, Operator, Parser,
    Validator, WasmFeatures,
};

type Result = std::result::Result<(), reencode::Error>;

/// `binary`, which must have globals and exports, with the count in the export `allocations`.
pub fn with_counter(binary: &[u8]) -> Vec<u8> {
    let types = Validator::new_with_features(WasmFeatures::all()).validate_all(binary).unwrap();
    let mut module = Module::new();
    let mut counter = Counter { global: types.as_ref().global_count() };
    counter.parse_core_module(&mut module, Parser::new(0), binary).unwrap();
    module.finish()
}

struct Counter {
    global: u32,
}

fn allocates(operator: &Operator<'_>) -> bool {
    matches!(
        operator,
        Operator::StructNew { .. }
            | Operator::StructNewDefault { .. }
            | Operator::ArrayNew { .. }
            | Operator::ArrayNewDefault { .. }
            | Operator::ArrayNewFixed { .. }
            | Operator::ArrayNewData { .. }
            | Operator::ArrayNewElem { .. }
    )
}

impl Reencode for Counter {
    type Error = Infallible;

    fn parse_global_section(
        &mut self,
        globals: &mut GlobalSection,
        section: GlobalSectionReader<'_>,
    ) -> Result {
        utils::parse_global_section(self, globals, section)?;
        let ty = GlobalType { val_type: ValType::I64, mutable: true, shared: false };
        globals.global(ty, &ConstExpr::i64_const(0));
        Ok(())
    }

    fn parse_export_section(
        &mut self,
        exports: &mut ExportSection,
        section: ExportSectionReader<'_>,
    ) -> Result {
        utils::parse_export_section(self, exports, section)?;
        exports.export("allocations", ExportKind::Global, self.global);
        Ok(())
    }

    fn parse_function_body(&mut self, code: &mut CodeSection, body: FunctionBody<'_>) -> Result {
        let mut function = self.new_function_with_parsed_locals(&body)?;
        for operator in body.get_operators_reader()? {
            let operator = operator?;
            if allocates(&operator) {
                let mut sink = function.instructions();
                sink.global_get(self.global).i64_const(1).i64_add().global_set(self.global);
            }
            function.instruction(&self.instruction(operator)?);
        }
        code.function(&function);
        Ok(())
    }

    /// Loaders read some of them. They are copied unparsed, since names may be out of order.
    fn parse_custom_section(
        &mut self,
        module: &mut Module,
        section: CustomSectionReader<'_>,
    ) -> Result {
        module.section(&self.custom_section(section)?);
        Ok(())
    }
}
