//! Everything about a run that optimization has to preserve, in a form that can be compared.
//!
//! Objects are numbered in the order that a walk from the roots meets them, and everything else
//! goes by name. So two runs of different modules are equal exactly if nobody could tell them
//! apart, identity and cycles included.

use std::fmt;

use rustc_hash::FxHashMap;

use super::error::Cause;
use super::heap::{Datum, Heap, Life, Object};
use super::run::Run;
use super::text;
use crate::ir::{Const, Trap, Type};

/// How a run ended.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Outcome {
    /// It returned these values. A reference is `#` and the number of its object.
    Returned(Vec<String>),
    /// It trapped.
    Trapped(Trap),
    /// It faulted or reached a limit, so an optimized program owes it nothing.
    Failed(Cause),
}

/// What can be seen of a run from outside.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Observation {
    /// How it ended.
    pub outcome: Outcome,
    /// What it printed.
    pub output: String,
    /// A line for each root (the exception, a global, a prebuilt object, something that the host
    /// was given), and then for each object that the roots or the results reach.
    pub heap: Vec<String>,
    /// How many objects with a finalizer it allocated.
    pub finalized: u64,
}

impl Run<'_> {
    /// What this run must have in common with the same run of an optimized program.
    pub fn observation(&self) -> Observation {
        let module = self.heap.module;
        let mut walk = Walk { heap: &self.heap, numbers: FxHashMap::default(), met: Vec::new() };
        let outcome = match self.result.as_ref().map_err(|error| &error.cause) {
            Ok(results) => Outcome::Returned(results.iter().map(|&r| walk.show(r)).collect()),
            Err(&Cause::Trap(trap)) => Outcome::Trapped(trap),
            Err(cause) => Outcome::Failed(cause.clone()),
        };

        let mut roots = Vec::new();
        for (global, data) in &module.globals {
            roots.push((format!("global {}", data.name), self.heap.global(global)));
        }
        for (object, data) in module.prebuilt.iter().filter(|(_, data)| !data.private) {
            roots.push((format!("prebuilt {}", data.name), Const::Object(object).into()));
        }
        roots.sort_by(|a, b| a.0.cmp(&b.0));
        roots.extend(self.thrown.map(|exception| ("thrown".to_owned(), exception)));
        roots.extend(self.heap.given_away.iter().map(|&given| ("host".to_owned(), given)));

        let mut heap: Vec<String> =
            roots.into_iter().map(|(name, root)| format!("{name} = {}", walk.show(root))).collect();
        let mut number = 0;
        while let Some(&object) = walk.met.get(number) {
            heap.push(format!("#{number} = {}", walk.describe(object, self.result.is_ok())));
            number += 1;
        }
        Observation { outcome, output: self.output.clone(), heap, finalized: self.heap.finalized }
    }
}

struct Walk<'a> {
    heap: &'a Heap<'a>,
    numbers: FxHashMap<Object, usize>,
    met: Vec<Object>,
}

impl Walk<'_> {
    fn number(&mut self, object: Object) -> usize {
        *self.numbers.entry(object).or_insert_with(|| {
            self.met.push(object);
            self.met.len() - 1
        })
    }

    fn show(&mut self, datum: Datum) -> String {
        match datum {
            Datum::Ref(object) => format!("#{}", self.number(object)),
            Datum::Ptr(cells, offset) => format!("#{}{offset:+}", self.number(cells)),
            Datum::Const(Const::Func(func)) => format!("@{}", self.heap.module.funcs[func].name),
            Datum::Const(float) if let Some(value) = float.as_float() => match float {
                Const::F32(bits) if value.is_nan() => format!("NaN:{bits:#x}"),
                Const::F64(bits) if value.is_nan() => format!("NaN:{bits:#x}"),
                _ => float.to_string(),
            },
            _ => text::show(datum),
        }
    }

    /// Counts are in balance only once the run has `returned`.
    fn describe(&mut self, object: Object, returned: bool) -> String {
        let types = &self.heap.module.types;
        let data = self.heap.data(object);
        let life = match data.life {
            Life::Ended => return "ended".to_owned(),
            Life::Counted(count) if returned => format!(" count {count}"),
            _ => String::new(),
        };
        // What is inside a generator, or the frame that stands for it, is its own business.
        if types.generator_of(data.ty).is_some() {
            return format!("generator{life}");
        }
        let shown = types.show(Type::Ref(data.ty));
        let name = shown.strip_prefix("ref ").unwrap_or(&shown);
        let Some(element) = types.element(data.ty) else {
            let fields = types.fields(data.ty).iter().zip(&data.cells);
            let fields: Vec<String> = fields
                .map(|(&f, &cell)| format!("{}: {}", types[f].name, self.show(cell)))
                .collect();
            return format!("{name} {{{}}}{life}", fields.join(", "));
        };
        let blank = match data.life {
            Life::Unmanaged => [Datum::Unassigned, Datum::UNDEF],
            _ => [Const::zero(element.ty).into(); 2],
        };
        let written = data.written().filter(|(_, cell)| !blank.contains(cell));
        let cells: Vec<String> =
            written.map(|(index, cell)| format!("{index}: {}", self.show(cell))).collect();
        format!("{name} of {} {{{}}}{life}", data.length, cells.join(", "))
    }
}

impl fmt::Display for Observation {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.output.lines().try_for_each(|line| writeln!(f, "printed {line}"))?;
        match &self.outcome {
            Outcome::Returned(results) => writeln!(f, "returned {}", results.join(", "))?,
            Outcome::Trapped(trap) => writeln!(f, "trapped: {trap}")?,
            Outcome::Failed(cause) => writeln!(f, "failed: {cause}")?,
        }
        self.heap.iter().try_for_each(|line| writeln!(f, "{line}"))?;
        if self.finalized > 0 { writeln!(f, "finalized {}", self.finalized) } else { Ok(()) }
    }
}
