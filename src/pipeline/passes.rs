//! The passes over one body that need more than a [`Context`](crate::flow::Context): the rules, the
//! options or the log.

use super::own::{OwnPass, PassContext};
use super::session::Session;
use super::task::Task;
use crate::analysis::verify_body;
use crate::budgets::{Budgets, Room};
use crate::flow::clean::tidy;
use crate::flow::{self, Context, Engine};
use crate::ir::Body;
use crate::pipeline::Pipeline;
use crate::region::Eager;
use crate::{classic, region};

impl Task<'_> {
    pub fn clean(&mut self) -> bool {
        tidy(self.body, self.cx.module, self.cx.flow)
    }

    /// Readies the body for its first walk, and returns how many it may have.
    pub fn prepare_walks(&mut self) -> usize {
        let Budgets { rounds, growth, .. } = self.cx.budgets;
        let is_classic = self.session.options.pipeline == Pipeline::Classic;
        // Dead code could keep an object alive.
        if !is_classic && self.body.insts().any(|inst| inst.op.is_allocation()) {
            self.clean();
        }
        let size = self.body.size();
        self.log.duplication.get_or_insert(Room(growth.duplication(size)));
        if is_classic {
            classic::scalar_passes(self.body, self.cx);
            self.clean();
            rounds.classic
        } else if size > rounds.largest_repeated {
            1
        } else {
            rounds.regions
        }
    }

    /// Rewrites the regions and tidies up. Returns whether another walk may gain more.
    pub fn walk(&mut self) -> bool {
        let session = self.session;
        if session.options.pipeline == Pipeline::Classic {
            return self.walk_with(&mut classic::Memory::default(), classic::scalar_passes);
        }
        let mut engine =
            Eager::new(&session.rules.table, self.cx, session.analysis.clone(), session.trace());
        let again = self.walk_with(&mut engine, |_, _| false);
        self.log.add_firings(engine.take_outcome());
        again
    }

    fn walk_with(
        &mut self,
        engine: &mut impl Engine,
        scalars: fn(&mut Body, Context<'_>) -> bool,
    ) -> bool {
        let room = self.log.duplication.get_or_insert(Room(0));
        let stitched = flow::stitch(self.body, self.cx, engine, room);
        let mut again = stitched.unfinished;
        self.log.add_walk(stitched);
        again |= scalars(self.body, self.cx);
        again |= self.clean();
        again |= flow::remove_dead_stores(self.body, self.cx, engine);
        again
    }

    pub fn saturate(&mut self) {
        let Session { options, rules, analysis, .. } = self.session;
        let how = (rules.search(), &*options.cost_model);
        let record = region::saturate(self.body, self.cx, how, analysis, self.session.trace());
        if record.windows.improved > 0 {
            self.clean();
        }
        self.log.add_search(record);
    }

    pub fn sink(&mut self) {
        flow::sink(self.body, self.cx);
        flow::rebase_offsets(self.body, self.cx);
    }

    pub fn coalesce(&mut self) {
        let (options, module) = (self.session.options, self.cx.module);
        if !options.verify_each {
            self.log.savings += flow::leave_ssa(self.body, module, &*options.grouping);
            return;
        }
        match flow::leave_ssa_checked(self.body, module, &*options.grouping) {
            Ok(savings) => self.log.savings += savings,
            Err(fault) => self.fail(fault),
        }
    }

    /// Runs a user's pass, which is not trusted to leave valid code.
    pub fn run_own(&mut self, own: &OwnPass) {
        let mut failure = None;
        let Context { func, module, .. } = self.cx;
        (own.run)(PassContext { body: self.body, func, module, failure: &mut failure });
        match failure.or_else(|| Some(verify_body(module, func, self.body).err()?.to_string())) {
            Some(cause) => self.fail(cause),
            None => flow::place_phis(self.body),
        }
    }
}
