//! The command, run as users run it.

mod compatibility;
mod egraphs;
mod explain;
mod limits;
mod opt;
mod outputs;
mod profiles;
mod rules;
mod run;
mod saved;
#[cfg(feature = "wasm")]
mod shipping;
mod tutorial;

use std::fs;
use std::io::Write;
use std::path::PathBuf;
use std::process::{Command, Output, Stdio};

use tempfile::TempDir;

const BOXED_LOOP: &str = include_str!("../../examples/programs/boxed_loop.eir");

/// A scratch folder that holds `loop.eir`.
struct Folder(TempDir);

#[derive(Debug)]
struct Ended {
    status: i32,
    out: String,
    err: String,
}

impl From<Output> for Ended {
    fn from(ended: Output) -> Self {
        let [out, err] =
            [ended.stdout, ended.stderr].map(|bytes| String::from_utf8(bytes).unwrap());
        Self { status: ended.status.code().unwrap_or_else(|| panic!("killed: {err}")), out, err }
    }
}

impl Folder {
    fn new() -> Self {
        Self(TempDir::new().unwrap()).with("loop.eir", BOXED_LOOP)
    }

    fn with(self, name: &str, contents: impl AsRef<[u8]>) -> Self {
        fs::write(self.path(name), contents).unwrap();
        self
    }

    fn path(&self, name: &str) -> PathBuf {
        self.0.path().join(name)
    }

    fn read(&self, name: &str) -> String {
        fs::read_to_string(self.path(name)).unwrap()
    }

    fn json(&self, name: &str) -> serde_json::Value {
        serde_json::from_str(&self.read(name)).unwrap()
    }

    fn command(&self, line: &str) -> Command {
        let mut command = Command::new(env!("CARGO_BIN_EXE_eggress"));
        command
            .args(line.split_whitespace())
            .current_dir(self.0.path())
            .env_remove("CLICOLOR_FORCE");
        command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped());
        command
    }

    fn piped(&self, line: &str, input: impl AsRef<[u8]>) -> Ended {
        let mut child = self.command(line).spawn().unwrap();
        child.stdin.take().unwrap().write_all(input.as_ref()).unwrap();
        child.wait_with_output().unwrap().into()
    }

    /// Runs `line`, which may have redirections, in a shell that has run `before`.
    #[cfg(unix)]
    fn in_shell(&self, before: &str, line: &str) -> Ended {
        let mut shell = Command::new("sh");
        shell.args(["-c", &format!("{before}; exec \"$0\" {line}"), env!("CARGO_BIN_EXE_eggress")]);
        shell.current_dir(self.0.path()).env_remove("RUST_BACKTRACE").output().unwrap().into()
    }

    /// The output of a command that must succeed in silence.
    #[track_caller]
    fn ok(&self, line: &str) -> String {
        let ended = self.piped(line, "");
        assert_eq!((ended.status, &*ended.err), (0, ""));
        ended.out
    }

    #[track_caller]
    fn fails(&self, line: &str, status: i32, message: &str) -> Ended {
        let ended = self.piped(line, "");
        assert!(ended.status == status && ended.err.contains(message), "{ended:?}");
        assert!(!ended.err.contains('\x1b'), "colour off a terminal: {ended:?}");
        ended
    }
}

#[test]
fn help_version_and_completions() {
    let folder = Folder::new();
    assert_eq!(folder.ok("--version"), format!("eggress {}\n", env!("CARGO_PKG_VERSION")));
    for line in ["--help", "opt --help", "run -h", "explain -h", "compare -h", "rules -h"] {
        assert!(folder.ok(line).contains("Examples:"));
    }
    assert!(folder.ok("completions bash").contains("--no-default-rules"));
}

#[test]
fn the_manual_names_every_flag() {
    let manual = include_str!("../../docs/cli.md");
    for line in ["opt --help", "run --help", "explain --help"] {
        let help = Folder::new().ok(line);
        let flags = help.split([' ', '\n', ',', '`']).filter(|word| word.starts_with("--"));
        flags.for_each(|flag| assert!(manual.contains(flag), "{flag}"));
    }
}

#[test]
fn wrong_usage_exits_with_2() {
    let folder = Folder::new().with("notes.txt", "");
    folder.fails("", 2, "Usage");
    folder.fails("opt", 2, "<IN>");
    folder.fails("opt loop.eir -O7", 2, "0, 1, 2, 3");
    folder.fails("opt loop.eir --passes phis,regoins", 2, "regions");
    folder.fails("opt loop.eir --disable-rule same-sa", 2, "did you mean `same-as`?");
    folder.fails("opt notes.txt", 2, "--from eir|");
    folder.fails("run -", 2, "cannot tell the format of <stdin>");
}

#[test]
fn colour_off_a_terminal_has_to_be_asked_for() {
    let folder = Folder::new().with("bad.eir", "?");
    for line in ["opt bad.eir", "opt gone.eir", "opt --oops"] {
        let err = |command: &mut Command| Ended::from(command.output().unwrap()).err;
        assert!(!err(&mut folder.command(line)).contains('\x1b'));
        let forced = err(folder.command(line).env("CLICOLOR_FORCE", "1").env_remove("NO_COLOR"));
        assert!(forced.contains('\x1b'), "{forced}");
    }
}

#[test]
fn a_closed_pipe_ends_it_quietly() {
    let chatter = "func @main() {\nagain:\n  print 1\n  jump again\n}";
    for line in [
        "opt - --from eir",
        "run - --from eir",
        "explain - --from eir",
        "rules coverage - --from eir",
    ] {
        let folder = Folder::new();
        let mut child = folder.command(line).spawn().unwrap();
        drop(child.stdout.take());
        child.stdin.take().unwrap().write_all(chatter.as_bytes()).unwrap();
        let ended = child.wait_with_output().unwrap();
        assert_eq!((ended.status.code(), ended.stderr), (Some(0), vec![]));
    }
}
