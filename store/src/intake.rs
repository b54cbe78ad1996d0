//! One Investigation for each Incident or Watch, however many deliveries race. Those that arrive together are stored
//! together.

use std::{
    collections::{BTreeMap, HashSet},
    time::Duration,
};

use chrono::TimeDelta;
use sentinel_domain::{
    InvestigationId, ServiceName, Time,
    lifecycle::Summary,
    trigger::{Alert, Trigger},
};
use tokio::time::Instant;

use crate::{
    Store, StoreError,
    adoption::{self, Wanted, Watched},
    batch::Serve,
    database::Database,
    error::Result,
    keys::{Key, holders},
    opening::{self, Opening},
    sweep,
};

/// How long a count of the backlog is trusted, if it is added to in the meantime.
const COUNT_LIFETIME: Duration = Duration::from_secs(1);

#[derive(Debug, Clone)]
pub struct Admission {
    /// Used only if an Investigation is created.
    pub id: InvestigationId,
    pub trigger: Trigger,
    pub alert: Alert,
    pub summary: Summary,
    pub at: Time,
    /// It waits for its turn as if it had come this much earlier.
    pub head_start: TimeDelta,
    /// As the sender named it. Watches and Incidents are matched on this.
    pub service: Option<ServiceName>,
    /// Lets a new Incident join the newest Watch on its service that was created at or after this time, has not
    /// failed and has no Incident yet. One with an alert that still fires comes first.
    pub adopt_watch_since: Option<Time>,
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Admitted {
    pub id: InvestigationId,
    pub created: bool,
}

impl Store {
    /// Finds or creates the trigger's Investigation.
    ///
    /// A new one is active, and has `Event::Opened` as its Parent's first event. A Watch that an Incident joins gets
    /// `Command::IncidentRaised` in its inbox. While `most_active` are running or waiting for a place, one that would
    /// be new is [`StoreError::Overloaded`].
    pub async fn admit(&self, admission: Admission, most_active: u64) -> Result<Admitted> {
        match self.intake.ask(Arrival { opening: Opening::of(&admission), most_active }).await? {
            Entered::As(admitted) => Ok(admitted),
            Entered::MayAdopt => self.database.write(|db| Box::pin(adoption::adopt_or_open(db, admission))).await,
            Entered::NoRoom => Err(StoreError::Overloaded),
        }
    }
}

pub(crate) struct Arrival {
    opening: Opening,
    most_active: u64,
}

pub(crate) enum Entered {
    As(Admitted),
    /// Nothing is stored yet: there is a Watch that it might join.
    MayAdopt,
    NoRoom,
}

pub(crate) struct Intake {
    database: Database,
    /// When the active Investigations were last counted, and how many there are with those admitted here since.
    counted: Option<(Instant, u64)>,
}

impl Intake {
    pub fn new(database: Database) -> Self {
        Self { database, counted: None }
    }

    async fn active(&mut self) -> Result<u64> {
        if let Some((_, active)) = self.counted.filter(|(at, _)| at.elapsed() < COUNT_LIFETIME) {
            return Ok(active);
        }
        let active = sweep::count_active(&self.database).await?;
        self.counted = Some((Instant::now(), active));
        Ok(active)
    }

    /// Finds out why each of these was not stored.
    async fn explain(&self, left: Vec<&Ticket>) -> Result<Vec<Entered>> {
        if left.is_empty() {
            return Ok(Vec::new());
        }
        let keys: Vec<_> = left.iter().map(|ticket| ticket.key.clone()).collect();
        let crowded_out = left.iter().filter(|ticket| !ticket.had_room);
        let wanted: Vec<_> = crowded_out.filter_map(|ticket| ticket.wanted_watch.clone()).collect();
        let read = |db| async move { Ok((holders(&db, &keys).await?, Watched::among(&db, &wanted).await?)) };
        let (holders, watched) = self.database.read_at_once(read).await?;

        // Neither a repeat nor an Incident that joins a Watch needs room.
        let explain = |ticket: &Ticket| match holders.get(&ticket.key) {
            Some(id) => Entered::As(Admitted { id: id.clone(), created: false }),
            None if ticket.had_room || ticket.wanted_watch.as_ref().is_some_and(|it| watched.has(it)) => {
                Entered::MayAdopt
            }
            None => Entered::NoRoom,
        };
        Ok(left.into_iter().map(explain).collect())
    }
}

/// What is kept of an arrival while its rows are with the writer.
struct Ticket {
    key: Key,
    id: InvestigationId,
    wanted_watch: Option<Wanted>,
    had_room: bool,
}

impl Serve for Intake {
    type Question = Arrival;
    type Answer = Entered;

    async fn serve(&mut self, arrivals: Vec<Arrival>) -> Result<Vec<Entered>> {
        let active = self.active().await?;
        let (mut tickets, mut openings) = (Vec::with_capacity(arrivals.len()), BTreeMap::new());
        for Arrival { opening, most_active } in arrivals {
            let had_room = active + (openings.len() as u64) < most_active || openings.contains_key(&opening.key);
            let (key, id, wanted_watch) = (opening.key.clone(), opening.id.clone(), opening.wanted_watch.clone());
            if had_room {
                openings.entry(key.clone()).or_insert(opening);
            }
            tickets.push(Ticket { key, id, wanted_watch, had_room });
        }
        let openings: Vec<_> = openings.into_values().collect();
        let stored = match openings.is_empty() {
            true => String::new(),
            false => self.database.write_whole(|db| Box::pin(opening::store_all(db, openings))).await?,
        };
        let mut stored: HashSet<_> = stored.lines().collect();
        if let Some((_, active)) = &mut self.counted {
            *active += stored.len() as u64;
        }
        let is_stored: Vec<_> = tickets.iter().map(|ticket| stored.remove(ticket.id.as_str())).collect();
        let left = tickets.iter().zip(&is_stored).filter(|(_, is_stored)| !**is_stored).map(|(ticket, _)| ticket);
        let mut others = self.explain(left.collect()).await?.into_iter();
        let answer = |(ticket, is_stored): (Ticket, bool)| match is_stored {
            true => Some(Entered::As(Admitted { id: ticket.id, created: true })),
            false => others.next(),
        };
        Ok(tickets.into_iter().zip(is_stored).filter_map(answer).collect())
    }
}
