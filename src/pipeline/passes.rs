//! The passes over one body that need more than a [`Context`](crate::flow::Context): the rules, the
//! options or the log.

use super::own::{OwnPass, PassContext};
use super::session::Session;
use super::task::Task;
use crate::analysis::verify_body;
use crate::budgets::Room;
use crate::calls::prune_calls;
use crate::classic;
use crate::flow::clean::tidy;
use crate::flow::{self, Context, Engine};
use crate::ir::{Body, Const, Exit, Op, Value};
use crate::pipeline::Pipeline;
use crate::region::{Analysis, Eager, Goal, Record, Search};

/// What another walk may gain.
#[derive(Clone, Copy)]
pub(super) enum Prospect {
    Nothing,
    /// Tidying up has replaced a value or removed a store.
    Values,
    /// An object was allocated for the sake of code that turned out to be dead.
    Objects,
}

/// How much saturation has changed a body.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Saturated {
    InVain,
    /// Too little to pay for another walk.
    Slightly,
    Markedly,
}

impl Task<'_> {
    pub fn clean(&mut self) -> bool {
        tidy(self.body, self.cx.module, self.cx.flow)
    }

    /// Readies the body for its first walk, in which dead code could keep an object alive.
    pub fn prepare_walks(&mut self) {
        let is_classic = self.session.options.pipeline == Pipeline::Classic;
        if is_classic {
            classic::scalar_passes(self.body, self.cx);
        }
        if is_classic || self.body.insts().any(|inst| inst.op.is_allocation()) {
            self.clean();
        }
        let room = Room(self.cx.budgets.growth.duplication(self.body.size()));
        self.log.duplication.get_or_insert(room);
    }

    /// Whether a body that has had so many `walks` in a row may have another. Both pipelines stop
    /// by this one rule.
    pub fn may_walk_again(&self, walks: usize, prospect: Prospect) -> bool {
        let (rounds, body) = (&self.cx.budgets.rounds, &*self.body);
        let is_constant =
            |args: &[Value]| body.as_const(args[0]).is_some_and(|it| it != Const::Undef);
        let has_constant_choice = || {
            let mut terms = body.blocks.values().map(|block| &block.term);
            terms.any(|it| matches!(it.exit, Exit::Branch | Exit::Switch) && is_constant(&it.args))
                || body.insts().any(|inst| inst.op == Op::Select && is_constant(&inst.args))
        };
        let largest = match prospect {
            Prospect::Nothing => return false,
            Prospect::Values => rounds.repeated_for_values,
            Prospect::Objects => rounds.repeated_for_objects,
        };
        walks < rounds.regions && body.size() <= largest
            || walks < rounds.constant_choices && has_constant_choice()
    }

    /// Rewrites the regions and tidies up.
    pub fn walk(&mut self) -> Prospect {
        let session = self.session;
        if session.options.pipeline == Pipeline::Classic {
            return self.walk_with(&mut classic::Memory::default(), classic::scalar_passes);
        }
        let mut engine =
            Eager::new(&session.rules.table, self.cx, self.analysis(), session.trace());
        let mut prospect = self.walk_with(&mut engine, |_, _| false);
        let outcome = engine.into_outcome();
        // A call or a conversion that has lost its last use may be all that made an object real.
        if outcome.spared_objects {
            prune_calls(self.body, self.cx);
            prospect = Prospect::Objects;
        }
        self.log.add_firings(outcome);
        prospect
    }

    fn analysis(&self) -> Analysis {
        self.session.analysis.clone().within(self.cx.module, self.cx.func)
    }

    fn walk_with(
        &mut self,
        engine: &mut impl Engine,
        scalars: fn(&mut Body, Context<'_>) -> bool,
    ) -> Prospect {
        let room = self.log.duplication.get_or_insert(Room(0));
        let stitched = flow::stitch(self.body, self.cx, engine, room);
        let unfinished = stitched.unfinished;
        self.log.add_walk(stitched);
        let changed = scalars(self.body, self.cx)
            | self.clean()
            | flow::remove_dead_stores(self.body, self.cx, engine);
        if unfinished {
            Prospect::Objects
        } else if changed {
            Prospect::Values
        } else {
            Prospect::Nothing
        }
    }

    /// Searches the windows of the body, and keeps those that became cheaper.
    pub fn saturate(&mut self, goal: Goal) -> Saturated {
        let Session { options, rules, .. } = self.session;
        if options.pipeline == Pipeline::Classic {
            return Saturated::InVain;
        }
        let search = Search {
            cx: self.cx,
            rules: rules.search(),
            suspects: &rules.table.suspects,
            model: options.model(),
            extractor: &*options.extractor,
            analysis: &self.analysis(),
            tracing: self.session.trace(),
            goal,
            searched: &mut self.log.searched,
            record: Record::default(),
        };
        let record = search.run(self.body);
        let is_small = || self.body.size() <= self.cx.budgets.rounds.repeated_for_spellings;
        let outcome = match record.windows.improved {
            0 => Saturated::InVain,
            _ if record.did_more_than_respell || is_small() => Saturated::Markedly,
            _ => Saturated::Slightly,
        };
        self.log.add_search(record);
        if outcome != Saturated::InVain {
            self.clean();
        }
        outcome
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
        let before = self.body.blocks.clone();
        (own.run)(PassContext { body: self.body, func, module, failure: &mut failure });
        self.log.changed_by_own_pass |= self.body.blocks != before;
        match failure.or_else(|| Some(verify_body(module, func, self.body).err()?.to_string())) {
            Some(cause) => self.fail(cause),
            None => flow::place_phis(self.body),
        }
    }
}
