//! Commits, pull requests, diffs, blame and links.

use sentinel_domain::{FailureKind::*, evidence::Source};
use sentinel_providers::source::{CodeSource, Provider, RepositorySource};

use super::*;

#[tokio::test]
async fn every_scenario_reads_as_its_files_say() {
    let mut compared = 0;
    for folder in fs::read_dir(concat!(env!("CARGO_MANIFEST_DIR"), "/../scenarios")).unwrap() {
        let folder = folder.unwrap().path();
        if !folder.join("code.json").exists() {
            continue;
        }
        let rig = Rig::of(Story::in_folder(folder));
        let text = |value: &Value| value.as_str().unwrap().to_owned();
        for repository in rig.story.json("code.json")["repositories"].as_array().unwrap() {
            let service = text(&repository["services"][0]);
            let (github, service) =
                (rig.with(vec![in_repository(&service, &text(&repository["name"]))]), service.into());
            for commit in repository["commits"].as_array().unwrap() {
                let pull = github.pull_request_of(&service, &text(&commit["sha"]).into()).await.unwrap();
                assert_eq!(pull.map(|pull| pull.number), commit["pull_request"].as_u64());
            }
            for pull in repository["pull_requests"].as_array().unwrap() {
                let diff = github.diff(&service, pull["number"].as_u64().unwrap()).await.unwrap();
                assert_eq!(json!(each(&diff, |file| json!({"path": file.path, "patch": file.patch}))), pull["files"]);
                compared += 1;
            }
        }
    }
    assert!(compared > 10, "{compared}");
}

#[tokio::test]
async fn a_release_holds_the_commits_since_the_one_before_newest_first() {
    let (rig, version) = (Rig::new(), Name::new("v1.1.0"));
    let commits = rig.github().commits(&web(), &version, Some(&"v1.0.0".into())).await.unwrap();
    assert_eq!((each(&commits, |it| it.sha.clone()), commits.truncated), ((2..=8).rev().map(sha).collect(), false));

    let own = rig.github().commits(&web(), &version, None).await.unwrap();
    let shown = each(&own, |it| (format!("{} {} {}", it.repository, it.author, it.message), it.time));
    assert_eq!(shown, [("acme/web dev8 Change 8".to_owned(), rig.ago(68 * 60))]);
}

#[tokio::test]
async fn a_change_that_touches_the_folder_is_kept_whole_and_any_other_is_a_gap() {
    let (rig, service) = (Rig::new(), "api".into());
    let github = rig.with(vec![api()]);
    let commits = github.commits(&service, &"2.0.0".into(), Some(&"1.0.0".into())).await.unwrap();
    assert_eq!(each(&commits, |it| it.sha.clone()), [sha(7)]);
    assert!(has_gap(&commits, "6 of the release's 7 commits lay outside api"), "{:?}", commits.gaps);
    for diff in [github.diff(&service, 2).await.unwrap(), github.commit_diff(&service, &sha(7)).await.unwrap()] {
        assert_eq!(each(&diff, |it| it.path.clone()), ["api/main.rs", "api-docs/index.md", "site/menu.rs"]);
        assert!(diff.gaps.is_empty());
    }
    let other = github.diff(&service, 3).await.unwrap();
    assert!(other.items.is_empty() && has_gap(&other, "a change to 1 file lay wholly outside api"));
    assert!(github.commits(&service, &sha(7), Some(&sha(6))).await.unwrap().gaps.is_empty());
}

#[tokio::test]
async fn a_pull_request_lists_the_commits_that_undo_it() {
    let rig = Rig::new();
    let landed =
        async |n| rig.github().pull_request_of(&web(), &sha(n)).await.unwrap().map(|it| (it.number, it.commits));
    assert_eq!(landed(2).await, Some((1, vec![sha(2)])));
    assert_eq!(landed(4).await, Some((2, (3..=7).rev().map(sha).collect())));
    assert_eq!(landed(8).await, None);

    let merge = json!({"sha": sha(7), "commit": {}, "parents": [{"sha": sha(2)}, {"sha": sha(6)}]});
    rig.reply([(&sha(7), ok(merge))]);
    assert_eq!(landed(4).await, Some((2, vec![sha(7)])));
}

#[tokio::test]
async fn of_several_pull_requests_the_first_to_be_merged_here_counts() {
    let rig = Rig::new();
    let pull = |number: u64, merged_at: Option<Time>, home: &str| json!({"number": number, "merged_at": merged_at, "user": null, "base": {"repo": {"full_name": home}}});
    let pulls = [
        pull(10, None, "acme/web"),
        pull(11, Some(rig.ago(1)), "acme/web"),
        pull(12, Some(rig.ago(5)), "Acme/Web"),
        pull(13, Some(rig.ago(9)), "upstream/web"),
    ];
    rig.reply([("/pulls", ok(json!(pulls)))]);
    assert_eq!(rig.github().pull_request_of(&web(), &sha(2)).await.unwrap().unwrap().number, 12);
}

#[tokio::test]
async fn a_binary_file_has_an_empty_patch_and_a_withheld_one_is_a_gap() {
    let rig = Rig::new();
    let diff = rig.github().diff(&web(), 1).await.unwrap();
    assert_eq!((each(&diff, |it| it.patch.is_empty()), diff.gaps.len()), (vec![false, true], 0));

    rig.reply([("/files", ok(json!([{"filename": "schema.sql", "changes": 9000}])))]);
    assert!(has_gap(&rig.github().diff(&web(), 1).await.unwrap(), "no diff for 1 large file, such as schema.sql"));
}

#[tokio::test]
async fn blame_names_the_commit_as_of_the_release() {
    let rig = Rig::new();
    let github = rig.with(vec![api()]);
    let blame = async |service: &str, version: &str, path: &str, line| {
        github.blame(&service.into(), &version.into(), &path.into(), line).await.unwrap().map(|commit| commit.sha)
    };
    assert_eq!(blame("web", "v1.1.0", "site/page.rs", 4).await, Some(sha(2)));
    assert_eq!(blame("web", &sha(9), "./site/page.rs", 4).await, Some(sha(9)));
    assert_eq!(blame("web", "v1.1.0", "site/page.rs", 3).await, Some(sha(1)));
    assert_eq!(blame("web", "v1.1.0", "site/page.rs", 201).await, None);
    assert_eq!(blame("web", "v1.1.0", "no\"such}file", 1).await, None);
    assert_eq!(blame("api", "2.0.0", "main.rs", 4).await, Some(sha(7)));
    assert_eq!(blame("api", "2.0.0", "site/menu.rs", 4).await, Some(sha(7)));
}

#[tokio::test]
async fn a_service_without_a_repository_is_told_what_to_add() {
    let rig = Rig::new();
    let ownerless = connect(&Settings { owner: None, ..rig.settings() }, token(stand_in::TOKEN), Vec::new());
    fails(ownerless.repository(&web()).await, Permanent, "add repository = \"OWNER/NAME\" to its [[services]] entry");
    for wrong in ["web", "acme/web/issues", "acme/", "acme/web?x=1"] {
        fails(rig.with(vec![in_repository("web", wrong)]).repository(&web()).await, Permanent, "is no repository");
    }
    fails(rig.github().repository(&"../web".into()).await, Permanent, "is no repository");
    fails(rig.github().commit(&web(), &"main".into()).await, Permanent, "is not a commit's sha");
    assert_eq!(rig.asked("/"), 0);

    let hidden = "acme/shop does not exist, or our credentials may not see it";
    fails(rig.github().commits(&"shop".into(), &"v1.0.0".into(), None).await, Permanent, hidden);
    let pasted = in_repository("site", &format!("{}/acme/web.git", rig.stand_in.server.url()));
    assert_eq!(rig.with(vec![pasted]).repository(&"site".into()).await.unwrap().as_str(), "acme/web");
}

#[test]
fn links_lead_to_the_web_host() {
    let link = |url: Option<&str>, source| {
        let settings = Settings { url: url.map(|url| url.parse().unwrap()), ..Settings::default() };
        let window = Window::new(Time::MIN_UTC, Time::MAX_UTC);
        connect(&settings, token(""), vec![api()]).link(source, &"api".into(), window).unwrap()
    };
    assert_eq!(link(None, Source::Code), "https://github.com/acme/web/commits/HEAD/api");
    assert_eq!(
        link(Some("https://api.t.ghe.example"), Source::Repository),
        "https://t.ghe.example/acme/web/tree/HEAD/api"
    );
    assert_eq!(
        link(Some("https://api.example/api/v3/"), Source::Changes),
        "https://api.example/acme/web/deployments/production"
    );
}
