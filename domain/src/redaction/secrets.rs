//! Credentials and personal data, by their names and their shapes.

use std::{
    borrow::Cow,
    sync::{LazyLock, OnceLock},
};

use regex::{Regex, RegexSet};

use super::{MASK, pattern};

/// A candidate secret, with the text on either side.
struct Found<'a> {
    before: &'a str,
    value: &'a str,
    after: &'a str,
}

/// A pattern whose one group is the part to mask, and a test that tells a secret from its look-alikes.
///
/// No value may begin with `…`: a cut would then make a secret of its own mark.
type Rule = (&'static str, fn(&Found<'_>) -> bool);

/// A pattern that begins with the name of a credential, or the end of such a name.
macro_rules! named {
    ($($rest:literal),*) => {
        concat!(
            r"(?i-u:passw(?:or)?d|pwd|[_-]pass|passphrase|secret|token|credentials?|cookie|signature|[?&]sig|",
            r"(?:api|app|application|integration|access|account|private|secret|signing|routing|encryption|master|license)[_-]?key(?:_base)?)",
            $($rest),*
        )
    };
}

/// Applied in this order.
const RULES: &[Rule] = &[
    (r"(-----BEGIN [A-Z ]*PRIVATE KEY[A-Z ]*-----.*?(?:-----END [A-Z ]*-----|$))", always),
    // The user and password of a URL: plain, with a slash in the password, and a token alone.
    (r#"://([^ /:@"\[]*:[^ /"]*)@"#, is_not_an_image),
    (r#"://([^ /:@"\[]*:[0-9]*[^ /@"0-9][^ @"]*)@"#, is_not_an_image),
    (r"://([A-Za-z0-9_-]{16,})@", is_not_an_image),
    // Those of Go's MySQL driver and of Oracle, which are no URLs.
    (r#"(?-u:\b)([A-Za-z0-9_.-]+:[^ "'/\[]+)@(?:tcp|unix)\("#, always),
    (r#"(?-u:\b)([A-Za-z0-9_]+/[^ "'/@\[]+)@(?://[A-Za-z0-9]|[A-Za-z][A-Za-z0-9.-]*:[0-9]+[/:])"#, always),
    // Command lines that take a password with no name.
    (r#"curl (?:[^ ]+ )*?(?:-u|--user)[ =]?["']?([^ "':…]+:[^ "'…]+)"#, always),
    (r#"(?:mysql|mariadb)[a-z]* (?:[^ ]+ )*?-p["']?([^ "'…]+)"#, always),
    // Headers.
    (r#"(?i-u:authorization\\?["']? *[=:] *\\?["'\[]?(?:bearer|basic)) +(\[redacted\]|[^ "',;…\\\]]+)"#, always),
    (
        r#"(?i-u:authorization\\?["']? *[=:] *\\?["'\[]?(?:[a-z]{3,10} +(?:token=)?)?)(\[redacted\]|[^ "',;…\\\]]+)"#,
        looks_random,
    ),
    (r"(?-u:\b)(?i-u:bearer) +([A-Za-z0-9._~+/=-]{12,})", looks_random),
    (r#"(?i-u:cookie): *([A-Za-z0-9_.-]+=[^ ;"…]*(?:; *[A-Za-z0-9_.-]+=[^ ;"…]*)*)"#, always),
    // A name and its value: in double quotes, in escaped quotes, in single quotes, and bare.
    (named!(r#"["']? *(?:=>|:=|[=:]|, *"?value"? *:) *"((?:[^"\\…]|\\.)+)"#), always),
    (named!(r#"(?:\\+")? *(?:=>|:=|[=:]|, *\\+"value\\+" *:) *\\+"((?:[^"\\…]|\\+[^"\\])+)"#), always),
    (named!(r#"["']? *(?:=>|:=|[=:]) *'([^'…]+)"#), always),
    (named!(r#"\\?["']? *(?:=>|=+) *([^ "',;&…=>\\][^ "',;&…]*)"#), is_a_value),
    (r#"(?i-u:passw(?:or)?d|passphrase)\\?["']? *: *([^ "',;&…=>\\][^ "',;&…]*)"#, is_a_value),
    // In a sentence a colon may follow these names too, as in `invalid token: expired`.
    (named!(r#"\\?["']? *: *([^ "',;&…=>\\][^ "',;&…]*)"#), looks_random),
    (r#"--(?:[a-z]+-)*(?:password|passphrase|secret|token|api-key) +["']?([^ "'…-][^ "'…]*)"#, is_an_argument),
    (r"<(?i-u:password|secret|token|api_?key)>([^<…]+)</", always),
    (r"(?i-u:password|identified by) +'([^'…]+)", always),
    // Tokens that vendors mark.
    (r"(?-u:\b)((?:AKIA|ASIA)[A-Z0-9]{16}|AIza[A-Za-z0-9_-]{30,})", always),
    (
        concat!(
            r"(?-u:\b)((?:gh[pousr]_|github_pat_|glpat-|(?:xoxe\.)?xox[a-z]-|xapp-|[sr]k_(?:live|test)_|whsec_|pd(?:us|eu)\+_|dd(?:pat|sat|app)_)",
            r"(?:[A-Za-z0-9_-]{20,}(?:\.[A-Za-z0-9_-]{8,})*|[A-Za-z0-9_-]+(?:\.[A-Za-z0-9_-]{8,}){2,}))",
        ),
        always,
    ),
    (r"(?-u:\b)((?:sk-|sentinel_|npm_)[A-Za-z0-9_-]{20,})", is_not_a_name),
    (r"(?-u:\b)(eyJ[A-Za-z0-9_-]{8,}\.[A-Za-z0-9_-]{8,}(?:\.[A-Za-z0-9_-]*)?)", always),
    (r"(?-u:\b)(SG\.[A-Za-z0-9_-]{16,}\.[A-Za-z0-9_-]{16,})", always),
    (r#"(?:^|[ "'=:])([ue]\+[A-Za-z0-9_+-]{18})(?:$|[ "',.;])"#, is_not_a_name),
    (r"hooks\.slack\.com/services/([A-Za-z0-9/]+)", always),
    // The values that a database quotes when it refuses a row.
    (r"Key \([^()]{1,200}\)=\(([^…]+?)\) (?:already exists|is not present|is still referenced|conflicts)", always),
    (r"Failing row contains \(([^…]+)\)", always),
    (r"Duplicate entry '([^…]+?)' for key", always),
    // Personal data. A card is 14 to 16 digits from a real issuer, run together or grouped as it is embossed.
    (r#"(?i-u:cv[vc]2?)\\*["']? *[=:] *\\*["']?([0-9]{3,4})(?-u:\b)"#, always),
    (r"([A-Za-z0-9À-ɏ._%+-]+(?:@|%40)[A-Za-z0-9-]+(?:\.[A-Za-z0-9-]+)*\.[A-Za-z]{2,})(?-u:\b)", is_an_address),
    (
        concat!(
            r"(?-u:\b)((?:2[2-7]|35|4[0-9]|5[1-5]|6[0245])[0-9]{2}(?:[0-9]{12}|(?: [0-9]{4}){3}|(?:-[0-9]{4}){3})|",
            r"3[04678][0-9]{2}(?:[0-9]{10,11}|[ -][0-9]{6}[ -][0-9]{4,5}))(?-u:\b)",
        ),
        is_a_card,
    ),
];

/// Clean text, which is nearly all text, costs one scan. A rule is compiled only when some text first needs it.
pub(super) fn mask(text: &str) -> Cow<'_, str> {
    static ANY: LazyLock<RegexSet> =
        LazyLock::new(|| RegexSet::new(RULES.iter().map(|rule| rule.0)).expect("the redaction patterns are valid"));
    static EACH: [OnceLock<Regex>; RULES.len()] = [const { OnceLock::new() }; RULES.len()];

    let mut text = Cow::Borrowed(text);
    if ANY.is_match(&text) {
        for index in ANY.matches(&text) {
            let (source, is_secret) = RULES[index];
            text = mask_matches(&text, EACH[index].get_or_init(|| pattern(source)), is_secret).into();
        }
    }
    text
}

fn mask_matches(text: &str, pattern: &Regex, is_secret: fn(&Found<'_>) -> bool) -> String {
    /// Longer values are not searched twice, so that the cost stays linear.
    const LONGEST_NAME: usize = 64;

    let mut masked = String::with_capacity(text.len());
    let (mut copied, mut searched) = (0, 0);
    while let Some(value) = pattern.captures_at(text, searched).and_then(|groups| groups.get(1)) {
        let (before, after) = (&text[..value.start()], &text[value.end()..]);
        searched = value.end();
        if is_secret(&Found { before, value: value.as_str(), after }) {
            masked.push_str(&text[copied..value.start()]);
            masked.push_str(MASK);
            copied = value.end();
        } else if value.len() <= LONGEST_NAME && value.as_str().ends_with(':') {
            // What passed for a value is the next name, as in `no token: secret: abc123`.
            searched = value.start();
        }
    }
    masked + &text[copied..]
}

fn always(_: &Found<'_>) -> bool {
    true
}

fn is_not_an_image(found: &Found<'_>) -> bool {
    !found.after.starts_with("@sha256:")
}

/// Not a mask, a flag, or what SQL puts in a value's place: a parameter or an alias's column of the same name.
fn is_a_value(found: &Found<'_>) -> bool {
    let value = found.value.trim_end_matches([')', ']', '}', '.']);
    let is_word = ["", "?", "%s", "[redacted", "redacted", "null", "nil", "none", "true", "false", "yes", "no"]
        .iter()
        .any(|word| value.eq_ignore_ascii_case(word));
    let is_numbered = value.strip_prefix('$').is_some_and(|n| n.len() <= 3 && n.bytes().all(|b| b.is_ascii_digit()));
    let name = found.before.trim_end_matches([' ', '=']);
    let is_namesake = value.split_once([':', '.']).is_some_and(|(table, column)| {
        let is_same_word = name.strip_suffix(column).is_some_and(|start| !start.ends_with(char::is_alphanumeric));
        is_same_word && (table.is_empty() || found.before.ends_with(" = ") && table.len() <= 2)
    });
    !(is_word || is_numbered || is_namesake)
}

/// Not a word of a sentence, a status code or the name of something that is missing.
fn looks_random(found: &Found<'_>) -> bool {
    let value = found.value;
    let has_marks = value.contains(|c: char| c.is_ascii_digit() || "_!@#$%^*+/=-".contains(c));
    let capitals = value.bytes().filter(u8::is_ascii_uppercase).count();
    let is_jumbled = value.len() >= 8 && capitals * 3 > value.len() && capitals < value.len();
    let is_status = value.len() == 3 && value.bytes().all(|b| b.is_ascii_digit());
    let is_word = !has_marks && !is_jumbled && value.len() < 32;
    is_a_value(found) && !is_word && !is_status && !found.after.starts_with(" not found")
}

/// Not the next word of a sentence about the option.
fn is_an_argument(found: &Found<'_>) -> bool {
    is_a_value(found) && !["or", "and", "is", "to", "must", "flag", "option"].contains(&found.value)
}

/// Pods and metrics may share a token's prefix, but they are short lower-case words joined together.
fn is_not_a_name(found: &Found<'_>) -> bool {
    found.value.contains(|c: char| c.is_ascii_uppercase()) || found.value.split(['-', '_']).any(|word| word.len() >= 20)
}

/// Not a Git remote, a package's version, a systemd unit or an image file.
fn is_an_address(found: &Found<'_>) -> bool {
    let Some((user, domain)) = found.value.split_once('@') else { return true };
    let is_number = |label: &str| label.bytes().all(|b| b.is_ascii_digit());
    let is_version = domain.trim_start_matches('v').split('.').take(2).all(is_number);
    let ending = domain.rsplit('.').next().unwrap_or_default();
    user != "git" && !is_version && !["service", "socket", "timer", "slice", "png", "jpg", "webp"].contains(&ending)
}

/// It passes the Luhn check, and is not the fraction of a decimal number.
fn is_a_card(found: &Found<'_>) -> bool {
    let is_fraction = found.before.strip_suffix('.').is_some_and(|whole| whole.ends_with(|c: char| c.is_ascii_digit()));
    let digits = found.value.chars().rev().filter_map(|c| c.to_digit(10));
    let sum: u32 = digits.enumerate().map(|(at, d)| if at % 2 == 1 { d * 2 % 10 + d / 5 } else { d }).sum();
    sum.is_multiple_of(10) && !is_fraction
}
