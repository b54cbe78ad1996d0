//! Every route of the API. The server, `/api` and `/openapi.json` are all made from this table.

use sentinel_actors::Tree;
use sentinel_domain::{
    approval::{ApprovalCommand, Principal},
    issue_triage::Run,
    question::Exchange,
    rating::Rating,
    scorecard::Scorecard,
};
use sentinel_engine::StatusView;

use super::{
    alerts, auth, changes, commands, data, events, health, investigations, issue_triage, metrics, modes, oauth,
    openapi,
    operation::{Access::*, Operation, get, post},
    past, slack, triggers,
};
use crate::{
    audit::Trail,
    modes::Overview,
    oauth::{Callback, Consent, Receipt},
    preflight::{Connectivity, Readiness},
    replies::{Accepted, Listing},
};

/// Routes are tried in turn, and the first takes the storms.
pub fn operations() -> Vec<Operation> {
    let command = |it: Operation| it.gives::<Accepted>(200);
    let webhook = |it: Operation| it.takes_a_vendors("application/json").gives::<triggers::Taken>(202);
    vec![
        webhook(post("/webhooks/pagerduty", Signed, triggers::pagerduty, "Follow a PagerDuty Incident")),
        post("/webhooks/slack", Signed, slack::interaction, "Take a button press or a mention from Slack")
            .takes_a_vendors("application/x-www-form-urlencoded")
            .gives_nothing(200),
        webhook(post("/webhooks/alertmanager", Token, alerts::alertmanager, "Watch Alertmanager's alerts")),
        webhook(post(
            "/webhooks/grafana",
            Token,
            alerts::grafana,
            "Watch Grafana's alerts, which may be signed instead",
        )),
        webhook(post("/webhooks/datadog", Token, alerts::datadog, "Watch a Datadog monitor's alert")),
        webhook(post("/webhooks/datahub", Token, data::datahub, "Investigate the failures among DataHub's events")),
        post("/webhooks/github", Signed, issue_triage::github, "Triage an issue")
            .takes_a_vendors("application/json")
            .gives::<issue_triage::Queued>(202),
        post("/watches", Token, triggers::watch, "Start a Watch")
            .takes::<triggers::Watch>()
            .gives::<triggers::Taken>(202),
        post("/changes", Token, changes::record, "Record a deploy, a configuration change or a flag change")
            .takes::<changes::Row>()
            .gives::<changes::Recorded>(202),
        get("/investigations", Reader, investigations::list, "List Investigations, newest first")
            .asks::<investigations::Filter>()
            .gives::<Listing>(200),
        get("/investigations/{id}", Reader, investigations::status, "An Investigation's status")
            .gives::<StatusView>(200),
        get("/investigations/{id}/audit", Reader, investigations::audit, "Its tool calls and events")
            .gives::<Trail>(200),
        get("/investigations/{id}/events", Reader, events::events, "Its events so far, and then as they happen")
            .asks::<events::Resumption>()
            .gives_text(200, "text/event-stream"),
        get("/investigations/{id}/post-mortem", Reader, investigations::post_mortem, "Its Post-Mortem")
            .gives_text(200, "text/markdown"),
        command(post("/investigations/{id}/approval", Token, commands::approval, "Approve or reject its rollback"))
            .takes::<ApprovalCommand>(),
        command(post("/investigations/{id}/renew", Token, commands::renew, "Ask for a fresh Approval Request")),
        command(post("/investigations/{id}/promote", Token, commands::promote, "Promote a Watch"))
            .takes::<commands::Promotion>(),
        command(post("/investigations/{id}/collect", Token, commands::collect, "Collect Evidence again")),
        command(post(
            "/investigations/{id}/action-items/{item}/accept",
            Token,
            commands::accept_action_item,
            "Accept an action item of its Post-Mortem",
        ))
        .takes::<commands::Acceptance>(),
        command(post(
            "/investigations/{id}/action-items/{item}/done",
            Token,
            commands::complete_action_item,
            "Mark an action item as done",
        )),
        command(post("/investigations/{id}/rating", Token, commands::rate, "Mark its Diagnosis right or wrong"))
            .takes::<Rating>(),
        post("/investigations/{id}/questions", Token, commands::ask, "Ask a follow-up question")
            .takes::<commands::Asked>()
            .gives::<Exchange>(200)
            .gives::<Exchange>(202),
        get("/past-incidents", Reader, past::incidents, "Search what finished Investigations left")
            .asks::<past::Search>()
            .gives::<past::PastIncidents>(200),
        get("/report", Reader, past::report, "How often SENTINEL was right, how fast, and at what cost")
            .asks::<past::Period>()
            .gives::<Scorecard>(200),
        get("/triage-runs", Token, issue_triage::list, "The latest runs of issue triage")
            .gives::<issue_triage::TriageRuns>(200),
        get("/triage-runs/{id}", Token, issue_triage::show, "A run of issue triage").gives::<Run>(200),
        get("/mode", Token, modes::show, "The modes").asks::<modes::Question>().gives::<Overview>(200),
        post("/mode", Token, modes::switch, "Switch a mode").takes::<modes::Request>().gives::<Overview>(200),
        get("/oauth/{provider}/install", Token, oauth::install, "Begin to install a vendor's app")
            .gives::<Consent>(302),
        get("/oauth/{provider}/callback", Signed, oauth::callback, "Finish the install that gave out this state")
            .asks::<Callback>()
            .gives::<Receipt>(200),
        get("/me", Reader, auth::me, "Whom the credential stands for").gives::<Principal>(200),
        get("/health", Anyone, health::health, "Whether the process answers").gives::<health::Health>(200),
        get("/ready", Anyone, health::ready, "Whether it is ready").gives::<Readiness>(200).gives::<Readiness>(503),
        get("/live/connectivity", Token, health::connectivity, "One fresh read of each provider")
            .gives::<Connectivity>(200)
            .gives::<Connectivity>(503),
        get("/supervision", Reader, health::supervision, "The live actor tree of each node").gives::<Tree>(200),
        get("/metrics", Token, metrics::metrics, "Metrics for Prometheus")
            .gives_text(200, "application/openmetrics-text"),
        get("/api", Reader, openapi::identity, "The service's identity and routes").gives::<openapi::Identity>(200),
        get("/openapi.json", Reader, openapi::document, "This API in OpenAPI 3.1").gives::<serde_json::Value>(200),
    ]
}
