//! The functions that a counting module gains.
//!
//! WebAssembly cannot tell which function a reference is. So a `call_ref` leaves the address of its
//! counters in a global, and the function that is entered next writes its own index there.

use wasm_encoder::{BlockType, Function, InstructionSink, MemArg, MemArgTarget, ValType};
use wasmparser::types::TypesRef;

pub(super) const CELL: i32 = 8;
/// An indirect call keeps four targets, each with a count.
pub(super) const TARGET_CELLS: usize = 8;

/// Each is named with its parameters.
#[derive(Clone, Copy)]
pub(super) enum Helper {
    /// `(cell)` adds one.
    Count,
    /// `(from, to)` moves one from a cell to another.
    Move,
    /// `(index, first cell, last case)` counts the edge of a `br_table`, and returns the index.
    Switch,
    /// `(target, first cell)` counts a target, and returns it.
    Note,
    Note32,
    /// `(first cell)` asks the next function that is entered to note itself.
    Expect,
    /// `(cell, function)` counts an entry.
    Enter,
}

impl Helper {
    pub const ALL: [Self; 7] = [
        Self::Count,
        Self::Move,
        Self::Switch,
        Self::Note,
        Self::Note32,
        Self::Expect,
        Self::Enter,
    ];

    /// Its parameters and results.
    pub fn signature(self) -> (&'static [ValType], &'static [ValType]) {
        use ValType::{I32, I64};
        match self {
            Self::Count | Self::Expect => (&[I32], &[]),
            Self::Move | Self::Enter => (&[I32, I32], &[]),
            Self::Switch => (&[I32, I32, I32], &[I32]),
            Self::Note => (&[I64, I32], &[I64]),
            Self::Note32 => (&[I32, I32], &[I32]),
        }
    }
}

/// The indices of what is added.
#[derive(Clone, Copy, Default)]
pub(super) struct Runtime {
    pub first_type: u32,
    pub memory: u32,
    first_function: u32,
    /// The global with the address for [`Helper::Expect`], or zero.
    pending: u32,
}

impl Runtime {
    pub fn after(module: TypesRef<'_>) -> Self {
        Self {
            first_type: module.core_type_count_in_module(),
            memory: module.memory_count(),
            first_function: module.function_count(),
            pending: module.global_count(),
        }
    }

    pub fn index(self, helper: Helper) -> u32 {
        self.first_function + helper as u32
    }

    pub fn code(self, helper: Helper) -> Function {
        let mut function = Function::new([(1, ValType::I32)]);
        let sink = &mut function.instructions();
        let (count, note) = (self.index(Helper::Count), self.index(Helper::Note));
        match helper {
            Helper::Count => {
                self.add(sink, 0, 0, 1);
                // The target of the last `call_ref` was an import, if it has not answered by now.
                sink.i32_const(0).global_set(self.pending);
            }
            Helper::Move => {
                self.add(sink, 0, 0, -1);
                self.add(sink, 1, 0, 1);
            }
            Helper::Switch => {
                sink.local_get(0).local_get(2).local_get(0).local_get(2).i32_lt_u().select();
                sink.i32_const(CELL).i32_mul().local_get(1).i32_add().call(count).local_get(0);
            }
            Helper::Note => self.note(sink),
            Helper::Note32 => {
                sink.local_get(0).i64_extend_i32_u().local_get(1).call(note).i32_wrap_i64();
            }
            Helper::Expect => _ = sink.local_get(0).global_set(self.pending),
            Helper::Enter => {
                sink.global_get(self.pending).if_(BlockType::Empty);
                sink.local_get(1).i64_extend_i32_u().global_get(self.pending).call(note).drop();
                sink.end().local_get(0).call(count);
            }
        }
        sink.end();
        function
    }

    /// A target that has no place takes one from the count of the rarest, and takes over its place
    /// once that is zero. So a common target gets in however late it comes.
    fn note(self, sink: &mut InstructionSink<'_>) {
        let (target, place, rarest) = (0, 1, 2);
        let (key, count) = (self.cell(0), self.cell(1));
        sink.local_get(place).local_set(rarest);
        for _ in 0..TARGET_CELLS / 2 {
            sink.local_get(place).i64_load(key).local_get(target).i64_eq().if_(BlockType::Empty);
            self.add(sink, place, 1, 1);
            sink.local_get(target).return_().end();
            sink.local_get(place).local_get(rarest);
            sink.local_get(place).i64_load(count).local_get(rarest).i64_load(count).i64_lt_u();
            sink.select().local_set(rarest);
            sink.local_get(place).i32_const(2 * CELL).i32_add().local_set(place);
        }
        sink.local_get(rarest).i64_load(count).i64_eqz().if_(BlockType::Empty);
        sink.local_get(rarest).local_get(target).i64_store(key);
        self.add(sink, rarest, 1, 1);
        sink.else_();
        self.add(sink, rarest, 1, -1);
        sink.end().local_get(target);
    }

    /// Adds `amount` to the cell with this `index` after the address in `local`.
    fn add(self, sink: &mut InstructionSink<'_>, local: u32, index: i32, amount: i64) {
        sink.local_get(local).local_get(local).i64_load(self.cell(index));
        sink.i64_const(amount).i64_add().i64_store(self.cell(index));
    }

    fn cell(self, index: i32) -> MemArg {
        let target = MemArgTarget::Memory(self.memory);
        MemArg { offset: (index * CELL) as u64, align: CELL.ilog2(), target, ordering: None }
    }
}
