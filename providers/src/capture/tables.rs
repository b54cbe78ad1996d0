//! The files that have a row for each thing.
//!
//! A row that the loader would refuse is left out. Its question then has an answer of its own, which holds it.

use std::borrow::Cow;

use sentinel_domain::{
    Window,
    name::MAX_NAME_CHARS,
    observation::{Change, Dependency, Series, Span, Stack},
};
use serde_json::{Value, json};

use super::{
    asked::{Asked, written},
    plain::Plain,
    union::{self, Heard},
};
use crate::bundle::files::spans::MAX_DURATION_US;

pub fn metrics(heard: &Heard<'_>) -> String {
    let mut table = Table::headed("time,service,instance,metric,value");
    let groups = heard.grouped(|it: &Series| (&it.service, &it.instance, &it.metric));
    for ((service, instance, metric), readings) in groups.into_iter().filter(|(key, _)| are_names(&[key.0, key.2])) {
        let names = [&**service, instance.as_deref().unwrap_or_default(), metric].map(cell).join(",");
        let samples = union::samples(readings.iter().map(|it| it.samples.as_slice()).collect(), |it| it.time);
        for sample in samples {
            table.row(&[&written(sample.time), &names, &format!("{:?}", sample.value)]);
        }
    }
    table.0
}

pub fn spans(heard: &Heard<'_>) -> String {
    let mut table = Table::headed("trace_id,span_id,parent_id,service,instance,operation,start,duration_us,error");
    let mut spans = heard.distinct(|it: &Span| (&it.trace_id, &it.span_id));
    spans.retain(|span| {
        let ids = [&span.trace_id, &span.span_id].into_iter().chain(&span.parent_id);
        ids.into_iter().all(|id| is_id(id)) && are_names(&[&span.service]) && span.duration_us as f64 <= MAX_DURATION_US
    });
    spans.sort_by_key(|span| span.start);
    for span in spans {
        let (parent, instance) = (span.parent_id.as_deref().unwrap_or_default(), span.instance.as_deref());
        let words =
            [&span.trace_id, &span.span_id, parent, &span.service, instance.unwrap_or_default(), &span.operation];
        let error = span.error.map(|error| error.to_string()).unwrap_or_default();
        table.row(&[&words.map(cell).join(","), &written(span.start), &span.duration_us.to_string(), &error]);
    }
    table.0
}

pub fn topology(heard: &Heard<'_>) -> String {
    let mut table = Table::headed("caller,callee");
    for Dependency { caller, callee } in heard.distinct(|it: &Dependency| it) {
        if are_names(&[caller, callee]) {
            table.row(&[&cell(caller), &cell(callee)]);
        }
    }
    table.0
}

pub fn logs(heard: &Heard<'_>) -> String {
    let mut lines = heard.lines();
    lines.retain(|line| are_names(&[&line.service]) && line.trace_id.iter().chain(&line.span_id).all(|id| is_id(id)));
    json_lines(lines.into_iter().map(Plain::write))
}

pub fn changes(heard: &Heard<'_>) -> String {
    let mut changes =
        heard.distinct(|it: &Change| (it.time, &it.service, it.kind, &it.version, &it.previous_version, &it.setting));
    changes.retain(|change| are_names(&[&change.service]) && change.instances.iter().all(|pod| are_names(&[pod])));
    json_lines(changes.into_iter().map(Plain::write))
}

/// Rows add up, so of two readings that overlap only the earlier is written.
pub fn profiles(heard: &Heard<'_>) -> String {
    let (mut rows, mut covered) = (Vec::new(), Vec::<(_, &Window)>::new());
    let mut readings = Vec::from_iter(heard.0.iter().filter_map(|(asked, said)| match asked {
        Asked::Stacks(service, resource, window) => Some((service, resource, window, said)),
        _ => None,
    }));
    readings.sort_by_key(|(_, _, window, _)| window.start);
    for (service, resource, window @ Window { start, end }, said) in readings {
        let overlaps = covered.iter().any(|(of, it)| *of == (service, resource) && it.start < *end && *start < it.end);
        if overlaps || start >= end {
            continue;
        }
        covered.push(((service, resource), window));
        let stacks = said.all::<Stack>().filter(|stack| stack.functions.iter().all(|name| !name.is_empty()));
        rows.extend(stacks.map(|it| {
            let (stack, value) = (&it.functions, it.value);
            json!({"start": start, "end": end, "service": service, "resource": resource, "stack": stack, "value": value})
        }));
    }
    json_lines(rows.into_iter())
}

/// Without the flags that are not set.
fn json_lines(rows: impl Iterator<Item = Value>) -> String {
    rows.map(|mut row| {
        row.as_object_mut().into_iter().for_each(|fields| fields.retain(|_, value| *value != false));
        format!("{row}\n")
    })
    .collect()
}

pub fn are_names(names: &[&str]) -> bool {
    names.iter().all(|name| !name.is_empty())
}

fn is_id(id: &str) -> bool {
    (1..=MAX_NAME_CHARS).contains(&id.len()) && id.bytes().all(|byte| byte.is_ascii_graphic() && byte != b'+')
}

struct Table(String);

impl Table {
    fn headed(header: &str) -> Self {
        Self(format!("{header}\n"))
    }

    fn row(&mut self, cells: &[&str]) {
        self.0.extend([&cells.join(","), "\n"]);
    }
}

/// A spreadsheet would run a cell that starts like a formula. A space prevents that, and the loader drops it.
fn cell(text: &str) -> Cow<'_, str> {
    let guard = if text.starts_with(['=', '+', '-', '@']) { " " } else { "" };
    if guard.is_empty() && !text.contains([',', ';', '"', '\n', '\r', '\t']) && !text.starts_with(['#', '`']) {
        return text.into();
    }
    format!("\"{guard}{}\"", text.replace('"', "\"\"")).into()
}
