//! Whatever dies, and whenever, an approved rollback is applied once and its result is true.

use std::{
    collections::BTreeMap,
    io::Write,
    net::TcpStream,
    process::Command,
    sync::atomic::{AtomicUsize, Ordering::SeqCst},
};

use serde_json::json;

use crate::{
    lab::*,
    proxy::{Fate, Moment},
    support::*,
};

/// A run mostly waits, for rollouts and for SENTINEL's pauses.
const RUNS_AT_ONCE: usize = 4;

/// What was true when the process died.
#[derive(Debug)]
struct Crash {
    place: String,
    patches: usize,
    /// The latest step of the remediation that had been committed.
    recorded: &'static str,
}

impl Crash {
    /// Kills a process that is stuck at a boundary.
    fn now(lab: &mut Lab, place: String) -> Self {
        let steps = ["rollout_finished", "rollback_applied", "intent_recorded", "approval_closed"];
        let recorded = steps.into_iter().find(|step| !lab.events(step).is_empty()).unwrap_or("nothing");
        lab.server.kill();
        Self { place, patches: lab.namespace().effective_patches(), recorded }
    }
}

/// Crashes at boundary 0, 1, 2 and so on, until a run has its result before it comes to its boundary.
fn at_every_boundary(run: impl Fn(usize) -> Option<Crash> + Sync) -> Vec<Crash> {
    let next = AtomicUsize::new(0);
    let crash_at_next = || {
        let boundary = next.fetch_add(1, SeqCst);
        let crash = run(boundary)?;
        println!("survived boundary {boundary}: {} ({}, {} patched)", crash.place, crash.recorded, crash.patches);
        Some((boundary, crash))
    };
    let crashes = at_once(RUNS_AT_ONCE, |_| std::iter::from_fn(&crash_at_next).collect::<Vec<_>>());
    crashes.into_iter().flatten().collect::<BTreeMap<_, _>>().into_values().collect()
}

/// Waits for `boundary`. `None` if the result is recorded first.
fn reached<T>(lab: &Lab, boundary: impl Fn() -> Option<T>) -> Option<T> {
    eventually("the boundary or the result", || {
        let reached = boundary();
        if lab.status()["remediation_result"].is_null() { reached.map(Some) } else { Some(None) }
    })
}

fn assert_among(crashes: &[Crash], wanted: &[(&str, usize)]) {
    for wanted in wanted {
        assert!(crashes.iter().any(|it| (it.recorded, it.patches) == *wanted), "no crash at {wanted:?}: {crashes:#?}");
    }
}

#[test]
#[ignore = "needs a cluster"]
fn a_kill_before_or_after_any_request_to_the_cluster_leaves_one_patch() {
    let crashes = at_every_boundary(|boundary| {
        let stage = Stage::bare();
        let proxy = stage.proxy();
        let mut lab = stage.ask(UNWATCHED);
        let mut passed = 0..;
        proxy.stop_at(move |_, _| passed.next() == Some(boundary));
        lab.approve();

        let crash = reached(&lab, || proxy.stopped()).map(|(request, moment)| {
            let crash = Crash::now(&mut lab, format!("{moment:?} {request}"));
            proxy.release(Fate::IsDropped);
            lab.server.restart();
            crash
        });
        lab.assert_rolled_back_once(GOOD, "mitigated");
        crash
    });
    for place in ["BeforeForwarding PATCH", "AfterAnswer PATCH"] {
        assert!(crashes.iter().any(|crash| crash.place.starts_with(place)), "no crash at {place}: {crashes:#?}");
    }
    assert_among(&crashes, &[("approval_closed", 0), ("intent_recorded", 0), ("rollback_applied", 1)]);
}

fn sql(lab: &Lab, script: &str) {
    let program = "import sqlite3, sys; sqlite3.connect(sys.argv[1], timeout=60).executescript(sys.argv[2])";
    let store = lab.server.folder().join("sentinel.db");
    let ran = finish(Command::new("python3").args(["-c", program]).arg(store).arg(script));
    assert_eq!(ran.code, 0, "{}", ran.stderr);
}

/// Sends the approval, whose reply may never come. The request lives as long as the connection.
fn approve_without_waiting(lab: &Lab) -> TcpStream {
    let request_id = &lab.first["approval_request"]["id"];
    let body = json!({"request_id": request_id, "approver_id": ON_CALL, "decision": "approve"}).to_string();
    let (id, token, length) = (&lab.id, &lab.token, body.len());
    let head = format!("host: localhost\r\nauthorization: Bearer {token}\r\ncontent-length: {length}");
    let mut connection = TcpStream::connect(lab.server.url().trim_start_matches("http://")).unwrap();
    let request = format!("POST /investigations/{id}/approval HTTP/1.1\r\n{head}\r\n\r\n{body}");
    connection.write_all(request.as_bytes()).unwrap();
    connection
}

/// Crashes in place of the first commit with an event that meets the SQL `condition`, if there is one.
fn crash_in_place_of(condition: &str) -> Option<Crash> {
    let mut lab = Stage::bare().ask(UNWATCHED);
    let abort = "SELECT RAISE(ABORT, 'the test forbids this commit')";
    sql(&lab, &format!("CREATE TRIGGER boundary BEFORE INSERT ON events WHEN {condition} BEGIN {abort}; END"));
    let _connection = approve_without_waiting(&lab);

    let has_failed = reached(&lab, || lab.server.log().contains("the store failed").then_some(()));
    let crash = has_failed.map(|()| Crash::now(&mut lab, "a commit".to_owned()));
    sql(&lab, "DROP TRIGGER boundary");
    if crash.is_some() {
        lab.server.restart();
    }
    lab.assert_rolled_back_once(GOOD, "mitigated");
    crash
}

#[test]
#[ignore = "needs a cluster"]
fn a_kill_in_place_of_any_commit_leaves_one_patch() {
    let counted = at_every_boundary(|boundary| {
        // The events of one commit share their time. Commits are counted from the one that closes the request.
        let approval = "SELECT min(id) FROM events WHERE event LIKE '%\"approval_closed\"%'";
        let earlier = format!("SELECT count(DISTINCT at) FROM events WHERE id >= ({approval}) AND at <> NEW.at");
        let has_begun = format!("({approval}) IS NOT NULL OR NEW.event LIKE '%\"approval_closed\"%'");
        crash_in_place_of(&format!("({has_begun}) AND ({earlier}) >= {boundary}"))
    });

    // Results that arrive together share a commit, so a step's number differs between runs and counting can miss it.
    let steps = [
        ("approval_closed", ("nothing", 0)),
        ("intent_recorded", ("approval_closed", 0)),
        ("rollback_applied", ("intent_recorded", 1)),
        ("rollout_finished", ("rollback_applied", 1)),
        ("remediation_ended", ("rollout_finished", 1)),
    ];
    assert!(counted.len() >= steps.len(), "{counted:#?}");
    at_once(steps.len(), |number| {
        let (step, before_it) = steps[number];
        let crash = crash_in_place_of(&format!("NEW.event LIKE '%\"{step}\"%'")).expect(step);
        assert_eq!((crash.recorded, crash.patches), before_it, "in place of {step}");
    });
}

#[test]
#[ignore = "needs a cluster"]
fn a_patch_whose_reply_is_lost_is_not_sent_again() {
    let stage = Stage::golden();
    let proxy = stage.proxy();
    let lab = stage.ask(UNWATCHED);
    proxy.stop_at(|request, moment| request.starts_with("PATCH") && moment == Moment::AfterAnswer);
    lab.approve();
    eventually("the patch", || proxy.stopped());
    proxy.release(Fate::IsDropped);

    lab.assert_rolled_back_once(GOOD, "mitigated");
    assert_eq!(lab.namespace().patches(), [200]);
}

#[test]
#[ignore = "needs a cluster"]
fn a_patch_that_arrives_after_a_takeover_and_a_redeploy_does_nothing() {
    let stage = Stage::golden();
    let proxy = stage.proxy();
    let mut lab = stage.ask(UNWATCHED);
    let approved_template = lab.namespace().get(WORKLOAD)["spec"]["template"].clone();
    proxy.stop_at(|request, _| request.starts_with("PATCH"));
    lab.approve();
    eventually("the patch", || proxy.stopped());
    lab.server.restart();
    lab.assert_rolled_back_once(GOOD, "mitigated");

    lab.deploy(BAD);
    let redeployed = lab.namespace().get(WORKLOAD);
    assert_eq!(redeployed["spec"]["template"], approved_template, "the template alone cannot tell the two apart");
    proxy.release(Fate::GoesOn);
    let patches = eventually("the late patch", || Some(lab.namespace().patches()).filter(|all| all.len() > 1));
    assert_eq!(patches, [200, 422]);
    assert_eq!(lab.namespace().get(WORKLOAD)["metadata"]["generation"], redeployed["metadata"]["generation"]);
    assert_eq!(lab.running_version(), BAD);
}
