//! Tools that ask a database about itself.

use sentinel_analysis::database;
use sentinel_domain::{
    lifecycle::Phase,
    tool::{inputs::*, outputs::*},
};

use crate::{
    Reach,
    tool::{COLLECTING, Halt, Tool, analyse, configured},
};

impl Tool for CheckDbSlowQueries {
    const PHASES: &'static [Phase] = COLLECTING;

    async fn run(self, reach: &Reach) -> Result<StatementScan, Halt> {
        let statements = configured(&reach.sources.database)?.statements(&self.service, self.window).await?;
        analyse(statements, move |statements| database::slow_statements(statements, &self)).await
    }
}

impl Tool for CheckDbIndexes {
    const PHASES: &'static [Phase] = COLLECTING;

    async fn run(self, reach: &Reach) -> Result<IndexScan, Halt> {
        let Self { service, filter, window } = &self;
        let table =
            configured(&reach.sources.database)?.table(service, filter.schema.as_ref(), &filter.table, *window).await?;
        Ok(database::check_index(table.as_ref(), &self))
    }
}

impl Tool for CheckDbLocks {
    const PHASES: &'static [Phase] = COLLECTING;

    async fn run(self, reach: &Reach) -> Result<LockScan, Halt> {
        let waits = configured(&reach.sources.database)?.lock_waits(&self.service, self.window).await?;
        analyse(waits, move |waits| database::locks(waits, &self)).await
    }
}
