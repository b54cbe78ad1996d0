//! The small pieces that pages share.

use std::fmt::Display;

use chrono::TimeDelta;
use maud::{Markup, html};
use sentinel_domain::{
    Time,
    conclusion::Confidence,
    time::{date_and_clock, span},
    upshot::Upshot,
};

use super::Reader;
use crate::account::Tone;

/// Each tone has a shape of its own, beside its colour and the words.
pub fn badge(tone: Tone, words: impl Display) -> Markup {
    let (class, shape) = match tone {
        Tone::Plain => ("plain", "M6 1a5 5 0 1 0 .01 0zM6 5.5v1"),
        Tone::Busy => ("busy", "M6 1a5 5 0 1 1-5 5"),
        Tone::Good => ("good", "M1.5 6.5l3 3 6-7"),
        Tone::Doubt => ("doubt", "M3.5 3.5a2.5 2.5 0 1 1 2.5 2.5v1.5M6 10.5v.1"),
        Tone::Call => ("call", "M6 1.5v5.5M6 10.5v.1"),
        Tone::Bad => ("bad", "M2 2l8 8M10 2l-8 8"),
    };
    html! {
        span class={ "badge " (class) } { svg viewBox="0 0 12 12" aria-hidden="true" { path d=(shape) {} } (words) }
    }
}

pub fn upshot(upshot: Upshot) -> Markup {
    badge(Tone::of(upshot), upshot)
}

pub fn confidence(confidence: Confidence, suffix: &str) -> Markup {
    html! {
        span.confidence {
            svg viewBox="0 0 14 12" aria-hidden="true" {
                @for (bar, level) in [Confidence::Low, Confidence::Medium, Confidence::High].into_iter().enumerate() {
                    rect.on[confidence >= level] x=(bar * 5) y=(8 - bar * 4) width="4" height=(4 + bar * 4) rx="1" {}
                }
            }
            (sentence(confidence)) (suffix)
        }
    }
}

pub fn section(id: &str, heading: &str, content: Markup) -> Markup {
    html! { section.card id=(id) { h2 { (heading) } (content) } }
}

/// A section that is closed until it is wanted.
pub fn folded(id: &str, heading: &str, gist: &str, content: Markup) -> Markup {
    html! { details.card id=(id) { summary { h2 { (heading) } " " span.quiet { (gist) } } (content) } }
}

/// A table that scrolls by itself on a narrow screen. A heading that begins with `#` is that of a column of numbers.
pub fn table(label: &str, headings: &[&str], rows: Markup) -> Markup {
    html! {
        div.scroll tabindex="0" role="group" aria-label=(label) {
            table {
                thead { tr { @for heading in headings {
                    th.number[heading.starts_with('#')] scope="col" { (heading.trim_start_matches('#')) }
                } } }
                tbody { (rows) }
            }
        }
    }
}

/// Nothing, for a reader who cannot send one.
pub fn form(reader: &Reader, action: &str, fields: Markup) -> Markup {
    html! {
        @if let Some(csrf) = &reader.csrf {
            form method="post" action=(action) { (hidden("csrf", csrf)) (fields) }
        }
    }
}

pub fn hidden(name: &str, value: impl Display) -> Markup {
    html! { input type="hidden" name=(name) value=(value); }
}

/// Nothing, unless the address is a web page's.
pub fn outside_link(address: Option<&str>, words: &str) -> Option<Markup> {
    let url = reqwest::Url::parse(address?).ok().filter(|url| matches!(url.scheme(), "http" | "https"))?;
    let host = url.host_str().unwrap_or_default();
    Some(html! { a.outside href=(url) target="_blank" rel="noopener noreferrer" title=(host) { (words) } })
}

pub fn instant(at: Time) -> Markup {
    html! { time datetime=(at.to_rfc3339()) { (date_and_clock(at)) } }
}

pub fn age(at: Time, now: Time) -> Markup {
    let age = (now - at).max(TimeDelta::zero());
    let words = if age.num_hours() < 48 { span(age) } else { format!("{} days", age.num_days()) };
    html! { time datetime=(at.to_rfc3339()) title=(date_and_clock(at)) { (words) " ago" } }
}

/// The script counts down from the seconds, since the browser's clock may be wrong.
pub fn time_left(until: Time, now: Time) -> Markup {
    let seconds = (until - now).num_seconds().max(0);
    html! {
        strong.left data-left=(seconds) title={ "Until " (date_and_clock(until)) } {
            @if seconds > 0 { (format!("{} min {:02} s left", seconds / 60, seconds % 60)) } @else { "expired" }
        }
    }
}

/// With a capital first letter.
pub fn sentence(text: impl Display) -> String {
    let text = text.to_string();
    let mut letters = text.chars();
    letters.next().into_iter().flat_map(char::to_uppercase).chain(letters).collect()
}

#[cfg(test)]
mod tests {
    use super::outside_link;

    #[test]
    fn only_a_web_address_becomes_a_link() {
        for address in ["javascript:alert(1)", " JaVa\tScript:alert(1)", "data:text/html,x", "//host/x", "/ui/x", ""] {
            assert!(outside_link(Some(address), "x").is_none(), "{address}");
        }
        let link = outside_link(Some("https://example.com/a?b=\"><i>&c"), "x").unwrap().into_string();
        assert!(link.contains(r#"href="https://example.com/a?b=%22%3E%3Ci%3E&amp;c""#), "{link}");
    }
}
