//! Statements about many rows, for the paths that every delivery takes. A query builder costs more for each value than
//! the database does, and a statement for each number of rows would have to be prepared again and again.

use std::fmt::Write;

use sea_orm::{DbBackend, Statement, Value};

/// `before` ends with what is selected from the rows, whose columns are `column1`, `column2` and so on, and `after`
/// follows that query. A row's first value must not be null, and there must be a row.
pub fn statement<const N: usize>(
    backend: DbBackend,
    before: &str,
    rows: impl IntoIterator<Item = [Value; N]>,
    after: &str,
) -> Statement {
    let mut values: Vec<Value> = rows.into_iter().flatten().collect();
    // Rows of nulls fill the list up to one of a few lengths.
    let (given, nulls) = (values.len() / N, Vec::from_iter(values.iter().take(N).map(Value::as_null)));
    let length =
        if given <= 64 { given.next_multiple_of(8).min(given.next_power_of_two()) } else { given.next_power_of_two() };
    values.extend(nulls.iter().cycle().take((length - given) * N).cloned());

    let mut sql = format!("{before} FROM (VALUES (");
    for number in 1..=values.len() {
        match backend {
            DbBackend::Postgres => drop(write!(sql, "${number}")),
            // SQLite's driver searches a list for each parameter that has a number.
            _ => sql.push('?'),
        }
        sql.push_str(match number {
            last if last == values.len() => ")",
            end if end % N == 0 => "),(",
            _ => ",",
        });
    }
    sql.extend([") AS given WHERE column1 IS NOT NULL ", after]);
    Statement::from_sql_and_values(backend, sql, values)
}
