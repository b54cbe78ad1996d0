//! Findings from a database's own statistics.

use std::fmt;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::{
    Figure, Name, Redacted, ServiceName, Time,
    figure::{count, listed},
    time::clock,
};

/// SQL with every literal and parameter replaced by `?`, so that it holds no data and equal statements compare equal.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize, JsonSchema)]
pub struct Statement(pub Redacted);

impl fmt::Display for Statement {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.fmt(f)
    }
}

/// The columns of one table by which a statement selects rows.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct TableFilter {
    /// Where the statement names one.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub schema: Option<Name>,
    pub table: Name,
    pub columns: Vec<Name>,
}

impl fmt::Display for TableFilter {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&listed(self.columns.iter().map(|column| format!("{}.{column}", self.table))))
    }
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct SlowStatement {
    pub service: ServiceName,
    pub statement: Statement,
    pub filters: Vec<TableFilter>,
    /// Whether it first ran at the onset.
    pub is_new: bool,
    /// Its mean time before the onset or, if it is new, that of the service's earlier statements on the same table.
    pub usual_seconds: Option<Figure>,
    pub during_seconds: Figure,
    pub calls: u64,
    /// When it turned slow, if the onset had to be taken from the statistics themselves.
    pub since: Option<Time>,
}

impl fmt::Display for SlowStatement {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let new = if self.is_new { "the new statement " } else { "" };
        write!(
            f,
            "{new}{} takes {} over {}",
            self.statement,
            self.during_seconds.as_seconds(),
            count(self.calls, "call")
        )?;
        self.usual_seconds.map_or(Ok(()), |usual| write!(f, ", against {} before", usual.as_seconds()))
    }
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct StatementsSteady {
    pub service: ServiceName,
    pub statements: u64,
}

impl fmt::Display for StatementsSteady {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} has no slow statement among {}", self.service, self.statements)
    }
}

/// Whether an index can serve a filter.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct IndexCheck {
    pub service: ServiceName,
    pub filter: TableFilter,
    /// The index that serves it. `None` means that it is missing.
    pub index: Option<Name>,
    pub rows: u64,
    pub sequential_scans: Option<u64>,
}

impl fmt::Display for IndexCheck {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if let Some(index) = &self.index {
            return write!(f, "index {index} serves {}", self.filter);
        }
        write!(f, "no index serves {}; the table has {}", self.filter, count(self.rows, "row"))?;
        self.sequential_scans.map_or(Ok(()), |scans| write!(f, " and had {}", count(scans, "sequential scan")))
    }
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct LockContention {
    pub service: ServiceName,
    pub table: Name,
    pub waiting_sessions: u32,
    pub since: Time,
    pub holder: Name,
    pub holder_statement: Option<Statement>,
}

impl fmt::Display for LockContention {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { service, table, holder, .. } = self;
        let (sessions, since) = (count(self.waiting_sessions, "session"), clock(self.since));
        write!(f, "{holder} has held a lock on {table} since {since}, blocking {sessions} of {service}")?;
        self.holder_statement.as_ref().map_or(Ok(()), |statement| write!(f, ": {statement}"))
    }
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct ConnectionCount {
    pub used: u32,
    /// Without those that are reserved for administrators.
    pub limit: u32,
    /// Those with the most, first.
    pub holders: Vec<ConnectionHolder>,
}

/// The sessions of one application.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct ConnectionHolder {
    pub name: Name,
    pub sessions: u32,
    /// Those among them that run nothing.
    pub idle: u32,
    /// Half of them were opened at this time or later.
    pub since: Option<Time>,
}

/// A limit on a service's connections to its database is reached, or nearly.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct ConnectionShortage {
    pub service: ServiceName,
    /// The server, database or role that has the limit.
    pub limited: Name,
    /// `None` if it was too full to let SENTINEL in and count.
    pub count: Option<ConnectionCount>,
}

impl fmt::Display for ConnectionShortage {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Some(ConnectionCount { used, limit, holders }) = &self.count else {
            return write!(f, "{} refuses new connections, having none to spare", self.limited);
        };
        write!(f, "{} has {used} of {} in use", self.limited, count(*limit, "connection"))?;
        let held = holders.iter().map(|it| format!("{} holds {} ({} idle)", it.name, it.sessions, it.idle));
        if holders.is_empty() { Ok(()) } else { write!(f, ": {}", listed(held)) }
    }
}
