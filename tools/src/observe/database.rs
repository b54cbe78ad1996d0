//! Tools that ask a database about itself.

use sentinel_analysis::database;
use sentinel_domain::{
    evidence::{GapReason, Shortfall},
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
        let source = configured(&reach.sources.database)?;
        let limits = source.connections(&self.service, self.window).await?;
        let mut scan = database::connections(&limits, &self);
        scan.shortfalls.extend(limits.gaps);
        match source.lock_waits(&self.service, self.window).await {
            Ok(waits) => {
                let locks = analyse(waits, move |waits| database::locks(waits, &self)).await?;
                scan.locks = locks.locks;
                scan.shortfalls.extend(locks.shortfalls);
            }
            // A server that is too full to be asked about its locks has still told us something.
            Err(failure) if scan.connections.is_some() => {
                scan.shortfalls.push(Shortfall::new(GapReason::Failed(failure.kind), &*failure.message));
            }
            Err(failure) => return Err(failure.into()),
        }
        Ok(scan)
    }
}
