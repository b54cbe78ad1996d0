//! A node whose pods suffer together.

use std::collections::BTreeMap;

use sentinel_domain::{
    EvidenceId, Name,
    conclusion::{CauseKind, Subject},
    evidence::Source,
    figure::listed,
    finding::{MetricAnomaly, PlacedPod, Placement, Proof},
    metric::Meaning,
};

use super::starved;
use crate::{
    correlation::{hypothesis::Hypothesis, victims::Victims},
    facts::{Fact, Facts, Profile, added, from_to, together},
};

/// The share of a node's CPU or memory at which its pods compete for it.
const EXHAUSTED: f64 = 0.85;
/// Pods that share a node are a sign by themselves if chance would put them there less often than this.
const UNLIKELY: f64 = 0.1;
/// A node with more of the pods than this has few peers, and a fault between two nodes could be either's.
const CROWDED: f64 = 0.4;

/// A service whose symptom no callee accounts for, with the pod that shows it.
struct Sufferer<'f, 'a> {
    profile: &'f Profile<'a>,
    symptom: Fact<'a, MetricAnomaly>,
    pod: &'a PlacedPod,
    placement: &'a EvidenceId,
}

pub fn hypothesis<'a>(facts: &Facts<'a>, victims: &Victims<'a>) -> Option<Hypothesis<'a>> {
    let roots = facts.profiles().filter(|it| !is_explained(facts, victims, it) && starved(it).is_none());
    let roots: Vec<_> = roots.filter_map(|it| Some((it, it.symptom()?))).collect();
    let mut nodes: BTreeMap<&Name, Vec<Sufferer<'_, 'a>>> = BTreeMap::new();
    for it in roots.iter().filter_map(|(profile, symptom)| locate(profile, *symptom)) {
        nodes.entry(&it.pod.node).or_default().push(it);
    }
    let weight = |all: &[Sufferer<'_, 'a>]| all.iter().map(|it| it.profile.strength(&it.symptom)).sum::<f64>();
    let (node, mut sufferers) = nodes.into_iter().max_by(|a, b| weight(&a.1).total_cmp(&weight(&b.1)))?;
    let onset = sufferers.iter().max_by_key(|it| it.symptom.score)?.symptom.onset;
    sufferers.retain(|it| together(it.symptom.onset, onset));
    // What suffers alike on other nodes speaks against this one.
    let alike = roots.iter().filter(|(_, symptom)| together(symptom.onset, onset));
    let share = weight(&sufferers) / alike.map(|(profile, symptom)| profile.strength(symptom)).sum::<f64>();
    if share.is_nan() || share < 2.0 / 3.0 {
        return None;
    }

    let on_node = |it: &Sufferer<'_, 'a>, is_wanted: &dyn Fn(&MetricAnomaly) -> bool| {
        it.profile.all::<MetricAnomaly>().find(|anomaly| {
            anomaly.metric.meaning() == Meaning::Node
                && anomaly.instance.as_ref().is_none_or(|pod| *pod == it.pod.name)
                && together(anomaly.onset, onset)
                && is_wanted(anomaly)
        })
    };
    let exhausted = sufferers.iter().find_map(|it| on_node(it, &|anomaly| anomaly.during.get() >= EXHAUSTED));
    // A service that calls another sufferer would suffer wherever it ran.
    let is_sufferer = |service| sufferers.iter().any(|it| it.profile.service == service);
    let apart: Vec<_> =
        sufferers.iter().filter(|it| !facts.graph.callees(it.profile.service).any(is_sufferer)).collect();
    let chance = apart.iter().skip(1).map(|it| it.pod.node_share.get()).product::<f64>();
    let is_slow = sufferers.iter().all(|it| it.profile.anomaly(Meaning::Latency).is_some());
    let (kind, proof) = match (exhausted, apart.len()) {
        (Some(it), count) => {
            let kind = if it.metric.contains("cpu") { CauseKind::NodeCpuSaturation } else { CauseKind::NodePressure };
            (kind, if count > 1 { Proof::Shown } else { Proof::Indicated })
        }
        (None, 0 | 1) => return None,
        (None, _) => {
            let is_idle = sufferers.iter().any(|it| it.profile.is_steady_in(Meaning::Node));
            let kind = if is_slow && is_idle { CauseKind::NodeNetworkDelay } else { CauseKind::Unexplained };
            (
                kind,
                if chance <= UNLIKELY && sufferers[0].pod.node_share.get() <= CROWDED {
                    Proof::Indicated
                } else {
                    Proof::Hinted
                },
            )
        }
    };

    let mut it = Hypothesis::about(Subject::Node(node.clone()), kind, proof, &[Source::Metrics, Source::Cluster]);
    (it.onset, it.services) = (Some(onset), sufferers.iter().map(|it| it.profile.service).collect());
    it.strength = 1.0 - sufferers.iter().map(|it| 1.0 - 0.8 * it.profile.strength(&it.symptom)).product::<f64>();
    it.strength *= share;
    let who = listed(&it.services);
    it.cite(exhausted.map(|it| it.id));
    let ids: Vec<_> = sufferers.iter().flat_map(|it| [it.symptom.id, it.placement]).collect();
    it.infer(format!("The pods of {who} that suffer all run on {node}, and nothing that they call explains it."), ids);
    Some(it.sum_up(match exhausted {
        Some(it) => {
            format!("Node {node} is exhausted: {} went {}, and {who} suffer on it.", it.metric, from_to(&it))
        }
        None if kind == CauseKind::NodeNetworkDelay => {
            format!("{who} slowed together on node {node}, which has CPU and memory to spare, so suspect its network.")
        }
        None => format!("{who} began to suffer together, and what they share is node {node}."),
    }))
}

/// A callee that has slowed by only a fraction of what its caller has leaves the rest to be explained.
fn is_explained(facts: &Facts<'_>, victims: &Victims<'_>, profile: &Profile<'_>) -> bool {
    let Some(victim) = victims.get(profile.service) else { return false };
    let slowed = |it: &Profile<'_>| it.anomaly(Meaning::Latency).map(|it| added(&it));
    let callee = victim.of.iter().filter_map(|it| slowed(facts.profile(it)?)).max_by(f64::total_cmp);
    victim.is_traced || callee.zip(slowed(profile)).is_none_or(|(callee, own)| 4.0 * callee >= own)
}

/// The worst pod stands for the service where pods are measured. Otherwise all of them must share a node.
fn locate<'f, 'a>(profile: &'f Profile<'a>, symptom: Fact<'a, MetricAnomaly>) -> Option<Sufferer<'f, 'a>> {
    let placement = profile.all::<Placement>().next()?;
    let pods = &placement.finding.pods;
    let pod = match &symptom.finding.instance {
        Some(worst) => pods.iter().find(|pod| pod.name == *worst)?,
        None => pods.first().filter(|first| pods.iter().all(|pod| pod.node == first.node))?,
    };
    Some(Sufferer { profile, symptom, pod, placement: placement.id })
}
