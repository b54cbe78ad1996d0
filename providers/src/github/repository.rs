//! Which repository, and which part of it, is a service's.

use sentinel_domain::{Failure, Name, ServiceName, catalogue::Catalogue};

use super::{GitHub, wire::Home};
use crate::{
    failures::permanent,
    http::{BaseUrl, Call},
    source::Answer,
};

pub(super) struct Repository {
    pub service: ServiceName,
    /// `OWNER/NAME`.
    pub name: Name,
    /// With no slash at either end.
    pub folder: Option<String>,
    pub tag_prefix: Option<Name>,
}

impl Repository {
    pub fn of(service: &ServiceName, catalogue: &Catalogue, owner: Option<&Name>, web: &BaseUrl) -> Answer<Self> {
        let entry = catalogue.entry(service);
        let listed = entry.and_then(|entry| entry.repository.as_ref()).map(Name::to_string);
        let Some(written) = listed.or_else(|| Some(format!("{}/{service}", owner?))) else {
            return Err(permanent(format!(
                "no repository is known for {service}: add repository = \"OWNER/NAME\" to its [[services]] entry, \
                 or owner to [github]"
            )));
        };
        // People paste the address of its page.
        let name = written.strip_prefix(&format!("{web}/")).unwrap_or(&written).trim_end_matches('/');
        let name = name.strip_suffix(".git").unwrap_or(name);
        let is_part =
            |part: &str| !part.is_empty() && part.chars().all(|c| c.is_ascii_alphanumeric() || "._-".contains(c));
        if !name.split_once('/').is_some_and(|(owner, name)| is_part(owner) && is_part(name)) {
            return Err(permanent(format!(
                "{written:?} is no repository: put repository = \"OWNER/NAME\" in the [[services]] entry of {service}"
            )));
        }
        Ok(Self {
            service: service.clone(),
            name: name.into(),
            folder: entry.and_then(|entry| entry.path.as_deref()).map(tidy).filter(|folder| !folder.is_empty()),
            tag_prefix: entry.and_then(|entry| entry.tag_prefix.clone()).filter(|prefix| !prefix.is_empty()),
        })
    }

    /// The whole of one that no service is needed for.
    pub fn named(name: &Name) -> Self {
        Self { service: name.as_str().into(), name: name.clone(), folder: None, tag_prefix: None }
    }

    /// Those of the catalogue's services, the most important first. An entry that leads to none is left out.
    pub fn all(catalogue: &Catalogue, owner: Option<&Name>, web: &BaseUrl) -> Vec<Self> {
        let mut entries: Vec<_> = catalogue.entries().collect();
        entries.sort_by_key(|entry| (entry.priority.unwrap_or(u8::MAX), entry.repository.is_none()));
        entries.into_iter().filter_map(|entry| Self::of(&entry.name, catalogue, owner, web).ok()).collect()
    }

    pub fn owner(&self) -> &str {
        self.name.split_once('/').unwrap_or_default().0
    }

    pub fn short_name(&self) -> &str {
        self.name.split_once('/').unwrap_or_default().1
    }

    /// A part of `route` may have slashes, as the name of a tag or a file does.
    pub fn route<'a>(&'a self, route: &[&'a str]) -> Vec<&'a str> {
        ["repos", &self.name].iter().chain(route).flat_map(|part| part.split('/')).collect()
    }

    pub fn get(&self, route: &[&str]) -> Call {
        Call::get(self.route(route))
    }

    pub fn holds(&self, path: &str) -> bool {
        self.folder.as_ref().is_none_or(|folder| is_within(path, folder))
    }

    /// GitHub answers alike for what does not exist and for what is hidden.
    pub fn unseen(&self) -> Failure {
        permanent(format!(
            "{} does not exist, or our credentials may not see it: give them access, or set repository in the \
             [[services]] entry of {}",
            self.name, self.service
        ))
    }
}

impl GitHub {
    /// What it is called now, which differs once it has been renamed.
    pub(super) async fn present_name(&self, repository: &Repository) -> Answer<Name> {
        let found = self.rest.json_unless::<Home>(&[404], repository.get(&[])).await?;
        Ok(found.ok_or_else(|| repository.unseen())?.body.full_name.clone())
    }
}

/// A path as Git spells it.
pub(super) fn tidy(path: &str) -> String {
    path.split(['/', '\\']).filter(|part| !matches!(*part, "" | ".")).collect::<Vec<_>>().join("/")
}

pub(super) fn is_within(path: &str, folder: &str) -> bool {
    path.strip_prefix(folder).is_some_and(|rest| rest.is_empty() || rest.starts_with('/'))
}
