//! Whether a deployment is a service's. GitHub's deployments belong to a repository, which may hold several.

use serde_json::Value;

use super::{repository::Repository, wire::Deployment};

#[derive(PartialEq, Eq)]
pub(super) enum Claim {
    Ours,
    Theirs,
    Unclear,
}

impl Claim {
    pub fn of(deployment: &Deployment, ours: &Repository, known: &[Repository]) -> Self {
        let sharing = || known.iter().filter(|it| it.name.eq_ignore_ascii_case(&ours.name));
        let is_whole = ours.folder.is_none();
        if is_whole && sharing().all(|it| it.service == ours.service) {
            return Self::Ours;
        }
        // A payload is an object, or one written out as a string.
        let written = deployment.payload.as_str().and_then(|text| serde_json::from_str::<Value>(text).ok());
        let in_payload = written.as_ref().unwrap_or(&deployment.payload)["service"].as_str();
        let in_task = deployment.task.as_deref().and_then(|task| task.strip_prefix("deploy:"));
        let prefixed = sharing().filter_map(|it| Some((it.tag_prefix.as_deref()?, it.service.as_str())));
        let by_tag = prefixed.filter(|(prefix, _)| deployment.tag().starts_with(prefix));
        let longest = by_tag.max_by_key(|(prefix, service)| (prefix.len(), *service == ours.service.as_str()));
        match in_payload.or(longest.map(|(_, service)| service)).or(in_task) {
            Some(service) if service == ours.service.as_str() => Self::Ours,
            Some(_) => Self::Theirs,
            None if is_whole => Self::Ours,
            None => Self::Unclear,
        }
    }
}
