//! Streams a file as lines of UTF-8, whatever its compression, encoding and line ends, within the size limits.

use std::io::{self, BufRead, BufReader, Cursor, Read};

use encoding_rs::{UTF_16BE, UTF_16LE, WINDOWS_1252};
use encoding_rs_io::DecodeReaderBytesBuilder;
use flate2::{Crc, read::MultiGzDecoder};

use crate::bundle::{
    error::Flaw,
    limits::{MAX_DOCUMENT_BYTES, MAX_FILE_BYTES, MAX_LINES, MAX_RECORD_BYTES, in_mib},
};

const BUFFER_BYTES: usize = 64 * 1024;

/// Which limits apply to a file.
#[derive(Debug, Clone, Copy)]
pub enum Shape {
    /// Many small rows or objects.
    Records,
    /// JSON that is parsed whole.
    Document,
    /// Many objects, each as large as a document.
    Batches,
}

impl Shape {
    fn file_bytes(self) -> usize {
        match self {
            Self::Records | Self::Batches => MAX_FILE_BYTES,
            Self::Document => MAX_DOCUMENT_BYTES,
        }
    }

    pub fn record_bytes(self) -> usize {
        match self {
            Self::Records => MAX_RECORD_BYTES,
            Self::Document | Self::Batches => MAX_DOCUMENT_BYTES,
        }
    }
}

/// The CRC-32 of a file's lines, and their number.
pub type Checksum = (u32, u64);

type Bytes<'a> = Box<dyn Read + 'a>;

pub struct Lines<'a> {
    pub shape: Shape,
    input: BufReader<Bytes<'a>>,
    raw: Vec<u8>,
    text: String,
    lines_read: u64,
    bytes_read: usize,
    after_carriage_return: bool,
    crc: Crc,
}

impl<'a> Lines<'a> {
    pub fn new(bytes: Bytes<'a>, shape: Shape) -> Result<Self, Flaw> {
        let text = decode(bytes).map_err(|error| Flaw::of_file(format!("cannot be read: {error}")))?;
        Ok(Self {
            shape,
            input: BufReader::with_capacity(BUFFER_BYTES, text),
            raw: Vec::new(),
            text: String::new(),
            lines_read: 0,
            bytes_read: 0,
            after_carriage_return: false,
            crc: Crc::new(),
        })
    }

    /// The next line's number, and its text without the line end.
    pub fn next_line(&mut self) -> Result<Option<(u64, &str)>, Flaw> {
        let number = self.lines_read + 1;
        if !self.fill(number)? {
            return Ok(None);
        }
        if number > MAX_LINES {
            return Err(Flaw::at(number, format!("the file has more than the limit of {MAX_LINES} lines")));
        }
        self.lines_read = number;

        // Bytes that are not UTF-8 are most often a Western Windows code page, in which every byte is a character.
        self.text.clear();
        for chunk in self.raw.utf8_chunks() {
            self.text.push_str(chunk.valid());
            if !chunk.invalid().is_empty() {
                self.text.push_str(&WINDOWS_1252.decode_without_bom_handling(chunk.invalid()).0);
            }
        }
        // Joined files leave byte-order marks in the middle, and DOS ends a file with Ctrl-Z.
        let line = self.text.trim_start_matches('\u{feff}').trim_end_matches('\u{1a}');
        self.crc.update(line.as_bytes());
        self.crc.update(b"\n");
        let is_code_fence = line.strip_prefix("```").is_some_and(|tag| tag.trim().chars().all(char::is_alphanumeric));
        Ok(Some((number, if is_code_fence { "" } else { line })))
    }

    /// Puts the next line in `raw`. False at the end of the file.
    fn fill(&mut self, number: u64) -> Result<bool, Flaw> {
        self.raw.clear();
        loop {
            let buffer = match self.input.fill_buf() {
                Ok(buffer) => buffer,
                Err(error) if error.kind() == io::ErrorKind::Interrupted => continue,
                Err(error) => return Err(Flaw::at(number, format!("cannot be read, or is cut short: {error}"))),
            };
            let Some(first) = buffer.first() else { return Ok(!self.raw.is_empty()) };
            if std::mem::take(&mut self.after_carriage_return) && *first == b'\n' {
                self.input.consume(1);
                continue;
            }
            let end = buffer.iter().position(|byte| matches!(byte, b'\n' | b'\r'));
            self.raw.extend_from_slice(&buffer[..end.unwrap_or(buffer.len())]);
            self.after_carriage_return = end.is_some_and(|end| buffer[end] == b'\r');
            let taken = end.map_or(buffer.len(), |end| end + 1);
            self.input.consume(taken);
            self.bytes_read += taken;

            if self.bytes_read > self.shape.file_bytes() {
                let limit = in_mib(self.shape.file_bytes());
                return Err(Flaw::at(number, format!("the file is larger than the limit of {limit}")));
            }
            if self.raw.len() > self.shape.record_bytes() {
                let limit = in_mib(self.shape.record_bytes());
                return Err(Flaw::at(number, format!("the line is longer than the limit of {limit}")));
            }
            if end.is_some() {
                return Ok(true);
            }
        }
    }

    pub fn skip_rest(&mut self) -> Result<(), Flaw> {
        while self.next_line()?.is_some() {}
        Ok(())
    }

    /// Of the lines read so far.
    pub fn checksum(&self) -> Checksum {
        (self.crc.sum(), self.lines_read)
    }
}

/// Goes by the first bytes, not the name: browsers unpack a download and leave its `.gz` on.
fn decode(bytes: Bytes<'_>) -> io::Result<Bytes<'_>> {
    let (mut start, mut bytes) = peek(bytes)?;
    if start.starts_with(&[0x1f, 0x8b]) {
        (start, bytes) = peek(Box::new(MultiGzDecoder::new(bytes)))?;
    }
    let encoding = match start[..] {
        [b'P', b'K', 3, 4] => return Err(io::Error::other("it is a zip archive or a workbook; save it as text")),
        [0x1f, 0x8b, ..] => return Err(io::Error::other("it has been compressed twice")),
        [0x28, 0xb5, 0x2f, 0xfd] | [0xfd, b'7', b'z', b'X'] | [b'B', b'Z', b'h', b'1'..=b'9'] => {
            return Err(io::Error::other("it is compressed, but not with gzip"));
        }
        [0xff, 0xfe, 0, 0] | [0, 0, 0xfe, 0xff] => return Err(io::Error::other("it is UTF-32; save it as UTF-8")),
        [0xff, 0xfe, ..] | [1..=0x7f, 0, ..] => UTF_16LE,
        [0xfe, 0xff, ..] | [0, 1..=0x7f, ..] => UTF_16BE,
        _ => return Ok(bytes),
    };
    Ok(Box::new(DecodeReaderBytesBuilder::new().encoding(Some(encoding)).build(bytes)))
}

/// The first four bytes, and a reader that still starts with them.
fn peek(mut bytes: Bytes<'_>) -> io::Result<(Vec<u8>, Bytes<'_>)> {
    let mut start = Vec::new();
    bytes.by_ref().take(4).read_to_end(&mut start)?;
    Ok((start.clone(), Box::new(Cursor::new(start).chain(bytes))))
}
