//! The tools that read a monitoring system.

use sentinel_domain::{ServiceName, finding::AlertRules, observation::*, tool::inputs::*};
use sentinel_providers::source::Sources;

use crate::{background::Background, case::*};

pub fn cases() -> Vec<Case> {
    [rules(), uptime(), objectives(), dashboards(), edge(), queues()].into_iter().flatten().collect()
}

fn web() -> ServiceName {
    "web".into()
}

fn given(fill: impl FnOnce(&mut Background)) -> Sources {
    let mut background = Background::default();
    fill(&mut background);
    background.beside(Sources::default())
}

/// One a minute, which changes seven minutes before the alert.
fn samples(before: f64, during: f64) -> Vec<Sample> {
    (-60..=0).map(|minute| Sample { time: at(minute), value: if minute < -7 { before } else { during } }).collect()
}

fn rules() -> Vec<Case> {
    let case = |rules: Vec<_>| Case::of(FetchAlertingRules { service: web() }).on(given(|it| it.rules = rules));
    let rule = |name: &str, state| AlertRule {
        name: name.into(),
        query: "avg:up{url:postgres://app:hunter2@db/x} < 1".into(),
        state,
        changed_at: None,
        muted: false,
    };
    let firing = AlertRule { changed_at: Some(at(-3)), muted: true, ..rule("Latency", RuleState::Alerting) };
    vec![
        case(vec![rule("Disk", RuleState::NoData), rule("Errors", RuleState::Ok), firing]).claims(&[
            "web has 3 alert rules, 1 of them OK; “Latency” is alerting (since 2026-03-10 14:29:00 UTC) but is muted; “Disk” has no data",
        ]),
        case(vec![rule(&"long ".repeat(9000), RuleState::Warning); 500])
            .finds(|it: &AlertRules| (it.rules, it.ok, it.troubled.len()) == (500, 0, 5) && it.troubled[0].name.chars().count() <= 120),
        case(Vec::new()).only_gap("it has no alert rule"),
    ]
}

fn uptime() -> Vec<Case> {
    let case = |checks: Vec<_>| {
        Case::of(CheckUptimeHistory { service: web(), window: hour() }).on(given(|it| it.uptime = checks))
    };
    let check = |name: &str, runs: &str| UptimeCheck {
        name: name.into(),
        runs: (-5..)
            .zip(runs.chars())
            .map(|(minute, run)| UptimeRun { time: at(minute), passed: run == '+' })
            .collect(),
    };
    vec![
        case(vec![check("fine", "++"), check("flaky", "---+"), check("down", "-++--"), check("paused", "")])
            .claims(&[
                "uptime check “down” of web failed 3 of 5 runs, and every one since 14:30:00 UTC",
                "uptime check “flaky” of web failed 3 of 4 runs, but passed the latest",
                "uptime check “fine” of web had no failure in 2 runs",
            ])
            .gap("uptime check “paused”"),
        case(Vec::new()).only_gap("it has no uptime check"),
    ]
}

fn objectives() -> Vec<Case> {
    let case = |all: Vec<_>| {
        Case::of(CheckServiceObjectives { service: web(), window: hour() }).on(given(|it| it.objectives = all))
    };
    let objective = |name: &str, target, attained| Objective { name: name.into(), target, attained };
    let all = vec![
        objective("Fast", 0.99, Some(0.9995)),
        objective("Perfect", 1.0, Some(0.5)),
        objective("Up", 0.999, Some(0.986)),
        objective("New", 0.9, None),
    ];
    vec![
        case(all)
            .claims(&[
                "web misses its objective “Up”, with 98.6% against 99.9%, and spends its error budget 14 times as fast as it may",
                "web misses its objective “Perfect”, with 50% against 100%",
                "web meets its objective “Fast”, with 99.95% against 99%",
            ])
            .gap("objective “New”"),
        case(Vec::new()).only_gap("it has no service-level objective"),
    ]
}

fn dashboards() -> Vec<Case> {
    let input = || ReadDashboardSnapshot { service: web(), window: hour(), alert_at: at(0) };
    let case = |panels: Vec<_>| Case::of(input()).on(given(|it| it.panels = panels));
    let panel =
        |dashboard: &str, title: &str, samples| Panel { dashboard: dashboard.into(), title: title.into(), samples };
    let panels = vec![
        panel("Main", "Orders", samples(80.0, 10.0)),
        panel("Main", "Pool", samples(4.0, 400.0)),
        panel("Main", "Hits", samples(100.0, 110.0)),
        panel("Cost", "Spend", samples(3.0, 3.0)),
        panel("Stale", "Old", samples(1.0, 1.0)[..20].to_vec()),
        panel("Stale", "Blank", Vec::new()),
    ];
    vec![
        case(panels)
            .claims(&[
                "dashboard “Main” of web has 3 lines; “Pool” went from 4 to 400 at 14:25:00 UTC and “Orders” went from 80 to 10 at 14:25:00 UTC",
                "dashboard “Cost” of web has 1 line, and none moved",
            ])
            .gap("dashboard “Stale”"),
        case(Vec::new()).only_gap("it has no dashboard"),
    ]
}

fn edge() -> Vec<Case> {
    let case = |rows: &[(i64, u16, u64)]| {
        let rows = rows.iter().map(|&(minute, status, count)| EdgeRequests { time: at(minute), status, count });
        Case::of(FetchCdnLogs { service: web(), window: hour(), onset: at(-7) })
            .on(given(|it| it.edge = rows.collect()))
    };
    vec![
        case(&[(-30, 200, 990), (-30, 500, 10), (-7, 200, 1400), (-5, 504, 400), (-2, 502, 100), (-1, 404, 100)]).claims(&[
            "the CDN has answered 2,000 requests for web since 14:25:00 UTC, 25% with a server error (most often 504), against 1% before; 5% had a client error",
        ]),
        case(&[(-1, 200, 1), (-1, 503, 0)])
            .claims(&["the CDN has answered 1 request for web since 14:25:00 UTC, none with a server error"]),
        case(&[(-30, 200, 5)]).only_gap("no CDN logs since the fault began"),
        case(&[]).only_gap("no CDN logs in the window"),
    ]
}

fn queues() -> Vec<Case> {
    let case = |all: Vec<_>| {
        Case::of(ReadQueueDepth { service: web(), window: hour(), onset: at(-7) }).on(given(|it| it.queues = all))
    };
    let queue = |name: &str, samples| Queue { name: name.into(), samples };
    let all = vec![queue("mail", samples(1.0, 9.0)), queue("orders", samples(20.0, 5400.0)), queue("dead", Vec::new())];
    vec![
        case(all)
            .claims(&[
                "queue orders of web has backed up to 5,400 messages, against 20 before the fault",
                "queue mail of web holds 9 messages, against 1 before the fault",
            ])
            .gap("queue “dead”"),
        case(Vec::new()).only_gap("it has no queue"),
    ]
}
