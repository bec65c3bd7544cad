//! Draws a graph as SVG for the page, whose style sheet gives it its colours and its font.

use super::graph::{Arrow, EXTRACTED, Graph};
use super::layout::{Layout, Rect};

/// The advance of a 12-pixel monospace character, rounded up.
const CHARACTER: f64 = 7.3;
const LINE: f64 = 16.0;
const PADDING: f64 = 8.0;

/// `text` as it has to be written to stay text, in an element or in an attribute.
pub(super) fn escaped(text: &str) -> String {
    text.replace('&', "&amp;").replace('<', "&lt;").replace('>', "&gt;").replace('"', "&quot;")
}

impl Graph {
    pub(super) fn svg(&self) -> String {
        let size = |lines: &Vec<String>| -> (f64, f64) {
            let longest = lines.iter().map(|line| line.chars().count()).max().unwrap_or(0);
            (longest as f64 * CHARACTER + 2.0 * PADDING, lines.len() as f64 * LINE + PADDING)
        };
        let sizes: Vec<(f64, f64)> = self.boxes.iter().map(size).collect();
        let layout = Layout::compute(&sizes, &self.arrows);
        let Layout { width, height, .. } = layout;
        let mut svg = format!(r#"<svg role="img" width="{width:.0}" height="{height:.0}">"#);
        let routes = self.arrows.iter().zip(&layout.routes);
        svg.extend(routes.map(|(it, route)| arrow(it, route, &layout)));
        for (number, lines) in self.boxes.iter().enumerate() {
            let Rect { x, y, width, height } = layout.places[number];
            let is_extracted = self.extracted.contains(&number);
            let class = if is_extracted { r#" class="extracted""# } else { "" };
            svg += &format!(
                r#"<rect{class} x="{x:.0}" y="{y:.0}" width="{width:.0}" height="{height:.0}" rx="5"/>"#
            );
            for (at, line) in lines.iter().enumerate() {
                let (x, y) = (x + PADDING, y + (at + 1) as f64 * LINE);
                let class = match at {
                    0 => r#" class="label""#,
                    _ if is_extracted && line.starts_with(EXTRACTED) => class,
                    _ => "",
                };
                svg += &format!(r#"<text{class} x="{x:.0}" y="{y:.0}">{}</text>"#, escaped(line));
            }
        }
        svg + "</svg>"
    }
}

fn arrow(arrow: &Arrow, route: &[usize], layout: &Layout) -> String {
    let upwards = route[0] != arrow.from;
    let mut path = String::new();
    let mut label: (f64, f64) = (0.0, 0.0);
    if let &[only] = route {
        let Rect { x, y, width, height } = layout.places[only];
        label = (x + width + 4.0, y + height + 2.0);
        let (right, low, rise) = (x + width, y + height - 8.0, 16.0 - height);
        path = format!("M{right:.0} {low:.0}c36 0 36 {rise:.0} 0 {rise:.0}");
    }
    for (step, pair) in route.windows(2).enumerate() {
        let (upper, lower) = (layout.places[pair[0]], layout.places[pair[1]]);
        // Each end leans towards the other, and one that goes back keeps clear of one that came.
        let port = |on: Rect, to: Rect| {
            let lean = ((to.middle() - on.middle()) / 3.0).clamp(-on.width / 3.0, on.width / 3.0);
            on.middle() + lean + if upwards { on.width.min(120.0) / 7.0 } else { 0.0 }
        };
        let (x1, y1, x2, y2) =
            (port(upper, lower), upper.y + upper.height, port(lower, upper), lower.y);
        let (top, bend) = (y2 - 44.0, y2 - 22.0);
        let start = if step == 0 { 'M' } else { 'L' };
        path += &format!(
            "{start}{x1:.0} {y1:.0}V{top:.0}C{x1:.0} {bend:.0} {x2:.0} {bend:.0} {x2:.0} {y2:.0}"
        );
        if upwards {
            label = (x2 + 4.0, y2 - 5.0);
        } else if step == 0 {
            label = (x1 + 4.0, y1 + 12.0);
        }
    }
    let class = if upwards { "up" } else { "down" };
    let more = if arrow.is_extracted { " extracted" } else { "" };
    let (x, y) = label;
    let text = format!(r#"<text class="edge" x="{x:.0}" y="{y:.0}">{}</text>"#, arrow.label);
    format!(r#"<path class="{class}{more}" d="{path}"/>{text}"#)
}
