//! The card, its thread, and notes on the Incident and on pull requests.

use sentinel_domain::{
    Name, Redacted,
    lifecycle::Phase,
    message::{Message, Section},
    tool::{inputs::*, outputs::Delivery},
};
use sentinel_providers::source::Note;

use super::{ALWAYS, delivered};
use crate::{
    Permission, Reach, Retry,
    tool::{Halt, Tool, configured},
};

impl Tool for ShowCard {
    const PHASES: &'static [Phase] = ALWAYS;
    const PERMISSION: Permission = Permission::Communication;
    const RETRY: Retry = Retry::ReadBeforeResend;

    async fn run(self, reach: &Reach) -> Result<Delivery, Halt> {
        let channel = configured(&reach.sources.chat)?.show(&self.card).await?;
        Ok(delivered(channel, self.card.marker, self.card.headline))
    }
}

impl Tool for PostToSlack {
    const PHASES: &'static [Phase] = ALWAYS;
    const PERMISSION: Permission = Permission::Communication;
    const RETRY: Retry = Retry::ReadBeforeResend;

    async fn run(self, reach: &Reach) -> Result<Delivery, Halt> {
        let Self { marker, place, headline, lines, sections, mentions } = self;
        let sections = [Section::plain(lines)].into_iter().chain(sections).filter(|it| !it.lines.is_empty()).collect();
        let message = Message { rates: None, marker, place, headline, sections, mentions, buttons: None };
        let channel = configured(&reach.sources.chat)?.post(&message).await?;
        Ok(delivered(channel, message.marker, message.headline))
    }
}

impl Tool for AddIncidentNote {
    const PHASES: &'static [Phase] = &[Phase::ResponseProposal];
    const PERMISSION: Permission = Permission::Communication;
    const RETRY: Retry = Retry::ReadBeforeResend;

    async fn run(self, reach: &Reach) -> Result<Delivery, Halt> {
        let Self { incident, marker, headline, lines } = self;
        configured(&reach.sources.paging)?.add_note(&incident, &note(&marker, &headline, lines)).await?;
        Ok(delivered(format!("incident {incident}").into(), marker, headline))
    }
}

impl Tool for CommentOnPullRequest {
    const PHASES: &'static [Phase] = &[Phase::PostMortem];
    const PERMISSION: Permission = Permission::Communication;
    const RETRY: Retry = Retry::ReadBeforeResend;

    async fn run(self, reach: &Reach) -> Result<Delivery, Halt> {
        let Self { service, number, marker, headline, lines } = self;
        let repository = configured(&reach.sources.repository)?;
        let place = repository.comment(&service, number, &note(&marker, &headline, lines)).await?;
        Ok(delivered(place, marker, headline))
    }
}

fn note(marker: &Name, headline: &Redacted, lines: Vec<Redacted>) -> Note {
    Note { marker: marker.clone(), lines: [headline.clone()].into_iter().chain(lines).collect() }
}
