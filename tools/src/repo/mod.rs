//! `repo.*`: what was changed, and by which code.

mod changes;
mod code;
mod releases;
