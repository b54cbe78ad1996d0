//! The workload lock: one Investigation at a time, from its Approval Request through verification.

use sea_orm::{
    ActiveModelTrait, ActiveValue::Set, ColumnTrait, DatabaseTransaction, EntityTrait, IntoActiveModel, QueryFilter,
    QuerySelect, QueryTrait, sea_query::OnConflict,
};
use sentinel_domain::{
    InvestigationId, Time,
    approval::ApprovalRequest,
    command::{Command, Release},
};

use crate::{
    Epoch, Store, StoreError, Urgency,
    codec::{FORMAT, decode, encode, time},
    error::Result,
    inbox, links, ownership,
    postgres::{Topic, take_turn},
    tables::{workload_locks as locks, workload_waiters as waiters},
    writer::Lane,
};

#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Lock {
    Acquired,
    /// Another Investigation has it, with this request. The one that asked is now a waiter.
    HeldBy(Box<ApprovalRequest>),
}

impl Store {
    /// Locks the request's workload, or joins those who wait for it. The holder asking again replaces its request.
    ///
    /// An Investigation holds or awaits one workload at a time, so two can never wait for each other. Asking for
    /// another leaves the first.
    pub async fn lock_workload(&self, id: &InvestigationId, epoch: Epoch, request: &ApprovalRequest) -> Result<Lock> {
        let workload = &request.snapshot.workload;
        let wanted = locks::Model {
            cluster: workload.cluster.to_string(),
            namespace: workload.namespace.to_string(),
            name: workload.name.to_string(),
            investigation_id: id.to_string(),
            request_id: request.id.to_string(),
            format: FORMAT,
            request: encode(request),
        };
        let id = id.clone();
        self.database
            .write_in(Lane::Of(Urgency::Urgent), move |transaction| Box::pin(lock(transaction, id, epoch, wanted)))
            .await
    }
}

async fn lock(
    transaction: &DatabaseTransaction,
    id: InvestigationId,
    epoch: Epoch,
    wanted: locks::Model,
) -> Result<Lock> {
    use locks::Column;

    take_turn(transaction, Topic::Workloads).await?;
    let investigation = ownership::owned_row(transaction, &id, epoch).await?;
    let workload = (wanted.cluster.clone(), wanted.namespace.clone(), wanted.name.clone());
    let current = locks::Entity::find_by_id(workload).lock_exclusive();
    if current.clone().one(transaction).await?.is_some_and(|lock| lock.investigation_id == id.as_str()) {
        let mine = locks::Entity::update_many().filter(Column::InvestigationId.eq(id.as_str()));
        mine.set(wanted.into_active_model().reset_all()).exec(transaction).await?;
        return Ok(Lock::Acquired);
    }

    leave(transaction, &id, None, time(investigation.updated_at)).await?;
    let keep_first = OnConflict::columns([Column::Cluster, Column::Namespace, Column::Name]).do_nothing().to_owned();
    let insert = locks::Entity::insert(wanted.into_active_model()).on_conflict(keep_first);
    if insert.exec_without_returning(transaction).await? > 0 {
        return Ok(Lock::Acquired);
    }
    let held = current.one(transaction).await?.ok_or(StoreError::Conflict)?;
    wait_for(transaction, &id, held).await.map(Lock::HeldBy)
}

/// Makes a waiter of one that awaits nothing yet, and gives the holder's request.
pub(crate) async fn wait_for(
    transaction: &DatabaseTransaction,
    id: &InvestigationId,
    held: locks::Model,
) -> Result<Box<ApprovalRequest>> {
    let waiter = waiters::ActiveModel { investigation_id: Set(id.to_string()), holder_id: Set(held.investigation_id) };
    waiters::Entity::insert(waiter).exec_without_returning(transaction).await?;
    decode("Approval Request", held.format, &held.request)
}

/// Those who wait now are told that the holder's request has opened, and later ones find it so.
pub(crate) async fn open(
    transaction: &DatabaseTransaction,
    id: &InvestigationId,
    request: Box<ApprovalRequest>,
    at: Time,
) -> Result<()> {
    let opened = locks::ActiveModel { format: Set(FORMAT), request: Set(encode(&request)), ..Default::default() };
    let mine = locks::Entity::update_many().filter(locks::Column::InvestigationId.eq(id.as_str()));
    mine.set(opened).exec(transaction).await?;
    tell_waiters(transaction, id, &Command::RequestOpened(request), at).await
}

async fn tell_waiters(transaction: &DatabaseTransaction, id: &InvestigationId, news: &Command, at: Time) -> Result<()> {
    let waiting = waiters::Entity::find().filter(waiters::Column::HolderId.eq(id.as_str()));
    inbox::push_to_all(
        transaction,
        waiting.select_only().column(waiters::Column::InvestigationId).into_query(),
        news,
        at,
    )
    .await
}

/// Stops holding or awaiting a workload. With no `release`, waiters learn only which request has gone.
pub(crate) async fn leave(
    transaction: &DatabaseTransaction,
    id: &InvestigationId,
    release: Option<Release>,
    at: Time,
) -> Result<()> {
    waiters::Entity::delete_by_id(id.as_str()).exec(transaction).await?;
    let mine = locks::Column::InvestigationId.eq(id.as_str());
    let Some(lock) = locks::Entity::find().filter(mine.clone()).lock_exclusive().one(transaction).await? else {
        return Ok(());
    };
    locks::Entity::delete_many().filter(mine).exec(transaction).await?;

    let release =
        release.unwrap_or(Release { request_id: lock.request_id.as_str().into(), closure: None, result: None });
    links::keep_settled(transaction, &lock, &release, at).await?;
    tell_waiters(transaction, id, &Command::WorkloadReleased(release), at).await?;
    waiters::Entity::delete_many().filter(waiters::Column::HolderId.eq(id.as_str())).exec(transaction).await?;
    Ok(())
}
