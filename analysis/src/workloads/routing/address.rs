//! The addresses in a piece of text. Only a host and a port are ever taken from it.

/// The most addresses that are taken from one value.
const MOST_PER_VALUE: usize = 16;
/// Below this, `name:number` is likelier an image tag or a weight.
const LEAST_BARE_PORT: u16 = 20;

const DATABASE_SCHEMES: [(&str, u16); 7] = [
    ("mysql", 3306),
    ("mariadb", 3306),
    ("postgres", 5432),
    ("postgresql", 5432),
    ("mongodb", 27017),
    ("sqlserver", 1433),
    ("oracle", 1521),
];
const OTHER_SCHEMES: [(&str, u16); 6] =
    [("http", 80), ("https", 443), ("ws", 80), ("wss", 443), ("redis", 6379), ("amqp", 5672)];
/// Their authority is a bucket, a path or a name in some registry.
const HOSTLESS_SCHEMES: [&str; 11] =
    ["s3", "s3a", "gs", "file", "unix", "classpath", "lb", "xds", "vault", "sqlite", "mongodb+srv"];

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Address {
    /// In lower case.
    pub host: String,
    pub port: Option<u16>,
    /// The port that its scheme stands for.
    pub usual_port: Option<u16>,
    /// Whether its scheme is a database's.
    pub is_database: bool,
}

impl Address {
    /// `host` or `host:port`, and nothing else.
    pub fn bare(text: &str) -> Option<Self> {
        let (host, port) = match text.split_once(':') {
            Some((host, port)) => (host, Some(port.parse().ok().filter(|port| *port >= LEAST_BARE_PORT)?)),
            None => (text, None),
        };
        let is_label = |label: &str| {
            (1..=63).contains(&label.len()) && label.bytes().all(|it| it.is_ascii_alphanumeric() || b"-_".contains(&it))
        };
        let is_name = host.len() <= 253 && host.trim_end_matches('.').split('.').all(is_label);
        let is_host = is_ip(host) || (is_name && host.contains(|c: char| c.is_ascii_alphabetic()));
        let host = host.to_ascii_lowercase();
        is_host.then_some(Self { host, port, usual_port: None, is_database: false })
    }

    pub fn dialled_port(&self) -> Option<u16> {
        self.port.or(self.usual_port)
    }
}

impl std::fmt::Display for Address {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        match self.dialled_port() {
            Some(port) => write!(f, "{} port {port}", self.host),
            None => f.write_str(&self.host),
        }
    }
}

pub fn is_ip(host: &str) -> bool {
    host.parse::<std::net::Ipv4Addr>().is_ok()
}

/// The addresses in one setting: URLs, or else a list of `host:port`. With `names_a_host`, a port is not needed.
pub fn in_value(value: &str, names_a_host: bool) -> Vec<Address> {
    if value.contains("://") {
        return value.lines().flat_map(in_urls).take(MOST_PER_VALUE).collect();
    }
    // Go's MySQL driver: `user:password@tcp(host:port)/name`.
    if let Some((_, rest)) = value.rsplit_once("@tcp(") {
        let address = rest.split_once(')').and_then(|(address, _)| Address::bare(address));
        return Vec::from_iter(address.map(|it| Address { is_database: true, usual_port: Some(3306), ..it }));
    }
    if value.contains('@') {
        return Vec::new();
    }
    let parts = value.split([',', ';', ' ']).filter(|part| !part.is_empty()).take(MOST_PER_VALUE);
    let addresses = parts.filter_map(|part| {
        let (authority, path) = part.split_once('/').unwrap_or((part, ""));
        Address::bare(authority).filter(|it| it.port.is_some() || (names_a_host && path.is_empty()))
    });
    addresses.collect()
}

/// The hosts of the URLs in one line.
pub fn in_urls(line: &str) -> Vec<Address> {
    let pieces: Vec<&str> = line.splitn(MOST_PER_VALUE + 1, "://").collect();
    pieces.windows(2).flat_map(|pair| url(pair[0], pair[1])).take(MOST_PER_VALUE).collect()
}

fn url(before: &str, after: &str) -> Vec<Address> {
    let is_in_scheme = |c: char| c.is_ascii_alphanumeric() || "+:".contains(c);
    let scheme = before.rsplit(|c| !is_in_scheme(c)).next().unwrap_or_default().to_ascii_lowercase();
    if HOSTLESS_SCHEMES.iter().any(|it| scheme.rsplit(':').next() == Some(it)) {
        return Vec::new();
    }
    // gRPC's `dns:///host:port` has an empty authority.
    let after = if scheme == "dns" { after.trim_start_matches('/') } else { after };
    let end = after.find(|c: char| c.is_whitespace() || "/?#;\"'<>".contains(c)).unwrap_or(after.len());
    // A password may hold any of those characters, and then what looks like the host is a part of it.
    if after[end..].contains('@') {
        return Vec::new();
    }
    let port_in = |known: &[(&str, u16)]| {
        scheme.split([':', '+']).find_map(|word| known.iter().find(|(name, _)| *name == word).map(|(_, port)| *port))
    };
    let database = port_in(&DATABASE_SCHEMES);
    let (usual_port, is_database) =
        (database.or(port_in(&OTHER_SCHEMES)), database.is_some() || scheme.contains("jdbc"));
    let hosts = after[..end].rsplit('@').next().unwrap_or_default().split(',');
    // What follows the last comma may be the next URL's scheme.
    let count = hosts.clone().count();
    let hosts = hosts.take(if end == after.len() && count > 1 && is_scheme(after) { count - 1 } else { count });
    hosts.filter_map(Address::bare).map(|it| Address { usual_port, is_database, ..it }).collect()
}

fn is_scheme(list: &str) -> bool {
    let last = list.rsplit(',').next().unwrap_or_default();
    DATABASE_SCHEMES.iter().chain(&OTHER_SCHEMES).any(|(name, _)| *name == last) || ["tcp", "nats"].contains(&last)
}

/// Whether one name is the other with something added in one place, or with at most two characters changed.
pub fn nearly(a: &str, b: &str) -> bool {
    let (short, long, prefix, shared) = overlap(a, b);
    shared >= 4 && (long - shared <= 2 || (shared == short && (prefix == short || long - short <= 3)))
}

/// The one of `names` that `name` comes nearest to, if it is near any. The first wins a tie.
pub fn nearest<'a>(name: &str, names: impl Iterator<Item = &'a str>) -> Option<&'a str> {
    names.filter(|other| nearly(name, other)).min_by_key(|other| {
        let (_, long, _, shared) = overlap(name, other);
        long - shared
    })
}

/// The two lengths, the length of the common start, and that of the common start and end together.
fn overlap(a: &str, b: &str) -> (usize, usize, usize, usize) {
    // `_` for `-` is a slip however often it is made.
    let is_same = |(a, b): &(u8, u8)| a == b || (b"-_".contains(a) && b"-_".contains(b));
    let (short, long) = (a.len().min(b.len()), a.len().max(b.len()));
    let prefix = a.bytes().zip(b.bytes()).take_while(is_same).count();
    let suffix = a.bytes().rev().zip(b.bytes().rev()).take_while(is_same).count();
    (short, long, prefix, (prefix + suffix).min(short))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn read(value: &str) -> Vec<String> {
        in_value(value, false).iter().map(ToString::to_string).collect()
    }

    #[test]
    fn the_usual_forms_give_their_hosts_and_ports() {
        for (value, expected) in [
            ("cart:7070", &["cart port 7070"][..]),
            ("a:9092, b.ns:9093", &["a port 9092", "b.ns port 9093"]),
            ("http://Cart/items?x=1", &["cart port 80"]),
            ("http://a:81,http://b:82", &["a port 81", "b port 82"]),
            ("jdbc:mysql://db/orders?useSSL=false", &["db port 3306"]),
            ("jdbc:sqlserver://db:1444;user=a", &["db port 1444"]),
            ("mongodb://u:p@ss@m-0.m,m-1.m:27018/x", &["m-0.m port 27017", "m-1.m port 27018"]),
            ("u:p@tcp(db:3307)/orders", &["db port 3307"]),
            ("dns:///cart:7070", &["cart port 7070"]),
        ] {
            assert_eq!(read(value), expected, "{value}");
        }
    }

    #[test]
    fn no_part_of_a_password_and_no_other_text_is_taken_for_a_host() {
        for value in [
            "postgres://user:1234/x@db/orders",
            "postgres://user:1234 x@db/orders",
            "jdbc:mysql://db/orders?password=a@secret",
            "user:1234@db",
            "s3://bucket/key",
            "http://${HOST}:80",
            "redis:7",
            "12:30",
            "cart",
            "é://é:é",
        ] {
            assert_eq!(read(value), [""; 0], "{value}");
        }
    }

    #[test]
    fn the_nearest_name_wins_and_a_sibling_is_not_near() {
        assert_eq!(nearest("orders-apii", ["orders", "orders-api"].into_iter()), Some("orders-api"));
        assert_eq!(nearest("my_order_api", ["my-order-api"].into_iter()), Some("my-order-api"));
        assert_eq!(nearest("my-order-api", ["my-user-api", "my-order-other-api"].into_iter()), None);
    }
}
