//! Plain text in Slack's markup, such that it mentions nobody, links nowhere and formats nothing.

use reqwest::Url;
use sentinel_domain::markdown::JOINER;

const MOST_LINK_LENGTH: usize = 1500;

/// In UTF-16 units, which is never less than the count of characters.
pub(super) fn length(text: &str) -> usize {
    text.encode_utf16().count()
}

/// For a `plain_text` object, which has entities but no formatting.
pub(super) fn escape(text: &str) -> String {
    let (mut escaped, mut last) = (String::with_capacity(text.len()), ' ');
    for c in text.chars() {
        match c {
            '&' => escaped.push_str("&amp;"),
            '<' => escaped.push_str("&lt;"),
            '>' => escaped.push_str("&gt;"),
            '@' if !last.is_ascii_alphanumeric() => escaped.extend([c, JOINER]),
            _ => escaped.push(c),
        }
        last = c;
    }
    escaped
}

/// For one line of a `mrkdwn` object that is `verbatim`.
///
/// Formatting marks have no escape, so one that could open a span gives way to its look-alike. A mark within a word,
/// or one with no partner, opens nothing and is kept, so that names and SQL can be copied.
pub(super) fn inert(line: &str) -> String {
    let [last_star, last_underscore, last_tilde] = ['*', '_', '~'].map(|mark| line.rfind(mark));
    let (mut text, mut last) = (String::with_capacity(line.len()), ' ');
    for (at, c) in line.char_indices() {
        let starts_a_word = !last.is_ascii_alphanumeric();
        match c {
            '`' => text.push('ˋ'),
            '*' if starts_a_word && Some(at) < last_star => text.push('∗'),
            '_' if starts_a_word && Some(at) < last_underscore => text.push('ˍ'),
            '~' if starts_a_word && Some(at) < last_tilde => text.push('∼'),
            ':' if starts_a_word && names_an_emoji(&line[at + 1..]) => text.extend([c, JOINER]),
            // Even escaped, it would begin a quotation.
            '>' if at == 0 => text.extend([JOINER, c]),
            _ => text.push(c),
        }
        last = c;
    }
    escape(&text)
}

fn names_an_emoji(text: &str) -> bool {
    let rest = text.trim_start_matches(|c: char| c.is_ascii_alphanumeric() || "_+-".contains(c));
    rest.len() < text.len() && rest.starts_with(':')
}

/// For text that has no `verbatim`, where Slack makes a link of anything like a URL or a host name.
pub(super) fn unlinked(line: &str) -> String {
    let (mut text, mut last) = (String::with_capacity(line.len()), ' ');
    for c in inert(line).chars() {
        let joins = (last == ':' && c == '/') || (last == '.' && c.is_alphabetic());
        text.extend(joins.then_some(JOINER).into_iter().chain([c]));
        last = c;
    }
    text
}

/// At most `most` long, with its stars.
pub(super) fn bold(line: &str, most: usize) -> String {
    format!("*{}*", cut(&inert(&line.replace('*', "∗")), most.saturating_sub(2)))
}

/// Shortens escaped text to `most`, ellipsis included, without splitting a character or an entity.
pub(super) fn cut(escaped: &str, most: usize) -> String {
    if length(escaped) <= most {
        return escaped.to_owned();
    }
    let mut used = 1;
    let is_past = |(_, c): &(usize, char)| {
        used += c.len_utf16();
        used > most
    };
    let kept = &escaped[..escaped.char_indices().find(is_past).map_or(escaped.len(), |(at, _)| at)];
    let open_entity = kept.rfind('&').filter(|at| !kept[*at..].contains(';'));
    format!("{}…", &kept[..open_entity.unwrap_or(kept.len())])
}

/// `None` unless it is a whole `http` or `https` URL: one that was masked or cut leads nowhere.
pub(super) fn link(url: &str, label: &str) -> Option<String> {
    let is_whole = !url.contains("[redacted]") && !url.ends_with('…');
    let url = Url::parse(url).ok().filter(|url| is_whole && matches!(url.scheme(), "http" | "https"))?;
    if !url.username().is_empty() || url.password().is_some() {
        return None;
    }
    // Parsing has encoded `<` and `>`.
    let target = url.as_str().replace('|', "%7C").replace('`', "%60").replace('&', "&amp;");
    (target.len() <= MOST_LINK_LENGTH).then(|| format!("<{target}|{label}>"))
}

/// `None` for anything but an id, which could be read as more than a mention.
pub(super) fn mention(user: &str) -> Option<String> {
    let is_id = (1..=32).contains(&user.len()) && user.bytes().all(|it| it.is_ascii_uppercase() || it.is_ascii_digit());
    is_id.then(|| format!("<@{user}>"))
}
