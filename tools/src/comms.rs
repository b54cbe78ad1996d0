//! `comms.*`: the team's own people and channel. Nothing here reaches a customer.

use sentinel_domain::{
    approval::ApprovalRequest,
    evidence::{GapReason, Shortfall},
    figure::listed,
    finding::{MessagePosted, OnCall},
    lifecycle::Phase,
    message::{Message, Place, Section},
    text,
    time::date_and_clock,
    tool::{inputs::*, outputs::*},
};

use crate::{
    Permission, Reach, Retry,
    tool::{Halt, Tool, configured},
};

impl Tool for GetOnCall {
    const PHASES: &'static [Phase] = &[Phase::ResponseProposal, Phase::Remediation];

    async fn run(self, reach: &Reach) -> Result<OnCallLookup, Halt> {
        let roster = configured(&reach.sources.paging)?.on_call(&self.incident).await?;
        let users = roster.confirmed_users();
        Ok(match roster.escalation_policy.filter(|_| !users.is_empty()) {
            Some(escalation_policy) => {
                let on_call = OnCall { service: None, incident: self.incident, escalation_policy, users };
                OnCallLookup { on_call: Some(on_call), shortfalls: Vec::new() }
            }
            None => {
                let detail = "no user is confirmed as on call under the Incident's escalation policy";
                OnCallLookup { on_call: None, shortfalls: vec![Shortfall::new(GapReason::Empty, detail)] }
            }
        })
    }
}

impl Tool for PostToSlack {
    const PHASES: &'static [Phase] = &[Phase::Triage, Phase::ResponseProposal, Phase::Remediation, Phase::PostMortem];
    const PERMISSION: Permission = Permission::Communication;
    const RETRY: Retry = Retry::ReadBeforeResend;

    async fn run(self, reach: &Reach) -> Result<Delivery, Halt> {
        let Self { marker, headline, lines } = self;
        post(
            reach,
            Message {
                marker,
                place: Place::default(),
                headline,
                sections: vec![Section::plain(lines)],
                mentions: Vec::new(),
                buttons: None,
            },
        )
        .await
    }
}

impl Tool for RequestApproval {
    const PHASES: &'static [Phase] = &[Phase::ResponseProposal];
    const PERMISSION: Permission = Permission::Communication;
    const RETRY: Retry = Retry::ReadBeforeResend;

    async fn run(self, reach: &Reach) -> Result<Delivery, Halt> {
        let ApprovalRequest { id, snapshot, .. } = &self.request;
        let (approvers, expiry) = (listed(&self.request.authorized_approvers), date_and_clock(self.request.expires_at));
        let message = Message {
            marker: id.as_str().into(),
            headline: text!(
                "Approve rolling {} in cluster {} back from {} to {}?",
                snapshot.workload,
                snapshot.workload.cluster,
                snapshot.current,
                snapshot.target
            ),
            sections: vec![Section::plain([
                text!("Why: {}", self.request.evidence_summary),
                text!("Expected effect: {}", self.request.expected_effect),
                text!("Risk: {}", self.request.risk),
                text!(
                    "Nothing changes unless one of {approvers} approves request {id} by {expiry}. A reply in words is no approval."
                ),
            ])],
            place: Place::default(),
            mentions: Vec::new(),
            buttons: None,
        };
        post(reach, message).await
    }
}

async fn post(reach: &Reach, message: Message) -> Result<Delivery, Halt> {
    let channel = configured(&reach.sources.chat)?.post(&message).await?;
    let posted = MessagePosted { service: None, channel, marker: message.marker, headline: message.headline };
    Ok(Delivery { posted: Some(posted), shortfalls: Vec::new() })
}
