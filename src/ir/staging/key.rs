//! What the copies of a generic helper are keyed on, and the cache that holds one copy per key.

use rustc_hash::{FxHashMap, FxHashSet};

use super::StageError;
use crate::ir::{Const, Func, HeapKind, Module, Signature, Symbol, Type};

/// How long a chain of copies may get in which each is first needed by the one before.
const DEEPEST: usize = 64;
/// How many copies there may be in all.
const MOST_COPIES: usize = 50_000;

/// What is known of one argument of a generic helper. A key is a list of these.
///
/// Constants compare by type and bits, so 1, `true` and 1.0 differ, as do 0.0 and -0.0.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Argument {
    /// Some value of this type. It becomes a parameter of the copy.
    Value(Type),
    /// This constant.
    Constant(Type, Const),
    /// A type.
    Type(Type),
}

impl Argument {
    /// The type that it has, or that it is.
    pub fn ty(self) -> Type {
        let (Self::Value(ty) | Self::Constant(ty, _) | Self::Type(ty)) = self;
        ty
    }
}

/// Decides how much of each argument goes into the key.
pub trait Policy {
    /// The part of the key for the argument at `index`: the argument itself, or
    /// [`Argument::Value`] of a type that holds it. `None` says that it had to be constant.
    fn key(&self, index: usize, argument: Argument, module: &Module) -> Option<Argument>;
}

/// The usual policy. Types, functions, null and the marked arguments key on their value, and must
/// be constant. The others key on their type.
#[derive(Clone, Debug, Default)]
pub struct Marked(Vec<usize>);

impl Marked {
    /// Marks the arguments at `indices`.
    pub fn new(indices: impl Into<Vec<usize>>) -> Self {
        Self(indices.into())
    }
}

impl Policy for Marked {
    fn key(&self, index: usize, argument: Argument, module: &Module) -> Option<Argument> {
        let kind = argument.ty().referent().map(|heap| &module.types[heap].kind);
        let by_value = self.0.contains(&index)
            || matches!(kind, Some(HeapKind::Func(_) | HeapKind::Bottom(_)));
        match argument {
            Argument::Value(_) if by_value => None,
            Argument::Constant(ty, constant)
                if !by_value && !matches!(constant, Const::Null | Const::Func(_)) =>
            {
                Some(Argument::Value(ty))
            }
            _ => Some(argument),
        }
    }
}

/// The key of a call of `helper` with `arguments`.
pub(crate) fn key_of(
    helper: Symbol,
    policy: &dyn Policy,
    arguments: &[Argument],
    module: &Module,
) -> Result<Vec<Argument>, StageError> {
    let mut key = Vec::new();
    for (index, &argument) in arguments.iter().enumerate() {
        let number = index + 1;
        let part = policy.key(index, argument, module);
        let part = part.ok_or(StageError::NotConstant { helper, number })?;
        let is_wider = !matches!(argument, Argument::Type(_))
            && matches!(part, Argument::Value(ty) if module.types.is_subtype(argument.ty(), ty));
        if part != argument && !is_wider {
            return Err(StageError::BadPolicy { helper, number });
        }
        key.push(part);
    }
    Ok(key)
}

/// Gives out function names that a module does not have yet.
#[derive(Debug, Default)]
pub(crate) struct FreshNames {
    taken: FxHashSet<Symbol>,
    /// How many of the module's functions are in `taken`.
    seen: usize,
    /// The last number that was put after each stem.
    numbers: FxHashMap<String, usize>,
}

impl FreshNames {
    /// Declares a function called `stem`, with a number after that if the name is taken.
    pub fn declare(&mut self, module: &mut Module, stem: &str, signature: Signature) -> Func {
        let unseen = module.funcs.values().as_slice()[self.seen..].iter();
        self.taken.extend(unseen.filter(|it| !it.removed).map(|it| it.name));
        self.seen = module.funcs.len();
        let mut name: Symbol = stem.into();
        while self.taken.contains(&name) {
            let number = self.numbers.entry(stem.to_owned()).or_insert(1);
            *number += 1;
            name = format!("{stem}.{number}").into();
        }
        module.declare(name, signature)
    }
}

/// The copies of the generic helpers of one module.
#[derive(Debug, Default)]
pub(crate) struct Copies {
    cache: FxHashMap<(Symbol, Vec<Argument>), Func>,
    names: FreshNames,
}

impl Copies {
    pub(crate) fn len(&self) -> usize {
        self.cache.len()
    }

    pub(crate) fn get(&self, helper: Symbol, key: &[Argument]) -> Option<Func> {
        self.cache.get(&(helper, key.to_vec())).copied()
    }

    /// Declares the copy for `key`, which a chain of `depth` other copies has led to.
    pub(crate) fn declare(
        &mut self,
        module: &mut Module,
        helper: Symbol,
        key: &[Argument],
        results: Vec<Type>,
        depth: usize,
    ) -> Result<Func, StageError> {
        if depth >= DEEPEST || self.len() >= MOST_COPIES {
            let limit = if depth >= DEEPEST { DEEPEST } else { MOST_COPIES };
            return Err(StageError::Unbounded { helper, limit });
        }
        let words = key.iter().map(|&part| word(part, module));
        let stem: Vec<String> = std::iter::once(helper.to_string()).chain(words).collect();
        let params =
            key.iter().filter(|part| matches!(part, Argument::Value(_))).map(|part| part.ty());
        let signature = Signature { params: params.collect(), results };
        let copy = self.names.declare(module, &stem.join("."), signature);
        self.cache.insert((helper, key.to_vec()), copy);
        Ok(copy)
    }

    /// Removes `first` and the copies that were declared after it, from here and from `module`.
    pub(crate) fn forget_from(&mut self, module: &mut Module, first: Func) {
        for (_, copy) in self.cache.extract_if(|_, copy| *copy >= first) {
            (module.funcs[copy].body, module.funcs[copy].removed) = (None, true);
        }
        self.names = FreshNames::default();
    }
}

/// A short word for `part` in the name of a copy. Different parts may get one word.
fn word(part: Argument, module: &Module) -> String {
    match part {
        Argument::Constant(_, Const::Char(value)) => format!("u{:04x}", u32::from(value)),
        Argument::Constant(_, Const::Func(func)) => {
            format!("{:.60}", module.funcs[func].name.as_str())
        }
        Argument::Constant(_, Const::Object(object)) => module.prebuilt[object].name.to_string(),
        Argument::Constant(_, constant) => {
            let text = constant.as_float().map_or(constant.to_string(), |it| format!("{it:?}"));
            text.replace('-', "minus").replace('.', "_")
        }
        Argument::Value(ty) | Argument::Type(ty) => match ty {
            Type::Ptr(_) => "ptr".to_owned(),
            Type::Ref(heap) | Type::NonNull(heap) | Type::Opaque(heap) => {
                let structural = match module.types[heap].kind {
                    HeapKind::Array(_) => "array",
                    HeapKind::Func(_) => "func",
                    _ => "ref",
                };
                module.types[heap].name.map_or(structural, |name| name.as_str()).to_owned()
            }
            _ => module.types.show(ty),
        },
    }
}
