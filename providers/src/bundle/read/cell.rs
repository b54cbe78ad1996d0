//! One named value of a CSV row or a JSON object, and the types that it can be read as.

use std::{borrow::Cow, collections::HashMap, fmt::Display};

use sentinel_domain::{Metric, Name, Time, metric::Meaning, name::MAX_NAME_CHARS};

use crate::{
    bundle::error::{Cause, quote},
    timestamp,
};

/// What databases, data frames and spreadsheets write for a value that they do not have.
const PLACEHOLDERS: &[&str] =
    &["-", "null", "nil", "none", "nan", "nat", "na", "n/a", "<na>", "<nil>", "\\n", "#n/a", "#div/0!", "#num!"];

/// No spelling of a field's name is longer, so a longer label is not searched.
const MAX_LABEL_BYTES: usize = 64;

/// A column of a table, or a key of an object.
#[derive(Debug, Clone, Copy)]
pub struct Field {
    pub name: &'static str,
    aliases: &'static [&'static str],
    /// Whether a table must have the column. Its cells may still be empty.
    pub required: bool,
}

impl Field {
    pub const fn required(name: &'static str) -> Self {
        Self { name, aliases: &[], required: true }
    }

    pub const fn optional(name: &'static str) -> Self {
        Self { name, aliases: &[], required: false }
    }

    /// Other names for the field, which count only where its own is absent.
    pub const fn or(self, aliases: &'static [&'static str]) -> Self {
        Self { aliases, ..self }
    }

    /// Which of `labels` names this field. Case, spaces and punctuation do not count, unless they settle a tie.
    pub fn find<'a>(&self, labels: impl Iterator<Item = &'a str> + Clone) -> Result<Option<usize>, Cause> {
        let exact: fn(&str, &str) -> bool = |label, name| label == name;
        let loose: fn(&str, &str) -> bool =
            |label, name| label.len() <= MAX_LABEL_BYTES && letters(label).eq(letters(name));
        for name in std::iter::once(&self.name).chain(self.aliases) {
            for matches in [exact, loose] {
                let mut found = labels.clone().enumerate().filter(|(_, label)| matches(label, name));
                match (found.next(), found.next()) {
                    (Some((at, _)), None) => return Ok(Some(at)),
                    (Some(_), Some(_)) => return Err(format!("\"{name}\" is given twice; keep one")),
                    (None, _) => {}
                }
            }
        }
        Ok(None)
    }
}

fn letters(label: &str) -> impl Iterator<Item = char> {
    label.chars().filter(|c| c.is_alphanumeric()).map(|c| c.to_ascii_lowercase())
}

#[derive(Debug, Clone)]
pub struct Cell<'a> {
    pub field: &'static str,
    /// `None` for an absent column or key, and for JSON's null.
    pub text: Option<Cow<'a, str>>,
    /// Whether `text` is a JSON object or array.
    pub nested: bool,
}

impl Cell<'_> {
    /// The text without its padding, which is empty for a missing value.
    pub fn trimmed(&self) -> &str {
        self.text.as_deref().unwrap_or_default().trim_matches(|c: char| c.is_whitespace() || c == '\0')
    }

    /// The cell, unless it is empty or stands for a missing value.
    pub fn given(&self) -> Option<&Self> {
        let text = self.trimmed();
        let missing = text.is_empty() || PLACEHOLDERS.iter().any(|word| text.eq_ignore_ascii_case(word));
        (!missing).then_some(self)
    }

    /// `problem` continues a sentence that starts with the field and its value.
    pub fn refuse(&self, problem: impl Display) -> Cause {
        format!("{} {} {problem}", self.field, quote(self.trimmed()))
    }

    /// Text that must be there.
    pub fn words(&self) -> Result<&str, Cause> {
        match self.trimmed() {
            "" => Err(format!("\"{}\" is missing or empty", self.field)),
            _ if self.nested => Err(format!("\"{}\" is a list or an object, not a single value", self.field)),
            text => Ok(text),
        }
    }

    /// Refuses what a name would have to cut or drop, since two names could then become one.
    pub fn name<T: for<'t> From<&'t str>>(&self) -> Result<T, Cause> {
        match self.words()? {
            text if text.chars().nth(MAX_NAME_CHARS).is_some() => {
                Err(self.refuse(format_args!("is longer than the limit of {MAX_NAME_CHARS} characters")))
            }
            text if text.contains(char::is_control) => Err(self.refuse("holds a line break or a control character")),
            text if Name::new(text).is_empty() => Err(format!("\"{}\" holds only invisible characters", self.field)),
            text => Ok(T::from(text)),
        }
    }

    pub fn optional_name<T: for<'t> From<&'t str>>(&self) -> Result<Option<T>, Cause> {
        self.given().map(Cell::name).transpose()
    }

    /// A name with a known meaning keeps it in any letter case.
    pub fn metric(&self) -> Result<Metric, Cause> {
        let metric: Metric = self.name()?;
        let lower = Metric::new(metric.to_ascii_lowercase());
        Ok(if lower.meaning() == Meaning::Unknown { metric } else { lower })
    }

    pub fn time(&self) -> Result<Time, Cause> {
        timestamp::parse(self.words()?).map_err(|problem| self.refuse(problem))
    }

    /// One of a few words, in any letter case.
    pub fn keyword<T: Copy>(&self, choices: &[(&str, T)]) -> Result<T, Cause> {
        let text = self.words()?;
        choices.iter().find(|(word, _)| text.eq_ignore_ascii_case(word)).map(|(_, value)| *value).ok_or_else(|| {
            let words: Vec<_> = choices.iter().map(|(word, _)| *word).collect();
            self.refuse(format_args!("is not one of {}", words.join(", ")))
        })
    }

    /// `None` where it is unknown.
    pub fn flag(&self) -> Result<Option<bool>, Cause> {
        let Some(cell) = self.given() else { return Ok(None) };
        let is_any = |words: [&str; 5]| words.iter().any(|word| cell.trimmed().eq_ignore_ascii_case(word));
        if is_any(["true", "t", "yes", "1", "1.0"]) {
            Ok(Some(true))
        } else if is_any(["false", "f", "no", "0", "0.0"]) {
            Ok(Some(false))
        } else {
            Err(self.refuse("is not true or false"))
        }
    }
}

/// Checks a repeated value once, and lets all its rows share one copy.
pub struct Interner<T>(HashMap<Box<str>, T>);

impl<T> Default for Interner<T> {
    fn default() -> Self {
        Self(HashMap::new())
    }
}

impl<T: Clone> Interner<T> {
    pub fn read<'a>(&mut self, cell: &Cell<'a>, read: fn(&Cell<'a>) -> Result<T, Cause>) -> Result<T, Cause> {
        if let Some(value) = self.0.get(cell.trimmed()) {
            return Ok(value.clone());
        }
        let value = read(cell)?;
        self.0.insert(cell.trimmed().into(), value.clone());
        Ok(value)
    }
}
