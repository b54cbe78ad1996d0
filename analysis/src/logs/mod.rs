//! Findings from logs: templates that are new or surging.

mod drain;
mod frame;
mod line;

use std::{
    cmp::Reverse,
    collections::{BTreeMap, BTreeSet},
};

use drain::{Tally, Template};
use line::Level;
use sentinel_domain::{
    Redacted, ServiceName,
    finding::{LogPattern, LogSign, LogsQuiet, Novelty},
    observation::{LogLine, Reading},
    tool::{inputs::Focus, outputs::LogScan},
};

use crate::coverage::{self, Period, Periods, Split};

const MOST_PATTERNS: usize = 20;
const MOST_PER_SERVICE: usize = 3;
const MOST_QUIET: usize = 12;
const MOST_TEMPLATE_CHARS: usize = 300;
/// A surging template comes this many times as often as it did.
const SURGE: f64 = 5.0;

#[derive(Default)]
struct ServiceLog<'a> {
    distinct: BTreeMap<(Level, String), Tally<'a>>,
    lines: Split<u64>,
    /// Rates are per minute in which the service logged, since an export may have holes.
    minutes: Split<BTreeSet<i64>>,
}

/// Gives at most 20 patterns, 3 of any one service and errors first, and 12 quiet services.
pub fn scan(reading: &Reading<LogLine>, focus: &Focus) -> LogScan {
    let lines = || reading.iter().filter(|line| focus.service.as_ref().is_none_or(|it| *it == line.service));
    let periods = Periods::new(focus, reading.newest, lines().filter_map(|line| line.time));

    let mut logs: BTreeMap<&ServiceName, ServiceLog<'_>> = BTreeMap::new();
    let mut units_down = BTreeSet::new();
    for line in lines() {
        if let Some((state, sign)) = line::unit_down(line) {
            units_down.insert((&line.service, sign, state));
            continue;
        }
        // A container's last words explain its restart, whenever it spoke them.
        let time = line.time.filter(|_| !line.previous);
        let Some(period) = time.map_or(Some(Period::During), |time| periods.of(time)) else { continue };
        let log = logs.entry(&line.service).or_default();
        let mut tally = Tally { first_seen: line.time.filter(|_| period == Period::During), ..Tally::default() };
        *tally.lines.side(period) = 1;
        tally.is_past_sampled = line.unread_since.is_some_and(|since| periods.of(since) == Some(Period::Before));
        let (level, words) = line::read(&line.message);
        if (level, period) == (Level::Error, Period::During) {
            tally.place = frame::find(&line.message);
        }
        log.distinct.entry((level, words)).or_default().add(&tally);
        *log.lines.side(period) += 1;
        log.minutes.side(period).extend(line.time.map(|time| time.timestamp().div_euclid(60)));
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
    }));
    for (service, log) in &logs {
        let templates = drain::templates(&log.distinct);
        let mut notable: Vec<_> = templates.iter().filter_map(|it| Some((it, log.novelty(it)?))).collect();
        if notable.is_empty() && is_whole && log.lines.before > 0 && log.lines.during > 0 {
            scan.quiet.push(LogsQuiet { service: (*service).clone(), lines: log.lines.during });
        }
        notable.sort_by_key(|(it, novelty)| Reverse((it.level, *novelty == Novelty::New, it.tally.lines.during)));
        let notable = notable.into_iter().take(MOST_PER_SERVICE);
        scan.patterns.extend(notable.map(|(template, novelty)| finding(service, template, novelty)));
    }
    scan.patterns.sort_by_key(|it| {
        let is_own = it.sign.as_ref().is_some_and(|sign| *sign != LogSign::CallFailed);
        Reverse((is_own, it.is_error, it.novelty == Novelty::New, it.lines))
    });
    scan.patterns.truncate(MOST_PATTERNS);
    scan.quiet.sort_by_key(|it| Reverse(it.lines));
    scan.quiet.truncate(MOST_QUIET);
    scan.shortfalls.extend(lag.or_else(|| lines().next().is_none().then(|| coverage::empty("log lines"))));
    scan
}

impl ServiceLog<'_> {
    fn novelty(&self, template: &Template<'_>) -> Option<Novelty> {
        let Split { before, during } = template.tally.lines;
        let rate = |lines: u64, minutes: &BTreeSet<i64>| lines as f64 / minutes.len().max(1) as f64;
        let fewest = match template.level {
            Level::Error => 1,
            Level::Warning => 3,
            Level::Info => 10,
        };
        // A line that is as rare as this one could well have been missed in so few earlier lines.
        let expected_before = during as f64 * self.lines.before as f64 / self.lines.during.max(1) as f64;
        let novelty = match before {
            _ if during < fewest => None,
            0 if self.lines.before == 0 || (expected_before < 1.0 && template.level != Level::Error) => {
                (template.level == Level::Error).then_some(Novelty::Unknown)
            }
            0 => Some(Novelty::New),
            _ => {
                let surges = rate(during, &self.minutes.during) >= SURGE * rate(before, &self.minutes.before);
                (surges && during >= 10 && template.level > Level::Info).then_some(Novelty::Surging)
            }
        }?;
        match template.tally.is_past_sampled {
            true => (template.level == Level::Error).then_some(Novelty::Unknown),
            false => Some(novelty),
        }
    }
}

fn finding(service: &ServiceName, template: &Template<'_>, novelty: Novelty) -> LogPattern {
    let mut words = template.words.clone();
    words.dedup_by(|a, b| a == b && *a == line::WILDCARD);
    let text = words.join(" ");
    LogPattern {
        service: service.clone(),
        sign: (template.level > Level::Info).then(|| line::sign(&text)).flatten(),
        template: Redacted::at_most(MOST_TEMPLATE_CHARS, text),
        novelty,
        is_error: template.level == Level::Error,
        lines: template.tally.lines.during,
        first_seen: template.tally.first_seen,
        frame: template.tally.place.and_then(frame::keep),
    }
}
