//! What a line says of a failing dependency, in the words of real drivers and servers.

use sentinel_analysis::logs::scan;
use sentinel_domain::{
    finding::{
        FailureKind::{self, *},
        LogPattern, LogSign,
        Peer::{self, *},
    },
    observation::LogLine,
};

use crate::support::{at, focus};

fn pattern(message: &str) -> Option<LogPattern> {
    let line = LogLine {
        service: "api".into(),
        instance: None,
        time: Some(at(-1)),
        message: message.into(),
        trace_id: None,
        span_id: None,
        previous: false,
        unread_since: None,
    };
    scan(&[line].into_iter().collect(), &focus()).patterns.pop()
}

/// Each row is a message, its peer, and its address or "".
fn all_are(kind: FailureKind, rows: &[(&str, Option<Peer>, &str)]) {
    let wrong = rows.iter().filter_map(|(message, peer, address)| {
        let told = pattern(message).filter(|it| it.sign == Some(LogSign::CallFailed)).and_then(|it| it.failure);
        let told = told.map(|it| (it.kind, it.peer, it.address().unwrap_or_default()));
        (told != Some((kind, *peer, (*address).to_owned()))).then(|| format!("{message}\n  gave {told:?}"))
    });
    let wrong: Vec<_> = wrong.collect();
    assert!(wrong.is_empty(), "{}", wrong.join("\n"));
}

#[test]
fn a_refusal_names_its_host_and_port() {
    all_are(
        Refused,
        &[
            ("dial tcp 10.0.3.7:5432: connect: connection refused", Some(Database), "10.0.3.7:5432"),
            ("dial tcp [::1]:6379: connect: connection refused", Some(Cache), "[::1]:6379"),
            (
                r#"Get "http://stock:81/items": dial tcp 10.0.0.9:81: connect: connection refused"#,
                Some(Http),
                "stock:81",
            ),
            ("Error: connect ECONNREFUSED 127.0.0.1:3000", None, "127.0.0.1:3000"),
            (
                "org.postgresql.util.PSQLException: Connection to pg:5433 refused. Check that the hostname",
                Some(Database),
                "pg:5433",
            ),
            (
                "io.netty.channel.AbstractChannel$AnnotatedConnectException: Connection refused: stock/10.0.0.9:81",
                None,
                "stock:81",
            ),
            (
                "HttpHostConnectException: Connect to stock:81 [stock/10.0.0.9] failed: Connection refused",
                None,
                "stock:81",
            ),
            (
                "redis.exceptions.ConnectionError: Error 111 connecting to cache:6380. Connection refused.",
                Some(Cache),
                "cache:6380",
            ),
            (
                r#"connection to server at "pg" (10.0.0.4), port 5432 failed: Connection refused"#,
                Some(Database),
                "pg:5432",
            ),
            (
                "HTTPConnectionPool(host='stock', port=81): Max retries exceeded ([Errno 111] Connection refused)",
                Some(Http),
                "stock:81",
            ),
            ("System.Net.Http.HttpRequestException: Connection refused (stock:81)", Some(Http), "stock:81"),
            (
                "Errno::ECONNREFUSED: Failed to open TCP connection to stock:81 (Connection refused - connect(2))",
                None,
                "stock:81",
            ),
            (
                r#"2025/01/02 03:04:05 [error] 7#7: *1 connect() failed (111: Connection refused) while connecting to upstream, client: 10.1.1.1, server: shop, upstream: "http://10.0.0.9:81/a", host: "shop:8080""#,
                Some(Http),
                "10.0.0.9:81",
            ),
            (
                "upstream connect error or disconnect/reset before headers. transport failure reason: delayed connect error: 111",
                Some(Http),
                "",
            ),
            (
                r#"level=error msg="no quote" err="rpc error: desc = \"dial tcp 10.0.0.9:81: connect: connection refused\"""#,
                Some(Grpc),
                "10.0.0.9:81",
            ),
        ],
    );
}

#[test]
fn an_unknown_host_is_the_name_asked_for_and_not_the_name_server() {
    all_are(
        UnknownHost,
        &[
            ("dial tcp: lookup stock.shop.svc on 10.96.0.10:53: no such host", None, "stock.shop.svc"),
            (
                "lookup stock on 10.96.0.10:53: read udp 10.1.1.1:4000->10.96.0.10:53: read: connection refused",
                None,
                "stock",
            ),
            ("java.net.UnknownHostException: orders-db: Name or service not known", None, "orders-db"),
            ("java.net.UnknownHostException: orders-db", None, "orders-db"),
            ("java.net.UnknownHostException: Failed to resolve 'stock' after 4 queries", None, "stock"),
            ("Error: getaddrinfo EAI_AGAIN stock", None, "stock"),
            (r#"psycopg2.OperationalError: could not translate host name "pg" to address"#, Some(Database), "pg"),
            ("socket.gaierror: [Errno -2] Name or service not known", None, ""),
            ("ERROR 2005 (HY000): Unknown MySQL server host 'db' (-2)", Some(Database), "db"),
            (
                r#"nginx: [emerg] host not found in upstream "stock:81" in /etc/nginx/nginx.conf:12"#,
                Some(Http),
                "stock:81",
            ),
            ("grpc: DNS resolution failed for stock:81: C-ares status is not ARES_SUCCESS", Some(Grpc), "stock:81"),
        ],
    );
}

#[test]
fn silence_is_told_from_a_broken_connection() {
    all_are(
        TimedOut,
        &[
            ("dial tcp 10.0.0.9:81: i/o timeout", None, "10.0.0.9:81"),
            ("java.net.SocketTimeoutException: Read timed out", None, ""),
            ("rpc error: code = DeadlineExceeded desc = context deadline exceeded", Some(Grpc), ""),
        ],
    );
    all_are(
        Reset,
        &[
            ("read tcp 10.1.1.1:40000->10.0.0.4:5432: read: connection reset by peer", Some(Database), "10.0.0.4:5432"),
            ("Error: socket hang up", None, ""),
        ],
    );
    all_are(
        Unreachable,
        &[
            ("com.mysql.cj.jdbc.exceptions.CommunicationsException: Communications link failure", Some(Database), ""),
            (
                "WARN Connection to node -1 (kafka/10.0.0.5:9092) could not be established. Broker may not be available.",
                Some(Broker),
                "kafka:9092",
            ),
            ("MongoServerSelectionError: Server selection timed out after 30000 ms", Some(Database), ""),
        ],
    );
}

#[test]
fn a_rejected_login_is_told_from_a_missing_grant_or_database() {
    all_are(
        BadCredentials,
        &[
            (
                "java.sql.SQLException: Access denied for user 'shop'@'10.1.1.1' (using password: YES)",
                Some(Database),
                "",
            ),
            (r#"pq: password authentication failed for user "shop""#, Some(Database), ""),
            ("ReplyError: WRONGPASS invalid username-password pair or user is disabled.", Some(Cache), ""),
            ("MongoServerError: Authentication failed.", Some(Database), ""),
            (
                "AuthenticationFailureException: ACCESS_REFUSED - Login was refused using authentication mechanism PLAIN.",
                Some(Broker),
                "",
            ),
            ("org.apache.kafka.common.errors.SaslAuthenticationException: Authentication failed", Some(Broker), ""),
        ],
    );
    all_are(
        NotPermitted,
        &[
            ("Error 1044 (42000): Access denied for user 'shop'@'%' to database 'orders'", Some(Database), ""),
            ("PSQLException: ERROR: permission denied for table orders", Some(Database), ""),
            ("ACCESS_REFUSED - access to vhost '/' refused for user 'shop'", Some(Broker), ""),
        ],
    );
    all_are(
        UnknownDatabase,
        &[
            ("java.sql.SQLSyntaxErrorException: Unknown database 'order'", Some(Database), ""),
            (r#"FATAL: database "order" does not exist"#, Some(Database), ""),
        ],
    );
}

#[test]
fn a_clients_pool_is_told_from_a_servers_limit() {
    all_are(
        PoolExhausted,
        &[
            ("HikariPool-1 - Connection is not available, request timed out after 30000ms.", Some(Database), ""),
            (
                "sqlalchemy.exc.TimeoutError: QueuePool limit of size 5 overflow 10 reached, connection timed out, timeout 30.00",
                Some(Database),
                "",
            ),
            (
                "Npgsql.NpgsqlException: The connection pool has been exhausted, either raise MaxPoolSize",
                Some(Database),
                "",
            ),
            (
                "ActiveRecord::ConnectionTimeoutError: could not obtain a connection from the pool within 5.000 seconds",
                Some(Database),
                "",
            ),
            ("redis: connection pool timeout", Some(Cache), ""),
        ],
    );
    all_are(
        TooManyConnections,
        &[
            ("pq: sorry, too many clients already", Some(Database), ""),
            ("ERROR 1226 (42000): User 'shop' has exceeded the 'max_user_connections' resource", Some(Database), ""),
            ("redis.exceptions.ConnectionError: max number of clients reached", Some(Cache), ""),
        ],
    );
}

#[test]
fn a_server_that_takes_no_writes_says_why() {
    all_are(
        ReadOnly,
        &[
            ("ERROR: cannot execute INSERT in a read-only transaction", Some(Database), ""),
            (
                "The MySQL server is running with the --read-only option so it cannot execute this statement",
                Some(Database),
                "",
            ),
            ("READONLY You can't write against a read only replica.", Some(Cache), ""),
        ],
    );
    all_are(
        DiskFull,
        &[
            (r#"pq: could not extend file "base/1/2": No space left on device"#, Some(Database), ""),
            ("java.sql.SQLException: The table 'orders' is full", Some(Database), ""),
        ],
    );
}

#[test]
fn a_certificate_is_expired_untrusted_or_for_another_name() {
    all_are(
        CertificateExpired,
        &[
            (r#"Get "https://pay:8443/": x509: certificate has expired or is not yet valid"#, Some(Http), "pay:8443"),
            ("[SSL: CERTIFICATE_VERIFY_FAILED] certificate verify failed: certificate has expired", None, ""),
        ],
    );
    all_are(
        CertificateUntrusted,
        &[
            ("x509: certificate signed by unknown authority", None, ""),
            ("javax.net.ssl.SSLHandshakeException: PKIX path building failed", None, ""),
        ],
    );
    all_are(
        CertificateWrongName,
        &[
            ("x509: certificate is valid for a.example, b.example, not pay", None, "pay"),
            ("CertificateException: No subject alternative DNS name matching pay found.", None, "pay"),
        ],
    );
}

#[test]
fn a_status_that_a_client_was_given_is_a_failure() {
    all_are(
        RateLimited,
        &[("429 Client Error: Too Many Requests for url: https://api.pay.example/v1", Some(Http), "api.pay.example")],
    );
    all_are(
        UpstreamError,
        &[
            (
                "feign.FeignException$ServiceUnavailable: [503] during [GET] to [http://stock/items]",
                Some(Http),
                "stock",
            ),
            ("AxiosError: Request failed with status code 502", Some(Http), ""),
        ],
    );
}

#[test]
fn a_user_or_a_password_is_never_taken_for_an_address() {
    all_are(
        Refused,
        &[
            ("connection refused: postgres://shop:4821@pg:5432/orders", Some(Database), "pg:5432"),
            ("connection refused: amqp://shop:48/a@b@mq/", Some(Broker), "mq"),
            ("connection refused on shop:4821@tcp(db:3306)/orders", Some(Database), "db:3306"),
            ("connection refused with login shop:4821", None, ""),
            ("connection refused at main.go:41", None, ""),
        ],
    );
}

#[test]
fn lines_that_only_resemble_a_failure_tell_of_none() {
    for message in [
        "ERROR authentication failed for customer 12",
        "ERROR order 503 has 429 items",
        "INFO retrying after connection refused",
        "ERROR lock wait timeout: 500",
        "ERROR open /data/a: read-only file system",
        "ERROR traces export: dial tcp 10.0.0.2:443: connect: connection refused",
        "ERROR dial tcp 10.0.0.2:4317: connect: connection refused",
        "ERROR dial tcp: lookup otel-collector on 10.96.0.10:53: no such host",
        r#"2025-01-02 03:04:05.678 UTC [77] FATAL:  password authentication failed for user "shop""#,
    ] {
        assert_eq!(pattern(message).and_then(|it| it.failure), None, "{message}");
    }
}

#[test]
fn a_server_tells_of_its_own_limits() {
    let said = |text: &str| pattern(&format!("2025-01-02 03:04:05.678 UTC [77] {text}")).unwrap();
    let full = said("FATAL:  sorry, too many clients already").failure.unwrap();
    assert_eq!((full.kind, full.is_own), (TooManyConnections, true));
    assert_eq!(
        said(r#"ERROR:  could not extend file "base/1/2": No space left on device"#).sign,
        Some(LogSign::DiskFull)
    );
}

#[test]
fn a_port_in_use_and_a_full_disk_are_the_services_own() {
    for (message, port) in [
        ("2025/01/02 03:04:05 listen tcp :8080: bind: address already in use", Some(8080)),
        ("Error: listen EADDRINUSE: address already in use :::3000", Some(3000)),
        ("Web server failed to start. Port 8081 was already in use.", Some(8081)),
        ("nginx: [emerg] bind() to 0.0.0.0:80 failed (98: Address already in use)", Some(80)),
        ("[Errno 98] error while attempting to bind on address ('0.0.0.0', 8000): address already in use", Some(8000)),
        ("Failed to bind to address http://[::]:5000: address already in use.", Some(5000)),
        ("03:04:05 java.net.BindException: Address already in use", None),
    ] {
        assert_eq!(pattern(message).unwrap().sign, Some(LogSign::AddressInUse { port }), "{message}");
    }
    let full = pattern("write /data/a.log: no space left on device").unwrap();
    assert_eq!((full.sign, full.failure), (Some(LogSign::DiskFull), None));
}

#[test]
fn an_empty_list_of_instances_names_the_callee_and_may_still_be_the_clients_own_error() {
    let it = pattern("java.lang.IllegalStateException: No instances available for stock").unwrap();
    let failure = it.failure.unwrap();
    assert_eq!((it.sign, failure.kind, failure.host.as_deref()), (None, Unreachable, Some("stock")));
}

#[test]
fn a_load_balancer_names_the_service_that_it_lacks() {
    let it = pattern("ERROR No servers available for service: stock").unwrap();
    assert_eq!(it.failure.unwrap().host.as_deref(), Some("stock"));
}

#[test]
fn a_stores_failure_is_kept_ahead_of_errors_that_are_passed_up() {
    let line = |service: String, message: &str| LogLine {
        service: service.as_str().into(),
        instance: None,
        time: Some(at(-1)),
        message: message.into(),
        trace_id: None,
        span_id: None,
        previous: false,
        unread_since: None,
    };
    let above = (0..60).map(|it| line(format!("a{}", it % 30), "ERROR request failed with status code 500"));
    let client = line("z".into(), "ERROR pq: password authentication failed for user shop");
    let patterns = scan(&above.chain([client]).collect(), &focus()).patterns;
    let count = |kind| patterns.iter().filter(|it| it.failure.as_ref().is_some_and(|it| it.kind == kind)).count();
    assert_eq!((count(BadCredentials), count(UpstreamError)), (1, 19));
}
