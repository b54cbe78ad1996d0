//! A close look at one service. Triage's scans cover all services, so they keep only what stands out most.

use chrono::TimeDelta;
use sentinel_domain::{
    Window,
    finding::CallGraph,
    tool::inputs::{
        CheckPodHealth, CompareVersions, FetchApmData, FetchServiceLogs, GetDistributedTraces, GetErrorRateTimeseries,
        GetMemoryCpuUsage, GetNetworkLatency,
    },
};

use super::Inquiry;
use crate::turn::{State, Turn};

/// How much of the old version's life a new one is compared with.
const OLD_VERSION_BASELINE: TimeDelta = TimeDelta::hours(1);

/// Whether every scan has been answered.
pub(super) fn scan_service<S: State>(turn: &mut Turn<'_, S>, inquiry: &Inquiry<'_>) -> bool {
    let (service, focus) = (inquiry.service, || inquiry.focus());
    let why = |question: &str| format!("{service} is affected: {question}");
    let mut done = inquiry.ask(turn, FetchApmData { focus: focus() }, why("is it slower, or busier?"))
        & inquiry.ask(turn, GetErrorRateTimeseries { focus: focus() }, why("is it failing?"))
        & inquiry.ask(turn, GetMemoryCpuUsage { focus: focus() }, why("is it short of CPU or memory?"))
        & inquiry.ask(turn, FetchServiceLogs { focus: focus() }, why("does it log anything new?"))
        & inquiry.ask(turn, GetDistributedTraces { focus: focus() }, why("where does its time go?"))
        & inquiry.ask(turn, CheckPodHealth { focus: focus() }, why("are its pods healthy?"));

    let calls_others =
        turn.findings().all::<CallGraph>().flat_map(|graph| &graph.dependencies).any(|call| call.caller == *service);
    if calls_others {
        done &= inquiry.ask(turn, GetNetworkLatency { focus: focus() }, why("does it wait on those that it calls?"));
    }

    for deploy in inquiry.deploys(turn.findings()) {
        let Some(version) = &deploy.version else { continue };
        let reason = format!("a recent deploy alone is no link: see whether {service} {version} fares worse");
        let later = inquiry.all_deploys(turn.findings()).map(|other| other.time).filter(|time| *time > deploy.time);
        let replaced_at = later.min();
        let window = Window::new(inquiry.window.start.min(deploy.time - OLD_VERSION_BASELINE), inquiry.window.end);
        done &= inquiry.ask(turn, CompareVersions { deploy, replaced_at, window }, reason);
    }
    done
}
