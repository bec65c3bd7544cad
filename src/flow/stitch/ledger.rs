//! Follows objects from their sites through merges to their ends, to make remarks.
//!
//! Each site has an entry, and so has each object that was merged from others. An entry notes what
//! *forced* the object to be allocated, and whether some path *spared* it. At the end, what happened
//! to a merged object is passed back to all the sites that it may have come from.

use cranelift_entity::{PrimaryMap, entity_impl};
use rustc_hash::FxHashMap;
use smallvec::SmallVec;

use crate::budgets::Walk;
use crate::flow::remarks::{Cause, Fate, MOST_CAUSES, Remark};
use crate::ir::{Func, HeapType, Module, Pos, Symbol, Type, Value, reached_from};

/// An allocation site, or a merge of several.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(super) struct Entry(u32);
entity_impl!(Entry, "entry");

struct Record {
    pos: Pos,
    /// The variable and the type, for a site.
    site: Option<(Option<Symbol>, HeapType)>,
    sources: SmallVec<[Entry; 2]>,
    causes: Vec<Cause>,
    /// On some path it was never allocated.
    spared: bool,
    /// In how many places it is allocated.
    copies: u32,
    /// What a site that was put off assigns in the input.
    result: Option<Value>,
}

#[derive(Default)]
pub(super) struct Ledger {
    records: PrimaryMap<Entry, Record>,
}

impl Ledger {
    pub fn add_site(&mut self, pos: Pos, variable: Option<Symbol>, ty: HeapType) -> Entry {
        self.push(pos, Some((variable, ty)), SmallVec::new())
    }

    pub fn add_merge(&mut self, sources: impl IntoIterator<Item = Entry>) -> Entry {
        let sources: SmallVec<[Entry; 2]> = sources.into_iter().collect();
        self.push(sources.first().map_or(Pos::default(), |&first| self.pos(first)), None, sources)
    }

    fn push(
        &mut self,
        pos: Pos,
        site: Option<(Option<Symbol>, HeapType)>,
        sources: SmallVec<[Entry; 2]>,
    ) -> Entry {
        self.records.push(Record {
            pos,
            site,
            sources,
            causes: Vec::new(),
            spared: false,
            copies: 0,
            result: None,
        })
    }

    pub fn add_source(&mut self, merge: Entry, source: Entry) {
        self.records[merge].sources.push(source);
    }

    pub fn pos(&self, entry: Entry) -> Pos {
        self.records[entry].pos
    }

    pub fn spare(&mut self, entry: Entry) {
        self.records[entry].spared = true;
    }

    pub fn put_off(&mut self, entry: Entry, result: Value) {
        self.records[entry].result = Some(result);
    }

    pub fn add_copy(&mut self, entry: Entry) {
        self.records[entry].copies += 1;
    }

    /// The results of the sites to blame, if allocations are repeated too often for a body of `size`.
    pub fn copied_too_often(&self, budget: &Walk, size: usize) -> Vec<Value> {
        let repeated = self.records.values().map(|it| it.copies.saturating_sub(1) as usize);
        if repeated.sum::<usize>() <= budget.allocation_copies.of(size) {
            return Vec::new();
        }
        let worst =
            self.records.keys().filter(|&it| self.records[it].copies > budget.copies_per_object);
        let sources = reached_from(worst.collect(), |it| self.records[it].sources.iter().copied());
        sources.into_iter().filter_map(|it| self.records[it].result).collect()
    }

    /// Returns whether this is news.
    pub fn force(&mut self, entry: Entry, cause: Cause) -> bool {
        let causes = &mut self.records[entry].causes;
        let news = causes.len() < MOST_CAUSES && !causes.contains(&cause);
        if news {
            causes.push(cause);
        }
        news
    }

    pub fn into_remarks(mut self, module: &Module, func: Func) -> Vec<Remark> {
        let merges = self.records.iter().filter(|(_, record)| record.site.is_none());
        let mut pending: Vec<Entry> = merges.map(|(entry, _)| entry).collect();
        while let Some(merge) = pending.pop() {
            let Record { sources, causes, spared, .. } = &self.records[merge];
            let (causes, spared) = (causes.clone(), *spared);
            for source in sources.clone() {
                let mut news = spared && !self.records[source].spared;
                self.records[source].spared |= spared;
                causes.iter().for_each(|&cause| news |= self.force(source, cause));
                if news {
                    pending.push(source);
                }
            }
        }
        let function = module.funcs[func].name.as_str();
        let mut names = FxHashMap::default();
        let mut remark = |Record { pos, site, mut causes, spared, .. }: Record| -> Option<Remark> {
            let (variable, ty) = site?;
            let fate = match (causes.is_empty(), spared) {
                (true, _) => Fate::Removed,
                (false, true) => Fate::Delayed,
                (false, false) => Fate::Kept,
            };
            causes.sort_unstable();
            let ty = names.entry(ty).or_insert_with(|| {
                Symbol::from(&module.types.show(Type::Ref(ty))["ref ".len()..]).as_str()
            });
            Some(Remark {
                function,
                func,
                in_removed_function: false,
                pos,
                variable: variable.map(|name| name.as_str()),
                ty,
                fate,
                causes,
            })
        };
        self.records.into_iter().filter_map(|(_, record)| remark(record)).collect()
    }
}
