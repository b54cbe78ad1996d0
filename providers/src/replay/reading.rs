//! Cuts an answer to its window and its size.

use std::sync::Arc;

use sentinel_domain::{Time, Window, observation::Reading};

/// The most items in one answer.
pub const MAX_ITEMS: usize = 250_000;

/// The rows that lie in `window`, of rows that are in time order.
pub fn within<T>(rows: &[T], window: Window, time: impl Fn(&T) -> Time) -> &[T] {
    let rows = &rows[rows.partition_point(|row| time(row) < window.start)..];
    &rows[..rows.partition_point(|row| time(row) <= window.end)]
}

/// An answer that is too large is thinned evenly. Keeping only its newest part would lose the time before the fault.
pub fn reading<T>(mut items: Vec<Arc<T>>, newest: Option<Time>) -> Reading<T> {
    let truncated = items.len() > MAX_ITEMS;
    if truncated {
        let step = items.len().div_ceil(MAX_ITEMS);
        items = items.into_iter().step_by(step).collect();
    }
    Reading { items, truncated, newest, gaps: Vec::new() }
}
