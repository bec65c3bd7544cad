//! A set of small numbers that gives them back in order, as runs, without sorting each one.

use std::ops::Range;

const BITS: usize = u64::BITS as usize;

pub(super) struct Runs {
    words: Vec<u64>,
    /// The words that are not zero, so that a few members of a large set cost little.
    used: Vec<usize>,
}

impl Runs {
    /// An empty set, for numbers below `end`.
    pub(super) fn new(end: usize) -> Self {
        Self { words: vec![0; end.div_ceil(BITS)], used: Vec::new() }
    }

    #[inline]
    pub(super) fn insert(&mut self, number: usize) {
        let word = &mut self.words[number / BITS];
        if *word == 0 {
            self.used.push(number / BITS);
        }
        *word |= 1 << (number % BITS);
    }

    /// Empties the set, lowest run first. One run may end where the next starts.
    pub(super) fn drain(&mut self, mut visit: impl FnMut(Range<usize>)) {
        self.used.sort_unstable();
        for at in self.used.drain(..) {
            let mut word = std::mem::take(&mut self.words[at]);
            while word != 0 {
                let lowest = word.trailing_zeros();
                let start = at * BITS + lowest as usize;
                visit(start..start + (word >> lowest).trailing_ones() as usize);
                // The carry runs through the lowest ones.
                word &= word.wrapping_add(1 << lowest);
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn gives_back_what_was_put_in() {
        let mut rng = fastrand::Rng::with_seed(1);
        let mut runs = Runs::new(200);
        for count in (0..2000).step_by(25) {
            let mut numbers: Vec<usize> = (0..count).map(|_| rng.usize(..200)).collect();
            numbers.iter().for_each(|&number| runs.insert(number));
            numbers.sort_unstable();
            numbers.dedup();
            let mut drained = Vec::new();
            runs.drain(|run| drained.extend(run));
            assert_eq!(drained, numbers);
        }
    }
}
