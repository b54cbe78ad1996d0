//! How large a bundle's files may be. Sizes are of the text, after decompression and decoding.

const MIB: usize = 1024 * 1024;

/// One CSV or JSON Lines file.
pub const MAX_FILE_BYTES: usize = 512 * MIB;

/// One line of such a file, and one row or object that runs over several lines.
pub const MAX_RECORD_BYTES: usize = MIB;

/// One `.json` file, which may be a single line.
pub const MAX_DOCUMENT_BYTES: usize = 64 * MIB;

/// The lines in one file, blank ones included.
pub const MAX_LINES: u64 = 5_000_000;

/// The fields in one CSV row.
pub const MAX_COLUMNS: usize = 1000;

/// How deep JSON objects and arrays may nest.
pub const MAX_NESTING: usize = 100;

/// The lines that may hold a CSV file's header, counted from the top.
pub const MAX_HEADER_LINE: u64 = 50;

/// The entries in either list of `faults.json`. Every request is checked against each.
pub const MAX_FAULTS: usize = 1000;

/// The `*.log` files of a bundle. Together they have the limits of one JSON Lines file.
pub const MAX_LOG_FILES: usize = 1000;

/// The files in `traces/`. Together they have the size of one JSON Lines file.
pub const MAX_TRACE_FILES: usize = 5000;

/// The questions in `capture.json`. Every request is looked for among them.
pub const MAX_QUESTIONS: usize = 10_000;

pub(super) fn in_mib(bytes: usize) -> String {
    format!("{} MiB", bytes / MIB)
}
