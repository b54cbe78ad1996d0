//! What a data incident leaves: an issue, a draft pull request, and a Post-Mortem and an SLA in the catalog.

use sentinel_analysis::data::Cause;
use sentinel_domain::{
    Digest, Redacted,
    data::{Asset, Direction, Signal, WriteKind},
    finding::{AssetListed, Lineage},
    lifecycle::{Mode, Phase},
    message::{Line, Section},
    post_mortem::PostMortem,
    text,
    tool::inputs::{FileIssue, OpenDraftPullRequest, WriteAssertion, WritePostMortem},
};

use crate::investigation::{Investigation, Turn};

/// The topic of its issue's marker.
pub(super) const ISSUE: &str = "data-issue";
const MOST_READERS: usize = 10;

impl Turn<'_> {
    /// Each is sent once. The guardrail is in the tools, and nothing here can go round it.
    pub(in crate::investigation) fn keep_write_backs(&mut self) -> Option<()> {
        let signal = self.state.signal().filter(|_| self.state.may_speak(self.policy))?.clone();
        self.apply_approved();
        let is_drafted = self.state.phase == Phase::PostMortem && self.state.collection.post_mortem_drafted;
        let is_listed = self.state.ledger.findings.all::<AssetListed>().all(|it| it.exists);
        let draft = self.state.post_mortem.clone().filter(|_| is_drafted && is_listed)?;
        let (data, cause) =
            (self.state.data.as_ref()?, self.state.data_cause().filter(|_| !self.state.is_marked_wrong()));
        let (is_written, is_refused) =
            (data.written(WriteKind::PostMortem).is_some(), data.written(WriteKind::Refusal).is_some());
        let is_closing = self.state.finished.is_none();

        // A person's correction must reach the catalog, or the next incident would read a cause that is wrong.
        // One version at a time keeps an old one from landing last.
        if (is_closing || is_written) && !is_refused && !self.state.outbox.carries::<WritePostMortem>() {
            let version = Digest::of(&(&draft.summary, self.state.reviews));
            let input = WritePostMortem {
                marker: self.state.marker(&format!("post-mortem-{}", version.short(8))),
                signal: signal.clone(),
                assets: Vec::from_iter(self.state.data_cause().map(|it| it.asset)),
                post_mortem: Box::new(draft.clone()),
                is_update: is_written,
            };
            self.send_regardless(input, "leave the Post-Mortem where the next incident will look");
        }
        if let Some(Cause { asset, sla, .. }) = cause.clone().filter(|_| !is_refused) {
            let is_clear = !self.state.is_sensitive(&asset) && !self.state.is_sensitive(&Asset::of(&signal.asset));
            if is_written || (is_closing && is_clear && self.state.mode(self.policy) == Mode::DryRun) {
                let marker = self.state.marker(&format!("sla-{}", Digest::of(&(&asset, &sla)).short(8)));
                self.send_regardless(
                    WriteAssertion { marker, signal: signal.clone(), asset, sla },
                    "state what it should do from now on",
                );
            }
        }
        if is_closing {
            self.send_regardless(self.state.data_issue(&signal, &draft, cause.as_ref()), "have it tracked");
            if let Some(fix) = cause.as_ref().and_then(|cause| self.state.mechanical_fix(cause)) {
                self.send_regardless(fix, "the fix takes no judgement");
            }
        }
        self.make_proposals(&signal, cause.as_ref());
        Some(())
    }
}

impl Investigation {
    /// It is titled after the asset where the fault began, so that every failure which follows from it meets there.
    fn data_issue(&self, signal: &Signal, draft: &PostMortem, cause: Option<&Cause>) -> FileIssue {
        let asset = cause.map_or_else(|| Asset::of(&signal.asset), |it| it.asset.clone());
        let facts = draft.facts.iter().map(|it| Line::from(text!("{} ({})", it.claim, it.evidence)));
        let steps =
            self.advice().into_iter().chain(draft.long_term_correction.iter().map(|it| text!("Long-term: {it}")));
        FileIssue {
            service: None,
            is_about_data: true,
            marker: self.marker(ISSUE),
            title: text!("Data incident in {asset}"),
            lines: vec![
                text!("{}.", draft.title.trim_end_matches('.')),
                text!("{} Confidence: {}.", draft.summary, draft.confidence),
                draft.blast_radius.summary.clone(),
                text!("For the whole Investigation: sentinel status {}", self.id),
            ],
            brief: vec![Section::titled("What to do", steps), Section::titled("Evidence", facts.take(20))],
        }
    }

    /// Its repository may be public, so it says no more than its diff does.
    fn mechanical_fix(&self, Cause { asset, column, renamed_to, .. }: &Cause) -> Option<OpenDraftPullRequest> {
        let (from, to) = column.clone().zip(renamed_to.clone())?;
        let mut all = self.ledger.findings.all::<Lineage>();
        let fed = all.find(|it| it.asset.urn == asset.urn && it.direction == Direction::Downstream)?;
        let readers = fed.readers().take(MOST_READERS).cloned().collect();
        let note = Redacted::new(
            "This follows the new name, and keeps each model's own columns as they are. It has not been run.",
        );
        Some(OpenDraftPullRequest {
            marker: self.marker("fix"),
            headline: text!("Read {to} in place of {from} from {asset}"),
            lines: vec![note, text!("For the reason: sentinel status {}", self.id)],
            asset: asset.clone(),
            readers,
            from,
            to,
        })
    }
}
