//! The state of one walk: what each value of the input has become, and the parts that know about
//! the output. `visit.rs` drives it.

use cranelift_entity::SecondaryMap;
use cranelift_entity::packed_option::PackedOption;
use smallvec::SmallVec;

use super::counts::Counts;
use super::cursor::{Cursor, Source};
use super::engine::Engine;
use super::gaps::Gaps;
use super::guesses::{Guess, Guesses, Route};
use super::input::Input;
use super::object::{Blueprint, Layout, Object, Part};
use super::objects::{Objects, State};
use super::output::Output;
use super::ranges::Ranges;
use super::references::{Origin, References};
use super::step::Step;
use crate::analysis::Incoming;
use crate::ir::{Block, Value, ValueData, Values};

/// An edge on its way to a block that has not been visited yet.
pub(super) struct Arrival {
    pub via: Incoming,
    /// The output block that it has reached, which has no terminator yet.
    pub block: Block,
    pub args: Values,
    pub state: State,
}

/// An output block that several others jump to.
pub(super) struct Joined {
    pub block: Block,
    pub edges: SmallVec<[Block; 2]>,
}

pub(super) struct Walk<'w, 'a, E> {
    pub input: &'a Input<'a>,
    pub engine: &'w mut E,
    pub guesses: &'w mut Guesses<'a>,
    pub out: Output<'a>,
    pub refs: References,
    pub ranges: Ranges,
    pub objects: Objects<'a>,
    pub gaps: Gaps,
    pub counts: Counts,
    /// The last join.
    pub joined: Option<Joined>,
    /// The block of the input being visited.
    pub visiting: Block,
    /// What each value of the input has become.
    env: SecondaryMap<Value, PackedOption<Value>>,
}

impl<'w, 'a, E: Engine> Walk<'w, 'a, E> {
    pub fn new(input: &'a Input<'a>, engine: &'w mut E, guesses: &'w mut Guesses<'a>) -> Self {
        let (values, (gaps, counts)) = (input.body.values.len(), Default::default());
        Self {
            input,
            engine,
            guesses,
            out: Output::new(input.cx.module, input.body),
            refs: References::new(values),
            ranges: Ranges::new(values),
            objects: Objects::new(&input.cx.budgets.walk),
            gaps,
            counts,
            joined: None,
            visiting: input.body.entry(),
            env: input.body.value_table(),
        }
    }

    /// Turns to the operation that `source` describes.
    #[inline]
    pub fn step(&mut self, source: Source<'a>) -> Step<'_, 'a, E> {
        let Self { input, engine, out, refs, ranges, objects, gaps, visiting, .. } = self;
        let at = Cursor { input, source, out, refs, ranges, objects };
        Step { engine, at, gaps, block: *visiting }
    }

    /// The same, to emit code without asking the engine.
    #[inline]
    pub fn at(&mut self, source: Source<'a>) -> Cursor<'_, 'a> {
        self.step(source).at
    }

    /// What `old` has become.
    #[inline]
    pub fn value(&mut self, old: Value) -> Value {
        self.env[old].expand().unwrap_or_else(|| {
            let new = self.out.import(self.input.body.values[old]);
            self.env[old] = new.into();
            new
        })
    }

    /// What `old` has become, if its definition has been visited.
    pub fn visited_value(&self, old: Value) -> Option<Value> {
        self.env[old].expand()
    }

    pub fn values(&mut self, old: &[Value]) -> Values {
        let mut values = Values::from_slice(old);
        values.iter_mut().for_each(|value| *value = self.value(*value));
        values
    }

    #[inline]
    pub fn bind(&mut self, old: Value, new: Value) {
        self.env[old] = new.into();
        if self.is_virtual(new) {
            self.objects.add_root(old);
        }
    }

    /// Binds each of `old` to a new variable about which nothing is known.
    pub fn define(&mut self, old: &[Value]) -> Values {
        let define = |&old: &Value| {
            let new = self.out.import(self.input.body.values[old]);
            self.env[old] = new.into();
            new
        };
        old.iter().map(define).collect()
    }

    #[inline]
    pub fn is_virtual(&self, value: Value) -> bool {
        self.objects.is_virtual(&self.out, value)
    }

    pub fn is_nonnull(&self, value: Value) -> bool {
        self.refs.is_nonnull(&self.out, value)
    }

    /// Runs `action` at the end of `arrival`.
    pub fn on_edge<T>(&mut self, arrival: &mut Arrival, action: impl FnOnce(&mut Self) -> T) -> T {
        self.objects.swap_state(&mut arrival.state);
        let resumed = self.out.move_to(arrival.block);
        let result = action(self);
        self.out.move_to(resumed);
        self.objects.swap_state(&mut arrival.state);
        result
    }

    /// A name for an object of `shape` that a join or a header is about to describe.
    pub fn name_object(&mut self, shape: Blueprint, like: ValueData, origin: Origin) -> Value {
        let name = self.refs.name_object(&mut self.out, shape.ty, like, origin, Some(shape));
        self.objects.declare(name);
        name
    }

    /// What a part of a virtual object holds, with an unwritten one as its default.
    pub fn part_value(&mut self, object: &Object, index: usize) -> Option<Value> {
        match object.parts[index] {
            Part::Holds(value) => Some(value),
            Part::Unwritten => {
                Some(self.out.zero(object.shape.storage(self.out.module(), index).ty))
            }
            Part::Stale => None,
        }
    }

    /// Loads part `index` of the real object `value`, which is not null.
    pub fn load_part(
        &mut self,
        source: Source<'a>,
        value: Value,
        shape: Blueprint,
        index: usize,
    ) -> Value {
        let position = self.out.index_constant(shape, index);
        let args: &[Value] =
            if shape.layout == Layout::Struct { &[value] } else { &[value, position] };
        let load = shape.accessors(self.out.module(), index).0;
        self.step(source).load(load, args, None)
    }

    /// Whether `object` may be mirrored under `guess`. That loads its parts ahead of time, so no
    /// such load may fault.
    pub fn may_mirror(&self, guess: Guess, route: Route, object: &Object) -> bool {
        let may_fault = object.shape.layout == Layout::Cells
            || self.out.module().types[object.shape.ty].counted
            || self.input.may_be_undefined(route.root);
        // Guessing is a waste of a walk if the object is sure to be needed.
        let is_pinned = || route.is_root() && self.input.is_pinned_after(route.root, guess.0);
        !may_fault && !is_pinned() && self.guesses.allows(guess)
    }
}
