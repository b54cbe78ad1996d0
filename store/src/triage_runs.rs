//! The queue of Triage runs, and what became of each. A claim is a lease, and only the latest claim can write.

use chrono::TimeDelta;
use sea_orm::{ActiveValue::Set, ColumnTrait, ConnectionTrait, EntityTrait, QueryFilter, QueryOrder, QuerySelect};
use sentinel_domain::{Name, Time, issue_triage::Run};

use crate::{
    Store, StoreError,
    codec::{FORMAT, decode, encode, nanos},
    error::Result,
    postgres::{Topic, take_turn},
    schema,
    tables::triage_runs::{ActiveModel, Column, Entity, Model},
};

pub const MAX_PENDING_RUNS: u64 = 1000;
const RETENTION: TimeDelta = TimeDelta::days(90);

/// The right to work on one run.
#[derive(Debug)]
pub struct Claim {
    id: String,
    attempts: i64,
}

impl Claim {
    /// From 1.
    pub fn attempt(&self) -> usize {
        self.attempts.try_into().unwrap_or(usize::MAX)
    }
}

impl Store {
    /// Gives the id of the run that stands for this one: an earlier with its id, or one that is pending for its issue.
    /// It also forgets finished runs that are old.
    pub async fn admit_triage_run(&self, run: &Run) -> Result<Name> {
        let (id, issue) = (run.id.to_string(), format!("{}#{}", run.repository.to_lowercase(), run.issue));
        let pending = || Entity::find().filter(Column::DueAt.is_not_null());
        let stand_ins = [Entity::find_by_id(&id), pending().filter(Column::Issue.eq(&issue))];
        let last_place = pending().offset(MAX_PENDING_RUNS - 1);
        let old = Entity::delete_many().filter(Column::CreatedAt.lt(nanos(run.created_at - RETENTION)));
        let row = ActiveModel {
            id: Set(id.clone()),
            issue: Set(issue),
            created_at: Set(nanos(run.created_at)),
            started_at: Set(None),
            due_at: Set(Some(nanos(run.created_at))),
            attempts: Set(0),
            format: Set(FORMAT),
            run: Set(encode(run)),
        };
        let write = self.database.write(move |db| {
            Box::pin(async move {
                take_turn(db, Topic::TriageRuns).await?;
                old.filter(Column::DueAt.is_null()).exec(db).await?;
                for select in stand_ins {
                    if let Some(earlier) = select.one(db).await? {
                        return Ok(earlier.id.into());
                    }
                }
                if last_place.one(db).await?.is_some() {
                    return Err(StoreError::Overloaded);
                }
                Entity::insert(row).exec_without_returning(db).await?;
                Ok(id.into())
            })
        });
        write.await
    }

    /// The run that has been due longest. None is begun while `most_an_hour` have been in the last hour.
    pub async fn claim_triage_run(
        &self,
        now: Time,
        lease: TimeDelta,
        most_an_hour: u64,
    ) -> Result<Option<(Claim, Run)>> {
        if self.database.read(|db| async move { next_due(&db, now, most_an_hour).await }).await?.is_none() {
            return Ok(None);
        }
        let write = self.database.write(move |db| {
            Box::pin(async move {
                take_turn(db, Topic::TriageRuns).await?;
                schema::check_is_not_ahead(db).await?;
                let Some(row) = next_due(db, now, most_an_hour).await? else { return Ok(None) };
                let claim = Claim { id: row.id.clone(), attempts: row.attempts + 1 };
                let taken = ActiveModel {
                    started_at: Set(row.started_at.or(Some(nanos(now)))),
                    due_at: Set(Some(nanos(now + lease))),
                    attempts: Set(claim.attempts),
                    ..Default::default()
                };
                Entity::update_many().set(taken).filter(Column::Id.eq(&row.id)).exec(db).await?;
                Ok(Some((claim, run(&row)?)))
            })
        });
        write.await
    }

    pub async fn renew_triage_run(&self, claim: &Claim, until: Time) -> Result<()> {
        self.update_claimed(claim, ActiveModel { due_at: Set(Some(nanos(until))), ..Default::default() }).await
    }

    /// Without `due_at`, the run is finished.
    pub async fn keep_triage_run(&self, claim: &Claim, run: &Run, due_at: Option<Time>) -> Result<()> {
        let (due_at, format, run) = (Set(due_at.map(nanos)), Set(FORMAT), Set(encode(run)));
        self.update_claimed(claim, ActiveModel { due_at, format, run, ..Default::default() }).await
    }

    async fn update_claimed(&self, claim: &Claim, changes: ActiveModel) -> Result<()> {
        let update = (Entity::update_many().set(changes).filter(Column::Id.eq(&claim.id)))
            .filter(Column::Attempts.eq(claim.attempts))
            .filter(Column::DueAt.is_not_null());
        let write = self.database.write(|db| {
            Box::pin(async {
                take_turn(db, Topic::TriageRuns).await?;
                Ok(update.exec(db).await?.rows_affected)
            })
        });
        if write.await? == 0 { Err(StoreError::ClaimLost) } else { Ok(()) }
    }

    pub async fn triage_run(&self, id: &str) -> Result<Option<Run>> {
        self.database.one(Entity::find_by_id(id)).await?.as_ref().map(run).transpose()
    }

    /// Newest first.
    pub async fn triage_runs(&self, most: u64) -> Result<Vec<Run>> {
        self.database.all(Entity::find().order_by_desc(Column::CreatedAt).limit(most)).await?.iter().map(run).collect()
    }
}

async fn next_due(
    db: &impl ConnectionTrait,
    now: Time,
    most_an_hour: u64,
) -> std::result::Result<Option<Model>, sea_orm::DbErr> {
    let due = || Entity::find().filter(Column::DueAt.lte(nanos(now))).order_by_asc(Column::DueAt);
    let Some(first) = due().one(db).await? else { return Ok(None) };
    let lately = Entity::find().filter(Column::StartedAt.gt(nanos(now - TimeDelta::hours(1))));
    match lately.offset(most_an_hour.saturating_sub(1)).one(db).await? {
        None => Ok(Some(first)),
        Some(_) => due().filter(Column::StartedAt.is_not_null()).one(db).await,
    }
}

fn run(row: &Model) -> Result<Run> {
    decode("Triage run", row.format, &row.run)
}
