//! Makes log lines of a file's lines: a stack trace goes with the message that it belongs to.

use std::{collections::BTreeMap, sync::LazyLock};

use chrono::TimeDelta;
use regex::Regex;
use sentinel_domain::{Time, observation::LogLine, redaction::export::without_colour};

use super::{
    line::{self, Output},
    origin::{Origin, Origins},
    pattern, stamp,
};
use crate::bundle::{error::Cause, limits::MAX_RECORD_BYTES};

/// A runtime stamps the lines of one stack trace within this time.
const TRACE_TAKES: TimeDelta = TimeDelta::seconds(1);

pub struct Entries<'a> {
    origins: &'a Origins,
    of_file: Origin,
    near: Time,
    /// By prefix, since the output of several containers may be interleaved.
    streams: BTreeMap<String, Stream>,
}

struct Stream {
    origin: Origin,
    lines: Vec<LogLine>,
    /// The start of a line that the runtime cut.
    partial: Option<Output>,
    trace: Trace,
}

impl<'a> Entries<'a> {
    pub fn new(origins: &'a Origins, of_file: Origin, near: Time) -> Self {
        Self { origins, of_file, near, streams: BTreeMap::new() }
    }

    pub fn add(&mut self, text: &str) -> Result<(), Cause> {
        // Rotating a file that is still open leaves zeros at its start, and a web page's spaces may not break.
        let text = without_colour(text.trim_matches('\0')).replace('\u{a0}', " ");
        if self.streams.is_empty() && (text.trim() == "[" || text.starts_with("[{\"")) {
            return Err("this starts a JSON array; write an object to a line, as jq -c '.[]' does".to_owned());
        }
        let prefixed = line::prefixed(&text);
        let (prefix, text) = prefixed.map_or(("", &*text), |(_, prefix, rest)| (prefix, rest));
        let stream = self.streams.entry(prefix.to_owned()).or_insert_with(|| {
            let named = prefixed.map(|(pod, ..)| Origin { previous: self.of_file.previous, ..self.origins.of(pod) });
            let origin = named.unwrap_or_else(|| self.of_file.clone());
            Stream { origin, lines: Vec::new(), partial: None, trace: Trace::default() }
        });
        let mut output = line::output(text)?;
        if let Some(start) = stream.partial.take() {
            output = Output { text: start.text + &output.text, is_partial: output.is_partial, ..start };
        }
        if output.is_partial && output.text.len() < MAX_RECORD_BYTES {
            stream.partial = Some(output);
            return Ok(());
        }
        stream.add(output, self.near)
    }

    pub fn finish(self) -> Vec<LogLine> {
        self.streams.into_values().flat_map(Stream::finish).collect()
    }
}

impl Stream {
    fn add(&mut self, Output { time, text, may_continue, .. }: Output, near: Time) -> Result<(), Cause> {
        let text = text.trim_end();
        if text.is_empty() {
            return Ok(());
        }
        let fields = line::fields(text, time.is_some())?;
        let own_time = match time.or(fields.time) {
            Some(_) => fields.time,
            None => stamp::within(text, near)?,
        };
        let last = self.lines.last_mut();
        let last_time = last.as_ref().and_then(|last| last.time);
        let is_soon = time.zip(last_time).is_none_or(|(time, last)| (time - last).abs() <= TRACE_TAKES);
        let has_room = |last: &&mut LogLine| last.message.len() + text.len() < MAX_RECORD_BYTES;
        if let Some(last) = last.filter(has_room).filter(|_| may_continue && is_soon && own_time.is_none())
            && self.trace.takes(text)
        {
            last.message.extend(["\n", text]);
            return Ok(());
        }

        let time = time.or(own_time).or(last_time);
        if time.is_none() {
            stamp::check_order(text)?;
        }
        self.trace = Trace::after(text);
        let line::Fields { trace_id, span_id, .. } = fields;
        self.push(time, text, trace_id, span_id);
        Ok(())
    }

    fn push(&mut self, time: Option<Time>, text: &str, trace_id: Option<Id>, span_id: Option<Id>) {
        let Origin { service, instance, previous } = self.origin.clone();
        let message = text.trim_start().to_owned();
        self.lines.push(LogLine { service, instance, time, message, trace_id, span_id, previous, unread_since: None });
    }

    /// A banner above the first time is no later than that. With no time at all, it would count in every window.
    fn finish(mut self) -> Vec<LogLine> {
        if let Some(cut_off) = self.partial.take() {
            self.push(cut_off.time, &cut_off.text, None, None);
        }
        let first = self.lines.iter().find_map(|line| line.time);
        self.lines.iter_mut().take_while(|line| line.time.is_none()).for_each(|line| line.time = first);
        self.lines
    }
}

type Id = std::sync::Arc<str>;

/// How far a stack trace has got, in the latest message.
#[derive(Default, Clone, Copy, PartialEq)]
enum Trace {
    /// The message reports no trouble, so a trace that follows is a crash, and a message of its own.
    #[default]
    Unexpected,
    Expected,
    /// Java and its like name the exception first, and Python last.
    Begun,
    Python,
    Go,
    /// Rust's message is on the next line.
    Panicked,
}

impl Trace {
    fn after(first_line: &str) -> Self {
        static TROUBLE: LazyLock<Regex> = LazyLock::new(|| pattern(r"(?i-u)err|warn|fatal|severe|crit|fail|exception"));
        match first_line {
            _ if first_line.starts_with('{') => Self::Unexpected,
            _ if first_line.starts_with("Traceback (") => Self::Python,
            _ if first_line.contains("panicked at ") && first_line.ends_with(':') => Self::Panicked,
            _ if is_exception(first_line) => Self::Begun,
            _ if TROUBLE.is_match(first_line) => Self::Expected,
            _ => Self::Unexpected,
        }
    }

    /// Whether the line goes on with the message.
    fn takes(&mut self, line: &str) -> bool {
        static LEVEL: LazyLock<Regex> = LazyLock::new(|| {
            pattern(r#"^\s*(?:\{"|\[?(?i-u:trace|debug|info|notice|warn|warning|error|fatal)(?-u:\b))"#)
        });
        static LINK: LazyLock<Regex> = LazyLock::new(|| {
            pattern(r"^(?:\s|Caused by:|at \S+ ?\(|\[signal |stack backtrace:|note: run with |[}\])]+[,;]?$)")
        });
        static GO: LazyLock<Regex> = LazyLock::new(|| pattern(r"^(?:\S+\(.*\)$|created by |exit status )"));
        *self = match *self {
            // Loggers pad a level to its width.
            _ if LEVEL.is_match(line) && !is_exception(line) => return false,
            Self::Panicked => Self::Begun,
            _ if line.starts_with("goroutine ") && line.ends_with("]:") => Self::Go,
            same if LINK.is_match(line) => same,
            Self::Go if GO.is_match(line) => Self::Go,
            Self::Expected if line.starts_with("Traceback (") => Self::Python,
            Self::Expected | Self::Python if is_exception(line) => Self::Begun,
            Self::Begun if line.starts_with("During handling of ") || line.starts_with("The above exception ") => {
                Self::Expected
            }
            _ => return false,
        };
        true
    }
}

fn is_exception(line: &str) -> bool {
    static EXCEPTION: LazyLock<Regex> = LazyLock::new(|| {
        pattern(
            r"^(?:[A-Za-z_$][A-Za-z0-9_.$]*)?(?:Error|Exception|Timeout)(?::|$)|^(?:[a-z0-9_]+\.)+[A-Z][A-Za-z0-9_$]*:",
        )
    });
    EXCEPTION.is_match(line)
}
