//! The dashboard without a browser. `tests/browser` has the rest.

mod afterwards;
mod forms;
mod list;
mod pages;
mod sign_in;
