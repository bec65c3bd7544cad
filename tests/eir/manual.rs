//! The manual stays true: its programs are valid, its links lead somewhere, and the code has the
//! layers that it describes.

use std::fs;
use std::path::{Path, PathBuf};

use eggress::Optimizer;
use eggress::formats::eir;

fn root() -> &'static Path {
    Path::new(env!("CARGO_MANIFEST_DIR"))
}

fn files_in(path: PathBuf) -> Vec<PathBuf> {
    match fs::read_dir(&path) {
        Ok(entries) => entries.flat_map(|entry| files_in(entry.unwrap().path())).collect(),
        Err(_) => vec![path],
    }
}

fn pages() -> impl Iterator<Item = (PathBuf, String)> {
    let all = files_in(root().join("docs")).into_iter().chain([root().join("README.md")]);
    let pages = all.filter(|path| path.extension().is_some_and(|it| it == "md"));
    pages.map(|path| (path.clone(), fs::read_to_string(path).unwrap()))
}

#[test]
fn every_program_can_be_optimized() {
    let mut programs = 0;
    for (path, text) in pages() {
        for rest in text.split("```eir").skip(1) {
            let parsed = eir::parse(rest.split("```").next().unwrap());
            let mut module = parsed.unwrap_or_else(|faults| panic!("{path:?}: {faults}"));
            Optimizer::new().verify_each(true).optimize(&mut module).unwrap();
            programs += 1;
        }
    }
    assert!(programs >= 7, "{programs}");
}

#[test]
fn every_link_leads_to_a_file_and_a_heading() {
    let slug = |heading: &str| {
        let words = heading.trim_start_matches('#').trim().to_lowercase().replace(' ', "-");
        words.replace(|c: char| !c.is_alphanumeric() && c != '-' && c != '_', "")
    };
    for (path, text) in pages() {
        let links = text.split("](").skip(1).map(|rest| rest.split(')').next().unwrap());
        for link in links.filter(|link| !link.starts_with("http")) {
            let (file, anchor) = link.split_once('#').unwrap_or((link, ""));
            let target = if file.is_empty() { path.clone() } else { path.with_file_name(file) };
            assert!(target.exists(), "{path:?}: {link}");
            let has_heading = |page: String| {
                page.lines().any(|line| line.starts_with('#') && slug(line) == anchor)
            };
            let found = anchor.is_empty() || has_heading(fs::read_to_string(target).unwrap());
            assert!(found, "{path:?}: {link}");
        }
    }
}

#[test]
fn each_layer_imports_only_those_below_it() {
    let page = include_str!("../../docs/architecture.md");
    let rows = page.lines().skip_while(|line| !line.starts_with("| `src/`")).skip(2);
    let layers: Vec<Vec<&str>> = rows
        .map_while(|row| row.split('|').nth(1))
        .map(|cell| cell.split('`').skip(1).step_by(2).collect())
        .collect();
    let name = |entry: &str| entry.trim_end_matches('/').trim_end_matches(".rs").to_owned();
    let height = |of: &str| layers.iter().position(|row| row.iter().any(|it| name(it) == of));
    for path in files_in(root().join("src")) {
        let top = path.strip_prefix(root().join("src")).unwrap().iter().next().unwrap();
        let own = name(top.to_str().unwrap());
        if own == "lib" {
            continue;
        }
        let own_height = height(&own).unwrap_or_else(|| panic!("`{own}` is in no layer"));
        let text = fs::read_to_string(&path).unwrap();
        let code = text.split("#[cfg(test)]").next().unwrap();
        for used in code.lines().filter_map(|line| line.strip_prefix("use crate::")) {
            let used = used.split([':', ';']).next().unwrap();
            let is_below = used == own || height(used).is_none_or(|it| it > own_height);
            assert!(is_below, "{path:?} imports `{used}`");
        }
    }
}
