//! An Approval Request in the channel: everything that an approver agrees to, beside the buttons.

use chrono::TimeDelta;
use sentinel_domain::{
    Redacted,
    approval::{ApprovalRequest, Closure},
    lifecycle::Phase,
    message::{Message, Offer, Place, Section},
    text,
    time::{date_and_clock, span},
    tool::{inputs::*, outputs::Delivery},
};

use super::delivered;
use crate::{
    Permission, Reach, Retry,
    tool::{Halt, Tool, configured},
};

impl Tool for RequestApproval {
    const PHASES: &'static [Phase] = &[Phase::ResponseProposal];
    const PERMISSION: Permission = Permission::Communication;
    const RETRY: Retry = Retry::ReadBeforeResend;

    async fn run(self, reach: &Reach) -> Result<Delivery, Halt> {
        let Self { request, place, lifetime_seconds, card } = self;
        let ApprovalRequest { id, investigation_id, .. } = &request;
        let deadline = match lifetime_seconds {
            Some(seconds) => format!("within {} of this message", span(TimeDelta::seconds(seconds.into()))),
            None => format!("by {}", date_and_clock(request.expires_at)),
        };
        let approvers = request.approvers_in_words();
        let terms = [
            text!("Nothing changes unless one of {approvers} approves request {id} {deadline}."),
            text!(
                "A reply in words is no approval. From a terminal: sentinel approve {investigation_id} --request {id}"
            ),
        ];
        let mut message = described(&request, place, request.question(), Section::plain(terms));
        message.mentions = request.chat_approvers.iter().map(|it| it.chat_user.clone()).collect();
        message.buttons = Some(request.buttons(Offer::Decision { question: request.question() }));
        let channel = configured(&reach.sources.chat)?.ask(&message, card.as_ref()).await?;
        Ok(delivered(channel, message.marker, message.headline))
    }
}

impl Tool for CloseApprovalRequest {
    const PHASES: &'static [Phase] = &[Phase::ResponseProposal, Phase::Remediation, Phase::PostMortem];
    const PERMISSION: Permission = Permission::Communication;
    const RETRY: Retry = Retry::ReadBeforeResend;

    async fn run(self, reach: &Reach) -> Result<Delivery, Halt> {
        let Self { request, place, closure } = self;
        let headline = text!("The request to roll {} was {}.", request.change(), request.closure_in_words(&closure));
        let mut message = described(&request, place, headline, Section::plain([text!("Request {}.", request.id)]));
        message.buttons = (closure == Closure::Expired).then(|| request.buttons(Offer::Renewal));
        let channel = configured(&reach.sources.chat)?.show(&message).await?;
        Ok(delivered(channel, message.marker, message.headline))
    }
}

/// `terms` come first, so that they are never what a long message loses.
fn described(request: &ApprovalRequest, place: Place, headline: Redacted, terms: Section) -> Message {
    let sections = [
        terms,
        Section::titled("Why", [request.evidence_summary.clone()]),
        Section::titled("Expected effect", [request.expected_effect.clone()]),
        Section::titled("Risk", [request.risk.clone()]),
        Section::titled("What changes", request.difference.clone()),
    ];
    let sections = sections.into_iter().filter(|section| !section.lines.is_empty()).collect();
    Message {
        rates: None,
        marker: request.id.as_str().into(),
        place,
        headline,
        sections,
        mentions: Vec::new(),
        buttons: None,
    }
}
