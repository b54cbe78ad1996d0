//! Small text files that a person wrote: configuration, runbooks, oracles and reports.

use std::{fs::File, io::Read, path::Path};

pub fn read_file(path: &Path, most_bytes: u64) -> Result<String, String> {
    read_text(File::open(path).map_err(|error| error.to_string())?, most_bytes)
}

/// A small text file, whichever byte-order mark an editor gave it.
pub fn read_text(file: impl Read, most_bytes: u64) -> Result<String, String> {
    let mut decoder = encoding_rs_io::DecodeReaderBytesBuilder::new();
    let mut bytes = Vec::new();
    decoder
        .strip_bom(true)
        .build(file)
        .take(most_bytes + 1)
        .read_to_end(&mut bytes)
        .map_err(|error| error.to_string())?;
    if bytes.len() as u64 > most_bytes {
        return Err(format!("the file is larger than {most_bytes} bytes"));
    }
    Ok(String::from_utf8_lossy(&bytes).replace("\r\n", "\n").replace('\r', "\n"))
}
