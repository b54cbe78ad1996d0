//! The plan of a data incident. It shares the card, the Post-Mortem, memory and commands with every Investigation.

mod collect;
mod proposals;
mod write_back;

use schemars::JsonSchema;
use sentinel_analysis as analysis;
use sentinel_domain::{
    Name,
    conclusion::Conclusion,
    data::{Asset, ProposalView, Signal, WriteKind},
    event::Event,
    finding::{MessagePosted, PiiMarks, WrittenBack, found},
    message::{Line, Section},
    text,
    tool::{
        Outcome, ToolInput, ToolResult,
        inputs::{FileIssue, OpenDraftPullRequest},
    },
    trigger::Trigger,
};
use serde::{Deserialize, Serialize};

use super::Investigation;

/// What a data incident has left outside. It outlives every collection.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct DataView {
    /// The one that the signal is about.
    pub asset: Asset,
    /// The link to its issue, or to our comment on the one that was open.
    pub issue: Option<Name>,
    pub pull_request: Option<Name>,
    /// Each as it now stands in the catalog, refusals included.
    pub write_backs: Vec<WrittenBack>,
    pub proposals: Vec<ProposalView>,
}

impl DataView {
    pub(super) fn of(trigger: &Trigger) -> Option<Self> {
        let Trigger::Data(signal) = trigger else { return None };
        let (issue, pull_request, write_backs, proposals) = Default::default();
        Some(Self { asset: Asset::of(&signal.asset), issue, pull_request, write_backs, proposals })
    }

    pub(super) fn apply(&mut self, event: &Event) {
        match event {
            Event::Proposed(proposal) => {
                self.proposals.push(ProposalView { proposal: *proposal.clone(), closure: None })
            }
            Event::ProposalClosed { request_id, closure, .. } => {
                let closed = self.proposals.iter_mut().filter(|it| it.proposal.id == *request_id);
                closed.for_each(|it| it.closure = Some(closure.clone()));
            }
            Event::ToolFinished(ToolResult { tool, outcome: Outcome::Succeeded { evidence }, .. }) => {
                for (_, written) in found::<WrittenBack>(evidence) {
                    self.write_backs.retain(|earlier| earlier.urn != written.urn);
                    self.write_backs.push(written.clone());
                }
                for (_, MessagePosted { channel, marker, .. }) in found(evidence) {
                    match tool.as_str() {
                        FileIssue::NAME if marker.ends_with(write_back::ISSUE) => self.issue = Some(channel.clone()),
                        OpenDraftPullRequest::NAME => self.pull_request = Some(channel.clone()),
                        _ => {}
                    }
                }
            }
            _ => {}
        }
    }

    fn written(&self, kind: WriteKind) -> Option<&WrittenBack> {
        self.write_backs.iter().find(|it| it.kind == kind)
    }

    pub fn open_proposals(&self) -> impl Iterator<Item = &ProposalView> {
        self.proposals.iter().filter(|it| it.closure.is_none())
    }
}

impl Investigation {
    pub(super) fn signal(&self) -> Option<&Signal> {
        if let Trigger::Data(signal) = &self.trigger { Some(signal) } else { None }
    }

    /// What the Evidence so far comes to, for any kind of Investigation.
    pub(super) fn conclude(&self) -> Conclusion {
        match self.signal() {
            Some(signal) => analysis::data::diagnose(self.case(), signal),
            None => analysis::correlate(self.case()),
        }
    }

    fn data_cause(&self) -> Option<analysis::data::Cause> {
        analysis::data::cause(self.case(), self.signal()?)
    }

    /// Its marks were not seen to be clear.
    fn is_sensitive(&self, asset: &Asset) -> bool {
        self.ledger.findings.all::<PiiMarks>().find(|it| it.asset.urn == asset.urn).is_none_or(PiiMarks::is_sensitive)
    }

    /// For the card.
    pub(super) fn data_sections(&self) -> Vec<Section> {
        let Some(data) = &self.data else { return Vec::new() };
        let radius = self.on_show().0.triage.as_ref().and_then(|it| it.blast_radius.as_ref());
        let links = [("The issue", &data.issue), ("A draft pull request", &data.pull_request)].into_iter();
        let links =
            links.filter_map(|(words, link)| Some(Line { text: words.into(), link: Some(link.as_deref()?.into()) }));
        let written = data.write_backs.iter().map(|it| text!("In the catalog: {}", it.title).into());
        vec![
            Section::titled("Blast radius", radius.map(|it| it.summary.clone())),
            Section::titled("Left behind", links.chain(written)),
        ]
    }
}
