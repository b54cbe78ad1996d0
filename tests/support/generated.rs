//! Files in the repository that a test writes.

use std::{env, fs, path::Path};

/// Panics unless the file holds this. Under `INSTA_UPDATE=always`, which also rewrites the snapshots, it is written.
pub fn assert_current(file: &str, text: &str) {
    if env::var("INSTA_UPDATE").is_ok_and(|it| it == "always") {
        fs::write(Path::new(env!("CARGO_MANIFEST_DIR")).join(file), text).unwrap();
    }
    let kept = kept(file);
    let difference = kept.lines().zip(text.lines()).find(|(kept, now)| kept != now);
    assert!(kept == text, "{file} is out of date; `INSTA_UPDATE=always cargo test` rewrites it. {difference:#?}");
}

/// Empty if it is not there.
pub fn kept(file: &str) -> String {
    fs::read_to_string(Path::new(env!("CARGO_MANIFEST_DIR")).join(file)).unwrap_or_default().replace("\r\n", "\n")
}
