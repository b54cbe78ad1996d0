//! The logged failures that may matter, each with its server and the harm that it is seen to do.

use sentinel_domain::{
    EvidenceId, ServiceName,
    conclusion::CauseKind,
    finding::{Course, DependencyFailure, FailureKind, LogPattern, LogSign, Novelty, Proof, UnhealthyWorkload},
    metric::Meaning,
};

use super::servers::{Match, Server, Servers, is_numeric, is_of_sort, is_outside};
use crate::{
    correlation::rules::{
        cluster::{STALE_SECONDS, lingers, never_listens},
        routing::is_unconfirmed,
    },
    facts::{FEWEST_LINES, Fact, Facts, Profile, together},
    stats::elapsed,
};

/// Ordered from least to most.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Harm {
    /// Nothing shows how the client fares.
    Unseen,
    /// The client suffers, or a service that depends on it does.
    Felt,
    /// The client's own errors began with it.
    Failing,
    /// The client's pods are down, with these as their last words.
    Fatal,
}

#[derive(Clone, Copy)]
pub struct Call<'a> {
    pub client: &'a ServiceName,
    pub log: Fact<'a, LogPattern>,
    pub failure: &'a DependencyFailure,
    pub server: Option<Server<'a>>,
    pub harm: Harm,
    pub harm_shown_by: Option<&'a EvidenceId>,
}

pub struct Calls<'f, 'a> {
    pub facts: &'f Facts<'a>,
    pub servers: Servers<'f, 'a>,
    /// The most harmful first.
    pub all: Vec<Call<'a>>,
    /// The faults in the objects, but for oddities of routing that nothing bears out.
    faults: Vec<Fact<'a, UnhealthyWorkload>>,
}

impl<'f, 'a> Calls<'f, 'a> {
    pub fn new(facts: &'f Facts<'a>) -> Self {
        let servers = Servers::new(facts);
        let mut logged = Vec::new();
        for profile in facts.profiles().filter(|it| servers.is_application(it.service)) {
            logged.extend(profile.all::<LogPattern>().filter_map(|log| call(facts, &servers, profile, log)));
        }
        let mut all: Vec<_> = logged.iter().copied().filter(|it| !is_relayed(facts, it, &logged)).collect();
        all.sort_by_key(|it| std::cmp::Reverse((it.harm, it.failure.is_last_words, it.log.lines)));
        let faults = facts.all::<UnhealthyWorkload>().filter(|it| !is_unconfirmed(facts, it.finding)).collect();
        Self { facts, servers, all, faults }
    }

    /// One call for each client that fails as this one does and at the same server, this one first.
    pub fn alike(&self, call: &Call<'a>) -> Vec<Call<'a>> {
        let is_alike = |other: &&Call<'a>| {
            let (a, b) = (call.failure, other.failure);
            let is_same_server = match (call.server, other.server) {
                (Some(a), Some(b)) => a.name == b.name,
                (None, None) => a.host == b.host && (a.host.is_some() || (a.peer.is_some() && a.peer == b.peer)),
                _ => false,
            };
            a.kind == b.kind && is_same_server && a.port.zip(b.port).is_none_or(|(a, b)| a == b)
        };
        one_each([call].into_iter().chain(self.all.iter().filter(is_alike)))
    }

    /// Another client of the same server that is seen to do well. A pod stays ready while its calls fail, so mere
    /// readiness does not count against several clients that fail alike.
    pub fn served(&self, call: &Call<'a>) -> Option<(&'a ServiceName, &'a EvidenceId)> {
        let server = call.server?.name;
        let fails = |client: &ServiceName| {
            self.all.iter().any(|it| it.client == client && it.server.is_none_or(|it| it.name == server))
        };
        let mut others = self.facts.graph.callers(server).filter(|it| !fails(it));
        let is_alone = self.alike(call).len() == 1;
        let is_telling =
            |other: &ServiceName| is_alone || self.facts.profile(other).is_some_and(|it| it.health().is_some());
        others.find_map(|other| Some((other, self.servers.health(other).filter(|_| is_telling(other))?)))
    }

    /// The callee that is down, if the call may have been to it.
    pub fn down(&self, call: &Call<'a>) -> Option<(&'a ServiceName, &'a EvidenceId)> {
        let outage = |service: &'a ServiceName| {
            let mut faults = self.faults.iter().filter(|it| it.service.as_ref() == Some(service));
            Some((service, faults.find(|it| it.proof > Proof::Hinted && !it.is_covered)?.id))
        };
        if let Some(server) = call.server {
            return outage(server.name);
        }
        if call.failure.host.as_deref().is_some_and(|host| !is_numeric(host) || super::servers::is_loopback(host)) {
            return None;
        }
        let store = call.failure.peer.filter(|it| super::is_store(*it));
        let mut candidates = self.servers.callees(call.client);
        if let Some(store) = store {
            candidates.retain(|it| is_of_sort(it, store));
            if candidates.is_empty() {
                candidates.extend(self.facts.profiles().map(|it| it.service).filter(|it| is_of_sort(it, store)));
            }
        }
        candidates.into_iter().filter(|it| *it != call.client).find_map(outage)
    }

    /// The most that a call can prove, given the harm that it does and what else is known to be wrong.
    pub fn most_proof(&self, call: &Call<'a>) -> Proof {
        let is_party =
            |service: &ServiceName| service == call.client || call.server.is_some_and(|it| it.name == service);
        // A server that says no is a fault of its own. One that says nothing may follow from any fault in the cluster.
        let stands_alone = call.harm == Harm::Fatal && !call.failure.kind.is_unanswered();
        let explains = |fault: &UnhealthyWorkload| match fault.service.as_ref().is_some_and(is_party) {
            // Sound pods serve in its place, so it can only explain the failing pod's own last words.
            _ if fault.is_covered && !(call.failure.is_last_words && fault.service.as_ref() == Some(call.client)) => {
                false
            }
            true => fault.proof > Proof::Hinted && !may_follow(fault, call.failure),
            false => {
                fault.proof == Proof::Shown
                    && !stands_alone
                    && !is_refusal(call.failure)
                    && !may_follow(fault, call.failure)
            }
        };
        let is_unit_down = |log: Fact<'a, LogPattern>| matches!(log.sign, Some(LogSign::UnitDown { .. }));
        if self.live_faults().any(|it| explains(&it)) || (!stands_alone && self.facts.all().any(is_unit_down)) {
            return Proof::Hinted;
        }
        let persists =
            call.log.lines >= FEWEST_LINES || (call.failure.is_last_words && !call.failure.kind.is_unanswered());
        // Many a service has never reached its mail server or its vendor.
        let may_be_usual = call.log.novelty == Novelty::Unknown
            && call.failure.kind.is_unanswered()
            && call.failure.host.as_deref().is_some_and(is_outside)
            && !call.failure.peer.is_some_and(super::is_store);
        match call.harm {
            Harm::Fatal => Proof::Shown,
            Harm::Failing if persists => Proof::Shown,
            Harm::Failing | Harm::Felt if persists => Proof::Indicated,
            Harm::Unseen if persists && !may_be_usual && self.is_all_else_well() => Proof::Indicated,
            _ => Proof::Hinted,
        }
    }

    /// Whether a line in a log is all that there is to go by.
    pub fn is_all_else_well(&self) -> bool {
        let is_astir =
            |it: &Profile<'a>| it.symptom().is_some() || it.error_origin().is_some() || it.slow_operation().is_some();
        self.live_faults().all(|it| it.proof == Proof::Hinted || lingers(self.facts, &it))
            && !self.facts.profiles().any(is_astir)
    }

    fn live_faults(&self) -> impl Iterator<Item = Fact<'a, UnhealthyWorkload>> {
        let is_live =
            |it: &UnhealthyWorkload| it.since.is_none_or(|it| elapsed(it, self.facts.alert.at) <= STALE_SECONDS);
        self.faults.iter().copied().filter(move |it| is_live(it))
    }
}

/// Whether a server answered and said why it will not serve, which no outage elsewhere makes it do.
fn is_refusal(failure: &DependencyFailure) -> bool {
    use FailureKind::*;
    !failure.kind.is_unanswered() && !matches!(failure.kind, UpstreamError | PoolExhausted | RateLimited)
}

/// Whether a log tells of such a refusal, lately and more than in passing.
pub fn tells_of_refusal(log: &LogPattern) -> bool {
    log.lines >= FEWEST_LINES && log.failure.as_ref().is_some_and(|it| it.course != Course::Standing && is_refusal(it))
}

pub fn one_each<'c, 'a: 'c>(calls: impl IntoIterator<Item = &'c Call<'a>>) -> Vec<Call<'a>> {
    let mut clients = std::collections::BTreeSet::new();
    calls.into_iter().filter(|it| clients.insert(it.client)).copied().collect()
}

/// Whether the fault is how a pod ends that fails at anything, and so has no mechanism of its own.
pub fn is_an_ending(fault: &UnhealthyWorkload) -> bool {
    use CauseKind::*;
    matches!(fault.kind, CrashLoop | ProbeFailure | InitContainerFailure | InitContainerBlocked | RolloutStuck)
}

/// A process that is turned away never listens, which looks like a probe that comes too early or to the wrong port.
fn may_follow(fault: &UnhealthyWorkload, failure: &DependencyFailure) -> bool {
    is_an_ending(fault) || (never_listens(fault.kind) && fault.proof < Proof::Shown && !failure.kind.is_unanswered())
}

fn call<'a>(
    facts: &Facts<'a>,
    servers: &Servers<'_, 'a>,
    profile: &Profile<'a>,
    log: Fact<'a, LogPattern>,
) -> Option<Call<'a>> {
    let (client, failure) = (profile.service, log.finding.failure.as_ref()?);
    let down = profile.all::<UnhealthyWorkload>().find(|it| it.proof > Proof::Hinted && may_follow(it, failure));
    let came_with_it = log.novelty != Novelty::Unknown
        && failure.course == Course::Current
        && profile.onset().zip(log.first_seen).is_none_or(|(onset, first)| together(onset, first));
    let errors = profile.anomaly(Meaning::Errors).map(|it| it.id).or(profile.error_origin().map(|it| it.id));
    let felt_above = || {
        let above = facts.graph.above([client]);
        above.into_iter().find_map(|it| facts.profile(it)?.anomaly(Meaning::Errors)).map(|it| it.id)
    };
    let (harm, harm_shown_by) = match (down, errors) {
        (Some(down), _) if failure.is_last_words => (Harm::Fatal, Some(down.id)),
        _ if failure.course == Course::Standing || profile.health().is_some() => return None,
        (_, Some(errors)) if came_with_it => (Harm::Failing, Some(errors)),
        _ => match profile.suffering().first().copied().or_else(felt_above) {
            Some(id) => (Harm::Felt, Some(id)),
            None => (Harm::Unseen, None),
        },
    };
    let server = match failure.is_own {
        true => Some(Server { name: client, by: Match::Name }),
        false => servers.resolve(client, failure),
    };
    Some(Call { client, log, failure, server, harm, harm_shown_by })
}

/// Whether the client only repeats an error that one of its callees passed up to it.
fn is_relayed<'a>(facts: &Facts<'a>, call: &Call<'a>, all: &[Call<'a>]) -> bool {
    let calls_it = |server: Server<'a>| facts.graph.callees(call.client).any(|it| it == server.name);
    if call.harm == Harm::Fatal || call.failure.is_own || call.server.is_some_and(calls_it) {
        return false;
    }
    let below = facts.graph.below(call.client);
    let told = |it: &Call<'a>| (it.failure.kind, &it.failure.host, it.failure.port);
    call.server.is_some_and(|it| it.by != Match::Sort && below.contains(it.name))
        || all
            .iter()
            .any(|other| other.client != call.client && below.contains(other.client) && told(other) == told(call))
}
