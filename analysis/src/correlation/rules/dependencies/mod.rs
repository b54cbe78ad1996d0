//! Failures that a log tells of, each traced to the side that is at fault.
//!
//! [`calls`] keeps the failures that may matter, [`servers`] finds whom they are about, and [`sides`] judges them.

mod calls;
mod servers;
mod sides;

pub(super) use calls::tells_of_refusal;
use calls::{Call, Calls, Harm};
use sentinel_domain::{
    conclusion::{CauseKind, Subject},
    evidence::Source,
    finding::{FailureKind, LogPattern, LogSign, Peer, Proof, UnhealthyWorkload},
    metric::Meaning,
};
use servers::Match;
pub(super) use servers::{is_host_of, is_outside};
use sides::{Fault, Verdict};

use crate::{
    advice::advice,
    correlation::{
        hypothesis::Hypothesis,
        links,
        victims::{Victim, Victims},
    },
    facts::{Facts, Profile},
};

/// A line that proves nothing yields to whatever else stands out.
const HINTED_STRENGTH: f64 = 0.1;
const MOST_CITED_CLIENTS: usize = 4;

pub fn hypotheses<'a>(facts: &Facts<'a>) -> Vec<Hypothesis<'a>> {
    let calls = Calls::new(facts);
    let mut all: Vec<_> = facts.profiles().filter_map(|profile| full_disk(&calls, profile)).collect();
    for call in &calls.all {
        if let Some(Verdict::Fault(fault)) = sides::judge(&calls, call) {
            all.push(told(&calls, call, fault));
        }
    }
    all
}

/// Adds the clients whose logs put their trouble down to a server. A known victim stays as it is, unless it was only
/// inferred and the log shows more.
pub fn add_victims<'a>(facts: &Facts<'a>, victims: &mut Victims<'a>) {
    let calls = Calls::new(facts);
    let mut judged = std::collections::BTreeSet::new();
    // A client's most harmful failure decides, so that a lesser one cannot excuse a fault of its own.
    for call in calls.all.iter().filter(|it| !it.failure.is_own) {
        let Some(verdict) = sides::judge(&calls, call).filter(|_| judged.insert(call.client)) else { continue };
        let (server, shown_by, is_certain, state) = match verdict {
            Verdict::Follows { server, shown_by, is_down: true } => (server, Some(shown_by), true, "which is down"),
            Verdict::Follows { server, shown_by, .. } if call.harm > Harm::Unseen && is_named(call) => {
                (server, Some(shown_by), false, "which suffers too")
            }
            Verdict::Fault(fault) if calls.most_proof(call) > Proof::Hinted => match call.server {
                Some(it) if fault.subject == Subject::Service(it.name.clone()) => {
                    (it.name, None, true, "which is at fault")
                }
                _ => continue,
            },
            _ => continue,
        };
        let is_seen = call.harm == Harm::Fatal || (call.harm == Harm::Failing && is_named(call));
        let reason = format!("{} logs {} in calling {server}, {state}.", call.client, call.failure.kind);
        let citations = [call.log.id].into_iter().chain(shown_by).collect();
        let victim = Victim { of: vec![server], is_traced: is_certain && is_seen, reason, citations };
        if victims.get(call.client).is_none_or(|known| victim.is_traced && !known.is_traced) {
            victims.insert(call.client, victim);
        }
    }
}

fn is_named(call: &Call<'_>) -> bool {
    call.server.is_some_and(|it| it.by != Match::Sort)
}

fn is_store(peer: Peer) -> bool {
    matches!(peer, Peer::Database | Peer::Cache | Peer::Broker)
}

/// `its database at db:5432`, or as much of it as is known.
fn callee(call: &Call<'_>) -> String {
    let sort = match call.failure.peer {
        Some(Peer::Database) => "the database",
        Some(Peer::Cache) => "the cache",
        Some(Peer::Broker) => "the broker",
        _ => "the server",
    };
    match call.failure.address() {
        Some(address) => format!("{sort} at {address}"),
        None => format!("{sort} behind {}", call.client),
    }
}

fn told<'a>(calls: &Calls<'_, 'a>, call: &Call<'a>, fault: Fault<'a>) -> Hypothesis<'a> {
    let Fault { subject, kind, proof, calls: broken, reason, shown_by } = fault;
    let (client, failure) = (call.client, call.failure);
    let mut it = Hypothesis::about(subject, kind, proof.min(calls.most_proof(call)), &[Source::Logs]);
    it.strength = match (it.proof, call.harm) {
        (Proof::Hinted, _) => HINTED_STRENGTH,
        (_, Harm::Unseen | Harm::Felt) => 0.5,
        // It names no side, so it is worth little more than the crash loop that it explains.
        _ if kind == CauseKind::DependencyUnreachable => 0.45,
        _ => 0.9,
    };
    let profile = calls.facts.profile(client);
    it.onset = profile.and_then(Profile::onset);
    let server = call.server.map(|it| it.name).filter(|name| it.service() == Some(*name));
    it.services = broken.iter().map(|it| it.client).chain(server).collect();
    it.services.sort();
    it.services.dedup();

    let effect = match call.harm {
        _ if failure.is_own => format!("{client} logs {}", failure.kind),
        Harm::Fatal => format!("The pods of {client} fail after {} from {}", failure.kind, callee(call)),
        _ => format!("{client} logs {} from {}", failure.kind, callee(call)),
    };
    it.infer(format!("{effect}."), [call.log.id].into_iter().chain(call.harm_shown_by));
    let others: Vec<_> = broken.iter().take(MOST_CITED_CLIENTS).map(|it| it.log.id).chain(shown_by).collect();
    it.infer(reason.clone(), others);

    let is_elsewhere =
        call.server.is_none() && it.service().is_some_and(|it| broken.iter().any(|call| call.client == it));
    let usual = match kind {
        CauseKind::DiskFull
        | CauseKind::DatabaseReadOnly
        | CauseKind::CertificateExpired
        | CauseKind::ServerUnavailable
        | CauseKind::ServerRejectsClients
        | CauseKind::ServerCertificateInvalid
            if is_elsewhere =>
        {
            advice(kind, callee(call))
        }
        _ => advice(kind, &it.subject),
    };
    let mut step = usual.fix;
    if let Some(profile) =
        profile.filter(|_| it.proof > Proof::Hinted && it.service() == Some(client) && is_a_setting(kind))
    {
        let by_pods = profile.broken_workload().and_then(|pods| links::by_pods(profile, pods));
        if let Some(link) = by_pods.or_else(|| links::by_regression(profile, profile.onset()?, &[Meaning::Errors])) {
            step = format!("{}. {step}", link.revert());
            it.blame(link);
        }
    }
    it.tell(format!("{effect}. {reason} The log says: {}", call.log.template), step, usual.prevention)
}

/// Whether a release can bring the fault with it. New pods are also the first to meet a server that has changed.
fn is_a_setting(kind: CauseKind) -> bool {
    use CauseKind::*;
    matches!(
        kind,
        DatabaseCredentialsMismatch
            | DatabaseHostMismatch
            | DatabasePortMismatch
            | DatabaseNameMismatch
            | DependencyAddressMismatch
            | ClientCredentialsRejected
            | CertificateUntrusted
            | CertificateNameMismatch
            | ConnectionPoolExhausted
    )
}

fn full_disk<'a>(calls: &Calls<'_, 'a>, profile: &Profile<'a>) -> Option<Hypothesis<'a>> {
    let service = profile.service;
    let log =
        profile.all::<LogPattern>().filter(|it| it.sign == Some(LogSign::DiskFull)).max_by_key(|it| it.first_seen)?;
    let down = profile.all::<UnhealthyWorkload>().find(|it| it.proof > Proof::Hinted && calls::is_an_ending(it));
    let complaint = calls
        .all
        .iter()
        .find(|it| it.failure.kind == FailureKind::DiskFull && it.server.is_some_and(|server| server.name == service));
    let errors = profile.anomaly(Meaning::Errors).filter(|_| log.first_seen.is_some());
    let harm = down.map(|it| it.id).or(errors.map(|it| it.id)).or(complaint.map(|it| it.log.id));
    let may_matter = profile.symptom().is_some() || (profile.health().is_none() && calls.is_all_else_well());
    let proof = match harm {
        _ if !calls.servers.is_application(service) => return None,
        Some(_) => Proof::Shown,
        None if may_matter && log.first_seen.is_some() => Proof::Indicated,
        None => Proof::Hinted,
    };
    let mut it = Hypothesis::within(profile, CauseKind::DiskFull, proof, &[Source::Logs]);
    it.strength = if proof == Proof::Hinted { HINTED_STRENGTH } else { 0.9 };
    it.infer(format!("{service} cannot write to its own disk."), [log.id].into_iter().chain(harm));
    Some(it.sum_up(format!("The disk of {service} is full. The log says: {}", log.template)))
}
