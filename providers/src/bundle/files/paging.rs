//! `paging.json`: who is on call, and where the team talks.

use sentinel_domain::{
    Name, UserId,
    observation::{OnCallEntry, OnCallRoster},
};
use serde::{Deserialize, Deserializer};

use crate::bundle::{
    error::Flaw,
    read::{
        Cell, Lines,
        json::{self, Count, Named},
    },
};

pub struct Paging {
    pub roster: OnCallRoster,
    pub channel: Option<Name>,
}

#[derive(Deserialize)]
#[serde(expecting = "an object")]
struct PagingFile {
    #[serde(default, deserialize_with = "name_or_blank")]
    escalation_policy: Option<Name>,
    on_calls: Vec<OnCall>,
    #[serde(default, deserialize_with = "name_or_blank")]
    channel: Option<Name>,
}

#[derive(Deserialize)]
#[serde(expecting = "an on-call entry")]
struct OnCall {
    escalation_policy: Named<Name>,
    escalation_level: Count<u32>,
    #[serde(default, deserialize_with = "name_or_blank")]
    user: Option<UserId>,
}

fn name_or_blank<'de, D: Deserializer<'de>, T: for<'t> From<&'t str>>(value: D) -> Result<Option<T>, D::Error> {
    json::scalar(value, "name", Cell::optional_name)
}

pub(in crate::bundle) fn read(lines: &mut Lines<'_>) -> Result<Paging, Flaw> {
    let PagingFile { escalation_policy, on_calls, channel } = json::document(lines)?;
    let entries = on_calls.into_iter().map(|on_call| OnCallEntry {
        escalation_policy: on_call.escalation_policy.0,
        escalation_level: on_call.escalation_level.0,
        user: on_call.user,
        name: None,
        email: None,
    });
    Ok(Paging { roster: OnCallRoster { escalation_policy, entries: entries.collect() }, channel })
}
