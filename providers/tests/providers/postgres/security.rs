use std::{fs, process::Command};

use sentinel_providers::source::Preflight;

use super::*;

const LOADED: &str = "shared_preload_libraries=pg_stat_statements";

fn refusal(parameters: &str) -> Option<String> {
    let servers = vec![(Settings::default(), format!("postgres://me@db/shop?{parameters}").into())];
    Postgres::connect(servers, Arc::default(), &|_| Arc::new(Ungated)).err().map(|it| it.to_string())
}

#[test]
fn a_parameter_that_cannot_be_followed_is_refused_by_its_key_and_never_its_value() {
    for (parameters, expected) in [
        ("Password=Hunter22", "parameter Password,"),
        ("sslMode=Hunter22", "parameter sslMode,"),
        ("sslcrl=Hunter22", "parameter sslcrl,"),
        ("password=a&Hunter", "KEY=VALUE"),
        ("password:Hunter22=x", "KEY=VALUE"),
        ("channel_binding=require", "requires channel_binding"),
        ("sslmode=verify-full&sslrootcert=/absent/Hunter22", "as sslrootcert that cannot be read"),
        ("sslmode=require&ssl-ca=/absent/Hunter22", "as sslrootcert that cannot be read"),
        ("sslkey=/absent/Hunter22", "as sslkey that cannot be read"),
    ] {
        let error = refusal(parameters).expect(parameters);
        assert!(error.starts_with("POSTGRES_URL ") && error.contains(expected) && !error.contains("Hunter"), "{error}");
    }
    for parameters in [
        "",
        "connect_timeout=10&keepalives=1&target_session_attrs=any&application_name=x&",
        "channel_binding=prefer&gssencmode=disable&sslpassword=x&options=-c%20jit%3Doff",
        "sslrootcert=system",
        "sslmode=require&sslrootcert=",
        "sslmode=disable&sslrootcert=/absent",
    ] {
        assert_eq!(refusal(parameters), None);
    }
}

/// `ready`, or the failure and its fix.
async fn verdict(url: &str) -> String {
    match provider(url, Settings::default()).prove().await {
        Ok(_) => "ready".into(),
        Err(unready) => format!("{}; {}", unready.failure.message, unready.fix),
    }
}

#[tokio::test]
#[ignore = "needs a real PostgreSQL"]
async fn a_scram_password_is_used_and_no_part_of_it_is_shown() {
    let rules = "host all monitor 127.0.0.1/32 scram-sha-256\nhost all all 127.0.0.1/32 trust\n";
    let shop = Shop::on(sentinel_services::Postgres::with_files(&[LOADED], &[("pg_hba.conf", rules)]));
    shop.run("SET password_encryption = 'scram-sha-256'; ALTER ROLE monitor PASSWORD 'p@ss/wörd'");
    let url = |password| shop.0.url(&format!("monitor:{password}"), "shop");
    assert_eq!(verdict(&url("p%40ss%2Fw%C3%B6rd")).await, "ready");
    assert!(verdict(&url("wrong")).await.contains("check the role and password"));
    assert_eq!(
        verdict(&url("a%F0%9F%94%91")).await,
        "postgres asks for SCRAM, and the password has a character that SASLprep forbids; \
         give the role a password of printable ASCII characters"
    );
}

#[tokio::test]
#[ignore = "needs a real PostgreSQL, and openssl"]
async fn a_certificate_is_checked_as_the_url_asks_and_an_unusable_one_is_explained() {
    let folder = tempfile::tempdir().unwrap();
    let openssl = |line: &str| {
        Command::new("openssl").args(line.split(' ')).current_dir(&folder).output().unwrap().status.success()
    };
    let key = "-newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes";
    let sign = "-in leaf.csr -CA ca.crt -CAkey ca.key -set_serial 2";
    fs::write(folder.path().join("names"), "subjectAltName=DNS:localhost").unwrap();
    assert!(openssl(&format!("req -x509 {key} -subj /CN=ca -keyout ca.key -out ca.crt")));
    assert!(openssl(&format!("req -x509 {key} -subj /CN=other -keyout other.key -out other.crt")));
    assert!(openssl(&format!("req {key} -subj /CN=localhost -keyout leaf.key -out leaf.csr")));
    assert!(openssl(&format!("x509 -req {sign} -extfile names -out leaf.crt")));
    // From 3.2, OpenSSL makes version 1 only when it is asked to.
    assert!(
        openssl(&format!("req -x509v1 -config /dev/null {sign} -out old.crt"))
            || openssl(&format!("x509 -req {sign} -out old.crt"))
    );

    let signed = [
        ("localhost", "sslmode=verify-full&sslrootcert=DIR/ca.crt&connect_timeout=3", "ready"),
        ("127.0.0.1", "sslmode=verify-full&sslrootcert=DIR/ca.crt", "not valid for name"),
        ("127.0.0.1", "sslmode=verify-ca&sslrootcert=DIR/ca.crt", "ready"),
        ("127.0.0.1", "sslmode=require", "ready"),
        ("127.0.0.1", "sslmode=require&sslrootcert=DIR/ca.crt", "ready"),
        ("127.0.0.1", "sslmode=require&sslrootcert=DIR/other.crt", "UnknownIssuer"),
        ("localhost", "sslrootcert=system", "UnknownIssuer"),
    ];
    let old = [("127.0.0.1", "", "which makes it version 3")];
    let own = [("127.0.0.1", "sslmode=verify-ca&sslrootcert=DIR/ca.crt", "CA:FALSE"), ("127.0.0.1", "", "ready")];
    for (certificate, key, cases) in
        [("leaf.crt", "leaf.key", &signed[..]), ("old.crt", "leaf.key", &old), ("ca.crt", "ca.key", &own)]
    {
        let [certificate, key] = [certificate, key].map(|name| fs::read_to_string(folder.path().join(name)).unwrap());
        let files = [("server.crt", &*certificate), ("server.key", &*key)];
        let shop = Shop::on(sentinel_services::Postgres::with_files(&[LOADED, "ssl=on"], &files));
        for (host, parameters, expected) in cases {
            let parameters = parameters.replace("DIR", folder.path().to_str().unwrap());
            let said =
                verdict(&format!("{}?{parameters}", shop.0.url("monitor", "shop").replace("127.0.0.1", host))).await;
            assert!(said == *expected || (*expected != "ready" && said.contains(expected)), "{parameters}: {said}");
        }
    }
}
