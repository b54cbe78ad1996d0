//! Who is on call. The answer decides who may approve, so it is whole or it is a failure.

use sentinel_domain::{
    ExternalId, Name, ServiceName, UserId,
    observation::{OnCallEntry, OnCallRoster, PagedService, Reading},
};
use serde_json::Value;

use super::{
    PagerDuty,
    fields::{id, label},
    rest::walk,
};
use crate::{
    failures::{malformed, permanent},
    fields::words,
    http::{Api, Call},
    source::Answer,
};

const MOST_ROSTER_PAGES: usize = 10;
/// PagerDuty serves no offset beyond this.
const MOST_SERVICE_PAGES: usize = 100;

/// The Incident is read each time, because reassigning it changes its policy.
pub(super) async fn of_incident(pagerduty: &PagerDuty, incident: &ExternalId) -> Answer<OnCallRoster> {
    let incident = read_incident(&pagerduty.rest, incident).await?;
    roster(&pagerduty.on_calls, id(&incident["escalation_policy"]["id"])).await
}

pub(super) async fn service_of(api: &Api, incident: &ExternalId) -> Answer<Option<PagedService>> {
    Ok(service(&read_incident(api, incident).await?["service"]))
}

async fn read_incident(api: &Api, incident: &ExternalId) -> Answer<Value> {
    let reply = api.json::<Value>(Call::get(["incidents", incident]).fresh()).await?;
    let incident = Some(&reply.body["incident"]).filter(|it| it.is_object());
    incident.cloned().ok_or_else(|| malformed("the reply has no incident"))
}

pub(super) async fn of_service(pagerduty: &PagerDuty, service: &ServiceName) -> Answer<Option<OnCallRoster>> {
    let (all, catalogue) = (services(&pagerduty.rest).await?, &pagerduty.catalogue);
    let stands_for_it = |it: &&PagedService| catalogue.paged(Some(&it.id), Some(&it.name)).as_ref() == Some(service);
    let mut matches: Vec<_> = all.iter().filter(stands_for_it).collect();
    // What the entry lists outranks what merely has a like name.
    let listed: Vec<_> =
        catalogue.entry(service).iter().flat_map(|it| &it.pagerduty).map(|it| it.to_lowercase()).collect();
    let is_listed = |it: &&PagedService| [&it.id, &it.name].iter().any(|name| listed.contains(&name.to_lowercase()));
    if matches.iter().any(is_listed) {
        matches.retain(is_listed);
    }

    let Some(first) = matches.first() else {
        if all.truncated || !all.gaps.is_empty() {
            let words = format!("{service} is not among the PagerDuty services that could be read, which are not all");
            return Err(permanent(words));
        }
        return Ok(None);
    };
    if matches.iter().any(|other| other.escalation_policy != first.escalation_policy) {
        let names: Vec<_> = matches.iter().map(|it| format!("{} ({})", it.name, it.id)).collect();
        let words = format!(
            "the approvers of {service} depend on which PagerDuty service is paged, since their escalation policies \
             differ; to choose, list one as `pagerduty` in its [[services]] entry: {}",
            names.join(", ")
        );
        return Err(permanent(words));
    }
    roster(&pagerduty.on_calls, first.escalation_policy.clone()).await.map(Some)
}

pub(super) async fn services(api: &Api) -> Answer<Reading<PagedService>> {
    walk(api, Call::get(["services"]), "services", MOST_SERVICE_PAGES, service).await
}

fn service(service: &Value) -> Option<PagedService> {
    let escalation_policy = id(&service["escalation_policy"]["id"]);
    Some(PagedService { id: id(&service["id"])?, name: label(service)?.into(), escalation_policy })
}

async fn roster(api: &Api, escalation_policy: Option<Name>) -> Answer<OnCallRoster> {
    // Without a filter the answer would be about the whole account.
    let Some(policy) = &escalation_policy else { return Ok(OnCallRoster { escalation_policy, entries: Vec::new() }) };
    // Without `since` and `until` it is about now, by PagerDuty's clock.
    let call = Call::get(["oncalls"]).query("escalation_policy_ids[]", policy).query("include[]", "users").fresh();
    let entries = walk(api, call, "oncalls", MOST_ROSTER_PAGES, entry).await?;
    if entries.truncated {
        return Err(malformed(format!("its list of who is on call goes on after {MOST_ROSTER_PAGES} pages")));
    }
    Ok(OnCallRoster { escalation_policy, entries: entries.iter().cloned().collect() })
}

fn entry(entry: &Value) -> Option<OnCallEntry> {
    let user = &entry["user"];
    let is_a_user = matches!(words(&user["type"]), None | Some("user" | "user_reference"));
    let level = entry["escalation_level"].as_u64().and_then(|level| level.try_into().ok());
    Some(OnCallEntry {
        escalation_policy: id(&entry["escalation_policy"]["id"])?,
        escalation_level: level.unwrap_or(u32::MAX),
        user: id(&user["id"]).filter(|_| is_a_user && user["deleted_at"].is_null()).map(|id| UserId::new(&*id)),
        name: label(user).map(str::to_owned),
        email: words(&user["email"]).map(str::to_owned),
    })
}
