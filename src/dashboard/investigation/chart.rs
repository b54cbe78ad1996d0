//! One signal over time, as SVG. Positions across are percentages, so it fits any width and its text keeps its size.

use std::fmt::Write;

use maud::{Markup, html};
use sentinel_domain::{Figure, Time, Window, curve::Curve, finding::MetricAnomaly, time::clock};

const PLOT_HEIGHT: usize = 90;
const LINE_HEIGHT: usize = 14;
/// The side of the square in which the line is drawn before it is stretched.
const UNITS: f64 = 1000.0;

#[derive(Clone, Copy)]
pub enum Moment {
    Change,
    Onset,
    Mitigation,
}

#[derive(Clone)]
pub struct Mark {
    moment: Moment,
    name: String,
    pub at: Time,
}

impl Mark {
    pub fn new(moment: Moment, name: impl Into<String>, at: Time) -> Self {
        Self { moment, name: name.into(), at }
    }
}

pub fn chart(curve: &Curve, axis: Window, mut marks: Vec<Mark>, anomaly: Option<&MetricAnomaly>) -> Markup {
    let values = || curve.values.iter().flatten().map(|it| it.get());
    let (low, high) = (values().fold(0.0, f64::min), values().fold(0.0, f64::max));
    let across =
        |at: Time| ((at - axis.start).as_seconds_f64() / axis.length().as_seconds_f64().max(1.0)).clamp(0.0, 1.0);
    let down = |value: Figure| 1.0 - (value.get() - low) / (high - low).max(f64::MIN_POSITIVE);
    let points = || curve.points().map(|(at, value)| Some((across(at), down(value?))));
    let show = |value: f64| curve.metric.show(value.into());
    let time = |at: Time| at.format(if axis.length().num_hours() < 24 { "%H:%M" } else { "%d %b %H:%M" }).to_string();

    // Each name has a line of its own. Those that run leftwards pass over the earlier marks, which start lower.
    marks.sort_by_key(|mark| std::cmp::Reverse(mark.at));
    let top = (marks.len() + 1) * LINE_HEIGHT;
    let bottom = top + PLOT_HEIGHT;
    let described = marks.iter().rev().map(|mark| format!("; {} at {}", mark.name, clock(mark.at)));
    let gist = anomaly.map_or_else(|| format!("{} {}", curve.service, curve.metric), ToString::to_string);
    html! {
        figure.chart {
            figcaption {
                strong { (curve.service) } " " (curve.metric)
                div.quiet {
                    @if let Some(it) = anomaly { (show(it.usual.get())) " → " (show(it.during.get())) }
                    @if let Some(instance) = &curve.instance { " on " (instance) }
                }
            }
            svg width="100%" height=(bottom + 18) role="img" aria-label={ (gist) (described.collect::<String>()) } {
                @for y in [top, bottom] { line.grid x1="0" x2="100%" y1=(y) y2=(y) {} }
                svg y=(top) width="100%" height=(PLOT_HEIGHT) viewBox={ "0 0 " (UNITS) " " (UNITS) }
                    preserveAspectRatio="none" {
                    @if curve.values.contains(&None) {
                        path.curve.gaps d=(outline(points().filter(Option::is_some))) {}
                    }
                    path.curve d=(outline(points())) {}
                }
                @for (row, mark) in marks.iter().enumerate() {
                    @let (x, y) = (format!("{:.1}%", across(mark.at) * 100.0), row * LINE_HEIGHT);
                    @let class = match mark.moment {
                        Moment::Change => "change",
                        Moment::Onset => "onset",
                        Moment::Mitigation => "mitigation",
                    };
                    g class=(class) {
                        @if axis.contains(mark.at) { line x1=(x) x2=(x) y1=(y + 2) y2=(bottom) {} }
                        @let is_leftwards = across(mark.at) > 0.45;
                        text x=(x) y=(y + 11) dx=(if is_leftwards { -4 } else { 4 })
                            text-anchor=(if is_leftwards { "end" } else { "start" }) {
                            @if mark.at < axis.start {
                                "← " (mark.name) " " (mark.at.format("%d %b %H:%M"))
                            } @else {
                                (mark.name) " " (time(mark.at))
                            }
                        }
                    }
                }
                text y=(top - 4) { (show(high)) }
                text y=(bottom - 4) { @if low < 0.0 { (show(low)) } }
                text y=(bottom + 14) { (time(axis.start)) }
                text x="100%" y=(bottom + 14) text-anchor="end" { (time(axis.end)) " UTC" }
            }
        }
    }
}

/// Points are shares of the width and the height. The line breaks at a missing one, and a lone one is a dot.
fn outline(points: impl Iterator<Item = Option<(f64, f64)>>) -> String {
    let (mut path, mut is_drawing) = (String::new(), false);
    for point in points {
        if let Some((x, y)) = point {
            let (x, y) = (x * UNITS, y * UNITS);
            let _ = if is_drawing { write!(path, "L{x:.0} {y:.0}") } else { write!(path, "M{x:.0} {y:.0}h0") };
        }
        is_drawing = point.is_some();
    }
    path
}

#[cfg(test)]
mod tests {
    #[test]
    fn the_line_does_not_bridge_missing_samples() {
        let points = [Some((0.0, 1.0)), Some((0.25, 0.5)), None, Some((1.0, 0.0))];
        assert_eq!(super::outline(points.into_iter()), "M0 1000h0L250 500M1000 0h0");
    }
}
