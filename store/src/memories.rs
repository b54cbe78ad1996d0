//! What each Investigation has left for later ones. It is a projection, written with the events that change it.

use std::ops::ControlFlow;

use sea_orm::{
    ActiveValue::Set,
    ColumnTrait, DatabaseTransaction, EntityTrait, QueryFilter, QueryOrder, QuerySelect, Select,
    sea_query::{Expr, ExprTrait, OnConflict},
};
use sentinel_domain::{
    ServiceName, Time,
    memory::{Memory, PastCase},
};

use crate::{
    Store,
    codec::{FORMAT, decode, encode, nanos},
    error::Result,
    tables::memories::{ActiveModel, Column, Entity, Model},
};

const MOST_OF_A_SERVICE: u64 = 50;
const MOST_SEARCHED: usize = 10_000;
const PAGE: u64 = 500;

impl Store {
    /// The latest that are filed under this service, or under none, and were recallable before then.
    pub async fn recall(&self, service: Option<&ServiceName>, before: Time) -> Result<Vec<Memory>> {
        self.database.all(latest_of(service, before)).await?.iter().map(memory).collect()
    }

    /// Those of the latest 10,000 that can be recalled and have all the words, newest first.
    pub async fn search_memories(&self, words: &str, most: usize) -> Result<Vec<PastCase>> {
        let (mut found, mut searched) = (Vec::new(), 0);
        let visit = |memory: Memory| {
            searched += 1;
            if memory.recallable_since.is_some() && memory.has_words(words) {
                found.push(memory.case);
            }
            if found.len() < most && searched < MOST_SEARCHED {
                ControlFlow::Continue(())
            } else {
                ControlFlow::Break(())
            }
        };
        self.visit_memories(Time::UNIX_EPOCH, visit).await?;
        Ok(found)
    }

    /// Visits those that were opened since then, newest first, a page at a time.
    pub async fn visit_memories(&self, since: Time, mut visit: impl FnMut(Memory) -> ControlFlow<()>) -> Result<()> {
        let mut last = None;
        loop {
            let mut rows = self.database.all(page(since, last.as_ref())).await?;
            for row in &rows {
                if visit(memory(row)?).is_break() {
                    return Ok(());
                }
            }
            if (rows.len() as u64) < PAGE {
                return Ok(());
            }
            last = rows.pop();
        }
    }
}

pub(crate) fn latest_of(service: Option<&ServiceName>, before: Time) -> Select<Entity> {
    (Entity::find().filter(ColumnTrait::eq(&Column::Service, filed_under(service))))
        .filter(ColumnTrait::lt(&Column::RecallableSince, nanos(before)))
        .order_by_desc(Column::RecallableSince)
        .limit(MOST_OF_A_SERVICE)
}

pub(crate) fn page(since: Time, after: Option<&Model>) -> Select<Entity> {
    let place = || Expr::tuple([Expr::col(Column::OpenedAt), Expr::col(Column::InvestigationId)]);
    let is_older =
        |last: &Model| place().lt(Expr::tuple([last.opened_at.into(), last.investigation_id.as_str().into()]));
    let select = Entity::find().filter(ColumnTrait::gte(&Column::OpenedAt, nanos(since)));
    (after.map(is_older).into_iter().fold(select, Select::filter))
        .order_by_desc(Column::OpenedAt)
        .order_by_desc(Column::InvestigationId)
        .limit(PAGE)
}

pub(crate) async fn keep(transaction: &DatabaseTransaction, memory: &Memory) -> Result<()> {
    let row = ActiveModel {
        investigation_id: Set(memory.case.investigation_id.to_string()),
        service: Set(filed_under(memory.service.as_ref()).to_owned()),
        opened_at: Set(nanos(memory.case.opened_at)),
        recallable_since: Set(memory.recallable_since.map(nanos)),
        format: Set(FORMAT),
        memory: Set(encode(memory)),
    };
    let changing = [Column::Service, Column::RecallableSince, Column::Format, Column::Memory];
    let replace = OnConflict::column(Column::InvestigationId).update_columns(changing).to_owned();
    Entity::insert(row).on_conflict(replace).exec_without_returning(transaction).await?;
    Ok(())
}

fn filed_under(service: Option<&ServiceName>) -> &str {
    service.map_or("", ServiceName::as_str)
}

fn memory(row: &Model) -> Result<Memory> {
    decode("memory", row.format, &row.memory)
}
