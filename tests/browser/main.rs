//! The dashboard, in real Chromium.
#![cfg(test)]

#[path = "../support/mod.rs"]
#[allow(dead_code, reason = "it is shared with the product's tests, which use the rest")]
mod support;

use sentinel_services::Chromium;
use serde_json::json;
use support::*;

const NOTHING: [&str; 0] = [];

/// A reload would lose the mark.
fn mark(browser: &Chromium) {
    browser.evaluate("window.marked = true");
}

fn assert_not_reloaded(browser: &Chromium) {
    assert_eq!(browser.evaluate("window.marked"), true);
}

fn sign_in(browser: &Chromium, server: &Server, path: &str, token: &str) {
    browser.open(&format!("{}{path}", server.url()));
    browser.sees("#token:focus", "");
    browser.press(token.chars().chain([Chromium::ENTER]));
    browser.sees(".who", "Sign out");
}

#[test]
#[ignore = "needs Chromium"]
fn a_newcomer_takes_the_golden_scenario_from_its_start_to_its_post_mortem_and_runs_it_again() {
    let (server, browser) = (Server::demo(&[]), Chromium::start());
    browser.open(&server.sign_in_link().unwrap());
    browser.click("[aria-label='Start golden_path']");
    browser.sees("#upshot", "Running");
    mark(&browser);
    browser.sees("#upshot", "Waiting for approval");
    browser.sees("#diagnosis", "no index serves orders.user_id");
    assert_not_reloaded(&browser);

    browser.click("#grounds li:nth-child(2) .claim");
    assert!(browser.sees(":popover-open", "18,420,316 rows").contains("observe."));
    browser.press([Chromium::ESCAPE]);
    browser.sees(".approval", "+ registry.example.com/payment-service:v2.14.0");
    browser.click("#approve summary");
    browser.click("#approve button");
    browser.sees("#upshot", "Mitigated");
    browser.sees("#signals .mitigation", "rollback 14:32");
    let first = browser.evaluate("location.href");

    browser.click("#read");
    browser.sees("#draft", "The request was approved by PALICE1");
    browser.click("#items button");
    browser.sees("#items", "Accepted by");
    browser.click("[download]");
    assert!(browser.downloaded("post-mortem-Q1GP4TH2X9KD3M.md").starts_with("# Post-Mortem: checkout-service"));

    browser.open(text(&first));
    browser.click("#again");
    browser.sees("#upshot", "Waiting for approval");
    assert_ne!(browser.evaluate("location.href"), first);
    assert_eq!(browser.complaints(), NOTHING);
}

#[test]
#[ignore = "needs Chromium"]
fn a_page_says_that_the_server_is_gone_and_goes_on_when_it_is_back() {
    let (mut server, browser) = (Server::replaying("golden_path"), Chromium::start());
    let (id, token) = (server.incident("triggered", "Q1"), server.token("PALICE1"));
    sign_in(&browser, &server, &page_of(&id), &token);
    browser.sees("#upshot", "Waiting for approval");
    browser.click("#calls summary");
    browser.click("#grounds .claim");
    mark(&browser);

    server.kill();
    browser.sees("#offline", "cannot be reached");
    server.restart_at_the_same_address();
    server.decide(&server.status(&id), &token, "PALICE1", "approve");
    browser.sees("#upshot", "Mitigated");
    eventually("the notice to go", || (browser.evaluate("offline.textContent") == "").then_some(()));
    assert_not_reloaded(&browser);
    // What the reader had opened is still open.
    browser.sees("#calls[open]", "infra.rollback_deployment");
    browser.sees(":popover-open", "Evidence 1");

    server.run(&["token", "revoke", "--name", "palice1"]);
    browser.sees("h1", "Sign in");
}

#[test]
#[ignore = "needs Chromium"]
fn the_keyboard_alone_signs_in_opens_a_citation_and_approves() {
    let (server, browser) = (Server::replaying("golden_path"), Chromium::start());
    sign_in(&browser, &server, "/", &server.token("PALICE1"));
    browser.sees("main", "No Investigations yet");
    mark(&browser);
    server.incident("triggered", "Q1");
    browser.sees("#waiting", " left");
    assert_not_reloaded(&browser);

    let choose = |selector| {
        browser.sees(selector, "");
        browser.tab_to(selector);
        browser.press([Chromium::ENTER]);
    };
    choose("#waiting a");
    choose("#diagnosis .cite");
    browser.sees(":popover-open :focus", "Close");
    browser.press([Chromium::ESCAPE]);
    browser.sees("#diagnosis .cite:focus", "");
    choose("#approve summary");
    choose("#approve button");
    browser.sees("#upshot", "Mitigated");
    assert_eq!(browser.complaints(), NOTHING);
}

#[test]
#[ignore = "needs Chromium"]
fn markup_from_outside_stays_text_on_a_live_page_and_in_a_file() {
    let (scenario, browser) = (scenario_with_markup(), Chromium::start());
    let check = || {
        browser.sees("h1", &format!("TITLE{MARKUP}"));
        browser.click("#evidence summary");
        browser.sees("#evidence", &format!("COMMIT{MARKUP}"));
        browser.sees("#evidence", "LOG\"'></title><img src=x");
        assert_eq!(browser.evaluate("document.querySelectorAll('img, body script, [onerror]').length"), 0);
        // The style sheet is in force, so the policy lets it in.
        assert_eq!(browser.evaluate("getComputedStyle(document.querySelector('.card')).borderRadius"), "10px");
        assert_eq!(browser.complaints(), NOTHING);
    };
    let server = Server::demo(&[scenario.path()]);
    browser.open(&server.sign_in_link().unwrap());
    browser.click(".offers .primary");
    browser.sees("#upshot", "Waiting for approval");
    check();

    let file = scenario.file("page.html");
    assert_eq!(run(&["investigate", scenario.path(), "--html", file.to_str().unwrap()]).code, 0);
    browser.open(&format!("file://{}", file.display()));
    check();
    browser.click("#grounds .claim");
    browser.sees(":popover-open", "Evidence 1");
}

#[test]
#[ignore = "needs Chromium"]
fn no_page_is_wider_than_a_phone() {
    let (server, browser) = (Server::replaying("slow_burn"), Chromium::start());
    let (id, token) = (server.incident("triggered", &"Q".repeat(200)), server.token("PALICE1"));
    browser.set_width(360);
    sign_in(&browser, &server, "/", &token);
    let check = |path: &str| {
        browser.open(&format!("{}{path}", server.url()));
        browser.evaluate("document.querySelectorAll('details').forEach(it => it.open = true)");
        assert_eq!(browser.evaluate("document.documentElement.scrollWidth <= innerWidth"), json!(true), "{path}");
    };
    let waiting = server.status_when(&id, "waiting_for_approval");
    ["/", "/sign-in", "/ui/supervision", &page_of(&id)].into_iter().for_each(check);
    let approver = text(&waiting["authorized_approvers"][0]);
    server.decide(&waiting, &server.token(approver), approver, "approve");
    server.status_when(&id, "completed");
    [page_of(&id), page_of(&id) + "/post-mortem"].iter().for_each(|path| check(path));
}
