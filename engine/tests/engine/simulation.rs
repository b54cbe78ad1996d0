//! Stands in for the actors and the store, so that a test chooses what happens next, and when.

use std::{
    collections::{HashMap, VecDeque},
    sync::{Arc, LazyLock, Mutex},
};

use async_trait::async_trait;
use chrono::TimeDelta;
use sentinel_domain::{
    ContextId, Digest, Failure, FailureKind, Time,
    approval::{ApprovalCommand, ApprovalRequest, Decision, Principal, Refusal},
    command::{Command, Release, Verdict},
    context::{Brief, Report},
    event::{Event, Record},
    finding::FindingType,
    lifecycle::{Mode, Phase},
    link::{Link, LinkQuery, LinkReply},
    observation::GuardedPatch,
    tool::{Outcome, ToolCall, ToolInput, ToolResult},
    trigger::{Incident, IncidentChange, Kind, Trigger},
};
use sentinel_engine::{Context, Effect, Input, Investigation, Machine, Pace, Policy, StatusView};
use sentinel_providers::{
    bundle::{Bundle, Directory},
    datadog::Datadog,
    gate::Ungated,
    replay::{self, Journal, MemoryJournal},
    source::Sources,
};
use sentinel_tools::{Handle, Reach, Spawner};

const OUTSIDER: &str = "someone else";
pub const ON_CALL: &str = "PALICE1";

pub struct Simulation {
    pub policy: Policy,
    pub now: Time,
    pub records: Vec<Record>,
    pub releases: Vec<Release>,
    /// The request of another Investigation that holds the workload.
    pub holder: Option<ApprovalRequest>,
    /// What the store says next about links. Once these run out, the Incident is the only one.
    pub link_replies: VecDeque<LinkReply>,
    pub has_chat: bool,
    /// Changes the replay's sources, or adds others.
    pub amend: Arc<dyn Fn(Sources) -> Sources + Send + Sync>,
    state: Investigation,
    bundle: Arc<Bundle>,
    cluster: Arc<Cluster>,
    /// Takes the place of the replayed telemetry.
    datadog: Option<Arc<Datadog>>,
}

/// The replayed cluster's memory, which also counts the patches that took effect.
#[derive(Default)]
struct Cluster {
    journal: MemoryJournal,
    written: Mutex<Vec<(String, String)>>,
}

#[async_trait]
impl Journal for Cluster {
    async fn read(&self, key: &str) -> Result<Option<String>, Failure> {
        self.journal.read(key).await
    }

    async fn write_once(&self, key: &str, value: &str) -> Result<bool, Failure> {
        let is_first = self.journal.write_once(key, value).await?;
        self.written.lock().unwrap().extend(is_first.then(|| (key.to_owned(), value.to_owned())));
        Ok(is_first)
    }
}

static RUNTIME: LazyLock<tokio::runtime::Runtime> = LazyLock::new(|| tokio::runtime::Runtime::new().unwrap());

impl Simulation {
    pub fn new(scenario: &str) -> Self {
        Self::of(scenario, None)
    }

    /// With the telemetry of a Datadog in which the alert fired at that time.
    pub fn on_datadog(scenario: &str, datadog: Datadog, alert_at: Time) -> Self {
        Self { datadog: Some(Arc::new(datadog)), ..Self::of(scenario, Some(alert_at)) }
    }

    fn of(scenario: &str, alert_at: Option<Time>) -> Self {
        static BUNDLES: LazyLock<Mutex<HashMap<String, Arc<Bundle>>>> = LazyLock::new(Mutex::default);
        let folder = Directory(format!("{}/../scenarios/{scenario}", env!("CARGO_MANIFEST_DIR")).into());
        let load = || Arc::new(Bundle::load(&folder).unwrap());
        let bundle = Arc::clone(BUNDLES.lock().unwrap().entry(scenario.to_owned()).or_insert_with(load));

        let (mut alert, now) = (bundle.alert.clone(), alert_at.unwrap_or(bundle.alert.at));
        alert.at = now;
        let trigger = match bundle.kind {
            Kind::Incident => Trigger::Incident(incident()),
            Kind::Watch => Trigger::Watch { id: "W1".into() },
            Kind::Data => Trigger::Data(bundle.signal("D1".into()).unwrap()),
        };
        let state = Investigation::open("inv".into(), trigger.clone(), alert.clone(), now);
        assert_eq!(state.summary(), sentinel_domain::lifecycle::Summary::opened(&trigger, &alert));
        let records = vec![Record {
            context_id: ContextId::parent(),
            version: 1,
            at: now,
            event: Event::Opened { trigger, alert },
        }];
        let policy = Policy { watch_for: TimeDelta::zero(), ..Policy::new(Mode::Live, Pace::Replay { start: now }) };
        Self {
            policy,
            now,
            records,
            releases: Vec::new(),
            holder: None,
            link_replies: VecDeque::new(),
            amend: Arc::new(|sources| sources),
            has_chat: true,
            state,
            bundle,
            cluster: Arc::default(),
            datadog: None,
        }
    }

    /// The golden path at its Approval Request.
    pub fn waiting() -> Self {
        static WAITING: LazyLock<Simulation> = LazyLock::new(|| Simulation::new("golden_path").started());
        WAITING.fork()
    }

    /// The same, with a lookout on the workload.
    pub fn watching() -> Self {
        static WATCHING: LazyLock<Simulation> =
            LazyLock::new(|| Simulation::new("golden_path").with_lookout().started());
        WATCHING.fork()
    }

    pub fn with_lookout(mut self) -> Self {
        self.policy.watch_for = TimeDelta::hours(2);
        self
    }

    /// Someone else deploys a release that is in the golden Deployment's history. False if it runs already.
    pub fn deploy(&self, version: &str) -> bool {
        let cluster = self.sources().cluster.unwrap();
        let rollout = RUNTIME.block_on(cluster.rollout(&"payment-service".into(), None)).unwrap().unwrap();
        let target =
            rollout.replica_sets.iter().find(|it| it.text("/spec/template/metadata/labels/version") == Some(version));
        let patch = sentinel_analysis::rollout::trial_patch(&rollout, &target.unwrap().template_hash()).unwrap();
        let patch = GuardedPatch { idempotency_key: Digest::of_bytes(OUTSIDER), at: self.bundle.alert.at, ..patch };
        patch.target_template != rollout.deployment.template() && RUNTIME.block_on(cluster.patch(&patch)).is_ok()
    }

    fn sources(&self) -> Sources {
        let sources =
            (self.amend)(replay::sources(Arc::clone(&self.bundle), self.cluster.clone(), &|_| Arc::new(Ungated)));
        let sources = Sources { chat: sources.chat.filter(|_| self.has_chat), ..sources };
        let Some(datadog) = &self.datadog else { return sources };
        Sources {
            metrics: Some(datadog.clone()),
            logs: Some(datadog.clone()),
            traces: Some(datadog.clone()),
            topology: Some(datadog.clone()),
            changes: Some(datadog.clone()),
            database: Some(datadog.clone()),
            ..sources
        }
    }

    /// A copy with a cluster of its own.
    pub fn fork(&self) -> Self {
        let cluster = Arc::new(Cluster::default());
        for (key, value) in self.cluster.written.lock().unwrap().iter() {
            RUNTIME.block_on(cluster.write_once(key, value)).unwrap();
        }
        let Self { policy, now, records, releases, holder, state, bundle, .. } = self;
        let (policy, records, releases, holder) = (policy.clone(), records.clone(), releases.clone(), holder.clone());
        Self {
            policy,
            now: *now,
            records,
            releases,
            holder,
            link_replies: self.link_replies.clone(),
            has_chat: self.has_chat,
            amend: Arc::clone(&self.amend),
            state: state.clone(),
            bundle: Arc::clone(bundle),
            cluster,
            datadog: self.datadog.clone(),
        }
    }

    pub fn started(mut self) -> Self {
        self.feed(vec![Input::Resumed]);
        self.run();
        self
    }

    pub fn feed(&mut self, inputs: Vec<Input>) -> Vec<Verdict> {
        let (state, decided) = self.state.clone().decide(inputs, self.now, &self.policy);
        let has_intent = decided.events.iter().any(|event| matches!(event, Event::IntentRecorded(_)));
        assert_eq!(decided.requires_empty_inbox, has_intent);
        for event in decided.events {
            let version = self.records.len() as u64 + 1;
            self.records.push(Record { context_id: ContextId::parent(), version, at: self.now, event });
        }
        self.state = state;
        self.releases.extend(decided.release);
        // The Parent asks about links within the turn.
        if let Some(Effect::Link(query)) = self.effects().into_iter().find(|it| matches!(it, Effect::Link(_))) {
            let reply = self.link_replies.pop_front().unwrap_or_else(|| alone(query));
            self.feed(vec![Input::Linked(reply)]);
        }
        decided.verdicts
    }

    /// Its Supervisor gives up on it.
    pub fn give_up(&mut self) {
        let (version, event) = (self.records.len() as u64 + 1, Event::Failed { reason: "it crashed 4 times".into() });
        self.records.push(Record { context_id: ContextId::parent(), version, at: self.now, event });
        self.state = Investigation::load("inv".into(), &self.records).unwrap();
        self.feed(vec![Input::Resumed]);
    }

    /// Loses everything but the events, which must give the same state back.
    pub fn crash(&mut self) {
        let recovered = Investigation::load("inv".into(), &self.records).unwrap();
        assert!(recovered == self.state, "the events do not give the state back");
        self.state = recovered;
        self.feed(vec![Input::Resumed]);
    }

    pub fn effects(&self) -> Vec<Effect> {
        self.state.effects(self.now, &self.policy)
    }

    pub fn perform(&self, effect: &Effect) -> Input {
        let Effect::Call { call, scope, at } = effect else {
            return self.holder.clone().map_or(Input::WorkloadLocked, |request| Input::WorkloadHeld(Box::new(request)));
        };
        let sources = Arc::new(self.sources());
        let spawner = Arc::new(InPlace { sources: Arc::clone(&sources), policy: self.policy.clone(), now: self.now });
        let reach = Reach { sources, spawner: Some(spawner) };
        let handle =
            Handle { investigation_id: "inv".into(), context_id: ContextId::parent(), scope: scope.clone(), reach };
        Input::ToolFinished(Box::new(RUNTIME.block_on(handle.call(call, *at))))
    }

    /// Carries out effects until there are none.
    pub fn run(&mut self) {
        self.run_with(|_, _| {});
    }

    /// As [`Self::run`], and `tamper` may change each result.
    pub fn run_with(&mut self, mut tamper: impl FnMut(&ToolCall, &mut ToolResult)) {
        while let Some(effect) = self.effects().first() {
            let mut input = self.perform(effect);
            if let (Effect::Call { call, .. }, Input::ToolFinished(result)) = (effect, &mut input) {
                tamper(call, result);
            }
            self.feed(vec![input]);
        }
    }

    /// As [`Self::run_with`], through every wait but that for a person.
    pub fn run_through_waits(&mut self, mut tamper: impl FnMut(&ToolCall, &mut ToolResult)) {
        self.run_with(&mut tamper);
        while self.state.status() == sentinel_domain::lifecycle::Status::Running {
            self.wake();
            self.run_with(&mut tamper);
        }
    }

    /// Runs up to a call of `I`, and gives it back without making it.
    pub fn run_to<I: ToolInput>(&mut self) -> Effect {
        loop {
            let effects = self.effects();
            if let Some(found) =
                effects.iter().find(|it| matches!(it, Effect::Call { call, .. } if call.request.is::<I>()))
            {
                return found.clone();
            }
            let input = self.perform(effects.first().unwrap_or_else(|| panic!("{} was never called", I::NAME)));
            self.feed(vec![input]);
        }
    }

    /// Lets time pass until the next timer, and returns how long that was.
    pub fn wake(&mut self) -> TimeDelta {
        let (before, due) = (self.now, self.state.timers().iter().map(|timer| timer.due).min().expect("a timer"));
        self.now = due.max(before);
        self.feed(vec![Input::Resumed]);
        self.now - before
    }

    pub fn is_collecting(&self) -> bool {
        self.state.summary().phase <= Phase::Correlation
    }

    pub fn has_timer(&self) -> bool {
        !self.state.timers().is_empty()
    }

    pub fn command(&mut self, command: Command) -> Result<(), Refusal> {
        match self.feed(vec![Input::Command(Box::new(command))]).remove(0) {
            Verdict::Accepted => Ok(()),
            Verdict::Refused { refusal } => Err(refusal),
        }
    }

    pub fn decision(&self, decision: Decision) -> Command {
        let command = ApprovalCommand { request_id: self.request().id, approver_id: ON_CALL.into(), decision };
        Command::Decide { by: person(ON_CALL), command }
    }

    pub fn approved(mut self) -> Self {
        self.command(self.decision(Decision::Approve)).unwrap();
        self
    }

    pub fn incident(&mut self, change: IncidentChange) {
        self.command(Command::IncidentChanged { change, at: self.now }).unwrap();
    }

    pub fn view(&self) -> StatusView {
        StatusView::of("inv".into(), &self.records).unwrap()
    }

    pub fn request(&self) -> ApprovalRequest {
        self.view().rollback_request().cloned().expect("an Approval Request").request
    }

    pub fn events(&self) -> impl Iterator<Item = &Event> {
        self.records.iter().map(|record| &record.event)
    }

    pub fn calls(&self) -> impl Iterator<Item = &ToolCall> {
        self.events().filter_map(|event| if let Event::ToolCalled(call) = event { Some(call) } else { None })
    }

    /// What each call of one tool was given, oldest first.
    pub fn inputs<I: ToolInput>(&self) -> Vec<I> {
        let calls = self.calls().filter(|call| call.request.is::<I>());
        calls.map(|call| serde_json::from_value((*call.request.input).clone()).unwrap()).collect()
    }

    /// How many messages and patches have reached the outside.
    pub fn writes(&self) -> usize {
        self.cluster.written.lock().unwrap().len()
    }

    pub fn phases(&self) -> Vec<Phase> {
        self.events()
            .filter_map(|event| if let Event::PhaseEntered { phase } = event { Some(*phase) } else { None })
            .collect()
    }

    /// How many of SENTINEL's patches have changed the cluster.
    pub fn patches(&self) -> usize {
        self.patch_keys().len()
    }

    /// The idempotency key of each, as the cluster has it.
    pub fn patch_keys(&self) -> Vec<Digest> {
        let key = |patch: &str| {
            serde_json::from_value(serde_json::from_str::<serde_json::Value>(patch).unwrap()["idempotency_key"].take())
        };
        let written = self.cluster.written.lock().unwrap();
        let keys = written.iter().filter(|(name, _)| name.contains("/patch/")).map(|(_, patch)| key(patch).unwrap());
        keys.filter(|key| *key != Digest::of_bytes(OUTSIDER)).collect()
    }
}

/// Runs a context to its end, rebuilding it from its events before every step.
struct InPlace {
    sources: Arc<Sources>,
    policy: Policy,
    now: Time,
}

#[async_trait]
impl Spawner for InPlace {
    async fn spawn(&self, brief: Brief) -> Result<Report, Failure> {
        let (context_id, brief) = (brief.context_id.clone(), Arc::new(brief));
        let (mut records, mut inputs) = (Vec::new(), vec![Input::Resumed]);
        loop {
            let (context, decided) = Context::load(Arc::clone(&brief), &records).decide(inputs, self.now, &self.policy);
            let record = |event| Record { context_id: context_id.clone(), version: 0, at: self.now, event };
            records.extend(decided.events.into_iter().map(record));
            if let Some(report) = context.report() {
                return Ok(report);
            }
            let Effect::Call { call, scope, at } = context.effects(self.now, &self.policy).remove(0) else {
                unreachable!()
            };
            let reach = Reach { sources: Arc::clone(&self.sources), spawner: None };
            let handle = Handle { investigation_id: "inv".into(), context_id: context_id.clone(), scope, reach };
            inputs = vec![Input::ToolFinished(Box::new(handle.call(&call, at).await))];
        }
    }
}

fn alone(query: LinkQuery) -> LinkReply {
    let LinkQuery::Join(joining) = query else { return LinkReply::Opening { granted: true } };
    let link =
        Link { cause: joining.cause, lead: "inv".into(), thread: joining.card, incidents: 1, others: Vec::new() };
    LinkReply::Joined { link, awaited: None, settled: None }
}

pub fn incident() -> Incident {
    Incident { id: "Q1".into(), url: None }
}

pub fn person(approver: &str) -> Principal {
    Principal::Person { name: "someone".into(), approver: Some(approver.into()) }
}

pub fn fail(result: &mut ToolResult, kind: FailureKind) {
    result.outcome = Outcome::Failed { failure: Failure::new(kind, "injected") };
}

/// Changes each Finding of one type in a result, as if the source had said otherwise.
pub fn alter<F: FindingType + Clone>(result: &mut ToolResult, change: impl Fn(&mut F)) {
    let Outcome::Succeeded { evidence } = &mut result.outcome else { return };
    for evidence in evidence {
        if let Some(mut finding) = F::within(&evidence.finding).cloned() {
            change(&mut finding);
            evidence.finding = finding.into();
            evidence.id = format!("ev-{}", Digest::of(&evidence.finding).short(12)).into();
        }
    }
}
