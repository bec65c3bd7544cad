//! Matches what rule files declare with what a program has, by name and then by signature.

mod reach;
mod show;

use std::sync::Arc;

use rustc_hash::{FxHashMap, FxHashSet};

use self::reach::beyond_reach;
use self::show::{consumed, show_callable, show_type};
use super::declarations::{Callable, Declarations};
use super::operator::Operator;
use super::pattern::Case;
use super::rule::Rule;
use crate::analysis::call_graph::Callee;
use crate::diagnostic::{Diagnostic, Diagnostics};
use crate::ir::{
    Effects, Entity, FieldData, HeapKind, HeapType, Link, Links, Module, Op, Packing, Signature,
    Storage, Symbol, Type,
};

/// What the names that `files` declare stand for in `module`. `rules` are those that may use them.
pub(super) fn link(
    files: &[Arc<Declarations>],
    rules: &[&Rule],
    module: &Module,
) -> Result<Links, Diagnostics> {
    let cases = || rules.iter().flat_map(|rule| rule.cases());
    let used: FxHashSet<Operator> = cases().flat_map(|case| case.operators()).collect();
    let named = cases().flat_map(|case| &case.vars).filter(|var| var.is_declared);
    let named: FxHashSet<Symbol> = named.map(|var| var.name).collect();

    let mut links = Links::default();
    let mut types = FxHashMap::default();
    for file in files.iter().filter(|file| !file.entities.is_empty()) {
        let mut linker = Linker { file, module, types, unchecked: Vec::new(), faults: Vec::new() };
        linker.link_named_types();
        for declared in &file.callables {
            linker.link_callable(declared, used.contains(&declared.operator), &mut links);
        }
        linker.check_layouts();
        for (&name, &declared) in file.entities.iter().filter(|(name, _)| named.contains(name)) {
            links.entities.extend(linker.entity(declared).map(|found| (name, found)));
        }
        file.check(linker.faults)?;
        types = linker.types;
    }
    links.entities.sort_by_key(|(name, _)| name.as_str());

    links.brought = brought(&cases().collect::<Vec<&Case>>(), &links);
    let callees = links.brought.iter().filter_map(|&op| Callee::of(op)?.func());
    links.may_call = beyond_reach(module, callees.collect());
    Ok(links)
}

/// The linked operations on the right sides of `cases`. A case that loads one field there counts
/// as loading all that it names.
fn brought(cases: &[&Case], links: &Links) -> Vec<Op> {
    let named: FxHashSet<&str> =
        cases.iter().flat_map(|case| case.right.operators()).map(Operator::name).collect();
    let runs = links.ops.iter().filter(|(_, link)| named.contains(link.name.as_str()));
    let loading =
        cases.iter().filter(|it| it.right.operators().any(|op| op == Operator::LoadField));
    let fields: FxHashSet<Symbol> = loading.flat_map(|it| &it.vars).map(|var| var.name).collect();
    let loads = links.entities.iter().filter_map(|(name, entity)| match *entity {
        Entity::Field(field) if fields.contains(name) => Some(Op::GetField(field)),
        _ => None,
    });
    runs.map(|(&op, _)| op).chain(loads).collect()
}

struct Linker<'a> {
    file: &'a Declarations,
    module: &'a Module,
    /// The program's type for each declared name, in any file so far.
    types: FxHashMap<Symbol, HeapType>,
    /// Declared types, each with the program's, whose layouts are still to be compared.
    unchecked: Vec<(HeapType, HeapType)>,
    faults: Vec<Diagnostic>,
}

impl Linker<'_> {
    /// Whether a reader of binaries made `name` up from `prefix` and a number. It fits any name.
    fn is_made_up(&self, name: Symbol, prefix: char) -> bool {
        let number = name.as_str().strip_prefix(prefix);
        self.module.origin.is_some() && number.is_some_and(|it| it.parse::<u32>().is_ok())
    }

    fn mismatch(&mut self, name: &str, declared: &str, found: &str) {
        let message = format!("`{name}` is declared as `{declared}`");
        self.faults.push(self.file.fault(name, message, format!("the program has `{found}`")));
    }

    fn link_named_types(&mut self) {
        let theirs = self.module.types.iter().filter_map(|(ty, data)| Some((data.name?, ty)));
        let theirs: FxHashMap<Symbol, HeapType> = theirs.collect();
        for (ty, data) in self.file.module.types.iter() {
            if let Some(name) = data.name
                && let Some(&found) = theirs.get(&name).or(self.types.get(&name))
            {
                self.types.insert(name, found);
                self.unchecked.push((ty, found));
            }
        }
    }

    fn link_callable(&mut self, declared: &Callable, is_used: bool, links: &mut Links) {
        let (module, name) = (self.module, declared.operator.name());
        let mut found = Vec::new();
        if let Some(name) = name.strip_prefix('@').map(Symbol::from)
            && let Op::Call(_) = declared.op
        {
            let own = module.funcs.iter().filter(|(_, it)| !it.removed).map(|(f, it)| (it.name, f));
            let all = own.chain(module.aliases.iter().copied()).filter(|it| it.0 == name);
            found.extend(all.map(|(_, func)| (Op::Call(func), module.signature(func))));
        } else {
            let all = module.opaques.iter().filter(|(_, it)| it.name.as_str() == name);
            found.extend(all.map(|(opaque, it)| (Op::Opaque(opaque), &it.signature)));
        }
        found.sort_by_key(|it| it.0);
        found.dedup_by_key(|it| it.0);
        let (op, signature) = match found[..] {
            [] => return,
            [only] => only,
            _ => {
                let message = format!("`{name}` could mean {} things in the program", found.len());
                let help = "an import can be named with its module, as in `@\"env.f\"`".to_owned();
                return self.faults.push(self.file.fault(name, message, help));
            }
        };
        // An operator's effects are the program's to say, and proofs rest on the declared ones.
        let effects = if let Op::Call(_) = op { declared.effects } else { op.effects(module) };
        let fits = self.signatures_fit(&declared.signature, signature)
            && effects.without(declared.effects) == Effects::NONE
            && consumed(&self.file.module, declared.op) == consumed(module, op);
        if !fits {
            let [ours, theirs] = [(&self.file.module, declared.op), (module, op)]
                .map(|(module, op)| show_callable(module, op, name));
            return self.mismatch(name, &ours, &theirs);
        }
        // What a function keeps without writing the heap, it keeps somewhere unseen.
        let keeps_unseen = effects.intersects(Effects::ESCAPES) && matches!(op, Op::Call(_));
        let writes_world = keeps_unseen && !effects.intersects(Effects::WRITES);
        let effects = if writes_world { effects | Effects::WRITES_WORLD } else { effects };
        let link = links.ops.entry(op).or_insert(Link { name: name.into(), effects, is_used });
        link.effects = link.effects.within(effects);
        if link.name.as_str() != name {
            let message = format!("`{name}` is the function that is declared as `{}`", link.name);
            self.faults.push(self.file.fault(name, message, "use one name for it".to_owned()));
        }
    }

    fn signatures_fit(&mut self, ours: &Signature, theirs: &Signature) -> bool {
        let all = |it: &Signature| [&it.params[..], &it.results].concat();
        (ours.params.len(), ours.results.len()) == (theirs.params.len(), theirs.results.len())
            && self.types_fit(all(ours).into_iter().zip(all(theirs)).collect())
    }

    /// Whether each declared type is the program's. Whether a reference can be null is not compared.
    fn types_fit(&mut self, mut pending: Vec<(Type, Type)>) -> bool {
        let (declared, found) = (&self.file.module.types, &self.module.types);
        let mut seen = FxHashSet::default();
        while let Some((ours, theirs)) = pending.pop() {
            let (ours, theirs) = match (ours.nullable(), theirs.nullable()) {
                (Type::Ref(a), Type::Ref(b))
                | (Type::Ptr(a), Type::Ptr(b))
                | (Type::Opaque(a), Type::Opaque(b)) => (a, b),
                _ if ours == theirs => continue,
                _ => return false,
            };
            let is_anonymous = found[theirs].name.is_none_or(|it| self.is_made_up(it, 't'));
            match declared[ours].name {
                _ if !seen.insert((ours, theirs)) => {}
                Some(name) if self.types.get(&name) == Some(&theirs) => {}
                Some(name) if !self.types.contains_key(&name) && is_anonymous => {
                    self.types.insert(name, theirs);
                    self.unchecked.push((ours, theirs));
                }
                None if is_anonymous && let Some(parts) = self.parts(ours, theirs) => {
                    pending.extend(parts);
                }
                _ => return false,
            }
        }
        true
    }

    /// The types in two layouts, side by side, if the layouts are otherwise alike.
    fn parts(&self, ours: HeapType, theirs: HeapType) -> Option<Vec<(Type, Type)>> {
        let (declared, found) = (&self.file.module.types, &self.module.types);
        let bits = |it: Storage| it.packing.map(|it| matches!(it, Packing::I8 | Packing::U8));
        let are_alike = match (&declared[ours].kind, &found[theirs].kind) {
            (HeapKind::Abstract, _) => return Some(Vec::new()),
            // What packed elements are extended to is a matter of the load.
            (HeapKind::Array(a), HeapKind::Array(b)) if a.packing.is_some() => {
                return if bits(*a) == bits(*b) { Some(Vec::new()) } else { None };
            }
            (HeapKind::Array(_), HeapKind::Array(b)) => b.packing.is_none(),
            (HeapKind::Struct(a), HeapKind::Struct(b)) => a.iter().zip(b).all(|(&a, &b)| {
                let (a, b) = (&declared[a], &found[b]);
                (a.name == b.name || self.is_made_up(b.name, 'f'))
                    && bits(a.storage) == bits(b.storage)
            }),
            (HeapKind::Func(a), HeapKind::Func(b)) => a.params.len() == b.params.len(),
            (a, b) => std::mem::discriminant(a) == std::mem::discriminant(b),
        };
        let (ours, theirs) = (declared.parts(ours), found.parts(theirs));
        if !are_alike || ours.len() != theirs.len() {
            return None;
        }
        Some(ours.into_iter().zip(theirs).collect())
    }

    fn check_layouts(&mut self) {
        let (declared, found) = (&self.file.module.types, &self.module.types);
        while let Some((ours, theirs)) = self.unchecked.pop() {
            if !self.parts(ours, theirs).is_some_and(|parts| self.types_fit(parts)) {
                let name = declared[ours].name.map_or("", |name| name.as_str());
                self.mismatch(name, &show_type(declared, ours), &show_type(found, theirs));
            }
        }
    }

    /// The program's type or field for a declared one.
    fn entity(&mut self, declared: Entity) -> Option<Entity> {
        let types = &self.file.module.types;
        let theirs = |ours: HeapType| self.types.get(&types[ours].name?).copied();
        Some(match declared {
            Entity::Type(Type::NonNull(ty)) => Entity::Type(Type::NonNull(theirs(ty)?)),
            Entity::Type(ty) => Entity::Type(Type::Ref(theirs(ty.referent()?)?)),
            Entity::Field(field) => {
                let FieldData { name, owner, index, .. } = types[field];
                let (found, ty) = (&self.module.types, theirs(owner)?);
                let field = *found.fields(ty).get(index as usize)?;
                // A rule about it would reach objects of other types than the one that it names.
                let first = found[found.widest(field)].owner;
                if first != ty {
                    let [owner, first] = [types[owner].name?, found[first].name?];
                    let message =
                        format!("in the program, `{owner}.{name}` is a field of every `{first}`");
                    let help =
                        format!("declare it there, and ask for `is_a(?p, {owner})` in the guard");
                    self.faults.push(self.file.fault(owner.as_str(), message, help));
                }
                Entity::Field(field)
            }
        })
    }
}
