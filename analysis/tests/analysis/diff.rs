use sentinel_analysis::diff::summarize;
use sentinel_domain::{observation::FileDiff, tool::inputs::DiffPullRequest};

/// The statements and then the messages that a patch adds.
fn added(path: &str, patch: &str) -> Vec<String> {
    let input = DiffPullRequest { service: "api".into(), version: "v2".into(), number: 7 };
    let file = FileDiff { path: path.into(), patch: patch.into() };
    let summary = summarize(&[file].into_iter().collect(), &input).summary.expect("a file was changed");
    let statements = summary.added_statements.iter().map(ToString::to_string);
    statements.chain(summary.added_messages.iter().map(ToString::to_string)).collect()
}

#[test]
fn a_statement_is_found_however_the_language_quotes_it() {
    for (path, patch) in [
        ("a.go", "@@ -1 +1 @@\n rows := db.Query(`SELECT id\n   FROM items\n-  WHERE id = $1`)\n+  WHERE owner = $1`)"),
        ("a.py", "+q = \"\"\"\r\n+select id from items\r\n+where owner = %s\"\"\""),
        ("A.java", "+// it's joined\n+String q = \"SELECT id FROM items \" +\n+    \"WHERE owner = ?\";"),
        ("a.sql", "+-- name: mine\n+SELECT id FROM items WHERE owner = 'ana';"),
    ] {
        assert_eq!(added(path, patch), ["SELECT id FROM items WHERE owner = ?"], "{path}");
    }
}

#[test]
fn only_what_is_new_and_runs_in_production_is_added() {
    let patch = " log(\"was here before\")\n-a(\"only moved down\")\n+throw(\"no tax rate for %s\", \"key\")\n+b(\"only moved down\")";
    assert_eq!(added("src/tax.ts", patch), ["no tax rate for %s"]);
    assert_eq!(added("src/tax.test.ts", patch), [""; 0]);
}
