//! An Incident's log, its notes, and the Incidents before it.

use sentinel_domain::{FailureKind, evidence::GapReason, observation::Deed};
use sentinel_providers::{
    gate::Access,
    source::{PagingSource, Preflight},
};
use sentinel_stand_ins::{Response, pagerduty::FROM};
use serde_json::json;

use super::{INCIDENT, Rig, note};

#[tokio::test]
async fn the_log_tells_what_people_did_once_each_and_leaves_out_our_notes() {
    let rig = Rig::new();
    let pagerduty = rig.connect();
    rig.vendor.escalate("alice", "bob");
    rig.vendor.acknowledge("bob");
    pagerduty.add_note(&INCIDENT.into(), &note("m1", &["Diagnosis"])).await.unwrap();
    rig.vendor.note("bob", "Looking at [SENTINEL note above]");
    rig.vendor.resolve("bob");

    let log = pagerduty.log(&INCIDENT.into()).await.unwrap();
    let told: Vec<_> = log.iter().map(|it| (it.deed, it.by.as_deref().unwrap(), it.detail.as_deref())).collect();
    let expected = [
        (Deed::Triggered, "checkout-service", None),
        (Deed::Escalated, "alice", Some("bob")),
        (Deed::Acknowledged, "bob", None),
        (Deed::Noted, "bob", Some("Looking at [SENTINEL note above]")),
        (Deed::Resolved, "bob", None),
    ];
    assert_eq!(told, expected);
    assert!(log.gaps.is_empty() && !log.truncated);
    assert!(rig.gate.accesses().iter().all(|access| !matches!(access, Access::Read { .. })));
}

#[tokio::test]
async fn a_repeated_entry_counts_once_and_an_unreadable_one_is_a_gap() {
    let rig = Rig::new();
    let entry = |id, at| json!({"id": id, "type": "resolve_log_entry", "created_at": at});
    let entries = [entry("R1", "2026-01-01T00:00:00Z"), entry("R1", "2026-01-01T00:00:00Z"), entry("R2", "soon")];
    rig.answer("/log_entries", Response::json(200, &json!({"log_entries": entries})));
    let log = rig.connect().log(&INCIDENT.into()).await.unwrap();
    assert_eq!((log.items.len(), log.gaps.len(), log.gaps[0].reason), (1, 1, GapReason::Unreadable));
}

#[tokio::test]
async fn a_part_of_the_log_that_fails_is_a_gap() {
    for (failing, left) in [("/notes", Deed::Triggered), ("/log_entries", Deed::Noted)] {
        let rig = Rig::new();
        rig.vendor.note("bob", "On it");
        rig.answer(failing, Response::text(500, "text/plain", ""));
        let log = rig.connect().log(&INCIDENT.into()).await.unwrap();
        assert_eq!(log.iter().map(|it| it.deed).collect::<Vec<_>>(), [left]);
        assert_eq!(
            log.gaps.iter().map(|it| it.reason).collect::<Vec<_>>(),
            [GapReason::Failed(FailureKind::Retryable)]
        );
    }
}

#[tokio::test]
async fn a_note_is_added_once_even_if_the_first_reply_is_lost() {
    let rig = Rig::new();
    let add = async |marker| rig.connect().add_note(&INCIDENT.into(), &note(marker, &["One", "Two"])).await;
    rig.vendor.server.intercept(|request, usual| match (usual(request), request.method.as_str()) {
        (_, "POST") => Response::text(502, "text/plain", ""),
        (reply, _) => reply,
    });
    assert_eq!(add("m1").await.unwrap_err().kind, FailureKind::Retryable);
    rig.vendor.server.behave();
    add("m1").await.unwrap();
    assert_eq!(rig.vendor.notes().len(), 1);
    assert!(rig.vendor.notes()[0].starts_with("One\nTwo\n\n[SENTINEL note "));

    add("m2").await.unwrap();
    assert_eq!(rig.vendor.notes().len(), 2);
    assert_eq!(rig.vendor.server.requests().last().unwrap().header("from"), Some(FROM));
    assert_eq!(rig.gate.accesses().last(), Some(&Access::Write));
}

#[tokio::test]
async fn a_note_that_is_not_confirmed_is_a_failure() {
    let rig = Rig::new();
    rig.answer("/notes", Response::json(200, &json!({"notes": []})));
    let failure = rig.connect().add_note(&INCIDENT.into(), &note("m1", &["One"])).await.unwrap_err();
    assert_eq!(failure.kind, FailureKind::MalformedOutput);
}

#[tokio::test]
async fn a_note_stays_plain_and_a_long_one_is_cut_and_keeps_its_tag() {
    let rig = Rig::new();
    let (marked, long) = ("<!channel> @here <b>x</b> [x](y) 1 < 2", "🔥 ".repeat(900));
    let lines = [[marked].as_slice(), &[long.as_str(); 9]].concat();
    for _ in 0..2 {
        rig.connect().add_note(&INCIDENT.into(), &note("m1", &lines)).await.unwrap();
    }
    let [content] = &rig.vendor.notes()[..] else { panic!("expected one note") };
    assert!(["<!", "@here", "<b", "]("].iter().all(|it| !content.contains(it)));
    assert!(content.replace('\u{2060}', "").starts_with(marked));
    assert!(content.chars().count() < 8200 && content.contains("did not fit"));
}

#[tokio::test]
async fn without_an_author_a_note_fails_and_the_preflight_says_so() {
    let mut rig = Rig::new();
    assert_eq!(&*rig.connect().prove().await.unwrap(), "read services and on-calls at 127.0.0.1");
    for from in [None, Some(" ".to_owned())] {
        rig.settings.from = from;
        let failure = rig.connect().add_note(&INCIDENT.into(), &note("m1", &["One"])).await.unwrap_err();
        assert!(failure.kind == FailureKind::Permanent && failure.message.contains("`from` in [pagerduty]"));
        assert!(rig.connect().prove().await.unwrap().contains("no note can be added until `from`"));
    }
    assert!(rig.vendor.notes().is_empty());
}

#[tokio::test]
async fn past_incidents_come_closest_first() {
    let rig = Rig::new();
    rig.vendor.add_past_incident("PFAR", "Far", "2026-01-01T00:00:00Z", 1.0);
    rig.vendor.add_past_incident("PNEAR", "Near", "2026-01-02T00:00:00-05:00", 9.5);
    let past = rig.connect().past_incidents(&INCIDENT.into()).await.unwrap();
    assert_eq!(past.iter().map(|it| (&*it.id, &*it.title)).collect::<Vec<_>>(), [("PNEAR", "Near"), ("PFAR", "Far")]);
    assert_eq!(past.items[0].created_at, "2026-01-02T05:00:00Z".parse().ok());
}

#[tokio::test]
async fn a_plan_without_past_incidents_is_a_gap_that_trips_nothing() {
    for status in [402, 403] {
        let rig = Rig::new();
        rig.answer("/past_incidents", Response::json(status, &json!({"error": {"message": "No", "code": 2014}})));
        let past = rig.connect().past_incidents(&INCIDENT.into()).await.unwrap();
        assert_eq!((past.items.len(), past.gaps[0].reason, rig.gate.failures()), (0, GapReason::NotOffered, 0));
    }
}
