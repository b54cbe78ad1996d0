//! An alert is about the workload in its own namespace, and not about a namesake or a neighbour.

use std::env;

use serde_json::{Value, json};

use crate::{laptop::release, namespace::*, support::*};

fn watch(server: &Server, service: &str, namespace: &Namespace) -> Value {
    let started = server.post("/watches", OPERATOR, &json!({"service": service, "namespace": namespace.name}));
    let has_answer = |status: &Value| status["recommendation"].is_object();
    eventually("an answer", || Some(server.status(text(&started.body["investigation_id"]))).filter(has_answer))
}

#[test]
#[ignore = "needs a real Kubernetes API server"]
fn a_namesakes_deploys_are_left_out_and_a_neighbours_fault_says_that_it_may_be_unrelated() {
    let (ours, theirs) = (Namespace::create(), Namespace::create());
    ours.deploy_in_turn(&[release("calm", "v1"), release("web", "v1"), release("web", "v2-crash")]);
    theirs.deploy_in_turn(&[release("web", "v3"), release("web", "v4"), release("other", "v5")]);
    let kubeconfig = format!("{}/kubeconfig", env::var("SENTINEL_TEST_CLUSTER").unwrap());
    let namespaces = [&ours.name, &theirs.name];
    let config =
        ConfigFile::of(&format!("[[clusters]]\nname = 'a'\nkubeconfig = {kubeconfig:?}\nnamespaces = {namespaces:?}"));
    let server = Server::start(&["--config", config.path()], &[]);

    let web = watch(&server, "web", &ours);
    let was_seen = |version: &str| items(&web["evidence"]).iter().any(|it| it["finding"]["version"] == version);
    assert_eq!(["v2-crash", "v3", "v4", "v5"].map(was_seen), [true, false, false, true], "{:#}", web["evidence"]);
    assert_eq!(web["recommendation"]["action"], "rollback", "{web:#}");

    let is_doubted = |status: &Value| text(&status["diagnosis"]["summary"]).contains("may be unrelated");
    assert_eq!([&web, &watch(&server, "calm", &ours)].map(is_doubted), [false, true]);
}
