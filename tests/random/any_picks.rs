//! An extractor that gives any answer that passes the check, and has it taken at any price.

use std::error::Error;

use eggress::region::{Choices, EGraph, Extractor, Picks};
use fastrand::Rng;

pub struct AnyPicks(pub u64);

impl Extractor for AnyPicks {
    fn pick(&self, choices: &Choices, _: &EGraph) -> Result<Picks, Box<dyn Error + Send + Sync>> {
        let mut rng = Rng::with_seed(self.0);
        let classes: Vec<usize> =
            (0..choices.ways.len()).filter(|&class| !choices.ways[class].is_empty()).collect();
        let mut picks: Picks = classes.iter().map(|&class| (class, 0)).collect();
        for _ in 0..2 * classes.len() {
            let class = classes[rng.usize(..classes.len())];
            let old = picks.insert(class, rng.usize(..choices.ways[class].len())).unwrap();
            if choices.check(&picks).is_err() {
                picks.insert(class, old);
            }
        }
        Ok(picks)
    }

    fn overrules_prices(&self) -> bool {
        true
    }
}
