//! `sentinel doctor --services`

use sentinel_stand_ins::Response;
use serde_json::{Value, json};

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
fn a_repository_may_be_pasted_as_its_address() {
    let site = Site::start();
    for address in ["https://github.com/shop/checkout-service", "git@github.com:shop/checkout-service.git"] {
        let entry = format!("[[services]]\nname = 'checkout-service'\nrepository = '{address}'");
        let found = report(&site.doctor(&entry, &["--json", "--services", "checkout-service"], &[]), 0);
        assert_eq!(found["services"][0]["repository"]["detail"], "shop/checkout-service");
    }
}

#[test]
fn a_filter_that_matches_nothing_is_warned_of_and_what_it_leaves_out_is_marked() {
    let site = Site::start();
    site.pagerduty.add_service("PSEARCH", "Search API", "PPRODUC");
    let typo =
        "[incidents]\nservices = ['chekout-service', 'psearch', 'Search API', 'search-api']\nexcept_services = ['x']";
    let ran = site.doctor(typo, &["--json"], &[]);
    let warned = report(&ran, 0);
    let [wanted, unwanted] = items(&warned["filter_warnings"]) else { panic!("{warned}") };
    assert!(
        text(wanted).starts_with("\"chekout-service\" in `services` of [incidents] matches no service"),
        "{wanted}"
    );
    assert!(text(unwanted).starts_with("\"x\" in `except_services`") && ran.stderr.contains(text(wanted)));

    let all = report(&site.doctor(typo, &["--json", "--services"], &[]), 0);
    let left_out = |name| &named(&all["services"], name)["left_out"];
    assert!(text(&left_out("checkout-service")[0]).ends_with("checkout-service is not in `services` of [incidents]"));
    assert_eq!(left_out("search-api"), &json!([]));
    assert!(
        site.doctor(typo, &["--services", "PSERVI1"], &[])
            .stdout
            .starts_with("checkout-service\n  pages       left out")
    );
    let right = report(&site.doctor("[incidents]\nservices = ['Checkout-Service']", &["--json"], &[]), 0);
    assert_eq!(right["filter_warnings"], json!([]));
}

#[test]
fn logs_come_from_the_cluster_only_when_there_is_no_datadog() {
    let site = Site::start();
    site.cluster.intercept(|request, usual| {
        if request.path.ends_with("/log") {
            Response::text(200, "text/plain", "one\ntwo\nthree\n")
        } else {
            usual(request)
        }
    });
    let (arguments, kubeconfig) = (["--json", "--services", "checkout-service"], kubeconfig(&site.cluster));
    report(&site.doctor("", &arguments, &[]), 0);
    assert!(site.cluster.requests().iter().all(|request| !request.path.ends_with("/log")));

    let alone = report(&finish(sentinel().env("KUBECONFIG", kubeconfig.path()).arg("doctor").args(arguments)), 0);
    // It has two pods.
    assert_eq!(alone["services"][0]["logs"]["detail"], "6 lines in the last 15 minutes");
}

#[test]
fn a_long_list_is_cut_and_says_so() {
    let entries: String = (0..53).map(|number| format!("[[services]]\nname = 's{number}'\n")).collect();
    let ran = run(&["doctor", "--config", ConfigFile::of(&entries).path(), "--services", "--json"]);
    let cut = report(&ran, 1);
    assert_eq!(items(&cut["services"]).len(), 50);
    assert!(text(&cut["service_gaps"][0]).starts_with("3 more"));
}
