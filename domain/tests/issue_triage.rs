//! The rules of issue triage, through the module's one interface.
#![cfg(test)]

mod generated;

use generated::{SECRET, damage, odd_text, seeded, spelling};
use proptest::{prelude::*, sample::select};
use sentinel_domain::{
    Name,
    issue_triage::{Context, Filing, IssueUrl, MaskedJson, Recommendation, State, State::*},
};
use serde_json::{Value, json};

const TARGET: &str = "https://github.com/acme/shop/issues/7";
const OTHER: &str = "https://github.com/acme/shop/issues/3";
const BRIEF: &str = "Seen.\n\n## Agent Brief\nDo this.";

#[derive(Debug, Clone, Copy, PartialEq)]
enum About {
    Report,
    Existing,
}
use About::*;

fn context(about: About, allow_ready: bool) -> Context {
    Context {
        labels: ["Bug", "Enhancement", "Études", "In-Progress", "Needs-Info", "wontfix"].map(Name::new).into(),
        workflow_labels: vec!["in-progress".into()],
        target: IssueUrl::parse(TARGET).filter(|_| about == Existing),
        allow_ready,
    }
}

fn with(mut base: Value, fields: Value) -> Value {
    base.as_object_mut().unwrap().extend(fields.as_object().unwrap().clone());
    base
}

fn entry(fields: Value) -> Value {
    with(json!({"title": "Cart is lost", "body": BRIEF}), fields)
}

fn written(state: State, entries: impl IntoIterator<Item = Value>) -> Value {
    json!({"category": "bug", "state": state, "issues": Vec::from_iter(entries), "investigation": "Read cart.rs."})
}

fn read(written: &Value, about: About, allow_ready: bool) -> Result<Recommendation, Vec<String>> {
    let outcome = Recommendation::interpret(&written.to_string(), &context(about, allow_ready));
    outcome.map_err(|mistakes| mistakes.each().iter().map(ToString::to_string).collect())
}

#[track_caller]
fn assert_mistakes(written: &Value, about: About, expected: &[&str]) {
    let found = read(written, about, true).expect_err(&written.to_string());
    let fits = found.len() == expected.len() && found.iter().zip(expected).all(|(it, words)| it.contains(words));
    assert!(fits, "{written}\n{found:#?}");
}

#[test]
fn fallback_confirmation_questionnaire_target_and_permission_combine() {
    let (blocked, asks, blank) = (
        json!({"confirmation_blocked": true}),
        json!({"questionnaire": "Which browser?"}),
        json!({"questionnaire": " \n"}),
    );
    let own = |state: State, fields: &Value| with(json!({"state": state}), fields.clone());
    let none = json!({});
    // The overall state, the entry's fields, the target and the permission; then recommended, adjusted and applied.
    for (overall, fields, about, allow_ready, expected) in [
        (ReadyForAgent, none.clone(), Report, false, Ok([ReadyForAgent, ReadyForAgent, NeedsTriage])),
        (ReadyForAgent, none.clone(), Existing, false, Ok([ReadyForAgent, ReadyForAgent, ReadyForHuman])),
        (ReadyForAgent, blank.clone(), Report, true, Ok([ReadyForAgent; 3])),
        (Wontfix, own(ReadyForAgent, &blank), Existing, true, Ok([ReadyForAgent; 3])),
        (Wontfix, own(ReadyForAgent, &none), Report, false, Ok([ReadyForAgent, ReadyForAgent, NeedsTriage])),
        (ReadyForAgent, blocked.clone(), Report, true, Ok([ReadyForAgent, ReadyForHuman, ReadyForHuman])),
        (ReadyForAgent, blocked.clone(), Report, false, Ok([ReadyForAgent, ReadyForHuman, ReadyForHuman])),
        (ReadyForAgent, json!({"confirmation_blocked": false}), Report, true, Ok([ReadyForAgent; 3])),
        (NeedsTriage, blocked.clone(), Existing, false, Ok([NeedsTriage, ReadyForHuman, ReadyForHuman])),
        (Wontfix, blocked.clone(), Existing, true, Ok([Wontfix, ReadyForHuman, ReadyForHuman])),
        (NeedsInfo, with(blocked.clone(), blank.clone()), Report, true, Ok([NeedsInfo, ReadyForHuman, ReadyForHuman])),
        (NeedsInfo, asks.clone(), Existing, false, Ok([NeedsInfo; 3])),
        (NeedsTriage, own(NeedsInfo, &asks), Report, false, Ok([NeedsInfo; 3])),
        (NeedsInfo, own(NeedsTriage, &blank), Report, true, Ok([NeedsTriage; 3])),
        (NeedsInfo, none.clone(), Report, true, Err("needs a questionnaire")),
        (NeedsInfo, blank.clone(), Existing, true, Err("needs a questionnaire")),
        (NeedsInfo, with(blocked.clone(), asks.clone()), Report, true, Err("ready-for-human, since its confirmation")),
        (NeedsInfo, own(Wontfix, &asks), Report, true, Err("only for needs-info, but it is wontfix")),
        (NeedsTriage, none.clone(), Existing, true, Err("cannot stay needs-triage")),
        (Wontfix, own(NeedsTriage, &none), Existing, false, Err("cannot stay needs-triage")),
    ] {
        let written = written(overall, [entry(fields)]);
        let found = read(&written, about, allow_ready).map(|it| {
            let only = &it.issues()[0];
            [only.recommended_state(), only.adjusted_state(), only.applied_state()]
        });
        match (found, expected) {
            (Ok(found), Ok(expected)) => assert_eq!(found, expected, "{written} {about:?} {allow_ready}"),
            (Err(found), Err(words)) => assert!(found.len() == 1 && found[0].contains(words), "{written}: {found:?}"),
            (found, _) => panic!("{written} {about:?} {allow_ready}: {found:?}"),
        }
    }
}

#[test]
fn only_an_existing_issue_needs_a_brief_and_it_does_even_when_readiness_is_held() {
    for (body, fields, about, is_taken) in [
        ("No brief.", json!({}), Report, true),
        ("No brief.", json!({}), Existing, false),
        ("See the ## Agent Brief below.", json!({}), Existing, false),
        ("A.\r\n  ## Agent Brief \r\nB.", json!({}), Existing, true),
        ("No brief.", json!({"confirmation_blocked": true}), Existing, true),
    ] {
        let written = written(ReadyForAgent, [entry(with(fields, json!({"body": body})))]);
        for allow_ready in [false, true] {
            assert_eq!(read(&written, about, allow_ready).is_ok(), is_taken, "{written} {about:?}");
        }
    }
}

#[test]
fn a_category_matches_in_any_case_and_is_filed_in_the_repositorys_spelling() {
    let entries = [json!({}), json!({"category": "ENHANCEMENT "}), json!({"category": "études"})].map(entry);
    let recommendation = read(&written(NeedsTriage, entries), Report, false).unwrap();
    let filed: Vec<_> = recommendation.issues().iter().map(|it| it.category().as_str()).collect();
    assert_eq!(filed, ["Bug", "Enhancement", "Études"]);

    for label in ["in-progress", "needs-info", "wontfix", "docs", ""] {
        let wrong = written(NeedsTriage, [entry(json!({"category": label}))]);
        assert_mistakes(&wrong, Report, &[&format!(r#"no category {label:?}: it has "Bug", "Enhancement", "Études""#)]);
    }
}

#[test]
fn an_overall_category_that_no_issue_falls_back_on_need_only_be_there() {
    let comments = json!({"category": "duplicate", "comments": [{"url": OTHER, "body": "Again."}]});
    let only_comments = with(written(Wontfix, []), comments);
    assert_eq!(read(&only_comments, Report, false).unwrap().comments()[0].target().number(), 3);
    assert_mistakes(&with(only_comments, json!({"category": " "})), Report, &["its category is blank"]);
    let overridden = with(written(Wontfix, [entry(json!({"category": "bug"}))]), json!({"category": "mixed"}));
    assert!(read(&overridden, Existing, false).is_ok());
}

#[test]
fn a_category_error_is_joined_with_every_other_kind() {
    let (one, no_category) = (|| entry(json!({})), "no category \"docs\"");
    let comment = |url: &str, body: &str| json!({"comments": [{"url": url, "body": body}]});
    for (fields, about, other) in [
        (json!({"issues": [entry(json!({"title": " "}))]}), Report, "issue 1 has a blank title"),
        (json!({"issues": [one(), entry(json!({"body": "\n"}))]}), Report, "issue 2 has a blank body"),
        (json!({"issues": [entry(json!({"title": "x".repeat(257)}))]}), Report, "title over 256"),
        (json!({"issues": [entry(json!({"body": "x ".repeat(30_000)}))]}), Report, "is over 58000"),
        (json!({"issues": vec![one(); 21]}), Report, "at most 20 issues"),
        (json!({"issues": [one(), one()]}), Existing, "exactly one entry, not 2"),
        (json!({"state": "needs-info"}), Report, "needs a questionnaire"),
        (json!({"state": "needs-triage"}), Existing, "cannot stay"),
        (json!({"state": "done"}), Report, "unknown variant `done`"),
        (json!({"priority": 1}), Report, "unknown field `priority`"),
        (json!({"issues": [entry(json!({"labels": []}))]}), Report, "unknown field `labels`"),
        (json!({"issues": [entry(json!({"url": OTHER}))]}), Existing, "unknown field `url`"),
        (json!({"issues": [entry(json!({"url": "nowhere"}))]}), Report, "unknown field `url`"),
        (json!({"comments": [{"url": OTHER, "body": "x", "close": true}]}), Report, "unknown field `close`"),
        (comment("#3", "x"), Report, "comment 1 has a url that is not"),
        (comment("https://github.com/acme/shop/pull/3", "x"), Report, "has a url that is not"),
        (comment("https://github.com@evil.example/acme/shop/issues/3", "x"), Report, "has a url that is not"),
        (comment(OTHER, " "), Report, "comment 1 has a blank body"),
        (
            comment("http://www.GitHub.com/Acme/Shop/issues/7/#issuecomment-1", "x"),
            Existing,
            "the existing issue itself",
        ),
    ] {
        let wrong = with(written(ReadyForHuman, [one()]), fields);
        assert_mistakes(&wrong, about, &[other]);
        assert_mistakes(&with(wrong, json!({"category": "docs"})), about, &[no_category, other]);
    }
    assert_mistakes(&written(Wontfix, []), Report, &["at least one issue or comment"]);
    assert_mistakes(&with(written(Wontfix, []), comment(OTHER, "x")), Existing, &["exactly one entry, not 0"]);
}

#[test]
fn output_stays_as_recommended_until_a_result_is_recorded() {
    let entries = [entry(json!({"questionnaire": " "})), entry(json!({"title": "B", "category": "enhancement"}))];
    let mut recommendation = read(&written(ReadyForAgent, entries.clone()), Report, false).unwrap();
    let recommended = written(ReadyForAgent, [entry(json!({})), entries[1].clone()]);
    assert_eq!(json!(recommendation), recommended);
    assert!(recommendation.in_full().contains("Cart is lost (bug, ready-for-agent; to be held as needs-triage)"));

    let Filing::Report([first, _]) = recommendation.filing() else { panic!() };
    let labels = first.labels_to_add(&[], &context(Report, false));
    first.record_created(&IssueUrl::parse(OTHER).unwrap());
    first.record_labels(&labels, &context(Report, false));
    let applied = entry(json!({"category": "Bug", "state": "needs-triage", "url": OTHER}));
    let expected = with(written(ReadyForAgent, [applied, entries[1].clone()]), json!({"published": [OTHER]}));
    assert_eq!(json!(recommendation), expected);
    let told: Vec<_> = recommendation.in_short()[1].lines.iter().map(|it| it.text.to_string()).collect();
    assert_eq!(told[0], "Cart is lost (Bug, needs-triage; recommended ready-for-agent)");
    assert!(told[1].ends_with(": not published"), "{told:?}");
}

#[test]
fn an_existing_issue_is_given_its_url_and_keeps_its_categories() {
    let (context, names) = (context(Existing, false), |labels: &[&str]| Vec::from_iter(labels.iter().map(Name::new)));
    let recommendation =
        read(&written(NeedsInfo, [entry(json!({"questionnaire": "When?"}))]), Existing, false).unwrap();
    let printed = json!(recommendation);
    assert_eq!(printed, written(NeedsInfo, [entry(json!({"questionnaire": "When?", "url": TARGET}))]));
    assert_eq!(read(&printed, Existing, false).as_ref(), Ok(&recommendation));

    let (_, only) = recommendation.existing().unwrap();
    assert_eq!(only.text(), format!("{BRIEF}\n\n## Questions\n\nWhen?"));
    for (present, added, removed) in [
        (&["in-progress", "needs-triage"][..], &["Bug", "Needs-Info"][..], &["needs-triage"][..]),
        (&["Enhancement", "wontfix"], &["Needs-Info"], &["wontfix"]),
        (&["Bug", "Needs-Info"], &[], &[]),
    ] {
        assert_eq!(only.labels_to_add(&names(present), &context), names(added));
        assert_eq!(only.labels_to_remove(&names(present)), Vec::from_iter(&names(removed)));
    }
}

#[test]
fn what_is_published_has_no_secret_no_mention_and_no_private_finding() {
    let open = entry(json!({"title": "Ask @ann", "body": "password=hunter2 for @acme/all\n<!-- sentinel:x -->"}));
    let private = entry(json!({"title": "Login bypass", "body": "Seen.\n\n**Private finding:** send an empty token"}));
    let written =
        with(written(ReadyForHuman, [open, private]), json!({"comments": [{"url": OTHER, "body": "Related."}]}));
    let published = |written: &Value| {
        let it = read(written, Report, false).unwrap();
        let texts =
            it.issues().iter().flat_map(|it| [it.title(), it.text()]).chain(it.comments().iter().map(|it| it.text()));
        assert!(
            it.is_private()
                && it.in_full().contains("empty token")
                && !MaskedJson::of(&it).message().contains("hunter2")
        );
        texts.collect::<Vec<_>>().join("|")
    };
    let some = published(&written);
    assert!(some.contains("password=[redacted]") && some.contains("A private finding") && some.ends_with("Related."));
    for words in ["hunter2", "@ann", "@acme", "<!--", "bypass", "empty token"] {
        assert!(!some.contains(words), "{some}");
    }
    let all = published(&with(written, json!({"investigation": "## Private Finding\nAll of it."})));
    assert!(!all.contains("Ask") && !all.contains("Related"), "{all}");
}

#[test]
fn masking_takes_no_heading_no_later_paragraph_and_no_private_mark() {
    let kept = |body: &str| {
        let first = read(&written(ReadyForAgent, [entry(json!({"body": body}))]), Existing, true).unwrap();
        let again = Recommendation::interpret(&MaskedJson::of(&first).message(), &context(Existing, true)).unwrap();
        let [first, again] = [first, again].map(|it| it.issues()[0].clone());
        assert_eq!((first.key(), first.text(), first.is_private()), (again.key(), again.text(), again.is_private()));
        again
    };
    for start in ["It asks for a password:", "token = \"abc", "It prints -----BEGIN PRIVATE KEY----- and stops."] {
        assert!(
            kept(&format!("{start}\n\n{BRIEF}").replace("Seen.", "So it is."))
                .text()
                .ends_with("\n\nSo it is.\n\n## Agent Brief\nDo this.")
        );
        for mark in ["## Private Finding", "Private finding", "private.finding@example.com"] {
            assert!(kept(&format!("{start}\n{mark}\n{BRIEF}")).is_private(), "{start} {mark}");
        }
    }
    for secret in
        ["password:\n\nhunter2", "-----BEGIN PRIVATE KEY-----\nDEK-Info: A\n\nhunter2\n-----END PRIVATE KEY-----"]
    {
        assert!(!kept(&format!("{secret}\n\n## Agent Brief")).text().contains("hunter2"), "{secret}");
    }
    assert!(!kept(&format!("Private findings: none.\n{BRIEF}")).is_private());
    let private = kept(&format!("Private finding: no token is needed\n{BRIEF}"));
    assert_eq!((private.adjusted_state(), private.applied_state()), (ReadyForAgent, ReadyForHuman));
}

#[test]
fn it_is_found_in_a_code_block_or_among_words_and_nothing_else_passes_for_one() {
    let (json, context) = (format!("{:#}", written(Wontfix, [entry(json!({}))])), context(Report, false));
    let clean = Recommendation::interpret(&json, &context).unwrap();
    for message in
        [format!("\u{feff}\r\n{json}\r\n"), format!("In `f() {{}}` I saw it.\n```json\n{json}\n```\nDone {{}}.")]
    {
        assert_eq!(Recommendation::interpret(&message, &context).as_ref(), Ok(&clean));
    }
    let twice = json.replacen('{', r#"{"state": "ready-for-agent","#, 1);
    for message in
        ["", "No.", &format!("[{json}]"), &json.repeat(2), &twice, &"{\"a\":".repeat(100_000), &" ".repeat(2 << 20)]
    {
        assert!(Recommendation::interpret(message, &context).is_err(), "{message:.80}");
    }
}

#[test]
fn an_object_within_the_recommendation_may_begin_a_line() {
    let (json, context) = (written(Wontfix, [entry(json!({}))]).to_string(), context(Report, false));
    let message = format!("So: {}", json.replace("[{", "[\n{"));
    assert_eq!(Recommendation::interpret(&message, &context), Recommendation::interpret(&json, &context));
}

const WRAPPINGS: [&str; 5] =
    ["JSON", "\u{feff}JSON\r\n", "```json\nJSON\n```", "See `f() {}`.\nJSON\nDone {}.", "So: JSON"];

/// It has every field, and suits a Report and an existing issue alike.
fn whole(text: &str) -> Value {
    let fields = json!({"title": format!("Cart {text:.50}"), "body": format!("{BRIEF}\n{text}"), "category": "études",
        "state": "ready-for-agent", "confirmation_blocked": false, "questionnaire": ""});
    with(written(Wontfix, [fields]), json!({"comments": [{"url": OTHER, "body": format!("Again. {text}")}]}))
}

proptest! {
    #![proptest_config(seeded(256))]

    #[test]
    fn a_kept_recommendation_is_published_as_the_first_would_have_been(
        title in "[a-z@ =]{0,12}[a-z]",
        body in "(@|ann|`|```|\n| |<|div>|!--|/|password=|hunter2|é|\\[|!){0,30}x",
    ) {
        let first = read(&written(Wontfix, [json!({"title": title, "body": body})]), Existing, false).unwrap();
        let again = Recommendation::interpret(&MaskedJson::of(&first).message(), &context(Existing, false)).unwrap();
        let [first, again] = [&first, &again].map(|it| (it.issues()[0].key(), it.issues()[0].text()));
        prop_assert_eq!(first, again);
    }

    #[test]
    fn a_recommendation_reads_the_same_however_a_model_writes_it(
        text in odd_text(),
        about in select(vec![Report, Existing]),
        spelling in spelling(),
        wrapping in select(&WRAPPINGS[..]),
    ) {
        let (written, context) = (whole(&text), context(about, true));
        let clean = Recommendation::interpret(&written.to_string(), &context).unwrap();
        let message = wrapping.replace("JSON", &spelling.of(&written));
        prop_assert_eq!(&Recommendation::interpret(&message, &context).unwrap(), &clean);
        prop_assert_eq!(&read(&json!(clean), about, true).unwrap(), &clean);
    }

    #[test]
    fn a_damaged_recommendation_is_refused_with_reasons_or_keeps_every_rule(
        damage in damage(),
        about in select(vec![Report, Existing]),
    ) {
        let context = context(about, false);
        match Recommendation::interpret(&damage.to(&whole("")), &context) {
            Err(mistakes) => {
                prop_assert!(!mistakes.each().is_empty() && !mistakes.to_string().contains(SECRET), "{}", mistakes);
            }
            Ok(it) => {
                prop_assert!(about == Report || it.issues().len() == 1);
                prop_assert!(it.issues().len() + it.comments().len() > 0);
                for issue in it.issues() {
                    prop_assert_ne!(issue.applied_state(), ReadyForAgent);
                    prop_assert!(context.categories().any(|category| category == issue.category()));
                    prop_assert!((1..=256).contains(&issue.title().chars().count()));
                    prop_assert!(!issue.title().contains(SECRET) && !issue.text().contains(SECRET));
                }
                prop_assert!(it.comments().iter().all(|comment| !comment.text().contains(SECRET)));
                prop_assert_eq!(read(&json!(it), about, false), Ok(it));
            }
        }
    }

    #[test]
    fn an_issues_address_is_the_same_in_any_form(
        repository in "[a-z0-9_-]{1,20}/[a-z0-9._-]{1,20}",
        number in 1..=u64::MAX,
        start in "https?://(www\\.)?[gG]it[hH]ub\\.com",
        end in "/?([?#][a-z0-9=/-]{0,20})?",
    ) {
        let plain = format!("https://github.com/{repository}/issues/{number}");
        let url = IssueUrl::parse(&plain).unwrap();
        prop_assert_eq!((url.to_string(), url.number()), (plain, number));
        let other = format!("{start}/{}/issues/{number}{end}", repository.to_uppercase());
        prop_assert_eq!(IssueUrl::parse(&other), Some(url));
    }
}
