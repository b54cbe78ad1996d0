//! What a person would suspect, and why it is not the cause. Lack of evidence is never such a reason.

use sentinel_domain::{
    EvidenceId, Redacted, ServiceName,
    conclusion::{RuledOut, Subject},
    finding::Proof,
};

use super::{confidence::Verdict, hypothesis::owned, innocent, ranking::Ranked, victims::Victims};
use crate::facts::Facts;

const MOST_SERVICES: usize = 12;

pub fn ruled_out<'a>(
    facts: &Facts<'a>,
    victims: &Victims<'a>,
    ranked: &[Ranked<'a>],
    verdict: &Verdict<'_, 'a>,
) -> Vec<RuledOut> {
    let Some((Ranked { hypothesis: leader, .. }, others)) = ranked.split_first() else { return Vec::new() };
    let is_open = |service: &ServiceName| {
        ranked.iter().any(|it| it.hypothesis.service() == Some(service) && !it.is_excused)
            || leader.service() == Some(service)
    };
    let excused = victims.iter().filter(|(service, _)| !is_open(service)).take(MOST_SERVICES);
    let mut ruled_out: Vec<RuledOut> =
        excused.map(|(service, victim)| entry(service, &victim.reason, victim.citations.clone())).collect();

    let bystanders = others.iter().filter(|it| !it.is_related && it.hypothesis.proof > Proof::Hinted);
    for other in bystanders.map(|it| &it.hypothesis).filter(|it| it.subject != leader.subject).take(MOST_SERVICES) {
        let Some(alerting) = &facts.alert.service else { break };
        let why = match other.services.iter().any(|service| facts.lies_under_alert(service) == Some(true)) {
            true => format!("the spans of {alerting} wait elsewhere"),
            false => format!("{alerting} is not known to depend on it"),
        };
        let reason = Redacted::new(format!("{} shows {}, but {why}.", other.subject, other.kind));
        let citations = owned(other.citations.iter().take(3).copied());
        ruled_out.push(RuledOut { subject: other.subject.clone(), reason, citations });
    }

    ruled_out.extend(innocent::changes(facts, victims, leader, verdict, is_open));
    ruled_out
}

fn entry(service: &ServiceName, reason: &str, ids: Vec<&EvidenceId>) -> RuledOut {
    RuledOut { subject: Subject::Service(service.clone()), reason: Redacted::new(reason), citations: owned(ids) }
}
