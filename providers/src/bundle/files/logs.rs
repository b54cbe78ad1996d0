//! `logs.jsonl`: one log line to an object.

use std::{cmp::Ordering, collections::HashSet, sync::Arc};

use chrono::Timelike;
use sentinel_domain::observation::LogLine;

use super::{INSTANCE, SERVICE, TIME};
use crate::bundle::{
    error::Flaw,
    read::{Cell, Field, Interner, Lines, json},
    telemetry::LogIndex,
};

const FIELDS: [Field; 8] = [
    TIME,
    SERVICE,
    INSTANCE,
    Field::required("message").or(&["msg"]),
    Field::optional("trace_id"),
    Field::optional("span_id"),
    Field::optional("previous"),
    Field::optional("unread_since"),
];

pub fn read(lines: &mut Lines<'_>) -> Result<LogIndex, Flaw> {
    let (mut services, mut instances, mut traces) = Default::default();
    let mut logs = Vec::new();
    json::records(lines, FIELDS, |[time, service, instance, message, trace_id, span_id, previous, unread_since]| {
        logs.push(Arc::new(LogLine {
            service: Interner::read(&mut services, &service, Cell::name)?,
            instance: Interner::read(&mut instances, &instance, Cell::optional_name)?,
            time: time.given().map(Cell::time).transpose()?,
            message: message.text.ok_or("\"message\" is missing")?.into_owned(),
            trace_id: Interner::read(&mut traces, &trace_id, Cell::optional_name)?,
            span_id: span_id.optional_name()?,
            previous: previous.flag()?.unwrap_or(false),
            unread_since: unread_since.given().map(Cell::time).transpose()?,
        }));
        Ok(())
    })?;
    Ok(index(logs))
}

pub fn index(mut logs: Vec<Arc<LogLine>>) -> LogIndex {
    logs.sort_by(|a, b| order(a, b));

    // A program can log the same words twice in one second, so equal lines are copies only under a finer clock.
    let finely_timed = logs.iter().filter(|line| line.time.is_some_and(|time| time.nanosecond() != 0));
    let finely_timed: HashSet<_> = finely_timed.map(|line| line.service.clone()).collect();
    logs.dedup_by(|a, b| a.time.is_some() && a == b && finely_timed.contains(&a.service));
    LogIndex::new(logs)
}

/// Lines without a time keep the file's order within their container's run, since it is all that orders them.
fn order(a: &LogLine, b: &LogLine) -> Ordering {
    let by_origin = (a.time, &a.service, &a.instance, !a.previous).cmp(&(b.time, &b.service, &b.instance, !b.previous));
    by_origin.then_with(|| match a.time {
        Some(_) => contents(a).cmp(&contents(b)),
        None => Ordering::Equal,
    })
}

fn contents(line: &LogLine) -> impl Ord {
    (&line.message, &line.trace_id, &line.span_id, line.unread_since)
}
