//! Series that rise at known rates, and the real servers that hold them.

use std::fmt::Write;

use sentinel_services::{Prometheus, VictoriaMetrics};

use crate::support::at;

pub const OTEL: &str = "http_server_request_duration_seconds";

pub struct Backfill {
    lines: String,
    /// The epoch second that the others count from.
    origin: i64,
    /// When the series that are added next are scraped: from, to, and how often.
    scrapes: (i64, i64, usize),
}

impl Backfill {
    /// Scraped every 15 s, for the half hour before the alert.
    pub fn new() -> Self {
        Self { lines: String::new(), origin: at(0).timestamp(), scrapes: (-1807, 0, 15) }
    }

    pub fn until_now() -> Self {
        Self { origin: chrono::Utc::now().timestamp(), ..Self::new() }
    }

    pub fn scraped(&mut self, from: i64, to: i64, every: usize) -> &mut Self {
        self.scrapes = (from, to, every);
        self
    }

    pub fn series(&mut self, name: &str, labels: &str, value: impl Fn(i64) -> f64) -> &mut Self {
        let (from, to, every) = self.scrapes;
        for second in (from..=to).step_by(every) {
            writeln!(self.lines, "{name}{{{labels}}} {} {}", value(second), self.origin + second).unwrap();
        }
        self
    }

    pub fn gauge(&mut self, name: &str, labels: &str, value: f64) -> &mut Self {
        self.series(name, labels, |_| value)
    }

    pub fn counter(&mut self, name: &str, labels: &str, rate: f64) -> &mut Self {
        self.series(name, labels, |second| rate * (second + 10_000) as f64)
    }

    /// Requests that take 0.125 s, and so fall between the bounds 0.1 s and 0.2 s.
    pub fn histogram(&mut self, name: &str, labels: &str, rate: f64) -> &mut Self {
        let second = if name.ends_with("milliseconds") { 1000.0 } else { 1.0 };
        for (bound, rate) in [(0.1, 0.0), (0.2, rate), (f64::INFINITY, rate)] {
            let bound = (bound * second).to_string().replace("inf", "+Inf");
            self.counter(&format!("{name}_bucket"), &format!(r#"{labels},le="{bound}""#), rate);
        }
        self.counter(&format!("{name}_sum"), labels, rate * 0.125 * second);
        self.counter(&format!("{name}_count"), labels, rate)
    }

    pub fn requests(&mut self, labels: &str, rate: f64) -> &mut Self {
        self.histogram(OTEL, labels, rate)
    }

    pub fn serve(&self) -> Servers {
        Servers(Prometheus::holding(&self.lines), VictoriaMetrics::holding(&self.lines))
    }
}

pub struct Servers(pub Prometheus, VictoriaMetrics);

impl Servers {
    /// A failed test's output ends with the name of the one that it failed on.
    pub fn urls(&self) -> impl Iterator<Item = &str> {
        let both = [("Prometheus", &self.0.url), ("VictoriaMetrics", &self.1.url)];
        both.into_iter().inspect(|(name, _)| println!("on {name}")).map(|(_, url)| url.as_str())
    }
}

/// `name="value"`, as the exposition format escapes it.
pub fn label(name: &str, value: &str) -> String {
    format!("{name}=\"{}\"", value.replace('\\', r"\\").replace('"', "\\\"").replace('\n', r"\n"))
}
