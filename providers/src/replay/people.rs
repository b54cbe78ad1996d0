//! Replayed paging and chat. A message is recorded as sent, and none of its text is kept.

use async_trait::async_trait;
use sentinel_domain::{
    Digest, ExternalId, Name, ServiceName, UserId,
    message::Message,
    name::ChatUser,
    observation::{IncidentLogEntry, OnCallRoster, OtherIncident, PagedService, Reading},
};

use super::endpoint::Endpoint;
use crate::{
    failures::permanent,
    gate::Access,
    source::{Answer, Chat, Note, PagingSource},
};

const DEFAULT_CHANNEL: &str = "#incidents";

impl Endpoint {
    async fn roster(&self) -> Answer<OnCallRoster> {
        self.request(Access::FreshRead, None, |replay| async move {
            let roster = replay.bundle.paging.as_ref().map(|paging| paging.roster.clone());
            roster.ok_or_else(|| permanent("the bundle has no paging.json"))
        })
        .await
    }

    async fn record(&self, marker: &Name, text: Digest) -> Answer<Name> {
        let key = self.replay.key("message", Digest::of(marker));
        self.request(Access::Write, None, move |replay| {
            let (key, text) = (key.clone(), text.clone());
            async move {
                replay.journal.write_once(&key, text.as_str()).await?;
                let channel = replay.bundle.paging.as_ref().and_then(|paging| paging.channel.clone());
                Ok(channel.unwrap_or_else(|| Name::new(DEFAULT_CHANNEL)))
            }
        })
        .await
    }
}

/// A bundle is about one Incident, whatever id it has been given. It holds who is on call, and no history.
#[async_trait]
impl PagingSource for Endpoint {
    async fn on_call(&self, _: &ExternalId) -> Answer<OnCallRoster> {
        self.roster().await
    }

    async fn on_call_for(&self, _: &ServiceName) -> Answer<Option<OnCallRoster>> {
        self.roster().await.map(Some)
    }

    async fn services(&self) -> Answer<Reading<PagedService>> {
        Ok(Reading::from_iter([]))
    }

    async fn log(&self, _: &ExternalId) -> Answer<Reading<IncidentLogEntry>> {
        Ok(Reading::from_iter([]))
    }

    async fn past_incidents(&self, _: &ExternalId) -> Answer<Reading<OtherIncident>> {
        Ok(Reading::from_iter([]))
    }

    async fn add_note(&self, _: &ExternalId, note: &Note) -> Answer<()> {
        self.record(&note.marker, Digest::of(&note.lines)).await.map(drop)
    }
}

#[async_trait]
impl Chat for Endpoint {
    async fn post(&self, message: &Message) -> Answer<Name> {
        self.record(&message.marker, Digest::of(message)).await
    }

    async fn show(&self, message: &Message) -> Answer<Name> {
        self.post(message).await
    }

    /// In a replay everyone has the same id in both systems.
    async fn user(&self, approver: &UserId, _: Option<&str>) -> Answer<Option<ChatUser>> {
        Ok(Some(approver.as_str().into()))
    }
}
