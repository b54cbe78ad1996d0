//! What the Parent says in the card's thread, on the Incident and on a pull request. Each is said once.

use std::collections::BTreeSet;

use sentinel_domain::{
    Digest, EvidenceId, Name, Redacted,
    approval::Closure,
    conclusion::Conclusion,
    evidence::{Source, gaps_in_short},
    finding::{DiffOrigin, DiffSummary, PastIncident, PullRequestMerged, found},
    lifecycle::{Mode, Status},
    message::Section,
    name::ChatUser,
    text,
    tool::inputs::{AddIncidentNote, CloseApprovalRequest, CommentOnPullRequest, FindPastIncidents, PostToSlack},
};

use super::{Investigation, Turn};

const MOST_CITED: usize = 10;
const MOST_ASIDES: usize = 6;
const MOST_COMMENTS: usize = 3;

/// A message for the thread.
#[derive(Default)]
pub(super) struct Post {
    pub headline: Redacted,
    pub lines: Vec<Redacted>,
    pub sections: Vec<Section>,
    pub mentions: Vec<ChatUser>,
}

impl Turn<'_> {
    /// Keeps people up to date. It runs when the plan has nothing to do, and after the Investigation has finished.
    pub(super) fn keep_informed(&mut self) {
        if self.state.finished != Some(Status::Failed) {
            self.keep_link();
            // The answer comes within this turn, and may pass the card to another.
            if self.state.links.query.is_some() {
                return;
            }
            self.keep_presses();
            self.keep_questions();
            self.keep_post_mortem();
            self.keep_write_backs();
            self.keep_interim();
        }
        self.keep_outbox();
        self.keep_card();
        self.take_down_request();
    }

    pub(super) fn announce(&mut self) -> Option<()> {
        self.keep_link()?;
        self.keep_card();
        self.look_back();
        Some(())
    }

    pub(super) fn look_back(&mut self) {
        if let Some(incident) = self.state.incident.clone()
            && self.state.may_speak(self.policy)
            && self.policy.background.contains(&Source::Catalogue)
        {
            self.ask_once("past", "see whether this has happened before", |_| FindPastIncidents {
                incident: incident.id,
            });
        }
    }

    /// A collection that comes to the same answer as an earlier one says nothing.
    pub(super) fn post_findings(&mut self) {
        let Some(conclusion) = self.state.collection.conclusion.clone() else { return };
        let gist = Digest::of(&(conclusion.confidence, conclusion.cause()));
        let topic =
            if conclusion.all_clear.is_some() { "all-clear".to_owned() } else { format!("findings-{}", gist.short(8)) };
        let headline = match &conclusion.diagnosis {
            Some(diagnosis) => text!("Diagnosis ({} confidence): {}", conclusion.confidence, diagnosis.summary),
            None if let Some(clear) = &conclusion.all_clear => clear.summary.clone(),
            None => text!("No cause can be named yet for: {}", self.state.alert.title),
        };
        let (lines, sections) = (self.state.advice(), self.state.detail(&conclusion));
        let post = Post { headline: headline.clone(), lines: lines.clone(), sections, ..Post::default() };
        // A later lead finds that its predecessor has said this.
        let marker = format!("{}/{topic}", self.state.thread_marker().trim_end_matches("/card")).into();
        if self.state.other_lead().is_none() {
            if self.state.outbox.card.is_none() {
                self.keep_card();
            }
            self.reply(marker, "tell the channel what was found", post);
        }

        if let Some(incident) = self.state.incident.clone() {
            let cited = citations(&conclusion);
            let evidence = self.state.cited_lines(&cited).take(MOST_ASIDES).map(|it| text!("Evidence: {}", it.text));
            let (marker, lines) = (
                self.state.marker(&topic),
                lines.into_iter().chain(self.state.link_in_words()).chain(evidence).collect(),
            );
            let note = AddIncidentNote { incident: incident.id, marker, headline, lines };
            self.send(note, "put what was found where the person who was paged looks first");
        }
    }

    fn take_down_request(&mut self) {
        let Some(response) = self.state.response.as_ref().filter(|response| response.was_posted) else { return };
        let failed =
            self.state.failure.as_ref().map(|_| Closure::Revoked { reason: "its Investigation failed".into() });
        let Some(closure) = response.closure.clone().or(failed) else { return };
        let input = CloseApprovalRequest { request: response.request.clone(), place: self.state.thread(), closure };
        self.send(input, "take the buttons off a request that is no longer open");
    }

    pub(super) fn post_closing(&mut self) {
        let Some(post_mortem) = &self.state.post_mortem else { return };
        let headline = text!("The Post-Mortem draft is ready. {}", post_mortem.mitigation.summary);
        let lines =
            post_mortem.proposed_action_items.iter().map(|item| text!("Needs an owner: {}", item.text)).collect();
        let topic = format!("closed-{}", self.state.collection.number);
        let post = Post { headline, lines, ..Post::default() };
        self.post(&topic, "tell the channel how it ended, and what needs an owner", post);
        self.tell_authors();
    }

    /// The next deploy of the main branch would bring the fault back, so those who work there need to know.
    fn tell_authors(&mut self) -> Option<()> {
        let request = self.state.response.as_ref().filter(|response| response.applied)?.request.clone();
        let is_allowed = self.state.mode_for(&request.service, self.policy) >= Mode::Advise;
        if !is_allowed || !self.policy.background.contains(&Source::Repository) {
            return None;
        }
        let diagnosis = self.state.collection.conclusion.as_ref()?.diagnosis.clone()?;
        let cited = self.findings().evidence.iter().filter(|evidence| diagnosis.citations.contains(&evidence.id));
        let shipped =
            found::<PullRequestMerged>(&self.findings().evidence).filter(|(_, it)| it.service == request.service);
        let is_cited = |number: &u64| {
            found::<DiffSummary>(cited.clone()).any(|(_, diff)| diff.origin == DiffOrigin::PullRequest(*number))
        };
        let numbers: BTreeSet<_> = shipped.map(|(_, merged)| merged.number).filter(is_cited).collect();
        for number in numbers.into_iter().take(MOST_COMMENTS) {
            let topic = format!("{}-{number}", request.id);
            let comment = CommentOnPullRequest {
                service: request.service.clone(),
                number,
                marker: self.state.marker(&topic),
                headline: text!("SENTINEL rolled {}. The next deploy brings this change back.", request.change()),
                lines: vec![diagnosis.summary.clone(), text!("Long-term: {}", diagnosis.long_term_correction)],
            };
            self.send(comment, "tell the authors that their change was rolled back");
        }
        Some(())
    }

    /// What a lookout saw, after the Post-Mortem was first drafted.
    pub(super) fn post_news(&mut self, headline: Redacted) {
        let post = Post { headline, lines: vec!["The Post-Mortem has been redrafted.".into()], ..Post::default() };
        self.post(&format!("news-{}", self.state.looks), "tell the channel what has become of the workload", post);
    }

    /// Only the lead speaks, unless it is to answer someone.
    pub(super) fn post(&mut self, topic: &str, reason: &str, post: Post) {
        if self.state.other_lead().is_none() || !post.mentions.is_empty() {
            self.reply(self.state.marker(topic), reason, post);
        }
    }

    fn reply(&mut self, marker: Name, reason: &str, Post { headline, lines, sections, mentions }: Post) {
        let place = self.state.thread();
        self.send(PostToSlack { marker, place, headline, lines, sections, mentions }, reason);
    }
}

impl Investigation {
    pub(super) fn marker(&self, topic: &str) -> Name {
        format!("{}/{topic}", self.id).into()
    }

    fn detail(&self, conclusion: &Conclusion) -> Vec<Section> {
        let findings = &self.ledger.findings;
        let precedents = self.precedents().into_iter().map(|it| it.summary);
        let sections = [
            Section::titled("Evidence", self.cited_lines(&citations(conclusion))),
            Section::titled("In conflict", conclusion.conflicts.iter().take(MOST_ASIDES).map(|it| it.summary.clone())),
            Section::titled("Ruled out", conclusion.ruled_out.iter().take(MOST_ASIDES).map(|it| it.reason.clone())),
            Section::titled("What could not be seen", gaps_in_short(&findings.gaps)),
            Section::titled("The model's opinion", findings.opinions.iter().map(|it| text!("{it}"))),
            Section::titled(
                "Earlier Incidents",
                precedents.chain(findings.all::<PastIncident>().map(|it| text!("{it}"))),
            ),
            Section::titled("From the runbook", self.runbook_sections().into_iter().map(|it| it.summary)),
        ];
        sections.into_iter().filter(|section| !section.lines.is_empty()).collect()
    }
}

/// Those of the Diagnosis, or else a few for each of the first suspects.
fn citations(conclusion: &Conclusion) -> Vec<EvidenceId> {
    match &conclusion.diagnosis {
        Some(diagnosis) => diagnosis.citations.iter().take(MOST_CITED).cloned().collect(),
        None if let Some(clear) = &conclusion.all_clear => clear.citations.iter().take(MOST_CITED).cloned().collect(),
        None => conclusion.suspects.iter().take(3).flat_map(|it| it.citations.iter().take(2)).cloned().collect(),
    }
}
