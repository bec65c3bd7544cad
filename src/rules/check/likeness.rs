//! Compares two runs of one program, and says in a few words how they differ.

use rustc_hash::FxHashSet;

use super::counterexample::show;
use super::specimens::parts;
use crate::interp::{Datum, Run};
use crate::ir::{Const, Module, Type};

/// How many fields or elements of an object are shown, and how many are compared.
const MOST_SHOWN: usize = 8;
const MOST_COMPARED: usize = 1 << 20;

/// What each of two runs does that the other does not, if anything. Objects go by what they hold.
/// The globals and so many of the first prebuilt objects may be `hidden`.
pub(super) fn difference(
    module: &Module,
    runs: &[Run<'_>; 2],
    hidden: Option<usize>,
) -> Option<[String; 2]> {
    let outcome = |run: &Run<'_>| match run.result.as_deref() {
        Ok([]) => "returns".to_owned(),
        Ok([value, ..]) => format!("gives {}", describe(module, run, *value, true)),
        Err(error) => format!("stops ({})", error.cause),
    };
    let are_same = match runs.each_ref().map(|run| &run.result) {
        [Ok(a), Ok(b)] => a.iter().zip(b).all(|(&a, &b)| are_alike(module, runs, [a, b])),
        [Err(a), Err(b)] => a.cause == b.cause,
        _ => false,
    };
    if !are_same {
        return Some(runs.each_ref().map(outcome));
    }
    if runs[0].output != runs[1].output {
        return Some(runs.each_ref().map(|run| format!("prints {:?}", run.output)));
    }
    let globals = module.globals.iter().take(if hidden.is_some() { 0 } else { usize::MAX }).map(
        |(global, data)| {
            (data.name.to_string(), runs.each_ref().map(|run| run.heap.global(global)))
        },
    );
    let objects = module
        .prebuilt
        .keys()
        .skip(hidden.unwrap_or(0))
        .map(|it| ("an object".to_owned(), [Const::Object(it).into(); 2]));
    let (name, pair) = globals.chain(objects).find(|it| !are_alike(module, runs, it.1))?;
    Some(
        [0, 1]
            .map(|at| format!("leaves {name} as {}", describe(module, &runs[at], pair[at], true))),
    )
}

/// Whether a value of each run leads to the same types and scalars.
fn are_alike(module: &Module, runs: &[Run<'_>; 2], pair: [Datum; 2]) -> bool {
    let (mut pending, mut seen) = (vec![pair], FxHashSet::default());
    while let Some(pair) = pending.pop() {
        match pair {
            [Datum::Ref(a), Datum::Ref(b)] if seen.insert([a, b]) => {
                let [ours, theirs] =
                    [(&runs[0].heap, a), (&runs[1].heap, b)].map(|(heap, object)| {
                        (
                            heap.type_of(object),
                            parts(module, heap, object, MOST_COMPARED).unwrap_or_default(),
                        )
                    });
                if (ours.0, ours.1.len()) != (theirs.0, theirs.1.len()) {
                    return false;
                }
                pending.extend(ours.1.into_iter().zip(theirs.1).map(<[Datum; 2]>::from));
            }
            [Datum::Ref(_), Datum::Ref(_)] | [Datum::Ptr(..), Datum::Ptr(..)] => {}
            [a, b] if a != b => return false,
            _ => {}
        }
    }
    true
}

/// `value` in a few words. If it is an object, `is_outer` shows those that it holds too.
pub(super) fn describe(module: &Module, run: &Run<'_>, value: Datum, is_outer: bool) -> String {
    let object = match value {
        Datum::Const(constant) => return show(constant),
        Datum::Ref(object) => object,
        _ => return "a pointer".to_owned(),
    };
    let ty = run.heap.type_of(object);
    let parts = parts(module, &run.heap, object, MOST_COMPARED).unwrap_or_default();
    let part = |&part: &Datum| match part {
        Datum::Ref(_) if !is_outer => "..".to_owned(),
        _ => describe(module, run, part, false),
    };
    let mut shown: Vec<String> = parts.iter().take(MOST_SHOWN).map(part).collect();
    if parts.len() > MOST_SHOWN {
        shown.push(format!("and {} more", parts.len() - MOST_SHOWN));
    }
    let name = module.types.show(Type::Ref(ty));
    format!("{} {{{}}}", name.trim_start_matches("ref "), shown.join(", "))
}
