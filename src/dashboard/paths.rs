//! Where the pages and their forms are.

use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, PercentEncode, utf8_percent_encode};
use sentinel_domain::InvestigationId;

pub const SIGN_IN: &str = "/sign-in";
pub const SIGN_OUT: &str = "/ui/sign-out";
pub const SUPERVISION: &str = "/ui/supervision";
pub const PROVIDERS: &str = "/ui/providers";
pub const MODE: &str = "/ui/mode";
pub const RUNS: &str = "/ui/runs";
pub const ASSETS: &str = "/ui/assets";

/// These follow an Investigation's own path.
pub const POST_MORTEM: &str = "/post-mortem";
pub const COMMANDS: &str = "/commands";

/// `id` is taken as it is, so that it can be a route's pattern.
pub fn investigation(id: &str, rest: &str) -> String {
    format!("/ui/investigations/{id}{rest}")
}

pub fn of(id: &InvestigationId, rest: &str) -> String {
    investigation(&encoded(id).to_string(), rest)
}

pub fn in_api(id: &InvestigationId, rest: &str) -> String {
    format!("/investigations/{}{rest}", encoded(id))
}

/// Leaves out the parameters that are empty.
pub fn with_query(path: &str, parameters: &[(&str, &str)]) -> String {
    let given = parameters.iter().filter(|(_, value)| !value.is_empty());
    let query: Vec<_> = given.map(|(name, value)| format!("{name}={}", encoded(value))).collect();
    if query.is_empty() { path.to_owned() } else { format!("{path}?{}", query.join("&")) }
}

fn encoded(text: &str) -> PercentEncode<'_> {
    const RESERVED: &AsciiSet = &NON_ALPHANUMERIC.remove(b'-').remove(b'_');
    utf8_percent_encode(text, RESERVED)
}
