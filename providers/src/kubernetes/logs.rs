//! Container logs, from the present run and the one before it.

use std::{cmp::Reverse, collections::HashMap};

use chrono::SecondsFormat;
use futures_util::future::join_all;
use sentinel_domain::{
    Name, ServiceName, Time, Window,
    observation::{KubeObject, LogLine, Reading},
};
use serde_json::Value;

use super::{
    Cluster, Directory,
    api::Response,
    join, objects,
    path::{DAEMON_SET, DEPLOYMENT, POD, STATEFUL_SET, with_query},
};
use crate::source::{Answer, Freshness, Question};

/// The most logs that are read for one question in one cluster, and the most of each.
const MAX_LOGS: usize = 64;
const MAX_LINES: usize = 2000;
const MAX_BYTES: usize = 1 << 20;
/// Further logs that fail add nothing to what these say.
const MAX_GAPS: usize = 5;

/// One run of one container.
struct Log<'a> {
    service: ServiceName,
    pod: &'a KubeObject,
    container: &'a str,
    previous: bool,
}

pub async fn read(cluster: &Cluster, directory: &Directory, question: &Question) -> Answer<Reading<LogLine>> {
    let service = question.service.as_ref();
    // A workload's labels may put its pods under another name, or in another environment.
    let kinds: &[_] = if directory.has_catalogue() { &[POD, DEPLOYMENT, STATEFUL_SET, DAEMON_SET] } else { &[POD] };
    let objects = objects::of_kinds(cluster, kinds, directory.namespace_of(service)).await?;
    let pods: Vec<_> = objects.iter().filter(|object| object.kind() == POD.name).collect();
    let mut logs = by_priority(directory.of(&cluster.name, &objects).select(&pods, service));
    let is_cut = logs.len() > MAX_LOGS;
    logs.truncate(MAX_LOGS);

    let mut reads = Vec::new();
    for log in &logs {
        let what = format!("the log of {} in pod {} could not be read", log.container, log.pod.name());
        reads.push(async move { (what, log.read(cluster, question.window).await) });
    }
    let mut lines = join(join_all(reads).await)?;
    lines.truncated |= is_cut || objects.truncated || lines.gaps.len() > MAX_GAPS;
    lines.gaps.truncate(MAX_GAPS);
    lines.gaps.extend(objects.gaps.iter().cloned());
    Ok(lines)
}

/// Every service's most troubled pod comes before any service's second.
fn by_priority(mut pods: Vec<(ServiceName, &KubeObject)>) -> Vec<Log<'_>> {
    let has_restarted = |status: &Value| status["restartCount"].as_u64() > Some(0);
    pods.sort_by_cached_key(|(_, pod)| {
        let statuses = pod.list("/status/containerStatuses");
        let is_unready = statuses.iter().any(|status| status["ready"] == false);
        let has_finished = pod.text("/status/phase") == Some("Succeeded");
        (has_finished, Reverse((is_unready, statuses.iter().any(has_restarted))))
    });
    let mut seen: HashMap<ServiceName, usize> = HashMap::new();
    let mut logs = Vec::new();
    for (service, pod) in pods {
        let turn = *seen.entry(service.clone()).and_modify(|turn| *turn += 1).or_default();
        let unfinished = pod.list("/status/initContainerStatuses").iter();
        let unfinished = unfinished.filter(|status| status["state"]["terminated"]["exitCode"] != 0);
        for status in pod.list("/status/containerStatuses").iter().chain(unfinished) {
            let Some(container) = status["name"].as_str() else { continue };
            // While a container waits to restart, both requests would give its last run.
            let runs = [(false, status["state"]["waiting"].is_null()), (true, has_restarted(status))];
            for (previous, _) in runs.into_iter().filter(|(_, exists)| *exists) {
                logs.push((turn, Log { service: service.clone(), pod, container, previous }));
            }
        }
    }
    logs.sort_by_key(|(turn, _)| *turn);
    logs.into_iter().map(|(_, log)| log).collect()
}

impl Log<'_> {
    async fn read(&self, cluster: &Cluster, window: Window) -> Answer<Reading<LogLine>> {
        let path = format!("{}/log", POD.object(self.pod.namespace().unwrap_or_default(), self.pod.name())?);
        let since = window.start.to_rfc3339_opts(SecondsFormat::Secs, true);
        let (lines, bytes) = (MAX_LINES.to_string(), MAX_BYTES.to_string());
        let query = [
            ("container", self.container),
            ("previous", if self.previous { "true" } else { "false" }),
            ("timestamps", "true"),
            ("sinceTime", &since),
            ("tailLines", &lines),
            ("limitBytes", &bytes),
        ];
        let text = cluster.get(with_query(&path, query), Freshness::Shared, |response| text(&response)).await??;

        let instance = Name::new(self.pod.name());
        // Only a log's tail is read, so a full one leaves out the start of the window.
        let unread_since = (text.lines().count() >= MAX_LINES).then_some(window.start);
        let lines = text.lines().take(MAX_LINES).filter_map(|line| {
            let (stamp, rest) = line.split_once(' ').unwrap_or((line, ""));
            let (time, message) = stamp.parse::<Time>().map_or((None, line), |time| (Some(time), rest));
            (time.is_none_or(|time| window.contains(time)) && !message.trim().is_empty()).then(|| LogLine {
                service: self.service.clone(),
                instance: Some(instance.clone()),
                time,
                message: message.to_owned(),
                trace_id: None,
                span_id: None,
                previous: self.previous,
                unread_since,
            })
        });
        Ok(Reading { truncated: text.len() >= MAX_BYTES || unread_since.is_some(), ..lines.collect() })
    }
}

/// The inner failure is one node's. The gate does not see it, so that a dead node cannot open its cluster's breaker.
fn text(response: &Response) -> Answer<Answer<String>> {
    match response.status.as_u16() {
        200 => Ok(Ok(String::from_utf8_lossy(response.body.get(..MAX_BYTES).unwrap_or(&response.body)).into_owned())),
        // The pod has no node yet, the container has no such run, or the pod has gone since it was listed.
        204 | 400 | 404 => Ok(Ok(String::new())),
        500 => Ok(Err(response.failure())),
        _ => Err(response.failure()),
    }
}
