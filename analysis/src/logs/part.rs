//! The part that a line plays in a stack trace of the JVM, Python, Go, Node, .NET or Ruby.
//!
//! Some sources trim a line, so nothing but [`Part::Indented`] depends on its indent.

use std::sync::LazyLock;

use regex::RegexSet;

/// Only the start of a line says what part it is.
const MOST_BYTES: usize = 400;

/// In the order in which they come in a trace.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Part {
    /// .NET's line of level and category, whose message is on the next.
    Header,
    Traceback,
    /// Its source line follows it, and the exception follows them all.
    PythonFrame,
    Indented,
    Exception,
    Text,
    Cause,
    Frame,
    /// A field of an error object.
    Property,
    /// Python's line between two tracebacks of one error.
    Chain,
}

const PARTS: [(Part, &str); 8] = [
    (Part::Header, r"^(?:trce|dbug|info|warn|fail|crit): \S+\[[0-9]+\]$"),
    (Part::Traceback, r"^Traceback \(most recent call last\):"),
    (Part::PythonFrame, r#"^File "[^"]+", line [0-9]+"#),
    (Part::Chain, r"^(?:During handling of the above exception|The above exception was the direct cause)"),
    (
        Part::Frame,
        concat!(
            r"^(?:at (?:async |new )?[^ (]+(?: \[as [^ \]]+\])? ?\(|at (?:async )?\S+:[0-9]+|\.\.\. [0-9]+ (?:more|common frames|lines)",
            r"|--- End of |goroutine [0-9]+ .*\]:$|\[signal SIG|created by \S+\.\S+|\S+\.(?:go|s):[0-9]+(?: \+0x.*)?$",
            r"|(?:panic|[A-Za-z0-9_./-]+\.[A-Za-z0-9_.*()\[\]-]+)\((?:[0-9a-fx{}?_., ]*)\)$|from \S+:[0-9]+:in |\S+\.rb:[0-9]+:in \S+$|[~^]+$)",
        ),
    ),
    (Part::Cause, r"^(?:Caused by: |Suppressed: |---> |\[cause\]: )"),
    (
        Part::Exception,
        concat!(
            r"^(?:(?:[A-Za-z0-9_$]+(?:\.|::))*[A-Za-z0-9_$]*(?:Exception|Error|Throwable)(?:\$[A-Za-z0-9_$]+)?(?::|$| \(0x| \([0-9]| \[)",
            r"|(?:[a-z_][a-z0-9_]*\.)+(?:[A-Z_][A-Za-z0-9_$]*|gaierror|timeout|error): ",
            r"|Exception in thread |Unhandled [Ee]xception[.:] |panic: |fatal error: )",
        ),
    ),
    (
        Part::Property,
        r"^(?:[a-z][A-Za-z_]*(?: = |: (?:\S+,|'.*',?|-?[0-9]+|true|false|undefined|[\[{])$)|[\]}>],?$|Node\.js v[0-9])",
    ),
];

pub fn of(line: &str) -> Part {
    static SET: LazyLock<RegexSet> =
        LazyLock::new(|| RegexSet::new(PARTS.map(|(_, source)| source)).expect("the parts' patterns are valid"));
    let text = line.trim();
    match SET.matches(&text[..text.floor_char_boundary(MOST_BYTES)]).into_iter().next() {
        Some(index) => PARTS[index].0,
        None if line.starts_with(['\t', ' ']) => Part::Indented,
        None => Part::Text,
    }
}

/// Whether it may be the line that ends a traceback. Python's exceptions can have any name.
pub fn ends_traceback(line: &str) -> bool {
    let name = line.split_once(": ").map_or(line, |(name, _)| name);
    name.starts_with(|c: char| c.is_ascii_uppercase()) && name.chars().all(|c| c.is_ascii_alphanumeric() || c == '_')
}
