//! Containers that cannot start, or do not stay up.

use sentinel_domain::{Time, conclusion::CauseKind, figure::count, finding::Proof, observation::KubeObject};
use serde_json::Value;

use super::{
    Fault,
    cluster::{Cluster, is_ready, text, time},
    probes,
};
use crate::stats::elapsed;

/// A restart longer than this before the alert is history.
const RECENT_SECONDS: f64 = 1800.0;
/// How long a pod may take to start before its not being ready is worth a mention.
const STARTING_SECONDS: f64 = 120.0;

pub struct Container<'a> {
    pub pod: &'a KubeObject,
    pub spec: &'a Value,
    pub status: &'a Value,
    /// Its restarts, if the last was recent or it is still down.
    pub restarts: u64,
}

impl Container<'_> {
    pub fn name(&self) -> String {
        format!("container {} of pod {}", text(&self.status["name"]), self.pod.name())
    }
}

pub fn fault<'a>(cluster: &Cluster<'a>, pod: &'a KubeObject, alert_at: Time) -> Option<Fault> {
    let specs = || pod.list("/spec/initContainers").iter().chain(pod.list("/spec/containers"));
    let statuses = pod.list("/status/initContainerStatuses").iter().chain(pod.list("/status/containerStatuses"));
    let faults = statuses.filter_map(|status| {
        let ended = time(&status["lastState"]["terminated"]["finishedAt"]);
        let is_recent = status["ready"] != true || ended.is_some_and(|ended| elapsed(ended, alert_at) < RECENT_SECONDS);
        let restarts = status["restartCount"].as_u64().filter(|_| is_recent).unwrap_or(0);
        if restarts == 0 && (is_ready(pod) || status["ready"] == true) {
            return None;
        }
        let spec = specs().find(|spec| spec["name"] == status["name"]).unwrap_or(&Value::Null);
        let container = Container { pod, spec, status, restarts };
        let fault = out_of_memory(cluster, &container)
            .or_else(|| cannot_start(cluster, &container))
            .or_else(|| probes::fault(cluster, &container))
            .or_else(|| exits(&container))?;
        Some(fault.since(ended.filter(|_| restarts == 1)))
    });
    faults.max_by_key(|fault| fault.proof).or_else(|| {
        let is_starting =
            time(pod.at("/metadata/creationTimestamp")).is_some_and(|it| elapsed(it, alert_at) < STARTING_SECONDS);
        let detail = format!("pod {} is not ready", pod.name());
        (!is_ready(pod) && !is_starting).then(|| Fault::new(Proof::Hinted, CauseKind::Unexplained, detail))
    })
}

fn out_of_memory<'a>(cluster: &Cluster<'a>, container: &Container<'a>) -> Option<Fault> {
    let Container { pod, spec, status, restarts } = *container;
    let was_killed = ["state", "lastState"].iter().any(|state| status[state]["terminated"]["reason"] == "OOMKilled");
    let failures = cluster.messages(pod, &["Failed", "FailedCreatePodSandBox"]);
    if !was_killed && (is_ready(pod) || !failures.iter().any(|message| message.contains("OOM-killed"))) {
        return None;
    }
    let limit = spec["resources"]["limits"]["memory"].as_str().map(|limit| format!(" at its limit of {limit}"));
    let detail = format!("{} was killed for lack of memory{}", container.name(), limit.unwrap_or_default());
    let proof = if is_ready(pod) && restarts < 2 { Proof::Indicated } else { Proof::Shown };
    Some(Fault::new(proof, CauseKind::OomKilled, detail))
}

fn cannot_start<'a>(cluster: &Cluster<'a>, container: &Container<'a>) -> Option<Fault> {
    let waiting = &container.status["state"]["waiting"];
    match text(&waiting["reason"]) {
        "ErrImagePull" | "ImagePullBackOff" | "InvalidImageName" | "ErrImageNeverPull" => {
            Some(image(cluster, container))
        }
        "CreateContainerConfigError" | "CreateContainerError" => {
            let event = cluster.messages(container.pod, &["Failed"]).first().copied();
            let why = waiting["message"].as_str().or(event).unwrap_or("no reason is given");
            Some(Fault::shown(
                CauseKind::ContainerConfigError,
                format!("{} cannot be created: {why}", container.name()),
            ))
        }
        "ContainerCreating" | "PodInitializing" => {
            let why = *cluster.messages(container.pod, &["FailedMount", "FailedAttachVolume"]).first()?;
            let detail = format!("pod {} waits for a volume: {why}", container.pod.name());
            Some(Fault::new(Proof::Indicated, CauseKind::VolumeUnavailable, detail))
        }
        _ => None,
    }
}

fn image<'a>(cluster: &Cluster<'a>, container: &Container<'a>) -> Fault {
    let waiting = &container.status["state"]["waiting"];
    let mut said = cluster.messages(container.pod, &["Failed", "FailedToRetrieveImagePullSecret"]);
    said.extend([text(&waiting["message"]), text(&waiting["reason"])]);
    let said = said.join(" ").to_lowercase();
    let says = |phrases: &[&str]| phrases.iter().any(|phrase| said.contains(phrase));

    let (proof, kind, why) = if says(&["no such host", "name resolution", "server misbehaving"]) {
        (Proof::Shown, CauseKind::ImageRegistryDnsFailure, "the registry's name does not resolve")
    } else if says(&["not found", "manifest unknown", "invalidimagename"]) {
        (Proof::Shown, CauseKind::IncorrectImageReference, "the registry has no such image")
    } else if says(&["unauthorized", "forbidden", "denied", "pull secret", "no basic auth"]) {
        (Proof::Shown, CauseKind::MissingImagePullSecret, "the registry refuses access")
    } else {
        (Proof::Indicated, CauseKind::ImagePullFailure, "the pull fails")
    };
    Fault::new(proof, kind, format!("{} cannot pull {}: {why}", container.name(), text(&container.spec["image"])))
}

fn exits(container: &Container<'_>) -> Option<Fault> {
    let is_looping = !is_ready(container.pod) || container.restarts >= 3;
    let code = container.status["lastState"]["terminated"]["exitCode"].as_i64();
    let code = code.map(|code| format!("; it last exited with code {code}")).unwrap_or_default();
    let detail = format!("{} has had {}{code}", container.name(), count(container.restarts, "restart"));
    let proof = if is_looping { Proof::Indicated } else { Proof::Hinted };
    (container.restarts > 0).then(|| Fault::new(proof, CauseKind::CrashLoop, detail))
}
