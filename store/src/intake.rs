//! One Investigation for each Incident or Watch, however many deliveries race. Those that arrive together are stored
//! together, in three statements.

use std::{collections::BTreeMap, sync::LazyLock, time::Duration};

use chrono::TimeDelta;
use sea_orm::{ConnectionTrait, DatabaseTransaction, Value};
use sentinel_domain::{
    ContextId, InvestigationId, ServiceName, Time,
    event::Event,
    lifecycle::Summary,
    trigger::{Alert, Kind, Trigger},
};
use tokio::time::Instant;

use crate::{
    Store, StoreError, adoption,
    batch::Serve,
    codec::{FORMAT, encode, nanos, word},
    database::Database,
    error::Result,
    keys::{Key, holders, take_keys},
    rows::statement,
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
    /// A new one is active, and has [`Event::Opened`] as its Parent's first event. A Watch that an Incident joins gets
    /// `Command::IncidentRaised` in its inbox. While `most_active` are running or waiting for a place, one that would
    /// be new is [`StoreError::Overloaded`].
    pub async fn admit(&self, admission: Admission, most_active: u64) -> Result<Admitted> {
        let opening = Opening::of(&admission);
        match self.intake.ask(Arrival { opening, wanted_watch: adoption::Wanted::by(&admission), most_active }).await? {
            Entered::As(admitted) => Ok(admitted),
            Entered::MayAdopt => self.database.write(|db| Box::pin(adoption::adopt_or_open(db, admission))).await,
            Entered::NoRoom => Err(StoreError::Overloaded),
        }
    }
}

/// The rows of a new Investigation. They are encoded by the caller, and not on the writer's time.
pub(crate) struct Opening {
    key: Key,
    id: InvestigationId,
    row: [Value; 7],
    event: [Value; 3],
}

/// What is the same in every row is written out, since each bound value has a cost.
static INTO_INVESTIGATIONS: LazyLock<String> = LazyLock::new(|| {
    let columns = "id, status, summary, has_incident, watched_service, active_since, created_at, updated_at";
    format!("INSERT INTO investigations ({columns}, format, epoch) SELECT *, column7, {FORMAT}, 0")
});
static INTO_EVENTS: LazyLock<String> = LazyLock::new(|| {
    let columns = "investigation_id, at, event, context_id, version, format";
    format!("INSERT INTO events ({columns}) SELECT *, '{}', 1, {FORMAT}", ContextId::parent())
});

impl Opening {
    pub fn of(admission: &Admission) -> Self {
        let Admission { id, trigger, alert, summary, at, head_start, service, .. } = admission;
        let (kind, now) = (trigger.kind(), nanos(*at));
        let row = [
            id.as_str().into(),
            word(summary.status).into(),
            encode(summary).into(),
            (kind == Kind::Incident).into(),
            service.as_ref().filter(|_| kind == Kind::Watch).map(ToString::to_string).into(),
            nanos(at.checked_sub_signed(*head_start).unwrap_or(*at)).into(),
            now.into(),
        ];
        let opened = encode(&Event::Opened { trigger: trigger.clone(), alert: alert.clone() });
        let event = [id.as_str().into(), now.into(), opened.into()];
        Self { key: Key::of(kind, trigger.external_id()), id: id.clone(), row, event }
    }

    pub async fn store(self, transaction: &DatabaseTransaction) -> Result<Admitted> {
        open_all(transaction, vec![self]).await?.pop().ok_or(StoreError::Conflict)
    }
}

pub(crate) struct Arrival {
    opening: Opening,
    wanted_watch: Option<adoption::Wanted>,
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
}

impl Serve for Intake {
    type Question = Arrival;
    type Answer = Entered;

    async fn serve(&mut self, arrivals: Vec<Arrival>) -> Result<Vec<Entered>> {
        let active = self.active().await?;
        let entered = self.database.write(move |db| Box::pin(enter(db, arrivals, active))).await?;
        let created = entered.iter().filter(|it| matches!(it, Entered::As(Admitted { created: true, .. }))).count();
        if let Some((_, active)) = &mut self.counted {
            *active += created as u64;
        }
        Ok(entered)
    }
}

async fn enter(transaction: &DatabaseTransaction, arrivals: Vec<Arrival>, active: u64) -> Result<Vec<Entered>> {
    let watched =
        adoption::Watched::among(transaction, arrivals.iter().filter_map(|it| it.wanted_watch.as_ref())).await?;
    let mut entered: Vec<_> = arrivals.iter().map(|_| Entered::NoRoom).collect();
    let (mut places, mut openings, mut left_out) = (Vec::new(), Vec::new(), Vec::new());
    for (place, Arrival { opening, wanted_watch, most_active }) in arrivals.into_iter().enumerate() {
        if wanted_watch.is_some_and(|wanted| watched.has(&wanted)) {
            entered[place] = Entered::MayAdopt;
        } else if active + (openings.len() as u64) < most_active {
            places.push(place);
            openings.push(opening);
        } else {
            left_out.push((place, opening.key));
        }
    }
    for (place, admitted) in places.into_iter().zip(open_all(transaction, openings).await?) {
        entered[place] = Entered::As(admitted);
    }
    // A repeat needs no room.
    let holders = holders(transaction, left_out.iter().map(|(_, key)| key)).await?;
    for (place, key) in left_out {
        if let Some(id) = holders.get(&key) {
            entered[place] = Entered::As(Admitted { id: id.clone(), created: false });
        }
    }
    Ok(entered)
}

async fn open_all(transaction: &DatabaseTransaction, openings: Vec<Opening>) -> Result<Vec<Admitted>> {
    let mut claims = BTreeMap::new();
    for opening in &openings {
        claims.entry(opening.key.clone()).or_insert_with(|| opening.id.clone());
    }
    let mut holders = take_keys(transaction, &claims).await?;

    let (mut admitted, mut rows, mut opened) = (Vec::new(), Vec::new(), Vec::new());
    for Opening { key, id, row, event } in openings {
        if let Some(holder) = holders.get(&key) {
            admitted.push(Admitted { id: holder.clone(), created: false });
            continue;
        }
        holders.insert(key, id.clone());
        admitted.push(Admitted { id, created: true });
        rows.push(row);
        opened.push(event);
    }
    if !rows.is_empty() {
        let backend = transaction.get_database_backend();
        transaction.execute_raw(statement(backend, &INTO_INVESTIGATIONS, rows, "")).await?;
        transaction.execute_raw(statement(backend, &INTO_EVENTS, opened, "")).await?;
    }
    Ok(admitted)
}
