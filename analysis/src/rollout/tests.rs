use std::sync::Arc;

use sentinel_domain::{
    Digest,
    finding::PatchStatus,
    observation::{IDEMPOTENCY_ANNOTATION, Reading},
    remediation::Intent,
    tool::{
        inputs::{CheckRolloutCapacity, GetRollbackTargets},
        outputs::TargetScan,
    },
};
use serde_json::{Value, json};

use super::*;

fn object(version: &str, revision: u64, day: u32) -> Value {
    json!({
        "metadata": {
            "name": "web", "namespace": "prod", "uid": "u1", "generation": 7,
            "creationTimestamp": format!("2026-01-{day:02}T00:00:00Z"),
            "annotations": {"deployment.kubernetes.io/revision": revision.to_string()},
        },
        "spec": {"replicas": 2, "template": {
            "metadata": {"labels": {"app": "web"}},
            "spec": {"containers": [{
                "name": "web", "image": format!("registry.example.com:5000/web:{version}"),
                "env": [{"name": "KEY", "value": format!("private-{version}")}],
            }]},
        }},
        "status": {"observedGeneration": 7, "replicas": 2, "updatedReplicas": 2, "availableReplicas": 2},
    })
}

/// Each entry is a version, its revision and the day on which it was first deployed. The last one is running.
fn rollout(history: &[(&str, u64, u32)]) -> Rollout {
    let objects: Vec<_> = history.iter().map(|(version, revision, day)| object(version, *revision, *day)).collect();
    let labelled = |mut object: Value| {
        object["spec"]["template"]["metadata"]["labels"]["pod-template-hash"] = "abc".into();
        object["spec"]["replicas"] = 0.into();
        Arc::new(KubeObject(object))
    };
    Rollout {
        cluster: "main".into(),
        deployment: Arc::new(KubeObject(objects.last().unwrap().clone())),
        replica_sets: objects.into_iter().map(labelled).collect(),
    }
}

fn edited(rollout: &Rollout, edit: impl FnOnce(&mut Value)) -> Rollout {
    let mut deployment = rollout.deployment.0.clone();
    edit(&mut deployment);
    Rollout { deployment: Arc::new(KubeObject(deployment)), ..rollout.clone() }
}

fn search(rollout: &Rollout, bad: &str, good: Option<&str>) -> TargetScan {
    let input = GetRollbackTargets {
        service: "web".into(),
        namespace: None,
        bad_version: bad.into(),
        previous_version: good.map(Into::into),
        unhealthy_versions: vec!["known-bad".into()],
    };
    target(Some(rollout), &input)
}

#[test]
fn the_target_is_what_ran_before_the_bad_release_and_later_ones_are_undone_too() {
    let rollout = rollout(&[("1.0", 8, 1), ("1.1", 9, 2), ("1.2", 10, 3), ("1.3", 11, 4)]);
    for good in [Some("v1.1"), None] {
        let plan = search(&rollout, "v1.2", good).target.unwrap();
        assert_eq!((plan.current.number, plan.target.number), (11, 9));
        assert_eq!(plan.undoes, ["1.2".into(), "1.3".into()]);
    }
}

#[test]
fn the_difference_shows_images_but_no_environment_value() {
    let plan = search(&rollout(&[("1.0", 1, 1), ("1.1", 2, 2)]), "1.1", None).target.unwrap();
    let lines: Vec<_> = plan.difference.iter().map(|line| line.as_str()).collect();
    assert_eq!(
        lines,
        [
            "spec.containers[web].env[KEY].value changes",
            "spec.containers[web].image: registry.example.com:5000/web:1.1 → registry.example.com:5000/web:1.0",
        ]
    );
}

#[test]
fn there_is_no_target_once_the_bad_release_has_been_undone_or_its_predecessor_pruned() {
    let undone = rollout(&[("0.9", 1, 1), ("1.1", 3, 3), ("1.0", 4, 2)]);
    assert!(search(&undone, "1.1", None).none.unwrap().reason.contains("already gone back"));
    let pruned = rollout(&[("0.9", 1, 1), ("1.1", 3, 3)]);
    assert!(search(&pruned, "1.1", Some("1.0")).none.unwrap().reason.contains("no longer in"));
    assert!(search(&pruned, "0.9", None).none.unwrap().reason.contains("nothing older"));
    assert!(search(&pruned, "2.0", None).none.unwrap().reason.contains("not in"));
}

#[test]
fn a_healthy_status_counts_only_once_the_controller_has_seen_the_generation() {
    let settled = rollout(&[("1.0", 1, 1)]);
    let progress = |edit: fn(&mut Value)| state(&edited(&settled, edit), &"web".into()).progress;
    assert_eq!(progress(|_| {}), Progress::Complete);
    assert_eq!(progress(|it| it["metadata"]["generation"] = 8.into()), Progress::Underway);
    assert_eq!(progress(|it| it["status"]["replicas"] = 3.into()), Progress::Underway);
    assert_eq!(progress(|it| it["status"]["availableReplicas"] = Value::Null), Progress::Underway);
    let stuck = |it: &mut Value| {
        it["status"]["conditions"] = json!([{"type": "Progressing", "reason": "ProgressDeadlineExceeded"}]);
    };
    assert_eq!(progress(stuck), Progress::Stuck);
}

#[test]
fn a_patch_is_sent_only_to_the_workload_as_the_intent_found_it() {
    let before = rollout(&[("1.0", 1, 1), ("1.1", 2, 2)]);
    let plan = search(&before, "1.1", None).target.unwrap();
    let key = Digest::of_bytes("key");
    let intent = Intent {
        request_id: "request".into(),
        approver: "P1".into(),
        service: "web".into(),
        workload: plan.workload,
        generation: 7,
        current_template: plan.current.template_hash,
        target_template: plan.target.template_hash,
        idempotency_key: key.clone(),
        recorded_at: Default::default(),
    };
    let settled = |rollout: Option<&Rollout>| match next_step(rollout, &intent) {
        NextStep::Settled(status) => Some(status),
        NextStep::Send(patch) => {
            assert_eq!(patch.target_template, object("1.0", 1, 1)["spec"]["template"]);
            None
        }
    };
    let moved = edited(&before, |it| it["metadata"]["generation"] = 8.into());
    let mark = |it: &mut Value| it["metadata"]["annotations"][IDEMPOTENCY_ANNOTATION] = key.as_str().into();
    let mut marked_target = before.replica_sets[0].0.clone();
    mark(&mut marked_target);

    assert_eq!(settled(Some(&before)), None);
    assert_eq!(settled(Some(&moved)), Some(PatchStatus::Superseded));
    assert_eq!(
        settled(Some(&edited(&before, |it| it["metadata"]["uid"] = "u2".into()))),
        Some(PatchStatus::Superseded)
    );
    assert_eq!(settled(None), Some(PatchStatus::Superseded));
    assert_eq!(settled(Some(&edited(&moved, mark))), Some(PatchStatus::Applied));
    let redeployed = Rollout { replica_sets: vec![Arc::new(KubeObject(marked_target))], ..moved };
    assert_eq!(settled(Some(&redeployed)), Some(PatchStatus::Applied));
    assert_eq!(settled(Some(&Rollout { replica_sets: Vec::new(), ..before })), Some(PatchStatus::TargetGone));
}

#[test]
fn a_revision_that_was_not_healthy_is_passed_over() {
    fn scaled(replica_set: &mut Value, day: u32) {
        let write = json!({"manager": "kube-controller-manager", "time": format!("2026-01-{day:02}T00:00:00Z")});
        replica_set["metadata"]["managedFields"] = json!([write]);
    }
    let target_after = |middle: &str, edit: fn(&mut [Value])| {
        let mut rollout = rollout(&[("1.0", 1, 1), (middle, 2, 2), ("1.2", 3, 5)]);
        let mut objects: Vec<_> = rollout.replica_sets.iter().map(|it| it.0.clone()).collect();
        edit(&mut objects);
        rollout.replica_sets = objects.into_iter().map(|it| Arc::new(KubeObject(it))).collect();
        let plan = search(&rollout, "1.2", Some(middle)).target.unwrap();
        assert_eq!(
            (plan.undoes.len(), plan.passed_over.len()),
            (3 - plan.target.number as usize, 2 - plan.target.number as usize)
        );
        plan.target.number
    };
    assert_eq!(target_after("1.1", |it| scaled(&mut it[0], 2)), 2);
    assert_eq!(target_after("1.1", |it| scaled(&mut it[0], 5)), 2);
    assert_eq!(target_after("1.1", |it| scaled(&mut it[0], 6)), 1);
    assert_eq!(target_after("1.1", |it| it[0]["spec"]["replicas"] = 2.into()), 1);
    assert_eq!(target_after("1.1", |it| (it[1]["spec"]["replicas"], it[1]["status"]) = (1.into(), json!({}))), 1);
    assert_eq!(target_after("known-bad", |_| {}), 1);
    let none = search(&rollout(&[("known-bad", 1, 1), ("1.2", 2, 2)]), "1.2", None).none.unwrap();
    assert!(none.reason.contains("nothing before 1.2 was healthy"));
}

#[test]
fn a_manager_is_known_by_its_marks() {
    use sentinel_domain::finding::Manager::*;
    let flux = "kustomize.toolkit.fluxcd.io/name";
    let cases = [
        (
            json!({"annotations": {"argocd.argoproj.io/tracking-id": "a"}, "labels": {"app.kubernetes.io/managed-by": "Helm"}}),
            Some(ArgoCd),
        ),
        (json!({"managedFields": [{"manager": "argocd-controller"}]}), Some(ArgoCd)),
        (json!({"labels": {"app.kubernetes.io/instance": "a"}}), None),
        (json!({"labels": {flux: "a"}}), Some(Flux)),
        (json!({"labels": {flux: "a"}, "annotations": {"kustomize.toolkit.fluxcd.io/reconcile": "disabled"}}), None),
        (json!({"labels": {"helm.toolkit.fluxcd.io/name": "a", "app.kubernetes.io/managed-by": "Helm"}}), Some(Flux)),
        (json!({"ownerReferences": [{"controller": true}]}), Some(Operator)),
        (json!({"annotations": {"meta.helm.sh/release-name": "a"}}), Some(Helm)),
    ];
    for (metadata, expected) in cases {
        assert_eq!(manager::manager(&KubeObject(json!({"metadata": metadata}))), expected, "{metadata}");
    }
}

#[test]
fn every_revision_that_an_older_one_outlived_is_passed_over() {
    let mut history = rollout(&[("1.0", 1, 1), ("1.1", 2, 2), ("1.2", 3, 3), ("1.3", 4, 4)]);
    let mut serving = history.replica_sets[0].0.clone();
    serving["metadata"]["managedFields"] =
        json!([{"manager": "kube-controller-manager", "time": "2026-01-05T00:00:00Z"}]);
    history.replica_sets[0] = Arc::new(KubeObject(serving));
    assert_eq!(search(&history, "1.3", Some("1.2")).target.unwrap().target.number, 1);
}

#[test]
fn a_release_that_was_tried_twice_goes_back_to_what_ran_between() {
    let history = rollout(&[("1.0", 1, 1), ("v1.1", 2, 2), ("v1.0", 3, 3), ("1.1", 4, 4)]);
    let plan = search(&history, "1.1", Some("1.0")).target.unwrap();
    assert_eq!((plan.target.number, plan.undoes), (3, vec!["1.1".into()]));
}

#[test]
fn a_deadline_that_the_replaced_revision_missed_is_not_ours() {
    let mut history = rollout(&[("1.0", 1, 1), ("1.1", 2, 2)]);
    for (replica_set, name) in history.replica_sets.iter_mut().zip(["web-old", "web-new"]) {
        Arc::make_mut(replica_set).0["metadata"]["name"] = name.into();
    }
    for (name, expected) in [("web-old", Progress::Complete), ("web-new", Progress::Stuck)] {
        let message = format!("ReplicaSet \"{name}\" has timed out progressing.");
        let condition = json!([{"type": "Progressing", "reason": "ProgressDeadlineExceeded", "message": message}]);
        assert_eq!(
            state(&edited(&history, |it| it["status"]["conditions"] = condition), &"web".into()).progress,
            expected
        );
    }
}

#[test]
fn a_label_that_outlasts_releases_hides_neither_the_bad_one_nor_the_target() {
    let plain = rollout(&[("1.0", 1, 1), ("1.1", 2, 2), ("1.2", 3, 3)]);
    // A chart's version may well be the tag of one release.
    for label in ["1.16.0", "1.1", "1.2"] {
        let labelled = |object: &Arc<KubeObject>| {
            let mut object = object.0.clone();
            object["spec"]["template"]["metadata"]["labels"]["app.kubernetes.io/version"] = label.into();
            Arc::new(KubeObject(object))
        };
        let replica_sets = plain.replica_sets.iter().map(labelled).collect();
        let rollout = Rollout { deployment: labelled(&plain.deployment), replica_sets, ..plain.clone() };
        let plan = search(&rollout, "1.2", Some("1.1")).target.unwrap();
        assert_eq!((plan.target.number, plan.target.version), (2, Some("1.1".into())));
        assert_eq!((&plan.current.version, plan.undoes), (&Some("1.2".into()), vec!["1.2".into()]));
        assert_eq!(state(&rollout, &"web".into()).current, plan.current);
        let kept = history(&rollout, &"web".into()).unwrap().revisions;
        let kept: Vec<_> = kept.into_iter().filter_map(|it| it.revision.version).collect();
        assert_eq!(kept, ["1.2", "1.1", "1.0"].map(Name::new));
    }
}

#[test]
fn a_quota_counts_overhead_in_requests_and_in_the_limits_that_are_set() {
    let needed = |resources: Value, entry: &str, scopes: Value| {
        let mut history = rollout(&[("1.0", 1, 1), ("1.1", 2, 2)]);
        let spec = &mut Arc::make_mut(&mut history.replica_sets[0]).0["spec"]["template"]["spec"];
        spec["overhead"] = json!({"cpu": "250m"});
        spec["containers"][0]["resources"] = resources;
        let target_template = history.replica_sets[0].template_hash();
        let input = CheckRolloutCapacity { service: "web".into(), workload: workload(&history), target_template };
        let quota = json!({"metadata": {"name": "q"}, "spec": {"hard": {entry: "0"}, "scopes": scopes}});
        let found = capacity(&history, &Reading::from_iter([KubeObject(quota)]), &input).capacity.unwrap();
        found.shortages.first().map(|it| it.needed.get())
    };
    // One pod of surge, and two that replace pods which ask for nothing.
    assert_eq!(needed(json!({"requests": {"cpu": "1"}}), "requests.cpu", json!([])), Some(3.75));
    assert_eq!(needed(json!({"limits": {"cpu": "2"}}), "limits.cpu", json!([])), Some(6.75));
    assert_eq!(needed(json!({"requests": {"cpu": "1"}}), "limits.cpu", json!([])), None);
    assert_eq!(needed(json!({}), "pods", json!(["BestEffort"])), Some(1.0));
}
