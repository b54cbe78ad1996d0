//! The data of server-sent events, however the bytes were cut on the way.

use std::mem;

#[derive(Default)]
pub(super) struct Events {
    line: Vec<u8>,
    data: Vec<String>,
}

impl Events {
    /// The data of each event that these bytes complete.
    pub fn add(&mut self, bytes: &[u8]) -> Vec<String> {
        let mut complete = Vec::new();
        for piece in bytes.split_inclusive(|byte| *byte == b'\n') {
            self.line.extend_from_slice(piece);
            if !piece.ends_with(b"\n") {
                break;
            }
            let line = mem::take(&mut self.line);
            let line = String::from_utf8_lossy(&line);
            match line.trim_start_matches('\u{feff}').trim_end_matches(['\r', '\n']) {
                "" if !self.data.is_empty() => complete.push(mem::take(&mut self.data).join("\n")),
                line => self
                    .data
                    .extend(line.strip_prefix("data:").map(str::trim).filter(|it| !it.is_empty()).map(Into::into)),
            }
        }
        complete
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_stream_reads_the_same_wherever_it_is_cut() {
        let stream = "\u{feff}data: é1\r\n\r\n: ping\n\nevent: x\ndata:2\ndata: 3\n\ndata:\n\n".as_bytes();
        for size in 1..=stream.len() {
            let mut events = Events::default();
            assert_eq!(stream.chunks(size).flat_map(|it| events.add(it)).collect::<Vec<_>>(), ["é1", "2\n3"]);
        }
    }
}
