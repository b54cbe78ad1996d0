//! One log line, reduced to the words that its like share.

use std::{borrow::Cow, sync::LazyLock};

use regex::Regex;
use sentinel_domain::{
    conclusion::CauseKind,
    finding::LogSign,
    observation::LogLine,
    redaction::{MASK, export::without_secrets},
};

use super::layout;
use crate::pattern;

pub const WILDCARD: &str = "<*>";
/// Only the start of a line is read.
const MOST_BYTES: usize = 1000;
pub const MOST_WORDS: usize = 48;

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Level {
    Info,
    Warning,
    Error,
}

/// A record's level, and the words of its first line with a wildcard for each that looks like data.
pub fn read(message: &str) -> (Level, String) {
    let record = layout::read(message);
    let first = record.text.trim_start().lines().next().unwrap_or_default();
    (record.level.unwrap_or_else(|| suggested_level(first)), masked(first, MOST_WORDS))
}

/// What the words suggest, of a line that states no level.
pub fn suggested_level(text: &str) -> Level {
    static TROUBLE: LazyLock<Regex> = LazyLock::new(|| {
        pattern(r"(?i-u)^[EF]\d{4} |exception|traceback|\b(?:error|fatal|panic|failed|denied|refused|timed out)\b")
    });
    if TROUBLE.is_match(&text[..text.floor_char_boundary(MOST_BYTES)]) { Level::Error } else { Level::Info }
}

pub fn masked(text: &str, most_words: usize) -> String {
    let text = without_credentials(&text[..text.floor_char_boundary(MOST_BYTES)]);
    let mut masked = String::with_capacity(text.len());
    let mut in_quotes = false;
    for word in text.split_whitespace().take(most_words) {
        // What stands in single quotes is a value, however many words it has.
        let opens = word.starts_with('\'') || word.contains("='") || word.contains("('");
        let was_in_quotes = in_quotes;
        in_quotes = (in_quotes || opens) && (in_quotes != (word.matches('\'').count() % 2 == 1));
        if was_in_quotes {
            continue;
        }
        if !masked.is_empty() {
            masked.push(' ');
        }
        // A mask stands where a value did.
        if !opens && !word.contains(|c: char| c.is_ascii_digit()) && !word.contains(MASK) {
            masked.push_str(word);
            continue;
        }
        // Brackets and commas around a value belong to the sentence.
        let word = if word.contains(MASK) { &word.replace(MASK, "0") } else { word };
        let inner = word.trim_start_matches(['(', '[']);
        let value = inner.trim_end_matches([')', ']', ',']);
        masked.extend([&word[..word.len() - inner.len()], label(value), WILDCARD, &inner[value.len()..]]);
    }
    masked
}

/// A wildcard may take the place of the name or the quote by which redaction would know a credential, so those go first.
fn without_credentials(text: &str) -> Cow<'_, str> {
    // Redaction costs too much to give it every line.
    static HINT: LazyLock<Regex> = LazyLock::new(|| {
        pattern("(?i-u)pass|pwd|secret|token|key|cookie|authorization|credential|signature|bearer|identified")
    });
    if HINT.is_match(text) { without_secrets(text).into() } else { text.into() }
}

/// The `key=` of a pair, or the `file.ext:` of a stack frame: the part of a variable word that does not vary.
fn label(word: &str) -> &str {
    let Some(end) = word.find(['=', ':']) else { return "" };
    let is_fixed = !word[..end].contains(|c: char| c.is_ascii_digit() || c == '\'');
    if is_fixed { &word[..=end] } else { "" }
}

/// What a template says about the fault, if it is of a well-known kind.
pub fn sign(template: &str) -> Option<LogSign> {
    static SIGNS: LazyLock<[(Regex, LogSign); 4]> = LazyLock::new(|| {
        let file = r"(?i-u)read-only file system|(?:file|directory|open|mkdir|chown|writ|\s/)(?u:.*)permission denied";
        let call = concat!(
            r"(?i-u)rpc error|unavailable|deadline ?exceeded|timed? ?out|connection (?:refused|reset|error)|",
            r"no such host|name resolution|upstream|downstream|bad gateway|context canceled|(?:call|request) to ",
        );
        [
            (pattern(file), LogSign::FileAccessDenied),
            (pattern(r"(?i-u)out ?of ?memory|cannot allocate memory"), LogSign::OutOfMemory),
            (pattern("exec format error"), LogSign::WrongArchitecture),
            (pattern(call), LogSign::CallFailed),
        ]
    });
    SIGNS.iter().find(|(pattern, _)| pattern.is_match(template)).map(|(_, sign)| sign.clone())
}

/// The state and the sign, if the line is systemd's report that a unit which Kubernetes needs is not running.
pub fn unit_down(line: &LogLine) -> Option<(&'static str, LogSign)> {
    let state = line.message.trim_start().strip_prefix("Active:")?.trim_start();
    let state = ["inactive", "failed"].into_iter().find(|down| state.starts_with(down))?;
    let kind = match line.service.trim_end_matches(".service") {
        "kubelet" => CauseKind::KubeletUnavailable,
        "containerd" => CauseKind::ContainerdUnavailable,
        "kube-proxy" => CauseKind::KubeProxyUnavailable,
        "kube-scheduler" => CauseKind::KubeSchedulerUnavailable,
        _ => return None,
    };
    Some((state, LogSign::UnitDown { node: line.instance.clone()?, kind }))
}
