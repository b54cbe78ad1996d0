//! The revision to go back to.

use sentinel_domain::{
    Name, Redacted, Time,
    figure::listed,
    finding::{NoRollbackTarget, RollbackTarget},
    observation::{KubeObject, Rollout, Versioning},
    text,
    tool::{inputs::GetRollbackTargets, outputs::TargetScan},
};

use super::{difference::difference, revision, version, versions, workload};

/// Finds the last healthy template before the bad release, which need not be the revision before the current one.
pub fn target(rollout: Option<&Rollout>, input: &GetRollbackTargets) -> TargetScan {
    match rollout.ok_or_else(|| "no Deployment runs it".into()).and_then(|rollout| find(rollout, input)) {
        Ok(target) => TargetScan { target: Some(target), ..TargetScan::default() },
        Err(reason) => TargetScan {
            none: Some(NoRollbackTarget { service: input.service.clone(), reason }),
            ..TargetScan::default()
        },
    }
}

fn find(rollout: &Rollout, input: &GetRollbackTargets) -> Result<RollbackTarget, Redacted> {
    let GetRollbackTargets { service, bad_version, previous_version, unhealthy_versions, .. } = input;
    let mut history: Vec<&KubeObject> =
        rollout.replica_sets.iter().map(AsRef::as_ref).filter(|it| it.revision().is_some()).collect();
    history.sort_by_key(|replica_set| replica_set.revision());

    let versioning = rollout.versioning();
    let runs = matcher(&history, versioning);
    let current = revision(&rollout.deployment, versioning);
    // The release may have been tried before, and what ran between the tries is the nearer target.
    let last_bad = history.iter().rposition(|replica_set| runs(replica_set, bad_version));
    let last_bad = last_bad.ok_or_else(|| text!("{bad_version} is not in its Deployment's history"))?;
    let first_bad = history[..last_bad].iter().rposition(|it| !runs(it, bad_version)).map_or(0, |other| other + 1);
    let running = history.iter().find(|replica_set| replica_set.template_hash() == current.template_hash);
    let running = running.ok_or("its Deployment is just now changing")?;
    // A ReplicaSet that is used again gets a new revision number, but keeps its age.
    let is_older =
        matches!((running.created(), history[first_bad].created()), (Some(running), Some(bad)) if running < bad);
    if !runs(running, bad_version)
        && (is_older || previous_version.as_ref().is_some_and(|previous| runs(running, previous)))
    {
        return Err(text!("it has already gone back to {current}"));
    }

    // Going back further than the change log says is safe only while nothing between has been pruned.
    if let Some(previous) =
        previous_version.as_ref().filter(|previous| !history[..first_bad].iter().any(|it| runs(it, previous)))
    {
        return Err(text!("{previous}, which ran before {bad_version}, is no longer in its Deployment's history"));
    }
    let mut passed_over = Vec::new();
    let healthy = (0..first_bad).rev().find(|at| {
        let flaw = runs(history[*at], bad_version)
            .then_some("is the same release")
            .or_else(|| unhealthy_versions.iter().any(|it| runs(history[*at], it)).then_some("was unhealthy too"))
            .or_else(|| flaw(&history, *at));
        passed_over.extend(flaw.map(|flaw| text!("{} {flaw}", revision(history[*at], versioning))));
        flaw.is_none()
    });
    let at = healthy.ok_or_else(|| match passed_over.as_slice() {
        [] => text!("its history holds nothing older than {bad_version}"),
        flaws => text!("nothing before {bad_version} was healthy: {}", listed(flaws)),
    })?;
    let mut undoes: Vec<Name> = history[at + 1..].iter().filter_map(|it| version(it, versioning)).collect();
    undoes.dedup();
    Ok(RollbackTarget {
        service: service.clone(),
        workload: workload(rollout),
        current,
        target: revision(history[at], versioning),
        undoes,
        passed_over,
        difference: difference(&rollout.deployment.template(), &history[at].template()),
    })
}

/// What shows that a revision was not healthy. Kubernetes keeps no verdict on one that has been scaled down.
fn flaw(history: &[&KubeObject], at: usize) -> Option<&'static str> {
    let replica_set = history[at];
    let count = |pointer: &str| replica_set.at(pointer).as_u64().unwrap_or(0);
    if count("/spec/replicas") > 0 && count("/status/availableReplicas") == 0 {
        return Some("has no available pod");
    }
    // A rollout ends by scaling every earlier revision to nothing. If one of those outlived it, it never ended. A
    // ReplicaSet that has been used again is older than its revision, so it cannot date the replacement.
    let after = history.get(at + 1)?;
    let replaced_at =
        after.created().filter(|_| after.annotation("deployment.kubernetes.io/revision-history").is_none());
    // These times are in whole seconds, so within one the order of the last writes decides.
    let written = |object: &KubeObject| object.text("/metadata/resourceVersion")?.parse::<u64>().ok();
    let outlived = |earlier: &&KubeObject| {
        let still_runs = earlier.at("/spec/replicas").as_u64() > Some(0) && count("/spec/replicas") == 0;
        let times = last_scaled(earlier).zip(replaced_at);
        still_runs
            || times.is_some_and(|(scaled, replaced)| (scaled, written(earlier)) > (replaced, written(replica_set)))
    };
    history[..at].iter().any(outlived).then_some("never finished rolling out")
}

/// When the Deployment controller last wrote a ReplicaSet's spec.
fn last_scaled(replica_set: &KubeObject) -> Option<Time> {
    let writes = replica_set.list("/metadata/managedFields").iter();
    let own = writes.filter(|it| it["subresource"].is_null() && it["manager"] == "kube-controller-manager");
    own.filter_map(|write| write["time"].as_str()?.parse().ok()).max()
}

/// Whether a revision runs a release, by any of its names. A label that outlasts releases may also be the tag of one
/// of them, and then means that one alone.
fn matcher(history: &[&KubeObject], versioning: Versioning) -> impl Fn(&KubeObject, &Name) -> bool {
    let by_tag = history.iter().filter(|_| versioning == Versioning::ImageTag);
    let tags: Vec<_> = by_tag.filter_map(|it| versioning.version(it)).collect();
    move |replica_set, release| {
        if tags.iter().any(|tag| same_release(tag, release)) {
            versioning.version(replica_set).is_some_and(|own| same_release(&own, release))
        } else {
            versions(replica_set).any(|own| same_release(own, release))
        }
    }
}

/// A change log may say `v1.2` where the image says `1.2`.
pub fn same_release(one: &str, other: &str) -> bool {
    one.trim_start_matches('v') == other.trim_start_matches('v')
}
