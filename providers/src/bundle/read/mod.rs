//! From bytes to checked values. Everything that is tolerated about a file's form is tolerated here.

mod cell;
pub(super) mod json;
mod json_objects;
mod lines;
pub(super) mod number;
pub(super) mod table;

pub(super) use self::{
    cell::{Cell, Field, Interner},
    lines::{Checksum, Lines, Shape},
};
