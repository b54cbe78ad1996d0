//! OpenTelemetry's histogram of request durations, in Prometheus's text format.

use std::{collections::BTreeMap, fmt::Write, sync::Mutex, time::Duration};

const NAME: &str = "http_server_request_duration_seconds";
const BOUNDS: [f64; 14] = [0.005, 0.01, 0.025, 0.05, 0.075, 0.1, 0.25, 0.5, 0.75, 1.0, 2.5, 5.0, 7.5, 10.0];

#[derive(Default)]
struct Histogram {
    within: [u64; BOUNDS.len()],
    count: u64,
    sum: f64,
}

/// By status. A status has no series until it has been answered, as with the real SDKs.
#[derive(Default)]
pub struct Requests(Mutex<BTreeMap<u16, Histogram>>);

impl Requests {
    pub fn record(&self, status: u16, took: Duration) {
        let (mut by_status, seconds) = (self.0.lock().unwrap(), took.as_secs_f64());
        let histogram = by_status.entry(status).or_default();
        for (within, bound) in histogram.within.iter_mut().zip(BOUNDS) {
            *within += u64::from(seconds <= bound);
        }
        histogram.count += 1;
        histogram.sum += seconds;
    }

    pub fn expose(&self, pod: &str, route: &str) -> String {
        let mut page = format!("# TYPE {NAME} histogram\n");
        for (status, Histogram { within, count, sum }) in self.0.lock().unwrap().iter() {
            let labels = format!(
                r#"pod="{pod}",http_request_method="GET",http_route="{route}",http_response_status_code="{status}""#
            );
            for (within, bound) in within.iter().zip(BOUNDS) {
                writeln!(page, r#"{NAME}_bucket{{{labels},le="{bound}"}} {within}"#).unwrap();
            }
            writeln!(page, r#"{NAME}_bucket{{{labels},le="+Inf"}} {count}"#).unwrap();
            writeln!(page, "{NAME}_sum{{{labels}}} {sum}\n{NAME}_count{{{labels}}} {count}").unwrap();
        }
        page
    }
}
