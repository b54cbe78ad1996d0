//! What an incident looks like from outside, and which earlier ones looked the same.

use std::cmp::Reverse;

use sentinel_domain::{
    Digest, Name, Redacted, ServiceName,
    conclusion::AffectedService,
    finding::{Finding, SimilarIncident},
    memory::{Memory, Signature},
};

use crate::Case;

const MOST_SYMPTOMS: usize = 64;
const MOST_SIMILAR: usize = 3;
/// An alert on the same service is one thing in common, and says little by itself.
const FEWEST_SHARED: usize = 2;
const LEAST_PERCENT: usize = 30;

/// The symptoms of the affected services, without their figures, times, pods and releases, which never repeat.
pub fn signature(case: Case<'_>, affected: &[AffectedService]) -> Signature {
    let is_affected = |service: &ServiceName| affected.iter().any(|it| it.service == *service);
    let short = |text: &Redacted| Digest::of(text).short(8).to_owned();
    let symptom = |finding: &Finding| match finding {
        Finding::UnhealthyWorkload(it) if !it.is_oddity() => Some(format!("{} {:?}", it.subject, it.kind)),
        _ if !finding.service().is_some_and(is_affected) => None,
        Finding::MetricAnomaly(it) => Some(format!("{} {:?}", it.service, it.metric.meaning())),
        Finding::LogPattern(it) => Some(format!("{} logs {}", it.service, short(&it.template))),
        Finding::SlowOperation(it) => Some(format!("{} slow {}", it.service, short(&it.operation))),
        Finding::ErrorOrigin(it) => Some(format!("{} fails {}", it.service, short(&it.operation))),
        Finding::WaitsOnCallee(it) => Some(format!("{} waits {}", it.service, it.callee)),
        Finding::PathDeparture(it) => Some(format!("{} departs {}", it.service, short(&it.after))),
        _ => None,
    };
    let symptoms: Signature = case.evidence.iter().filter_map(|it| symptom(&it.finding)).map(Name::new).collect();
    let alert = case.alert.service.as_ref().map(|service| Name::new(format!("{service} alerts")));
    alert.into_iter().chain(symptoms).take(MOST_SYMPTOMS).collect()
}

/// Those with a known cause or a rejected one, the most alike first, and of those the latest.
pub fn similar(signature: &Signature, memories: Vec<Memory>) -> Vec<SimilarIncident> {
    let alike = |Memory { case, signature: theirs, .. }: Memory| {
        let shared = signature.intersection(&theirs).count();
        let percent = 100 * shared / (signature.len() + theirs.len() - shared).max(1);
        ((case.cause.is_some() || case.rejected.is_some()) && shared >= FEWEST_SHARED && percent >= LEAST_PERCENT)
            .then_some(SimilarIncident { service: None, case, percent_alike: percent as u8 })
    };
    let mut similar: Vec<_> = memories.into_iter().filter_map(alike).collect();
    similar.sort_by_key(|it| Reverse((it.percent_alike, it.case.opened_at, it.case.investigation_id.clone())));
    similar.truncate(MOST_SIMILAR);
    similar
}
