//! Every request against DataHub's schema and GitHub's specification, and DataHub's documented replies.

use std::{collections::BTreeSet, process::Command};

use sentinel_stand_ins::contract::{Spec, document};

use super::*;

/// What the schema finds wrong with each body.
fn faults(bodies: &[Value]) -> Value {
    let (file, mut command) = (ConfigFile::of(&json!(bodies).to_string()), Command::new("python3"));
    finish(command.arg(concat!(env!("CARGO_MANIFEST_DIR"), "/tests/support/check-graphql.py")).arg(file.path())).json()
}

#[test]
#[ignore = "needs SENTINEL_SHARED, and python3 with graphql-core"]
fn every_request_fits_its_schema() {
    let (mut bodies, mut writes, spec) = (Vec::new(), BTreeSet::new(), Spec::load("github/openapi.json"));
    for (scenario, owner) in [("data_freshness", ANALYTICS), ("data_schema", INGEST), ("data_pii", ANALYTICS)] {
        let warehouse = Warehouse::of(scenario);
        let service = warehouse.serve("live", "poll = false");
        let status = service.approve(&service.investigate(&warehouse.failure()), owner);
        service.investigate(&serde_json::from_str(&warehouse.failure().to_string().replace("PROD", "DEV")).unwrap());
        // An empty store meets the documents of the same failure.
        warehouse.serve("advise", "poll = false").investigate(&warehouse.failure());
        assert!(service.server.get("/live/connectivity").text.contains("urn:li:corpuser:sentinel"), "{status}");

        bodies.extend(warehouse.datahub.server.requests().iter().map(Request::json));
        // Listing labels was trimmed from this copy of the specification.
        for request in warehouse.github.server.requests().iter().filter(|it| !it.path.ends_with("/labels")) {
            spec.check(request);
            writes.extend(
                (request.method != "GET")
                    .then(|| format!("{} {}", request.method, request.path.split('/').nth(4).unwrap())),
            );
        }
    }
    assert_eq!(Vec::from_iter(writes), ["POST git", "POST issues", "POST pulls", "PUT contents"]);
    let sent: BTreeSet<_> = bodies.iter().map(|it| text(&it["query"]).to_owned()).collect();
    for file in files_in(concat!(env!("CARGO_MANIFEST_DIR"), "/providers/src/datahub/operations").as_ref()) {
        assert!(sent.contains(&std::fs::read_to_string(&file).unwrap()), "{} was never sent", file.display());
    }
    assert_eq!(faults(&bodies), json!([]));

    let mut wrong = [json!({"query": "query { me { shoeSize } }", "variables": {}}), Value::Null];
    wrong[1] = bodies.iter().find(|it| it["variables"]["input"]["state"].is_string()).unwrap().clone();
    wrong[1]["variables"]["input"]["state"] = "PUBLIC".into();
    assert_eq!(items(&faults(&wrong)).len(), 2);
}

#[test]
#[ignore = "needs SENTINEL_SHARED"]
fn the_documented_events_and_error_reply_are_read_as_what_they_say() {
    let warehouse = Warehouse::of("data_freshness");
    let polled = document("datahub/events/poll-response.constructed.json");
    warehouse.datahub.server.intercept(move |request, _| match request.method.as_str() {
        "GET" => Response::json(200, &polled),
        _ => Response::json(200, &document("datahub/examples/graphql-error.docs.json")),
    });
    let service = warehouse.serve("dry_run", "");
    let listed = eventually("the polled failure", || {
        service.server.get("/investigations").body["investigations"].get(0).cloned()
    });
    let status = crate::model::settled(&service.server, text(&listed["id"]));
    assert_eq!(
        [&status["title"], &status["status"]],
        ["An assertion on shop.public.orders failed", "insufficient_confidence"]
    );
    assert!(status["evidence_gaps"].to_string().contains("Expected a corp user urn"), "{}", status["evidence_gaps"]);

    let starts_one = |event: &Value| {
        let reply = service.server.post("/webhooks/datahub", OPERATOR, event);
        assert_eq!(reply.status, 202, "{event}");
        reply.body["investigation_id"].is_string()
    };
    let mut events = document("datahub/events/entity-change-events.docs.json").as_object().unwrap().clone();
    events.extend(document("datahub/events/cloud-events.docs.json").as_object().unwrap().clone());
    let failed = events["Completed Assertion Run Event"].to_string().replace("SUCCESS", "FAILURE");
    let failures: BTreeSet<_> = events.iter().filter(|it| starts_one(it.1)).map(|it| it.0.as_str()).collect();
    assert_eq!(failures, ["Incident Change Event", "Remove Dataset Schema Field Event"].into());
    assert!(starts_one(&serde_json::from_str(&failed).unwrap()));
    assert!(!starts_one(&document("datahub/events/metadata-change-log.docs.json")));
}
