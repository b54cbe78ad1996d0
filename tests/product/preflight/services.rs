//! `sentinel doctor --services`

use serde_json::Value;

use super::site::*;
use crate::support::*;

const ASPECTS: [&str; 8] = ["workload", "repository", "commit", "metrics", "logs", "traces", "approvers", "slack"];

fn with_status<'a>(service: &Value, status: &str) -> Vec<&'a str> {
    ASPECTS.into_iter().filter(|aspect| service[aspect]["status"] == status).collect()
}

#[test]
fn a_service_that_follows_the_conventions_is_found_everywhere() {
    let ran = Site::start().doctor("", &["--json", "--services", "Checkout Service"], &[]);
    let found = report(&ran, 0);
    let [service] = items(&found["services"]) else { panic!("{found}") };
    assert_eq!(with_status(service, "found"), ASPECTS, "{service}");
    let detail = |aspect: &str| text(&service[aspect]["detail"]);
    assert_eq!(detail("workload"), "Deployment shop/checkout-service in prod");
    assert_eq!((detail("repository"), detail("approvers")), ("shop/checkout-service", "PALICE1, PBOBBY2"));
    assert!(detail("commit").starts_with("v5.3.1 is 257d9bf83bc7"), "{service}");
}

#[test]
fn what_is_missing_comes_with_what_to_add_and_adding_it_helps() {
    let (site, web) = (Site::start(), ["--json", "--services", "web"]);
    let unknown = &report(&site.doctor("", &web, &[]), 1)["services"][0];
    assert_eq!(with_status(unknown, "missing"), ["workload", "repository", "metrics", "logs", "traces", "approvers"]);
    for aspect in with_status(unknown, "missing") {
        assert!(unknown[aspect].to_string().contains("[[services]]"), "{}", unknown[aspect]);
    }
    let entry = "[[services]]\nname = 'web'\npagerduty = 'PSERVI1'\ndatadog = 'checkout-service'\n\
                 deployment = 'checkout-service'\nrepository = 'shop/checkout-service'";
    assert_eq!(with_status(&report(&site.doctor(entry, &web, &[]), 0)["services"][0], "found"), ASPECTS);

    site.slack.edit_user("bob", "deleted", true);
    let left = &report(&site.doctor(entry, &web, &[]), 1)["services"][0];
    assert_eq!(with_status(left, "missing"), ["slack"]);
    assert!(text(&left["slack"]["detail"]).starts_with("no member is found for PBOBBY2; PALICE1 is U"), "{left}");
}

#[test]
fn the_environment_is_the_files_or_else_datadogs_variable() {
    let site = Site::start();
    let metrics = |file, code| {
        let ran = site.doctor(file, &["--json", "--services", "checkout-service"], &[("DD_ENV", "staging")]);
        report(&ran, code)["services"][0]["metrics"].to_string()
    };
    assert!(metrics("", 1).contains("env:staging"));
    assert!(metrics("environment = 'production'", 0).contains("found"));
}

#[test]
fn without_names_it_lists_the_catalogue_then_what_pages_then_what_is_deployed() {
    let site = Site::start();
    site.pagerduty.add_service("PSEARCH", "Search API", "PPRODUC");
    let entry = "[[services]]\nname = 'web'\nrepository = 'shop/checkout-service'";
    let all = report(&site.doctor(entry, &["--json", "--services"], &[]), 0);
    let names: Vec<_> = items(&all["services"]).iter().map(|it| text(&it["name"])).collect();
    assert_eq!(names[..3], ["web", "checkout-service", "search-api"]);
    assert_eq!(names.iter().filter(|name| ["payment-service", "checkout-service"].contains(name)).count(), 2);
    assert!(site.datadog.server.requests().iter().all(|request| !request.path.contains("spans")));
}

#[test]
fn a_long_list_is_cut_and_says_so() {
    let entries: String = (0..53).map(|number| format!("[[services]]\nname = 's{number}'\n")).collect();
    let ran = run(&["doctor", "--config", ConfigFile::of(&entries).path(), "--services", "--json"]);
    let cut = report(&ran, 1);
    assert_eq!(items(&cut["services"]).len(), 50);
    assert!(text(&cut["service_gaps"][0]).starts_with("3 more"));
}
