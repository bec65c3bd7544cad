//! The ways to optimize a program. Each seed gets one of them.

use std::fmt;

use eggress::flow;
use eggress::ir::Module;

use crate::check::{Failure, Tally};
use crate::generate::Flavour;

pub struct Setup {
    pub flavour: Flavour,
    cleans: bool,
}

impl Setup {
    pub fn numbered(seed: u64, flavour: Flavour) -> Self {
        Self { flavour, cleans: !seed.is_multiple_of(4) }
    }

    pub fn leaves_ssa(&self) -> bool {
        false
    }

    pub fn optimize(&self, module: &mut Module) -> Result<Tally, Failure> {
        for func in module.funcs.keys() {
            let Some(mut body) = module.funcs[func].body.take() else { continue };
            flow::place_phis(&mut body);
            if self.cleans {
                flow::clean_up(&mut body, module);
            }
            module.funcs[func].body = Some(body);
        }
        Ok(Tally::default())
    }
}

impl fmt::Display for Setup {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "phi placement{}", if self.cleans { " and clean-up" } else { "" })
    }
}
