//! A conversation with the `z3` program over a pipe.

use std::io::{self, BufRead, BufReader, Write};
use std::path::Path;
use std::process::{Child, Command, Stdio};
use std::sync::mpsc::{self, Receiver, RecvTimeoutError};
use std::time::Duration;

use super::formula::{Formula, Id, from_bits};
use super::smt::{self, Replacements};
use crate::ir::Const;

/// Sums of products are normalized first: no SAT solver gets through distributivity bit by bit.
const STRATEGY: &str = "(then simplify propagate-values solve-eqs \
    (using-params simplify :som true :flat true :hoist_mul false :som_blowup 100) \
    (if is-qfbv qfbv (or-else qffpbv smt)))";

#[derive(Debug, PartialEq, Eq)]
pub(super) enum Answer {
    Impossible,
    /// A value for each input.
    Possible(Vec<Const>),
    /// The solver gave up.
    Unknown,
    TimedOut,
}

pub(super) struct Solver {
    child: Child,
    lines: Receiver<String>,
    timeout: Duration,
}

impl Solver {
    pub fn start(program: &Path, timeout: Duration) -> io::Result<Self> {
        let mut child = Command::new(program)
            .args(["-smt2", "-in"])
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .stderr(Stdio::null())
            .spawn()?;
        let output = BufReader::new(child.stdout.take().ok_or(io::ErrorKind::BrokenPipe)?);
        let (sender, lines) = mpsc::channel::<String>();
        std::thread::spawn(move || {
            output.lines().map_while(Result::ok).try_for_each(|line| sender.send(line))
        });
        Ok(Self { child, lines, timeout })
    }

    /// Whether some inputs make `goal` true, with those in `fixed` given. After an error or
    /// [`Answer::TimedOut`], the solver is of no more use.
    pub fn solve(
        &mut self,
        formula: &Formula,
        goal: Id,
        fixed: &[(Id, Const)],
    ) -> io::Result<Answer> {
        self.ask(formula, &smt::assertion(formula, goal, fixed, &Replacements::default()))
    }

    /// The same for any `assertion` about the inputs of `formula`.
    pub fn ask(&mut self, formula: &Formula, assertion: &str) -> io::Result<Answer> {
        self.send(&format!("(push)\n{assertion}\n(check-sat-using {STRATEGY})"))?;
        let answer = match self.receive()?.as_deref() {
            Some("unsat") => Answer::Impossible,
            Some("sat") => {
                let value = |&id: &Id| Ok(from_bits(formula.ty(id), self.bits(id)?));
                Answer::Possible(formula.inputs.iter().map(value).collect::<io::Result<_>>()?)
            }
            Some("unknown") => Answer::Unknown,
            None => return Ok(Answer::TimedOut),
            Some(other) => return Err(io::Error::other(format!("it said {other}"))),
        };
        self.send("(pop)")?;
        Ok(answer)
    }

    fn bits(&mut self, id: Id) -> io::Result<u64> {
        self.send(&format!("(eval {} :completion true)", smt::name(id)))?;
        let line = self.receive()?.unwrap_or_default();
        let bits = match line.split_at_checked(2) {
            Some(("#x", digits)) => u64::from_str_radix(digits, 16).ok(),
            Some(("#b", digits)) => u64::from_str_radix(digits, 2).ok(),
            _ => None,
        };
        bits.ok_or_else(|| io::Error::other(format!("it gave the value `{line}`")))
    }

    fn send(&mut self, commands: &str) -> io::Result<()> {
        let input = self.child.stdin.as_mut().ok_or(io::ErrorKind::BrokenPipe)?;
        input.write_all(format!("{commands}\n").as_bytes())
    }

    /// The next line, unless time runs out. The solver's own timer can overrun, so it is not used.
    fn receive(&mut self) -> io::Result<Option<String>> {
        match self.lines.recv_timeout(self.timeout) {
            Ok(line) => Ok(Some(line)),
            Err(RecvTimeoutError::Timeout) => Ok(None),
            Err(RecvTimeoutError::Disconnected) => Err(io::Error::other("it stopped")),
        }
    }
}

impl Drop for Solver {
    fn drop(&mut self) {
        // It fails only if the process has already gone.
        let _ = self.child.kill().and_then(|()| self.child.wait());
    }
}

#[cfg(test)]
mod tests {
    use super::super::formula::trap_code;
    use super::super::sample::boundary;
    use super::*;
    use crate::ir::Prim;

    #[test]
    #[ignore = "needs z3"]
    fn the_model_of_each_operator_agrees_with_the_interpreter() {
        let mut solver = Solver::start(Path::new("z3"), Duration::from_secs(60)).unwrap();
        let mut rng = fastrand::Rng::with_seed(1);
        for &prim in Prim::ALL {
            for ty in prim.scheme().domain.scalars() {
                let mut values = boundary(ty);
                values.extend((0..3).map(|_| from_bits(ty, rng.u64(..))));
                let mut formula = Formula::default();
                let mut agrees = formula.constant(Const::Bool(true));
                let seconds = if prim.scheme().arity == 2 { &values[..] } else { &values[..1] };
                for (&a, &b) in values.iter().flat_map(|a| seconds.iter().map(move |b| (a, b))) {
                    let operands = &[a, b][..prim.scheme().arity];
                    let ids: Vec<Id> = operands.iter().map(|&c| formula.constant(c)).collect();
                    let outcome = prim.eval(operands);
                    let mut pairs = vec![(formula.trap_of(prim, &ids), trap_code(outcome.err()))];
                    pairs.extend(outcome.ok().map(|value| (formula.prim(prim, &ids), value)));
                    for (model, expected) in pairs {
                        let expected = formula.constant(expected);
                        let same = formula.same(model, expected);
                        agrees = formula.and(agrees, same);
                    }
                }
                let differs = formula.not(agrees);
                let answer = solver.solve(&formula, differs, &[]).unwrap();
                assert_eq!(answer, Answer::Impossible, "{} at {ty:?}", prim.name());
            }
        }
    }
}
