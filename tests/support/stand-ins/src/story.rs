//! A scenario's files, moved in time so that its alert fires when a test wants it to.

use std::{
    collections::HashMap,
    fs,
    path::PathBuf,
    sync::{Arc, Mutex, OnceLock},
};

use chrono::{DateTime, SecondsFormat, SubsecRound, TimeDelta, Utc};
use serde_json::Value;

#[derive(Clone)]
pub struct Story {
    folder: PathBuf,
    shift: TimeDelta,
    recovered_at: Arc<OnceLock<DateTime<Utc>>>,
    recovered_alone: Arc<Mutex<HashMap<String, DateTime<Utc>>>>,
}

impl Story {
    /// The built-in scenario of that name, whose alert has just fired.
    pub fn built_in(name: &str) -> Self {
        Self::in_folder(format!("{}/../../../scenarios/{name}", env!("CARGO_MANIFEST_DIR")))
    }

    pub fn in_folder(folder: impl Into<PathBuf>) -> Self {
        let story = Self {
            folder: folder.into(),
            shift: TimeDelta::zero(),
            recovered_at: Arc::default(),
            recovered_alone: Arc::default(),
        };
        Self { shift: Utc::now().trunc_subsecs(0) - story.alert_at(), ..story }
    }

    pub fn alert_at(&self) -> DateTime<Utc> {
        self.json("incident.json")["at"].as_str().unwrap().parse().unwrap()
    }

    /// From now on, telemetry is that of `after/`.
    pub fn recover(&self) {
        self.recovered_at.get_or_init(Utc::now);
    }

    pub fn recovered_at(&self) -> Option<DateTime<Utc>> {
        self.recovered_at.get().copied()
    }

    /// As [`Self::recover`], for one service.
    pub fn recover_alone(&self, service: &str) {
        self.recovered_alone.lock().unwrap().entry(service.to_owned()).or_insert_with(Utc::now);
    }

    /// When the service recovered, alone or with the rest.
    pub fn recovery_of(&self, service: &str) -> Option<DateTime<Utc>> {
        self.recovered_alone.lock().unwrap().get(service).copied().or(self.recovered_at())
    }

    /// Null if there is no such file.
    pub fn json(&self, file: &str) -> Value {
        self.read(file).map_or(Value::Null, |text| self.moved(serde_json::from_str(&text).unwrap()))
    }

    /// The rows of a `.jsonl` file, or those of a `.csv` file as objects of strings.
    pub fn rows(&self, file: &str) -> Vec<Value> {
        let text = self.read(file).unwrap_or_default();
        let mut lines = text.lines();
        if file.ends_with(".jsonl") {
            return lines.map(|line| self.moved(serde_json::from_str(line).unwrap())).collect();
        }
        let names = cells(lines.next().unwrap_or_default());
        lines.map(|line| self.moved(names.iter().cloned().zip(cells(line)).collect())).collect()
    }

    fn read(&self, file: &str) -> Option<String> {
        fs::read_to_string(self.folder.join(file)).ok()
    }

    fn moved(&self, value: Value) -> Value {
        match value {
            Value::String(text) => match DateTime::parse_from_rfc3339(&text) {
                Ok(time) => (time + self.shift).to_rfc3339_opts(SecondsFormat::AutoSi, true).into(),
                Err(_) => text.into(),
            },
            Value::Array(items) => items.into_iter().map(|item| self.moved(item)).collect(),
            Value::Object(fields) => fields.into_iter().map(|(name, field)| (name, self.moved(field))).collect(),
            other => other,
        }
    }
}

fn cells(line: &str) -> Vec<String> {
    let (mut cells, mut is_quoted, mut last) = (vec![String::new()], false, ' ');
    for c in line.chars() {
        is_quoted ^= c == '"';
        match c {
            ',' if !is_quoted => cells.push(String::new()),
            '"' if !(is_quoted && last == '"') => {}
            _ => cells.last_mut().unwrap().push(c),
        }
        last = c;
    }
    cells
}
