//! How fast webhooks are acknowledged: flat out beside a bare receiver, and steadily beside running Investigations.

use std::time::{Duration, Instant};

use sentinel_services::{Postgres, Redis};
use sentinel_stand_ins::{Story, datadog::Datadog};
use tempfile::TempDir;

use crate::{bare::Bare, load, probe, report::Row, support::*};

const FLOOD: usize = 40_000;
const ROUNDS: usize = 7;
const RUNNING: usize = 1000;
const STEADY: Duration = Duration::from_millis(2);
const STEADY_FOR: usize = 10_000;
const SLOWEST: Duration = Duration::from_millis(250);

/// A new store, which waits for the disk at each commit.
enum Store {
    Sqlite(TempDir),
    Cluster(Box<Postgres>, Box<Redis>),
}

type NewStore = fn() -> Store;

const STORES: [(&str, NewStore); 2] = [
    ("SQLite", || Store::Sqlite(TempDir::new().unwrap())),
    ("PostgreSQL", || Store::Cluster(Postgres::with_settings(&["fsync=on"]).into(), Redis::start().into())),
];

impl Store {
    fn url(&self) -> String {
        match self {
            Self::Sqlite(folder) => format!("sqlite://{}/store.db?mode=rwc", folder.path().display()),
            Self::Cluster(postgres, _) => postgres.url("postgres", "postgres"),
        }
    }

    fn node(&self, arguments: &[&str], variables: &[(&str, &str)]) -> Server {
        let redis = if let Self::Cluster(_, redis) = self { redis.url() } else { String::new() };
        Server::start(arguments, &[&[("DATABASE_URL", &*self.url()), ("REDIS_URL", &redis)], variables].concat())
    }
}

pub fn flat_out() -> Vec<Row> {
    let requests = load::webhooks(0..FLOOD);
    let rate = |url: &str| {
        let start = Instant::now();
        assert!(load::send(url, &requests, None).iter().all(|answer| answer.status == 202));
        FLOOD as f64 / start.elapsed().as_secs_f64()
    };
    // The one place is taken by an Investigation whose source does not answer, so the others stay queued.
    let source = Datadog::start(&Story::built_in("golden_path"));
    source.server.hang();
    let config =
        ConfigFile::of(&format!("[investigations]\nrunning_at_once = 1\n[datadog]\nurl = {:?}", source.server.url()));
    let keys = [("DD_API_KEY", Datadog::API_KEY), ("DD_APP_KEY", Datadog::APP_KEY)];

    let compare = |(name, new_store): (&str, NewStore)| {
        let pair = |_| {
            let bare = rate(&Bare::start(&new_store().url()).url);
            let store = new_store();
            let node = store.node(&["--config", config.path()], &keys);
            let own = rate(node.url());
            assert!(probe::gauge(&node, "investigations_active") > FLOOD * 99 / 100);
            println!("{name}: {own:.0} a second, and the bare receiver {bare:.0}");
            (own / bare, own, bare)
        };
        let mut pairs: Vec<_> = (0..ROUNDS).map(pair).collect();
        pairs.sort_by(|a, b| a.0.total_cmp(&b.0));
        let (ratio, own, bare) = pairs[ROUNDS / 2];
        let measured = format!("{ratio:.2}: {own:.0} against {bare:.0} a second");
        Row::new(format!("webhooks flat out, on {name}"), "at least 0.5 of a bare receiver", measured, ratio >= 0.5)
    };
    STORES.map(compare).into()
}

pub fn under_load() -> Vec<Row> {
    let (first, steady) = (load::webhooks(0..RUNNING), load::webhooks(RUNNING..RUNNING + STEADY_FOR));
    let config = ConfigFile::of(&format!("[investigations]\nrunning_at_once = {RUNNING}"));
    let measure = |(name, new_store): (&str, NewStore)| {
        let store = new_store();
        let node = store.node(&["--scenario", "golden_path", "--config", config.path()], &[]);
        load::send(node.url(), &first, None);
        let all_run = || (probe::gauge(&node, "investigations_running") >= RUNNING * 99 / 100).then_some(());
        eventually("every place to be taken", all_run);

        let missed = |answer: load::Answer| if answer.status == 202 { answer.took } else { Duration::MAX };
        let mut times: Vec<_> = load::send(node.url(), &steady, Some(STEADY)).into_iter().map(missed).collect();
        times.sort();
        // Places are only ever refilled, so it was as busy throughout.
        assert!(probe::gauge(&node, "investigations_running") >= RUNNING * 9 / 10, "the Investigations did not last");
        let [median, p99, slowest] = [50, 99, 100].map(|percent| times[(times.len() * percent).div_ceil(100) - 1]);
        let measure = format!("500 webhooks a second while 1,000 Investigations run, on {name}");
        let measured = format!("p99 {p99:.0?}; median {median:.0?}, slowest {slowest:.0?}");
        Row::new(measure, "p99 under 250 ms", measured, p99 < SLOWEST)
    };
    STORES.map(measure).into()
}
