//! The event log: one stream for each context, appended to only by the owner, at the version that it last read.
//!
//! Until an Investigation is first claimed, its one event is in its own row. Readers cannot tell.

use sea_orm::{
    ActiveValue::{NotSet, Set},
    ColumnTrait, DatabaseTransaction, EntityTrait, QueryFilter, QueryOrder, QuerySelect, Select,
    sea_query::Expr,
};
use sentinel_domain::{
    ContextId, InvestigationId, Redacted, Time,
    approval::ApprovalRequest,
    approval::Refusal,
    command::{Release, Verdict},
    digest::word,
    event::{Event, Record},
    lifecycle::{Status, Summary, Timer},
    memory::Memory,
};

use crate::{
    EntryId, Epoch, Store, StoreError, Urgency,
    codec::{FORMAT, decode, encode, nanos, time},
    error::Result,
    inbox, memories, ownership,
    postgres::{Topic, take_turn},
    schema,
    tables::{
        events::{ActiveModel, Column, Entity, Model},
        investigations,
    },
    workload,
    writer::Lane,
};

/// Keeps a statement well within a database's limit on parameters.
const EVENTS_PER_INSERT: usize = 32;

/// One decision, to be stored wholly or not at all.
#[derive(Debug, Clone)]
pub struct Commit {
    pub id: InvestigationId,
    pub epoch: Epoch,
    pub context: ContextId,
    /// How many events the context has before these.
    pub expected_version: u64,
    pub at: Time,
    /// May be empty.
    pub events: Vec<Event>,
    /// The Parent's commits only.
    pub standing: Option<Standing>,
    pub settled: Vec<(EntryId, Verdict)>,
    /// Refuse if the inbox holds anything apart from `settled`.
    pub require_empty_inbox: bool,
    /// A holder puts this in its lock, and sends it to every waiter.
    pub open_request: Option<Box<ApprovalRequest>>,
    /// A holder drops its lock and sends this to every waiter. A waiter just stops waiting.
    pub leave_workload: Option<Release>,
    /// Replaces what the Investigation has left for later ones.
    pub memory: Option<Box<Memory>>,
    pub urgency: Urgency,
}

/// What listing and the sweep know of an Investigation.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Standing {
    pub summary: Summary,
    /// It has work in flight, so the sweep must find it after a crash.
    pub active: bool,
    /// Replaces the set.
    pub timers: Vec<Timer>,
}

/// An event's place among those of its Investigation, which rises in commit order. The default is before the first.
pub type Position = i64;

/// Of the first event, wherever that is kept. The others go by their ids, which are higher than the one that it got.
const FIRST: Position = 1;

impl Store {
    /// One context's stream, which may be empty.
    pub async fn load(&self, id: &InvestigationId, context: &ContextId) -> Result<Vec<Record>> {
        let rows = stream(id, context).order_by_asc(Column::Version);
        let rows = self.read_events(id, rows, *context == ContextId::parent()).await?;
        rows.into_iter().map(record).collect()
    }

    /// Every context's events in commit order, from one consistent read.
    pub async fn history(&self, id: &InvestigationId) -> Result<Vec<Record>> {
        let events = self.events_after(id, Position::default()).await?;
        // An Investigation is created together with its first event.
        if events.is_empty() {
            return Err(StoreError::NotFound);
        }
        Ok(events.into_iter().map(|(_, record)| record).collect())
    }

    /// The later part of [`Self::history`]. It is empty for an Investigation that does not exist.
    pub async fn events_after(&self, id: &InvestigationId, after: Position) -> Result<Vec<(Position, Record)>> {
        // The sum keeps the database from walking the primary key through every later Investigation's events.
        let is_later = sea_orm::ExprTrait::gt(Expr::cust("id + 0"), after);
        let mut rows = self.read_events(id, every_stream(id).filter(is_later), after < FIRST).await?;
        rows.retain(|row| position(row) > after);
        // Sorting here spares every append a second index.
        rows.sort_unstable_by_key(|row| row.id);
        rows.into_iter().map(|row| Ok((position(&row), record(row)?))).collect()
    }

    /// `has_first` says whether `rows` would take in the first event.
    async fn read_events(&self, id: &InvestigationId, rows: Select<Entity>, has_first: bool) -> Result<Vec<Model>> {
        let logged = self.database.all(rows.clone()).await?;
        if !has_first || !logged.is_empty() {
            return Ok(logged);
        }
        match self.database.one(investigations::Entity::find_by_id(id.as_str())).await?.map(first_event) {
            None => Ok(logged),
            Some(Some(first)) => Ok(vec![first]),
            // It was claimed between the two reads.
            Some(None) => self.database.all(rows).await,
        }
    }

    /// Fails with [`StoreError::Conflict`] unless both the epoch and the context's version are current.
    pub async fn commit(&self, mut commit: Commit) -> Result<()> {
        if commit.standing.is_some() && commit.context != ContextId::parent() {
            return Err(StoreError::NotTheParent);
        }
        // Events can be large, so they are encoded here and not on the writer's time.
        let events = commit.events.drain(..).map(|event| encode(&event)).collect();
        self.database
            .write_in(Lane::Of(commit.urgency), |transaction| Box::pin(apply(transaction, commit, events)))
            .await
    }

    /// Fails an Investigation whose Parent keeps crashing: appends [`Event::Failed`], refuses what is in the inbox,
    /// clears its timers and leaves any workload. It parses nothing that is stored, since that may be the cause.
    pub async fn give_up(&self, id: &InvestigationId, epoch: Epoch, reason: Redacted, at: Time) -> Result<()> {
        let id = id.clone();
        self.database.write(move |transaction| Box::pin(give_up(transaction, id, epoch, reason, at))).await
    }
}

async fn apply(transaction: &DatabaseTransaction, commit: Commit, events: Vec<String>) -> Result<()> {
    let (id, context, at) = (&commit.id, &commit.context, commit.at);
    if commit.open_request.is_some() || commit.leave_workload.is_some() {
        take_turn(transaction, Topic::Workloads).await?;
    }
    let row = ownership::owned_row(transaction, id, commit.epoch).await?;
    let version = version(transaction, id, context).await?;
    if u64::try_from(version) != Ok(commit.expected_version) {
        return Err(StoreError::Conflict);
    }
    inbox::settle(transaction, id, &commit.settled).await?;
    if commit.require_empty_inbox && inbox::holds_at_least(transaction, id, 1).await? {
        return Err(StoreError::InboxNotEmpty);
    }
    append(transaction, id, context, version, at, events).await?;
    if let Some(request) = commit.open_request {
        workload::open(transaction, id, request, at).await?;
    }
    if commit.leave_workload.is_some() {
        workload::leave(transaction, id, commit.leave_workload, at).await?;
    }
    if let Some(memory) = &commit.memory {
        memories::keep(transaction, memory).await?;
    }

    let mut change = investigations::ActiveModel { updated_at: Set(nanos(at)), ..Default::default() };
    if let Some(Standing { summary, active, timers }) = commit.standing {
        change.status = Set(word(summary.status));
        change.format = Set(FORMAT);
        change.summary = Set(encode(&summary));
        change.active_since = Set(active.then(|| row.active_since.unwrap_or(nanos(at))));
        change.timer_due = Set(timers.iter().map(|timer| nanos(timer.due)).min());
        change.urgent_timer_due = Set(timers.iter().filter(|it| it.kind.is_urgent()).map(|it| nanos(it.due)).min());
    }
    ownership::update(transaction, id, change).await
}

async fn give_up(
    transaction: &DatabaseTransaction,
    id: InvestigationId,
    epoch: Epoch,
    reason: Redacted,
    at: Time,
) -> Result<()> {
    // What this build cannot read may be sound to the one that is replacing it.
    schema::check_is_not_ahead(transaction).await?;
    take_turn(transaction, Topic::Workloads).await?;
    ownership::owned_row(transaction, &id, epoch).await?;
    let parent = ContextId::parent();
    let version = version(transaction, &id, &parent).await?;
    append(transaction, &id, &parent, version, at, vec![encode(&Event::Failed { reason })]).await?;
    let refusal = Refusal::WrongState { detail: "the Investigation has failed".into() };
    inbox::settle_all(transaction, &id, &Verdict::Refused { refusal }).await?;
    workload::leave(transaction, &id, None, at).await?;
    let failed = investigations::ActiveModel {
        status: Set(word(Status::Failed)),
        updated_at: Set(nanos(at)),
        active_since: Set(None),
        timer_due: Set(None),
        urgent_timer_due: Set(None),
        ..Default::default()
    };
    ownership::update(transaction, &id, failed).await
}

/// Moves the first event from the row of an Investigation that is being claimed, if it is still there.
pub(crate) async fn begin_log(transaction: &DatabaseTransaction, claimed: investigations::Model) -> Result<()> {
    let Some(first) = first_event(claimed) else { return Ok(()) };
    let id = first.investigation_id.clone().into();
    Entity::insert(ActiveModel { id: NotSet, ..first.into() }).exec_without_returning(transaction).await?;
    let moved = investigations::ActiveModel { first_event: Set(None), ..Default::default() };
    ownership::update(transaction, &id, moved).await
}

/// Nothing changes a row's format before its first claim.
fn first_event(row: investigations::Model) -> Option<Model> {
    Some(Model {
        id: FIRST,
        event: row.first_event?,
        investigation_id: row.id,
        context_id: ContextId::parent().to_string(),
        version: 1,
        at: row.created_at,
        format: row.format,
    })
}

fn position(row: &Model) -> Position {
    if row.version == 1 && row.context_id == ContextId::parent().as_str() { FIRST } else { row.id }
}

/// Adds encoded events to a stream whose latest version is `after`.
async fn append(
    transaction: &DatabaseTransaction,
    id: &InvestigationId,
    context: &ContextId,
    after: i64,
    at: Time,
    events: Vec<String>,
) -> Result<()> {
    let mut numbered = events.into_iter().zip(after + 1..).peekable();
    while numbered.peek().is_some() {
        let rows =
            numbered.by_ref().take(EVENTS_PER_INSERT).map(|(event, version)| row(id, context, version, at, event));
        Entity::insert_many(rows).exec_without_returning(transaction).await?;
    }
    Ok(())
}

fn row(id: &InvestigationId, context: &ContextId, version: i64, at: Time, event: String) -> ActiveModel {
    ActiveModel {
        investigation_id: Set(id.to_string()),
        context_id: Set(context.to_string()),
        version: Set(version),
        at: Set(nanos(at)),
        format: Set(FORMAT),
        event: Set(event),
        ..Default::default()
    }
}

async fn version(transaction: &DatabaseTransaction, id: &InvestigationId, context: &ContextId) -> Result<i64> {
    let latest = stream(id, context).select_only().column(Column::Version).order_by_desc(Column::Version);
    Ok(latest.into_tuple().one(transaction).await?.unwrap_or(0))
}

pub(crate) fn every_stream(id: &InvestigationId) -> Select<Entity> {
    Entity::find().filter(Column::InvestigationId.eq(id.as_str()))
}

pub(crate) fn stream(id: &InvestigationId, context: &ContextId) -> Select<Entity> {
    every_stream(id).filter(Column::ContextId.eq(context.as_str()))
}

fn record(row: Model) -> Result<Record> {
    Ok(Record {
        event: decode("event", row.format, &row.event)?,
        context_id: row.context_id.into(),
        version: row.version.unsigned_abs(),
        at: time(row.at),
    })
}
