//! Wraps and colours text for one stream.

use std::fmt::Display;

use console::{Style, Term};
use textwrap::{Options, WordSplitter};

const WIDEST: usize = 110;

pub struct Page {
    /// `None` for a pipe or a file, where a line is kept whole for `grep`.
    width: Option<usize>,
    colours: bool,
}

impl Page {
    pub fn stdout() -> Self {
        Self::of(&Term::stdout(), console::colors_enabled())
    }

    pub fn stderr() -> Self {
        Self::of(&Term::stderr(), console::colors_enabled_stderr())
    }

    fn of(stream: &Term, colours: bool) -> Self {
        Self { width: stream.is_term().then(|| usize::from(stream.size().1).clamp(40, WIDEST)), colours }
    }

    pub fn paint(&self, style: Style, text: impl Display) -> String {
        style.force_styling(self.colours).apply_to(text).to_string()
    }

    /// A paragraph whose later lines hang under the text of its first.
    pub fn paragraph(&self, lead: &str, text: &str) -> String {
        let Some(width) = self.width else { return format!("{lead}{text}") };
        let hanging = " ".repeat(lead.chars().count());
        let options = Options::new(width).initial_indent(lead).subsequent_indent(&hanging);
        textwrap::fill(text, options.break_words(false).word_splitter(WordSplitter::NoHyphenation))
    }
}
