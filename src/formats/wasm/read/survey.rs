//! What the whole module lets one prove: which tables never change, and which types the host meets.

use std::collections::BTreeMap;
use std::sync::Arc;

use cranelift_entity::PrimaryMap;
use rustc_hash::FxHashSet;
use wasmparser::types::{EntityType, TypesRef};
use wasmparser::{
    BinaryReader, ConstExpr, Element, ElementItems, ElementKind, ExternalKind, FuncValidator,
    Operator, OperatorsReader, Payload, Result, TableInit, TypeRef, ValType, ValidatorResources,
};

use crate::formats::wasm::types::TypeMap;
use crate::ir::{Boundary, Func, Module, Opaque, Table, Type};

/// Gathers facts from the sections, and from each instruction.
#[derive(Default)]
pub(super) struct Survey {
    /// An imported table has no entries here.
    tables: Vec<Option<Table>>,
    changing: FxHashSet<u32>,
    /// A segment has given functions away. They can be called even if a later segment traps, and so
    /// before the tables are filled.
    has_leaked: bool,
    converted: FxHashSet<ValType>,
    converts_any: bool,
}

impl Survey {
    /// Takes note of a section that is valid.
    pub(super) fn section(&mut self, payload: &Payload<'_>) -> Result<()> {
        match payload {
            Payload::ImportSection(imports) => {
                for import in imports.clone().into_imports() {
                    if let TypeRef::Table(_) = import?.ty {
                        self.tables.push(None);
                    }
                }
            }
            Payload::TableSection(tables) => {
                for table in tables.clone() {
                    let table = table?;
                    let filler = match &table.init {
                        TableInit::Expr(expression) => self.function(expression)?,
                        TableInit::RefNull => None,
                    };
                    let length = table.ty.initial;
                    self.tables.push(Some(Table { length, filler, entries: BTreeMap::new() }));
                }
            }
            Payload::GlobalSection(globals) => {
                for global in globals.clone() {
                    self.evaluate(&global?.init_expr)?;
                }
            }
            Payload::ExportSection(exports) => {
                for export in exports.clone() {
                    let export = export?;
                    if export.kind == ExternalKind::Table {
                        self.changing.insert(export.index);
                    }
                }
            }
            Payload::ElementSection(segments) => {
                for segment in segments.clone() {
                    self.segment(segment?)?;
                }
            }
            _ => {}
        }
        Ok(())
    }

    fn segment(&mut self, segment: Element<'_>) -> Result<()> {
        let mut funcs = Vec::new();
        match segment.items {
            ElementItems::Functions(indices) => {
                for index in indices {
                    funcs.push(Some(Func::from_u32(index?)));
                }
            }
            ElementItems::Expressions(_, items) => {
                for item in items {
                    funcs.push(self.function(&item?)?);
                }
            }
        }
        let ElementKind::Active { table_index, offset_expr } = segment.kind else { return Ok(()) };
        let index = table_index.unwrap_or(0);
        let offset = match self.evaluate(&offset_expr)? {
            Some(Operator::I32Const { value }) => Some(u64::from(value as u32)),
            Some(Operator::I64Const { value }) => Some(value as u64),
            _ => None,
        };
        match (&mut self.tables[index as usize], offset) {
            (None, _) => self.has_leaked = true,
            (Some(table), Some(offset)) if !self.has_leaked => {
                table.entries.extend((offset..=u64::MAX).zip(funcs));
            }
            _ => _ = self.changing.insert(index),
        }
        Ok(())
    }

    fn function(&mut self, expression: &ConstExpr<'_>) -> Result<Option<Func>> {
        Ok(match self.evaluate(expression)? {
            Some(Operator::RefFunc { function_index }) => Some(Func::from_u32(function_index)),
            _ => None,
        })
    }

    /// Takes note of `expression`, and gives its last instruction. If that has no operands, it is
    /// the only one.
    fn evaluate<'a>(&mut self, expression: &ConstExpr<'a>) -> Result<Option<Operator<'a>>> {
        let mut last = None;
        for operator in expression.get_operators_reader() {
            match operator? {
                Operator::End => {}
                Operator::ExternConvertAny | Operator::AnyConvertExtern => {
                    (self.converts_any, last) = (true, None);
                }
                other => last = Some(other),
            }
        }
        Ok(last)
    }

    /// Takes note of an instruction that `validator` is about to see.
    #[inline]
    pub(super) fn instruction(
        &mut self,
        operator: &Operator<'_>,
        validator: &FuncValidator<ValidatorResources>,
    ) {
        match *operator {
            // Growing a table changes no entry that it has.
            Operator::TableSet { table }
            | Operator::TableFill { table }
            | Operator::TableInit { table, .. }
            | Operator::TableCopy { dst_table: table, .. } => _ = self.changing.insert(table),
            Operator::ExternConvertAny => {
                self.converted.extend(validator.get_operand_type(0).flatten());
            }
            Operator::AnyConvertExtern => self.converts_any = true,
            _ => {}
        }
    }

    /// What has been proved of `module`, all of whose code has been seen. `referenced` are the
    /// functions that its sections name, and `encodings` those of its opaque operators.
    pub(super) fn finish(
        self,
        module: &Module,
        (wasm, types): (TypesRef<'_>, &TypeMap),
        imports: usize,
        referenced: &[Func],
        encodings: &PrimaryMap<Opaque, Box<[u8]>>,
    ) -> Boundary {
        let mut referenced = referenced.to_vec();
        referenced.sort_unstable();
        referenced.dedup();
        let mut named = named_types(module, wasm, types);
        // An imported function may be of any subtype of the type that it is declared with.
        let imported = referenced.iter().filter(|func| (func.as_u32() as usize) < imports);
        named.extend(imported.map(|&func| Type::Ref(module.funcs[func].ty)));
        let mut converted: Vec<Type> = self.converted.iter().map(|&ty| types.value(ty)).collect();
        if self.converts_any {
            converted.push(Type::any());
        }

        let mut tables: Vec<Option<Arc<Table>>> = Vec::new();
        for (index, table) in (0..).zip(self.tables) {
            tables.push(table.filter(|_| !self.changing.contains(&index)).map(Arc::new));
        }
        let mut table_calls = BTreeMap::new();
        for (opaque, encoding) in encodings {
            let operator = OperatorsReader::new(BinaryReader::new(encoding, 0)).read();
            if let Ok(Operator::CallIndirect { type_index, table_index }) = operator
                && let Some(table) = &tables[table_index as usize]
            {
                table_calls.insert(opaque, (table.clone(), types.at(type_index)));
            }
        }
        let has_unseen_code = module.funcs.values().skip(imports).any(|it| it.body.is_none());
        Boundary { named, converted, has_unseen_code, referenced, table_calls }
    }
}

fn named_types(module: &Module, wasm: TypesRef<'_>, types: &TypeMap) -> Vec<Type> {
    let imports = wasm.core_imports().into_iter().flatten().map(|(_, _, entity)| entity);
    let exports = wasm.core_exports().into_iter().flatten().map(|(_, entity)| entity);
    let mut named = Vec::new();
    for entity in imports.chain(exports) {
        match entity {
            EntityType::Func(id) | EntityType::FuncExact(id) | EntityType::Tag(id) => {
                named.extend(module.types.parts(types.with_id(id)));
            }
            EntityType::Table(table) => named.push(types.reference(table.element_type)),
            EntityType::Global(global) => named.push(types.value(global.content_type)),
            EntityType::Memory(_) => {}
        }
    }
    named
}
