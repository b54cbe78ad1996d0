//! Orders hypotheses: by proof first, and then by how well each fits the alert.

use std::cmp::Reverse;

use sentinel_domain::{Figure, ServiceName, conclusion::CauseKind, evidence::Source, finding::Proof};

use super::{fit, hypothesis::Hypothesis, rules, victims::Victims};
use crate::{
    facts::Facts,
    graph::{Graph, Services},
};

#[derive(Debug)]
pub struct Ranked<'a> {
    pub hypothesis: Hypothesis<'a>,
    pub weight: f64,
    /// Whether another service's fault accounts for this one.
    pub is_excused: bool,
    /// Whether it may be what the alert is about: neither the call graph nor the spans lead elsewhere.
    pub is_related: bool,
}

/// Best first. Only the best hypothesis about each subject is kept, and one that contradicts it.
pub fn rank<'a>(facts: &Facts<'a>, victims: &Victims<'a>) -> Vec<Ranked<'a>> {
    let mut hypotheses = rules::hypotheses(facts, victims);
    hypotheses.sort_by_key(|it| (it.subject.clone(), Reverse(it.proof)));
    let mut kept: Vec<Hypothesis<'a>> = Vec::new();
    for next in hypotheses {
        match kept.last_mut().filter(|best| best.subject == next.subject && !contradict(best, &next)) {
            Some(best)
                if next.proof == Proof::Hinted && best.proof == Proof::Hinted && next.strength > best.strength =>
            {
                *best = next;
            }
            Some(_) => {}
            None => kept.push(next),
        }
    }
    let path = waited_on(facts, victims);
    let is_on =
        |it: &Hypothesis<'a>| it.services.is_empty() || it.services.iter().any(|service| path.contains(service));
    // Spans choose between causes only when they lead to one.
    let is_traced =
        path.len() > 1 && kept.iter().any(|it| it.proof > Proof::Hinted && !it.services.is_empty() && is_on(it));
    let mut ranked: Vec<Ranked<'a>> = kept
        .into_iter()
        .map(|it| {
            let is_bypassed = is_traced && !is_on(&it);
            weigh(facts, victims, it, is_bypassed)
        })
        .collect();
    ranked.sort_by_key(|it| Reverse(Figure::new(it.weight)));
    ranked
}

/// The services that spans lead to from the alerting one, wait by wait.
fn waited_on<'a>(facts: &Facts<'a>, victims: &Victims<'a>) -> Services<'a> {
    let mut waits = Graph::default();
    for (service, victim) in victims.iter().filter(|(_, victim)| victim.is_traced) {
        victim.of.iter().for_each(|callee| waits.add(service, callee));
    }
    facts.alerting().map(|alerting| waits.below(alerting.service)).unwrap_or_default()
}

/// A lock that someone else holds and a release of one's own are two causes, where most pairs are one cause seen twice.
fn contradict(best: &Hypothesis<'_>, next: &Hypothesis<'_>) -> bool {
    rules::settings::is_contest(best, next)
        || (best.kind == CauseKind::DatabaseLock && next.proof == Proof::Shown && next.link.is_some())
}

fn weigh<'a>(facts: &Facts<'a>, victims: &Victims<'a>, hypothesis: Hypothesis<'a>, is_bypassed: bool) -> Ranked<'a> {
    let victim = hypothesis.service().and_then(|service| victims.get(service));
    // A wait in the spans is observed. One inferred from the graph yields to a mechanism of the service's own.
    let is_excused = victim.is_some_and(|victim| match hypothesis.proof {
        // These make a service wait on its callees, though the cause is not in them.
        _ if matches!(hypothesis.kind, CauseKind::PodNetworkDelay | CauseKind::ExcessiveCalls) => false,
        _ if hypothesis.kind == CauseKind::TrafficSurge && hypothesis.services.len() > 1 => false,
        Proof::Shown => victim.is_traced && !hypothesis.rests_on.contains(&Source::Cluster),
        Proof::Indicated => victim.is_traced,
        Proof::Hinted => true,
    });
    let is_under = |service: &&ServiceName| facts.lies_under_alert(service) != Some(false);
    let is_related = !is_bypassed && (hypothesis.services.is_empty() || hypothesis.services.iter().any(is_under));

    let base = match hypothesis.proof {
        Proof::Shown => 6.0,
        Proof::Indicated => 2.0,
        Proof::Hinted => 0.0,
    };
    let is_victim = |caller: &&ServiceName, of| victims.get(*caller).is_some_and(|it| it.of.contains(of));
    let callers =
        hypothesis.services.iter().map(|it| facts.graph.callers(it).filter(|caller| is_victim(caller, it)).count());
    // Each caller that suffers with it is a sign that this is more than noise.
    let reach = 1.0 + 0.3 * callers.sum::<usize>().min(3) as f64;
    let profiles = hypothesis.services.iter().filter_map(|service| facts.profile(service));
    let fit = profiles.map(|it| fit::of(facts, it)).max_by(f64::total_cmp).unwrap_or(1.0);
    // Beside an alert to match, how far a series stands out matters less than how well it matches.
    let strength = if facts.alert.service.is_some() { hypothesis.strength.sqrt() } else { hypothesis.strength };
    let discounts = [(is_excused, 0.2), (!is_related, 0.2)];
    let discount: f64 = discounts.into_iter().filter(|(applies, _)| *applies).map(|(_, factor)| factor).product();
    Ranked { weight: (base + strength * fit * reach) * discount, hypothesis, is_excused, is_related }
}
