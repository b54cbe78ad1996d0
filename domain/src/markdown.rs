//! Outside text in Markdown: as plain text, or as Markdown that can do nothing but be read.

use std::{fmt::Display, ops::Range};

use pulldown_cmark::{Event, Options, Parser, Tag};

/// Shows nothing, and makes a mention, a command or a tag none.
pub const JOINER: char = '\u{2060}';
const HARMLESS_TAGS: [&str; 5] = ["details>", "/details>", "summary>", "/summary>", "br>"];
const MOST_PASSES: usize = 4;

/// Escapes text so that it stays text. An underscore inside a word is no markup, so `user_id` stays searchable.
pub fn plain(text: &impl Display) -> String {
    let chars: Vec<char> = text.to_string().chars().collect();
    let is_word = |at: Option<usize>| at.and_then(|at| chars.get(at)).is_some_and(|c| c.is_alphanumeric());
    let first_non_digit = chars.iter().position(|c| !c.is_ascii_digit());
    let mut escaped = String::new();
    for (at, &c) in chars.iter().enumerate() {
        let is_markup = match c {
            '\\' | '`' | '*' | '[' | ']' | '<' | '>' | '|' | '~' | '&' => true,
            '_' => !(is_word(at.checked_sub(1)) && is_word(Some(at + 1))),
            '#' | '-' | '+' | '=' => at == 0,
            '.' | ')' => at > 0 && first_non_digit == Some(at) && !is_word(Some(at + 1)),
            _ => false,
        };
        if is_markup {
            escaped.push('\\');
        }
        escaped.push(c);
    }
    escaped
}

/// Markdown that mentions nobody, gives no bot a slash command, loads no image and hides nothing in HTML. Code is left
/// as it is, so that it can be copied.
pub fn defused(markdown: &str) -> String {
    let mut text = markdown.to_owned();
    // A tag that stops being one changes what counts as code after it.
    for _ in 0..MOST_PASSES {
        let is_code = |event: &Event<'_>| matches!(event, Event::Code(_) | Event::Start(Tag::CodeBlock(_)));
        let events = Parser::new_ext(&text, Options::ENABLE_TABLES).into_offset_iter();
        let code: Vec<_> = events.filter(|(event, _)| is_code(event)).map(|(_, range)| range).collect();
        let next = joined(&text, &code, is_a_trigger);
        if next == text {
            return text;
        }
        text = next;
    }
    joined(&text, &[], is_a_trigger)
}

/// For a line that is not Markdown, such as a title.
pub fn without_mentions(text: &str) -> String {
    joined(text, &[], |spot| spot.character == '@' && is_a_trigger(spot))
}

struct Spot<'a> {
    character: char,
    before: &'a str,
    after: &'a str,
    is_in_a_url: bool,
}

fn is_a_trigger(Spot { character, before, after, is_in_a_url }: &Spot<'_>) -> bool {
    match character {
        '@' => !is_in_a_url && !before.ends_with(|c: char| c.is_ascii_alphanumeric()) && !after.starts_with(' '),
        '&' => after.starts_with('#') || after.starts_with("commat;"),
        '!' => after.starts_with('['),
        // A link's definition or a footnote is not shown, or not where it stands.
        ']' => after.starts_with(':'),
        '/' => before.trim_end_matches([' ', '\t']).chars().next_back().is_none_or(|c| c == '\n'),
        '<' => {
            let is_harmless = HARMLESS_TAGS.iter().chain(&["http://", "https://"]).any(|it| after.starts_with(it));
            !is_harmless && after.starts_with(|c: char| c.is_ascii_alphabetic() || "!?/".contains(c))
        }
        _ => false,
    }
}

/// Puts a joiner after each trigger that has none. `spared` is in order.
fn joined(text: &str, spared: &[Range<usize>], is_a_trigger: impl Fn(&Spot<'_>) -> bool) -> String {
    let (mut result, mut spared, mut is_in_a_url) = (String::new(), spared.iter().peekable(), false);
    for (at, character) in text.char_indices() {
        let (before, after) = (&text[..at], &text[at + character.len_utf8()..]);
        while spared.next_if(|range| range.end <= at).is_some() {}
        let is_spared = spared.peek().is_some_and(|range| range.contains(&at));
        let is_part_of_one = character.is_ascii_alphanumeric() || ":/.-@%?=&#+".contains(character);
        let begins_one = text[at..].starts_with("https://") && !before.ends_with(|c: char| !" \n(<".contains(c));
        is_in_a_url = !is_spared && is_part_of_one && (is_in_a_url || begins_one);
        result.push(character);
        let spot = Spot { character, before, after, is_in_a_url: is_in_a_url && before.ends_with('/') };
        if !is_spared && !after.starts_with(JOINER) && is_a_trigger(&spot) {
            result.push(JOINER);
        }
    }
    result
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn markup_in_outside_text_is_escaped() {
        assert_eq!(plain(&"# ![x](http://a) <b>_hi_</b>"), r"\# !\[x\](http://a) \<b\>\_hi\_\</b\>");
        assert_eq!(plain(&"1. first"), r"1\. first");
    }

    #[test]
    fn ordinary_names_and_figures_are_left_alone() {
        assert_eq!(plain(&"2.3 s on items.owner_id in #12"), "2.3 s on items.owner_id in #12");
    }

    #[test]
    fn markdown_keeps_its_form_and_loses_its_powers() {
        let shown = |text: &str| defused(text).replace(JOINER, "·");
        assert_eq!(shown("@ann, _@acme/all_ and &#64;bo"), "@·ann, _@·acme/all_ and &·#64;bo");
        assert_eq!(shown("/close\n  /lgtm a/b"), "/·close\n  /·lgtm a/b");
        assert_eq!(shown("![x](https://a/?q) <img src=x> <!-- y -->"), "!·[x](https://a/?q) <·img src=x> <·!-- y -->");
        assert_eq!(shown("[//]: # (hidden)\n[^1]: `\n    @ann`"), "[//]·: # (hidden)\n[^1]·: `\n    @·ann`");
        for harmless in [
            "## Brief\n\n`@Override` and left-pad@1.3 at https://a.example/package/@scope/x, 1 < 2",
            "```\n@app.route('/')\n/usr/bin <T>\n```\n<details><summary>More</summary>",
        ] {
            assert_eq!(defused(harmless), harmless);
        }
    }

    #[test]
    fn what_looks_like_code_only_beside_a_tag_is_defused_too() {
        let text = defused("<div>\n```\n\n```\n@ann\n```");
        assert!(!text.contains("@ann") && defused(&text) == text, "{text}");
    }
}
