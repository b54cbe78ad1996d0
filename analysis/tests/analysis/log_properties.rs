//! What holds of log mining for any lines at all.

use proptest::{collection::vec, prelude::*, sample::select};
use sentinel_analysis::logs;
use sentinel_domain::{finding::Novelty, observation::LogLine, tool::outputs::LogScan};
use serde_json::json;

use crate::{
    generated::{CREDENTIALS, SECRET, odd_text, passphrase, seeded},
    support::{at, focus},
};

const ERRORS: [&str; 3] = ["no tax rate for cart DATA", "order DATA has lost its lines", "coupon DATA was spent twice"];

/// `second` counts from the alert. The fault began 300 s before it.
fn line(service: &str, second: i32, message: impl Into<String>) -> LogLine {
    LogLine {
        service: service.into(),
        instance: None,
        time: Some(at(f64::from(second) / 60.0)),
        message: message.into(),
        trace_id: None,
        span_id: None,
        previous: false,
        unread_since: None,
    }
}

fn calm_past() -> impl Iterator<Item = LogLine> {
    (10..20).map(|minutes| line("api", -60 * minutes, format!("INFO served {minutes} items")))
}

fn scan(lines: impl IntoIterator<Item = LogLine>) -> LogScan {
    logs::scan(&lines.into_iter().collect(), &focus())
}

fn laid_out(layout: usize, text: &str) -> String {
    match layout {
        0 => format!("ERROR {text}"),
        1 => format!("2026-03-14 14:02:10,250 [worker-7] ERROR {text}"),
        2 => format!("\x1b[31mERROR\x1b[0m {text}"),
        3 => json!({"level": "error", "msg": text, "pid": 7}).to_string(),
        4 => format!("level=error msg={} pid=7", json!(text)),
        _ => format!("E0314 14:02:10.250000       7 cart.go:41] {text}"),
    }
}

/// Pieces of layouts, stack traces and failures, which random characters would never put together.
fn message() -> impl Strategy<Value = String> {
    let pieces = concat!(
        "ERROR ¦WARN ¦INFO ¦fail: Shop.Cart[0]¦level=error msg=¦{\"level\":50,\"msg\":\"¦\"}¦",
        "E0314 14:02:10.1 7 a.go:1] ¦2026-03-14 14:02:10 [main] ¦Traceback (most recent call last):¦",
        "  File \"/app/a.py\", line 3¦KeyError: 'a'¦java.lang.IllegalStateException: ¦",
        "\tat a.B.c(B.java:4294967296)¦Caused by: ¦panic: ¦goroutine 1 [running]:¦",
        "dial tcp db:99999: connection refused¦lookup cache on 10.0.0.1:53: no such host¦too many connections¦",
        "address already in use¦no space left on device¦listening on :8080¦Active: failed¦cart is lost¦\n",
    );
    let piece = prop_oneof![4 => select(Vec::from_iter(pieces.split('¦'))).prop_map(str::to_owned), 1 => odd_text()];
    vec(piece, 1..4).prop_map(|pieces| pieces.concat())
}

/// Of so few instants that many share one.
fn lines() -> impl Strategy<Value = Vec<LogLine>> {
    let second = select(vec![-3000, -2999, -1000, -330, -100, -99, -1, 0]);
    let one = (select(vec!["api", "kubelet"]), prop::option::of("[ab]"), second, prop::bool::weighted(0.1), message());
    let one = one.prop_map(|(service, pod, second, previous, message)| LogLine {
        instance: pod.map(Into::into),
        previous,
        ..line(service, second, message)
    });
    vec(one, 0..40)
}

proptest! {
    #![proptest_config(seeded(128))]

    #[test]
    fn every_new_error_is_counted_once_under_its_own_template(
        errors in vec((0..ERRORS.len(), -299..=0i32, "[0-9]{1,9}|[a-f]{4}-[0-9]{4}|'[a-z ]{1,12}'"), 1..40),
        layout in 0..6usize,
    ) {
        let logged = errors.iter().map(|(kind, second, data)| {
            line("api", *second, laid_out(layout, &ERRORS[*kind].replace("DATA", data)))
        });
        let found = scan(calm_past().chain(logged)).patterns;
        prop_assert_eq!(found.iter().map(|it| it.lines).sum::<u64>(), errors.len() as u64, "{:?}", found);
        for (kind, words) in ERRORS.iter().enumerate() {
            let seconds = Vec::from_iter(errors.iter().filter(|it| it.0 == kind).map(|it| it.1));
            let first = seconds.iter().min().map(|second| line("api", *second, "").time);
            let pattern = found.iter().find(|it| it.template.ends_with(&words.replace("DATA", "<*>")));
            prop_assert_eq!(
                pattern.map(|it| (it.lines, it.first_seen, it.novelty, it.is_error)),
                first.map(|first| (seconds.len() as u64, first, Novelty::New, true))
            );
        }
    }

    #[test]
    fn what_is_found_is_bounded_by_what_was_logged(mut lines in lines(), undated in 0..10usize) {
        lines.iter_mut().take(undated).for_each(|line| line.time = None);
        let found = scan(lines.clone());
        for service in ["api", "kubelet"] {
            let own = Vec::from_iter(lines.iter().filter(|it| it.service.as_str() == service));
            let patterns = Vec::from_iter(found.patterns.iter().filter(|it| it.service.as_str() == service));
            let quiet = found.quiet.iter().filter(|it| it.service.as_str() == service).map(|it| it.lines);
            prop_assert!(patterns.iter().map(|it| it.lines).chain(quiet).sum::<u64>() <= own.len() as u64);
            for pattern in patterns {
                prop_assert!(pattern.lines > 0 && pattern.template.chars().count() <= 300);
                prop_assert!(pattern.first_seen.is_none() || own.iter().any(|it| it.time == pattern.first_seen));
            }
        }
        prop_assert!(found.patterns.iter().filter(|it| it.service.as_str() == "api").count() <= 6);
        prop_assert!(!format!("{found:?}").contains(SECRET), "{:?}", found);
    }

    #[test]
    fn the_order_of_dated_lines_does_not_matter(
        (lines, shuffled) in lines().prop_flat_map(|lines| (Just(lines.clone()), Just(lines).prop_shuffle())),
    ) {
        prop_assert_eq!(scan(lines), scan(shuffled));
    }

    #[test]
    fn however_many_services_fail_the_findings_are_bounded(services in 1..60usize) {
        let errors = ERRORS.into_iter().chain(["dial tcp db:5432: connection refused"]);
        let lines = errors.flat_map(|text| (0..services).map(move |it| line(&format!("s{it}"), -1, laid_out(0, text))));
        let found = scan(lines).patterns;
        let failures = found.iter().filter(|it| it.failure.is_some()).count();
        prop_assert_eq!((failures, found.len() - failures), (services.min(20), (3 * services).min(20)));
    }

    #[test]
    fn no_word_of_a_credential_is_left_in_a_template(
        form in select(&CREDENTIALS[..]),
        secrets in vec(passphrase(), 1..4),
        layout in 0..4usize,
    ) {
        let logged = secrets.iter().map(|secret| {
            let text = format!("the shop could not sign in to the ledger with {}", form.replace("VALUE", secret));
            line("api", -1, laid_out(layout, &text))
        });
        let found = scan(calm_past().chain(logged)).patterns;
        prop_assert!(!found.is_empty() && found.iter().all(|it| !it.template.contains('Z')), "{:?}", found);
    }
}

#[test]
fn a_wildcard_does_not_hide_a_credential_from_redaction() {
    let found = scan([line("api", -1, r#"ERROR cannot sign in with password="4 plain words" today"#)]);
    assert_eq!(found.patterns[0].template.as_str(), "ERROR cannot sign in with password=[redacted] today");
}
