//! Which service a person means. It has to be the one that a page is about, or its mode would not hold for the page.

use std::time::Duration;

use sentinel_domain::{
    Failure, FailureKind, ServiceName,
    catalogue::Catalogue,
    observation::{PagedService, Reading},
};
use sentinel_providers::source::{Answer, Sources};

/// Someone who is lowering a mode does not wait long for a vendor.
pub const DEADLINE: Duration = Duration::from_secs(5);

pub struct Meant {
    pub service: ServiceName,
    pub basis: Basis,
}

pub enum Basis {
    /// The catalogue or PagerDuty has it.
    Known,
    /// Neither has.
    Convention,
    /// The catalogue lacks it, and PagerDuty's services could not all be read.
    Unchecked,
}

#[derive(Debug, thiserror::Error)]
#[error(
    "{0} looks like the id of a PagerDuty service, and none was found with it; give the service's name, in lower case"
)]
pub struct UnknownId(ServiceName);

/// PagerDuty is asked because an entry may list by id the service that a person gives by name, or the other way round.
pub async fn meant(sources: &Sources, typed: &ServiceName) -> Result<Meant, UnknownId> {
    let catalogue = sources.catalogue.clone().unwrap_or_default();
    let paged = match sources.paging.as_ref().filter(|_| catalogue.entry(typed).is_none()) {
        Some(paging) => Some(within(DEADLINE, paging.services()).await),
        None => None,
    };
    let all = paged.iter().flatten().flat_map(|reading| reading.iter());
    let service = among(&catalogue, all.clone(), typed);
    let pages = all.filter_map(|it| catalogue.paged(Some(&it.id), Some(&it.name))).any(|it| it == service);
    let basis = match &paged {
        _ if pages || catalogue.entry(&service).is_some() => Basis::Known,
        _ if looks_like_an_id(typed) => return Err(UnknownId(typed.clone())),
        Some(answer) if !answer.as_ref().is_ok_and(is_whole) => Basis::Unchecked,
        _ => Basis::Convention,
    };
    Ok(Meant { service, basis })
}

/// An entry's own name comes first, then the id or name of one of the `paged` services, then the catalogue's rules.
pub fn among<'a>(
    catalogue: &Catalogue,
    paged: impl IntoIterator<Item = &'a PagedService>,
    typed: &ServiceName,
) -> ServiceName {
    if catalogue.entry(typed).is_some() {
        return typed.clone();
    }
    let (lower, usual) = (typed.to_lowercase(), catalogue.meant(typed));
    let spelt = Catalogue::default();
    let is_it = |it: &&PagedService| {
        it.id.to_lowercase() == lower
            || it.name.to_lowercase() == lower
            || (catalogue.entry(&usual).is_none() && spelt.paged(None, Some(&it.name)).as_ref() == Some(&usual))
    };
    paged.into_iter().find(is_it).and_then(|it| catalogue.paged(Some(&it.id), Some(&it.name))).unwrap_or(usual)
}

pub fn is_whole(services: &Reading<PagedService>) -> bool {
    !services.truncated && services.gaps.is_empty()
}

pub async fn within<T>(deadline: Duration, read: impl Future<Output = Answer<T>>) -> Answer<T> {
    let late = |_| Err(Failure::new(FailureKind::Timeout, format!("no answer within {deadline:?}")));
    tokio::time::timeout(deadline, read).await.unwrap_or_else(late)
}

fn looks_like_an_id(name: &str) -> bool {
    name.len() == 7 && name.starts_with('P') && name.bytes().all(|it| it.is_ascii_uppercase() || it.is_ascii_digit())
}
