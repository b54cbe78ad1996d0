//! The API's account of itself, held against what it does.

use std::collections::BTreeSet;

use serde_json::{Value, json};

use crate::support::*;

fn operations(document: &Value) -> Vec<(String, &String, &Value)> {
    let paths = document["paths"].as_object().unwrap().iter();
    paths
        .flat_map(|(path, it)| it.as_object().unwrap().iter().map(move |it| (it.0.to_uppercase(), path, it.1)))
        .collect()
}

pub fn assert_fits(document: &Value, content: &Value, value: &Value, what: &str) {
    let schema = &content["content"]["application/json"]["schema"];
    assert!(!schema.is_null(), "{what} is not described");
    let schema = json!({"allOf": [schema], "components": document["components"]});
    let errors =
        Vec::from_iter(jsonschema::draft202012::new(&schema).unwrap().iter_errors(value).map(|it| it.to_string()));
    assert_eq!(errors, [""; 0], "{what}");
}

#[test]
fn the_document_the_identity_and_the_manual_list_the_same_routes_and_each_is_guarded_as_described() {
    let server = Server::start(&[], &[]);
    let (document, identity) = (server.get("/openapi.json").body, server.get("/api").body);
    assert_eq!([&identity["name"], &identity["version"]], ["sentinel", env!("CARGO_PKG_VERSION")]);
    let described = BTreeSet::from_iter(operations(&document).iter().map(|it| format!("{} {}", it.0, it.1)));
    let listed = items(&identity["routes"]).iter().map(|it| format!("{} {}", text(&it["method"]), text(&it["path"])));
    assert_eq!(described, BTreeSet::from_iter(listed));
    assert_eq!(described, BTreeSet::from_iter(all_of(include_str!("../../docs/api.md"), "`((?:GET|POST) /[^`?]*)")));

    let visitor = Visitor::with_token(&server, OPERATOR);
    for (method, path, operation) in operations(&document) {
        let path = path.replace("{provider}", "slack").replace(['{', '}'], "");
        let reason = |headers: &[_]| server.send(&method, &path, headers, "").body["reason"].clone();
        let schemes = operation["security"].to_string();
        assert_eq!(reason(&[]) == "unauthorized", schemes.contains("token"), "{method} {path}");
        let only_a_token = schemes.contains("token") && !schemes.contains("cookie");
        assert_eq!(reason(&[("cookie", &visitor.cookie)]) == "unauthorized", only_a_token, "{method} {path}");
        assert!(method == "GET" || !schemes.contains("cookie"), "{path} acts on a cookie alone");
        assert_ne!(reason(&[("authorization", "Bearer operator-token")]), "no_route", "{method} {path}");
    }
}

#[test]
fn what_the_routes_take_and_give_through_a_whole_incident_fits_the_document() {
    let server = Server::replaying("golden_path");
    let (document, token) = (server.get("/openapi.json").body, server.token("PALICE1"));
    let id = server.incident("triggered", "Q1");
    let post = |path: &str, body: Value, status: u16| {
        let (reply, operation) =
            (server.post(&path.replace("{id}", &id), &token, &body), &document["paths"][path]["post"]);
        assert_eq!(reply.status, status, "{path}: {}", reply.text);
        assert_fits(&document, &operation["requestBody"], &body, path);
        let described = operation["responses"].get(status.to_string()).unwrap_or(&operation["responses"]["default"]);
        assert_fits(&document, described, &reply.body, path);
    };
    let is_elsewhere = |path: &str| path.contains("oauth") || path == "/triage-runs/{id}";
    let read_all = || {
        for (_, path, operation) in operations(&document).into_iter().filter(|it| it.0 == "GET") {
            if operation["responses"]["200"]["content"].get("application/json").is_some() && !is_elsewhere(path) {
                assert_fits(
                    &document,
                    &operation["responses"]["200"],
                    &server.get(&path.replace("{id}", &id)).body,
                    path,
                );
            }
        }
    };

    let request = server.status_when(&id, "waiting_for_approval")["approval_request"]["id"].clone();
    read_all();
    for status in [200, 409] {
        let decision = json!({"request_id": request, "approver_id": "PALICE1", "decision": "approve"});
        post("/investigations/{id}/approval", decision, status);
    }
    server.status_when(&id, "completed");
    post("/watches", json!({"service": "cart-service"}), 202);
    post("/changes", json!({"time": "2026-03-10T14:00:00Z", "service": "cart-service", "kind": "flag"}), 202);
    post("/mode", json!({"mode": "advise"}), 200);
    read_all();

    let status = &document["components"]["schemas"]["StatusView"];
    assert!(items(&status["required"]).contains(&json!("suspects")), "{status}");
}
