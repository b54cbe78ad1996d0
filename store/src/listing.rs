//! Listing Investigations without reading their events.
//!
//! Each query walks one index and stops at its limit, so its cost does not grow with the store. That index is by status
//! first: merging the statuses here spares every delivery a second one.

use std::{cmp::Reverse, iter::successors};

use sea_orm::{
    ColumnTrait, DbBackend, EntityTrait, FromQueryResult, Order, QueryFilter, QueryTrait, Select,
    sea_query::{Asterisk, Expr, Query, SelectStatement, UnionType},
};
use sentinel_domain::{
    InvestigationId, Time,
    digest::word,
    lifecycle::{Status, Summary},
};

use crate::{
    Store, StoreError,
    codec::{decode, from_word, nanos, time},
    error::Result,
    tables::investigations::{Column, Entity, Model},
};

/// The most Investigations on one page.
pub const MAX_PAGE: usize = 1000;
/// The most Investigations that one search reads.
pub const MAX_SEARCHED: usize = 20 * MAX_PAGE;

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

impl Page {
    /// One page from those that several stores gave for the same question.
    pub fn merged(pages: Vec<Self>, limit: usize) -> Self {
        // Past the newest of their cursors, one of them has not looked.
        let ends = pages.iter().filter_map(|page| Cursor::parse(page.next_cursor.as_ref()?));
        let mut end = ends.max();
        let mut rows: Vec<_> = pages.into_iter().flat_map(|page| page.investigations).collect();
        rows.retain(|row| end.as_ref().is_none_or(|end| Cursor::at(row) >= *end));
        rows.sort_by_cached_key(|row| Reverse(Cursor::at(row)));
        let limit = limit.clamp(1, MAX_PAGE);
        if rows.len() > limit {
            rows.truncate(limit);
            end = rows.last().map(Cursor::at);
        }
        Self { investigations: rows, next_cursor: end.map(|end| end.text()) }
    }
}

/// Which Investigations to list. The default is all.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct Selection {
    pub status: Option<Status>,
    pub except: Option<Status>,
    /// Each of its words must be within the title, an id, or the name of what alerted or is blamed, in any case.
    pub search: String,
}

impl Selection {
    fn takes(&self, status: Status) -> bool {
        self.status.is_none_or(|only| only == status) && self.except != Some(status)
    }
}

impl Store {
    /// One page, newest first. `limit` is held between 1 and [`MAX_PAGE`].
    ///
    /// A search ends after [`MAX_SEARCHED`] Investigations, so its page may be short or empty and still have a next.
    pub async fn list(&self, selection: &Selection, cursor: Option<&str>, limit: usize) -> Result<Page> {
        let mut after = cursor.map(|text| Cursor::parse(text).ok_or(StoreError::BadCursor)).transpose()?;
        let (limit, search) = (limit.clamp(1, MAX_PAGE), Search::of(&selection.search));
        let at_once = if search.0.is_empty() { limit + 1 } else { MAX_PAGE };
        let mut found = Vec::new();
        for _ in 0..MAX_SEARCHED / MAX_PAGE {
            let wanted = statuses().filter(|status| selection.takes(*status));
            let parts = wanted.map(|status| older_than(after.as_ref(), with_status(status)));
            let rows = self.by_age(parts, Order::Desc, at_once as u64).await?;
            let last = rows.last().filter(|_| rows.len() == at_once);
            after = last.map(|row| Cursor { created_at: row.created_at, id: row.id.clone() });
            for row in rows.into_iter().filter(|row| search.may_find(row)) {
                found.extend(Some(listed(row)?).filter(|it| search.finds(it)));
                if found.len() > limit {
                    found.truncate(limit);
                    let next_cursor = found.last().map(|last| Cursor::at(last).text());
                    return Ok(Page { investigations: found, next_cursor });
                }
            }
            if after.is_none() {
                break;
            }
        }
        Ok(Page { investigations: found, next_cursor: after.map(|after| after.text()) })
    }

    pub async fn summary(&self, id: &InvestigationId) -> Result<Option<Listed>> {
        self.database.one(Entity::find_by_id(id.as_str())).await?.map(listed).transpose()
    }

    /// The first `most` of all the parts together. It is one read, so a row whose status changes is seen once.
    pub(crate) async fn by_age(
        &self,
        parts: impl Iterator<Item = Select<Entity>>,
        order: Order,
        most: u64,
    ) -> Result<Vec<Model>> {
        let backend = self.database.backend();
        let Some(merged) = merged(parts, &order, most, backend) else { return Ok(Vec::new()) };
        let statement = backend.build(&merged);
        self.database.read(|db| async move { Model::find_by_statement(statement).all(&db).await }).await
    }
}

pub(crate) fn statuses() -> impl Iterator<Item = Status> {
    successors(Some(Status::Running), |status| match status {
        Status::Running => Some(Status::WaitingForApproval),
        Status::WaitingForApproval => Some(Status::Completed),
        Status::Completed => Some(Status::InsufficientConfidence),
        Status::InsufficientConfidence => Some(Status::Failed),
        Status::Failed => None,
    })
}

pub(crate) fn with_status(status: Status) -> Select<Entity> {
    Entity::find().filter(Column::Status.eq(word(status)))
}

pub(crate) fn older_than(cursor: Option<&Cursor>, rows: Select<Entity>) -> Select<Entity> {
    let Some(Cursor { created_at, id }) = cursor else { return rows };
    let position = Expr::tuple([Expr::col(Column::CreatedAt), Expr::col(Column::Id)]);
    let last_seen = Expr::tuple([Expr::val(*created_at), Expr::val(id)]);
    rows.filter(sea_orm::ExprTrait::lt(position, last_seen))
}

pub(crate) fn merged(
    parts: impl Iterator<Item = Select<Entity>>,
    order: &Order,
    most: u64,
    backend: DbBackend,
) -> Option<SelectStatement> {
    let first = |mut rows: SelectStatement| {
        rows.order_by(Column::CreatedAt, order.clone()).order_by(Column::Id, order.clone()).limit(most).take()
    };
    // PostgreSQL walks the parts side by side only if each has the order. SQLite does so only if none has.
    let part = |rows| if backend == DbBackend::Postgres { all_of(first(rows)) } else { rows };
    let all = parts.map(|it| part(it.into_query())).reduce(|mut all, it| all.union(UnionType::All, it).take())?;
    Some(first(all))
}

fn all_of(rows: SelectStatement) -> SelectStatement {
    Query::select().column(Asterisk).from_subquery(rows, "part").take()
}

/// The last row of the page before. As text it is hexadecimal, which needs no escaping in a URL.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct Cursor {
    pub created_at: i64,
    pub id: String,
}

impl Cursor {
    fn at(row: &Listed) -> Self {
        Self { created_at: nanos(row.created_at), id: row.id.to_string() }
    }

    fn text(&self) -> String {
        hex::encode(format!("{} {}\n", self.created_at, self.id))
    }

    /// The closing newline, which no id holds, shows that the text was not cut short.
    fn parse(text: &str) -> Option<Self> {
        let text = String::from_utf8(hex::decode(text.trim()).ok()?).ok()?;
        let (created_at, id) = text.strip_suffix('\n')?.split_once(' ')?;
        Some(Self { created_at: created_at.parse().ok()?, id: id.to_owned() }).filter(|_| !id.contains('\0'))
    }
}

/// Words in lower case.
struct Search(Vec<String>);

impl Search {
    fn of(text: &str) -> Self {
        Self(text.split_whitespace().map(str::to_lowercase).collect())
    }

    /// Spares most rows their decoding. JSON spells a quote or a backslash in its own way.
    fn may_find(&self, row: &Model) -> bool {
        self.0.is_empty() || {
            let text = format!("{} {}", row.id, row.summary).to_lowercase();
            self.0.iter().all(|word| word.contains(['"', '\\']) || text.contains(word))
        }
    }

    fn finds(&self, Listed { id, summary, .. }: &Listed) -> bool {
        self.0.is_empty() || {
            let Summary { external_id, title, service, cause, .. } = summary;
            let (service, cause) = (service.as_deref().unwrap_or_default(), cause.as_ref().map(ToString::to_string));
            let text = format!("{id} {external_id} {title} {service} {}", cause.unwrap_or_default()).to_lowercase();
            self.0.iter().all(|word| text.contains(word))
        }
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
