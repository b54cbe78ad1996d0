//! Turns a flame graph, which is laid out for drawing, back into stacks.

use std::ops::Range;

use sentinel_domain::{
    Name,
    observation::{Reading, Stack},
};
use serde::Deserialize;

use crate::{failures::malformed, source::Answer};

/// What is asked for. Pyroscope adds an `other` node wherever it folds some away.
pub const NODES: usize = 4096;
const MOST_NODES: usize = 4 * NODES;
/// What lies deeper counts for its caller at this depth.
const MOST_DEPTH: usize = 256;
const FOLDED: &str = "other";

#[derive(Default, Deserialize)]
#[serde(default)]
pub struct FlameGraph {
    names: Vec<Name>,
    levels: Vec<Level>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Level {
    /// Four for each node: its distance from the end of the one before, its total, its own part, and its name.
    values: Vec<Integer>,
}

/// Protobuf's JSON writes a 64-bit number as a string, and allows a plain one.
#[derive(Clone, Copy, Deserialize)]
#[serde(try_from = "serde_json::Value")]
struct Integer(u64);

impl TryFrom<serde_json::Value> for Integer {
    type Error = &'static str;

    fn try_from(value: serde_json::Value) -> Result<Self, Self::Error> {
        value.as_u64().or_else(|| value.as_str()?.parse().ok()).map(Self).ok_or("not a count")
    }
}

struct Node {
    span: Range<u64>,
    functions: Vec<Name>,
}

impl FlameGraph {
    /// Each value is multiplied by `unit`.
    pub fn stacks(&self, unit: f64) -> Answer<Reading<Stack>> {
        let flawed = |why| malformed(format!("the flame graph {why}"));
        if self.levels.iter().map(|level| level.values.len() / 4).sum::<usize>() > MOST_NODES {
            return Err(flawed("has far more nodes than were asked for"));
        }
        let (mut stacks, mut above) = (Vec::new(), Vec::<Node>::new());
        for (depth, level) in self.levels.iter().enumerate() {
            let (nodes, []) = level.values.as_chunks() else { return Err(flawed("has half a node")) };
            let (mut row, mut end) = (Vec::new(), 0_u64);
            for &[Integer(offset), Integer(total), Integer(own), Integer(name)] in nodes {
                let start = end.saturating_add(offset);
                end = start.saturating_add(total);
                if total == 0 {
                    continue;
                }
                let name = usize::try_from(name).ok().and_then(|name| self.names.get(name));
                let name = name.ok_or_else(|| flawed("has a node without a name"))?;
                let mut functions = Vec::new();
                // The root stands for the whole profile.
                if depth > 0 {
                    let parent = above.get(above.partition_point(|it| it.span.end <= start));
                    let parent = parent.filter(|it| it.span.contains(&start));
                    functions.clone_from(&parent.ok_or_else(|| flawed("has a node without a caller"))?.functions);
                    functions.extend((name.as_str() != FOLDED && depth <= MOST_DEPTH).then(|| name.clone()));
                }
                stacks.extend((own > 0).then(|| Stack { functions: functions.clone(), value: own as f64 * unit }));
                row.push(Node { span: start..end, functions });
            }
            above = row;
        }
        Ok(Reading::from_iter(stacks))
    }
}
