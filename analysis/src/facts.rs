//! A Case's Findings, sorted by service. Scans repeat, so a rule asks for the strongest of a kind and never counts.

use std::{
    collections::{BTreeMap, BTreeSet},
    ops::Deref,
};

use sentinel_domain::{
    EvidenceId, Figure, ServiceName, Time,
    evidence::{Evidence, EvidenceGap},
    finding::{
        CallGraph, Course, ErrorOrigin, FindingType, LogPattern, LogSign, MetricAnomaly, MetricsSteady, Novelty, Proof,
        Shape, SlowOperation, SlowStatement, Toll, TracesSteady, UnhealthyWorkload, WaitsOnCallee, found,
    },
    metric::Meaning,
    trigger::Alert,
};

use crate::{
    Case,
    graph::{Graph, Services},
    stats::elapsed,
};

/// Two things that begin within this time of each other may be one fault.
pub const TOGETHER_SECONDS: f64 = 600.0;

/// This many requests give a sound percentile or share of errors, and an episode lasts at least this long.
const AMPLE_REQUESTS: f64 = 100.0;
const SHORTEST_SECONDS: f64 = 120.0;

/// Fewer lines of one message than this may be a stray.
pub const FEWEST_LINES: u64 = 3;

/// A Finding, with the id to cite it by.
#[derive(Debug)]
pub struct Fact<'a, F> {
    pub id: &'a EvidenceId,
    pub finding: &'a F,
}

impl<F> Clone for Fact<'_, F> {
    fn clone(&self) -> Self {
        *self
    }
}

impl<F> Copy for Fact<'_, F> {}

impl<F> Deref for Fact<'_, F> {
    type Target = F;

    fn deref(&self) -> &F {
        self.finding
    }
}

fn facts<'a, F: FindingType + 'a>(evidence: &[&'a Evidence]) -> impl Iterator<Item = Fact<'a, F>> {
    let within = |evidence: &&'a Evidence| Some(Fact { id: &evidence.id, finding: F::within(&evidence.finding)? });
    evidence.iter().filter_map(within)
}

pub struct Facts<'a> {
    pub alert: &'a Alert,
    pub gaps: BTreeSet<&'a EvidenceGap>,
    pub graph: Graph<'a>,
    /// The latest moment that was looked at.
    pub until: Time,
    /// In order of id.
    evidence: Vec<&'a Evidence>,
    services: BTreeMap<&'a ServiceName, Profile<'a>>,
    /// What the alerting service depends on, itself included, if that is known.
    under_alert: Option<Services<'a>>,
}

/// The Findings about one service.
pub struct Profile<'a> {
    pub service: &'a ServiceName,
    pub evidence: Vec<&'a Evidence>,
    alert_at: Time,
    /// Whether a gap says that its latency may be missing from the metrics.
    may_lack_latency: bool,
}

impl<'a> Facts<'a> {
    pub fn new(case: Case<'a>) -> Self {
        // Every rule reads through this, so none can take the past for proof of the present.
        let mut evidence: Vec<&Evidence> = case.evidence.iter().filter(|it| !it.source.is_lore()).collect();
        evidence.sort_by_key(|evidence| (&evidence.id, &evidence.provenance.tool));
        let gaps = case.gaps.iter().chain(case.reports.iter().flat_map(|report| &report.evidence_gaps));
        let gaps: BTreeSet<_> = gaps.filter(|gap| !gap.source.is_lore()).collect();
        let mut services = BTreeMap::new();
        for evidence in &evidence {
            if let Some(service) = evidence.finding.service() {
                let profile = || Profile {
                    service,
                    evidence: Vec::new(),
                    alert_at: case.alert.at,
                    may_lack_latency: gaps.iter().any(|gap| gap.hides_latency() && gap.concerns(service)),
                };
                services.entry(service).or_insert_with(profile).evidence.push(*evidence);
            }
        }
        let mut graph = Graph::default();
        for call in found::<CallGraph>(case.evidence).flat_map(|(_, graph)| &graph.dependencies) {
            graph.add(&call.caller, &call.callee);
        }
        for (_, wait) in found::<WaitsOnCallee>(case.evidence) {
            graph.add(&wait.service, &wait.callee);
        }
        let under_alert = case.alert.service.as_ref().filter(|it| graph.knows(it)).map(|it| graph.below(it));
        let until = evidence.iter().map(|it| it.window.end).fold(case.alert.at, Time::max);
        Self { alert: case.alert, gaps, graph, until, evidence, services, under_alert }
    }

    pub fn all<F: FindingType + 'a>(&self) -> impl Iterator<Item = Fact<'a, F>> {
        facts(&self.evidence)
    }

    pub fn evidence(&self) -> &[&'a Evidence] {
        &self.evidence
    }

    pub fn profiles(&self) -> impl Iterator<Item = &Profile<'a>> {
        self.services.values()
    }

    pub fn profile(&self, service: &ServiceName) -> Option<&Profile<'a>> {
        self.services.get(service)
    }

    pub fn alerting(&self) -> Option<&Profile<'a>> {
        self.profile(self.alert.service.as_ref()?)
    }

    /// Whether the alerting service depends on this one. `None` where the call graph cannot tell.
    pub fn lies_under_alert(&self, service: &ServiceName) -> Option<bool> {
        match &self.under_alert {
            _ if self.alert.service.as_ref() == Some(service) => Some(true),
            under => Some(under.as_ref()?.contains(service)),
        }
    }

    /// A new error of the service, and the same one in a service that does not depend on it: a sign of a cause that
    /// they share.
    pub fn shared_error(&self, profile: &Profile<'a>) -> Option<[Fact<'a, LogPattern>; 2]> {
        let dependants = self.graph.above([profile.service]);
        profile.new_errors().find_map(|own| {
            let is_apart = |other: &LogPattern| other.service != own.service && !dependants.contains(&other.service);
            let mut others = self.all::<LogPattern>().filter(|it| is_new_error(it) && it.lines >= FEWEST_LINES);
            Some([own, others.find(|other| other.template == own.template && is_apart(other))?])
        })
    }

    /// A service's symptom: of the kind that the alert names, if it has that one.
    pub fn symptom_of(&self, profile: &Profile<'a>) -> Option<Fact<'a, MetricAnomaly>> {
        let named = self.alert.signal.as_ref().map(|signal| signal.meaning());
        let felt = named.filter(|it| matches!(it, Meaning::Latency | Meaning::Errors));
        felt.and_then(|meaning| profile.anomaly(meaning)).or_else(|| profile.symptom())
    }

    /// The anomaly that the alert is about.
    pub fn alert_symptom(&self) -> Option<Fact<'a, MetricAnomaly>> {
        let alerting = self.alerting()?;
        let signal = self.alert.signal.as_ref().and_then(|signal| alerting.anomaly(signal.meaning()));
        signal.or_else(|| alerting.symptom())
    }
}

impl<'a> Profile<'a> {
    pub fn all<F: FindingType + 'a>(&self) -> impl Iterator<Item = Fact<'a, F>> {
        facts(&self.evidence)
    }

    /// From 0 to 1: how far an anomaly stands out. It counts less if it was over before the alert, and if it rests on a
    /// few requests, where one slow request is the 99th percentile.
    pub fn strength(&self, anomaly: &MetricAnomaly) -> f64 {
        let was_over = anomaly.ended.is_some_and(|ended| elapsed(ended, self.alert_at) > 60.0);
        let toll = self.all::<Toll>().find(|it| it.meaning == anomaly.metric.meaning());
        let lasted = elapsed(anomaly.onset, anomaly.ended.unwrap_or(self.alert_at)).max(SHORTEST_SECONDS);
        let support = toll.map_or(1.0, |it| (it.request_rate.get() * lasted / AMPLE_REQUESTS).sqrt().clamp(0.3, 1.0));
        (anomaly.score.get().max(1.0).log10() / 3.0).min(1.0) * support * if was_over { 0.5 } else { 1.0 }
    }

    /// The added seconds of waiting, or the added failures, in each second.
    pub fn toll(&self, meaning: Meaning) -> Option<f64> {
        let tolls = self.all::<Toll>().filter(|it| it.meaning == meaning);
        tolls.map(|it| it.request_rate.get() * it.added.get()).max_by(f64::total_cmp)
    }

    /// Whether it was measured, and did not move.
    pub fn is_steady_in(&self, meaning: Meaning) -> bool {
        let mut steady = self.all::<MetricsSteady>();
        self.anomaly(meaning).is_none() && steady.any(|it| it.metrics.iter().any(|metric| metric.meaning() == meaning))
    }

    pub fn anomaly(&self, meaning: Meaning) -> Option<Fact<'a, MetricAnomaly>> {
        let anomalies = self.all::<MetricAnomaly>().filter(|it| it.metric.meaning() == meaning);
        anomalies.max_by_key(|it| (it.shape == Shape::Ramp, it.metric.ends_with("_ratio"), it.score))
    }

    /// The strongest anomaly that the service's callers would feel.
    pub fn symptom(&self) -> Option<Fact<'a, MetricAnomaly>> {
        let symptoms = [Meaning::Latency, Meaning::Errors].into_iter().filter_map(|meaning| self.anomaly(meaning));
        symptoms.max_by_key(|it| Figure::new(self.strength(it)))
    }

    pub fn leak(&self) -> Option<Fact<'a, MetricAnomaly>> {
        self.anomaly(Meaning::Memory).filter(|it| it.shape == Shape::Ramp)
    }

    pub fn slow_operation(&self) -> Option<Fact<'a, SlowOperation>> {
        self.all::<SlowOperation>().max_by_key(|it| Figure::new(added_self_time(it)))
    }

    pub fn longest_wait(&self) -> Option<Fact<'a, WaitsOnCallee>> {
        self.all::<WaitsOnCallee>().max_by_key(|it| Figure::new(added_wait(it)))
    }

    pub fn error_origin(&self) -> Option<Fact<'a, ErrorOrigin>> {
        self.all::<ErrorOrigin>().max_by_key(|it| it.failed)
    }

    pub fn new_errors(&self) -> impl Iterator<Item = Fact<'a, LogPattern>> {
        self.all::<LogPattern>().filter(|it| is_new_error(it))
    }

    /// The commonest error that came with the fault and is not about a call to something else.
    pub fn own_error(&self) -> Option<Fact<'a, LogPattern>> {
        let is_own = |it: &LogPattern| !matches!(it.sign, Some(LogSign::CallFailed | LogSign::UnitDown { .. }));
        let errors = self.all::<LogPattern>().filter(|it| it.is_error && it.novelty != Novelty::Unknown && is_own(it));
        errors.max_by_key(|it| it.lines)
    }

    /// A dependency's failure that the service logs now, and did not before.
    pub fn current_failure(&self) -> Option<Fact<'a, LogPattern>> {
        let is_current = |it: &LogPattern| it.failure.as_ref().is_some_and(|it| it.course == Course::Current);
        self.all::<LogPattern>().filter(|it| it.novelty != Novelty::Unknown && is_current(it)).max_by_key(|it| it.lines)
    }

    pub fn broken_workload(&self) -> Option<Fact<'a, UnhealthyWorkload>> {
        self.all::<UnhealthyWorkload>().filter(|it| it.proof > Proof::Hinted).max_by_key(|it| it.proof)
    }

    /// The Evidence that the service is slow, failing or down, one piece from each source.
    pub fn suffering(&self) -> Vec<&'a EvidenceId> {
        let traced = self.error_origin().map(|it| it.id).or(self.slow_operation().map(|it| it.id));
        let traced = traced.or(self.longest_wait().map(|it| it.id));
        [self.symptom().map(|it| it.id), traced, self.broken_workload().map(|it| it.id)].into_iter().flatten().collect()
    }

    /// The Evidence that the service answers as usual, unless anything says otherwise.
    pub fn health(&self) -> Option<&'a EvidenceId> {
        // A service can be very slow without one error.
        let is_felt = |meaning| meaning == Meaning::Latency || (meaning == Meaning::Errors && !self.may_lack_latency);
        let steady = self.all::<MetricsSteady>().filter(|it| it.metrics.iter().any(|metric| is_felt(metric.meaning())));
        let steady = steady.max_by_key(|it| it.metrics.len()).map(|it| it.id);
        steady.or_else(|| Some(self.all::<TracesSteady>().next()?.id)).filter(|_| self.suffering().is_empty())
    }

    /// When the service began to suffer.
    pub fn onset(&self) -> Option<Time> {
        let logged = || self.own_error()?.first_seen;
        let slowed = || self.all::<SlowStatement>().filter_map(|it| it.since).min();
        self.symptom().map(|it| it.onset).or_else(logged).or_else(|| self.broken_workload()?.since).or_else(slowed)
    }

    /// The onset, or failing that the alert.
    pub fn start(&self) -> Time {
        self.onset().unwrap_or(self.alert_at)
    }

    /// Traffic that at least doubled, with the symptom or shortly before it.
    pub fn surge(&self) -> Option<Fact<'a, MetricAnomaly>> {
        let onset = self.onset()?;
        let came_with = |it: &MetricAnomaly| (-60.0..=TOGETHER_SECONDS).contains(&elapsed(it.onset, onset));
        self.anomaly(Meaning::Traffic).filter(|it| it.during.get() >= 2.0 * it.usual.get() && came_with(it))
    }
}

fn is_new_error(log: &LogPattern) -> bool {
    log.is_error && log.novelty == Novelty::New
}

pub fn added(anomaly: &MetricAnomaly) -> f64 {
    anomaly.during.get() - anomaly.usual.get()
}

/// `from 20 ms to 1.5 s`
pub fn from_to(anomaly: &MetricAnomaly) -> String {
    format!("from {} to {}", anomaly.metric.show(anomaly.usual), anomaly.metric.show(anomaly.during))
}

/// How many times its usual level it has become.
pub fn growth(anomaly: &MetricAnomaly) -> f64 {
    anomaly.during.get() / anomaly.usual.get().max(f64::MIN_POSITIVE)
}

pub fn added_self_time(slow: &SlowOperation) -> f64 {
    slow.during_seconds.get() - slow.usual_seconds.map_or(0.0, Figure::get)
}

pub fn added_wait(wait: &WaitsOnCallee) -> f64 {
    wait.during_seconds.get() - wait.usual_seconds.get()
}

pub fn together(a: Time, b: Time) -> bool {
    elapsed(a, b).abs() <= TOGETHER_SECONDS
}
