//! Reads what matters of more lines than can be read, in at most 16 queries.
//!
//! Lines that look like trouble are read from both ends of the window. The stretch between is then read without the
//! messages that flood it, so that a rare error is found and its past is known. Of the rest, a spread is read. Each line
//! says from when its like were left unread: a sample cannot show that a message is new.

use std::{collections::BTreeSet, ops::Range, time::Duration};

use futures_util::future::{join, join_all};
use sentinel_domain::{
    Failure, FailureKind, Time, Window,
    evidence::{GapReason, Shortfall},
};
use tokio::time::Instant;

use super::{
    Loki,
    api::{
        self,
        Direction::{self, Backward, Forward},
        Entry, Page, just_after,
    },
    line::LEVELS,
    shape::Shape,
};
use crate::{
    labels::quoted,
    source::{Answer, Freshness},
};

/// Plain alternatives, which Loki searches for without a regular expression engine.
const TROUBLE: &str = concat!(
    "(?i)error|fatal|panic|crit|severe|fail|warn|exception|traceback|denied|refused|timed out|",
    r#""level":40|"level":50|"level":60"#
);
const TROUBLED_LEVEL: &str = "(?i)err.*|fatal.*|panic.*|crit.*|severe.*|warn.*";

const PAGE: usize = 2000;
/// The stretch between the two ends is read in this many pages, the last of them from its end.
const ROUNDS: usize = 4;
const SPREAD: i32 = 3;
const SPREAD_PAGE: usize = 1000;
/// Once it is percent-encoded, a longer query might not pass a proxy.
const MOST_QUERY_BYTES: usize = 2400;
/// No further round starts after this.
const PATIENCE: Duration = Duration::from_secs(10);

#[derive(Default)]
pub struct Sample {
    /// Each with the time from which lines like it were left unread.
    pub entries: Vec<(Entry, Option<Time>)>,
    pub truncated: bool,
    pub gaps: Vec<Shortfall>,
}

/// Every line is of exactly one kind.
#[derive(Clone, Copy)]
pub enum Kind {
    TroubleInText,
    /// OpenTelemetry, for one, keeps the level out of the text.
    TroubleInLevel,
    Rest,
}

impl Kind {
    /// Line filters come first, where they cost least.
    pub fn query(self, selector: &str, exclusions: &str) -> String {
        let (trouble, level) = (quoted(TROUBLE), quoted(TROUBLED_LEVEL));
        let levels = |operator, joint| LEVELS.map(|label| format!("{label}{operator}{level}")).join(joint);
        match self {
            Self::TroubleInText => format!("{selector} |~ {trouble}{exclusions}"),
            Self::TroubleInLevel => format!("{selector} !~ {trouble}{exclusions} | {}", levels("=~", " or ")),
            Self::Rest => format!("{selector} !~ {trouble}{exclusions} | {}", levels("!~", " | ")),
        }
    }
}

/// It fails if a part failed and no other found a line.
pub async fn read(loki: &Loki, selector: &str, window: Window) -> Answer<Sample> {
    let by = Instant::now() + PATIENCE;
    let walk = |kind| Walk {
        loki,
        selector,
        kind,
        window,
        by,
        found: BTreeSet::new(),
        unread: api::range(window),
        floods: Vec::new(),
        failures: Vec::new(),
        is_holed: false,
    };
    let troubles = join_all([Kind::TroubleInText, Kind::TroubleInLevel].map(|kind| walk(kind).search()));
    let (mut walks, rest) = join(troubles, walk(Kind::Rest).spread()).await;
    walks.push(rest);

    let failure = walks.iter().flat_map(|walk| &walk.failures).next();
    if let Some(failure) = failure.filter(|_| walks.iter().all(|walk| walk.found.is_empty())) {
        return Err(failure.clone());
    }
    let mut sample = Sample::default();
    walks.into_iter().for_each(|walk| walk.add_to(&mut sample));
    Ok(sample)
}

/// The reading of one kind of line.
struct Walk<'a> {
    loki: &'a Loki,
    selector: &'a str,
    kind: Kind,
    window: Window,
    by: Instant,
    found: BTreeSet<Entry>,
    /// Outside it, every line has been read but for those of the floods.
    unread: Range<Time>,
    /// The messages that were left out, each with the time from which it was.
    floods: Vec<(Shape, Time)>,
    failures: Vec<Failure>,
    /// Whether Loki said that an answer was partial.
    is_holed: bool,
}

impl Walk<'_> {
    async fn search(mut self) -> Self {
        let Some(mut page) = self.narrow(Forward).await else { return self };
        if self.narrow(Backward).await.is_none() {
            return self;
        }
        for round in 1..=ROUNDS {
            if Instant::now() >= self.by {
                break;
            }
            self.leave_out_floods(&page);
            let Some(next) = self.narrow(if round < ROUNDS { Forward } else { Backward }).await else { break };
            page = next;
        }
        self
    }

    async fn spread(mut self) -> Self {
        if self.narrow(Forward).await.is_none() {
            return self;
        }
        let Range { start, end } = self.unread;
        let step = (end - start) / SPREAD;
        let slices =
            (0..SPREAD).map(|it| start + step * it..if it + 1 < SPREAD { start + step * (it + 1) } else { end });
        let slices: Vec<_> = slices.filter(|slice| !slice.is_empty()).collect();
        let pages = join_all(slices.iter().map(|slice| self.page(slice, Backward, SPREAD_PAGE))).await;
        // What is unread starts with the first slice that was not read whole.
        let mut is_whole = true;
        for (slice, page) in slices.iter().zip(pages) {
            is_whole &= self.keep(page).is_some_and(|page| !page.is_cut);
            if is_whole {
                self.unread.start = slice.end;
            }
        }
        self
    }

    /// Reads a page from one end of what is unread. It is given back if there is more to read.
    async fn narrow(&mut self, direction: Direction) -> Option<Page> {
        let page = self.page(&self.unread, direction, PAGE).await;
        let page = self.keep(page)?;
        // More lines may share the instant at which a page was cut.
        match direction {
            _ if !page.is_cut => self.unread.start = self.unread.end,
            Forward => self.unread.start = page.entries.last()?.time,
            Backward => self.unread.end = just_after(page.entries.first()?.time),
        }
        Some(page).filter(|_| !self.unread.is_empty())
    }

    async fn page(&self, range: &Range<Time>, direction: Direction, lines: usize) -> Answer<Page> {
        self.loki.page(&self.query(), range, direction, lines, Freshness::Shared).await
    }

    fn query(&self) -> String {
        self.kind.query(self.selector, &self.floods.iter().map(|(shape, _)| shape.exclusion()).collect::<String>())
    }

    fn keep(&mut self, page: Answer<Page>) -> Option<Page> {
        let page = page.map_err(|failure| self.failures.push(failure)).ok()?;
        if let Some(warning) = &page.warning {
            self.is_holed = true;
            self.failures.push(Failure::new(FailureKind::Retryable, format!("Loki warns: {warning}")));
        }
        self.found.extend(page.entries.iter().cloned());
        Some(page)
    }

    fn leave_out_floods(&mut self, page: &Page) {
        for shape in Shape::flooding(&page.entries) {
            if self.query().len() + shape.exclusion().len() <= MOST_QUERY_BYTES {
                self.floods.push((shape, self.unread.start));
            }
        }
    }

    fn add_to(self, sample: &mut Sample) {
        let holed = self.is_holed.then_some(self.window.start);
        let unread = (!self.unread.is_empty()).then_some(self.unread.start);
        sample.truncated |= !self.floods.is_empty() || (unread.is_some() && self.failures.is_empty());
        for entry in self.found {
            let flood = self.floods.iter().find(|(shape, _)| shape.matches(&entry)).map(|(_, since)| *since);
            sample.entries.push((entry, holed.or(flood).or(unread)));
        }
        for failure in self.failures {
            let gap = Shortfall::new(GapReason::Failed(failure.kind), format!("some of the logs: {failure}"));
            if !sample.gaps.contains(&gap) {
                sample.gaps.push(gap);
            }
        }
    }
}
