//! The differences between successive readings of a server's counters.

use std::collections::{BTreeMap, BTreeSet, HashMap};

use chrono::TimeDelta;
use sentinel_domain::{
    Time, Window,
    observation::{EarlierCalls, StatementSample},
};

use super::{
    counters::{Counters, Entry, Key, Lack, MOST_STATEMENTS, Texts, Totals},
    sessions::{Activity, Login, ago},
    track::Track,
};

/// Statements that the server has forgotten are remembered while there is room.
const MOST_REMEMBERED: usize = MOST_STATEMENTS + 2000;
const MOST_APPLICATIONS: usize = 2000;
const MOST_MEMBERSHIPS: usize = 20_000;
/// Fewer calls than this say too little about a statement's pace.
const FEWEST_FOR_PACE: u64 = 4;
/// A few seconds give only a rough pace, so an age that is reckoned from it is taken this much shorter.
const PACE_ALLOWANCE: f64 = 0.75;

pub(super) struct Statement {
    pub text: Option<String>,
    pub track: Track,
    /// What it had when it was first read, unless it had only just appeared.
    inherited: Option<Inherited>,
    latest: Totals,
    epoch: Option<Time>,
    /// The latest reading that had it.
    seen: Time,
}

struct Inherited {
    totals: Totals,
    counted_from: Option<Time>,
    until: Time,
}

#[derive(Default)]
pub(super) struct History {
    pub statements: BTreeMap<Key, Statement>,
    pub lack: Option<Lack>,
    /// Whether the latest reading left statements out.
    pub is_truncated: bool,
    /// From the first reading to the latest.
    pub watched: Option<Window>,
    /// The first of the latest readings that followed each other closely.
    pub unbroken_since: Option<Time>,
    /// When each application was last seen with each login. Its name may be empty.
    pub applications: BTreeMap<(String, Login), Time>,
    /// When each role was last seen logged in as a member of each other.
    memberships: BTreeMap<(String, String), Time>,
    scans: HashMap<i64, (u64, Track)>,
}

impl History {
    /// A difference over more than `longest` cannot be placed in time, and is dropped.
    pub fn record(&mut self, counters: Counters, longest: TimeDelta) {
        let Counters { time, statements, scans } = counters;
        let previous = self.watched.map(|watched| watched.end);
        let follows = previous.is_some_and(|previous| time - previous <= longest);
        let was_whole = follows && !self.is_truncated && self.lack.is_none();
        self.watched = Some(Window::new(self.watched.map_or(time, |watched| watched.start), time));
        if !follows || (self.lack.is_some() && statements.is_ok()) {
            self.unbroken_since = Some(time);
        }

        let mut before = std::mem::take(&mut self.scans);
        for (table, count) in scans {
            let (last, mut track) = before.remove(&table).unwrap_or((count, Track::default()));
            if follows {
                track.add(time, Totals { calls: count.checked_sub(last).unwrap_or(count), seconds: 0.0 });
            }
            self.scans.insert(table, (count, track));
        }

        self.lack = statements.as_ref().err().copied();
        let entries = statements.unwrap_or_default();
        self.is_truncated = entries.len() >= MOST_STATEMENTS;
        for Entry { key, totals, counted_from, epoch } in entries {
            let Some(known) = self.statements.get_mut(&key) else {
                let inherited = (!was_whole).then_some(Inherited { totals, counted_from, until: time });
                let mut track = Track::default();
                track.add(time, if was_whole { totals } else { Totals::default() });
                let statement = Statement { text: None, track, inherited, latest: totals, epoch, seen: time };
                self.statements.insert(key, statement);
                continue;
            };
            let was_there = Some(known.seen) == previous;
            if follows && was_there && known.epoch == epoch {
                known.track.add(time, totals.since(known.latest));
            } else if was_whole {
                known.track.add(time, totals);
            }
            (known.latest, known.epoch, known.seen) = (totals, epoch, time);
        }
        keep_latest(&mut self.statements, MOST_REMEMBERED, |statement| statement.seen);
    }

    pub fn note(&mut self, activity: &Activity, now: Time) {
        let clients = activity.sessions.iter().filter(|it| it.is_client && !it.is_ours);
        self.applications.extend(clients.map(|it| ((it.application.clone(), it.login.clone()), now)));
        keep_latest(&mut self.applications, MOST_APPLICATIONS, |seen| *seen);
        self.memberships.extend(activity.memberships.iter().map(|it| (it.clone(), now)));
        keep_latest(&mut self.memberships, MOST_MEMBERSHIPS, |seen| *seen);
    }

    /// What `SET ROLE` can make of a login.
    pub fn may_become(&self, login: &Login) -> impl Iterator<Item = Login> {
        let onwards = self.memberships.range((login.role.clone(), String::new())..).map(|(pair, _)| pair);
        let own = onwards.take_while(|(member, _)| *member == login.role);
        own.map(|(_, role)| Login { role: role.clone(), database: login.database.clone() })
    }

    /// The statements that ran just now and have no text yet. It is fetched at once, before the server can forget it.
    pub fn unnamed(&self) -> Vec<i64> {
        let now = self.watched.map(|watched| watched.end);
        let ran = |it: &Statement| it.track.gains.last().map(|gain| gain.time) == now;
        self.statements.iter().filter(|(_, it)| it.text.is_none() && ran(it)).map(|(key, _)| key.id).collect()
    }

    pub fn name(&mut self, texts: &Texts) {
        for (key, statement) in self.statements.iter_mut().filter(|(_, it)| it.text.is_none()) {
            statement.text = texts.get(&(key.login.database.clone(), key.id)).cloned();
        }
    }

    pub fn logins(&self) -> BTreeSet<&Login> {
        self.statements.keys().map(|key| &key.login).chain(self.applications.keys().map(|(_, login)| login)).collect()
    }

    /// `None` unless there have been two readings of a table among them.
    pub fn scans(&self, tables: &[i64], from: Time) -> Option<u64> {
        self.watched.filter(|watched| watched.length() >= TimeDelta::seconds(2))?;
        let tracks = tables.iter().filter_map(|table| self.scans.get(table));
        tracks.map(|(_, track)| track.sum(|time| time >= from).calls).reduce(u64::saturating_add)
    }
}

fn keep_latest<K: Ord + Clone, V>(map: &mut BTreeMap<K, V>, most: usize, seen: impl Fn(&V) -> Time) {
    let Some(excess @ 1..) = map.len().checked_sub(most) else { return };
    let mut by_age: Vec<(Time, K)> = map.iter().map(|(key, value)| (seen(value), key.clone())).collect();
    by_age.sort_unstable();
    for (_, key) in by_age.into_iter().take(excess) {
        map.remove(&key);
    }
}

impl Statement {
    /// With `to_now`, what came after the window's end counts as its last sample.
    pub fn samples(&self, window: Window, to_now: bool) -> Vec<StatementSample> {
        let inside = self.track.gains.iter().filter(|gain| window.start <= gain.time && gain.time < window.end);
        let last = self.track.sum(|time| time == window.end || (to_now && time > window.end));
        let all = inside.map(|gain| (gain.time, gain.totals)).chain([(window.end, last)]);
        all.filter(|(_, totals)| totals.calls > 0)
            .map(|(time, totals)| StatementSample { time, calls: totals.calls, mean_seconds: totals.mean_seconds() })
            .collect()
    }

    /// Its calls before the window, or before it was first read.
    pub fn earlier(&self, window: Window, to_now: bool) -> Option<EarlierCalls> {
        let watched = self.track.sum(|time| time < window.start);
        let (totals, from, until) = match &self.inherited {
            Some(it) if it.until > window.end && !to_now => return None,
            Some(it) => (it.totals.plus(watched), self.first_ran(it), it.until.clamp(window.start, window.end)),
            None => (watched, self.track.gains.first().map(|gain| gain.time), window.start),
        };
        let from = from.map(|from| from.min(until));
        (totals.calls > 0).then(|| EarlierCalls {
            from,
            until,
            calls: totals.calls,
            mean_seconds: totals.mean_seconds(),
        })
    }

    /// No earlier than the server began to count, nor than its pace since then would have taken to make its calls.
    fn first_ran(&self, inherited: &Inherited) -> Option<Time> {
        let since = self.track.sum(|_| true).calls;
        let watched = (self.seen - inherited.until).as_seconds_f64();
        let age = (since >= FEWEST_FOR_PACE).then(|| inherited.totals.calls as f64 * watched / since as f64);
        ago(inherited.until, age.map(|age| age * PACE_ALLOWANCE)).max(inherited.counted_from)
    }
}

#[cfg(test)]
mod tests;
