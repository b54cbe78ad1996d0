//! Only those on call under the Incident's own policy, now, may approve.

use sentinel_domain::{FailureKind, catalogue::Entry};
use sentinel_providers::{gate::Access, source::PagingSource};
use sentinel_stand_ins::Response;
use serde_json::json;

use super::{INCIDENT, Rig};

#[tokio::test]
async fn the_roster_confirms_only_the_incidents_own_policy() {
    let rig = Rig::new();
    let roster = rig.connect().on_call(&INCIDENT.into()).await.unwrap();
    assert_eq!(roster.entries.len(), 3);
    assert_eq!(roster.confirmed_users(), ["PALICE1".into(), "PBOBBY2".into()]);
    assert_eq!(roster.email_of(&"PBOBBY2".into()), Some("bob@example.com"));

    let asked = &rig.vendor.server.requests()[1];
    assert_eq!(asked.parameter("escalation_policy_ids[]").as_deref(), Some("PPRODUC"));
    assert_eq!((asked.parameter("since"), asked.parameter("until")), (None, None));
    assert_eq!(asked.header("accept"), Some("application/vnd.pagerduty+json;version=2"));
    assert_eq!(rig.gate.accesses(), [Access::FreshRead, Access::FreshRead]);
}

#[tokio::test]
async fn a_handover_or_a_reassignment_shows_at_once() {
    let rig = Rig::new();
    let pagerduty = rig.connect();
    let now = async || pagerduty.on_call(&INCIDENT.into()).await.unwrap().confirmed_users();
    assert_eq!(now().await.len(), 2);
    rig.vendor.set_on_call(&[("PCAROL3", "carol")]);
    assert_eq!(now().await, ["PCAROL3".into()]);
    rig.vendor.reassign("POFFICE");
    assert_eq!(now().await, ["POSCAR1".into()]);
}

#[tokio::test]
async fn a_roster_is_read_to_its_last_page_or_not_at_all() {
    let rig = Rig::new();
    let ids: Vec<_> = (0..1000).map(|n| format!("P{n}")).collect();
    let people: Vec<_> = ids.iter().map(|id| (id.as_str(), "someone")).collect();
    rig.vendor.set_on_call(&people[..250]);
    assert_eq!(rig.approvers().await.unwrap(), ids[..250]);
    // With the entry of the other policy, that is one more than ten pages hold.
    rig.vendor.set_on_call(&people);
    assert!(rig.approvers().await.unwrap_err().message.contains("goes on after 10 pages"));
}

#[tokio::test]
async fn an_entry_without_a_real_user_or_policy_confirms_nobody() {
    let rig = Rig::new();
    let users = [
        json!(null),
        json!({"summary": "No id"}),
        json!({"id": " "}),
        json!({"id": "PAL\u{0}ICE1"}),
        json!({"id": "PSCHED1", "type": "schedule_reference"}),
        json!({"id": "PGONE01", "type": "user_reference", "deleted_at": "2026-01-01T00:00:00Z"}),
        json!({"id": "PREAL01"}),
    ];
    let mut entries = users.map(|user| json!({"user": user, "escalation_policy": {"id": "PPRODUC"}})).to_vec();
    entries.push(json!({"user": {"id": "PLOOSE1"}, "escalation_policy": null}));
    rig.answer("/oncalls", Response::json(200, &json!({"oncalls": entries})));
    assert_eq!(rig.approvers().await.unwrap(), ["PREAL01"]);
}

#[tokio::test]
async fn an_incident_without_a_policy_has_no_approver_and_the_account_is_not_asked() {
    let rig = Rig::new();
    rig.answer(INCIDENT, Response::json(200, &json!({"incident": {"id": INCIDENT, "escalation_policy": null}})));
    assert_eq!(rig.approvers().await.unwrap(), [""; 0]);
    assert_eq!(rig.vendor.server.requests().len(), 1);
}

#[tokio::test]
async fn an_incident_id_stays_one_segment_of_the_path() {
    let rig = Rig::new();
    rig.connect().on_call(&"a/b?c".into()).await.unwrap();
    assert_eq!(rig.vendor.server.requests()[0].path, "/incidents/a%2Fb%3Fc");
}

async fn policy_for(rig: &Rig, service: &str) -> Option<String> {
    let roster = rig.connect().on_call_for(&service.into()).await.unwrap()?;
    assert!(!roster.confirmed_users().is_empty());
    Some(roster.escalation_policy.unwrap().to_string())
}

#[tokio::test]
async fn a_service_is_found_by_its_entry_or_its_name_on_any_page() {
    let mut rig = Rig::new();
    (0..150).for_each(|n| rig.vendor.add_service(&format!("PFILL{n}"), &format!("Filler {n}"), "PPRODUC"));
    rig.vendor.add_service("PSEARCH", "Search API", "POFFICE");
    rig.vendor.add_service("PLEGACY", "Old name", "POFFICE");
    rig.entries = vec![Entry { pagerduty: vec!["PLEGACY".into()], ..Entry::named("web") }];
    assert_eq!(rig.connect().services().await.unwrap().items.len(), 153);
    assert_eq!(policy_for(&rig, "checkout-service").await.as_deref(), Some("PPRODUC"));
    assert_eq!(policy_for(&rig, "search-api").await.as_deref(), Some("POFFICE"));
    assert_eq!(policy_for(&rig, "web").await.as_deref(), Some("POFFICE"));
    assert_eq!(policy_for(&rig, "absent").await, None);
}

#[tokio::test]
async fn several_matches_must_agree_on_the_policy_or_the_entry_must_choose() {
    let mut rig = Rig::new();
    rig.vendor.add_service("PONE", "Search API", "PPRODUC");
    rig.vendor.add_service("PTWO", "search-api", "PPRODUC");
    assert_eq!(policy_for(&rig, "search-api").await.as_deref(), Some("PPRODUC"));

    rig.vendor.add_service("PTHREE", "Search (API)", "POFFICE");
    let failure = rig.connect().on_call_for(&"search-api".into()).await.unwrap_err();
    assert_eq!(failure.kind, FailureKind::Permanent);
    assert!(["[[services]]", "PONE", "PTWO", "PTHREE"].iter().all(|it| failure.message.contains(it)), "{failure}");

    rig.entries = vec![Entry { pagerduty: vec!["pthree".into()], ..Entry::named("search-api") }];
    assert_eq!(policy_for(&rig, "search-api").await.as_deref(), Some("POFFICE"));
}
