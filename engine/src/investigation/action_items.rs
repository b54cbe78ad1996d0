//! A Post-Mortem's action items: who takes one on, and the issue that then tracks it.

use sentinel_domain::{
    Name, Redacted,
    approval::{Principal, Refusal},
    conclusion::{Conclusion, Subject},
    event::Event,
    finding::{MessagePosted, found},
    lifecycle::Mode,
    message::{Line, Section},
    post_mortem::{Fact, PostMortem},
    text,
    tool::{Outcome, ToolInput, ToolResult, inputs::FileIssue},
};

use super::{Investigation, Turn, commands::wrong_state};

const MOST_FACTS: usize = 20;

impl Turn<'_> {
    pub(super) fn accept_action_item(&mut self, by: Principal, item: Name, owner: Redacted) -> Result<(), Refusal> {
        if by == Principal::Operator {
            return Err(Refusal::NeedsPerson);
        }
        if owner.is_empty() {
            return Err(Refusal::Malformed { detail: "an accepted action item needs an owner".into() });
        }
        if !self.state.post_mortem.iter().flat_map(|it| &it.proposed_action_items).any(|proposed| proposed.id == item) {
            return Err(wrong_state(format!("the Post-Mortem proposes no action item {item}")));
        }
        self.emit(Event::ActionItemAccepted { by, item: item.clone(), owner });
        self.file_issue(&item);
        Ok(())
    }

    pub(super) fn complete_action_item(&mut self, by: Principal, item: Name) -> Result<(), Refusal> {
        if by == Principal::Operator {
            return Err(Refusal::NeedsPerson);
        }
        let is_open = |draft: &PostMortem| {
            draft.proposed_action_items.iter().any(|it| it.id == item)
                || draft.accepted_action_items.iter().any(|it| it.id == item && it.completed_by.is_none())
        };
        if !self.state.post_mortem.iter().any(is_open) {
            return Err(wrong_state(format!("the Post-Mortem has no open action item {item}")));
        }
        self.emit(Event::ActionItemCompleted { by, item });
        Ok(())
    }

    /// A person asked for it, so it does not matter whether the channel ever heard of the Investigation.
    fn file_issue(&mut self, item: &Name) -> Option<()> {
        let input = self.state.issue_for(item).filter(|_| self.policy.files_action_items)?;
        let mode = self.state.mode(self.policy);
        let is_held_back = mode >= Mode::Advise && self.policy.mode_of(input.service.as_ref()) < Mode::Advise;
        if self.state.may_speak(self.policy) && !is_held_back {
            self.send_regardless(input, "track the action item that was accepted");
        }
        Some(())
    }
}

impl Investigation {
    fn issue_for(&self, item: &Name) -> Option<FileIssue> {
        let draft = self.post_mortem.as_ref()?;
        let accepted = draft.accepted_action_items.iter().find(|it| it.id == *item)?;
        let (collection, findings) = self.on_show();
        let conclusion = collection.conclusion.as_ref().filter(|_| !self.is_marked_wrong());
        let service = match conclusion.and_then(Conclusion::cause) {
            Some((Subject::Service(service), _)) => Some(service.clone()),
            _ => self.alert.service.clone(),
        };
        let fact = |Fact { evidence, source, claim }: &Fact| Line {
            text: text!("{claim} ({source}, {evidence})"),
            link: findings.evidence.iter().find(|it| it.id == *evidence).and_then(|it| it.provenance.link.clone()),
        };
        let confidence = draft.review.clone().unwrap_or_else(|| text!("Confidence: {}.", draft.confidence));
        Some(FileIssue {
            service,
            is_about_data: self.data.is_some(),
            marker: self.marker(item),
            title: accepted.text.clone(),
            lines: vec![
                accepted.text.clone(),
                text!("Owner: {}. Accepted by {}.", accepted.owner, accepted.accepted_by),
                text!(
                    "From incident {}, {}. For its Post-Mortem: sentinel post-mortem {}",
                    draft.external_id,
                    draft.title,
                    self.id
                ),
            ],
            brief: vec![
                Section::titled("What happened", [draft.summary.clone(), confidence, draft.mitigation.summary.clone()]),
                Section::titled("Evidence", draft.facts.iter().take(MOST_FACTS).map(fact)),
            ],
        })
    }

    pub(super) fn note_filed_issue(&mut self, ToolResult { tool, outcome, .. }: &ToolResult) {
        let (FileIssue::NAME, Outcome::Succeeded { evidence }) = (tool.as_str(), outcome) else { return };
        for (_, MessagePosted { marker, channel, .. }) in found(evidence) {
            let items = self.post_mortem.iter_mut().flat_map(|it| &mut it.accepted_action_items);
            items.filter(|it| marker.ends_with(&format!("/{}", it.id))).for_each(|it| it.issue = Some(channel.clone()));
        }
    }
}
