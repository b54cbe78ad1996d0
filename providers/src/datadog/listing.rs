//! The lists of the first API, which are paged by number and end with a short page.

use std::sync::Arc;

use sentinel_domain::observation::Reading;
use serde::Deserialize;
use serde_json::Value;

use super::{search::note, tags::Tags};
use crate::{
    failures::{gap, malformed},
    http::{Api, Call, Pages},
    source::Answer,
};

const SIZE: usize = 100;
const MOST_PAGES: usize = 20;

pub struct List {
    /// Where a reply has its items, as a JSON pointer.
    items: &'static str,
    id: &'static str,
    size: &'static str,
    place: &'static str,
    /// What `place` grows by from page to page.
    stride: usize,
}

impl List {
    pub const MONITORS: Self = Self { items: "", id: "id", size: "page_size", place: "page", stride: 1 };
    pub const TESTS: Self =
        Self { items: "/tests", id: "public_id", size: "page_size", place: "page_number", stride: 1 };
    pub const OBJECTIVES: Self = Self { items: "/data", id: "id", size: "limit", place: "offset", stride: SIZE };
    pub const DASHBOARDS: Self = Self { items: "/dashboards", id: "id", size: "count", place: "start", stride: SIZE };

    pub async fn read(self, api: &Api, call: Call) -> Answer<Reading<Value>> {
        let (mut all, mut pages) = (Vec::new(), Pages::at_most(MOST_PAGES));
        for page in 0.. {
            let reply =
                api.json::<Value>(call.clone().query(self.size, SIZE).query(self.place, page * self.stride)).await?;
            let listed = reply.body.pointer(self.items).and_then(Value::as_array);
            let listed = listed.ok_or_else(|| malformed("the reply holds no list"))?;
            all.extend(listed.iter().cloned().map(Arc::new));
            // A page is known by its last item, so a server that ignores the page's number is noticed.
            let last = listed.last().filter(|_| listed.len() >= SIZE).map(|item| item[self.id].to_string());
            if pages.next(last)?.is_none() {
                break;
            }
        }
        Ok(Reading { items: all, truncated: pages.truncated(), newest: None, gaps: Vec::new() })
    }
}

/// Joins the parts of an answer. One that failed is a gap, unless all did.
pub fn gathered<T>(part: &str, parts: Vec<Answer<Reading<T>>>) -> Answer<Reading<T>> {
    if let Some(Err(failure)) = parts.first().filter(|_| parts.iter().all(Result::is_err)) {
        return Err(failure.clone());
    }
    let mut all = Reading::from_iter([]);
    for reading in parts {
        match reading {
            Ok(reading) => all.absorb(reading),
            Err(failure) => note(&mut all.gaps, gap(part, &failure)),
        }
    }
    Ok(all)
}

pub fn text(value: &Value) -> String {
    value.as_str().unwrap_or_default().to_owned()
}

pub fn tags(item: &Value) -> Tags {
    Tags::deserialize(&item["tags"]).unwrap_or_default()
}
