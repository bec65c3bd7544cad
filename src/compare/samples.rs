//! The sample arguments that a program carries in its comments.

use std::fmt;

use crate::formats::text::lines;

/// One call to run a program with.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Sample {
    pub(super) func: String,
    pub(super) args: Vec<String>,
}

impl Sample {
    /// A call of the function named `func`, with `args` spelled as on the command line.
    pub fn new(func: &str, args: impl IntoIterator<Item = impl Into<String>>) -> Self {
        Self { func: func.to_owned(), args: args.into_iter().map(Into::into).collect() }
    }
}

impl fmt::Display for Sample {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "@{}({})", self.func, self.args.join(", "))
    }
}

/// The calls that `source` suggests: Bril's `# ARGS: 1 2`, and each `// run 1 2` or
/// `// run @f 1 2` of an `.eir` file, which may go on after a colon.
///
/// ```
/// use eggress::compare::{Sample, samples_in};
///
/// assert_eq!(samples_in("#ARGS: 1 2\r\n"), [Sample::new("main", ["1", "2"])]);
/// assert_eq!(samples_in("// run @f 3: prints 9\n// runs fast"), [Sample::new("f", ["3"])]);
/// ```
pub fn samples_in(source: &str) -> Vec<Sample> {
    lines(source).map(str::trim).filter_map(|line| bril(line).or_else(|| eir(line))).collect()
}

fn bril(line: &str) -> Option<Sample> {
    let args = line.strip_prefix('#')?.trim_start().strip_prefix("ARGS:")?;
    Some(Sample::new("main", args.split_whitespace()))
}

fn eir(line: &str) -> Option<Sample> {
    let mut words = line.strip_prefix("//")?.split(':').next()?.split_whitespace().peekable();
    words.next_if_eq(&"run")?;
    let func = words.next_if(|word| word.starts_with('@')).map_or("main", |word| &word[1..]);
    Some(Sample::new(func, words))
}
