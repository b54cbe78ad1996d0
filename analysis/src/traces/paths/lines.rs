//! The log lines that belong to traces, and where the absence of one can be believed.

use std::collections::{BTreeMap, HashMap, HashSet};

use sentinel_domain::{
    Name, ServiceName,
    observation::{LogLine, Reading, Span},
};

use crate::{coverage, stats::seconds};

/// An instance that logged this soon before a request and after it was being heard meanwhile.
const NEAR_SECONDS: f64 = 10.0;
/// A trace with a line this close to the newest may still be going on.
const SETTLING_SECONDS: f64 = 5.0;

#[derive(Default)]
pub struct Lines<'a> {
    /// In order of time.
    by_trace: BTreeMap<&'a str, Vec<&'a LogLine>>,
    /// When each instance wrote such a line, in order. Empty if the reading has holes.
    heard: HashMap<(&'a ServiceName, Option<&'a Name>), Vec<f64>>,
    newest: f64,
}

impl<'a> Lines<'a> {
    /// A service whose lines were only sampled has none here: any step of it could be among the unread.
    pub fn new(reading: &'a Reading<LogLine>) -> Self {
        let sampled: HashSet<_> = reading.iter().filter(|it| it.unread_since.is_some()).map(|it| &it.service).collect();
        let mut traced: Vec<_> = reading
            .iter()
            .filter(|line| !sampled.contains(&line.service))
            .filter_map(|line| Some((line.time?, line.trace_id.as_deref()?, line)))
            // Tracers write zeros where there is no trace.
            .filter(|(_, trace, _)| trace.contains(|c| c != '0'))
            .collect();
        traced.sort_unstable_by_key(|(time, trace, it)| (*time, *trace, &it.service, &it.span_id, &it.message));

        let is_whole = !reading.truncated && !coverage::has_failed_part(reading);
        let mut lines = Self::default();
        for (time, trace, line) in traced {
            lines.by_trace.entry(trace).or_default().push(line);
            lines.newest = seconds(time);
            if is_whole {
                lines.heard.entry((&line.service, line.instance.as_ref())).or_default().push(seconds(time));
            }
        }
        lines
    }

    pub fn of(&self, trace: &str) -> &[&'a LogLine] {
        self.by_trace.get(trace).map_or(&[], Vec::as_slice)
    }

    pub fn settled_traces(&self) -> impl Iterator<Item = (&'a str, &[&'a LogLine])> {
        let is_settled = |line: &&LogLine| line.time.is_some_and(|it| seconds(it) + SETTLING_SECONDS <= self.newest);
        let traces = self.by_trace.iter().map(|(trace, lines)| (*trace, lines.as_slice()));
        traces.filter(move |(_, lines)| lines.last().is_some_and(is_settled))
    }

    pub fn were_read_around(&self, span: &'a Span) -> bool {
        let Some(times) = self.heard.get(&(&span.service, span.instance.as_ref())) else { return false };
        let start = seconds(span.start);
        let (earlier, later) = times.split_at(times.partition_point(|time| *time < start));
        [earlier.last(), later.first()].iter().all(|time| time.is_some_and(|it| (it - start).abs() <= NEAR_SECONDS))
    }
}
