//! Images that cannot be pulled, told apart by the registry's answer.

use sentinel_domain::{conclusion::CauseKind, figure::listed, finding::Proof};

use super::{
    Fault,
    cluster::Cluster,
    containers::{self, Container},
    fields::{is_ready, namespace, text},
};

const DOCKER_HUB: &str = "docker.io";

#[derive(PartialEq, Eq)]
struct Reference<'a> {
    registry: &'a str,
    /// The first part of the path. Docker Hub's official images have `library`.
    owner: &'a str,
}

impl<'a> Reference<'a> {
    fn of(image: &'a str) -> Self {
        let is_host = |first: &str| first.contains(['.', ':']) || first == "localhost";
        let (registry, path) = image.split_once('/').filter(|(first, _)| is_host(first)).unwrap_or((DOCKER_HUB, image));
        Self { registry, owner: path.split_once('/').map_or("library", |(owner, _)| owner) }
    }
}

pub fn fault<'a>(cluster: &Cluster<'a>, container: &Container<'a>) -> Fault {
    use CauseKind::*;
    let (waiting, image) = (&container.status["state"]["waiting"], text(&container.spec["image"]));
    let mut said = container.messages(cluster, &["Failed", "InspectFailed"]);
    said.retain(|it| !it.starts_with("Failed to pull image \"") || it.contains(&format!("\"{image}\"")));
    said.extend([text(&waiting["message"]), text(&waiting["reason"])]);
    // Quotes and addresses hold the image's name, which may contain any of the phrases.
    let words = said.iter().flat_map(|it| it.split_whitespace()).filter(|word| !word.contains(['"', '/']));
    let said = words.collect::<Vec<_>>().join(" ").to_lowercase();
    let says = |phrases: &[&str]| phrases.iter().any(|phrase| said.contains(phrase));

    let (place, registry) = (container.place(cluster), Reference::of(image).registry);
    let fault =
        |proof, kind, why: &str| Fault::new(proof, kind, format!("{} cannot pull {image}: {why}", container.name()));
    let misnamed = |proof, why| fault(proof, IncorrectImageReference, why).mended_by(correction(cluster, container));
    if says(&["errimageneverpull"]) {
        fault(Proof::Shown, ImageMissingFromNode, "it is not on the node, and imagePullPolicy is Never")
            .mended_by(format!("Set imagePullPolicy of {place} to IfNotPresent, or load the image on its nodes."))
    } else if says(&["no match for platform", "no matching manifest"]) {
        fault(Proof::Shown, ImageArchitectureMismatch, "it is not built for the node's platform")
    } else if says(&["toomanyrequests", "too many requests", "pull rate limit"]) {
        fault(Proof::Shown, ImageRegistryRateLimited, "the registry limits its rate").shared_by(registry)
    } else if says(&["no such host", "name resolution", "server misbehaving", "dial tcp: lookup"]) {
        let fix = format!("Correct the registry {registry} in the image of {place}, or make the nodes resolve it.");
        fault(Proof::Shown, ImageRegistryDnsFailure, "the registry's name does not resolve")
            .mended_by(fix)
            .shared_by(registry)
    } else if says(&["not found", "manifest unknown", "invalidimagename"]) {
        misnamed(Proof::Shown, "the registry has no such image")
    } else if says(&["unauthorized", "forbidden", "denied", "no basic auth", "failed to authorize"]) {
        // Registries refuse a name that does not exist just as they refuse a private one.
        let asks_to_log_in = says(&["unauthorized", "no basic auth", "failed to authorize"]);
        let secrets: Vec<_> = container.pod.list("/spec/imagePullSecrets").iter().map(|it| text(&it["name"])).collect();
        let is_secret_lost = !cluster.messages(container.pod, &["FailedToRetrieveImagePullSecret"]).is_empty();
        if Reference::of(image) == (Reference { registry: DOCKER_HUB, owner: "library" }) {
            return misnamed(Proof::Indicated, "it is refused, though an official image needs no credentials");
        }
        if !asks_to_log_in && !is_secret_lost && pulls_its_like(cluster, container) {
            return misnamed(
                Proof::Indicated,
                "it is refused, though its owner's other images run with the same access",
            );
        }
        let fix = match (listed(&secrets), is_secret_lost) {
            (names, true) => format!("Create the pull secret {names} in namespace {}.", namespace(container.pod)),
            (names, false) if !secrets.is_empty() => format!("Put valid credentials for {registry} in {names}."),
            _ => format!("Add imagePullSecrets for {registry} to {}.", cluster.workload_text(container.pod)),
        };
        let proof = if asks_to_log_in || is_secret_lost { Proof::Shown } else { Proof::Indicated };
        fault(proof, MissingImagePullSecret, "the registry refuses access").mended_by(fix).shared_by(registry)
    } else {
        let why = match () {
            () if says(&["x509", "tls:"]) => "the registry's certificate is not accepted",
            () if says(&["timeout", "deadline exceeded", "refused", "unreachable"]) => "the registry does not answer",
            () if says(&["no space left"]) => "the node's disk is full",
            () => "the pull fails",
        };
        fault(Proof::Indicated, ImagePullFailure, why).shared_by(registry)
    }
}

/// Whether ready pods with the same pull secrets run other images of the same owner, and none runs this very image.
fn pulls_its_like<'a>(cluster: &Cluster<'a>, container: &Container<'a>) -> bool {
    let (image, secrets) = (text(&container.spec["image"]), container.pod.list("/spec/imagePullSecrets"));
    let pods = cluster.within("Pod", namespace(container.pod));
    let peers = pods.filter(|pod| pod.list("/spec/imagePullSecrets") == secrets && is_ready(pod));
    let images = peers.flat_map(|pod| containers::all(pod.at("/spec"))).map(|it| text(&it["image"]));
    let alike: Vec<_> = images.filter(|other| Reference::of(other) == Reference::of(image)).collect();
    !alike.is_empty() && !alike.contains(&image)
}

/// Names the image that the workload's ready pods still run, if there are any.
fn correction<'a>(cluster: &Cluster<'a>, container: &Container<'a>) -> String {
    let ready = cluster.siblings(container.pod).filter(|pod| is_ready(pod));
    let mut namesakes = ready.flat_map(|pod| containers::all(pod.at("/spec")));
    let working = namesakes.find(|it| it["name"] == container.spec["name"] && it["image"] != container.spec["image"]);
    match (container.place(cluster), working) {
        (place, Some(it)) => format!("Set the image of {place} back to {}, or to one that exists.", text(&it["image"])),
        (place, None) => format!("Correct the name or the tag in the image of {place}."),
    }
}
