//! Which decisions count, and what follows from one.

use serde_json::{Value, json};

use crate::{lab::*, proxy::Fate, support::*};

fn approval(request_id: &Value) -> Value {
    json!({"request_id": request_id, "approver_id": ON_CALL, "decision": "approve"})
}

#[test]
#[ignore = "needs a cluster"]
fn only_a_well_formed_approval_by_someone_on_call_counts_and_only_once() {
    let lab = Stage::golden().ask(UNWATCHED);
    let (server, oscar) = (&lab.server, lab.server.token("POSCAR1"));
    lab.assert_refused(&server.decide(&lab.first, OPERATOR, ON_CALL, "approve"), "no_approver_credential");
    lab.assert_refused(&server.decide(&lab.first, &oscar, ON_CALL, "approve"), "another_approver");
    lab.assert_refused(&server.decide(&lab.first, &oscar, "POSCAR1", "approve"), "not_on_call");
    lab.assert_refused(&server.decide(&lab.first, &lab.token, ON_CALL, "yes please"), "malformed");
    assert_eq!(lab.status()["approval_request"]["state"], "open");

    lab.approve();
    lab.assert_rolled_back_once(GOOD, "mitigated");
    // With the bad release back, a second rollback would have something to do.
    lab.deploy(BAD);
    let again = lab.send_approval();
    assert_eq!((again.status, text(&again.body["reason"])), (409, "duplicate"));
    assert_eq!(lab.events("command_refused").last().unwrap()["refusal"]["reason"], "duplicate");
    assert_eq!((lab.namespace().patches(), lab.running_version()), (vec![200], BAD.to_owned()));
}

#[test]
#[ignore = "needs a cluster"]
fn an_approval_counts_only_for_its_own_request_and_investigation() {
    let lab = Stage::golden().ask(UNWATCHED);
    let (server, own) = (&lab.server, &lab.first["approval_request"]["id"]);
    let send =
        |id: &str, request| server.post(&format!("/investigations/{id}/approval"), &lab.token, &approval(request));

    let elsewhere = Server::replaying("golden_path");
    let other = elsewhere.status_when(&elsewhere.incident("triggered", "Q9"), "waiting_for_approval");
    lab.assert_refused(&send(&lab.id, &other["approval_request"]["id"]), "unknown_request");

    let second = server.incident("triggered", "Q2");
    assert_eq!(&server.status_when(&second, "waiting_for_approval")["approval_request"]["id"], own);
    lab.assert_refused_by(&second, &send(&second, own), "another_investigation");

    let watch = server.post("/watches", OPERATOR, &json!({"id": "W1", "title": "Checkout may be slow"}));
    let watch = text(&watch.body["investigation_id"]);
    assert_eq!(server.status_when(watch, "completed")["recommendation"]["action"], "rollback");
    lab.assert_refused_by(watch, &send(watch, own), "watch");
}

#[test]
#[ignore = "needs a cluster"]
fn a_request_that_was_revoked_cannot_be_approved() {
    let lab = Stage::golden().ask(UNWATCHED);
    lab.server.incident("resolved", "Q1");
    assert_eq!(lab.completed()["approval_request"]["state"], "revoked");
    lab.assert_refused(&lab.send_approval(), "revoked");
    assert!(lab.post_mortem().contains("revoked"));
}

#[test]
#[ignore = "needs a cluster"]
fn an_expired_request_cannot_be_approved_but_can_be_renewed() {
    let mut lab = Stage::golden().investigate("approval_lifetime_seconds = 1\nwatch_every_seconds = 1");
    lab.first = lab.completed();
    assert_eq!(lab.first["approval_request"]["state"], "expired");
    lab.assert_refused(&lab.send_approval(), "expired");

    lab.stage.configure(WATCHED);
    lab.server.restart();
    let renew = |token: &str| lab.server.post(&format!("/investigations/{}/renew", lab.id), token, &json!({}));
    for stranger in [OPERATOR, &lab.server.token("POSCAR1")] {
        assert_eq!(renew(stranger).status, 403);
    }
    assert_eq!(renew(&lab.token).status, 200);
    let fresh = lab.server.status_when(&lab.id, "waiting_for_approval");
    assert_ne!(fresh["approval_request"]["id"], lab.first["approval_request"]["id"]);
    lab.assert_refused(&lab.send_approval(), "expired");

    assert_eq!(lab.server.decide(&fresh, &lab.token, ON_CALL, "approve").status, 200);
    lab.assert_rolled_back_once(GOOD, "mitigated");
}

#[test]
#[ignore = "needs a cluster"]
fn a_recommendation_other_than_rollback_cannot_be_approved() {
    let lab = Stage::of(Copy::of("innocent_deploy"), "dispatch").investigate(UNWATCHED);
    assert_eq!(lab.completed()["recommendation"]["action"], "manual");
    let reply =
        lab.server.post(&format!("/investigations/{}/approval", lab.id), &lab.token, &approval(&json!("req-1")));
    lab.assert_refused(&reply, "unknown_request");
}

fn deploy_a_new_release(lab: &Lab) {
    let release = lab.stage.release(BAD).to_string().replace(BAD, "v2.15.1");
    lab.namespace().deploy(&[serde_json::from_str(&release).unwrap()]);
}

/// The same name, history, revision number and template: only the UID differs.
fn recreate(lab: &Lab) {
    lab.namespace().kubectl(&["delete", WORKLOAD, "--cascade=foreground"]);
    for version in ["v2.13.2", GOOD, BAD] {
        lab.deploy(version);
    }
}

#[test]
#[ignore = "needs a cluster"]
fn an_approval_is_void_after_a_new_deploy_or_for_a_recreated_workload() {
    let changes = [(deploy_a_new_release as fn(&Lab), "workload_changed"), (recreate, "workload_replaced")];
    at_once(changes.len(), |number| {
        let (lab, (change, reason)) = (Stage::golden().ask(UNWATCHED), changes[number]);
        change(&lab);
        lab.approve();
        assert_eq!(lab.completed()["remediation_result"]["outcome"], "refused");
        assert_eq!(lab.events("command_refused")[0]["refusal"]["reason"], reason);
        lab.assert_untouched();
    });
}

#[test]
#[ignore = "needs a cluster"]
fn a_new_deploy_that_is_noticed_first_revokes_the_request() {
    let lab = Stage::golden().ask(WATCHED);
    deploy_a_new_release(&lab);
    lab.status_once("the revocation", |status| status["approval_request"]["state"] == "revoked");
    lab.assert_refused(&lab.send_approval(), "revoked");
}

#[test]
#[ignore = "needs a cluster"]
fn scaling_neither_voids_an_approval_nor_is_undone_by_it() {
    let stage = Stage::golden();
    let proxy = stage.proxy();
    let lab = stage.ask(WATCHED);
    let scale = |replicas| lab.namespace().kubectl(&["scale", WORKLOAD, "--replicas", replicas]);
    scale("2");
    lab.await_looks(2);

    // And once more at the worst moment: between the last read and the patch.
    proxy.stop_at(|request, _| request.starts_with("PATCH"));
    lab.approve();
    eventually("the patch", || proxy.stopped());
    scale("3");
    proxy.release(Fate::GoesOn);

    lab.assert_rolled_back_once(GOOD, "mitigated");
    assert_eq!(lab.namespace().get(WORKLOAD)["spec"]["replicas"], 3);
}

#[test]
#[ignore = "needs a cluster"]
fn twenty_racing_approvals_and_rejections_give_one_decision() {
    let lab = Stage::golden().ask(UNWATCHED);
    let people = [(ON_CALL, lab.token.clone()), ("PBOBBY2", lab.server.token("PBOBBY2"))];
    let replies = at_once(20, |number| {
        let ((approver, token), decision) = (&people[number / 2 % 2], ["approve", "reject"][number % 2]);
        (lab.server.decide(&lab.first, token, approver, decision), *approver, decision)
    });
    let (accepted, refused): (Vec<_>, Vec<_>) = replies.iter().partition(|(reply, ..)| reply.status == 200);
    let [(_, approver, decision)] = accepted[..] else { panic!("{} were accepted", accepted.len()) };
    assert!(refused.iter().all(|(reply, ..)| reply.status == 409 && reply.body["reason"] == "duplicate"));
    assert_eq!((lab.events("approval_closed").len(), lab.events("command_refused").len()), (1, 19));

    let request = &lab.completed()["approval_request"];
    assert_eq!(request["approver"], *approver);
    if *decision == "approve" {
        lab.assert_rolled_back_once(GOOD, "mitigated");
    } else {
        assert_eq!(request["state"], "rejected");
        lab.assert_untouched();
    }
}

#[test]
#[ignore = "needs a cluster"]
fn a_rollback_that_does_not_help_is_reported_and_nothing_more_is_changed() {
    let stage = Stage::golden();
    let stay_slow = |row: &str| match row.rsplit_once(',') {
        Some((series, _)) if series.contains("latency") => format!("{series},2.8\n"),
        _ => format!("{row}\n"),
    };
    stage.scenario.edit("after/metrics.csv", |rows| rows.lines().map(stay_slow).collect());
    let lab = stage.ask(WATCHED);
    lab.approve();
    lab.assert_rolled_back_once(GOOD, "not_mitigated");

    lab.await_looks(2);
    assert_eq!((lab.namespace().patches(), lab.events("approval_requested").len()), (vec![200], 1));
    assert!(lab.post_mortem().contains("did not help"));
}
