//! The one mechanical fix: a model follows a column's new name, and keeps the names of its own columns.

use super::words::{Word, words};
use crate::sql::mentions;

/// Whether a patch makes one name the other: on one line, or by putting in a name that shares a word with the old.
pub(super) fn is_in(patch: &str, from: &str, to: &str) -> bool {
    let are_alike = from.split('_').any(|word| word.len() > 2 && to.split('_').any(|it| it.eq_ignore_ascii_case(word)));
    patch.lines().any(|line| line.starts_with('+') && mentions(line, to) && (are_alike || mentions(line, from)))
}

/// `None` unless the model reads that table alone, so that the name can be no other table's column.
pub fn follow(sql: &str, table: &str, from: &str, to: &str) -> Option<String> {
    let is_plain = |name: &str| !name.is_empty() && name.chars().all(|c| c.is_ascii_alphanumeric() || c == '_');
    let words = words(sql);
    let count = |keyword: &str| words.iter().filter(|it| it.is(keyword)).count();
    let source = words.iter().position(|it| it.is("from"))?;
    let ends_sources =
        |it: &&Word<'_>| ["where", "group", "order", "limit", "having", "qualify"].iter().any(|end| it.is(end));
    let sources = || words[source + 1..].iter().take_while(|it| !ends_sources(it));
    let is_simple = [count("select"), count("from"), count("join")] == [1, 1, 0] && !sources().any(|it| it.is(","));
    let is_in_a_tag = words.iter().any(|it| it.text.starts_with('{') && mentions(it.text, from));
    // Further down, the name could then be either the column or the alias.
    let is_shadowed =
        words.windows(2).any(|it| it[0].is("as") && it[1].is(from)) && words[source..].iter().any(|it| it.is(from));
    if !is_plain(from)
        || !is_plain(to)
        || !is_simple
        || is_in_a_tag
        || is_shadowed
        || !sources().any(|it| mentions(it.text, table))
    {
        return None;
    }

    let (mut fixed, mut copied, mut depth) = (String::new(), 0, 0);
    for (at, word) in words.iter().enumerate() {
        depth += i32::from(word.is("(")) - i32::from(word.is(")"));
        let before = |back: usize| at.checked_sub(back).map(|at| &words[at]);
        let after = words.get(at + 1);
        if !word.is(from) || before(1).is_some_and(|it| it.is("as")) || after.is_some_and(|it| it.is("(") || it.is("."))
        {
            continue;
        }
        let opener = if before(1).is_some_and(|it| it.is(".")) { before(3) } else { before(1) };
        let is_whole_item = depth == 0
            && at < source
            && opener.is_some_and(|it| it.is("select") || it.is("distinct") || it.is(","))
            && after.is_some_and(|it| it.is(",") || it.is("from"));
        // Beside another word and with no operator between, it is an alias without `as`.
        let is_an_alias =
            at < source && !is_whole_item && depth == 0 && after.is_some_and(|it| it.is(",") || it.is("from"));
        let is_quoted = sql[word.place.end..].starts_with(['"', '`']);
        if is_quoted
            || (is_an_alias && before(1).is_some_and(|it| it.is(")") || it.text.starts_with(char::is_alphanumeric)))
        {
            return None;
        }
        fixed.extend([&sql[copied..word.place.start], to]);
        if is_whole_item {
            fixed.extend([if words[source].text == "FROM" { " AS " } else { " as " }, word.text]);
        }
        copied = word.place.end;
    }
    (copied > 0).then(|| fixed + &sql[copied..])
}

#[cfg(test)]
mod tests {
    use super::follow;

    #[test]
    fn a_model_reads_the_new_name_and_keeps_its_own() {
        for (before, after) in [
            (
                "select id, fare from {{ source('raw', 'trips') }}",
                "select id, cost as fare from {{ source('raw', 'trips') }}",
            ),
            (
                "SELECT t.Fare,\r\n x FROM raw.trips t WHERE fare > 0",
                "SELECT t.cost AS Fare,\r\n x FROM raw.trips t WHERE cost > 0",
            ),
            (
                "select sum(fare) as fare, 'fare' -- fare\nfrom trips",
                "select sum(cost) as fare, 'fare' -- fare\nfrom trips",
            ),
            ("select coalesce(a, fare, 0), fare_tax from trips", "select coalesce(a, cost, 0), fare_tax from trips"),
        ] {
            assert_eq!(follow(before, "trips", "fare", "cost").as_deref(), Some(after));
        }
    }

    #[test]
    fn anything_that_takes_judgement_is_left_to_a_person() {
        for sql in [
            "select fare from trips join zones using (zone)",
            "select fare from trips, zones",
            "with a as (select fare from trips) select fare from a",
            "select fare from old_trips",
            "select {{ cents('fare') }}, fare from trips",
            "select max(x) fare from trips",
            "select \"fare\" from trips",
            "select id from trips",
            "select sum(fare) as fare from trips order by fare",
        ] {
            assert_eq!(follow(sql, "trips", "fare", "cost"), None, "{sql}");
        }
        assert_eq!(follow("select fare from trips", "trips", "fare", "x; drop table trips"), None);
    }
}
