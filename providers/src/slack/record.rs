//! What has become of one message. The journal cannot change a value, so each step is a new entry.

use chrono::{TimeDelta, Utc};
use sentinel_domain::{Digest, Failure, FailureKind, Name, Time, digest::to_json};
use serde::{Deserialize, Serialize};

use crate::{failures::permanent, journal::Journal, source::Answer};

/// A channel, or a thread in it.
#[derive(Clone, Serialize, Deserialize)]
pub(super) struct Destination {
    pub channel: Name,
    pub thread: Option<Name>,
}

#[derive(Clone, Serialize, Deserialize)]
pub(super) struct Attempt {
    pub to: Destination,
    pub at: Time,
}

#[derive(Clone, Serialize, Deserialize)]
pub(super) struct Posted {
    pub to: Destination,
    pub ts: Name,
}

/// A stored format.
#[derive(Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(super) enum Step {
    /// Noted before anything is sent. While no step follows it, its outcome is unknown.
    Attempted(Attempt),
    /// The last attempt certainly posted nothing.
    Refused,
    Posted(Posted),
    /// The message was deleted, or can no longer be changed.
    Lost,
    /// It could not be posted at this time, and will be tried again.
    PutOff(Time),
}

/// The entry that holds the marker of the message with which a thread begins.
pub(super) fn thread_key(channel: &str, ts: &str) -> String {
    format!("slack-thread/{}", Digest::of(&(channel, ts)))
}

/// About as long as a message is tried again.
const AWAITED_FOR: TimeDelta = TimeDelta::minutes(15);

pub(super) struct Record<'a> {
    journal: &'a dyn Journal,
    marker: Name,
    steps: usize,
    unsettled: Vec<Attempt>,
    posted: Option<Posted>,
    put_off_at: Option<Time>,
}

impl<'a> Record<'a> {
    pub async fn read(journal: &'a dyn Journal, marker: &Name) -> Answer<Self> {
        let mut record =
            Self { journal, marker: marker.clone(), steps: 0, unsettled: Vec::new(), posted: None, put_off_at: None };
        while let Some(text) = journal.read(&record.next_key()).await? {
            let unreadable = |_| permanent("the record of a Slack message cannot be read");
            record.apply(serde_json::from_str(&text).map_err(unreadable)?);
        }
        Ok(record)
    }

    pub fn posted(&self) -> Option<&Posted> {
        self.posted.as_ref()
    }

    /// Whether it is not there, but is still to come.
    pub fn is_awaited(&self) -> bool {
        self.put_off_at.is_some_and(|at| Utc::now() - at < AWAITED_FOR)
    }

    /// The latest attempt whose outcome is unknown.
    pub fn unsettled(&self) -> Option<&Attempt> {
        self.unsettled.last()
    }

    pub async fn note(&mut self, step: Step) -> Answer<()> {
        if let Step::Posted(Posted { to: Destination { channel, thread: None }, ts }) = &step {
            self.journal.write_once(&thread_key(channel, ts), &self.marker).await?;
        }
        if !self.journal.write_once(&self.next_key(), &to_json(&step).to_string()).await? {
            return Err(Failure::new(FailureKind::Retryable, "another process is sending the same message"));
        }
        self.apply(step);
        Ok(())
    }

    fn apply(&mut self, step: Step) {
        self.steps += 1;
        match step {
            Step::Attempted(attempt) => self.unsettled.push(attempt),
            Step::Refused => drop(self.unsettled.pop()),
            Step::Posted(posted) => (self.posted, self.unsettled, self.put_off_at) = (Some(posted), Vec::new(), None),
            Step::Lost => self.posted = None,
            Step::PutOff(at) => self.put_off_at = Some(at),
        }
    }

    fn next_key(&self) -> String {
        format!("slack/{}/{}", Digest::of(&self.marker), self.steps)
    }
}
