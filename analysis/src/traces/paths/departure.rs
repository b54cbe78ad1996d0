//! Where the requests of one operation leave their usual path, and since when.
//!
//! Each question is asked only of the requests that got as far as some step. So a branch is compared with itself, and a
//! change in the share of requests that take it is no departure.

use std::{
    cmp::Reverse,
    collections::{BTreeMap, BTreeSet, HashMap},
};

use sentinel_domain::Figure;

use super::{
    requests::{Request, Requests},
    step::{Step, StepId},
};
use crate::{
    logs::line::Level,
    stats::seconds,
    traces::shift::{self, Shift, Trial},
};

/// Less surprising than this is not looked into.
const LEAST_SURPRISE: f64 = 2.0;
/// A way through the operation is new if at most this share of requests took it.
const RARE: f64 = 0.05;
/// A new way must be taken by this share of requests, as when one pod of several is at fault.
const LEAST_SHARE: f64 = 0.2;
/// How many of a step's successors are followed, how many of an operation's errors, and how many shifts are weighed.
const MOST_SUCCESSORS: usize = 4;
const MOST_ERRORS: usize = 8;
const MOST_WEIGHED: usize = 24;

/// What a request that got as far as some step may do next.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Turn {
    /// It has no span after that step.
    Stops,
    Skips(StepId),
    Adds(StepId),
}

pub struct Departure<'r, 'a> {
    pub shift: Shift,
    /// The requests that got that far before the shift, and those since.
    pub earlier: usize,
    pub later: usize,
    /// Those before the shift that kept to the path.
    pub usual: Vec<&'r Request<'a>>,
    /// Those since that left it, each with the last of its visits that was still on it. There is at least one.
    pub departed: Vec<(&'r Request<'a>, usize)>,
    /// In their usual order.
    pub vanished: Vec<StepId>,
    pub appeared: Vec<StepId>,
}

/// The departures that begin by `latest` and are still seen after `recent`, each of other requests and the most
/// surprising first. `own` are the requests of one operation, in order of time.
pub fn find<'r, 'a>(
    requests: &Requests<'a>,
    own: &[&'r Request<'a>],
    latest: f64,
    recent: f64,
) -> Vec<Departure<'r, 'a>> {
    let mut holders: BTreeMap<StepId, BTreeSet<usize>> = BTreeMap::new();
    for (at, request) in own.iter().enumerate() {
        request.visits.iter().for_each(|visit| _ = holders.entry(visit.step).or_default().insert(at));
    }
    let is_line = |step: StepId| requests.steps[step].level().is_some();
    let last_span = |request: &Request<'_>| request.visits.iter().rfind(|it| !is_line(it.step)).map(|it| it.step);
    let trials = |from: StepId, turn: Turn| -> (Vec<&'r Request<'a>>, Vec<Trial>) {
        let trial = |at: &usize| {
            let request = own[*at];
            let is_hit = match turn {
                Turn::Stops => last_span(request) == Some(from),
                Turn::Skips(step) | Turn::Adds(step) if is_line(step) && !request.is_logged => return None,
                Turn::Skips(step) => !holders[&step].contains(at),
                Turn::Adds(step) => holders[&step].contains(at),
            };
            Some((request, Trial { time: seconds(request.start), trace: request.trace, is_hit }))
        };
        holders[&from].iter().filter_map(trial).unzip()
    };

    let mut shifts: Vec<_> = questions(requests, own, &holders)
        .into_iter()
        .filter_map(|(from, turn)| {
            let (_, trials) = trials(from, turn);
            trials.iter().rfind(|it| it.is_hit).filter(|it| it.time >= recent)?;
            let is_allowed = |trial: &Trial, usual: f64, during: f64| {
                let is_new = usual <= RARE && during >= LEAST_SHARE;
                // A step that some requests always did without has vanished only if all now do.
                let is_gone = matches!(turn, Turn::Skips(_)) && usual <= 0.5 && during >= 1.0 - RARE;
                trial.time <= latest && (is_new || is_gone)
            };
            Some((shift::find(&trials, is_allowed).filter(|it| it.surprise >= LEAST_SURPRISE)?, from, turn))
        })
        .collect();
    shifts.sort_by_key(|(shift, ..)| Reverse(Figure::new(shift.surprise)));
    let mut taken = BTreeSet::new();
    let departures = shifts.into_iter().take(MOST_WEIGHED).filter_map(|(shift, from, turn)| {
        let (asked, trials) = trials(from, turn);
        let outcomes: Vec<_> = asked.into_iter().zip(trials.iter().map(|it| it.is_hit)).collect();
        let (before, since) = outcomes.split_at(shift.at);
        let hits = || since.iter().filter(|(_, is_hit)| *is_hit).map(|(request, _)| request.end);
        if 2 * hits().filter(|it| taken.contains(it)).count() > hits().count() {
            return None;
        }
        let departure = describe(requests, shift, before, since, from, turn);
        let counts = !is_mix(before, &departure) && departure.is_for_the_worse(requests);
        taken.extend(hits().filter(|_| counts));
        counts.then_some(departure)
    });
    departures.collect()
}

/// Each step, with the turns that are worth testing from it.
fn questions(
    requests: &Requests<'_>,
    own: &[&Request<'_>],
    holders: &BTreeMap<StepId, BTreeSet<usize>>,
) -> BTreeSet<(StepId, Turn)> {
    let level = |step: StepId| requests.steps[step].level();
    let mut successors: BTreeMap<StepId, BTreeMap<StepId, usize>> = BTreeMap::new();
    for pair in own.iter().flat_map(|request| request.visits.windows(2)) {
        *successors.entry(pair[0].step).or_default().entry(pair[1].step).or_default() += 1;
    }
    let mut questions = BTreeSet::new();
    for (from, successors) in successors {
        questions.extend(level(from).is_none().then_some((from, Turn::Stops)));
        for next in commonest(successors, MOST_SUCCESSORS) {
            // An error that stops is good news, and a new plain line is no news.
            questions.extend((level(next) != Some(Level::Error)).then_some((from, Turn::Skips(next))));
            questions.extend((level(next) != Some(Level::Info)).then_some((from, Turn::Adds(next))));
        }
    }
    let errors = holders.iter().filter(|(step, _)| level(**step) == Some(Level::Error));
    let errors = commonest(errors.map(|(step, holders)| (*step, holders.len())), MOST_ERRORS);
    let start = own.first().and_then(|request| request.visits.first());
    questions.extend(errors.filter_map(|error| Some((start?.step, Turn::Adds(error)))));
    questions
}

fn commonest(counts: impl IntoIterator<Item = (StepId, usize)>, most: usize) -> impl Iterator<Item = StepId> {
    let mut counts: Vec<_> = counts.into_iter().collect();
    counts.sort_by_key(|(step, count)| (Reverse(*count), *step));
    counts.into_iter().take(most).map(|(step, _)| step)
}

/// Each request, and whether it took the turn.
type Outcomes<'o, 'r, 'a> = &'o [(&'r Request<'a>, bool)];

fn describe<'r, 'a>(
    requests: &Requests<'a>,
    shift: Shift,
    before: Outcomes<'_, 'r, 'a>,
    since: Outcomes<'_, 'r, 'a>,
    from: StepId,
    turn: Turn,
) -> Departure<'r, 'a> {
    let usual: Vec<_> = before.iter().filter(|(_, is_hit)| !is_hit).map(|(request, _)| *request).collect();
    let departed: Vec<_> = since.iter().filter(|(_, is_hit)| *is_hit).map(|(request, _)| *request).collect();
    let (was, is) = (Census::of(requests, &usual), Census::of(requests, &departed));
    let (vanished, appeared) = (was.lacking_in(&is, requests), is.lacking_in(&was, requests));

    let new: BTreeSet<_> = appeared.iter().collect();
    let endings: BTreeSet<_> = usual.iter().filter_map(|request| Some(request.visits.last()?.step)).collect();
    let last_usual = |request: &Request<'_>| {
        let last = request.visits.iter().rposition(|visit| !new.contains(&visit.step)).unwrap_or_default();
        match turn {
            Turn::Stops => last,
            _ if !vanished.is_empty() && !endings.contains(&request.visits[last].step) => last,
            Turn::Skips(_) => request.position(from).unwrap_or_default(),
            Turn::Adds(_) => request.visits.iter().position(|it| new.contains(&it.step)).unwrap_or(1).saturating_sub(1),
        }
    };
    let departed = departed.into_iter().map(|request| (request, last_usual(request))).collect();
    Departure { shift, earlier: before.len(), later: since.len(), usual, departed, vanished, appeared }
}

/// How common each step is in some requests.
struct Census {
    /// The share of requests that have it, and where in them it first comes on average.
    steps: BTreeMap<StepId, (f64, f64)>,
    has_logs: bool,
}

impl Census {
    fn of(requests: &Requests<'_>, some: &[&Request<'_>]) -> Self {
        let mut sums: BTreeMap<StepId, (f64, f64)> = BTreeMap::new();
        for request in some {
            let mut seen = BTreeSet::new();
            for (position, visit) in request.visits.iter().enumerate().filter(|(_, visit)| seen.insert(visit.step)) {
                let (holders, positions) = sums.entry(visit.step).or_default();
                (*holders, *positions) = (*holders + 1.0, *positions + position as f64);
            }
        }
        let logged = some.iter().filter(|request| request.is_logged).count();
        let mean = |(step, (holders, positions)): (StepId, (f64, f64))| {
            let all = if requests.steps[step].level().is_some() { logged } else { some.len() };
            (step, (holders / all as f64, positions / holders))
        };
        Self { steps: sums.into_iter().map(mean).collect(), has_logs: logged > 0 }
    }

    /// The steps whose share is less by a half or more in the other, in their order here.
    fn lacking_in(&self, other: &Self, requests: &Requests<'_>) -> Vec<StepId> {
        let is_known = |step: StepId| other.has_logs || requests.steps[step].level().is_none();
        let mut steps: Vec<_> = self.steps.iter().filter(|(step, _)| is_known(**step)).collect();
        steps.retain(|(step, (share, _))| share - other.steps.get(step).map_or(0.0, |it| it.0) >= 0.5);
        steps.sort_by_key(|(_, (_, position))| Figure::new(*position));
        steps.into_iter().map(|(step, _)| *step).collect()
    }
}

/// Whether the requests that depart are of another kind: they come by a chain of calls that is new, or whose requests
/// always went this way.
fn is_mix(before: Outcomes<'_, '_, '_>, departure: &Departure<'_, '_>) -> bool {
    let mut contexts: HashMap<u64, (f64, f64)> = HashMap::new();
    for (request, is_hit) in before {
        let (hits, all) = contexts.entry(request.context).or_default();
        (*hits, *all) = (*hits + f64::from(*is_hit), *all + 1.0);
    }
    let expected = |(it, _): &(&Request<'_>, usize)| contexts.get(&it.context).map_or(1.0, |(hits, all)| hits / all);
    departure.departed.iter().map(expected).sum::<f64>() > 0.7 * departure.departed.len() as f64
}

impl Departure<'_, '_> {
    /// Requests that used to fail and now go on also leave the path that they had.
    fn is_for_the_worse(&self, requests: &Requests<'_>) -> bool {
        let share = |troubled: usize, all: usize| troubled as f64 / all.max(1) as f64;
        let was = share(self.usual.iter().filter(|it| it.is_troubled()).count(), self.usual.len());
        let is = share(self.departed.iter().filter(|(it, _)| it.is_troubled()).count(), self.departed.len());
        let is_news = |step: &StepId| !matches!(requests.steps[*step], Step::Line(Level::Info, _));
        was - is < 0.5 && (!self.vanished.is_empty() || self.appeared.iter().any(is_news))
    }

    /// The place, in the order of all visits, at which a request is first seen off the path.
    pub fn place((request, last): (&Request<'_>, usize)) -> usize {
        request.visits.get(last + 1).map_or(request.end, |visit| visit.place)
    }
}
