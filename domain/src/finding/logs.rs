//! Findings from logs.

use std::fmt;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::{Name, Redacted, ServiceName, Time, conclusion::CauseKind, figure::count};

/// A log template that is new or surging.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct LogPattern {
    pub service: ServiceName,
    /// The message with its variable parts replaced by `<*>`.
    pub template: Redacted,
    pub novelty: Novelty,
    pub is_error: bool,
    pub lines: u64,
    pub first_seen: Option<Time>,
    #[serde(default)]
    pub sign: Option<LogSign>,
    /// Where an error says that it arose.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub frame: Option<StackFrame>,
    /// What it says of a failing dependency. Absent for a failure that cannot be a cause: one of exporting telemetry,
    /// or a retry that was followed by success.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub failure: Option<DependencyFailure>,
}

/// A failed use of another system, as a log line tells it.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, JsonSchema)]
pub struct DependencyFailure {
    pub kind: FailureKind,
    pub peer: Option<Peer>,
    /// The name or IP address that was called, in lower case.
    pub host: Option<Name>,
    pub port: Option<u16>,
    pub course: Course,
    /// Whether a container's log ends with it, so that it explains an exit or a start that never finishes.
    pub is_last_words: bool,
    /// Whether the service is the server, telling of its own limit. Otherwise it is a client.
    pub is_own: bool,
}

impl DependencyFailure {
    /// A client's failure in the minutes before the alert, with no peer or address told.
    pub fn new(kind: FailureKind) -> Self {
        Self { kind, peer: None, host: None, port: None, course: Course::Current, is_last_words: false, is_own: false }
    }

    /// `host:port`, or as much of it as was told.
    pub fn address(&self) -> Option<String> {
        match (&self.host, self.port) {
            (Some(host), Some(port)) if host.contains(':') => Some(format!("[{host}]:{port}")),
            (Some(host), Some(port)) => Some(format!("{host}:{port}")),
            (Some(host), None) => Some(host.to_string()),
            (None, port) => port.map(|port| format!("port {port}")),
        }
    }
}

/// Its `Display` is a noun phrase.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum FailureKind {
    Refused,
    /// The name did not resolve, whether it does not exist or no name server answered.
    UnknownHost,
    TimedOut,
    Reset,
    /// No route, no healthy endpoint, or no connection for a reason that is not told.
    Unreachable,
    BadCredentials,
    NotPermitted,
    UnknownDatabase,
    /// The client's own pool had no connection to give.
    PoolExhausted,
    /// The server had no connection to give.
    TooManyConnections,
    ReadOnly,
    CertificateExpired,
    CertificateUntrusted,
    CertificateWrongName,
    /// The server's disk. A service's own is [`LogSign::DiskFull`].
    DiskFull,
    RateLimited,
    /// An answer with a status of 500 or above.
    UpstreamError,
}

impl FailureKind {
    /// Whether nothing answered, as opposed to an answer that says no.
    pub fn is_unanswered(self) -> bool {
        matches!(self, Self::Refused | Self::UnknownHost | Self::TimedOut | Self::Reset | Self::Unreachable)
    }
}

impl fmt::Display for FailureKind {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(match self {
            Self::Refused => "a refused connection",
            Self::UnknownHost => "a name that does not resolve",
            Self::TimedOut => "a timeout",
            Self::Reset => "a broken connection",
            Self::Unreachable => "a failure to connect",
            Self::BadCredentials => "rejected credentials",
            Self::NotPermitted => "a denied permission",
            Self::UnknownDatabase => "an unknown database",
            Self::PoolExhausted => "an exhausted connection pool",
            Self::TooManyConnections => "a server with no connection to spare",
            Self::ReadOnly => "a write to a read-only server",
            Self::CertificateExpired => "an expired certificate",
            Self::CertificateUntrusted => "an untrusted certificate",
            Self::CertificateWrongName => "a certificate for another name",
            Self::DiskFull => "a full disk",
            Self::RateLimited => "a rate limit",
            Self::UpstreamError => "a server error",
        })
    }
}

/// The sort of system that was called.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Peer {
    Database,
    Cache,
    Broker,
    Http,
    Grpc,
}

/// When a failure was logged. Ordered from least to most telling.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Course {
    /// Well before the alert, or as often then as now. It is reported only as a container's last words, and means
    /// nothing unless that container is down.
    Standing,
    /// Its lines have no time, or are from before a restart.
    Undated,
    /// In the minutes before the alert, and not as often before that.
    Current,
}

#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, JsonSchema)]
pub struct StackFrame {
    pub path: Name,
    /// Counted from 1.
    pub line: u32,
}

impl fmt::Display for StackFrame {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}:{}", self.path, self.line)
    }
}

/// What a well-known kind of message says about the fault.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, JsonSchema)]
#[serde(tag = "type", rename_all = "snake_case")]
pub enum LogSign {
    /// A node's system unit is not running.
    UnitDown {
        node: Name,
        kind: CauseKind,
    },
    /// The process may not use a file or a directory.
    FileAccessDenied,
    OutOfMemory,
    /// The program is built for another processor.
    WrongArchitecture,
    /// A call to something else failed, so the fault may well lie there.
    CallFailed,
    /// The process cannot listen on a port, because another does.
    AddressInUse {
        port: Option<u16>,
    },
    /// The process's own disk is full.
    DiskFull,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Novelty {
    New,
    Surging,
    /// There are no lines from before the onset to compare with, or only some of them were read.
    Unknown,
}

impl fmt::Display for LogPattern {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if let Some(LogSign::UnitDown { node, .. }) = &self.sign {
            return write!(f, "{} is not running on node {node}: {}", self.service, self.template);
        }
        let what = match self.novelty {
            Novelty::New => "a new message",
            Novelty::Surging => "far more often than usual",
            Novelty::Unknown => "an error",
        };
        // The template has lost the address with its other values.
        let address = self.failure.as_ref().and_then(DependencyFailure::address);
        let calling = address.map(|address| format!(", calling {address}")).unwrap_or_default();
        write!(f, "{} logs {what} ({}{calling}): {}", self.service, count(self.lines, "line"), self.template)
    }
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct LogsQuiet {
    pub service: ServiceName,
    pub lines: u64,
}

impl fmt::Display for LogsQuiet {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} logs nothing new in {}", self.service, count(self.lines, "line"))
    }
}
