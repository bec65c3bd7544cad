//! From a Wasm binary to a module in the IR, validating on the way.

mod constants;
mod control;
mod frame;
mod function;
mod opaque;
mod operators;
mod sites;
mod survey;
mod translator;

use std::sync::Arc;

use cranelift_entity::{EntityRef, PrimaryMap};
use rustc_hash::{FxHashMap, FxHashSet};
use wasmparser::types::TypesRef;
use wasmparser::{
    ConstExpr, Element, ElementItems, ExternalKind, FuncToValidate, FunctionBody, GlobalType,
    Import, Parser, Payload, TableInit, TypeRef, ValidPayload, Validator, ValidatorResources,
    WasmFeatures,
};

use self::constants::{Evaluator, mentioned};
use self::opaque::Opaques;
use self::survey::Survey;
use self::translator::Context;
use super::custom::features;
use super::custom::hints::Hints;
use super::custom::names::Names;
use super::dialect::{FEATURES, target};
use super::origin::{Features, ObjectPath, Origin, origin_of};
use super::types::TypeMap;
use crate::diagnostic::{Diagnostic, Pos};
use crate::ir::{Func, Global, GlobalData, HeapKind, Module, Prebuilt, Symbol, Type};
use crate::profile::Fingerprint;

/// What the sections say, before any of it is translated.
#[derive(Default)]
struct Sections<'a> {
    names: Names<'a>,
    hints: Hints,
    survey: Survey,
    initializers: Vec<ConstExpr<'a>>,
    roots: Vec<Func>,
    start: Option<Func>,
    /// The names under which functions are imported and exported.
    aliases: Vec<(Symbol, Func)>,
    imported: u32,
    forbids_multiple_results: bool,
    own_tags: u32,
    bodies: Vec<(FuncToValidate<ValidatorResources>, FunctionBody<'a>)>,
}

pub(super) fn read(bytes: &[u8]) -> Result<Module, Diagnostic> {
    if !bytes.starts_with(b"\0asm") {
        return Err(Diagnostic::new(Pos::default(), "this is not a WebAssembly binary")
            .with_help("a binary starts with `\\0asm`; the text format goes in a `.wat` file"));
    }
    if Parser::is_component(bytes) {
        return Err(Diagnostic::new(Pos::new(0, 4), "this is a component, not a core module")
            .with_help("optimize the core modules before they are made into a component"));
    }
    let mut sections = Sections::default();
    let mut validator = Validator::new_with_features(FEATURES);
    let mut parser = Parser::new(0);
    parser.set_features(FEATURES);
    for payload in parser.parse_all(bytes) {
        let payload = payload.map_err(fault)?;
        match validator.payload(&payload).map_err(fault)? {
            ValidPayload::Func(func, body) => sections.bodies.push((func, body)),
            ValidPayload::End(types) => return translate(bytes, sections, types.as_ref()),
            _ => sections.note(payload).map_err(fault)?,
        }
    }
    Err(Diagnostic::new(Pos::new(0, bytes.len() as u32), "unexpected end of the module"))
}

impl<'a> Sections<'a> {
    fn note(&mut self, payload: Payload<'a>) -> wasmparser::Result<()> {
        self.survey.section(&payload)?;
        match payload {
            Payload::CustomSection(section) if section.name() == "name" => {
                self.names.add(section.data());
            }
            Payload::CustomSection(section) if section.name() == features::SECTION => {
                self.forbids_multiple_results |= features::forbids_multiple_results(section.data());
            }
            Payload::CustomSection(section) => self.hints.add(section.name(), section.data()),
            Payload::StartSection { func, .. } => self.start = Some(Func::from_u32(func)),
            Payload::ImportSection(imports) => {
                for import in imports.into_imports() {
                    let Import { module, name, ty } = import?;
                    if let TypeRef::Func(_) = ty {
                        let func = Func::from_u32(self.imported);
                        self.aliases.extend(
                            [name.into(), format!("{module}.{name}").into()].map(|it| (it, func)),
                        );
                        self.imported += 1;
                    }
                }
            }
            Payload::TagSection(tags) => self.own_tags = tags.count(),
            Payload::ExportSection(exports) => {
                for export in exports {
                    let export = export?;
                    if export.kind == ExternalKind::Func {
                        self.roots.push(Func::from_u32(export.index));
                        self.aliases.push((export.name.into(), Func::from_u32(export.index)));
                    }
                }
            }
            Payload::GlobalSection(globals) => {
                for global in globals {
                    let initializer = global?.init_expr;
                    mentioned(&initializer, &mut self.roots)?;
                    self.initializers.push(initializer);
                }
            }
            Payload::TableSection(tables) => {
                for table in tables {
                    if let TableInit::Expr(initializer) = table?.init {
                        mentioned(&initializer, &mut self.roots)?;
                    }
                }
            }
            Payload::ElementSection(segments) => {
                for segment in segments {
                    self.note_segment(segment?)?;
                }
            }
            _ => {}
        }
        Ok(())
    }

    fn note_segment(&mut self, segment: Element<'a>) -> wasmparser::Result<()> {
        match segment.items {
            ElementItems::Functions(indices) => indices
                .into_iter()
                .try_for_each(|index| index.map(|index| self.roots.push(Func::from_u32(index)))),
            ElementItems::Expressions(_, items) => {
                items.into_iter().try_for_each(|item| mentioned(&item?, &mut self.roots))
            }
        }
    }
}

fn translate(
    bytes: &[u8],
    mut sections: Sections<'_>,
    wasm: TypesRef<'_>,
) -> Result<Module, Diagnostic> {
    let mut cx = Context::declare(&mut sections, wasm);
    let paths = cx.initialize_globals(&sections.initializers).map_err(fault)?;
    let mut functions = Vec::with_capacity(sections.bodies.len());
    for (func, body) in sections.bodies {
        let name = cx.module.funcs[Func::from_u32(func.index)].name;
        let original = function::translate(&mut cx, func, &body).map_err(|error| {
            let fault = fault(error);
            Diagnostic::new(fault.pos, format!("in function `{name}`: {}", fault.message))
        })?;
        functions.push(original);
    }

    let Context { mut module, types, opaques, mut features, imports, survey, .. } = cx;
    let copied = functions.iter().filter(|original| original.sketch.is_err());
    let unseen = copied.flat_map(|original| &original.code.mentions).map(|mention| mention.func);
    for func in unseen.chain(sections.roots.iter().copied()).chain(sections.start) {
        module.funcs[func].exported = true;
    }
    let needs = |feature: WasmFeatures| {
        Validator::new_with_features(FEATURES - feature).validate_all(bytes).is_err()
    };
    let is_object = |kind: &HeapKind| matches!(kind, HeapKind::Struct(_) | HeapKind::Array(_));
    features.gc = module.types.iter().any(|(_, ty)| is_object(&ty.kind)) || needs(WasmFeatures::GC);
    let gives_several =
        |kind: &HeapKind| matches!(kind, HeapKind::Func(it) if it.results.len() > 1);
    features.multiple_results = module.types.iter().any(|(_, ty)| gives_several(&ty.kind));
    features.typed_references =
        features.gc || needs(WasmFeatures::GC | WasmFeatures::FUNCTION_REFERENCES);
    let names: Vec<Option<Symbol>> =
        module.funcs.keys().map(|it| sections.names.given_to(it.as_u32())).collect();
    // The name section may give one name to several functions, which the IR has told apart.
    let given = module.funcs.keys().zip(&names).filter_map(|(func, name)| Some(((*name)?, func)));
    module.aliases = given.chain(sections.aliases).collect();
    let boundary =
        survey.finish(&module, (wasm, &types), imports, &sections.roots, &opaques.encodings);
    module.fingerprint = Some(Fingerprint::of_bytes(bytes));
    module.boundary = Some(Arc::new(boundary));
    module.reread = Some(|module| read(&origin_of(module)?.bytes).ok());
    module.origin = Some(Arc::new(Origin {
        bytes: bytes.to_vec(),
        features,
        types,
        imports,
        functions,
        names,
        roots: sections.roots,
        start: sections.start,
        rethrow: opaques.rethrow,
        instructions: opaques.encodings,
        paths,
    }));
    Ok(module)
}

impl Context {
    /// A module with the types, functions and globals of `wasm`, and no code yet.
    fn declare(sections: &mut Sections<'_>, wasm: TypesRef<'_>) -> Self {
        let mut module = Module { target: target(), ..Module::default() };
        module.target.multiple_results = !sections.forbids_multiple_results;
        module.tags.imported = wasm.tag_count() - sections.own_tags;
        let types = TypeMap::declare(wasm, &mut sections.names, &mut module.types);
        for index in 0..wasm.function_count() {
            let ty = types.with_id(wasm.core_function_at(index));
            module.declare_as(sections.names.of_function(index), ty);
        }
        for index in 0..wasm.global_count() {
            let GlobalType { content_type, mutable, .. } = wasm.global_at(index);
            let (name, ty) = (sections.names.of_global(index), types.value(content_type));
            module.globals.push(GlobalData { name, ty, mutable, initial: None });
        }
        let imported = module.globals.iter().rev().skip(sections.initializers.len());
        let mut first_of_type: FxHashMap<Type, Global> = FxHashMap::default();
        let mut aliased = FxHashSet::default();
        for (global, data) in imported.filter(|(_, data)| data.mutable) {
            if let Some(other) = first_of_type.insert(data.ty, global) {
                aliased.extend([global, other]);
            }
        }
        Self {
            imports: module.funcs.len() - sections.bodies.len(),
            tags: (0..wasm.tag_count()).map(|tag| types.with_id(wasm.tag_at(tag))).collect(),
            module,
            types,
            opaques: Opaques::new(
                (0..wasm.memory_count()).filter(|&it| wasm.memory_at(it).shared).collect(),
            ),
            features: Features::default(),
            aliased,
            hints: std::mem::take(&mut sections.hints),
            survey: std::mem::take(&mut sections.survey),
        }
    }

    fn initialize_globals(
        &mut self,
        initializers: &[ConstExpr<'_>],
    ) -> wasmparser::Result<PrimaryMap<Prebuilt, ObjectPath>> {
        let mut paths: PrimaryMap<Prebuilt, ObjectPath> = PrimaryMap::new();
        let first = self.module.globals.len() - initializers.len();
        let Self { module, types, imports, .. } = self;
        let mut evaluator = Evaluator { module, types, paths: &mut paths, imports: *imports };
        for (at, initializer) in initializers.iter().enumerate() {
            let global = Global::new(first + at);
            if !evaluator.module.globals[global].mutable {
                evaluator.initialize(global, initializer)?;
            }
        }
        Ok(paths)
    }
}

fn fault(error: wasmparser::Error) -> Diagnostic {
    Diagnostic::new(Pos::new(0, error.offset() as u32), error.message())
}
