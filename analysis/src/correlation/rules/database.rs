//! Locks, missing indexes and other slow statements.

use sentinel_domain::{
    Figure, ServiceName,
    conclusion::CauseKind,
    evidence::Source,
    figure::count,
    finding::{IndexCheck, LockContention, Proof, SlowOperation, SlowStatement},
    metric::Meaning,
    time::clock,
};

use crate::{
    correlation::{
        hypothesis::{Hypothesis, cited, id},
        links,
    },
    facts::{Fact, Profile, added, together},
    sql,
    stats::elapsed,
};

/// A smaller table is scanned in no time, so its lack of an index explains nothing.
const LEAST_ROWS: u64 = 10_000;
/// The least share of the service's added latency that one call of a statement must take, to account for it.
const LEAST_SHARE: f64 = 0.05;
/// A lock that lasts this long is no part of a database's ordinary traffic.
const LASTING_SECONDS: f64 = 5.0;
const SOURCES: &[Source] = &[Source::Metrics, Source::Database];

pub fn lock<'a>(profile: &Profile<'a>) -> Option<Hypothesis<'a>> {
    let lock = blocking(profile)?;
    let LockContention { service, table, holder, .. } = lock.finding;
    let suffering = profile.suffering();
    let proof = if suffering.is_empty() || !is_tied_to_symptom(profile, &lock) { Proof::Hinted } else { Proof::Shown };
    let mut it = Hypothesis::within(profile, CauseKind::DatabaseLock, proof, SOURCES);
    let slow =
        profile.all::<SlowStatement>().filter(|slow| touches(slow, &lock)).max_by_key(|slow| slow.during_seconds);
    it.infer(
        format!(
            "{service} is held up by the lock on {table}: its sessions wait for it, and it came before the symptom."
        ),
        [Some(lock.id), id(slow), suffering.first().copied()].into_iter().flatten(),
    );
    it.cite(suffering);

    let running = lock.holder_statement.as_ref().map(|sql| format!(", running {sql}")).unwrap_or_default();
    let times = slow.map(|slow| format!(" {service}'s statement on it {}.", times(&slow))).unwrap_or_default();
    let (sessions, since) = (count(lock.waiting_sessions, "session"), clock(lock.since));
    Some(it.tell(
        format!(
            "{holder} has held a lock on {table} since {since}{running}, and blocks {sessions} of {service}.{times}"
        ),
        format!("Stop {holder}, or end its database session, to release the lock on {table}."),
        format!("Make {holder} work on {table} in short transactions, and give it and {service} a lock timeout."),
    ))
}

/// A lock that was taken after the symptom began is its result: slow statements hold their locks for longer.
fn blocking<'a>(profile: &Profile<'a>) -> Option<Fact<'a, LockContention>> {
    let came_first = |lock: &LockContention| profile.onset().is_none_or(|onset| elapsed(lock.since, onset) >= -60.0);
    let locks = profile.all::<LockContention>().filter(|lock| came_first(lock));
    locks.max_by_key(|lock| (is_tied_to_symptom(profile, lock), lock.waiting_sessions))
}

/// Whether another client has held a lock that the service needs ever since the symptom began. Any release fares worse
/// under that.
pub fn is_locked_out(profile: &Profile<'_>) -> bool {
    blocking(profile).is_some_and(|lock| {
        let mut sightings = profile.evidence.iter().filter(|evidence| evidence.id == *lock.id);
        let lasts = sightings.any(|evidence| elapsed(lock.since, evidence.window.end) >= LASTING_SECONDS);
        // Without its statement, the holder is not identified, and may be the release itself.
        let is_another = lock.holder_statement.is_some() && !is_service(&lock.holder, profile.service);
        lasts && is_another && together(lock.since, profile.start())
    })
}

/// Whether a client of a database is the service, by its application's name or its role's.
pub fn is_service(client: &str, service: &ServiceName) -> bool {
    let folded = |name: &str| name.to_lowercase().replace('_', "-");
    folded(client.strip_prefix("role ").unwrap_or(client)) == folded(service)
}

/// Some lock is nearly always being waited for. One matters if it came with the symptom, or a slow statement needs it.
fn is_tied_to_symptom(profile: &Profile<'_>, lock: &LockContention) -> bool {
    together(lock.since, profile.start()) || profile.all::<SlowStatement>().any(|slow| touches(&slow, lock))
}

fn added_per_call(slow: &SlowStatement) -> f64 {
    slow.during_seconds.get() - slow.usual_seconds.map_or(0.0, Figure::get)
}

fn added_in_all(slow: &SlowStatement) -> f64 {
    added_per_call(slow) * slow.calls as f64
}

fn touches(slow: &SlowStatement, lock: &LockContention) -> bool {
    sql::mentions(&slow.statement.0, &lock.table)
}

fn times(slow: &SlowStatement) -> String {
    let before = slow.usual_seconds.map(|usual| format!(", against {} before", usual.as_seconds()));
    format!("takes {}{}", slow.during_seconds.as_seconds(), before.unwrap_or_default())
}

pub fn slow_statement<'a>(profile: &Profile<'a>) -> Option<Hypothesis<'a>> {
    let lock = blocking(profile);
    // An old statement that waits for a lock is slow for that reason, with or without an index.
    let unexplained =
        profile.all::<SlowStatement>().filter(|slow| slow.is_new || !lock.is_some_and(|it| touches(slow, &it)));
    let unexplained: Vec<_> = unexplained.collect();
    let most_added = unexplained.iter().map(|slow| added_in_all(slow)).fold(0.0, f64::max);
    // When statements that have their index slow down as much, the database is slow, and no one index is the cause.
    let slows_alone = |slow: &SlowStatement| {
        let keeps_pace = |other: &SlowStatement| added_per_call(other) >= 0.5 * added_per_call(slow);
        slow.is_new || !unexplained.iter().any(|other| keeps_pace(other) && missing_index(profile, other).is_none())
    };
    let material = unexplained.iter().filter(|slow| added_in_all(slow) >= 0.25 * most_added);
    let (slow, missing) = material
        .map(|slow| (*slow, missing_index(profile, slow).filter(|_| slows_alone(slow))))
        .max_by_key(|(slow, missing)| (missing.is_some(), Figure::new(added_in_all(slow))))?;
    let (service, statement) = (profile.service, &slow.finding.statement);
    let span = profile.all::<SlowOperation>().find(|it| it.statement.as_ref() == Some(statement));
    let latency = profile.anomaly(Meaning::Latency);
    let in_diff = profile.onset().and_then(|onset| links::by_statement(profile, onset, statement, slow.id));
    let with_release = || links::by_regression(profile, profile.onset()?, &[Meaning::Latency, Meaning::Errors]);
    let link = in_diff.clone().or_else(|| with_release().filter(|_| slow.is_new));

    let is_fresh = link.as_ref().zip(profile.onset()).is_some_and(|(link, onset)| together(link.deploy.time, onset));
    let accounts = latency.map_or(span.is_some(), |latency| added_per_call(&slow) >= LEAST_SHARE * added(&latency));
    let proof = match (accounts, missing.is_some() || (is_fresh && span.is_some())) {
        (true, true) => Proof::Shown,
        (true, false) => Proof::Indicated,
        (false, _) => Proof::Hinted,
    };
    let kind = if missing.is_some() { CauseKind::MissingIndex } else { CauseKind::SlowStatement };
    let mut it = Hypothesis::within(profile, kind, proof, SOURCES);
    it.cite([Some(slow.id), id(missing)].into_iter().flatten());
    let runs = match &link {
        Some(link) if in_diff.is_some() => format!("{} added {statement}", link.release()),
        Some(link) => format!("Since {}, {service} runs {statement}", link.version),
        None => format!("{service} runs {statement}"),
    };
    if let Some(link) = link {
        it.blame(link);
    }
    let share = if accounts { "accounts for" } else { "is only a small part of" };
    it.infer(
        format!("The statement {share} the time that {service} has added."),
        [Some(slow.id), id(span), id(latency)].into_iter().flatten(),
    );

    let Some(check) = missing else {
        return Some(it.tell(
            format!("{runs}, which {}.", times(&slow)),
            format!("Read the plan of {statement} with EXPLAIN, and check the database's load."),
            format!("Rewrite {statement}, or index for its plan, and set a statement timeout for {service}."),
        ));
    };
    let (filter, table, rows) = (&check.filter, &check.filter.table, count(check.rows, "row"));
    it.infer(format!("With no index on {filter}, each call scans all {rows} of {table}."), [slow.id, check.id]);
    it.story.factors.push(cited(format!("{table} has grown to {rows}, so a scan of it is slow."), [check.id]));
    let columns: Vec<String> = filter.columns.iter().map(|column| sql::identifier(column)).collect();
    let path: Vec<String> = filter.schema.iter().chain([table]).map(|name| sql::identifier(name)).collect();
    let create = format!("CREATE INDEX CONCURRENTLY ON {} ({});", path.join("."), columns.join(", "));
    Some(it.tell(
        format!("{runs}, and no index serves {filter} ({rows}). It {}.", times(&slow)),
        format!("Build the index: {create}"),
        format!(
            "Add an index on {filter} in a migration ({create}), and check the plans of new statements before release."
        ),
    ))
}

fn missing_index<'a>(profile: &Profile<'a>, slow: &SlowStatement) -> Option<Fact<'a, IndexCheck>> {
    let missing = profile.all::<IndexCheck>().filter(|it| it.index.is_none() && it.rows >= LEAST_ROWS);
    missing.filter(|it| slow.filters.contains(&it.filter)).max_by_key(|it| it.rows)
}
