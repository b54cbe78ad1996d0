//! Data incidents: from a catalog's observations to Findings, and from those to the asset where the fault began.

mod diagnosis;
mod facts;
pub mod readings;
pub mod rename;
mod suspects;
mod words;

pub use diagnosis::{Cause, blast_radius, cause, diagnose};
