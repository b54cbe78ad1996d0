//! Many services that fail at once, each for a cause of its own.

use std::collections::BTreeSet;

use sentinel_domain::tool::{ToolInput, inputs::GetOnCall};
use serde_json::Value;

use crate::{fleet::*, support::*};

fn ask(fleet: &Fleet, node: &Server, incident: usize, service: usize) -> Value {
    let id = text(&node.deliver(&fleet.page(incident, service).body).body["investigation_id"]).to_owned();
    let has_stopped = |it: &Value| it["status"] != "running" || it["next_collection_at"].is_string();
    let status = eventually("a proposal", || Some(node.status(&id)).filter(has_stopped));
    assert_eq!(status["status"], "waiting_for_approval", "{status:#}");
    assert_eq!(status["recommendation"]["service"], fleet.services[service]);
    status
}

/// There are more of them than one scan of all services keeps anomalies for.
#[test]
#[ignore = "needs a real API server"]
fn each_incident_rolls_back_its_own_service_and_no_other() {
    let fleet = Fleet::start(45);
    let node = fleet.serve("", &[]);
    let token = go_live(&node);
    let paged = [0, 21, 44];
    for waiting in at_once(paged.len(), |at| ask(&fleet, &node, at, paged[at])) {
        assert_eq!(items(&waiting["service_reports"]).len().max(1), 1, "{:#}", waiting["service_reports"]);
        assert_eq!(node.decide(&waiting, &token, ON_CALL, "approve").status, 200);
        let ended = node.status_when(text(&waiting["id"]), "completed");
        assert_eq!(ended["remediation_result"]["outcome"], "mitigated", "{}", ended["remediation_result"]);
    }
    assert_eq!(fleet.effective_patches(), paged.map(|at| (fleet.services[at].clone(), 1)).into());
}

#[test]
#[ignore = "needs a real API server"]
fn incidents_share_telemetry_but_neither_their_audit_nor_an_on_call_check() {
    const SERVICES: usize = 3;
    let fleet = Fleet::start(SERVICES);
    let node = fleet.serve("", &[]);
    go_live(&node);
    let rosters = || fleet.pagerduty.server.requests().iter().filter(|it| it.path.ends_with("/oncalls")).count();
    let at_start = rosters();
    let waiting = at_once(3 * SERVICES, |at| ask(&fleet, &node, at, at % SERVICES));

    let asked = fleet.datadog.server.requests();
    let of_telemetry: Vec<_> = asked.iter().filter(|it| it.method == "POST").map(|it| (&it.path, &it.body)).collect();
    let different: BTreeSet<_> = of_telemetry.iter().collect();
    assert!(!different.is_empty() && different.len() == of_telemetry.len(), "{of_telemetry:#?}");

    let calls = |status: &Value, tool: &str| {
        let audit = node.audit(text(&status["id"]));
        items(&audit["events"])
            .iter()
            .filter(|it| it["event"] == "tool_called" && it.to_string().contains(tool))
            .count()
    };
    assert!(waiting.iter().all(|it| calls(it, "observe.query_metrics_range") > 0));
    let checks: usize = waiting.iter().map(|it| calls(it, GetOnCall::NAME)).sum();
    let rosters = rosters() - at_start;
    assert!(checks >= SERVICES && rosters >= checks, "{rosters} reads for {checks} checks");
}
