//! `spans.csv`: one span to a row.

use std::sync::Arc;

use sentinel_domain::observation::Span;

use super::{INSTANCE, SERVICE};
use crate::bundle::{
    error::{Cause, Flaw},
    read::{Cell, Field, Interner, Lines, number::Notation, table},
    telemetry::SpanIndex,
};

const FIELDS: [Field; 9] = [
    Field::required("trace_id"),
    Field::required("span_id"),
    Field::required("parent_id").or(&["parent_span_id"]),
    SERVICE,
    INSTANCE,
    Field::required("operation").or(&["operation_name"]),
    Field::required("start").or(&["start_time"]),
    Field::required("duration_us"),
    Field::optional("error"),
];

/// A year. Anything longer is in another unit, and sums of it could overflow.
pub const MAX_DURATION_US: f64 = 365.0 * 86_400.0 * 1e6;

pub(in crate::bundle) fn read(lines: &mut Lines<'_>) -> Result<SpanIndex, Flaw> {
    let (mut traces, mut services, mut instances, mut operations) = Default::default();
    // Microseconds are nearly always whole, so 54.142 is not taken for a fraction without proof.
    let mut notation = Notation::assuming(None);
    let mut rows = Vec::new();
    table::read(lines, FIELDS, |line, [trace, span, parent, service, instance, operation, start, duration, error]| {
        let span = Span {
            trace_id: Interner::read(&mut traces, &trace, id)?,
            span_id: id(&span)?,
            parent_id: parent.given().filter(|parent| !is_null_id(parent.trimmed())).map(id).transpose()?,
            service: Interner::read(&mut services, &service, Cell::name)?,
            instance: Interner::read(&mut instances, &instance, Cell::optional_name)?,
            operation: Interner::read(&mut operations, &operation, |cell| Ok(cell.trimmed().into()))?,
            start: start.time()?,
            duration_us: 0,
            error: error.flag()?,
        };
        rows.push((line, span, notation.read(&duration)?.ok_or("\"duration_us\" is missing or not finite")?));
        Ok(())
    })?;

    rows.sort_unstable_by(|(i, a, _), (j, b, _)| (&a.trace_id, &a.span_id, i).cmp(&(&b.trace_id, &b.span_id, j)));
    for (line, span, duration) in &mut rows {
        let duration = notation.settle(*line, *duration)?;
        if !(0.0..=MAX_DURATION_US).contains(&duration) {
            return Err(Flaw::at(*line, "\"duration_us\" is negative, or longer than a year"));
        }
        span.duration_us = duration.round() as u64;
    }
    rows.dedup_by(|(_, a, _), (_, b, _)| a == b);
    for [(first, a, _), (line, b, _)] in rows.array_windows() {
        if (&a.trace_id, &a.span_id) == (&b.trace_id, &b.span_id) {
            return Err(Flaw::at(*line, format!("line {first} has another span with this trace_id and span_id")));
        }
    }
    Ok(SpanIndex::new(rows.into_iter().map(|(_, span, _)| span).collect()))
}

fn id(cell: &Cell<'_>) -> Result<Arc<str>, Cause> {
    let text = cell.trimmed();
    if text.contains('+') && text.parse::<f64>().is_ok() {
        return Err(cell.refuse("is an id that a spreadsheet has turned into a number; export the column as text"));
    }
    // A data frame turns a column of whole numbers into floats when one is missing, as a root's parent is.
    match text.strip_suffix(".0") {
        Some(digits) if digits.parse::<u32>().is_ok() => Ok(digits.into()),
        _ => cell.name(),
    }
}

/// OpenTelemetry writes a root's parent as all zeros.
fn is_null_id(id: &str) -> bool {
    id.len() >= 16 && id.bytes().all(|byte| byte == b'0')
}
