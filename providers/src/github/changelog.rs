//! Release notes: those of the release on GitHub, or else the version's section of a changelog.

use sentinel_domain::observation::ReleaseNotes;
use serde::Deserialize;

use super::{
    GitHub,
    contents::{File, Listed},
    pages::{self, PER_PAGE},
    release::{starts_with_digit, tags_of, without_digest},
    repository::Repository,
};
use crate::{failures::permanent, source::Answer};

const MOST_PAGES: usize = 3;
/// The likeliest first.
const CHANGELOGS: [&str; 6] = ["changelog", "changes", "history", "news", "releases", "release_notes"];

#[derive(Clone, Deserialize)]
struct Release {
    tag_name: String,
    name: Option<String>,
    body: Option<String>,
    draft: Option<bool>,
}

impl GitHub {
    pub(super) async fn notes(&self, repository: &Repository, version: &str) -> Answer<Option<ReleaseNotes>> {
        let sha = self.release(repository, version).await?.sha;
        let tags = tags_of(repository, version);
        let is_ours = |release: &Release| release.draft != Some(true) && tags.contains(&release.tag_name);
        let call = repository.get(&["releases"]).query("per_page", PER_PAGE);
        let releases = pages::until::<Vec<Release>>(&self.rest, call, MOST_PAGES, is_ours).await?;
        if let Some(Release { tag_name, name, body: Some(text), .. }) = releases.items.into_iter().find(is_ours)
            && !text.trim().is_empty()
        {
            return Ok(Some(ReleaseNotes {
                origin: name.filter(|it| !it.trim().is_empty()).unwrap_or(tag_name),
                text,
            }));
        }

        let Some(path) = self.changelog_path(repository, &sha).await? else { return Ok(None) };
        let file = self.rest.json::<File>(repository.get(&["contents", &path]).query("ref", &sha)).await?;
        let text = file.body.text(&path)?.ok_or_else(|| permanent(format!("{path} is over 1 MB, and is not read")))?;
        let prefix = repository.tag_prefix.as_deref().unwrap_or_default();
        Ok(section(&text, prefix, without_digest(version)).map(|text| ReleaseNotes { origin: path, text }))
    }

    async fn changelog_path(&self, repository: &Repository, sha: &str) -> Answer<Option<String>> {
        let route: Vec<_> = ["contents"].into_iter().chain(repository.folder.as_deref()).collect();
        let listing = self.rest.json_unless::<Vec<Listed>>(&[404], repository.get(&route).query("ref", sha)).await?;
        let rank = |file: &Listed| {
            let name = file.name.to_lowercase().replace('-', "_");
            let (stem, ending) = name.split_once('.').unwrap_or((&name, "txt"));
            let is_text = file.kind == "file" && matches!(ending, "md" | "markdown" | "rst" | "txt");
            CHANGELOGS.iter().position(|known| *known == stem && is_text)
        };
        let files = listing.iter().flat_map(|listing| &listing.body);
        Ok(files.filter_map(|file| Some((rank(file)?, &file.path))).min().map(|(_, path)| path.clone()))
    }
}

/// From the version's heading to the next that is as high, or that opens with another version.
fn section(text: &str, prefix: &str, version: &str) -> Option<String> {
    let bare = |word: &'_ str| word.strip_prefix(prefix).unwrap_or(word).trim_start_matches(['v', 'V']).to_owned();
    let wanted = bare(version);
    let is_version = |word: &String| *word == wanted || starts_with_digit(word) && word.contains('.');
    let lines: Vec<_> = text.lines().collect();
    let (mut open, mut end, mut is_code) = (None, lines.len(), false);
    for (index, line) in lines.iter().enumerate() {
        is_code ^= line.starts_with("```");
        let Some((level, length)) = heading(line, lines.get(index + 1).copied()).filter(|_| !is_code) else { continue };
        let words = line.split(|c: char| c.is_whitespace() || "#[]()*:,`".contains(c)).filter(|word| !word.is_empty());
        let mut words = words.map(bare);
        match open {
            // Only its first version is its own: a link to the comparison names the one before.
            None if words.find(is_version).as_ref() == Some(&wanted) => open = Some((level, index + length)),
            Some((own, _)) if level <= own || words.next().as_ref().is_some_and(is_version) => {
                end = index;
                break;
            }
            _ => {}
        }
    }
    Some(lines.get(open?.1..end)?.join("\n").trim().to_owned()).filter(|text| !text.is_empty())
}

/// Its level, and how many lines it takes.
fn heading(line: &str, next: Option<&str>) -> Option<(usize, usize)> {
    let hashes = line.bytes().take_while(|byte| *byte == b'#').count();
    if hashes > 0 && line.get(hashes..)?.starts_with([' ', '\t']) {
        return Some((hashes, 1));
    }
    let rule = next?.trim_end();
    let level = ['=', '-', '~', '^'].iter().position(|mark| rule.len() >= 3 && rule.chars().all(|c| c == *mark))?;
    (!line.trim().is_empty() && !line.starts_with(['-', '*', ' '])).then_some((level + 1, 2))
}
