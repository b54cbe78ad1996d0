//! What a request does within a service, named so that its like in other requests have the same name.

use std::{collections::HashMap, fmt, sync::LazyLock};

use regex::Regex;
use sentinel_domain::{Redacted, ServiceName};

use crate::{
    logs::line::{self, Level, WILDCARD},
    pattern,
    traces::operation_text,
};

/// A message is known by this many words at most, and by this many before a value ends it.
const MOST_WORDS: usize = 12;
const FEWEST_WORDS: usize = 3;
/// How far into a line its logger says where it was written.
const HEADER_BYTES: usize = 160;
const MOST_CHARS: usize = 160;

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct StepId(usize);

#[derive(Debug, Clone, PartialEq, Eq, Hash)]
pub enum Step<'a> {
    /// Every path begins with it.
    Start,
    /// A span within the service.
    Work(Redacted),
    Call(&'a ServiceName, Redacted),
    Line(Level, String),
}

/// Each step once. Ids are in order of first use.
#[derive(Default)]
pub struct Steps<'a> {
    all: Vec<Step<'a>>,
    ids: HashMap<Step<'a>, StepId>,
    operations: HashMap<&'a str, Redacted>,
}

impl<'a> Steps<'a> {
    pub fn id(&mut self, step: Step<'a>) -> StepId {
        *self.ids.entry(step).or_insert_with_key(|step| {
            self.all.push(step.clone());
            StepId(self.all.len() - 1)
        })
    }

    pub fn operation(&mut self, name: &'a str) -> Redacted {
        self.operations.entry(name).or_insert_with(|| operation_text(name)).clone()
    }
}

impl<'a> std::ops::Index<StepId> for Steps<'a> {
    type Output = Step<'a>;

    fn index(&self, id: StepId) -> &Step<'a> {
        &self.all[id.0]
    }
}

impl<'a> Step<'a> {
    /// A line is known by the statement that wrote it: its place in the source, if it says, and its opening words. The
    /// rest is often a dump of data, in which few words are the same twice.
    pub fn line(message: &str) -> Self {
        static PLACE: LazyLock<Regex> = LazyLock::new(|| {
            pattern(r"(?-u)\b(?:[\w-]+\.(?:go|py|java|kt|scala|rs|js|ts|rb|php|cs|cc|cpp|c):|[A-Z]\w+#)\d{1,5}\b")
        });
        let (level, masked) = line::read(message);
        let place = PLACE.find(&message[..message.floor_char_boundary(HEADER_BYTES)]);
        let mut words: Vec<&str> = place.iter().map(|it| it.as_str()).collect();
        // A header has lone words between its values. The message is the first run of several.
        let (mut run, mut is_value) = (0, false);
        for word in masked.split(' ') {
            let label = word.split(['=', ':', '：', '{', '"']).next().unwrap_or_default();
            let is_data = is_value || label.is_empty() || label.contains(WILDCARD);
            is_value = word.ends_with([':', '=']);
            if !is_data {
                words.push(label);
                run += label.split(|c: char| !c.is_alphabetic()).filter(|part| !part.is_empty()).count();
            }
            if is_data || label.len() < word.len() {
                if run >= FEWEST_WORDS {
                    break;
                }
                run = 0;
            }
            if words.len() >= MOST_WORDS {
                break;
            }
        }
        Self::Line(level, words.join(" "))
    }

    pub fn level(&self) -> Option<Level> {
        match self {
            Self::Line(level, _) => Some(*level),
            _ => None,
        }
    }

    pub fn callee(&self) -> Option<&'a ServiceName> {
        match self {
            Self::Call(callee, _) => Some(callee),
            _ => None,
        }
    }

    pub fn text(&self) -> Redacted {
        Redacted::at_most(MOST_CHARS, self.to_string())
    }
}

impl fmt::Display for Step<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Start => f.write_str("the start"),
            Self::Work(operation) => write!(f, "the span {operation}"),
            Self::Call(callee, operation) if operation.as_str().is_empty() => write!(f, "the call to {callee}"),
            Self::Call(callee, operation) => write!(f, "the call to {callee} ({operation})"),
            Self::Line(_, words) => write!(f, "the log line “{words}”"),
        }
    }
}
