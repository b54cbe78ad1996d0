//! Findings from profiles.

use std::fmt;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::{Figure, Redacted, ServiceName, figure::listed, observation::Resource};

/// A service's profile since the fault, set against the one from before it.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct ProfileCompared {
    pub service: ServiceName,
    pub resource: Resource,
    /// How many times as much of the resource the whole service uses as it did.
    pub growth: Figure,
    /// The one that gained most comes first.
    pub grown: Vec<GrownFunction>,
}

/// Its shares of the profile include those of what it calls.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct GrownFunction {
    pub name: Redacted,
    pub usual_share: Figure,
    pub share: Figure,
    /// The function beneath it that itself uses more than half of that share.
    pub mostly_in: Option<Redacted>,
}

impl fmt::Display for GrownFunction {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} went from {} to {}", self.name, self.usual_share.as_percent(), self.share.as_percent())?;
        self.mostly_in.iter().try_for_each(|callee| write!(f, " (mostly in {callee})"))
    }
}

impl fmt::Display for ProfileCompared {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { service, resource, growth, grown } = self;
        write!(f, "the {resource} profile of {service} is {growth} times its earlier size, and ")?;
        match grown.is_empty() {
            true => f.write_str("no function grew more than the rest"),
            false => f.write_str(&listed(grown)),
        }
    }
}
