//! The type of a Bril variable at each place. A name may be assigned at several types, and the
//! annotation of an assignment may be left out, while an IR variable has one type.

use rustc_hash::{FxHashMap, FxHashSet};
use smallvec::SmallVec;

use crate::analysis::Cfg;
use crate::diagnostic::Diagnostic;
use crate::formats::bril::syntax::{Instr, Name, Ty};
use crate::ir::{Block, Body, Symbol};

type Tys = SmallVec<[Ty; 1]>;

/// Every type at which each name of one function is assigned.
#[derive(Default)]
pub(super) struct Declarations(FxHashMap<Symbol, Tys>);

impl Declarations {
    pub fn add(&mut self, name: Symbol, ty: Ty) {
        let types = self.0.entry(name).or_default();
        types.retain(|&mut other| other != ty);
        types.push(ty);
    }

    /// The types of `name`, the one that was added last at the end.
    pub fn of(&self, name: Symbol) -> &[Ty] {
        self.0.get(&name).map_or(&[], |types| types)
    }

    /// The fault for reading `name`, which nothing assigns.
    pub fn undefined(&self, name: Name) -> Diagnostic {
        name.unknown("variable", "", self.0.keys())
    }
}

/// An instruction, and the type of what it assigns.
pub(super) type Typed<'a> = (&'a Instr, Option<Ty>);

/// For the names that have several types: which of them can reach each block that needs to know.
pub(super) struct Reaching(FxHashMap<(Block, Symbol), Tys>);

impl Reaching {
    /// `code` gives the instructions of each block of `body`, of which only the edges are read.
    pub fn compute(
        body: &Body,
        params: &[(Name, Ty)],
        code: &[(Block, Vec<Typed<'_>>)],
        declarations: &Declarations,
    ) -> Self {
        let mut reaching = Self(FxHashMap::default());
        if declarations.0.values().all(|types| types.len() == 1) {
            return reaching;
        }
        let varies = |name: &&Name| declarations.of(name.text).len() > 1;
        let at_entry = params.iter().map(|&(name, ty)| ((body.entry(), name.text), ty));
        let (mut at_end, mut needed) = (FxHashMap::from_iter(at_entry), Vec::new());
        for &(block, ref instrs) in code {
            for &(instr, ty) in instrs {
                let reads = instr.args.iter().filter(varies).map(|name| (block, name.text));
                needed.extend(reads.filter(|key| !at_end.contains_key(key)));
                if let (Some(dest), Some(ty)) = (instr.dest.as_ref().filter(varies), ty) {
                    at_end.insert((block, dest.text), ty);
                }
            }
        }

        // Backwards to the assignments, then forwards with their types.
        let cfg = Cfg::compute(body);
        let mut live = FxHashSet::default();
        let mut arriving = Vec::new();
        while let Some((block, name)) = needed.pop() {
            if !live.insert((block, name)) {
                continue;
            }
            for from in cfg.predecessors(block) {
                match at_end.get(&(from, name)) {
                    Some(&ty) => arriving.push((block, name, ty)),
                    None => needed.push((from, name)),
                }
            }
        }
        while let Some((block, name, ty)) = arriving.pop() {
            let types = reaching.0.entry((block, name)).or_default();
            if types.contains(&ty) {
                continue;
            }
            types.push(ty);
            if !at_end.contains_key(&(block, name)) {
                let next = body.blocks[block].term.successors();
                arriving
                    .extend(next.filter(|&to| live.contains(&(to, name))).map(|to| (to, name, ty)));
            }
        }
        reaching
    }

    /// Notes that from here on in `block`, `name` is a `ty`.
    pub fn assign(&mut self, block: Block, name: Symbol, ty: Ty) {
        self.0.insert((block, name), [ty].into());
    }

    /// The types that `name` can have at this point of `block`.
    pub fn at(&self, block: Block, name: Symbol) -> Option<&[Ty]> {
        self.0.get(&(block, name)).map(|types| &types[..])
    }
}
