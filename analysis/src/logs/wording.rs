//! What runtimes, drivers and servers say when a dependency fails.
//!
//! The patterns are matched against text in lower case.

use std::sync::LazyLock;

use regex::{Regex, bytes::RegexSet};
use sentinel_domain::finding::{FailureKind, Peer};

use crate::pattern;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Said {
    Failure(FailureKind),
    AddressInUse,
    /// The disk is the speaker's own.
    NoSpace,
}

/// A reason comes before anything that may wrap it: a pool times out because its connections are refused, and a
/// lookup fails because the name server refuses. So the first row that matches any line of an error is its root cause.
const WORDINGS: &[(Said, &str)] = {
    use FailureKind::*;
    use Said::Failure;
    &[
        (
            Said::AddressInUse,
            r"address (?:already )?in use|eaddrinuse|port \d+ (?:was|is) already in use|only one usage of each socket address",
        ),
        (
            Failure(CertificateExpired),
            r"certificate (?:has |is )?expired|cert_has_expired|certificateexpiredexception|validity check failed|nottimevalid|certificate_expired|expired certificate",
        ),
        (
            Failure(CertificateWrongName),
            r"certificate is valid for .+, not |certificate is not valid for any names|cannot validate certificate for|no subject alternative (?:dns )?names? |no name matching \S+ found|err_tls_cert_altname_invalid|does not match certificate's altnames|hostname mismatch|hostname \S+ (?:doesn't|does not) match|remotecertificatenamemismatch|does not match host name|ssl certificate does not match",
        ),
        (
            Failure(CertificateUntrusted),
            r"signed by unknown authority|pkix path building failed|unable to find valid certification path|self.signed.cert|unable.to.get.(?:local.)?issuer.cert|unable.to.verify.(?:the first certificate|leaf.signature)|untrustedroot|partialchain|certificate.verify.failed",
        ),
        (
            Failure(TooManyConnections),
            r"too many clients|too many connections|connection slots are reserved|max_user_connections|er_con_count_error|max number of clients reached|no more connections allowed|too many open connections|connection limit \(\d+\) is reached|ora-00020",
        ),
        (
            Failure(UnknownDatabase),
            r#"unknown database|er_bad_db_error|database \\?"[^"]+" does not exist|cannot open database \\?"|vhost \S+ not found|db index is out of range"#,
        ),
        (
            Failure(NotPermitted),
            r"access denied for user \S+ to database|command denied to user|is not allowed to connect to this m|permission denied for (?:table|relation|schema|database|sequence|function)|no pg_hba\.conf entry|\bnoperm |not authorized on \S+ to execute|(?:topic|group|cluster)authorizationexception|access_refused - (?:\w+ )?access to|code = permissiondenied|statuscode\.permission_denied|permission_denied: |rbac: access denied",
        ),
        (
            Failure(BadCredentials),
            r#"access denied for user|er_access_denied_error|password authentication failed|role \\?"[^"]+" does not exist|no password supplied|login failed for user '|ora-01017|\bwrongpass |\bnoauth |err invalid password|mongo.*(?:authentication ?failed|exception authenticating|requires authentication)|bad auth ?:|unable to authenticate using mechanism|saslauthenticationexception|sasl authentication (?:failed|error)|login was refused|username or password not allowed|code = unauthenticated|statuscode\.unauthenticated|unauthenticated: |(?:httpclienterrorexception|feignexception|webclientresponseexception)\$unauthorized|401 client error|request failed with status code 401|does not indicate success: 401"#,
        ),
        (
            Failure(DiskFull),
            r"could not (?:extend|write to) file .+no space left|pg::diskfull|errors\.diskfull|\b53100: |the table '[^']+' is full|(?:got error|errno:|errcode:) 28\b.*(?:storage engine|no space left)|disk (?:is )?full.*waiting for someone|misconf .*no space left|outofdiskspace|low on disk|flood.stage watermark",
        ),
        (
            Said::NoSpace,
            r"no space left on device|enospc: no space|disk quota exceeded|not enough space on the disk|database or disk is full",
        ),
        (
            Failure(ReadOnly),
            r"in a read.only transaction|running with the --(?:super-)?read.only option|can't write against a read only|notwritableprimary|notprimary|not master and slaveok|misconf (?:redis|valkey) is configured|because the database is read-only",
        ),
        (
            Failure(UnknownHost),
            r"no such host|\blookup [\w.-]+(?: on \S+)?: |unknownhostexception|enotfound|eai_again|name or service not known|temporary failure in name resolution|name does not resolve|nodename nor servname|no address associated with hostname|could not translate host name|unknown (?:mysql )?server host|(?:could not|couldn't|unable to|failed to|cannot) resolve (?:host|')|dns resolution failed|name resolution failed|name resolver error|host not found in upstream|could not be resolved \(\d|no resolvable bootstrap urls|bad address '",
        ),
        (
            Failure(Refused),
            r"connection refused|econnrefused|actively refused|connection to \S+ refused|connect.error:.111|connect call failed|can't connect to (?:mysql )?server on \S+ \(111\)",
        ),
        (
            Failure(TimedOut),
            r"connect timed out|connection timed out(?:$|[^,])|dial tcp \S+ i/o timeout|connect etimedout|\bconnecttimeout(?:exception|error)",
        ),
        (
            Failure(Unreachable),
            r"no route to host|network is unreachable|ehostunreach|enetunreach|communications link failure|could not create connection to database server|the connection attempt failed|can't connect to (?:mysql )?server|unable to connect to (?:redis|any of the specified mysql hosts)|unabletoconnect|not possible to connect to the redis|could not be established\. (?:broker|node) may not|run out of available brokers|nobrokersavailable|server ?selection ?(?:timed out|timeout|error)|while waiting (?:for a server|to connect)|no healthy upstream|no live upstreams|failed to connect to all addresses|no (?:instances|servers) available for|does not have available server for|does not contain an instance for|reset reason: (?:remote |local )?connection failure|the database system is (?:starting up|shutting down|in recovery mode)",
        ),
        (
            Failure(PoolExhausted),
            r"connection is not available, request timed out|pool (?:has been |is )?exhausted|queuepool limit of size|timeout waiting for (?:idle object|connection from pool)|pool empty\. unable to fetch|getconnectiontimeoutexception|prior to obtaining a connection from the pool|could not obtain a connection from the pool|timeout acquiring a connection|timeout exceeded when trying to connect|timed out fetching a new connection from|sequelizeconnectionacquiretimeout|while checking out a connection from|connection pool timeout|pool timed out while waiting|poolacquire(?:timeout|pendinglimit)exception|all pooled connections are in use",
        ),
        (
            Failure(RateLimited),
            r"429 (?:client error: )?too many requests|\$toomanyrequests|status(?: ?code)?[ :=]+429\b|does not indicate success: 429|throttlingexception|rate exceeded",
        ),
        (
            Failure(TimedOut),
            r"i/o timeout|deadline.?exceeded|read timed out|etimedout|sockettimeoutexception|(?:read|open)timeout\b(?:error|:| with)|upstream timed out|upstream request timeout|client\.timeout exceeded|timeout of \d+ms exceeded|httpclient\.timeout of|command timed out|redistimeoutexception",
        ),
        (
            Failure(Reset),
            r"connection reset|econnreset|socket hang up|upstream prematurely closed|server closed the connection unexpectedly|server has gone away|lost connection to (?:mysql )?server|remote end closed connection|nohttpresponseexception|reset reason: connection termination|forcibly closed by the remote",
        ),
        (
            Failure(UpstreamError),
            r"httpservererrorexception|(?:feignexception|webclientresponseexception)\$(?:internalservererror|badgateway|serviceunavailable|gatewaytimeout)|\b5\d\d server error: |(?:failed with|unexpected|returned|responded with|received) (?:http )?status(?: code)?:? 5\d\d\b|does not indicate success: 5\d\d|\b50[234] (?:bad gateway|service (?:temporarily )?unavailable|gateway time-?out)",
        ),
    ]
};

/// What the text says, and its rank among the wordings: the lower, the nearer to a root cause.
pub fn said(text: &str) -> Option<(usize, Said)> {
    static SET: LazyLock<RegexSet> = LazyLock::new(|| {
        let sources = WORDINGS.iter().map(|(_, source)| format!("(?-u){source}"));
        RegexSet::new(sources).expect("the wordings are valid")
    });
    let rank = SET.matches(text.as_bytes()).into_iter().next()?;
    Some((rank, WORDINGS[rank].0))
}

/// The sort of peer, from the driver's words or else from a well-known port.
pub fn peer(text: &str, port: Option<u16>) -> Option<Peer> {
    static PEERS: LazyLock<[(Peer, Regex); 5]> = LazyLock::new(|| {
        [
            (Peer::Cache, r"redis|jedis|lettuce|valkey|memcache|wrongpass|noauth |noperm |read only replica"),
            (Peer::Broker, r"kafka|broker|amqp|rabbit|pika\.|access_refused|vhost|\bnats\b"),
            (
                Peer::Database,
                r"sql|jdbc|hikari|postgres|psycopg|\bpq: |\bpg::|pg_hba|mariadb|mongo|database|activerecord|sequelize|knex|queuepool|\bora-\d|denied (?:for|to) user|failed for user|too many clients|connection slots|read[ -]only (?:transaction|option)|communications link|error 1\d{3}\b",
            ),
            (Peer::Grpc, r"grpc|rpc error|rpcerror|statusruntimeexception"),
            (Peer::Http, r"https?://|http(?:s?connection|client|server|request)|upstream|feign|axios|status code"),
        ]
        .map(|(peer, source)| (peer, pattern(&format!("(?-u){source}"))))
    });
    let by_port = match port {
        Some(1433 | 1521 | 3306 | 5432 | 6432 | 9042 | 26257 | 27017) => Some(Peer::Database),
        Some(6379 | 11211 | 26379) => Some(Peer::Cache),
        Some(4222 | 5671 | 5672 | 9092) => Some(Peer::Broker),
        _ => None,
    };
    by_port.or_else(|| PEERS.iter().find(|(_, words)| words.is_match(text)).map(|(peer, _)| *peer))
}

/// Whether the call only carried traces, metrics, logs or profiles, or asked a cloud which machine this is. Requests
/// are served without it.
pub fn is_telemetry(text: &str, host: Option<&str>, port: Option<u16>) -> bool {
    static EXPORT: LazyLock<Regex> = LazyLock::new(|| {
        pattern(concat!(
            r"(?-u)otlp|opentelemetry\.exporter|\botel[ .-](?:sdk|exporter|collector|javaagent)|jaeger|zipkin|skywalking|statsd|pyroscope|",
            r"(?:traces?|metrics?|spans?|logs) export|(?:export|upload|flush|send|report)(?:ing)? (?:\d+ )?(?:traces|spans?|metrics)\b|",
            r"/v1/(?:traces|metrics|logs)\b|datadog agent|dd\.trace|metadata\.google\.internal|169\.254\.169\.254",
        ))
    });
    let is_collector = |host: &str| {
        host.split(['.', '-'])
            .any(|part| ["otel", "otelcol", "opentelemetry", "tempo", "loki", "fluentd"].contains(&part))
    };
    matches!(port, Some(4317 | 4318 | 6831 | 8125 | 8126 | 9411 | 11800 | 14250 | 14268))
        || host.is_some_and(is_collector)
        || EXPORT.is_match(text)
}

/// Whether the client's own list of a service's instances was empty. No call left it, so the error may be its own.
pub fn is_discovery(text: &str) -> bool {
    [
        "No instances available for",
        "No servers available for",
        "does not have available server for",
        "does not contain an instance for",
    ]
    .iter()
    .any(|words| text.contains(words))
}

/// Whether the line is laid out as PostgreSQL, MySQL, Redis, MongoDB or RabbitMQ lay out their own logs.
pub fn is_servers(line: &str) -> bool {
    static LAYOUT: LazyLock<Regex> = LazyLock::new(|| {
        pattern(concat!(
            r"^(?:[0-9-]{10} [0-9:.]+ [A-Z+0-9-]+ \[[0-9]+\]:? (?:\S+ ){0,3}(?:LOG|WARNING|ERROR|FATAL|PANIC):  ",
            r"|[0-9-]{10}[T ] ?[0-9:.]+(?:Z|[+-][0-9:]+)? +[0-9]+ \[(?:Note|Warning|ERROR|System)\] ",
            r#"|[0-9]+:[MSCX] [0-9]{2} |\{"t":\{"\$date"|[0-9-]{10} \S+ \[[a-z]+\] <[0-9.]+> )"#,
        ))
    });
    LAYOUT.is_match(line)
}

/// Whether the line says that a connection was made, or that start-up is over.
pub fn is_success(text: &str) -> bool {
    static SUCCESS: LazyLock<Regex> = LazyLock::new(|| {
        pattern(concat!(
            r"(?i-u)\b(?:re)?connected (?:to|successfully)|successfully (?:re)?connected|connection (?:re-?)?(?:established|restored)|",
            r"start completed|\bstarted [\w.$]+ in \d|(?:server|application) (?:is )?(?:started|listening|running)|",
            r"startup complete|listening (?:on|at)|ready (?:to accept|for) connections",
        ))
    });
    static DENIAL: LazyLock<Regex> = LazyLock::new(|| pattern(r"(?i-u)\b(?:not|no|never|until|waiting)\b"));
    SUCCESS.is_match(text) && !DENIAL.is_match(text)
}
