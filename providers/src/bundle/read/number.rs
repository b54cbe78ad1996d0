//! Numbers, with either decimal mark and with or without grouped thousands.
//!
//! `1,234` and `1.234` can each be read in two ways. The file's other numbers decide, so a value is read first and
//! settled once the whole file has been seen.

use super::Cell;
use crate::bundle::error::{Cause, Flaw};

/// What groups thousands but is never a decimal mark.
const SPACERS: [char; 6] = [' ', '\u{a0}', '\u{202f}', '\u{2009}', '\'', '’'];

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Mark {
    Point,
    Comma,
}

impl Mark {
    fn sign(self) -> char {
        if self == Self::Point { '.' } else { ',' }
    }

    fn other(self) -> Self {
        if self == Self::Point { Self::Comma } else { Self::Point }
    }
}

/// A number as it was written.
#[derive(Debug, Clone, Copy)]
pub struct Written {
    value: f64,
    /// A mark that was read as decimal but could group thousands.
    doubtful: Option<Mark>,
}

/// What one column's numbers have shown about its decimal mark.
#[derive(Debug)]
pub struct Notation {
    /// The mark to assume if no number shows it.
    assumed: Option<Mark>,
    shows_point: bool,
    shows_comma: bool,
}

impl Notation {
    pub fn assuming(assumed: Option<Mark>) -> Self {
        Self { assumed, shows_point: false, shows_comma: false }
    }

    /// `None` for a value that is missing or not finite.
    pub fn read(&mut self, cell: &Cell<'_>) -> Result<Option<Written>, Cause> {
        let Some(cell) = cell.given() else { return Ok(None) };
        let text = cell.trimmed();
        let (value, doubtful) = match (with_decimal_mark(text, Mark::Point), with_decimal_mark(text, Mark::Comma)) {
            (Some(point), Some(_)) if text.contains('.') => (point, Some(Mark::Point)),
            (Some(_), Some(comma)) => (comma, text.contains(',').then_some(Mark::Comma)),
            (Some(point), None) => {
                self.shows_point = true;
                (point, None)
            }
            (None, Some(comma)) => {
                self.shows_comma = true;
                (comma, None)
            }
            (None, None) => return Err(cell.refuse("is not a number; write it plainly, with no unit, like 1234.5")),
        };
        Ok(value.is_finite().then_some(Written { value, doubtful }))
    }

    pub fn settle(&self, line: u64, Written { value, doubtful }: Written) -> Result<f64, Flaw> {
        let Some(mark) = doubtful else { return Ok(value) };
        let decimal = match (self.shows_point, self.shows_comma) {
            (true, false) => Some(Mark::Point),
            (false, true) => Some(Mark::Comma),
            (false, false) => self.assumed.filter(|assumed| *assumed == mark),
            (true, true) => None,
        };
        let grouped = (value * 1000.0).round();
        match decimal {
            Some(decimal) => Ok(if decimal == mark { value } else { grouped }),
            None => {
                let written = format!("{value:.3}").replace('.', &mark.sign().to_string());
                let cause = format!(
                    "\"{written}\" could mean {value} or {grouped}, and the file's other numbers do not say which; \
                     write them with a decimal point and without grouping"
                );
                Err(Flaw::at(line, cause))
            }
        }
    }
}

/// The number's value if `decimal` is its decimal mark, or `None` if it cannot be.
fn with_decimal_mark(text: &str, decimal: Mark) -> Option<f64> {
    let is_grouping = |c: char| c == decimal.other().sign() || SPACERS.contains(&c);
    if !text.contains(|c| is_grouping(c) || c == ',') {
        return text.parse().ok();
    }
    let (whole, fraction) = text.split_once(decimal.sign()).unwrap_or((text, ""));
    // One number groups with one sign, so the comma of `1 234,567` is decimal.
    if let Some(grouping) = whole.chars().find(|c| is_grouping(*c)) {
        let mut groups = whole.trim_start_matches(['-', '+']).split(grouping);
        let is_digits = |group: &str| group.bytes().all(|byte| byte.is_ascii_digit());
        let leads = |group: &str| (1..=3).contains(&group.len()) && is_digits(group) && !group.starts_with('0');
        if !groups.next().is_some_and(leads) || !groups.all(|group| group.len() == 3 && is_digits(group)) {
            return None;
        }
    }
    format!("{}.{fraction}", whole.replace(is_grouping, "")).parse().ok()
}
