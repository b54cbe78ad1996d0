//! Chooses the templates of one service that are worth a Finding.

use std::{cmp::Reverse, collections::BTreeMap};

use sentinel_domain::{
    Name, Redacted, ServiceName,
    finding::{Course, DependencyFailure, LogPattern, LogSign, Novelty},
};

use super::{
    account::Account,
    drain::{self, Template},
    frame,
    line::{self, Level},
    tally::ServiceLog,
    wording,
};
use crate::coverage::{Period, Split};

const MOST_TEMPLATE_CHARS: usize = 300;
/// A surging template comes this many times as often as it did.
const SURGE: f64 = 5.0;

struct Notable<'a> {
    template: Template<'a>,
    novelty: Novelty,
    course: Course,
}

/// The patterns that tell of a failing dependency, and the others: at most `most` of each, the most telling first.
/// `has_onset` says whether the earlier lines are known to be from before the fault.
pub fn patterns(
    service: &ServiceName,
    log: &ServiceLog<'_>,
    has_onset: bool,
    most: usize,
) -> (Vec<LogPattern>, Vec<LogPattern>) {
    let mut all: Vec<_> =
        drain::templates(&log.distinct).into_iter().filter_map(|it| judge(log, it, has_onset)).collect();
    all.sort_by_key(|Notable { template, novelty, course }| {
        let is_own = matches!(template.account, Some(Account::Own(_)));
        let is_aside = template.account == Some(&Account::Aside);
        let is_standing = *course == Course::Standing;
        Reverse((
            is_own,
            !is_standing,
            template.level,
            !is_aside,
            *novelty == Novelty::New,
            template.tally.lines.during,
        ))
    });
    // One failure is logged in many wrappings. The commonest speaks for them all.
    let mut failures: Vec<Notable<'_>> = Vec::new();
    let mut positions = BTreeMap::new();
    let mut others = Vec::new();
    for next in all {
        let Some(Account::Failure(failure)) = next.template.account else {
            others.push(next);
            continue;
        };
        let position = *positions.entry(failure).or_insert(failures.len());
        match failures.get_mut(position) {
            Some(known) => {
                known.template.tally.add(&next.template.tally);
                known.course = known.course.max(next.course);
            }
            None => failures.push(next),
        }
    }
    failures.sort_by_key(|it| Reverse((it.template.tally.is_last_words, it.course, it.template.tally.lines.during)));
    let findings = |all: Vec<Notable<'_>>| all.iter().take(most).map(|it| finding(service, it)).collect();
    (findings(failures), findings(others))
}

fn judge<'a>(log: &ServiceLog<'_>, template: Template<'a>, has_onset: bool) -> Option<Notable<'a>> {
    let tally = &template.tally;
    if let Some(novelty) = novelty(log, &template) {
        let course = if tally.is_dated { Course::Current } else { Course::Undated };
        return Some(Notable { template, novelty, course });
    }
    // A container that is down may have been so for all the time that was read.
    let was_there_before = has_onset && tally.lines.before > 0;
    let is_telling = || match template.account {
        Some(account) => *account != Account::Aside,
        None => sign(&template).is_some_and(|sign| sign != LogSign::CallFailed),
    };
    let is_kept = tally.is_last_words && !was_there_before && is_telling();
    is_kept.then_some(Notable { template, novelty: Novelty::Unknown, course: Course::Standing })
}

fn novelty(log: &ServiceLog<'_>, template: &Template<'_>) -> Option<Novelty> {
    let Split { before, during } = template.tally.lines;
    let rate = |lines: u64, minutes: usize| lines as f64 / minutes.max(1) as f64;
    // Drivers report as a warning what they are about to retry.
    let is_failure = template.account.is_some_and(|it| *it != Account::Aside);
    let is_grave = template.level == Level::Error || is_failure;
    let fewest = match template.level {
        Level::Error => 1,
        Level::Warning if is_failure && template.tally.is_last_words => 1,
        Level::Warning => 3,
        Level::Info => 10,
    };
    // A line that is as rare as this one could well have been missed in so few earlier lines.
    let expected_before = during as f64 * log.lines.before as f64 / log.lines.during.max(1) as f64;
    let novelty = match before {
        _ if during < fewest => None,
        0 if log.lines.before == 0 || (expected_before < 1.0 && template.level != Level::Error) => {
            is_grave.then_some(Novelty::Unknown)
        }
        0 => Some(Novelty::New),
        _ => {
            let surges = rate(during, log.minutes.during.len()) >= SURGE * rate(before, log.minutes.before.len());
            (surges && during >= 10 && template.level > Level::Info).then_some(Novelty::Surging)
        }
    }?;
    match template.tally.is_past_sampled || log.is_flooded(template.level, Period::Before) {
        true => is_grave.then_some(Novelty::Unknown),
        false => Some(novelty),
    }
}

fn text(template: &Template<'_>) -> String {
    let mut words = template.words.clone();
    words.dedup_by(|a, b| a == b && *a == line::WILDCARD);
    words.join(" ")
}

fn sign(template: &Template<'_>) -> Option<LogSign> {
    match template.account {
        Some(Account::Own(sign)) => Some(sign.clone()),
        Some(Account::Failure(failure)) if failure.is_own || wording::is_discovery(&text(template)) => None,
        Some(Account::Failure(_) | Account::Aside) => Some(LogSign::CallFailed),
        None => (template.level > Level::Info).then(|| line::sign(&text(template))).flatten(),
    }
}

fn finding(service: &ServiceName, Notable { template, novelty, course }: &Notable<'_>) -> LogPattern {
    let tally = &template.tally;
    let failure = match template.account {
        Some(Account::Failure(failure)) => {
            let address = tally.address.as_ref().unwrap_or(&failure.address);
            // A name is never redacted, so a host that looks like a secret is dropped.
            let host = address.host.as_deref().filter(|host| Redacted::new(host).as_str() == *host);
            Some(DependencyFailure {
                kind: failure.kind,
                peer: failure.peer,
                host: host.map(Name::new),
                port: address.port,
                course: *course,
                is_last_words: tally.is_last_words,
                is_own: failure.is_own,
            })
        }
        _ => None,
    };
    LogPattern {
        service: service.clone(),
        sign: sign(template),
        template: Redacted::at_most(MOST_TEMPLATE_CHARS, text(template)),
        novelty: *novelty,
        is_error: template.level == Level::Error,
        lines: tally.lines.during.max(1),
        first_seen: tally.first_seen.filter(|_| *course != Course::Standing),
        frame: tally.place.and_then(frame::keep),
        failure,
    }
}
