//! Whether inlining a call would put operations side by side that a rule may want together.

use std::cell::OnceCell;

use cranelift_entity::EntitySet;

use crate::analysis::call_graph::operators;
use crate::calls::Site;
use crate::ir::{Body, Intrinsic, Module, Op, Value};

/// The calls of one body.
pub(super) struct Subjects<'a> {
    body: &'a Body,
    module: &'a Module,
    /// The results of the operations that a user's rule names.
    named: OnceCell<EntitySet<Value>>,
    tagged: OnceCell<EntitySet<Value>>,
}

impl<'a> Subjects<'a> {
    pub fn new(body: &'a Body, module: &'a Module) -> Self {
        Self { body, module, named: OnceCell::new(), tagged: OnceCell::new() }
    }

    /// Whether the callee runs what a user's rule names, or is passed a result of that.
    pub fn meet_at(&self, site: Site) -> bool {
        let links = &self.module.links;
        let is_named = |op: Op| links.is_named(op);
        !links.ops.is_empty()
            && !is_named(Op::Call(site.callee))
            && (self.passes(site, &self.named, is_named) || self.runs(site, is_named))
    }

    /// Whether an integer is tagged for the callee, which untags one.
    pub fn untags_at(&self, site: Site) -> bool {
        let untags = |op: Op| {
            matches!(
                op.intrinsic(self.module),
                Some(Intrinsic::UntagSigned | Intrinsic::UntagUnsigned)
            )
        };
        let tags = |op: Op| op.intrinsic(self.module) == Some(Intrinsic::Tag);
        self.passes(site, &self.tagged, tags) && self.runs(site, untags)
    }

    fn runs(&self, site: Site, is_wanted: impl Fn(Op) -> bool) -> bool {
        self.module.funcs[site.callee].body.iter().flat_map(operators).any(is_wanted)
    }

    /// Whether an argument is among the `made` results, of the operations that `makes` accepts.
    fn passes(
        &self,
        site: Site,
        made: &OnceCell<EntitySet<Value>>,
        makes: impl Fn(Op) -> bool,
    ) -> bool {
        let made = made.get_or_init(|| {
            let makers = self.body.insts().filter(|inst| makes(inst.op));
            let mut made = EntitySet::new();
            made.extend(makers.flat_map(|inst| inst.results.iter().copied()));
            made
        });
        site.args(self.body).iter().any(|&arg| made.contains(arg))
    }
}
