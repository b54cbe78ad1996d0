//! What has happened to an Incident, and the Incidents like it.

use std::{collections::HashSet, sync::Arc};

use sentinel_domain::{
    ExternalId, Name,
    evidence::{GapReason, Shortfall},
    observation::{Deed, IncidentLogEntry, OtherIncident, Reading},
};
use serde_json::Value;

use super::{
    fields::{id, label},
    notes,
    rest::{list, readable, walk},
};
use crate::{
    failures::gap,
    fields::{items, time, words},
    http::{Api, Call},
    source::Answer,
};

const MOST_LOG_PAGES: usize = 20;

/// A log entry or a note.
struct Record {
    id: Option<Name>,
    /// `None` if it is of no interest.
    entry: Option<IncidentLogEntry>,
}

pub(super) async fn log(api: &Api, incident: &ExternalId) -> Answer<Reading<IncidentLogEntry>> {
    let call = Call::get(["incidents", incident, "log_entries"]).fresh();
    let (entries, notes) =
        tokio::join!(walk(api, call, "log_entries", MOST_LOG_PAGES, log_entry), notes::read(api, incident));
    let notes = notes.map(|notes| readable("notes", notes.iter().map(note)));
    if let (Err(failure), Err(_)) = (&entries, &notes) {
        return Err(failure.clone());
    }

    let mut log = Reading::from_iter([]);
    for (what, part) in [("the Incident's log", entries), ("the Incident's notes", notes)] {
        match part {
            Ok(part) => {
                // An entry made between two pages pushes another onto both.
                let mut seen = HashSet::new();
                let records = part.iter().filter(|record| record.id.as_ref().is_none_or(|id| seen.insert(id)));
                log.items.extend(records.filter_map(|record| record.entry.clone().map(Arc::new)));
                log.truncated |= part.truncated;
                log.gaps.extend(part.gaps);
            }
            Err(failure) => log.gaps.push(gap(what, &failure)),
        }
    }
    log.items.sort_by_key(|entry| (entry.time, rank(entry.deed)));
    Ok(log)
}

/// Times are whole seconds, so the order within one is that in which such things happen.
fn rank(deed: Deed) -> u8 {
    match deed {
        Deed::Triggered => 0,
        Deed::Escalated => 1,
        Deed::Assigned => 2,
        Deed::Acknowledged => 3,
        Deed::Noted => 4,
        Deed::Resolved => 5,
    }
}

fn log_entry(entry: &Value) -> Option<Record> {
    let (id, kind) = (id(&entry["id"]), words(&entry["type"])?);
    let deed = match kind.trim_end_matches("_reference").trim_end_matches("_log_entry") {
        "trigger" => Deed::Triggered,
        // The specification has both spellings.
        "acknowledge" | "acknowledgement" => Deed::Acknowledged,
        "escalate" => Deed::Escalated,
        "assign" | "delegate" => Deed::Assigned,
        "resolve" => Deed::Resolved,
        // Among the rest is `annotate`, which only repeats a note.
        _ => return Some(Record { id, entry: None }),
    };
    let assignees: Vec<_> = items(&entry["assignees"]).filter_map(label).collect();
    let detail = (!assignees.is_empty()).then(|| assignees.join(", "));
    let by = label(&entry["agent"]).map(str::to_owned);
    Some(Record { id, entry: Some(IncidentLogEntry { time: time(&entry["created_at"])?, deed, by, detail }) })
}

fn note(note: &Value) -> Option<Record> {
    let content = words(&note["content"]);
    let (by, detail) = (label(&note["user"]).map(str::to_owned), content.map(str::to_owned));
    let entry = IncidentLogEntry { time: time(&note["created_at"])?, deed: Deed::Noted, by, detail };
    Some(Record { id: id(&note["id"]), entry: (!content.is_some_and(notes::is_ours)).then_some(entry) })
}

pub(super) async fn past_incidents(api: &Api, incident: &ExternalId) -> Answer<Reading<OtherIncident>> {
    let call = Call::get(["incidents", incident, "past_incidents"]);
    let Some(reply) = api.json_unless::<Value>(&[402, 403], call).await? else {
        let gap = Shortfall::new(GapReason::NotOffered, "this PagerDuty plan or key does not give past incidents");
        return Ok(Reading::lacking(gap));
    };
    let mut past: Vec<_> = list(&reply.body, "past_incidents")?.iter().collect();
    let score = |past: &Value| past["score"].as_f64().unwrap_or_default();
    past.sort_by(|a, b| score(b).total_cmp(&score(a)));
    let read = |past: &Value| {
        let incident = &past["incident"];
        let title = words(&incident["title"]).or_else(|| label(incident)).unwrap_or_default().to_owned();
        Some(OtherIncident {
            id: id(&incident["id"])?.as_str().into(),
            title,
            created_at: time(&incident["created_at"]),
        })
    };
    Ok(readable("past incidents", past.into_iter().map(read)))
}
