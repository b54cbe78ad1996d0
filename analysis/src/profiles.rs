//! Findings from profiles: the functions that grew. The two windows differ, so only shares and rates are compared.

use std::{cmp::Reverse, collections::BTreeMap};

use chrono::TimeDelta;
use sentinel_domain::{
    Figure, Redacted, Time, Window,
    evidence::{GapReason, Shortfall},
    finding::{GrownFunction, ProfileCompared},
    observation::{Reading, Resource, Stack},
    tool::{inputs::ReadFlameGraph, outputs::ProfileScan},
};

use crate::stats::elapsed;

/// An onset is the first sample that shows the fault, which may have begun this much earlier.
const MARGIN: TimeDelta = TimeDelta::minutes(1);
const LONGEST_BEFORE: TimeDelta = TimeDelta::hours(1);
/// A longer stretch would dilute a leak or a slow start.
const LONGEST_DURING: TimeDelta = TimeDelta::minutes(10);

const MOST_FUNCTIONS: usize = 3;
const MOST_NAME_CHARS: usize = 120;
/// A function has grown if it gained this share of the profile, and uses this many times as much as it did.
const GAIN: f64 = 0.1;
const GROWTH: f64 = 1.5;
/// CPU profilers usually take this many samples in a second of CPU. A gain must be so many standard errors.
const SAMPLES_PER_SECOND: f64 = 100.0;
const ERRORS: f64 = 4.0;
/// A caller whose gain is within this share of the best is named instead, since it is nearer to the service's own code.
const NEARLY: f64 = 0.98;
/// What profilers call the whole, and the frames that they fold away.
const NO_FUNCTIONS: [&str; 3] = ["total", "other", ""];

/// The windows to compare: before the fault, and during it.
pub fn windows(input: &ReadFlameGraph) -> [Window; 2] {
    let earlier = |time: Time, by| time.checked_sub_signed(by).unwrap_or(time);
    let (Window { start, end }, onset) = (input.window, input.onset.min(input.window.end));
    let healthy_until = earlier(onset, MARGIN);
    let since = onset.max(earlier(end, LONGEST_DURING)).min(earlier(end, MARGIN));
    [Window::new(start.max(earlier(healthy_until, LONGEST_BEFORE)), healthy_until), Window::new(since, end)]
}

/// Names at most three functions. The readings are those of [`windows`].
pub fn compare(before: &Reading<Stack>, during: &Reading<Stack>, input: &ReadFlameGraph) -> ProfileScan {
    let [before_window, during_window] = windows(input);
    let (Some(mut before), Some(mut during)) = (Side::of(before, before_window), Side::of(during, during_window))
    else {
        let when = if during.items.is_empty() { "since" } else { "from before" };
        let detail = format!("no {} profile {when} the onset", input.resource);
        return ProfileScan { comparison: None, shortfalls: vec![Shortfall::new(GapReason::Empty, detail)] };
    };
    let growth = during.rate / before.rate;
    let samples = [before.total, during.total].map(|seconds| seconds * SAMPLES_PER_SECOND);
    let has_grown = |usual: f64, share: f64| {
        let pooled = (usual * samples[0] + share * samples[1]) / (samples[0] + samples[1]);
        let error = (pooled * (1.0 - pooled) * (1.0 / samples[0] + 1.0 / samples[1])).sqrt();
        let is_chance = input.resource == Resource::Cpu && share - usual < ERRORS * error;
        share - usual >= GAIN && !is_chance && share * growth >= GROWTH * usual
    };

    let mut grown = Vec::new();
    while grown.len() < MOST_FUNCTIONS {
        let (earlier, now) = (before.shares(), during.shares());
        let usual = |name: &str| earlier.get(name).map_or(0.0, |it| it.share);
        let gains = now.iter().filter(|(name, it)| has_grown(usual(name), it.share));
        let gains = gains.map(|(name, it)| (*name, it, it.share - usual(name)));
        let best = gains.clone().map(|(.., gain)| gain).fold(0.0, f64::max);
        let leaders = gains.filter(|(.., gain)| *gain >= NEARLY * best);
        let Some((name, part, _)) = leaders.min_by_key(|(_, it, _)| it.depth) else { break };
        let shown = |name| Redacted::at_most(MOST_NAME_CHARS, name);
        let mostly_in = during.innermost_beneath(name).filter(|(it, share)| *it != name && *share > part.share / 2.0);
        grown.push(GrownFunction {
            name: shown(name),
            usual_share: usual(name).into(),
            share: part.share.into(),
            mostly_in: mostly_in.map(|(it, _)| shown(it)),
        });
        // Its callers and callees grew with it, and would only say the same again.
        before.leave_out(name);
        during.leave_out(name);
    }
    let (service, resource) = (input.service.clone(), input.resource);
    let comparison = Some(ProfileCompared { service, resource, growth: growth.into(), grown });
    ProfileScan { comparison, shortfalls: Vec::new() }
}

struct Side<'a> {
    stacks: Vec<&'a Stack>,
    total: f64,
    rate: f64,
}

struct Part {
    share: f64,
    /// The nearest that it comes to the root.
    depth: usize,
}

fn functions(stack: &Stack) -> impl DoubleEndedIterator<Item = &str> {
    stack.functions.iter().map(|it| it.as_str()).filter(|it| !NO_FUNCTIONS.contains(it))
}

impl<'a> Side<'a> {
    fn of(reading: &'a Reading<Stack>, window: Window) -> Option<Self> {
        let mut stacks: Vec<_> = reading.iter().filter(|it| it.value > 0.0).collect();
        // The last bits of a sum depend on its order.
        stacks.sort_by(|a, b| a.value.total_cmp(&b.value));
        let total: f64 = stacks.iter().map(|it| it.value).sum();
        let rate = total / elapsed(window.start, window.end);
        rate.is_normal().then_some(Self { stacks, total, rate })
    }

    /// With what each calls. A function that calls itself counts once.
    fn shares(&self) -> BTreeMap<&'a str, Part> {
        let mut parts: BTreeMap<&str, (Part, Option<usize>)> = BTreeMap::new();
        for (index, stack) in self.stacks.iter().enumerate() {
            for (depth, name) in functions(stack).enumerate() {
                let (part, counted_in) = parts.entry(name).or_insert((Part { share: 0.0, depth }, None));
                part.depth = part.depth.min(depth);
                if counted_in.replace(index) != Some(index) {
                    part.share += stack.value / self.total;
                }
            }
        }
        parts.into_iter().map(|(name, (part, _))| (name, part)).collect()
    }

    /// The function that itself uses most within the calls of this one, with its share of the profile.
    fn innermost_beneath(&self, name: &str) -> Option<(&'a str, f64)> {
        let mut shares = BTreeMap::new();
        for stack in self.stacks.iter().filter(|stack| functions(stack).any(|it| it == name)) {
            *shares.entry(functions(stack).next_back()?).or_default() += stack.value / self.total;
        }
        shares.into_iter().min_by_key(|(_, share)| Reverse(Figure::new(*share)))
    }

    fn leave_out(&mut self, name: &str) {
        self.stacks.retain(|stack| functions(stack).all(|it| it != name));
    }
}
