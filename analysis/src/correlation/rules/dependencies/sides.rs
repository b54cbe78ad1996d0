//! Which side of a failing call is at fault.

use std::collections::BTreeSet;

use sentinel_domain::{
    EvidenceId, Name, ServiceName,
    conclusion::{CauseKind, Subject},
    figure::listed,
    finding::{ConnectionShortage, FailureKind, LockContention, Peer, Proof, SlowStatement, WorkloadsHealthy},
};

use super::{
    calls::{Call, Calls, Harm, one_each},
    servers::{Match, is_loopback, is_numeric, is_outside, is_replica, local_name},
};

/// Where the cluster's name servers run.
const DNS_NAMESPACE: &str = "kube-system";

pub enum Verdict<'a> {
    /// The server is down or suffers, and other rules say why.
    Follows {
        server: &'a ServiceName,
        shown_by: &'a EvidenceId,
        is_down: bool,
    },
    Fault(Fault<'a>),
}

pub struct Fault<'a> {
    pub subject: Subject,
    pub kind: CauseKind,
    /// What the side's evidence allows. The harm done may allow less.
    pub proof: Proof,
    /// The calls that it breaks, one for each client.
    pub calls: Vec<Call<'a>>,
    /// Why it is this side, as a sentence.
    pub reason: String,
    pub shown_by: Option<&'a EvidenceId>,
}

/// `None` where the failure is too common a symptom to say anything.
pub fn judge<'a>(calls: &Calls<'_, 'a>, call: &Call<'a>) -> Option<Verdict<'a>> {
    use FailureKind::*;
    let kind = call.failure.kind;
    if (kind.is_unanswered() || matches!(kind, UpstreamError | PoolExhausted))
        && let Some((server, shown_by)) = calls.down(call)
    {
        return Some(Verdict::Follows { server, shown_by, is_down: true });
    }
    let suffering = call.server.and_then(|it| Some((it.name, *calls.facts.profile(it.name)?.suffering().first()?)));
    if matches!(kind, Refused | TimedOut | Reset | Unreachable | UpstreamError | PoolExhausted)
        && let Some((server, shown_by)) = suffering
    {
        return Some(Verdict::Follows { server, shown_by, is_down: false });
    }
    let is_database = call.failure.peer == Some(Peer::Database);
    let fault = match kind {
        UnknownHost => unknown_host(calls, call),
        Refused => refused(calls, call),
        Unreachable if asks_for_nobody(calls, call) => clients(
            call,
            CauseKind::DependencyAddressMismatch,
            Proof::Indicated,
            "Its registry has no instance of that name, and no workload has the name either.",
        ),
        TimedOut | Reset | Unreachable | UpstreamError => silent(calls, call)?,
        BadCredentials if is_database => rejected(calls, call, CauseKind::DatabaseCredentialsMismatch),
        BadCredentials => rejected(calls, call, CauseKind::ClientCredentialsRejected),
        NotPermitted => rejected(calls, call, CauseKind::ClientPermissionMissing),
        UnknownDatabase => rejected(calls, call, CauseKind::DatabaseNameMismatch),
        CertificateUntrusted => rejected(calls, call, CauseKind::CertificateUntrusted),
        CertificateWrongName => rejected(calls, call, CauseKind::CertificateNameMismatch),
        PoolExhausted => pool(calls, call)?,
        // The database's own count of its sessions says more, and has a rule of its own.
        TooManyConnections if calls.facts.profile(call.client)?.all::<ConnectionShortage>().next().is_some() => {
            return None;
        }
        TooManyConnections => servers(calls, call, CauseKind::DatabaseConnections, Proof::Shown),
        ReadOnly if call.failure.host.as_deref().is_some_and(is_replica) => {
            clients(call, wrong_host(call), Proof::Indicated, "It sends its writes to the address of the replicas.")
        }
        ReadOnly => servers(calls, call, CauseKind::DatabaseReadOnly, Proof::Shown),
        DiskFull => servers(calls, call, CauseKind::DiskFull, Proof::Shown),
        CertificateExpired => servers(calls, call, CauseKind::CertificateExpired, Proof::Shown),
        RateLimited => {
            clients(call, CauseKind::ClientRateLimited, Proof::Indicated, "It calls more often than it may.")
        }
    };
    Some(Verdict::Fault(fault))
}

/// An empty list of instances is the one failure to connect that bears no sign of a call, as none left the client.
fn asks_for_nobody<'a>(calls: &Calls<'_, 'a>, call: &Call<'a>) -> bool {
    let are_workloads_known = calls.facts.all::<WorkloadsHealthy>().any(|it| it.service.is_none());
    call.log.sign.is_none() && call.failure.host.is_some() && call.server.is_none() && are_workloads_known
}

fn clients<'a>(call: &Call<'a>, kind: CauseKind, proof: Proof, reason: impl Into<String>) -> Fault<'a> {
    let subject = Subject::Service(call.client.clone());
    Fault { subject, kind, proof, calls: vec![*call], reason: reason.into(), shown_by: None }
}

/// A server that is no known service is spoken of as its client's, once for all of its clients.
fn servers<'a>(calls: &Calls<'_, 'a>, call: &Call<'a>, kind: CauseKind, proof: Proof) -> Fault<'a> {
    let alike = calls.alike(call);
    let clients = listed(alike.iter().map(|it| it.client).collect::<BTreeSet<_>>());
    let (subject, is_sure, reason) = match call.server {
        Some(server) if call.failure.is_own => (server.name, true, format!("{} says so itself.", server.name)),
        Some(server) if server.by == Match::Sort => {
            (server.name, false, format!("{} is the only such server that {clients} may be calling.", server.name))
        }
        Some(server) => (server.name, true, format!("The fault is in {}, as seen by {clients}.", server.name)),
        None => {
            let alerting = alike.iter().find(|it| calls.facts.alert.service.as_ref() == Some(it.client));
            let first = alerting.or(alike.iter().min_by_key(|it| it.client)).unwrap_or(call);
            let reason =
                format!("The fault is not in {clients} but in {}, which is no known service.", super::callee(call));
            (first.client, alike.len() == 1, reason)
        }
    };
    let proof = if is_sure { proof } else { proof.min(Proof::Indicated) };
    Fault { subject: Subject::Service(subject.clone()), kind, proof, calls: alike, reason, shown_by: None }
}

/// The server answers, and the two do not agree. It is the client's fault if others are served, and the server's if none is.
fn rejected<'a>(calls: &Calls<'_, 'a>, call: &Call<'a>, kind: CauseKind) -> Fault<'a> {
    let is_alone = calls.alike(call).len() == 1;
    match calls.served(call) {
        Some((other, id)) => {
            let proof = if is_alone { Proof::Shown } else { Proof::Indicated };
            let reason = format!("{other} calls the same server and does well, so the fault is in {}.", call.client);
            Fault { shown_by: Some(id), ..clients(call, kind, proof, reason) }
        }
        None if is_alone => {
            clients(call, kind, Proof::Indicated, "No other client is seen to fail so, or to be served.")
        }
        None => {
            let kind = match call.failure.kind {
                FailureKind::CertificateUntrusted | FailureKind::CertificateWrongName => {
                    CauseKind::ServerCertificateInvalid
                }
                _ => CauseKind::ServerRejectsClients,
            };
            // They may share one wrong Secret.
            servers(calls, call, kind, Proof::Indicated)
        }
    }
}

fn refused<'a>(calls: &Calls<'_, 'a>, call: &Call<'a>) -> Fault<'a> {
    if call.failure.host.as_deref().is_some_and(is_loopback) {
        let reason = "It calls its own pod, as a client does that was given no address, and nothing listens there.";
        return clients(call, wrong_host(call), Proof::Indicated, reason);
    }
    let health = call.server.and_then(|server| calls.servers.health(server.name));
    match (call.server, calls.served(call)) {
        (Some(server), Some((other, id))) if health.is_some() => {
            let has_port =
                call.failure.peer == Some(Peer::Database) && !call.failure.host.as_deref().is_some_and(is_numeric);
            let kind = if has_port { CauseKind::DatabasePortMismatch } else { CauseKind::DependencyAddressMismatch };
            let is_sure = server.by != Match::Sort && calls.alike(call).len() == 1;
            let reason = format!("{} is healthy and serves {other}, so the address or its port is wrong.", server.name);
            Fault {
                shown_by: Some(id),
                ..clients(call, kind, if is_sure { Proof::Shown } else { Proof::Indicated }, reason)
            }
        }
        _ => unreachable(calls, call),
    }
}

/// A timeout is how nearly every fault looks from above. It says something only if it stops a pod, or names an outsider.
fn silent<'a>(calls: &Calls<'_, 'a>, call: &Call<'a>) -> Option<Fault<'a>> {
    let is_outside = call.failure.host.as_deref().is_some_and(is_outside);
    (call.harm == Harm::Fatal || (call.harm == Harm::Failing && is_outside)).then(|| unreachable(calls, call))
}

fn unreachable<'a>(calls: &Calls<'_, 'a>, call: &Call<'a>) -> Fault<'a> {
    if calls.alike(call).len() > 1 && calls.served(call).is_none() {
        return servers(calls, call, CauseKind::ServerUnavailable, Proof::Indicated);
    }
    // With neither a name nor harm of its own, it may be any callee's error, passed up.
    let is_named = call.failure.host.as_deref().is_some_and(|it| !is_numeric(it));
    let proof = if is_named || call.harm >= Harm::Failing { Proof::Indicated } else { Proof::Hinted };
    clients(
        call,
        CauseKind::DependencyUnreachable,
        proof,
        "Nothing shows whether the address, the path or the server is at fault.",
    )
}

fn unknown_host<'a>(calls: &Calls<'_, 'a>, call: &Call<'a>) -> Fault<'a> {
    // A wrong name that harms nobody says nothing of another that does.
    let is_comparable = |it: &&Call<'a>| (it.harm > Harm::Unseen) == (call.harm > Harm::Unseen) || it.server.is_some();
    let lookups: Vec<_> =
        calls.all.iter().filter(|it| it.failure.kind == FailureKind::UnknownHost).filter(is_comparable).collect();
    let hosts = |client: Option<&ServiceName>| {
        let own = lookups.iter().filter(|it| client.is_none_or(|client| it.client == client));
        let hosts = own.filter_map(|it| it.failure.host.as_deref());
        hosts.map(|host| local_name(host).map_or(host, |(name, _)| name)).collect::<BTreeSet<_>>().len()
    };
    let failing = one_each(lookups.iter().copied());
    if failing.len() > 1 && hosts(None) > 1 && lookups.iter().any(|it| it.server.is_some()) {
        let reason = format!("{} fail to resolve several names.", listed(failing.iter().map(|it| it.client)));
        let subject = Subject::Namespace(Name::new(DNS_NAMESPACE));
        return Fault {
            subject,
            calls: failing,
            ..clients(call, CauseKind::ClusterDnsUnavailable, Proof::Indicated, reason)
        };
    }
    if hosts(Some(call.client)) > 1 {
        return clients(
            call,
            CauseKind::PodDnsMisconfigured,
            Proof::Indicated,
            "It alone fails to resolve several names.",
        );
    }
    let is_right = call.server.is_some_and(|it| it.by == Match::Name);
    let local = call.failure.host.as_deref().and_then(local_name);
    let is_shared = calls.alike(call).len() > 1;
    match (calls.served(call), local) {
        (Some((other, id)), _) if is_right => {
            let reason = format!("The name is right, and {other} reaches the same server.");
            Fault { shown_by: Some(id), ..clients(call, CauseKind::PodDnsMisconfigured, Proof::Indicated, reason) }
        }
        (None, Some((name, _))) if is_right || is_shared => {
            let subject = Subject::Service(call.server.map_or_else(|| ServiceName::new(name), |it| it.name.clone()));
            let reason = format!("No client is seen to resolve {name}.");
            Fault { subject, reason, ..servers(calls, call, CauseKind::MissingService, Proof::Indicated) }
        }
        (_, None) if is_shared => servers(calls, call, CauseKind::ServerUnavailable, Proof::Indicated),
        // A Service need not have its workload's name, so it may yet be the Service that is gone.
        _ => clients(call, wrong_host(call), Proof::Indicated, "No other service fails to resolve a name."),
    }
}

fn wrong_host(call: &Call<'_>) -> CauseKind {
    match call.failure.peer {
        Some(Peer::Database) => CauseKind::DatabaseHostMismatch,
        _ => CauseKind::DependencyAddressMismatch,
    }
}

/// Connections that wait on a slow or locked database empty any pool.
fn pool<'a>(calls: &Calls<'_, 'a>, call: &Call<'a>) -> Option<Fault<'a>> {
    let profile = calls.facts.profile(call.client)?;
    let is_held_up = profile.all::<LockContention>().next().is_some()
        || profile.all::<SlowStatement>().next().is_some()
        || profile.all::<ConnectionShortage>().next().is_some()
        || profile.slow_operation().is_some_and(|it| it.statement.is_some());
    let has_other_reason = calls.all.iter().any(|it| {
        it.client == call.client
            && it.failure.kind != FailureKind::PoolExhausted
            && it.failure.peer == call.failure.peer
    });
    if is_held_up || has_other_reason {
        return None;
    }
    let kind = CauseKind::ConnectionPoolExhausted;
    Some(match call.server.and_then(|it| Some((it.name, calls.facts.profile(it.name)?.health()?))) {
        Some((server, id)) => {
            let reason = format!("{server} answers as usual, so the pool is too small or its connections leak.");
            Fault { shown_by: Some(id), ..clients(call, kind, Proof::Shown, reason) }
        }
        None => clients(call, kind, Proof::Indicated, "Nothing shows its server to be slow or locked."),
    })
}
