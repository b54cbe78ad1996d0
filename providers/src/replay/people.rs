//! Replayed paging and chat.

use async_trait::async_trait;
use sentinel_domain::{Digest, ExternalId, Failure, FailureKind, Name, observation::OnCallRoster};

use super::endpoint::Endpoint;
use crate::{
    gate::Access,
    source::{Answer, Chat, Message, PagingSource},
};

const DEFAULT_CHANNEL: &str = "#incidents";

#[async_trait]
impl PagingSource for Endpoint {
    /// A bundle is about one Incident, whatever id it has been given.
    async fn on_call(&self, _: &ExternalId) -> Answer<OnCallRoster> {
        self.request(Access::FreshRead, None, |replay| async move {
            let roster = replay.bundle.paging.as_ref().map(|paging| paging.roster.clone());
            roster.ok_or_else(|| Failure::new(FailureKind::Permanent, "the bundle has no paging.json"))
        })
        .await
    }
}

#[async_trait]
impl Chat for Endpoint {
    /// Records that the message was posted, and none of its text.
    async fn post(&self, message: &Message) -> Answer<Name> {
        let key = self.replay.key("message", Digest::of(&message.marker));
        let text = Digest::of(&(&message.headline, &message.lines));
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
