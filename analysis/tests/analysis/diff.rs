use sentinel_analysis::diff::summarize;
use sentinel_domain::{
    finding::{DiffOrigin, DiffSummary},
    observation::FileDiff,
};

/// The statements and then the messages that a patch adds.
fn added(path: &str, patch: &str) -> Vec<String> {
    let file = FileDiff { path: path.into(), patch: patch.into() };
    let summary = summarize(&[file].into_iter().collect(), "api".into(), "v2".into(), DiffOrigin::PullRequest(7))
        .summary
        .expect("a file was changed");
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

fn summary(files: impl IntoIterator<Item = (String, String)>) -> DiffSummary {
    let files = files.into_iter().map(|(path, patch)| FileDiff { path, patch });
    summarize(&files.collect(), "api".into(), "v2".into(), DiffOrigin::PullRequest(7))
        .summary
        .expect("a file was changed")
}

fn new_file(path: &str, content: &str) -> (String, String) {
    (path.to_owned(), content.lines().flat_map(|line| ["+", line, "\r\n"]).collect())
}

const ADDS: &str = "only adds";
const NO_MIGRATION: &str = "no migration";
const DROPS_COLUMN: &str = "drops a column";
const REQUIRES: &str = "makes a column NOT NULL that older code may not fill";
const CONSTRAINS: &str = "adds a constraint";
const REWRITES: &str = "rewrites or deletes data";
const UNKNOWN: &str = "does something that is not known to be additive";

fn verdict(file: (String, String)) -> String {
    let migrations = summary([file]).migrations;
    migrations.first().map_or(NO_MIGRATION, |it| it.hazard.as_deref().unwrap_or(ADDS)).to_owned()
}

fn assert_verdicts<'a>(cases: impl IntoIterator<Item = (&'a str, String, &'a str)>) {
    let wrong = cases.into_iter().filter_map(|(path, content, wanted)| {
        let found = verdict(new_file(path, &content));
        (found != wanted).then(|| format!("{path}: {found:?}, not {wanted:?}, for\n{content}\n"))
    });
    assert_eq!(wrong.collect::<String>(), "");
}

#[test]
fn a_migration_is_known_by_where_it_lives() {
    let drop = || "ALTER TABLE items DROP COLUMN note;".to_owned();
    let update = || "UPDATE items SET note = 'secret';".to_owned();
    assert_verdicts([
        ("migrations/002_x.sql", update(), REWRITES),
        ("src/main/resources/V2_1__x.sql", update(), REWRITES),
        ("prisma/migrations/2026_x/migration.sql", update(), REWRITES),
        ("db/changelog/2.sql", update(), REWRITES),
        ("sql/0002_x.up.sql", update(), REWRITES),
        ("migrations/002_scale_down.sql", update(), REWRITES),
        ("queries/items.sql", update(), NO_MIGRATION),
        ("schema.sql", drop(), DROPS_COLUMN),
        ("migrations/0002_x.down.sql", drop(), NO_MIGRATION),
        ("db/migration/U2__x.sql", drop(), NO_MIGRATION),
        ("tests/migrations/002_x.sql", drop(), NO_MIGRATION),
        ("app/migrations/__init__.py", "pass".into(), NO_MIGRATION),
        ("store.go", format!("db.Exec(`{}`)", drop()), DROPS_COLUMN),
        ("store.go", "db.Exec(\"CREATE TABLE IF NOT EXISTS tags (id int)\")".into(), ADDS),
        ("store.go", "log(\"create table failed: %s\", \"drop table failed\")".into(), NO_MIGRATION),
    ]);
}

#[test]
fn sql_has_no_hazard_only_if_all_of_it_adds() {
    let cases = [
        (
            "\u{feff}BEGIN;\nCREATE TABLE tags (id int PRIMARY KEY,\n item int NOT NULL REFERENCES items ON DELETE CASCADE);\nCOMMIT;",
            ADDS,
        ),
        ("-- don't drop table items\ncreate index concurrently i on items (owner);", ADDS),
        ("ALTER TABLE \"items\" ADD COLUMN a numeric(8, 2), ADD b text NOT NULL DEFAULT '{}';", ADDS),
        ("INSERT INTO notes VALUES ('a; DROP TABLE items');", ADDS),
        ("-- +goose Up\nALTER TABLE items ADD a int;\n-- +goose Down\nALTER TABLE items DROP COLUMN a;", ADDS),
        ("-- migrate:down\nSELECT 1;\n-- migrate:up\nALTER TABLE items DROP a;", DROPS_COLUMN),
        ("CREATE TABLE tags (id int)\nDROP TABLE labels", "drops a table"),
        ("ALTER TABLE items RENAME COLUMN a TO b;", "renames part of the schema"),
        ("ALTER TABLE items ALTER COLUMN a TYPE bigint;", "changes a column's type or definition"),
        ("ALTER TABLE items ADD a int DEFAULT 0, ADD b int NOT NULL;", REQUIRES),
        ("ALTER TABLE items ALTER a SET NOT NULL;", REQUIRES),
        ("CREATE UNIQUE INDEX i ON items (a);", CONSTRAINS),
        ("ALTER TABLE items ADD a int UNIQUE;", CONSTRAINS),
        ("INSERT INTO notes VALUES (1) ON CONFLICT (id) DO UPDATE SET a = 2;", REWRITES),
        ("CREATE INDEX i ON items (a); CALL tidy();", UNKNOWN),
        ("ALTER TABLE items ADD (a int DEFAULT 0, b int NOT NULL);", UNKNOWN),
    ];
    assert_verdicts(cases.map(|(sql, wanted)| ("migrations/2.sql", sql.to_owned(), wanted)));
}

#[test]
fn a_framework_s_migration_is_judged_by_its_forward_direction() {
    let rails = |up: &str, wanted| {
        let class = "class X < ActiveRecord::Migration[7.1]";
        (
            "db/migrate/2_x.rb",
            format!("{class}\n  def down\n    drop_table :tags\n  end\n  def up\n    {up}\n  end\nend"),
            wanted,
        )
    };
    let django = |operation: &str, wanted| {
        let class = "from django.db import migrations, models\nclass Migration(migrations.Migration):";
        (
            "app/migrations/0002_x.py",
            format!("{class}\n    operations = [\n        migrations.{operation},\n    ]"),
            wanted,
        )
    };
    let alembic = |up: &str, wanted| {
        let down = "def downgrade() -> None:\n    op.drop_column('items', 'a')";
        (
            "alembic/versions/ab_x.py",
            format!("down_revision = 'aa'\ndef upgrade() -> None:\n    op.{up}\n\n{down}"),
            wanted,
        )
    };
    let knex = |up: &str, wanted| {
        let down = "exports.down = function (knex) {\n  return knex.schema.dropTable('tags');\n};";
        ("migrations/2_x.js", format!("exports.up = function (knex) {{\n  return knex.{up};\n}};\n{down}"), wanted)
    };
    let liquibase = |change: &str, wanted| {
        let down = "  <rollback>\n    <dropTable tableName=\"tags\"/>\n  </rollback>";
        ("db/changelog/2.xml", format!("<changeSet id=\"2\">\n  {change}\n{down}\n</changeSet>"), wanted)
    };
    assert_verdicts([
        rails("create_table :tags do |t|\n      t.string :name, null: false\n      t.timestamps\n    end", ADDS),
        rails("add_column :items, :a, :integer, null: false, default: 0\n    add_index :items, :a", ADDS),
        rails("execute \"CREATE INDEX i ON items (a)\"", ADDS),
        rails("create_table :tags\n    add_column :items, :a, :integer, null: false", REQUIRES),
        rails("add_index :items, :a, unique: true", CONSTRAINS),
        rails("remove_column :items, :a", DROPS_COLUMN),
        rails("add_index :items, :a\n    Item.update_all(a: 1)", REWRITES),
        rails("add_index :items, :a\n    tidy_up :items", UNKNOWN),
        django("AddField(model_name='item', name='a', field=models.IntegerField(null=True))", ADDS),
        django("AddField(model_name='item', name='a', field=models.IntegerField(default=0))", REQUIRES),
        django("RemoveField(model_name='item', name='a')", DROPS_COLUMN),
        django("RunPython(fill)", UNKNOWN),
        alembic("add_column('items', sa.Column('a', sa.Integer(), nullable=False, server_default='0'))", ADDS),
        alembic("create_index(op.f('i'), 'items', ['a'], unique=False)", ADDS),
        alembic("add_column('items', sa.Column('a', sa.Integer(), nullable=False))", REQUIRES),
        alembic("execute('DELETE FROM items')", REWRITES),
        alembic("execute('ALTER TABLE items ADD a int' + rest)", UNKNOWN),
        knex("schema.createTable('tags', (t) => { t.increments(); t.string('a').notNullable().unique(); })", ADDS),
        knex("schema.alterTable('items', (t) => { t.text('a').defaultTo(''); t.text('b').notNullable(); })", REQUIRES),
        knex("raw(`ALTER TABLE items DROP COLUMN a`)", DROPS_COLUMN),
        liquibase("<addColumn tableName=\"items\"><column name=\"a\" type=\"int\"/></addColumn>", ADDS),
        liquibase("<addColumn><column name=\"a\"><constraints nullable=\"false\"/></column></addColumn>", REQUIRES),
        liquibase("<sqlFile path=\"x.sql\"/>", UNKNOWN),
        (
            "db/changelog/2.yaml",
            "- changeSet:\n    changes:\n      - dropColumn:\n          columnName: a".into(),
            DROPS_COLUMN,
        ),
    ]);
}

#[test]
fn only_added_lines_are_judged_and_a_missing_patch_is_a_hazard() {
    let of = |path: &str, patch: &str| verdict((path.to_owned(), patch.to_owned()));
    assert_eq!(
        of("migrations/2.sql", "@@ -1,2 +1,2 @@\n DROP TABLE a;\n-DROP TABLE b;\n+CREATE TABLE c (id int);"),
        ADDS
    );
    assert_eq!(of("migrations/2.sql", "@@ -1 +0,0 @@\n-DROP TABLE b;"), NO_MIGRATION);
    assert_eq!(of("store.go", " run(\"DROP TABLE a\")\n+count += 1"), NO_MIGRATION);
    assert_eq!(of("migrations/2.sql", ""), "has no diff that could be read");
}

#[test]
fn a_removed_sql_comment_is_not_taken_for_a_header() {
    let moved = "-run(`\n--- unused\n-DROP TABLE a`)\n+retry(`\n+-- unused\n+DROP TABLE a`)";
    let patch = format!("--- a/store.go\n+++ b/store.go\n@@ -1,3 +1,3 @@\n{moved}");
    assert_eq!(verdict(("store.go".to_owned(), patch)), NO_MIGRATION);
    assert_eq!(added("a.sql", "@@ -1,2 +1 @@\n--- slow; needs an index\n SELECT id FROM items;"), [""; 0]);
}

#[test]
fn a_hazard_is_never_crowded_out_and_the_claim_names_it() {
    let additive = (0..12).map(|n| new_file(&format!("migrations/{n}.sql"), "CREATE TABLE a (id int);"));
    let summary = summary(additive.chain([new_file("migrations/99.sql", "DROP TABLE b;")]));
    assert_eq!(summary.migrations.len(), 10);
    let claim = summary.to_string();
    assert_eq!(claim.split("; ").nth(1), Some("migration migrations/99.sql drops a table (with 9 other migrations)"));
}
