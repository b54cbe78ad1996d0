//! The lines of a patch that run when a migration is applied, as opposed to undone.

use std::sync::LazyLock;

use regex::Regex;

use crate::{diff::is_header, pattern};

pub struct Forward {
    pub added: String,
    /// Each hunk's added and unchanged lines.
    pub with_context: Vec<String>,
}

#[derive(Clone, Copy)]
enum Place {
    Forward,
    /// Lasts until a marker says otherwise.
    DownSection,
    /// Lasts while lines are indented further than this.
    DownBlock(usize),
}

impl Forward {
    /// A hunk is taken to start in the forward direction, since what lies before it cannot be seen.
    pub fn of(patch: &str) -> Self {
        let (mut added, mut with_context, mut place) = (String::new(), vec![String::new()], Place::Forward);
        for line in patch.lines().filter(|line| !is_header(line)) {
            if line.starts_with("@@") {
                with_context.push(String::new());
                place = Place::Forward;
            }
            let Some(code) = line.strip_prefix(['+', ' ']) else { continue };
            let code = code.trim_start_matches('\u{feff}');
            place = place.at(code);
            if let (Place::Forward, Some(hunk)) = (place, with_context.last_mut()) {
                hunk.extend([code, "\n"]);
                if line.starts_with('+') {
                    added.extend([code, "\n"]);
                }
            }
        }
        Self { added, with_context }
    }
}

impl Place {
    fn at(self, line: &str) -> Self {
        static SECTION: LazyLock<Regex> = LazyLock::new(|| {
            pattern(concat!(
                r"(?i)^(?:--|# ---)\s*(?:(?:\+goose\s+|\+migrate\s+|migrate:|!)(?:(up)|down)s?\b",
                r"|//\s*@undo|-- create above / drop below)",
            ))
        });
        static DOWN_BLOCK: LazyLock<Regex> = LazyLock::new(|| {
            pattern(concat!(
                r"^(?:(?:export|public|protected|override|async|pub|const|def|fn|func|function|void)\s+)*",
                r"(?:self\.|dir\.|direction\.|(?:module\.)?exports\.)?(?:[dD]own(?:grade|[A-Z\d_]\w*)?)\s*(?:[(=:{]|do\b|$)",
                r"|^<rollback\b|^(?:- )?rollback:",
            ))
        });
        static UP: LazyLock<Regex> = LazyLock::new(|| pattern(r"\bup\s*[(=:{]"));

        let code = line.trim();
        let indent = line.len() - line.trim_start().len();
        if let Some(marker) = SECTION.captures(code) {
            return if marker.get(1).is_some() { Self::Forward } else { Self::DownSection };
        }
        match self {
            Self::DownSection => self,
            Self::DownBlock(outer) if indent > outer || matches!(code, "" | "{") => self,
            // Alembic's `down_revision` is an assignment, and `down_votes: …` may be a column.
            _ if DOWN_BLOCK.is_match(code) && !code.starts_with("down_") && !UP.is_match(code) => {
                Self::DownBlock(indent)
            }
            _ => Self::Forward,
        }
    }
}
