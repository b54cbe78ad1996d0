//! Gets a message into Slack at least once, and nearly always exactly once.

use std::{
    collections::HashMap,
    sync::{Arc, Mutex, PoisonError, Weak},
};

use chrono::{TimeDelta, Utc};
use sentinel_domain::{Failure, FailureKind, Name, message::Message};
use serde::Deserialize;
use serde_json::{Value, json};
use tokio::sync::{Mutex as Queue, OwnedMutexGuard};

use super::{
    Slack,
    blocks::{self, Room},
    channels::Channel,
    preflight::Identity,
    ration::Urgency,
    record::{Attempt, Destination, Posted, Record, Step},
    web::{Method, Refusal},
};
use crate::{failures::malformed, http::Pages, source::Answer};

/// A search begins this long before the attempt, since our clock is not Slack's.
const CLOCK_SKEW: TimeDelta = TimeDelta::minutes(5);
const SEARCH_PAGE_SIZE: usize = 200;
const MOST_SEARCH_PAGES: usize = 5;

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum IfThere {
    Leave,
    Update,
}

/// A queue for each marker that has a call under way.
#[derive(Default)]
pub(super) struct Turns(Mutex<HashMap<Name, Weak<Queue<()>>>>);

impl Turns {
    async fn take(&self, card: &Name) -> OwnedMutexGuard<()> {
        let queue = {
            let mut queues = self.0.lock().unwrap_or_else(PoisonError::into_inner);
            queues.retain(|_, queue| queue.strong_count() > 0);
            let queue = queues.get(card).and_then(Weak::upgrade).unwrap_or_default();
            queues.insert(card.clone(), Arc::downgrade(&queue));
            queue
        };
        // A busy task would otherwise be made to yield before it had joined the queue.
        tokio::task::coop::unconstrained(queue.lock_owned()).await
    }
}

#[derive(Deserialize)]
struct Written {
    channel: Option<Name>,
    ts: Option<Name>,
}

impl Slack {
    pub(super) async fn deliver(&self, message: &Message, if_there: IfThere) -> Answer<Name> {
        let _turn = self.threads.take(message.place.thread.as_ref().unwrap_or(&message.marker)).await;
        // The ration comes before the message's own turn, so that a request never waits for one who waits for that.
        let is_there = Record::read(&*self.journal, &message.marker).await?.posted().is_some();
        let is_progress = is_there && if_there == IfThere::Update && message.buttons.is_none();
        let permit = self.ration.take(if is_progress { Urgency::Progress } else { Urgency::News }).await;

        let _own_turn = self.messages.take(&message.marker).await;
        let outcome = match &permit {
            Ok(_) => self.send(message, if_there).await,
            Err(failure) => Err(failure.clone()),
        };
        if !is_there && message.place.thread.is_none() && outcome.as_ref().is_err_and(Failure::may_pass) {
            let mut record = Record::read(&*self.journal, &message.marker).await?;
            if record.posted().is_none() && !record.is_awaited() {
                record.note(Step::PutOff(Utc::now())).await?;
            }
        }
        outcome
    }

    /// Makes the sharing check for a request that is about to go in the thread of this card.
    pub(super) async fn clear(&self, card: &Name) -> Answer<()> {
        self.channels.clearances.take(card);
        if let Some(posted) = Record::read(&*self.journal, card).await?.posted() {
            // No request may come of it, so it must not take from what is kept for requests.
            let _permit = self.ration.take(Urgency::Progress).await?;
            self.channels.clearances.grant(card, self.channels.inspect(&self.web, &posted.to.channel).await?);
        }
        Ok(())
    }

    /// A request joins no queue. All that it waits for is its card, without which it would start a second thread.
    pub(super) async fn deliver_first(&self, request: &Message, card: Option<&Message>) -> Answer<Name> {
        if let Some(card) = card
            && Record::read(&*self.journal, &card.marker).await?.posted().is_none()
        {
            let _turn = self.messages.take(&card.marker).await;
            if self.locate(&card.marker).await?.posted().is_none() {
                self.ration.take(Urgency::Request).await?;
                self.send(card, IfThere::Leave).await?;
            }
        }
        let _turn = self.messages.take(&request.marker).await;
        self.ration.take(Urgency::Request).await?;
        self.send(request, IfThere::Leave).await
    }

    async fn send(&self, message: &Message, if_there: IfThere) -> Answer<Name> {
        let mut record = self.locate(&message.marker).await?;
        if let Some(posted) = record.posted() {
            let channel = self.channels.inspect(&self.web, &posted.to.channel).await?;
            if if_there == IfThere::Leave || self.update(message, posted).await? {
                return Ok(channel.name);
            }
            record.note(Step::Lost).await?;
        }

        let card = match &message.place.thread {
            Some(card) => self.thread_of(card).await?,
            None => None,
        };
        let address = self.channels.of(message.place.service.as_ref());
        let Some(Posted { to, ts }) = card else {
            let channel = self.channels.open(&self.web, address).await?;
            return Ok(self.post_new(&mut record, message, channel, None).await??);
        };
        // Of a thread's messages, only a request has buttons when it is first posted.
        let cleared_for = message.place.thread.as_ref().filter(|_| message.buttons.is_some());
        let channel =
            match cleared_for.and_then(|card| self.channels.clearances.take(card)).filter(|it| it.id == to.channel) {
                Some(channel) => channel,
                None => self.channels.inspect(&self.web, &to.channel).await?,
            };
        // Threads do not nest.
        match self.post_new(&mut record, message, channel, Some(to.thread.unwrap_or(ts))).await? {
            Err(refusal) if is_about_the_thread(&refusal) => {
                let channel = self.channels.inspect(&self.web, &to.channel).await?;
                Ok(self.post_new(&mut record, message, channel, None).await??)
            }
            outcome => Ok(outcome?),
        }
    }

    /// A reply waits for a card that is still to come, rather than go to the channel.
    async fn thread_of(&self, card: &Name) -> Answer<Option<Posted>> {
        if let Some(posted) = Record::read(&*self.journal, card).await?.posted() {
            return Ok(Some(posted.clone()));
        }
        let _turn = self.messages.take(card).await;
        let record = self.locate(card).await?;
        if record.is_awaited() {
            return Err(Failure::new(FailureKind::RateLimit, "put off until its card is posted"));
        }
        Ok(record.posted().cloned())
    }

    /// The message's record, after a search for any attempt whose outcome is unknown.
    async fn locate(&self, marker: &Name) -> Answer<Record<'_>> {
        let mut record = Record::read(&*self.journal, marker).await?;
        // A search that fails finds nothing: a message that comes twice does less harm than one that never comes.
        if let Some(attempt) = record.unsettled().cloned()
            && let Ok(Some(ts)) = self.search(marker, &attempt).await
        {
            record.note(Step::Posted(Posted { to: attempt.to, ts })).await?;
        }
        Ok(record)
    }

    async fn search(&self, marker: &Name, Attempt { to, at }: &Attempt) -> Answer<Option<Name>> {
        #[derive(Deserialize)]
        struct Page {
            messages: Option<Vec<Value>>,
        }
        let (identity, _) = Identity::read(&self.web).await?;
        let (method, first) = match &to.thread {
            Some(thread) => (&self.web.replies, self.web.replies.get().query("ts", thread)),
            None => (&self.web.history, self.web.history.get()),
        };
        let first = (first.query("channel", &to.channel).query("oldest", (*at - CLOCK_SKEW).timestamp()))
            .query("limit", SEARCH_PAGE_SIZE)
            .fresh();
        let (tag, mut pages, mut call) = (blocks::tag(marker), Pages::at_most(MOST_SEARCH_PAGES), first.clone());
        // Anyone can read the tag and copy it, so the author counts too.
        let is_it = |found: &&Value| {
            identity.wrote(found) && found["blocks"][0]["block_id"].as_str().is_some_and(|id| id.starts_with(&tag))
        };
        loop {
            let reply = method.send::<Page>(call).await??;
            if let Some(ts) = reply.body.fields.messages.iter().flatten().filter(is_it).find_map(|it| it["ts"].as_str())
            {
                return Ok(Some(ts.into()));
            }
            let Some(cursor) = pages.next(reply.body.next_cursor())? else { return Ok(None) };
            call = first.clone().query("cursor", cursor);
        }
    }

    /// Gives the channel's name.
    async fn post_new(
        &self,
        record: &mut Record<'_>,
        message: &Message,
        channel: Channel,
        thread: Option<Name>,
    ) -> Answer<Result<Name, Refusal>> {
        let mut fields = json!({"channel": channel.id, "mrkdwn": false, "unfurl_links": false, "unfurl_media": false});
        if let Some(thread) = &thread {
            fields["thread_ts"] = json!(thread);
        }
        let to = Destination { channel: channel.id, thread };
        record.note(Step::Attempted(Attempt { to: to.clone(), at: Utc::now() })).await?;
        let outcome = write(&self.web.post_message, message, fields).await;
        let step = match &outcome {
            Ok(Ok(ts)) => Some(Step::Posted(Posted { to, ts: ts.clone() })),
            Ok(Err(_)) => Some(Step::Refused),
            Err(failure) => {
                matches!(failure.kind, FailureKind::RateLimit | FailureKind::Authorization).then_some(Step::Refused)
            }
        };
        if let Some(step) = step {
            // If this is not noted, the attempt stays unsettled, and the next call searches for it.
            record.note(step).await.ok();
        }
        Ok(outcome?.map(|_| channel.name))
    }

    /// False if the message is gone, or can no longer be changed.
    async fn update(&self, message: &Message, posted: &Posted) -> Answer<bool> {
        match write(&self.web.update, message, json!({"channel": posted.to.channel, "ts": posted.ts})).await? {
            Ok(_) => Ok(true),
            Err(it) if matches!(&*it.code, "message_not_found" | "cant_update_message" | "edit_window_closed") => {
                Ok(false)
            }
            Err(refusal) => Err(refusal.into()),
        }
    }
}

fn is_about_the_thread(refusal: &Refusal) -> bool {
    matches!(
        &*refusal.code,
        "thread_not_found"
            | "cannot_reply_to_message"
            | "restricted_action_thread_locked"
            | "restricted_action_non_threadable_channel"
    )
}

/// Gives the message's `ts`. Slack does not publish its limit on a whole message, so a shorter form is kept in hand.
async fn write(method: &Method, message: &Message, mut fields: Value) -> Answer<Result<Name, Refusal>> {
    (fields["text"], fields["parse"]) = (blocks::notification(message).into(), "none".into());
    let mut room = Room::Full;
    loop {
        fields["blocks"] = blocks::of(message, room).into();
        let reply = match method.send::<Written>(method.post().json(&fields).write()).await? {
            Ok(reply) => reply,
            Err(it) if room == Room::Full && matches!(&*it.code, "msg_blocks_too_long" | "msg_too_long") => {
                room = Room::Tight;
                continue;
            }
            Err(refusal) => return Ok(Err(refusal)),
        };
        return match &reply.body.fields {
            Written { channel: Some(channel), ts: Some(ts) } if !channel.is_empty() && !ts.is_empty() => {
                Ok(Ok(ts.clone()))
            }
            _ => Err(malformed("the reply does not confirm the message with a channel and a ts")),
        };
    }
}
