//! What the team already knows. These Findings are for people, and no rule reads them.

use std::fmt;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::{Name, Redacted, ServiceName, memory::PastCase, time::date_and_clock};

/// An earlier Investigation that began with like symptoms.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct SimilarIncident {
    /// Always `None`: it says nothing of any service now.
    pub service: Option<ServiceName>,
    pub case: PastCase,
    /// The share of their symptoms that the two have in common.
    pub percent_alike: u8,
}

impl fmt::Display for SimilarIncident {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let PastCase { investigation_id, external_id, opened_at, cause, action, helped, post_mortem, .. } = &self.case;
        write!(
            f,
            "{external_id}, of {}, had {}% of the same symptoms.",
            date_and_clock(*opened_at),
            self.percent_alike
        )?;
        if let Some(cause) = cause {
            let whose = match (cause.kind, cause.unrated_at) {
                (None, _) => ", as a person corrected it".to_owned(),
                (_, None) => ", which a person confirmed".to_owned(),
                (_, Some(confidence)) => format!(", by SENTINEL with {confidence} confidence and unrated"),
            };
            write!(f, " Its cause{whose}: {}.", Redacted::at_most(600, &*cause.summary).trim_end_matches('.'))?;
        }
        if let Some((subject, kind)) = self.case.rejected.as_ref().filter(|_| cause.is_none()) {
            write!(f, " SENTINEL blamed {subject} for {kind}, which was marked wrong.")?;
        }
        if let Some(action) = action {
            let effect = helped.map_or("", |helped| if helped { ", which helped" } else { ", which did not help" });
            write!(f, " What was done: {action}{effect}.")?;
        }
        let what = if post_mortem.is_some() { "the Post-Mortem of " } else { "" };
        write!(f, " See {what}Investigation {investigation_id}")
    }
}

/// The part of a service's runbook whose words are nearest to the fault's.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct RunbookSection {
    pub service: ServiceName,
    pub file: Name,
    pub line: u32,
    pub heading: Redacted,
    pub excerpt: Redacted,
}

impl fmt::Display for RunbookSection {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { service, file, line, heading, excerpt } = self;
        write!(f, "the runbook of {service} ({file}, line {line}) says under \"{heading}\": {excerpt}")
    }
}
