//! What a sampler needs of a server that stores traces.

use std::{collections::BTreeMap, sync::Arc};

use async_trait::async_trait;
use sentinel_domain::{
    Failure, FailureKind, Redacted, Window,
    evidence::{GapReason, Shortfall},
};

use super::{document::Contents, trace::Trace};
use crate::{
    failures::reported,
    http::BaseUrl,
    source::{Answer, Unready},
};

#[async_trait]
pub trait Store: Send + Sync {
    const NAME: &'static str;
    /// The traces that one search of a whole window asks for. If it finds fewer, they are all that there is.
    const PER_WINDOW: usize;
    const PER_SLICE: usize;
    /// Whether a search that is cut short gives the newest matches, rather than any.
    const IS_NEWEST_FIRST: bool;

    /// Every service's label, if a search must name one.
    async fn labels(&self) -> Answer<Option<Vec<String>>>;

    async fn search(&self, label: Option<&str>, window: Window, most: usize) -> Answer<Page>;

    /// Fetches the traces that a search only named.
    async fn complete(&self, page: Page) -> Answer<Haul> {
        Ok(page.haul)
    }
}

/// The answer to one search.
#[derive(Default)]
pub struct Page {
    pub haul: Haul,
    pub unfetched: Vec<Arc<str>>,
    /// Whether there may be more matches.
    pub is_full: bool,
}

impl Page {
    pub fn is_empty(&self) -> bool {
        !self.is_full && self.haul.traces.is_empty() && self.unfetched.is_empty()
    }
}

/// Whole traces by id, and what went wrong in getting them.
#[derive(Default, Clone)]
pub struct Haul {
    pub traces: BTreeMap<Arc<str>, Arc<Trace>>,
    pub gaps: Vec<Shortfall>,
    /// Whether there are traces that were not read.
    pub is_sample: bool,
}

impl Haul {
    /// A trace that lacks spans is left out, since their parents would seem to have spent the time themselves.
    pub fn of(contents: &Contents) -> Answer<Self> {
        let mut haul = Self::default();
        if let Some(error) = &contents.error {
            let failure = reported(error);
            if contents.traces.by_id.is_empty() {
                return Err(failure);
            }
            haul.missed(&failure);
        }
        if let Some(flaw) = &contents.traces.flaw {
            haul.note(GapReason::Unreadable, "traces that cannot be read were left out", flaw);
        }
        if let Some(why) = &contents.cut {
            haul.note(GapReason::Truncated, "traces that came only in part were left out", why);
            return Ok(haul);
        }
        let whole = contents.traces.by_id.iter().filter(|(_, trace)| !trace.is_damaged);
        haul.traces = whole.map(|(id, trace)| (id.clone(), Arc::new(trace.clone()))).collect();
        Ok(haul)
    }

    /// Of two copies of a trace the fuller is kept: spans may have arrived between them.
    pub fn absorb(&mut self, other: Self) {
        for (id, trace) in other.traces {
            let kept = self.traces.entry(id).or_insert_with(|| trace.clone());
            if kept.records.len() < trace.records.len() {
                *kept = trace;
            }
        }
        other.gaps.into_iter().for_each(|gap| self.keep(gap));
        self.is_sample |= other.is_sample;
    }

    /// Keeps the parts that were had, and fails if none of them gave a trace and one failed.
    pub fn gathered(parts: impl IntoIterator<Item = Answer<Self>>) -> Answer<Self> {
        let (mut all, mut first_failure) = (Self::default(), None);
        for part in parts {
            match part {
                Ok(part) => all.absorb(part),
                Err(failure) => {
                    all.missed(&failure);
                    first_failure.get_or_insert(failure);
                }
            }
        }
        first_failure.filter(|_| all.traces.is_empty()).map_or(Ok(all), Err)
    }

    pub fn missed(&mut self, failure: &Failure) {
        self.note(GapReason::Failed(failure.kind), "some traces", &failure.to_string());
    }

    pub fn note(&mut self, reason: GapReason, what: &str, detail: &str) {
        self.keep(Shortfall::new(reason, format!("{what}: {detail}")));
    }

    pub fn has_failed_part(&self) -> bool {
        self.gaps.iter().any(|gap| matches!(gap.reason, GapReason::Failed(_)))
    }

    /// One gap of each kind, however many traces it befell.
    fn keep(&mut self, gap: Shortfall) {
        let is_alike =
            |it: &Shortfall| it.reason == gap.reason && it.detail.split(':').next() == gap.detail.split(':').next();
        if !self.gaps.iter().any(is_alike) {
            self.gaps.push(gap);
        }
    }
}

/// What an operator should do about a failed read. `vendor` is as in the name of its table.
pub fn unready(failure: Failure, vendor: &str, base: &BaseUrl, port: u16) -> Unready {
    let prefix = vendor.to_uppercase();
    let fix = match failure.kind {
        FailureKind::Authorization => format!(
            "Set {prefix}_TOKEN, or {prefix}_USERNAME and {prefix}_PASSWORD, and `tenant` under [{vendor}] if it has tenants."
        ),
        FailureKind::RateLimit => "Wait, or raise the server's limit on queries.".to_owned(),
        FailureKind::Retryable | FailureKind::Timeout => {
            format!("Check that {base} can be reached from here, and that its storage is well.")
        }
        _ => format!(
            "Check `url` under [{vendor}] or {prefix}_URL: it is the query API, usually on port {port}, without `/api`."
        ),
    };
    Unready { failure, fix: Redacted::new(fix) }
}
