//! One call of one tool, with what it must give.

use std::sync::{Arc, LazyLock};

use chrono::TimeDelta;
use sentinel_domain::{
    ServiceName, Time, Window,
    evidence::Evidence,
    finding::{FindingType, found},
    remediation::Intent,
    tool::{Outcome, Scope, ToolCall, ToolInput, ToolRequest, ToolResult, inputs::Focus},
};
use sentinel_providers::{
    bundle::{Bundle, Directory},
    gate::Ungated,
    replay::{self, MemoryJournal},
    source::Sources,
};
use sentinel_tools::{Contract, Handle, Reach, Spawner, contracts};

/// Part of the password in the scenarios and in these tests. No result may hold it.
const SECRET: &str = "hunter2";

pub static GOLDEN: LazyLock<Arc<Bundle>> = LazyLock::new(|| scenario("golden_path"));

pub fn scenario(name: &str) -> Arc<Bundle> {
    Arc::new(Bundle::load(&Directory(format!("{}/../scenarios/{name}", env!("CARGO_MANIFEST_DIR")).into())).unwrap())
}

/// A replay with a cluster and a chat of its own.
pub fn replayed(bundle: &Arc<Bundle>) -> Sources {
    replay::sources(Arc::clone(bundle), Arc::new(MemoryJournal::default()), &|_| Arc::new(Ungated))
}

/// Counted from the golden alert, at 14:32.
pub fn at(minutes: i64) -> Time {
    GOLDEN.alert.at + TimeDelta::minutes(minutes)
}

pub fn hour() -> Window {
    Window::new(at(-60), at(0))
}

/// The golden path's cause.
pub fn payment() -> ServiceName {
    "payment-service".into()
}

pub fn focus(service: &str) -> Focus {
    Focus { service: Some(service.into()), namespace: None, window: hour(), alert_at: at(0), onset: Some(at(-7)) }
}

type Check = Box<dyn Fn(&[Evidence]) -> bool>;

pub struct Case {
    request: ToolRequest,
    reach: Reach,
    intent: Option<Box<Intent>>,
    checks: Vec<Check>,
    claims: Option<Vec<String>>,
    gaps: Vec<String>,
}

impl Case {
    /// On the golden path, as the Parent of an Incident, in the tool's first phase, and with no gap.
    pub fn of(input: impl ToolInput) -> Self {
        let reach = Reach { sources: Arc::new(replayed(&GOLDEN)), spawner: None };
        Self {
            request: ToolRequest::new(&input),
            reach,
            intent: None,
            checks: Vec::new(),
            claims: None,
            gaps: Vec::new(),
        }
    }

    pub fn on(mut self, sources: Sources) -> Self {
        self.reach.sources = Arc::new(sources);
        self
    }

    pub fn spawning(mut self, spawner: impl Spawner + 'static) -> Self {
        self.reach.spawner = Some(Arc::new(spawner));
        self
    }

    pub fn intending(self, intent: Intent) -> Self {
        Self { intent: Some(Box::new(intent)), ..self }
    }

    /// Some Finding of this type must be as described.
    pub fn finds<F: FindingType + 'static>(mut self, is_right: impl Fn(&F) -> bool + 'static) -> Self {
        self.checks.push(Box::new(move |evidence| found::<F>(evidence).any(|(_, finding)| is_right(finding))));
        self
    }

    /// These must be all its claims, in order.
    pub fn claims(self, claims: &[&str]) -> Self {
        Self { claims: Some(claims.iter().map(|claim| (*claim).to_owned()).collect()), ..self }
    }

    /// Its next gap must have these words.
    pub fn gap(mut self, words: &str) -> Self {
        self.gaps.push(words.to_owned());
        self
    }

    /// It must find nothing, and say so.
    pub fn only_gap(self, words: &str) -> Self {
        self.claims(&[]).gap(words)
    }

    pub fn tool(&self) -> &str {
        &self.request.tool
    }

    pub fn contract(&self) -> &'static Contract {
        static CONTRACTS: LazyLock<Vec<Contract>> = LazyLock::new(contracts);
        CONTRACTS.iter().find(|tool| tool.name == self.tool()).expect("the tool is registered")
    }

    pub fn expects_a_finding(&self) -> bool {
        !self.checks.is_empty() || self.claims.as_ref().is_some_and(|claims| !claims.is_empty())
    }

    pub async fn call_without_sources(&self) -> ToolResult {
        self.call(Reach { sources: Arc::default(), spawner: None }).await
    }

    async fn call(&self, reach: Reach) -> ToolResult {
        let scope = Scope::Responder { intent: self.intent.clone() };
        let handle = Handle { investigation_id: "i".into(), context_id: "c".into(), scope, reach };
        let (phase, request) = (self.contract().phases[0], self.request.clone());
        handle
            .call(&ToolCall { call_id: "call".into(), phase, request, source: None, reason: "a test".into() }, at(0))
            .await
    }

    /// Makes the call, and says how its result differs from what is expected.
    pub async fn fault(&self) -> Option<String> {
        let (tool, result) = (self.tool(), self.call(self.reach.clone()).await);
        let evidence = match &result.outcome {
            Outcome::Succeeded { evidence } => evidence,
            Outcome::Reported { report } => &report.evidence,
            Outcome::Failed { failure } => return Some(format!("{tool} failed: {failure}")),
        };
        let claims: Vec<_> = evidence.iter().map(|it| it.claim.to_string()).collect();
        let gaps: Vec<_> = result.gaps.iter().map(|it| it.detail.as_str()).collect();
        let stored = serde_json::to_string(&result).unwrap();
        let has_gaps =
            gaps.len() == self.gaps.len() && gaps.iter().zip(&self.gaps).all(|(it, words)| it.contains(words));
        let demands = [
            (self.checks.iter().all(|check| check(evidence)), "lacks a Finding".to_owned()),
            (self.claims.as_ref().is_none_or(|it| *it == claims), format!("should claim {:#?}", self.claims)),
            (has_gaps, format!("should have the gaps {:?}", self.gaps)),
            (!stored.contains(SECRET), "holds a secret".to_owned()),
            (serde_json::from_str(&stored).ok().as_ref() == Some(&result), "does not survive being stored".to_owned()),
        ];
        let (_, unmet) = demands.into_iter().find(|(is_met, _)| !is_met)?;
        Some(format!("{tool} {unmet}; it gave {claims:#?} and the gaps {gaps:?}"))
    }
}
