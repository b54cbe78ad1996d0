//! What an error says went wrong, read from its words before they are masked.

use sentinel_domain::finding::{FailureKind, LogSign, Peer};

use super::{
    address::{self, Address},
    wording::{self, Said},
};

/// Only the start of each line of an error is read. A wrapped error has its reason at the end, so this is generous.
const MOST_BYTES: usize = 4000;

#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord)]
pub enum Account {
    Failure(Failure),
    /// A fault of the process itself.
    Own(LogSign),
    /// A failed call that harms nobody, or a server's note of its client's mistake.
    Aside,
}

#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord)]
pub struct Failure {
    pub kind: FailureKind,
    pub peer: Option<Peer>,
    pub address: Address,
    pub is_own: bool,
}

impl Account {
    /// The same without a numeric address, which changes from pod to pod while the failure stays one.
    pub fn in_general(&self) -> Self {
        let mut general = self.clone();
        if let Self::Failure(Failure { kind, address, .. }) = &mut general
            && address.host.take_if(|host| address::is_numeric(host)).is_some()
            && *kind == FailureKind::Reset
        {
            // The far end of a broken connection may be a client, on any port.
            address.port = None;
        }
        general
    }
}

/// Reads the lines of one error, frames left out. Also gives the index of the line that holds the root cause.
pub fn read(lines: &[&str], is_servers: bool) -> Option<(usize, Account)> {
    let lines: Vec<String> =
        lines.iter().map(|it| it[..it.floor_char_boundary(MOST_BYTES)].to_ascii_lowercase()).collect();
    let said = lines.iter().enumerate().filter_map(|(index, line)| Some((index, wording::said(line)?)));
    let (root, (_, said)) = said.min_by_key(|(index, (rank, _))| (*rank, std::cmp::Reverse(*index)))?;
    // Quotes within a logged value are escaped.
    let lines: Vec<String> = lines.iter().map(|line| line.replace("\\\"", "\"")).collect();
    let mut telling: Vec<&str> = lines.iter().map(String::as_str).collect();
    telling[..=root].rotate_right(1);

    let kind = match said {
        Said::Failure(kind) => kind,
        Said::NoSpace => return Some((root, Account::Own(LogSign::DiskFull))),
        Said::AddressInUse => {
            let port = telling.iter().find_map(|line| address::listening_port(line));
            return Some((root, Account::Own(LogSign::AddressInUse { port })));
        }
    };
    let whole = telling.join("\n");
    let account = match kind {
        FailureKind::DiskFull if is_servers => Account::Own(LogSign::DiskFull),
        FailureKind::TooManyConnections | FailureKind::ReadOnly if is_servers => Account::Failure(Failure {
            kind,
            peer: wording::peer(&whole, None),
            address: Address::default(),
            is_own: true,
        }),
        _ if is_servers => Account::Aside,
        _ => {
            let address = address::find(&telling);
            match wording::is_telemetry(&whole, address.host.as_deref(), address.port) {
                true => Account::Aside,
                false => Account::Failure(Failure {
                    kind,
                    peer: wording::peer(&whole, address.port),
                    address,
                    is_own: false,
                }),
            }
        }
    };
    Some((root, account))
}
