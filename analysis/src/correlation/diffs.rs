//! Whether what a release added is what the service now shows. Each test gives what the diff does, in words.

use sentinel_domain::{
    Name,
    finding::{ChangeMade, DiffSummary, LogPattern, SlowOperation, SlowStatement, Statement},
};

use crate::facts::Profile;

pub fn adds_statement(diff: &DiffSummary, slow: &Statement) -> Option<String> {
    let mut added = diff.added_statements.iter();
    added.any(|it| it.0.eq_ignore_ascii_case(&slow.0)).then(|| "adds the slow statement".to_owned())
}

pub fn adds_message(diff: &DiffSummary, error: &LogPattern) -> Option<String> {
    let (logged, mut added) = (words(&error.template), diff.added_messages.iter());
    added.any(|it| is_within(&words(it), &logged)).then(|| "adds the new error's message".to_owned())
}

pub fn changes_frame(diff: &DiffSummary, error: &LogPattern) -> Option<String> {
    let texts = error.frame.iter().map(|it| it.path.as_str()).chain([error.template.as_str()]);
    let named: Vec<&str> =
        texts.flat_map(|it| it.split(|c: char| !c.is_alphanumeric() && !"._-".contains(c))).collect();
    let is_named = |path: &&Name| path.rsplit('/').next().is_some_and(|it| it.contains('.') && named.contains(&it));
    diff.files.iter().find(is_named).map(|path| format!("changes {path}, which the new error names"))
}

/// Whether any of the tests above holds for any of the deploy's diffs.
pub fn hold_symptom(profile: &Profile<'_>, deploy: &ChangeMade) -> bool {
    profile.all::<DiffSummary>().filter(|it| Some(&it.version) == deploy.version.as_ref()).any(|diff| {
        let mut errors = profile.new_errors();
        let traced = profile.all::<SlowOperation>().filter_map(|it| it.finding.statement.as_ref());
        let mut slow = profile.all::<SlowStatement>().map(|it| &it.finding.statement).chain(traced);
        errors.any(|error| adds_message(&diff, &error).or_else(|| changes_frame(&diff, &error)).is_some())
            || slow.any(|statement| adds_statement(&diff, statement).is_some())
    })
}

/// The fixed words of a message or a format string.
fn words(text: &str) -> Vec<String> {
    let is_fixed = |word: &&str| !word.contains(['%', '{', '<']) && !word.contains(|c: char| c.is_ascii_digit());
    let fixed = text.split(|c: char| c.is_whitespace() || "=:\"".contains(c)).filter(is_fixed);
    let bare = fixed.map(|word| word.trim_matches(|c: char| !c.is_alphabetic()).to_lowercase());
    bare.filter(|word| !word.is_empty()).collect()
}

/// Whether a message's words are all logged, in order. Fewer than three could match by chance.
fn is_within(message: &[String], logged: &[String]) -> bool {
    let mut logged = logged.iter();
    message.len() >= 3 && message.iter().all(|word| logged.any(|it| it == word))
}
