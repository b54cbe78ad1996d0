//! How near a service is to a limit on connections, and who holds them.

use std::{cmp::Reverse, collections::BTreeMap};

use sentinel_domain::{
    Name, ServiceName, Window,
    finding::{ConnectionCount, ConnectionHolder},
    observation::{ConnectionUse, Reading},
};

use super::{
    client::is_full,
    server::{Server, is_present},
    sessions::{Owner, Session},
};
use crate::source::Answer;

const MOST_HOLDERS: usize = 10;

impl Server {
    pub(super) async fn connections(
        &self,
        service: &ServiceName,
        owner: &Owner,
        window: Window,
    ) -> Answer<Option<Reading<ConnectionUse>>> {
        // A service that cannot connect has no session, and is known only by the statements that it once ran.
        let is_watched = self.history.lock().await.watched.is_some();
        let activity = if is_watched { self.activity().await } else { self.sample().await };
        let (name, is_known) = (&self.settings.name, !self.databases(owner).await.is_empty());
        let used = |limited: Name, count| ConnectionUse { service: service.clone(), limited, count };
        let activity = match activity {
            Err(failure) if is_full(&failure) && is_known && is_present(window) => {
                return Ok(Some(Reading::from_iter([used(name.clone(), None)])));
            }
            activity => activity?,
        };
        let own = owner.sessions(&activity);
        if own.is_empty() && !is_known {
            return Ok(None);
        }
        if !is_present(window) {
            return Ok(Some(Reading::lacking(self.not_kept("connections", window))));
        }

        let clients = || activity.sessions.iter().filter(|it| it.is_client);
        let mut all = vec![used(name.clone(), Some(count(activity.slots, clients())))];
        let roles: BTreeMap<_, _> = own.iter().filter_map(|it| Some((&it.login.role, it.role_limit?))).collect();
        for (role, limit) in roles {
            let count = count(limit, clients().filter(|it| it.login.role == *role));
            all.push(used(format!("role {role} on {name}").into(), Some(count)));
        }
        let databases: BTreeMap<_, _> =
            own.iter().filter_map(|it| Some((&it.login.database, it.database_limit?))).collect();
        for (database, limit) in databases {
            let count = count(limit, clients().filter(|it| it.login.database == *database));
            all.push(used(format!("database {database} on {name}").into(), Some(count)));
        }
        Ok(Some(Reading { newest: Some(window.end), ..Reading::from_iter(all) }))
    }
}

fn count<'a>(limit: u32, sessions: impl Iterator<Item = &'a Session>) -> ConnectionCount {
    let mut by_name: BTreeMap<Name, Vec<&Session>> = BTreeMap::new();
    for session in sessions {
        by_name.entry(session.name()).or_default().push(session);
    }
    let holders = by_name.into_iter().map(|(name, mut sessions)| {
        sessions.sort_by_key(|it| it.began);
        ConnectionHolder {
            name,
            sessions: sessions.len() as u32,
            idle: sessions.iter().filter(|it| it.is_idle).count() as u32,
            since: sessions.get(sessions.len() / 2).and_then(|it| it.began),
        }
    });
    let mut holders: Vec<_> = holders.collect();
    let used = holders.iter().map(|it| it.sessions).sum();
    holders.sort_by_key(|it| Reverse(it.sessions));
    holders.truncate(MOST_HOLDERS);
    ConnectionCount { used, limit, holders }
}
