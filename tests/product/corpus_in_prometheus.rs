//! The corpus's incidents that have metrics, backfilled into a real Prometheus and investigated as live ones.
//!
//! Each is set against a copy of its bundle that has only what Prometheus and the command line can carry: the metrics,
//! the dependencies, and the alert's time, service and namespace. Logs, spans, Kubernetes objects and the alert's
//! signal are left out.

use std::{
    collections::BTreeMap,
    fmt::Write,
    fs::{self, File},
    io::read_to_string,
    path::{Path, PathBuf},
    thread,
};

use chrono::{DateTime, Utc};
use flate2::read::GzDecoder;
use sentinel_services::Prometheus;
use serde_json::{Value, json};

use crate::{corpus::corpus, support::*};

const METRICS: &str = "metrics.csv.gz";
const TOPOLOGY: &str = "topology.csv.gz";

struct Case {
    folder: PathBuf,
    id: String,
    incident: Value,
    /// By metric, service and instance: seconds from the alert, and values.
    series: BTreeMap<[String; 3], BTreeMap<i64, String>>,
}

/// Without the header. The corpus quotes no cell.
fn rows<const N: usize>(file: &Path) -> Vec<[String; N]> {
    let text = File::open(file).map(|file| read_to_string(GzDecoder::new(file)).unwrap()).unwrap_or_default();
    text.lines()
        .skip(1)
        .map(|line| line.split(',').map(str::to_owned).collect::<Vec<_>>().try_into().unwrap())
        .collect()
}

fn epoch(time: &str) -> i64 {
    DateTime::parse_from_rfc3339(time).unwrap().timestamp()
}

impl Case {
    fn read(folder: PathBuf) -> Self {
        let incident: Value = serde_json::from_slice(&fs::read(folder.join("incident.json")).unwrap()).unwrap();
        let (at, mut series) = (epoch(text(&incident["at"])), BTreeMap::<_, BTreeMap<_, _>>::new());
        for [time, service, instance, metric, value] in rows(&folder.join(METRICS)) {
            series.entry([metric, service, instance]).or_default().insert(epoch(&time) - at, value);
        }
        Self { id: folder.file_name().unwrap().to_str().unwrap().to_owned(), folder, incident, series }
    }

    /// Moved in time so that the alert is `at`, since `--at` reaches back only so far.
    fn samples(&self, at: i64) -> String {
        let (id, mut lines) = (&self.id, String::new());
        for ([metric, service, pod], samples) in &self.series {
            let series = format!(r#"{metric}{{case="{id}",service="{service}",pod="{pod}"}}"#);
            samples.iter().for_each(|(second, value)| writeln!(lines, "{series} {value} {}", at + second).unwrap());
        }
        for [caller, callee] in rows(&self.folder.join(TOPOLOGY)) {
            let labels = format!(r#"case="{id}",client="{caller}",server="{callee}""#);
            writeln!(lines, "traces_service_graph_request_total{{{labels}}} 1 {at}").unwrap();
        }
        lines
    }

    /// A backfill has no staleness markers, so a bare selector would repeat each sample for five minutes.
    fn configuration(&self, url: &str, step: u32) -> ConfigFile {
        let (id, range) = (&self.id, step * 1000 - 1);
        let query = |metric| format!(r#"'last_over_time({metric}{{case="{id}",service=~$service}}[{range}ms])'"#);
        let queries: BTreeMap<_, _> = self.series.keys().map(|[metric, ..]| (metric, query(metric))).collect();
        let queries: String = queries.iter().map(|(metric, query)| format!("{metric} = {query}\n")).collect();
        let table = format!("url = '{url}'\nlabels = {{ case = '{id}' }}\nstep_seconds = {step}");
        ConfigFile::of(&format!("[prometheus]\n{table}\n[prometheus.queries]\n{queries}"))
    }

    fn live(&self, url: &str, step: u32, at: i64) -> Value {
        let subject = match self.incident["service"].as_str() {
            Some(service) => ["--service", service],
            None => ["--namespace", self.incident["namespace"].as_str().unwrap_or("default")],
        };
        let (configuration, at) = (self.configuration(url, step), at.to_string());
        let arguments = ["investigate", "--at", &at, "--config", configuration.path(), "--json"];
        let status = finish(sentinel().args(arguments).args(subject)).json();
        assert_eq!(status["alert"]["service"], self.incident["service"], "{}", self.id);
        status
    }

    fn bundled(&self) -> Value {
        let (copy, mut incident) = (tempfile::tempdir().unwrap(), self.incident.clone());
        incident.as_object_mut().unwrap().remove("signal");
        fs::write(copy.path().join("incident.json"), incident.to_string()).unwrap();
        for file in [METRICS, TOPOLOGY].into_iter().filter(|file| self.folder.join(file).exists()) {
            fs::copy(self.folder.join(file), copy.path().join(file)).unwrap();
        }
        run(&["investigate", copy.path().to_str().unwrap(), "--json"]).json()
    }
}

fn top_suspect(status: &Value) -> Option<Value> {
    items(&status["suspects"]).first().map(|it| json!([it["type"], it["name"], it["kind"]]))
}

/// A range query moves each sample to the next step, so `step` is well under the minute or more between the samples of
/// Nezha and PetShop. PetShop's must also hold over a window of a day.
fn assert_same_top_suspects(set: &str, step: u32) {
    let folders = fs::read_dir(corpus().join(set)).unwrap().map(|entry| entry.unwrap().path());
    let cases: Vec<_> = folders.filter(|folder| folder.join(METRICS).exists()).map(Case::read).collect();
    // Dependencies are read for the present hour.
    let at = Utc::now().timestamp() - 20 * 60;
    let prometheus = Prometheus::holding(&cases.iter().map(|case| case.samples(at)).collect::<String>());

    let (mut named, mut differences) = (0, Vec::new());
    for case in &cases {
        let (bundled, live) = thread::scope(|scope| {
            let (bundled, live) = (scope.spawn(|| case.bundled()), case.live(&prometheus.url, step, at));
            (top_suspect(&bundled.join().unwrap()), top_suspect(&live))
        });
        named += usize::from(bundled.is_some());
        if live != bundled {
            differences.push(format!(
                "{}: {} from Prometheus, {} from the bundle",
                case.id,
                json!(live),
                json!(bundled)
            ));
        }
    }
    println!(
        "{set}: {} of {} are the same; {named} bundles name a suspect",
        cases.len() - differences.len(),
        cases.len()
    );
    assert!(named > 0 && differences.is_empty(), "{}", differences.join("\n"));
}

#[test]
#[ignore = "needs a real Prometheus, and the labelled corpus"]
fn the_kubernetes_incidents_have_the_top_suspects_of_their_bundles() {
    assert_same_top_suspects("kubernetes", 5);
}

#[test]
#[ignore = "needs a real Prometheus, and the labelled corpus"]
fn the_nezha_incidents_have_the_top_suspects_of_their_bundles() {
    assert_same_top_suspects("nezha", 5);
}

#[test]
#[ignore = "needs a real Prometheus, and the labelled corpus"]
fn the_petshop_incidents_have_the_top_suspects_of_their_bundles() {
    assert_same_top_suspects("petshop", 30);
}
