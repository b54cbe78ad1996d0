//! One server, and what has been seen of it.

use std::{collections::BTreeSet, time::Duration};

use chrono::{TimeDelta, Utc};
use sentinel_domain::{
    FailureKind, Window,
    evidence::{GapReason, Shortfall},
    time::date_and_clock,
};
use tokio::sync::Mutex;

use super::{
    Settings,
    client::Client,
    counters::{self, Unconvertible},
    history::History,
    roles,
    sessions::{self, Activity, Login, Owner},
};
use crate::source::Answer;

/// A question is asked a little after its window ends. Until this long after, the present answers it.
const PRESENT: TimeDelta = TimeDelta::minutes(3);
const LEAST_BREAK: TimeDelta = TimeDelta::minutes(2);

pub(super) struct Server {
    pub settings: Settings,
    pub interval: Duration,
    pub client: Client,
    pub history: Mutex<History>,
    /// Held from a reading until it is recorded, so that readings are recorded in order.
    pub sampling: Mutex<()>,
}

pub(super) fn is_present(window: Window) -> bool {
    Utc::now() - window.end <= PRESENT
}

impl Server {
    pub async fn activity(&self) -> Answer<Activity> {
        let activity = self.client.read(self.client.home(), sessions::read).await?;
        self.history.lock().await.note(&activity, Utc::now());
        Ok(activity)
    }

    pub async fn sample(&self) -> Answer<Activity> {
        let activity = self.activity().await?;
        let turn = self.sampling.lock().await;
        let counters = self.client.read(self.client.home(), counters::read).await?;
        let longest = TimeDelta::from_std(3 * self.interval).map_or(LEAST_BREAK, |it| it.max(LEAST_BREAK));
        let mut history = self.history.lock().await;
        history.record(counters, longest);
        let unnamed = history.unnamed();
        drop((history, turn));
        self.fetch_texts(unnamed).await?;
        Ok(activity)
    }

    /// The server refuses all the texts if it cannot convert one. That is a gap, since the rest can still be read.
    pub async fn fetch_texts(&self, ids: Vec<i64>) -> Answer<Option<Shortfall>> {
        if ids.is_empty() {
            return Ok(None);
        }
        match self.client.read(self.client.home(), move |it| counters::texts(it, ids.clone())).await? {
            Ok(texts) => self.history.lock().await.name(&texts),
            Err(Unconvertible) => {
                let detail = format!(
                    "{} shows no statement's text while one, from a database in another encoding, cannot be \
                     converted; run pg_stat_statements_reset for that database",
                    self.settings.name
                );
                return Ok(Some(Shortfall::new(GapReason::Unreadable, detail)));
            }
        }
        Ok(None)
    }

    /// The logins whose statements are a service's: those that have its name or that its sessions use, and the roles
    /// that they may become, or else, if nothing has run with those, all in its database.
    pub async fn logins(&self, owner: &Owner) -> BTreeSet<Login> {
        let history = self.history.lock().await;
        let mut logins = roles::own(&history, owner);
        logins.extend(roles::assumed(&history, &logins));
        let mut has_run = history.statements.iter().filter(|(_, it)| !it.track.gains.is_empty());
        let is_named = history.applications.keys().any(|(name, _)| owner.is_called(name));
        if !is_named && !has_run.any(|(key, _)| logins.contains(&key.login)) {
            logins.extend(history.logins().into_iter().filter(|it| owner.lives_in(&it.database)));
        }
        logins.into_iter().cloned().collect()
    }

    /// The databases in which a service has been seen, or is said to be.
    pub async fn databases(&self, owner: &Owner) -> BTreeSet<String> {
        let seen: BTreeSet<_> = self.logins(owner).await.into_iter().map(|login| login.database).collect();
        let home = self.client.home();
        if seen.is_empty() && owner.lives_in(home) { BTreeSet::from([home.to_owned()]) } else { seen }
    }

    pub fn grant(&self) -> String {
        format!("GRANT pg_monitor TO \"{}\"", self.client.role().replace('"', "\"\""))
    }

    pub fn hidden(&self, activity: &Activity) -> Option<Shortfall> {
        let detail = || format!("{} hides what other roles run; {}", self.settings.name, self.grant());
        (!activity.sees_all).then(|| Shortfall::new(GapReason::Failed(FailureKind::Authorization), detail()))
    }

    pub fn not_kept(&self, what: &str, window: Window) -> Shortfall {
        let (name, end) = (&self.settings.name, date_and_clock(window.end));
        Shortfall::new(GapReason::Unreadable, format!("{name} shows only its present {what}, not those at {end}"))
    }
}
