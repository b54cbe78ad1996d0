//! A database that has no connection to spare.

use sentinel_domain::{
    conclusion::CauseKind,
    evidence::Source,
    finding::{ConnectionShortage, FailureKind, LogPattern, Peer, Proof},
    metric::Meaning,
};

use crate::{
    correlation::{
        hypothesis::{Hypothesis, id},
        links,
    },
    facts::{Fact, Profile, together},
};

/// Pools that fill a server can serve well for months, so a full server is a cause only if it turns the service away.
pub fn exhausted<'a>(profile: &Profile<'a>) -> Option<Hypothesis<'a>> {
    let shortage = profile.all::<ConnectionShortage>().max_by_key(|it| is_full(it))?;
    let (service, limited, suffering) = (profile.service, &shortage.finding.limited, profile.suffering());
    let is_refusal = |it: &LogPattern| {
        it.failure.as_ref().is_some_and(|it| it.kind == FailureKind::TooManyConnections && it.peer != Some(Peer::Cache))
    };
    let refusal = profile.all::<LogPattern>().find(|it| is_refusal(it));
    let holder = shortage.finding.count.as_ref().and_then(|count| count.holders.first());
    let came_with_it = holder.and_then(|it| it.since).is_some_and(|since| together(since, profile.start()));
    let is_failing = profile.anomaly(Meaning::Errors).is_some() || profile.broken_workload().is_some();
    let is_own = holder.is_some_and(|it| super::database::is_service(&it.name, service));
    let proof = match (refusal.is_some(), is_full(&shortage)) {
        _ if suffering.is_empty() => Proof::Hinted,
        (true, _) => Proof::Shown,
        (false, true) if is_failing || came_with_it => Proof::Indicated,
        (false, _) => Proof::Hinted,
    };

    let mut it =
        Hypothesis::within(profile, CauseKind::DatabaseConnections, proof, &[Source::Metrics, Source::Database]);
    let effect = if refusal.is_some() { "logs that it is turned away" } else { "may be unable to open one" };
    it.infer(
        format!("{limited} is short of connections, and {service} {effect}."),
        [Some(shortage.id), id(refusal), suffering.first().copied()].into_iter().flatten(),
    );
    it.cite(suffering);
    // A release answers for the connections only if they are the service's own.
    let with_release = || links::by_regression(profile, profile.onset()?, &[Meaning::Latency, Meaning::Errors]);
    if let Some(link) = with_release().filter(|_| is_own && came_with_it) {
        it.blame(link);
    }
    let holder = holder.map_or("whichever client holds the most", |it| it.name.as_str());
    Some(it.tell(
        format!("{}. {service} {effect}.", shortage.finding),
        format!("End the idle sessions of {holder} on {limited}, or stop it."),
        format!("Cap the connection pool of {holder}, so that all pools together stay under the limit of {limited}."),
    ))
}

/// One of the connections may be SENTINEL's own, or have just been closed.
fn is_full(shortage: &Fact<'_, ConnectionShortage>) -> bool {
    shortage.count.as_ref().is_none_or(|count| count.used.saturating_add(1) >= count.limit)
}
