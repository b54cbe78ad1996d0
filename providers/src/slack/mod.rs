//! Slack, where the team reads the findings and presses the buttons.

mod blocks;
mod channels;
mod clearance;
mod delivery;
pub mod events;
pub mod interaction;
mod mrkdwn;
mod preflight;
mod ration;
mod record;
mod users;
mod web;

use std::{collections::BTreeMap, sync::Arc, time::Duration};

use async_trait::async_trait;
use sentinel_domain::{
    Name, UserId,
    catalogue::Catalogue,
    message::{Message, Place},
    name::ChatUser,
};
use serde::Deserialize;
use tokio::time::timeout;

use self::{
    channels::Channels,
    delivery::{IfThere, Turns},
    ration::Ration,
    web::Web,
};
use crate::{
    http::{BaseUrl, Credential, Gates, Link, Network, NetworkError, Share},
    journal::Journal,
    source::{Answer, Chat, Provider},
};

/// The scopes that the bot token needs.
pub const SCOPES: &[&str] = &[
    "chat:write",
    "channels:read",
    "groups:read",
    "channels:history",
    "groups:history",
    "users:read",
    "users:read.email",
    "app_mentions:read",
];

/// Preparing only saves time, so it must not cost much.
const LONGEST_PREPARATION: Duration = Duration::from_secs(1);

/// The `[slack]` table.
#[derive(Debug, Clone, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Settings {
    /// What comes before a method's name: `https://slack.com/api` without it.
    pub url: Option<BaseUrl>,
    /// For services that name none: an id, or a name with or without `#`. `#incidents` without it.
    pub channel: Option<Name>,
    /// For people whose e-mail addresses differ between PagerDuty and Slack.
    pub users: BTreeMap<UserId, ChatUser>,
    pub quota_percent: Share,
}

impl Settings {
    pub fn base(&self) -> BaseUrl {
        self.url.clone().unwrap_or_else(|| "https://slack.com/api".parse().expect("the URL is valid"))
    }
}

impl Default for Settings {
    fn default() -> Self {
        // Slack counts each app apart, so there is nobody to leave a part to.
        let quota_percent = Share::try_from(100).unwrap_or_default();
        Self { url: None, channel: None, users: BTreeMap::new(), quota_percent }
    }
}

pub struct Slack {
    web: Web,
    channels: Channels,
    users: BTreeMap<UserId, ChatUser>,
    journal: Arc<dyn Journal>,
    /// For each card and its thread.
    threads: Turns,
    /// For each message.
    messages: Turns,
    ration: Ration,
}

impl Slack {
    pub fn connect(
        settings: &Settings,
        credential: Arc<dyn Credential>,
        network: &Network,
        catalogue: Arc<Catalogue>,
        journal: Arc<dyn Journal>,
        gates: Gates<'_>,
    ) -> Result<Self, NetworkError> {
        let link = Link { transport: network.to(settings.base())?, credential, share: settings.quota_percent };
        let channels = Channels::new(settings.channel.as_ref(), &catalogue);
        let web = Web::new(&link, gates, channels.all().len());
        Ok(Self {
            ration: Ration::new(Arc::clone(&web.channel_info.gate), settings.quota_percent),
            web,
            channels,
            users: settings.users.clone(),
            journal,
            threads: Turns::default(),
            messages: Turns::default(),
        })
    }
}

impl Provider for Slack {
    fn name(&self) -> &'static str {
        "slack"
    }
}

#[async_trait]
impl Chat for Slack {
    async fn post(&self, message: &Message) -> Answer<Name> {
        self.deliver(message, IfThere::Leave).await
    }

    async fn ask(&self, request: &Message, card: Option<&Message>) -> Answer<Name> {
        self.deliver_first(request, card).await
    }

    async fn prepare_to_ask(&self, place: &Place) {
        if let Some(card) = &place.thread {
            timeout(LONGEST_PREPARATION, self.clear(card)).await.ok();
        }
    }

    async fn show(&self, message: &Message) -> Answer<Name> {
        self.deliver(message, IfThere::Update).await
    }

    async fn user(&self, approver: &UserId, email: Option<&str>) -> Answer<Option<ChatUser>> {
        match (self.users.get(approver), email.map(str::trim).filter(|email| !email.is_empty())) {
            (Some(id), _) => users::by_id(&self.web, id).await,
            (None, Some(email)) => users::by_email(&self.web, email).await,
            (None, None) => Ok(None),
        }
    }
}
