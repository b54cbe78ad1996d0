//! One collection: Triage, Evidence Collection, Service Investigation and Correlation.

use chrono::TimeDelta;
use sentinel_analysis as analysis;
use sentinel_domain::{
    Redacted, ServiceName, Time, Window,
    conclusion::{AffectedService, Triage},
    context::{Assessment, Mission},
    event::Event,
    evidence::{GapReason, Source},
    lifecycle::Phase,
    tool::inputs::{
        AssessBlastRadius, CheckPodHealth, FetchServiceLogs, Focus, GetDeployHistory, GetDistributedTraces,
        GetFeatureFlags, GetServiceDependencies, LookUpService, QueryMetricsRange, SpawnServiceInvestigator,
    },
};

use super::Turn;
use crate::{
    FanOut,
    plan::{Inquiry, focus, follow_leads, look_closely, storm},
};

/// How far before the alert the window reaches: at first, and each time that it proves too short.
const LOOKBACKS: [TimeDelta; 3] = [TimeDelta::hours(1), TimeDelta::hours(6), TimeDelta::hours(24)];

/// An alert older than this is looked at as if it had fired this long ago, so that a window stays bounded.
const OLDEST_ALERT: TimeDelta = TimeDelta::hours(24);

/// An alert's age is rounded up to this, so that the windows of one Wave start together too.
const ALIKE_MINUTES: i64 = 5;

const TOO_EARLY: &str = "what was read with other alerts ended before this one, and did not show its fault";

/// Triage asks each of its questions once, however the window or the onset moves meanwhile.
const TRIAGE: &str = "triage";

impl Turn<'_> {
    pub(super) fn start_collection(&mut self, reason: impl AsRef<str>) {
        self.collect_until(self.source_time(), Vec::new(), reason);
    }

    /// As [`Self::start_collection`], in the Wave if there is one that holds anything new.
    pub(super) fn collect_with_others(&mut self, reason: &str) {
        let last = &self.state.collection;
        let Some(wave) = self
            .policy
            .wave
            .filter(|wave| self.state.data.is_none() && (last.number == 0 || wave.began_at > last.window.end))
        else {
            return self.start_collection(reason);
        };
        // They take ten requests for each service, which no other service shares and no Diagnosis rests on.
        let spared = self.policy.background.get(&Source::Monitors).filter(|_| wave.is_storm);
        self.collect_until(wave.began_at, Vec::from_iter(spared.copied()), reason);
    }

    fn collect_until(&mut self, end: Time, spared: Vec<Source>, reason: impl AsRef<str>) {
        let window = match self.state.data {
            Some(_) => self.data_window(),
            None => self.window_back(self.policy.lookback.unwrap_or(LOOKBACKS[0]), end),
        };
        // One that starts afresh is in the storm that it was in.
        let is_afresh = reason.as_ref() == TOO_EARLY && self.state.collection.is_storm;
        let is_storm = is_afresh || self.policy.wave.is_some_and(|wave| wave.is_storm);
        self.emit(Event::CollectionStarted { window, reason: Redacted::new(reason), spared, is_storm });
        self.enter(Phase::Triage);
    }

    fn window_back(&self, lookback: TimeDelta, end: Time) -> Window {
        let mut age = end - self.state.alert.at.clamp(end - OLDEST_ALERT, end);
        if self.policy.is_one_of_many {
            age = TimeDelta::minutes((age.num_minutes() / ALIKE_MINUTES + 1) * ALIKE_MINUTES);
        }
        Window::new(end - age - lookback, end)
    }

    /// Whether it joined a Wave that began before its alert. Such a window can show the fault, but not its absence.
    fn ends_before_alert(&self) -> bool {
        let collection = &self.state.collection;
        self.policy.is_one_of_many && collection.window.end < self.state.alert.at.min(collection.started_at)
    }

    pub(super) fn triage(&mut self) -> Option<()> {
        self.announce()?;
        let (alert, window) = (self.state.alert.clone(), self.state.collection.window);
        let all = || focus(&alert, window, None);
        let changes = self.window_back(self.policy.change_lookback, window.end);
        let changes = || focus(&alert, Window::new(changes.start.min(window.start), window.end), None);

        let metrics = self.ask(QueryMetricsRange { focus: all() }, "see which services stand out, and since when");
        let others = [
            self.ask_by(TRIAGE, "look for unhealthy workloads", |_| CheckPodHealth { focus: all() }),
            self.ask_by(TRIAGE, "see what was deployed lately", |_| GetDeployHistory { focus: changes() }),
            self.ask_by(TRIAGE, "see which flags changed lately", |_| GetFeatureFlags { focus: changes() }),
            self.ask_by(TRIAGE, "learn who calls whom", |_| GetServiceDependencies { focus: all() }),
            match alert.service.clone().filter(|_| self.policy.background.contains(&Source::Catalogue)) {
                Some(service) => self.ask_by(TRIAGE, "see whether the sources know the alerting service", |_| {
                    LookUpService { service, namespace: alert.namespace.clone(), window }
                }),
                None => Some(Default::default()),
            },
        ];

        let metrics = metrics?;
        let wider = LOOKBACKS.iter().map(|back| self.window_back(*back, window.end)).find(|it| it.start < window.start);
        if metrics.gaps.iter().any(|gap| gap.reason == GapReason::WindowTooShort)
            && self.policy.lookback.is_none()
            && let (Some(window), Some(superseded)) = (wider, metrics.call_id.clone())
        {
            self.emit(Event::WindowWidened { window, superseded });
            return Some(());
        }

        let alerting = alert.service.as_ref().filter(|_| self.policy.is_one_of_many);
        if let Some(service) = alerting.filter(|it| storm::may_be_crowded_out(self.findings(), it)) {
            let focus = Focus { service: Some(service.clone()), ..all() };
            self.ask(QueryMetricsRange { focus }, format!("so many services stand out that {service} may be lost"))?;
        }

        let onset = analysis::triage::onset(self.state.case());
        let since = || focus(&alert, window, onset);
        let logs =
            self.ask_by(TRIAGE, "look for messages that came with the fault", |_| FetchServiceLogs { focus: since() });
        let traces =
            self.ask_by(TRIAGE, "see where time is lost and errors begin", |_| GetDistributedTraces { focus: since() });
        if !others.iter().chain([&logs, &traces]).all(Option::is_some) {
            return None;
        }

        let mut affected = analysis::triage::affected(self.state.case());
        let shows_fault =
            |it: &AffectedService| !it.citations.is_empty() && alerting.is_none_or(|own| it.service == *own);
        if self.ends_before_alert() && !affected.iter().any(shows_fault) {
            self.collect_afresh();
            return Some(());
        }
        if let Some(service) = alerting.filter(|_| affected.len() > self.policy.investigators_at_once.get()) {
            storm::keep_related(&mut affected, self.findings(), service);
        }
        let priority = |it: &AffectedService| self.policy.catalogue.entry(&it.service)?.priority;
        affected.sort_by_key(|it| priority(it).map_or(u16::MAX, u16::from));
        let mission = Mission::BlastRadius { affected: affected.clone() };
        let answer =
            self.spawn(mission, onset, "work out how far the harm reaches", |brief| AssessBlastRadius { brief });
        let ((), answer) = self.recall(&affected).zip(answer)?;
        let blast_radius = match &answer.assessment {
            Some(Assessment::BlastRadius(radius)) => Some(radius.clone()),
            _ => None,
        };
        self.emit(Event::Triaged(Triage { window, onset, affected, blast_radius }));
        self.enter(Phase::EvidenceCollection);
        Some(())
    }

    fn collect_afresh(&mut self) {
        let spared = Some(Source::Monitors).filter(|source| storm::is_spared(self.findings(), *source));
        self.collect_until(self.source_time(), Vec::from_iter(spared), TOO_EARLY);
    }

    /// Follows the leads that Triage turned up. With no investigators to come, the Parent takes the close look too.
    pub(super) fn collect_evidence(&mut self) -> Option<()> {
        let triage = self.state.collection.triage.clone()?;
        let alert = self.state.alert.clone();
        let fans_out = !self.to_investigate(&triage).is_empty();
        // An investigator follows its service's leads beside its scans, so where each starts at once none need wait.
        let most = self.policy.investigators_at_once.get().min(self.policy.investigators_in_all);
        let leaves_leads = fans_out && self.policy.is_one_of_many && triage.affected.len() <= most;
        let mut done = self.check_earlier_cause(&triage);
        for AffectedService { service, .. } in triage.affected.iter().filter(|_| !leaves_leads) {
            let inquiry =
                Inquiry { service, alert: &alert, window: triage.window, onset: triage.onset, made_elsewhere: &[] };
            done &= if fans_out { follow_leads(self, &inquiry) } else { look_closely(self, &inquiry) };
        }
        done.then_some(())?;
        if !fans_out {
            self.consult()?;
        }
        self.enter(if fans_out { Phase::ServiceInvestigation } else { Phase::Correlation });
        Some(())
    }

    /// In priority order.
    fn to_investigate(&self, triage: &Triage) -> Vec<ServiceName> {
        let mut services: Vec<_> = triage.affected.iter().map(|it| it.service.clone()).collect();
        match self.policy.fan_out {
            FanOut::Triage if triage.needs_investigators() => {}
            FanOut::Triage => services.clear(),
            FanOut::Always => {
                let mut others = analysis::triage::seen(self.state.case());
                others.retain(|it| !services.contains(it));
                services.extend(others);
            }
        }
        services
    }

    /// Keeps as many investigators running as the cap allows, in priority order.
    pub(super) fn run_investigators(&mut self) -> Option<()> {
        let triage = self.state.collection.triage.clone()?;
        let mut running = 0;
        for service in self.to_investigate(&triage).iter().take(self.policy.investigators_in_all) {
            if running == self.policy.investigators_at_once.get() {
                break;
            }
            let reason = match triage.affected.len() {
                _ if self.policy.fan_out == FanOut::Always => format!("every service is looked at: now {service}"),
                1 => format!("the blast radius is unclear: look closely at {service}"),
                several => format!("{several} services are affected: see whether {service} is a cause or a victim"),
            };
            let mission = Mission::Service { service: service.clone() };
            let answer = self.spawn(mission, triage.onset, reason, |brief| SpawnServiceInvestigator { brief });
            running += usize::from(answer.is_none());
        }
        (running == 0).then(|| self.consult())??;
        self.enter(Phase::Correlation);
        Some(())
    }

    pub(super) fn correlate(&mut self) {
        let conclusion = self.state.conclude();
        if conclusion.all_clear.is_some() && self.ends_before_alert() {
            return self.collect_afresh();
        }
        self.emit(Event::Concluded(Box::new(conclusion)));
        self.enter(Phase::ResponseProposal);
    }
}
