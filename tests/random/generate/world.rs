//! The types, globals and outside functions that every random program starts from.

use eggress::formats::{bril, eir};
use eggress::interp::{Datum, Heap, Interpreter, Run};
use eggress::ir::{Const, Field, Func, Global, HeapType, Module, Op, Type};

/// Which language a program keeps to.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Flavour {
    /// Everything but generators and counted objects.
    Objects,
    /// Everything, and above all generators and counted objects.
    Generators,
    /// As `Objects`, but above all bounds, counters, and values that only algebra shows to be equal.
    Integers,
    /// As `Objects`, but above all the joins and loops that one pass is made for.
    Shapes,
    /// Only what Bril has.
    Bril,
}

const DECLARATIONS: &str = "
struct Box { value: i64 }
struct Pair { first: ref Box, second: ref Box, count: i32 }
struct Node { value: i64, next: ref Node, item: ref Box }
struct Left : Node { small: i8, immutable id: i64 }
struct Right : Node { ratio: f64, flag: bool, wide: u16 as i32, other: ref any }
struct Frozen { immutable key: i64, immutable inner: nonnull Box }
struct Closure { immutable code: nonnull func(ref Node, i64) -> i64, state: i64 }
struct Holder { immutable held: ref Node }
struct LeftHolder : Holder { override held: nonnull Left, tag: i64 }
struct Span { cells: ptr i64, length: i64 }
finalized struct File { handle: i64 }
array Ints [i64]
array Bytes [u8]
array Boxes [ref Box]
counted struct Leaf { value: i64 }
counted struct Cell { value: i64, leaf: ref Leaf }
counted type Steps = generator(i64)
counted type Dialogue = generator(i64, i64)
counted type Leaves = generator(ref Leaf)
struct Task { steps: ref generator(i64) }

object $box: Box { value: 5 }
object $ring: Left { value: 1, next: $ring, item: $box, id: 9 }
object $frozen: Frozen { key: 3, inner: $box }
object $ints: Ints { 2, 3, 5 }
object $leaf: Leaf { value: 4 }
object $cell: Cell { value: 6, leaf: $leaf }

global total: i64
global last_box: ref Box = $box
global last_node: ref Node
global last_any: ref any
immutable global limit: i64 = 3
global shared: ref Cell = $cell
global current: ref generator(i64)

operator scramble(i64) -> i64
operator tick() -> i64 effects reads_world, writes_world
operator peek(nonnull Box) -> i64 effects reads
extern func @keep(ref Box)
extern func @touch()
";

impl Flavour {
    /// A module with no code yet.
    pub fn world(self) -> Module {
        if self != Self::Bril {
            return eir::parse(DECLARATIONS).unwrap_or_else(|faults| panic!("{faults}"));
        }
        let mut module = Module::default();
        module.target = bril::target();
        module
    }
}

/// Looks declarations up by name.
pub trait Names {
    fn heap(&self, name: &str) -> HeapType;
    fn field(&self, owner: &str, name: &str) -> Field;
    fn global(&self, name: &str) -> Global;
    /// A declared operator, or a call of an outside function.
    fn outside(&self, name: &str) -> Op;

    fn reference(&self, name: &str) -> Type {
        Type::Ref(self.heap(name))
    }
}

impl Names for Module {
    fn heap(&self, name: &str) -> HeapType {
        let name = Some(name.into());
        self.types.iter().find(|(_, data)| data.name == name).unwrap().0
    }

    fn field(&self, owner: &str, name: &str) -> Field {
        self.types.field_named(self.heap(owner), name).unwrap()
    }

    fn global(&self, name: &str) -> Global {
        self.globals.iter().find(|(_, data)| data.name.as_str() == name).unwrap().0
    }

    fn outside(&self, name: &str) -> Op {
        let operator = self.opaques.iter().find(|(_, data)| data.name.as_str() == name);
        operator.map_or_else(|| Op::Call(self.func_named(name).unwrap()), |(op, _)| Op::Opaque(op))
    }
}

/// The outside functions that show a value and a number to whoever watches a run.
pub const WATCHERS: [(&str, Type); 3] =
    [("watch_i32", Type::I32), ("watch_i64", Type::I64), ("watch_char", Type::Char)];

/// Runs `func` with the outside world: `@keep` retains a box, and `@touch` changes all kept boxes.
pub fn run<'m>(
    module: &'m Module,
    func: Func,
    args: &[Const],
    fuel: u64,
    watch: &dyn Fn(Const, usize),
) -> Run<'m> {
    run_with(module, func, args, watch, |interpreter| interpreter.fuel(fuel))
}

/// The same, with the `settings` of the interpreter left to the caller.
pub fn run_with<'m>(
    module: &'m Module,
    func: Func,
    args: &[Const],
    watch: &dyn Fn(Const, usize),
    settings: impl for<'a> FnOnce(Interpreter<'m, 'a>) -> Interpreter<'m, 'a>,
) -> Run<'m> {
    let value = || module.field("Box", "value");
    let int = |datum: Datum| match datum {
        Datum::Const(Const::I64(value)) => value,
        _ => -1,
    };
    let give = |value: i64| Ok(vec![Const::I64(value).into()]);
    let read = |heap: &Heap<'_>, object| heap.field(object, value()).map_or(-1, int);
    let kept = std::cell::RefCell::new(Vec::new());
    let mut ticks = 0;
    let mut interpreter = settings(Interpreter::new(module));
    for (name, _) in WATCHERS {
        interpreter = interpreter.host(name, move |_, args| {
            if let Datum::Const(value) = args[0] {
                watch(value, int(args[1]) as usize);
            }
            Ok(Vec::new())
        });
    }
    interpreter
        .host("scramble", |_, args| give(int(args[0]).wrapping_mul(31) % 7))
        .host("tick", |_, _| {
            ticks += 1;
            give(ticks)
        })
        .host("peek", |heap, args| match args[0] {
            Datum::Ref(object) => give(read(heap, object)),
            _ => give(-1),
        })
        .host("keep", |_, args| {
            if let Datum::Ref(object) = args[0] {
                kept.borrow_mut().push(object);
            }
            Ok(Vec::new())
        })
        .host("touch", |heap, _| {
            for &object in kept.borrow().iter().rev().take(4) {
                let next = Const::I64(read(heap, object).wrapping_add(10));
                heap.set_field(object, value(), next.into()).unwrap();
            }
            Ok(Vec::new())
        })
        .run(func, args)
}
