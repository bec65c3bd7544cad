//! A named rule: its family expanded into typed cases, with its reason and its examples.

use std::sync::Arc;

use super::infer::{Member, Reading};
use super::kinds::Typing;
use super::pattern::Case;
use super::syntax::{Arrow, Equation, Family, RuleSyntax};
use super::vocabulary::Vocabulary;
use super::{settle, warnings};
use crate::diagnostic::{Diagnostic, Pos, are_too_many};

const MOST_MEMBERS: usize = 1000;
/// How many terms one file may come to, with every member of a family and every type written out.
const MOST_EXPANDED: usize = 250_000;

/// What the rules of one file share while they are built.
pub(super) struct File<'a> {
    pub name: Arc<str>,
    pub shipped: bool,
    pub vocabulary: &'a Vocabulary,
    pub faults: Vec<Diagnostic>,
    /// The terms of the cases so far.
    pub terms: usize,
}

impl File<'_> {
    /// Whether it is too large or too wrong to go on with.
    pub fn is_hopeless(&self) -> bool {
        self.terms > MOST_EXPANDED || are_too_many(&self.faults)
    }

    /// The cases of `equation`, unless it has faults or the file has grown too large.
    fn cases(
        &mut self,
        equation: &Equation,
        member: &Member,
        reading: Reading,
    ) -> Vec<(Case, Typing)> {
        if self.is_hopeless() {
            return Vec::new();
        }
        let typed = settle::cases(equation, member, reading, self.vocabulary);
        self.terms += equation.terms * typed.as_ref().map_or(1, Vec::len);
        if self.terms > MOST_EXPANDED {
            let message = format!("the rules expand to more than {MOST_EXPANDED} terms");
            let fault = Diagnostic::new(equation.left.pos(), message);
            self.faults.push(fault.with_help("use smaller families"));
        }
        typed.unwrap_or_else(|found| {
            for fault in found {
                // The members of a family mostly share their faults.
                if !self.faults.iter().rev().take(100).any(|known| known.pos == fault.pos) {
                    self.faults.push(fault);
                }
            }
            Vec::new()
        })
    }
}

/// A rewrite rule. A family is one rule.
#[derive(Clone, Debug)]
pub struct Rule {
    name: String,
    doc: String,
    family: String,
    text: String,
    file: Arc<str>,
    pos: Pos,
    cases: Vec<Case>,
    arrow: Arrow,
    shipped: bool,
    /// One for each case.
    pub(super) typings: Vec<Typing>,
    pub(super) examples: Vec<Example>,
    /// The words that it was read with.
    pub(super) vocabulary: Vocabulary,
}

/// A `test` line.
#[derive(Clone, Debug)]
pub(super) struct Example {
    pub pos: Pos,
    pub text: String,
    /// The input, the expected output, and the facts that are given.
    pub case: Case,
    pub typing: Typing,
    /// The rule must not apply.
    pub stays: bool,
}

impl Rule {
    /// Types `syntax`. The result is complete only if `file` ends up with no faults.
    pub(super) fn build(syntax: &RuleSyntax, file: &mut File) -> Self {
        let two_way = syntax.equation.arrow == Arrow::TwoWay;
        let members = expand(&syntax.families).unwrap_or_else(|| {
            let message = format!("the family has more than {MOST_MEMBERS} members");
            file.faults.push(Diagnostic::new(syntax.name.pos, message));
            Vec::new()
        });
        let mut both: (Vec<Case>, Vec<Typing>) = Default::default();
        for member in &members {
            both.extend(file.cases(&syntax.equation, member, Reading::Forwards));
            if two_way {
                both.extend(file.cases(&syntax.equation, member, Reading::Backwards));
            }
        }
        let example = |test: &Equation| -> Option<Example> {
            let (case, typing) = file.cases(test, &Member::new(), Reading::Example).pop()?;
            let stays = test.arrow == Arrow::Stays;
            Some(Example { pos: test.left.pos(), text: one_line(test.text), case, typing, stays })
        };
        let examples: Vec<Example> = syntax.tests.iter().filter_map(example).collect();
        Self {
            name: syntax.name.text.to_owned(),
            doc: syntax.doc.clone(),
            family: one_line(syntax.header),
            text: one_line(syntax.equation.text),
            file: file.name.clone(),
            pos: syntax.name.pos,
            examples,
            cases: both.0,
            typings: both.1,
            vocabulary: file.vocabulary.clone(),
            arrow: syntax.equation.arrow,
            shipped: file.shipped,
        }
    }

    /// The name that it fires and is disabled under.
    pub fn name(&self) -> &str {
        &self.name
    }

    /// Its `///` comment, on one line.
    pub fn doc(&self) -> &str {
        &self.doc
    }

    /// Its `for` clauses as written, on one line. Without any, it is empty.
    pub fn family(&self) -> &str {
        &self.family
    }

    /// Its two sides and its guard as written, on one line.
    pub fn text(&self) -> &str {
        &self.text
    }

    /// The name of the file that defines it.
    pub fn file(&self) -> &str {
        &self.file
    }

    /// Where its name stands in that file.
    pub fn pos(&self) -> Pos {
        self.pos
    }

    /// Every member of its family, in both directions if it is two-way.
    pub(crate) fn cases(&self) -> &[Case] {
        &self.cases
    }

    /// Whether it is written with `<=>`.
    pub fn is_two_way(&self) -> bool {
        self.arrow == Arrow::TwoWay
    }

    /// Whether it is written with `=>`, and so applies to each operation as it is read. Only
    /// saturation uses the others, `~>` and `<=>`.
    pub fn is_eager(&self) -> bool {
        self.arrow == Arrow::OneWay
    }

    /// How many `test` lines it has.
    pub fn example_count(&self) -> usize {
        self.examples.len()
    }

    /// What is valid in it but probably not meant: a variable without `:const` that its guard
    /// lets match only constants.
    ///
    /// ```
    /// let mut rules = eggress::rules::RuleSet::empty();
    /// rules.add_text("mine.rules", "rule plain: (abs ?x) => ?x if ?x >= 0")?;
    /// assert!(rules.named("plain")?.warnings()[0].message.contains("only constants"));
    /// # Ok::<(), eggress::rules::RuleError>(())
    /// ```
    pub fn warnings(&self) -> Vec<Diagnostic> {
        warnings::about(&self.cases, self.pos)
    }

    /// Whether it is embedded in this crate.
    pub fn is_shipped(&self) -> bool {
        self.shipped
    }
}

/// Every choice of one row from each family, unless there are too many.
fn expand<'a>(families: &[Family<'a>]) -> Option<Vec<Member<'a>>> {
    families.iter().try_fold(vec![Member::new()], |members, family| {
        let names = || family.names.iter().map(|name| name.text);
        let longer = members.iter().flat_map(|member| {
            let rows = family.rows.iter().map(|row| names().zip(row.iter().copied()));
            rows.map(|row| member.iter().copied().chain(row).collect::<Member>())
        });
        (members.len() * family.rows.len() <= MOST_MEMBERS).then(|| longer.collect())
    })
}

fn one_line(text: &str) -> String {
    let code = text.split(['\n', '\r']).filter_map(|line| line.split("//").next());
    code.flat_map(str::split_whitespace).collect::<Vec<&str>>().join(" ")
}

#[cfg(test)]
mod tests {
    use crate::ir::{Type, TypeSet};
    use crate::rules::{RuleSet, Sort};

    fn load(text: &str) -> RuleSet {
        let mut rules = RuleSet::empty();
        rules.add_text("test.rules", text).unwrap();
        rules
    }

    #[test]
    fn types_come_from_both_sides_and_the_guard() {
        let rules = load("rule r: (and ?x ?c) => (shl ?x {?c}) if ?c < 0x1_0000_0000");
        let [case] = rules.named("r").unwrap().cases() else { panic!() };
        assert_eq!(case.vars[0].sort, Sort::Value(TypeSet::of(Type::I64)));
        assert_eq!([case.vars[0].constant, case.vars[1].constant], [false, true]);
    }

    #[test]
    fn types_that_only_the_right_side_ties_give_a_case_each() {
        let rules = load("rule r: (and (eq ?x 0) (eq ?y 0)) => (eq (or ?x ?y) 0)");
        let cases = rules.named("r").unwrap().cases();
        let sorts: Vec<_> =
            cases.iter().map(|case| [case.vars[0].sort, case.vars[1].sort]).collect();
        assert_eq!(sorts, [Type::I64, Type::I32].map(|ty| [Sort::Value(TypeSet::of(ty)); 2]));
    }

    #[test]
    fn a_family_has_a_case_per_member_and_direction() {
        let rules =
            load("rule r for op in [add, mul] for t in [i32, i64]: (op ?x:t ?y) <=> (op ?y ?x)");
        assert_eq!(rules.named("r").unwrap().cases().len(), 8);
    }
}
