//! Our requests against GitHub's specification, and its recorded replies against our reading.

use std::{collections::BTreeSet, time::Duration};

use sentinel_domain::{
    Digest,
    FailureKind::*,
    observation::{BuildResult, PathContents, SourceFile},
};
use sentinel_providers::{
    catalog::{Draft, DraftBranch, PipelineSource},
    github::{
        Pipelines,
        webhook::{self, Webhook},
    },
    issues::{IssueTracker, Which},
    source::{ChangeSource, CodeSource, Preflight, RepositorySource},
};
use sentinel_stand_ins::contract::{Recorded, Spec};

use super::{
    app::{app_with, as_app},
    *,
};

/// What we ask that the specification at hand does not describe, and why.
const OUTSIDE: [(&str, &str); 3] = [
    ("/graphql", "it has a schema of its own"),
    ("/app/installations", "it was trimmed from this copy"),
    ("/repos/acme/web/contents", "it is /contents/{path} for the root, and OpenAPI allows no empty parameter"),
];

#[tokio::test]
#[ignore = "needs SENTINEL_SHARED"]
async fn every_kind_of_request_fits_the_specification() {
    let rig = Rig::new();
    let (github, service, new, old) =
        (as_app(&rig.settings(), vec![api()]), "api".into(), "2.0.0".into(), "1.0.0".into());
    let failed = json!({"workflow_runs": [{"id": 1, "workflow_id": 1, "conclusion": "failure"}]});
    rig.reply([
        ("/runs", ok(failed)),
        ("/contents/api", ok(json!([{"name": "NEWS", "path": "api/NEWS", "type": "file"}]))),
        ("/NEWS", ok(json!({"encoding": "base64", "content": ""}))),
    ]);
    github.prove().await.unwrap();
    as_app(&rig.settings(), Vec::new()).prove().await.unwrap();
    github.commits(&service, &new, Some(&old)).await.unwrap();
    github.pull_request_of(&service, &sha(4)).await.unwrap();
    github.diff(&service, 2).await.unwrap();
    github.commit_diff(&service, &sha(7)).await.unwrap();
    github.blame(&service, &new, &"main.rs".into(), 1).await.unwrap();
    github.dependency_changes(&service, &new, &old).await.unwrap();
    github.release_notes(&service, &sha(7)).await.unwrap();
    github.release_notes(&web(), &sha(7)).await.unwrap();
    github.pipelines(&service, &new).await.unwrap();
    github.checks(&service, &new).await.unwrap();
    github.comment(&service, 2, &note("m", &["Text"])).await.unwrap();
    rig.github().changes(&rig.last(600, None)).await.unwrap();
    rig.reply([("/deployments", ok(json!([{"id": 1, "sha": sha(1), "ref": "r1", "created_at": rig.now}])))]);
    rig.github().release_commit(&web(), &"r1".into()).await.unwrap();

    let (spec, mut outside) = (Spec::load("github/openapi.json"), BTreeSet::new());
    for request in rig.stand_in.server.requests() {
        if !spec.has_route(&request) {
            outside.insert(request.path);
            continue;
        }
        spec.check(&request);
        assert_eq!(request.header("x-github-api-version"), Some("2022-11-28"));
    }
    assert_eq!(outside, OUTSIDE.iter().map(|(path, _)| (*path).to_owned()).collect());
    for route in ["/jobs", "/NEWS", "/git/ref/", "/rate_limit", "/web/installation", "/statuses", "/dependency-graph"] {
        assert!(rig.asked(route) > 0, "{route}");
    }
}

/// The recordings, with every link led to the stand-in.
struct Tape {
    rig: Rig,
    recorded: Recorded,
}

impl Tape {
    fn response(&self, name: &str) -> Response {
        let mut response = self.recorded.response(name);
        for (_, value) in &mut response.headers {
            *value = value.replace("https://api.github.com", &self.rig.stand_in.server.url());
        }
        response
    }

    fn edited(&self, name: &str, edit: impl FnOnce(&mut Value)) -> Response {
        let mut response = self.response(name);
        let mut body = serde_json::from_str(&response.body).unwrap();
        edit(&mut body);
        response.body = body.to_string();
        response
    }

    /// A new provider, for which paths with these ends get these recordings.
    fn play<const N: usize>(&self, replies: [(&str, &str); N]) -> GitHub {
        self.rig.reply(replies.map(|(end, name)| (end, self.response(name))));
        self.rig.github()
    }
}

#[tokio::test]
#[ignore = "needs SENTINEL_SHARED"]
async fn every_recorded_reply_is_read_as_what_it_says() {
    let tape = Tape { rig: Rig::new(), recorded: Recorded::of("github") };
    commits(&tape).await;
    pulls(&tape).await;
    releases(&tape).await;
    builds(&tape).await;
    errors(&tape).await;
    app(&tape).await;
    issues(&tape).await;
    draft(&tape).await;
    webhooks(&tape);
    tape.recorded.assert_all_used(&[
        ("oauth_access_token", "it belongs to the OAuth install"),
        ("git_*", "files are written one at a time, no ref is moved, and commits are read with their accounts"),
        ("sub_issue*", "issues are cross-linked, and none is another's child"),
        ("release_latest", "a release is looked for by its tag"),
    ]);
}

fn time(text: &str) -> Time {
    text.parse().unwrap()
}

async fn commits(tape: &Tape) {
    let (new, old, range) = ("v1.1.0".into(), "v1.0.0".into(), format!("web/compare/{}...{}", sha(1), sha(8)));
    let found = tape.play([(&range, "compare")]).commits(&web(), &new, Some(&old)).await.unwrap();
    assert_eq!(each(&found, |it| format!("{:.7}", it.sha)), ["ecda065", "0cec0d2", "cb03131", "5bb654d"]);
    assert_eq!(
        (&*found.items[0].author, found.items[0].time, found.truncated),
        ("jacquev6", time("2012-05-25T17:14:34Z"), false)
    );
    let part = tape.play([(&range, "compare_paged")]).commits(&web(), &new, Some(&old)).await.unwrap();
    assert_eq!((part.items.len(), part.truncated), (2, true));

    let (sha, last) =
        (Name::new("4bf07a2f5123f78fc6759bc2ade0c74154c1ba86"), ok(json!({"files": [{"filename": "last"}]})));
    tape.rig.reply([(&format!("web/commits/{sha}"), tape.response("commit_get_files_paged")), (&sha, last)]);
    let commit = tape.rig.github().commit(&web(), &sha).await.unwrap();
    assert_eq!((&*commit.author, commit.time), ("EnricoMi", time("2026-01-07T10:58:52Z")));
    let files = tape.rig.github().commit_diff(&web(), &sha).await.unwrap();
    assert_eq!(each(&files, |it| it.path.clone()), ["github/Commit.py", "github/GithubObject.py", "last"]);

    let path = "README".into();
    let culprit =
        tape.play([("/graphql", "graphql_blame.assembled")]).blame(&web(), &new, &path, 3).await.unwrap().unwrap();
    assert_eq!((&*culprit.sha, &*culprit.author), (&*"1".repeat(40), "Example Author"));
    fails(
        tape.play([("/graphql", "graphql_error_with_200")]).blame(&web(), &new, &path, 3).await,
        Permanent,
        "Could not resolve",
    );
}

async fn pulls(tape: &Tape) {
    for name in ["commit_pulls_empty", "commit_pulls_two", "commit_pulls"] {
        // The last is that of a fork's parent.
        assert_eq!(tape.play([("/pulls", name)]).pull_request_of(&web(), &sha(2)).await, Ok(None));
    }
    let tip = json!({"sha": "e44d11d565c022496544dd6ed1f19a8d718c2b0c", "commit": {}, "parents": [{"sha": sha(1)}]});
    tape.rig.reply([
        ("/pulls", tape.response("commit_pulls")),
        ("2b0c", ok(tip)),
        ("/commits", tape.response("commits_list_with_link")),
    ]);
    let github = tape.rig.with(vec![in_repository("web", "PyGithub/PyGithub")]);
    let pull = github.pull_request_of(&web(), &sha(2)).await.unwrap().unwrap();
    assert_eq!((pull.number, &*pull.title, &*pull.author), (1431, "Add support for list user projects", "ahhda"));
    assert_eq!(pull.merged_at, Some(time("2020-03-11T01:40:26Z")));
    assert_eq!(pull.commits.iter().map(|it| &it[..7]).collect::<Vec<_>>(), ["0791cc7", "9f7850b"]);

    let diff = tape.play([("/files", "pull_files")]).diff(&web(), 1).await.unwrap();
    assert_eq!((diff.items.len(), &*diff.items[4].path), (5, "src/github/Commit.py"));
    assert!(diff.items[0].patch.starts_with("@@ -70,7 +70,7 @@"));

    let note = note("m", &["Text"]);
    fails(tape.play([("/pulls/1", "pull_get")]).comment(&web(), 1, &note).await, Permanent, "is not private");
    let [list, created] = ["issue_comments_list", "issue_comment_create"].map(|name| tape.response(name));
    tape.rig.stand_in.server.intercept(move |request, usual| {
        match (request.path.ends_with("/comments"), &*request.method) {
            (true, "GET") => list.clone(),
            (true, _) => created.clone(),
            _ => usual(request),
        }
    });
    assert_eq!(tape.rig.github().comment(&web(), 1, &note).await.unwrap().as_str(), "acme/web#1");
    assert_eq!(tape.rig.stand_in.server.requests().last().unwrap().method, "POST");

    // Issues have what is read of a comment, so their pages can show how real `Link` headers are followed.
    let pages = [1, 2, 5].map(|page| tape.response(&format!("issues_paginated_page{page}")));
    tape.rig.stand_in.server.intercept(move |request, usual| match request.parameter("page").as_deref() {
        Some("2") => pages[1].clone(),
        Some("3") => pages[2].clone(),
        _ if request.method == "GET" && request.path.ends_with("/comments") => pages[0].clone(),
        _ => usual(request),
    });
    tape.rig.github().comment(&web(), 1, &note).await.unwrap();
    assert_eq!(tape.rig.asked("/repositories/1000/issues"), 2);
}

async fn releases(tape: &Tape) {
    let tagged = || ("/tags/v1.54.0.1", ok(json!({"sha": sha(1), "commit": {}})));
    tape.rig.reply([tagged(), ("/releases", tape.response("releases_list"))]);
    let notes = tape.rig.github().release_notes(&web(), &"1.54.0.1".into()).await.unwrap().unwrap();
    assert!(notes.origin == "v1.54.0.1" && notes.text.starts_with("* Hotfix release"));
    changelog(tape).await;

    let deployed = ok(json!([{"id": 1, "sha": sha(1), "ref": "r1", "created_at": tape.rig.now}]));
    tape.rig.reply([("/deployments", deployed), ("/heads/r1", tape.response("git_ref_get"))]);
    fails(tape.rig.github().release_commit(&web(), &"r1".into()).await, Permanent, "is a branch");

    let question = Question { service: Some(web()), window: Window::new(time("2020-08-26T00:00:00Z"), tape.rig.now) };
    let queued = tape
        .play([("/deployments", "deployments_list"), ("/statuses", "deployment_statuses")])
        .changes(&question)
        .await
        .unwrap();
    assert!(queued.items.is_empty() && has_gap(&queued, "743f5a58b0 from acme/web"));
    let success = ok(json!([{"state": "success", "created_at": "2020-08-26T12:00:00Z"}]));
    tape.rig.reply([("/deployments", tape.response("deployments_list")), ("/statuses", success)]);
    let changes =
        each(&tape.rig.github().changes(&question).await.unwrap(), |it| (it.time, it.version.clone().unwrap()));
    assert_eq!(changes, [(time("2020-08-26T11:40:41Z"), "743f5a58b0bce91c4eab744ff7e39dfca9e6e8a5".into())]);

    let github = tape.play([(&format!("{}...{}", sha(1), sha(8)), "dependency_graph_compare.example")]);
    let found = github.dependency_changes(&web(), &sha(8), &sha(1)).await.unwrap();
    let shown = each(&found, |it| json!([it.manifest, it.name, it.from, it.to, it.vulnerabilities]));
    assert_eq!(
        shown,
        [json!(["Gemfile", "ruby-openid", null, "2.7.0", 1]), json!(["package.json", "helmet", "4.6.0", "5.0.0", 0])]
    );
}

/// The recorded folder holds no changelog and the recorded file no heading, so each is also given one.
async fn changelog(tape: &Tape) {
    let notes = async || tape.rig.github().release_notes(&web(), &"v1.0.0".into()).await.unwrap();
    let none = || ("/releases", ok(json!([])));
    tape.rig.reply([none(), ("/contents", tape.response("contents_dir"))]);
    assert_eq!((notes().await, tape.rig.asked("/contents/")), (None, 0));

    let listing = tape.edited("contents_dir", |files| files[2]["name"] = "CHANGELOG.md".into());
    let file = tape.edited("contents_file", |file| {
        // "# 1.0.0\n\n", which is whole in base64.
        file["content"] = format!("IyAxLjAuMAoK\n{}", file["content"].as_str().unwrap()).into();
    });
    tape.rig.reply([none(), ("/contents", listing), ("/contents/CONTRIBUTING.md", file)]);
    let found = notes().await.unwrap();
    assert_eq!((&*found.origin, &*found.text), ("CONTRIBUTING.md", "thanks for reading me"));
}

async fn builds(tape: &Tape) {
    let found = tape
        .play([("/check-runs", "check_runs"), ("/status", "combined_status")])
        .checks(&web(), &sha(1))
        .await
        .unwrap();
    let others: Vec<_> =
        found.iter().filter(|it| it.result != BuildResult::Passed).map(|it| (&*it.name, it.result)).collect();
    assert_eq!((found.items.len(), others), (10, vec![("test (Python 3.6)", BuildResult::Failed)]));
    assert_eq!((&*found.items[4].name, found.items[4].finished_at), ("jenkins/js", Some(time("2015-12-14T12:54:25Z"))));

    let runs = tape.play([("/runs", "workflow_runs")]).pipelines(&web(), &sha(1)).await.unwrap();
    assert_eq!(each(&runs, |it| (it.name.clone(), it.result)), [("CI".to_owned(), BuildResult::Passed)]);
    let failed = ok(json!({"workflow_runs": [{"id": 1, "workflow_id": 1, "conclusion": "failure"}]}));
    tape.rig.reply([("/runs", failed.clone()), ("/jobs", tape.response("workflow_jobs"))]);
    let runs = tape.rig.github().pipelines(&web(), &sha(1)).await.unwrap();
    assert_eq!((runs.items[0].failures.len(), runs.gaps.len()), (0, 0));

    // Every recorded job passed, and only a failed one shows its names.
    let jobs = tape.edited("workflow_jobs", |body| {
        for pointer in ["/jobs/1", "/jobs/1/steps/4", "/jobs/3"] {
            body.pointer_mut(pointer).unwrap()["conclusion"] = "failure".into();
        }
    });
    tape.rig.reply([("/runs", failed), ("/jobs", jobs)]);
    let runs = tape.rig.github().pipelines(&web(), &sha(1)).await.unwrap();
    assert_eq!(runs.items[0].failures, ["test (Python 3.8): Run tests", "test (Python 3.10)"]);
}

async fn errors(tape: &Tape) {
    for (name, kind, words, pause) in [
        ("error_401_bad_credentials", Authorization, "Bad credentials", None),
        ("error_403_permission", Authorization, "Must have admin rights", None),
        ("error_403_primary_limit", RateLimit, "Rate Limit Exceeded", Some(60)),
        ("error_403_secondary_limit.sdk", RateLimit, "secondary rate limit", Some(60)),
        ("error_429_secondary_limit.sdk", RateLimit, "secondary rate limit", Some(8)),
        ("error_404", Permanent, "may not see it", None),
        ("error_422_pull_exists", Permanent, "Validation Failed: A pull request already exists", None),
        ("error_422_validation", Permanent, "Validation Failed: color is invalid", None),
        ("error_503_html", Retryable, "HTTP 503", None),
    ] {
        let failure = fails(tape.play([("/files", name)]).diff(&web(), 1).await, kind, words);
        assert_eq!(failure.retry_after, pause.map(Duration::from_secs), "{name}");
    }
    tape.rig.reply([
        ("/web", tape.response("redirect_301")),
        ("/repositories/638123443", ok(json!({"full_name": "acme/new"}))),
    ]);
    assert_eq!(tape.rig.github().repository(&web()).await.unwrap().as_str(), "acme/new");
}

async fn app(tape: &Tape) {
    let keys = async |name| {
        tape.play([("/installation", "repo_installation"), ("/installations/30614431/access_tokens", name)]);
        app_with(&stand_in::pkcs1_key(), &tape.rig.settings(), vec![api()]).unwrap().keys().await
    };
    assert!(keys("installation_token").await.unwrap().holds(&"PLACEHOLDER_TOKEN".into()));
    fails(keys("error_401_expired_jwt").await, Authorization, "'Expiration time' claim");
    fails(keys("error_422_token_permissions").await, Permanent, "not granted");
}

async fn issues(tape: &Tape) {
    let (web, body) = (Name::new("acme/web"), |name: &str| tape.recorded.file(name)["response"]["body"].clone());
    let url = |issue: &Value| issue["html_url"].as_str().unwrap().to_owned();
    let got = tape.play([("/issues/1", "issue_get")]).issue(&web, 1).await.unwrap().unwrap();
    assert_eq!((got.url.to_string(), json!(got.title)), (url(&body("issue_get")), body("issue_get")["title"].clone()));
    let made = tape.play([("/issues", "issue_create")]).create(&web, "T", "B", &[]).await.unwrap();
    assert_eq!((made.url.to_string(), made.is_open, made.labels.is_empty()), (url(&body("issue_create")), true, true));
    let github = tape.play([("/issues/1", "issue_close"), ("/labels", "issue_labels_add")]);
    github.close_as_not_planned(&web, 1).await.unwrap();
    assert!(!github.issue(&web, 1).await.unwrap().unwrap().is_open);
    assert_eq!(github.add_labels(&web, 1, &["x".into()]).await.unwrap(), ["addLabels_label_name_1".into()]);

    let listed = tape.play([("/issues", "issues_list")]).issues(&web, Which::Latest).await.unwrap();
    let recorded = body("issues_list");
    let issues = recorded.as_array().unwrap().iter().filter(|it| it.get("pull_request").is_none());
    assert_eq!(Vec::from_iter(listed.iter().map(|it| it.url.to_string())), Vec::from_iter(issues.map(url)));
    let first = url(&body("search_issues")["items"][0]);
    let own = Name::new(first.split('/').skip(3).take(2).collect::<Vec<_>>().join("/"));
    let github = tape.play([("/search/issues", "search_issues")]);
    assert_eq!(github.search(&own, "x").await.unwrap()[0].url.to_string(), first);
    assert_eq!(github.search(&web, "x").await.unwrap(), []);
}

async fn draft(tape: &Tape) {
    let replies = [
        ("/main", "git_ref_get"),
        ("/refs", "git_ref_create"),
        ("/a.sql", "contents_put"),
        ("/pulls", "pull_create_draft"),
    ];
    let (replies, file) = (replies.map(|(end, name)| (end, tape.response(name))), tape.response("contents_file"));
    tape.rig.reply([("/a.sql", file.clone())]);
    let Some(PathContents::Text(text)) = tape.rig.github().contents(&"acme/web".into(), "a.sql").await.unwrap() else {
        panic!("it is a text")
    };
    tape.rig.stand_in.server.intercept(move |request, _| {
        match (request.method.as_str(), request.path.rsplit('/').next()) {
            ("GET", Some("pulls")) => ok(json!([])),
            ("GET", Some("web")) => ok(json!({"default_branch": "main"})),
            ("GET", Some("a.sql")) => file.clone(),
            _ => replies.iter().find(|(end, _)| request.path.ends_with(end)).unwrap().1.clone(),
        }
    });
    let files = vec![(SourceFile { path: "a.sql".into(), text }, "select 1".into())];
    let draft = Draft { branch: DraftBranch::of(&Digest::of(&1)), title: "T".into(), body: "B".into(), files };
    let link = Pipelines::new(tape.rig.github().into(), &"acme/web".into(), "models".into()).propose(&draft).await;
    assert_eq!(link.unwrap(), tape.recorded.file("pull_create_draft")["response"]["body"]["html_url"]);
}

fn webhooks(tape: &Tape) {
    for (name, is_taken) in [
        ("issues_opened", true),
        ("issues_opened_with_empty_body", true),
        ("issues_reopened", true),
        ("issues_edited", false),
        ("issues_labeled", false),
        ("issue_comment_created", false),
        ("deployment_status", false),
        ("ping", false),
    ] {
        let file = tape.recorded.file(&format!("webhook_{name}.example"));
        let parsed = webhook::parse(file["headers"]["x-github-event"].as_str(), file["body"].to_string().as_bytes());
        assert_eq!(matches!(parsed.unwrap(), Webhook::Untriaged { .. }), is_taken, "{name}");
    }
    let vector = tape.recorded.file("webhook_signed.vector");
    let (secret, signature) =
        (vector["secrets"][0].as_str().unwrap().into(), vector["headers"]["x-hub-signature-256"].as_str());
    assert_eq!(webhook::verify(&secret, signature, vector["body"].as_str().unwrap().as_bytes()), Ok(()));
    assert!(webhook::verify(&secret, signature, b"Hello, World?").is_err());
}
