//! A repository's files and folders, and the commits that touch them.

use base64::{Engine, prelude::BASE64_STANDARD};
use sentinel_domain::observation::{Commit, PathContents};
use serde::Deserialize;

use super::{
    GitHub,
    repository::{Repository, tidy},
    wire,
};
use crate::{failures::malformed, source::Answer};

#[derive(Deserialize)]
pub(super) struct Listed {
    pub name: String,
    pub path: String,
    #[serde(rename = "type")]
    pub kind: String,
}

#[derive(Deserialize)]
pub(super) struct File {
    pub sha: Option<String>,
    encoding: Option<String>,
    content: Option<String>,
}

impl File {
    /// `None` for one over 1 MB, a link or a submodule.
    pub fn text(&self, path: &str) -> Answer<Option<String>> {
        let (Some("base64"), Some(content)) = (self.encoding.as_deref(), &self.content) else { return Ok(None) };
        let bytes = BASE64_STANDARD.decode(content.replace(['\r', '\n'], ""));
        let bytes = bytes.map_err(|_| malformed(format!("the contents of {path} are not base64")))?;
        Ok(Some(encoding_rs::UTF_8.decode(&bytes).0.into_owned()))
    }
}

#[derive(Deserialize)]
#[serde(untagged)]
enum Either {
    Folder(Vec<Listed>),
    File(File),
}

impl GitHub {
    pub(super) async fn at_path(&self, repository: &Repository, path: &str) -> Answer<Option<PathContents>> {
        let path = tidy(path);
        let route: Vec<_> = ["contents", &path].into_iter().filter(|part| !part.is_empty()).collect();
        let Some(found) = self.rest.json_unless::<Either>(&[404], repository.get(&route)).await? else {
            return Ok(None);
        };
        let name = |it: &Listed| if it.kind == "dir" { format!("{}/", it.name) } else { it.name.clone() };
        Ok(Some(match &found.body {
            Either::Folder(listed) => PathContents::Folder(listed.iter().map(name).collect()),
            Either::File(file) => file
                .text(&path)?
                .filter(|text| !text.contains('\0'))
                .map_or(PathContents::Unreadable, PathContents::Text),
        }))
    }

    pub(super) async fn latest_commits(&self, repository: &Repository, path: &str, most: usize) -> Answer<Vec<Commit>> {
        let (path, call) = (tidy(path), repository.get(&["commits"]).query("per_page", most));
        let call = if path.is_empty() { call } else { call.query("path", path) };
        // An empty repository answers 409.
        let found = self.rest.json_unless::<Vec<wire::Commit>>(&[409], call).await?;
        found.iter().flat_map(|it| &it.body).map(|commit| commit.observed(repository)).collect()
    }
}
