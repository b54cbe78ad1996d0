//! Dependency changes, where the dependency graph is closed.

use sentinel_domain::{FailureKind::*, observation::DependencyChange};
use sentinel_providers::source::RepositorySource;

use super::*;

async fn changes(rig: &Rig, files: Value) -> Reading<DependencyChange> {
    let comparison = json!({"total_commits": 0, "commits": [], "files": files});
    rig.reply([(&format!("web/compare/{}...{}", sha(2), sha(9)), ok(comparison))]);
    rig.with(vec![api()]).dependency_changes(&"api".into(), &"2.0.0".into(), &"1.0.0".into()).await.unwrap()
}

#[tokio::test]
async fn versions_are_read_from_the_diff_of_each_kind_of_file() {
    let rig = Rig::new();
    for (file, patch, wanted) in [
        (
            "Cargo.lock",
            " name = \"a\"\r\n-version = \"1.0\"\r\n+version = \"1.1\"\r\n name = \"b\"\r\n version = \"2\"\r\n",
            "a 1.0>1.1",
        ),
        (
            "api/uv.lock",
            " name = \"a\"\n@@ -9 +9 @@\n-version = \"1\"\n+version = \"2\"\n+name = \"c\"\n+version = \"3\"",
            "c >3",
        ),
        (
            "api/go.mod",
            "-go 1.21\n+go 1.22\n-\tx.io/a v1.0.0\n+\tx.io/a v1.2.0 // indirect\n-require x.io/b v3.0.0",
            "x.io/a v1.0.0>v1.2.0, x.io/b v3.0.0>",
        ),
        (
            "requirements-dev.txt",
            "-a[x]==1.0 \\\n+a[x]==2.0 ; os_name == 'nt'\n+    --hash=sha256:00\n+# b==1\n+c>=3",
            "a 1.0>2.0, c >>=3",
        ),
        (
            "package.json",
            "-  \"version\": \"1.0.0\",\n+  \"version\": \"1.1.0\",\n-    \"a\": \"^1.0.0\"\n+    \"a\": \"^1.0.0\",\n+    \"@s/b\": \"~2.1\"",
            "@s/b >~2.1",
        ),
        (
            "package-lock.json",
            "     \"node_modules/x/node_modules/@s/a\": {\n-      \"version\": \"1\",\n+      \"version\": \"2\",",
            "@s/a 1>2",
        ),
        (
            "yarn.lock",
            "-\"@s/a@^1\", \"@s/a@^1.1\":\n-  version \"1.1\"\n+\"@s/a@npm:^2\":\n+  version: 2.0",
            "@s/a 1.1>2.0",
        ),
        ("composer.lock", "   \"name\": \"s/a\",\n-  \"version\": \"v1\",\n+  \"version\": \"v2\",", "s/a v1>v2"),
        ("Gemfile.lock", "-    a (1.0)\n+    a (1.1)\n+      b (>= 2)", "a 1.0>1.1"),
        ("build.gradle.kts", "-  api(\"g:a:1.0\")\n+  api(\"g:a:2.0\")\né", "g:a 1.0>2.0"),
        ("site/go.mod", "+\tx.io/a v1.2.0", ""),
    ] {
        let found = changes(&rig, json!([{"filename": file, "patch": patch}])).await;
        let version = |version: &Option<String>| version.clone().unwrap_or_default();
        assert_eq!(
            each(&found, |it| format!("{} {}>{}", it.name, version(&it.from), version(&it.to))).join(", "),
            wanted
        );
        assert_eq!(has_gap(&found, "advisories are unknown"), !wanted.is_empty());
    }
}

#[tokio::test]
async fn a_manifest_that_cannot_be_read_is_a_gap() {
    let files =
        json!([{"filename": "pom.xml", "patch": "+<version>2</version>"}, {"filename": "Cargo.lock", "changes": 9000}]);
    assert!(has_gap(&changes(&Rig::new(), files).await, "may have changed in pom.xml and Cargo.lock"));
}

#[tokio::test]
async fn a_rate_limit_is_not_taken_for_a_closed_graph() {
    let rig = Rig::new();
    rig.reply([(
        &format!("graph/compare/{}...{}", sha(1), sha(8)),
        refusal(403, "You have exceeded a secondary rate limit"),
    )]);
    fails(rig.github().dependency_changes(&web(), &"v1.1.0".into(), &"v1.0.0".into()).await, RateLimit, "secondary");
}
