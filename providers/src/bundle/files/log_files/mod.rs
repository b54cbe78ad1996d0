//! `*.log`: a program's output as it was saved, in the bundle's folder or in `logs/`.

mod entries;
mod line;
mod origin;
mod stamp;

use std::{cell::Cell, collections::BTreeSet, sync::Arc};

use sentinel_domain::{Time, observation::KubeObject};

use self::{entries::Entries, origin::Origins};
use super::logs;
use crate::bundle::{
    BundleError,
    error::Flaw,
    limits::{MAX_FILE_BYTES, MAX_LINES, MAX_LOG_FILES, in_mib},
    loader::Loader,
    telemetry::Telemetry,
};

/// Adds their lines to those of `logs.jsonl`. `near` gives the year to a time that has none.
pub fn add_to(
    telemetry: &mut Telemetry,
    loader: &mut Loader<'_>,
    objects: &[Arc<KubeObject>],
    near: Time,
) -> Result<(), BundleError> {
    let files = find(loader)?;
    if files.is_empty() {
        return Ok(());
    }
    let origins = Origins::new(telemetry, objects);
    let mut all: Vec<_> = telemetry.logs.iter().flat_map(|index| index.lines.of(None)).cloned().collect();
    let used = Cell::new((0, 0));
    for file in &files {
        let lines = loader.read(file, |lines| {
            let mut entries = Entries::new(&origins, origins.of_file(file), near);
            while let Some((number, text)) = lines.next_line()? {
                spend(&used, text).and_then(|()| entries.add(text)).map_err(|cause| Flaw::at(number, cause))?;
            }
            Ok(entries.finish())
        })?;
        all.extend(lines.into_iter().flatten().map(Arc::new));
    }
    telemetry.logs = Some(logs::index(all));
    Ok(())
}

fn find(loader: &Loader<'_>) -> Result<BTreeSet<String>, BundleError> {
    let mut files = loader.list("", origin::is_log)?;
    files.extend(loader.list("logs/", origin::is_log)?);
    match files.iter().nth(MAX_LOG_FILES) {
        Some(file) => Err(loader.refuse(file, format!("there are more than the limit of {MAX_LOG_FILES} log files"))),
        None => Ok(files),
    }
}

/// Together the files have the limits of one.
fn spend(used: &Cell<(u64, usize)>, line: &str) -> Result<(), String> {
    let (lines, bytes) = used.get();
    used.set((lines + 1, bytes + line.len()));
    match used.get() {
        (lines, _) if lines > MAX_LINES => Err(format!("the log files have more than the limit of {MAX_LINES} lines")),
        (_, bytes) if bytes > MAX_FILE_BYTES => {
            Err(format!("the log files are larger than the limit of {}", in_mib(MAX_FILE_BYTES)))
        }
        _ => Ok(()),
    }
}

fn pattern(source: &str) -> regex::Regex {
    regex::Regex::new(source).expect("the patterns of log files are valid")
}
