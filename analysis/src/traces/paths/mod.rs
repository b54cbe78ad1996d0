//! Calls and log steps that vanish from a request's usual path, or appear in it.
//!
//! [`requests`] turns spans and lines into paths, [`departure`] finds where each operation leaves its own, and [`blame`]
//! says which of those only follow from another.

mod blame;
mod departure;
mod lines;
mod requests;
mod step;

use std::{
    cmp::Reverse,
    collections::{BTreeMap, BTreeSet, HashMap},
};

use blame::Blame;
use departure::Departure;
use lines::Lines;
use requests::{Request, Requests};
use sentinel_domain::{
    ServiceName,
    finding::{PathChange, PathDeparture},
    observation::{LogLine, Reading, Span},
    tool::inputs::Focus,
};
use step::StepId;

use super::tree::Tree;
use crate::{coverage, logs::line::Level, stats::seconds};

const MOST_DEPARTURES: usize = 12;
const MOST_PER_SERVICE: usize = 2;
const MOST_STEPS: usize = 4;
const MOST_UNCALLED: usize = 8;
/// Less surprising than this comes about by chance, among the thousands of steps and moments that are tried.
const LEAST_SURPRISE: f64 = 2.5;
/// A departure begins no later than this after the alert, which may be early.
const LATE_SECONDS: f64 = 120.0;
/// It is still seen this shortly before the alert. Requests from longer after it are not read, as the fault may be over.
const RECENT_SECONDS: f64 = 300.0;

/// Gives at most 12 departures, 2 of any one service and the most surprising first. It needs whole
/// traces, and either reading may be empty. Each departure finds its own onset, since metrics may show none.
pub fn scan(spans: &Reading<Span>, lines: &Reading<LogLine>, focus: &Focus) -> Vec<PathDeparture> {
    scan_tree(&Tree::new(spans), spans, lines, focus)
}

pub(super) fn scan_tree(
    tree: &Tree<'_>,
    spans: &Reading<Span>,
    lines: &Reading<LogLine>,
    focus: &Focus,
) -> Vec<PathDeparture> {
    let until = spans.newest.map_or(focus.window.end, |newest| newest.min(focus.window.end));
    let requests = Requests::new(tree, &Lines::new(lines), until);
    let anchor = coverage::anchor(spans.newest.max(lines.newest), focus.alert_at);

    let mut operations: BTreeMap<_, Vec<&Request<'_>>> = BTreeMap::new();
    let mut heard = Heard::default();
    for request in &requests.all {
        heard.add(request, &requests);
        if request.is_whole && seconds(request.start) <= anchor + RECENT_SECONDS {
            operations.entry((request.service, &request.operation)).or_default().push(request);
        }
    }
    let departures: Vec<_> = operations
        .into_values()
        .flat_map(|mut own| {
            own.sort_by_key(|request| request.start);
            departure::find(&requests, &own, anchor + LATE_SECONDS, anchor - RECENT_SECONDS)
        })
        .filter_map(|departure| Some((change(&departure, &requests, &heard)?, departure)))
        .collect();

    let telling = departures.iter().filter(|(change, _)| !change.is_slight()).map(|(_, departure)| departure);
    let blame = Blame::new(&requests, telling);
    let mut found: Vec<_> = departures
        .iter()
        .filter(|(_, it)| it.shift.surprise >= LEAST_SURPRISE && !blame.may_be_unrecorded(it, &heard.spans))
        .filter_map(|(change, departure)| finding(departure, *change, &requests, &blame))
        .collect();
    found.sort_by_key(|it| (it.change.is_slight(), Reverse(it.surprise)));
    let mut counts: HashMap<ServiceName, usize> = HashMap::new();
    found.retain(|it| {
        *counts.entry(it.service.clone()).and_modify(|count| *count += 1).or_insert(1) <= MOST_PER_SERVICE
    });
    found.truncate(MOST_DEPARTURES);
    found
}

/// When each service's last request began that left a span, or a line of some level.
#[derive(Default)]
struct Heard<'a> {
    spans: HashMap<&'a ServiceName, f64>,
    levels: BTreeMap<(&'a ServiceName, Level), f64>,
}

impl<'a> Heard<'a> {
    fn add(&mut self, request: &Request<'a>, requests: &Requests<'a>) {
        let note = |last: &mut f64| *last = last.max(seconds(request.start));
        if request.operation.is_some() {
            note(self.spans.entry(request.service).or_insert(f64::MIN));
        }
        for level in request.visits.iter().filter_map(|visit| requests.steps[visit.step].level()) {
            note(self.levels.entry((request.service, level)).or_insert(f64::MIN));
        }
    }
}

/// `None` if the service has only been told to log less.
fn change(departure: &Departure<'_, '_>, requests: &Requests<'_>, heard: &Heard<'_>) -> Option<PathChange> {
    let (first, _) = departure.departed.first()?;
    let levels = |steps: &[StepId]| steps.iter().map(|step| requests.steps[*step].level()).collect::<Vec<_>>();
    let (vanished, appeared) = (levels(&departure.vanished), levels(&departure.appeared));
    let is_still_logged = |level: Level| {
        let as_low = heard.levels.range((first.service, Level::Info)..=(first.service, level));
        as_low.into_iter().any(|(_, last)| *last >= seconds(first.start))
    };
    let count = |levels: &[Option<Level>], is_line: bool| levels.iter().filter(|it| it.is_some() == is_line).count();
    let complains = appeared.iter().flatten().max() > vanished.iter().flatten().max().max(Some(&Level::Info));
    Some(match () {
        () if vanished.is_empty() && complains => PathChange::Complains,
        () if vanished.is_empty() => PathChange::Grows,
        () if complains => PathChange::GivesUp,
        () if count(&vanished, false) > count(&appeared, false) => PathChange::SkipsWork,
        () if vanished.len() <= appeared.len() => PathChange::Differs,
        () if vanished.iter().flatten().all(|level| is_still_logged(*level)) => PathChange::SkipsLines,
        () => return None,
    })
}

fn finding<'a>(
    departure: &Departure<'_, 'a>,
    change: PathChange,
    requests: &Requests<'a>,
    blame: &Blame<'_, 'a>,
) -> Option<PathDeparture> {
    let (first, _) = departure.departed.first()?;
    let texts = |steps: &[StepId]| steps.iter().take(MOST_STEPS).map(|step| requests.steps[*step].text()).collect();
    let uncalled: BTreeSet<_> = departure.vanished.iter().filter_map(|step| requests.steps[*step].callee()).collect();
    let (last, _) = blame::last_step(departure)?;
    Some(PathDeparture {
        service: first.service.clone(),
        operation: first.operation.clone(),
        change,
        since: first.start,
        after: requests.steps[last].text(),
        after_callee: requests.steps[last].callee().cloned(),
        vanished: texts(&departure.vanished),
        appeared: texts(&departure.appeared),
        uncalled: uncalled.into_iter().take(MOST_UNCALLED).cloned().collect(),
        departed_before: (departure.earlier - departure.usual.len()) as u64,
        requests_before: departure.earlier as u64,
        departed: departure.departed.len() as u64,
        requests: departure.later as u64,
        surprise: ((departure.shift.surprise * 10.0).round() / 10.0).into(),
        lead: blame.lead(departure),
    })
}
