//! The flags for WebAssembly output, and the files that go with it.

use std::fs;
use std::path::{Path, PathBuf};

use eggress::diagnostic::Diagnostics;
use eggress::formats::wasm::{self, Rewrite, SourceMap, WriteOptions};
use eggress::formats::{Format, Written};
use eggress::ir::Module;

use super::failure::Failure;
use super::input::Source;
use super::{STANDARD, output};

#[derive(clap::Args)]
#[command(next_help_heading = "WebAssembly")]
pub struct Shipping {
    /// The source map of the input.
    #[arg(long, value_name = "FILE", requires = "output_source_map")]
    input_source_map: Option<PathBuf>,
    /// Write the source map of the output to this file.
    #[arg(long, value_name = "FILE", requires = "input_source_map")]
    output_source_map: Option<PathBuf>,
    /// Have the output say that its source map is at this URL.
    #[arg(long, value_name = "URL", requires = "output_source_map")]
    output_source_map_url: Option<String>,
    /// Write `index:name` for each function of the output to this file.
    #[arg(long, value_name = "FILE")]
    symbol_map: Option<PathBuf>,
    /// Write new code for every function, whatever it costs.
    #[arg(long)]
    rewrite_all: bool,
}

impl Shipping {
    /// What the flags ask of the writer that turns `source` into the format `to`. The command's
    /// `inputs` and other `outputs` must not be overwritten, but the new source map may replace the
    /// old one.
    pub fn options(
        &self,
        source: &Source,
        to: Format,
        inputs: &[&PathBuf],
        outputs: &[&PathBuf],
    ) -> Result<WriteOptions, Failure> {
        let Self { input_source_map, output_source_map, output_source_map_url, symbol_map, .. } =
            self;
        if input_source_map.is_some() && to != Format::Wasm {
            return Err(Failure::Usage("source maps need `.wasm` output".to_owned()));
        }
        if (symbol_map.is_some() || self.rewrite_all) && !matches!(to, Format::Wasm | Format::Wat) {
            let message = "`--symbol-map` and `--rewrite-all` need WebAssembly output";
            return Err(Failure::Usage(message.to_owned()));
        }
        for path in [input_source_map, output_source_map, symbol_map] {
            output::keep_apart(path.as_deref(), &[inputs, outputs].concat())?;
        }
        for map in [input_source_map, output_source_map] {
            output::keep_apart(symbol_map.as_deref(), map.as_slice())?;
        }
        let is_standard = |path: &Path| path == Path::new(STANDARD);
        let piped =
            [output_source_map, symbol_map].into_iter().flatten().filter(|it| is_standard(it));
        let piped = piped.count();
        if piped > 1 || piped == 1 && outputs.iter().any(|it| is_standard(it)) {
            return Err(Failure::Usage("only one file can go to standard output".to_owned()));
        }
        let rewrite = if self.rewrite_all { Rewrite::All } else { Rewrite::Improved };
        let mut options = WriteOptions::new().rewrite(rewrite);
        if let Some(map) = source_map_of(source, input_source_map.as_deref())? {
            options = options.source_map(map);
        }
        Ok(output_source_map_url.iter().fold(options, WriteOptions::source_map_url))
    }

    /// The maps that were asked for, each with its path.
    pub fn maps<'a>(&'a self, written: &'a Written) -> Vec<(&'a Path, &'a [u8])> {
        let source_map = self.output_source_map.as_deref().zip(written.source_map.as_ref());
        let symbol_map = self.symbol_map.as_deref().map(|path| (path, &written.symbol_map));
        source_map.into_iter().chain(symbol_map).map(|(path, it)| (path, it.as_bytes())).collect()
    }
}

pub fn write(module: &Module, to: Format, options: &WriteOptions) -> Result<Written, Diagnostics> {
    if !matches!(to, Format::Wasm | Format::Wat) {
        return to.write_with_notes(module);
    }
    let mut written = wasm::write_with(module, options)?;
    if to == Format::Wat {
        written.bytes = wasm::print(&written.bytes)?.into_bytes();
    }
    Ok(written)
}

/// What `opt` would write for a `module` that was read as `format`, if that may keep original code.
pub fn as_shipped(module: &Module, format: Format) -> Result<Option<Written>, Diagnostics> {
    if !matches!(format, Format::Wasm | Format::Wat) {
        return Ok(None);
    }
    wasm::write(module, Rewrite::Improved).map(Some)
}

/// The map at `path`, if one was given for the program of `source`.
pub fn source_map_of(source: &Source, path: Option<&Path>) -> Result<Option<SourceMap>, Failure> {
    if path.is_some() && !matches!(source.format, Format::Wasm | Format::Wat) {
        return Err(Failure::Usage("a source map needs an input in WebAssembly".to_owned()));
    }
    path.map(load_source_map).transpose()
}

fn load_source_map(path: &Path) -> Result<SourceMap, Failure> {
    let name = path.display().to_string();
    let json = fs::read(path).map_err(|cause| Failure::of_io(&format!("read {name}"), cause))?;
    SourceMap::read(&json).map_err(|faults| Failure::Faults(vec![faults.in_file(&name)]))
}
