//! What each kind of handle may and may not call.

use std::sync::{
    Arc,
    atomic::{AtomicUsize, Ordering::SeqCst},
};

use async_trait::async_trait;
use chrono::TimeDelta;
use sentinel_domain::{
    Digest, Failure, FailureKind, Time, Window,
    evidence::{GapReason, Source},
    finding::Finding,
    lifecycle::Phase,
    remediation::{Intent, Workload},
    tool::{Outcome, Scope, ToolCall, ToolInput, ToolRequest, ToolResult, inputs::*},
};
use sentinel_providers::{
    bundle::{Bundle, Directory},
    gate::{Gate, Reply, Request, Ungated},
    replay::{self, MemoryJournal},
    source::Sources,
};
use sentinel_tools::{Handle, Permission, Reach, contracts};
use serde_json::{Value, json};

const OWN: &str = "payment-service";
const OTHER: &str = "checkout-service";

#[derive(Default)]
struct Counting(AtomicUsize);

#[async_trait]
impl Gate for Counting {
    async fn run(&self, request: Request) -> Result<Reply, Failure> {
        self.0.fetch_add(1, SeqCst);
        Ungated.run(request).await
    }
}

struct Bench {
    sources: Arc<Sources>,
    requests: Arc<Counting>,
    at: Time,
}

impl Bench {
    fn new(scenario: &str) -> Self {
        let bundle =
            Bundle::load(&Directory(format!("{}/../scenarios/{scenario}", env!("CARGO_MANIFEST_DIR")).into())).unwrap();
        let (requests, at) = (Arc::new(Counting::default()), bundle.alert.at);
        let sources = replay::sources(Arc::new(bundle), Arc::new(MemoryJournal::default()), &|_| requests.clone());
        Self { sources: Arc::new(sources), requests, at }
    }

    fn focus(&self, service: Option<&str>) -> Focus {
        let window = Window::new(self.at - TimeDelta::hours(1), self.at);
        let onset = Some(self.at - TimeDelta::minutes(7));
        Focus { service: service.map(Into::into), namespace: None, window, alert_at: self.at, onset }
    }

    async fn call(&self, scope: &Scope, phase: Phase, request: ToolRequest) -> ToolResult {
        let reach = Reach { sources: Arc::clone(&self.sources), spawner: None };
        let handle = Handle { investigation_id: "i".into(), context_id: "c".into(), scope: scope.clone(), reach };
        handle
            .call(&ToolCall { call_id: "call".into(), phase, request, reason: "a test".into(), source: None }, self.at)
            .await
    }

    /// Asserts that the call is denied before any source hears of it.
    async fn denies(&self, scope: &Scope, phase: Phase, request: ToolRequest) {
        let (before, tool) = (self.requests.0.load(SeqCst), request.tool.clone());
        let result = self.call(scope, phase, request).await;
        assert_eq!(failure(&result), Some(FailureKind::PermissionDenied), "{tool} for {scope} in {phase}");
        assert_eq!((result.tool, self.requests.0.load(SeqCst)), (tool, before));
    }
}

fn failure(result: &ToolResult) -> Option<FailureKind> {
    if let Outcome::Failed { failure } = &result.outcome { Some(failure.kind) } else { None }
}

fn named(tool: &str) -> ToolRequest {
    ToolRequest { tool: tool.into(), input: json!({"service": OWN}).into() }
}

fn intent(generation: u64) -> Intent {
    let hash = Digest::of_bytes("x");
    Intent {
        request_id: "request".into(),
        approver: "P1".into(),
        service: OWN.into(),
        workload: Workload { cluster: "replay".into(), namespace: "shop".into(), name: OWN.into(), uid: "uid".into() },
        generation,
        current_template: hash.clone(),
        target_template: hash.clone(),
        idempotency_key: hash,
        recorded_at: Time::default(),
    }
}

#[tokio::test]
async fn a_service_investigator_is_denied_every_infra_and_comms_tool_in_every_phase() {
    let (bench, scope) = (Bench::new("golden_path"), Scope::ServiceInvestigator(OWN.into()));
    let forbidden: Vec<_> =
        contracts().into_iter().filter(|tool| matches!(tool.namespace, "infra" | "comms")).collect();
    for name in ["infra.rollback_deployment", "infra.spawn_service_investigator", "comms.post_to_slack"] {
        assert!(forbidden.iter().any(|tool| tool.name == name));
    }
    for tool in forbidden {
        for phase in tool.phases.iter().chain([&Phase::ServiceInvestigation]) {
            bench.denies(&scope, *phase, named(tool.name)).await;
        }
    }
}

#[tokio::test]
async fn a_service_investigator_is_denied_another_services_data() {
    let (bench, scope) = (Bench::new("golden_path"), Scope::ServiceInvestigator(OWN.into()));
    let window = bench.focus(None).window;
    let requests = |service: &str| {
        [
            ToolRequest::new(&FetchServiceLogs { focus: bench.focus(Some(service)) }),
            ToolRequest::new(&QueryMetricsRange { focus: bench.focus(Some(service)) }),
            ToolRequest::new(&GetDistributedTraces { focus: bench.focus(Some(service)) }),
            ToolRequest::new(&CheckPodHealth { focus: bench.focus(Some(service)) }),
            ToolRequest::new(&CheckDbLocks { service: service.into(), window }),
            ToolRequest::new(&DiffPullRequest { service: service.into(), version: "v2.15.0".into(), number: 847 }),
        ]
    };
    let everything = ToolRequest::new(&FetchServiceLogs { focus: bench.focus(None) });
    for request in requests(OTHER).into_iter().chain([everything]) {
        bench.denies(&scope, Phase::ServiceInvestigation, request).await;
    }

    let mut findings = Vec::new();
    for request in requests(OWN) {
        let result = bench.call(&scope, Phase::ServiceInvestigation, request).await;
        let Outcome::Succeeded { evidence } = result.outcome else { panic!("{result:?}") };
        findings.extend(evidence.into_iter().map(|evidence| evidence.finding));
    }
    assert!(findings.iter().any(|finding| matches!(finding, Finding::SlowOperation(_))));
    assert!(findings.iter().all(|finding| finding.service().is_none_or(|service| service.as_str() == OWN)));
}

#[tokio::test]
async fn the_other_contexts_and_a_watch_can_neither_speak_nor_change_anything() {
    let bench = Bench::new("golden_path");
    for tool in contracts().iter().filter(|tool| tool.permission != Permission::ReadOnly || tool.namespace == "comms") {
        for scope in [Scope::Observer, Scope::BlastRadius, Scope::RollbackReadiness(OWN.into())] {
            bench.denies(&scope, tool.phases[0], named(tool.name)).await;
        }
    }
    bench.denies(&Scope::BlastRadius, Phase::Triage, named(AssessBlastRadius::NAME)).await;
    let other = ToolRequest::new(&InspectWorkload { service: OTHER.into(), namespace: None, workload: None });
    bench.denies(&Scope::RollbackReadiness(OWN.into()), Phase::ResponseProposal, other).await;
}

#[tokio::test]
async fn a_tool_outside_the_phases_set_or_with_a_near_name_is_denied() {
    let (bench, scope) = (Bench::new("golden_path"), Scope::Responder { intent: None });
    for tool in [
        DiffPullRequest::NAME,
        SpawnServiceInvestigator::NAME,
        RequestApproval::NAME,
        "observe.fetch_service_log",
        "Observe.check_pod_health",
    ] {
        bench.denies(&scope, Phase::Triage, named(tool)).await;
    }
}

#[tokio::test]
async fn only_the_recorded_intent_can_be_rolled_back() {
    let (bench, request) = (Bench::new("golden_path"), ToolRequest::new(&RollbackDeployment { intent: intent(1) }));
    let holding = |generation| Scope::Responder { intent: Some(Box::new(intent(generation))) };
    bench.denies(&Scope::Responder { intent: None }, Phase::Remediation, request.clone()).await;
    bench.denies(&holding(2), Phase::Remediation, request.clone()).await;
    bench.denies(&holding(1), Phase::ResponseProposal, request.clone()).await;
    assert_eq!(failure(&bench.call(&holding(1), Phase::Remediation, request).await), None);
}

#[tokio::test]
async fn a_failed_or_absent_source_is_a_redacted_gap_and_a_misfit_input_is_a_failure() {
    let bench = Bench::new("tool_degraded");
    let locks = ToolRequest::new(&CheckDbLocks { service: "fares".into(), window: bench.focus(None).window });
    let result = bench.call(&Scope::Observer, Phase::EvidenceCollection, locks.clone()).await;
    assert_eq!(
        (result.gaps[0].source, result.gaps[0].reason),
        (Source::Database, GapReason::Failed(FailureKind::Authorization))
    );
    assert_eq!(result.input_hash, Digest::of(&locks.input));
    assert!(result.gaps[0].detail.contains("login refused") && !json!(result).to_string().contains("hunter2"));

    let bare = Bench { sources: Arc::default(), ..bench };
    let result = bare.call(&Scope::Observer, Phase::EvidenceCollection, locks).await;
    assert_eq!((failure(&result), result.gaps[0].reason), (None, GapReason::NotConfigured));
    let result = bare.call(&Scope::Observer, Phase::EvidenceCollection, named(CheckDbLocks::NAME)).await;
    assert_eq!(failure(&result), Some(FailureKind::Permanent));
}

#[test]
fn every_contract_is_complete_and_only_the_rollback_remediates() {
    let tools = contracts();
    for tool in &tools {
        assert!(!tool.description.is_empty() && !tool.phases.is_empty(), "{}", tool.name);
        assert!(tool.input_schema.get("properties").is_some() && tool.output_schema.get("properties").is_some());
        assert_eq!(tools.iter().filter(|other| other.name == tool.name).count(), 1);
        assert_eq!(tool.permission == Permission::ApprovedRemediation, tool.name == "infra.rollback_deployment");
    }
}

/// An input is stored as JSON, so the rule for stored types has to hold for it too.
#[test]
fn no_input_has_a_field_of_bare_text() {
    fn has_bare_text(schema: &Value) -> bool {
        let is_text = schema["type"] == "string" || schema["type"] == json!(["string", "null"]);
        let is_closed = ["format", "enum", "const"].iter().any(|keyword| schema.get(keyword).is_some());
        let inner =
            schema["properties"].as_object().into_iter().flat_map(|fields| fields.values()).chain(schema.get("items"));
        (is_text && !is_closed) || inner.into_iter().any(has_bare_text)
    }
    assert!(has_bare_text(&json!({"properties": {"lines": {"items": {"type": "string"}}}})));
    for tool in contracts() {
        assert!(!has_bare_text(tool.input_schema.as_value()), "{}", tool.name);
    }
}
