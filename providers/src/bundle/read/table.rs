//! CSV and its relatives. The header decides the separator and the order of the columns.
//!
//! Rows are split here rather than by the `csv` crate, which reads a quote after padding as text and lets an unclosed
//! quote swallow the rows below it. Either would be a silent misreading.

use std::borrow::Cow;

use super::{Cell, Field, Lines};
use crate::bundle::{
    error::{Cause, Flaw},
    limits::{MAX_COLUMNS, MAX_HEADER_LINE, MAX_RECORD_BYTES, in_mib},
};

const SEPARATORS: [char; 4] = [',', ';', '\t', '|'];

/// Calls `each` with every row's line number and its cells, in the order of `fields`. A blank file has no rows.
pub fn read<const N: usize>(
    lines: &mut Lines<'_>,
    fields: [Field; N],
    mut each: impl FnMut(u64, [Cell<'_>; N]) -> Result<(), Cause>,
) -> Result<(), Flaw> {
    let Some(mut header) = find_header(lines, &fields)? else { return Ok(()) };
    let mut row = Row::default();
    while let Some(line) = row.read(lines, header.separator)? {
        if row.cells().all(str::is_empty) {
            continue;
        }
        // Exports that were joined repeat their header.
        if header.may_be_repeated_by(&row, &fields)
            && let Ok(again) = Header::from_row(&row, header.separator, &fields)
        {
            header = again;
            continue;
        }
        header.check_width(&row).map_err(|cause| Flaw::at(line, cause))?;
        let cells = std::array::from_fn(|field| Cell {
            field: fields[field].name,
            text: header.columns[field].and_then(|column| row.cell(column)).map(Cow::Borrowed),
            nested: false,
        });
        each(line, cells).map_err(|cause| Flaw::at(line, cause))?;
    }
    Ok(())
}

struct Header<const N: usize> {
    separator: char,
    /// Where each field is.
    columns: [Option<usize>; N],
    /// Up to the last column that has a name.
    width: usize,
}

/// Why a line is not the header, and how many fields it did name.
struct NearMiss {
    named: usize,
    cause: Cause,
}

impl<const N: usize> Header<N> {
    fn from_row(row: &Row, separator: char, fields: &[Field; N]) -> Result<Self, NearMiss> {
        let mut columns = [None; N];
        for (column, field) in columns.iter_mut().zip(fields) {
            *column = field.find(row.cells()).map_err(|cause| NearMiss { named: N, cause })?;
        }
        let lacking = fields.iter().zip(columns).filter(|(field, column)| field.required && column.is_none());
        let lacking: Vec<_> = lacking.map(|(field, _)| format!("\"{}\"", field.name)).collect();
        if !lacking.is_empty() {
            let expected = fields.map(|field| field.name).join(",");
            let cause = format!("the header has no column {}; expected {expected}", lacking.join(" or "));
            return Err(NearMiss { named: columns.iter().flatten().count(), cause });
        }
        let named = row.cells().enumerate().filter(|(_, name)| !name.is_empty());
        Ok(Self { separator, columns, width: named.last().map_or(0, |(column, _)| column + 1) })
    }

    /// A quick test that spares most rows the full one.
    fn may_be_repeated_by(&self, row: &Row, fields: &[Field; N]) -> bool {
        let first = self.columns.iter().flatten().next().and_then(|column| row.cell(*column)).unwrap_or_default();
        !first.contains(|c: char| c.is_ascii_digit())
            && fields.iter().any(|field| matches!(field.find(std::iter::once(first)), Ok(Some(_))))
    }

    fn check_width(&self, row: &Row) -> Result<(), Cause> {
        let (found, width) = (row.ends.len(), self.width);
        if found < width {
            Err(format!("the row has {found} of the header's {width} fields"))
        } else if row.cells().skip(width).all(str::is_empty) {
            Ok(())
        } else {
            let separator = self.separator;
            Err(format!(
                "the row has {found} fields, but the header has {width}; quote a value that holds {separator:?}"
            ))
        }
    }
}

/// Skips whatever stands above the header: a title, an export's details, Excel's `sep=` line.
fn find_header<const N: usize>(lines: &mut Lines<'_>, fields: &[Field; N]) -> Result<Option<Header<N>>, Flaw> {
    let mut separators = SEPARATORS.to_vec();
    let mut nearest: Option<(u64, NearMiss)> = None;
    while let Some((number, line)) = lines.next_line()? {
        if let Some(declared) = line.trim_start_matches('"').strip_prefix("sep=") {
            separators.splice(..0, declared.chars().next());
        } else if !line.trim().is_empty() {
            for separator in separators.iter().copied() {
                let mut row = Row::default();
                let split = row.push(line, separator).map_err(|cause| NearMiss { named: 0, cause });
                match split.and_then(|()| Header::from_row(&row, separator, fields)) {
                    Ok(header) => return Ok(Some(header)),
                    Err(miss) if nearest.as_ref().is_none_or(|(_, best)| miss.named > best.named) => {
                        nearest = Some((number, miss));
                    }
                    Err(_) => {}
                }
            }
        }
        if number >= MAX_HEADER_LINE && (nearest.is_some() || separators.len() > SEPARATORS.len()) {
            break;
        }
    }
    nearest.map_or(Ok(None), |(line, miss)| Err(Flaw::at(line, miss.cause)))
}

/// One row's cells, without their quotes.
#[derive(Default)]
struct Row {
    text: String,
    /// Where each cell ends in `text`.
    ends: Vec<usize>,
    in_quotes: bool,
}

impl Row {
    /// Reads the next row, and returns the number of its first line.
    fn read(&mut self, lines: &mut Lines<'_>, separator: char) -> Result<Option<u64>, Flaw> {
        self.text.clear();
        self.ends.clear();
        let mut first = None;
        while let Some((number, line)) = lines.next_line()? {
            if first.is_none() && line.starts_with("# ") {
                continue;
            }
            let first = *first.get_or_insert(number);
            self.push(line, separator).map_err(|cause| Flaw::at(first, cause))?;
            if !self.in_quotes {
                return Ok(Some(first));
            }
            if self.text.len() > MAX_RECORD_BYTES {
                let limit = in_mib(MAX_RECORD_BYTES);
                return Err(Flaw::at(first, format!("a quote is not closed within the limit of {limit}")));
            }
        }
        first.map_or(Ok(None), |first| Err(Flaw::at(first, "a quote is never closed")))
    }

    fn push(&mut self, mut rest: &str, separator: char) -> Result<(), Cause> {
        let is_padding = |c: char| c != separator && c.is_whitespace();
        loop {
            if self.in_quotes {
                let Some((inside, after)) = rest.split_once('"') else {
                    self.text.extend([rest, "\n"]);
                    return Ok(());
                };
                self.text.push_str(inside);
                if let Some(after_pair) = after.strip_prefix('"') {
                    self.text.push('"');
                    rest = after_pair;
                    continue;
                }
                self.in_quotes = false;
                rest = after.trim_start_matches(is_padding);
                if !rest.is_empty() && !rest.starts_with(separator) {
                    return Err("text follows a closing quote; write a quote inside a quoted value as \"\"".into());
                }
            } else if let Some(inside) = rest.trim_start_matches(is_padding).strip_prefix('"') {
                self.in_quotes = true;
                rest = inside;
                continue;
            }
            if self.ends.len() == MAX_COLUMNS {
                return Err(format!("the row has more than the limit of {MAX_COLUMNS} fields"));
            }
            let split = rest.split_once(separator);
            self.text.push_str(split.map_or(rest, |(cell, _)| cell));
            self.ends.push(self.text.len());
            let Some((_, after)) = split else { return Ok(()) };
            rest = after;
        }
    }

    fn cell(&self, column: usize) -> Option<&str> {
        let start = column.checked_sub(1).map_or(Some(&0), |before| self.ends.get(before))?;
        self.text.get(*start..*self.ends.get(column)?).map(str::trim)
    }

    fn cells(&self) -> impl Iterator<Item = &str> + Clone {
        (0..self.ends.len()).filter_map(|column| self.cell(column))
    }
}
