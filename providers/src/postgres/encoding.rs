//! Text from the server's other databases, which it hands over in their encodings as if that were ours.

use sqlx::{ColumnIndex, PgConnection, Row, postgres::PgRow};

use super::client::{Reads, run};

/// For the rest of the transaction the server neither converts nor checks text, either of which could fail.
pub(super) fn as_stored(connection: &mut PgConnection) -> Reads<'_, ()> {
    run(connection, "SET /* sentinel */ LOCAL client_encoding = 'SQL_ASCII'")
}

/// A column of text or bytes. Null is empty, and what is not UTF-8 is replaced.
pub(super) fn lossy(row: &PgRow, column: impl ColumnIndex<PgRow>) -> sqlx::Result<String> {
    let bytes: Option<&[u8]> = row.try_get_unchecked(column)?;
    Ok(String::from_utf8_lossy(bytes.unwrap_or_default()).into_owned())
}
