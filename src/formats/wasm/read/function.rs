//! The loop over the instructions of one function.

use wasmparser::{
    FuncToValidate, FunctionBody, Operator, OperatorsReader, Result, ValidatorResources,
};

use super::translator::{Context, Translator};
use crate::formats::wasm::custom::annotations::WHOLE_FUNCTION;
use crate::formats::wasm::origin::{Code, Mention, Original};
use crate::formats::wasm::sketch::Sketch;
use crate::ir::{Func, Pos};

/// Validates `source`, and gives its function a body if it can have one.
pub(super) fn translate(
    cx: &mut Context,
    unchecked: FuncToValidate<ValidatorResources>,
    source: &FunctionBody<'_>,
) -> Result<Original> {
    let func = Func::from_u32(unchecked.index);
    let start = source.range().start;
    let mut validator = unchecked.into_validator(Default::default());
    let mut reader = source.get_binary_reader();
    validator.read_locals(&mut reader)?;
    let mut operators = OperatorsReader::new(reader);
    let mut code = Code { bytes: source.as_bytes().to_vec(), ..Code::default() };
    let mut branches = Vec::new();
    let mut translator = Translator::new(cx, func, validator, code.bytes.len());
    while !operators.eof() {
        let (operator, offset) = operators.read_with_offset()?;
        let from = (offset - start) as usize;
        let to = (operators.original_position() - start) as usize;
        translator.cx.survey.instruction(&operator, &translator.validator);
        translator.validator.op(offset, &operator)?;
        if let Operator::Call { function_index }
        | Operator::ReturnCall { function_index }
        | Operator::RefFunc { function_index } = operator
        {
            let reference = matches!(operator, Operator::RefFunc { .. });
            let func = Func::from_u32(function_index);
            code.mentions.push(Mention { place: from + 1..to, func, reference });
        }
        if let Some(&wish) = translator.cx.hints.inlining.get(&(func.as_u32(), from as u32)) {
            translator.cx.module.inline_hints.insert(Pos::new(0, offset as u32), wish);
        }
        let takes_hint = matches!(operator, Operator::If { .. } | Operator::BrIf { .. });
        if takes_hint {
            branches.push(from as u32);
        }
        if translator.obstacle.is_none() {
            translator.pos = Pos::new(0, offset as u32);
            let hint = translator.cx.hints.branches.get(&(func.as_u32(), from as u32));
            translator.likely = if takes_hint { hint.copied() } else { None };
            translator.instruction(&operator, &code.bytes[from..to])?;
        }
    }
    operators.finish()?;

    let Translator { mut body, prologue, legacy_try, obstacle, .. } = translator;
    cx.module.funcs[func].pos = Pos::new(0, start as u32);
    if let Some(&wish) = cx.hints.inlining.get(&(func.as_u32(), WHOLE_FUNCTION)) {
        cx.module.inline_hints.insert(Pos::new(0, start as u32), wish);
        cx.module.funcs[func].noinline = !wish;
    }
    if let Some(obstacle) = obstacle {
        return Ok(Original {
            start: start as u32,
            code,
            branches,
            sketch: Err(obstacle),
            legacy_try,
        });
    }
    let entry = body.entry();
    body.blocks[entry].insts.splice(0..0, prologue);
    body.compact();
    let sketch = Sketch::of(&body);
    cx.module.funcs[func].body = Some(body);
    Ok(Original { start: start as u32, code, branches, sketch: Ok(sketch), legacy_try })
}
