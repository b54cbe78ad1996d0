//! Keeps what the sources say, and makes a bundle's files of it.

use std::{
    collections::BTreeMap,
    io::{self, Read},
    sync::{Arc, Mutex, PoisonError},
};

use async_trait::async_trait;
use chrono::SubsecRound;
use sentinel_domain::{
    Failure, FailureKind, Time,
    evidence::Source,
    observation::{Change, LogLine, Observation, Span},
    trigger::Alert,
};
use serde_json::json;
use tokio::sync::OnceCell;

use super::{
    ANSWERS_FILE, MANIFEST_FILE, Manifest, Outlook,
    asked::{Asked, Said},
    documents,
    manifest::{Listed, Outcome},
    plain::Plain,
    tables,
    tap::{Answerer, tapped},
    union::Heard,
};
use crate::{
    bundle::{Bundle, BundleError, Folder},
    gate::Ungated,
    replay::{self, MemoryJournal},
    source::{Answer, Sources},
};

/// A bundle's files by name, not yet on any disk.
#[derive(Default)]
pub struct Files(pub BTreeMap<&'static str, String>);

impl Folder for Files {
    fn describe(&self, file: &str) -> String {
        format!("the captured {file}")
    }

    fn open(&self, file: &str) -> io::Result<Option<Box<dyn Read + '_>>> {
        Ok(self.0.get(file).map(|text| Box::new(text.as_bytes()) as _))
    }
}

/// Each question reaches its source once, so the Investigation sees one state of things, as its replay will.
pub struct Recorder {
    live: Sources,
    questions: Mutex<BTreeMap<String, Arc<Slot>>>,
}

type Slot = (Asked, OnceCell<Answer<Said>>);

#[async_trait]
impl Answerer for Recorder {
    async fn answer(&self, asked: Asked) -> Answer<Said> {
        let slot = {
            let mut questions = self.questions.lock().unwrap_or_else(PoisonError::into_inner);
            questions.entry(asked.key()).or_insert_with(|| Arc::new((asked, OnceCell::new()))).clone()
        };
        let (asked, answer) = &*slot;
        answer.get_or_init(|| async { asked.put_to(&self.live).await.map(to_the_microsecond) }).await.clone()
    }
}

/// A bundle keeps no finer times.
fn to_the_microsecond(mut said: Said) -> Said {
    let round = |time: Time| time.round_subsecs(6);
    for item in &mut said.items {
        match item {
            Observation::LogLine(line) => {
                let LogLine { time, unread_since, .. } = Arc::make_mut(line);
                (*time, *unread_since) = (time.map(round), unread_since.map(round));
            }
            Observation::Span(span) => {
                let Span { start, .. } = Arc::make_mut(span);
                *start = round(*start);
            }
            Observation::Change(change) => {
                let Change { time, .. } = Arc::make_mut(change);
                *time = round(*time);
            }
            _ => {}
        }
    }
    said
}

impl Recorder {
    /// The recorder, and the sources to investigate on.
    pub fn before(live: Sources) -> (Arc<Self>, Sources) {
        let recorder = Arc::new(Self { live: live.clone(), questions: Mutex::default() });
        (recorder.clone(), tapped(&live, &[], recorder))
    }

    /// `redact` gets all that was read, and nothing is written but what it leaves.
    pub async fn files(
        &self,
        alert: &Alert,
        outlook: Outlook,
        redact: fn(&mut [&mut Vec<Observation>]),
    ) -> Result<Files, BundleError> {
        let mut answers = self.take_answers();
        redact(&mut Vec::from_iter(answers.iter_mut().flat_map(|(_, answer)| answer).map(|said| &mut said.items)));
        let heard = Heard(answers.iter().filter_map(|(asked, answer)| Some((asked, answer.as_ref().ok()?))).collect());
        let mut files = self.usual_files(alert, &heard);

        let bundle = Arc::new(Bundle::load(&files)?);
        let replayed = replay::sources(bundle, Arc::new(MemoryJournal::default()), &|_| Arc::new(Ungated));
        let (mut questions, mut own_answers) = (Vec::new(), String::new());
        for (number, (asked, answer)) in (1..).zip(&answers) {
            let outcome = Outcome { question: asked.key(), ..Outcome::default() };
            let said = match answer {
                Ok(said) => said,
                Err(failure) => {
                    questions.push(Outcome { failure: Some(failure.clone()), ..outcome });
                    continue;
                }
            };
            let is_same = asked.put_to(&replayed).await.is_ok_and(|again| rows(asked, &again) == rows(asked, said));
            for item in said.items.iter().filter(|_| !is_same) {
                let mut row = item.write();
                row["answer"] = json!(number);
                own_answers += &format!("{row}\n");
            }
            let (truncated, newest, gaps) = (said.truncated, said.newest, said.gaps.clone());
            questions.push(Outcome { truncated, newest, gaps, answer: (!is_same).then_some(number), ..outcome });
        }

        let entries = self.live.catalogue.iter().flat_map(|catalogue| catalogue.entries());
        let listed = entries.map(|it| Listed { name: it.name.clone(), priority: it.priority });
        let background = self.live.background().into_iter().collect();
        let manifest = Manifest { outlook, background, services: listed.collect(), questions };
        files.0.extend([(MANIFEST_FILE, documents::pretty(&manifest)), (ANSWERS_FILE, own_answers)]);
        Ok(files)
    }

    /// A question that has no answer was given up at a deadline.
    fn take_answers(&self) -> Vec<(Asked, Answer<Said>)> {
        let questions = std::mem::take(&mut *self.questions.lock().unwrap_or_else(PoisonError::into_inner));
        let unanswered = || Err(Failure::new(FailureKind::Timeout, "the source had not answered"));
        questions.into_values().map(|slot| (slot.0.clone(), slot.1.get().cloned().unwrap_or_else(unanswered))).collect()
    }

    /// A source that was there has its file, even if it gave nothing.
    fn usual_files(&self, alert: &Alert, heard: &Heard<'_>) -> Files {
        type Writer = fn(&Heard<'_>) -> String;
        let writers: &[(Source, &str, Writer)] = &[
            (Source::Metrics, "metrics.csv", tables::metrics),
            (Source::Logs, "logs.jsonl", tables::logs),
            (Source::Traces, "spans.csv", tables::spans),
            (Source::Topology, "topology.csv", tables::topology),
            (Source::Changes, "changes.jsonl", tables::changes),
            (Source::Profiles, "profiles.jsonl", tables::profiles),
            (Source::Cluster, "kubernetes.json", documents::kubernetes),
            (Source::Database, "database.json", documents::database),
            (Source::Code, "code.json", documents::code),
        ];
        let present = writers.iter().filter(|(source, ..)| self.live.provider(*source).is_some());
        let files = present.map(|(_, file, write)| (*file, write(heard)));
        Files(files.chain([("incident.json", documents::pretty(alert))]).collect())
    }
}

/// An answer's items, in a form that can be compared. Only of commits, changes and files does the order say anything.
fn rows(asked: &Asked, said: &Said) -> Vec<String> {
    let mut rows: Vec<_> = said.items.iter().map(|item| item.write().to_string()).collect();
    if !matches!(asked.source(), Source::Code | Source::Changes) {
        rows.sort_unstable();
    }
    rows
}
