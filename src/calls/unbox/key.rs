//! What a specialized copy of a function is specialized for, and the signature that this gives it.

use smallvec::SmallVec;

use crate::analysis::Summaries;
use crate::analysis::summaries::Summary;
use crate::analysis::webs::{Shape, Traits};
use crate::ir::{Func, HeapType, Module, Op, Signature, Slot, Storage, Type};

/// How an argument or a result is passed.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(super) enum Passing {
    /// As it is.
    Whole,
    /// As the fields or elements of an object.
    Parts(Shape, Escape),
    /// Not at all: it is the same object as this argument, which for an argument is an earlier one.
    SameAs(usize),
    /// A result: as the parts of a new object where it is one, and otherwise as the rest.
    Either(Shape, Rest),
}

/// Those of the arguments of a call, and of its results.
pub(super) type Passings = (SmallVec<[Passing; 4]>, SmallVec<[Passing; 1]>);

/// Where the callee may let an unboxed argument escape. It makes the object there.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(super) enum Escape {
    Never,
    /// On the way to an error, which the caller does not catch.
    OnError,
    /// The caller has no more use for the object.
    Anywhere,
}

/// What else a result may be, besides a new object of one shape.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(super) enum Rest {
    Nothing,
    /// A flag before the parts says whether they are the result.
    Null,
    /// The flag, and then the result itself if the parts are not it.
    Any,
}

/// The types of the values that stand for a result of type `whole`.
pub(super) fn either_types(module: &Module, shape: Shape, rest: Rest, whole: Type) -> Vec<Type> {
    let parts = (0..shape.parts).map(|index| storage(module, shape, index).ty);
    let before = match rest {
        Rest::Nothing => return parts.collect(),
        Rest::Null => vec![Type::Bool],
        Rest::Any => vec![Type::Bool, whole.nullable()],
    };
    before.into_iter().chain(parts.map(Type::nullable)).collect()
}

/// Calls with equal keys share one copy.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(crate) struct Key {
    pub(super) callee: Func,
    pub(super) args: SmallVec<[Passing; 4]>,
    pub(super) results: SmallVec<[Passing; 1]>,
    /// The parts of arguments that the callee may write. Their last values follow the results.
    pub(super) written: Vec<Part>,
}

/// One field or element of an unboxed argument.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(super) struct Part {
    pub(super) arg: usize,
    pub(super) shape: Shape,
    pub(super) index: usize,
}

/// Where part `index` of an object of `shape` lies.
pub(super) fn slot(module: &Module, shape: Shape, index: usize) -> Slot {
    match module.types.fields(shape.ty).get(index) {
        Some(&field) => Slot::Field(field),
        None => Op::GetItem(shape.ty).slot(&module.types).unwrap_or(Slot::Item(shape.ty)),
    }
}

/// What part `index` of an object of `shape` holds.
pub(super) fn storage(module: &Module, shape: Shape, index: usize) -> Storage {
    module.types.element(shape.ty).unwrap_or_else(|| module.storage(slot(module, shape, index)))
}

impl Key {
    /// The key for calling `callee`, which `summary` describes, with `args` and `results`.
    pub(super) fn new(
        callee: Func,
        summary: &Summary,
        (args, results): Passings,
        module: &Module,
        summaries: &Summaries,
    ) -> Self {
        let mut written = Vec::new();
        for (arg, &passing) in args.iter().enumerate() {
            let mut aliases =
                (0..args.len()).filter(|&it| it == arg || args[it] == Passing::SameAs(arg));
            if let Passing::Parts(shape, Escape::Never | Escape::OnError) = passing
                && aliases.any(|it| summary.params[it].intersects(Traits::WRITTEN))
            {
                let may_change = |&index: &usize| {
                    storage(module, shape, index).mutable
                        && summaries.may_write(Op::Call(callee), slot(module, shape, index), module)
                };
                written.extend((0..shape.parts).filter(may_change).map(|index| Part {
                    arg,
                    shape,
                    index,
                }));
            }
        }
        Self { callee, args, results, written }
    }

    /// Whether the copy has anything to do between the callee's return and its own.
    pub(super) fn has_epilogue(&self) -> bool {
        !self.written.is_empty() || self.results.iter().any(|&it| it != Passing::Whole)
    }

    /// The shapes of the objects that the copy does without.
    pub(super) fn shapes(&self) -> impl Iterator<Item = Shape> {
        self.args.iter().chain(&self.results).filter_map(|passing| match *passing {
            Passing::Parts(shape, _) | Passing::Either(shape, _) => Some(shape),
            _ => None,
        })
    }

    /// The types of the arguments that the copy may have to make.
    pub(super) fn handed_over(&self) -> impl Iterator<Item = HeapType> {
        self.args.iter().filter_map(|passing| match *passing {
            Passing::Parts(shape, Escape::OnError | Escape::Anywhere) => Some(shape.ty),
            _ => None,
        })
    }

    /// The result that is passed as [`Passing::Either`], if one is.
    pub(super) fn either(&self) -> Option<(usize, Shape, Rest)> {
        self.results.iter().enumerate().find_map(|(at, passing)| match *passing {
            Passing::Either(shape, rest) => Some((at, shape, rest)),
            _ => None,
        })
    }

    /// The copy's signature.
    pub(super) fn signature(&self, module: &Module) -> Signature {
        let spread = |passings: &[Passing], wholes: &[Type]| -> Vec<Type> {
            passings.iter().zip(wholes).flat_map(|(it, &ty)| it.types(module, ty)).collect()
        };
        let Signature { params, results } = module.signature(self.callee);
        let mut results = spread(&self.results, results);
        results.extend(self.written.iter().map(|it| storage(module, it.shape, it.index).ty));
        Signature::new(spread(&self.args, params), results)
    }

    /// What is known of the copy before its code is, given the callee's `summary`.
    pub(super) fn summary(&self, summary: &Summary, module: &Module) -> Summary {
        let mut derived = summary.clone();
        derived.params = spread(module, &self.args, &summary.params, Traits::LOST).into();
        derived.results =
            spread(module, &self.results, &summary.results, Traits::FOREIGN.into()).into();
        derived.results.extend(self.written.iter().map(|_| Traits::FOREIGN.into()));
        derived
    }

    /// A name for the copy, such as `plus.Vec2.Vec2.to.Vec2`.
    pub(super) fn name(&self, module: &Module) -> String {
        let word = |passing: &Passing| {
            let name = |shape: Shape| module.types[shape.ty].name.map_or("array", |it| it.as_str());
            match *passing {
                Passing::Parts(shape, Escape::Never) | Passing::Either(shape, Rest::Nothing) => {
                    name(shape).to_owned()
                }
                Passing::Parts(shape, Escape::OnError) => format!("lent_{}", name(shape)),
                Passing::Parts(shape, Escape::Anywhere) => format!("given_{}", name(shape)),
                Passing::Either(shape, Rest::Null) => format!("{}_or_null", name(shape)),
                Passing::Either(shape, Rest::Any) => format!("{}_or_other", name(shape)),
                Passing::SameAs(_) => "same".to_owned(),
                Passing::Whole => "_".to_owned(),
            }
        };
        let mut words = vec![module.funcs[self.callee].name.to_string()];
        words.extend(self.args.iter().map(word));
        if self.results.iter().any(|&it| it != Passing::Whole) {
            words.extend(std::iter::once("to".to_owned()).chain(self.results.iter().map(word)));
        }
        words.join(".")
    }
}

impl Passing {
    /// The types of the values that are really passed for a `whole`.
    fn types(self, module: &Module, whole: Type) -> Vec<Type> {
        match self {
            Self::Whole => vec![whole],
            Self::Parts(shape, _) => either_types(module, shape, Rest::Nothing, whole),
            Self::Either(shape, rest) => either_types(module, shape, rest, whole),
            Self::SameAs(_) => Vec::new(),
        }
    }
}

/// Something about each value that is really passed, given it for the `wholes` and for any `part`.
fn spread<T: Copy>(module: &Module, passings: &[Passing], wholes: &[T], part: T) -> Vec<T> {
    let mut spread = Vec::new();
    for (&passing, &whole) in passings.iter().zip(wholes) {
        let each = if passing == Passing::Whole { whole } else { part };
        spread.extend(passing.types(module, Type::any()).iter().map(|_| each));
    }
    spread
}
