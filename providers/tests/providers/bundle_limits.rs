//! Each limit is met exactly, and a file that never ends is refused as soon as it passes one.

use std::io::{self, Read};

use sentinel_domain::name::MAX_NAME_CHARS;
use sentinel_providers::bundle::{
    Bundle, BundleError, Folder,
    limits::{MAX_COLUMNS, MAX_LINES, MAX_NESTING, MAX_RECORD_BYTES},
};

use crate::support::*;

/// A bundle with one file that has a start and then repeats for ever.
struct Endless {
    files: Files,
    file: &'static str,
    repeated: String,
}

struct Cycle<'a>(&'a [u8], &'a [u8]);

impl Read for Cycle<'_> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        if self.1.is_empty() {
            self.1 = self.0;
        }
        self.1.read(buffer)
    }
}

impl Folder for Endless {
    fn describe(&self, file: &str) -> String {
        file.to_owned()
    }

    fn open(&self, file: &str) -> io::Result<Option<Box<dyn Read + '_>>> {
        Ok(match self.files.open(file)? {
            Some(start) if file == self.file => Some(Box::new(start.chain(Cycle(self.repeated.as_bytes(), &[])))),
            other => other,
        })
    }
}

fn endless(file: &'static str, start: &str, repeated: &str) -> BundleError {
    Bundle::load(&Endless { files: one(file, start), file, repeated: repeated.repeat(1000) }).unwrap_err()
}

#[test]
fn an_endless_line_row_or_object_is_refused_where_it_starts() {
    let cases = [
        ("metrics.csv", METRICS_HEADER, "x", 2, "the line is longer than the limit of 1 MiB"),
        ("topology.csv", "caller,callee\na,\"", "b,c\n", 2, "a quote is not closed within the limit of 1 MiB"),
        ("topology.csv", "", "a,b\n", 1, "the header has no column"),
        ("logs.jsonl", "\n{\"a\": [", "1,\n", 2, "not closed within the limit of 1 MiB"),
        ("kubernetes.json", "{\"items\":\n", "[\n", 101, "nested deeper than the limit of 100 levels"),
        ("incident.json", "", " ", 1, "larger than the limit of 64 MiB"),
    ];
    for (file, start, repeated, line, cause) in cases {
        let error = endless(file, start, repeated);
        assert!(error.line == Some(line) && error.cause.contains(cause), "{error}");
    }
}

#[test]
fn endless_blank_lines_are_refused() {
    let error = endless("logs.jsonl", "", "\n");
    assert_eq!(error.line, Some(MAX_LINES + 1), "{error}");
}

#[test]
#[ignore = "reads 512 MiB, which is slow in a debug build"]
fn an_endless_file_of_ordinary_lines_is_refused() {
    let error = endless("logs.jsonl", "", &format!("# {}\n", "x".repeat(1000)));
    assert!(error.cause.contains("the file is larger than the limit of 512 MiB"), "{error}");
}

#[test]
fn a_line_is_measured_after_decompression() {
    let line = |bytes: usize| {
        let frame = r#"{"service": "api", "message": ""}"#;
        gzip(frame.replace("\"\"", &format!("\"{}\"", "x".repeat(bytes - frame.len()))))
    };
    assert!(one("logs.jsonl.gz", line(MAX_RECORD_BYTES)).load().is_ok());
    let error = one("logs.jsonl.gz", line(MAX_RECORD_BYTES + 1)).load().unwrap_err();
    assert_eq!(error.to_string(), "logs.jsonl.gz, line 1: the line is longer than the limit of 1 MiB");
}

#[test]
fn columns_names_and_nesting_are_accepted_up_to_their_limits_and_no_further() {
    let wide = |columns: usize| one("topology.csv", format!("caller,callee{}", ",x".repeat(columns - 2))).load();
    assert!(wide(MAX_COLUMNS).is_ok());
    assert!(wide(MAX_COLUMNS + 1).unwrap_err().cause.contains("more than the limit of 1000 fields"));

    let named = |length| one("topology.csv", format!("caller,callee\na,{}", "é".repeat(length))).load();
    assert!(named(MAX_NAME_CHARS).is_ok());
    assert!(named(MAX_NAME_CHARS + 1).unwrap_err().cause.contains("longer than the limit of 255 characters"));

    let nested = |levels: usize| {
        let spec = "[".repeat(levels - 1) + &"]".repeat(levels - 1);
        one("kubernetes.json", format!(r#"{{"kind": "Pod", "metadata": {{"name": "a"}}, "spec": {spec}}}"#)).load()
    };
    assert!(nested(MAX_NESTING).is_ok());
    assert!(nested(MAX_NESTING + 1).unwrap_err().cause.contains("nested deeper"));
}
