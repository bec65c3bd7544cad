//! What a specialized copy of a function is specialized for, and the signature that this gives it.

use smallvec::SmallVec;

use crate::analysis::Summaries;
use crate::analysis::summaries::Summary;
use crate::analysis::webs::{Shape, Traits};
use crate::ir::{Const, Func, Module, Op, Signature, Slot, Storage};

/// How an argument or a result is passed.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(super) enum Passing {
    /// As it is.
    Whole,
    /// As the fields or elements of an object.
    Parts(Shape),
    /// Not at all: it is the same object as this earlier argument.
    SameAs(usize),
    /// Not at all: it is this constant.
    Constant(Const),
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
        (args, results): (SmallVec<[Passing; 4]>, SmallVec<[Passing; 1]>),
        module: &Module,
        summaries: &Summaries,
    ) -> Self {
        let mut written = Vec::new();
        for (arg, &passing) in args.iter().enumerate() {
            let mut aliases =
                (0..args.len()).filter(|&it| it == arg || args[it] == Passing::SameAs(arg));
            if let Passing::Parts(shape) = passing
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
            Passing::Parts(shape) => Some(shape),
            _ => None,
        })
    }

    /// The copy's signature.
    pub(super) fn signature(&self, module: &Module) -> Signature {
        let part = |shape: Shape, index: usize| storage(module, shape, index).ty;
        let Signature { params, results } = module.signature(self.callee);
        let mut results = spread(&self.results, results, part);
        results.extend(self.written.iter().map(|it| part(it.shape, it.index)));
        Signature::new(spread(&self.args, params, part), results)
    }

    /// What is known of the copy before its code is, given the callee's `summary`.
    pub(super) fn summary(&self, summary: &Summary) -> Summary {
        let mut derived = summary.clone();
        derived.params = spread(&self.args, &summary.params, |_, _| Traits::LOST).into();
        derived.results =
            spread(&self.results, &summary.results, |_, _| Traits::FOREIGN.into()).into();
        derived.results.extend(self.written.iter().map(|_| Traits::FOREIGN.into()));
        derived
    }

    /// A name for the copy, such as `plus.Vec2.Vec2.to.Vec2`.
    pub(super) fn name(&self, module: &Module) -> String {
        let word = |passing: &Passing| match *passing {
            Passing::Parts(shape) => module.types[shape.ty].name.map_or("array", |it| it.as_str()),
            Passing::Constant(Const::Func(func)) => module.funcs[func].name.as_str(),
            Passing::SameAs(_) => "same",
            Passing::Whole | Passing::Constant(_) => "_",
        };
        let mut words = vec![module.funcs[self.callee].name.as_str()];
        words.extend(self.args.iter().map(word));
        if self.results.iter().any(|&it| it != Passing::Whole) {
            words.extend(std::iter::once("to").chain(self.results.iter().map(word)));
        }
        words.join(".")
    }
}

/// Something about each value that is really passed, given it for the `wholes` and for parts.
fn spread<T: Copy>(passings: &[Passing], wholes: &[T], part: impl Fn(Shape, usize) -> T) -> Vec<T> {
    let mut spread = Vec::new();
    for (&passing, &whole) in passings.iter().zip(wholes) {
        match passing {
            Passing::Whole => spread.push(whole),
            Passing::Parts(shape) => {
                spread.extend((0..shape.parts).map(|index| part(shape, index)))
            }
            Passing::SameAs(_) | Passing::Constant(_) => {}
        }
    }
    spread
}
