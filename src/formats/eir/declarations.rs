//! Reads the items of a file. They may come in any order, so it goes over them in rounds: first
//! every name, then supertypes, layouts and signatures, then initial values, and last the code.

use cranelift_entity::{EntityRef, SecondaryMap};
use rustc_hash::FxHashMap;

use super::cursor::{BRACES, Cursor, Name, PARENS, Parsed};
use super::keywords::is_builtin;
use super::lexer::Kind;
use super::scope::Scope;
use super::statements::read_body;
use crate::analysis::verify::{self, Declaration};
use crate::diagnostic::{Diagnostic, Diagnostics, are_too_many};
use crate::ir::{
    Const, Effects, Field, FieldData, Func, GlobalData, HeapKind, HeapType, HeapTypeData, Module,
    Opaque, OpaqueData, Pos, PrebuiltData, Signature, Symbol, Type, Types,
};

/// Each keyword that starts an item, with the modifiers that may stand before it.
const KEYWORDS: [(&str, &[&str]); 9] = [
    ("struct", &["finalized", "counted", "root"]),
    ("array", &["finalized", "counted", "root"]),
    ("abstract", &["finalized", "counted", "root"]),
    ("type", &["finalized", "counted", "root"]),
    ("global", &["immutable", "extern"]),
    ("object", &["private"]),
    ("operator", &[]),
    ("func", &["export", "extern", "noinline", "generic"]),
    ("generator", &["export", "extern", "noinline", "explicit", "separate"]),
];

struct Item<'a> {
    entity: Declaration,
    keyword: &'a str,
    modifiers: Vec<&'a str>,
    name: Name<'a>,
    /// How far it has been read.
    cursor: Cursor<'a>,
    /// The names of a function's parameters.
    params: Vec<Name<'a>>,
}

impl Item<'_> {
    fn is(&self, modifier: &str) -> bool {
        self.modifiers.contains(&modifier)
    }
}

pub(super) fn read(text: &str) -> Result<Module, Diagnostics> {
    let mut reader = Reader {
        scope: Scope::new(),
        templates: Vec::new(),
        faults: Vec::new(),
        places: FxHashMap::default(),
    };
    let mut items = reader.declare_all(Cursor::new(text));
    let declared = items.len();
    reader.round(&mut items, Reader::supertype);
    let depths = reader.depths(&items);
    items.sort_by_key(|item| match item.entity {
        Declaration::Type(ty) => depths[ty],
        _ => usize::MAX,
    });
    reader.round(&mut items, Reader::define);
    reader.round(&mut items, Reader::fill);
    reader.scope.read_copies(&mut reader.faults);
    // A declaration that broke off is blank, and every use of it would look wrong.
    if items.len() == declared && !are_too_many(&reader.faults) {
        let place =
            |declaration: Declaration| reader.places.get(&declaration).copied().unwrap_or_default();
        reader.faults.extend(verify::faults(&reader.scope.module, place));
    }
    Diagnostics::check(reader.faults).map(|()| reader.scope.module)
}

struct Reader<'a> {
    scope: Scope<'a>,
    /// Each generic function, whether it is `noinline`, and the place of its parameters.
    templates: Vec<(Name<'a>, bool, Cursor<'a>)>,
    faults: Vec<Diagnostic>,
    /// Where each declaration stands. A structural type stands at the first item that spells it.
    places: FxHashMap<Declaration, Pos>,
}

fn is_modifier(word: &str) -> bool {
    KEYWORDS.iter().any(|(_, modifiers)| modifiers.contains(&word))
}

/// Moves past the line break that ends the current item.
fn skip_item(cursor: &mut Cursor<'_>) {
    let (mut braces, mut parens): (usize, usize) = (0, 0);
    while cursor.token.kind != Kind::End {
        let ends_line: bool = cursor.at_line_end();
        match cursor.advance().text {
            "{" => (braces, parens) = (braces + 1, 0),
            "}" => (braces, parens) = (braces.saturating_sub(1), 0),
            "(" => parens += 1,
            ")" => parens = parens.saturating_sub(1),
            _ if ends_line && (braces + parens == 0 || cursor.at_function()) => {
                cursor.skip_newlines();
                if !cursor.at("{") {
                    return;
                }
            }
            _ => {}
        }
    }
}

impl<'a> Reader<'a> {
    /// Takes each item one `step` further, and drops those that fail.
    fn round(
        &mut self,
        items: &mut Vec<Item<'a>>,
        step: fn(&mut Self, &mut Item<'a>) -> Parsed<()>,
    ) {
        items.retain_mut(|item| {
            if are_too_many(&self.faults) {
                return false;
            }
            let known = self.scope.module.types.iter().len();
            let outcome = step(self, item);
            let new = (known..self.scope.module.types.iter().len()).map(HeapType::new);
            let placed = new.map(Declaration::Type).chain([item.entity]);
            self.places.extend(placed.map(|declaration| (declaration, item.name.pos)));
            outcome.map_err(|fault| self.faults.push(fault)).is_ok()
        });
    }

    fn declare_all(&mut self, mut cursor: Cursor<'a>) -> Vec<Item<'a>> {
        let mut items = Vec::new();
        cursor.skip_newlines();
        while cursor.token.kind != Kind::End && !are_too_many(&self.faults) {
            let outcome = match cursor.token.text {
                "index" => self.index_type(cursor.ahead()),
                "target" => self.settings(cursor.ahead()),
                _ => self.declare(cursor).map(|item| items.extend(item)),
            };
            self.faults.extend(outcome.err());
            skip_item(&mut cursor);
        }
        for (name, noinline, cursor) in std::mem::take(&mut self.templates) {
            self.faults.extend(self.scope.add_template(&name, noinline, cursor).err());
        }
        items
    }

    fn index_type(&mut self, mut cursor: Cursor<'a>) -> Parsed<()> {
        if !cursor.at("i32") && !cursor.at("i64") {
            return Err(cursor.expected("`i32` or `i64`"));
        }
        self.scope.module.target.index_type = self.scope.value_type(&mut cursor)?;
        cursor.expect_line_end()
    }

    fn settings(&mut self, mut cursor: Cursor<'a>) -> Parsed<()> {
        let mut settings = self.scope.module.target.settings();
        loop {
            let Some((_, setting)) = settings.iter_mut().find(|(word, _)| cursor.eat(word)) else {
                let words = settings.iter().map(|(word, _)| *word);
                return Err(cursor.expected("a setting").suggesting(cursor.token.text, words));
            };
            **setting = true;
            if !cursor.eat(",") {
                return cursor.expect_line_end();
            }
        }
    }

    /// Reads an item up to its name, and gives it an id with a blank definition. A generic
    /// function is no item: only its copies are.
    fn declare(&mut self, mut cursor: Cursor<'a>) -> Parsed<Option<Item<'a>>> {
        let mut modifiers = Vec::new();
        while is_modifier(cursor.token.text) && !modifiers.contains(&cursor.token.text) {
            modifiers.push(cursor.advance().text);
        }
        let Some(&(keyword, allowed)) = KEYWORDS.iter().find(|(word, _)| cursor.eat(word)) else {
            let words =
                KEYWORDS.iter().flat_map(|(word, modifiers)| modifiers.iter().chain([word]));
            let fault = cursor.expected("a declaration such as `func` or `struct`");
            return Err(fault.suggesting(cursor.token.text, words.copied()));
        };
        let name = match keyword {
            "func" | "generator" => cursor.sigil_name(Kind::Func)?,
            "object" => cursor.sigil_name(Kind::Object)?,
            "operator" if is_builtin(cursor.token.text) => {
                let fault = cursor.expected("a name that no built-in operator has");
                return Err(fault.with_help("a name in double quotes is never built in"));
            }
            _ => cursor.name("a name")?,
        };
        if let Some(stray) = modifiers.iter().find(|word| !allowed.contains(word)) {
            let message = format!("`{stray}` does not apply to `{keyword}`");
            self.faults.push(Diagnostic::new(name.pos, message));
        }
        if keyword == "func" && modifiers.contains(&"generic") {
            if modifiers.contains(&"export") || modifiers.contains(&"extern") {
                let message = "a generic function cannot be `export` or `extern`";
                return Err(Diagnostic::new(name.pos, message));
            }
            self.templates.push((name, modifiers.contains(&"noinline"), cursor));
            return Ok(None);
        }
        let entity = self.add_entity(keyword, &name)?;
        Ok(Some(Item { entity, keyword, modifiers, name, cursor, params: Vec::new() }))
    }

    fn add_entity(&mut self, keyword: &str, named: &Name<'a>) -> Parsed<Declaration> {
        let Scope { module, types, funcs, globals, objects, operators, .. } = &mut self.scope;
        let name = Symbol::from(&*named.text);
        Ok(match keyword {
            "global" => {
                globals.define(named, module.globals.next_key())?;
                let blank = GlobalData { name, ty: Type::any(), mutable: true, initial: None };
                Declaration::Global(module.globals.push(blank))
            }
            "object" => {
                objects.define(named, module.prebuilt.next_key())?;
                let blank = PrebuiltData::new(name, Types::any(), []);
                Declaration::Object(module.prebuilt.push(blank))
            }
            "operator" => {
                operators.define(named, module.opaques.next_key())?;
                let blank = OpaqueData::new(name, Signature::default(), Effects::NONE);
                Declaration::Operator(module.opaques.push(blank))
            }
            "func" | "generator" => {
                funcs.define(named, module.funcs.next_key())?;
                Declaration::Func(module.declare_as(name, Types::any()))
            }
            _ => {
                let ty = module.types.declare(name, Some(Types::any()));
                types.define(named, ty)?;
                Declaration::Type(ty)
            }
        })
    }

    fn supertype(&mut self, item: &mut Item<'a>) -> Parsed<()> {
        let Declaration::Type(ty) = item.entity else { return Ok(()) };
        if item.is("root") {
            self.scope.module.types.edit(ty).parent = None;
        } else if item.cursor.eat(":") {
            self.scope.module.types.edit(ty).parent = Some(self.scope.heap_type(&mut item.cursor)?);
        }
        Ok(())
    }

    /// How many supertypes each type has. Cycles are reported and cut, so later walks end.
    fn depths(&mut self, items: &[Item<'a>]) -> SecondaryMap<HeapType, usize> {
        let types = &mut self.scope.module.types;
        let mut depths: SecondaryMap<HeapType, usize> = SecondaryMap::new();
        for item in items {
            let Declaration::Type(ty) = item.entity else { continue };
            let above = || types.ancestors(ty).skip(1).take(Types::DEEPEST + 1);
            let depth = above().count();
            if depth <= Types::DEEPEST {
                depths[ty] = depth;
                continue;
            }
            let fault = if above().any(|ancestor| ancestor == ty) {
                "inherits from itself".to_owned()
            } else {
                format!("has more than {} supertypes", Types::DEEPEST)
            };
            self.faults
                .push(Diagnostic::new(item.name.pos, format!("`{}` {fault}", item.name.text)));
            types.edit(ty).parent = Some(Types::any());
        }
        depths
    }

    /// Reads all that other items need to know about this one.
    fn define(&mut self, item: &mut Item<'a>) -> Parsed<()> {
        match item.entity {
            Declaration::Type(ty) => self.define_type(item, ty)?,
            Declaration::Global(global) => {
                item.cursor.expect(":")?;
                self.scope.module.globals[global].ty = self.scope.value_type(&mut item.cursor)?;
                self.scope.module.globals[global].mutable = !item.is("immutable");
            }
            Declaration::Object(object) => {
                item.cursor.expect(":")?;
                self.scope.module.prebuilt[object].private = item.is("private");
                self.scope.module.prebuilt[object].ty = self.scope.heap_type(&mut item.cursor)?;
            }
            Declaration::Operator(opaque) => self.define_operator(&mut item.cursor, opaque)?,
            Declaration::Func(func) => self.define_function(item, func)?,
        }
        Ok(())
    }

    fn define_type(&mut self, item: &mut Item<'a>, ty: HeapType) -> Parsed<()> {
        let types = &mut self.scope.module.types;
        let parent = types[ty].parent.unwrap_or(ty);
        let HeapTypeData { finalized, counted, .. } = types[parent];
        types.edit(ty).finalized = finalized || item.is("finalized");
        types.edit(ty).counted = counted || item.is("counted");
        let cursor = &mut item.cursor;
        let kind = match item.keyword {
            "abstract" => HeapKind::Abstract,
            "struct" => {
                let mut fields = types.fields(parent).to_vec();
                cursor.skip_newlines();
                let listed = cursor.list(BRACES, |cursor| self.add_field(cursor, ty, &mut fields));
                self.scope.module.types.edit(ty).kind = HeapKind::Struct(fields);
                return listed.map(drop);
            }
            "array" if !cursor.at("[") => return Err(cursor.expected("`[`")),
            keyword => {
                if keyword == "type" {
                    cursor.expect("=")?;
                }
                let layout = self.scope.layout(cursor)?;
                layout.ok_or_else(|| cursor.expected("`[`, `func`, `generator` or `none`"))?
            }
        };
        self.scope.module.types.edit(ty).kind = kind;
        if item.keyword == "type" && cursor.eat("among") {
            let target =
                |cursor: &mut Cursor<'a>| self.scope.funcs.find(&cursor.sigil_name(Kind::Func)?);
            let listed = cursor.list(PARENS, target)?;
            self.scope.module.call_targets.insert(ty, listed);
        }
        Ok(())
    }

    fn add_field(
        &mut self,
        cursor: &mut Cursor<'a>,
        owner: HeapType,
        fields: &mut Vec<Field>,
    ) -> Parsed<()> {
        let mut modifier = |word: &str| !cursor.ahead().at(":") && cursor.eat(word);
        let narrows = modifier("override");
        let mutable = !modifier("immutable") && !narrows;
        let Name { text, pos } = cursor.name("the name of a field")?;
        let name = Symbol::from(&*text);
        cursor.expect(":")?;
        let storage = self.scope.storage(cursor, mutable)?;
        let Scope { module: Module { types, .. }, fields: named, .. } = &mut self.scope;
        let earlier = types.ancestors(owner).find_map(|ty| named.get(&(ty, name)));
        let index = match earlier.map(|&field| &types[field]) {
            None if !narrows => fields.len() as u32,
            Some(inherited) if narrows && (inherited.index as usize) < fields.len() => {
                inherited.index
            }
            _ if narrows => return Err(Diagnostic::new(pos, format!("`{name}` is not inherited"))),
            _ => return Err(Diagnostic::new(pos, format!("field `{name}` is defined twice"))),
        };
        let field = types.add_field(FieldData { name, owner, index, storage });
        named.insert((owner, name), field);
        match fields.get_mut(index as usize) {
            Some(inherited) => *inherited = field,
            None => fields.push(field),
        }
        Ok(())
    }

    fn define_operator(&mut self, cursor: &mut Cursor<'a>, opaque: Opaque) -> Parsed<()> {
        let signature = self.scope.signature(cursor)?;
        let (name, index) =
            (self.scope.module.opaques[opaque].name, self.scope.module.target.index_type);
        let declared = if cursor.at("copies") {
            let array = |at: usize| signature.params.get(at).and_then(|it| it.referent());
            let copy = array(0)
                .zip(array(2))
                .map(|(to, from)| OpaqueData::array_copy(name, to, from, index));
            let Some(copy) = copy.filter(|it| it.signature == signature) else {
                let message = "an operator that `copies` takes (array, index, source, index, count), and gives nothing";
                return Err(Diagnostic::new(cursor.token.pos, message));
            };
            cursor.advance();
            copy
        } else {
            let effects = effects(cursor)?.unwrap_or(Effects::NONE);
            OpaqueData {
                touches: touches(&mut self.scope, cursor)?,
                ..OpaqueData::new(name, signature, effects)
            }
        };
        let operator = &mut self.scope.module.opaques[opaque];
        *operator = declared;
        if cursor.eat("cost") {
            operator.cost = cursor.token.text.parse().map_err(|_| cursor.expected("a cost"))?;
            cursor.advance();
        }
        Ok(())
    }

    fn define_function(&mut self, item: &mut Item<'a>, func: Func) -> Parsed<()> {
        let (generator, external) = (item.keyword == "generator", item.is("extern"));
        let (scope, cursor) = (&mut self.scope, &mut item.cursor);
        let mut owned = Vec::new();
        let params = cursor.list(PARENS, |cursor| {
            owned.push(!cursor.ahead().at(":") && cursor.eat("owned"));
            if !external || cursor.ahead().at(":") {
                item.params.push(cursor.name("the name of a parameter")?);
                cursor.expect(":")?;
            }
            scope.value_type(cursor)
        })?;
        let mut made = None;
        let mut results = Vec::new();
        if generator {
            cursor.expect("yields")?;
            let yields = scope.value_type(cursor)?;
            let receives =
                if cursor.eat("receives") { Some(scope.value_type(cursor)?) } else { None };
            made = Some(HeapKind::Generator { yields, receives });
        } else {
            results = scope.results(cursor)?;
        }
        let stated = if cursor.eat("as") { Some(scope.heap_type(cursor)?) } else { None };
        if external && !generator {
            scope.module.funcs[func].effects = effects(cursor)?.unwrap_or(Effects::ALL);
            scope.module.funcs[func].touches = touches(scope, cursor)?;
        }
        if !external && cursor.eat("from") {
            scope.module.funcs[func].original =
                Some(Symbol::from(&*cursor.sigil_name(Kind::Func)?.text));
        }
        let types = &mut scope.module.types;
        let ty = stated.unwrap_or_else(|| {
            results.extend(made.clone().map(|kind| Type::Ref(types.intern(kind))));
            types.intern(HeapKind::Func(Signature::new(&*params, &*results)))
        });
        let gives = |found: &[Type]| match (&made, found) {
            (Some(kind), [one]) => one.referent().is_some_and(|heap| types[heap].kind == *kind),
            _ => made.is_none() && found == results,
        };
        if !types.signature(ty).is_some_and(|own| own.params == params && gives(&own.results)) {
            let message = format!("`@{}` is no `{}`", item.name.text, types.show(Type::Ref(ty)));
            return Err(Diagnostic::new(item.name.pos, message));
        }
        let function = &mut self.scope.module.funcs[func];
        (function.ty, function.pos, function.generator) = (ty, item.name.pos, generator);
        (function.noinline, function.exported) = (item.is("noinline"), item.is("export"));
        (function.explicit, function.separate_frame) = (item.is("explicit"), item.is("separate"));
        function.consumed = (0..owned.len()).filter(|&at| owned[at]).collect();
        Ok(())
    }

    /// Reads the rest of an item: its initial value or its code.
    fn fill(&mut self, item: &mut Item<'a>) -> Parsed<()> {
        match item.entity {
            Declaration::Global(global) if !item.is("extern") => {
                let ty = self.scope.module.globals[global].ty;
                let initial = if item.cursor.eat("=") {
                    self.scope.constant(&mut item.cursor, ty)?
                } else {
                    zero(ty, &item.name, &item.name.text)?
                };
                self.scope.module.globals[global].initial = Some(initial);
            }
            Declaration::Object(object) => {
                let ty = self.scope.module.prebuilt[object].ty;
                self.scope.module.prebuilt[object].contents = self.contents(item, ty)?;
            }
            Declaration::Func(func) if !item.is("extern") => {
                item.cursor.skip_newlines();
                item.cursor.expect("{")?;
                let (scope, faults) = (&mut self.scope, &mut self.faults);
                let body = read_body(scope, func, &item.params, &mut item.cursor, faults)?;
                scope.module.funcs[func].body = Some(body);
            }
            _ => {}
        }
        item.cursor.expect_line_end()
    }

    fn contents(&self, item: &mut Item<'a>, ty: HeapType) -> Parsed<Vec<Const>> {
        let types = &self.scope.module.types;
        let fields = match &types[ty].kind {
            HeapKind::Struct(fields) => fields,
            HeapKind::Array(element) => {
                return item.cursor.list(BRACES, |cursor| self.scope.constant(cursor, element.ty));
            }
            _ => return Err(Diagnostic::new(item.name.pos, "an object is a struct or an array")),
        };
        let mut given = vec![None; fields.len()];
        item.cursor.list(BRACES, |cursor| {
            let start = *cursor;
            let field = &types[self.scope.field(cursor, ty)?];
            cursor.expect(":")?;
            let constant = self.scope.constant(cursor, field.storage.ty)?;
            match given.get_mut(field.index as usize) {
                Some(slot @ None) => *slot = Some(constant),
                _ => return Err(start.expected("a field that has no value yet")),
            }
            Ok(())
        })?;
        let default = |field: &FieldData| zero(field.storage.ty, &item.name, field.name.as_str());
        let filled =
            |(value, &field): (Option<Const>, _)| value.map_or_else(|| default(&types[field]), Ok);
        given.into_iter().zip(fields).map(filled).collect()
    }
}

/// Reads an `effects` clause, if there is one.
fn effects(cursor: &mut Cursor<'_>) -> Parsed<Option<Effects>> {
    if !cursor.eat("effects") {
        return Ok(None);
    }
    if cursor.eat("none") {
        return Ok(Some(Effects::NONE));
    }
    let known = || Effects::NAMED.into_iter().chain([("all", Effects::ALL)]);
    let mut effects = Effects::NONE;
    loop {
        let Some((_, effect)) = known().find(|(word, _)| cursor.eat(word)) else {
            let words = known().map(|(word, _)| word);
            return Err(cursor.expected("an effect").suggesting(cursor.token.text, words));
        };
        effects = effects | effect;
        if !cursor.eat(",") {
            return Ok(Some(effects));
        }
    }
}

/// Reads an `on` clause, if there is one.
fn touches<'a>(scope: &mut Scope<'a>, cursor: &mut Cursor<'a>) -> Parsed<Option<Vec<HeapType>>> {
    if !cursor.eat("on") {
        return Ok(None);
    }
    cursor.list(PARENS, |cursor| scope.heap_type(cursor)).map(Some)
}

/// What `place`, a part of `item`, holds when no value is given.
fn zero(ty: Type, item: &Name<'_>, place: &str) -> Parsed<Const> {
    match Const::zero(ty) {
        Const::Undef => Err(Diagnostic::new(item.pos, format!("`{place}` needs an initial value"))),
        zero => Ok(zero),
    }
}
