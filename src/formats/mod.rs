//! Readers and writers. No pass knows which format a program came from.

pub mod bril;
pub mod eir;
pub(crate) mod text;
#[cfg(feature = "wasm")]
pub mod wasm;
mod written;

pub use text::decode;
pub use written::{Copied, Written};

use std::fmt;
use std::path::Path;
use std::str::FromStr;

use crate::choice::{UnknownName, choose};
use crate::diagnostic::Diagnostics;
use crate::ir::Module;

/// A file format for programs.
///
/// ```
/// use eggress::formats::Format;
///
/// let format = Format::of_path("EMPTY.EIR").unwrap();
/// let module = format.read(b"func @main() {\r\n\treturn\r\n}")?;
/// assert_eq!(format.write(&module)?, b"func @main() {\nentry:\n  return\n}\n");
/// # Ok::<(), eggress::diagnostic::Diagnostics>(())
/// ```
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Format {
    /// The text form of the IR.
    Eir,
    /// Bril's text form.
    Bril,
    /// Bril's JSON form.
    BrilJson,
    /// A WebAssembly binary.
    #[cfg(feature = "wasm")]
    Wasm,
    /// WebAssembly's text form.
    #[cfg(feature = "wasm")]
    Wat,
}

impl Format {
    /// Every format of this build.
    pub const ALL: &[Self] = &[
        Self::Eir,
        Self::Bril,
        Self::BrilJson,
        #[cfg(feature = "wasm")]
        Self::Wasm,
        #[cfg(feature = "wasm")]
        Self::Wat,
    ];

    /// The most bytes that [`read`](Self::read) takes.
    pub const MOST_BYTES: usize = 256 << 20;

    /// Its name, which is also its file extension.
    pub fn name(self) -> &'static str {
        match self {
            Self::Eir => "eir",
            Self::Bril => "bril",
            Self::BrilJson => "json",
            #[cfg(feature = "wasm")]
            Self::Wasm => "wasm",
            #[cfg(feature = "wasm")]
            Self::Wat => "wat",
        }
    }

    /// The format that the extension of `path` names, in either case.
    pub fn of_path(path: impl AsRef<Path>) -> Option<Self> {
        path.as_ref().extension()?.to_str()?.parse().ok()
    }

    /// Reads and verifies a program.
    pub fn read(self, bytes: &[u8]) -> Result<Module, Diagnostics> {
        text::check_size(bytes.len(), Self::MOST_BYTES)?;
        match self {
            Self::Eir => read_text(bytes, eir::parse),
            Self::Bril => read_text(bytes, bril::parse_text),
            Self::BrilJson => read_text(bytes, bril::parse_json),
            #[cfg(feature = "wasm")]
            Self::Wasm => wasm::read(bytes),
            #[cfg(feature = "wasm")]
            Self::Wat => read_text(bytes, wasm::parse),
        }
    }

    /// Puts `module` under the limits and costs of this format, so that it can still be written
    /// after it is optimized. A module that was read from this format needs no preparing.
    pub fn prepare(self, module: &mut Module) {
        match self {
            Self::Eir => module.target.ssa = true,
            Self::Bril | Self::BrilJson => module.target = bril::target(),
            #[cfg(feature = "wasm")]
            Self::Wasm | Self::Wat => {
                module.target.ssa = false;
                module.target.open_nans = true;
                module.written_size = Some(wasm::download_size);
                module.target.compares_functions = false;
            }
        }
    }

    /// Writes a program, unless it uses something that this format lacks. For the warnings, use
    /// [`write_with_notes`](Self::write_with_notes).
    pub fn write(self, module: &Module) -> Result<Vec<u8>, Diagnostics> {
        Ok(self.write_with_notes(module)?.bytes)
    }

    /// Writes a program, and tells what became of the parts that could not be optimized or kept.
    pub fn write_with_notes(self, module: &Module) -> Result<Written, Diagnostics> {
        let text = match self {
            Self::Eir => eir::print(module),
            Self::Bril => bril::print_text(module)?,
            Self::BrilJson => bril::print_json(module)?,
            #[cfg(feature = "wasm")]
            Self::Wasm => return wasm::write(module, wasm::Rewrite::Improved),
            #[cfg(feature = "wasm")]
            Self::Wat => {
                let binary = Self::Wasm.write_with_notes(module)?;
                return Ok(Written { bytes: wasm::print(&binary.bytes)?.into_bytes(), ..binary });
            }
        };
        let rewritten = module.bodies().count();
        Ok(Written { bytes: text.into_bytes(), rewritten, ..Written::default() })
    }
}

impl FromStr for Format {
    type Err = UnknownName;

    fn from_str(given: &str) -> Result<Self, UnknownName> {
        choose("format", Self::ALL, Self::name, given)
    }
}

impl fmt::Display for Format {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.name())
    }
}

fn read_text(
    bytes: &[u8],
    parse: fn(&str) -> Result<Module, Diagnostics>,
) -> Result<Module, Diagnostics> {
    let text = decode(bytes)?;
    parse(&text).map_err(|faults| faults.with_text(&text))
}
