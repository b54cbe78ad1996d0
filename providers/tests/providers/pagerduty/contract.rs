//! Extended tests against PagerDuty's specification and its published replies.

use std::{collections::BTreeSet, time::Duration};

use sentinel_domain::{
    FailureKind,
    evidence::GapReason,
    observation::{Deed, PagedService},
};
use sentinel_providers::source::{PagingSource, Preflight};
use sentinel_stand_ins::contract::{Recorded, Spec};

use super::{INCIDENT, Rig, note};

#[tokio::test]
#[ignore = "needs PagerDuty's specification in SENTINEL_SHARED"]
async fn every_request_fits_the_specification() {
    let (spec, rig, incident) = (Spec::load("pagerduty/openapi.json"), Rig::new(), &INCIDENT.into());
    let pagerduty = rig.connect();
    pagerduty.prove().await.unwrap();
    pagerduty.on_call(incident).await.unwrap();
    pagerduty.on_call_for(&"checkout-service".into()).await.unwrap();
    pagerduty.log(incident).await.unwrap();
    pagerduty.past_incidents(incident).await.unwrap();
    pagerduty.add_note(incident, &note("m1", &["One"])).await.unwrap();

    let requests = rig.vendor.server.requests();
    requests.iter().for_each(|request| spec.check(request));
    assert_eq!(requests.iter().map(|it| (&it.method, &it.path)).collect::<BTreeSet<_>>().len(), 7);
}

#[tokio::test]
#[ignore = "needs PagerDuty's examples in SENTINEL_SHARED"]
async fn every_published_reply_reads_as_it_should() {
    let (recorded, rig, incident) = (Recorded::of("pagerduty"), Rig::new(), &"PT4KHLK".into());
    let serve = |names: &[&str]| {
        let replies: Vec<_> =
            names.iter().map(|it| (recorded.file(it)["request"].clone(), recorded.response(it))).collect();
        rig.vendor.server.intercept(move |request, _| {
            replies
                .iter()
                .find(|(it, _)| it["method"] == request.method && it["path"] == request.path)
                .unwrap()
                .1
                .clone()
        });
    };

    for (name, level) in [("get_oncalls.example", 2), ("get_oncalls_permanent.assembled", 1)] {
        serve(&["get_incidents_one.example", name]);
        let roster = rig.connect().on_call(incident).await.unwrap();
        assert_eq!((roster.confirmed_users(), roster.entries[0].escalation_level), (vec!["PT23IWX".into()], level));
        assert_eq!(roster.escalation_policy.as_deref(), Some("PT20YPA"));
    }

    serve(&[
        "get_services.example",
        "get_incidents_log_entries.example",
        "get_incidents_notes.example",
        "post_incidents_notes.example",
        "get_incidents_past_incidents.example",
    ]);
    let (id, name, escalation_policy) = ("PIJ90N7".into(), "My Application Service".into(), Some("PT20YPA".into()));
    let services = rig.connect().services().await.unwrap();
    assert_eq!(services.iter().collect::<Vec<_>>(), [&PagedService { id, name, escalation_policy }]);
    let log = rig.connect().log(incident).await.unwrap();
    let told: Vec<_> = log.iter().map(|it| (it.time.to_string(), it.deed, it.by.as_deref().unwrap())).collect();
    let expected = [
        ("2013-03-06 20:28:42 UTC".into(), Deed::Noted, "A Global Event Rule"),
        ("2013-03-06 20:28:51 UTC".into(), Deed::Noted, "Earline Greenholt"),
        ("2015-11-07 00:14:20 UTC".into(), Deed::Triggered, "My Mail Service"),
    ];
    assert_eq!((told.as_slice(), log.gaps.len()), (expected.as_slice(), 0));
    let past = rig.connect().past_incidents(incident).await.unwrap();
    assert_eq!(past.iter().map(|it| &*it.id).collect::<Vec<_>>(), ["PFBE9I2", "P1J6V6M", "P6HPX5N"]);
    rig.connect().add_note(incident, &note("m1", &["One"])).await.unwrap();

    use FailureKind::*;
    for (name, kind) in [
        ("error_400.assembled", Permanent),
        ("error_401.assembled", Authorization),
        ("error_402.assembled", Permanent),
        ("error_403.assembled", Authorization),
        ("error_404.assembled", Permanent),
        ("error_429.example", RateLimit),
    ] {
        rig.answer("", recorded.response(name));
        let failure = rig.connect().on_call(incident).await.unwrap_err();
        assert_eq!((failure.kind, failure.retry_after), (kind, (kind == RateLimit).then_some(Duration::from_secs(20))));
        assert!(
            failure.message.contains(recorded.file(name)["response"]["body"]["error"]["message"].as_str().unwrap())
        );
    }
    rig.answer("", recorded.response("error_402.assembled"));
    assert_eq!(rig.connect().past_incidents(incident).await.unwrap().gaps[0].reason, GapReason::NotOffered);

    let (not_called, changes) = ("the route is not called", "changes come from the systems that make them");
    let (by_hand, expanded) = ("the operator makes the subscription", "users are expanded within /oncalls");
    recorded.assert_all_used(&[
        ("webhook_*", "the tests of webhooks read them"),
        ("oauth_*", "PagerDuty is reached with an API key"),
        ("get_webhook_subscriptions*", by_hand),
        ("post_webhook_subscriptions*", by_hand),
        ("get_users*", expanded),
        ("get_escalation_policies*", "a policy does not say who is on call now"),
        ("get_service_dependencies*", "dependencies come from telemetry"),
        ("get_services_change_events*", changes),
        ("get_incidents_related_change_events*", changes),
        ("get_incidents_related_incidents*", not_called),
        ("get_incidents_alerts*", not_called),
        ("get_incidents.example", not_called),
        ("get_services_one*", not_called),
        ("get_priorities*", not_called),
        ("get_abilities*", not_called),
    ]);
}
