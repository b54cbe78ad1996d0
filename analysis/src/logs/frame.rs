//! The line of the service's own code that an error names.

use std::sync::LazyLock;

use regex::Regex;
use sentinel_domain::{Name, Redacted, finding::StackFrame, name::MAX_NAME_CHARS};

use crate::pattern;

/// Only the start of a stack trace is read.
const MOST_BYTES: usize = 16_000;

/// A file and a line, before they are known to be worth keeping.
pub type Place<'a> = (&'a str, u32);

/// The innermost frame that is not a library's.
pub fn find(message: &str) -> Option<Place<'_>> {
    static FRAME: LazyLock<Regex> = LazyLock::new(|| {
        pattern(concat!(
            r#"(?-u)(?:\\[nt]|file://|(?:([\w.$]+)[\w$<>]*\())?([\w@+./-]+\.(?:go|rs|py|rb|php|java|kt|scala|cs|exs?|[cm]?[jt]sx?|cc|cpp))"#,
            r#"(?::|:line |(\\?", line ))(\d{1,7})\b"#,
        ))
    });
    static LIBRARY: LazyLock<Regex> = LazyLock::new(|| {
        pattern(concat!(
            r"(?:^|/)(?:node_modules|vendor|site-packages|dist-packages|gems|\.cargo|rustc|pkg/mod|go/src/(?:runtime|net))/",
            r"|^/usr/(?:local/)?(?:lib|go)/|^//[^/]|^(?:java|javax|jdk|sun|kotlin|scala|org\.(?:apache|springframework))\.",
        ))
    });
    let message = &message[..message.floor_char_boundary(MOST_BYTES)];
    let mut innermost = None;
    for found in FRAME.captures_iter(message) {
        let (path, line) = (found.get(2)?.as_str(), found.get(4)?.as_str().parse().ok()?);
        let is_foreign = LIBRARY.is_match(path) || found.get(1).is_some_and(|it| LIBRARY.is_match(it.as_str()));
        if is_foreign || line == 0 || path.len() > MAX_NAME_CHARS {
            continue;
        }
        innermost = Some((path, line));
        // Only Python lists the innermost frame last.
        if found.get(3).is_none() {
            break;
        }
    }
    innermost
}

/// A name is never redacted, so a path that looks like a secret is dropped.
pub fn keep((path, line): Place<'_>) -> Option<StackFrame> {
    (Redacted::new(path).as_str() == path).then(|| StackFrame { path: Name::new(path), line })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_innermost_frame_of_the_services_own_code_is_found() {
        for (message, place) in [
            (
                "panic: nil map\n\t/usr/local/go/src/runtime/map.go:5\n\t/app/cart/add.go:41 +0x1d",
                Some(("/app/cart/add.go", 41)),
            ),
            (r#"{"msg":"panic","stack":"main.add()\n\tcart/add.go:41"}"#, Some(("cart/add.go", 41))),
            (
                r#"File "/app/a.py", line 3, in f File "/app/b.py", line 9 File "/x/site-packages/c.py", line 1"#,
                Some(("/app/b.py", 9)),
            ),
            ("at java.util.HashMap.get(HashMap.java:5) at com.acme.Cart.add(Cart.java:77)", Some(("Cart.java", 77))),
            (
                "at f (/app/node_modules/x/i.js:1:2) at g (file:///app/src/cart.mjs:12:7)",
                Some(("/app/src/cart.mjs", 12)),
            ),
            ("at Cart.Add() in /src/Cart.cs:line 8", Some(("/src/Cart.cs", 8))),
            ("cannot reach https://docs.rs:443 or db.example.com:5432", None),
        ] {
            assert_eq!(find(message), place, "{message}");
        }
    }
}
