//! What the manual shows of a data incident.

use regex::Regex;

use super::*;

pub struct Left {
    pub issue: String,
    pub patch: String,
    pub assertion: String,
}

pub fn of_a_renamed_column() -> Left {
    let warehouse = Warehouse::of("data_schema");
    let before = warehouse.github.tracker().files.clone();
    warehouse.serve("advise", "poll = false").investigate(&warehouse.failure());

    let tracker = warehouse.github.tracker();
    let (issue, branch) = (&tracker.issues[0], &tracker.drafts.branches[text(&tracker.drafts.pulls[0]["head"])]);
    let (path, new) = branch.iter().find(|it| !before.contains(it)).unwrap();
    let (_, old) = before.iter().find(|it| it.0 == *path).unwrap();
    let lines = old.lines().count();
    assert_eq!(new.lines().count(), lines);
    let line = |(old, new)| if old == new { format!(" {old}\n") } else { format!("-{old}\n+{new}\n") };
    let changes: String = old.lines().zip(new.lines()).map(line).collect();

    // The story is played at the present time.
    let varying = Regex::new(r"(\d{4}-\d\d-\d\d )?\d\d:\d\d:\d\d|[0-9a-f]{16,}|127\.0\.0\.1:\d+").unwrap();
    let steady = |text: String| varying.replace_all(&text, "…").into_owned();
    let assertion = warehouse.datahub.catalog().assertions.values().next().unwrap().clone();
    Left {
        issue: steady(format!("# {}\n\n{}", issue.title, issue.body)),
        patch: format!("--- a/{path}\n+++ b/{path}\n@@ -1,{lines} +1,{lines} @@\n{changes}"),
        assertion: steady(format!("{assertion:#}")),
    }
}
