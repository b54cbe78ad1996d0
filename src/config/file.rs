//! From a file to a configuration that has been checked.

use std::{env, path::Path};

use sentinel_domain::{
    Name,
    catalogue::{Catalogue, CatalogueError, Entry},
};
use sentinel_providers::issues;

use super::{Config, clusters, mistake::Mistake, repository, variable};
use crate::{fault::Fault, text_file::read_file};

/// What `init` writes. It is never read unasked: a file from a cloned repository could run a credential plugin, or
/// send our tokens to its own addresses.
pub const USUAL_FILE: &str = "sentinel.toml";

const MAX_CONFIG_BYTES: u64 = 1 << 20;

impl Config {
    /// The file that is named, or else the one in `SENTINEL_CONFIG`, or else the defaults.
    pub fn load(path: Option<&Path>) -> Result<Self, Fault> {
        match path {
            Some(path) => Self::read(path),
            None => variable("SENTINEL_CONFIG")?.map_or_else(|| Ok(Self::default()), |path| Self::read(path.as_ref())),
        }
    }

    fn read(path: &Path) -> Result<Self, Fault> {
        let unusable = |cause: String| Fault::unusable(format!("{}: {cause}", path.display()));
        let text = read_file(path, MAX_CONFIG_BYTES).map_err(unusable)?;
        let mut config = Self::parse(&text, variable("GITHUB_API_URL")?)
            .map_err(|mistake| Fault::unusable(format!("{}, {mistake}", path.display())))?;
        let kubeconfigs = config.clusters.iter_mut().filter_map(|cluster| cluster.kubeconfig.as_mut());
        for file in kubeconfigs.chain(&mut config.network.ca_file) {
            *file = match file.strip_prefix("~").ok().zip(env::home_dir()) {
                Some((rest, home)) => home.join(rest),
                None => path.parent().unwrap_or(path).join(file.as_path()),
            };
        }
        config.folder = path.parent().unwrap_or(path).to_owned();
        Ok(config)
    }

    pub(super) fn parse(text: &str, github_api: Option<String>) -> Result<Self, Mistake> {
        let mut config: Self = toml::from_str(text).map_err(|error| Mistake::explain(text, &error))?;
        if config.environment.as_ref().is_some_and(|name| name.is_empty()) {
            return Err(Mistake::at(text, "environment", "`environment` is empty"));
        }
        check_services(text, &config.services)?;
        clusters::check(text, &config.clusters, &config.services)?;
        let api = config.github.as_ref().and_then(|github| github.url.as_ref()).map(ToString::to_string).or(github_api);
        for (index, Entry { name, repository, .. }) in config.services.iter_mut().enumerate() {
            let Some(written) = repository else { continue };
            *written = repository::read(written, api.as_deref()).ok_or_else(|| {
                let why = format!("the `repository` of {name} must be OWNER/NAME, or its address on GitHub");
                Mistake::at(text, &format!("services.{index}.repository"), why)
            })?;
        }
        if let Some(issues::Settings { repositories, file_in, .. }) = &mut config.issue_triage {
            let listed = repositories.iter_mut().map(|it| ("repositories", it));
            for (key, written) in listed.chain(file_in.iter_mut().map(|it| ("file_in", it))) {
                *written = repository::read(written, api.as_deref()).ok_or_else(|| {
                    let why = format!("a repository in `{key}` must be OWNER/NAME, or its address on GitHub");
                    Mistake::at(text, &format!("issue_triage.{key}"), why)
                })?;
            }
        }
        if let Some(datahub) = &mut config.datahub {
            if let Some(written) = &mut datahub.repository {
                let why = "`repository` must be OWNER/NAME, or its address on GitHub";
                *written = repository::read(written, api.as_deref())
                    .ok_or_else(|| Mistake::at(text, "datahub.repository", why))?;
            }
            if !datahub.pii_words.iter().any(|it| it.contains(char::is_alphabetic)) {
                return Err(Mistake::at(
                    text,
                    "datahub.pii_words",
                    "`pii_words` has no word, so no asset would be guarded",
                ));
            }
        }
        Ok(config)
    }
}

fn check_services(text: &str, entries: &[Entry]) -> Result<(), Mistake> {
    let error = |count: usize| Catalogue::new(Name::new(""), entries[..count].to_vec()).err();
    let Some(found) = error(entries.len()) else { return Ok(()) };
    // The entry at fault is the first that those before it cannot be joined by.
    let index = Vec::from_iter(0..entries.len()).partition_point(|index| error(index + 1).is_none());
    let key = match &found {
        CatalogueError::Ambiguous { system, .. } => system.to_lowercase(),
        CatalogueError::Unnamed | CatalogueError::Repeated(_) => "name".to_owned(),
    };
    Err(Mistake::at(text, &format!("services.{index}.{key}"), found))
}
