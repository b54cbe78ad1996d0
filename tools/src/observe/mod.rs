//! `observe.*`: what the running system shows.

mod catalogue;
mod database;
mod lore;
mod metrics;
mod monitors;
mod profiles;
mod telemetry;

use sentinel_domain::tool::inputs::Focus;
use sentinel_providers::source::Question;

pub(crate) fn question(focus: &Focus) -> Question {
    Question { service: focus.service.clone(), window: focus.window }
}
