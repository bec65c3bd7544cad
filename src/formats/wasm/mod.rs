//! WebAssembly 3.0, binary and text.
//!
//! A module that is [`read`] remembers its input, and [`write()`] gives that input back with new
//! code for the functions that gained something.
//!
//! ```
//! use eggress::formats::wasm;
//!
//! let module = wasm::parse(r#"(module (func (export "one") (result i32) i32.const 1))"#)?;
//! let written = wasm::write(&module, wasm::Rewrite::Improved)?;
//! assert!(written.bytes.starts_with(b"\0asm") && written.kept == 1);
//! # Ok::<(), eggress::diagnostic::Diagnostics>(())
//! ```

mod custom;
mod limits;
mod lower;
mod moves;
mod origin;
mod profile;
mod read;
mod scalars;
mod types;
mod write;

use std::sync::Arc;

use wasmparser::WasmFeatures;
use wast::Wat;
use wast::lexer::Lexer;
use wast::parser::ParseBuffer;

use self::origin::Origin;
use super::{Copied, Written};
use crate::analysis::verify;
use crate::diagnostic::{Diagnostic, Diagnostics, Pos};
use crate::ir::{Const, Module, Op, Prim, Target, Type};

const FEATURES: WasmFeatures = WasmFeatures::WASM3
    .union(WasmFeatures::LEGACY_EXCEPTIONS)
    .union(WasmFeatures::WIDE_ARITHMETIC)
    .union(WasmFeatures::CUSTOM_PAGE_SIZES);

/// Which functions get new code.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub enum Rewrite {
    /// Those that gained something. The others keep their original bytes.
    #[default]
    Improved,
    /// All that can be handled, which puts the writer itself to the test.
    All,
}

/// What Wasm allows.
fn target() -> Target {
    Target {
        name: "WebAssembly",
        has_op,
        has_const: |constant| !matches!(constant, Const::Char(_)),
        initializing_stores: false,
        index_type: Type::I32,
        ssa: false,
        open_nans: true,
        growth_percent: 7,
        optimized_later: true,
        ..Target::default()
    }
}

fn has_op(op: Op, ty: Type) -> bool {
    match op {
        Op::Prim(Prim::Not | Prim::Neg | Prim::BoolToI32 | Prim::CheckIndex) => true,
        Op::Prim(prim) => scalars::instruction(prim, ty).is_some(),
        Op::Alloc(_) | Op::PtrAdd | Op::Load(_) | Op::Store(_) | Op::Free => false,
        Op::IdentityHash | Op::KeepAlive | Op::IncRef | Op::DecRef | Op::Print => false,
        Op::Yield | Op::Resume | Op::ResumeThrow | Op::Close | Op::FailResume => false,
        _ => true,
    }
}

/// Reads a binary. An invalid one is refused with the offset and the cause.
pub fn read(bytes: &[u8]) -> Result<Module, Diagnostics> {
    Ok(read::read(bytes)?)
}

/// Reads the text format. Positions in the module are offsets into its binary form.
pub fn parse(text: &str) -> Result<Module, Diagnostics> {
    read(&assemble(text)?)
}

/// The binary form of a module in the text format. It is not validated.
pub fn assemble(text: &str) -> Result<Vec<u8>, Diagnostics> {
    let encode = || -> Result<Vec<u8>, wast::Error> {
        let mut lexer = Lexer::new(text);
        lexer.allow_confusing_unicode(true);
        wast::parser::parse::<Wat<'_>>(&ParseBuffer::new_with_lexer(lexer)?)?.encode()
    };
    encode().map_err(|error| {
        let before = text.get(..error.span().offset()).unwrap_or(text);
        Diagnostic::new(Pos::START.after(before), error.message()).into()
    })
}

/// Writes a binary, and validates it. Bodies give the shortest code once they have left SSA.
///
/// A module that was not read from Wasm is written as Wasm GC, unless it has an operation with no
/// meaning there. `docs/wasm.md` lists what it then imports and exports.
///
/// Custom sections are brought up to date, or dropped with one of the [`Written::warnings`]:
///
/// ```
/// use eggress::formats::wasm::{self, Rewrite};
///
/// let module = wasm::parse(r#"(func (export "f")) (@custom "build_id" "\01x")"#)?;
/// let written = wasm::write(&module, Rewrite::All)?;
/// assert!(written.warnings[0].starts_with("dropped the section `build_id`"));
/// # Ok::<(), eggress::diagnostic::Diagnostics>(())
/// ```
pub fn write(module: &Module, rewrite: Rewrite) -> Result<Written, Diagnostics> {
    if let Some(origin) = origin_of(module) {
        return Ok(write::write(module, &origin, rewrite)?);
    }
    verify(module)?;
    let written = write(&lower::lower(module)?, Rewrite::All)?;
    // Here there is no original code to fall back on.
    let refuse = |Copied { function, reason }: &Copied| {
        let pos = module.func_named(function).map_or(Pos::default(), |it| module.funcs[it].pos);
        Diagnostic::new(pos, format!("cannot write `@{function}`: {reason}"))
    };
    Diagnostics::check(written.copied.iter().map(refuse).collect())?;
    Ok(written)
}

fn origin_of(module: &Module) -> Option<Arc<Origin>> {
    module.origin.clone()?.downcast().ok()
}

/// The text form of a binary.
pub fn print(binary: &[u8]) -> Result<String, Diagnostics> {
    wasmprinter::print_bytes(binary)
        .map_err(|error| Diagnostic::new(Pos::default(), error.to_string()).into())
}

fn fault(error: wasmparser::Error) -> Diagnostic {
    Diagnostic::new(Pos::new(0, error.offset() as u32), error.message())
}
