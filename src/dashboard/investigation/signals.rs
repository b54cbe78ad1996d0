//! Which signals are charted, in what order, and with which moments marked.

use std::{
    cmp::Reverse,
    collections::{BTreeMap, BTreeSet},
};

use maud::{Markup, html};
use sentinel_domain::{
    Metric, ServiceName, Time, Window,
    conclusion::Subject,
    curve::Curve,
    event::Event,
    figure::count,
    finding::{ChangeMade, Finding, MetricAnomaly, found},
    observation::ChangeKind,
    tool::inputs::VerifyRecovery,
};
use sentinel_engine::StatusView;
use serde::Deserialize;

use super::{
    View,
    chart::{self, Mark, Moment},
    map::shortened,
};
use crate::{
    account,
    dashboard::{Dossier, parts::section},
    trail::Call,
};

/// The rest are folded away.
const MOST_SHOWN: usize = 6;
/// Of the charted service's own, beside the deploy that is blamed.
const MOST_CHANGES: usize = 1;

type Key<'a> = (&'a ServiceName, &'a Metric);

pub struct Signals<'a> {
    status: &'a StatusView,
    /// The latest of each signal.
    curves: BTreeMap<Key<'a>, &'a Curve>,
    /// Those whose recovery was looked for.
    verified: BTreeSet<Key<'a>>,
    /// The time that every chart spans, so that they can be compared.
    axis: Option<Window>,
    mitigations: Vec<Mark>,
}

impl<'a> Signals<'a> {
    pub fn of(dossier: &'a Dossier, calls: &[Call<'a>]) -> Self {
        let status = &dossier.status;
        let (mut curves, mut verified, mut verified_since) = (BTreeMap::new(), BTreeSet::new(), None);
        for (call, result) in calls.iter().filter_map(|it| Some((it.call, it.result?))) {
            for curve in &result.curves {
                curves.insert((&curve.service, &curve.metric), curve);
                if call.request.is::<VerifyRecovery>() {
                    verified.insert((&curve.service, &curve.metric));
                    verified_since = VerifyRecovery::deserialize(&*call.request.input).ok().map(|it| it.mitigated_at);
                }
            }
        }
        // An earlier collection may have seen what this one does not.
        curves.retain(|key, _| {
            verified.contains(key) || status.evidence.iter().any(|it| key_of(&it.finding) == Some(*key))
        });

        let mut mitigations =
            Vec::from_iter(rollbacks(dossier).map(|at| Mark::new(Moment::Mitigation, "rollback", at)));
        let by_others = verified_since.filter(|_| status.outside_mitigation.is_some());
        mitigations.extend(by_others.map(|at| Mark::new(Moment::Mitigation, "outside change", at)));
        let ends = || curves.values().flat_map(|it| [it.window.start, it.window.end]);
        let last = ends().chain(mitigations.iter().map(|mark| mark.at)).max();
        let axis = ends().min().zip(last).map(|(start, end)| Window::new(start, end));
        Self { status, curves, verified, axis, mitigations }
    }

    /// Nothing, unless the Finding is about a signal.
    pub fn chart_of(&self, finding: &Finding) -> Markup {
        html! { @if let Some(curve) = key_of(finding).and_then(|key| self.curves.get(&key)) { (self.chart(curve)) } }
    }

    fn chart(&self, curve: &Curve) -> Markup {
        let anomaly = self.anomaly_in(curve);
        let onset = anomaly.map(|it| it.onset).or(self.status.triage.as_ref().and_then(|it| it.onset));
        let mut marks = self.changes_of(&curve.service);
        marks.extend(onset.map(|at| Mark::new(Moment::Onset, "onset", at)));
        marks.extend_from_slice(&self.mitigations);
        chart::chart(curve, self.axis.unwrap_or(curve.window), marks, anomaly)
    }

    fn anomaly_in(&self, curve: &Curve) -> Option<&'a MetricAnomaly> {
        let mut anomalies = found::<MetricAnomaly>(&self.status.evidence).map(|(_, it)| it);
        anomalies.find(|it| it.service == curve.service && it.metric == curve.metric)
    }

    fn changes_of(&self, service: &ServiceName) -> Vec<Mark> {
        let blamed = self.status.implicated_deploy.as_ref();
        let mut own: Vec<_> = found::<ChangeMade>(&self.status.evidence).map(|(_, it)| it).collect();
        own.retain(|it| it.service == *service && blamed.is_none_or(|blamed| blamed.time != it.time));
        own.retain(|it| self.axis.is_some_and(|axis| axis.contains(it.time)));
        own.sort_by_key(|it| it.time);
        let own = own.into_iter().rev().take(MOST_CHANGES).map(|it| {
            let name = match it.kind {
                ChangeKind::Deploy if blamed.is_some_and(|it| it.service == *service) => "other deploy".to_owned(),
                kind => kind.to_string(),
            };
            Mark::new(Moment::Change, name, it.time)
        });
        let blamed = blamed.map(|it| {
            let name =
                if it.service == *service { "deploy".to_owned() } else { format!("{} deploy", shortened(&it.service)) };
            Mark::new(Moment::Change, name, it.time)
        });
        blamed.into_iter().chain(own).collect()
    }

    /// Those that bear on the answer, and then the others that moved.
    fn in_order(&self) -> (Vec<&'a Curve>, Vec<&'a Curve>) {
        let (status, grounds) = (self.status, account::grounds(self.status));
        let paged = status.alert.service.as_ref().zip(status.alert.signal.as_ref());
        let blamed = status.suspects.first().map(|it| &it.subject);
        let bearing = |key: Key| {
            [
                paged == Some(key),
                matches!(blamed, Some(Subject::Service(service)) if service == key.0),
                grounds.iter().any(|it| key_of(&it.finding) == Some(key)),
                self.verified.contains(&key),
                status.triage.iter().flat_map(|it| &it.affected).any(|it| it.service == *key.0),
            ]
        };
        let mut all: Vec<_> = self.curves.iter().map(|(key, curve)| (bearing(*key), *curve)).collect();
        all.sort_by_cached_key(|(bearing, curve)| Reverse((*bearing, self.anomaly_in(curve).map(|it| it.score))));
        let shown = all.iter().filter(|(bearing, _)| bearing.contains(&true)).count().min(MOST_SHOWN);
        let mut first: Vec<_> = all.into_iter().map(|(_, curve)| curve).collect();
        let rest = first.split_off(shown);
        (first, rest)
    }
}

fn key_of(finding: &Finding) -> Option<Key<'_>> {
    match finding {
        Finding::MetricAnomaly(it) => Some((&it.service, &it.metric)),
        Finding::Recovery(it) => Some((&it.service, &it.metric)),
        _ => None,
    }
}

/// When each that was applied began, by the sources' clock.
fn rollbacks(dossier: &Dossier) -> impl Iterator<Item = Time> {
    let mut intended = None;
    dossier.history.iter().filter_map(move |record| match &record.event {
        Event::IntentRecorded(intent) => {
            intended = Some(intent.recorded_at);
            None
        }
        Event::RollbackApplied { .. } => intended.take(),
        _ => None,
    })
}

pub fn signals(view: &View) -> Markup {
    let (first, rest) = view.signals.in_order();
    if first.is_empty() && rest.is_empty() {
        return html! {};
    }
    let charts = |curves: &[&Curve]| html! { div.charts { @for curve in curves { (view.signals.chart(curve)) } } };
    let content = html! {
        (charts(&first))
        @if !rest.is_empty() {
            details #more-signals { summary { (count(rest.len(), "other signal")) " moved" } (charts(&rest)) }
        }
    };
    section("signals", "Signals", content)
}
