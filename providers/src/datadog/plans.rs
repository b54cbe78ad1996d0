//! What PostgreSQL's plans show of one table: the indexes that were used, and the filters that none served.

use sentinel_domain::{Name, observation::Index};
use serde_json::Value;

use crate::fields::items;

#[derive(Default)]
pub struct Access {
    pub indexes: Vec<Index>,
    /// The columns by which each sequential scan filtered.
    pub scanned_by: Vec<Vec<Name>>,
}

impl Access {
    /// `definition` is JSON, which may be inside a string and inside a list of one.
    pub fn read(&mut self, definition: &Value, table: &str) {
        let parsed: Option<Value> = definition.as_str().and_then(|text| serde_json::from_str(text).ok());
        let plan = parsed.as_ref().unwrap_or(definition);
        let mut nodes = vec![(&plan.get(0).unwrap_or(plan)["Plan"], false)];
        while let Some((node, is_below_table)) = nodes.pop() {
            let kind = node["Node Type"].as_str().unwrap_or_default();
            // The parts of a bitmap scan do not repeat the table's name.
            let is_ours = node["Relation Name"]
                .as_str()
                .map_or(is_below_table && kind.starts_with("Bitmap"), |name| name.eq_ignore_ascii_case(table));
            nodes.extend(items(&node["Plans"]).map(|child| (child, is_ours)));
            let columns_of =
                |key: &str| node[key].as_str().map(|it| columns(it, node["Alias"].as_str().unwrap_or(table)));
            match (node["Index Name"].as_str(), columns_of("Index Cond")) {
                _ if !is_ours => {}
                (Some(name), Some(columns)) => {
                    self.indexes.push(Index { name: name.into(), columns, is_partial: false })
                }
                _ if kind == "Seq Scan" => self.scanned_by.extend(columns_of("Filter")),
                _ => {}
            }
        }
    }
}

/// The columns that a condition compares as they are, such as `a` and `b` in `((a = ?) AND ((t.b)::text = ?))`.
/// One inside a function or on the right of an operator says nothing about an index on it.
fn columns(condition: &str, alias: &str) -> Vec<Name> {
    let unquoted: String = condition.split('\'').step_by(2).collect::<Vec<_>>().join("?").replace('"', "");
    let terms = unquoted.split(" AND ").flat_map(|term| term.split(" OR "));
    let column = |term: &str| {
        let term = term.trim_start_matches(['(', ' ']);
        let (name, rest) = term.split_at(term.find(|c: char| !c.is_alphanumeric() && !"_.".contains(c))?);
        let name = name.strip_prefix(alias).and_then(|name| name.strip_prefix('.')).unwrap_or(name);
        let is_column = name.starts_with(|c: char| c.is_alphabetic() || c == '_') && !name.contains('.');
        (is_column && !rest.starts_with('(') && name != "NOT").then(|| Name::new(name))
    };
    terms.filter_map(column).collect()
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn only_a_column_that_is_compared_as_it_is_counts() {
        let condition = "((a = ?) AND ((t.\"B\")::text = 'x AND c = 1'::text) AND (lower(d) = e) AND (u.f = 1))";
        assert_eq!(columns(condition, "t"), ["a", "B"].map(Name::new));
    }

    #[test]
    fn a_plan_is_read_in_each_of_its_forms_and_for_one_table() {
        let plan = json!({"Plan": {"Node Type": "Hash Join", "Plans": [
            {"Node Type": "Seq Scan", "Relation Name": "items", "Filter": "(owner = ?)"},
            {"Node Type": "Seq Scan", "Relation Name": "others", "Filter": "(size = ?)"},
            {"Node Type": "Bitmap Heap Scan", "Relation Name": "items", "Plans": [
                {"Node Type": "Bitmap Index Scan", "Index Name": "by_day", "Index Cond": "(day > ?)"}]},
        ]}});
        for definition in [plan.clone(), json!([plan]), plan.to_string().into(), json!([plan]).to_string().into()] {
            let mut access = Access::default();
            access.read(&definition, "items");
            assert_eq!(access.scanned_by, [[Name::new("owner")]]);
            assert_eq!(
                access.indexes,
                [Index { name: "by_day".into(), columns: vec!["day".into()], is_partial: false }]
            );
        }
    }
}
