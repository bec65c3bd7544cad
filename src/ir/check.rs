//! Whether one instruction or terminator is well typed, and legal on the module's target.
//!
//! The builder asks as each one is added, and the verifier asks of them all. Every id is taken to
//! be in range.

use super::Effects;
use super::body::{BlockData, Body, Edge, Exit, Inst, Terminator};
use super::constant::Const;
use super::entities::{Func, Value};
use super::module::Module;
use super::op::Op;
pub(crate) use super::show::counted;
use super::signature::OpTypes;
use super::types::{Storage, Type, TypeSet};

/// The error says what is wrong.
pub(crate) type Checked<T = ()> = Result<T, String>;

/// `Ok` if the condition holds, and otherwise the formatted message.
macro_rules! require {
    ($condition:expr, $($message:tt)+) => {
        if $condition { Ok(()) } else { Err(format!($($message)+)) }
    };
}
pub(crate) use require;

impl Module {
    /// Checks that `constant` is a value of `ty`.
    pub(crate) fn check_constant(&self, constant: Const, ty: Type) -> Checked {
        let show = |ty: Type| self.types.show(ty);
        if let Const::Func(func) = constant {
            self.check_present(func)?;
        }
        match self.type_of(constant) {
            Some(own) if self.types.is_subtype(own, ty) => Ok(()),
            Some(own) => Err(format!("expected `{}`, found `{}`", show(ty), show(own))),
            None if constant == Const::Undef || matches!(ty, Type::Ref(_)) => Ok(()),
            None => Err(format!("`null` is no value of `{}`", show(ty))),
        }
    }

    fn check_present(&self, func: Func) -> Checked {
        require!(!self.funcs[func].removed, "`@{}` was removed", self.funcs[func].name)
    }
}

impl Exit {
    /// Its name in `.eir`, and the least and the most edges that it has.
    pub(crate) fn syntax(self) -> (&'static str, usize, usize) {
        match self {
            Self::Jump => ("jump", 1, 1),
            Self::Branch => ("branch", 2, 2),
            Self::Switch => ("switch", 1, usize::MAX),
            Self::Try(_) => ("try", 2, usize::MAX),
            Self::Return => ("return", 0, 0),
            Self::Throw => ("throw", 0, 0),
            Self::Unreachable => ("unreachable", 0, 0),
            Self::TailCall(_) => ("tail", 0, 0),
        }
    }
}

/// A body, seen as the code of a function.
#[derive(Clone, Copy)]
pub(crate) struct Code<'a> {
    pub module: &'a Module,
    pub func: Func,
    pub body: &'a Body,
}

impl Code<'_> {
    /// `value` as a message names it.
    pub(crate) fn name(&self, value: Value) -> String {
        format!("`{}`", self.body.name_of(value))
    }

    pub(crate) fn check_inst(&self, inst: &Inst) -> Checked {
        let found = self.check_op(inst.op, &inst.args)?;
        self.check_results(inst.op, &found.results, &inst.results)
    }

    /// Checks one use of `op`, and gives its types.
    pub(crate) fn check_op(&self, op: Op, args: &[Value]) -> Checked<OpTypes> {
        let Module { types, target, .. } = self.module;
        let found =
            op.check(self.module, self.func, &self.body.types_of(args)).map_err(|it| it.0)?;
        let name = || op.name(self.module);
        let first = args.first().map_or(Type::Bool, |&arg| self.body.ty(arg));
        let on =
            || if args.is_empty() { String::new() } else { format!(" on `{}`", types.show(first)) };
        require!(target.has_op(op, first), "{} has no `{}`{}", target.name, name(), on())?;
        self.check_constants(args)?;
        let has_zero = |storage: Storage| !matches!(storage.ty, Type::NonNull(_));
        match op {
            Op::Const => require!(
                self.body.as_const(args[0]).is_some(),
                "`const` takes a literal; a copy is written `same_as`"
            ),
            Op::Yield => require!(
                args.len() == 1 || self.module.funcs[self.func].explicit,
                "`yield` takes 1 operand; only an `explicit generator` lists what it holds"
            ),
            Op::Call(func) => self.module.check_present(func),
            Op::Malloc(ty) => types.fields(ty).iter().try_for_each(|&field| {
                let field_name = types[field].name;
                require!(
                    has_zero(types[field].storage),
                    "`malloc` would leave null in the `nonnull` field `{field_name}`; use `new`"
                )
            }),
            Op::MallocArray(ty) => require!(
                types.element(ty).is_none_or(has_zero),
                "`malloc_array` would leave null in `nonnull` elements; use `new_array`"
            ),
            Op::SetGlobal(global) => {
                let data = &self.module.globals[global];
                require!(data.mutable, "the global `{}` is immutable", data.name)
            }
            Op::SetField(field) if types.is_narrowed(field) => Err(format!(
                "the field `{}` has an `override`, so only `new` can set it",
                types[field].name
            )),
            Op::SetField(_) | Op::SetItem(_) if !target.initializing_stores => require!(
                op.slot(types).is_none_or(|slot| self.module.storage(slot).mutable),
                "{} has no `{}` on what is immutable",
                target.name,
                name()
            ),
            _ => Ok(()),
        }?;
        Ok(found)
    }

    fn check_constants(&self, values: &[Value]) -> Checked {
        let target = &self.module.target;
        values.iter().try_for_each(|&value| {
            let Some(constant) = self.body.as_const(value) else { return Ok(()) };
            self.module.check_constant(constant, self.body.ty(value))?;
            let shown = || constant.as_float().map_or(format!("{constant:?}"), |it| it.to_string());
            require!((target.has_const)(constant), "{} has no constant `{}`", target.name, shown())
        })
    }

    /// Checks that `variables` can be assigned at once.
    pub(crate) fn check_variables(&self, variables: &[Value]) -> Checked {
        let assignable = variables.iter().all(|&it| self.body.as_const(it).is_none());
        require!(assignable, "a constant cannot be assigned")?;
        if variables.len() < 2 {
            return Ok(());
        }
        let mut sorted = variables.to_vec();
        sorted.sort_unstable();
        sorted.windows(2).try_for_each(|pair| {
            require!(pair[0] != pair[1], "{} is assigned twice at once", self.name(pair[0]))
        })
    }

    fn check_results(&self, op: Op, given: &[Type], results: &[Value]) -> Checked {
        let (types, name) = (&self.module.types, || op.name(self.module));
        if given.len() != results.len() {
            let count = counted(given.len(), "result");
            return Err(format!("`{}` gives {count}, not {}", name(), results.len()));
        }
        self.check_variables(results)?;
        for (&ty, &result) in given.iter().zip(results) {
            if !types.is_subtype(ty, self.body.ty(result)) {
                let (ty, held) = (types.show(ty), types.show(self.body.ty(result)));
                let result = self.body.name_of(result);
                return Err(format!("`{}` gives `{ty}`, but `{result}` holds `{held}`", name()));
            }
        }
        Ok(())
    }

    pub(crate) fn check_terminator(&self, term: &Terminator) -> Checked {
        let (word, least, most) = term.exit.syntax();
        let (edges, bound) = (term.edges.len(), if least < most { "at least " } else { "" });
        if !(least..=most).contains(&edges) {
            return Err(format!("`{word}` takes {bound}{}, not {edges}", counted(least, "label")));
        }
        let takes = |wanted: &[Type]| self.check_passed(|| format!("`{word}`"), &term.args, wanted);
        match term.exit {
            Exit::Jump | Exit::Unreachable => takes(&[]),
            Exit::Branch => takes(&[Type::Bool]),
            Exit::Throw => takes(&[Type::any()]),
            Exit::Switch => {
                let target = &self.module.target;
                require!(target.switch, "{} has no `switch`", target.name)?;
                let index = term.args.first().map(|&arg| self.body.ty(arg));
                takes(&[index.filter(|&ty| TypeSet::INT.contains(ty)).unwrap_or(Type::I64)])
            }
            Exit::Return => match self.module.generator_types(self.func) {
                Some(_) if term.args.is_empty() => Ok(()),
                Some((yields, _)) => takes(&[yields]),
                None => takes(&self.module.signature(self.func).results),
            },
            Exit::TailCall(op) => self.check_tail_call(op, &term.args),
            Exit::Try(op) => return self.check_try(op, term),
        }?;
        term.edges.iter().try_for_each(|Edge { target, args }| {
            let BlockData { name, params, .. } = &self.body.blocks[*target];
            let label = || name.map_or_else(|| format!("`{target}`"), |name| format!("`{name}`"));
            self.check_passed(label, args, &self.body.types_of(params))
        })
    }

    fn check_passed(
        &self,
        to: impl FnOnce() -> String,
        args: &[Value],
        wanted: &[Type],
    ) -> Checked {
        self.module.types.check_list(to, &self.body.types_of(args), wanted).map_err(|it| it.0)?;
        self.check_constants(args)
    }

    fn check_tail_call(&self, op: Op, args: &[Value]) -> Checked {
        let is_call = matches!(op, Op::Call(_) | Op::CallIndirect(_) | Op::Opaque(_));
        require!(is_call, "`tail` takes a call, not `{}`", op.name(self.module))?;
        require!(!self.module.funcs[self.func].generator, "a generator cannot make a tail call")?;
        let given = self.check_op(op, args)?;
        let wanted = &self.module.signature(self.func).results;
        let fits = self.module.types.are_subtypes(&given.results, wanted);
        require!(fits, "a tail call must give what its function returns")
    }

    fn check_try(&self, op: Op, term: &Terminator) -> Checked {
        let raises = op.effects(self.module).intersects(Effects::THROWS);
        let overflows = matches!(op, Op::Prim(prim) if prim.is_checked());
        require!(raises || overflows, "`{}` neither raises nor overflows", op.name(self.module))?;
        let bare = term.edges.iter().all(|edge| edge.args.is_empty());
        require!(bare, "the edges of `try` take no arguments")?;
        let given = self.check_op(op, &term.args)?;
        self.check_results(op, &given.results, &self.body.blocks[term.edges[0].target].params)?;
        let failures = term.successors().skip(1).map(|landing| &self.body.blocks[landing]);
        failures.filter(|landing| landing.catch.is_none()).try_for_each(|it| match it.params[..] {
            [] => Ok(()),
            _ if overflows => Err("an overflow raises no exception to catch".to_owned()),
            [exception] if self.body.ty(exception).nullable() == Type::any() => Ok(()),
            _ => Err("a failure landing has no parameter, or one of type `ref any`".to_owned()),
        })
    }
}
