//! Commands that a person will paste into a shell.

use std::borrow::Cow;

/// One shell word, whatever it holds.
pub fn quoted(word: &str) -> Cow<'_, str> {
    if !word.is_empty() && word.chars().all(|c| c.is_ascii_alphanumeric() || "-._/=:".contains(c)) {
        return word.into();
    }
    format!("'{}'", word.replace('\'', r"'\''")).into()
}

#[cfg(test)]
mod tests {
    use super::quoted;

    #[test]
    fn a_name_in_a_command_stays_one_word() {
        assert_eq!(quoted("deployment/web-2.a"), "deployment/web-2.a");
        assert_eq!(quoted("a'; rm x $(y)"), r"'a'\''; rm x $(y)'");
    }
}
