//! Sources mix freely, and `[sources]` chooses where several could answer.

use std::collections::BTreeSet;

use sentinel_stand_ins::{Story, loki::Loki, tempo::Tempo};
use serde_json::Value;

use super::site::*;
use crate::support::*;

fn providers_of<'a>(status: &'a Value, source: &str) -> Vec<&'a str> {
    let evidence = items(&status["evidence"]).iter().filter(|it| it["source"] == source);
    evidence.map(|it| text(&it["provenance"]["provider"])).collect::<BTreeSet<_>>().into_iter().collect()
}

#[test]
fn any_mix_of_sources_names_the_same_cause() {
    let story = Story::built_in("golden_path");
    let (site, loki, tempo) = (Site::of(&story), Loki::start(&story), Tempo::start(&story));
    let (loki_url, tempo_url) = (loki.server.url(), tempo.server.url());
    for (table, logs, traces) in [
        ("", &["loki"][..], &["tempo"][..]),
        ("[sources]\nlogs = 'datadog'", &["datadog"], &["tempo"]),
        ("[sources]\nlogs = 'none'\ntraces = 'datadog'", &[], &["datadog"]),
    ] {
        let variables = [("LOKI_URL", loki_url.as_str()), ("TEMPO_URL", &tempo_url)];
        let status =
            site.run_with(table, &["investigate", "--service", "checkout-service", "--json"], &variables).json();
        let providers = ["metrics", "logs", "traces"].map(|source| providers_of(&status, source));
        assert_eq!(providers, [&["datadog"], logs, traces], "{table}");
        let found = [&status["suspects"][0]["name"], &status["suspects"][0]["kind"], &status["confidence"]];
        assert_eq!(found, ["payment-service", "missing_index", "high"], "{table}: {:#}", status["evidence_gaps"]);
    }
}

#[test]
fn a_token_goes_as_a_bearer_and_with_a_user_name_as_a_password() {
    let story = Story::built_in("golden_path");
    for (variables, sent) in [
        (&[][..], None),
        (&[("LOKI_TOKEN", "open sesame")], Some("Bearer open sesame")),
        (&[("LOKI_USERNAME", "Aladdin"), ("LOKI_PASSWORD", "open sesame")], Some("Basic QWxhZGRpbjpvcGVuIHNlc2FtZQ==")),
        (&[("LOKI_USERNAME", "Aladdin"), ("LOKI_TOKEN", "open sesame")], Some("Basic QWxhZGRpbjpvcGVuIHNlc2FtZQ==")),
    ] {
        let loki = Loki::start(&story);
        finish(sentinel().env("LOKI_URL", loki.server.url()).envs(variables.iter().copied()).arg("doctor"));
        assert_eq!(loki.server.requests()[0].header("authorization"), sent);
    }
}

#[test]
fn a_source_that_is_meant_and_cannot_be_had_is_named() {
    for (file, variables, code, words) in [
        ("[sources]\nlogs = 'loki'", &[][..], 2, "[sources] takes logs from loki, which is not configured"),
        ("[tempo]", &[], 2, "[tempo] has no `url`, and TEMPO_URL is not set"),
        ("", &[("JAEGER_URL", "jaeger:16686")], 2, "JAEGER_URL cannot be used"),
        ("[loki]\nurl = 'http://127.0.0.1:9'", &[("LOKI_USERNAME", "me")], 1, "set LOKI_PASSWORD"),
        ("[[postgres]]\nurl_variable = 'MAIN_URL'", &[], 1, "set MAIN_URL"),
    ] {
        let file = ConfigFile::of(file);
        let ran = finish(sentinel().envs(variables.iter().copied()).args(["doctor", "--config", file.path()]));
        assert!(ran.code == code && (ran.stdout.clone() + &ran.stderr).contains(words), "{}{}", ran.stdout, ran.stderr);
    }
}
