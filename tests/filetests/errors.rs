//! Bad input: the reader must report the marked lines, and no others.

use eggress::formats::eir;
use libtest_mimic::Failed;

use crate::ensure;

pub const MARK: &str = "// error: ";

pub fn check(text: &str) -> Result<(), Failed> {
    let found = eir::parse(text).err().ok_or("the file was accepted")?;
    let mut faults = found.faults().iter();
    let mut last = None;
    for (number, line) in (1..).zip(text.lines()) {
        if let Some((_, message)) = line.split_once(MARK) {
            last = faults.next();
            let fits = last.is_some_and(|it| it.pos.line == number && it.message.contains(message));
            ensure!(fits, "line {number} should give: {message}\nbut the next fault is {last:?}");
        } else if let Some((_, help)) = line.split_once("// help: ") {
            let fits = last.is_some_and(|fault| fault.help.as_deref() == Some(help));
            ensure!(fits, "line {number} wants the help: {help}\nbut the fault is {last:?}");
        }
    }
    faults.next().map_or(Ok(()), |fault| Err(format!("unexpected {fault:?}").into()))
}
