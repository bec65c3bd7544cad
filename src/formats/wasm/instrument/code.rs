//! The counters of one function.
//!
//! Code can only be put where control falls through. So the edge that leaves is counted before each
//! branch, and the count is moved to the other edge if control is still there after it. That needs
//! no local and no new block, whatever is on the stack.

use wasm_encoder::InstructionSink;
use wasmparser::types::TypesRef;
use wasmparser::{FunctionBody, Operator, Result};

use super::runtime::{CELL, Helper, Runtime, TARGET_CELLS};
use crate::diagnostic::Pos;
use crate::profile::{Kind, Layout};

/// The bytes of `body`, the code of function `func`, with counters that are added to `layout`.
pub(super) fn counting(
    body: &FunctionBody<'_>,
    func: u32,
    types: TypesRef<'_>,
    runtime: Runtime,
    layout: &mut Layout,
) -> Result<Vec<u8>> {
    use Operator as O;
    let (start, source) = (body.range().start, body.as_bytes());
    let mut operators = body.get_operators_reader()?;
    let bytes = source[..(operators.original_position() - start) as usize].to_vec();
    let mut out = Output { bytes, runtime, layout, pos: Pos::new(0, start as u32) };
    let entries = out.cells(Kind::Entry, 1);
    out.call(Helper::Enter, &[entries, func as i32]);

    // For each open construct, whether a handler of this function is around it.
    let mut handled: Vec<bool> = Vec::new();
    while !operators.eof() {
        let (operator, offset) = operators.read_with_offset()?;
        out.pos = Pos::new(0, offset as u32);
        let is_handled = handled.last() == Some(&true);
        match operator {
            O::Try { .. } | O::TryTable { .. } => handled.push(true),
            O::Block { .. } | O::Loop { .. } | O::If { .. } => handled.push(is_handled),
            O::End | O::Delegate { .. } => _ = handled.pop(),
            _ => {}
        }
        // Which of two edges leaves. The first is for a true condition, a null or a cast that holds.
        let leaving = match operator {
            O::BrIf { .. } | O::BrOnNull { .. } | O::BrOnCast { .. } => Some(0),
            O::If { .. } | O::BrOnNonNull { .. } | O::BrOnCastFail { .. } => Some(1),
            O::Call { .. } | O::CallRef { .. } | O::CallIndirect { .. } if is_handled => Some(1),
            _ => None,
        };
        let edges = leaving.map(|leaving| {
            let first = out.cells(Kind::Edges, 2);
            [first + leaving * CELL, first + (1 - leaving) * CELL]
        });
        if let Some([leaving, _]) = edges {
            out.call(Helper::Count, &[leaving]);
        }
        out.count(&operator, types);
        let end = operators.original_position();
        out.bytes.extend(&source[(offset - start) as usize..(end - start) as usize]);
        if let Some(edges) = edges {
            out.call(Helper::Move, &edges);
        }
    }
    Ok(out.bytes)
}

struct Output<'a> {
    bytes: Vec<u8>,
    runtime: Runtime,
    layout: &'a mut Layout,
    /// Where the instruction that is being counted is in the input.
    pos: Pos,
}

impl Output<'_> {
    /// Counts what `operator` is about to do, unless it is a branch with two edges.
    fn count(&mut self, operator: &Operator<'_>, types: TypesRef<'_>) {
        use Operator as O;
        match *operator {
            O::BrTable { ref targets } => {
                let first = self.cells(Kind::Edges, targets.len() as usize + 1);
                self.call(Helper::Switch, &[first, targets.len() as i32]);
            }
            O::Call { .. } | O::ReturnCall { .. } => self.count_one(Kind::Call),
            O::CallRef { .. } | O::ReturnCallRef { .. } => {
                self.count_one(Kind::Call);
                let targets = self.cells(Kind::Functions, TARGET_CELLS);
                self.call(Helper::Expect, &[targets]);
            }
            O::CallIndirect { table_index, .. } | O::ReturnCallIndirect { table_index, .. } => {
                self.count_one(Kind::Call);
                let targets = self.cells(Kind::TableEntries, TARGET_CELLS);
                let is_wide = types.table_at(table_index).table64;
                self.call(if is_wide { Helper::Note } else { Helper::Note32 }, &[targets]);
            }
            O::StructNew { .. }
            | O::StructNewDefault { .. }
            | O::ArrayNew { .. }
            | O::ArrayNewDefault { .. }
            | O::ArrayNewFixed { .. }
            | O::ArrayNewData { .. }
            | O::ArrayNewElem { .. } => self.count_one(Kind::Allocation),
            _ => {}
        }
    }

    fn count_one(&mut self, kind: Kind) {
        let cell = self.cells(kind, 1);
        self.call(Helper::Count, &[cell]);
    }

    /// The address of so many new cells.
    fn cells(&mut self, kind: Kind, cells: usize) -> i32 {
        self.layout.add(kind, self.pos, cells) as i32
    }

    fn call(&mut self, helper: Helper, args: &[i32]) {
        let mut sink = InstructionSink::new(&mut self.bytes);
        args.iter().for_each(|&arg| _ = sink.i32_const(arg));
        sink.call(self.runtime.index(helper));
    }
}
