//! Latency that is measured at both ends of a call. What the caller sees and the callee does not is lost between them.

use std::{cmp::Reverse, collections::BTreeMap};

use sentinel_domain::{
    Figure, Metric, ServiceName,
    finding::WaitsOnCallee,
    metric::{Meaning, Peer},
};

use super::{
    scale::Scale,
    step,
    track::{self, Grouped, Stretch},
};

const MOST_WAITS: usize = 15;
/// A wait must grow this many times. The median of one pair's few calls wanders more than a whole service's does.
const SLOWER_BY: f64 = 3.0;
const LEAST_ADDED_SECONDS: f64 = 0.05;

/// The calls that have slowed, of those whose callee is measured too.
pub fn waits(groups: &Grouped<'_>, anchor: f64) -> Vec<WaitsOnCallee> {
    let services: BTreeMap<String, &ServiceName> = groups.keys().map(|(it, _)| (it.to_lowercase(), *it)).collect();
    let wait = |caller: &ServiceName, metric: &Metric, group| {
        let Peer::Callee(callee) = metric.peer()? else { return None };
        let callee = *services.get(&callee.to_lowercase()).filter(|it| **it != caller)?;
        let slowed = step::find(&track::whole(group), Scale::of(metric), anchor)?;
        let added = slowed.during - slowed.usual;
        if slowed.during < SLOWER_BY * slowed.usual || added < LEAST_ADDED_SECONDS {
            return None;
        }
        let inside = added_inside(groups, caller, callee, Stretch { start: slowed.onset, end: slowed.ended })?;
        Some(WaitsOnCallee {
            part: None,
            service: caller.clone(),
            callee: callee.clone(),
            usual_seconds: slowed.usual.into(),
            during_seconds: slowed.during.into(),
            in_transit: inside < added / 4.0,
        })
    };
    let mut waits: Vec<_> = groups.iter().filter_map(|((caller, metric), group)| wait(caller, metric, group)).collect();
    let added = |it: &WaitsOnCallee| Reverse(Figure::new(crate::facts::added_wait(it)));
    waits.sort_by_key(|it| (it.service.clone(), it.callee.clone(), added(it)));
    waits.dedup_by_key(|it| (it.service.clone(), it.callee.clone()));
    waits.sort_by_key(added);
    waits.truncate(MOST_WAITS);
    waits
}

/// How much longer the callee takes by its own clock, for this caller. Failing that it is the most by which any of its
/// latencies rose, if its tail is measured: a mean hides one caller among many.
fn added_inside(groups: &Grouped<'_>, caller: &ServiceName, callee: &ServiceName, stretch: Stretch) -> Option<f64> {
    let has_tail = track::of_service(groups, callee).any(|(metric, _)| metric.as_str() == "latency_p99");
    let rise = |is_wanted: &dyn Fn(Option<Peer<'_>>) -> bool| {
        let latencies = track::of_service(groups, callee).filter(|(metric, _)| metric.meaning() == Meaning::Latency);
        let wanted = latencies.filter(|(metric, _)| is_wanted(metric.peer()));
        wanted.filter_map(|(_, group)| stretch.rise(&track::whole(group))).max_by(f64::total_cmp)
    };
    rise(&|peer| matches!(peer, Some(Peer::Caller(name)) if name.eq_ignore_ascii_case(caller)))
        .or_else(|| rise(&|peer| has_tail && peer.is_none()))
}
