//! Setting up live providers: `doctor`, `/ready` and `/live/connectivity`.

mod doctor;
mod init;
mod laptop;
mod mixing;
mod naming;
mod ready;
mod services;
pub mod site;
