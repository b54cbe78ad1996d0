//! What to collect to become surer.

use sentinel_domain::{
    Redacted,
    evidence::{EvidenceGap, GapReason, Source},
    finding::{ChangeMade, Proof},
    time::clock,
};

use super::{confidence::Verdict, hypothesis::Hypothesis};
use crate::{
    advice::advice,
    facts::{Facts, together},
};

const MOST: usize = 6;

/// Never empty. What would settle a conflict comes first, then the gaps that matter, then the missing mechanism.
pub fn next_evidence(facts: &Facts<'_>, leader: Option<(&Hypothesis<'_>, &Verdict<'_, '_>)>) -> Vec<Redacted> {
    let alerting = facts.alert.service.as_ref().map_or("the failing requests".to_owned(), ToString::to_string);
    let since = clock(leader.and_then(|(it, _)| it.onset).unwrap_or(facts.alert.at));
    let mut wanted = Vec::from_iter(super::innocent::misspelt(facts));
    let mut gaps: Vec<&EvidenceGap> = Vec::new();
    let namespace = facts.alert.namespace.as_ref().filter(|_| facts.alert.service.is_none());
    let mut target = namespace.map_or_else(|| alerting.clone(), |namespace| format!("namespace {namespace}"));

    if let Some((leader, verdict)) = leader {
        target = leader.subject.to_string();
        wanted.extend(verdict.rivals.iter().map(|rival| between(facts, leader, rival, &alerting, &since)));
        gaps.extend(&verdict.gaps);
        if leader.proof < Proof::Shown {
            let is_lacking =
                |gap: &&&EvidenceGap| gap.reason == GapReason::NotConfigured && leader.rests_on.contains(&gap.source);
            gaps.extend(facts.gaps.iter().filter(is_lacking));
        }
    } else {
        gaps.extend(facts.gaps.iter().filter(|gap| gap.reason != GapReason::WindowTooShort));
    }
    gaps.sort_by_key(|gap| (gap.reason == GapReason::NotConfigured, gap.counts_as()));
    let mut sources = std::collections::BTreeSet::new();
    gaps.retain(|gap| sources.insert(gap.counts_as()));
    wanted.extend(gaps.iter().filter_map(|gap| fill(gap, &target, &since)).take(MOST - 2));

    match leader {
        Some((leader, _)) => {
            let is_near = |it: &ChangeMade| {
                leader.services.contains(&&it.service) && leader.onset.is_some_and(|onset| together(it.time, onset))
            };
            let mut unlinked = facts
                .all::<ChangeMade>()
                .filter(|it| is_near(it) && leader.link.as_ref().is_none_or(|link| link.deploy.time != it.time));
            wanted.extend(
                unlinked
                    .next()
                    .map(|it| format!("What the {} of {} at {} changed.", it.kind, it.service, clock(it.time))),
            );
            if leader.proof < Proof::Shown || wanted.is_empty() {
                wanted.push(mechanism(leader, &alerting, &since));
            }
        }
        None => wanted.push(format!(
            "The series that tripped the alert at {since}, and a few failing requests: nothing read so far points to a cause."
        )),
    }
    wanted.into_iter().take(MOST).map(Redacted::new).collect()
}

/// What would choose between the leader and a rival.
fn between(facts: &Facts<'_>, leader: &Hypothesis<'_>, rival: &Hypothesis<'_>, alerting: &str, since: &str) -> String {
    let (first, second) = (&leader.subject, &rival.subject);
    if first == second {
        return format!("Whether {first} recovers once {} is removed, to tell that from {}.", leader.kind, rival.kind);
    }
    let is_alerting = |it: &Hypothesis<'_>| it.service().is_some_and(|it| facts.alert.service.as_ref() == Some(it));
    let question = match (is_alerting(leader), is_alerting(rival)) {
        (true, _) => format!("the trouble is its own or comes from {second}"),
        (_, true) => format!("the trouble is its own or comes from {first}"),
        _ => format!("it waits on {first} or on {second}"),
    };
    format!("Traces of {alerting} since {since}, or its latency by callee, to see whether {question}.")
}

fn fill(gap: &EvidenceGap, target: &str, since: &str) -> Option<String> {
    let what = match gap.counts_as() {
        Source::Metrics => format!("Latency, error, CPU and memory metrics of {target} around {since}"),
        Source::Logs => format!("The logs of {target} around {since}"),
        Source::Traces => format!("Traces through {target} from before and after {since}"),
        Source::Changes => format!("The deploys and flag changes of {target} in the day before {since}"),
        Source::Code => format!("The diff of the latest release of {target}"),
        Source::Database => format!("The slow statements and lock waits of {target} since {since}"),
        Source::Cluster => format!("The pods and events of {target}"),
        Source::Topology => format!("The services called by {target}"),
        Source::Catalogue => return Some(format!("Configuration: {}.", gap.detail)),
        Source::Paging
        | Source::Chat
        | Source::Investigator
        | Source::Monitors
        | Source::Repository
        | Source::Memory
        | Source::Runbooks
        | Source::Issues
        | Source::Catalog
        | Source::Pipelines
        | Source::Profiles => return None,
    };
    let why = match gap.reason {
        GapReason::NotConfigured => "no such source is configured".to_owned(),
        GapReason::NotOffered => gap.detail.to_string(),
        GapReason::Empty => "the source had none".to_owned(),
        GapReason::Lagging => "the source lags, so ask again in a few minutes".to_owned(),
        GapReason::Truncated => "the answer was cut short".to_owned(),
        GapReason::WindowTooShort => "too little from before the fault was seen".to_owned(),
        GapReason::Unreadable => "the answer could not be interpreted".to_owned(),
        GapReason::Failed(kind) => format!("our request did not succeed: {kind}"),
    };
    Some(format!("{what} ({why})."))
}

fn mechanism(leader: &Hypothesis<'_>, alerting: &str, since: &str) -> String {
    let subject = &leader.subject;
    match leader.proof {
        Proof::Shown => format!("A trace of {alerting} since {since}, to see whether {subject} lies on its path."),
        Proof::Indicated | Proof::Hinted => advice(leader.kind, subject).confirmation,
    }
}
