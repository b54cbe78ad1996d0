//! The Markdown files that the catalogue's `runbook` keys name.

use std::{
    fs,
    path::{Path, PathBuf},
};

use sentinel_providers::runbooks::Runbooks;

use super::Config;
use crate::{fault::Fault, text_file::read_file};

const MOST_BYTES: u64 = 256 << 10;
const MOST_FILES: usize = 50;

impl Config {
    /// A `runbook` that is an address, or any other text, is only shown.
    pub fn runbooks(&self) -> Result<Runbooks, Fault> {
        let mut runbooks = Runbooks::default();
        for entry in &self.services {
            let Some(written) = entry.runbook.as_deref().filter(|it| !it.contains("://") && !it.is_empty()) else {
                continue;
            };
            let unusable = |path: &Path, cause| {
                Fault::unusable(format!("the runbook of {}, {}: {cause}", entry.name, path.display()))
            };
            let path = self.folder.join(written);
            for file in files_at(&path).map_err(|cause| unusable(&path, cause))? {
                let text = read_file(&file, MOST_BYTES);
                let name = file.file_name().unwrap_or_default().to_string_lossy();
                runbooks.add(&entry.name, &name.as_ref().into(), &text.map_err(|cause| unusable(&file, cause))?);
            }
        }
        Ok(runbooks)
    }
}

fn files_at(path: &Path) -> Result<Vec<PathBuf>, String> {
    let is_markdown = |path: &PathBuf| {
        let is_hidden = path.file_name().is_some_and(|name| name.as_encoded_bytes().starts_with(b"."));
        !is_hidden
            && path.extension().is_some_and(|it| it.eq_ignore_ascii_case("md") || it.eq_ignore_ascii_case("markdown"))
    };
    if !path.is_dir() {
        return Ok(Vec::from_iter(Some(path.to_owned()).filter(is_markdown)));
    }
    let entries = fs::read_dir(path).and_then(|all| all.map(|it| Ok(it?.path())).collect::<Result<Vec<_>, _>>());
    let mut files: Vec<_> = entries.map_err(|error| error.to_string())?.into_iter().filter(is_markdown).collect();
    files.sort();
    if files.len() > MOST_FILES { Err(format!("it holds more than {MOST_FILES} Markdown files")) } else { Ok(files) }
}
