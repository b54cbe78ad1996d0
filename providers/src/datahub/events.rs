//! DataHub's events, from its poll API or from whatever forwards them, and which of them tell of a failure.

use sentinel_domain::{
    Name, Time,
    data::{Asset, AssetKind},
    name::{MAX_NAME_CHARS, Urn},
};
use serde_json::Value;

use super::{DataHub, reads::column_in, time, words};
use crate::{failures::malformed, fields::items, http::Call, source::Answer};

pub const MAX_BODY_BYTES: usize = 4 << 20;
pub const MAX_EVENTS: usize = 1000;
const POLLED_AT_ONCE: usize = 100;
const WAIT_SECONDS: u64 = 2;

/// What one event says of a dataset.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct News {
    pub asset: Urn,
    /// `None` if the event does not say.
    pub at: Option<Time>,
    pub what: What,
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub enum What {
    Checked {
        assertion: Urn,
        passed: bool,
    },
    /// It was dropped, renamed or retyped.
    ColumnChanged {
        column: Name,
    },
    IncidentRaised {
        incident: Urn,
    },
}

/// No message quotes the body.
#[derive(Debug, Clone, Copy, PartialEq, Eq, thiserror::Error)]
pub enum MalformedEvents {
    #[error("the body is not JSON, from line {0}, column {1}")]
    NotJson(usize, usize),
    #[error("the body is not a DataHub event: it has no entityUrn")]
    NoEvent,
    #[error("the body has more than {MAX_EVENTS} events")]
    TooMany,
}

/// The body is one event or a list of them, each bare or in the envelope of DataHub's Actions.
pub fn parse(body: &[u8]) -> Result<Vec<News>, MalformedEvents> {
    let body: Value = serde_json::from_slice(body.strip_prefix("\u{feff}".as_bytes()).unwrap_or(body))
        .map_err(|error| MalformedEvents::NotJson(error.line(), error.column()))?;
    let entries = body.as_array().map_or(std::slice::from_ref(&body), Vec::as_slice);
    if entries.len() > MAX_EVENTS {
        return Err(MalformedEvents::TooMany);
    }
    let events: Vec<_> = entries.iter().map(|it| opened(it.get("event").unwrap_or(it))).collect();
    if events.iter().any(|event| event.get("entityUrn").is_none()) {
        return Err(MalformedEvents::NoEvent);
    }
    Ok(events.iter().flat_map(news).collect())
}

/// JSON within JSON comes as a string.
fn opened(value: &Value) -> Value {
    value.as_str().and_then(|text| serde_json::from_str(text).ok()).unwrap_or_else(|| value.clone())
}

/// Avro writes bytes as one character each.
fn from_avro(bytes: &Value) -> Value {
    let bytes: Option<Vec<u8>> = words(bytes).chars().map(|c| u8::try_from(c).ok()).collect();
    bytes.and_then(|it| serde_json::from_slice(&it).ok()).unwrap_or_default()
}

/// SENTINEL reports no result, changes no schema and raises no incident, so none of its own writes is news.
fn news(event: &Value) -> Vec<News> {
    let (urn, parameters, aspect) =
        (words(&event["entityUrn"]), opened(&event["parameters"]), opened(&event["aspect"]["value"]));
    if Urn::new(urn).is_empty() {
        return Vec::new();
    }
    let at =
        time(&aspect["timestampMillis"]).or(time(&event["auditStamp"]["time"])).or(time(&event["created"]["time"]));
    // Open source puts the verdict in the first of these, and DataHub Cloud in the second.
    let verdicts = [&parameters["assertionResult"], &parameters["runResult"], &aspect["result"]["type"]];
    let passed = verdicts.iter().find(|it| **it == "SUCCESS" || **it == "FAILURE").map(|it| *it == "SUCCESS");
    let checked = || passed.map(|passed| What::Checked { assertion: urn.into(), passed });
    let raised = Some(What::IncidentRaised { incident: urn.into() });
    let (assets, what) = match (words(&event["category"]), words(&event["operation"]), words(&event["aspectName"])) {
        ("RUN", "COMPLETED", _) => (vec![words(&parameters["asserteeUrn"])], checked()),
        (_, _, "assertionRunEvent") => (vec![words(&aspect["asserteeUrn"])], checked()),
        ("TECHNICAL_SCHEMA", "REMOVE" | "MODIFY", _)
            if parameters["modificationCategory"] != "OTHER" || event["operation"] == "REMOVE" =>
        {
            let column = column_in(parameters["fieldPath"].as_str().unwrap_or(words(&event["modifier"])));
            (vec![urn], column.map(|column| What::ColumnChanged { column }))
        }
        ("INCIDENT", "ACTIVE", _) => {
            (words(&parameters["entities"]).trim_matches(['[', ']']).split(", ").collect(), raised)
        }
        (_, _, "incidentInfo") if aspect["status"]["state"] == "ACTIVE" => {
            (items(&aspect["entities"]).map(words).collect(), raised)
        }
        _ => return Vec::new(),
    };
    let is_a_dataset =
        |urn: &&str| urn.chars().count() <= MAX_NAME_CHARS && Asset::of(&(*urn).into()).kind == AssetKind::Dataset;
    // An incident on several datasets is one failure.
    Vec::from_iter(assets.into_iter().find(is_a_dataset).zip(what).map(|(asset, what)| News {
        asset: asset.into(),
        at,
        what,
    }))
}

pub struct Polled {
    pub news: Vec<News>,
    /// Where the next poll goes on.
    pub offset: String,
    pub has_more: bool,
}

impl DataHub {
    /// Without an offset it starts at the end.
    pub async fn poll(&self, offset: Option<&str>) -> Answer<Polled> {
        let call = Call::get(["openapi", "v1", "events", "poll"]).query("topic", "PlatformEvent_v1");
        let call = call.query("limit", POLLED_AT_ONCE).query("pollTimeoutSeconds", WAIT_SECONDS).fresh();
        let reply =
            self.events.json::<Value>(offset.into_iter().fold(call, |call, it| call.query("offsetId", it))).await?;
        let events = items(&reply.body["events"]).map(|it| opened(&it["value"]));
        let changes =
            events.filter(|it| it["name"] == "entityChangeEvent").map(|it| from_avro(&it["payload"]["value"]));
        Ok(Polled {
            news: changes.flat_map(|event| news(&event)).collect(),
            offset: reply.body["offsetId"]
                .as_str()
                .or(offset)
                .ok_or_else(|| malformed("its reply has no offsetId"))?
                .to_owned(),
            has_more: items(&reply.body["events"]).count() >= POLLED_AT_ONCE,
        })
    }
}
