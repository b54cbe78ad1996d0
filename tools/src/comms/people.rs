//! Who is on call, and what they did.

use futures_util::future::{OptionFuture, join, join_all};
use sentinel_domain::{
    Failure, Redacted,
    evidence::{GapReason, Shortfall},
    finding::{Act, ApproversInChat, IncidentHistory, OnCall, PastIncident},
    lifecycle::Phase,
    message::ChatApprover,
    observation::{IncidentLogEntry, OtherIncident},
    tool::{inputs::*, outputs::*},
};

use crate::{
    Reach,
    tool::{Halt, Tool, configured},
};

/// The nearest levels are kept. The others can still approve with a token.
const MOST_CHAT_APPROVERS: usize = 20;
/// The first and the last halves are kept.
const MOST_ACTS: usize = 200;
const MOST_PAST_INCIDENTS: usize = 3;

impl Tool for GetOnCall {
    const PHASES: &'static [Phase] = &[Phase::ResponseProposal, Phase::Remediation, Phase::PostMortem];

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

/// The roster is read again for its e-mail addresses, which are never stored.
impl Tool for FindApproversInSlack {
    const PHASES: &'static [Phase] = &[Phase::ResponseProposal, Phase::PostMortem];

    async fn run(self, reach: &Reach) -> Result<ChatLookup, Halt> {
        let chat = configured(&reach.sources.chat)?;
        // That there is no pager is for the on-call check to report. Here it would read as a lack of chat.
        let Some(paging) = &reach.sources.paging else { return Ok(ChatLookup { found: None, shortfalls: Vec::new() }) };
        let roster = paging.on_call(&self.incident).await?;
        let users = if self.approvers.is_empty() { roster.confirmed_users() } else { self.approvers };
        let users = users.iter().take(MOST_CHAT_APPROVERS);
        let lookups = join_all(users.clone().map(|user| chat.user(user, roster.email_of(user))));
        let check = OptionFuture::from(self.asking_at.as_ref().map(|place| chat.prepare_to_ask(place)));
        let (answers, _) = join(lookups, check).await;

        let (mut approvers, mut shortfalls) = (Vec::new(), Vec::new());
        for (user, answer) in users.zip(answers) {
            match answer {
                Ok(Some(chat_user)) => {
                    let name = roster.name_of(user).map(|name| Redacted::at_most(80, name));
                    approvers.push(ChatApprover { user: user.clone(), chat_user, name });
                }
                Ok(None) => {
                    let detail = format!("no Slack member has the e-mail address of {user}; add them to [slack.users]");
                    shortfalls.push(Shortfall::new(GapReason::Empty, detail));
                }
                Err(failure) => {
                    let detail = format!("{user} could not be looked up in Slack: {failure}");
                    shortfalls.push(Shortfall::new(GapReason::Failed(failure.kind), detail));
                }
            }
        }
        let found = (!approvers.is_empty()).then_some(ApproversInChat { service: None, approvers });
        Ok(ChatLookup { found, shortfalls })
    }
}

impl Tool for ReadIncidentLog {
    const PHASES: &'static [Phase] = &[Phase::PostMortem];

    async fn run(self, reach: &Reach) -> Result<IncidentLogScan, Halt> {
        let mut log = configured(&reach.sources.paging)?.log(&self.incident).await?;
        // A part that may be had later fails the whole, so that it is asked for again.
        if let Some((kind, gap)) = log.gaps.iter().find_map(|gap| match gap.reason {
            GapReason::Failed(kind) if kind.is_transient() => Some((kind, gap)),
            _ => None,
        }) {
            return Err(Failure::new(kind, &*gap.detail).into());
        }
        let excess = log.items.len().saturating_sub(MOST_ACTS);
        if excess > 0 {
            log.items.drain(MOST_ACTS / 2..MOST_ACTS / 2 + excess);
        }
        let act = |entry: &IncidentLogEntry| Act {
            time: entry.time,
            deed: entry.deed,
            by: entry.by.as_ref().map(|by| Redacted::at_most(80, by)),
            detail: entry.detail.as_ref().map(|detail| Redacted::at_most(500, detail)),
        };
        let acts: Vec<_> = log.iter().map(act).collect();
        let mut shortfalls = log.gaps;
        if log.truncated || excess > 0 {
            shortfalls.push(Shortfall::new(GapReason::Truncated, "the Incident's log was cut short at a limit"));
        } else if acts.is_empty() && shortfalls.is_empty() {
            shortfalls.push(Shortfall::new(GapReason::Empty, "the Incident's log is empty"));
        }
        let history = (!acts.is_empty()).then_some(IncidentHistory { service: None, incident: self.incident, acts });
        Ok(IncidentLogScan { history, shortfalls })
    }
}

impl Tool for FindPastIncidents {
    const PHASES: &'static [Phase] = &[Phase::Triage, Phase::ResponseProposal];

    async fn run(self, reach: &Reach) -> Result<PastIncidentScan, Halt> {
        let found = configured(&reach.sources.paging)?.past_incidents(&self.incident).await?;
        let past = |other: &OtherIncident| PastIncident {
            service: None,
            incident: other.id.clone(),
            title: Redacted::at_most(200, &other.title),
            created_at: other.created_at,
        };
        let others = found.iter().filter(|other| other.id != self.incident);
        Ok(PastIncidentScan { incidents: others.take(MOST_PAST_INCIDENTS).map(past).collect(), shortfalls: found.gaps })
    }
}
