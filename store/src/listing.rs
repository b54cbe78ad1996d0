//! Listing Investigations without reading their events.
//!
//! Each query walks one index and stops at its limit, so its cost does not grow with the store.

use sea_orm::{ColumnTrait, EntityTrait, QueryFilter, QueryOrder, QuerySelect, Select, sea_query::Expr};
use sentinel_domain::{
    InvestigationId, Time,
    lifecycle::{Status, Summary},
};

use crate::{
    Store, StoreError,
    codec::{decode, from_word, time, word},
    error::Result,
    tables::investigations::{Column, Entity, Model},
};

/// The most Investigations on one page.
pub const MAX_PAGE: usize = 1000;

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Listed {
    pub id: InvestigationId,
    pub summary: Summary,
    pub created_at: Time,
    pub updated_at: Time,
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Page {
    pub investigations: Vec<Listed>,
    /// `None` on the last page.
    pub next_cursor: Option<String>,
}

impl Store {
    /// One page, newest first. `limit` is held between 1 and [`MAX_PAGE`].
    pub async fn list(&self, status: Option<Status>, cursor: Option<&str>, limit: usize) -> Result<Page> {
        let after = cursor.map(|text| Cursor::parse(text).ok_or(StoreError::BadCursor)).transpose()?;
        let limit = limit.clamp(1, MAX_PAGE);
        let mut rows = self.database.all(newest_first(status, after).limit(limit as u64 + 1)).await?;
        let has_more = rows.len() > limit;
        rows.truncate(limit);
        let next_cursor = rows.last().filter(|_| has_more).map(Cursor::text_for);
        Ok(Page { investigations: rows.into_iter().map(listed).collect::<Result<_>>()?, next_cursor })
    }

    pub async fn summary(&self, id: &InvestigationId) -> Result<Option<Listed>> {
        self.database.one(Entity::find_by_id(id.as_str())).await?.map(listed).transpose()
    }
}

pub(crate) fn newest_first(status: Option<Status>, after: Option<Cursor>) -> Select<Entity> {
    let mut select = Entity::find().order_by_desc(Column::CreatedAt).order_by_desc(Column::Id);
    if let Some(status) = status {
        select = select.filter(Column::Status.eq(word(status)));
    }
    if let Some(Cursor { created_at, id }) = after {
        let position = Expr::tuple([Expr::col(Column::CreatedAt), Expr::col(Column::Id)]);
        let last_seen = Expr::tuple([Expr::val(created_at), Expr::val(id)]);
        select = select.filter(sea_orm::ExprTrait::lt(position, last_seen));
    }
    select
}

/// The last row of the page before. As text it is hexadecimal, which needs no escaping in a URL.
pub(crate) struct Cursor {
    pub created_at: i64,
    pub id: String,
}

impl Cursor {
    fn text_for(row: &Model) -> String {
        hex::encode(format!("{} {}\n", row.created_at, row.id))
    }

    /// The closing newline, which no id holds, shows that the text was not cut short.
    fn parse(text: &str) -> Option<Self> {
        let text = String::from_utf8(hex::decode(text.trim()).ok()?).ok()?;
        let (created_at, id) = text.strip_suffix('\n')?.split_once(' ')?;
        Some(Self { created_at: created_at.parse().ok()?, id: id.to_owned() }).filter(|_| !id.contains('\0'))
    }
}

fn listed(row: Model) -> Result<Listed> {
    let summary = decode("summary", row.format, &row.summary)?;
    Ok(Listed {
        id: row.id.into(),
        summary: Summary { status: from_word("status", row.status)?, ..summary },
        created_at: time(row.created_at),
        updated_at: time(row.updated_at),
    })
}
