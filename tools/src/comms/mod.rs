//! `comms.*`: the team's own people and channel. Nothing here reaches a customer.

mod approval;
mod issues;
mod messages;
mod people;

use sentinel_domain::{Name, Redacted, finding::MessagePosted, lifecycle::Phase, tool::outputs::Delivery};

/// People are kept informed, and answered, whatever the Investigation is doing.
pub(crate) const ALWAYS: &[Phase] = &[
    Phase::Triage,
    Phase::EvidenceCollection,
    Phase::ServiceInvestigation,
    Phase::ResponseProposal,
    Phase::Remediation,
    Phase::PostMortem,
];

pub(crate) fn delivered(channel: Name, marker: Name, headline: Redacted) -> Delivery {
    Delivery { posted: Some(MessagePosted { service: None, channel, marker, headline }), ..Delivery::default() }
}
