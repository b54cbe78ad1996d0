//! What is wrong with a configuration, on which line, and what was probably meant.
//!
//! The library's messages quote values, and any value may be a secret that was put there by mistake. These do not.

use std::fmt::Display;

use sentinel_domain::Redacted;
use toml::{
    Spanned,
    de::{DeTable, DeValue},
};

use super::{keys, secrets};
use crate::spelling::{did_you_mean, nearest};

/// Anything longer in a key's place is more likely a pasted secret than a slip.
const LONGEST_KEY: usize = 32;
const LONGEST_CHOICE: usize = 16;

#[derive(Debug, thiserror::Error)]
#[error("line {line}: {why}")]
pub struct Mistake {
    line: usize,
    why: String,
}

/// A key or a value in the file.
struct Place<'a> {
    /// The keys that lead to it, its own included.
    path: Vec<&'a str>,
    value: &'a DeValue<'a>,
}

impl Mistake {
    /// `path` is like `services.0.name`. Where the file lacks its end, the line is that of what it does have.
    pub fn at(text: &str, path: &str, why: impl Display) -> Self {
        let root = document(text);
        let mut node = root.as_ref();
        for step in path.split('.') {
            let inner =
                |node| step.parse::<usize>().map_or(DeValue::get(node, step), |index| DeValue::get(node, index));
            let Some(inner) = node.and_then(|node| inner(node.get_ref())) else { break };
            node = Some(inner);
        }
        Self { line: line_of(text, node.map_or(0, |node| node.span().start)), why: why.to_string() }
    }

    pub fn explain(text: &str, error: &toml::de::Error) -> Self {
        let (start, message) = (error.span().map_or(0, |span| span.start), error.message());
        let line = line_of(text, start);
        let why = match document(text) {
            Some(root) => find(&root, start, Vec::new())
                .map_or_else(|| "this is not what the file takes here".to_owned(), |place| place.explain(message)),
            None => not_toml(text, line, message),
        };
        Self { line, why }
    }
}

fn document(text: &str) -> Option<Spanned<DeValue<'_>>> {
    DeTable::parse(text).ok().map(|table| Spanned::new(table.span(), DeValue::Table(table.into_inner())))
}

fn line_of(text: &str, offset: usize) -> usize {
    text.bytes().take(offset).filter(|byte| *byte == b'\n').count() + 1
}

/// The innermost key or value that starts there. The parser bounds the depth.
fn find<'a>(node: &'a Spanned<DeValue<'a>>, start: usize, path: Vec<&'a str>) -> Option<Place<'a>> {
    let inner = match node.get_ref() {
        DeValue::Table(table) => table.iter().find_map(|(key, value)| {
            let path = [path.as_slice(), &[key.get_ref()]].concat();
            match key.span().start == start {
                true => Some(Place { path, value: value.get_ref() }),
                false => find(value, start, path),
            }
        }),
        DeValue::Array(items) => items.iter().find_map(|item| find(item, start, path.clone())),
        _ => None,
    };
    inner.or_else(|| (node.span().start == start && !path.is_empty()).then(|| Place { path, value: node.get_ref() }))
}

fn not_toml(text: &str, line: usize, message: &str) -> String {
    let written = text.lines().nth(line - 1).unwrap_or_default();
    let hint = if written.contains(['“', '”', '‘', '’']) {
        "; use straight quotes, not curly ones"
    } else if written.contains('\u{a0}') {
        "; the line holds a no-break space, so type its spaces again"
    } else if message.contains("escape") || message.contains("unicode") {
        "; put a path that has backslashes in single quotes"
    } else if written.contains(':') && !written.contains('=') {
        "; write `key = \"value\"`, not `key: value`"
    } else {
        ""
    };
    format!("this is not TOML: {message}{hint}")
}

impl Place<'_> {
    fn key(&self) -> &str {
        self.path.last().copied().unwrap_or_default()
    }

    fn explain(&self, message: &str) -> String {
        let key = self.key();
        if message.starts_with("unknown field") {
            return self.unknown_key(&keys::expected(message));
        }
        if message.starts_with("unknown variant") {
            return self.unknown_choice(&keys::expected(message));
        }
        if message.starts_with("missing field") {
            return format!("{} needs a {}", header_of(key), message.trim_start_matches("missing field "));
        }
        if let Some((_, wanted)) = message.rsplit_once(", expected ").filter(|_| message.starts_with("invalid ")) {
            return self.wrong_kind(wanted, message.starts_with("invalid type"));
        }
        let written = self.value.as_str().unwrap_or_default();
        let has_password = reqwest::Url::parse(written).is_ok_and(|url| url.password().is_some());
        let table = self.path.first().copied().unwrap_or_default();
        let hint = secrets::variable_for(&[table, "password"]).filter(|_| has_password && table != "network");
        let hint = hint.map(|variable| format!("; for the password, set {variable}")).unwrap_or_default();
        let quoted = [format!("{written:?}"), format!("`{written}`")];
        let message = quoted.iter().fold(message.to_owned(), |message, value| message.replace(value, "the value"));
        format!("{} (see `{key}`){hint}", Redacted::new(message))
    }

    fn unknown_key(&self, known: &[&str]) -> String {
        let (key, tables) = (self.key(), keys::tables());
        let name = if key.len() > LONGEST_KEY {
            "of that name".to_owned()
        } else {
            format!("`{}`", Redacted::new(key.escape_debug().to_string()))
        };
        let is_table = self.value.is_table() || self.value.get(0).is_some_and(|item| item.get_ref().is_table());
        let unknown = match self.path.as_slice() {
            [table, _] => format!("unknown field {name} in {}", header_of(table)),
            [_] if is_table => format!("unknown table {name}"),
            _ => format!("unknown field {name}"),
        };
        // `pat` is a slip for `path` before it is a token.
        let is_slip = known.iter().any(|it| strsim::damerau_levenshtein(it, &key.to_lowercase()) <= 1);
        if let Some(variable) = secrets::variable_for(&self.path).filter(|_| !is_slip) {
            return format!("{unknown}; credentials never go in this file, so remove it and set {variable}");
        }
        let homes = |key: &str| {
            let homes = tables.iter().filter(|(_, keys)| keys.iter().any(|it| it == key));
            let place = |header: &String| match (header.as_str(), header_of(key)) {
                ("", own) if tables.iter().any(|(header, _)| *header == own) => format!("in a table of its own, {own}"),
                ("", _) => "at the top of the file, before any table".to_owned(),
                _ => format!("in {header}"),
            };
            homes.map(|(header, _)| place(header)).collect::<Vec<_>>().join(" or ")
        };
        if !is_slip && !homes(key).is_empty() {
            return format!("{unknown}; it belongs {}", homes(key));
        }
        let anywhere = tables.iter().flat_map(|(_, keys)| keys).map(String::as_str);
        match (nearest(key, known.iter().copied()), nearest(key, anywhere).filter(|_| !is_table)) {
            (Some(meant), _) if is_table && self.path.len() == 1 => {
                format!("{unknown}; did you mean {}?", header_of(meant))
            }
            (Some(meant), _) => format!("{unknown}; did you mean `{meant}`?"),
            (None, Some(meant)) => format!("{unknown}; did you mean `{meant}`, which belongs {}?", homes(meant)),
            (None, None) => format!("{unknown}; the keys here are {}", known.join(", ")),
        }
    }

    fn unknown_choice(&self, choices: &[&str]) -> String {
        let written = self.value.as_str().unwrap_or_default();
        let is_word = written.len() <= LONGEST_CHOICE && written.chars().all(|c| c.is_ascii_alphabetic());
        let shown = if is_word { format!(" `{written}`") } else { String::new() };
        let hint = did_you_mean(written, choices.iter().copied()).unwrap_or_default();
        format!("unknown variant{shown} for `{}`, expected one of `{}`{hint}", self.key(), choices.join("`, `"))
    }

    fn wrong_kind(&self, wanted: &str, is_type: bool) -> String {
        let (key, header) = (self.key(), header_of(self.key()));
        if self.path.len() == 1 && keys::tables().iter().any(|(known, _)| *known == header) {
            return format!("write `{key}` as {header}, with its keys on the lines below");
        }
        let least = u8::from(wanted.contains("nonzero"));
        let wanted = match wanted.trim_start_matches("a nonzero ") {
            "u8" => format!("a whole number from {least} to {}", u8::MAX),
            "u16" => format!("a whole number from {least} to {}", u16::MAX),
            "u32" => format!("a whole number from {least} to {}", u32::MAX),
            "u64" | "usize" => format!("a whole number, {least} or more"),
            "a string" | "path string" => "text in quotes".to_owned(),
            "a sequence" => "a list in square brackets".to_owned(),
            "a boolean" => "true or false".to_owned(),
            other if other == "a map" || other.starts_with("struct ") => "a table".to_owned(),
            other => other.to_owned(),
        };
        let found = match self.value {
            _ if !is_type => "",
            DeValue::String(_) => ", not text in quotes",
            DeValue::Integer(_) => ", not a number",
            DeValue::Float(_) => ", not a number with a point",
            DeValue::Boolean(_) => ", not true or false",
            DeValue::Datetime(_) => ", not a date",
            DeValue::Array(_) => ", not a list",
            DeValue::Table(_) => ", not a table",
        };
        format!("`{key}` takes {wanted}{found}")
    }
}

/// `[rollback]`, or `[[services]]`.
fn header_of(table: &str) -> String {
    let many = format!("[[{table}]]");
    if keys::tables().iter().any(|(header, _)| *header == many) { many } else { format!("[{table}]") }
}

#[cfg(test)]
mod tests {
    use crate::config::Config;

    #[track_caller]
    fn assert_says(cases: &[(&str, &str)]) {
        let said = |text| Config::parse(text, None).unwrap_err().to_string();
        let is_right = |text, words| said(text).contains(words) && !said(text).contains("hunter2");
        let wrong: Vec<_> =
            cases.iter().filter(|(text, words)| !is_right(text, words)).map(|it| (it, said(it.0))).collect();
        assert!(wrong.is_empty(), "{wrong:#?}");
    }

    #[test]
    fn a_misspelt_key_table_or_choice_gets_its_line_and_the_nearest_right_one() {
        assert_says(&[
            ("\nlisen = 'a'", "line 2: unknown field `lisen`; did you mean `listen`?"),
            (
                "[rollback]\n\nwatch_for = 1",
                "line 3: unknown field `watch_for` in [rollback]; did you mean `watch_for_seconds`?",
            ),
            ("[rollback]\nwatchForSeconds = 1", "did you mean `watch_for_seconds`?"),
            (
                "[[clusters]]\nname = 'a'\nnamespace = ['b']",
                "line 3: unknown field `namespace` in [[clusters]]; did you mean `namespaces`?",
            ),
            ("[[services]]\nname = 'a'\npat = 'b'", "did you mean `path`?"),
            ("\n[rolback]", "line 2: unknown table `rolback`; did you mean [rollback]?"),
            ("[[service]]\nname = 'a'", "line 1: unknown table `service`; did you mean [[services]]?"),
            ("[Slack]", "did you mean [slack]?"),
            ("network.prxy = 'a'", "line 1: unknown field `prxy` in [network]; did you mean `proxy`?"),
            ("[network]\nzzz = 1", "line 2: unknown field `zzz` in [network]; the keys here are proxy, ca_file"),
            (
                "[incidents]\nurgencies = [\n'low',\n'hihg']",
                "line 4: unknown variant `hihg` for `urgencies`, expected one of `high`, `low`; did you mean `high`?",
            ),
        ]);
    }

    #[test]
    fn a_key_in_the_wrong_table_is_told_where_it_belongs() {
        assert_says(&[
            (
                "[rollback]\nrunning_at_once = 1",
                "line 2: unknown field `running_at_once` in [rollback]; it belongs in [investigations]",
            ),
            ("[rollback]\nlisten = 'a'", "it belongs at the top of the file, before any table"),
            ("kubeconfig = 'a'", "it belongs in [[clusters]]"),
            ("[rollback.slack]", "it belongs in a table of its own, [slack]"),
            ("[rollback]\nca_fiel = 'a'", "did you mean `ca_file`, which belongs in [network]?"),
        ]);
    }

    #[test]
    fn a_value_of_the_wrong_kind_is_described_and_never_quoted() {
        assert_says(&[
            (
                "[investigations]\nrunning_at_once = 'hunter2'",
                "line 2: `running_at_once` takes a whole number from 1 to 65535, not text",
            ),
            (
                "[investigations]\ninvestigators_at_once = 0",
                "line 2: `investigators_at_once` takes a whole number from 1",
            ),
            ("listen = 8080", "line 1: `listen` takes text in quotes, not a number"),
            ("[incidents]\nservices = 'hunter2'", "line 2: `services` takes a list in square brackets"),
            ("[incidents]\nurgencies = ['hunter2']", "line 2: unknown variant for `urgencies`"),
            ("\n[services]\nname = 'a'", "line 2: write `services` as [[services]]"),
            ("slack = 'hunter2'", "line 1: write `slack` as [slack]"),
            ("\n[[services]]\npath = 'a'", "line 2: [[services]] needs a `name`"),
            ("[datadog]\nsite = 'hunter2'", "line 2: a Datadog site is one of"),
            ("\nlisten = hunter2", "line 2: this is not TOML"),
            ("listen = “a”", "use straight quotes"),
            ("listen: 'a'", "not `key: value`"),
            ("[network]\nca_file = \"C:\\Users\\me\"", "in single quotes"),
        ]);
    }

    #[test]
    fn a_secret_is_sent_to_its_variable() {
        assert_says(&[
            (
                "[datadog]\napi_key = 'hunter2'",
                "line 2: unknown field `api_key` in [datadog]; credentials never go in this file, so remove it and set DD_API_KEY",
            ),
            ("[datadog]\nappKey = 'hunter2'", "set DD_APP_KEY"),
            ("[slack]\ntoken = 'hunter2'", "set SLACK_BOT_TOKEN"),
            ("[slack]\nsigning_secret = 'hunter2'", "set SLACK_SIGNING_SECRET"),
            ("[github]\nprivate_key = 'hunter2'", "set GITHUB_APP_PRIVATE_KEY"),
            ("PAGERDUTY_WEBHOOK_SECRET = 'hunter2'", "set PAGERDUTY_WEBHOOK_SECRET"),
            ("loki_password = 'hunter2'", "set LOKI_USERNAME and LOKI_PASSWORD"),
            ("database_url = 'postgres://a:hunter2@b'", "set DATABASE_URL"),
            ("[github]\nurl = 'https://a:hunter2@b'", "for the password, set GITHUB_TOKEN"),
            ("[rollback]\n\napi_key = 'hunter2'", "line 3: unknown field `api_key`"),
        ]);
    }

    #[test]
    fn a_check_across_entries_names_the_line_of_the_one_at_fault() {
        assert_says(&[
            ("\nenvironment = ' '", "line 2: `environment` is empty"),
            (
                "[[services]]\nname = 'a'\n[[services]]\nname = 'a'\n[[services]]\nname = 'a'",
                "line 4: two services are named a",
            ),
            ("[[services]]\nname = 'a'\n[[services]]\nname = 'b'\ndatadog = 'a'", "line 5: a and b both claim"),
            ("[[services]]\nname = 'a'\nrepository = 'b'", "line 3: the `repository` of a"),
            ("[[clusters]]\nname = 'a'\n[[clusters]]\nname = 'a'", "line 4: two clusters"),
            ("[[clusters]]\nname = 'a'\nnamespaces = ['*']", "line 3: cluster a lists"),
            (
                "[[clusters]]\nname = 'prod'\n[[services]]\nname = 'a'\ncluster = 'prdo'",
                "line 5: service a names the unknown cluster \"prdo\" (known: prod); did you mean `prod`?",
            ),
        ]);
    }
}
