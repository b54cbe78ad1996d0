//! Setting up live providers: `doctor`, `/ready` and `/live/connectivity`.

mod doctor;
mod ready;
mod services;
mod site;
