//! What SENTINEL finds out from the cluster before it asks anyone.

use std::fs;

use serde_json::{Value, json};
use tempfile::TempDir;

use crate::{lab::*, namespace::*, support::*};

/// Checks that nobody was asked, and gives the command that a person is offered.
fn withheld(stage: Stage, because: &str) -> String {
    let lab = stage.investigate(UNWATCHED);
    let (status, recommendation) = (&lab.first, &lab.first["recommendation"]);
    assert_eq!((text(&status["status"]), &status["approval_request"]), ("completed", &Value::Null));
    assert_eq!((text(&recommendation["service"]), &recommendation["executable"]), (BLAMED, &json!(false)));
    assert!(text(&recommendation["withheld_because"]).contains(because), "{recommendation}");
    lab.assert_untouched();
    text(&recommendation["command"]).to_owned()
}

/// Checks that the command reverts the commit that the scenario's bad release shipped.
fn assert_withheld_with_a_revert(stage: Stage, because: &str) {
    let code = fs::read_to_string(stage.scenario.file("code.json")).unwrap();
    let command = withheld(stage, because);
    let is_commit = |word: &&str| word.len() >= 7 && word.chars().all(|it| it.is_ascii_hexdigit());
    let commit = command.split_whitespace().find(is_commit);
    assert!(command.contains("git revert") && commit.is_some_and(|commit| code.contains(commit)), "{command}");
}

pub fn owned_by_argo() -> Stage {
    let stage = Stage::golden();
    let tracking = format!("argocd.argoproj.io/tracking-id=payments:apps/Deployment:{}/{BLAMED}", stage.namespace.name);
    stage.namespace.kubectl(&["annotate", WORKLOAD, &tracking]);
    stage.namespace.await_rollout(BLAMED);
    stage
}

#[test]
#[ignore = "needs a cluster"]
fn nobody_is_asked_about_a_paused_workload() {
    let stage = Stage::golden();
    stage.namespace.kubectl(&["rollout", "pause", WORKLOAD]);
    assert_withheld_with_a_revert(stage, "paused");
}

#[test]
#[ignore = "needs a cluster"]
fn nobody_is_asked_for_a_rollback_that_argo_cd_would_undo() {
    assert_withheld_with_a_revert(owned_by_argo(), "Argo CD");
}

#[test]
#[ignore = "needs a cluster"]
fn nobody_is_asked_for_a_rollback_that_flux_would_undo() {
    let stage = Stage::golden();
    let labels = ["kustomize.toolkit.fluxcd.io/name=payments", "kustomize.toolkit.fluxcd.io/namespace=flux-system"];
    stage.namespace.kubectl(&["label", WORKLOAD, labels[0], labels[1]]);
    assert_withheld_with_a_revert(stage, "Flux");
}

#[test]
#[ignore = "needs a cluster"]
fn without_permission_to_patch_a_person_is_given_a_command_that_works() {
    let stage = Stage::golden();
    let mut roles = items(&stage.namespace.get("roles")["items"]).to_vec();
    for role in &mut roles {
        for rule in role["rules"].as_array_mut().unwrap() {
            rule["verbs"].as_array_mut().unwrap().retain(|verb| verb != "patch");
        }
        role["rules"].as_array_mut().unwrap().retain(|rule| rule["verbs"] != json!([]));
        role["metadata"] = json!({"name": role["metadata"]["name"]});
    }
    stage.namespace.apply(&roles);

    let namespace = stage.namespace.clone();
    let command = withheld(stage, "permission");
    let words: Vec<_> = command.split_whitespace().collect();
    assert!(
        words[0] == "kubectl" && command.contains("rollout undo") && command.contains(&namespace.name),
        "{command}"
    );
    namespace.kubectl(&words[1..]);
    assert_eq!(version_of(&namespace.get(WORKLOAD)), GOOD);
}

#[test]
#[ignore = "needs a cluster"]
fn a_request_is_rehearsed_first_and_names_helm_under_risk() {
    let stage = Stage::golden();
    let release_namespace = format!("meta.helm.sh/release-namespace={}", stage.namespace.name);
    stage.namespace.kubectl(&["label", WORKLOAD, "app.kubernetes.io/managed-by=Helm"]);
    stage.namespace.kubectl(&["annotate", WORKLOAD, "meta.helm.sh/release-name=payments", &release_namespace]);
    stage.namespace.await_rollout(BLAMED);
    let before = stage.namespace.get(WORKLOAD);

    let lab = stage.ask(UNWATCHED);
    let request = &lab.first["approval_request"];
    assert!(text(&request["risk"]).contains("Helm"), "{request}");
    assert_eq!((&request["cluster"], &request["undoes"]), (&json!("test"), &json!([BAD])));

    let requests = lab.namespace().requests();
    assert!(requests.iter().any(|it| it.resource == "selfsubjectaccessreviews" && it.code == 201), "{requests:#?}");
    assert!(requests.iter().any(|it| it.verb == "patch" && it.is_dry_run() && it.code == 200), "{requests:#?}");
    lab.assert_untouched();
    assert_eq!(lab.namespace().get(WORKLOAD)["metadata"]["generation"], before["metadata"]["generation"]);
}

#[test]
#[ignore = "needs a cluster"]
fn a_release_that_never_became_ready_is_passed_over() {
    // The change log, too, then says that the broken release ran before the bad one.
    let (scenario, broken) = (Copy::of("golden_path"), format!("{GOOD}-crash"));
    scenario.edit_all(|content| content.replace(GOOD, &broken));
    let lab = Stage::of(scenario, BLAMED).ask(UNWATCHED);
    let request = &lab.first["approval_request"];
    assert_eq!(request["snapshot"]["target"]["version"], "v2.13.2");
    assert_eq!(request["undoes"], json!([broken, BAD]));
    lab.approve();
    lab.assert_rolled_back_once("v2.13.2", "mitigated");
}

#[test]
#[ignore = "needs a cluster"]
fn what_the_role_hides_is_a_gap_and_secrets_are_left_alone() {
    let stage = Stage::golden();
    stage.namespace.kubectl(&["create", "secret", "generic", "keys", "--from-literal=KEY=made-up"]);
    stage.namespace.kubectl(&["set", "env", "deployment/checkout-service", "--from=secret/keys"]);
    stage.namespace.await_rollout("checkout-service");

    let lab = stage.ask(UNWATCHED);
    let requests = lab.namespace().requests();
    assert!(requests.iter().any(|it| it.resource == "nodes" && it.code == 403), "{requests:#?}");
    assert!(requests.iter().all(|it| it.resource != "secrets"), "{requests:#?}");
    let is_about_nodes =
        |gap: &Value| gap["source"] == "cluster" && text(&gap["detail"]).to_lowercase().contains("node");
    assert!(items(&lab.first["evidence_gaps"]).iter().any(is_about_nodes), "{}", lab.first["evidence_gaps"]);
}

#[test]
#[ignore = "needs a cluster"]
fn a_crash_loop_is_diagnosed_from_the_cluster_alone() {
    let namespace = Namespace::create();
    let release = |app: &str, version: &str| {
        let container = json!({"name": "app", "image": format!("registry.example.com/{app}:{version}")});
        let labels = json!({"app": app, "version": version});
        deployment(&json!({"metadata": {"labels": labels}, "spec": {"containers": [container]}}))
    };
    namespace.deploy(&[release("catalog", "v7")]);
    namespace.deploy_in_turn(&[release("checkout", "v1"), release("checkout", "v2-crash")]);

    let folder = TempDir::new().unwrap();
    let [account, config] = ["kubeconfig", "sentinel.toml"].map(|name| folder.path().join(name));
    fs::write(&account, namespace.kubeconfig().to_string()).unwrap();
    let once = "[investigations]\ncollect_again_after_seconds = []";
    fs::write(&config, format!("{}\n{once}\n", cluster_entry(&account, &namespace))).unwrap();
    let server = Server::start(&["--config", config.to_str().unwrap()], &[]);
    let id = server.incident("triggered", "Q1");

    let status = eventually("the end", || Some(server.status(&id)).filter(|status| status["status"] != "running"));
    assert_eq!(
        (text(&status["status"]), &status["suspects"][0]["name"]),
        ("completed", &json!("checkout")),
        "{status}"
    );
    let is_cited = |evidence: &&Value| items(&status["diagnosis"]["citations"]).contains(&evidence["id"]);
    let cited: Vec<_> = items(&status["evidence"]).iter().filter(is_cited).collect();
    let is_the_loop = |it: &&Value| it["source"] == "cluster" && text(&it["claim"]).contains("has had 5 restarts");
    assert!(cited.iter().any(is_the_loop), "{cited:#?}");
    assert_eq!(namespace.patches(), [0_u64; 0]);
}
