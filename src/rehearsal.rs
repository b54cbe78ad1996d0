//! One Investigation, in a temporary store, through the same actors and tools as the service.

use std::{sync::Arc, time::Duration};

use chrono::TimeDelta;
use sentinel_actors::{Adapters, Limits, Runtime};
use sentinel_domain::{
    InvestigationId, Time,
    approval::{ApprovalCommand, Decision, Principal},
    command::{Command, Verdict},
    event::Record,
    lifecycle::{Mode, Status},
    mode::Switch,
    trigger::{Alert, Incident, Kind, Trigger},
};
use sentinel_engine::{Pace, Policy, StatusView};
use sentinel_providers::{bundle::Bundle, capture::Outlook, source::Sources};
use sentinel_store::Store;
use tempfile::TempDir;

use crate::{config::Config, fault::Fault, terminal::Progress, wiring};

/// A bundle is often exported some time after its alert. Data later than this is more likely recovery than fault.
const LATEST_AFTER_ALERT: TimeDelta = TimeDelta::minutes(30);

const LOOK_EVERY: Duration = Duration::from_millis(20);
const MOST_LOOKS: usize = 1500;

/// The name under which a scenario's rollback is decided.
pub const ON_CALL: &str = "the scenario's on-call";

pub struct Rehearsal {
    runtime: Runtime,
    id: InvestigationId,
    progress: Progress,
    _folder: TempDir,
}

/// A temporary store.
pub struct Scratch {
    pub store: Store,
    folder: TempDir,
}

impl Scratch {
    pub async fn open() -> Result<Self, Fault> {
        let folder = tempfile::Builder::new().prefix("sentinel-").tempdir();
        let folder = folder.map_err(|error| Fault::failed(format!("cannot make a temporary store: {error}")))?;
        Ok(Self { store: Store::open_scratch(&folder.path().join("sentinel.db")).await?, folder })
    }
}

impl Rehearsal {
    /// The policy under which a scenario goes through the whole loop. A capture holds only one read-only look.
    pub fn whole_loop(bundle: &Bundle) -> Policy {
        bundle
            .outlook()
            .map_or_else(|| Policy::new(Mode::Live, Pace::Replay { start: bundle.alert.at }), Self::policy_of)
    }

    /// The policy under which a bundle is diagnosed once, and nothing is changed.
    pub fn once(bundle: &Bundle) -> Policy {
        let at = bundle.alert.at;
        let until = bundle.newest_sample().map_or(at, |newest| newest.clamp(at, at + LATEST_AFTER_ALERT));
        bundle.outlook().map_or_else(|| Self::once_until(until), Self::policy_of)
    }

    /// The policy of a capture, for its live run and its replays alike.
    pub fn policy_of(outlook: Outlook) -> Policy {
        let span = |seconds: u32| TimeDelta::seconds(seconds.into());
        Policy {
            lookback: outlook.lookback_seconds.map(span),
            change_lookback: span(outlook.change_lookback_seconds),
            investigators_in_all: outlook.investigators,
            ..Self::once_until(outlook.until)
        }
    }

    fn once_until(start: Time) -> Policy {
        let policy = Policy::new(Mode::ReadOnly, Pace::Replay { start });
        Policy { collect_again_after: Vec::new(), watch_for: TimeDelta::zero(), ..policy }
    }

    /// `name` is the Incident's or Watch's id, unless the bundle gives one.
    pub async fn start(name: &str, bundle: Arc<Bundle>, policy: Policy, show_progress: bool) -> Result<Self, Fault> {
        let (trigger, alert) = (trigger_of(name, &bundle), bundle.alert.clone());
        let start = |store| wiring::rehearse(store, bundle, policy, Duration::ZERO);
        Self::open(Scratch::open().await?, trigger, alert, show_progress, start).await
    }

    /// Diagnoses it once, with the models, runbooks and Service Investigators of a configuration.
    pub async fn of_bundle(scratch: Scratch, name: &str, bundle: Arc<Bundle>, config: &Config) -> Result<Self, Fault> {
        let (trigger, alert) = (trigger_of(name, &bundle), bundle.alert.clone());
        let mut policy =
            if bundle.outlook().is_some() { Self::once(&bundle) } else { config.investigators(Self::once(&bundle)) };
        let adapters = Adapters::default();
        let mut sources = wiring::replay_of(bundle, None, &scratch.store, &adapters, Duration::ZERO);
        wiring::add_helpers(config, &adapters, &mut sources, &mut policy)?;
        let start = |store| Runtime::start(store, sources, adapters, policy, Limits::default());
        Self::open(scratch, trigger, alert, true, start).await
    }

    /// The whole loop, after these switches of modes, with a `pause` before each request.
    pub async fn watched(
        name: &str,
        bundle: Arc<Bundle>,
        switches: Vec<Switch>,
        pause: Duration,
    ) -> Result<Self, Fault> {
        let scratch = Scratch::open().await?;
        for switch in switches {
            scratch.store.switch_mode(switch).await?;
        }
        let (trigger, alert, policy) = (trigger_of(name, &bundle), bundle.alert.clone(), Self::whole_loop(&bundle));
        Self::open(scratch, trigger, alert, false, |store| wiring::rehearse(store, bundle, policy, pause)).await
    }

    /// On any sources. `adapters` are those that their gates belong to.
    pub async fn on(sources: Sources, adapters: Adapters, alert: Alert, policy: Policy) -> Result<Self, Fault> {
        let trigger = Trigger::Incident(Incident { id: "by-hand".into(), url: None });
        let start = |store| Runtime::start(store, sources, adapters, policy, Limits::default());
        Self::open(Scratch::open().await?, trigger, alert, true, start).await
    }

    async fn open(
        Scratch { store, folder }: Scratch,
        trigger: Trigger,
        alert: Alert,
        show_progress: bool,
        start: impl FnOnce(Store) -> Runtime,
    ) -> Result<Self, Fault> {
        let runtime = start(store);
        let progress = Progress::new(show_progress.then(|| runtime.subscribe()));
        let id = runtime.admit(trigger, alert, None).await?.id;
        Ok(Self { runtime, id, progress, _folder: folder })
    }

    pub fn id(&self) -> &InvestigationId {
        &self.id
    }

    pub fn runtime(&self) -> &Runtime {
        &self.runtime
    }

    /// Runs until it has finished or needs a person.
    pub async fn settle(&mut self) -> Result<StatusView, Fault> {
        Ok(self.progress.show_during(self.runtime.settled(&self.id)).await?)
    }

    /// Answers the open Approval Request as the first person on call, and runs to the end.
    pub async fn decide(&mut self, status: &StatusView, decision: Decision) -> Result<StatusView, Fault> {
        let (Some(open), Some(approver)) = (&status.asked, status.authorized_approvers.first()) else {
            return Err(Fault::failed("there is no Approval Request to answer"));
        };
        let by = Principal::Person { name: ON_CALL.into(), approver: Some(approver.clone()) };
        let command = ApprovalCommand { request_id: open.id().clone(), approver_id: approver.clone(), decision };
        if let Verdict::Refused { refusal } = self.runtime.ask(&self.id, Command::Decide { by, command }).await? {
            crate::terminal::note(format_args!("The decision was refused: {refusal}."));
        }
        Ok(self.progress.show_during(self.runtime.reaches(&self.id, Status::is_finished)).await?)
    }

    /// Approves the Approval Request, or each proposal in turn.
    pub async fn approve_all(&mut self, mut status: StatusView) -> Result<StatusView, Fault> {
        if status.status == Status::WaitingForApproval {
            return self.decide(&status, Decision::Approve).await;
        }
        for _ in 0..status.data.iter().flat_map(|it| it.open_proposals()).count() {
            let written = |it: &StatusView| {
                it.data.iter().map(|it| it.write_backs.len()).sum::<usize>() + it.undelivered_messages.len()
            };
            let before = written(&status);
            status = self.decide(&status, Decision::Approve).await?;
            // It has finished already, so its status does not show that a write is under way.
            for _ in 0..MOST_LOOKS {
                if written(&status) > before {
                    break;
                }
                tokio::time::sleep(LOOK_EVERY).await;
                status = self.runtime.status(&self.id).await?;
            }
        }
        Ok(status)
    }

    pub async fn history(&self) -> Result<Vec<Record>, Fault> {
        Ok(self.runtime.store().history(&self.id).await?)
    }
}

fn trigger_of(name: &str, bundle: &Bundle) -> Trigger {
    let id = bundle.id.clone().unwrap_or_else(|| name.into());
    match bundle.signal(id.clone()) {
        Some(signal) => Trigger::Data(signal),
        None if bundle.kind == Kind::Watch => Trigger::Watch { id },
        None => Trigger::Incident(Incident { id, url: None }),
    }
}
