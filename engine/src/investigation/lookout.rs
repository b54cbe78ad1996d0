//! Keeps an eye on a blamed workload: while its request is open, and for a while after the Investigation has ended.
//!
//! It only reads. It revokes a request that no longer fits, verifies a change that someone else made, and notices if
//! our own rollback is undone. It has a timer and steps of its own, so it never disturbs the plan.

use chrono::TimeDelta;
use sentinel_analysis::rollout::same_release;
use sentinel_domain::{
    Digest, EvidenceId, Redacted, ServiceName, Time,
    approval::Closure,
    conclusion::Cited,
    event::Event,
    finding::{Progress, WorkloadState},
    lifecycle::{Status, Timer, TimerKind},
    remediation::{OutsideMitigation, RemediationOutcome, Revision, Workload},
    text,
};

use super::{
    Investigation, Stage, Turn,
    remediate::{backoff, inspection},
    verify::{Judgement, MOST_ROLLOUT_CHECKS, Remedy},
};

#[derive(Debug, Clone, PartialEq)]
pub(super) struct Lookout {
    service: ServiceName,
    workload: Workload,
    template: Digest,
    pub until: Time,
    pub timer: Option<Timer>,
    /// How many waits have ended since the last news.
    waits: u32,
    /// When it was last seen unchanged, by the sources' clock. What came before that is the fault's.
    unchanged_at: Time,
    change: Option<Change>,
}

/// Someone else's.
#[derive(Debug, Clone, PartialEq)]
struct Change {
    to: Box<WorkloadState>,
    settled_at: Option<Time>,
}

impl Investigation {
    /// A lookout rests while our own remediation is under way, which reads the workload for itself.
    pub(super) fn active_lookout(&self) -> Option<&Lookout> {
        let is_idle = matches!(self.stage(), None | Some(Stage::Open | Stage::Ended(_)));
        self.lookout.as_ref().filter(|_| is_idle && self.finished != Some(Status::Failed))
    }

    /// Whether it is the release that is to blame, or one built on it that a rollback was to undo.
    fn is_blamed(&self, revision: &Revision) -> bool {
        let plan = self.collection.readiness.as_ref().and_then(|it| it.readiness.plan());
        let deploy = self.collection.conclusion.as_ref().and_then(|it| it.implicated_deploy.as_ref());
        let undone =
            plan.iter().flat_map(|plan| plan.undoes.iter().filter(|it| Some(*it) != plan.target.version.as_ref()));
        let mut releases = undone.chain(deploy.map(|deploy| &deploy.version));
        plan.is_some_and(|plan| plan.current.template_hash == revision.template_hash)
            || revision.version.as_ref().is_some_and(|version| releases.any(|release| same_release(release, version)))
    }

    pub(super) fn apply_to_lookout(&mut self, at: Time, event: &Event) {
        let now = self.source_time(at);
        match (event, &mut self.lookout) {
            (Event::LookoutPosted { service, workload, template, until }, lookout) => {
                let (service, workload, template, until) =
                    (service.clone(), workload.clone(), template.clone(), *until);
                *lookout = Some(Lookout {
                    service,
                    workload,
                    template,
                    until,
                    timer: None,
                    waits: 0,
                    unchanged_at: now,
                    change: None,
                });
            }
            (Event::LookoutEnded | Event::CollectionStarted { .. } | Event::IntentRecorded(_), lookout) => {
                *lookout = None
            }
            (Event::TimerSet(timer @ Timer { kind: TimerKind::Lookout, .. }), Some(lookout)) => {
                lookout.timer = Some(*timer);
                if lookout.change.is_none() {
                    lookout.unchanged_at = now;
                }
            }
            (Event::TimerFired { kind: TimerKind::Lookout }, Some(lookout)) => {
                (lookout.timer, lookout.waits) = (None, lookout.waits + 1)
            }
            (Event::WorkloadChanged { to }, Some(lookout)) => {
                (lookout.workload, lookout.template) = (to.workload.clone(), to.current.template_hash.clone());
                (lookout.change, lookout.waits) = (Some(Change { to: to.clone(), settled_at: None }), 0);
            }
            (Event::OutsideRolloutFinished, Some(Lookout { change: Some(change), waits, .. })) => {
                (change.settled_at, *waits) = (Some(now), 0);
            }
            (Event::OutsideMitigationVerified { mitigation }, _) => {
                self.collection.outside_helped = mitigation.outcome == RemediationOutcome::Mitigated;
                self.outside_mitigations.push(mitigation.clone());
            }
            _ => return,
        }
        self.looks += 1;
    }
}

impl Turn<'_> {
    pub(super) fn post_lookout(&mut self, service: ServiceName, workload: Workload, template: Digest) {
        let until = self.state.lookout.as_ref().map_or(self.now + self.policy.watch_for, |lookout| lookout.until);
        if until > self.now {
            self.emit(Event::LookoutPosted { service, workload, template, until });
            self.look_again_in(self.policy.watch_every);
        } else if self.state.lookout.is_some() {
            self.emit(Event::LookoutEnded);
        }
    }

    /// After an intent, another Investigation's request, or a recommendation that was left to people.
    pub(super) fn post_closing_lookout(&mut self) -> Option<()> {
        // The lead looks, or a storm would leave a thousand lookouts on one workload.
        if self.state.other_lead().is_some() && !self.state.response.as_ref().is_some_and(|it| it.applied) {
            return None;
        }
        let (service, workload, template) = match &self.state.response {
            Some(response) => {
                let request = &response.request;
                let revision = match response.result().map(|result| result.outcome) {
                    _ if response.took_effect() => &request.snapshot.target,
                    None | Some(RemediationOutcome::Refused | RemediationOutcome::Failed)
                        if self.state.lookout.is_none() =>
                    {
                        &request.snapshot.current
                    }
                    // It has one already, or a change could be SENTINEL's own patch arriving late.
                    _ => return None,
                };
                (&request.service, &request.snapshot.workload, &revision.template_hash)
            }
            None => {
                let deploy = self.state.collection.conclusion.as_ref()?.implicated_deploy.as_ref()?;
                let is_undone =
                    |it: &WorkloadState| it.current.version.is_some() && it.current.version == deploy.previous_version;
                let state = self.findings().all::<WorkloadState>().next().filter(|state| !is_undone(state))?;
                (&state.service, &state.workload, &state.current.template_hash)
            }
        };
        self.post_lookout(service.clone(), workload.clone(), template.clone());
        Some(())
    }

    pub(super) fn keep_lookout(&mut self) -> Option<()> {
        let lookout = self.state.active_lookout()?.clone();
        match lookout.timer {
            Some(timer) if timer.due <= self.now => self.emit(Event::TimerFired { kind: TimerKind::Lookout }),
            Some(_) => {}
            None => self.look(&lookout)?,
        }
        Some(())
    }

    fn look(&mut self, lookout: &Lookout) -> Option<()> {
        let (key, input) = (format!("look {}", self.state.looks), inspection(&lookout.service, &lookout.workload));
        let answer = self.ask_once(&key, "see whether anyone has changed the workload", |_| input)?;
        let seen = self.findings().of::<WorkloadState>(&answer).map(|(_, state)| state.clone());

        if let Some(request) = self.request_in(&Stage::Open).filter(|_| answer.failure.is_none()) {
            let misfit = match &seen {
                Some(state) => request
                    .snapshot
                    .check(self.state.mode_for(&request.service, self.policy), state)
                    .err()
                    .map(|refusal| text!("{refusal}")),
                None => Some("the workload is gone".into()),
            };
            if let Some(reason) = misfit {
                // The Investigation closes first, and then this look is taken up again.
                self.close_request(&request, Closure::Revoked { reason }, None);
                return Some(());
            }
        }

        match (seen, &lookout.change) {
            (Some(state), _) if state.current.template_hash != lookout.template => {
                self.note_change(state, &answer.evidence)
            }
            (_, Some(Change { to, settled_at: Some(at) })) => self.verify_change(lookout, to, *at)?,
            (Some(state), Some(_)) if state.progress == Progress::Complete => {
                self.emit(Event::OutsideRolloutFinished);
                self.let_it_run();
            }
            (seen, Some(change)) => {
                let (outcome, problem) = match seen.map(|state| state.progress) {
                    Some(Progress::Stuck) => (RemediationOutcome::NotMitigated, "is stuck"),
                    _ if lookout.waits >= MOST_ROLLOUT_CHECKS => {
                        (RemediationOutcome::Inconclusive, "was not seen to finish")
                    }
                    _ => {
                        self.look_again_in(backoff(lookout.waits));
                        return Some(());
                    }
                };
                let summary = text!("{}, but the rollout {problem}.", done(&change.to));
                self.record_outside(lookout, outcome, Cited { summary, citations: answer.evidence.clone() });
            }
            (_, None) if self.now >= lookout.until => self.emit(Event::LookoutEnded),
            (_, None) => {
                let is_open = self.state.stage() == Some(&Stage::Open);
                let stretch = if is_open { 1 } else { lookout.waits.clamp(1, 10) };
                self.look_again_in((self.policy.watch_every * stretch.cast_signed()).min(lookout.until - self.now));
            }
        }
        Some(())
    }

    fn note_change(&mut self, state: WorkloadState, citations: &[EvidenceId]) {
        let rollback = self.state.response.as_ref().filter(|response| response.took_effect());
        let rollback =
            rollback.and_then(|it| Some((&it.request.snapshot.target, it.result().filter(|result| !result.undone)?)));
        let outside_helped = self.state.collection.outside_helped;
        let is_over =
            outside_helped || rollback.is_some_and(|(_, result)| result.outcome == RemediationOutcome::Mitigated);
        let (workload, citations) = (&state.workload, citations.to_vec());
        let undone = |what: String| text!("{what}, but that was undone: it runs {} again.", state.current);

        match (self.state.is_blamed(&state.current), rollback) {
            (true, _) if outside_helped => {
                let summary = undone(format!("Someone else had fixed {workload}"));
                let mitigation = OutsideMitigation {
                    outcome: RemediationOutcome::NotMitigated,
                    summary: summary.clone(),
                    citations,
                };
                self.tell(Event::OutsideMitigationVerified { mitigation }, summary);
            }
            (true, Some((target, _))) => {
                let summary = undone(format!("{workload} was rolled back to {target}"));
                self.tell(Event::RollbackUndone { account: Cited { summary: summary.clone(), citations } }, summary);
            }
            // The harm was over already, so this is a restart or the next release.
            (false, _) if is_over => {}
            _ => return self.emit(Event::WorkloadChanged { to: Box::new(state) }),
        }
        self.post_lookout(state.service, state.workload, state.current.template_hash);
    }

    fn tell(&mut self, news: Event, headline: Redacted) {
        self.emit(news);
        self.redraft();
        self.post_news(headline);
    }

    fn verify_change(&mut self, lookout: &Lookout, to: &WorkloadState, settled_at: Time) -> Option<()> {
        let remedy = Remedy {
            key: format!("look {}", self.state.looks),
            done: done(to),
            service: &lookout.service,
            began_at: lookout.unchanged_at,
            settled_at,
            tries: lookout.waits,
        };
        match self.judge(&remedy)? {
            Judgement::NoDataYet => self.let_it_run(),
            Judgement::Reached(outcome, account) => self.record_outside(lookout, outcome, account),
        }
        Some(())
    }

    /// The lookout goes on: a change that helped may be undone, and one that did not may be followed by another.
    fn record_outside(&mut self, lookout: &Lookout, outcome: RemediationOutcome, Cited { summary, citations }: Cited) {
        let mitigation = OutsideMitigation { outcome, summary: summary.clone(), citations };
        self.tell(Event::OutsideMitigationVerified { mitigation }, summary);
        self.post_lookout(lookout.service.clone(), lookout.workload.clone(), lookout.template.clone());
    }

    /// The wait before verifying, which a replay skips.
    fn let_it_run(&mut self) {
        let Some(clock) = self.state.replay_clock else { return self.look_again_in(self.policy.verify_after) };
        self.emit(Event::ClockSet { to: clock + self.policy.verify_after });
        self.emit(Event::TimerFired { kind: TimerKind::Lookout });
    }

    fn look_again_in(&mut self, pause: TimeDelta) {
        self.emit(Event::TimerSet(Timer { kind: TimerKind::Lookout, due: self.now + pause }));
    }
}

fn done(to: &WorkloadState) -> String {
    format!("Someone else changed {} to {}", to.workload, to.current)
}
