//! An Incident takes over a recent Watch on its service, in place of starting afresh.

use std::collections::BTreeSet;

use sea_orm::{
    ActiveValue::Set, ColumnTrait, DatabaseConnection, DatabaseTransaction, DbErr, EntityTrait, QueryFilter,
    QueryOrder, QuerySelect, QueryTrait, Select,
};
use sentinel_domain::{
    ExternalId, InvestigationId, ServiceName, Time,
    command::Command,
    digest::word,
    lifecycle::Status,
    trigger::{Kind, Trigger},
};

use crate::{
    Admission, Admitted,
    codec::nanos,
    error::Result,
    firings, inbox,
    keys::{Key, take_key},
    opening::Opening,
    postgres::{Topic, take_turn},
    tables::investigations::{ActiveModel, Column, Entity},
};

/// The Watch that an Incident would join.
#[derive(Clone)]
pub(crate) struct Wanted {
    pub service: ServiceName,
    pub since: Time,
}

impl Wanted {
    pub fn by(admission: &Admission) -> Option<Self> {
        let since = admission.adopt_watch_since.filter(|_| matches!(admission.trigger, Trigger::Incident(_)))?;
        Some(Self { service: admission.service.clone()?, since })
    }

    pub fn newest_first(&self) -> Select<Entity> {
        let watches = adoptable(self.since).filter(Column::WatchedService.eq(self.service.as_str()));
        watches.order_by_desc(Column::CreatedAt).order_by_desc(Column::Id)
    }
}

fn adoptable(since: Time) -> Select<Entity> {
    Entity::find().filter(Column::CreatedAt.gte(nanos(since))).filter(Column::Status.ne(word(Status::Failed)))
}

/// The services that have a Watch to adopt.
pub(crate) struct Watched(BTreeSet<String>);

impl Watched {
    /// One query for many Incidents, since few of them find any.
    pub async fn among(db: &DatabaseConnection, wanted: &[Wanted]) -> Result<Self, DbErr> {
        let (services, times): (BTreeSet<_>, Vec<_>) = wanted.iter().map(|it| (it.service.as_str(), it.since)).unzip();
        let Some(since) = times.into_iter().min() else { return Ok(Self(BTreeSet::new())) };
        let watches = adoptable(since).filter(Column::WatchedService.is_in(services));
        let services = watches.select_only().column(Column::WatchedService).distinct();
        Ok(Self(services.into_tuple().all(db).await?.into_iter().collect()))
    }

    pub fn has(&self, wanted: &Wanted) -> bool {
        self.0.contains(wanted.service.as_str())
    }
}

pub(crate) async fn adopt_or_open(transaction: &DatabaseTransaction, admission: Admission) -> Result<Admitted> {
    take_turn(transaction, Topic::Watches).await?;
    if let (Trigger::Incident(incident), Some(wanted)) = (&admission.trigger, Wanted::by(&admission))
        && let Some(watch) = watch_to_adopt(transaction, &wanted).await?
    {
        if let Some(holder) = bind_incident(transaction, &incident.id, &watch).await? {
            return Ok(Admitted { id: holder, created: false });
        }
        let raised = Command::IncidentRaised { incident: incident.clone(), alert: admission.alert };
        inbox::push(transaction, &watch, &raised, admission.at).await?;
        return Ok(Admitted { id: watch, created: false });
    }
    Opening::of(&admission).store(transaction).await
}

async fn watch_to_adopt(transaction: &DatabaseTransaction, wanted: &Wanted) -> Result<Option<InvestigationId>> {
    let watches = wanted.newest_first().lock_exclusive();
    let watch = match watches.clone().filter(firings::still_fires()).one(transaction).await? {
        Some(watch) => Some(watch),
        None => watches.one(transaction).await?,
    };
    Ok(watch.map(|watch| watch.id.into()))
}

/// Gives an existing Investigation an Incident's key, or returns the Investigation that has it already.
pub(crate) async fn bind_incident(
    transaction: &DatabaseTransaction,
    incident: &ExternalId,
    id: &InvestigationId,
) -> Result<Option<InvestigationId>> {
    let bound =
        ActiveModel { incident_id: Set(Some(incident.to_string())), watched_service: Set(None), ..Default::default() };
    let bind = Entity::update_many().set(bound).filter(Column::Id.eq(id.as_str())).into_query();
    take_key(transaction, &Key::of(Kind::Incident, incident), &bind).await
}
