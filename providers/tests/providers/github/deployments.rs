//! Deployments as changes.

use std::{
    collections::BTreeSet,
    sync::atomic::{AtomicBool, Ordering},
};

use async_trait::async_trait;
use sentinel_domain::{FailureKind::*, observation::Change};
use sentinel_providers::{
    changes::{Beside, Joined, Record},
    gate,
    source::{ChangeSource, History, Provider},
};

use super::*;

fn steps(changes: &Reading<Change>) -> Vec<String> {
    let name = |version: &Option<Name>| version.as_deref().unwrap_or("none").to_owned();
    each(changes, |it| format!("{}: {:.8} to {:.8}", it.service, name(&it.previous_version), name(&it.version)))
}

fn deployment(id: usize, reference: &str, created_at: Time) -> Value {
    json!({"id": id, "sha": sha(id), "ref": reference, "task": "deploy", "environment": "production", "created_at": created_at})
}

/// Serves these deployments, each of which ended at once in the given state.
fn serve(rig: &Rig, deployments: Vec<(Value, &'static str)>) {
    rig.stand_in.server.intercept(move |request, usual| {
        let is_asked = |it: &Value| request.path.ends_with(&format!("/deployments/{}/statuses", it["id"]));
        match deployments.iter().find(|(it, _)| is_asked(it)) {
            Some((it, state)) => ok(json!([{"state": state, "created_at": it["created_at"]}])),
            None if request.path.ends_with("/deployments") => ok(deployments.iter().map(|it| it.0.clone()).collect()),
            None => usual(request),
        }
    });
}

#[tokio::test]
async fn the_environments_deployments_are_changes_from_when_they_began() {
    let rig = Rig::new();
    rig.stand_in.cut_pages_at(2);
    let changes = rig.github().changes(&rig.last(360, Some("web"))).await.unwrap();
    assert_eq!(steps(&changes), ["web: 0.9 to v1.0.0", "web: v1.0.0 to v1.1.0"]);
    assert_eq!((each(&changes, |it| it.time), changes.truncated), (vec![rig.ago(300), rig.ago(60)], false));

    let earlier = Question { service: Some(web()), window: Window::new(rig.ago(360), rig.ago(61)) };
    assert_eq!(steps(&rig.github().changes(&earlier).await.unwrap()), ["web: 0.9 to v1.0.0"]);
    let quiet = rig.github().changes(&rig.last(30, Some("web"))).await.unwrap();
    assert_eq!((quiet.items.len(), quiet.newest), (0, Some(rig.ago(60))));
}

#[tokio::test]
async fn a_deployment_that_did_not_succeed_is_a_gap_and_a_branch_gives_its_sha() {
    let rig = Rig::new();
    serve(
        &rig,
        vec![
            (deployment(1, "refs/tags/v1.0.0", rig.ago(500)), "success"),
            (deployment(9, "main", rig.ago(10)), "success"),
            (deployment(3, "v1.1.0", rig.ago(30)), "success"),
            (deployment(8, "v1.1.0", rig.ago(20)), "failure"),
        ],
    );
    let changes = rig.github().changes(&rig.last(60, Some("web"))).await.unwrap();
    // The tag of the first no longer leads to what was deployed.
    assert_eq!(steps(&changes), ["web: v1.0.0 to abc3abc3", "web: abc3abc3 to abc9abc9"]);
    assert!(has_gap(&changes, "the deployment of abc8abc8ab from acme/web"));
}

#[tokio::test]
async fn a_shared_repositorys_deployments_go_to_the_service_that_they_name() {
    let rig = Rig::new();
    let with = |mut deployment: Value, field: &str, value: Value| {
        deployment[field] = value;
        (deployment, "success")
    };
    serve(
        &rig,
        vec![
            (deployment(2, "api-v1.0.0", rig.ago(50)), "success"),
            with(deployment(3, "main", rig.ago(40)), "task", json!("deploy:site")),
            with(deployment(4, "main", rig.ago(30)), "payload", json!(r#"{"service": "api"}"#)),
            (deployment(5, "main", rig.ago(20)), "success"),
        ],
    );
    let site = Entry { path: Some("site".into()), ..in_repository("site", "acme/web") };
    let changes = rig.with(vec![api(), site]).changes(&rig.last(60, None)).await.unwrap();
    assert_eq!(steps(&changes), ["api: none to v1.0.0", "site: none to abc3abc3", "api: v1.0.0 to abc4abc4"]);
    assert!(has_gap(&changes, "does not say which service it is for"));
}

#[tokio::test]
async fn one_repository_that_fails_is_a_gap_and_all_of_them_a_failure() {
    let rig = Rig::new();
    let changes = rig.with(vec![Entry::named("web"), Entry::named("shop")]).changes(&rig.last(90, None)).await.unwrap();
    assert_eq!(steps(&changes), ["web: v1.0.0 to v1.1.0"]);
    assert_eq!(changes.gaps[0].service, Some("shop".into()));
    fails(rig.with(vec![Entry::named("shop")]).changes(&rig.last(90, None)).await, Permanent, "may not see it");
    assert!(has_gap(&rig.with(Vec::new()).changes(&rig.last(90, None)).await.unwrap(), "add [[services]] entries"));

    serve(&rig, Vec::new());
    let none = rig.github().changes(&rig.last(90, None)).await.unwrap();
    assert!(none.newest.is_none() && has_gap(&none, "records no successful deployment to production"));
}

#[tokio::test]
async fn deployments_and_repositories_are_bounded_and_a_success_is_read_once() {
    let rig = Rig::new();
    serve(&rig, (1..=50).map(|id| (deployment(id, "main", rig.ago(id as i64)), "success")).collect());
    let github = rig.github();
    for _ in 0..2 {
        let changes = github.changes(&rig.last(60, Some("web"))).await.unwrap();
        assert_eq!((changes.items.len(), changes.truncated, rig.asked("/statuses")), (30, true, 30));
    }

    serve(&rig, Vec::new());
    let many = rig.with((0..45).map(|n| Entry::named(format!("many{n}"))).collect());
    assert!(many.changes(&rig.last(60, None)).await.unwrap().truncated);
    assert_eq!(rig.asked("/many"), 40);
}

#[tokio::test]
async fn the_golden_paths_deploys_are_those_of_its_files() {
    let rig = Rig::of(Story::built_in("golden_path"));
    let mut rows = rig.story.rows("changes.jsonl");
    rows.retain(|row| row["kind"] == "deploy");
    let entries =
        ["payment-service", "inventory-service", "cart-service"].map(|it| in_repository(it, &format!("shop/{it}")));
    let changes = rig.with(entries.to_vec()).changes(&rig.last(7 * 24 * 60, None)).await.unwrap();
    let shown = |row: &Value| json!([row["time"], row["service"], row["previous_version"], row["version"]]);
    let found = each(&changes, |it| json!([it.time, it.service, it.previous_version, it.version]));
    assert_eq!(found, rows.iter().map(shown).collect::<Vec<_>>());
}

fn many(count: usize) -> Vec<Entry> {
    (0..count).map(|n| Entry::named(format!("many{n}"))).collect()
}

/// A cluster that runs these services, none of which has changed.
struct Quiet(Vec<Entry>);

impl Provider for Quiet {
    fn name(&self) -> &'static str {
        "kubernetes"
    }
}

#[async_trait]
impl ChangeSource for Quiet {
    async fn changes(&self, _: &Question) -> Answer<Reading<Change>> {
        Ok(Reading::from_iter([]))
    }

    async fn history(&self, question: &Question, _: &BTreeSet<ServiceName>) -> Answer<History> {
        Ok(History {
            changes: self.changes(question).await?,
            covers: self.0.iter().map(|it| it.name.clone()).collect(),
        })
    }
}

#[tokio::test]
async fn it_is_asked_only_for_deploys_that_no_record_before_it_covers() {
    let rig = Rig::new();
    let joined = |deploys_from: &[&str]| {
        let github = rig.with([many(45), vec![Entry::named("web")]].concat());
        let records = vec![
            Record { source: Arc::new(Quiet(many(45))), beside: Beside::Rollbacks },
            Record { source: Arc::new(github), beside: Beside::Nothing },
        ];
        Joined::new(records, deploys_from).unwrap()
    };
    let (last, all) = (joined(&["kubernetes", "github"]), rig.last(90, None));
    last.changes(&rig.last(90, Some("many7"))).await.unwrap();
    last.settings(&all).await.unwrap();
    joined(&["github"]).settings(&all).await.unwrap();
    joined(&["kubernetes"]).changes(&all).await.unwrap();
    let alone = Joined::new(vec![Record { source: Arc::new(rig.github()), beside: Beside::Nothing }], &["github"]);
    assert!(has_gap(&alone.unwrap().settings(&all).await.unwrap(), "no history of configuration or flags"));
    assert_eq!(rig.asked("/"), 0);

    let changes = last.changes(&all).await.unwrap();
    assert_eq!(steps(&changes), ["web: v1.0.0 to v1.1.0"]);
    assert_eq!((changes.truncated, rig.asked("/many")), (false, 0));
}

#[tokio::test]
async fn many_busy_services_give_their_newest_deploys_for_three_requests_each() {
    let rig = Rig::new();
    serve(&rig, (1..=12).map(|id| (deployment(id, "main", rig.ago(id as i64)), "success")).collect());
    let changes = rig.with(many(40)).changes(&rig.last(60, None)).await.unwrap();
    assert_eq!((changes.items.len(), changes.truncated, rig.asked("/")), (80, true, 120));
    assert_eq!(steps(&changes).last().unwrap(), "many9: abc2abc2 to abc1abc1");
}

/// Never answers its first request.
#[derive(Default)]
struct Stalling(AtomicBool);

#[async_trait]
impl Gate for Stalling {
    async fn run(&self, request: gate::Request) -> Result<gate::Reply, Failure> {
        if !self.0.swap(true, Ordering::SeqCst) {
            std::future::pending::<()>().await;
        }
        // A paused clock stands still while a blocking task runs.
        let runtime = tokio::runtime::Handle::current();
        tokio::task::spawn_blocking(move || runtime.block_on((request.attempt)())).await.unwrap()
    }
}

#[tokio::test(start_paused = true)]
async fn a_repository_that_outlasts_the_time_budget_is_a_gap_beside_the_others_deploys() {
    let rig = Rig::new();
    let github = || {
        let entries = catalogue(vec![Entry::named("slow"), Entry::named("web")]);
        let gates = |_: &str| Arc::new(Stalling::default()) as Arc<dyn Gate>;
        GitHub::connect(&rig.settings(), token(stand_in::TOKEN), &Network::default(), entries, &gates).unwrap()
    };
    let changes = github().changes(&rig.last(90, None)).await.unwrap();
    assert_eq!(steps(&changes), ["web: v1.0.0 to v1.1.0"]);
    assert!(has_gap(&changes, "the deployments of 1 service within 10 s"));
    fails(github().changes(&rig.last(90, Some("slow"))).await, Timeout, "acme/slow within 10 s");
}
