//! Time against size, on logarithmic axes, with a panel for each shape.

use std::path::Path;

use plotters::prelude::*;

use crate::support::shapes::ProgramShape;
use crate::support::{SIZES, pipelines};
use crate::{LARGEST, Outcome, Timings};

/// From Okabe and Ito's palette, which stays distinct under colour blindness.
const COLOURS: [RGBColor; 3] =
    [RGBColor(230, 159, 0), RGBColor(0, 114, 178), RGBColor(0, 158, 115)];

pub fn draw(path: &Path, shapes: &[Timings; 3]) -> Outcome<()> {
    let page = SVGBackend::new(path, (990, 340)).into_drawing_area();
    page.fill(&WHITE)?;
    let all = || shapes.iter().flatten().flatten().map(|seconds| seconds * 1e3);
    let (least, most) = (all().fold(f64::INFINITY, f64::min), all().fold(0.0, f64::max));
    for ((panel, shape), timings) in
        page.split_evenly((1, 3)).iter().zip(ProgramShape::MAIN).zip(shapes)
    {
        let sizes = (SIZES[0] as f64 / 1.5..LARGEST as f64 * 1.5).log_scale();
        let mut chart = ChartBuilder::on(panel)
            .caption(shape.name(), ("sans-serif", 18))
            .margin(12)
            .x_label_area_size(40)
            .y_label_area_size(55)
            .build_cartesian_2d(sizes, (least / 1.5..most * 1.5).log_scale())?;
        chart
            .configure_mesh()
            .x_desc("operations")
            .y_desc("milliseconds")
            .x_label_formatter(&|size| format!("{size}"))
            .y_label_formatter(&|time| format!("{time}"))
            .label_style(("sans-serif", 14))
            .max_light_lines(0)
            .draw()?;
        for (at, (name, _)) in pipelines().into_iter().enumerate() {
            let style = COLOURS[at].filled().stroke_width(2);
            let points = SIZES.iter().zip(timings).map(|(&size, row)| (size as f64, row[at] * 1e3));
            chart
                .draw_series(LineSeries::new(points, style).point_size(3))?
                .label(name)
                .legend(move |(x, y)| PathElement::new([(x, y), (x + 18, y)], style));
        }
        let mut legend = chart.configure_series_labels();
        legend.position(SeriesLabelPosition::UpperLeft).label_font(("sans-serif", 14)).draw()?;
    }
    Ok(page.present()?)
}
