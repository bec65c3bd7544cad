//! Whether inlining a call would put operations side by side that cancel each other.

use std::cell::OnceCell;

use cranelift_entity::EntitySet;

use crate::analysis::call_graph::operators;
use crate::calls::Site;
use crate::ir::{Body, Effects, Exit, Inst, Intrinsic, Module, Op, Value};

/// The calls of one body.
pub(super) struct Subjects<'a> {
    body: &'a Body,
    module: &'a Module,
    /// The results of the operations that a user's rule names.
    named: OnceCell<EntitySet<Value>>,
    tagged: OnceCell<EntitySet<Value>>,
    externalized: OnceCell<EntitySet<Value>>,
    internalized: OnceCell<EntitySet<Value>>,
}

impl<'a> Subjects<'a> {
    pub fn new(body: &'a Body, module: &'a Module) -> Self {
        let (named, tagged, externalized, internalized) = Default::default();
        Self { body, module, named, tagged, externalized, internalized }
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

    /// Whether an object is an `externref` only for the way into the callee, or out of it.
    pub fn converts_at(&self, site: Site) -> bool {
        let there = |op: Op| op.intrinsic(self.module) == Some(Intrinsic::Externalize);
        let back = |op: Op| op.intrinsic(self.module) == Some(Intrinsic::Internalize);
        let internalized = self.internalized.get_or_init(|| {
            let mut operands = EntitySet::new();
            operands.extend(self.body.insts().filter(|it| back(it.op)).map(|it| it.args[0]));
            operands
        });
        self.passes(site, &self.externalized, there) && self.runs(site, back)
            || site.results(self.body).iter().any(|&it| internalized.contains(it))
                && self.runs(site, there)
    }

    /// Whether the call has a handler, and the callee makes an object just to throw it.
    pub fn catches_at(&self, site: Site) -> bool {
        let throws_new = |pair: &[Inst]| {
            pair[0].op.is_allocation()
                && matches!(pair[1].op, Op::Opaque(_))
                && pair[1].op.effects(self.module) == Effects::THROWS | Effects::ESCAPES
                && pair[1].args.contains(&pair[0].results[0])
        };
        let callee = self.module.funcs[site.callee].body.iter();
        matches!(site.exit(self.body), Some(Exit::Try(_)))
            && callee
                .flat_map(|it| it.blocks.values())
                .any(|it| it.insts.windows(2).any(throws_new))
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
