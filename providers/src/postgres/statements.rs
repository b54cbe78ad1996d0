//! A service's statements on one server.

use std::{cmp::Reverse, collections::BTreeSet, time::Duration};

use chrono::Utc;
use sentinel_domain::{
    Figure, ServiceName, Window,
    evidence::{GapReason, Shortfall},
    observation::{Reading, StatementStats},
};

use super::{
    client::MARK,
    counters::Key,
    history::History,
    roles,
    server::{Server, is_present},
    sessions::{Login, Owner},
};
use crate::source::Answer;

/// The least time between the first sample and the last.
const LEAST_WATCH: Duration = Duration::from_secs(4);
/// Of those that ran in the window, and again of those that did not.
const MOST_GIVEN: usize = 500;

impl Server {
    /// `None` if the service is not on this server.
    pub(super) async fn statements(
        &self,
        service: &ServiceName,
        owner: &Owner,
        window: Window,
    ) -> Answer<Option<Reading<StatementStats>>> {
        let to_now = is_present(window);
        let activity = self.sample().await?;
        if self.databases(owner).await.is_empty() {
            return Ok(self.hidden(&activity).map(Reading::lacking));
        }
        let (lack, since) = {
            let history = self.history.lock().await;
            (history.lack, history.unbroken_since)
        };
        if let Some(lack) = lack {
            let detail = format!("{} counts no statements; {}", self.settings.name, lack.fix(self.client.home()));
            return Ok(Some(Reading::lacking(Shortfall::new(GapReason::NotOffered, detail))));
        }
        let watched = since.and_then(|since| (Utc::now() - since).to_std().ok()).unwrap_or_default();
        if let Some(rest) = LEAST_WATCH.checked_sub(watched).filter(|_| to_now) {
            tokio::time::sleep(rest).await;
            self.sample().await?;
        }

        let logins = self.logins(owner).await;
        let (chosen, is_cut, unnamed) = {
            let history = self.history.lock().await;
            let (chosen, is_cut) = choose(&history, service, &logins, window, to_now);
            let is_unnamed = |key: &&Key| history.statements.get(key).is_some_and(|it| it.text.is_none());
            let unnamed = chosen.iter().map(|(key, _)| key).filter(is_unnamed).map(|key| key.id).collect();
            (chosen, is_cut, unnamed)
        };
        let refused = self.fetch_texts(unnamed).await?;

        let history = self.history.lock().await;
        let (mut statements, mut textless) = (Vec::new(), 0);
        for (key, stats) in chosen {
            match history.statements.get(&key).and_then(|it| it.text.clone()) {
                Some(text) if text.contains(MARK) => {}
                Some(text) => statements.push(StatementStats { text, ..stats }),
                None => textless += usize::from(!stats.samples.is_empty()),
            }
        }
        let mut gaps = Vec::from_iter(self.hidden(&activity));
        if let Some(gap) = refused {
            gaps.push(gap);
        } else if textless > 0 {
            let detail = format!("{} no longer has the text of {textless} of the statements", self.settings.name);
            gaps.push(Shortfall::new(GapReason::Unreadable, detail));
        }
        if !to_now && history.watched.is_none_or(|watched| watched.start >= window.end) {
            gaps.push(self.not_kept("statistics", window));
        }
        gaps.extend(shared(&history, owner, &logins));
        gaps.extend(roles::doubts(&history, owner));
        let newest = history.watched.filter(|it| to_now || it.start < window.end).map(|it| it.end.min(window.end));
        Ok(Some(Reading { truncated: is_cut || history.is_truncated, newest, gaps, ..Reading::from_iter(statements) }))
    }
}

/// The costliest that ran in the window and the busiest that did not, without texts, and whether any that ran is left out.
fn choose(
    history: &History,
    service: &ServiceName,
    logins: &BTreeSet<Login>,
    window: Window,
    to_now: bool,
) -> (Vec<(Key, StatementStats)>, bool) {
    let own = history.statements.iter().filter(|(key, _)| logins.contains(&key.login)).map(|(key, it)| {
        let (samples, earlier) = (it.samples(window, to_now), it.earlier(window, to_now));
        (key.clone(), StatementStats { service: service.clone(), text: String::new(), samples, earlier })
    });
    let (mut ran, mut idle): (Vec<_>, Vec<_>) = own.partition(|(_, stats)| !stats.samples.is_empty());
    ran.sort_by_cached_key(|(_, stats)| {
        Reverse(Figure::new(stats.samples.iter().map(|it| it.mean_seconds * it.calls as f64).sum()))
    });
    idle.retain(|(_, stats)| stats.earlier.is_some());
    idle.sort_by_key(|(_, stats)| Reverse(stats.earlier.map(|earlier| earlier.calls)));
    let is_cut = ran.len() > MOST_GIVEN;
    (ran.into_iter().take(MOST_GIVEN).chain(idle.into_iter().take(MOST_GIVEN)).collect(), is_cut)
}

/// The statistics cannot tell apart two applications that use one role.
fn shared(history: &History, owner: &Owner, logins: &BTreeSet<Login>) -> Option<Shortfall> {
    let is_shared = |login: &Login| logins.contains(login) && !owner.is_called(&login.role);
    let mut applications = history.applications.keys().filter(|(_, login)| is_shared(login));
    applications.clone().find(|(name, _)| owner.is_called(name))?;
    let (other, Login { role, .. }) = applications.find(|(name, _)| !name.is_empty() && !owner.is_called(name))?;
    let detail = format!("its statements include those of {other}, which also uses the role {role}; give each its own");
    Some(Shortfall::new(GapReason::NotOffered, detail))
}
