//! Locks, missing indexes and other slow statements.

use sentinel_domain::{
    Figure,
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
    facts::{Fact, Profile, together},
    stats::elapsed,
};

/// A smaller table is scanned in no time, so its lack of an index explains nothing.
const LEAST_ROWS: u64 = 10_000;
const SOURCES: &[Source] = &[Source::Metrics, Source::Database];

pub fn lock<'a>(profile: &Profile<'a>) -> Option<Hypothesis<'a>> {
    let lock = blocking(profile)?;
    let LockContention { service, table, holder, .. } = lock.finding;
    let suffering = profile.suffering();
    let proof = if suffering.is_empty() { Proof::Hinted } else { Proof::Shown };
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
    profile.all::<LockContention>().filter(|lock| came_first(lock)).max_by_key(|lock| lock.waiting_sessions)
}

fn touches(slow: &SlowStatement, lock: &LockContention) -> bool {
    slow.statement
        .0
        .split(|c: char| !c.is_alphanumeric() && c != '_')
        .any(|word| word.eq_ignore_ascii_case(&lock.table))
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
    let (slow, missing) =
        unexplained.map(|slow| (slow, missing_index(profile, &slow))).max_by_key(|(slow, missing)| {
            (missing.is_some(), Figure::new(slow.during_seconds.get() * slow.calls as f64))
        })?;
    let (service, statement) = (profile.service, &slow.finding.statement);
    let span = profile.all::<SlowOperation>().find(|it| it.statement.as_ref() == Some(statement));
    let latency = profile.anomaly(Meaning::Latency);
    let link = profile.onset().and_then(|onset| {
        let with_release = || links::by_regression(profile, onset, &[Meaning::Latency, Meaning::Errors]);
        links::by_statement(profile, onset, statement, slow.id).or_else(|| with_release().filter(|_| slow.is_new))
    });

    let is_fresh = link.as_ref().zip(profile.onset()).is_some_and(|(link, onset)| together(link.deploy.time, onset));
    let proof = match (latency.is_some() || span.is_some(), missing.is_some() || (is_fresh && span.is_some())) {
        (true, true) => Proof::Shown,
        (true, false) => Proof::Indicated,
        (false, _) => Proof::Hinted,
    };
    let kind = if missing.is_some() { CauseKind::MissingIndex } else { CauseKind::SlowStatement };
    let mut it = Hypothesis::within(profile, kind, proof, SOURCES);
    it.cite([Some(slow.id), id(missing)].into_iter().flatten());
    let runs = match &link {
        Some(link) => format!("{} added {statement}", link.release()),
        None => format!("{service} runs {statement}"),
    };
    let or_undo = link.as_ref().map(|link| format!("{}, or ", link.undo()));
    if let Some(link) = link {
        it.blame(link);
    }
    it.infer(
        format!("The statement accounts for the time that {service} has added."),
        [Some(slow.id), id(span), id(latency)].into_iter().flatten(),
    );

    let Some(check) = missing else {
        let step = or_undo.map_or("Read".to_owned(), |or_undo| format!("{or_undo}read"));
        return Some(it.tell(
            format!("{runs}, which {}.", times(&slow)),
            format!("{step} the plan of {statement} with EXPLAIN, and check the database's load."),
            format!("Rewrite {statement}, or index for its plan, and set a statement timeout for {service}."),
        ));
    };
    let (filter, table, rows) = (&check.filter, &check.filter.table, count(check.rows, "row"));
    it.infer(format!("With no index on {filter}, each call scans all {rows} of {table}."), [slow.id, check.id]);
    it.story.factors.push(cited(format!("{table} has grown to {rows}, so a scan of it is slow."), [check.id]));
    let columns: Vec<&str> = filter.columns.iter().map(|column| column.as_str()).collect();
    let create = format!("CREATE INDEX CONCURRENTLY ON {table} ({});", columns.join(", "));
    let step = or_undo.map_or("Build".to_owned(), |or_undo| format!("{or_undo}build"));
    Some(it.tell(
        format!("{runs}, and no index serves {filter} ({rows}). It {}.", times(&slow)),
        format!("{step} the index: {create}"),
        format!(
            "Add an index on {filter} in a migration ({create}), and check the plans of new statements before release."
        ),
    ))
}

fn missing_index<'a>(profile: &Profile<'a>, slow: &SlowStatement) -> Option<Fact<'a, IndexCheck>> {
    let missing = profile.all::<IndexCheck>().filter(|it| it.index.is_none() && it.rows >= LEAST_ROWS);
    missing.filter(|it| slow.filters.contains(&it.filter)).max_by_key(|it| it.rows)
}
