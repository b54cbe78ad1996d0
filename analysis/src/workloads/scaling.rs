//! Workloads that run fewer pods than they should, or other ones: replica counts, autoscalers and rollouts.

use sentinel_domain::{Time, conclusion::CauseKind, finding::Proof, observation::KubeObject, shell::quoted};

use super::{
    Fault,
    cluster::Cluster,
    fields::{condition, is_ready, last_seen, message, namespace, text, time},
    needs::Needs,
};
use crate::stats::elapsed;

/// As long as events are kept.
const LATELY_SECONDS: f64 = 3600.0;

pub fn faults<'a>(cluster: &Cluster<'a>, needs: &Needs<'_, 'a>, alert_at: Time) -> Vec<(&'a KubeObject, Fault)> {
    let workloads = cluster.all("Deployment").chain(cluster.all("StatefulSet"));
    let own = workloads.filter_map(|it| Some((it, at_zero(cluster, needs, it, alert_at).or_else(|| rollout(it))?)));
    let scaled = cluster.all("HorizontalPodAutoscaler").filter_map(|it| Some((target(cluster, it)?, autoscaler(it)?)));
    own.chain(scaled).collect()
}

fn kubectl(verb: &str, workload: &KubeObject) -> String {
    let object = format!("{}/{}", workload.kind().to_lowercase(), workload.name());
    format!("kubectl {verb} {} -n {}", quoted(&object), quoted(namespace(workload)))
}

fn at_zero<'a>(
    cluster: &Cluster<'a>,
    needs: &Needs<'_, 'a>,
    workload: &'a KubeObject,
    alert_at: Time,
) -> Option<Fault> {
    if workload.at("/spec/replicas") != 0 {
        return None;
    }
    let (space, services) = (namespace(workload), needs.services_of(workload));
    let is_served = |it: &&KubeObject| cluster.selected(space, it.at("/spec/selector")).any(is_ready);
    // The idle half of a blue-green pair, or a workload that wakes on demand.
    let sleeps = |it: &KubeObject| {
        it.at("/spec/scaleTargetRef/name") == workload.name()
            && (it.at("/spec/minReplicas") == 0 || it.label("scaledobject.keda.sh/name").is_some())
    };
    if services.iter().any(is_served) || cluster.within("HorizontalPodAutoscaler", space).any(sleeps) {
        return None;
    }
    let is_lately = |it: &Time| elapsed(*it, alert_at) < LATELY_SECONDS;
    let events = cluster.events(workload, &["ScalingReplicaSet", "SuccessfulDelete"]);
    let scaled = events.into_iter().find(|it| !message(it).starts_with("Scaled up")).and_then(last_seen);
    let emptied = services.iter().filter_map(|service| {
        let endpoints = cluster.get("Endpoints", space, service.name())?;
        endpoints.annotation("endpoints.kubernetes.io/last-change-trigger-time")?.parse().ok()
    });
    // An old workload may have been scaled down at any time since it was created.
    let since = scaled.or(emptied.max()).or(workload.created().filter(is_lately));
    let was_scaled_lately = scaled.as_ref().is_some_and(is_lately);
    let caller = services.iter().find_map(|service| needs.caller_of(service));

    let proof = match (services.first(), caller) {
        (Some(_), _) if was_scaled_lately => Proof::Shown,
        (_, Some(_)) if since.as_ref().is_some_and(is_lately) => Proof::Shown,
        (Some(_), _) if since.as_ref().is_some_and(is_lately) => Proof::Indicated,
        (None, _) if was_scaled_lately => Proof::Indicated,
        // Parked, unless its callers are seen to fail.
        (Some(_), _) => Proof::Hinted,
        (None, _) => return None,
    };
    let behind = services.first().map(|it| format!(", so Service {} has no pod", it.name())).unwrap_or_default();
    let named = caller.map(|it| format!(", and {} addresses it", cluster.service_of(it))).unwrap_or_default();
    let detail = format!("{} {} is scaled to 0{behind}{named}", workload.kind(), workload.name());
    let fix = format!("Run `{} --replicas=1`, or with its usual number.", kubectl("scale", workload));
    Some(Fault::new(proof, CauseKind::WorkloadScaledToZero, detail).since(since).mended_by(fix))
}

fn rollout(deployment: &KubeObject) -> Option<Fault> {
    let progress = condition(deployment, "Progressing")?;
    let number = |field| deployment.at(field).as_u64().unwrap_or(0);
    let (wanted, available) = (number("/spec/replicas"), number("/status/availableReplicas"));
    let updated = number("/status/updatedReplicas");
    let proof = if available < wanted { Proof::Indicated } else { Proof::Hinted };
    let state = format!("{updated} of {wanted} pods are up to date, and {available} available");
    let fault = if deployment.at("/spec/paused") == true && updated < wanted {
        Fault::new(proof, CauseKind::RolloutPaused, format!("its rollout is paused: {state}"))
            .mended_by(format!("Run `{}`.", kubectl("rollout resume", deployment)))
    } else if progress["reason"] == "ProgressDeadlineExceeded" {
        Fault::new(proof, CauseKind::RolloutStuck, format!("its rollout is past its deadline: {state}"))
    } else {
        return None;
    };
    Some(fault.since(time(&progress["lastTransitionTime"])))
}

fn target<'a>(cluster: &Cluster<'a>, autoscaler: &KubeObject) -> Option<&'a KubeObject> {
    let target = autoscaler.at("/spec/scaleTargetRef");
    cluster.get(text(&target["kind"]), namespace(autoscaler), text(&target["name"]))
}

/// The use of a resource in percent of its request, if that is above the request and twice the autoscaler's target.
fn overload(autoscaler: &KubeObject) -> Option<u64> {
    autoscaler.list("/status/currentMetrics").iter().find_map(|metric| {
        let (name, used) = (&metric["resource"]["name"], metric["resource"]["current"]["averageUtilization"].as_u64()?);
        let wanted = autoscaler.list("/spec/metrics").iter().find(|it| it["resource"]["name"] == *name)?;
        let target = wanted["resource"]["target"]["averageUtilization"].as_u64()?;
        (used > 100 && used / 2 >= target).then_some(used)
    })
}

/// Only a hint, unless its own figures or the metrics show the service to be short of capacity.
fn autoscaler(autoscaler: &KubeObject) -> Option<Fault> {
    let name = autoscaler.name();
    let limited = condition(autoscaler, "ScalingLimited")
        .filter(|it| it["status"] == "True" && it["reason"] == "TooManyReplicas");
    let blind = condition(autoscaler, "ScalingActive")
        .filter(|it| it["status"] == "False" && text(&it["reason"]).starts_with("FailedGet"));
    let fault = match (blind, limited) {
        (Some(blind), _) => {
            let detail =
                format!("autoscaler {name} cannot scale: {}", blind["message"].as_str().unwrap_or("it has no metrics"));
            Fault::new(Proof::Hinted, CauseKind::AutoscalerMetricsUnavailable, detail)
        }
        (None, Some(_)) => {
            let most = autoscaler.at("/spec/maxReplicas").as_u64()?;
            let used = overload(autoscaler).map(|it| format!(", which use {it}% of what they request"));
            Fault::new(
                if used.is_some() { Proof::Indicated } else { Proof::Hinted },
                CauseKind::AutoscalerAtLimit,
                format!("autoscaler {name} wants more than its {most} pods{}", used.unwrap_or_default()),
            )
            .mended_by(format!("Raise maxReplicas of HorizontalPodAutoscaler {name} above {most}."))
        }
        (None, None) => return None,
    };
    Some(fault.since(time(&blind.or(limited)?["lastTransitionTime"])))
}
