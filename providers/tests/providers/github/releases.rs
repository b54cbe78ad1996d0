//! From a version to its commit, and to its notes.

use base64::{Engine, prelude::BASE64_STANDARD};
use sentinel_domain::FailureKind::*;
use sentinel_providers::source::RepositorySource;

use super::*;

#[tokio::test]
async fn a_version_leads_to_its_commit_by_tag_or_by_sha() {
    let rig = Rig::new();
    let github = rig.with(vec![api()]);
    for (service, version, commit, found_by) in [
        ("web", "v1.1.0", 8, "the tag v1.1.0"),
        ("web", "1.1.0", 8, "the tag v1.1.0"),
        ("web", "v0.9", 1, "the tag 0.9"),
        ("web", "v1.1.0@sha256:abc3abc3abc3", 8, "the tag v1.1.0"),
        ("api", "1.0.0", 2, "the tag api-v1.0.0"),
        ("api", "api-v2.0.0", 9, "the tag api-v2.0.0"),
        ("web", "abc3abc", 3, "the sha abc3abc"),
        ("web", "sha-ABC4ABC", 4, "the sha ABC4ABC"),
        ("web", "main-20260101-1234567-abc5abc", 5, "the sha abc5abc"),
        ("web", "1.2.3+abc6abc", 6, "the sha abc6abc"),
        ("web", "v1.0.0-6-gabc7abc", 7, "the sha abc7abc"),
        ("web", &sha(2), 2, "the sha abc2"),
    ] {
        let found = github.release_commit(&service.into(), &version.into()).await.unwrap();
        assert!(found.sha == sha(commit) && found.found_by.starts_with(found_by), "{version}: {found:?}");
    }
    // That tag is another service's.
    fails(github.release_commit(&"api".into(), &"v1.1.0".into()).await, Permanent, "set tag_prefix");
}

#[tokio::test]
async fn a_moving_name_or_an_expression_is_never_a_release() {
    let rig = Rig::new();
    for version in ["latest", "main", "v2-latest", "sha256:abc3abc3"] {
        fails(rig.github().release_commit(&web(), &version.into()).await, Permanent, "names no one release");
    }
    for version in ["v1.1.0~1", "../../1", "v1.0.0..v1.1.0"] {
        fails(
            rig.github().release_commit(&web(), &version.into()).await,
            Permanent,
            "has no tag, commit or deployment",
        );
    }
    assert_eq!(rig.asked("/commits"), 0);

    rig.reply([("/commits/1234567", ok(json!({"sha": sha(9), "commit": {}})))]);
    fails(rig.github().release_commit(&web(), &"1234567".into()).await, Permanent, "has no tag, commit or deployment");
}

#[tokio::test]
async fn a_deployments_ref_counts_unless_it_moves() {
    let rig = Rig::new();
    let deployment = |n| json!({"id": n, "sha": sha(n), "ref": "build-77", "created_at": rig.now});
    let find = async || rig.github().release_commit(&web(), &"build-77".into()).await;
    rig.reply([("/deployments", ok(json!([deployment(3)])))]);
    let found = find().await.unwrap();
    assert_eq!((found.sha, found.found_by.as_str()), (sha(3), "the deployment of build-77"));

    rig.reply([("/deployments", ok(json!([deployment(3), deployment(4)])))]);
    fails(find().await, Permanent, "is a branch");
    rig.reply([("/deployments", ok(json!([deployment(3)]))), ("/heads/build-77", ok(json!({})))]);
    fails(find().await, Permanent, "is a branch");
}

#[tokio::test]
async fn a_tag_and_its_commit_are_read_once() {
    let rig = Rig::new();
    let github = rig.github();
    for _ in 0..2 {
        let release = github.release_commit(&web(), &"v1.1.0".into()).await.unwrap();
        assert_eq!(github.commit(&web(), &release.sha).await.unwrap().message, "Change 8");
    }
    assert_eq!(rig.asked("/"), 1);
}

#[tokio::test]
async fn notes_are_those_of_the_published_release() {
    let rig = Rig::new();
    rig.stand_in.cut_pages_at(2);
    let notes = rig.github().release_notes(&web(), &"1.0.0".into()).await.unwrap().unwrap();
    assert_eq!((notes.origin.as_str(), notes.text.as_str()), ("v1.0.0", "* Change 1\r\n"));

    rig.reply([("/releases", ok(json!([{"tag_name": "v1.0.0", "draft": true, "body": "Soon"}])))]);
    assert_eq!(rig.github().release_notes(&web(), &"1.0.0".into()).await.unwrap(), None);
}

#[tokio::test]
async fn without_a_release_the_changelogs_section_is_taken() {
    let rig = Rig::new();
    let listing = ["NEWS", "Changelog.md"].map(|name| json!({"name": name, "path": name, "type": "file"}));
    let notes = async |file: Value| {
        rig.reply([("/releases", ok(json!([]))), ("/contents", ok(json!(listing))), ("/Changelog.md", ok(file))]);
        rig.github().release_notes(&web(), &"v1.1.0".into()).await
    };
    for (text, wanted) in [
        (
            "# Log\n## [11.1.0]\nno\n## 1.1.0-rc1\nno\n## [1.1.0] - 2026-01-08\n### Go 1.22\n- a\n\n## Older\nno",
            Some("### Go 1.22\n- a"),
        ),
        (
            "## [1.2.0](http://x/compare/v1.1.0...v1.2.0)\nno\n# [1.1.0](http://x)\nyes\n## [1.0.1](http://x)\nno",
            Some("yes"),
        ),
        ("\u{feff}## v1.1.0\r\n```\r\n# 1.0.0\r\n```\r\n", Some("```\n# 1.0.0\n```")),
        ("Version 1.1.0\n-------------\n\n- a\n\nVersion 1.0.0\n-------------\nno", Some("- a")),
        ("## 1.2.0 (replaces 1.1.0)\nno", None),
    ] {
        let content: String = text.as_bytes().chunks(45).map(|line| BASE64_STANDARD.encode(line) + "\n").collect();
        let found = notes(json!({"encoding": "base64", "content": content})).await.unwrap();
        assert_eq!(found.as_ref().map(|it| (&*it.origin, &*it.text)), wanted.map(|text| ("Changelog.md", text)));
    }
    fails(notes(json!({"encoding": "none", "content": ""})).await, Permanent, "over 1 MB");
}
