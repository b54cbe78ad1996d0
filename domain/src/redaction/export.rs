//! Text that leaves in a capture or an issue. It passes the rules that stored text does, but keeps its lines and its
//! length, because it has yet to be read.

use std::{borrow::Cow, sync::LazyLock};

use regex::Regex;

use super::{MASK, MAX_PASSES, is_unprintable, known, pattern, secrets, sql};

/// Masks credentials, personal data and SQL literals, also where they run over several lines.
pub fn masked(text: &str) -> String {
    across_lines(text, |text| sql::mask(&secrets::mask(&known::mask(text))).into_owned())
}

/// As [`masked`], for source code. A statement there ends with its line, or all the code below would count as SQL.
pub fn masked_code(code: &str) -> String {
    without_secrets(code).split_inclusive('\n').map(sql::mask).collect()
}

/// Masks credentials and personal data. SQL is left, for text in which someone has quoted a statement on purpose.
pub fn without_secrets(text: &str) -> String {
    across_lines(text, |text| secrets::mask(&known::mask(text)).into_owned())
}

/// As [`without_secrets`], for Markdown. A stray quote or a word such as `password:` masks nothing beyond its paragraph,
/// unless the next begins with a lone word, as a secret or the lines of a key do.
pub fn masked_prose(text: &str) -> String {
    let (mut masked, mut start, mut end, mut follows_a_gap) = (String::new(), 0, 0, false);
    for line in text.split_inclusive('\n') {
        let words = line.trim();
        if words.starts_with("## ") || follows_a_gap && words.contains(' ') {
            let paragraph = &text[start..end];
            let (words, gap) = paragraph.split_at(paragraph.trim_end().len());
            masked.extend([without_secrets(words), without_secrets(gap)]);
            start = end;
        }
        (end, follows_a_gap) = (end + line.len(), words.is_empty());
    }
    masked + &without_secrets(&text[start..])
}

/// Whether a field, a variable or a flag of this name holds a credential.
pub fn names_a_credential(name: &str) -> bool {
    secrets::mask(&format!("{name}=\"1234\"")).ends_with(&format!("{MASK}\""))
}

pub fn without_colour(text: &str) -> Cow<'_, str> {
    static COLOUR: LazyLock<Regex> = LazyLock::new(|| pattern(r"\x1b\[[0-9;]*[A-Za-z]"));
    COLOUR.replace_all(text, "")
}

/// The rules read one line, so they get the text with spaces for its line ends and tabs, which are then put back.
fn across_lines(text: &str, mask: impl Fn(&str) -> String) -> String {
    const LAYOUT: [char; 2] = ['\n', '\t'];
    let text = without_colour(text).replace("\r\n", "\n").replace(|c| is_unprintable(c) && !LAYOUT.contains(&c), " ");
    let flat = text.replace(LAYOUT, " ");
    let mut masked = flat.clone();
    for _ in 0..MAX_PASSES {
        let next = mask(&masked);
        if next == masked {
            return laid_out(&masked, &flat, &text);
        }
        masked = next;
    }
    MASK.to_owned()
}

/// Whatever lies between two masks is copied from a place in `text` that differs from it only in white space.
fn laid_out(masked: &str, flat: &str, text: &str) -> String {
    if flat == text {
        return masked.to_owned();
    }
    let mut read = 0;
    let pieces = masked.split(MASK).map(|piece| {
        let Some(start) = flat[read..].find(piece).map(|found| read + found) else {
            read = flat.len();
            return piece;
        };
        read = start + piece.len();
        &text[start..read]
    });
    pieces.collect::<Vec<_>>().join(MASK)
}
