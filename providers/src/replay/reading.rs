//! Cuts an answer to its window. Its size needs no limit beside those of the bundle, whose rows it shares.

use std::sync::Arc;

use sentinel_domain::{Time, Window, observation::Reading};

/// The rows that lie in `window`, of rows that are in time order.
pub fn within<T>(rows: &[T], window: Window, time: impl Fn(&T) -> Time) -> &[T] {
    let rows = &rows[rows.partition_point(|row| time(row) < window.start)..];
    &rows[..rows.partition_point(|row| time(row) <= window.end)]
}

pub fn reading<T>(items: Vec<Arc<T>>, newest: Option<Time>) -> Reading<T> {
    Reading { items, truncated: false, newest, gaps: Vec::new() }
}
