//! The gate: one Incident through a receiver, to its Approval Request and through its approval.
//!
//! It knows only what an operator does, the commands and the variables, so it runs unchanged against a deployed
//! receiver and real accounts. `docs/testing.md` says how.

use std::{collections::HashMap, env, thread::sleep, time::Duration};

use serde_json::Value;

use crate::{accounts::*, lab::*, support::*};

struct Gate(HashMap<String, String>);

impl Gate {
    fn variable(&self, name: &str) -> &str {
        self.0.get(name).unwrap_or_else(|| panic!("the gate needs {name}"))
    }

    fn run(&self, arguments: &[&str]) -> Value {
        finish(sentinel().envs(&self.0).args(arguments).args(["--json", "--url", self.variable("SENTINEL_GATE_URL")]))
            .json()
    }

    /// Checks the receiver, pages it, and holds the proposal to what a live one must show.
    fn propose(&self) -> Value {
        let (incident, service) = (self.variable("SENTINEL_GATE_INCIDENT"), self.variable("SENTINEL_GATE_SERVICE"));
        let status = self.run(&["trigger", "--incident", incident, "--service", service]);
        assert_eq!(status["status"], "waiting_for_approval", "{status:#}");
        assert_eq!((text(&status["external_id"]), text(&status["mode"])), (incident, "live"));
        assert_eq!((text(&status["recommendation"]["action"]), text(&status["confidence"])), ("rollback", "high"));

        for provider in ["pagerduty", "datadog", "github", "slack", "kubernetes"] {
            let is_its = |it: &&Value| text(&it["provenance"]["provider"]) == provider;
            assert!(items(&status["evidence"]).iter().filter(is_its).any(is_live), "no live Evidence from {provider}");
        }
        assert_eq!(proof(&status, "comms.get_oncall")["users"], status["authorized_approvers"]);
        assert_eq!(proof(&status, "comms.request_approval")["marker"], status["approval_request"]["id"]);
        assert!(!status.to_string().contains("infra.rollback_deployment"), "a rollback was tried unasked");
        status
    }

    /// Approves with `SENTINEL_TOKEN`, or else waits for a press in Slack, and holds the result to its receipts.
    fn approve(&self, waiting: &Value, meanwhile: impl FnOnce()) -> Value {
        let (id, request) = (text(&waiting["id"]), text(&waiting["approval_request"]["id"]));
        match self.variable("SENTINEL_GATE_APPROVAL") {
            "token" => drop(self.run(&["approve", id, "--request", request])),
            "slack" => println!("Press Approve on request {request} in Slack."),
            other => panic!("SENTINEL_GATE_APPROVAL is {other}; it must be token or slack"),
        }
        meanwhile();
        // The request's own expiry, and the limits on verification, end this wait.
        let status = loop {
            match self.run(&["status", id]) {
                status if matches!(text(&status["status"]), "running" | "waiting_for_approval") => {
                    sleep(Duration::from_secs(1));
                }
                status => break status,
            }
        };
        assert_eq!(status["approval_request"]["state"], "approved", "{}", status["approval_request"]);
        assert_eq!(status["remediation_result"]["outcome"], "mitigated", "{}", status["remediation_result"]);
        assert_eq!(proof(&status, "infra.rollback_deployment")["status"], "applied");
        assert_eq!(proof(&status, "observe.verify_recovery")["recovered"], true);
        status
    }
}

fn is_live(evidence: &Value) -> bool {
    evidence["provenance"]["receipt"] == format!("live::{}", text(&evidence["provenance"]["tool"]))
}

/// The latest Finding that a tool made with a live receipt.
fn proof<'a>(status: &'a Value, tool: &str) -> &'a Value {
    let found = items(&status["evidence"]).iter().rfind(|it| it["provenance"]["tool"] == tool && is_live(it));
    &found.unwrap_or_else(|| panic!("there is no live::{tool} receipt"))["finding"]
}

fn gate_to(accounts: &Accounts, approval: &str) -> Gate {
    let variables = [
        ("SENTINEL_GATE_URL", accounts.server.url()),
        ("SENTINEL_GATE_INCIDENT", INCIDENT),
        ("SENTINEL_GATE_SERVICE", ALERTING),
        ("SENTINEL_GATE_APPROVAL", approval),
        ("SENTINEL_TOKEN", if approval == "token" { &accounts.token } else { "" }),
        ("SENTINEL_API_TOKEN", OPERATOR),
        ("PAGERDUTY_WEBHOOK_SECRET", WEBHOOK_SECRET),
    ];
    Gate(variables.into_iter().map(|(name, value)| (name.to_owned(), value.to_owned())).collect())
}

#[test]
#[ignore = "needs a real API server, or the deployed receiver that SENTINEL_GATE_URL names"]
fn an_incident_is_diagnosed_from_live_sources_and_rolled_back_only_once_approved() {
    if env::var_os("SENTINEL_GATE_URL").is_some() {
        let gate = Gate(env::vars().collect());
        let waiting = gate.propose();
        // Without this variable, nothing is changed.
        return drop(gate.0.contains_key("SENTINEL_GATE_APPROVAL").then(|| gate.approve(&waiting, || {})));
    }
    let accounts = Accounts::ready(Stage::golden());
    let gate = gate_to(&accounts, "slack");
    let waiting = gate.propose();
    let suspect = &waiting["suspects"][0];
    assert_eq!((text(&suspect["name"]), text(&suspect["kind"])), (BLAMED, "missing_index"));
    assert!(["#847", "orders.user_id"].iter().all(|word| text(&waiting["diagnosis"]["summary"]).contains(word)));
    assert_eq!(waiting["authorized_approvers"], serde_json::json!([ON_CALL, "PBOBBY2"]));
    assert_eq!(waiting["failed_tool_calls"], serde_json::json!([]));
    accounts.assert_cluster_untouched();

    gate.approve(&waiting, || {
        accounts.press("Approve", "alice");
        accounts.follow_the_cluster();
        let page = page_of(text(&waiting["id"]));
        eventually("the wait for recovery", || accounts.server.get(&page).text.find("The signals are read at"));
    });
    assert_eq!(accounts.stage.namespace.patches(), [200]);
}

#[test]
#[ignore = "needs a real API server"]
fn the_gate_approves_with_a_personal_token_too() {
    let accounts = Accounts::ready(Stage::bare());
    let gate = gate_to(&accounts, "token");
    gate.approve(&gate.propose(), || accounts.follow_the_cluster());
    assert_eq!(accounts.stage.namespace.patches(), [200]);
}
