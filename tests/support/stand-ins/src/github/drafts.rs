//! Files, branches and new pull requests. As on GitHub, a file that is sent without a branch goes to the default one.

use std::collections::{BTreeMap, BTreeSet};

use base64::{Engine, prelude::BASE64_STANDARD};
use serde_json::{Value, json};

use super::{Asked, Tracker, error, history::Repository, ok};
use crate::Response;

pub(super) type Files = Vec<(String, String)>;

#[derive(Default)]
pub struct Drafts {
    /// Without the default branch.
    pub branches: BTreeMap<String, Files>,
    /// Each as it was asked for.
    pub pulls: Vec<Value>,
    pub commits: usize,
}

fn sha_of(text: &str) -> String {
    format!("{:040x}", text.bytes().fold(0_u128, |sum, byte| sum.wrapping_mul(31).wrapping_add(byte.into())))
}

fn files_on<'a>(tracker: &'a mut Tracker, branch: Option<&str>) -> Option<&'a mut Files> {
    match branch {
        None | Some("main") => Some(&mut tracker.files),
        Some(branch) => tracker.drafts.branches.get_mut(branch),
    }
}

pub(super) fn route(
    tracker: &mut Tracker,
    repository: &Repository,
    route: &[&str],
    asked: &Asked<'_>,
) -> Option<Response> {
    let body = asked.request.json();
    let shown =
        |place: usize| json!({"html_url": format!("https://github.com/{}/pull/{}", repository.name, 20_001 + place)});
    match (asked.request.method.as_str(), route) {
        ("GET", ["contents", path @ ..]) => {
            contents(files_on(tracker, asked.parameter("ref").as_deref())?, &path.join("/"))
        }
        ("PUT", ["contents", path @ ..]) => {
            let (_, text) = files_on(tracker, body["branch"].as_str())?.iter_mut().find(|it| it.0 == path.join("/"))?;
            if body["sha"] != sha_of(text) {
                return Some(error(409, "The file does not match that sha"));
            }
            *text = String::from_utf8(BASE64_STANDARD.decode(body["content"].as_str()?).ok()?).ok()?;
            tracker.drafts.commits += 1;
            ok(json!({"content": {}, "commit": {}}))
        }
        ("POST", ["git", "refs"]) => {
            let branch = body["ref"].as_str()?.strip_prefix("refs/heads/")?;
            if files_on(tracker, Some(branch)).is_some() {
                return Some(error(422, "Reference already exists"));
            }
            tracker.drafts.branches.insert(branch.to_owned(), tracker.files.clone());
            Some(Response::json(201, &json!({"ref": body["ref"]})))
        }
        ("GET", ["pulls"]) => {
            let head = asked.parameter("head")?.split_once(':')?.1.to_owned();
            ok(tracker
                .drafts
                .pulls
                .iter()
                .enumerate()
                .filter(|it| it.1["head"] == head)
                .map(|it| shown(it.0))
                .collect())
        }
        ("POST", ["pulls"]) if tracker.drafts.pulls.iter().any(|it| it["head"] == body["head"]) => {
            Some(error(422, "A pull request already exists"))
        }
        ("POST", ["pulls"]) => {
            tracker.drafts.pulls.push(body);
            Some(Response::json(201, &shown(tracker.drafts.pulls.len() - 1)))
        }
        _ => None,
    }
}

fn contents(files: &Files, path: &str) -> Option<Response> {
    if let Some((_, text)) = files.iter().find(|(own, _)| own == path) {
        let content = BASE64_STANDARD.encode(text);
        return ok(json!({"type": "file", "encoding": "base64", "content": content, "sha": sha_of(text)}));
    }
    let below = files.iter().filter_map(|(own, _)| own.strip_prefix(path)?.strip_prefix('/'));
    let entries: BTreeSet<_> =
        below.map(|rest| rest.split_once('/').map_or((rest, "file"), |it| (it.0, "dir"))).collect();
    let listed =
        entries.iter().map(|(name, kind)| json!({"name": name, "path": format!("{path}/{name}"), "type": kind}));
    ok(listed.collect()).filter(|_| !entries.is_empty())
}
