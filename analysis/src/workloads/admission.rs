//! Workloads whose pods the API server refuses to create.

use sentinel_domain::{conclusion::CauseKind, finding::Proof, observation::KubeObject, shell::quoted};

use super::{
    Fault,
    cluster::Cluster,
    containers,
    controllers::quota_kind,
    fields::{condition, entries, last_seen, message, namespace, quantity, text, time},
    namespace_of,
    resources::quota_usage,
};
use crate::stats::elapsed;

/// Event times can be this coarse.
const SLACK_SECONDS: f64 = 60.0;
const NO_ACCOUNT: &str = "error looking up service account";

pub fn faults<'a>(cluster: &Cluster<'a>) -> Vec<(&'a KubeObject, Fault)> {
    let controllers = ["ReplicaSet", "StatefulSet", "DaemonSet"].into_iter().flat_map(|kind| cluster.all(kind));
    let refusal = |controller: &'a KubeObject| {
        let failure = condition(controller, "ReplicaFailure");
        let fault = stated(cluster, controller).or_else(|| computed(cluster, controller))?;
        let detail = format!("pods of {} cannot be created: {}", cluster.service_of(controller), fault.detail);
        Some((controller, Fault { detail, ..fault }.since(failure.and_then(|it| time(&it["lastTransitionTime"])))))
    };
    controllers.filter(|it| is_short(it)).filter_map(refusal).collect()
}

fn is_short(controller: &KubeObject) -> bool {
    let number = |field| controller.at(field).as_u64();
    match controller.kind() {
        "DaemonSet" => {
            number("/status/currentNumberScheduled").unwrap_or(0)
                < number("/status/desiredNumberScheduled").unwrap_or(0)
        }
        _ => number("/status/replicas").unwrap_or(0) < number("/spec/replicas").unwrap_or(1),
    }
}

fn account(controller: &KubeObject) -> &str {
    controller.text("/spec/template/spec/serviceAccountName").filter(|it| !it.is_empty()).unwrap_or("default")
}

fn stated<'a>(cluster: &Cluster<'a>, controller: &'a KubeObject) -> Option<Fault> {
    use CauseKind::*;
    let has_account = cluster.get("ServiceAccount", namespace(controller), account(controller)).is_some();
    let succeeded = cluster.events(controller, &["SuccessfulCreate"]).first().copied().and_then(last_seen);
    let is_past =
        |event: &KubeObject| last_seen(event).zip(succeeded).is_some_and(|(a, b)| elapsed(a, b) > SLACK_SECONDS);
    // An event may be older than the account. The condition is present state, and needs no such check.
    let events = cluster.events(controller, &["FailedCreate"]).into_iter().filter(|it| !is_past(it)).map(message);
    let events = events.filter(|message| cluster.has_every("ServiceAccount") || !message.contains(NO_ACCOUNT));
    let mut messages =
        condition(controller, "ReplicaFailure").and_then(|it| it["message"].as_str()).into_iter().chain(events);
    let message = messages.find(|message| !(has_account && message.contains(NO_ACCOUNT)))?;

    let why = message.split_once("forbidden: ").map_or(message, |(_, why)| why);
    let says = |phrases: &[&str]| phrases.iter().any(|phrase| message.contains(phrase));
    let after =
        |start: &str, end: char| why.split_once(start).and_then(|(_, rest)| rest.split(end).next()).unwrap_or_default();
    Some(if says(&["exceeded quota"]) {
        over_quota(Proof::Shown, controller, after("exceeded quota: ", ','), after("requested: ", '='), why)
    } else if says(&[NO_ACCOUNT]) {
        no_account(Proof::Shown, cluster, controller, why)
    } else if says(&["violates PodSecurity"]) {
        Fault::shown(PodSecurityViolation, why).shared_by("")
    } else if says(&["failed calling webhook"]) {
        Fault::shown(AdmissionWebhookUnavailable, why).shared_by(after("webhook \"", '"'))
    } else if says(&[" usage per ", "limit to request ratio", "must specify"]) && !says(&["denied"]) {
        Fault::shown(LimitRangeViolation, why).shared_by("")
    } else if says(&["denied the request", "denied request", "forbidden: ", "is invalid: "]) {
        Fault::shown(AdmissionDenied, why).shared_by(after("webhook \"", '"'))
    } else {
        Fault::new(Proof::Indicated, Unexplained, why)
    })
}

/// Events expire, and only a ReplicaSet keeps the reason. What the objects say is then a likely one.
fn computed<'a>(cluster: &Cluster<'a>, controller: &'a KubeObject) -> Option<Fault> {
    // A StatefulSet is also short of pods while it waits for one to be ready.
    if controller.kind() != "ReplicaSet" && controller.at("/status/replicas") != controller.at("/status/readyReplicas")
    {
        return None;
    }
    let (space, spec, name) = (namespace(controller), controller.at("/spec/template/spec"), account(controller));
    let lists_accounts =
        cluster.has_every("ServiceAccount") && cluster.within("ServiceAccount", space).next().is_some();
    if lists_accounts && name != "default" && cluster.get("ServiceAccount", space, name).is_none() {
        return Some(no_account(Proof::Indicated, cluster, controller, &format!("there is no service account {name}")));
    }
    let unscoped = |it: &&KubeObject| it.at("/spec/scopes").is_null() && it.at("/spec/scopeSelector").is_null();
    for quota in cluster.within("ResourceQuota", space).filter(unscoped) {
        for (entry, hard) in entries(quota.at("/status/hard")) {
            let asked = quota_usage(spec, entry);
            let used = quantity(&quota.at("/status/used")[entry]).unwrap_or(0.0);
            if asked > 0.0 && quantity(hard).is_some_and(|hard| used + asked > hard + 1e-6) {
                let why = format!("one more would exceed the {} {entry} of quota {}", text(hard), quota.name());
                return Some(over_quota(Proof::Indicated, controller, quota.name(), entry, &why));
            }
        }
    }
    cluster.within("LimitRange", space).find_map(|range| {
        let mut limits = range.list("/spec/limits").iter().filter(|it| it["type"] == "Container");
        let why = limits.find_map(|limit| containers::all(spec).find_map(|it| out_of_range(it, limit)))?;
        Some(Fault::new(
            Proof::Indicated,
            CauseKind::LimitRangeViolation,
            format!("{why} of LimitRange {}", range.name()),
        ))
    })
}

fn out_of_range(container: &serde_json::Value, limit: &serde_json::Value) -> Option<String> {
    [("max", "limits", 1.0), ("max", "requests", 1.0), ("min", "requests", -1.0)].into_iter().find_map(
        |(end, field, sign)| {
            entries(&limit[end]).find_map(|(resource, bound)| {
                let own = quantity(&container["resources"][field][resource])?;
                let why = format!(
                    "{field}.{resource} of container {} is past the {end} {}",
                    text(&container["name"]),
                    text(bound)
                );
                (sign * (own - quantity(bound)?) > 0.0).then_some(why)
            })
        },
    )
}

fn over_quota(proof: Proof, controller: &KubeObject, quota: &str, resource: &str, why: &str) -> Fault {
    let fix =
        format!("Raise {resource} in ResourceQuota {quota} of namespace {}, or free some.", namespace(controller));
    Fault::new(proof, quota_kind(resource), why).of(namespace_of(controller)).mended_by(fix)
}

fn no_account<'a>(proof: Proof, cluster: &Cluster<'a>, controller: &'a KubeObject, why: &str) -> Fault {
    let (name, space) = (quoted(account(controller)), quoted(namespace(controller)));
    let workload = cluster.workload_text(controller);
    let fix =
        format!("Run `kubectl create serviceaccount {name} -n {space}`, or correct serviceAccountName in {workload}.");
    Fault::new(proof, CauseKind::MissingServiceAccount, why).mended_by(fix).shared_by(account(controller))
}
