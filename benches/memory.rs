//! Resident memory, and whether a large store costs anything.

use std::{
    fs,
    io::{BufRead, BufReader},
    process::{Command, Stdio},
    thread::sleep,
    time::{Duration, Instant},
};

use sea_orm::{ConnectionTrait, Database, DbBackend, Statement};

use crate::{load, probe, report::Row, support::*};

const LIVE: usize = 1000;
const FEW: usize = 100;
const COPIES: usize = 999;
const REST: Duration = Duration::from_secs(5);

pub fn run() -> Vec<Row> {
    let (few, [copied, read], many) = with_stored();
    let mut rows = Vec::from(
        [
            ("idle, after a start", few.idle.max(many.idle)),
            ("idle, from a binary that has just been copied", copied),
            ("idle, from a binary that has just been read from disk", read),
        ]
        .map(|(what, idle)| Row::new(what, "under 35 MB", format!("{idle:.1} MB"), idle < 35.0)),
    );
    rows.push(peak());
    for (what, unit, few, many) in [
        ("start-up", "ms", few.start, many.start),
        ("listing", "ms", few.list, many.list),
        ("idle memory", "MB", few.idle, many.idle),
    ] {
        let measured = format!("{:.2} times: {many:.1} against {few:.1} {unit}", many / few);
        rows.push(Row::new(
            format!("100,000 stored against 100: {what}"),
            "at most twice",
            measured,
            many <= 2.0 * few,
        ));
    }
    rows
}

fn peak() -> Row {
    let config = ConfigFile::of(&format!("[investigations]\nrunning_at_once = {LIVE}"));
    let node = Server::start(&["--scenario", "golden_path", "--config", config.path()], &[]);
    let start = Instant::now();
    assert!(load::send(node.url(), &load::webhooks(0..LIVE), None).iter().all(|answer| answer.status == 202));
    let mut live = 0;
    while probe::gauge(&node, "investigations_active") > 0 {
        live = live.max(probe::gauge(&node, "investigations_running"));
        sleep(Duration::from_secs(1));
    }
    println!("{LIVE} golden Incidents came to rest in {:.1?}", start.elapsed());
    assert_eq!(live, LIVE);

    // No Parent can leave before its Diagnosis, so all were live until the first one.
    let results = r#"FROM events WHERE context_id = 'parent' AND event LIKE '%"evidence":[{%'"#;
    let first_diagnosis = r#"SELECT min(id) FROM events WHERE event LIKE '{"event":"concluded"%'"#;
    let bytes = |more: &str| number(&node, &format!("SELECT sum(length(event)) {results} {more}")) as f64;
    let held = 100.0 * bytes(&format!("AND id < ({first_diagnosis})")) / bytes("");
    resume_all_at_once(&node);
    let peak = probe::peak_megabytes(&node);
    let measured = format!("{peak:.0} MB; they had {held:.0}% of their Evidence before the first could end");
    Row::new(
        "peak with 1,000 live Parents of the golden incident",
        "under 500 MB",
        measured,
        peak < 500.0 && held > 75.0,
    )
}

/// They all await one Approval Request, so its rejection has each read its history again.
fn resume_all_at_once(node: &Server) {
    let with = |status| number(node, &format!("SELECT count(*) FROM investigations WHERE status = '{status}'"));
    let holder = execute(node, "SELECT investigation_id FROM workload_locks").unwrap();
    let holder = node.status_when(&holder.try_get_by_index::<String>(0).unwrap(), "waiting_for_approval");
    assert_eq!(with("waiting_for_approval"), LIVE as i64);
    let approver = text(&holder["authorized_approvers"][0]);
    let reply = node.decide(&holder, &node.token(approver), approver, "reject");
    assert!(reply.status < 300, "{}", reply.text);
    eventually("them all to complete", || (with("completed") == LIVE as i64).then_some(()));
}

struct Costs {
    start: f64,
    list: f64,
    idle: f64,
}

fn with_stored() -> (Costs, [f64; 2], Costs) {
    let config = ConfigFile::of("[investigations]\ncollect_again_after_seconds = []");
    let mut node = Server::start(&["--config", config.path()], &[]);
    load::send(node.url(), &load::webhooks(0..FEW), None);
    eventually("them to finish", || (probe::gauge(&node, "investigations_active") == 0).then_some(()));
    sleep(REST);
    println!("idle after {FEW} Investigations, with no restart: {:.1} MB", probe::resident_megabytes(&node));
    let few = costs(&mut node);
    let from_a_copy = idle_from_a_copy(&mut node);

    node.kill();
    let copies = format!("WITH RECURSIVE copy(n) AS (SELECT 1 UNION SELECT n + 1 FROM copy WHERE n < {COPIES})");
    for (table, same, (changed, to)) in [
        (
            "investigations",
            "epoch, status, format, summary, updated_at, owner",
            ("id, incident_id, created_at", "n || id, n || incident_id, created_at - n * 60000000000"),
        ),
        ("events", "context_id, version, at, format, event", ("investigation_id", "n || investigation_id")),
    ] {
        execute(
            &node,
            &format!("{copies} INSERT INTO {table} ({same}, {changed}) SELECT {same}, {to} FROM copy, {table}"),
        );
    }
    assert_eq!(number(&node, "SELECT count(*) FROM investigations"), 100_000);
    println!("the large store has {} events", number(&node, "SELECT count(*) FROM events"));
    (few, from_a_copy, costs(&mut node))
}

fn costs(node: &mut Server) -> Costs {
    node.kill();
    let start = median(21, || start_up(node));
    node.restart();
    let (list, idle) = list_and_rest(node);
    Costs { start, list, idle }
}

/// Linux may cache a file in larger pieces when it is copied, or read through as for a checksum, and maps those whole.
fn idle_from_a_copy(node: &mut Server) -> [f64; 2] {
    // The system's temporary folder may be in memory, where nothing can be dropped from the cache.
    let folder = tempfile::tempdir_in(env!("CARGO_TARGET_TMPDIR")).unwrap();
    let copy = folder.path().join("sentinel");
    fs::copy(sentinel().get_program(), &copy).unwrap();
    node.restart_from(&copy);
    let copied = list_and_rest(node).1;

    node.kill();
    fs::File::open(&copy).unwrap().sync_all().unwrap();
    let uncache = ["iflag=nocache", "count=0", "status=none"];
    assert!(Command::new("dd").arg(format!("if={}", copy.display())).args(uncache).status().unwrap().success());
    fs::read(&copy).unwrap();
    node.restart_from(&copy);
    [copied, list_and_rest(node).1]
}

/// The time of a listing, and the memory some time after.
fn list_and_rest(node: &Server) -> (f64, f64) {
    let list = median(201, || {
        let start = Instant::now();
        assert_eq!(items(&node.get("/investigations").body["investigations"]).len(), 50);
        start.elapsed()
    });
    sleep(REST);
    (list, probe::resident_megabytes(node))
}

/// Until it says that it is listening, by when the store is open and migrated.
fn start_up(node: &Server) -> Duration {
    let mut command = sentinel();
    command.args(["serve", "--listen", "127.0.0.1:0"]).env("DATABASE_URL", node.database_url()).stderr(Stdio::piped());
    let start = Instant::now();
    let mut process = command.spawn().unwrap();
    assert!(BufReader::new(process.stderr.take().unwrap()).lines().any(|line| line.unwrap().contains("listening on")));
    let took = start.elapsed();
    process.kill().unwrap();
    process.wait().unwrap();
    took
}

/// In milliseconds.
fn median(runs: usize, mut run: impl FnMut() -> Duration) -> f64 {
    let mut times: Vec<_> = (0..runs).map(|_| run()).collect();
    times.sort();
    times[runs / 2].as_secs_f64() * 1000.0
}

fn execute(node: &Server, sql: &str) -> Option<sea_orm::QueryResult> {
    actix::System::new().block_on(async {
        let store = Database::connect(node.database_url()).await.unwrap();
        let rows = store.query_all_raw(Statement::from_string(DbBackend::Sqlite, sql)).await.unwrap();
        store.close().await.unwrap();
        rows.into_iter().next()
    })
}

fn number(node: &Server, sql: &str) -> i64 {
    execute(node, sql).unwrap().try_get_by_index(0).unwrap()
}
