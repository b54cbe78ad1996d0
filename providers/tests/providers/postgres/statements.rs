use sentinel_analysis::database::{check_index, slow_statements};
use sentinel_domain::{
    FailureKind, Time,
    observation::StatementStats,
    tool::inputs::{CheckDbIndexes, CheckDbSlowQueries},
};
use sentinel_providers::source::DatabaseSource;

use super::*;

const BY_ID: &str = "SELECT owner FROM items WHERE id = 7";
const BY_OWNER: &str = "SELECT id FROM items WHERE owner = 'ana'";

async fn statements(postgres: &Postgres, service: &str) -> Reading<StatementStats> {
    postgres.statements(&service.into(), last_hour()).await.unwrap()
}

fn texts(reading: &Reading<StatementStats>) -> Vec<&str> {
    reading.iter().map(|it| it.text.as_str()).collect()
}

async fn assert_new_and_unindexed(postgres: &Postgres, onset: Option<Time>) {
    let input = CheckDbSlowQueries { service: "api".into(), window: last_hour(), onset, statements: vec![] };
    let reading = postgres.statements(&input.service, input.window).await.unwrap();
    let found = slow_statements(&reading, &input);
    let [slow] = found.slow.as_slice() else { panic!("{onset:?}: {found:?} from {reading:?}") };
    assert_eq!(slow.statement.to_string(), "SELECT id FROM items WHERE owner = ?");
    assert!(slow.is_new && slow.usual_seconds.is_some(), "{slow:?} from {reading:?}");

    let input = CheckDbIndexes { service: input.service, filter: slow.filters[0].clone(), window: input.window };
    let table = postgres.table(&input.service, None, &input.filter.table, input.window).await.unwrap();
    let check = check_index(table.as_ref(), &input).check.unwrap();
    assert!(check.index.is_none() && check.rows > 2_700_000 && check.sequential_scans > Some(0), "{check:?}");
}

#[tokio::test]
#[ignore = "needs a real PostgreSQL"]
async fn a_replacement_that_scans_is_new_slow_and_unindexed_with_a_history_or_without() {
    let shop = Shop::open();
    // Enough for a scan to count as slow on a fast machine too.
    shop.run("INSERT INTO items SELECT n, n FROM generate_series(101, 3000000) n; ANALYZE items");
    shop.run("ALTER ROLE api SET max_parallel_workers_per_gather = 0");
    let settings = Settings { sample_every_seconds: 2, ..Settings::default() };
    let serving = Arc::new(provider(&shop.0.url("monitor", "shop"), settings));
    let sampler = serving.clone();
    tokio::spawn(async move { sampler.keep_sampling().await });

    let old = repeat(shop.session("api", "api").await, BY_ID);
    tokio::time::sleep(Duration::from_secs(45)).await;
    old.abort();
    let onset = Utc::now();
    repeat(shop.session("api", "api").await, BY_OWNER);
    tokio::time::sleep(Duration::from_secs(8)).await;

    for onset in [None, Some(onset)] {
        assert_new_and_unindexed(&serving, onset).await;
        assert_new_and_unindexed(&shop.provider(), onset).await;
    }
}

#[tokio::test]
#[ignore = "needs a real PostgreSQL"]
async fn every_call_is_counted_once_across_a_reset_and_an_eviction() {
    let shop = Shop::open();
    let (postgres, mut session) = (shop.provider(), shop.session("api", "").await);
    let evict = "SELECT pg_stat_statements_reset('api'::regrole, 0, 0)";
    let mut counted = Vec::new();
    for (first, calls) in [("", 9), ("", 5), ("SELECT pg_stat_statements_reset()", 3), (evict, 0), ("", 20)] {
        shop.run(first);
        for _ in 0..calls {
            run(&mut session, BY_ID).await;
        }
        let reading = statements(&postgres, "api").await;
        assert_eq!(texts(&reading), ["SELECT owner FROM items WHERE id = $1"]);
        let stats = &reading.items[0];
        counted.push((stats.earlier.unwrap().calls, stats.samples.iter().map(|it| it.calls).sum::<u64>()));
    }
    assert_eq!(counted, [(9, 0), (9, 5), (9, 8), (9, 8), (9, 28)]);

    let past = postgres.statements(&"api".into(), yesterday()).await.unwrap();
    assert_eq!((texts(&past), reasons(&past), past.newest), (vec![], vec![GapReason::Unreadable], None));
}

#[tokio::test]
#[ignore = "needs a real PostgreSQL"]
async fn a_service_is_its_role_its_application_its_database_or_listed() {
    let shop = Shop::open();
    shop.run("CREATE ROLE price_list LOGIN; CREATE ROLE shared LOGIN; SELECT pg_stat_statements_reset()");
    let mut sessions = Vec::new();
    for (role, application, sql) in
        [("price_list", "", "SELECT 1"), ("shared", "Cart", "SELECT 1, 2"), ("shared", "mail", "SELECT 1, 2")]
    {
        sessions.push(shop.session(role, application).await);
        run(sessions.last_mut().unwrap(), sql).await;
    }
    let settings = Settings { services: vec!["listed".into()], ..Settings::default() };
    let postgres = provider(&shop.0.url("monitor", "shop"), settings);

    let by_role = statements(&postgres, "price-list").await;
    assert_eq!((texts(&by_role), reasons(&by_role)), (vec!["SELECT $1"], vec![]));
    let by_application = statements(&postgres, "cart").await;
    assert_eq!(texts(&by_application), ["SELECT $1, $2"]);
    assert!(by_application.gaps[0].detail.contains("those of mail"));
    for service in ["shop", "listed"] {
        let all = statements(&postgres, service).await;
        let mut texts = texts(&all);
        texts.retain(|it| !it.contains("_reset") && !it.starts_with("CREATE"));
        texts.sort_unstable();
        assert_eq!(texts, ["SELECT $1", "SELECT $1, $2"], "none of our own");
    }
    for service in ["search", "%", "x' OR '1'='1", "\"; DROP TABLE items; --"] {
        let input =
            CheckDbSlowQueries { service: service.into(), window: last_hour(), onset: None, statements: vec![] };
        let none = statements(&postgres, service).await;
        assert_eq!((texts(&none), reasons(&none)), (vec![], vec![GapReason::NotOffered]));
        assert_eq!(slow_statements(&none, &input).shortfalls, []);
    }

    let blind = statements(&provider(&shop.0.url("api", "shop"), Settings::default()), "price-list").await;
    assert_eq!((texts(&blind), reasons(&blind)), (vec![], vec![GapReason::Failed(FailureKind::Authorization)]));
}

#[tokio::test]
#[ignore = "needs a real PostgreSQL"]
async fn a_login_that_sets_its_role_has_that_roles_statements_and_is_told_who_else_may() {
    let shop = Shop::open();
    shop.run(
        "CREATE ROLE writer; CREATE ROLE rotated IN ROLE writer; CREATE ROLE v_abc LOGIN IN ROLE rotated;
        CREATE ROLE v_def LOGIN IN ROLE writer; ALTER ROLE v_abc SET role = writer",
    );
    let (postgres, mut cart) = (shop.provider(), shop.session("v_abc", "cart").await);
    let (mut api, _admin) = (shop.session("api", "").await, shop.session("postgres", "admin").await);
    run(&mut cart, "SELECT 1, 2").await;
    run(&mut api, "SELECT 1").await;

    let alone = statements(&postgres, "cart").await;
    assert_eq!((texts(&alone), reasons(&alone)), (vec!["SELECT $1, $2"], vec![GapReason::NotOffered]));
    assert!(alone.gaps[0].detail.contains("role writer, which any other member"), "{alone:?}");
    let _mail = shop.session("v_def", "mail").await;
    assert!(statements(&postgres, "cart").await.gaps[0].detail.contains("role writer, which mail"));

    let apart = statements(&postgres, "api").await;
    assert_eq!((texts(&apart), reasons(&apart)), (vec!["SELECT $1"], vec![]));
    assert!(!texts(&statements(&postgres, "admin").await).contains(&"SELECT $1, $2"), "a superuser is no member");
}
