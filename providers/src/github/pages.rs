//! Walks a list by its `Link` headers.

use serde::de::DeserializeOwned;

use crate::{
    failures::malformed,
    http::{Api, Call, Pages},
    source::Answer,
};

pub(super) const PER_PAGE: usize = 100;

pub(super) struct List<T> {
    pub items: Vec<T>,
    /// Whether pages were left unread.
    pub truncated: bool,
}

/// A reply that holds one page of a list.
pub(super) trait Page: DeserializeOwned + Send + Sync + 'static {
    type Item: Clone + Send;

    fn items(&self) -> &[Self::Item];
}

impl<T: DeserializeOwned + Clone + Send + Sync + 'static> Page for Vec<T> {
    type Item = T;

    fn items(&self) -> &[T] {
        self
    }
}

pub(super) async fn all<P: Page>(api: &Api, first: Call, most_pages: usize) -> Answer<List<P::Item>> {
    until::<P>(api, first.query("per_page", PER_PAGE), most_pages, |_| false).await
}

/// Stops early after a page with an item that `is_enough`.
pub(super) async fn until<P: Page>(
    api: &Api,
    first: Call,
    most_pages: usize,
    is_enough: impl Fn(&P::Item) -> bool,
) -> Answer<List<P::Item>> {
    let (mut call, mut pages, mut items) = (first, Pages::at_most(most_pages), Vec::new());
    loop {
        let reply = api.json::<P>(call.clone()).await?;
        items.extend_from_slice(reply.body.items());
        let link = next(api, reply.header("link").unwrap_or_default())?;
        let has_more = link.is_some();
        match pages.next(link)?.filter(|_| !reply.body.items().iter().any(&is_enough)) {
            Some(link) => call = call.next_page(link),
            None => return Ok(List { items, truncated: has_more }),
        }
    }
}

/// The link is taken as it is, since its path is not that of the first page. It may hold commas and semicolons.
fn next(api: &Api, header: &str) -> Answer<Option<String>> {
    let unreadable = || malformed("its Link header cannot be read");
    let (mut rest, mut found) = (header.trim(), None);
    while !rest.is_empty() {
        let (link, after) = rest.strip_prefix('<').and_then(|it| it.split_once('>')).ok_or_else(unreadable)?;
        let (parameters, others) = after.split_once(',').unwrap_or((after, ""));
        let mut pairs = parameters.split(';').filter_map(|parameter| parameter.split_once('='));
        let (_, relations) = pairs.find(|(name, _)| name.trim().eq_ignore_ascii_case("rel")).ok_or_else(unreadable)?;
        if relations.split(['"', ' ']).any(|relation| relation.eq_ignore_ascii_case("next")) {
            found = Some(link);
        }
        rest = others.trim_start();
    }
    match found {
        Some(link) if !link.starts_with("http") => Err(unreadable()),
        Some(link) if api.base().own(link).is_none() => {
            Err(malformed(format!("its next page is not under {}", api.base())))
        }
        link => Ok(link.map(str::to_owned)),
    }
}
