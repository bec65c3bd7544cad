//! The program that a command reads.

use std::borrow::Cow;
use std::fs::File;
use std::io::{self, Read};
use std::path::{Path, PathBuf};

use eggress::diagnostic::Diagnostics;
use eggress::formats::{Format, decode};
use eggress::ir::Module;

use super::STANDARD;
use super::choice::choice;
use super::failure::Failure;

/// The arguments that name a program.
#[derive(clap::Args)]
pub struct Input {
    /// The program, or `-` for standard input. Its extension picks the format.
    #[arg(value_name = "IN")]
    pub path: PathBuf,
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
        let standard = path == Path::new(STANDARD);
        let name = if standard { "<stdin>".to_owned() } else { path.display().to_string() };
        let unreadable = |cause: io::Error| Failure::of_io(&format!("read {name}"), cause);
        let reader: Box<dyn Read> = if standard {
            Box::new(io::stdin())
        } else if path.is_dir() {
            return Err(unreadable(io::ErrorKind::IsADirectory.into()));
        } else {
            Box::new(File::open(path).map_err(unreadable)?)
        };
        let Some(format) = format.or(Format::of_path(path)) else {
            let known: Vec<&str> = Format::ALL.iter().map(|format| format.name()).collect();
            let fix = format!("name it with `--from {}`", known.join("|"));
            return Err(Failure::Usage(format!("cannot tell the format of {name}; {fix}")));
        };
        // One byte more than the limit is enough to be refused, even of a stream that never ends.
        let mut bytes = Vec::new();
        reader.take(Format::MOST_BYTES as u64 + 1).read_to_end(&mut bytes).map_err(unreadable)?;
        bytes.shrink_to_fit();
        Ok(Self { name, format, bytes })
    }

    pub fn module(&self) -> Result<Module, Failure> {
        let read = self.format.read(&self.bytes);
        read.map_err(|faults| Failure::Faults(vec![faults.in_file(&self.name)]))
    }

    pub fn bytes(&self) -> &[u8] {
        &self.bytes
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
