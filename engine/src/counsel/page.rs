//! A prompt's text, within a number of tokens.

use sentinel_domain::model::tokens_in;

const CUT: &str = "(the rest did not fit)";
/// A longer line of outside text is broken, so that some of it can fit.
const PIECE_CHARS: usize = 200;

/// Every value is on a line that begins with our own words, so none can pass for a heading or for Evidence.
pub(crate) struct Page {
    text: String,
    room: u64,
}

impl Page {
    pub fn with_room(tokens: u64) -> Self {
        Self { text: String::new(), room: tokens }
    }

    pub fn into_text(self) -> String {
        self.text
    }

    /// Whether it fitted.
    pub fn line(&mut self, line: &str) -> bool {
        let Some(left) = self.room.checked_sub(tokens_in(line) + 1) else { return false };
        self.room = left;
        self.text.extend([line, "\n"]);
        true
    }

    /// It takes at most one in `parts` of the room that is left.
    pub fn section(&mut self, heading: &str, parts: u64, lines: impl IntoIterator<Item = String>) {
        let mut lines = lines.into_iter().peekable();
        let kept = self.room - self.room / parts;
        self.room -= kept;
        if lines.peek().is_some() && self.line(heading) {
            lines.for_each(|line| _ = self.line(&format!("- {line}")));
        }
        self.room += kept;
    }

    /// As [`Self::section`], for a text that is read from its start, and so is cut rather than thinned.
    pub fn quote(&mut self, heading: &str, parts: u64, text: &str) {
        let kept = (self.room - self.room / parts + tokens_in(CUT) + 1).min(self.room);
        self.room -= kept;
        let pieces =
            |line: &str| Vec::from_iter(Vec::from_iter(line.chars()).chunks(PIECE_CHARS).map(String::from_iter));
        let is_cut = !text.is_empty()
            && self.line(heading)
            && !text.lines().flat_map(pieces).all(|piece| self.line(&format!("> {piece}")));
        self.room += kept;
        if is_cut {
            self.line(CUT);
        }
    }
}
