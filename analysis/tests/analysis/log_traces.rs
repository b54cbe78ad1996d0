//! Stack traces, layouts, and what becomes of a failure within a container's log.

use sentinel_analysis::logs::scan;
use sentinel_domain::{
    Time,
    finding::{Course, FailureKind, LogPattern},
    observation::LogLine,
    tool::inputs::Focus,
};

use crate::support::{at, focus};

const JAVA: &str = "\
2025-01-02 03:04:05.678 ERROR 1 --- [           main] c.z.HikariPool : Exception during pool initialization.
com.mysql.cj.jdbc.exceptions.CommunicationsException: Communications link failure
The last packet sent successfully to the server was 0 milliseconds ago.
\tat com.acme.Orders.open(Orders.java:41) ~[app.jar:na]
Caused by: java.net.UnknownHostException: orders-db
\tat java.base/java.net.InetAddress.getAllByName(InetAddress.java:1) ~[na:na]
\t... 58 common frames omitted";
const PYTHON: &str = "\
Traceback (most recent call last):
  File \"/app/cart.py\", line 9, in add
    raise error
KeyError: 'sku'";
const GO: &str = "\
panic: assignment to entry in nil map
goroutine 1 [running]:
main.(*Cart).add(0xc000010000, {0x1, 0x2})
\t/app/cart.go:41 +0x1d";
const NODE: &str = "\
Error: connect ECONNREFUSED 10.0.0.9:81
    at TCPConnectWrap.afterConnect [as oncomplete] (node:net:1555:16) {
  errno: -111,
  code: 'ECONNREFUSED',
}";
const DOTNET: &str = "\
fail: Shop.Cart[0]
      System.InvalidOperationException: no cart
       ---> System.Net.Http.HttpRequestException: Connection refused (stock:81)
         at Shop.Cart.Add() in /src/Cart.cs:line 8
         --- End of inner exception stack trace ---";

fn line(pod: &str, time: Option<Time>, message: &str) -> LogLine {
    LogLine {
        service: "api".into(),
        instance: Some(pod.into()),
        time,
        message: message.into(),
        trace_id: None,
        span_id: None,
        previous: false,
        unread_since: None,
    }
}

fn patterns(lines: impl IntoIterator<Item = LogLine>) -> Vec<LogPattern> {
    scan(&lines.into_iter().collect(), &Focus { onset: None, ..focus() }).patterns
}

#[track_caller]
fn only(lines: impl IntoIterator<Item = LogLine>) -> LogPattern {
    let mut found = patterns(lines);
    assert_eq!(found.len(), 1, "{found:#?}");
    found.remove(0)
}

#[test]
fn a_trace_is_one_event_however_its_lines_arrive() {
    for (trace, ending) in [
        (
            JAVA,
            "ERROR c.z.HikariPool : Exception during pool initialization. ← java.net.UnknownHostException: orders-db",
        ),
        (PYTHON, "KeyError: <*>"),
        (GO, "panic: assignment to entry in nil map"),
        (NODE, "Error: connect ECONNREFUSED <*>"),
        (DOTNET, "HttpRequestException: Connection refused (stock:<*>)"),
    ] {
        let ticking = trace.lines().zip(0..).map(|(it, n)| line("a", Some(at(-1.0 + f64::from(n) / 1000.0)), it));
        let arrivals: [Vec<_>; 5] = [
            vec![line("a", Some(at(-1)), trace)],
            ticking.collect(),
            trace.lines().rev().map(|it| line("a", Some(at(-1)), it)).collect(),
            trace.lines().map(|it| line("a", None, it)).collect(),
            trace.lines().map(|it| line("a", None, it.trim())).collect(),
        ];
        for lines in arrivals {
            let it = only(lines);
            assert!(it.template.ends_with(ending) && it.is_error && it.lines == 1, "{it:?}");
        }
    }
}

#[test]
fn the_root_cause_gives_the_failure_even_if_the_head_is_cut_off() {
    for cut in [0, 3] {
        let failure = only(JAVA.lines().skip(cut).map(|it| line("a", None, it))).failure.unwrap();
        assert_eq!((failure.kind, failure.host.as_deref()), (FailureKind::UnknownHost, Some("orders-db")));
    }
    assert_eq!(patterns(JAVA.lines().skip(5).map(|it| line("a", None, it))), []);
}

#[test]
fn traces_of_two_pods_or_of_one_instant_stay_apart() {
    assert_eq!(only(JAVA.lines().flat_map(|it| ["a", "b"].map(|pod| line(pod, None, it)))).lines, 2);
    assert_eq!(only(JAVA.lines().flat_map(|it| [0, 1].map(|_| line("a", Some(at(-1)), it)))).lines, 2);
    let later =
        [line("a", Some(at(-2)), "ERROR no stock"), line("a", Some(at(-1)), "java.lang.IllegalStateException: shut")];
    assert_eq!(patterns(later).len(), 2);
}

#[test]
fn a_layout_neither_hides_the_level_nor_enters_the_template() {
    for (message, template) in [
        ("03:04:05.678 [http-nio-exec-1] [a b c d e] ERROR c.a.Cart - no stock", "ERROR c.a.Cart - no stock"),
        ("E0102 03:04:05.678901       1 cart.go:41] no stock", "no stock"),
        (r#"ts=1 caller=a.go:1 app=one team=two zone=three level=error msg="no stock""#, "no stock"),
        (r#"{"level":50,"msg":"no stock","err":{"message":"sold out"}}"#, "no stock: sold out"),
    ] {
        assert_eq!(only([line("a", None, message)]).template.as_str(), template);
    }
    assert_eq!(patterns([line("a", None, "I0102 03:04:05.678901       1 cart.go:41] an error was handled")]), []);
}

#[test]
fn a_retry_that_success_follows_is_no_failure() {
    let (refused, started) = ("ERROR dial tcp 10.0.0.4:5432: connection refused", "INFO connected to the database");
    let told = |messages: [&str; 2]| only(messages.map(|it| line("a", None, it))).failure;
    assert_eq!(told([refused, started]), None);
    assert!(told([started, refused]).unwrap().is_last_words);
}

#[test]
fn an_old_failure_is_reported_only_as_last_words() {
    let old = || line("a", Some(at(-40)), "ERROR dial tcp 10.0.0.4:5432: connection refused");
    let neighbour = || line("b", Some(at(0)), "INFO served");
    assert_eq!(only([old(), neighbour()]).failure.unwrap().course, Course::Standing);
    assert_eq!(patterns((-39..=0).map(|minute| line("a", Some(at(minute)), "INFO served")).chain([old()])), []);
}

#[test]
fn a_quarter_of_a_million_distinct_errors_do_not_hide_a_failure() {
    let mut random = fastrand::Rng::with_seed(5);
    let mut word = || (0..7).map(|_| random.lowercase()).collect::<String>();
    let flood = (0..250_000).map(|_| line("a", Some(at(-2)), &format!("ERROR {} {}", word(), word())));
    let found = patterns(flood.chain([line("a", Some(at(-1)), "ERROR pq: sorry, too many clients already")]));
    assert_eq!(found.len(), 4);
    assert_eq!((found[0].template.as_str(), found[0].lines), ("<*>", 240_000));
    assert_eq!(found.iter().filter(|it| it.failure.is_some()).count(), 1);
}
