use std::{collections::BTreeSet, fs};

use serde_json::json;

use crate::support::*;

fn section<'a>(page: &'a str, id: &str) -> &'a str {
    let rest = page.split_once(&format!(" id=\"{id}\"")).unwrap_or_else(|| panic!("no {id}: {page}")).1;
    rest.split_once("</section>").map_or(rest, |(section, _)| section)
}

fn in_a_file(folder: &str) -> String {
    let file = tempfile::NamedTempFile::new().unwrap();
    run(&["investigate", folder, "--json", "--html", file.path().to_str().unwrap()]).json();
    fs::read_to_string(file).unwrap()
}

fn assert_every_citation_opens_one_card(page: &str) {
    let ids = all_of(page, r#" id="([^"]*)""#);
    let unique = BTreeSet::from_iter(&ids);
    assert_eq!(ids.len(), unique.len(), "an id is used twice");
    let cited = all_of(page, r#"popovertarget="([^"]*)""#);
    assert!(!cited.is_empty() && cited.iter().all(|id| unique.contains(id)));
}

#[test]
fn the_golden_page_marks_its_charts_sets_the_cause_apart_and_lists_every_call() {
    let server = Server::replaying("golden_path");
    let id = server.incident("triggered", "Q1");
    server.decide(&server.status_when(&id, "waiting_for_approval"), &server.token("PALICE1"), "PALICE1", "approve");
    let status = server.status_when(&id, "completed");
    let reply = server.get(&page_of(&id));
    let (page, policy) = (&reply.text, reply.header("content-security-policy").unwrap());
    assert!(
        policy.starts_with("default-src 'none';")
            && policy.contains("frame-ancestors 'none'")
            && !policy.contains("unsafe")
    );
    assert_every_citation_opens_one_card(page);
    assert!(section(page, "grounds").contains("/pull/847\""));

    let first_chart = section(page, "signals").split("</figure>").next().unwrap();
    assert!(first_chart.contains("<strong>checkout-service</strong> latency_p95"), "{first_chart}");
    let marks = all_of(first_chart, r#"text-anchor="[a-z]*">([a-z -]+ \d\d:\d\d)<"#);
    assert_eq!(marks, ["rollback 14:32", "onset 14:25", "payment-service deploy 14:23", "flag change 14:20"]);
    let part =
        |class| BTreeSet::from_iter(all_of(section(page, "map"), &format!("<g class=\"{class}\"><title>([^<]*)")));
    assert_eq!(
        [part("cause"), part("victim")],
        [["payment-service".into()].into(), ["checkout-service".into()].into()]
    );

    assert!(section(page, "ruled-out").contains("inventory-service") && section(page, "reports").contains("Victim"));
    let calls = page.split_once("class=\"waterfall\"").unwrap().1.split_once("</details>").unwrap().0;
    assert!(calls.matches("<li").count() as u64 >= status["audit"]["tool_calls"].as_u64().unwrap());
    assert!(calls.contains("infra.rollback_deployment") && calls.contains("See what was deployed lately"));
    for asset in all_of(page, r#"(?:src|href)="(/ui/assets/[^"]*)""#) {
        assert_eq!(server.send("GET", &asset, &[], "").status, 200);
    }
}

#[test]
fn a_file_holds_the_page_of_any_scenario_and_needs_nothing_else() {
    let page = |name| in_a_file(&format!("{}/scenarios/{name}", env!("CARGO_MANIFEST_DIR")));
    let [conflicting, degraded, golden] = ["conflicting_reports", "tool_degraded", "golden_path"].map(page);
    assert!(section(&conflicting, "conflicts").contains("wallet") && !conflicting.contains("<g class=\"cause\">"));
    assert!(section(&degraded, "gaps").contains("Traces") && degraded.contains("<li class=\"failed\">"));
    assert!(section(&golden, "next").contains("kubectl"));
    for page in [conflicting, degraded, golden] {
        assert_every_citation_opens_one_card(&page);
        assert!(["<script", "<form", "<link", " src=", "href=\"/", "url("].iter().all(|it| !page.contains(it)));
    }

    let folder = Copy::of("watch");
    let ran = run(&["investigate", folder.path(), "--html", folder.file("no/such.html").to_str().unwrap()]);
    assert!(
        ran.code == 1 && ran.stderr.contains("cannot write") && ran.stdout.contains("What broke"),
        "{}",
        ran.stderr
    );
}

#[test]
fn markup_in_a_title_a_log_line_or_a_commit_message_stays_text_on_every_page() {
    let scenario = scenario_with_markup();
    let server = Server::replaying(scenario.path());
    let data = json!({"id": MARKUP, "title": format!("TITLE{MARKUP}"), "html_url": "javascript:alert(3)"});
    let reply = server.deliver(&json!({"event": {"event_type": "incident.triggered", "data": data}}).to_string());
    let (id, token) = (text(&reply.body["investigation_id"]), server.token("PALICE1"));
    let waiting = server.status_when(id, "waiting_for_approval");
    let visitor = Visitor::with_token(&server, &token);
    let mut pages = vec![in_a_file(scenario.path()), visitor.page(&server, &page_of(id))];
    server.decide(&waiting, &token, "PALICE1", "approve");
    server.status_when(id, "completed");
    pages.push(visitor.page(&server, &format!("{}/post-mortem", page_of(id))));
    for (page, marker) in pages.iter().flat_map(|page| ["TITLE", "LOG", "COMMIT"].map(|marker| (page, marker))) {
        assert!(page.contains(&format!("{marker}&quot;'&gt;&lt;/title&gt;&lt;img")), "{marker}");
    }

    let echoing = ["/?q", "/?status", "/sign-in?next"].map(|it| encoded(&[(it, &format!("/?{MARKUP}"))]));
    pages.extend(echoing.iter().map(String::as_str).chain(["/"]).map(|path| visitor.get(&server, path).text));
    for page in pages {
        assert!(["<img", "<script>", "javascript:"].iter().all(|it| !page.contains(it)), "{page}");
    }
}

#[test]
fn having_no_source_is_not_told_as_having_seen_nothing_odd() {
    let server = Server::start(&[], &[]);
    let page = page_of(&server.incident("triggered", "Q1"));
    let page = Visitor::by_link(&server).page_with(&server, &page, "<title>No cause found");
    assert!(section(&page, "diagnosis").contains("No source gave any Evidence."), "{page}");
}
