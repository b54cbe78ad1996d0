//! Setting up live providers: `doctor`, `/ready` and `/live/connectivity`.

mod doctor;
mod naming;
mod ready;
mod services;
pub mod site;
