//! `traces.json`, `traces.jsonl` and the files in `traces/`: what Jaeger, Tempo, Grafana and the collector write.

use std::{cell::Cell, collections::HashSet, sync::Arc};

use crate::{
    bundle::{
        BundleError,
        error::Flaw,
        limits::{MAX_FILE_BYTES, MAX_TRACE_FILES, in_mib},
        loader::Loader,
        read::{Lines, Shape, json},
        telemetry::SpanIndex,
    },
    traces::{Contents, Traces},
};

/// Adds their spans to those of `spans.csv`, whose copy of a span is the one that is kept.
pub fn add_to(
    table: Option<SpanIndex>,
    loader: &mut Loader<'_>,
    prefix: &str,
) -> Result<Option<SpanIndex>, BundleError> {
    let (mut all, used) = (None, Cell::new(0));
    for file in find(loader, prefix)? {
        if let Some(traces) = loader.read_as(&file, Shape::Batches, |lines| read(lines, &used))? {
            all.get_or_insert_with(Traces::default).absorb(traces);
        }
    }
    let Some(all) = all else { return Ok(table) };
    let mut spans: Vec<_> = table.into_iter().flat_map(|table| table.spans).map(Arc::unwrap_or_clone).collect();
    let plain = |id: &str| id.trim_start_matches('0').to_ascii_lowercase();
    let listed: HashSet<_> = spans.iter().map(|span| (plain(&span.trace_id), plain(&span.span_id))).collect();
    for (id, trace) in all.by_id {
        let own = trace.spans(&id, |label| label.as_str().into()).into_iter();
        spans.extend(own.filter(|span| !listed.contains(&(plain(&id), plain(&span.span_id)))));
    }
    Ok(Some(SpanIndex::new(spans)))
}

fn find(loader: &Loader<'_>, prefix: &str) -> Result<Vec<String>, BundleError> {
    // File managers leave these behind.
    let is_trace = |name: &str| !name.starts_with('.') && !["desktop.ini", "Thumbs.db"].contains(&name);
    let files = loader.list(&format!("{prefix}traces/"), is_trace)?;
    if let Some(file) = files.iter().nth(MAX_TRACE_FILES) {
        return Err(loader.refuse(file, format!("there are more than the limit of {MAX_TRACE_FILES} trace files")));
    }
    Ok(["traces.json", "traces.jsonl"].iter().map(|name| format!("{prefix}{name}")).chain(files).collect())
}

/// `used` counts the bytes of all the files, which together have the limit of one.
fn read(lines: &mut Lines<'_>, used: &Cell<usize>) -> Result<Traces, Flaw> {
    let mut all = Traces::default();
    json::objects(lines, |line, text| {
        used.set(used.get() + text.len());
        if used.get() > MAX_FILE_BYTES {
            return Err(Flaw::at(
                line,
                format!("the trace files are larger than the limit of {}", in_mib(MAX_FILE_BYTES)),
            ));
        }
        all.absorb(usable(json::parse(line, text)?).map_err(|cause| Flaw::at(line, cause))?);
        Ok(())
    })?;
    Ok(all)
}

fn usable(Contents { traces, is_known, error, cut }: Contents) -> Result<Traces, String> {
    if let Some(error) = error.filter(|_| traces.by_id.is_empty()) {
        return Err(format!("it holds the server's error in place of traces: {error}"));
    }
    if let Some(why) = cut {
        return Err(format!("the server left spans out of this trace, so its times would mislead: {why}"));
    }
    if !is_known {
        let keys = r#""resourceSpans", "batches", "trace", "result", "data" or "spans""#;
        return Err(format!("this object is neither OTLP nor Jaeger JSON: it has no {keys}"));
    }
    traces.flaw.clone().map_or(Ok(traces), Err)
}
