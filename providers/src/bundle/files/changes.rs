//! `changes.jsonl`: deploys, and changes of configuration and flags.

use std::sync::Arc;

use sentinel_domain::observation::{Change, ChangeKind, Setting};

use super::{SERVICE, TIME};
use crate::bundle::{
    error::Flaw,
    read::{Cell, Field, Lines, json},
    telemetry::ByService,
};

const FIELDS: [Field; 9] = [
    TIME,
    SERVICE,
    Field::required("kind"),
    Field::optional("version"),
    Field::optional("previous_version"),
    Field::optional("instances"),
    Field::optional("by_sentinel"),
    Field::optional("name"),
    Field::optional("setting"),
];

const KINDS: &[(&str, ChangeKind)] =
    &[("deploy", ChangeKind::Deploy), ("config", ChangeKind::Config), ("flag", ChangeKind::Flag)];

/// In time order.
pub fn read(lines: &mut Lines<'_>) -> Result<ByService<Change>, Flaw> {
    let mut changes = Vec::new();
    json::records(
        lines,
        FIELDS,
        |[time, service, kind, version, previous_version, instances, by_sentinel, name, setting]| {
            if !instances.nested && instances.trimmed().contains([',', ' ']) {
                return Err(instances.refuse("is not a list; write it like [\"a\", \"b\"]"));
            }
            let kind = kind.keyword(KINDS)?;
            // A capture writes all that it knows of a setting. A person writes its name.
            let setting = match setting.nested {
                _ if kind == ChangeKind::Deploy => None,
                true => Some(
                    serde_json::from_str(setting.trimmed())
                        .map_err(|_| setting.refuse("is not as a capture writes it"))?,
                ),
                false => Setting::named(name.given().unwrap_or(&setting).trimmed()),
            };
            changes.push(Change {
                time: time.time()?,
                service: service.name()?,
                kind,
                version: version.optional_name()?,
                previous_version: previous_version.optional_name()?,
                instances: json::items(&instances)?.iter().map(Cell::name).collect::<Result<_, _>>()?,
                by_sentinel: by_sentinel.flag()?.unwrap_or(false),
                namesakes_in: Vec::new(),
                setting,
            });
            Ok(())
        },
    )?;
    changes.sort_by(|a, b| key(a).cmp(&key(b)));
    changes.dedup();
    Ok(ByService::new(changes.into_iter().map(Arc::new).collect(), |change| [&change.service]))
}

fn key(change: &Change) -> impl Ord {
    (
        change.time,
        &change.service,
        change.kind,
        &change.version,
        &change.previous_version,
        &change.instances,
        &change.setting,
        change.by_sentinel,
    )
}
