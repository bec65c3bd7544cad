//! Compares two runs of one program, and says in a few words how they differ.

use rustc_hash::FxHashSet;

use super::counterexample::show;
use crate::interp::{Datum, Run};
use crate::ir::{Const, Global, Type};

/// How many fields or elements of an object are shown, and how many are compared.
const MOST_SHOWN: usize = 8;
const MOST_COMPARED: usize = 1 << 20;

/// What each of two runs does that the other does not, if anything. Objects go by what they hold.
/// The globals and so many of the first prebuilt objects may be `hidden`.
pub(super) fn difference(runs: &[Run<'_>; 2], hidden: Option<usize>) -> Option<[String; 2]> {
    let outcome = |run: &Run<'_>| match run.result.as_deref() {
        Ok([]) => "returns".to_owned(),
        Ok([value, ..]) => format!("gives {}", describe(run, *value, true)),
        Err(error) => format!("stops ({})", error.cause),
    };
    let are_same = match runs.each_ref().map(|run| &run.result) {
        [Ok(a), Ok(b)] => a.iter().zip(b).all(|(&a, &b)| are_alike(runs, [a, b])),
        [Err(a), Err(b)] => a.cause == b.cause,
        _ => false,
    };
    if !are_same {
        return Some(runs.each_ref().map(outcome));
    }
    if runs[0].output != runs[1].output {
        return Some(runs.each_ref().map(|run| format!("prints {:?}", run.output)));
    }
    let module = runs[0].heap.module;
    let globals = module.globals.iter().take(if hidden.is_some() { 0 } else { usize::MAX });
    let held = |global: Global| runs.each_ref().map(|run| run.heap.global(global));
    let globals = globals.map(|(global, data)| (data.name.as_str(), held(global)));
    let objects = module.prebuilt.keys().skip(hidden.unwrap_or(0));
    let objects = objects.map(|it| ("an object", [Const::Object(it).into(); 2]));
    let (name, pair) = globals.chain(objects).find(|it| !are_alike(runs, it.1))?;
    Some([0, 1].map(|at| format!("leaves {name} as {}", describe(&runs[at], pair[at], true))))
}

/// Whether a value of each run leads to the same types and scalars.
fn are_alike(runs: &[Run<'_>; 2], pair: [Datum; 2]) -> bool {
    let (mut pending, mut seen) = (vec![pair], FxHashSet::default());
    while let Some(pair) = pending.pop() {
        match pair {
            [Datum::Ref(a), Datum::Ref(b)] if seen.insert([a, b]) => {
                let objects = [(&runs[0].heap, a), (&runs[1].heap, b)];
                let types = objects.map(|(heap, it)| heap.type_of(it));
                let [ours, theirs] =
                    objects.map(|(heap, it)| heap.parts(it, MOST_COMPARED).unwrap_or_default());
                if types[0] != types[1] || ours.len() != theirs.len() {
                    return false;
                }
                pending.extend(ours.into_iter().zip(theirs).map(<[Datum; 2]>::from));
            }
            [Datum::Ref(_), Datum::Ref(_)] | [Datum::Ptr(..), Datum::Ptr(..)] => {}
            [a, b] if a != b => return false,
            _ => {}
        }
    }
    true
}

/// `value` in a few words. If it is an object, `is_outer` shows those that it holds too.
pub(super) fn describe(run: &Run<'_>, value: Datum, is_outer: bool) -> String {
    let object = match value {
        Datum::Const(constant) => return show(constant),
        Datum::Ref(object) => object,
        _ => return "a pointer".to_owned(),
    };
    let ty = run.heap.type_of(object);
    let parts = run.heap.parts(object, MOST_COMPARED).unwrap_or_default();
    let part = |&part: &Datum| match part {
        Datum::Ref(_) if !is_outer => "..".to_owned(),
        _ => describe(run, part, false),
    };
    let mut shown: Vec<String> = parts.iter().take(MOST_SHOWN).map(part).collect();
    if parts.len() > MOST_SHOWN {
        shown.push(format!("and {} more", parts.len() - MOST_SHOWN));
    }
    let name = run.heap.module.types.show(Type::Ref(ty));
    format!("{} {{{}}}", name.trim_start_matches("ref "), shown.join(", "))
}
