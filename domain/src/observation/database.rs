//! What a database reports about itself.

use crate::{Name, ServiceName, Time};

#[derive(Debug, Clone, PartialEq)]
pub struct StatementStats {
    /// The service that runs it.
    pub service: ServiceName,
    /// SQL, which may hold literals.
    pub text: String,
    /// In time order.
    pub samples: Vec<StatementSample>,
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
