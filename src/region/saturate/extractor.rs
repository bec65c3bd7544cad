//! Who chooses among the ways of a window, and the check of what they answer.

use std::collections::BTreeMap;
use std::error::Error;

use super::choices::{Choices, Class, Root};
use super::selection::Selection;
use crate::region::EGraph;

/// For each class that the new code needs, an index into its [`Choices::ways`]. Other classes may
/// have one too.
pub type Picks = BTreeMap<usize, usize>;

/// Chooses the computations of a saturated window. Set one with
/// [`Optimizer::extractor`](crate::Optimizer::extractor); `examples/own_extractor.rs` has one.
///
/// No answer can change what the program does. One that fails [`Choices::check`] is an error, and
/// one through which an `undef` could reach a new result leaves the window as it is.
pub trait Extractor: Send + Sync {
    /// Picks the ways to the roots of `choices`, whose classes are those of `egraph`.
    fn pick(
        &self,
        choices: &Choices,
        egraph: &EGraph,
    ) -> Result<Picks, Box<dyn Error + Send + Sync>>;

    /// Whether to take its code even if that is no cheaper than the old, by the cost model. One
    /// that has another aim than the price says so here.
    fn overrules_prices(&self) -> bool {
        false
    }
}

/// The default [`Extractor`]. It starts from the code as it is and improves one class at a time,
/// counting shared work once.
#[derive(Clone, Copy, Debug, Default)]
pub struct LocalSearch;

impl Extractor for LocalSearch {
    fn pick(&self, choices: &Choices, _: &EGraph) -> Result<Picks, Box<dyn Error + Send + Sync>> {
        Ok(Selection::cheapest(choices).picks().collect())
    }
}

/// What is wrong with the answer of an [`Extractor`].
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum WrongPicks {
    /// There is no answer, for this reason.
    #[error("{0}")]
    Failed(String),
    /// A class or a way does not exist.
    #[error("it picks way {way} of class {class}, which does not exist")]
    #[non_exhaustive]
    NoSuchWay {
        /// The class.
        class: usize,
        /// The way.
        way: usize,
    },
    /// This class is a root or an operand of a picked way, and has no pick.
    #[error("it picks no way for class {0}, which the code needs")]
    Missing(usize),
    /// This class needs itself.
    #[error("the ways that it picks make class {0} depend on itself")]
    Cycle(usize),
    /// A root rests on a way that is not [ready](super::Way::ready) at the root's place.
    #[error(
        "class {root} is needed at place {place}, but the ways that it picks are ready only at {ready}"
    )]
    #[non_exhaustive]
    TooLate {
        /// The class of the root.
        root: usize,
        /// Where it is needed.
        place: usize,
        /// Where it could be computed.
        ready: usize,
    },
}

impl Choices {
    /// The price of the ways that the roots need under `picks`, with each counted once.
    pub fn check(&self, picks: &Picks) -> Result<f64, WrongPicks> {
        let selection = self.select(picks)?;
        Ok(selection.picks().map(|(class, way)| self.ways[class][way].price).sum())
    }

    pub(super) fn select(&self, picks: &Picks) -> Result<Selection<'_>, WrongPicks> {
        let mut chosen = vec![0; self.ways.len()];
        for (&class, &way) in picks {
            if self.ways.get(class).is_none_or(|ways| way >= ways.len()) {
                return Err(WrongPicks::NoSuchWay { class, way });
            }
            chosen[class] = way;
        }
        let mut is_entered = vec![false; self.ways.len()];
        // For a class whose operands are done, the first place where it can be computed.
        let mut ready: Vec<Option<usize>> = vec![None; self.ways.len()];
        let mut pending: Vec<(Class, bool)> = Vec::new();
        for &Root { class: root, place } in &self.roots {
            pending.push((root, false));
            while let Some((class, is_finished)) = pending.pop() {
                let way =
                    &self.ways[class][*picks.get(&class).ok_or(WrongPicks::Missing(class))?];
                if is_finished {
                    let operands = way.operands.iter().map(|&operand| ready[operand]);
                    ready[class] = operands.fold(Some(way.ready), Option::max);
                } else if !std::mem::replace(&mut is_entered[class], true) {
                    pending.push((class, true));
                    pending.extend(way.operands.iter().map(|&operand| (operand, false)));
                } else if ready[class].is_none() {
                    return Err(WrongPicks::Cycle(class));
                }
            }
            if let Some(ready) = ready[root].filter(|&ready| ready > place) {
                return Err(WrongPicks::TooLate { root, place, ready });
            }
        }
        Ok(Selection::of(self, chosen))
    }
}
