//! Advice for the causes of a data incident.

use sentinel_domain::conclusion::CauseKind::{self, *};

use super::Texts;

pub(super) fn texts(kind: CauseKind) -> Option<Texts> {
    Some(match kind {
        StaleData => [
            "Run the job that loads {} again, and then those downstream of it.",
            "Check the freshness of {} itself, so that a missed load is seen before anything downstream is late.",
            "The latest run of the job that loads {}, with its log.",
        ],
        SchemaChange => [
            "Update what reads {} to its new schema, or restore the column, and then run it again.",
            "Give {} a schema contract, and keep an old column until its readers have moved.",
            "The error of the first job that failed after {} changed.",
        ],
        DataQuality => [
            "Find the load that brought the bad rows into {}, correct it, and rebuild what is downstream.",
            "Have the checks on {} stop a load, so that bad rows go no further.",
            "The rows of {} that fail the check, and the load that brought them.",
        ],
        _ => return None,
    })
}
