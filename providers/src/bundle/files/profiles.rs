//! `profiles.jsonl`: what each call stack used over a stretch of time.

use std::sync::Arc;

use sentinel_domain::{
    ServiceName, Window,
    observation::{Resource, Stack},
};

use super::SERVICE;
use crate::bundle::{
    error::Flaw,
    read::{Cell, Field, Interner, Lines, json},
    telemetry::ByService,
};

const FIELDS: [Field; 6] = [
    Field::required("start"),
    Field::required("end"),
    SERVICE,
    Field::required("resource"),
    Field::required("stack"),
    Field::required("value"),
];

const RESOURCES: &[(&str, Resource)] = &[("cpu", Resource::Cpu), ("memory", Resource::Memory)];
/// No sum of a file's values can then overflow.
const MOST_VALUE: f64 = 1e30;

#[derive(PartialEq)]
pub struct Profiled {
    pub service: ServiceName,
    pub resource: Resource,
    /// It is never an instant.
    pub window: Window,
    pub stack: Stack,
}

pub(in crate::bundle) fn read(lines: &mut Lines<'_>) -> Result<ByService<Profiled>, Flaw> {
    let (mut rows, mut names) = (Vec::new(), Interner::default());
    json::records(lines, FIELDS, |[start, end, service, resource, stack, value]| {
        let window = Window { start: start.time()?, end: end.time()? };
        if window.end <= window.start {
            return Err(end.refuse("is not after the start"));
        }
        if !stack.nested {
            return Err(stack.refuse("is not a list; write it like [\"main\", \"encode\"]"));
        }
        let functions = json::items(&stack)?.iter().map(|it| names.read(it, Cell::name)).collect::<Result<_, _>>()?;
        let amount = value.trimmed().parse().ok().filter(|it| (0.0..=MOST_VALUE).contains(it));
        let value = amount.ok_or_else(|| value.refuse("is not a number from 0 to 1e30"))?;
        let (service, resource) = (service.name()?, resource.keyword(RESOURCES)?);
        rows.extend((value > 0.0).then_some(Profiled { service, resource, window, stack: Stack { functions, value } }));
        Ok(())
    })?;
    rows.sort_by(|a, b| key(a).cmp(&key(b)));
    rows.dedup();
    Ok(ByService::new(rows.into_iter().map(Arc::new).collect(), |row| [&row.service]))
}

fn key(row: &Profiled) -> impl Ord {
    (row.window.start, row.window.end, &row.service, row.resource, &row.stack.functions, row.stack.value.to_bits())
}
