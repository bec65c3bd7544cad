//! Why the command stops early, what it says then, and with which status it exits.

use std::io::{self, Write};
use std::process::ExitCode;

use anstream::{AutoStream, ColorChoice};
use clap::builder::styling::{AnsiColor, Style};
use eggress::diagnostic::Diagnostics;
use eggress::rules::RuleError;

pub enum Failure {
    /// Input with faults at known places.
    Faults(Vec<Diagnostics>),
    /// Any other bad input, or a file that cannot be read or written.
    Input(String),
    Usage(String),
    /// The program under `run` stopped.
    Trap(Diagnostics),
    /// A bug in eggress.
    Internal(String),
    /// Nobody reads the output any more, which is no fault.
    ClosedPipe,
}

impl Failure {
    /// The failure to `act` on a file, as in "write out.eir".
    pub fn of_io(act: &str, cause: impl Into<io::Error>) -> Self {
        match cause.into() {
            cause if cause.kind() == io::ErrorKind::BrokenPipe => Self::ClosedPipe,
            cause => Self::Input(format!("cannot {act}: {cause}")),
        }
    }

    pub fn report(self) -> ExitCode {
        const ERROR: Style = AnsiColor::BrightRed.on_default().bold();
        let colour = AutoStream::choice(&io::stderr()) != ColorChoice::Never;
        let plain = |message: String| format!("{ERROR}error{ERROR:#}: {message}");
        let (status, messages) = match self {
            Self::ClosedPipe => (0, Vec::new()),
            Self::Faults(files) => (1, files.iter().map(|faults| faults.render(colour)).collect()),
            Self::Input(message) | Self::Internal(message) => (1, vec![plain(message)]),
            Self::Usage(message) => (2, vec![plain(message)]),
            Self::Trap(trap) => (2, vec![trap.render(colour)]),
        };
        messages.iter().for_each(|message| remark(message));
        ExitCode::from(status)
    }
}

/// Writes a line to standard error. If that fails there is nowhere left to say so.
pub fn remark(line: &str) {
    let _ = writeln!(anstream::stderr(), "{line}");
}

impl From<RuleError> for Failure {
    fn from(error: RuleError) -> Self {
        match error {
            RuleError::Invalid(files) => Self::Faults(files),
            RuleError::UnknownRule { .. } => Self::Usage(error.to_string()),
            _ => Self::Input(error.to_string()),
        }
    }
}
