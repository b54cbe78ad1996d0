//! Captures: what one Investigation read from its sources, as a bundle. `docs/capture.md` describes the result.
//!
//! A [`Recorder`] stands between the tools and the sources. All that passed it goes into the bundle's usual files.
//! Those cannot say that an answer failed, lagged or was only a sample, so `capture.json` notes that for each
//! question, and `answers.jsonl` holds the answers that the usual files would not give again.

mod asked;
mod documents;
mod manifest;
pub(crate) mod plain;
mod playback;
mod recorder;
mod tables;
mod tap;
mod union;

pub use manifest::Outlook;
pub(crate) use manifest::{ANSWERS_FILE, Captured, MANIFEST_FILE, Manifest};
pub(crate) use playback::as_captured;
pub use recorder::{Files, Recorder};
