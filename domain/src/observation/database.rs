//! What a database reports about itself.

use crate::{Name, ServiceName, Time, finding::ConnectionCount};

#[derive(Debug, Clone, PartialEq)]
pub struct StatementStats {
    /// The service that runs it.
    pub service: ServiceName,
    /// SQL, which may hold literals.
    pub text: String,
    /// In time order.
    pub samples: Vec<StatementSample>,
    /// Its calls before those, where the source has totals of them.
    pub earlier: Option<EarlierCalls>,
}

/// Calls that are known only in sum. If `until` is after a fault began, they include calls that it slowed.
#[derive(Debug, Clone, Copy, PartialEq)]
pub struct EarlierCalls {
    /// When they began, as nearly as the source can tell.
    pub from: Option<Time>,
    pub until: Time,
    pub calls: u64,
    pub mean_seconds: f64,
}

/// The calls made in the interval that ends at `time`.
#[derive(Debug, Clone, Copy, PartialEq)]
pub struct StatementSample {
    pub time: Time,
    pub calls: u64,
    pub mean_seconds: f64,
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Table {
    pub name: Name,
    pub rows: u64,
    pub indexes: Vec<Index>,
    pub listing: Listing,
    /// Sequential scans within the window asked about, if the database counts them.
    pub sequential_scans: Option<u64>,
}

/// How a table's indexes came to be known.
#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Listing {
    /// The database listed them, so there are no others.
    Complete,
    /// Plans used them, and there may be others. `scanned_by` has the columns by which each sequential scan filtered.
    FromPlans { scanned_by: Vec<Vec<Name>> },
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Index {
    pub name: Name,
    /// In key order.
    pub columns: Vec<Name>,
    /// Whether it covers only some rows: it has a condition, or some partitions lack it.
    pub is_partial: bool,
}

impl Index {
    /// Stands among the columns for a key that is computed.
    pub const EXPRESSION: &str = "(expression)";
}

/// Sessions of one service that wait for a lock.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct LockWait {
    pub service: ServiceName,
    pub table: Name,
    pub waiting_sessions: u32,
    /// When the holder took the lock.
    pub since: Time,
    /// The holder's application name.
    pub holder: Name,
    /// The holder's SQL, which may hold literals.
    pub holder_statement: String,
}

/// One limit on the connections that a service can make.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct ConnectionUse {
    pub service: ServiceName,
    /// The server, database or role that has the limit.
    pub limited: Name,
    /// `None` if it was too full to let us in and count.
    pub count: Option<ConnectionCount>,
}
