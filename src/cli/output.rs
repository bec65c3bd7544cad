//! Writing outputs, so that a file is replaced whole or not at all.

use std::fs::{self, File, Metadata};
use std::io::{self, IsTerminal, Write};
use std::path::{Path, PathBuf};

use super::failure::Failure;
use super::{STANDARD, interrupts};

/// Rises only when a key of some `--stats` file goes away or changes its meaning.
const STATS_VERSION: u32 = 1;
/// As many as Linux follows.
const MOST_LINKS: usize = 40;

pub fn print(text: &str) -> Result<(), Failure> {
    write(Path::new(STANDARD), text.as_bytes())
}

/// Writes `bytes` to standard output, or makes them the contents of the file at `path`.
pub fn write(path: &Path, bytes: &[u8]) -> Result<(), Failure> {
    write_together(&[(path, bytes)])
}

/// The same for outputs that belong together. No file is replaced until all have been written out.
pub fn write_together(outputs: &[(&Path, &[u8])]) -> Result<(), Failure> {
    let (mut files, mut streams) = (Vec::new(), Vec::new());
    for &(path, bytes) in outputs {
        let file = if path == Path::new(STANDARD) { Ok(None) } else { replaceable(path) };
        match file.map_err(|cause| unwritten(path, cause))? {
            Some(file) => files.push((path, file, bytes)),
            None => streams.push((path, bytes)),
        }
    }
    // A reader that closes its pipe ends the command, so the files go first.
    if !files.is_empty() {
        let fill = |at: usize, new: &mut File| new.write_all(files[at].2);
        let paths: Vec<&Path> = files.iter().map(|it| it.1.as_path()).collect();
        replace(&paths, fill).map_err(|(at, cause)| unwritten(files[at].0, cause))?;
    }
    streams.into_iter().try_for_each(|(path, bytes)| stream(path, bytes))
}

fn stream(path: &Path, bytes: &[u8]) -> Result<(), Failure> {
    if path == Path::new(STANDARD) {
        let mut out = io::stdout().lock();
        let written = out.write_all(bytes).and_then(|()| out.flush());
        return written.map_err(|cause| Failure::of_io("write the output", cause));
    }
    let written = File::options().append(true).open(path).and_then(|mut it| it.write_all(bytes));
    written.map_err(|cause| unwritten(path, cause))
}

fn unwritten(path: &Path, cause: io::Error) -> Failure {
    Failure::of_io(&format!("write {}", path.display()), cause)
}

/// Writes a `--stats` file.
pub fn write_stats(path: &Path, figures: &impl serde::Serialize) -> Result<(), Failure> {
    #[derive(serde::Serialize)]
    struct Versioned<T> {
        format_version: u32,
        #[serde(flatten)]
        figures: T,
    }
    let json = serde_json::to_string_pretty(&Versioned { format_version: STATS_VERSION, figures });
    write(path, (json.map_err(|cause| Failure::of_io("make JSON", cause))? + "\n").as_bytes())
}

/// Refuses to write a `report` over one of the `others` that the command reads or writes.
pub fn keep_apart(report: Option<&Path>, others: &[impl AsRef<Path>]) -> Result<(), Failure> {
    let file =
        |path: &Path| if path == Path::new(STANDARD) { None } else { replaceable(path).ok()? };
    match report.and_then(|report| Some((report, file(report)?))) {
        Some((report, own)) if others.iter().any(|it| file(it.as_ref()).as_ref() == Some(&own)) => {
            let name = report.display();
            let why = "it is named twice, or is in a folder that is read";
            Err(Failure::Usage(format!("{name} would be overwritten: {why}")))
        }
        _ => Ok(()),
    }
}

/// The file behind `path` and its links, whether or not it exists yet. There is none for a device,
/// a pipe or an open descriptor such as `/dev/stdout`, which must stay what they are.
fn replaceable(path: &Path) -> io::Result<Option<PathBuf>> {
    if fs::metadata(path).is_ok_and(|old| !old.is_file()) {
        return Ok(None);
    }
    let mut path = std::path::absolute(path)?;
    for _ in 0..MOST_LINKS {
        let folder = fs::canonicalize(path.parent().unwrap_or(&path))?;
        if folder == Path::new("/dev/fd") || folder.starts_with("/proc") {
            return Ok(None);
        }
        match fs::read_link(&path) {
            Ok(target) => path = folder.join(target),
            Err(_) => return Ok(Some(folder.join(path.file_name().unwrap_or_default()))),
        }
    }
    Err(io::Error::other("its links form a loop"))
}

/// Has `fill` write a temporary file for each of `paths`. They then take those places, or else are
/// removed. An error comes with the index of its path.
fn replace(
    paths: &[&Path],
    fill: impl Fn(usize, &mut File) -> io::Result<()>,
) -> Result<(), (usize, io::Error)> {
    interrupts::postponed(|is_interrupted| {
        let prepare = |at: usize, path: &Path| {
            let create = |temporary: &Path| File::create_new(temporary);
            let mut new =
                tempfile::Builder::new().make_in(path.parent().unwrap_or(path), create)?;
            if let Ok(old) = fs::metadata(path) {
                inherit(new.as_file(), &old)?;
            }
            fill(at, new.as_file_mut())?;
            new.as_file().sync_all()?;
            if is_interrupted() { Err(io::ErrorKind::Interrupted.into()) } else { Ok(new) }
        };
        let mut prepared = Vec::new();
        for (at, path) in paths.iter().enumerate() {
            prepared.push(prepare(at, path).map_err(|cause| (at, cause))?);
        }
        for (at, new) in prepared.into_iter().enumerate() {
            new.persist(paths[at]).map_err(|failed| (at, failed.error))?;
        }
        Ok(())
    })
}

/// Gives `new` the owner and the permissions of the file that it replaces.
fn inherit(new: &File, old: &Metadata) -> io::Result<()> {
    if old.permissions().readonly() {
        return Err(io::ErrorKind::PermissionDenied.into());
    }
    #[cfg(unix)]
    {
        use std::os::unix::fs::{MetadataExt, fchown};
        // Only the superuser may give a file away.
        let _ = fchown(new, Some(old.uid()), Some(old.gid()));
    }
    new.set_permissions(old.permissions())
}

/// Refuses to write `bytes` to `path` if they are binary and that is a terminal.
pub fn keep_off_terminal(path: &Path, bytes: &[u8]) -> Result<(), Failure> {
    if path == Path::new(STANDARD) && io::stdout().is_terminal() && bytes.contains(&0) {
        return Err(Failure::Usage("the output is binary; give it a file with `-o`".to_owned()));
    }
    Ok(())
}

#[cfg(all(test, unix))]
mod tests {
    use std::env;
    use std::os::unix::process::ExitStatusExt;
    use std::process::Command;

    use signal_hook::consts::{SIGHUP, SIGINT, SIGTERM};
    use signal_hook::low_level::raise;

    use super::*;

    /// It runs itself again as the process that gets the signal.
    #[test]
    fn a_signal_during_a_write_leaves_no_temporary_file() {
        if let Ok(task) = env::var("EGGRESS_TEST_SIGNAL") {
            let (when, signal) = task.split_once(' ').unwrap();
            let send =
                |now: &str| if now == when { raise(signal.parse().unwrap()) } else { Ok(()) };
            replace(&[Path::new("./out")], |_, new| send("during").and(new.write_all(b"new")))
                .unwrap();
            return send("after").unwrap();
        }
        for (when, signal, ends, contents) in [
            ("during", SIGINT, true, "old"),
            ("during", SIGTERM, true, "old"),
            ("during", SIGHUP, false, "new"),
            ("after", SIGINT, true, "new"),
        ] {
            let folder = tempfile::tempdir().unwrap();
            fs::write(folder.path().join("out"), "old").unwrap();
            let mut child = Command::new(env::current_exe().unwrap());
            child.arg("a_signal_during_a_write").current_dir(&folder);
            let ended = child.env("EGGRESS_TEST_SIGNAL", format!("{when} {signal}")).output();
            assert_eq!(ended.unwrap().status.signal(), ends.then_some(signal));
            assert_eq!(fs::read_to_string(folder.path().join("out")).unwrap(), contents);
            assert_eq!(fs::read_dir(&folder).unwrap().count(), 1);
        }
    }
}
