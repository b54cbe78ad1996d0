//! The revision to go back to.

use sentinel_domain::{
    Name, Redacted,
    finding::{NoRollbackTarget, RollbackTarget},
    observation::{KubeObject, Rollout},
    text,
    tool::{inputs::GetRollbackTargets, outputs::TargetScan},
};

use super::{difference::difference, revision, versions, workload};

/// Finds what ran before the bad release, which need not be the revision before the current one.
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
    let GetRollbackTargets { service, bad_version, good_version, .. } = input;
    let mut history: Vec<&KubeObject> =
        rollout.replica_sets.iter().map(AsRef::as_ref).filter(|it| it.revision().is_some()).collect();
    history.sort_by_key(|replica_set| replica_set.revision());

    let current = revision(&rollout.deployment);
    let first_bad = history.iter().position(|replica_set| runs(replica_set, bad_version));
    let first_bad = first_bad.ok_or_else(|| text!("{bad_version} is not in its Deployment's history"))?;
    let running = history.iter().find(|replica_set| replica_set.template_hash() == current.template_hash);
    let running = running.ok_or("its Deployment is just now changing")?;
    // A ReplicaSet that is used again gets a new revision number, but keeps its age.
    let is_older =
        matches!((created(running), created(history[first_bad])), (Some(running), Some(bad)) if running < bad);
    if !runs(running, bad_version) && (is_older || good_version.as_ref().is_some_and(|good| runs(running, good))) {
        return Err(text!("it has already gone back to {current}"));
    }

    let earlier = &history[..first_bad];
    let at = match good_version {
        Some(good) => (earlier.iter().rposition(|replica_set| runs(replica_set, good)))
            .ok_or_else(|| text!("{good}, which ran before {bad_version}, is no longer in its Deployment's history"))?,
        None => {
            earlier.len().checked_sub(1).ok_or_else(|| text!("its history holds nothing older than {bad_version}"))?
        }
    };
    let mut undoes: Vec<Name> = history[at + 1..].iter().filter_map(|it| versions(it).next()).map(Name::new).collect();
    undoes.dedup();
    Ok(RollbackTarget {
        service: service.clone(),
        workload: workload(rollout),
        current,
        target: revision(history[at]),
        undoes,
        difference: difference(&rollout.deployment.template(), &history[at].template()),
    })
}

/// A change log may say `v1.2` where the image says `1.2`.
fn runs(replica_set: &KubeObject, version: &Name) -> bool {
    versions(replica_set).any(|own| own.trim_start_matches('v') == version.trim_start_matches('v'))
}

fn created(object: &KubeObject) -> Option<sentinel_domain::Time> {
    object.text("/metadata/creationTimestamp")?.parse().ok()
}
