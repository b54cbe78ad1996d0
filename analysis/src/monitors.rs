//! Background Findings from a monitoring system.

use std::{cmp::Reverse, collections::BTreeMap};

use sentinel_domain::{
    Figure, Redacted, ServiceName,
    evidence::{GapReason, Shortfall},
    figure::listed,
    finding::*,
    observation::{AlertRule, EdgeRequests, Objective, Panel, Queue, Reading, RuleState, UptimeCheck},
    tool::{inputs::*, outputs::*},
};

use crate::{coverage, metrics, stats::median};

/// Of rules, checks, objectives, dashboards, their moves, and queues. The worst are kept.
const MOST: usize = 5;
const MOST_NAME_CHARS: usize = 120;
const MOST_QUERY_CHARS: usize = 300;
/// A queue has backed up when it holds this many times its usual depth, and this many messages more.
const BACKLOG_FACTOR: f64 = 3.0;
const BACKLOG_MESSAGES: f64 = 50.0;

fn name(text: &str) -> Redacted {
    Redacted::at_most(MOST_NAME_CHARS, text)
}

/// A gap for the things that exist but have no data, or for there being none at all.
fn unseen<T>(reading: &Reading<T>, what: &str, silent: impl Iterator<Item = Redacted>) -> Vec<Shortfall> {
    let mut silent: Vec<_> = silent.map(|name| format!("“{name}”")).collect();
    silent.sort();
    silent.dedup();
    let detail = match silent.as_slice() {
        _ if reading.items.is_empty() => format!("it has no {what}"),
        [] => return Vec::new(),
        silent => format!("too little data in the window for {what} {}", listed(silent)),
    };
    vec![Shortfall::new(GapReason::Empty, detail)]
}

pub fn rules(reading: &Reading<AlertRule>, service: &ServiceName) -> RuleScan {
    let trouble = |rule: &AlertRule| match rule.state {
        RuleState::Ok => None,
        RuleState::Alerting => Some(RuleTrouble::Alerting),
        RuleState::Warning => Some(RuleTrouble::Warning),
        RuleState::NoData => Some(RuleTrouble::NoData),
        RuleState::Unknown => Some(RuleTrouble::Unknown),
    };
    let mut troubled: Vec<_> = reading.iter().filter_map(|rule| Some((trouble(rule)?, rule))).collect();
    troubled.sort_by_key(|(trouble, rule)| (*trouble, Reverse(rule.changed_at), &rule.name, &rule.query));
    let describe = |(trouble, rule): &(RuleTrouble, &AlertRule)| TroubledRule {
        name: name(&rule.name),
        query: Redacted::at_most(MOST_QUERY_CHARS, &rule.query),
        trouble: *trouble,
        since: rule.changed_at,
        muted: rule.muted,
    };
    let rules = (!reading.items.is_empty()).then(|| AlertRules {
        service: service.clone(),
        rules: reading.items.len() as u64,
        ok: (reading.items.len() - troubled.len()) as u64,
        troubled: troubled.iter().take(MOST).map(describe).collect(),
    });
    RuleScan { rules, shortfalls: unseen(reading, "alert rule", std::iter::empty()) }
}

pub fn uptime(reading: &Reading<UptimeCheck>, input: &CheckUptimeHistory) -> UptimeScan {
    let (mut checks, mut silent) = (Vec::new(), Vec::new());
    for check in reading.iter() {
        let runs: Vec<_> = check.runs.iter().filter(|run| input.window.contains(run.time)).collect();
        if runs.is_empty() {
            silent.push(name(&check.name));
            continue;
        }
        checks.push(UptimeHistory {
            service: input.service.clone(),
            check: name(&check.name),
            runs: runs.len() as u64,
            failed: runs.iter().filter(|run| !run.passed).count() as u64,
            failing_since: runs.iter().rev().take_while(|run| !run.passed).last().map(|run| run.time),
        });
    }
    checks.sort_by_cached_key(|it| (it.failing_since.is_none(), Reverse(it.failed), it.check.clone(), it.runs));
    checks.truncate(MOST);
    UptimeScan { checks, shortfalls: unseen(reading, "uptime check", silent.into_iter()) }
}

pub fn objectives(reading: &Reading<Objective>, service: &ServiceName) -> ObjectiveScan {
    let status = |objective: &Objective| {
        let (target, attained) = (objective.target, objective.attained?);
        Some(ObjectiveStatus {
            service: service.clone(),
            objective: name(&objective.name),
            target: target.into(),
            attained: attained.into(),
            burn_rate: (target < 1.0).then(|| Figure::new((1.0 - attained) / (1.0 - target))),
        })
    };
    let mut objectives: Vec<_> = reading.iter().filter_map(status).collect();
    objectives.sort_by_cached_key(|it| (it.attained >= it.target, Reverse(it.burn_rate), it.objective.clone()));
    objectives.truncate(MOST);
    let silent = reading.iter().filter(|it| it.attained.is_none()).map(|it| name(&it.name));
    ObjectiveScan { objectives, shortfalls: unseen(reading, "service-level objective", silent) }
}

pub fn dashboards(reading: &Reading<Panel>, input: &ReadDashboardSnapshot) -> DashboardScan {
    let mut boards: BTreeMap<&str, Vec<&Panel>> = BTreeMap::new();
    for panel in reading.iter() {
        let judged = metrics::can_be_judged(&panel.samples, input.alert_at).then_some(panel);
        boards.entry(&panel.dashboard).or_default().extend(judged);
    }
    let snapshot = |(dashboard, panels): (&&str, &Vec<&Panel>)| {
        let moved = panels.iter().filter_map(|it| Some((metrics::step_in(&it.samples, input.alert_at)?, &it.title)));
        let mut moved: Vec<_> = moved.collect();
        moved.sort_by_key(|(step, title)| (Reverse(Figure::new(step.score)), *title));
        let moved = moved.into_iter().take(MOST).map(|(step, title)| PanelMove {
            title: name(title),
            usual: step.usual.into(),
            during: step.during.into(),
            since: step.onset,
        });
        let (service, lines) = (input.service.clone(), panels.len() as u64);
        DashboardSnapshot { service, dashboard: name(dashboard), lines, moved: moved.collect() }
    };
    let mut dashboards: Vec<_> = boards.iter().map(snapshot).filter(|it| it.lines > 0).collect();
    dashboards.sort_by_key(|it| Reverse(it.moved.len()));
    dashboards.truncate(MOST);
    let silent = boards.iter().filter(|(_, panels)| panels.is_empty()).map(|(dashboard, _)| name(dashboard));
    DashboardScan { dashboards, shortfalls: unseen(reading, "dashboard", silent) }
}

pub fn edge(reading: &Reading<EdgeRequests>, input: &FetchCdnLogs) -> EdgeScan {
    let mut by_status: coverage::Split<BTreeMap<u16, u64>> = coverage::Split::default();
    for requests in reading.iter() {
        let side = if requests.time < input.onset { &mut by_status.before } else { &mut by_status.during };
        let total = side.entry(requests.status).or_default();
        *total = total.saturating_add(requests.count);
    }
    let sum =
        |counts: &BTreeMap<u16, u64>, statuses| counts.range(statuses).fold(0, |sum, (_, it)| it.saturating_add(sum));
    let coverage::Split { before, during } = &by_status;
    let (requests, earlier) = (sum(during, 0..=u16::MAX), sum(before, 0..=u16::MAX));
    if requests == 0 {
        let detail = if earlier == 0 { "no CDN logs in the window" } else { "no CDN logs since the fault began" };
        return EdgeScan { traffic: None, shortfalls: vec![Shortfall::new(GapReason::Empty, detail)] };
    }
    let commonest = during.range(500..=599).filter(|(_, count)| **count > 0).max_by_key(|(_, count)| **count);
    let traffic = EdgeTraffic {
        service: input.service.clone(),
        since: input.onset,
        requests,
        client_errors: sum(during, 400..=499),
        server_errors: sum(during, 500..=599),
        commonest_server_error: commonest.map(|(status, _)| *status),
        usual_error_ratio: (earlier > 0).then(|| Figure::new(sum(before, 500..=599) as f64 / earlier as f64)),
    };
    EdgeScan { traffic: Some(traffic), shortfalls: Vec::new() }
}

pub fn queues(reading: &Reading<Queue>, input: &ReadQueueDepth) -> QueueScan {
    let (mut queues, mut silent) = (Vec::new(), Vec::new());
    for queue in reading.iter() {
        let (before, during) = queue.samples.split_at(queue.samples.partition_point(|it| it.time < input.onset));
        let Some(latest) = during.last().map(|sample| sample.value) else {
            silent.push(name(&queue.name));
            continue;
        };
        let usual = median(before.iter().map(|sample| sample.value));
        queues.push(QueueDepth {
            service: input.service.clone(),
            queue: name(&queue.name),
            usual: usual.map(Figure::new),
            peak: during.iter().map(|sample| sample.value).fold(latest, f64::max).into(),
            latest: latest.into(),
            is_backed_up: usual.is_some_and(|it| latest >= BACKLOG_FACTOR * it && latest >= it + BACKLOG_MESSAGES),
        });
    }
    queues.sort_by_cached_key(|it| (!it.is_backed_up, Reverse(it.latest), it.queue.clone()));
    queues.truncate(MOST);
    QueueScan { queues, shortfalls: unseen(reading, "queue", silent.into_iter()) }
}
