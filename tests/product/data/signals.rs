//! From DataHub's events to Investigations.

use super::*;

fn listed(service: &Service) -> Vec<Value> {
    items(&service.server.get("/investigations").body["investigations"]).to_vec()
}

fn polls_up_to_date(warehouse: &Warehouse) {
    let is_at_the_end =
        |it: &Request| it.parameter("offsetId") == Some(warehouse.datahub.catalog().events.len().to_string());
    eventually("a poll", || warehouse.datahub.server.requests().iter().any(is_at_the_end).then_some(()));
}

#[test]
fn one_failure_is_one_investigation_however_it_is_told_and_our_own_writes_start_none() {
    let warehouse = Warehouse::of("data_freshness");
    let service = warehouse.serve("live", "");
    polls_up_to_date(&warehouse);
    warehouse.datahub.catalog().events.extend([warehouse.failure(), warehouse.failure()]);
    let id = eventually("the polled failure", || listed(&service).pop())["id"].clone();
    let in_an_envelope = json!({"event_type": "EntityChangeEvent_v1", "event": warehouse.failure(), "meta": {}});
    for id_again in
        at_once(6, |copy| service.signal(&[in_an_envelope.clone(), json!([warehouse.run("FAILURE", 1)])][copy % 2]))
    {
        assert_eq!(id_again, id);
    }
    service.approve(&service.once(&id, "its end", |it| it["status"] == "completed"), ANALYTICS);
    polls_up_to_date(&warehouse);
    assert_eq!((warehouse.datahub.catalog().events.len(), listed(&service).len()), (5, 1));
}

#[test]
fn polling_goes_on_from_its_stored_offset_after_kill_9() {
    let warehouse = Warehouse::of("data_freshness");
    warehouse.datahub.catalog().events.push(warehouse.incident(0));
    let mut service = warehouse.serve("dry_run", "");
    polls_up_to_date(&warehouse);
    service.server.kill();
    warehouse.datahub.catalog().events.push(warehouse.failure());
    service.server.restart();
    polls_up_to_date(&warehouse);
    let titles = Vec::from_iter(listed(&service).iter().map(|it| it["title"].clone()));
    assert_eq!(titles, ["An assertion on marts.daily_revenue failed"]);
}

#[test]
fn the_columns_of_one_schema_change_are_one_failure() {
    let warehouse = Warehouse::of("data_schema");
    let service = warehouse.serve("dry_run", "");
    let asset = warehouse.datahub.catalog().asset("raw.payments").clone();
    let at = text(&asset["schema_changes"][0]["time"]).parse::<chrono::DateTime<chrono::Utc>>().unwrap();
    let event = |column: &str| {
        json!({"entityUrn": asset["urn"], "category": "TECHNICAL_SCHEMA", "operation": "REMOVE",
            "parameters": {"fieldPath": column}, "auditStamp": {"time": at.timestamp_millis()}})
    };
    let status = service.investigate(&json!([event("fee"), event("tax")]));
    assert_eq!((cause(&status), listed(&service).len()), (["raw.payments", "schema_change", "high"], 1));
}

#[test]
fn what_is_no_failure_or_no_event_starts_nothing_and_says_why() {
    let warehouse = Warehouse::of("data_freshness");
    let service = warehouse.serve("dry_run", "poll = false");
    let post = |token: &str, body: &Value| service.server.post("/webhooks/datahub", token, body);
    assert_eq!(post("wrong", &warehouse.failure()).status, 401);
    for (body, words) in [(json!({}), "has no entityUrn"), (json!(vec![1; 1001]), "more than 1000")] {
        let reply = post(OPERATOR, &body);
        assert!(reply.status == 400 && reply.text.contains(words), "{}", reply.text);
    }
    for verdict in ["SUCCESS", "ERROR", "INIT"] {
        assert_eq!(post(OPERATOR, &warehouse.run(verdict, 0)).body["ignored"], true);
    }
    assert!(listed(&service).is_empty() && warehouse.datahub.server.requests().iter().all(|it| it.method != "GET"));
    let off = Server::start(&[], &[]).post("/webhooks/datahub", OPERATOR, &warehouse.failure());
    assert_eq!(off.body["reason"], "DataHub is not configured");
}
