//! Findings from logs: templates that are new or surging, and what they say of failing dependencies.
//!
//! [`layout`] finds a record's level and text, [`event`] joins records into errors with their stack traces, [`account`]
//! reads what went wrong, [`tally`] counts the masked words, and [`drain`] groups them into templates.

mod account;
mod address;
mod course;
mod drain;
mod event;
mod frame;
mod layout;
pub(crate) mod line;
mod notable;
mod part;
mod tally;
mod wording;

use std::{
    cmp::Reverse,
    collections::{BTreeMap, BTreeSet},
};

use sentinel_domain::{
    Redacted, ServiceName,
    finding::{FailureKind, LogPattern, LogSign, LogsQuiet, Novelty},
    observation::{LogLine, Reading},
    tool::{inputs::Focus, outputs::LogScan},
};
use tally::ServiceLog;

use crate::coverage::{self, Periods};

const MOST_PATTERNS: usize = 20;
const MOST_PER_SERVICE: usize = 3;
const MOST_QUIET: usize = 12;

/// Compiles the patterns that nearly every scan needs, so that the first one need not.
pub fn prepare() {
    let line = "error: connection refused";
    let _ = (part::of(line), wording::said(line), line::read(line), line::sign(line), frame::find(line));
    let _ = (wording::is_success(line), wording::is_servers(line));
}

/// Gives at most 20 patterns, 3 of any one service and errors first, as many again that tell of a failing dependency,
/// and 12 quiet services.
pub fn scan(reading: &Reading<LogLine>, focus: &Focus) -> LogScan {
    let lines = || reading.iter().filter(|line| focus.service.as_ref().is_none_or(|it| *it == line.service));
    let periods = Periods::new(focus, reading.newest, lines().filter_map(|line| line.time));

    let mut services: BTreeMap<&ServiceName, Vec<&LogLine>> = BTreeMap::new();
    let mut units_down = BTreeSet::new();
    for line in lines() {
        match line::unit_down(line) {
            Some((state, sign)) => _ = units_down.insert((&line.service, sign, state)),
            None => services.entry(&line.service).or_default().push(line),
        }
    }

    let lag = coverage::lag(reading.newest, focus.alert_at, 0.0);
    // A line that was not read may be the one that matters.
    let is_whole = lag.is_none() && !reading.truncated && !coverage::has_failed_part(reading);
    let mut scan = LogScan::default();
    scan.patterns.extend(units_down.into_iter().map(|(service, sign, state)| LogPattern {
        service: service.clone(),
        template: Redacted::new(format!("the unit is {state}")),
        novelty: Novelty::Unknown,
        is_error: true,
        lines: 1,
        first_seen: None,
        sign: Some(sign),
        frame: None,
        failure: None,
    }));
    let mut failures = Vec::new();
    for (service, lines) in services {
        let log = ServiceLog::new(&lines, periods, coverage::anchor(reading.newest, focus.alert_at));
        let (mut failing, others) = notable::patterns(service, &log, periods.has_onset(), MOST_PER_SERVICE);
        if failing.is_empty() && others.is_empty() && is_whole && log.lines.before > 0 && log.lines.during > 0 {
            scan.quiet.push(LogsQuiet { service: service.clone(), lines: log.lines.during });
        }
        scan.patterns.extend(others);
        failing.sort_by_key(is_passed_up);
        failures.extend(failing.into_iter().enumerate());
    }
    let weight = |it: &LogPattern| {
        let is_own = it.sign.as_ref().is_some_and(|sign| *sign != LogSign::CallFailed);
        Reverse((is_own, it.is_error, it.novelty == Novelty::New, it.lines))
    };
    scan.patterns.sort_by_key(weight);
    scan.patterns.truncate(MOST_PATTERNS);
    // Which side is at fault depends on who else fails, so every service has a turn before any has a second.
    failures.sort_by_key(|(turn, it)| {
        (*turn, Reverse(it.failure.as_ref().map(|it| it.course)), is_passed_up(it), weight(it))
    });
    scan.patterns.extend(failures.into_iter().take(MOST_PATTERNS).map(|(_, pattern)| pattern));
    scan.patterns.sort_by_key(weight);
    scan.quiet.sort_by_key(|it| Reverse(it.lines));
    scan.quiet.truncate(MOST_QUIET);
    scan.shortfalls.extend(lag.or_else(|| lines().next().is_none().then(|| coverage::empty("log lines"))));
    scan
}

/// A 5xx only says that something further down failed.
fn is_passed_up(pattern: &LogPattern) -> bool {
    pattern.failure.as_ref().is_some_and(|it| it.kind == FailureKind::UpstreamError)
}
