//! Containers that do not start, or do not stay up.

use sentinel_domain::{Time, conclusion::CauseKind, figure::count, finding::Proof, observation::KubeObject};
use serde_json::Value;

use super::{
    Fault, RECENT_SECONDS, STARTING_SECONDS,
    cluster::Cluster,
    fields::{is_ready, items, message, text, time},
    ports, probes, starting,
};
use crate::stats::elapsed;

/// A ready container that has run for this long, and for twice as long as its last run, has got past its start.
const SETTLED_SECONDS: f64 = 60.0;
/// A run shorter than this did no work.
const AT_ONCE_SECONDS: f64 = 3.0;

#[derive(Clone, Copy)]
pub struct Container<'a> {
    pub pod: &'a KubeObject,
    pub spec: &'a Value,
    pub status: &'a Value,
    /// Whether it must finish before the others start. A sidecar among the init containers need not.
    pub is_init: bool,
    /// Its restarts, if the last was recent or it is still down.
    pub restarts: u64,
    /// For how long it has been running at the least, if it is running and that is known.
    pub uptime: Option<f64>,
}

impl<'a> Container<'a> {
    pub fn name(&self) -> String {
        let init = if self.is_init { "init " } else { "" };
        format!("{init}container {} of pod {}", self.own_name(), self.pod.name())
    }

    pub fn own_name(&self) -> &'a str {
        text(&self.status["name"])
    }

    /// Where a fix goes: `container app of Deployment web`.
    pub fn place(&self, cluster: &Cluster<'a>) -> String {
        format!("container {} of {}", self.own_name(), cluster.workload_text(self.pod))
    }

    pub fn is_ready(&self) -> bool {
        self.status["ready"] == true
    }

    pub fn is_running(&self) -> bool {
        self.status["state"]["running"].is_object()
    }

    /// How its latest finished run ended, or null.
    pub fn ending(&self) -> &'a Value {
        self.status["state"].get("terminated").unwrap_or(&self.status["lastState"]["terminated"])
    }

    /// The seconds that its latest finished run lasted.
    pub fn last_run(&self) -> Option<f64> {
        Some(elapsed(time(&self.ending()["startedAt"])?, time(&self.ending()["finishedAt"])?))
    }

    /// Whether its restarts are behind it.
    pub fn has_settled(&self) -> bool {
        let needed = self.last_run().map(|run| (2.0 * run).max(SETTLED_SECONDS));
        self.is_ready() && self.uptime.zip(needed).is_some_and(|(uptime, needed)| uptime > needed)
    }

    /// The messages of its pod's events, newest first, but for those that are marked as another container's.
    pub fn messages(&self, cluster: &Cluster<'a>, reasons: &[&str]) -> Vec<&'a str> {
        let own = format!("{{{}}}", self.own_name());
        let is_own = |event: &&KubeObject| {
            let path = event.text("/involvedObject/fieldPath").or(event.text("/regarding/fieldPath"));
            path.is_none_or(|path| path.is_empty() || path.ends_with(&own))
        };
        cluster.events(self.pod, reasons).into_iter().filter(is_own).map(message).collect()
    }
}

/// The containers that run side by side.
pub fn serving(spec: &Value) -> impl Iterator<Item = &Value> {
    let sidecars = items(&spec["initContainers"]).iter().filter(|it| it["restartPolicy"] == "Always");
    items(&spec["containers"]).iter().chain(sidecars)
}

/// The ports that a pod's containers declare, those of its sidecars included.
pub fn declared(pod: &KubeObject) -> impl Iterator<Item = &Value> {
    serving(pod.at("/spec")).flat_map(|it| items(&it["ports"]))
}

pub fn all(spec: &Value) -> impl Iterator<Item = &Value> {
    items(&spec["initContainers"]).iter().chain(items(&spec["containers"]))
}

/// The best proved fault among a pod's containers, and a named one before one that is not.
pub fn fault<'a>(cluster: &Cluster<'a>, pod: &'a KubeObject, alert_at: Time) -> Option<Fault> {
    let now = cluster.read_after(alert_at);
    let inits = pod.list("/status/initContainerStatuses").iter().map(|status| (status, true));
    let statuses = inits.chain(pod.list("/status/containerStatuses").iter().map(|status| (status, false)));
    let faults = statuses.filter_map(|(status, is_among_inits)| {
        let spec = all(pod.at("/spec")).find(|spec| spec["name"] == status["name"]).unwrap_or(&Value::Null);
        let is_init = is_among_inits && spec["restartPolicy"] != "Always";
        let (state, ended) = (&status["state"], time(&status["lastState"]["terminated"]["finishedAt"]));
        let is_recent = match ended {
            Some(ended) if state["running"].is_object() => elapsed(ended, alert_at) < RECENT_SECONDS,
            _ => status["ready"] != true,
        };
        let restarts = status["restartCount"].as_u64().filter(|_| is_recent).unwrap_or(0);
        let is_done = is_init && state["terminated"]["exitCode"] == 0;
        if is_done || (restarts == 0 && (is_ready(pod) || status["ready"] == true)) {
            return None;
        }
        let uptime = time(&state["running"]["startedAt"]).map(|started| elapsed(started, now));
        let container = Container { pod, spec, status, is_init, restarts, uptime };
        let fault = out_of_memory(cluster, &container)
            .or_else(|| starting::fault(cluster, &container))
            .or_else(|| ports::clash(cluster, &container))
            .or_else(|| probes::fault(cluster, &container))
            .or_else(|| initialising(&container))
            .or_else(|| exits(cluster, &container))?;
        Some(fault.since(ended.filter(|_| restarts == 1)))
    });
    faults.max_by_key(|fault| (fault.proof, !super::is_generic(fault.kind)))
}

fn out_of_memory<'a>(cluster: &Cluster<'a>, container: &Container<'a>) -> Option<Fault> {
    let Container { pod, spec, restarts, .. } = *container;
    let was_killed = container.ending()["reason"] == "OOMKilled" && (restarts > 0 || !container.is_running());
    // A limit of a few megabytes kills the runtime's own process, and the container never runs.
    let could_not_start = || {
        let mut failures = container.messages(cluster, &["Failed", "FailedCreatePodSandBox"]).into_iter();
        !container.is_running() && failures.any(|message| message.contains("OOM-killed"))
    };
    if !was_killed && !could_not_start() {
        return None;
    }
    let limit = spec["resources"]["limits"]["memory"].as_str();
    let at_limit = limit.map(|limit| format!(" at its limit of {limit}")).unwrap_or_default();
    let detail = format!("{} was killed for lack of memory{at_limit}", container.name());
    let proof = if is_ready(pod) && restarts < 2 { Proof::Indicated } else { Proof::Shown };
    let place = container.place(cluster);
    Some(Fault::new(proof, CauseKind::OomKilled, detail).mended_by(match limit {
        Some(limit) => format!("Raise resources.limits.memory of {place} above {limit}."),
        None => format!("Set resources.requests.memory of {place} to what it uses: with no limit, its node ran out."),
    }))
}

fn initialising(container: &Container<'_>) -> Option<Fault> {
    if !container.is_init {
        return None;
    }
    let code = container.ending()["exitCode"].as_i64().filter(|code| *code != 0);
    if let Some(code) = code.filter(|_| container.restarts > 0 || !container.is_running()) {
        let proof = if container.restarts > 0 { Proof::Indicated } else { Proof::Hinted };
        let detail = format!("{} exits with code {code}, so the others do not start", container.name());
        return Some(Fault::new(proof, CauseKind::InitContainerFailure, detail));
    }
    let is_late = container.uptime.is_none_or(|uptime| uptime > STARTING_SECONDS);
    let proof = if is_late { Proof::Indicated } else { Proof::Hinted };
    let detail = format!("{} has not finished, so the others do not start", container.name());
    container.is_running().then(|| Fault::new(proof, CauseKind::InitContainerBlocked, detail))
}

fn exits<'a>(cluster: &Cluster<'a>, container: &Container<'a>) -> Option<Fault> {
    let Container { spec, restarts, .. } = *container;
    if restarts == 0 || container.has_settled() {
        return None;
    }
    let code = container.ending()["exitCode"].as_i64();
    let last = code.map(|code| format!("; it last exited with code {code}")).unwrap_or_default();
    let detail = format!("{} has had {}{last}", container.name(), count(restarts, "restart"));
    let has_command = !items(&spec["command"]).is_empty() || !items(&spec["args"]).is_empty();
    let was_brief = container.last_run().is_some_and(|run| run < AT_ONCE_SECONDS);
    let meaning = match code {
        _ if container.is_ready() => None,
        Some(127) => Some("a shell's code for a command that is not found"),
        Some(126) => Some("a shell's code for a command that cannot be executed"),
        Some(0) if has_command && was_brief && restarts > 1 => Some("at once, so its command starts no server"),
        _ => None,
    };
    if let Some(meaning) = meaning {
        let fault = Fault::new(Proof::Indicated, CauseKind::IncorrectContainerCommand, format!("{detail}, {meaning}"));
        return Some(fault.mended_by(format!("Correct the command and args of {}.", container.place(cluster))));
    }
    // Many a server exits once or twice while what it needs comes up. One that runs again may be past that.
    let is_looping = restarts >= 3 || !container.is_running();
    Some(Fault::new(if is_looping { Proof::Indicated } else { Proof::Hinted }, CauseKind::CrashLoop, detail))
}
