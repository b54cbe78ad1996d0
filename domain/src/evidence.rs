//! Evidence, and the gaps in it.

use std::{collections::BTreeSet, fmt};

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::{
    CallId, ContextId, Digest, EvidenceId, FailureKind, Name, Redacted, ServiceName, Window,
    figure::listed,
    finding::Finding,
    receipt::{Reached, Receipt},
    text,
    tool::{ToolInput, inputs::DiffCommit},
};

/// A kind of source. Which provider stands behind it is an installation's choice.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Source {
    Metrics,
    Logs,
    Traces,
    Topology,
    Changes,
    Code,
    Database,
    Cluster,
    Paging,
    Chat,
    /// A context that the Parent Investigation spawned.
    Investigator,
    /// Alert rules, uptime checks, objectives, dashboards, queues and the CDN.
    Monitors,
    /// What a code host keeps beside commits and pull requests.
    Repository,
    /// The service catalogue.
    Catalogue,
    /// CPU and memory profiles.
    Profiles,
    /// What earlier Investigations left.
    Memory,
    /// The Markdown runbooks that the service catalogue names.
    Runbooks,
    /// The issues of a repository.
    Issues,
    /// A data catalog, such as DataHub. The service catalogue is another thing.
    Catalog,
    /// The repository that holds the data pipelines' code.
    Pipelines,
}

impl Source {
    /// Whether it tells what the team already knew, which is never proof of the present.
    pub fn is_lore(self) -> bool {
        matches!(self, Self::Memory | Self::Runbooks)
    }
}

impl fmt::Display for Source {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(&format!("{self:?}").to_lowercase())
    }
}

/// A commit's diff comes from a background source, but weighs as a pull request's does.
fn counts_as(source: Source, tool: &Name) -> Source {
    if tool.as_str() == DiffCommit::NAME { Source::Code } else { source }
}

/// One Finding, with where it came from.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct Evidence {
    pub id: EvidenceId,
    pub source: Source,
    /// The service or node that it is about, or `*` for several.
    pub service: ServiceName,
    pub window: Window,
    /// The Finding in words. It is for people: no rule reads it.
    pub claim: Redacted,
    pub provenance: Provenance,
    pub finding: Finding,
}

impl Evidence {
    pub fn new(finding: Finding, source: Source, window: Window, provenance: Provenance) -> Self {
        Self {
            id: EvidenceId::new(format!("ev-{}", Digest::of(&finding).short(12))),
            source,
            service: finding.service().cloned().unwrap_or_else(|| ServiceName::new("*")),
            window,
            claim: Redacted::new(finding.to_string()),
            provenance,
            finding,
        }
    }

    /// The source that rules take it to be from.
    pub fn counts_as(&self) -> Source {
        counts_as(self.source, &self.provenance.tool)
    }
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct Provenance {
    /// The outside system that answered, or `replay`.
    pub provider: Name,
    pub tool: Name,
    pub call_id: CallId,
    pub context_id: ContextId,
    /// `None` where no outside system was asked.
    #[serde(default)]
    pub receipt: Option<Receipt>,
    /// Where a person can see it at its source.
    #[serde(default)]
    pub link: Option<Redacted>,
}

impl Provenance {
    pub fn has_receipt(&self, reached: Reached) -> bool {
        self.receipt == Some(Receipt::new(reached, &self.tool))
    }
}

/// Stored gaps are recognised by these words.
const NO_LATENCY: &str = "requests are counted, but their latency is missing";

/// Something that could not be seen. It is never a sign of health.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, JsonSchema)]
pub struct EvidenceGap {
    pub source: Source,
    /// `None` when it concerns every service.
    pub service: Option<ServiceName>,
    pub reason: GapReason,
    pub detail: Redacted,
    pub tool: Name,
}

impl EvidenceGap {
    /// The source that rules take it to be in.
    pub fn counts_as(&self) -> Source {
        counts_as(self.source, &self.tool)
    }

    /// Whether it began as [`Shortfall::no_latency`].
    pub fn hides_latency(&self) -> bool {
        self.source == Source::Metrics && self.reason == GapReason::Empty && self.detail.starts_with(NO_LATENCY)
    }

    pub fn concerns(&self, service: &ServiceName) -> bool {
        self.service.as_ref().is_none_or(|own| own == service)
    }
}

impl fmt::Display for EvidenceGap {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match &self.service {
            Some(service) => write!(f, "{} for {service}: {}", self.source, self.detail),
            None => write!(f, "{}: {}", self.source, self.detail),
        }
    }
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum GapReason {
    /// This installation has no such source.
    NotConfigured,
    /// The source is there, and lacks this part: the account's plan does not have it, or it is not turned on.
    NotOffered,
    /// The source answered with nothing.
    Empty,
    /// The source's newest record is older than the alert.
    Lagging,
    /// A limit cut the answer short.
    Truncated,
    /// The window holds too little from before the fault. Triage widens it while it can.
    WindowTooShort,
    /// The source answered with something that the analysis could not interpret.
    Unreadable,
    #[serde(untagged)]
    Failed(FailureKind),
}

/// A gap as an analysis or a tool body reports it. The tool handle adds the source and the tool.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct Shortfall {
    pub reason: GapReason,
    /// `None` stands for whatever the call asked about.
    pub service: Option<ServiceName>,
    pub detail: Redacted,
}

impl Shortfall {
    pub fn new(reason: GapReason, detail: impl AsRef<str>) -> Self {
        Self { reason, service: None, detail: Redacted::at_most(300, detail) }
    }

    /// The source counts a service's requests, and should therefore have their latency, but has none.
    pub fn no_latency(service: Option<ServiceName>, why: &str) -> Self {
        Self { service, ..Self::new(GapReason::Empty, format!("{NO_LATENCY}: {why}")) }
    }
}

/// The gaps for a hurried reader: a line for each source that fell short, and one for all that are not there.
pub fn gaps_in_short(gaps: &[EvidenceGap]) -> Vec<Redacted> {
    let (absent, short): (BTreeSet<_>, BTreeSet<_>) =
        gaps.iter().partition(|gap| gap.reason == GapReason::NotConfigured);
    let short: Vec<_> = short.into_iter().collect();
    let by_source = short.chunk_by(|one, other| one.source == other.source).filter_map(<[_]>::split_first);
    // Several tools meet the same gap, and one that concerns every service covers each.
    let news = |first: &EvidenceGap, others: &[&EvidenceGap]| {
        let is_told = |it: &EvidenceGap| it.detail == first.detail && first.service.iter().all(|own| it.concerns(own));
        others.iter().filter(|it| !is_told(it)).map(|it| (&it.service, &it.detail)).collect::<BTreeSet<_>>().len()
    };
    let lines = by_source.map(|(first, others)| match news(first, others) {
        0 => text!("{first}"),
        more => text!("{first} (and {more} more)"),
    });
    let absent = absent.first().map(|_| text!("not available here: {}", listed(absent.iter().map(|gap| gap.source))));
    lines.chain(absent).collect()
}
