//! Which channel a message goes to, and whether only our own organisation can read it.

use std::{
    collections::{BTreeMap, BTreeSet},
    fmt,
    sync::{Mutex, MutexGuard, PoisonError},
};

use sentinel_domain::{FailureKind, Name, ServiceName, catalogue::Catalogue};
use serde::{Deserialize, de::IgnoredAny};

use super::{clearance::Clearances, web::Web};
use crate::{
    failures::{malformed, permanent},
    http::Pages,
    source::Answer,
};

const DEFAULT_CHANNEL: &str = "incidents";
const PAGE_SIZE: usize = 999;
const MOST_PAGES: usize = 15;

/// A channel as the configuration gives it.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Address {
    Id(Name),
    Named(Name),
}

impl Address {
    /// Ids are in upper case, and names never are.
    fn read(text: &str) -> Option<Self> {
        let is_id = text.starts_with(['C', 'G'])
            && text.bytes().all(|byte| byte.is_ascii_uppercase() || byte.is_ascii_digit())
            && (text.len() >= 9 || text.contains(|c: char| c.is_ascii_digit()));
        let name = Name::new(text.trim_start_matches('#').to_lowercase());
        if is_id { Some(Self::Id(text.into())) } else { (!name.is_empty()).then_some(Self::Named(name)) }
    }
}

impl fmt::Display for Address {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Id(id) => write!(f, "{id}"),
            Self::Named(name) => write!(f, "#{name}"),
        }
    }
}

/// A channel that has just been shown to be open, and closed to outsiders.
pub(super) struct Channel {
    pub id: Name,
    /// With its `#`.
    pub name: Name,
    /// Slack does not always say.
    pub is_member: Option<bool>,
    pub is_read_only: bool,
}

#[derive(Deserialize)]
struct Conversation {
    id: Option<Name>,
    name: Option<Name>,
    is_ext_shared: Option<bool>,
    is_pending_ext_shared: Option<bool>,
    pending_shared: Option<Vec<IgnoredAny>>,
    is_shared: Option<bool>,
    is_org_shared: Option<bool>,
    is_archived: Option<bool>,
    is_member: Option<bool>,
    is_read_only: Option<bool>,
}

impl Conversation {
    fn objection(&self) -> Option<&'static str> {
        let is_invited = self.pending_shared.as_ref().is_some_and(|teams| !teams.is_empty());
        let is_shared_somehow = self.is_shared == Some(true) && self.is_org_shared != Some(true);
        match (self.is_ext_shared, self.is_pending_ext_shared) {
            (Some(true), _) => Some("it is shared with another organisation"),
            (_, pending) if pending == Some(true) || is_invited => {
                Some("it is about to be shared with another organisation")
            }
            (Some(false), Some(false)) if !is_shared_somehow => {
                (self.is_archived == Some(true)).then_some("it is archived")
            }
            _ => Some("Slack does not say whether it is shared with another organisation"),
        }
    }
}

pub(super) struct Channels {
    default: Address,
    by_service: BTreeMap<ServiceName, Address>,
    /// The ids of the configured names. Listing channels is slow and tightly limited.
    ids: Mutex<BTreeMap<Name, Name>>,
    pub clearances: Clearances,
}

impl Channels {
    pub fn new(default: Option<&Name>, catalogue: &Catalogue) -> Self {
        let default = default.and_then(|it| Address::read(it)).unwrap_or(Address::Named(DEFAULT_CHANNEL.into()));
        let own = catalogue.entries().filter_map(|it| Some((it.name.clone(), Address::read(it.channel.as_ref()?)?)));
        Self { default, by_service: own.collect(), ids: Mutex::default(), clearances: Clearances::default() }
    }

    pub fn all(&self) -> BTreeSet<&Address> {
        self.by_service.values().chain([&self.default]).collect()
    }

    pub fn of(&self, service: Option<&ServiceName>) -> &Address {
        service.and_then(|service| self.by_service.get(service)).unwrap_or(&self.default)
    }

    pub async fn open(&self, web: &Web, address: &Address) -> Answer<Channel> {
        let name = match address {
            Address::Id(id) => return self.inspect(web, id).await,
            Address::Named(name) => name,
        };
        let known = self.ids().get(name).cloned();
        if let Some(id) = known {
            match self.inspect(web, &id).await {
                // The team may have replaced it with a new channel of the same name.
                Err(failure) if failure.kind == FailureKind::Permanent => self.ids().remove(name),
                outcome => return outcome,
            };
        }
        self.inspect(web, &self.look_up(web, name).await?).await
    }

    /// Sharing can change at any time, so this comes before every write.
    pub async fn inspect(&self, web: &Web, id: &Name) -> Answer<Channel> {
        check(web, id).await.inspect_err(|_| self.clearances.revoke(id))
    }

    /// Remembers the other configured names that it passes.
    async fn look_up(&self, web: &Web, name: &Name) -> Answer<Name> {
        #[derive(Deserialize)]
        struct Page {
            channels: Option<Vec<Conversation>>,
        }
        let first = (web.channel_list.get().query("types", "public_channel,private_channel"))
            .query("exclude_archived", true)
            .query("limit", PAGE_SIZE);
        let (wanted, mut pages, mut call) = (self.all(), Pages::at_most(MOST_PAGES), first.clone());
        loop {
            let reply = web.channel_list.send::<Page>(call).await??;
            let channels = reply.body.fields.channels.as_ref().ok_or_else(|| malformed("the reply has no channels"))?;
            let named = channels.iter().filter_map(|channel| channel.name.clone().zip(channel.id.clone()));
            self.ids().extend(named.filter(|(name, _)| wanted.contains(&Address::Named(name.clone()))));
            if let Some(id) = self.ids().get(name) {
                return Ok(id.clone());
            }
            let Some(cursor) = pages.next(reply.body.next_cursor())? else { break };
            call = first.clone().query("cursor", cursor);
        }
        let words = if pages.truncated() {
            format!("#{name} is not in the first {MOST_PAGES} pages of Slack's channels; configure it by its id")
        } else {
            format!("Slack has no channel #{name} that the app can see; create it, or invite the app if it is private")
        };
        Err(permanent(words))
    }

    fn ids(&self) -> MutexGuard<'_, BTreeMap<Name, Name>> {
        self.ids.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

async fn check(web: &Web, id: &Name) -> Answer<Channel> {
    #[derive(Deserialize)]
    struct Info {
        channel: Option<Conversation>,
    }
    let reply = web.channel_info.send::<Info>(web.channel_info.get().query("channel", id).fresh()).await??;
    let found = reply.body.fields.channel.as_ref();
    let name = found.and_then(|it| it.name.as_ref()).map_or_else(|| id.clone(), |name| format!("#{name}").into());
    let refused = |why| permanent(format!("nothing is posted to {name}, because {why}"));
    let found = found.filter(|it| it.id.as_ref() == Some(id));
    let found = found.ok_or_else(|| refused("Slack does not describe it, so it may be shared with anyone"))?;
    if let Some(why) = found.objection() {
        return Err(refused(why));
    }
    Ok(Channel { id: id.clone(), name, is_member: found.is_member, is_read_only: found.is_read_only == Some(true) })
}
