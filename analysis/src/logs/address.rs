//! The host and port that an error names.

use std::{borrow::Cow, sync::LazyLock};

use regex::Regex;

use crate::pattern;

const MOST_HOST_BYTES: usize = 253;

#[derive(Debug, Clone, Default, PartialEq, Eq, PartialOrd, Ord)]
pub struct Address {
    pub host: Option<String>,
    pub port: Option<u16>,
}

/// Where a host stands, with `HOST` and `PORT` for its parts. Only a place after known words counts, since any other
/// `word:digits` may be a source line or a password. The earlier wins: a lookup names its name server too.
const PLACES: &[&str] = &[
    r"lookup HOST(?: on |: )",
    r"(?:enotfound|eai_again) HOST",
    r"unknownhostexception: (?:failed to resolve '|unable to resolve host .)?HOST(?:$|[:'\x22\]; ]\s*(?:$|[^a-z]|name|temp|node|try|unknown|no |after))",
    r"(?:host name|server host|resolve(?: host(?:name)?)?:?|in upstream|bad address) ['\x22]HOST(?::PORT)?",
    r"(?:resolve host:?|resolution failed for(?: target)?) (?:dns:/*)?HOST(?::PORT)?",
    r"HOST could not be resolved",
    r"(?:available for(?: service:)?|available server for client:|an instance for the service) HOST",
    r"certificate is valid for .*, not HOST",
    r"name matching HOST found",
    r"(?:host: |not valid for ')HOST(?:\. is not in the cert|'\.)",
    r"host='HOST', port=PORT",
    r"server at \x22HOST\x22(?: \([^)]*\))?, port PORT",
    r"server on 'HOST(?::PORT)?'",
    r"connect call failed \('HOST', PORT",
    r"upstream: \x22[a-z]+://HOST(?::PORT)?",
    r"outbound\|PORT\|[a-z0-9-]*\|HOST",
    r"[a-z]://HOST(?::PORT)?",
    r"failed to connect to `?host=HOST",
    r"address=\(host=HOST\)\(port=PORT\)",
    r"connect to HOST port PORT",
    r"->HOST:PORT",
    // Java writes `name/address:port`, with or without the name.
    r"(?:\(|: |to |to \[)HOST/(?:<unresolved>|[0-9a-f.:]+):PORT",
    r"(?:\b(?:tcp[46]?|to|on|at|connect|refused|unavailable|known|econn[a-z]+|etimedout|e[a-z]+unreach|ipv4|address|addr|server|endpoint|host)[ :=]+|node -?[0-9]+ )[(\['\x22]?/?HOST:PORT",
];

/// `lines` are in lower case, the most telling first.
pub fn find(lines: &[&str]) -> Address {
    static PATTERNS: LazyLock<Vec<Regex>> = LazyLock::new(|| {
        let host = r"(?<host>[a-z0-9_](?:[a-z0-9_.-]*[a-z0-9])?|\[[0-9a-f:]+\]|::1)";
        let whole = |place: &&str| place.replace("HOST", host).replace("PORT", r"(?<port>[0-9]{1,5})\b");
        PLACES.iter().map(|place| pattern(&whole(place).replace(r"\b", r"(?-u:\b)"))).collect()
    });
    let mut found = lines.iter().filter_map(|line| {
        let line = without_credentials(line);
        PATTERNS.iter().find_map(|place| {
            place.captures_iter(&line).take(4).find_map(|parts| {
                let host = parts.name("host")?.as_str().trim_matches(['[', ']']);
                let port = parts.name("port").and_then(|port| port.as_str().parse().ok());
                is_host(host).then(|| Address { host: Some(host.to_owned()), port })
            })
        })
    });
    let Some(first) = found.next() else { return Address::default() };
    // A wrapper often has the name that its cause knows only as a number, or the port that it lacks.
    let is_fuller = |other: &Address| match first.host.as_deref().is_some_and(is_numeric) {
        true => !other.host.as_deref().is_some_and(is_numeric) && other.port == first.port,
        false => other.host == first.host && other.port.is_some() && first.port.is_none(),
    };
    found.find(is_fuller).unwrap_or(first)
}

/// The port in a report that an address is in use.
pub fn listening_port(line: &str) -> Option<u16> {
    static PORT: LazyLock<Regex> = LazyLock::new(|| {
        pattern(concat!(
            r"(?-u:\b)port[ :=]+([0-9]{1,5})|', ([0-9]{1,5})[,)]|",
            r"(?:tcp[46]? |[0-9]\.[0-9]+|\]|::|\*|localhost|\+|in use ):([0-9]{1,5})(?-u:\b)",
        ))
    });
    // The seconds of a timestamp follow a colon too, but never one of these.
    PORT.captures_iter(line).find_map(|parts| parts.iter().skip(1).flatten().next()?.as_str().parse().ok())
}

pub fn is_numeric(host: &str) -> bool {
    host.parse::<std::net::IpAddr>().is_ok()
}

fn is_host(host: &str) -> bool {
    const SOURCE_FILES: [&str; 10] = ["go", "java", "kt", "py", "rb", "js", "ts", "cs", "cc", "php"];
    let is_file = host.rsplit_once('.').is_some_and(|(_, ending)| SOURCE_FILES.contains(&ending));
    let is_name = host.contains(|c: char| c.is_ascii_alphabetic()) && !is_file && host != "null";
    host.len() <= MOST_HOST_BYTES && (is_name || is_numeric(host))
}

/// Drops what stands before an `@`, back to the scheme or the start of the word.
fn without_credentials(line: &str) -> Cow<'_, str> {
    static CREDENTIALS: LazyLock<Regex> = LazyLock::new(|| pattern(r"(?:\S*?([a-z]://))?\S*@(?:tcp\()?"));
    if line.contains('@') { CREDENTIALS.replace_all(line, "$1") } else { line.into() }
}
