//! Writes the declarations of a module, and puts its functions after them.

use super::names::with_sigil;
use super::print_body::BodyPrinter;
use super::spelling::{Spelling, commas};
use crate::analysis::call_graph::operators;
use crate::ir::{
    Body, Const, Effects, Field, Func, Function, Global, GlobalData, HeapKind, HeapType,
    HeapTypeData, Op, Opaque, OpaqueData, Prebuilt, PrebuiltData, Type, Types,
};

/// The words whose conditions hold, each followed by a space.
fn modifiers<const N: usize>(words: [(bool, &str); N]) -> String {
    words.into_iter().filter(|&(holds, _)| holds).flat_map(|(_, word)| [word, " "]).collect()
}

fn braced(items: String) -> String {
    if items.is_empty() { "{}".to_owned() } else { format!("{{ {items} }}") }
}

impl Spelling<'_> {
    pub fn print_module(&self) -> String {
        let module = self.module;
        let index = module.target.index_type;
        let declared =
            module.types.iter().skip(1).map(|(ty, _)| ty).filter(|&ty| self.declared[ty]);
        let mut text = String::new();
        if index != Type::I64 {
            text += &format!("index {}\n", self.ty(index));
        }
        let mut target = module.target;
        let settings = target.settings().into_iter().filter(|(_, is_set)| **is_set);
        let settings = commas(settings.map(|(word, _)| word.to_owned()));
        if !settings.is_empty() {
            text += &format!("target {settings}\n");
        }
        let declarations = declared
            .map(|ty| self.type_declaration(ty))
            .chain(module.globals.keys().map(|global| self.global(global)))
            .chain(module.prebuilt.keys().map(|object| self.object(object)))
            .chain(module.opaques.keys().map(|opaque| self.operator(opaque)));
        text.extend(declarations);
        for (func, function) in module.funcs.iter().filter(|(_, function)| !function.removed) {
            if !text.is_empty() {
                text.push('\n');
            }
            text += &match &function.body {
                Some(body) => self.function(func, body),
                None => self.header(func, None) + "\n",
            };
        }
        text
    }

    pub fn function(&self, func: Func, body: &Body) -> String {
        let mut printer = BodyPrinter::new(self, func, body);
        let mut text = self.header(func, Some((body, printer.params(&body.params)))) + " {\n";
        printer.blocks(&mut text);
        text + "}\n"
    }

    fn type_declaration(&self, ty: HeapType) -> String {
        let types: &Types = &self.module.types;
        let HeapTypeData { parent, ref kind, finalized, counted, .. } = types[ty];
        let before =
            modifiers([(finalized, "finalized"), (counted, "counted"), (parent.is_none(), "root")]);
        let mut head = self.heaps[ty].clone();
        if let Some(parent) = parent.filter(|&parent| parent != Types::any()) {
            head += &format!(" : {}", self.heaps[parent]);
        }
        match (kind, self.layout(kind)) {
            (HeapKind::Array(_), Some(layout)) => format!("{before}array {head} {layout}\n"),
            (_, Some(layout)) if let Some(listed) = self.module.call_targets.get(&ty) => {
                let listed = commas(listed.iter().map(|&func| self.funcs[func].clone()));
                format!("{before}type {head} = {layout} among ({listed})\n")
            }
            (_, Some(layout)) => format!("{before}type {head} = {layout}\n"),
            (HeapKind::Struct(fields), None) => {
                let inherited = types.inherited(ty);
                let own =
                    fields.iter().enumerate().filter(|&(at, it)| inherited.get(at) != Some(it));
                let own = commas(own.map(|(at, &it)| self.field(it, at < inherited.len())));
                format!("{before}struct {head} {}\n", braced(own))
            }
            (_, None) => format!("{before}abstract {head}\n"),
        }
    }

    fn field(&self, field: Field, narrows: bool) -> String {
        let storage = self.module.types[field].storage;
        let before =
            modifiers([(narrows, "override"), (!narrows && !storage.mutable, "immutable")]);
        format!("{before}{}: {}", self.fields[field], self.storage(storage))
    }

    fn global(&self, global: Global) -> String {
        let GlobalData { ty, mutable, initial, .. } = self.module.globals[global];
        let before = modifiers([(initial.is_none(), "extern"), (!mutable, "immutable")]);
        let stated = initial.filter(|&it| it != Const::zero(ty) || it == Const::Undef);
        let value = stated.map(|it| format!(" = {}", self.constant(it))).unwrap_or_default();
        format!("{before}global {}: {}{value}\n", self.globals[global], self.ty(ty))
    }

    fn object(&self, object: Prebuilt) -> String {
        let PrebuiltData { ty, ref contents, private, .. } = self.module.prebuilt[object];
        let fields = self.module.types.fields(ty);
        let items = contents.iter().enumerate().map(|(at, &constant)| match fields.get(at) {
            Some(&field) => format!("{}: {}", self.fields[field], self.constant(constant)),
            None => self.constant(constant),
        });
        let before = modifiers([(private, "private")]);
        format!(
            "{before}object {}: {} {}\n",
            self.objects[object],
            self.heaps[ty],
            braced(commas(items))
        )
    }

    fn operator(&self, opaque: Opaque) -> String {
        let OpaqueData { ref signature, effects, cost, .. } = self.module.opaques[opaque];
        let (params, results) = (self.list(&signature.params), self.results(&signature.results));
        let mut text = format!("operator {}({params}){results}", self.operators[opaque]);
        if self.module.copied_arrays(Op::Opaque(opaque)).is_some() {
            text += " copies";
        } else {
            if effects != Effects::NONE {
                text += &format!(" effects {}", effects.show());
            }
            text += &self.touched_by(Op::Opaque(opaque));
        }
        if cost != 1 {
            text += &format!(" cost {cost}");
        }
        text + "\n"
    }

    fn touched_by(&self, op: Op) -> String {
        let Some(types) = self.module.touched_by(op) else { return String::new() };
        format!(" on ({})", commas(types.iter().map(|&ty| self.heaps[ty].clone())))
    }

    /// The first line of a function. Its `code` comes with its parameters, each named.
    pub fn header(&self, func: Func, code: Option<(&Body, Vec<String>)>) -> String {
        let (body, params): (Option<&Body>, Option<Vec<String>>) = code.unzip();
        let Function { ty, noinline, exported, explicit, separate_frame, ref consumed, .. } =
            self.module.funcs[func];
        let signature = self.module.signature(func);
        let before = modifiers([
            (exported, "export"),
            (params.is_none(), "extern"),
            (noinline, "noinline"),
            (explicit, "explicit"),
            (separate_frame, "separate"),
        ]);
        let params =
            params.unwrap_or_else(|| signature.params.iter().map(|&ty| self.ty(ty)).collect());
        let owned =
            |(at, param): (usize, String)| modifiers([(consumed.contains(&at), "owned")]) + &param;
        let params = commas(params.into_iter().enumerate().map(owned));
        let mut implied = !self.declared[ty];
        // A snapshot may be from before its generator became a plain function.
        let yields = |body: &Body| operators(body).any(|op| op == Op::Yield);
        let is_generator = |_: &_| self.module.funcs[func].generator || body.is_some_and(yields);
        let made = self.module.returned_generator(func).filter(is_generator);
        let (keyword, mut after) = match made {
            Some((yields, receives)) => {
                implied &=
                    matches!(signature.results[..], [Type::Ref(made)] if !self.declared[made]);
                let sent = receives.map(|ty| format!(" receives {}", self.ty(ty)));
                ("generator", format!(" yields {}{}", self.ty(yields), sent.unwrap_or_default()))
            }
            None => ("func", self.results(&signature.results)),
        };
        if !implied {
            after += &format!(" as {}", self.heaps[ty]);
        }
        let effects = self.module.funcs[func].effects;
        if body.is_none() && effects != Effects::ALL {
            after += &format!(" effects {}", effects.show());
        }
        if body.is_none() {
            after += &self.touched_by(Op::Call(func));
        } else if self.is_explicit
            && let Some(original) = self.module.funcs[func].original
        {
            after += &format!(" from {}", with_sigil('@', original.as_str()));
        }
        format!("{before}{keyword} {}({params}){after}", self.funcs[func])
    }
}
