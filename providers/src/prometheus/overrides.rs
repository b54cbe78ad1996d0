//! A team's own query for a metric.

use serde::Deserialize;

use crate::labels::any_of;

const SERVICE: &str = "$service";
const RANGE: &str = "$range";
const MOST_BYTES: usize = 16 << 10;

/// PromQL whose result has a `service` label. An empty one turns its metric off.
#[derive(Debug, Clone, Deserialize)]
#[serde(try_from = "String")]
pub struct Override(Vec<Piece>);

#[derive(Debug, Clone, PartialEq, Eq)]
enum Piece {
    Text(String),
    /// A whole string literal, and so never inside another or in a comment, where a name could end them.
    Service,
    Range,
}

impl TryFrom<String> for Override {
    type Error = String;

    fn try_from(query: String) -> Result<Self, String> {
        if query.len() > MOST_BYTES {
            return Err(format!("a query has at most {MOST_BYTES} bytes"));
        }
        let (mut pieces, mut rest) = (Vec::new(), query.trim());
        while !rest.is_empty() {
            let (token, after) = rest.split_at(token_length(rest)?);
            rest = after;
            let bare = token.trim_matches(['"', '\'', '`']);
            if token.starts_with('#') {
                continue;
            } else if bare == SERVICE {
                let is_pattern =
                    matches!(pieces.last(), Some(Piece::Text(before)) if before.trim_end().ends_with("=~"));
                pieces.push(is_pattern.then_some(Piece::Service).ok_or("write `LABEL=~$service`")?);
            } else if token == RANGE {
                pieces.push(Piece::Range);
            } else if token.contains(SERVICE) {
                return Err("`$service` must be a matcher's whole value, as in `job=~$service`".to_owned());
            } else if token.starts_with('$') {
                return Err("a query's only variables are `$service` and `$range`".to_owned());
            } else if let Some(Piece::Text(text)) = pieces.last_mut() {
                text.push_str(token);
            } else {
                pieces.push(Piece::Text(token.to_owned()));
            }
        }
        Ok(Self(pieces))
    }
}

/// That of the string, comment, variable or single character that `text` starts with.
fn token_length(text: &str) -> Result<usize, String> {
    let mut characters = text.char_indices();
    let Some((_, first)) = characters.next() else { return Ok(0) };
    let mut until = |ends: fn(char) -> bool| characters.find(|(_, c)| ends(*c)).map_or(text.len(), |(at, _)| at);
    match first {
        '#' => Ok(until(|c| c == '\n')),
        '$' => Ok(until(|c| !c.is_alphanumeric() && c != '_')),
        '"' | '\'' | '`' => {
            while let Some((at, c)) = characters.next() {
                if c == first {
                    return Ok(at + 1);
                } else if c == '\\' && first != '`' {
                    characters.next();
                }
            }
            Err("the query has a string that is not closed".to_owned())
        }
        _ => Ok(first.len_utf8()),
    }
}

impl Override {
    /// For one service, by what its series call it, or for all. `None` if the metric is turned off.
    pub(super) fn text(&self, service: Option<&str>, range: i64) -> Option<String> {
        let text = self.0.iter().map(|piece| match piece {
            Piece::Text(text) => text.clone(),
            Piece::Service => service.map_or_else(|| r#"".+""#.to_owned(), |name| any_of([name])),
            Piece::Range => format!("{range}s"),
        });
        Some(text.collect::<String>()).filter(|text| !text.trim().is_empty())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn text(query: &str, service: Option<&str>) -> Result<Option<String>, String> {
        Override::try_from(query.to_owned()).map(|it| it.text(service, 45))
    }

    #[test]
    fn a_service_goes_in_as_one_literal_however_the_variable_is_quoted() {
        for variable in ["$service", "\"$service\"", "'$service'", "`$service`"] {
            let query = format!("rate(a{{b=~ {variable},c=\"$1\\\"#\"}}[$range]) # $service's\n");
            assert_eq!(text(&query, Some("x\"}.")).unwrap().unwrap(), r##"rate(a{b=~ "x\"\\}\\.",c="$1\"#"}[45s]) "##);
            assert!(text(&query, None).unwrap().unwrap().contains(r#"b=~ ".+""#));
        }
        assert_eq!(text(" ", None), Ok(None));
    }

    #[test]
    fn a_query_in_which_a_name_could_become_code_is_refused() {
        for (query, words) in [
            (r#"a{b=~"prod/$service"}"#, "whole value"),
            ("a{b=$service}", "LABEL=~$service"),
            ("$service", "LABEL=~$service"),
            ("rate(a[$__rate_interval])", "only variables"),
            (r#"a{b="c\"}"#, "not closed"),
        ] {
            assert!(text(query, None).unwrap_err().contains(words), "{query}");
        }
    }
}
