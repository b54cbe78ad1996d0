//! Whether a departure begins where it is seen, or follows from another service.

use std::collections::{BTreeMap, BTreeSet, HashMap};

use sentinel_domain::{
    ServiceName,
    finding::{PathLead, PathLink},
};

use super::{
    departure::Departure,
    requests::{Request, Requests},
    step::{Step, StepId},
};
use crate::stats::{median, seconds};

/// The share of a departure's requests in which something must hold for it to be the explanation.
const MOST: f64 = 0.7;
/// A caller may have given up on a callee that takes this many times as long as it did, and this much longer.
const SLOWER_BY: f64 = 3.0;
const LEAST_ADDED_SECONDS: f64 = 0.1;
/// A callee that answers in this share of its usual time has not done its work.
const HASTY: f64 = 0.25;
const MOST_ERROR_BYTES: usize = 2000;

pub struct Blame<'b, 'a> {
    requests: &'b Requests<'a>,
    /// For each trace, each service that departs in it, and where it first does.
    firsts: HashMap<usize, BTreeMap<&'a ServiceName, usize>>,
    /// For each call, the services that leave their path on its answer.
    stopped_by: BTreeMap<StepId, BTreeSet<&'a ServiceName>>,
}

impl<'b, 'a> Blame<'b, 'a> {
    pub fn new<'d>(requests: &'b Requests<'a>, departures: impl Iterator<Item = &'d Departure<'d, 'a>>) -> Self
    where
        'a: 'd,
    {
        let mut blame = Self { requests, firsts: HashMap::new(), stopped_by: BTreeMap::new() };
        for departure in departures {
            for (request, last) in &departure.departed {
                let first = blame.firsts.entry(request.trace).or_default().entry(request.service).or_insert(usize::MAX);
                *first = Departure::place((request, *last)).min(*first);
            }
            if let Some((call, (request, _))) = blame.last_call(departure).zip(departure.departed.first()) {
                blame.stopped_by.entry(call).or_default().insert(request.service);
            }
        }
        blame
    }

    pub fn lead(&self, departure: &Departure<'_, 'a>) -> Option<PathLead> {
        let (service, link) = (self.departed_first(departure).map(|it| (it, PathLink::DepartedFirst)))
            .or_else(|| self.named_in_error(departure).map(|it| (it, PathLink::Unreachable)))
            .or_else(|| self.answer(departure))?;
        Some(PathLead { service: service.clone(), link })
    }

    /// The service that most often leaves its path first in the same traces.
    fn departed_first(&self, departure: &Departure<'_, 'a>) -> Option<&'a ServiceName> {
        let mut counts: BTreeMap<&ServiceName, usize> = BTreeMap::new();
        for (request, last) in &departure.departed {
            let others = self.firsts.get(&request.trace).into_iter().flatten();
            let first = others.min_by_key(|(_, place)| **place).filter(|(service, place)| {
                **service != request.service && **place < Departure::place((request, *last))
            });
            first.into_iter().for_each(|(service, _)| *counts.entry(service).or_default() += 1);
        }
        let explained = counts.values().sum();
        counts.into_iter().max_by_key(|(_, count)| *count).filter(|_| is_most(explained, departure)).map(|it| it.0)
    }

    /// The callee of the first call that vanished, if the requests log errors that name it.
    fn named_in_error(&self, departure: &Departure<'_, 'a>) -> Option<&'a ServiceName> {
        let callee = departure.vanished.iter().find_map(|step| self.requests.steps[*step].callee())?;
        let names_it = |error: &&str| {
            let mut words = error[..error.floor_char_boundary(MOST_ERROR_BYTES)]
                .split(|c: char| !c.is_alphanumeric() && c != '-' && c != '_');
            words.any(|word| word == callee.as_str())
        };
        let named = departure.departed.iter().filter(|(request, _)| request.errors.iter().any(names_it));
        is_most(named.count(), departure).then_some(callee)
    }

    /// The call on whose answer most of the requests leave their path.
    fn last_call(&self, departure: &Departure<'_, 'a>) -> Option<StepId> {
        let (step, count) = last_step(departure)?;
        (self.requests.steps[step].callee().is_some() && is_most(count, departure)).then_some(step)
    }

    /// A callee that keeps to its own path may still give a wrong answer. That takes a sign from beyond this one
    /// caller, which may as well have broken on a good answer.
    fn answer(&self, departure: &Departure<'_, 'a>) -> Option<(&'a ServiceName, PathLink)> {
        let call = self.last_call(departure)?;
        let answered = |request: &Request<'_>, at: usize| {
            let visit = request.visits.get(at).filter(|visit| visit.step == call)?;
            self.requests.all.get(visit.callee?)
        };
        let now: Vec<_> = departure.departed.iter().filter_map(|(request, last)| answered(request, *last)).collect();
        let was = median(departure.usual.iter().filter_map(|it| Some(answered(it, it.position(call)?)?.seconds)));
        let (was, is) = was.zip(median(now.iter().map(|it| it.seconds)))?;
        let link = if is_most(now.iter().filter(|it| it.has_failed).count(), departure) {
            PathLink::Failed
        } else if is >= SLOWER_BY * was && is - was >= LEAST_ADDED_SECONDS {
            PathLink::Slow
        } else if is < HASTY * was || self.stopped_by.get(&call).is_some_and(|callers| callers.len() > 1) {
            PathLink::WrongAnswer
        } else {
            return None;
        };
        Some((self.requests.steps[call].callee()?, link))
    }

    /// Whether all that vanished is calls that only their callees recorded, and those have since recorded nothing.
    /// Their spans may simply be lost.
    pub fn may_be_unrecorded(&self, departure: &Departure<'_, 'a>, last_heard: &HashMap<&ServiceName, f64>) -> bool {
        let Some((first, _)) = departure.departed.first() else { return false };
        let is_unrecorded = |step: &StepId| {
            let Step::Call(callee, _) = &self.requests.steps[*step] else { return false };
            let visit = departure.usual.iter().find_map(|request| request.visits.get(request.position(*step)?));
            visit.is_some_and(|it| !it.has_client) && last_heard.get(callee).is_none_or(|it| *it < seconds(first.start))
        };
        departure.appeared.is_empty() && departure.vanished.iter().all(is_unrecorded)
    }
}

/// The commonest last step on the usual path, and how many requests have it.
pub fn last_step(departure: &Departure<'_, '_>) -> Option<(StepId, usize)> {
    let mut counts: BTreeMap<StepId, usize> = BTreeMap::new();
    for visit in departure.departed.iter().filter_map(|(request, last)| request.visits.get(*last)) {
        *counts.entry(visit.step).or_default() += 1;
    }
    counts.into_iter().max_by_key(|(_, count)| *count)
}

fn is_most(count: usize, departure: &Departure<'_, '_>) -> bool {
    count as f64 >= MOST * departure.departed.len() as f64
}
