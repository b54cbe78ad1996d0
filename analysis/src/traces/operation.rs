//! The names of operations, without their data.

use sentinel_domain::{Redacted, finding::Statement};

use crate::sql;

const MOST_OPERATION_CHARS: usize = 200;

#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord)]
pub enum Operation {
    Statement(Statement),
    Other(String),
}

pub fn operation_text(name: &str) -> Redacted {
    Operation::of(name).text()
}

impl Operation {
    pub fn of(name: &str) -> Self {
        if sql::is_statement(name) {
            return Self::Statement(sql::statement(name));
        }
        let name = name.split('?').next().unwrap_or_default();
        let is_id = |part: &str| {
            let digits = part.bytes().filter(u8::is_ascii_digit).count();
            digits > 2 || (digits > 0 && digits == part.len())
        };
        let mut route = String::new();
        for part in name[..name.floor_char_boundary(MOST_OPERATION_CHARS)].split_inclusive(['/', ' ']) {
            let word = part.trim_end_matches(['/', ' ']);
            route.extend(if is_id(word) { ["{id}", &part[word.len()..]] } else { [part, ""] });
        }
        Self::Other(route)
    }

    pub fn text(&self) -> Redacted {
        match self {
            Self::Statement(statement) => statement.0.clone(),
            Self::Other(name) => Redacted::new(name),
        }
    }

    pub fn statement(&self) -> Option<Statement> {
        match self {
            Self::Statement(statement) => Some(statement.clone()),
            Self::Other(_) => None,
        }
    }
}
