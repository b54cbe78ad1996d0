//! The replies to a command and to `GET /investigations`, which the routes write and the command line reads.

use schemars::JsonSchema;
use sentinel_domain::{InvestigationId, Time, lifecycle::Summary};
use serde::{Deserialize, Serialize};

#[derive(Serialize, Deserialize, JsonSchema)]
pub struct Accepted {
    pub accepted: bool,
    pub investigation_id: InvestigationId,
}

#[derive(Serialize, Deserialize, JsonSchema)]
pub struct Listing {
    pub investigations: Vec<Row>,
    pub next_cursor: Option<String>,
}

#[derive(Serialize, Deserialize, JsonSchema)]
#[schemars(rename = "Listed")]
pub struct Row {
    pub id: InvestigationId,
    #[serde(flatten)]
    pub summary: Summary,
    pub created_at: Time,
    pub updated_at: Time,
}
