//! The addresses in a configuration file: a proxy's routes, and any other URL.
//!
//! Files are read a line at a time, with no grammar, so a route that is built from variables is not seen.

use super::{
    address::{Address, in_urls, in_value},
    settings::Label,
};

const MOST_PER_FILE: usize = 200;
const PASSES: [&str; 5] = ["proxy_pass", "grpc_pass", "fastcgi_pass", "uwsgi_pass", "scgi_pass"];

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Entry {
    pub address: Address,
    /// Whether a proxy sends requests there.
    pub is_route: bool,
}

#[derive(Debug, Default)]
pub struct Contents {
    pub entries: Vec<Entry>,
    /// The names of nginx's `upstream` blocks, which a `proxy_pass` in any file may use as a host.
    pub upstreams: Vec<String>,
}

pub fn read(file: &str) -> Contents {
    let mut contents = Contents::default();
    let is_gateway = file.contains("predicates");
    // Envoy gives a socket's host and its port a line each.
    let mut socket: Option<Address> = None;
    for line in file.lines().map(str::trim) {
        if contents.entries.len() >= MOST_PER_FILE {
            break;
        }
        if ["#", "//", ";"].iter().any(|comment| line.starts_with(comment)) {
            continue;
        }
        let line = line.split(" #").next().unwrap_or_default();
        let mut routes = Vec::new();
        let mut is_directive = false;
        for statement in line.split([';', '{', '}']) {
            match statement.split_whitespace().take(3).collect::<Vec<_>>()[..] {
                ["upstream", name] => contents.upstreams.push(name.to_ascii_lowercase()),
                [pass, target] if PASSES.contains(&pass) => {
                    is_directive = true;
                    routes.extend(in_value(target, true));
                }
                // nginx's `server host:port`, and HAProxy's `server name host:port`. A spare may well be absent.
                ["server", ref rest @ ..]
                    if !["backup", "down", "disabled"].iter().any(|it| statement.contains(it)) =>
                {
                    routes.extend(rest.iter().find_map(|it| Address::bare(it).filter(|it| it.port.is_some())));
                }
                _ => {}
            }
        }
        for (key, value) in line.split([',', '{', '}']).filter_map(property) {
            match key {
                "address" => socket = Address::bare(value).or(socket),
                "port_value" => routes.extend(socket.take().map(|it| Address { port: value.parse().ok(), ..it })),
                _ => {}
            }
        }
        contents.entries.extend(routes.into_iter().map(|address| Entry { address, is_route: true }));
        // A placeholder's default may be overridden from anywhere.
        if is_directive || line.contains("${") {
            continue;
        }
        let (key, value) = property(line).unwrap_or_default();
        let label = Label::new(key);
        if label.may_be_called() {
            let is_route = is_gateway && key.ends_with("uri");
            let is_bare = label.names_an_address() && !value.contains("://");
            let addresses = if is_bare { in_value(value, false) } else { in_urls(line) };
            contents.entries.extend(addresses.into_iter().map(|address| Entry { address, is_route }));
        }
    }
    contents
}

/// `key: value` or `key=value`, as in YAML, JSON and properties files.
fn property(line: &str) -> Option<(&str, &str)> {
    let (key, value) = line.split_once([':', '='])?;
    let wrapping = |c: char| c.is_whitespace() || "\"',".contains(c);
    Some((key.trim_start_matches([' ', '-']).trim_matches(wrapping), value.trim_matches(wrapping)))
}
