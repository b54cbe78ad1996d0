use sentinel_domain::FailureKind;
use sentinel_providers::source::{DatabaseSource, Preflight};

use super::*;
use crate::watched_gate::WatchedGate;

#[test]
fn a_wrong_url_is_refused_by_its_variable_and_never_shown() {
    for url in [
        "",
        "mysql://me:hunter2@db/shop",
        "host=db password=hunter2",
        "postgres:me:hunter2@db",
        "postgres://me:hunter2@db:port/shop",
        "postgres://me:12/hunter2@db/shop",
        "postgres://me:12#hunter2@db/shop",
        "postgres://me:12?hunter2@db/shop",
        "postgres://me:x@db/shop?sslmode=hunter2",
    ] {
        let made = Postgres::connect(vec![(Settings::default(), url.into())], Arc::default(), &|_| Arc::new(Ungated));
        let error = made.err().expect(url).to_string();
        assert!(error.starts_with("POSTGRES_URL ") && !error.contains("hunter2"), "{error}");
    }
}

#[test]
fn entries_need_their_own_names_and_a_possible_interval() {
    let error = |settings: &[Settings]| {
        let servers = settings.iter().map(|it| (it.clone(), " postgresql://me@db/shop\n".into())).collect();
        Postgres::connect(servers, Arc::default(), &|_| Arc::new(Ungated)).err().map(|it| it.to_string())
    };
    assert_eq!(error(&[Settings::default()]), None);
    assert!(error(&[Settings::default(), Settings::default()]).unwrap().contains("are named postgres"));
    for sample_every_seconds in [0, u64::MAX] {
        assert!(error(&[Settings { sample_every_seconds, ..Settings::default() }]).unwrap().contains("from 1 to 600"));
    }
}

#[tokio::test]
async fn a_server_that_hangs_up_is_a_failure_that_its_gate_sees() {
    let listener = std::net::TcpListener::bind("127.0.0.1:0").unwrap();
    let url = format!("postgres://me:hunter2@{}/shop", listener.local_addr().unwrap());
    std::thread::spawn(move || listener.incoming().for_each(drop));
    let gate = WatchedGate::default();
    let servers = vec![(Settings::default(), url.into())];
    let postgres = Postgres::connect(servers, Arc::default(), &|_| Arc::new(gate.clone())).unwrap();
    let (api, window) = ("api".into(), last_hour());
    let failures = [
        postgres.statements(&api, window).await.err(),
        postgres.table(&api, None, &"items".into(), window).await.err(),
        postgres.lock_waits(&api, window).await.err(),
        postgres.connections(&api, window).await.err(),
    ];
    for failure in failures.map(Option::unwrap) {
        assert!(failure.kind == FailureKind::Retryable && !failure.message.contains("hunter2"), "{failure}");
    }
    assert_eq!(gate.failures(), 4);
    assert!(postgres.prove().await.unwrap_err().fix.contains("host and port in POSTGRES_URL"));
}

#[tokio::test]
#[ignore = "needs a real PostgreSQL"]
async fn preflight_says_what_to_grant_or_create() {
    let shop = Shop::open();
    for (role, database, expected) in [
        ("monitor", "shop", Ok("of postgres, PostgreSQL 1")),
        ("postgres", "shop", Ok("warning: as a superuser")),
        ("api", "shop", Err("GRANT pg_monitor TO \"api\"")),
        ("monitor", "postgres", Err("CREATE EXTENSION pg_stat_statements in the database postgres")),
        ("nobody", "shop", Err("check the role and password")),
        ("monitor", "absent", Err("check the database")),
    ] {
        let proof = provider(&shop.0.url(role, database), Settings::default()).prove().await;
        match (&proof, expected) {
            (Ok(said), Ok(words)) => assert!(said.contains(words) && said.contains("warning") == (role == "postgres")),
            (Err(unready), Err(words)) => assert!(unready.fix.contains(words), "{unready:?}"),
            _ => panic!("{role} in {database}: {proof:?}"),
        }
    }

    shop.run(r#"CREATE SCHEMA "Odd ""one"; ALTER EXTENSION pg_stat_statements SET SCHEMA "Odd ""one""#);
    assert!(shop.provider().prove().await.unwrap_err().fix.contains("GRANT USAGE"));
    shop.run(r#"GRANT USAGE ON SCHEMA "Odd ""one" TO monitor"#);
    shop.provider().prove().await.unwrap();
    shop.run("DROP EXTENSION pg_stat_statements; CREATE EXTENSION pg_stat_statements VERSION '1.7'");
    shop.provider().prove().await.unwrap();
}

#[tokio::test]
#[ignore = "needs a real PostgreSQL"]
async fn without_the_extension_loaded_only_statements_are_missing() {
    let shop = Shop::on(sentinel_services::Postgres::with_settings(&[]));
    let (postgres, api, _session) = (shop.provider(), "api".into(), shop.session("api", "").await);
    assert!(postgres.prove().await.unwrap_err().fix.starts_with("add pg_stat_statements to shared_preload"));
    assert_eq!(reasons(&postgres.statements(&api, last_hour()).await.unwrap()), [GapReason::NotOffered]);
    assert_eq!(postgres.table(&api, None, &"items".into(), last_hour()).await.unwrap().unwrap().indexes.len(), 1);
    assert_eq!(reasons(&postgres.lock_waits(&api, last_hour()).await.unwrap()), []);
}

#[tokio::test]
#[ignore = "needs a real PostgreSQL"]
async fn many_questions_share_one_named_connection_which_is_replaced_when_it_is_ended() {
    let shop = Shop::open();
    shop.run("ALTER ROLE monitor CONNECTION LIMIT 2");
    let (postgres, api, _session) = (shop.provider(), "api".into(), shop.session("api", "").await);
    for _ in 0..2 {
        let answers = futures_util::future::join_all((0..20).map(|_| postgres.connections(&api, last_hour()))).await;
        assert!(answers.iter().all(Result::is_ok), "{answers:?}");
        let ours = "FROM pg_stat_activity WHERE usename = 'monitor'";
        assert_eq!(
            shop.run(&format!("SELECT application_name, state, pg_terminate_backend(pid) {ours}")),
            "sentinel|idle|t"
        );
        shop.shows(&format!("SELECT count(*) {ours}"), "0").await;
    }
}
