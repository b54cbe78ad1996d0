//! Log lines, in at most six searches, the most telling first.
//!
//! Errors, warnings and the rest are each read from both ends of the window, so that a flood of one kind does not crowd
//! out another. Where the two ends do not meet, the lines say so: a sample cannot show that a message is new.

use std::sync::Arc;

use async_trait::async_trait;
use futures_util::future::OptionFuture;
use sentinel_domain::{
    FailureKind, Name, Time, Window,
    evidence::Shortfall,
    observation::{LogLine, Reading},
};
use serde::Deserialize;
use serde_json::Value;
use tokio::{join, time::Instant};

use super::{
    Datadog, PATIENCE,
    search::{
        self,
        Order::{self, NewestFirst, OldestFirst},
        Page, no_room, note, text_of,
    },
    tags::{Scope, Tags, Word},
};
use crate::{
    errand::Errand,
    failures::gap,
    http::{Call, Reply},
    recent::Recent,
    source::{Answer, LogSource, Question},
};

const MOST_SEARCHES: u64 = 6;

type Found = Arc<Reply<Page<Log>>>;
pub(super) type Pages = Recent<(Kind, Order, Window), Found>;

/// What one search asks for.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Kind {
    /// Errors and warnings together, which one page often holds.
    Trouble,
    Errors,
    Warnings,
    Rest,
}

#[derive(Deserialize)]
pub(super) struct Log {
    #[serde(default, deserialize_with = "search::time")]
    timestamp: Option<Time>,
    service: Option<String>,
    host: Option<String>,
    status: Option<String>,
    message: Option<String>,
    #[serde(default)]
    tags: Tags,
    #[serde(default)]
    attributes: Value,
}

#[async_trait]
impl LogSource for Datadog {
    async fn lines(&self, question: &Question) -> Answer<Reading<LogLine>> {
        let (scope, window) = (self.scope(question.service.as_ref())?, question.window);
        let mut plan = Plan { datadog: self, scope: &scope, window, by: Instant::now() + PATIENCE, gaps: Vec::new() };

        // The rest is always read. It waits its turn only if the quota may not last for the searches that matter more.
        let (is_roomy, mut beside) = (self.logs.room(plan.by) >= MOST_SEARCHES, Plan { gaps: Vec::new(), ..plan });
        let rest = (is_roomy && Errand::is_collecting()).then(|| beside.search(Kind::Rest, NewestFirst, false));
        let (trouble, rest) = join!(plan.search(Kind::Trouble, NewestFirst, true), OptionFuture::from(rest));
        let trouble = trouble?;
        beside.gaps.into_iter().for_each(|gap| note(&mut plan.gaps, gap));
        let is_crowded = trouble.is_cut();
        let first_errors = plan.search_if(is_crowded, Kind::Errors, OldestFirst).await;
        let rest = match rest {
            Some(rest) => rest,
            None => plan.search(Kind::Rest, NewestFirst, false).await,
        };
        let last_rest = match rest {
            Err(failure) if trouble.logs().next().is_none() => return Err(failure),
            page => plan.keep(page),
        };
        let is_cut = |page: &Option<Part<'_>>| page.as_ref().is_some_and(Part::is_cut);
        let last_errors = plan.search_if(is_cut(&first_errors), Kind::Errors, NewestFirst).await;
        let first_rest = plan.search_if(is_cut(&last_rest), Kind::Rest, OldestFirst).await;
        let first_warnings = plan.search_if(is_crowded, Kind::Warnings, OldestFirst).await;

        let (mut lines, mut truncated) = (Vec::new(), false);
        for (kind, first, last) in [
            (Kind::Errors, &first_errors, last_errors.as_ref().or(Some(&trouble))),
            (Kind::Warnings, &first_warnings, Some(&trouble)),
            (Kind::Rest, &first_rest, last_rest.as_ref()),
        ] {
            let (logs, unread_since) = joined(first.as_ref(), last, window);
            let own = logs.into_iter().filter(|log| kind == Kind::Rest || log.is_warning() == (kind == Kind::Warnings));
            lines.extend(own.filter_map(|log| log.line(&scope, unread_since)));
            truncated |= unread_since.is_some();
        }
        let mut gaps = plan.gaps;
        if lines.is_empty() && !truncated {
            gaps.push(scope.nothing("indexed logs", ""));
        }
        lines.sort_by_key(|line| line.time);
        // Neither one service's silence nor the end of what was read is a sign that the source is behind.
        let newest = lines.last().and_then(|line| line.time).filter(|_| question.service.is_none() && !truncated);
        Ok(Reading { truncated, newest, gaps, ..Reading::from_iter(lines) })
    }
}

/// The searches for one question.
struct Plan<'a> {
    datadog: &'a Datadog,
    scope: &'a Scope<'a>,
    window: Window,
    /// No search waits for the quota beyond this.
    by: Instant,
    gaps: Vec<Shortfall>,
}

impl<'a> Plan<'a> {
    async fn search_if(&mut self, is_needed: bool, kind: Kind, order: Order) -> Option<Part<'a>> {
        if !is_needed {
            return None;
        }
        let page = self.search(kind, order, false).await;
        self.keep(page)
    }

    fn keep(&mut self, page: Answer<Part<'a>>) -> Option<Part<'a>> {
        page.inspect_err(|failure| note(&mut self.gaps, gap("some of the logs", failure))).ok()
    }

    /// The same search of all services will do if it was whole, and also if the quota allows no other.
    async fn search(&mut self, kind: Kind, order: Order, is_first: bool) -> Answer<Part<'a>> {
        let (Datadog { logs, recent_logs, .. }, key) = (self.datadog, (kind, order, self.window));
        let of_all = recent_logs.get(&key);
        let fetched = match &of_all {
            // Two tools ask about all services, and searches are too scarce to be spent twice.
            Some(same) if self.scope.tag().is_none() && !same.body.is_partial() => None,
            Some(whole) if !whole.body.is_cut() && !whole.body.is_partial() => None,
            _ if !is_first && logs.room(self.by) == 0 => Some(Err(no_room())),
            _ => {
                let body = search::body(&format!("{} {}", self.scope.search(), kind.term()), self.window, order);
                Some(logs.json(Call::post(["api", "v2", "logs", "events", "search"]).json(&body)).await)
            }
        };
        let (page, is_of_all) = match fetched {
            Some(Ok(page)) => (page, false),
            Some(Err(failure)) if failure.kind != FailureKind::RateLimit => return Err(failure),
            Some(Err(failure)) => (of_all.ok_or(failure)?, true),
            None => (of_all.ok_or_else(no_room)?, true),
        };
        page.body.note_gap(&mut self.gaps)?;
        if self.scope.tag().is_none() && !is_of_all {
            recent_logs.keep(key, Arc::clone(&page));
        }
        Ok(Part { page, only: self.scope.tag().filter(|_| is_of_all), window: self.window })
    }
}

/// A page from one end of the window.
struct Part<'a> {
    page: Found,
    /// The service that is asked about, if the page has others too.
    only: Option<&'a Word>,
    window: Window,
}

impl Part<'_> {
    fn is_cut(&self) -> bool {
        self.page.body.is_cut()
    }

    fn times(&self) -> impl Iterator<Item = Time> {
        self.page.body.records().filter_map(|log| log.timestamp)
    }

    fn logs(&self) -> impl Iterator<Item = &Log> {
        let timely = self.page.body.records().filter(|log| log.timestamp.is_none_or(|time| self.window.contains(time)));
        timely.filter(|log| self.only.is_none_or(|only| log.tag().is_some_and(|tag| only.is(tag))))
    }
}

/// Each log of the oldest and the newest page once, and the time from which some lie unread between them.
fn joined<'a>(first: Option<&'a Part<'_>>, last: Option<&'a Part<'_>>, window: Window) -> (Vec<&'a Log>, Option<Time>) {
    let is_partial = first.into_iter().chain(last).any(|part| part.page.body.is_partial());
    let holed = is_partial.then_some(window.start);
    if let Some(whole) = first.into_iter().chain(last).find(|part| !part.is_cut()) {
        return (whole.logs().collect(), holed);
    }
    let seam = first.and_then(|first| first.times().max()).unwrap_or(window.start);
    let is_early = |log: &&Log| log.timestamp.is_some_and(|time| time < seam);
    let early = first.into_iter().flat_map(Part::logs).filter(is_early);
    let logs = early.chain(last.into_iter().flat_map(Part::logs).filter(|log| !is_early(log))).collect();
    let do_meet = last.is_some_and(|last| last.times().any(|it| it < seam) && last.times().any(|it| it > seam));
    (logs, holed.or((!do_meet).then_some(seam)))
}

impl Kind {
    fn term(self) -> &'static str {
        match self {
            Self::Trouble => "status:(warn OR error OR critical OR alert OR emergency)",
            Self::Errors => "status:(error OR critical OR alert OR emergency)",
            Self::Warnings => "status:warn",
            Self::Rest => "-status:(warn OR error OR critical OR alert OR emergency)",
        }
    }
}

impl Log {
    fn tag(&self) -> Option<&str> {
        self.service.as_deref().or_else(|| self.tags.value("service"))
    }

    fn is_warning(&self) -> bool {
        matches!(self.status.as_deref(), Some("warn" | "warning"))
    }

    fn line(&self, scope: &Scope<'_>, unread_since: Option<Time>) -> Option<LogLine> {
        let asked = scope.tag().map(ToString::to_string);
        let id = |key: &str| text_of(&self.attributes["dd"][key]).or_else(|| text_of(&self.attributes[key]));
        Some(LogLine {
            service: scope.named(asked.as_deref().or(self.tag())?),
            instance: self.tags.pod().or_else(|| self.host.as_deref().map(Name::new)),
            time: self.timestamp,
            message: self.text()?,
            trace_id: id("trace_id").map(Into::into),
            span_id: id("span_id").map(Into::into),
            previous: false,
            unread_since,
        })
    }

    /// Datadog takes the level and the error out of a structured line, and the analysis reads them from the text.
    fn text(&self) -> Option<String> {
        const LEVELS: [&str; 8] = ["error", "fatal", "critical", "warn", "warning", "info", "debug", "notice"];
        let message = self.message.as_deref().filter(|message| !message.trim().is_empty());
        let error =
            self.attributes["error"]["message"].as_str().filter(|it| message.is_none_or(|own| !own.contains(it)));
        let text = message.into_iter().chain(error).collect::<Vec<_>>().join(": ");
        // Whatever a container writes to standard error has the status `error`, so a line's own word comes first.
        let mut words = text.split(|c: char| !c.is_ascii_alphabetic()).filter(|word| word.len() > 2).take(5);
        let states_level = words.any(|word| LEVELS.iter().any(|level| level.eq_ignore_ascii_case(word)));
        let level = match self.status.as_deref() {
            _ if text.is_empty() => return None,
            _ if states_level || text.starts_with('{') => "",
            Some("error" | "critical" | "alert" | "emergency") => "ERROR ",
            Some("warn" | "warning") => "WARN ",
            _ => "",
        };
        Some(format!("{level}{text}"))
    }
}
