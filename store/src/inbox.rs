//! Commands from outside, kept from before they are acknowledged, and the verdicts that settle them.

use sea_orm::{
    ActiveValue::Set,
    ColumnTrait, Condition, ConnectionTrait, DatabaseTransaction, EntityTrait, QueryFilter, QueryOrder, QuerySelect,
    QueryTrait, Select,
    sea_query::{Expr, Query, SelectStatement},
};
use sentinel_domain::{
    Digest, InvestigationId, Time,
    approval::Principal,
    command::{Command, Verdict},
};

use crate::{
    Store, StoreError, adoption,
    codec::{FORMAT, decode, encode, nanos, time},
    error::Result,
    ownership,
    tables::{
        inbox::{ActiveModel, Column, Entity},
        investigations,
    },
};

/// [`Store::deliver`] refuses a command for an Investigation that has this many unsettled.
pub const MAX_UNSETTLED: u64 = 1000;

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct EntryId(i64);

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Entry {
    pub id: EntryId,
    pub received_at: Time,
    pub command: Command,
}

impl Store {
    /// Puts a command in an inbox. A `dedupe` key that this Investigation has seen returns the first entry's id.
    ///
    /// A person's [`Command::Promote`] also gives its Incident's key to an Investigation that has none, so that
    /// PagerDuty's deliveries find it; or fails with [`StoreError::KeyTaken`].
    pub async fn deliver(
        &self,
        id: &InvestigationId,
        command: Command,
        dedupe: Option<Digest>,
        at: Time,
    ) -> Result<EntryId> {
        let id = id.clone();
        self.database.write(move |transaction| Box::pin(deliver(transaction, id, command, dedupe, at))).await
    }

    /// The unsettled entries, oldest first.
    pub async fn inbox(&self, id: &InvestigationId) -> Result<Vec<Entry>> {
        let rows = self.database.all(unsettled(id)).await?;
        rows.into_iter()
            .map(|row| {
                let command = decode("command", row.format, &row.command)?;
                Ok(Entry { id: EntryId(row.id), received_at: time(row.received_at), command })
            })
            .collect()
    }

    /// `None` until the entry is settled.
    pub async fn verdict(&self, entry: EntryId) -> Result<Option<Verdict>> {
        let Some(row) = self.database.one(Entity::find_by_id(entry.0)).await? else { return Ok(None) };
        row.verdict.map(|verdict| decode("verdict", row.format, &verdict)).transpose()
    }
}

async fn deliver(
    transaction: &DatabaseTransaction,
    id: InvestigationId,
    command: Command,
    dedupe: Option<Digest>,
    at: Time,
) -> Result<EntryId> {
    let investigation = ownership::row_for_update(transaction, &id).await?;
    if let Some(dedupe) = &dedupe {
        let same = Entity::find().filter(Column::InvestigationId.eq(id.as_str()));
        if let Some(first) = same.filter(Column::Dedupe.eq(dedupe.as_str())).one(transaction).await? {
            return Ok(EntryId(first.id));
        }
    }
    if investigation.inbox_since.is_some() && holds_at_least(transaction, &id, MAX_UNSETTLED).await? {
        return Err(StoreError::InboxFull);
    }
    if let Command::Promote { by: Principal::Person { .. }, incident: Some(incident) } = &command
        && investigation.incident_id.is_none()
        && let Some(holder) = adoption::bind_incident(transaction, &incident.id, &id).await?
    {
        return Err(StoreError::KeyTaken(holder));
    }
    add(transaction, &id, &command, dedupe, at).await
}

/// Adds an entry even to a full inbox: the store's own commands are few, and no sender would try them again.
pub(crate) async fn push(
    transaction: &DatabaseTransaction,
    id: &InvestigationId,
    command: &Command,
    at: Time,
) -> Result<()> {
    ownership::row_for_update(transaction, id).await?;
    add(transaction, id, command, None, at).await.map(drop)
}

/// As [`push`], for all whose ids `receivers` selects, in three statements however many they are.
pub(crate) async fn push_to_all(
    transaction: &DatabaseTransaction,
    receivers: SelectStatement,
    command: &Command,
    at: Time,
) -> Result<()> {
    use investigations::Column::{Id, InboxSince};

    let receives = Id.in_subquery(receivers);
    let ids = investigations::Entity::find().select_only().column(Id).filter(receives.clone());
    let locked: Vec<String> = ids.clone().order_by_asc(Id).lock_exclusive().into_tuple().all(transaction).await?;
    if locked.is_empty() {
        return Ok(());
    }
    let rows = ids.expr(Expr::val(nanos(at))).expr(Expr::val(FORMAT)).expr(Expr::val(encode(command)));
    let columns = [Column::InvestigationId, Column::ReceivedAt, Column::Format, Column::Command];
    let mut insert = Query::insert().into_table(Entity).columns(columns).take();
    insert.select_from(rows.into_query()).map_err(|error| StoreError::Database(error.to_string()))?;
    transaction.execute(&insert).await?;

    let first = investigations::Entity::update_many().filter(receives).filter(InboxSince.is_null());
    first.col_expr(InboxSince, Expr::val(nanos(at))).exec(transaction).await?;
    Ok(())
}

async fn add(
    transaction: &DatabaseTransaction,
    id: &InvestigationId,
    command: &Command,
    dedupe: Option<Digest>,
    at: Time,
) -> Result<EntryId> {
    let row = ActiveModel {
        investigation_id: Set(id.to_string()),
        dedupe: Set(dedupe.map(|digest| digest.to_string())),
        received_at: Set(nanos(at)),
        format: Set(FORMAT),
        command: Set(encode(command)),
        ..Default::default()
    };
    let entry = Entity::insert(row).exec(transaction).await?.last_insert_id;
    tell_the_sweep(transaction, id).await?;
    Ok(EntryId(entry))
}

/// An entry that is another Investigation's, or is settled already, is a conflict: a verdict never changes.
pub(crate) async fn settle(
    transaction: &DatabaseTransaction,
    id: &InvestigationId,
    verdicts: &[(EntryId, Verdict)],
) -> Result<()> {
    if verdicts.is_empty() {
        return Ok(());
    }
    for (entry, verdict) in verdicts {
        if record_verdict(transaction, waiting_for(id).add(Column::Id.eq(entry.0)), verdict).await? == 0 {
            return Err(StoreError::Conflict);
        }
    }
    tell_the_sweep(transaction, id).await
}

pub(crate) async fn settle_all(transaction: &DatabaseTransaction, id: &InvestigationId, with: &Verdict) -> Result<()> {
    record_verdict(transaction, waiting_for(id), with).await?;
    tell_the_sweep(transaction, id).await
}

async fn record_verdict(transaction: &DatabaseTransaction, entries: Condition, verdict: &Verdict) -> Result<u64> {
    let change = ActiveModel { format: Set(FORMAT), verdict: Set(Some(encode(verdict))), ..Default::default() };
    Ok(Entity::update_many().set(change).filter(entries).exec(transaction).await?.rows_affected)
}

pub(crate) async fn holds_at_least(
    transaction: &DatabaseTransaction,
    id: &InvestigationId,
    count: u64,
) -> Result<bool> {
    let last = unsettled(id).select_only().column(Column::Id).offset(count.saturating_sub(1));
    Ok(last.into_tuple::<i64>().one(transaction).await?.is_some())
}

async fn tell_the_sweep(transaction: &DatabaseTransaction, id: &InvestigationId) -> Result<()> {
    let oldest = unsettled(id).select_only().column(Column::ReceivedAt).limit(1).into_query();
    investigations::Entity::update_many()
        .col_expr(investigations::Column::InboxSince, Expr::from(oldest))
        .filter(investigations::Column::Id.eq(id.as_str()))
        .exec(transaction)
        .await?;
    Ok(())
}

pub(crate) fn unsettled(id: &InvestigationId) -> Select<Entity> {
    Entity::find().filter(waiting_for(id)).order_by_asc(Column::Id)
}

fn waiting_for(id: &InvestigationId) -> Condition {
    Condition::all().add(Column::InvestigationId.eq(id.as_str())).add(Column::Verdict.is_null())
}
