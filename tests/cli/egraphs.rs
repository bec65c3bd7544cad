//! The e-graphs that `eggress explain` writes and draws.

use std::process::Command;

use egraph_serialize::EGraph;

use crate::Folder;
use crate::explain::{HOSTILE, SUMS, in_browser};

fn folder() -> Folder {
    Folder::new().with("sums.eir", SUMS)
}

/// The operators of the nodes that `graph` has as extracted, but for the leaves.
fn extracted(graph: &EGraph) -> Vec<&str> {
    let marks = graph.class_data.values().filter_map(|data| data.extra.get("extracted"));
    let nodes = marks
        .flat_map(|it| it.split(", "))
        .map(|it| &graph.nodes[&egraph_serialize::NodeId::from(it)]);
    let mut ops: Vec<&str> = nodes.filter(|it| !it.is_leaf()).map(|it| it.op.as_str()).collect();
    ops.sort_unstable();
    ops
}

/// The same, from the lines of a picture.
fn starred<'a>(lines: impl Iterator<Item = &'a str>) -> Vec<&'a str> {
    let nodes = lines.filter_map(|line| line.strip_prefix("* ")?.split("  [").next());
    let mut ops: Vec<&str> = nodes.filter_map(|node| Some(node.split_once(' ')?.0)).collect();
    ops.sort_unstable();
    ops
}

fn texts(svg: &str) -> impl Iterator<Item = &str> {
    svg.split("</text>").filter_map(|piece| Some(piece.rsplit_once('>')?.1))
}

#[test]
fn the_file_the_page_and_dot_have_the_same_region() {
    let folder = folder();
    let count = folder.ok("explain sums.eir --regions").lines().count();
    let mut all = Vec::new();
    for flag in (1..=count).map(|number| format!("--region {number}")).chain([String::new()]) {
        let files = "--egraph g.json --html g.html --dot g.dot";
        assert_eq!(folder.ok(&format!("explain sums.eir --function main {files} {flag}")), "");
        let graph = EGraph::from_json_file(folder.path("g.json")).unwrap();
        assert_eq!(starred(folder.read("g.dot").split("\\l")), extracted(&graph));
        assert_eq!(starred(texts(&folder.read("g.html"))), extracted(&graph));
        all.push(graph);
    }
    assert!(count > 1 && all[0] != all[1] && all[0] == all[count]);
    let has = |op: &str| all[0].nodes.values().any(|node| node.op == op);
    assert!(has("getfield") && has("setfield") && !all[0].root_eclasses.is_empty());
    assert!(!extracted(&all[0]).contains(&"getfield") && extracted(&all[0]).contains(&"setfield"));
    let on_threads =
        |n: u32| folder.ok(&format!("explain sums.eir --function main --egraph - -j{n}"));
    assert_eq!(on_threads(1), on_threads(2));
}

#[test]
fn a_region_that_is_not_there_is_an_error() {
    let folder = folder();
    folder.fails("explain sums.eir --egraph g.json", 2, "--function");
    folder.fails("explain sums.eir --function main --region 0", 2, "--region");
    folder.fails("explain sums.eir --function main --region 99 --dot g.dot", 2, "has no region 99");
    folder.fails("explain sums.eir --function main -O1 --egraph g.json", 1, "no region of `@main`");
    folder.fails("explain sums.eir --function main --egraph sums.eir", 2, "named twice");
    folder.fails("explain sums.eir --function main --egraph g.json --dot g.json", 2, "named twice");
    assert!(!folder.path("g.json").exists() && !folder.path("g.dot").exists());
    assert_eq!(folder.ok("explain sums.eir -O1 --regions"), "no region was saturated\n");
}

#[test]
#[ignore = "needs Graphviz"]
fn graphviz_renders_the_graphs_with_the_extraction() {
    let folder = folder().with("odd.eir", HOSTILE);
    let render = |line: &str| {
        folder.ok(&format!("explain {line} --dot g.dot"));
        let ended = Command::new("dot").arg("-Tsvg").arg(folder.path("g.dot")).output().unwrap();
        assert_eq!(String::from_utf8_lossy(&ended.stderr), "");
        assert!(ended.status.success());
        String::from_utf8(ended.stdout).unwrap().replace("&#160;", " ")
    };
    let svg = render("sums.eir --function main --egraph g.json");
    let graph = EGraph::from_json_file(folder.path("g.json")).unwrap();
    assert_eq!(starred(texts(&svg)), extracted(&graph));
    assert!(svg.contains("Control flow of @main") && svg.contains(r#"stroke="royalblue""#));
    let svg = render("odd.eir");
    assert!(texts(&svg).any(|it| it == "* &lt;i&gt;&quot;p  [0]"), "{svg}");
}

#[test]
#[ignore = "needs Chromium"]
fn the_page_sets_the_extraction_apart_and_its_text_fits_the_boxes() {
    let look = r#"<script>
        const picture = [...document.querySelectorAll("figure svg")].pop();
        const colours = marked => new Set([...picture.querySelectorAll("text")]
            .filter(it => it.textContent.startsWith("* ") == marked).map(it => getComputedStyle(it).fill));
        const [starred, others] = [colours(true), colours(false)];
        const apart = starred.size == 1 && !others.has([...starred][0]);
        let box, fits = true;
        for (const part of picture.querySelectorAll("rect, text:not(.edge)")) {
            const { right } = part.getBoundingClientRect();
            if (part.tagName == "rect") box = right; else fits &&= right <= box;
        }
        document.title = `apart ${apart}, fits ${fits}`;
    </script>"#;
    let shown = in_browser(&(folder().ok("explain sums.eir --html -") + look));
    assert!(shown.contains("<title>apart true, fits true</title>"), "{shown}");
}
