//! The reads under `/repos/OWNER/NAME`. Every commit has passed its one workflow, and has no statuses.

use chrono::{DateTime, Utc};
use serde_json::{Value, json};

use super::{
    Asked, error,
    history::{Repository, files_of, stamp, text},
    ok,
};
use crate::Response;

/// Ids do not fit in 32 bits.
const FIRST_ID: usize = 6_000_000_000;

pub(super) fn get(repository: &Repository, route: &[&str], asked: &Asked<'_>) -> Option<Response> {
    let list = |items| Some(asked.page(items, |page| page));
    let counted = |name: &str, items: Vec<Value>| {
        let total = items.len();
        Some(asked.page(items, |page| json!({"total_count": total, name: page})))
    };
    let passed = |name: &str, at: usize| {
        let end = stamp(repository.time(at), 120);
        json!({"id": FIRST_ID + at, "workflow_id": 1, "name": name, "head_sha": repository.sha(at),
            "status": "completed", "conclusion": "success", "completed_at": end, "updated_at": end})
    };
    match route {
        ["commits"] => list(log(repository, asked)?),
        ["commits", name, "pulls"] => {
            list(Vec::from_iter(repository.pull_of(repository.find(name)?).map(|it| pull(repository, it))))
        }
        ["commits", name, "check-runs"] => {
            let at = repository.find(name)?;
            counted("check_runs", vec![passed("unit tests", at), passed("lint", at)])
        }
        ["commits", name, "status"] => ok(
            json!({"state": "pending", "statuses": [], "total_count": 0, "sha": repository.sha(repository.find(name)?)}),
        ),
        ["commits", name @ ..] => {
            let name = name.join("/");
            let Some(at) = repository.find(&name) else {
                return Some(error(422, &format!("No commit found for SHA: {name}")));
            };
            Some(asked.page(repository.files(at), |files| {
                let mut commit = commit(repository, at);
                commit["files"] = files;
                commit
            }))
        }
        ["compare", range] => compare(repository, range, asked),
        ["dependency-graph", "compare", _] => Some(error(403, "Forbidden")),
        ["git", "ref", "heads", "main"] => ok(
            json!({"ref": "refs/heads/main", "object": {"type": "commit", "sha": repository.sha(repository.find("main")?)}}),
        ),
        ["pulls", number] => ok(pull(repository, repository.pull(number)?)),
        ["pulls", number, "files"] => list(files_of(repository.pull(number)?)),
        ["deployments"] => list(deployments(repository, asked)),
        ["deployments", id, "statuses"] => {
            list(statuses(repository, id.parse::<usize>().ok()?.checked_sub(FIRST_ID)?)?)
        }
        ["actions", "runs"] => {
            let commits = (0..repository.commits.len()).rev();
            let wanted = commits.filter(|at| asked.parameter("head_sha").is_none_or(|sha| sha == repository.sha(*at)));
            counted("workflow_runs", wanted.map(|at| passed("CI", at)).collect())
        }
        ["releases"] => {
            let release = |(tag, at): &(String, usize)| json!({"tag_name": tag, "name": tag, "draft": false, "body": repository.notes(*at)});
            list(repository.tags.iter().rev().map(release).collect())
        }
        ["contents"] => ok(json!([{"name": "README.md", "path": "README.md", "type": "file"}])),
        _ => None,
    }
}

pub(super) fn home(repository: &Repository) -> Value {
    json!({"id": repository.id, "full_name": repository.name, "private": true, "default_branch": "main"})
}

fn commit(repository: &Repository, at: usize) -> Value {
    let entry = &repository.commits[at];
    let identity = json!({"name": entry["author"], "email": format!("{}@example.com", text(&entry["author"])), "date": entry["time"]});
    let parents = Vec::from_iter(at.checked_sub(1).map(|parent| json!({"sha": repository.sha(parent)})));
    let details = json!({"message": entry["message"], "author": identity, "committer": identity});
    json!({"sha": entry["sha"], "commit": details, "author": {"login": entry["author"]}, "parents": parents})
}

fn pull(repository: &Repository, pull: &Value) -> Value {
    let last = repository.last_commit_of(pull).map(|at| &repository.commits[at]);
    json!({
        "number": pull["number"], "title": pull["title"], "user": {"login": pull["author"]}, "html_url": pull["url"],
        "merged_at": pull.get("merged_at").or(last.map(|commit| &commit["time"])),
        "merge_commit_sha": last.map(|commit| &commit["sha"]),
        "base": {"ref": "main", "repo": home(repository)},
    })
}

fn log(repository: &Repository, asked: &Asked<'_>) -> Option<Vec<Value>> {
    let head = repository.find(asked.parameter("sha").as_deref().unwrap_or("main"))?;
    let since = asked.parameter("since").map(|it| it.parse::<DateTime<Utc>>().unwrap());
    let touches = |at, path: String| {
        repository.files(at).iter().any(|file| format!("{}/", text(&file["filename"])).starts_with(&format!("{path}/")))
    };
    let is_wanted =
        |at: &usize| Some(repository.time(*at)) >= since && asked.parameter("path").is_none_or(|it| touches(*at, it));
    Some((0..=head).rev().filter(is_wanted).map(|at| commit(repository, at)).collect())
}

fn compare(repository: &Repository, range: &str, asked: &Asked<'_>) -> Option<Response> {
    let (base, head) = range.split_once("...")?;
    let range = repository.find(base)? + 1..=repository.find(head)?;
    let commits: Vec<_> = range.clone().map(|at| commit(repository, at)).collect();
    let is_first_page = asked.parameter("page").is_none_or(|page| page == "1");
    let files: Vec<_> = range.flat_map(|at| repository.files(at)).filter(|_| is_first_page).take(300).collect();
    let total = commits.len();
    let wrap = |commits| json!({"total_commits": total, "ahead_by": total, "commits": commits, "files": files});
    if asked.parameter("page").or(asked.parameter("per_page")).is_some() {
        return Some(asked.page(commits, wrap));
    }
    ok(wrap(commits[total.saturating_sub(250)..].into()))
}

fn deployments(repository: &Repository, asked: &Asked<'_>) -> Vec<Value> {
    let all = repository.deployments.iter().enumerate().rev().map(|(index, it)| {
        json!({"id": FIRST_ID + index, "sha": repository.sha(it.commit), "ref": it.reference, "task": it.task,
            "payload": {}, "environment": it.environment, "created_at": stamp(it.began, -20)})
    });
    let fits = |it: &Value, field: &str| asked.parameter(field).is_none_or(|wanted| it[field] == wanted);
    all.filter(|it| ["environment", "ref", "sha", "task"].iter().all(|field| fits(it, field))).collect()
}

fn statuses(repository: &Repository, index: usize) -> Option<Vec<Value>> {
    let (own, later) = repository.deployments.get(index..)?.split_first()?;
    let next = later.iter().find(|it| (it.environment, &it.task) == (own.environment, &own.task));
    let states =
        [("success", stamp(own.began, 45)), ("in_progress", stamp(own.began, 0)), ("queued", stamp(own.began, -20))];
    let states = next.map(|next| ("inactive", stamp(next.began, 45))).into_iter().chain(states);
    Some(
        states
            .map(|(state, time)| json!({"state": state, "environment": own.environment, "created_at": time}))
            .collect(),
    )
}
