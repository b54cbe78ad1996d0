//! `capture.json`: how the Investigation looked, and how each of its questions fared.

use std::{collections::HashMap, sync::Arc};

use sentinel_domain::{
    Failure, ServiceName, Time,
    catalogue::Catalogue,
    evidence::{Shortfall, Source},
    observation::Observation,
};
use serde::{Deserialize, Serialize};

pub const MANIFEST_FILE: &str = "capture.json";
pub const ANSWERS_FILE: &str = "answers.jsonl";

/// The settings on which an Investigation's questions depend. A replay needs them to ask the same ones.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub struct Outlook {
    /// The end of the window.
    pub until: Time,
    /// How far before the alert the window reaches, if that was fixed.
    pub lookback_seconds: Option<u32>,
    pub change_lookback_seconds: u32,
    pub investigators: usize,
}

#[derive(Serialize, Deserialize)]
#[serde(expecting = "an object")]
pub struct Manifest {
    pub outlook: Outlook,
    /// The sources that have no file of their own.
    #[serde(default)]
    pub background: Vec<Source>,
    /// The catalogue, which decides in which order services are looked at.
    #[serde(default)]
    pub services: Vec<Listed>,
    #[serde(default)]
    pub questions: Vec<Outcome>,
}

#[derive(Serialize, Deserialize)]
pub struct Listed {
    pub name: ServiceName,
    pub priority: Option<u8>,
}

#[derive(Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Outcome {
    pub question: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub failure: Option<Failure>,
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub truncated: bool,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub newest: Option<Time>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub gaps: Vec<Shortfall>,
    /// Its number in [`ANSWERS_FILE`], if the other files would give another answer.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub answer: Option<u64>,
}

/// The two files, as a bundle holds them.
pub struct Captured {
    pub outlook: Outlook,
    pub background: Vec<Source>,
    pub catalogue: Arc<Catalogue>,
    pub outcomes: Vec<Outcome>,
    /// `None` if the file has been removed.
    pub answers: Option<HashMap<u64, Vec<Observation>>>,
}
