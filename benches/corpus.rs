//! The labelled incidents that `SENTINEL_SHARED` holds.

use std::{
    env, fs,
    path::{Path, PathBuf},
    time::{Duration, Instant},
};

use serde_json::Value;

use crate::support::*;

pub fn sets() -> impl Iterator<Item = PathBuf> {
    let shared = env::var_os("SENTINEL_SHARED").expect("SENTINEL_SHARED must name the folder that holds corpus/");
    entries(&Path::new(&shared).join("corpus")).filter(|set| set.join("labels.csv").exists())
}

/// Timed from the start of its process to the end.
pub fn investigate(bundle: &Path, flags: &[&str]) -> (Duration, Value) {
    let start = Instant::now();
    let ran = finish(sentinel().arg("investigate").arg(bundle).arg("--json").args(flags));
    (start.elapsed(), ran.json())
}

pub fn entries(folder: &Path) -> impl Iterator<Item = PathBuf> + use<> {
    fs::read_dir(folder).unwrap().map(|entry| entry.unwrap().path())
}
