//! Bundles in memory, a gate that records what passes it, and short ways to ask questions.

use std::{
    collections::BTreeMap,
    io::{self, Read, Write},
    sync::{Arc, Mutex},
};

use async_trait::async_trait;
use chrono::TimeDelta;
use flate2::{Compression, write::GzEncoder};
use sentinel_domain::{
    Failure, Time, Window,
    evidence::Source,
    observation::{Change, LogLine, Reading, Series, Span},
};
use sentinel_providers::{
    bundle::{Bundle, BundleError, Folder},
    gate::{Access, Gate, Reply, Request},
    replay::{self, Journal, MemoryJournal},
    source::{Freshness, Metrics, Question, Sources},
};

pub const METRICS_HEADER: &str = "time,service,instance,metric,value\n";
pub const SPANS_HEADER: &str = "trace_id,span_id,parent_id,service,instance,operation,start,duration_us,error\n";

/// A bundle's files. It starts with an `incident.json`.
#[derive(Clone)]
pub struct Files(pub BTreeMap<String, Vec<u8>>);

impl Files {
    pub fn new() -> Self {
        Self(BTreeMap::new()).with("incident.json", r#"{"title": "Slow", "at": "2026-03-14T14:00:00Z"}"#)
    }

    pub fn with(mut self, file: &str, contents: impl AsRef<[u8]>) -> Self {
        self.0.insert(file.to_owned(), contents.as_ref().to_vec());
        self
    }

    pub fn load(&self) -> Result<Bundle, BundleError> {
        Bundle::load(self)
    }

    pub fn replay(&self) -> Replayed {
        self.replay_on(Arc::new(MemoryJournal::default()))
    }

    pub fn replay_on(&self, journal: Arc<dyn Journal>) -> Replayed {
        Replayed::new(self.load().unwrap(), journal)
    }
}

pub fn one(file: &str, contents: impl AsRef<[u8]>) -> Files {
    Files::new().with(file, contents)
}

impl Folder for Files {
    fn describe(&self, file: &str) -> String {
        file.to_owned()
    }

    fn open(&self, file: &str) -> io::Result<Option<Box<dyn Read + '_>>> {
        Ok(self.0.get(file).map(|bytes| Box::new(bytes.as_slice()) as _))
    }

    fn list(&self, folder: &str) -> io::Result<Vec<String>> {
        let names = self.0.keys().filter_map(|file| file.strip_prefix(folder));
        Ok(names.filter(|name| !name.contains('/')).map(str::to_owned).collect())
    }
}

pub fn gzip(bytes: impl AsRef<[u8]>) -> Vec<u8> {
    let mut encoder = GzEncoder::new(Vec::new(), Compression::fast());
    encoder.write_all(bytes.as_ref()).unwrap();
    encoder.finish().unwrap()
}

/// Seconds from the alert.
pub fn at(seconds: i64) -> Time {
    "2026-03-14T14:00:00Z".parse::<Time>().unwrap() + TimeDelta::seconds(seconds)
}

pub fn stamp(seconds: i64) -> String {
    at(seconds).to_rfc3339()
}

pub fn window(from: i64, to: i64) -> Window {
    Window::new(at(from), at(to))
}

pub fn about(service: &str, from: i64, to: i64) -> Question {
    Question { service: Some(service.into()), window: window(from, to) }
}

pub fn all(from: i64, to: i64) -> Question {
    Question { service: None, window: window(from, to) }
}

pub fn everything() -> Question {
    Question { service: None, window: Window::new(Time::MIN_UTC, Time::MAX_UTC) }
}

type Passed = Arc<Mutex<Vec<(Source, Access)>>>;

struct RecordingGate {
    source: Source,
    passed: Passed,
    attempts: Arc<Mutex<usize>>,
}

#[async_trait]
impl Gate for RecordingGate {
    async fn run(&self, request: Request) -> Result<Reply, Failure> {
        self.passed.lock().unwrap().push((self.source, request.access));
        let attempts = *self.attempts.lock().unwrap();
        for _ in 1..attempts {
            if let Ok(reply) = (request.attempt)().await {
                return Ok(reply);
            }
        }
        (request.attempt)().await
    }
}

pub struct Replayed {
    pub sources: Sources,
    pub passed: Passed,
    /// How many attempts the gates make at a request.
    pub attempts: Arc<Mutex<usize>>,
}

impl Replayed {
    pub fn new(bundle: Bundle, journal: Arc<dyn Journal>) -> Self {
        let (passed, attempts) = (Passed::default(), Arc::new(Mutex::new(1)));
        let gate = |source| Arc::new(RecordingGate { source, passed: passed.clone(), attempts: attempts.clone() }) as _;
        Self { sources: replay::sources(Arc::new(bundle), journal, &gate), passed, attempts }
    }

    pub async fn try_series(&self, question: &Question) -> Result<Reading<Series>, Failure> {
        self.sources.metrics.as_ref().unwrap().series(question, &Metrics::All, Freshness::Shared).await
    }

    pub async fn series(&self, question: &Question) -> Reading<Series> {
        self.try_series(question).await.unwrap()
    }

    /// Every sample as seconds from the alert and a value.
    pub async fn samples(&self, question: &Question) -> Vec<(i64, f64)> {
        let series = self.series(question).await;
        let samples = series.iter().flat_map(|series| &series.samples);
        samples.map(|sample| ((sample.time - at(0)).num_seconds(), sample.value)).collect()
    }

    pub async fn lines(&self, question: &Question) -> Reading<LogLine> {
        self.sources.logs.as_ref().unwrap().lines(question).await.unwrap()
    }

    pub async fn messages(&self, question: &Question) -> Vec<String> {
        self.lines(question).await.iter().map(|line| line.message.clone()).collect()
    }

    pub async fn spans(&self, question: &Question) -> Reading<Span> {
        self.sources.traces.as_ref().unwrap().spans(question).await.unwrap()
    }

    pub async fn changes(&self, question: &Question) -> Reading<Change> {
        self.sources.changes.as_ref().unwrap().changes(question).await.unwrap()
    }
}

pub fn items<T: Clone>(reading: Reading<T>) -> Vec<T> {
    reading.iter().cloned().collect()
}
