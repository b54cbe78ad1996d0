//! A trait per kind of source, and a module per outside system. Nothing here analyses anything.

pub mod bundle;
pub mod gate;
pub mod kubernetes;
pub mod pagerduty;
pub mod replay;
pub mod source;
mod timestamp;
