//! Each request that a service answered, as the steps that it took.
//!
//! Steps are ordered by walking the trace, so that two hosts' clocks are never compared across services. Whatever may
//! lack steps only because they were not recorded is left out here.

use std::{
    collections::{HashMap, HashSet},
    hash::{BuildHasher, BuildHasherDefault, DefaultHasher},
};

use sentinel_domain::{Redacted, ServiceName, Time, observation::LogLine};

use super::{
    lines::Lines,
    step::{Step, StepId, Steps},
};
use crate::{
    logs::line::Level,
    stats::seconds,
    traces::tree::{Node, Tree},
};

/// Spans deeper than this are not followed, and their trace is left out.
const MOST_DEPTH: usize = 200;
/// A span is a client's if its like have a callee's span beneath them at least this often.
const CLIENT_SHARE: f64 = 0.5;

pub struct Request<'a> {
    pub service: &'a ServiceName,
    /// Unknown where there are only logs.
    pub operation: Option<Redacted>,
    pub trace: usize,
    pub start: Time,
    pub seconds: f64,
    /// Stands for the chain of calls that led to it, each with the call before it.
    pub context: u64,
    /// Begins with [`Step::Start`].
    pub visits: Vec<Visit>,
    /// Its place in the order of all visits, once it has answered.
    pub end: usize,
    pub has_failed: bool,
    /// Whether its log lines would have been read, if it wrote any.
    pub is_logged: bool,
    /// Whether no call of it went without the callee's span.
    pub is_whole: bool,
    pub errors: Vec<&'a str>,
}

#[derive(Debug, Clone, Copy)]
pub struct Visit {
    pub step: StepId,
    /// In the order of all visits.
    pub place: usize,
    /// For a call, the request that it made.
    pub callee: Option<usize>,
    /// For a call, whether the caller has a span of its own for it.
    pub has_client: bool,
}

#[derive(Default)]
pub struct Requests<'a> {
    pub all: Vec<Request<'a>>,
    pub steps: Steps<'a>,
    places: usize,
}

/// What a walk of spans needs to know beside them.
struct Surroundings<'s, 'a> {
    lines: &'s Lines<'a>,
    /// The lines of each span of the trace.
    by_span: HashMap<&'a str, Vec<&'a LogLine>>,
    clients: &'s HashSet<(&'a ServiceName, &'a str)>,
}

impl<'a> Requests<'a> {
    /// `until` is the time up to which spans have been read.
    pub fn new(tree: &Tree<'a>, lines: &Lines<'a>, until: Time) -> Self {
        let mut traces: HashMap<&str, Vec<Node<'_, 'a>>> = HashMap::new();
        tree.nodes().for_each(|node| traces.entry(&node.span.trace_id).or_default().push(node));
        // Spans lie in memory in order of their start, so any other order would miss the cache at every one.
        let mut by_start: Vec<_> = traces.iter().collect();
        by_start.sort_by_cached_key(|(id, nodes)| (nodes[0].span.start, **id));
        let (mut requests, clients) = (Self::default(), clients(tree));
        for (trace, (id, nodes)) in by_start.into_iter().enumerate() {
            // A second root has lost its parent, which would seem not to have called it.
            let roots: Vec<_> = nodes.iter().filter(|node| node.parent().is_none()).collect();
            let [root] = roots[..] else { continue };
            if seconds(root.span.start) + root.seconds() > seconds(until) {
                continue;
            }
            let around = Surroundings { lines, by_span: by_span(nodes, lines.of(id)), clients: &clients };
            let first = requests.all.len();
            if requests.answer(*root, trace, 0, &around, 0).is_none() {
                requests.all.truncate(first);
            }
        }
        let untraced = lines.settled_traces().filter(|(id, _)| !traces.contains_key(id));
        for (trace, (_, lines)) in (traces.len()..).zip(untraced) {
            requests.read_lines(trace, lines);
        }
        requests
    }

    fn open(&mut self, service: &'a ServiceName, trace: usize, start: Time, context: u64) -> usize {
        self.all.push(Request {
            service,
            operation: None,
            trace,
            start,
            seconds: 0.0,
            context,
            visits: Vec::new(),
            end: 0,
            has_failed: false,
            is_logged: false,
            is_whole: true,
            errors: Vec::new(),
        });
        self.visit(self.all.len() - 1, Step::Start, None, false);
        self.all.len() - 1
    }

    fn visit(&mut self, request: usize, step: Step<'a>, callee: Option<usize>, has_client: bool) {
        self.places += 1;
        self.all[request].visits.push(Visit { step: self.steps.id(step), place: self.places, callee, has_client });
    }

    fn log(&mut self, request: usize, line: &'a LogLine) {
        let step = Step::line(&line.message);
        self.all[request].is_logged = true;
        self.all[request].errors.extend((step.level() == Some(Level::Error)).then_some(&*line.message));
        self.visit(request, step, None, false);
    }

    /// Adds the request that begins with this span, and those that it made. `None` if they go too deep.
    fn answer(
        &mut self,
        entry: Node<'_, 'a>,
        trace: usize,
        caller: u64,
        around: &Surroundings<'_, 'a>,
        depth: usize,
    ) -> Option<()> {
        let operation = self.steps.operation(&entry.span.operation);
        let context = hash((caller, &entry.span.service, &operation));
        let at = self.open(&entry.span.service, trace, entry.span.start, context);
        let request = &mut self.all[at];
        (request.operation, request.seconds, request.has_failed) = (Some(operation), entry.seconds(), entry.failed());
        request.is_logged = around.lines.were_read_around(entry.span);
        self.walk(entry, at, around, depth)?;
        self.places += 1;
        self.all[at].end = self.places;
        Some(())
    }

    fn walk(&mut self, node: Node<'_, 'a>, at: usize, around: &Surroundings<'_, 'a>, depth: usize) -> Option<()> {
        let depth = Some(depth + 1).filter(|it| *it <= MOST_DEPTH)?;
        let mut lines = around.by_span.get(&*node.span.span_id).into_iter().flatten().peekable();
        for child in node.children() {
            while let Some(line) = lines.next_if(|line| line.time <= Some(child.span.start)) {
                self.log(at, line);
            }
            let operation = self.steps.operation(&child.span.operation);
            if child.span.service != node.span.service {
                let Request { trace, context, visits, .. } = &self.all[at];
                let earlier = visits.iter().rev().find(|visit| visit.callee.is_some()).map(|visit| visit.step);
                let (trace, context) = (*trace, hash((context, earlier)));
                self.visit(at, Step::Call(&child.span.service, operation), Some(self.all.len()), node.is_client());
                self.answer(child, trace, context, around, depth)?;
                continue;
            }
            if child.children().next().is_none() && around.clients.contains(&name(child)) {
                self.all[at].is_whole = false;
            }
            if !child.is_client() {
                self.visit(at, Step::Work(operation), None, false);
            }
            self.walk(child, at, around, depth)?;
        }
        lines.for_each(|line| self.log(at, line));
        Some(())
    }

    /// Without spans, all that one service logs in a trace is one request. It has answered once a service that spoke
    /// before it speaks again.
    fn read_lines(&mut self, trace: usize, lines: &[&'a LogLine]) {
        let mut requests: HashMap<&ServiceName, usize> = HashMap::new();
        let (mut open, mut context): (Vec<usize>, u64) = (Vec::new(), 0);
        for (line, time) in lines.iter().filter_map(|line| Some((line, line.time?))) {
            let at = *requests.entry(&line.service).or_insert_with(|| self.open(&line.service, trace, time, context));
            context = hash(&line.service);
            self.close(&mut open, |other| other > at);
            open.extend(Some(at).filter(|at| open.last() != Some(at)));
            self.log(at, line);
        }
        self.close(&mut open, |_| true);
    }

    fn close(&mut self, open: &mut Vec<usize>, is_done: impl Fn(usize) -> bool) {
        while let Some(done) = open.pop_if(|it| is_done(*it)) {
            self.places += 1;
            self.all[done].end = self.places;
        }
    }
}

impl Request<'_> {
    pub fn position(&self, step: StepId) -> Option<usize> {
        self.visits.iter().position(|visit| visit.step == step)
    }

    pub fn is_troubled(&self) -> bool {
        self.has_failed || !self.errors.is_empty()
    }
}

fn hash(value: impl std::hash::Hash) -> u64 {
    BuildHasherDefault::<DefaultHasher>::default().hash_one(value)
}

fn name<'a>(node: Node<'_, 'a>) -> (&'a ServiceName, &'a str) {
    (&node.span.service, &node.span.operation)
}

/// The spans that are usually the caller's side of a call.
fn clients<'a>(tree: &Tree<'a>) -> HashSet<(&'a ServiceName, &'a str)> {
    let mut counts: HashMap<_, (f64, f64)> = HashMap::new();
    for node in tree.nodes() {
        let (clients, all) = counts.entry(name(node)).or_default();
        (*clients, *all) = (*clients + f64::from(node.is_client()), *all + 1.0);
    }
    counts.into_iter().filter(|(_, (clients, all))| *clients >= CLIENT_SHARE * all).map(|(name, _)| name).collect()
}

/// A line that names no span of its service goes to that service's latest request to have begun.
fn by_span<'a>(nodes: &[Node<'_, 'a>], lines: &[&'a LogLine]) -> HashMap<&'a str, Vec<&'a LogLine>> {
    let mut by_span: HashMap<&str, Vec<&LogLine>> = HashMap::new();
    if lines.is_empty() {
        return by_span;
    }
    let known: HashSet<_> = nodes.iter().map(|node| (&node.span.service, &*node.span.span_id)).collect();
    let mut entries: HashMap<&ServiceName, Vec<Node<'_, 'a>>> = HashMap::new();
    for node in nodes.iter().filter(|node| node.parent().is_none_or(|it| it.span.service != node.span.service)) {
        entries.entry(&node.span.service).or_default().push(*node);
    }
    for line in lines {
        let latest = || {
            let entries = entries.get(&line.service)?;
            let begun = entries.partition_point(|entry| Some(entry.span.start) <= line.time);
            Some(&*entries.get(begun.saturating_sub(1))?.span.span_id)
        };
        if let Some(span) = line.span_id.as_deref().filter(|id| known.contains(&(&line.service, *id))).or_else(latest) {
            by_span.entry(span).or_default().push(line);
        }
    }
    by_span
}
