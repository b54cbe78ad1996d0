//! What a node does by the clock, apart from sweeping: it keeps its lease, reports its tree, forgets what is old,
//! and takes up Triage runs.

use std::{sync::Arc, time::Duration};

use chrono::{TimeDelta, Utc};
use sentinel_store::redis::Redis;
use tokio::time::sleep;

use crate::{
    census::Census,
    child::AbortOnDrop,
    issue_triage::{Triager, keep_triaging},
    runtime::Shared,
};

const FORGET_EVERY: Duration = Duration::from_secs(3600);
const FORGET_AGAIN_AFTER_FAILURE: Duration = Duration::from_secs(60);
const TIDY_REDIS_EVERY: Duration = Duration::from_secs(600);

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Standing {
    /// It is alone, or its last renewal worked.
    In,
    Out,
}

pub(crate) fn start(shared: &Arc<Shared>, census: &Census) -> Vec<AbortOnDrop> {
    let lease = shared.cluster.is_some().then(|| actix::spawn(keep_lease(Arc::clone(shared))));
    let report = shared.cluster.is_some().then(|| actix::spawn(census.clone().keep_reporting()));
    let tidy = shared.redis().map(|redis| actix::spawn(keep_tidy(Arc::clone(shared), redis.clone())));
    let forget = shared.limits.retention.map(|age| actix::spawn(keep_forgetting(Arc::clone(shared), age)));
    let triage = triager(shared).map(|it| actix::spawn(keep_triaging(it, shared.store.clone(), shared.policy.mode)));
    [lease, report, tidy, forget, triage].into_iter().flatten().map(|task| AbortOnDrop(task.abort_handle())).collect()
}

fn triager(Shared { sources, policy, store, .. }: &Shared) -> Option<Triager> {
    Some(Triager {
        issues: sources.issues.clone().filter(|it| !it.settings.repositories.is_empty())?,
        model: sources.models.clone().zip(policy.model.clone()),
        chat: sources.chat.clone(),
        store: Some(store.clone()),
    })
}

async fn keep_lease(shared: Arc<Shared>) {
    let Some(cluster) = &shared.cluster else { return };
    let mut is_first = true;
    loop {
        let renewed = shared.store.renew_lease(&shared.id, cluster.lease).await;
        let standing = if renewed.is_ok() { Standing::In } else { Standing::Out };
        if shared.standing.send_replace(standing) != standing || is_first {
            match renewed {
                Ok(()) => tracing::info!(node = %shared.id, "this node holds a lease"),
                Err(error) => tracing::warn!(%error, "the lease was not renewed; nothing starts here until it is"),
            }
        }
        is_first = false;
        sleep(cluster.renew_every()).await;
    }
}

async fn keep_tidy(shared: Arc<Shared>, redis: Redis) {
    loop {
        sleep(TIDY_REDIS_EVERY).await;
        if let Ok(members) = shared.store.members().await {
            redis.keep_consumers(&Vec::from_iter(members.into_iter().map(|member| member.id))).await;
        }
    }
}

async fn keep_forgetting(shared: Arc<Shared>, age: TimeDelta) {
    loop {
        let forgotten = shared.store.forget(Utc::now() - age).await;
        match &forgotten {
            Ok(0) => {}
            Ok(investigations) => tracing::info!(investigations, "what is past its retention was deleted"),
            Err(error) => tracing::warn!(%error, "what is past its retention was not deleted"),
        }
        sleep(if forgotten.is_ok() { FORGET_EVERY } else { FORGET_AGAIN_AFTER_FAILURE }).await;
    }
}
