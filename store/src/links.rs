//! Which Incidents share a cause, and which Investigation leads them.
//!
//! Joining locks the asker and then the lead, and a lead that lets go of a workload locks them the other way round, so
//! both first take their turn at the workloads.

use sea_orm::{
    ActiveModelTrait, ActiveValue::Set, ColumnTrait, ConnectionTrait, DatabaseTransaction, DbErr, EntityTrait,
    IntoActiveModel, PaginatorTrait, QueryFilter, QueryOrder, QuerySelect, sea_query::OnConflict,
};
use sentinel_domain::{
    InvestigationId, Time,
    command::{Command, Release},
    digest::word,
    lifecycle::Status,
    link::{Joining, LINKED_WITHIN, Link, LinkQuery, LinkReply, MOST_NAMED, QUIET_FOR, SettledRequest},
};

use crate::{
    Epoch, Store, StoreError, Urgency,
    codec::{FORMAT, decode, encode, nanos},
    error::Result,
    inbox, ownership,
    postgres::{Topic, take_turn},
    tables::{causes, investigations, links, openings, workload_locks as locks, workload_waiters as waiters},
    workload,
    writer::Lane,
};

/// The id of the one row in `openings`.
const OPENING: i64 = 1;

impl Store {
    pub async fn link(&self, id: &InvestigationId, epoch: Epoch, query: LinkQuery, at: Time) -> Result<LinkReply> {
        let id = id.clone();
        self.database
            .write_in(Lane::Of(Urgency::Urgent), move |transaction| Box::pin(answer(transaction, id, epoch, query, at)))
            .await
    }

    /// As it is now. An Investigation's own events have it as it was when that last asked.
    pub async fn link_of(&self, id: &InvestigationId) -> Result<Option<Link>> {
        let Some(own) = self.database.one(links::Entity::find_by_id(id.as_str())).await? else { return Ok(None) };
        let cause = causes::Entity::find_by_id(own.cause).filter(causes::Column::Thread.eq(own.thread));
        let Some(cause) = self.database.one(cause).await? else { return Ok(None) };
        let members = self.database.read(|readers| async move { Members::of(&readers, cause).await }).await?;
        members.link().map(Some)
    }
}

async fn answer(
    transaction: &DatabaseTransaction,
    id: InvestigationId,
    epoch: Epoch,
    query: LinkQuery,
    at: Time,
) -> Result<LinkReply> {
    if matches!(query, LinkQuery::Join(_)) {
        take_turn(transaction, Topic::Workloads).await?;
    }
    ownership::owned_row(transaction, &id, epoch).await?;
    match query {
        LinkQuery::Opening => Ok(LinkReply::Opening { granted: open(transaction, &id, at).await? }),
        LinkQuery::Join(joining) => join(transaction, &id, &joining, at).await,
    }
}

async fn open(transaction: &DatabaseTransaction, id: &InvestigationId, at: Time) -> Result<bool> {
    let mut wanted = openings::Model { id: OPENING, investigation_id: id.to_string(), last_incident_at: nanos(at) };
    let keep_first = OnConflict::column(openings::Column::Id).do_nothing().to_owned();
    let insert = openings::Entity::insert(wanted.clone().into_active_model()).on_conflict(keep_first);
    insert.exec_without_returning(transaction).await?;

    let last = openings::Entity::find_by_id(OPENING).lock_exclusive().one(transaction).await?;
    if let Some(last) = last.filter(|last| last.last_incident_at > nanos(at - QUIET_FOR)) {
        wanted.investigation_id = last.investigation_id;
    }
    let granted = wanted.investigation_id == id.as_str();
    openings::Entity::update_many().set(wanted.into_active_model().reset_all()).exec(transaction).await?;
    Ok(granted)
}

async fn join(
    transaction: &DatabaseTransaction,
    id: &InvestigationId,
    joining: &Joining,
    at: Time,
) -> Result<LinkReply> {
    let own = links::Entity::find_by_id(id.as_str()).one(transaction).await?;
    let is_in = |cause: &causes::Model| {
        own.as_ref().is_some_and(|own| (&own.cause, &own.thread) == (&cause.cause, &cause.thread))
    };
    let is_current = |cause: &causes::Model| is_in(cause) || cause.last_joined_at > nanos(at - LINKED_WITHIN);
    let founded = causes::Model {
        cause: joining.cause.to_string(),
        investigation_id: id.to_string(),
        thread: joining.card.to_string(),
        can_lead: joining.can_lead,
        is_told: false,
        last_joined_at: nanos(at),
    };

    let known = causes::Entity::find_by_id(&founded.cause).one(transaction).await?;
    if joining.may_wait && !known.as_ref().is_some_and(is_current) && awaits_opener(transaction, id).await? {
        return Ok(LinkReply::NotYet);
    }
    let (found, lead) = lock_cause(transaction, &founded, known).await?;
    let follows = lead.id != id.as_str();
    let held = locks::Entity::find().filter(locks::Column::InvestigationId.eq(&lead.id)).one(transaction).await?;
    let is_vacant = !found.can_lead || lead.status == word(Status::Failed);
    let succeeds = follows && (joining.takes_lead || (is_vacant && joining.can_lead));

    let mut cause = found.clone();
    // A successor with a card of its own keeps that, since nobody else would bring it up to date.
    if !is_current(&found) || (succeeds && joining.has_card && founded.thread != found.thread) {
        cause = founded;
    } else if !follows || succeeds {
        cause = causes::Model { thread: cause.thread, last_joined_at: cause.last_joined_at, ..founded };
        if follows {
            inbox::push(transaction, &lead.id.as_str().into(), &Command::LeadTaken, at).await?;
        }
    } else if joining.may_wait && joining.would_ask && held.is_none() && is_at_work(&lead) {
        return Ok(LinkReply::NotYet);
    }

    if !is_in(&cause) {
        cause.last_joined_at = nanos(at);
        enrol(transaction, id, joining, &cause, own).await?;
        // One command stands for all who join until the lead has looked.
        if cause.investigation_id != id.as_str() && !std::mem::replace(&mut cause.is_told, true) {
            inbox::push(transaction, &lead.id.as_str().into(), &Command::IncidentLinked, at).await?;
        }
    }
    if cause != found {
        let row = causes::Entity::update_many().filter(causes::Column::Cause.eq(&cause.cause));
        row.set(cause.clone().into_active_model().reset_all()).exec(transaction).await?;
    }

    let mut awaited = None;
    if let Some(held) = held.filter(|_| joining.would_ask && cause.investigation_id != id.as_str()) {
        waiters::Entity::delete_by_id(id.as_str()).exec(transaction).await?;
        awaited = Some(workload::wait_for(transaction, id, held).await?);
    }
    let settled = match joining.would_ask || joining.takes_lead {
        true => latest_settled(transaction, &cause.cause, at).await?,
        false => None,
    };
    Ok(LinkReply::Joined { link: Members::of(transaction, cause).await?.link()?, awaited, settled })
}

/// Gives the cause, which is `founded` if there was none, and its lead. With its row locked, the lead can neither
/// take a workload nor let go of one.
async fn lock_cause(
    transaction: &DatabaseTransaction,
    founded: &causes::Model,
    mut known: Option<causes::Model>,
) -> Result<(causes::Model, investigations::Model)> {
    let stored = causes::Entity::find_by_id(&founded.cause);
    if known.is_none() {
        let keep_first = OnConflict::column(causes::Column::Cause).do_nothing().to_owned();
        let insert = causes::Entity::insert(founded.clone().into_active_model()).on_conflict(keep_first);
        insert.exec_without_returning(transaction).await?;
        known = stored.clone().one(transaction).await?;
    }
    let lead = investigations::Entity::find_by_id(known.ok_or(StoreError::Conflict)?.investigation_id);
    let lead = lead.lock_exclusive().one(transaction).await?;
    let cause = stored.lock_exclusive().one(transaction).await?;
    // The lead changed between the two reads. The asker is resumed, and asks again.
    cause.zip(lead).filter(|(cause, lead)| cause.investigation_id == lead.id).ok_or(StoreError::Conflict)
}

/// The opening card becomes the card of its Investigation's cause, unless another gets to that cause first.
async fn awaits_opener(transaction: &DatabaseTransaction, id: &InvestigationId) -> Result<bool> {
    let opening = openings::Entity::find_by_id(OPENING).one(transaction).await?;
    let Some(opener) = opening.map(|it| it.investigation_id).filter(|opener| opener != id.as_str()) else {
        return Ok(false);
    };
    Ok(links::Entity::find_by_id(&opener).one(transaction).await?.is_none()
        && investigations::Entity::find_by_id(opener).one(transaction).await?.as_ref().is_some_and(is_at_work))
}

fn is_at_work(investigation: &investigations::Model) -> bool {
    investigation.status == word(Status::Running) && investigation.active_since.is_some()
}

/// A lead that moves to another cause takes its card along, so the cause that it leaves is dropped.
async fn enrol(
    transaction: &DatabaseTransaction,
    id: &InvestigationId,
    joining: &Joining,
    cause: &causes::Model,
    earlier: Option<links::Model>,
) -> Result<()> {
    if earlier.is_some() {
        let led = causes::Entity::delete_many().filter(causes::Column::InvestigationId.eq(id.as_str()));
        led.filter(causes::Column::Cause.ne(&cause.cause)).exec(transaction).await?;
        links::Entity::delete_by_id(id.as_str()).exec(transaction).await?;
    }
    let link = links::Model {
        investigation_id: id.to_string(),
        cause: cause.cause.clone(),
        thread: cause.thread.clone(),
        joined_at: cause.last_joined_at,
        format: FORMAT,
        incident: encode(&joining.incident),
        settled: None,
        settled_at: None,
    };
    links::Entity::insert(link.into_active_model()).exec_without_returning(transaction).await?;
    Ok(())
}

/// Keeps how a holder's request ended, for Incidents with its cause that come later.
pub(crate) async fn keep_settled(
    transaction: &DatabaseTransaction,
    lock: &locks::Model,
    release: &Release,
    at: Time,
) -> Result<()> {
    if release.settles_the_cause() {
        let request = decode("Approval Request", lock.format, &lock.request)?;
        let settled = links::ActiveModel {
            settled: Set(Some(encode(&SettledRequest { request, release: release.clone() }))),
            settled_at: Set(Some(nanos(at))),
            format: Set(FORMAT),
            ..Default::default()
        };
        let own = links::Entity::update_many().filter(links::Column::InvestigationId.eq(&lock.investigation_id));
        own.set(settled).exec(transaction).await?;
    }
    Ok(())
}

async fn latest_settled(
    transaction: &DatabaseTransaction,
    cause: &str,
    at: Time,
) -> Result<Option<Box<SettledRequest>>> {
    let recent = (links::Entity::find().filter(links::Column::Cause.eq(cause)))
        .filter(links::Column::SettledAt.gt(nanos(at - LINKED_WITHIN)));
    let latest = recent.order_by_desc(links::Column::SettledAt).one(transaction).await?;
    latest.and_then(|row| Some(decode("settled request", row.format, &row.settled?))).transpose()
}

struct Members {
    cause: causes::Model,
    count: u64,
    named: Vec<links::Model>,
}

impl Members {
    async fn of(connection: &impl ConnectionTrait, cause: causes::Model) -> Result<Self, DbErr> {
        use links::Column;

        let all = links::Entity::find().filter(Column::Cause.eq(&cause.cause)).filter(Column::Thread.eq(&cause.thread));
        let others = all.clone().filter(Column::InvestigationId.ne(&cause.investigation_id));
        let named = others.order_by_asc(Column::JoinedAt).limit(MOST_NAMED).all(connection).await?;
        Ok(Self { count: all.count(connection).await?, named, cause })
    }

    fn link(self) -> Result<Link> {
        let others = self.named.iter().map(|row| decode("linked Incident", row.format, &row.incident));
        Ok(Link {
            cause: self.cause.cause.into(),
            lead: self.cause.investigation_id.into(),
            thread: self.cause.thread.into(),
            incidents: self.count,
            others: others.collect::<Result<_>>()?,
        })
    }
}
