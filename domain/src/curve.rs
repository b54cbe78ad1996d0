//! The outline of a signal, for a chart. It is for people: no rule reads it.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::{Figure, Metric, Name, ServiceName, Time, Window};

/// The most values in one curve, however many samples there were.
pub const MOST_POINTS: usize = 90;

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct Curve {
    pub service: ServiceName,
    pub instance: Option<Name>,
    pub metric: Metric,
    /// From the first value to the last.
    pub window: Window,
    /// Means at even steps. `None` where there was no sample.
    pub values: Vec<Option<Figure>>,
}

impl Curve {
    pub fn points(&self) -> impl Iterator<Item = (Time, Option<Figure>)> {
        let step = self.window.length() / (self.values.len().max(2) - 1) as i32;
        (0..).zip(&self.values).map(move |(number, value)| (self.window.start + step * number, *value))
    }
}
