//! What others do to a blamed workload, while a request is open and after it.

use crate::{before_asking::owned_by_argo, lab::*, support::*};

fn assert_mitigated_from_outside(lab: &Lab, earlier_draft: Option<&str>) {
    let status =
        lab.status_once("outside mitigation", |it| !it["outside_mitigation"].is_null() && it["status"] == "completed");
    let mitigation = &status["outside_mitigation"];
    assert_eq!(mitigation["outcome"], "mitigated", "{mitigation}");
    assert!(status["remediation_result"].is_null(), "SENTINEL takes no credit");
    let is_cited_recovery = |evidence: &serde_json::Value| {
        evidence["finding"]["type"] == "recovery" && items(&mitigation["citations"]).contains(&evidence["id"])
    };
    assert!(items(&status["evidence"]).iter().any(is_cited_recovery), "{mitigation}");

    let summary = text(&mitigation["summary"]);
    assert!(summary.contains(GOOD) && status["post_mortem"].to_string().contains(summary), "{}", lab.post_mortem());
    assert_ne!(Some(lab.post_mortem().as_str()), earlier_draft);
    lab.assert_untouched();
}

#[test]
#[ignore = "needs a cluster"]
fn a_manual_undo_revokes_the_request_and_is_verified() {
    let lab = Stage::golden().ask(WATCHED);
    lab.namespace().kubectl(&["rollout", "undo", WORKLOAD]);
    assert_mitigated_from_outside(&lab, None);
    assert_eq!(lab.status()["approval_request"]["state"], "revoked");
    lab.assert_refused(&lab.send_approval(), "revoked");
    assert_eq!(lab.running_version(), GOOD);
}

#[test]
#[ignore = "needs a cluster"]
fn a_revert_through_gitops_is_noticed_and_verified() {
    let lab = owned_by_argo().investigate(WATCHED);
    let status = lab.completed();
    assert!(status["approval_request"].is_null() && status["watching_until"].is_string());
    lab.await_looks(1);
    assert!(lab.status()["outside_mitigation"].is_null());

    let draft = lab.post_mortem();
    lab.deploy(GOOD);
    assert_mitigated_from_outside(&lab, Some(&draft));
}

#[test]
#[ignore = "needs a cluster"]
fn a_rollback_that_is_undone_is_reported_and_not_repeated() {
    let lab = Stage::golden().ask(WATCHED);
    lab.approve();
    lab.assert_rolled_back_once(GOOD, "mitigated");
    lab.await_looks(1);
    assert_eq!(lab.status()["remediation_result"]["undone"], false);

    lab.deploy(BAD);
    let status = lab.status_once("the undoing", |it| it["remediation_result"]["undone"] == true);
    assert_eq!(status["remediation_result"]["outcome"], "not_mitigated");
    lab.completed();
    assert_eq!((lab.namespace().patches(), lab.running_version()), (vec![200], BAD.to_owned()));
}
