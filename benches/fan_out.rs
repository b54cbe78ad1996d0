//! Service Investigators where Triage asks for them, against one for every service, on the labelled corpus.

use std::{collections::BTreeMap, fs, path::Path, time::Duration};

use serde_json::Value;

use crate::{corpus, report::Row, support::*};

/// `always` is not held to the usual 8, which would make it a sample of the services.
const WAYS: [(&str, &str); 2] =
    [("triage", ""), ("always", "[investigations]\nfan_out = 'always'\ninvestigators_in_all = 1000")];

#[derive(Default)]
struct Tally {
    times: Vec<Duration>,
    calls: u64,
    investigators: usize,
    faults: usize,
    right: usize,
    high: usize,
    wrong_at_high: usize,
    false_alarms: usize,
}

impl Tally {
    fn add(&mut self, label: &Label, took: Duration, status: &Value) {
        let (first, confidence) = (&status["suspects"][0], text(&status["confidence"]));
        let (is_fault, is_right) =
            (label.r#type != "none", first["type"] == label.r#type && first["name"] == label.name);
        self.times.push(took);
        self.calls += status["audit"]["tool_calls"].as_u64().unwrap();
        self.investigators += items(&status["service_reports"]).len();
        self.faults += usize::from(is_fault);
        self.right += usize::from(is_right);
        self.high += usize::from(confidence == "high");
        self.wrong_at_high += usize::from(confidence == "high" && !is_right);
        self.false_alarms += usize::from(!is_fault && matches!(confidence, "high" | "medium"));
    }

    fn cells(&mut self) -> String {
        self.times.sort();
        let (cases, Self { right, faults, high, wrong_at_high, false_alarms, .. }) = (self.times.len(), &*self);
        let [investigators, calls] = [self.investigators as f64, self.calls as f64].map(|all| all / cases as f64);
        let (median, healthy) = (self.times[cases / 2].as_millis(), cases - faults);
        format!(
            "{investigators:.1} | {calls:.0} | {median} ms | {right} of {faults} | {wrong_at_high} of {high} | \
             {false_alarms} of {healthy}"
        )
    }
}

struct Label {
    case: String,
    r#type: String,
    name: String,
}

fn labels(set: &Path) -> Vec<Label> {
    let table = fs::read_to_string(set.join("labels.csv")).unwrap();
    let rows: Vec<Vec<_>> = table.lines().map(|row| row.split(',').collect()).collect();
    let cell = |row: &[&str], column| row[rows[0].iter().position(|it| *it == column).unwrap()].to_owned();
    let label = |row: &Vec<_>| Label { case: cell(row, "case"), r#type: cell(row, "type"), name: cell(row, "name") };
    rows[1..].iter().map(label).collect()
}

pub fn run() -> Vec<Row> {
    let configs = WAYS.map(|(_, text)| ConfigFile::of(text));
    let (mut sets, mut all) = (BTreeMap::<_, [Tally; 2]>::new(), <[Tally; 2]>::default());
    for set in corpus::sets() {
        let tallies = sets.entry(set.file_name().unwrap().display().to_string()).or_default();
        for (number, label) in labels(&set).iter().enumerate() {
            // They take turns to go first, which is to find the bundle outside the file cache.
            for way in [number % 2, 1 - number % 2] {
                let (took, status) = corpus::investigate(&set.join(&label.case), &["--config", configs[way].path()]);
                tallies[way].add(label, took, &status);
                all[way].add(label, took, &status);
            }
        }
    }
    println!(
        "| set | fan-out | investigators | tool calls | time | first suspect right | wrong at `high` | false alarms |"
    );
    println!("|---|---|---|---|---|---|---|---|");
    for (set, tallies) in sets.iter_mut().map(|(set, it)| (set.as_str(), it)).chain([("all", &mut all)]) {
        WAYS.iter().zip(tallies).for_each(|((way, _), tally)| println!("| {set} | `{way}` | {} |", tally.cells()));
    }
    let [gated, always] = all;
    let measured =
        format!("{} against {} calls; {} against {} right", gated.calls, always.calls, gated.right, always.right);
    let holds = gated.calls < always.calls && gated.right >= always.right;
    vec![Row::new("fan-out after Triage, against always", "fewer tool calls, and as often right", measured, holds)]
}
