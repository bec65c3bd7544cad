//! Results of calls that would be split if the calls were inlined.

use crate::flow::Context;
use crate::ir::{Block, Body, Op, Value};

/// Whether the loop around `block` hands `value` to its next iteration, and lets it escape only
/// once it has ended. Then all but the last of its objects can go.
pub(crate) fn is_renewed_in_loop(body: &Body, block: Block, value: Value, cx: Context<'_>) -> bool {
    if body.blocks.len() > cx.budgets.split.followed_blocks {
        return false;
    }
    let flow = cx.flow.of(body);
    let loops = flow.loops();
    let Some(of) = loops.innermost(block) else { return false };
    let (mut names, mut next) = (vec![value], 0);
    while let Some(&name) = names.get(next) {
        next += 1;
        for data in loops.blocks(of).iter().map(|&block| &body.blocks[block]) {
            if next > cx.budgets.split.variables || data.term.args.contains(&name) {
                return false;
            }
            for inst in data.insts.iter().filter(|inst| inst.args.contains(&name)) {
                if inst.op.forwards() {
                    names.push(inst.results[0]);
                } else if !matches!(inst.op, Op::GetField(_) | Op::IsInstance(_) | Op::PtrEq) {
                    return false;
                }
            }
            for edge in data.term.edges.iter().filter(|edge| loops.contains(of, edge.target)) {
                for (&arg, &param) in edge.args.iter().zip(&body.blocks[edge.target].params) {
                    if arg == name && !names.contains(&param) {
                        names.push(param);
                    }
                }
            }
        }
    }
    body.blocks[loops.header(of)].params.iter().any(|param| names.contains(param))
}
