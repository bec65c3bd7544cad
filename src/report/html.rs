//! One page that needs no other file: a column for each pass, the rule chains, the remarks and the
//! graphs. Whatever comes from the input goes through `escaped`, and none of it into the script.

use std::cmp::Reverse;

use cranelift_entity::SecondaryMap;

use super::Explanation;
use super::graph::Graph;
use super::story::{self, Change, Index};
use super::svg::escaped;
use crate::formats::eir::{Line, Listing};
use crate::ir::check::counted;
use crate::ir::{Body, Func, Pos, Value};
use crate::pipeline::Stats;

/// Beyond these sizes a browser struggles. The page says what it left out.
const MOST_FUNCTIONS: usize = 30;
const MOST_LINES: usize = 1000;
const MOST_ARROWS: usize = 200;

fn left_out(what: &str) -> String {
    format!(r#"<p class="note">Left out: {}.</p>"#, escaped(what))
}

/// The attribute by which a click finds everything that stems from one place in the source.
fn stems_from(pos: Pos) -> String {
    if pos.is_known() { format!(r#" data-pos="{pos}""#) } else { String::new() }
}

/// A table of `rows` under `title`, if there are any.
fn table(title: &str, headings: &[&str], rows: impl ExactSizeIterator<Item = String>) -> String {
    if rows.len() == 0 {
        return String::new();
    }
    let extra = rows.len().saturating_sub(MOST_LINES);
    let note = if extra == 0 { String::new() } else { left_out(&counted(extra, "row")) };
    let head: String = headings.iter().map(|heading| format!("<th>{heading}")).collect();
    let rows: String = rows.take(MOST_LINES).collect();
    format!("<div><h3>{title}</h3><table><tr>{head}{rows}</table>{note}</div>")
}

/// A row whose cells each hold some lines.
fn row(pos: Pos, cells: &[&[String]]) -> String {
    let cell = |lines: &&[String]| format!("<td>{}", escaped(&lines.join("\n")));
    format!("<tr{}>{}", stems_from(pos), cells.iter().map(cell).collect::<String>())
}

impl Explanation<'_> {
    /// The page, under the heading `title`.
    pub fn html(&self, title: &str) -> String {
        let Stats { ops_before, ops_after, .. } = self.report.stats;
        let index = self.index();
        let mut shown: Vec<Func> = self.funcs.keys().copied().collect();
        shown.sort_by_key(|func| Reverse(self.funcs[func].events.len()));
        shown.truncate(MOST_FUNCTIONS);
        shown.sort_unstable();

        let link =
            |&func: &Func| format!(r##"<a href="#{func}">@{}</a> "##, escaped(self.name(func)));
        let mut body = format!(
            "<h1>{}</h1><p>{} became {ops_after}. Click a value or a line to follow it through the \
             passes.</p><nav>{}<a href=\"#rules\">rule counts</a></nav>",
            escaped(title),
            counted(ops_before, "operation"),
            shown.iter().map(link).collect::<String>(),
        );
        if shown.len() < self.funcs.len() {
            let others = counted(self.funcs.len() - shown.len(), "function");
            body += &left_out(&format!("{others} with fewer rewrites; --function picks one"));
        }
        body.extend(shown.iter().map(|&func| self.section(func, &index)));
        format!(
            "<!doctype html>\n<html lang=\"en\"><meta charset=\"utf-8\"><title>{}</title>\n<style>\n{}</style>\n\
             {MARKER}\n{body}\n<section id=\"rules\">{}</section>\n<script>\n{}</script></html>\n",
            escaped(title),
            include_str!("page.css"),
            self.rule_counts(),
            include_str!("page.js"),
        )
    }

    fn section(&self, func: Func, index: &Index<'_>) -> String {
        let remarks = index.remarks(self.name(func)).iter().map(|remark| {
            let causes: Vec<String> =
                remark.causes.iter().map(|it| story::cause(it, index)).collect();
            let (site, fate) = (story::site(remark, index), story::fate(remark.fate).to_owned());
            row(remark.pos, &[&[remark.pos.to_string()], &[site], &[fate], &causes])
        });
        let changes =
            self.changes(func, index).into_iter().map(|Change { pos, source, steps, now }| {
                let rules: Vec<String> = steps.iter().map(|step| step.0.to_owned()).collect();
                let terms: Vec<String> = steps.into_iter().map(|(_, deed)| deed).collect();
                row(pos, &[&[pos.to_string()], &[source.to_owned()], &rules, &terms, &now])
            });
        format!(
            "\n<section id=\"{func}\"><h2>@{} <small>{}</small></h2>\n<div class=\"passes\">{}</div>\n{}{}\n\
             <div class=\"pictures\">{}</div>{}</section>",
            escaped(self.name(func)),
            escaped(&self.sizes(func)),
            self.columns(func),
            table("Allocations", &["At", "Site", "Fate", "Why"], remarks),
            table("Rules", &["At", "Operation", "Rule", "Rewrite", "Now"], changes),
            self.graphs(func).map(|graph| figure(&graph)).collect::<String>(),
            self.about_region(func),
        )
    }

    /// How to read the e-graph of `func`, and the proofs of what was extracted from it.
    fn about_region(&self, func: Func) -> String {
        let Some((_, region)) = self.drawn_region(func) else {
            return r#"<p class="note">No region of it was saturated, so it has no e-graph to show.</p>"#
                .to_owned();
        };
        let mut html = format!(
            "<p class=\"note\">A star marks what was extracted, and prices are in brackets. \
             The function has {}; --region picks one.</p>",
            counted(self.regions(func).len(), "saturated region"),
        );
        let proofs: String = region.proofs.iter().map(ToString::to_string).collect();
        if !proofs.is_empty() {
            html += &format!("<div><h3>Proofs</h3><pre>{}</pre></div>", escaped(&proofs));
        }
        html
    }

    /// A column for the input, for each pass that changed something, and for the output.
    fn columns(&self, func: Func) -> String {
        let stages = self.funcs[&func].stages.iter();
        let stages = stages.map(|&(pass, body)| (pass.map_or("input", |pass| pass.name()), body));
        let all = stages.chain(self.output.funcs[func].body.iter().map(|it| ("output", it)));
        let mut columns: Vec<_> = all.map(|(name, body)| (name, self.column(func, body))).collect();
        columns.dedup_by(|later, earlier| later.1 == earlier.1);
        let last = columns.len().saturating_sub(1);
        let column = |(at, (name, code)): (usize, (&str, String))| {
            // With many passes, the ends are what one looks at first.
            let open = if at < 3 || at == last { " open" } else { "" };
            format!(
                "<details{open}><summary>{name}</summary><div class=\"code\">{code}</div></details>\n"
            )
        };
        columns.into_iter().enumerate().map(column).collect()
    }

    fn column(&self, func: Func, body: &Body) -> String {
        let mut places = SecondaryMap::new();
        body.insts().for_each(|inst| inst.results.iter().for_each(|&it| places[it] = inst.pos));
        // Passes renumber values, so one is known by its source name, or else by where it is from.
        let key = |value: Value, shown: &str| match (body.values[value].name, places[value]) {
            (Some(name), _) => name.to_string(),
            (None, pos) if pos.is_known() => pos.to_string(),
            _ => shown.to_owned(),
        };
        let piece = |(text, value): &(String, Option<Value>)| match *value {
            Some(value) => {
                format!(r#"<b data-value="{}">{}</b>"#, escaped(&key(value, text)), escaped(text))
            }
            None => escaped(text),
        };
        let line = |(at, line): (usize, &Line)| {
            let class = if at == 0 { r#" class="label""# } else { "" };
            let pieces: String = line.pieces.iter().map(piece).collect();
            format!("<p{class}{}>{pieces}", stems_from(line.pos))
        };
        let Listing { header, blocks } = self.printer.listing(func, body);
        let lines =
            || [(0, &header)].into_iter().chain(blocks.iter().flat_map(|it| it.iter().enumerate()));
        let code: String = lines().take(MOST_LINES).map(line).collect();
        match lines().count().saturating_sub(MOST_LINES) {
            0 => code,
            extra => code + &left_out(&counted(extra, "line")),
        }
    }

    fn rule_counts(&self) -> String {
        let Stats { rules: counts, over_budget, .. } = &self.report.stats;
        let mut fired: Vec<_> =
            self.rules.iter().filter_map(|it| Some((*counts.get(it.name())?, it))).collect();
        fired.sort_by_key(|&(times, rule)| (Reverse(times), rule.name()));
        let idle = counted(self.rules.len() - fired.len(), "other rule");
        let rows = fired.iter().map(|(times, rule)| {
            let stopped = over_budget.iter().any(|name| name == rule.name());
            let times = format!("{times}{}", if stopped { ", then out of budget" } else { "" });
            row(Pos::default(), &[&[rule.name().to_owned()], &[times], &[rule.text().to_owned()]])
        });
        let counts = table("Rule counts", &["Rule", "Fired", "Text"], rows);
        format!(r#"{counts}<p class="note">{idle} changed nothing.</p>"#)
    }
}

fn figure(graph: &Graph) -> String {
    let too_large =
        format!("a graph with {}; --dot writes it", counted(graph.arrows.len(), "edge"));
    let fits = graph.arrows.len().max(graph.boxes.len()) <= MOST_ARROWS;
    let picture = if fits { graph.svg() } else { left_out(&too_large) };
    format!("<figure><figcaption>{}</figcaption>{picture}</figure>", escaped(&graph.title))
}

/// The arrowhead that all pictures share.
const MARKER: &str = r#"<svg width="0" height="0" style="position:absolute"><marker id="head" viewBox="0 0 8 8" refX="8" refY="4" markerWidth="7" markerHeight="7" orient="auto-start-reverse"><polygon points="0,0 8,4 0,8"/></marker></svg>"#;
