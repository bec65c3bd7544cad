//! The newcomer's page shows what really happens.

use std::process::Command;

use crate::Folder;

fn words(text: &str) -> String {
    text.split_whitespace().map(|word| format!(" {word} ")).collect()
}

/// Whether `shown` is `printed`, with `...` for whatever it leaves out.
fn is_excerpt(shown: &str, printed: &str) -> bool {
    let printed = words(printed);
    let mut parts = shown.split("...").map(words);
    let mut rest = printed.strip_prefix(&parts.next().unwrap());
    for part in parts {
        rest = rest.and_then(|rest| Some(rest.split_once(&part)?.1));
    }
    rest.is_some_and(|rest| rest.is_empty() || shown.trim_end().ends_with("..."))
}

#[test]
fn its_commands_print_what_it_shows() {
    let has_solver = Command::new("z3").arg("-version").output().is_ok();
    let verdict = if has_solver { ": proved" } else { ": tested" };
    let (mut folder, mut commands) = (Folder::new(), 0);
    for block in include_str!("../../docs/tutorial.md").split("```").skip(1).step_by(2) {
        let (language, text) = block.split_once('\n').unwrap();
        if language != "console" {
            let name = text.lines().next().unwrap().strip_prefix("// ").unwrap();
            folder = folder.with(name, text);
            continue;
        }
        for (line, shown) in text.split("$ eggress ").filter_map(|run| run.split_once('\n')) {
            let (ended, shown) = (folder.piped(line, ""), shown.replace(": proved", verdict));
            assert!(ended.status == 0 && is_excerpt(&shown, &ended.out), "{line}:\n{}", ended.out);
            commands += 1;
        }
    }
    assert!(commands >= 7);
}
