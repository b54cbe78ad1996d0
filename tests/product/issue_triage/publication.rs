//! From a given recommendation to GitHub and the channel.

use super::*;

/// Two issues, of which one is closed, and a comment elsewhere.
pub fn whole_report(elsewhere: &Issue) -> Value {
    let second = json!({"title": "Hide coupons", "body": "By design.", "category": "ENHANCEMENT", "state": "wontfix"});
    commenting(
        recommendation("ready-for-agent", json!([{"title": "Cart is lost", "body": BRIEF}, second])),
        &elsewhere.url(),
    )
}

#[test]
fn a_report_is_created_cross_linked_closed_and_then_commented() {
    let desk = Desk::new();
    let old = desk.add("Sign-in drops state", &[]);
    let printed = desk.triage(None, Some(&whole_report(&old)), &[]).json();
    let order = ["POST ", "POST ", "PATCH /10002", "PATCH /10003", "PATCH /10003", "POST /10001/comments"];
    assert_eq!(desk.writes(), order);

    let [_, cart, coupons] = &desk.issues()[..] else { panic!() };
    assert_eq!((&cart.labels, &cart.closed), (&["Bug", "needs-triage"].map(String::from).into(), &None));
    assert_eq!(
        (coupons.labels.join(" "), coupons.closed.as_deref()),
        ("enhancement wontfix".into(), Some("not_planned"))
    );
    assert!(cart.body.contains(&coupons.url()) && coupons.body.contains(&cart.url()));
    let first = &printed["issues"][0];
    assert_eq!([&first["url"], &first["category"], &first["state"]], [&cart.url(), "Bug", "needs-triage"]);
    assert!(text(&first["body"]).starts_with(BRIEF) && cart.body.ends_with(text(&first["body"])));
    assert_eq!([&printed["category"], &printed["state"]], ["bug", "ready-for-agent"]);
    assert!(desk.told().contains("Cart is lost (Bug, needs-triage; recommended ready-for-agent)"), "{}", desk.told());

    assert_eq!(desk.triage(None, Some(&whole_report(&old)), &[]).json(), printed);
    assert_eq!((desk.writes().len(), desk.slack.messages().len()), (order.len(), 1));
    assert!(!desk.folder.path().join("sentinel.db").exists());
}

#[test]
fn readiness_is_held_unless_it_is_allowed() {
    for (is_existing, flags, state) in [
        (false, &[][..], "needs-triage"),
        (true, &[], "ready-for-human"),
        (false, &["--allow-ready"], "ready-for-agent"),
        (true, &["--allow-ready"], "ready-for-agent"),
    ] {
        let desk = Desk::new();
        let issue = is_existing.then(|| desk.add("Cart?", &["needs-triage"]));
        let printed = desk.triage(issue.as_ref(), Some(&one("ready-for-agent")), flags).json();
        assert_eq!(
            (desk.issues()[0].labels.join(" "), text(&printed["issues"][0]["state"])),
            (format!("Bug {state}"), state)
        );
    }
}

#[test]
fn an_existing_issue_keeps_its_title_body_and_categories() {
    let desk = Desk::new();
    let (old, issue) = (desk.add("Old", &[]), desk.add("Cart?", &["area/api", "in-progress", "Needs-Info"]));
    let printed = desk.triage(Some(&issue), Some(&commenting(one("wontfix"), &old.url())), &[]).json();
    let order = ["POST /10002/comments", "POST /10002/labels", "DELETE /10002/labels/Needs-Info", "PATCH /10002"];
    assert_eq!(desk.writes(), [&order[..], &["POST /10001/comments"]].concat());
    let (labels, closed) =
        (["area/api", "in-progress", "wontfix"].map(String::from).into(), Some("not_planned".into()));
    assert_eq!(desk.issues()[1], Issue { labels, closed, ..issue.clone() });
    assert!(desk.github.comments()[0].body.ends_with(BRIEF));
    assert_eq!([&printed["issues"][0]["url"], &printed["issues"][0]["category"]], [&issue.url(), "area/api"]);
}

#[test]
fn recommend_only_prints_what_was_recommended_and_writes_nothing() {
    let desk = Desk::new();
    let issue = desk.add("Cart?", &["needs-triage"]);
    assert_eq!(desk.triage(None, Some(&whole_report(&issue)), &["--recommend-only"]).json(), whole_report(&issue));
    let mut expected = one("ready-for-agent");
    expected["issues"][0]["url"] = issue.url().into();
    assert_eq!(desk.triage(Some(&issue), Some(&one("ready-for-agent")), &["--recommend-only"]).json(), expected);
    assert_eq!((desk.writes().len(), desk.slack.server.requests().len()), (0, 0));
}

#[test]
fn a_closed_or_foreign_target_is_refused_before_any_write_with_or_without_recommend_only() {
    let desk = Desk::new();
    let (open, closed) = (desk.add("Open", &[]), desk.add("Closed", &[]));
    desk.github.tracker().issues[1].closed = Some("completed".into());
    let numbered = |number: &str| open.url().replace("10001", number);
    for flags in [&[][..], &["--recommend-only"]] {
        let refused = |issue, recommendation: Value, words: &str| {
            let ran = desk.triage(issue, Some(&recommendation), flags);
            assert!(ran.code == 1 && ran.stderr.contains(words) && ran.stdout.is_empty(), "{words}: {}", ran.stderr);
        };
        for (url, words) in [
            (closed.url(), "is closed"),
            (open.url().replace(&desk.repository, "rival/shop"), "is not in"),
            (open.url().replace("github.com", "git.example.com"), "is not in"),
            (numbered("99999"), "has no issue #99999"),
            (numbered("847"), "has no issue #847"),
        ] {
            refused(None, commenting(one("needs-triage"), &url), words);
        }
        refused(Some(&open), commenting(one("wontfix"), &closed.url()), "is closed");
        refused(Some(&closed), one("wontfix"), "is closed");
    }
    assert_eq!((desk.writes().len(), desk.slack.messages().len()), (0, 0));
}

/// What GitHub holds, and the links to it in the order of publication.
fn landed(desk: &Desk, before: usize) -> (Value, Vec<String>) {
    let comments = desk.github.comments();
    let links = desk.issues().into_iter().skip(before).map(|it| it.url());
    let links = links.chain(comments.iter().enumerate().map(|(index, it)| it.link(index))).collect();
    (json!(format!("{:?} {comments:?}", desk.issues())), links)
}

#[test]
fn a_failure_at_each_write_reports_what_landed_and_another_run_finishes_without_duplicates() {
    for is_existing in [false, true] {
        let start = || {
            let desk = Desk::new();
            let (old, issue) = (desk.add("Old", &[]), desk.add("Cart?", &["needs-triage"]));
            let given = if is_existing { commenting(one("wontfix"), &old.url()) } else { whole_report(&old) };
            (desk, Some(issue).filter(|_| is_existing), given)
        };
        let (desk, issue, given) = start();
        let whole = desk.triage(issue.as_ref(), Some(&given), &[]).json();
        let (writes, (in_the_end, _)) = (desk.writes().len(), landed(&desk, 2));
        assert_eq!(writes, if is_existing { 5 } else { 6 });

        // Writes to GitHub are paced, so the cases wait side by side.
        at_once(writes * 2, |case| {
            let (place, lands) = (case / 2, case % 2 == 1);
            let (desk, issue, given) = start();
            desk.spoil_write(place, lands, unavailable());
            let ran = desk.triage(issue.as_ref(), Some(&given), &[]);
            let (printed, (_, links)) = (serde_json::from_str::<Value>(&ran.stdout).unwrap(), landed(&desk, 2));
            assert_eq!(printed.get("published").unwrap_or(&json!([])), &json!(links), "{place} {lands}");
            // A creation whose reply was lost is found again at once.
            assert_eq!(
                ran.code,
                i32::from(
                    !(lands && desk.writes()[place].starts_with("POST") && !desk.writes()[place].ends_with("labels"))
                )
            );
            if ran.code != 0 {
                assert_eq!(Vec::from_iter(ran.stderr.lines().filter_map(|it| it.strip_prefix("  "))), links);
                let filed = items(&printed["issues"]).iter().filter(|it| it["url"].is_string()).count();
                assert!(is_existing || filed == desk.issues().len() - 2, "{printed}");
            }
            assert_eq!(desk.triage(issue.as_ref(), Some(&given), &[]).json(), whole, "{place} {lands}");
            assert_eq!(landed(&desk, 2).0, in_the_end, "{place} {lands}");
        });
    }
}

#[test]
fn labels_that_github_drops_are_a_failure_and_are_added_once_they_can_be() {
    let desk = Desk::new();
    desk.github.tracker().may_label = false;
    let ran = desk.triage(None, Some(&one("ready-for-human")), &[]);
    assert!(
        ran.code == 1 && ran.stderr.contains("need write access") && ran.stderr.contains("issues/10001"),
        "{}",
        ran.stderr
    );
    desk.github.tracker().may_label = true;
    desk.triage(None, Some(&one("ready-for-human")), &[]).json();
    assert_eq!(Vec::from_iter(desk.issues().iter().map(|it| it.labels.join(" "))), ["Bug ready-for-human"]);
}

#[test]
fn another_run_leaves_open_what_a_person_has_reopened_and_files_new_words_that_no_open_issue_has() {
    let desk = Desk::new();
    let mut given = one("wontfix");
    desk.triage(None, Some(&given), &[]).json();
    let filed = desk.issues().remove(0);
    let reopened = Issue { closed: None, labels: vec!["Bug".into(), "ready-for-human".into()], ..filed.clone() };
    desk.github.tracker().issues[0] = reopened.clone();
    desk.triage(None, Some(&given), &[]).json();
    assert_eq!(desk.issues(), [reopened]);

    desk.github.tracker().issues[0] = filed;
    given["issues"][0]["body"] = "It is back.".into();
    assert!(text(&desk.triage(None, Some(&given), &[]).json()["published"][0]).ends_with("/10002"));
}

#[test]
fn a_notification_mentions_nobody_and_holds_no_secret() {
    let desk = Desk::new();
    let mut given = one("needs-triage");
    given["issues"][0]["title"] = "<!channel> @ann password=hunter2 \u{1b}[2J".into();
    let ran = desk.run(&["--report", &desk.file("r", REPORT), "--recommendation", &desk.file("g", given.to_string())]);
    let sent = desk.slack.server.requests().into_iter().chain(desk.github.server.requests()).map(|it| it.body);
    let sent = sent.collect::<String>();
    assert!(ran.code == 0 && desk.told().contains("password=[redacted]") && ran.stdout.contains("issues/10001"));
    assert!(!sent.contains("hunter2") && !ran.stdout.contains('\u{1b}') && !desk.issues()[0].title.contains("@ann"));
    assert!(!desk.slack.server.requests().iter().any(|it| it.json()["text"].to_string().contains("<!channel>")));
}

#[test]
fn a_private_finding_reaches_only_standard_output_even_when_github_quotes_it() {
    let desk = Desk::new();
    let issue = desk.add("Odd sign-in", &[]);
    let mut given = one("ready-for-human");
    given["issues"][0]["body"] = "## Private Finding\nAn empty cookie signs in as admin.".into();
    given["investigation"] = "Tried an empty cookie.".into();
    desk.spoil_write(1, false, Response::json(422, &json!({"message": "No empty cookie here"})));
    assert_eq!(desk.triage(Some(&issue), Some(&given), &[]).code, 1);
    for subject in [Some(&issue), None] {
        assert!(text(&desk.triage(subject, Some(&given), &[]).json()["issues"][0]["body"]).contains("as admin"));
    }
    assert_eq!(desk.told().matches("private finding, which is withheld").count(), 3, "{}", desk.told());
    assert!(
        desk.github.comments()[0].body.ends_with("withheld here.") && desk.issues()[1].title == "A private finding"
    );
    for request in desk.slack.server.requests().into_iter().chain(desk.github.server.requests()) {
        assert!(!request.body.contains("cookie") && !request.body.contains("Cart is lost"), "{}", request.body);
    }
}

#[test]
fn files_as_people_save_them_are_the_same_report_and_unusable_ones_say_why() {
    let desk = Desk::new();
    let (report, given) = ("Line one.\nLine two.\n", format!("{:#}", one("needs-triage")));
    let windows = |text: &str| format!("\u{feff}{}", text.replace('\n', "\r\n"));
    let wide = |text: &str| Vec::from_iter(windows(text).encode_utf16().flat_map(u16::to_le_bytes));
    let run = |report: &[u8], given: &[u8]| {
        desk.run(&["--json", "--report", &desk.file("r", report), "--recommendation", &desk.file("g", given)])
    };
    let clean = run(report.as_bytes(), given.as_bytes()).json();
    assert_eq!(run(windows(report).as_bytes(), windows(&given).as_bytes()).json(), clean);
    assert_eq!(run(&wide(report), &wide(&given)).json(), clean);
    assert_eq!(desk.writes().len(), 1);

    let wrong = given.replace("bug", "docs").replace("needs-triage", "needs-info");
    for (ran, words) in [
        (run(b" \n", given.as_bytes()), "it is empty"),
        (run(b"\x89PNG\0", given.as_bytes()), "it is not text"),
        (run(&[b'x'; 300_000], given.as_bytes()), "larger than"),
        (run(b"x", wrong.as_bytes()), r#""area/api"; issue 1 is needs-info"#),
        (desk.run(&["--issue", "1"]), "no model is configured"),
        (desk.run(&["--issue", "0"]), "not an issue's number"),
        (desk.run(&["--issue", "1", "--report", "r"]), "cannot be used with"),
        (desk.run(&["--report", "missing"]), "missing: No such file"),
    ] {
        assert!(ran.code == 2 && ran.stderr.contains(words), "{words}: {}", ran.stderr);
    }
}
