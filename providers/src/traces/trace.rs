//! A trace, whichever format it was written in.

use std::{
    collections::{BTreeMap, HashMap, HashSet},
    sync::Arc,
};

use sentinel_domain::{Name, ServiceName, Time, observation::Span};

use super::attributes::{Attributes, Kind};

/// What OpenTelemetry calls a service that was given no name.
const UNNAMED: &str = "unknown_service";

/// What a format says of a span outside its attributes.
pub struct Outline<'a> {
    pub id: Arc<str>,
    pub parent: Option<Arc<str>>,
    pub name: &'a str,
    pub kind: Kind,
    pub service: Option<&'a str>,
    pub start: Time,
    pub duration_us: u64,
    pub has_failed: bool,
}

/// The order of the fields puts spans with one id together, a client before its server.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord)]
pub struct Record {
    id: Arc<str>,
    kind: Kind,
    /// What telemetry calls its service.
    pub label: Name,
    operation: Arc<str>,
    pub start: Time,
    parent: Option<Arc<str>>,
    pub namespace: Option<Name>,
    pod: Option<Name>,
    duration_us: u64,
    has_failed: bool,
    is_database: bool,
}

impl Record {
    pub fn new(outline: Outline<'_>, own: &Attributes, resource: &Attributes) -> Self {
        let named = outline.service.map(Name::new).filter(|name| !name.is_empty());
        Self {
            parent: outline.parent.filter(|parent| *parent != outline.id),
            id: outline.id,
            kind: outline.kind,
            start: outline.start,
            label: named.or_else(|| resource.service.clone()).unwrap_or_else(|| UNNAMED.into()),
            namespace: resource.namespace.clone().or_else(|| own.namespace.clone()),
            pod: resource.pod.clone().or_else(|| own.pod.clone()),
            operation: own.statement.as_deref().unwrap_or(outline.name).trim().into(),
            duration_us: outline.duration_us,
            has_failed: outline.has_failed || own.says_failed || (own.has_5xx && outline.kind == Kind::Server),
            is_database: own.is_database,
        }
    }
}

#[derive(Debug, Clone, Default)]
pub struct Trace {
    pub records: Vec<Record>,
    pub warning: Option<Arc<str>>,
    /// One of its spans could not be read.
    pub is_damaged: bool,
}

#[derive(Debug, Clone, Default)]
pub struct Traces {
    pub by_id: BTreeMap<Arc<str>, Trace>,
    /// Why the first span that could not be read could not be.
    pub flaw: Option<String>,
}

impl Traces {
    pub fn add(&mut self, id: Result<Arc<str>, String>, span: &str, record: Result<Record, String>) {
        let added = id.and_then(|id| {
            let trace = self.by_id.entry(id).or_default();
            trace.is_damaged |= record.is_err();
            record.map(|record| trace.records.push(record))
        });
        if let (Err(cause), None) = (added, &self.flaw) {
            let span: String = span.chars().take(32).collect();
            self.flaw = Some(format!("span {span:?}: {cause}"));
        }
    }

    /// A trace's spans may be spread over many batches.
    pub fn absorb(&mut self, other: Self) {
        for (id, trace) in other.by_id {
            self.by_id.entry(id).or_default().records.extend(trace.records);
        }
    }

    pub fn warn(&mut self, id: &Arc<str>, warning: &str) {
        let kept = || warning[..warning.floor_char_boundary(200)].into();
        self.by_id.entry(id.clone()).or_default().warning.get_or_insert_with(kept);
    }
}

impl Trace {
    pub fn passes(&self, label: &str) -> bool {
        self.records.iter().any(|record| *record.label == *label)
    }

    /// Whether every span has its parent, and every call to another service its answer.
    pub fn looks_finished(&self) -> bool {
        let ids: HashSet<_> = self.records.iter().map(|record| &record.id).collect();
        let servers = self.records.iter().filter(|record| record.kind == Kind::Server).map(|record| &record.id);
        let answered: HashSet<_> = self.records.iter().flat_map(|record| &record.parent).chain(servers).collect();
        self.records.iter().all(|record| {
            let awaits = record.kind == Kind::Client && !record.is_database && !answered.contains(&record.id);
            !awaits && record.parent.as_ref().is_none_or(|parent| ids.contains(parent))
        })
    }

    /// Each with an id of its own. A span that was exported twice counts once. In Zipkin's model both halves of a call
    /// have one id: the server's half then becomes the client's child, and takes the children that are not the client's.
    pub fn spans(&self, trace_id: &Arc<str>, named: impl Fn(&Name) -> ServiceName) -> Vec<Span> {
        let mut records: Vec<&Record> = self.records.iter().collect();
        records.sort_unstable();
        records.dedup_by_key(|it| (&it.id, it.kind, &it.label, &it.operation));

        let mut placed = Vec::with_capacity(records.len());
        let mut halves: HashMap<&str, (&Record, &Record, Arc<str>)> = HashMap::new();
        for alike in records.chunk_by(|one, other| one.id == other.id) {
            for (nth, record) in alike.iter().enumerate() {
                let id = if nth == 0 { record.id.clone() } else { format!("{}-{nth}", record.id).into() };
                let is_half = alike[0].kind == Kind::Client && record.kind == Kind::Server;
                if is_half {
                    halves.entry(&record.id).or_insert((alike[0], record, id.clone()));
                }
                placed.push((*record, id, is_half));
            }
        }
        let parent = |record: &Record| match halves.get(record.parent.as_deref()?) {
            Some((client, server, id)) if record.label != client.label || record.label == server.label => {
                Some(id.clone())
            }
            _ => record.parent.clone(),
        };
        let spans = placed.into_iter().map(|(record, span_id, is_half)| Span {
            trace_id: trace_id.clone(),
            span_id,
            parent_id: if is_half { Some(record.id.clone()) } else { parent(record) },
            service: named(&record.label),
            instance: record.pod.clone(),
            operation: record.operation.clone(),
            start: record.start,
            duration_us: record.duration_us,
            error: Some(record.has_failed),
        });
        spans.collect()
    }
}
