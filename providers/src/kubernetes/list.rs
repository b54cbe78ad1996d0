//! Lists, a page at a time.

use std::sync::Arc;

use http::StatusCode;
use sentinel_domain::{
    Failure, FailureKind,
    observation::{KubeObject, Reading},
};
use serde_json::Value;

use super::{
    Cluster,
    api::Response,
    path::{CONFIG_MAP, DEPLOYMENT, Kind, OPTIONAL_KINDS, SERVICE, with_query},
};
use crate::{
    failures::malformed,
    http::Pages,
    source::{Answer, Freshness},
};

const PAGE_SIZE: &str = "500";
/// A ConfigMap may hold 1 MiB, and a page must fit in one reply.
const CONFIG_MAP_PAGE_SIZE: &str = "100";
/// A longer value of a ConfigMap is a dashboard or a bundle of certificates, and no setting.
const MAX_VALUE_BYTES: usize = 64 << 10;
const MAX_PAGES: usize = 40;
/// No further page is asked for once a list has come to this.
const MAX_LIST_BYTES: usize = 64 << 20;
/// How often a list is begun, if its continue token keeps expiring.
const MAX_STARTS: usize = 3;

#[derive(Clone, Copy)]
pub struct List<'a> {
    pub kind: Kind,
    pub namespace: Option<&'a str>,
    /// A query parameter and its value.
    pub selector: Option<(&'a str, &'a str)>,
    pub freshness: Freshness,
}

#[derive(Clone)]
struct Page {
    items: Vec<Arc<KubeObject>>,
    next: Option<String>,
    bytes: usize,
}

impl List<'_> {
    pub async fn read(self, cluster: &Cluster) -> Answer<Reading<KubeObject>> {
        for _ in 0..MAX_STARTS {
            if let Some(reading) = self.pages(cluster).await? {
                return Ok(reading);
            }
        }
        Err(Failure::new(FailureKind::Retryable, format!("the list expired {MAX_STARTS} times before its last page")))
    }

    /// For a decision that a part of the list could get wrong.
    pub async fn read_whole(self, cluster: &Cluster) -> Answer<Vec<Arc<KubeObject>>> {
        let reading = self.read(cluster).await?;
        if reading.truncated {
            return Err(malformed(format!("the list of {} objects is too long to read whole", self.kind.name)));
        }
        Ok(reading.items)
    }

    /// `None` if the list expired. The token that the server offers then would give an inconsistent one.
    async fn pages(self, cluster: &Cluster) -> Answer<Option<Reading<KubeObject>>> {
        let (kind, collection) = (self.kind, self.kind.collection(self.namespace)?);
        let (mut items, mut next, mut bytes) = (Vec::new(), None::<String>, 0);
        let mut pages = Pages::at_most(MAX_PAGES);
        let size = if kind == CONFIG_MAP { CONFIG_MAP_PAGE_SIZE } else { PAGE_SIZE };
        loop {
            let query = [Some(("limit", size)), self.selector, next.as_deref().map(|token| ("continue", token))];
            let path = with_query(&collection, query.into_iter().flatten());
            let Some(page) = cluster.get(path, self.freshness, move |response| page(kind, &response)).await? else {
                return Ok(None);
            };
            items.extend(page.items);
            (next, bytes) = (pages.next(page.next)?, bytes + page.bytes);
            if next.is_none() || bytes >= MAX_LIST_BYTES {
                let truncated = next.is_some() || pages.truncated();
                return Ok(Some(Reading { items, truncated, newest: None, gaps: Vec::new() }));
            }
        }
    }
}

fn page(kind: Kind, response: &Response) -> Answer<Option<Page>> {
    if response.status == StatusCode::GONE {
        return Ok(None);
    }
    // A cluster without the resource's definition has no such objects.
    if response.status == StatusCode::NOT_FOUND && OPTIONAL_KINDS.contains(&kind) {
        return Ok(Some(Page { items: Vec::new(), next: None, bytes: 0 }));
    }
    let mut list = response.json()?;
    let items = match list.get_mut("items").map(Value::take) {
        Some(Value::Array(items)) => items,
        Some(Value::Null) => Vec::new(),
        _ => return Err(malformed(format!("the reply is not a list of {} objects", kind.name))),
    };
    Ok(Some(Page {
        items: items.into_iter().map(|item| object(kind, item)).collect::<Answer<_>>()?,
        next: list["metadata"]["continue"].as_str().filter(|token| !token.is_empty()).map(str::to_owned),
        bytes: response.body.len(),
    }))
}

/// The items of a list do not name their kind. Who wrote which field is bulky, and matters only for workloads
/// and for what routes or configures them, whose edits it dates.
pub fn object(kind: Kind, mut value: Value) -> Answer<Arc<KubeObject>> {
    let is_named = value["metadata"]["name"].is_string();
    let fields = value.as_object_mut().filter(|_| is_named);
    let fields = fields.ok_or_else(|| malformed(format!("the reply holds a {} without a name", kind.name)))?;
    fields.insert("kind".to_owned(), kind.name.into());
    fields.insert("apiVersion".to_owned(), kind.api_version.into());
    if kind == CONFIG_MAP {
        drop_bulk(&mut value);
    } else if kind.api_version != DEPLOYMENT.api_version
        && kind != SERVICE
        && !OPTIONAL_KINDS.contains(&kind)
        && let Some(metadata) = fields.get_mut("metadata").and_then(Value::as_object_mut)
    {
        metadata.remove("managedFields");
    }
    Ok(Arc::new(KubeObject(value)))
}

/// Every key stays, since a pod may name it. A value that is left out becomes null.
fn drop_bulk(config_map: &mut Value) {
    for (field, most) in [("data", MAX_VALUE_BYTES), ("binaryData", 0)] {
        let values = config_map.get_mut(field).and_then(Value::as_object_mut).into_iter().flatten();
        for (_, value) in values.filter(|(_, value)| value.as_str().is_none_or(|text| text.len() > most)) {
            *value = Value::Null;
        }
    }
    if let Some(annotations) = config_map.pointer_mut("/metadata/annotations").and_then(Value::as_object_mut) {
        annotations.remove("kubectl.kubernetes.io/last-applied-configuration");
    }
}
