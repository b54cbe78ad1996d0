//! The tools that read what a code host keeps about a release.

use sentinel_domain::{
    Name, ServiceName,
    finding::{DiffOrigin, DiffSummary, StackFrame},
    observation::*,
    tool::inputs::*,
};
use sentinel_providers::source::Sources;

use crate::{background::Background, case::*};

const SHA: &str = "0123456789abcdef";

pub fn cases() -> Vec<Case> {
    [commits(), dependencies(), notes(), builds()].into_iter().flatten().collect()
}

fn web() -> ServiceName {
    "web".into()
}

fn v2() -> Name {
    "v2".into()
}

fn given(fill: impl FnOnce(&mut Background)) -> Sources {
    let mut background = Background::default();
    fill(&mut background);
    background.beside(Sources::default())
}

fn commits() -> Vec<Case> {
    let commit = |author: &str| Commit {
        repository: "acme/web".into(),
        sha: SHA.into(),
        time: at(-90),
        author: author.into(),
        message: "Cache carts\r\n\r\nCo-authored-by: Bo Li <bo@example.com>\r\nco-authored-by: ana <a@example.com>"
            .into(),
    };
    let author = |name| {
        Case::of(GetCommitAuthor { service: web(), commit: SHA.into() }).on(given(|it| it.commits = vec![commit(name)]))
    };
    let blame = |path: &str, line| {
        let input = BlameFileLine { service: web(), version: v2(), frame: StackFrame { path: path.into(), line } };
        Case::of(input).on(given(|it| it.lines = vec![("cart/add.go", 41, commit("ana"))]))
    };
    let file = FileDiff {
        path: "migrations/9.sql".into(),
        patch: "@@ -0,0 +1 @@\n+ALTER TABLE carts DROP COLUMN note;".into(),
    };
    let diff = |sha: &str| {
        Case::of(DiffCommit { service: web(), version: v2(), commit: sha.into() })
            .on(given(|it| it.diffs = vec![(SHA, file.clone())]))
    };
    let blamed = "in web v2, cart/add.go:41 was last changed on 2026-03-10 by ana, in commit 0123456789: Cache carts";
    vec![
        author("ana").claims(&["ana and Bo Li made commit 0123456789 in acme/web on 2026-03-10 13:02:00 UTC"]),
        author("").only_gap("names no author"),
        blame("cart/add.go", 41).claims(&[blamed]),
        blame("/usr/src/app/cart/add.go", 41).claims(&[blamed]),
        blame("cart/add.go", 999).only_gap("v2 has no line cart/add.go:999"),
        diff(SHA).finds(|it: &DiffSummary| {
            it.origin == DiffOrigin::Commit(SHA.into())
                && it.to_string().starts_with(
                    "commit 0123456789 changes migrations/9.sql; migration migrations/9.sql drops a column",
                )
        }),
        diff("empty").claims(&["commit empty changes no file"]),
    ]
}

fn dependencies() -> Vec<Case> {
    let input = || CheckDependencyChanges { service: web(), version: v2(), previous_version: "v1".into() };
    let case = |changes: Vec<_>| Case::of(input()).on(given(|it| it.dependencies = changes));
    let change = |name: &str, from: Option<&str>, to: Option<&str>, vulnerabilities| DependencyChange {
        name: name.into(),
        manifest: "package.json".into(),
        from: from.map(Into::into),
        to: to.map(Into::into),
        vulnerabilities,
    };
    let patch = change("a", Some("1.2.0"), Some("1.3.0"), 0);
    let changes = vec![
        DependencyChange { manifest: "package-lock.json".into(), ..patch.clone() },
        patch,
        change("b", Some("3.0"), None, 0),
        change("c", Some("0.4.1"), Some("0.5.0"), 0),
        change("d", None, Some("1.0"), 2),
    ];
    vec![
        case(changes).claims(&[
            "web v2 shipped 4 dependency changes: d 1.0 added (2 advisories), c 0.4.1 → 0.5.0, a 1.2.0 → 1.3.0 and b 3.0 removed",
        ]),
        case(Vec::new()).claims(&["web v2 shipped no dependency change that could be seen"]),
    ]
}

fn notes() -> Vec<Case> {
    let case = |text: Option<&str>| {
        let notes = text.map(|text| ReleaseNotes { origin: "CHANGELOG.md".into(), text: text.into() });
        Case::of(ReadChangelog { service: web(), version: v2() }).on(given(|it| it.notes = notes))
    };
    let text = "\u{feff}## v2\r\n### Breaking\r\n- New **cookie** format.\r\n### Added\r\n* A [cart](https://example.com) page\r\n\
        ```\r\n# not a heading\r\n```\r\n---\r\n1. Do not roll back past this";
    vec![
        case(Some(text)).claims(&[
            "the notes of web v2 (CHANGELOG.md) warn of “New cookie format” and “Do not roll back past this”, and list “A cart page”",
        ]),
        case(Some("## v2\n")).only_gap("v2 has no release notes"),
        case(None).only_gap("v2 has no release notes"),
    ]
}

fn builds() -> Vec<Case> {
    let run = |name: &str, result, failures: &[&str]| BuildRun {
        name: name.into(),
        result,
        finished_at: None,
        failures: failures.iter().map(|it| (*it).to_owned()).collect(),
    };
    let pipelines = |runs: Vec<_>| {
        Case::of(ReadCiPipelineStatus { service: web(), version: v2() }).on(given(|it| it.pipelines = runs))
    };
    let tests =
        |runs: Vec<_>| Case::of(FetchTestResults { service: web(), version: v2() }).on(given(|it| it.checks = runs));
    let passed = || run("lint", BuildResult::Passed, &[]);
    vec![
        pipelines(vec![passed(), run("deploy", BuildResult::Running, &[]), run("docs", BuildResult::NoVerdict, &[])])
            .claims(&["pipelines of web v2: 1 passed, 1 still running and 1 without a verdict"]),
        pipelines(Vec::new()).only_gap("no pipeline ran on v2"),
        tests(vec![passed(), run("unit", BuildResult::Failed, &["2 of 90 failed\npassword=hunter2", "cart_test"])])
            .claims(&[
                "tests and checks of web v2: 1 failed and 1 passed; “unit” failed (2 of 90 failed and cart_test)",
            ]),
        tests(Vec::new()).only_gap("no test or check reported on v2"),
    ]
}
