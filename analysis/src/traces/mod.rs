//! Findings from spans: where time is spent, who waits on whom, and where errors begin.

mod operation;
pub mod paths;
mod shift;
mod times;
mod tree;

use std::{
    cmp::Reverse,
    collections::{BTreeMap, BTreeSet, HashMap},
};

use operation::Operation;
pub(crate) use operation::operation_text;
use sentinel_domain::{
    Figure, ServiceName,
    finding::{CallGraph, ErrorOrigin, SlowOperation, TracesSteady, WaitsOnCallee},
    observation::{Dependency, LogLine, Reading, Span},
    tool::{inputs::Focus, outputs::TraceScan},
};
use times::{FEWEST_SPANS, Timed, Times, Usual, typical};
use tree::Tree;

use crate::{
    coverage::{self, Period, Periods, Split},
    facts::{added_self_time, added_wait},
    stats::seconds,
};

const MOST_SLOW: usize = 10;
const MOST_WAITS: usize = 15;
const MOST_ERRORS: usize = 8;
const MOST_STEADY: usize = 12;
const MOST_DEPENDENCIES: usize = 500;

/// The least self-time that is slow for an operation with no past.
const SLOW_SECONDS: f64 = 0.25;
/// A new statement is also held to the service's earlier ones, if it is at least one in so many of its spans. A rarer
/// one may only have been missed by the sample.
const COMMON: u64 = 20;

#[derive(Default)]
struct Work<'a> {
    own: Times<'a>,
    spans: Split<u64>,
    /// Failed spans with no failed child.
    origins: Split<u64>,
}

/// Gives at most 10 slow operations, 15 waits, 8 error origins, 12 steady services and 500 dependencies.
pub fn scan(reading: &Reading<Span>, focus: &Focus) -> TraceScan {
    scan_tree(&Tree::new(reading), reading, focus)
}

/// [`scan`], with the departures of [`paths::scan`].
pub fn scan_with_paths(spans: &Reading<Span>, lines: &Reading<LogLine>, focus: &Focus) -> TraceScan {
    let tree = Tree::new(spans);
    TraceScan { departures: paths::scan_tree(&tree, spans, lines, focus), ..scan_tree(&tree, spans, focus) }
}

fn scan_tree(tree: &Tree<'_>, reading: &Reading<Span>, focus: &Focus) -> TraceScan {
    let is_wanted = |service: &ServiceName| focus.service.as_ref().is_none_or(|it| it == service);
    let periods = Periods::new(focus, reading.newest, reading.iter().map(|span| span.start));

    let mut names: HashMap<&str, Operation> = HashMap::new();
    let mut work: BTreeMap<(&ServiceName, Operation), Work<'_>> = BTreeMap::new();
    // Under no operation, all the calls from one service to another.
    let mut calls: BTreeMap<(&ServiceName, &ServiceName, Option<Operation>), Times<'_>> = BTreeMap::new();
    let mut traces: HashMap<&str, usize> = HashMap::new();
    let mut dependencies = BTreeSet::new();
    let usual_callees = usual_callees(tree, &periods);
    for node in tree.nodes() {
        let Span { service, operation, start, instance, trace_id, .. } = node.span;
        let caller = node.parent().filter(|parent| parent.span.service != *service);
        let edge = caller.map(|caller| (&caller.span.service, service));
        dependencies.extend(edge.filter(|(caller, callee)| is_wanted(caller) || is_wanted(callee)));
        let (period, next) = (periods.of(*start), traces.len());
        let trace = *traces.entry(trace_id).or_insert(next);
        let timed =
            Timed { start: seconds(*start), trace, period, instance: instance.as_ref(), seconds: 0.0, transit: 0.0 };
        let mut name = |name| names.entry(name).or_insert_with(|| Operation::of(name)).clone();

        if let Some(caller) = caller.filter(|caller| is_wanted(&caller.span.service)) {
            let transit = if caller.is_client() { caller.self_seconds() } else { 0.0 };
            for operation in [Some(name(operation)), None] {
                let times = calls.entry((&caller.span.service, service, operation)).or_default();
                times.0.push(Timed { seconds: node.seconds() + transit, transit, ..timed });
            }
        }
        if !is_wanted(service) {
            continue;
        }
        // A call whose callee left no span, because it hung or its span was lost, is a wait all the same.
        let unanswered = usual_callees.get(&(service, &**operation)).filter(|_| node.children().next().is_none());
        if let Some(callee) = unanswered {
            let times = calls.entry((service, &callee.service, Some(name(&callee.operation)))).or_default();
            times.0.push(Timed { seconds: node.seconds(), instance: None, ..timed });
        }
        let work = work.entry((service, name(operation))).or_default();
        if !node.is_client() && unanswered.is_none() {
            work.own.0.push(Timed { seconds: node.self_seconds(), ..timed });
        }
        if let Some(period) = period {
            *work.spans.side(period) += 1;
            // A call that fails while its callee succeeds was given up on: the callee was slow, not the caller broken.
            let is_origin = node.failed() && !node.is_client() && !node.children().any(|child| child.failed());
            *work.origins.side(period) += u64::from(is_origin);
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

fn own_work(work: &BTreeMap<(&ServiceName, Operation), Work<'_>>, is_current: bool) -> TraceScan {
    let mut totals: BTreeMap<&ServiceName, Split<u64>> = BTreeMap::new();
    for ((service, _), work) in work {
        let total = totals.entry(service).or_default();
        total.before += work.spans.before;
        total.during += work.spans.during;
    }
    let is_comparable = |spans: &Split<u64>| spans.before.min(spans.during) >= FEWEST_SPANS as u64;

    let mut earlier: BTreeMap<&ServiceName, Vec<f64>> = BTreeMap::new();
    for ((service, _), work) in work.iter().filter(|((_, operation), _)| matches!(operation, Operation::Statement(_))) {
        earlier.entry(service).or_default().extend(work.own.seconds(Period::Before));
    }
    let statements: BTreeMap<_, _> =
        earlier.into_iter().filter_map(|(it, times)| Some((it, Usual::of(&times)?))).collect();

    let mut scan = TraceScan::default();
    for ((service, operation), work) in work {
        let is_new = work.spans.before == 0 && totals.get(service).is_some_and(is_comparable);
        let times = match work.own.slowdown() {
            Some(it) => Some((Some(it.usual), it.during, it.part)),
            None if is_new => {
                let is_common = totals.get(service).is_some_and(|all| work.spans.during * COMMON >= all.during);
                let earlier = statements.get(service).filter(|_| is_common && operation.statement().is_some());
                let is_slow =
                    |during: &f64| *during >= SLOW_SECONDS || earlier.is_some_and(|it| it.is_passed_by(*during));
                typical(&work.own.seconds(Period::During)).filter(is_slow).map(|during| (None, during, None))
            }
            None => None,
        };
        scan.slow.extend(times.map(|(usual, during, part)| SlowOperation {
            service: (*service).clone(),
            operation: operation.text(),
            statement: operation.statement(),
            usual_seconds: usual.map(Figure::new),
            during_seconds: during.into(),
            spans: work.spans.during,
            part,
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
    scan.slow.sort_by_key(|it| Reverse(Figure::new(added_self_time(it))));
    scan.slow.truncate(MOST_SLOW);
    scan.errors.sort_by_key(|it| Reverse(it.failed));
    scan.errors.truncate(MOST_ERRORS);
    scan
}

impl Work<'_> {
    fn fails_more(&self) -> bool {
        let share = |failed: u64, spans: u64| failed as f64 / spans.max(1) as f64;
        let (usual, during) =
            (share(self.origins.before, self.spans.before), share(self.origins.during, self.spans.during));
        self.origins.during >= FEWEST_SPANS as u64 && during >= 0.02 && during >= 3.0 * usual
    }
}

/// Calls are compared operation by operation, so that a change in their mix is no slowdown. Each pair of services
/// keeps its worst.
fn waits(calls: &BTreeMap<(&ServiceName, &ServiceName, Option<Operation>), Times<'_>>) -> Vec<WaitsOnCallee> {
    let added = |it: &WaitsOnCallee| Reverse(Figure::new(added_wait(it)));
    let mut waits: Vec<(bool, WaitsOnCallee)> = calls
        .iter()
        .filter_map(|((caller, callee, operation), times)| {
            let slowdown = if operation.is_some() { times.slowdown() } else { times.stalled() }?;
            let wait = WaitsOnCallee {
                service: (*caller).clone(),
                callee: (*callee).clone(),
                usual_seconds: slowdown.usual.into(),
                during_seconds: slowdown.during.into(),
                in_transit: slowdown.in_transit,
                part: slowdown.part,
            };
            Some((operation.is_none(), wait))
        })
        .collect();
    waits.sort_by_key(|(is_pooled, it)| (it.service.clone(), it.callee.clone(), *is_pooled, added(it)));
    waits.dedup_by_key(|(_, it)| (it.service.clone(), it.callee.clone()));
    waits.sort_by_key(|(_, it)| added(it));
    waits.into_iter().map(|(_, wait)| wait).take(MOST_WAITS).collect()
}

/// The callee of each span that, before the fault, was nearly always the caller's side of a call to that one service.
fn usual_callees<'a>(tree: &Tree<'a>, periods: &Periods) -> HashMap<(&'a ServiceName, &'a str), &'a Span> {
    /// How often each service was called, and one of its spans.
    type Callees<'a> = BTreeMap<&'a ServiceName, (usize, &'a Span)>;
    let mut seen: HashMap<_, (usize, Callees)> = HashMap::new();
    for node in tree.nodes().filter(|node| periods.of(node.span.start) == Some(Period::Before)) {
        let (all, callees) = seen.entry((&node.span.service, &*node.span.operation)).or_default();
        *all += 1;
        for callee in node.children().take(usize::from(node.is_client())) {
            callees.entry(&callee.span.service).or_insert((0, callee.span)).0 += 1;
        }
    }
    let usual = seen.into_iter().filter_map(|(name, (all, callees))| {
        Some((name, callees.into_values().find(|(calls, _)| 10 * calls >= 9 * all)?.1))
    });
    usual.collect()
}
