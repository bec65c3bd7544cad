//! What the comments of a case ask for.

use std::fmt;

use libtest_mimic::Failed;

use crate::ensure;

/// `allocs 0`, `loads <= 2` or `stores >= 1`.
pub struct Count<'a> {
    pub what: &'a str,
    relation: &'a str,
    number: u64,
}

impl<'a> Count<'a> {
    fn parse(text: &'a str) -> Result<Self, Failed> {
        match text.split_whitespace().collect::<Vec<_>>()[..] {
            [what, number] => Ok(Self { what, relation: "=", number: number.parse()? }),
            [what, relation @ ("<=" | ">="), n] => Ok(Self { what, relation, number: n.parse()? }),
            _ => Err(format!("`{text}` is no count").into()),
        }
    }

    pub fn check(&self, found: u64, place: impl fmt::Display) -> Result<(), Failed> {
        let Self { what, relation, number } = *self;
        let holds = match relation {
            "<=" => found <= number,
            ">=" => found >= number,
            _ => found == number,
        };
        ensure!(holds, "{place}: {what} should be {relation} {number}, and is {found}");
        Ok(())
    }
}

#[derive(Default)]
pub struct Run<'a> {
    pub line: &'a str,
    pub func: &'a str,
    pub args: Vec<&'a str>,
    pub prints: Option<&'a str>,
    /// `returns ...`, `traps ...`, `faults ...` or `diverges`. Without any, it has to return.
    pub ending: Option<&'a str>,
    pub counts: Vec<Count<'a>>,
}

#[derive(Default)]
pub struct Directives<'a> {
    pub runs: Vec<Run<'a>>,
    /// Counts in the code of one function, or of all.
    pub code: Vec<(Option<&'a str>, Count<'a>)>,
    pub frames: Vec<(&'a str, Count<'a>)>,
    pub levels: Option<Vec<&'a str>>,
    pub passes: Option<Vec<&'a str>>,
    pub disabled: Vec<&'a str>,
    pub no_rules: bool,
}

impl<'a> Directives<'a> {
    pub fn parse(text: &'a str) -> Result<Self, Failed> {
        let mut all = Self::default();
        for line in text.lines().filter_map(|line| line.strip_prefix("// ")) {
            let Some((head, rest)) = line.split_once(':') else { continue };
            let items = rest.split(',').map(str::trim).filter(|item| !item.is_empty());
            let counts = || items.clone().map(Count::parse).collect::<Result<Vec<_>, _>>();
            match head.split_whitespace().collect::<Vec<_>>()[..] {
                ["run", ref words @ ..] => all.runs.push(Run::parse(line, words, items)?),
                ["code"] => all.code.extend(counts()?.into_iter().map(|count| (None, count))),
                ["code", func] => {
                    let func = Some(func.trim_start_matches('@'));
                    all.code.extend(counts()?.into_iter().map(|count| (func, count)));
                }
                ["frame", name] => all.frames.extend(counts()?.into_iter().map(|it| (name, it))),
                ["levels"] => all.levels = Some(rest.split_whitespace().collect()),
                ["passes"] => all.passes = Some(items.collect()),
                ["disable"] => all.disabled.extend(rest.split_whitespace()),
                ["rules"] if rest.trim() == "none" => all.no_rules = true,
                _ => {}
            }
        }
        ensure!(!all.runs.is_empty(), "a case needs a `// run` line");
        Ok(all)
    }
}

impl<'a> Run<'a> {
    fn parse(
        line: &'a str,
        words: &[&'a str],
        items: impl Iterator<Item = &'a str>,
    ) -> Result<Self, Failed> {
        let (func, args) = match words {
            [first, args @ ..] if first.starts_with('@') => (&first[1..], args),
            _ => ("main", words),
        };
        let mut run = Self { line, func, args: args.to_vec(), ..Self::default() };
        for item in items {
            match item.split_once(' ').unwrap_or((item, "")) {
                ("prints", words) => run.prints = Some(words),
                ("returns" | "traps" | "faults" | "diverges", _) => run.ending = Some(item),
                _ => run.counts.push(Count::parse(item)?),
            }
        }
        Ok(run)
    }
}
