//! Generic helpers: routines that are built once for each key that they are called with.

use std::rc::Rc;

use super::key::{Argument, key_of};
use super::{Helper, Stage, StageError};
use crate::ir::builder::conversions;
use crate::ir::{Const, Func, FunctionBuilder, Module, Op, Operand, Symbol, Type, ValueData, Var};

/// An argument of a helper, at a call or inside the copy that is being built.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Given {
    /// A variable or a constant of the function at hand.
    Var(Var),
    /// A constant that has a type of its own, so not null.
    Constant(Const),
    /// A type.
    Type(Type),
}

conversions!(Given {
    Var => Given::Var,
    Const => Given::Constant,
    Type => Given::Type,
});

impl Stage {
    /// Makes `helper` callable by its name, from functions and from helpers, itself included.
    pub fn add_helper(&mut self, helper: Helper) {
        self.helpers.insert(helper.name, Rc::new(helper));
    }

    /// How many copies of helpers there are.
    pub fn copies(&self) -> usize {
        self.copies.len()
    }

    /// Adds a call of the copy of `helper` for `arguments`, and returns its results.
    #[track_caller]
    pub fn call(
        &mut self,
        f: &mut FunctionBuilder<'_>,
        helper: &str,
        arguments: &[Given],
    ) -> Result<Vec<Var>, StageError> {
        let (mut values, mut known) = (Vec::new(), Vec::new());
        for &given in arguments {
            let operand = match given {
                Given::Var(value) => Operand::Var(value),
                Given::Constant(constant) => Operand::Const(constant),
                Given::Type(ty) => {
                    values.push(None);
                    known.push(Argument::Type(ty));
                    continue;
                }
            };
            let (value, ValueData { ty, constant, .. }) = f.inspect(operand)?;
            values.push(Some(value));
            known.push(constant.map_or(Argument::Value(ty), |it| Argument::Constant(ty, it)));
        }
        let (copy, key) = self.copy_for(f.module(), helper.into(), &known)?;
        let passed =
            values.into_iter().zip(key).filter(|(_, part)| matches!(part, Argument::Value(_)));
        Ok(f.emit(Op::Call(copy), passed.filter_map(|(value, _)| value).collect::<Vec<Var>>()))
    }

    /// The copy of `helper` for `arguments`, built now unless it was before.
    ///
    /// If building fails, every copy that it began is forgotten and marked as removed.
    pub fn specialize(
        &mut self,
        module: &mut Module,
        helper: &str,
        arguments: &[Argument],
    ) -> Result<Func, StageError> {
        self.copy_for(module, helper.into(), arguments).map(|(copy, _)| copy)
    }

    fn copy_for(
        &mut self,
        module: &mut Module,
        name: Symbol,
        arguments: &[Argument],
    ) -> Result<(Func, Vec<Argument>), StageError> {
        let helper = self.helpers.get(&name).cloned().ok_or(StageError::UnknownHelper(name))?;
        let key = key_of(name, &*helper.policy, arguments, module)?;
        if let Some(copy) = self.copies.get(name, &key) {
            return Ok((copy, key));
        }
        let copy = self.copies.declare(module, name, &key, (helper.results)(&key), self.depth)?;
        self.depth += 1;
        let built = self.build_copy(FunctionBuilder::new(module, copy), &helper, &key);
        self.depth -= 1;
        built.inspect_err(|_| self.copies.forget_from(module, copy)).map(|()| (copy, key))
    }

    fn build_copy(
        &mut self,
        mut f: FunctionBuilder<'_>,
        helper: &Helper,
        key: &[Argument],
    ) -> Result<(), StageError> {
        let mut params = 0..;
        let value = |&part: &Argument| match part {
            Argument::Value(_) => params.next().map(|index| f.param(index, "arg")),
            Argument::Constant(ty, constant) => Some(f.constant(ty, constant)),
            Argument::Type(_) => None,
        };
        let values: Vec<Var> = key.iter().filter_map(value).collect();
        (helper.build)(self, &mut f, key, &values)?;
        Ok(f.finish()?)
    }
}
