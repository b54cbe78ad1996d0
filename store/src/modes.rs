//! The switches of a mode. Each is kept for the audit, and the latest for each scope in a table of its own.

use sea_orm::{
    ActiveValue::Set, DatabaseTransaction, EntityTrait, QueryOrder, QuerySelect, QueryTrait, sea_query::UnionType,
};
use sentinel_domain::{
    command::Command,
    digest::word,
    mode::{Modes, Switch},
};

use crate::{
    Store,
    batch::Serve,
    codec::{FORMAT, decode, encode, from_word},
    database::Database,
    error::Result,
    inbox,
    postgres::{Topic, take_turn},
    tables::{mode_switches, modes, workload_locks, workload_waiters},
};

/// [`Store::mode_switches`] gives no more than this.
pub const MAX_SWITCHES: u64 = 100;

const INSTALLATION: &str = "installation";
/// Comes before a service's name, so that no service can pass for the installation.
const SERVICE: &str = "service:";

/// Every turn of every Parent reads the modes, so those that ask together share a query.
pub(crate) struct Reader(pub Database);

impl Serve for Reader {
    type Question = ();
    type Answer = Modes;

    async fn serve(&mut self, askers: Vec<()>) -> Result<Vec<Modes>> {
        Ok(vec![gather(self.0.all(modes::Entity::find()).await?)?; askers.len()])
    }
}

impl Store {
    /// Records the switch, and puts [`Command::ModeSwitched`] in the inbox of all who hold or await a workload.
    pub async fn switch_mode(&self, switch: Switch) -> Result<()> {
        self.switch_mode_if(switch, |_| true).await.map(drop)
    }

    /// Switches only if `allowed` accepts the modes as they are in the same transaction, and says whether it did.
    pub async fn switch_mode_if(
        &self,
        switch: Switch,
        allowed: impl FnOnce(&Modes) -> bool + Send + 'static,
    ) -> Result<bool> {
        let write = self.database.write(move |transaction| {
            Box::pin(async move {
                take_turn(transaction, Topic::Workloads).await?;
                if !allowed(&gather(modes::Entity::find().all(transaction).await?)?) {
                    return Ok(false);
                }
                record(transaction, &switch).await?;
                Ok(true)
            })
        });
        write.await
    }

    /// Reads one row for each scope that has a mode, however many switches there have been.
    pub async fn modes(&self) -> Result<Modes> {
        self.modes.ask(()).await
    }

    /// The latest [`MAX_SWITCHES`], newest first.
    pub async fn mode_switches(&self) -> Result<Vec<Switch>> {
        let latest = mode_switches::Entity::find().order_by_desc(mode_switches::Column::Id).limit(MAX_SWITCHES);
        self.database.all(latest).await?.iter().map(|row| decode("mode switch", row.format, &row.switch)).collect()
    }
}

fn gather(rows: Vec<modes::Model>) -> Result<Modes> {
    let mut modes = Modes::default();
    for row in rows {
        let mode = from_word("mode", row.mode)?;
        match row.scope.strip_prefix(SERVICE) {
            Some(service) => modes.services.extend([(service.into(), mode)]),
            None => modes.installation = Some(mode),
        }
    }
    Ok(modes)
}

async fn record(transaction: &DatabaseTransaction, switch: &Switch) -> Result<()> {
    let row = mode_switches::ActiveModel { format: Set(FORMAT), switch: Set(encode(switch)), ..Default::default() };
    mode_switches::Entity::insert(row).exec_without_returning(transaction).await?;

    let scope = switch.service.as_ref().map_or(INSTALLATION.to_owned(), |service| format!("{SERVICE}{service}"));
    modes::Entity::delete_by_id(&scope).exec(transaction).await?;
    if let Some(mode) = switch.mode {
        let row = modes::ActiveModel { scope: Set(scope), mode: Set(word(mode)) };
        modes::Entity::insert(row).exec_without_returning(transaction).await?;
    }
    tell_those_at_a_workload(transaction, switch).await
}

async fn tell_those_at_a_workload(transaction: &DatabaseTransaction, switch: &Switch) -> Result<()> {
    let holders = workload_locks::Entity::find().select_only().column(workload_locks::Column::InvestigationId);
    let waiters = workload_waiters::Entity::find().select_only().column(workload_waiters::Column::InvestigationId);
    let both = holders.into_query().union(UnionType::All, waiters.into_query()).take();
    inbox::push_to_all(transaction, both, &Command::ModeSwitched, switch.at).await
}
