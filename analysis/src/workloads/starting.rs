//! Containers that the kubelet cannot create or start.

use sentinel_domain::{
    Name,
    conclusion::{CauseKind, Subject},
    finding::Proof,
    observation::KubeObject,
};

use super::{
    Fault,
    cluster::Cluster,
    containers::Container,
    fields::{message, text},
    images, references,
};

pub fn fault<'a>(cluster: &Cluster<'a>, container: &Container<'a>) -> Option<Fault> {
    match text(&container.status["state"]["waiting"]["reason"]) {
        "ErrImagePull" | "ImagePullBackOff" | "InvalidImageName" | "ErrImageNeverPull" | "RegistryUnavailable" => {
            Some(images::fault(cluster, container))
        }
        "CreateContainerConfigError" | "CreateContainerError" => Some(not_created(cluster, container)),
        "ContainerCreating" | "PodInitializing" if !has_begun(container.pod) => before_containers(cluster, container),
        _ if container.is_running() => None,
        _ => not_started(cluster, container),
    }
}

/// Whether any container has got as far as its image. The pod's volumes and sandbox are then in place.
fn has_begun(pod: &KubeObject) -> bool {
    let mut statuses = pod.list("/status/initContainerStatuses").iter().chain(pod.list("/status/containerStatuses"));
    statuses.any(|it| !matches!(text(&it["state"]["waiting"]["reason"]), "ContainerCreating" | "PodInitializing"))
}

/// What the kubelet says of a container that is down: its state first, then its events.
fn complaints<'a>(cluster: &Cluster<'a>, container: &Container<'a>) -> Vec<&'a str> {
    let stated = [&container.status["state"]["waiting"]["message"], &container.ending()["message"]].map(text);
    stated.into_iter().chain(container.messages(cluster, &["Failed"])).filter(|it| !it.is_empty()).collect()
}

fn not_created<'a>(cluster: &Cluster<'a>, container: &Container<'a>) -> Fault {
    let said = complaints(cluster, container);
    let why = said.first().copied().unwrap_or("no reason is given");
    let detail = format!("{} cannot be created: {why}", container.name());
    if why.contains("runAsNonRoot") || why.contains("breaks non-root policy") {
        let fix = format!("Set securityContext.runAsUser of {} to a number other than 0.", container.place(cluster));
        return Fault::shown(CauseKind::SecurityContextMismatch, detail).mended_by(fix);
    }
    references::of_environment(cluster, container, &said)
        .or_else(|| not_started(cluster, container))
        .unwrap_or_else(|| Fault::shown(CauseKind::ContainerConfigError, detail))
}

fn not_started<'a>(cluster: &Cluster<'a>, container: &Container<'a>) -> Option<Fault> {
    let (name, place) = (container.name(), container.place(cluster));
    let said = complaints(cluster, container);
    if said.iter().any(|it| it.contains("exec format error")) {
        let detail = format!("{name} cannot run on its node: exec format error");
        return Some(Fault::shown(CauseKind::ImageArchitectureMismatch, detail));
    }
    if let Some(why) = said.iter().find_map(|it| unrunnable(it)) {
        let fault = Fault::shown(CauseKind::IncorrectContainerCommand, format!("{name} cannot start: {why}"));
        return Some(fault.mended_by(format!("Set the command of {place} to a program that its image holds.")));
    }
    if container.restarts > 0 && !container.messages(cluster, &["FailedPostStartHook"]).is_empty() {
        let fault = Fault::shown(CauseKind::LifecycleHookFailure, format!("{name} is killed when its hook fails"));
        return Some(fault.mended_by(format!("Correct or remove lifecycle.postStart of {place}.")));
    }
    // Only the runtime's own words are quoted. Any other termination message is the application's output.
    let ending = container.ending();
    let is_runtimes = matches!(text(&ending["reason"]), "StartError" | "ContainerCannotRun");
    let detail = format!("{name} cannot start: {}", ending["message"].as_str().unwrap_or("no reason is given"));
    is_runtimes.then(|| Fault::new(Proof::Indicated, CauseKind::ContainerConfigError, detail))
}

/// Why the runtime could not execute a command, if that is what it says. The command is left out: when a whole command
/// line is given as one word, it may hold a password.
pub fn unrunnable(message: &str) -> Option<&'static str> {
    let reasons = [
        ("executable file not found", "its command is not found"),
        ("no such file or directory", "its command is not found"),
        ("permission denied", "its command is not executable"),
        ("is a directory", "its command is a directory"),
    ];
    if message.contains("no command specified") {
        return Some("it has no command");
    }
    let (_, about_command) = message.split_once("exec: ")?;
    reasons.into_iter().find(|(phrase, _)| about_command.contains(phrase)).map(|(_, why)| why)
}

/// The kubelet mounts volumes, then makes the sandbox, then pulls. A sign of a later step ends an earlier complaint.
fn before_containers<'a>(cluster: &Cluster<'a>, container: &Container<'a>) -> Option<Fault> {
    let pod = container.pod;
    if let Some(newest) = cluster.events(pod, &["FailedCreatePodSandBox", "NetworkNotReady", "Pulling"]).first() {
        return (newest.text("/reason") != Some("Pulling")).then(|| sandbox(pod, message(newest)));
    }
    let said = cluster.messages(pod, &["FailedMount", "FailedAttachVolume"]);
    references::of_volumes(cluster, pod, &said).or_else(|| volume(pod, &said))
}

fn sandbox(pod: &KubeObject, why: &str) -> Fault {
    let lower = why.to_lowercase();
    let says = |phrases: &[&str]| phrases.iter().any(|phrase| lower.contains(phrase));
    let detail = format!("pod {} gets no sandbox: {why}", pod.name());
    let fault = if says(&["no ip addresses available", "failed to assign an ip address", "range is full"]) {
        Fault::shown(CauseKind::NodePodIpsExhausted, detail)
    } else if says(&["containerd.sock", "crio.sock"]) {
        Fault::new(Proof::Indicated, CauseKind::ContainerdUnavailable, detail)
    } else if says(&["setup network", "set up pod", "pod network", "network is not ready", "cni"]) {
        Fault::new(Proof::Indicated, CauseKind::NodeCniFailure, detail)
    } else {
        return Fault::new(Proof::Indicated, CauseKind::ContainerConfigError, detail);
    };
    Fault { subject: pod.text("/spec/nodeName").map(|node| Subject::Node(Name::new(node))), ..fault }
}

fn volume(pod: &KubeObject, said: &[&str]) -> Option<Fault> {
    let waits = |why: &str| format!("pod {} waits for a volume: {why}", pod.name());
    if let Some(why) = said.iter().find(|it| it.contains("Multi-Attach error")) {
        return Some(Fault::shown(CauseKind::VolumeAttachedElsewhere, waits(why)));
    }
    // The kubelet's summary that it timed out says less than the failure before it.
    let why = said.iter().min_by_key(|it| it.contains("timed out waiting for the condition"))?;
    let proof = match why {
        // A busy kubelet says this of many pods that start a moment later.
        _ if why.contains("failed to sync") && why.contains("cache") => Proof::Hinted,
        _ if why.contains("hostPath type check failed") => Proof::Shown,
        _ => Proof::Indicated,
    };
    Some(Fault::new(proof, CauseKind::VolumeUnavailable, waits(why)))
}
