//! Findings from spans: where time is spent, who waits on whom, and where errors begin.

mod operation;
pub mod paths;
mod shift;
mod tree;

use std::{
    cmp::Reverse,
    collections::{BTreeMap, BTreeSet, HashMap},
};

use sentinel_domain::{
    Figure, ServiceName,
    finding::{CallGraph, ErrorOrigin, SlowOperation, TracesSteady, WaitsOnCallee},
    observation::{Dependency, Reading, Span},
    tool::{inputs::Focus, outputs::TraceScan},
};
use tree::Tree;
use operation::Operation;
pub(crate) use operation::operation_text;

use crate::{
    coverage::{self, Periods, Split},
    stats::{median, quantile},
};

const MOST_SLOW: usize = 10;
const MOST_WAITS: usize = 15;
const MOST_ERRORS: usize = 8;
const MOST_STEADY: usize = 12;
const MOST_DEPENDENCIES: usize = 500;

/// The fewest spans that give a median.
const FEWEST_SPANS: usize = 3;
/// Slower means this many times as long, and at least this much longer.
const SLOWER_BY: f64 = 2.0;
const LEAST_ADDED_SECONDS: f64 = 0.01;
/// The least self-time that is slow for an operation with no past.
const SLOW_SECONDS: f64 = 0.25;
/// A new statement is also held to the service's earlier ones, if it is at least one in so many of its spans. A rarer
/// one may only have been missed by the sample.
const COMMON: u64 = 20;

#[derive(Default)]
struct Work {
    self_seconds: Split<Vec<f64>>,
    spans: Split<u64>,
    /// Failed spans with no failed child.
    origins: Split<u64>,
}

#[derive(Default)]
struct Calls {
    wait: Split<Vec<f64>>,
    transit: Split<Vec<f64>>,
}

/// Gives at most 10 slow operations, 15 waits, 8 error origins, 12 steady services and 500 dependencies.
pub fn scan(reading: &Reading<Span>, focus: &Focus) -> TraceScan {
    let is_wanted = |service: &ServiceName| focus.service.as_ref().is_none_or(|it| it == service);
    let periods = Periods::new(focus, reading.newest, reading.iter().map(|span| span.start));
    let tree = Tree::new(reading);

    let mut names: HashMap<&str, Operation> = HashMap::new();
    let mut work: BTreeMap<(&ServiceName, Operation), Work> = BTreeMap::new();
    let mut calls: BTreeMap<(&ServiceName, &ServiceName, Operation), Calls> = BTreeMap::new();
    let mut dependencies = BTreeSet::new();
    for node in tree.nodes() {
        let Span { service, operation, start, .. } = node.span;
        let caller = node.parent().filter(|parent| parent.span.service != *service);
        let edge = caller.map(|caller| (&caller.span.service, service));
        dependencies.extend(edge.filter(|(caller, callee)| is_wanted(caller) || is_wanted(callee)));
        let Some(period) = periods.of(*start) else { continue };
        let operation = names.entry(operation).or_insert_with(|| Operation::of(operation));

        if let Some(caller) = caller.filter(|caller| is_wanted(&caller.span.service)) {
            let calls = calls.entry((&caller.span.service, service, operation.clone())).or_default();
            let transit = if caller.is_client() { caller.self_seconds() } else { 0.0 };
            calls.wait.side(period).push(node.seconds() + transit);
            calls.transit.side(period).push(transit);
        }
        if is_wanted(service) {
            let work = work.entry((service, operation.clone())).or_default();
            *work.spans.side(period) += 1;
            // A call that fails while its callee succeeds was given up on: the callee was slow, not the caller broken.
            let is_origin = node.failed() && !node.is_client() && !node.children().any(|child| child.failed());
            *work.origins.side(period) += u64::from(is_origin);
            if !node.is_client() {
                work.self_seconds.side(period).push(node.self_seconds());
            }
        }
    }

    let lag = coverage::lag(reading.newest, focus.alert_at, 0.0);
    let mut scan = own_work(&work, lag.is_none() && !coverage::has_failed_part(reading));
    scan.waits = waits(&calls);
    let dependencies: Vec<Dependency> = dependencies
        .into_iter()
        .take(MOST_DEPENDENCIES)
        .map(|(caller, callee)| Dependency { caller: caller.clone(), callee: callee.clone() })
        .collect();
    scan.graph = (!dependencies.is_empty()).then(|| CallGraph { service: focus.service.clone(), dependencies });
    let is_empty = work.values().all(|work| work.spans.during == 0);
    scan.shortfalls.extend(lag.or_else(|| is_empty.then(|| coverage::empty("spans from after the onset"))));
    scan
}

fn own_work(work: &BTreeMap<(&ServiceName, Operation), Work>, is_current: bool) -> TraceScan {
    let mut totals: BTreeMap<&ServiceName, Split<u64>> = BTreeMap::new();
    for ((service, _), work) in work {
        let total = totals.entry(service).or_default();
        total.before += work.spans.before;
        total.during += work.spans.during;
    }
    let is_comparable = |spans: &Split<u64>| spans.before.min(spans.during) >= FEWEST_SPANS as u64;

    let mut earlier: BTreeMap<&ServiceName, Vec<f64>> = BTreeMap::new();
    for ((service, _), work) in work.iter().filter(|((_, operation), _)| matches!(operation, Operation::Statement(_))) {
        earlier.entry(service).or_default().extend(&work.self_seconds.before);
    }
    let statements: BTreeMap<_, _> =
        earlier.into_iter().filter_map(|(it, times)| Some((it, Usual::of(&times)?))).collect();

    let mut scan = TraceScan::default();
    for ((service, operation), work) in work {
        let is_new = work.spans.before == 0 && totals.get(service).is_some_and(is_comparable);
        let times = match slowdown(&work.self_seconds) {
            Some((usual, during)) => Some((Some(usual), during)),
            None if is_new => {
                let is_common = totals.get(service).is_some_and(|all| work.spans.during * COMMON >= all.during);
                let earlier = statements.get(service).filter(|_| is_common && operation.statement().is_some());
                let is_slow =
                    |during: &f64| *during >= SLOW_SECONDS || earlier.is_some_and(|it| it.is_passed_by(*during));
                typical(&work.self_seconds.during).filter(is_slow).map(|during| (None, during))
            }
            None => None,
        };
        scan.slow.extend(times.map(|(usual, during)| SlowOperation {
            service: (*service).clone(),
            operation: operation.text(),
            statement: operation.statement(),
            usual_seconds: usual.map(Figure::new),
            during_seconds: during.into(),
            spans: work.spans.during,
        }));
        if work.fails_more() {
            let (failed, spans) = (work.origins.during, work.spans.during);
            scan.errors.push(ErrorOrigin { service: (*service).clone(), operation: operation.text(), failed, spans });
        }
    }

    let troubled: BTreeSet<_> =
        scan.slow.iter().map(|it| &it.service).chain(scan.errors.iter().map(|it| &it.service)).collect();
    let steady =
        totals.iter().filter(|(service, spans)| is_current && is_comparable(spans) && !troubled.contains(*service));
    scan.steady =
        steady.map(|(service, spans)| TracesSteady { service: (*service).clone(), spans: spans.during }).collect();
    scan.steady.sort_by_key(|it| Reverse(it.spans));
    scan.steady.truncate(MOST_STEADY);
    scan.slow
        .sort_by_key(|it| Reverse(Figure::new(it.during_seconds.get() - it.usual_seconds.map_or(0.0, Figure::get))));
    scan.slow.truncate(MOST_SLOW);
    scan.errors.sort_by_key(|it| Reverse(it.failed));
    scan.errors.truncate(MOST_ERRORS);
    scan
}

impl Work {
    fn fails_more(&self) -> bool {
        let share = |failed: u64, spans: u64| failed as f64 / spans.max(1) as f64;
        let (usual, during) =
            (share(self.origins.before, self.spans.before), share(self.origins.during, self.spans.during));
        self.origins.during >= FEWEST_SPANS as u64 && during >= 0.02 && during >= 3.0 * usual
    }
}

/// Calls are compared operation by operation, so that a change in their mix is no slowdown. Each pair of services
/// keeps its worst.
fn waits(calls: &BTreeMap<(&ServiceName, &ServiceName, Operation), Calls>) -> Vec<WaitsOnCallee> {
    let added = |it: &WaitsOnCallee| Reverse(Figure::new(it.during_seconds.get() - it.usual_seconds.get()));
    let mut waits: Vec<WaitsOnCallee> = calls
        .iter()
        .filter_map(|((caller, callee, _), calls)| {
            let (usual, during) = slowdown(&calls.wait)?;
            let added_transit = typical(&calls.transit.during)? - typical(&calls.transit.before)?;
            Some(WaitsOnCallee {
                service: (*caller).clone(),
                callee: (*callee).clone(),
                usual_seconds: usual.into(),
                during_seconds: during.into(),
                in_transit: added_transit > (during - usual) / 2.0,
            })
        })
        .collect();
    waits.sort_by_key(|it| (it.service.clone(), it.callee.clone(), added(it)));
    waits.dedup_by_key(|it| (it.service.clone(), it.callee.clone()));
    waits.sort_by_key(added);
    waits.truncate(MOST_WAITS);
    waits
}

fn typical(times: &[f64]) -> Option<f64> {
    median(times.iter().copied()).filter(|_| times.len() >= FEWEST_SPANS)
}

struct Usual {
    median: f64,
    /// All but a few times are below it.
    high: f64,
}

impl Usual {
    fn of(times: &[f64]) -> Option<Self> {
        Some(Self { median: typical(times)?, high: quantile(times.iter().copied(), 0.9)? })
    }

    fn is_passed_by(&self, during: f64) -> bool {
        during > self.high && during >= self.median * SLOWER_BY && during - self.median >= LEAST_ADDED_SECONDS
    }
}

/// The medians before and during, if the second is slower.
fn slowdown(times: &Split<Vec<f64>>) -> Option<(f64, f64)> {
    let (usual, during) = (Usual::of(&times.before)?, typical(&times.during)?);
    usual.is_passed_by(during).then_some((usual.median, during))
}
