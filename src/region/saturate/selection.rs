//! Chooses one way for each class that a window needs, counting shared work once.
//!
//! It starts from the code as it is, and improves one class at a time, as exact-area recovery does
//! in technology mapping (Mishchenko, Chatterjee and Brayton, 2007). The class is let go with all
//! that only it needs; what stays needed anyway is free; and the cheapest way on those terms is
//! kept if the total falls. So the result is never dearer than the start.

use super::choices::{Choices, Class, Root, Way};

/// Prices are small multiples of frequencies, so smaller differences are rounding.
pub(super) const NOISE: f64 = 1e-6;
const MOST_SWEEPS: usize = 3;

pub(super) struct Selection<'a> {
    ways: &'a [Vec<Way>],
    /// The way that each class is had.
    chosen: Vec<usize>,
    /// How many roots and chosen ways need each class.
    needs: Vec<u32>,
}

impl<'a> Selection<'a> {
    /// The selection of the `chosen` ways, which are there for all that is needed and form no cycle.
    pub fn of(choices: &'a Choices, chosen: Vec<usize>) -> Self {
        let mut selection = Self { ways: &choices.ways, needs: vec![0; chosen.len()], chosen };
        choices.roots.iter().for_each(|root| selection.need(root.class));
        selection
    }

    /// A cheap selection in which each root can be computed at its place.
    pub fn cheapest(choices: &'a Choices) -> Self {
        let (mut selection, roots) =
            (Self::of(choices, vec![0; choices.ways.len()]), &choices.roots);
        for _ in 0..MOST_SWEEPS {
            let mut improved = false;
            for class in selection.in_order(roots.iter().map(|root| root.class)).into_iter().rev() {
                // Whatever has a single user is chosen afresh along with that user.
                let is_root = roots.iter().any(|root| root.class == class);
                let has_choice =
                    selection.ways[class].len() > 1 || !selection.way(class).operands.is_empty();
                if (is_root || selection.needs[class] > 1) && has_choice {
                    improved |= selection.improve(class, roots);
                }
            }
            if !improved {
                break;
            }
        }
        selection
    }

    /// Each class that is needed, with the index of its way.
    pub fn picks(&self) -> impl Iterator<Item = (Class, usize)> {
        self.chosen.iter().copied().enumerate().filter(|&(class, _)| self.is_needed(class))
    }

    pub fn way(&self, class: Class) -> &'a Way {
        &self.ways[class][self.chosen[class]]
    }

    pub fn is_needed(&self, class: Class) -> bool {
        self.needs[class] > 0
    }

    /// Adds a need for `class` and, if it is the first, for its operands.
    fn need(&mut self, class: Class) {
        self.needs[class] += 1;
        if self.needs[class] == 1 {
            self.take(class);
        }
    }

    /// Needs the operands of the way to `class`, and gives the price with that way's own.
    fn take(&mut self, class: Class) -> f64 {
        self.spread(class, |needs| {
            *needs += 1;
            *needs == 1
        })
    }

    /// Undoes [`Self::take`], and gives the price that this saves.
    fn release(&mut self, class: Class) -> f64 {
        self.spread(class, |needs| {
            *needs -= 1;
            *needs == 0
        })
    }

    fn spread(&mut self, class: Class, goes_on: impl Fn(&mut u32) -> bool) -> f64 {
        let (mut price, mut pending) = (0.0, vec![class]);
        while let Some(class) = pending.pop() {
            let way = self.way(class);
            price += way.price;
            pending.extend(way.operands.iter().filter(|&&next| goes_on(&mut self.needs[next])));
        }
        price
    }

    /// `tops` and what they need, operands first.
    pub fn in_order(&self, tops: impl IntoIterator<Item = Class>) -> Vec<Class> {
        let mut seen = vec![false; self.ways.len()];
        let mut order = Vec::new();
        let mut pending = Vec::new();
        for top in tops {
            pending.push((top, false));
            while let Some((class, is_finished)) = pending.pop() {
                if is_finished {
                    order.push(class);
                } else if !std::mem::replace(&mut seen[class], true) {
                    pending.push((class, true));
                    pending
                        .extend(self.way(class).operands.iter().rev().map(|&next| (next, false)));
                }
            }
        }
        order
    }

    /// For each class in `order`, the first place where all that it reads is there.
    pub fn readiness(&self, order: &[Class]) -> Vec<usize> {
        let mut ready = vec![0; self.ways.len()];
        for &class in order {
            let way = self.way(class);
            ready[class] = way.operands.iter().map(|&next| ready[next]).fold(way.ready, usize::max);
        }
        ready
    }

    fn improve(&mut self, class: Class, roots: &[Root]) -> bool {
        let order = self.in_order(roots.iter().map(|root| root.class));
        let ready = self.readiness(&order);
        let mut depends = vec![false; self.ways.len()];
        for &user in &order {
            depends[user] = user == class || self.way(user).operands.iter().any(|&o| depends[o]);
        }
        let waiting = roots.iter().filter(|root| depends[root.class]).map(|root| root.place);
        let Some(deadline) = waiting.min() else { return false };

        let before = self.chosen.clone();
        let saved = self.release(class);
        let is_usable = |other: Class| !depends[other] && ready[other] <= deadline;
        let mut prices: Vec<f64> = (0..self.ways.len())
            .map(
                |other| if self.is_needed(other) && is_usable(other) { 0.0 } else { f64::INFINITY },
            )
            .collect();
        self.choose_by_tree_price(class, deadline, &mut prices);

        if prices[class].is_finite() {
            if self.take(class) < saved - NOISE {
                return true;
            }
            self.release(class);
        }
        self.chosen = before;
        self.take(class);
        false
    }

    /// Chooses for `class`, and for all that is not needed, the way whose tree is cheapest. Only a
    /// strictly lower price replaces a choice, so no cycle forms.
    fn choose_by_tree_price(&mut self, class: Class, deadline: usize, prices: &mut [f64]) {
        let open: Vec<Class> = (0..self.ways.len())
            .filter(|&other| other == class || !self.is_needed(other))
            .collect();
        let mut fell = true;
        while std::mem::take(&mut fell) {
            for &other in &open {
                for (index, way) in self.ways[other].iter().enumerate() {
                    let operands = way.operands.iter().enumerate();
                    let distinct =
                        operands.filter(|&(at, next)| !way.operands[..at].contains(next));
                    let price = way.price + distinct.map(|(_, &next)| prices[next]).sum::<f64>();
                    if way.ready <= deadline && price < prices[other] - NOISE {
                        (prices[other], self.chosen[other], fell) = (price, index, true);
                    }
                }
            }
        }
    }
}
