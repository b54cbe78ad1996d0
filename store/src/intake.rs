//! One Investigation for each Incident or Watch, however many deliveries race.

use sea_orm::{
    ActiveValue::Set, ColumnTrait, DatabaseTransaction, EntityTrait, QueryFilter, QueryOrder, QuerySelect, Select,
    sea_query::OnConflict,
};
use sentinel_domain::{
    ContextId, ExternalId, InvestigationId, ServiceName, Time,
    command::Command,
    event::Event,
    lifecycle::{Status, Summary},
    trigger::{Alert, Kind, Trigger},
};

use crate::{
    Store, StoreError,
    codec::{FORMAT, encode, nanos, word},
    error::Result,
    events, firings, inbox, ownership,
    tables::{external_keys, investigations},
};

#[derive(Debug, Clone)]
pub struct Admission {
    /// Used only if an Investigation is created.
    pub id: InvestigationId,
    pub trigger: Trigger,
    pub alert: Alert,
    pub summary: Summary,
    pub at: Time,
    /// As the sender named it. Watches and Incidents are matched on this.
    pub service: Option<ServiceName>,
    /// Lets a new Incident join the newest Watch on its service that was created at or after this time, has not
    /// failed and has no Incident yet. One with an alert that still fires comes first.
    pub adopt_watch_since: Option<Time>,
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Admitted {
    pub id: InvestigationId,
    pub created: bool,
}

impl Store {
    /// Finds or creates the trigger's Investigation.
    ///
    /// A new one is active, and has [`Event::Opened`] as its Parent's first event. A Watch that an Incident joins gets
    /// [`Command::IncidentRaised`] in its inbox.
    pub async fn admit(&self, admission: Admission) -> Result<Admitted> {
        self.database.write(|transaction| Box::pin(admit(transaction, admission))).await
    }

    pub async fn find(&self, kind: Kind, external_id: &ExternalId) -> Result<Option<InvestigationId>> {
        Ok(self.database.one(key(kind, external_id)).await?.map(|key| key.investigation_id.into()))
    }
}

pub(crate) async fn admit(transaction: &DatabaseTransaction, admission: Admission) -> Result<Admitted> {
    let Admission { id, trigger, alert, summary, at, service, adopt_watch_since } = admission;
    if let (Trigger::Incident(incident), Some(service), Some(since)) = (&trigger, &service, adopt_watch_since)
        && let Some(watch) = watch_to_adopt(transaction, service, since).await?
    {
        let watch = InvestigationId::from(watch.id);
        if let Some(holder) = bind_incident(transaction, &incident.id, &watch).await? {
            return Ok(Admitted { id: holder, created: false });
        }
        let raised = Command::IncidentRaised { incident: incident.clone(), alert };
        inbox::push(transaction, &watch, &raised, None, at).await?;
        return Ok(Admitted { id: watch, created: false });
    }

    let kind = trigger.kind();
    if let Some(holder) = take_key(transaction, kind, trigger.external_id(), &id).await? {
        return Ok(Admitted { id: holder, created: false });
    }
    let row = investigations::ActiveModel {
        id: Set(id.to_string()),
        epoch: Set(0),
        status: Set(word(summary.status)),
        format: Set(FORMAT),
        summary: Set(encode(&summary)),
        has_incident: Set(kind == Kind::Incident),
        watched_service: Set(service.filter(|_| kind == Kind::Watch).map(|service| service.to_string())),
        created_at: Set(nanos(at)),
        updated_at: Set(nanos(at)),
        inbox_since: Set(None),
        timer_due: Set(None),
        active_since: Set(Some(nanos(at))),
    };
    investigations::Entity::insert(row).exec_without_returning(transaction).await?;
    let opened = encode(&Event::Opened { trigger, alert });
    events::append(transaction, &id, &ContextId::parent(), 0, at, vec![opened]).await?;
    Ok(Admitted { id, created: true })
}

async fn watch_to_adopt(
    transaction: &DatabaseTransaction,
    service: &ServiceName,
    since: Time,
) -> Result<Option<investigations::Model>> {
    let watches = adoptable_watch(service, since).lock_exclusive();
    match watches.clone().filter(firings::still_fires()).one(transaction).await? {
        Some(watch) => Ok(Some(watch)),
        None => Ok(watches.one(transaction).await?),
    }
}

pub(crate) fn adoptable_watch(service: &ServiceName, since: Time) -> Select<investigations::Entity> {
    use investigations::Column;

    investigations::Entity::find()
        .filter(Column::WatchedService.eq(service.as_str()))
        .filter(Column::CreatedAt.gte(nanos(since)))
        .filter(Column::Status.ne(word(Status::Failed)))
        .order_by_desc(Column::CreatedAt)
        .order_by_desc(Column::Id)
}

/// Gives an existing Investigation an Incident's key, or returns the Investigation that has it already.
pub(crate) async fn bind_incident(
    transaction: &DatabaseTransaction,
    incident: &ExternalId,
    id: &InvestigationId,
) -> Result<Option<InvestigationId>> {
    let holder = take_key(transaction, Kind::Incident, incident, id).await?;
    if holder.is_none() {
        let bound =
            investigations::ActiveModel { has_incident: Set(true), watched_service: Set(None), ..Default::default() };
        ownership::update(transaction, id, bound).await?;
    }
    Ok(holder)
}

/// Takes the key for `id`, or returns the Investigation that has it already. The primary key decides a race.
async fn take_key(
    transaction: &DatabaseTransaction,
    kind: Kind,
    external_id: &ExternalId,
    id: &InvestigationId,
) -> Result<Option<InvestigationId>> {
    use external_keys::{ActiveModel, Column, Entity};

    let row = ActiveModel {
        kind: Set(word(kind)),
        external_id: Set(external_id.to_string()),
        investigation_id: Set(id.to_string()),
    };
    let keep_first = OnConflict::columns([Column::Kind, Column::ExternalId]).do_nothing().to_owned();
    if Entity::insert(row).on_conflict(keep_first).exec_without_returning(transaction).await? > 0 {
        return Ok(None);
    }
    let holder = key(kind, external_id).one(transaction).await?.ok_or(StoreError::Conflict)?;
    Ok(Some(holder.investigation_id.into()))
}

fn key(kind: Kind, external_id: &ExternalId) -> Select<external_keys::Entity> {
    external_keys::Entity::find_by_id((word(kind), external_id.to_string()))
}
