//! Reading the input, and writing outputs so that a file is replaced whole or not at all.

use std::borrow::Cow;
use std::fs::{self, Metadata};
use std::io::{self, Read, Write};
use std::path::{Path, PathBuf};

use eggress::diagnostic::Diagnostics;
use eggress::formats::{Format, decode};
use eggress::ir::Module;
use tempfile::NamedTempFile;

use super::failure::Failure;
use super::options::choice;

/// The path that stands for standard input or output.
pub const STANDARD: &str = "-";

/// The arguments that name a program.
#[derive(clap::Args)]
pub struct Input {
    /// The program, or `-` for standard input. Its extension picks the format.
    #[arg(value_name = "IN")]
    path: PathBuf,
    /// The format of the input, whatever its extension.
    #[arg(long, value_name = "FORMAT", value_parser = choice(Format::ALL, Format::name), ignore_case = true)]
    from: Option<Format>,
}

/// The bytes of a program, kept to quote them in messages.
pub struct Source {
    pub name: String,
    pub format: Format,
    bytes: Vec<u8>,
}

impl Input {
    pub fn load(&self) -> Result<Source, Failure> {
        Source::load(&self.path, self.from)
    }
}

impl Source {
    /// Reads `path` as `format`, or else as the format that its extension names.
    pub fn load(path: &Path, format: Option<Format>) -> Result<Self, Failure> {
        let standard: bool = path == Path::new(STANDARD);
        let name: String = if standard { "<stdin>".to_owned() } else { path.display().to_string() };
        let unreadable = |cause: io::Error| Failure::of_io(&format!("read {name}"), cause);
        let mut bytes: Vec<u8> =
            if standard { Vec::new() } else { fs::read(path).map_err(unreadable)? };
        let Some(format) = format.or(Format::of_path(path)) else {
            let known: Vec<&str> = Format::ALL.iter().map(|format| format.name()).collect();
            let fix: String = format!("name it with `--from {}`", known.join("|"));
            return Err(Failure::Usage(format!("cannot tell the format of {name}; {fix}")));
        };
        if standard {
            io::stdin().read_to_end(&mut bytes).map_err(unreadable)?;
        }
        Ok(Self { name, format, bytes })
    }

    pub fn module(&self) -> Result<Module, Failure> {
        self.format.read(&self.bytes).map_err(|faults| self.refuse(faults))
    }

    /// Its text, unless it is binary.
    pub fn text(&self) -> Option<Cow<'_, str>> {
        decode(&self.bytes).ok()
    }

    /// `faults` with this file's name and lines.
    pub fn locate(&self, faults: Diagnostics) -> Diagnostics {
        match self.text() {
            Some(text) => faults.in_file(&self.name).with_text(&text),
            None => faults.in_file(&self.name),
        }
    }

    pub fn refuse(&self, faults: Diagnostics) -> Failure {
        Failure::Faults(vec![self.locate(faults)])
    }
}

/// Writes `bytes` to standard output, or makes them the contents of the file at `path`.
pub fn write(path: &Path, bytes: &[u8]) -> Result<(), Failure> {
    if path == Path::new(STANDARD) {
        let mut out = io::stdout().lock();
        let written: io::Result<()> = out.write_all(bytes).and_then(|()| out.flush());
        return written.map_err(|cause| Failure::of_io("write the output", cause));
    }
    replace(path, bytes)
        .map_err(|cause| Failure::of_io(&format!("write {}", path.display()), cause))
}

pub fn write_json(path: &Path, value: &impl serde::Serialize) -> Result<(), Failure> {
    let json =
        serde_json::to_string_pretty(value).map_err(|cause| Failure::of_io("make JSON", cause));
    write(path, (json? + "\n").as_bytes())
}

fn replace(path: &Path, bytes: &[u8]) -> io::Result<()> {
    let old: Option<Metadata> = fs::metadata(path).ok();
    // A device or a pipe has no contents to keep, and must stay what it is.
    if old.as_ref().is_some_and(|old| !old.is_file()) {
        return fs::write(path, bytes);
    }
    // Behind a link it is the file that is replaced.
    let path: PathBuf =
        if old.is_some() { fs::canonicalize(path)? } else { std::path::absolute(path)? };
    let create = |temporary: &Path| fs::File::create_new(temporary);
    let mut new: NamedTempFile =
        tempfile::Builder::new().make_in(path.parent().unwrap_or(&path), create)?;
    if let Some(old) = old {
        if old.permissions().readonly() {
            return Err(io::ErrorKind::PermissionDenied.into());
        }
        new.as_file().set_permissions(old.permissions())?;
    }
    new.as_file_mut().write_all(bytes)?;
    new.as_file().sync_all()?;
    new.persist(&path).map(drop).map_err(|failed| failed.error)
}
