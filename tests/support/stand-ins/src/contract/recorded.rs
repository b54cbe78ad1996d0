//! A vendor's recorded replies, and which of them a test has used.

use std::{collections::BTreeSet, fs, path::PathBuf, sync::Mutex};

use serde_json::Value;

use crate::Response;

pub struct Recorded {
    folder: PathBuf,
    used: Mutex<BTreeSet<String>>,
}

impl Recorded {
    /// `SENTINEL_SHARED/contracts/VENDOR/recorded`.
    pub fn of(vendor: &str) -> Self {
        Self::in_folder(super::contracts().join(vendor).join("recorded"))
    }

    pub fn in_folder(folder: impl Into<PathBuf>) -> Self {
        Self { folder: folder.into(), used: Mutex::default() }
    }

    /// The whole file, named with or without `.json`. It now counts as used.
    pub fn file(&self, name: &str) -> Value {
        let path = self.folder.join(format!("{}.json", stem(name)));
        let text = fs::read_to_string(&path).unwrap_or_else(|error| panic!("{}: {error}", path.display()));
        self.used.lock().unwrap().insert(stem(name).to_owned());
        serde_json::from_str(&text).unwrap()
    }

    /// The file's reply with its status and headers, less those that describe how it once travelled.
    pub fn response(&self, name: &str) -> Response {
        let reply = &self.file(name)["response"];
        let text = |value: &Value| value.as_str().map_or_else(|| value.to_string(), str::to_owned);
        let status = reply["status"].as_u64().unwrap_or_else(|| panic!("{name} holds no reply"));
        let body = if reply["body"].is_null() { String::new() } else { text(&reply["body"]) };
        let mut response = Response::text(status.try_into().unwrap(), "application/json", body);
        for (name, value) in reply["headers"].as_object().into_iter().flatten() {
            let name = name.to_lowercase();
            if !["content-length", "content-encoding", "transfer-encoding", "connection"].contains(&name.as_str()) {
                response.headers.retain(|(other, _)| *other != name);
                response = response.header(&name, text(value));
            }
        }
        response
    }

    /// Panics unless each file is either used or listed, and not both. An entry is a name, or a prefix that ends in
    /// `*`, with the reason why it does not apply. One that excuses nothing is a fault too.
    #[track_caller]
    pub fn assert_all_used(&self, not_applicable: &[(&str, &str)]) {
        let faults = self.faults(not_applicable);
        assert!(faults.is_empty(), "{}: {faults:#?}", self.folder.display());
    }

    pub fn faults(&self, not_applicable: &[(&str, &str)]) -> Vec<String> {
        let names = fs::read_dir(&self.folder).unwrap().map(|it| it.unwrap().file_name().into_string().unwrap());
        let files: BTreeSet<_> = names.map(|name| stem(&name).to_owned()).collect();
        let unused = &files - &self.used.lock().unwrap();
        let covers =
            |entry: &str, file: &str| entry.strip_suffix('*').map_or(stem(entry) == file, |it| file.starts_with(it));
        let forgotten = unused.iter().filter(|file| !not_applicable.iter().any(|(entry, _)| covers(entry, file)));
        let idle = not_applicable.iter().filter(|(entry, _)| !unused.iter().any(|file| covers(entry, file)));
        let forgotten = forgotten.map(|file| format!("{file} is neither used nor listed"));
        forgotten.chain(idle.map(|(entry, _)| format!("{entry} is listed, but is used or is not there"))).collect()
    }
}

fn stem(name: &str) -> &str {
    name.strip_suffix(".json").unwrap_or(name)
}
