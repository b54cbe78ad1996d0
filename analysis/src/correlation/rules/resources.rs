//! Memory and CPU. A cause is abnormal inside as well as outside; a victim only outside.

use sentinel_domain::{
    conclusion::CauseKind,
    evidence::Source,
    finding::{LogPattern, LogSign, MetricAnomaly, Proof, Shape, UnhealthyWorkload, WaitsOnCallee},
    metric::Meaning,
    time::clock,
};

use crate::{
    correlation::{
        hypothesis::{Hypothesis, cited, id},
        links,
    },
    facts::{Fact, Facts, Profile, added, from_to, growth, together},
    metrics::{SATURATED, THROTTLED},
    stats::elapsed,
};

/// How many times its usual use of CPU is a surge, where the limit is not known.
const SURGE: f64 = 3.0;
/// The share of its memory limit at which a process struggles.
const FULL: f64 = 0.9;
/// A queue drains, and a percentile forgets, within this time.
const LINGER_SECONDS: f64 = 120.0;
/// A resource counts for this much beside a symptom that callers feel.
const UNFELT: f64 = 0.5;

pub fn leak<'a>(profile: &Profile<'a>) -> Option<Hypothesis<'a>> {
    let (service, ramp) = (profile.service, profile.leak()?);
    let killed = profile.all::<UnhealthyWorkload>().find(|it| it.kind == CauseKind::OomKilled);
    let logged = profile.all::<LogPattern>().find(|it| it.sign == Some(LogSign::OutOfMemory));
    let is_full = ramp.metric.ends_with("_ratio") && ramp.during.get() >= SATURATED;
    let symptom = profile.symptom().filter(|it| elapsed(ramp.onset, it.onset) >= -60.0);
    let proof = match symptom {
        _ if killed.is_some() || logged.is_some() => Proof::Shown,
        Some(_) if is_full => Proof::Shown,
        Some(_) => Proof::Indicated,
        None => Proof::Hinted,
    };
    let mut it = Hypothesis::within(profile, CauseKind::MemoryLeak, proof, &[Source::Metrics, Source::Changes]);
    it.strength = it.strength.max(UNFELT * profile.strength(&ramp));
    it.infer(
        format!("{service} leaks: its memory climbs without levelling off."),
        [Some(ramp.id), id(killed), id(logged), id(symptom)].into_iter().flatten(),
    );
    let link = links::by_regression(profile, ramp.onset, &[Meaning::Memory]);
    let end = if killed.is_some() { ", and its pods are killed for lack of it" } else { "" };
    let climb = format!("it has climbed {} since {}{end}", from_to(&ramp), clock(ramp.onset));
    let (who, step, place) = match &link {
        Some(link) => (link.release(), link.revert(), format!("what {} changed", link.release())),
        None => (service.to_string(), format!("Restart the pods of {service} one at a time"), service.to_string()),
    };
    if let Some(link) = link {
        it.blame(link);
    }
    Some(it.tell(
        format!("{who} leaks memory: {climb}."),
        format!("{step}. Take a heap profile first, if there is time."),
        format!("Find and fix the leak in {place}, and alert on the growth of memory before it nears the limit."),
    ))
}

/// Memory that jumps to its limit and stays, so that the process spends its time freeing some.
pub fn memory<'a>(profile: &Profile<'a>) -> Option<Hypothesis<'a>> {
    let is_full = |it: &MetricAnomaly| it.metric.ends_with("_ratio") && it.during.get() >= FULL;
    let memory = profile.anomaly(Meaning::Memory).filter(|it| it.shape == Shape::Step && is_full(it))?;
    // Requests that queue behind any other fault take memory too, but only after it has begun.
    let symptom = profile.symptom().filter(|it| together(it.onset, memory.onset) && memory.onset <= it.onset)?;
    let service = profile.service;
    let mut it = Hypothesis::within(profile, CauseKind::PodMemoryOverload, Proof::Indicated, &[Source::Metrics]);
    it.infer(format!("{service} began to suffer as its memory reached the limit."), [memory.id, symptom.id]);
    if let Some(link) =
        links::by_regression(profile, memory.onset, &[Meaning::Memory, Meaning::Latency, Meaning::Errors])
    {
        it.blame(link);
    }
    Some(it.sum_up(format!(
        "The memory of {service} jumped {} of its limit at {}.",
        from_to(&memory),
        clock(memory.onset)
    )))
}

/// The anomaly that shows a service to have run out of CPU.
pub fn starved<'a>(profile: &Profile<'a>) -> Option<Fact<'a, MetricAnomaly>> {
    let throttled = profile.anomaly(Meaning::Throttling).filter(|it| it.during.get() >= THROTTLED);
    let is_saturated = |it: &MetricAnomaly| it.metric.ends_with("_ratio") && it.during.get() >= SATURATED;
    let cpu = throttled.or_else(|| profile.anomaly(Meaning::Cpu).filter(|it| is_saturated(it)));
    cpu.filter(|cpu| !is_outlasted(cpu, profile.symptom()))
}

/// Whether a symptom went on after the CPU had recovered, as after a new pod's warm-up.
fn is_outlasted(cpu: &MetricAnomaly, symptom: Option<Fact<'_, MetricAnomaly>>) -> bool {
    let lingers = |recovered, it: &MetricAnomaly| it.ended.is_none_or(|end| elapsed(recovered, end) > LINGER_SECONDS);
    cpu.ended.zip(symptom).is_some_and(|(recovered, symptom)| lingers(recovered, &symptom))
}

pub fn cpu<'a>(facts: &Facts<'a>, profile: &Profile<'a>) -> Option<Hypothesis<'a>> {
    let service = profile.service;
    let surge = || profile.anomaly(Meaning::Cpu).filter(|it| it.during.get() >= SURGE * it.usual.get());
    let (cpu, kind) = match starved(profile) {
        Some(it) if it.metric.meaning() == Meaning::Throttling => (it, CauseKind::CpuThrottling),
        Some(it) => (it, CauseKind::CpuSaturation),
        None => (surge()?, CauseKind::PodCpuOverload),
    };
    let latency = profile.anomaly(Meaning::Latency).filter(|it| together(it.onset, cpu.onset));
    let span = profile.slow_operation().filter(|it| it.statement.is_none());
    // A process without CPU is late to accept a request, which only its callers see.
    let waited = facts.all::<WaitsOnCallee>().find(|it| it.callee == *service && profile.longest_wait().is_none());
    let is_slow = latency.is_some() || span.is_some() || waited.is_some();
    let is_slow = is_slow && !is_outlasted(&cpu, profile.symptom()) && !is_outlasted(&cpu, facts.alert_symptom());
    let proof = match (is_slow, kind) {
        (true, CauseKind::PodCpuOverload) => Proof::Indicated,
        (true, _) => Proof::Shown,
        (false, _) => Proof::Hinted,
    };
    let mut it = Hypothesis::within(profile, kind, proof, &[Source::Metrics]);
    // Few things take a service from idle to its limit, so that says more than any stray latency does.
    let is_sudden = kind != CauseKind::PodCpuOverload && cpu.ended.is_none() && growth(&cpu) >= SURGE;
    it.strength = it.strength.max(if is_sudden { 0.9 } else { UNFELT * profile.strength(&cpu) });
    it.onset = Some(cpu.onset);
    it.cite([cpu.id]);
    if is_slow {
        it.infer(
            format!("{service} is slow for want of CPU: the two began together."),
            [Some(cpu.id), id(latency), id(span), id(waited)].into_iter().flatten(),
        );
    }
    let load = profile.anomaly(Meaning::Traffic).filter(|it| added(it) > 0.0 && together(it.onset, cpu.onset));
    it.story.factors.extend(load.map(|load| cited(format!("{}.", load.finding), [load.id])));
    // More load explains more CPU without any fault in the release.
    let meanings = [Meaning::Latency, Meaning::Cpu, Meaning::Throttling];
    let link = links::by_regression(profile, cpu.onset, &meanings).filter(|_| load.is_none());

    let who = link.as_ref().map_or(service.to_string(), |link| link.release());
    let step = link.as_ref().map_or(format!("Raise the CPU limit of {service}, or add replicas"), |link| link.revert());
    if let Some(link) = link {
        it.blame(link);
    }
    let state = match kind {
        CauseKind::CpuThrottling => "is throttled at its CPU limit",
        CauseKind::CpuSaturation => "has run out of CPU",
        _ => "uses far more CPU than usual",
    };
    let moved = |it: &MetricAnomaly| format!("{} went {}", it.metric, from_to(it));
    let effect = latency.map(|it| format!(", and {}", moved(&it))).unwrap_or_default();
    Some(it.tell(
        format!("{who} {state}: {} at {}{effect}.", moved(&cpu), clock(cpu.onset)),
        format!("{step}."),
        format!("Profile what takes the CPU in {service}, and size its limit and autoscaling for its peak."),
    ))
}
