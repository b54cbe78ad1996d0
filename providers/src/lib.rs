//! A trait per kind of source, and a module per outside system. Nothing here analyses anything.

pub mod gate;
pub mod source;
