//! `POST /changes`: a pipeline or a flag service tells of a change, for later Investigations to weigh.

use std::borrow::Cow;

use actix_web::{HttpResponse, web::Payload};
use chrono::{Datelike, TimeDelta, Utc};
use schemars::{JsonSchema, Schema, SchemaGenerator, json_schema};
use sentinel_domain::{
    Name, Redacted, ServiceName, Time,
    finding::ChangeMade,
    name::MAX_NAME_CHARS,
    observation::{ChangeKind, Setting},
};
use serde::Serialize;
use serde_json::{Map, Value, json};

use super::{Problem, Shared, auth::Caller, body};

/// More than clocks differ by, and less than a mistaken time zone makes.
const MOST_AHEAD: TimeDelta = TimeDelta::minutes(10);
const EARLIEST_YEAR: i32 = 2000;
const MOST_INSTANCES: usize = 200;

pub async fn record(_: Caller, service: Shared, payload: Payload) -> Result<HttpResponse, Problem> {
    let (row, now) = (Row(body::json(payload).await?), Utc::now());
    // A scenario has a clock of its own.
    let mut change = row.change(service.replayed_alert.as_ref().map_or(now, |alert| alert.at.max(now)))?;
    // A name that the catalogue does not know stays as it was written, which is how telemetry may spell it.
    if let Some(entry) = service.catalogue.entry(&service.catalogue.meant(&change.service)) {
        change.service = entry.name.clone();
    }
    let is_new = service.runtime.store().record_change(&change, now).await?;
    Ok(HttpResponse::Accepted().json(Recorded { change, repeat: !is_new }))
}

#[derive(Serialize, JsonSchema)]
pub struct Recorded {
    change: ChangeMade,
    /// Whether it was stored already.
    repeat: bool,
}

/// Fields that are not known, such as a flag's `value`, are passed over. No refusal repeats what was sent.
pub struct Row(Map<String, Value>);

impl JsonSchema for Row {
    fn schema_name() -> Cow<'static, str> {
        "PostedChange".into()
    }

    fn json_schema(generator: &mut SchemaGenerator) -> Schema {
        let name = json!({"type": "string", "maxLength": MAX_NAME_CHARS});
        json_schema!({
            "type": "object",
            "required": ["time", "service", "kind"],
            "properties": {
                "time": generator.subschema_for::<Time>(),
                "service": name,
                "kind": generator.subschema_for::<ChangeKind>(),
                "name": name,
                "version": name,
                "previous_version": name,
                "instances": {"type": "array", "items": name, "maxItems": MOST_INSTANCES},
            },
        })
    }
}

impl Row {
    fn change(&self, now: Time) -> Result<ChangeMade, Problem> {
        let kind = match self.required("kind")?.to_lowercase().as_str() {
            "deploy" => ChangeKind::Deploy,
            "config" => ChangeKind::Config,
            "flag" => ChangeKind::Flag,
            _ => return Err(refused("kind", "must be \"deploy\", \"config\" or \"flag\"")),
        };
        let (mut version, mut previous_version) = (self.text("version")?, self.text("previous_version")?);
        let mut name = self.text("name")?.filter(|_| kind != ChangeKind::Deploy);
        // A setting's version may be written `name=value`, and then the one before it is a value too.
        if kind != ChangeKind::Deploy && version.into_iter().chain(previous_version).any(|it| it.contains('=')) {
            name = name.or(version.filter(|it| it.contains('=')));
            (version, previous_version) = (None, None);
        }
        let setting = name.and_then(Setting::named).map(|it| Setting { name: redacted(&it.name), ..it });
        Ok(ChangeMade {
            service: ServiceName::new(redacted(self.required("service")?).as_str()),
            kind,
            time: self.time(now)?,
            version: version.map(redacted),
            previous_version: previous_version.map(redacted),
            instances: self.instances()?,
            setting,
        })
    }

    fn time(&self, now: Time) -> Result<Time, Problem> {
        match self.required("time")?.parse::<Time>() {
            Ok(time) if time > now + MOST_AHEAD => {
                Err(refused("time", &format!("is more than {} minutes in the future", MOST_AHEAD.num_minutes())))
            }
            Ok(time) if time.year() < EARLIEST_YEAR => Err(refused("time", &format!("is before {EARLIEST_YEAR}"))),
            Ok(time) => Ok(time),
            Err(_) => Err(refused("time", "must be RFC 3339 with a zone, such as 2026-03-14T14:02:10Z")),
        }
    }

    fn instances(&self) -> Result<Vec<Name>, Problem> {
        let listed = match self.0.get("instances") {
            None | Some(Value::Null) => return Ok(Vec::new()),
            Some(Value::Array(listed)) if listed.len() <= MOST_INSTANCES => listed,
            Some(_) => return Err(refused("instances", &format!("must be a list of at most {MOST_INSTANCES} names"))),
        };
        let names = listed.iter().filter_map(|it| text("instances", it).transpose());
        let mut names = names.map(|name| name.map(redacted)).collect::<Result<Vec<_>, _>>()?;
        names.sort();
        names.dedup();
        Ok(names)
    }

    fn required(&self, field: &str) -> Result<&str, Problem> {
        self.text(field)?.ok_or_else(|| refused(field, "is missing"))
    }

    fn text(&self, field: &str) -> Result<Option<&str>, Problem> {
        self.0.get(field).map_or(Ok(None), |value| text(field, value))
    }
}

/// A number is refused, since version 1.10 would be read as 1.1.
fn text<'a>(field: &str, value: &'a Value) -> Result<Option<&'a str>, Problem> {
    match value {
        Value::Null => Ok(None),
        Value::String(text) if text.chars().count() > MAX_NAME_CHARS => {
            Err(refused(field, &format!("is longer than {MAX_NAME_CHARS} characters")))
        }
        Value::String(text) => Ok(Some(text.trim()).filter(|text| !Name::new(text).is_empty())),
        _ => Err(refused(field, "must be text, in quotes")),
    }
}

fn redacted(text: &str) -> Name {
    Name::new(Redacted::new(text).as_str())
}

fn refused(field: &str, problem: &str) -> Problem {
    Problem::malformed(format!("\"{field}\" {problem}"))
}
