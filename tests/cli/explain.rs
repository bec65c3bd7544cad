//! `eggress explain`.

use std::process::Command;

use crate::Folder;

const RARE_ESCAPE: &str = include_str!("../../examples/programs/rare_escape.eir");
pub const SUMS: &str = include_str!("../../examples/programs/sums.eir");

fn function(lines: &str) -> String {
    format!("func @f(a: i64, b: i64, c: i64) -> i64 {{\n{lines}\nreturn r\n}}\n")
}

/// What `--rule mine` says about `lines`, with only `rules`.
fn about_mine(rules: &str, lines: &str) -> String {
    let folder = Folder::new().with("f.eir", function(lines)).with("a.rules", rules);
    folder.ok("explain f.eir --no-default-rules --rules a.rules --rule mine")
}

#[track_caller]
fn assert_says(text: &str, expected: &str) {
    let words = |text: &str| text.split_whitespace().collect::<Vec<_>>().join(" ");
    assert!(words(text).contains(&words(expected)), "{text}");
}

#[test]
fn the_manual_shows_real_output() {
    let folder = Folder::new().with("rare_escape.eir", RARE_ESCAPE).with("sums.eir", SUMS);
    let sessions: Vec<&str> =
        include_str!("../../docs/explain.md").split("$ eggress ").skip(1).collect();
    assert!(!sessions.is_empty());
    for session in sessions {
        let (line, shown) = session.split("```").next().unwrap().split_once('\n').unwrap();
        let output = folder.ok(&line.replace("examples/programs/", ""));
        shown.split("...\n").for_each(|part| assert_says(&output, part));
    }
}

#[test]
fn a_chain_lists_its_rules_in_order() {
    let rules = "rule first: (popcnt ?x) => (ctz ?x)\nrule second: (ctz ?x) => (clz ?x)";
    let folder = Folder::new().with("f.eir", function("r = popcnt a")).with("a.rules", rules);
    assert_says(
        &folder.ok("explain f.eir --rules a.rules"),
        "2:5 r = popcnt a first: (popcnt a) => (ctz a) second: (ctz a) => (clz a) now r = clz a",
    );
}

#[test]
fn saturation_shows_the_steps_that_lead_to_the_result() {
    let rules = "rule turn: (sub (add ?x ?y) ?z) ~> (add ?x (sub ?y ?z))
        rule cancel: (sub ?x ?x) => 0\nrule mine: (add ?x 0) => ?x";
    let folder = Folder::new().with("f.eir", function("s = add a, b\nr = sub s, b"));
    let text = folder.with("a.rules", rules).ok("explain f.eir --no-default-rules --rules a.rules");
    assert_says(&text, "turn: (sub (add a b) b) => (add a (sub b b))");
}

#[test]
fn a_directed_rule_says_why_it_did_not_fire() {
    let says = |rules, lines, expected| assert_says(&about_mine(rules, lines), expected);
    let guarded = "rule mine: (mul ?x ?c:const) => (shl ?x {log2(?c)}) if pow2(?c)";
    says(guarded, "r = mul a, 8", "fired (1): 2:5 in @f: (mul a 8) => (shl a 3)");
    says(guarded, "r = mul a, 7", "not known to hold (1): 2:5 in @f: (mul a 7)");
    says(guarded, "r = mul a, b", "no match (1): 2:5 in @f: (mul a b)");
    says(guarded, "r = add a, b", "no match: no `mul` reached the rules");
    let shadowed = "rule zero: (mul _ 0) => 0\nrule mine: (mul ?x ?y) => (and ?x ?y) if ?y == 0";
    says(
        shadowed,
        "r = mul a, 0",
        "an earlier rule applied (1): 2:5 in @f: (mul a 0) went to zero",
    );
    says("rule mine: (add ?x ?c:const) => (add ?x {div(1, ?c)})", "r = add a, 0", "has no value");
    says("rule mine: (neg ?x) => (neg (not (not ?x)))", "r = neg a", "out of budget");
    assert_says(
        &Folder::new().ok("explain loop.eir --rule same-as --disable-rule same-as"),
        "disabled",
    );
}

#[test]
fn an_exploring_rule_says_why_it_did_not_win() {
    let says = |lines, expected| {
        let rule = "rule mine: (mul ?x (add ?y ?z)) <=> (add (mul ?x ?y) (mul ?x ?z))";
        assert_says(&about_mine(rule, lines), expected);
    };
    says(
        "x = mul a, b\ny = mul a, c\nr = add x, y",
        "fired (1): 4:5 in @f: (add (mul a b) (mul a c))",
    );
    says("s = add b, c\nr = mul a, s", "lost on cost (1): 3:5 in @f: (mul a (add b c))");
    says("r = mul a, b", "no match (1): 2:5 in @f: (mul a b)");
    let many = "s = add b, c\na = mul a, s\nb = xor b, a\n".repeat(400) + "r = not a";
    says(&many, "out of budget");
}

#[test]
fn functions_and_rules_are_looked_up_by_name() {
    let folder = Folder::new()
        .with("two.eir", function("r = add a, 0") + &function("r = mul a, 1").replace("@f", "@g"));
    let text = folder.ok("explain two.eir --function @g");
    assert!(text.starts_with("@g: 2 operations -> 1") && !text.contains("@f"), "{text}");
    folder.fails("explain loop.eir --function mian", 2, "did you mean `main`?");
    folder.fails("explain loop.eir --rule same-sa", 2, "did you mean `same-as`?");
}

pub const HOSTILE: &str = r#"
struct "<i>T" { "<i>f": i64 }
func @"</script><i>f\\"("<i>\"p": i64) -> ref "<i>T" {
"<i>\\N&lt;":
  "<i>x" = mul "<i>\"p", "<i>\"p"
  "<i>y" = add "<i>x", 0
  "<i>z" = mul "<i>y", "<i>\"p"
  "<i>y" = add "<i>z", "<i>x"
  "<i>o" = new "<i>T"("<i>y")
  return "<i>o"
}"#;

#[test]
fn names_from_the_input_stay_text() {
    let folder = Folder::new().with("<i>.eir", HOSTILE);
    folder.ok("explain <i>.eir --html page.html --dot graphs.dot");
    let page = folder.read("page.html");
    assert!(!page.contains("<i>") && page.contains("&lt;i&gt;x"));
    assert_eq!(page.matches("</script>").count(), 1);
    let dot = folder.read("graphs.dot");
    assert!(dot.contains(r#"\"<i>\\\\N&amp;lt;\":\l"#), "{dot}");
    for line in dot.lines() {
        let quotes = line.replace(r"\\", "").replace("\\\"", "").matches('"').count();
        assert!(quotes == 0 || quotes == 2, "{line}");
    }
}

#[test]
fn the_page_is_whole_and_the_same_every_time() {
    let folder = Folder::new();
    let page = folder.ok("explain loop.eir --html - -j1");
    assert_eq!(page, folder.ok("explain loop.eir --html - -j2"));
    for part in [">input<", ">phis<", ">regions<", "Control flow of", "lazy-malloc"] {
        assert!(page.contains(part), "{part}");
    }
    assert!(folder.ok("explain loop.eir --html - -O1").contains("No region"));
    assert!(!page.contains("src=") && !page.contains("http"));
}

#[test]
fn a_large_page_says_what_it_left_out() {
    let long = function(&("print a\n".repeat(1100) + "r = not a"));
    let page = Folder::new().with("long.eir", long).ok("explain long.eir -O0 --html -");
    assert!(page.contains("Left out: 104 lines.") && page.contains("more)"));
}

#[test]
#[ignore = "needs Chromium"]
fn a_click_marks_a_value_in_every_column() {
    let click = r#"<script>
        document.querySelector("[data-value=total]").click();
        const marked = [...document.querySelectorAll("details")].map(it => !!it.querySelector(".chosen"));
        document.title = `marked ${marked.slice(0, 3)}`;
    </script>"#;
    let folder = Folder::new();
    let shown = in_browser(&(folder.ok("explain loop.eir --html -") + click));
    assert!(shown.contains("<title>marked true,true,true</title>"), "{shown}");
}

/// What `page` is once its scripts have run.
pub fn in_browser(page: &str) -> String {
    let folder = Folder::new().with("page.html", page);
    let mut browser = Command::new("chromium");
    browser.args(["--headless", "--disable-gpu", "--disable-background-networking", "--dump-dom"]);
    browser.args([
        "--no-first-run",
        "--disable-component-update",
        "--disable-sync",
        "--disable-quic",
    ]);
    if Command::new("id").arg("-u").output().unwrap().stdout == b"0\n" {
        browser.arg("--no-sandbox");
    }
    browser.arg(format!("--user-data-dir={}", folder.path("profile").display()));
    let shown = browser.arg(folder.path("page.html")).output().unwrap();
    assert!(shown.status.success(), "{}", String::from_utf8_lossy(&shown.stderr));
    String::from_utf8(shown.stdout).unwrap()
}

/// `@make` gives a box to `@main`, which does `then` with it in a loop. A colder box is stored.
fn survivors(then: &str, others: &str, flags: &str) -> String {
    let program = format!(
        "struct Box {{ value: i64 }}
        global kept: ref Box = null
        export func @cold() {{
          q = new Box(1)
          setglobal kept, q
          return
        }}
        noinline func @make(x: i64) -> ref Box {{
          p = new Box(x)
          return p
        }}
        export func @main(n: i64, f: ref Taker) {{
        entry:
          jump head
        head:
          b = call @make(n)
          {then}
          n = sub n, 1
          more = gt n, 0
          branch more, head, done
        done:
          return
        }}
        type Taker = func(ref Box)
        {others}"
    );
    let text = Folder::new().with("f.eir", program).ok(&format!("explain f.eir {flags}"));
    text.split("\n\n").next().unwrap().to_owned()
}

#[test]
fn survivors_are_ranked_and_followed_to_their_escapes() {
    let keep = "noinline func @keep(b: ref Box) {\nsetglobal kept, b\nreturn\n}";
    let text = survivors("call @keep(b)", keep, "");
    assert_says(&text, "(2 of 2): 1. Box at 9:15 in @make is stored at 26:1 in @keep");
    assert_says(
        &text,
        "2. Box at 4:15 in @cold is stored at 5:11 in @cold stays because it escapes",
    );
    assert_says(
        &survivors("call_indirect f(b)", "", ""),
        "is passed to an indirect call at 17:11 in @main stays because eggress does not follow",
    );
}

#[test]
fn a_survivor_that_does_not_escape_names_the_decision() {
    let reader = |prints: usize| {
        let prints = "print v\n".repeat(prints);
        format!("func @read(b: ref Box) {{\nv = getfield b, Box.value\n{prints}return\n}}")
    };
    let text = survivors("call @read(b)", &reader(1), "--skip read");
    assert_says(&text, "stays because @read is skipped");
    let text = survivors("call @read(b)", &reader(1098), "");
    assert_says(&text, "stays because @read is too large to copy, by 100 operations");
}

/// The box in `@report` is made in a loop, but only on the way to an exception.
#[test]
fn an_error_path_ranks_below_code_that_runs_once() {
    let fails = "n = call @next(n)
        failed = eq n, 77
        branch failed, error, on
      error:
        call @report(n)
        odd = lt n, 0
        branch odd, stop, raise
      stop:
        unreachable
      raise:
        throw b
      on:";
    let report = "noinline func @report(n: i64) {
      entry:
        jump head
      head:
        r = new Box(n)
        setglobal kept, r
        n = call @next(n)
        more = gt n, 0
        branch more, head, done
      done:
        return
      }
      extern func @next(i64) -> i64";
    let text = survivors(fails, report, "");
    let place = |function: &str| text.find(&format!(" in @{function}\n")).expect(&text);
    assert!(place("cold") < place("report"), "{text}");
}
