//! Which name a person probably meant.

/// Below this, two names share too little for one to be a slip of the other.
const LEAST_LIKENESS: f64 = 0.6;
/// A part this short is found in too many names.
const SHORTEST_PART: usize = 3;

/// The closest by a slip of the fingers, or else one that holds what was typed or is held by it.
pub fn nearest<'a>(typed: &str, names: impl IntoIterator<Item = &'a str>) -> Option<&'a str> {
    let plain = |name: &str| -> String {
        name.chars().filter(|c| c.is_alphanumeric()).flat_map(char::to_lowercase).take(255).collect()
    };
    let typed = plain(typed);
    let likeness = |name: &'a str| {
        let other = plain(name);
        let likeness = strsim::normalized_damerau_levenshtein(&typed, &other);
        let is_part =
            typed.len().min(other.len()) >= SHORTEST_PART && (other.contains(&typed) || typed.contains(&other));
        (is_part || likeness >= LEAST_LIKENESS).then_some((likeness, name))
    };
    names.into_iter().filter_map(likeness).min_by(|one, other| other.0.total_cmp(&one.0)).map(|(_, name)| name)
}

/// The end of a sentence that says that `typed` is unknown.
pub fn did_you_mean<'a>(typed: &str, names: impl IntoIterator<Item = &'a str>) -> Option<String> {
    nearest(typed, names).map(|name| format!("; did you mean `{name}`?"))
}
