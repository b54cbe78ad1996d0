//! Observations as JSON, field for field. They are not `Serialize`, so that only a capture can write one.

use std::sync::Arc;

use sentinel_domain::{Metric, Name, ServiceName, Time, digest::to_json, finding::ConnectionCount, observation::*};
use serde::Deserialize;
use serde_json::{Map, Value, json};

pub trait Plain: Sized {
    fn write(&self) -> Value;

    /// An absent field is read as null.
    fn read(value: &Value) -> Option<Self>;
}

macro_rules! by_serde {
    ($($type:ty),*) => {$(
        impl Plain for $type {
            fn write(&self) -> Value {
                to_json(self)
            }

            fn read(value: &Value) -> Option<Self> {
                Self::deserialize(value).ok()
            }
        }
    )*};
}

by_serde!(bool, u16, u32, u64, usize, String, Arc<str>, Name, ServiceName, Metric, Time, ChangeKind, Dependency);
by_serde!(ConnectionCount, Setting);

/// JSON has only finite numbers.
impl Plain for f64 {
    fn write(&self) -> Value {
        json!(self)
    }

    fn read(value: &Value) -> Option<Self> {
        value.as_f64().or(value.is_null().then_some(Self::NAN))
    }
}

impl<T: Plain> Plain for Option<T> {
    fn write(&self) -> Value {
        self.as_ref().map_or(Value::Null, T::write)
    }

    fn read(value: &Value) -> Option<Self> {
        if value.is_null() { Some(None) } else { T::read(value).map(Some) }
    }
}

impl<T: Plain> Plain for Vec<T> {
    fn write(&self) -> Value {
        self.iter().map(T::write).collect()
    }

    fn read(value: &Value) -> Option<Self> {
        value.as_array()?.iter().map(T::read).collect()
    }
}

impl Plain for KubeObject {
    fn write(&self) -> Value {
        self.0.clone()
    }

    fn read(value: &Value) -> Option<Self> {
        value.is_object().then(|| Self(value.clone()))
    }
}

impl Plain for Sample {
    fn write(&self) -> Value {
        json!([self.time, self.value])
    }

    fn read(value: &Value) -> Option<Self> {
        Some(Self { time: Plain::read(&value[0])?, value: value[1].as_f64()? })
    }
}

impl Plain for Listing {
    fn write(&self) -> Value {
        match self {
            Self::Complete => Value::Null,
            Self::FromPlans { scanned_by } => scanned_by.write(),
        }
    }

    fn read(value: &Value) -> Option<Self> {
        Some(Option::read(value)?.map_or(Self::Complete, |scanned_by| Self::FromPlans { scanned_by }))
    }
}

macro_rules! by_field {
    ($($type:ident { $($field:ident),* })*) => {$(
        impl Plain for $type {
            fn write(&self) -> Value {
                let fields = [$((stringify!($field).to_owned(), self.$field.write())),*];
                Map::from_iter(fields.into_iter().filter(|(_, value)| !value.is_null())).into()
            }

            fn read(value: &Value) -> Option<Self> {
                Some(Self { $($field: Plain::read(&value[stringify!($field)])?),* })
            }
        }
    )*};
}

by_field! {
    Series { service, instance, metric, samples }
    LogLine { service, instance, time, message, trace_id, span_id, previous, unread_since }
    Span { trace_id, span_id, parent_id, service, instance, operation, start, duration_us, error }
    Stack { functions, value }
    Change { time, service, kind, version, previous_version, instances, by_sentinel, namesakes_in, setting }
    StatementStats { service, text, samples, earlier }
    EarlierCalls { from, until, calls, mean_seconds }
    StatementSample { time, calls, mean_seconds }
    Table { name, rows, indexes, listing, sequential_scans }
    Index { name, columns, is_partial }
    ConnectionUse { service, limited, count }
    LockWait { service, table, waiting_sessions, since, holder, holder_statement }
    Commit { repository, sha, time, author, message }
    PullRequest { repository, number, title, author, merged_at, url, commits }
    FileDiff { path, patch }
    AlertRule { name, query, state, changed_at, muted }
    UptimeCheck { name, runs }
    UptimeRun { time, passed }
    Objective { name, target, attained }
    Panel { dashboard, title, samples }
    EdgeRequests { time, status, count }
    Queue { name, samples }
    ReleaseCommit { repository, sha, found_by }
    ReleaseNotes { origin, text }
    DependencyChange { name, manifest, from, to, vulnerabilities }
    BuildRun { name, result, finished_at, failures }
}

macro_rules! by_word {
    ($($type:ident { $($variant:ident: $word:literal),* })*) => {$(
        impl Plain for $type {
            fn write(&self) -> Value {
                match self {
                    $(Self::$variant => $word.into()),*
                }
            }

            fn read(value: &Value) -> Option<Self> {
                match value.as_str()? {
                    $($word => Some(Self::$variant),)*
                    _ => None,
                }
            }
        }
    )*};
}

by_word! {
    RuleState { Ok: "ok", Warning: "warning", Alerting: "alerting", NoData: "no_data", Unknown: "unknown" }
    BuildResult { Passed: "passed", Failed: "failed", Running: "running", NoVerdict: "no_verdict" }
}

macro_rules! by_kind {
    ($($variant:ident: $word:literal),* $(,)?) => {
        /// An object with the kind as its key. Other keys are passed over.
        impl Plain for Observation {
            fn write(&self) -> Value {
                match self {
                    $(Self::$variant(item) => json!({$word: item.write()})),*
                }
            }

            fn read(value: &Value) -> Option<Self> {
                $(if let Some(item) = value.get($word) {
                    return $variant::read(item).map(Self::of);
                })*
                None
            }
        }
    };
}

by_kind! {
    Series: "series", LogLine: "log_line", Span: "span", Dependency: "dependency", Change: "change",
    KubeObject: "object", StatementStats: "statement", Table: "table", LockWait: "lock_wait", Commit: "commit",
    PullRequest: "pull_request", FileDiff: "file", AlertRule: "alert_rule", UptimeCheck: "uptime_check",
    Objective: "objective", Panel: "panel", EdgeRequests: "edge_requests", Queue: "queue",
    ReleaseCommit: "release_commit", ReleaseNotes: "release_notes", DependencyChange: "dependency_change",
    BuildRun: "build_run", Name: "name", ConnectionUse: "connections", Stack: "stack",
}
