//! A table's size and indexes, from the catalogue alone: a function that opens a table would wait for its lock.

use std::{collections::BTreeSet, time::Duration};

use sentinel_domain::{
    Name, Window,
    observation::{Index, Listing, Table},
};
use sqlx::{PgConnection, Row};

use super::{
    client::{Reads, query},
    counters::whole,
    server::Server,
    sessions::Owner,
};
use crate::{failures::permanent, source::Answer};

const MOST_PARTS: usize = 20_000;
/// Sessions report their scans about once a second.
const SCAN_WATCH: Duration = Duration::from_secs(2);

/// A row for each index of each table of that name, and of its partitions. A name may or may not have been quoted.
const PARTS: &str = "WITH /* sentinel */ RECURSIVE part(root, schema, oid) AS (
        SELECT c.oid, n.nspname::text, c.oid FROM pg_class c JOIN pg_namespace n ON n.oid = c.relnamespace
        WHERE c.relname IN ($1::text::name, lower($1::text)::name) AND c.relkind IN ('r', 'p', 'm', 'v', 'f')
            AND c.relpersistence <> 't'
            AND ($2::text IS NULL OR n.nspname IN ($2::text::name, lower($2::text)::name))
        UNION SELECT root, schema, inhrelid FROM part JOIN pg_inherits ON inhparent = part.oid)
    SELECT root::int8, schema, c.oid::int8 AS oid, c.relkind::text AS kind, pg_stat_get_numscans(c.oid) AS scans,
        greatest(c.reltuples::int8, pg_stat_get_live_tuples(c.oid)) AS rows,
        x.relname::text AS index, i.indpred IS NOT NULL AS is_partial, m.amname::text AS method,
        ARRAY(SELECT coalesce(a.attname::text, '') FROM unnest(i.indkey::int2[]) WITH ORDINALITY k(number, place)
            LEFT JOIN pg_attribute a ON a.attrelid = c.oid AND a.attnum = k.number
            WHERE k.place <= i.indnkeyatts ORDER BY k.place) AS columns
    FROM part JOIN pg_class c ON c.oid = part.oid
        LEFT JOIN pg_index i ON i.indrelid = c.oid AND i.indisvalid
        LEFT JOIN pg_class x ON x.oid = i.indexrelid LEFT JOIN pg_am m ON m.oid = x.relam
    ORDER BY root, c.oid <> root, c.oid, x.relname LIMIT 20000";
/// The most specific `search_path` that is set for a role. A session may set another.
const SEARCH_PATH: &str =
    "SELECT /* sentinel */ substr(setting, 13) FROM pg_db_role_setting s, unnest(setconfig) setting
    WHERE starts_with(setting, 'search_path=')
        AND (setrole = 0 OR setrole IN (SELECT oid FROM pg_roles WHERE rolname = $1::text::name))
        AND (setdatabase = 0 OR setdatabase IN (SELECT oid FROM pg_database WHERE datname = current_database()))
    ORDER BY setrole = 0, setdatabase = 0 LIMIT 1";

/// A table, or one partition of it.
#[derive(Debug, Clone)]
struct Part {
    oid: i64,
    kind: String,
    rows: u64,
    scans: u64,
    indexes: Vec<Index>,
}

/// One of the relations that a name may mean.
#[derive(Debug, Clone)]
struct Relation {
    oid: i64,
    schema: String,
    parts: Vec<Part>,
}

impl Server {
    /// The tables that the name may mean to the service, each with where it is.
    pub(super) async fn tables(
        &self,
        owner: &Owner,
        schema: Option<&Name>,
        name: &Name,
        window: Window,
    ) -> Answer<Vec<(String, Table)>> {
        if self.history.lock().await.watched.is_none() {
            self.sample().await?;
        }
        let (logins, mut tables) = (self.logins(owner).await, Vec::new());
        for database in self.databases(owner).await {
            let roles = logins.iter().filter(|it| it.database == database).map(|it| it.role.clone()).collect();
            let sought = Sought { name: name.to_string(), schema: schema.map(Name::to_string), roles };
            let look = || {
                let sought = sought.clone();
                self.client.read(&database, move |it| relations(it, sought.clone()))
            };
            let (found, is_whole) = look().await?;
            let mut later = None;
            for relation in found {
                let place = format!("{database}.{}", relation.schema);
                if !is_whole || relation.parts.iter().any(|part| matches!(part.kind.as_str(), "v" | "f")) {
                    let why = if is_whole { "is a view or a foreign table" } else { "has too many partitions" };
                    let message = format!("{place}.{name} {why}, so its indexes are not known");
                    return Err(permanent(message));
                }
                let oids: Vec<i64> = relation.parts.iter().map(|part| part.oid).collect();
                let watched = self.history.lock().await.scans(&oids, window.start);
                let mut sequential_scans = watched.filter(|_| database == self.client.home());
                if sequential_scans.is_none() {
                    if later.is_none() {
                        tokio::time::sleep(SCAN_WATCH).await;
                        later = Some(look().await?.0);
                    }
                    let again = later.iter().flatten().find(|it| it.oid == relation.oid);
                    sequential_scans =
                        again.and_then(|it| it.sum(|it| it.scans).checked_sub(relation.sum(|it| it.scans)));
                }
                let (rows, indexes) = (relation.sum(|part| part.rows), relation.indexes());
                let table = Table { name: name.clone(), rows, indexes, listing: Listing::Complete, sequential_scans };
                tables.push((place, table));
            }
        }
        Ok(tables)
    }
}

/// The largest of some tables of one name, provided that it makes no difference which of them is meant.
pub(super) fn one_of(tables: Vec<(String, Table)>) -> Answer<Option<Table>> {
    let keys = |table: &Table| table.indexes.iter().map(|it| (it.columns.clone(), it.is_partial)).collect();
    let kinds: BTreeSet<BTreeSet<_>> = tables.iter().map(|(_, table)| keys(table)).collect();
    if let (2.., Some((_, table))) = (kinds.len(), tables.first()) {
        let places: Vec<&str> = tables.iter().map(|(place, _)| place.as_str()).collect();
        let message = format!("tables named {} have different indexes in {}", table.name, places.join(", "));
        return Err(permanent(message));
    }
    Ok(tables.into_iter().map(|(_, table)| table).max_by_key(|table| table.rows))
}

impl Relation {
    fn sum(&self, of: fn(&Part) -> u64) -> u64 {
        self.parts.iter().filter(|part| part.kind != "p").map(of).fold(0, u64::saturating_add)
    }

    /// An index that some partition with rows lacks covers only a part of the table.
    fn indexes(&self) -> Vec<Index> {
        let (mut indexes, mut seen) = (Vec::new(), BTreeSet::new());
        for index in self.parts.iter().flat_map(|part| &part.indexes) {
            if seen.insert((&index.columns, index.is_partial)) {
                let is_like = |it: &Index| !it.is_partial && it.columns.first() == index.columns.first();
                let lacks = |part: &Part| part.kind != "p" && part.rows > 0 && !part.indexes.iter().any(is_like);
                indexes.push(Index { is_partial: index.is_partial || self.parts.iter().any(lacks), ..index.clone() });
            }
        }
        indexes
    }
}

#[derive(Clone)]
struct Sought {
    name: String,
    schema: Option<String>,
    roles: Vec<String>,
}

/// With whether the listing is whole.
fn relations(connection: &mut PgConnection, sought: Sought) -> Reads<'_, (Vec<Relation>, bool)> {
    Box::pin(async move {
        let rows = query(PARTS).bind(&sought.name).bind(&sought.schema).fetch_all(&mut *connection).await?;
        let mut found: Vec<Relation> = Vec::new();
        for row in &rows {
            let (root, oid) = (row.try_get("root")?, row.try_get("oid")?);
            let mut relation = match found.pop_if(|it| it.oid == root) {
                Some(relation) => relation,
                None => Relation { oid: root, schema: row.try_get("schema")?, parts: Vec::new() },
            };
            let mut part = match relation.parts.pop_if(|it| it.oid == oid) {
                Some(part) => part,
                None => {
                    let (rows, scans) = (whole(row.try_get("rows")?), whole(row.try_get("scans")?));
                    Part { oid, kind: row.try_get("kind")?, rows, scans, indexes: Vec::new() }
                }
            };
            if let Some(name) = row.try_get::<Option<&str>, _>("index")? {
                let (method, columns) = (row.try_get("method")?, row.try_get("columns")?);
                part.indexes.extend(keyed(name, method, columns, row.try_get("is_partial")?));
            }
            relation.parts.push(part);
            found.push(relation);
        }
        if found.len() > 1 && sought.schema.is_none() {
            let mut meant = BTreeSet::new();
            for role in &sought.roles {
                let path = query(SEARCH_PATH).bind(role).fetch_optional(&mut *connection).await?;
                let path = path.as_ref().map_or(Ok("\"$user\", public"), |row| row.try_get(0))?;
                let schemas = path.split(',').map(|it| it.trim().trim_matches('"'));
                let mut schemas = schemas.map(|it| if it == "$user" { role.as_str() } else { it });
                meant.extend(schemas.find(|schema| found.iter().any(|it| it.schema == *schema)).map(str::to_owned));
            }
            // Sessions may set a path of their own. An empty table on this one is more likely their template.
            if found.iter().any(|it| meant.contains(&it.schema) && it.sum(|part| part.rows) > 0) {
                found.retain(|it| meant.contains(&it.schema));
            }
        }
        Ok((found, rows.len() < MOST_PARTS))
    })
}

/// Only in a B-tree does the order of the columns matter. Another kind is as good as an index on each.
fn keyed(name: &str, method: &str, columns: Vec<String>, is_partial: bool) -> Vec<Index> {
    let columns = columns.iter().map(|column| Name::new(if column.is_empty() { Index::EXPRESSION } else { column }));
    let index = |columns| Index { name: name.into(), columns, is_partial };
    if method == "btree" { vec![index(columns.collect())] } else { columns.map(|column| index(vec![column])).collect() }
}
