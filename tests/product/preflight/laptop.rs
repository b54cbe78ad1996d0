//! `sentinel investigate` on live sources.

use std::fs;

use chrono::{DateTime, TimeDelta, Utc};
use sentinel_stand_ins::StandIn;
use serde_json::{Value, json};
use tempfile::TempDir;

use super::site::*;
use crate::support::*;

/// A person's home, whose `~/.kube/config` leads to a cluster with these objects.
pub struct Home {
    pub folder: TempDir,
    pub cluster: StandIn,
}

impl Home {
    pub fn with(objects: Vec<Value>) -> Self {
        let cluster = StandIn::start(move |request| {
            let asked = request.path.split_once("/namespaces/").and_then(|(_, rest)| rest.split('/').next());
            let is_there = |it: &&Value| asked.is_none_or(|asked| it["metadata"]["namespace"] == asked);
            list(&json!({"items": objects.iter().filter(is_there).collect::<Vec<_>>()}), request)
        });
        let folder = TempDir::new().unwrap();
        fs::create_dir(folder.path().join(".kube")).unwrap();
        fs::copy(kubeconfig(&cluster).path(), folder.path().join(".kube/config")).unwrap();
        Self { folder, cluster }
    }

    pub fn run(&self, arguments: &[&str], variables: &[(&str, &str)]) -> Ran {
        let mut command = sentinel();
        finish(
            command
                .env("HOME", self.folder.path())
                .current_dir(&self.folder)
                .envs(variables.iter().copied())
                .args(arguments),
        )
    }
}

/// A Deployment whose pod cannot be created, with its namespace.
pub fn broken(name: &str, namespace: &str, labels: Value) -> Vec<Value> {
    let metadata = json!({"name": name, "namespace": namespace, "labels": labels});
    let waiting = json!({"name": name, "ready": false, "state": {"waiting": {"reason": "CreateContainerConfigError"}}});
    vec![
        json!({"kind": "Namespace", "metadata": {"name": namespace}}),
        json!({"kind": "Deployment", "metadata": metadata}),
        json!({"kind": "Pod", "metadata": metadata, "status": {"phase": "Pending", "containerStatuses": [waiting]}}),
    ]
}

#[test]
fn nothing_is_posted_or_written_whatever_tokens_there_are() {
    let site = Site::start();
    for changes in [&[][..], &[("SLACK_BOT_TOKEN", ""), ("PAGERDUTY_API_KEY", "")]] {
        let status = site.run_with("", &["investigate", "--service", "checkout-service", "--json"], changes).json();
        assert_eq!((&status["mode"], &status["undelivered_messages"]), (&json!("read_only"), &json!([])));
        assert!(items(&status["evidence_gaps"]).iter().all(|gap| !["chat", "paging"].contains(&text(&gap["source"]))));
    }
    assert!(site.slack.server.requests().is_empty() && site.pagerduty.server.requests().is_empty());
    assert!(!site.datadog.server.requests().is_empty());
    assert!(site.cluster.requests().iter().chain(&site.github.server.requests()).all(|it| it.method == "GET"));
}

#[test]
fn the_window_follows_at_and_since_in_the_machines_zone() {
    let home = Home::with(broken("web", "shop", json!({})));
    let day = (Utc::now() - TimeDelta::days(3)).date_naive();
    let at = format!("{day} 14:05");
    let status =
        home.run(&["investigate", "-n", "shop", "--at", &at, "--since", "13:35", "--json"], &[("TZ", "EET-2")]).json();
    let time = |value: &Value| text(value).parse::<DateTime<Utc>>().unwrap().to_string();
    let window = &status["triage"]["window"];
    assert_eq!([&window["start"], &window["end"]].map(time), ["11:35", "12:20"].map(|it| format!("{day} {it}:00 UTC")));
    assert_eq!(status["suspects"], json!([]), "the pod is broken now, and nothing shows that it was then");
}

#[test]
fn a_namespace_is_the_only_one_that_is_read() {
    let home = Home::with([broken("web", "shop", json!({})), broken("api", "other", json!({}))].concat());
    let status = home.run(&["investigate", "-n", "shop", "--json"], &[]).json();
    assert_eq!(items(&status["suspects"]).iter().map(|it| text(&it["name"])).collect::<Vec<_>>(), ["web"]);
    let pods: Vec<_> = home.cluster.requests().into_iter().filter(|it| it.path.ends_with("/pods")).collect();
    assert!(!pods.is_empty() && pods.iter().all(|it| it.path.contains("/namespaces/shop/")));
}

#[test]
fn a_staging_workload_is_investigated_unless_another_environment_was_asked_for() {
    let home = Home::with(broken("web", "shop", json!({"env": "staging"})));
    for what in [["-s", "web"], ["-n", "shop"]] {
        assert_eq!(home.run(&["investigate", what[0], what[1], "--json"], &[]).json()["suspects"][0]["name"], "web");
    }
    let ran = home.run(&["investigate", "-s", "web"], &[("DD_ENV", "production")]);
    assert!(ran.code == 2 && ran.stderr.contains("labelled as environment staging"), "{}", ran.stderr);
}

#[test]
fn what_cannot_be_investigated_is_refused_with_the_way_out() {
    let home = Home::with([broken("basket", "shop", json!({})), broken("basket", "trial", json!({}))].concat());
    let only_shop = ConfigFile::of("[[clusters]]\nname = 'eu'\nnamespaces = ['shop']");
    for (arguments, words) in [
        (&["-s", "baskte"][..], "no service `baskte` was found in cluster prod; did you mean `basket`?"),
        (&["-n", "shpo"], "cluster prod has no namespace `shpo`; did you mean `shop`?"),
        (&["-s", "basket"], "runs in namespaces shop and trial; choose with --namespace"),
        (&["-n", "a/b"], "only letters, digits and hyphens"),
        (&["-n", "shop", "--at", "2199-01-01T00:00:00Z"], "in the future"),
        (&["-n", "trial", "--config", only_shop.path()], "`namespaces` leave out trial"),
        (&["-n", "shop", "--context", "us", "--config", only_shop.path()], "no cluster \"us\"; it has eu"),
        (&[".", "--since", "1h"], "cannot be used with"),
        (&["--since", "1h"], "--service"),
    ] {
        let ran = home.run(&[&["investigate"], arguments].concat(), &[]);
        assert!(ran.code == 2 && ran.stdout.is_empty() && ran.stderr.contains(words), "{words}: {}", ran.stderr);
    }
    fs::remove_file(home.folder.path().join(".kube/config")).unwrap();
    let ran = home.run(&["investigate", "-s", "web"], &[]);
    assert!(ran.code == 2 && ran.stderr.contains("nothing to read; put a kubeconfig"), "{}", ran.stderr);
}

#[test]
fn only_a_laptop_command_takes_the_usual_kubeconfig_and_none_takes_the_usual_configuration() {
    let home = Home::with(broken("web", "shop", json!({})));
    fs::write(home.folder.path().join("sentinel.toml"), "not TOML").unwrap();
    assert_eq!(home.run(&["doctor"], &[]).code, 1);
    assert!(home.cluster.requests().is_empty());
    let ran = home.run(&["investigate", "-s", "web"], &[]);
    assert!(ran.code == 0 && ran.stderr.contains("unless you add --config sentinel.toml"), "{}", ran.stderr);
}
