//! One proposed issue or comment, together with all that was resolved about it and what became of it.

use chrono::NaiveTime;

use super::{Context, IssueUrl, State, wire};
use crate::{Digest, Name, Redacted, markdown, redaction::export::masked_prose};

const MOST_TITLE_CHARS: usize = 256;
/// GitHub takes 65,536, and markers and cross-links are still to come.
const MOST_BODY_CHARS: usize = 58_000;
/// The heading of what whoever takes an issue up needs to know.
pub const AGENT_BRIEF: &str = "## Agent Brief";
const RELATED: &str = "Filed from the same report:";
pub(super) const PRIVATE_MARK: &str = "## Private Finding";
const PRIVATE_TITLE: &str = "A private finding";
const PRIVATE_NOTICE: &str = "Issue triage made a private finding. Its details are withheld here.";

/// What an entry falls back on.
pub(super) struct Whole<'a> {
    pub category: &'a str,
    pub state: State,
    pub is_private: bool,
    pub context: &'a Context,
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct ProposedIssue {
    pub(super) shown: wire::Issue,
    key: Digest,
    title: String,
    text: String,
    category: Name,
    recommended: State,
    adjusted: State,
    applied: State,
    state_label: Name,
    is_private: bool,
    link: Option<String>,
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct ProposedComment {
    pub(super) shown: wire::Comment,
    key: Digest,
    target: IssueUrl,
    text: String,
    is_private: bool,
    link: Option<String>,
}

impl Whole<'_> {
    /// An entry with a mistake may be left out.
    pub fn issues(&self, written: Vec<wire::Issue>, mistakes: &mut Vec<String>) -> Vec<ProposedIssue> {
        let (mut topics, mut issues) = (Vec::new(), Vec::new());
        for (mut issue, place) in written.into_iter().zip(1..) {
            issue.questionnaire.take_if(|it| it.trim().is_empty());
            let topic = topic_of(&issue.title);
            let namesakes = topics.iter().filter(|it| **it == topic).count();
            let mut mistake = |words: &str| mistakes.push(format!("issue {place} {words}"));
            issues.extend(self.issue(issue, Digest::of(&(&topic, namesakes)), &mut mistake));
            topics.push(topic);
        }
        issues
    }

    fn issue(&self, mut shown: wire::Issue, key: Digest, mistake: &mut dyn FnMut(&str)) -> Option<ProposedIssue> {
        let Context { target, allow_ready, .. } = self.context;
        let recommended = shown.state.unwrap_or(self.state);
        let is_blocked = shown.confirmation_blocked == Some(true);
        let adjusted = if is_blocked { State::ReadyForHuman } else { recommended };
        let questions = shown.questionnaire.as_ref().map(|it| format!("\n\n## Questions\n\n{}", it.trim()));
        let whole_text = format!("{}{}", shown.body.trim_end(), questions.unwrap_or_default());
        let is_private = self.is_private || is_marked(&shown.title) || is_marked(&whole_text);
        let applied = match (adjusted, target) {
            (State::ReadyForAgent, None) if !allow_ready => State::NeedsTriage,
            (State::ReadyForAgent, Some(_)) if !allow_ready => State::ReadyForHuman,
            // Its brief and its questions are withheld, so nobody could act on them.
            (State::ReadyForAgent | State::NeedsInfo, _) if is_private => State::ReadyForHuman,
            _ => adjusted,
        };

        let text = for_github(&whole_text);
        let is_own_url = |url: &String| target.is_some() && IssueUrl::parse(url) == *target;
        let has_brief = shown.body.lines().any(|line| line.trim() == AGENT_BRIEF);
        let because = if is_blocked { ", since its confirmation is blocked" } else { "" };
        let rules = [
            (Redacted::new(&shown.title).is_empty(), "has a blank title".to_owned()),
            (shown.title.chars().count() > MOST_TITLE_CHARS, format!("has a title over {MOST_TITLE_CHARS} characters")),
            (shown.body.trim().is_empty(), "has a blank body".to_owned()),
            (text.chars().count() > MOST_BODY_CHARS, format!("is over {MOST_BODY_CHARS} characters")),
            (shown.url.as_ref().is_some_and(|url| !is_own_url(url)), "has the unknown field `url`".to_owned()),
            (
                adjusted == State::NeedsInfo && shown.questionnaire.is_none(),
                "is needs-info, and so needs a questionnaire".to_owned(),
            ),
            (
                adjusted != State::NeedsInfo && shown.questionnaire.is_some(),
                format!("has a questionnaire, which is only for needs-info, but it is {adjusted}{because}"),
            ),
            (
                target.is_some() && adjusted == State::NeedsTriage,
                "is an existing issue, which cannot stay needs-triage".to_owned(),
            ),
            (
                target.is_some() && adjusted == State::ReadyForAgent && !has_brief,
                format!("is ready-for-agent, and so needs the line `{AGENT_BRIEF}` in its body"),
            ),
        ];
        rules.iter().filter(|(is_broken, _)| *is_broken).for_each(|(_, words)| mistake(words));

        shown.url = target.as_ref().map(ToString::to_string);
        let text = if is_private { PRIVATE_NOTICE.to_owned() } else { text };
        let title = markdown::without_mentions(&Redacted::at_most(MOST_TITLE_CHARS, &shown.title));
        Some(ProposedIssue {
            // An existing issue gets a comment, and another text is another comment.
            key: if target.is_some() { Digest::of(&(&text, adjusted)) } else { key },
            title: if is_private { PRIVATE_TITLE.to_owned() } else { title.chars().take(MOST_TITLE_CHARS).collect() },
            category: self.context.category(shown.category.as_deref().unwrap_or(self.category))?.clone(),
            state_label: self.context.label_of(applied),
            link: None,
            recommended,
            adjusted,
            applied,
            is_private,
            text,
            shown,
        })
    }

    /// An entry with a mistake may be left out.
    pub fn comments(&self, written: Vec<wire::Comment>, mistakes: &mut Vec<String>) -> Vec<ProposedComment> {
        let resolve = |(shown, place): (wire::Comment, usize)| {
            let (target, text) = (IssueUrl::parse(&shown.url), for_github(&shown.body));
            let rules = [
                (target.is_none(), "has a url that is not https://HOST/OWNER/NAME/issues/NUMBER".to_owned()),
                (shown.body.trim().is_empty(), "has a blank body".to_owned()),
                (text.chars().count() > MOST_BODY_CHARS, format!("is over {MOST_BODY_CHARS} characters")),
                (
                    target.is_some() && target == self.context.target,
                    "is on the existing issue itself, whose entry is its one comment".to_owned(),
                ),
            ];
            mistakes.extend(rules.iter().filter(|it| it.0).map(|(_, words)| format!("comment {place} {words}")));
            let is_private = self.is_private || is_marked(&shown.body);
            let text = if is_private { PRIVATE_NOTICE.to_owned() } else { text };
            Some(ProposedComment { target: target?, link: None, shown, key: Digest::of(&text), text, is_private })
        };
        written.into_iter().zip(1..).filter_map(resolve).collect()
    }
}

fn for_github(text: &str) -> String {
    markdown::defused(masked_prose(text).trim_end())
}

/// Equal for titles that differ only in case, spacing, marks and times of day.
pub fn topic_of(title: &str) -> Digest {
    let title = Redacted::new(title).to_lowercase();
    let is_a_time = |word: &str| ["%H:%M:%S", "%H:%M"].iter().any(|it| NaiveTime::parse_from_str(word, it).is_ok());
    let words = title.split(' ').filter(|word| !is_a_time(word.trim_matches(|c: char| !c.is_alphanumeric())));
    let words = words.flat_map(|word| word.split(|c: char| !c.is_alphanumeric()));
    Digest::of(&words.filter(|word| !word.is_empty()).collect::<Vec<_>>())
}

/// To miss a mark would publish the finding, so any line that starts with its words counts, unless it says "none".
pub(super) fn is_marked(text: &str) -> bool {
    let is_mark = |line: &str| {
        let words = line.split(|c: char| !c.is_alphabetic()).filter(|word| !word.is_empty());
        let words: Vec<_> = words.take(5).map(str::to_lowercase).collect();
        match Vec::from_iter(words.iter().map(String::as_str))[..] {
            [_, _, "none" | "no"] | [_, _, "n", "a"] => false,
            ["private", "finding" | "findings", ..] => true,
            _ => false,
        }
    };
    text.split(['\n', '\r']).any(is_mark)
}

impl ProposedIssue {
    /// Tells it from the other entries, and is the same whenever this recommendation is read.
    pub fn key(&self) -> &Digest {
        &self.key
    }

    /// Fit to publish.
    pub fn title(&self) -> &str {
        &self.title
    }

    /// Its body and questionnaire, fit to publish.
    pub fn text(&self) -> &str {
        &self.text
    }

    /// In the repository's spelling.
    pub fn category(&self) -> &Name {
        &self.category
    }

    pub fn recommended_state(&self) -> State {
        self.recommended
    }

    /// What a blocked confirmation makes of the recommended state.
    pub fn adjusted_state(&self) -> State {
        self.adjusted
    }

    /// What it is filed as, once readiness that is not permitted has been held.
    pub fn applied_state(&self) -> State {
        self.applied
    }

    pub fn is_private(&self) -> bool {
        self.is_private
    }

    /// The new issue, or the comment on the existing one, once it has landed.
    pub fn link(&self) -> Option<&str> {
        self.link.as_deref()
    }

    /// The labels to add to an issue that has these. One that has a category gets no other.
    pub fn labels_to_add(&self, present: &[Name], context: &Context) -> Vec<Name> {
        let category = (!present.iter().any(|it| context.is_category(it))).then_some(&self.category);
        let state = (!present.iter().any(|it| State::of_label(it) == Some(self.applied))).then_some(&self.state_label);
        category.into_iter().chain(state).cloned().collect()
    }

    /// Those of an existing issue's labels that stand for another state.
    pub fn labels_to_remove<'a>(&self, present: &'a [Name]) -> Vec<&'a Name> {
        present.iter().filter(|it| State::of_label(it).is_some_and(|state| state != self.applied)).collect()
    }

    /// `body` with links to the Report's other issues. `None` if it has them, or there are none.
    pub fn cross_linked(body: &str, others: &[&IssueUrl]) -> Option<String> {
        let links = others.iter().map(|url| format!("- [#{}]({url})", url.number()));
        let lacking: Vec<_> = links.filter(|link| !body.contains(link)).collect();
        (!lacking.is_empty()).then(|| format!("{}\n\n{RELATED}\n{}", body.trim_end(), lacking.join("\n")))
    }

    pub fn record_created(&mut self, url: &IssueUrl) {
        (self.shown.url, self.link) = (Some(url.to_string()), Some(url.to_string()));
    }

    pub fn record_commented(&mut self, link: String) {
        self.link = Some(link);
    }

    /// A private finding keeps its own words, which are nowhere else.
    pub fn record_body(&mut self, body: &str) {
        if !self.is_private {
            body.clone_into(&mut self.shown.body);
        }
    }

    /// `labels` are those that the issue has now.
    pub fn record_labels(&mut self, labels: &[Name], context: &Context) {
        let categories = || labels.iter().filter(|it| context.is_category(it));
        let category = categories().find(|it| **it == self.category).or(categories().next());
        self.shown.category = category.map(ToString::to_string).or(self.shown.category.take());
        let states = || labels.iter().filter_map(|it| State::of_label(it));
        self.shown.state = states().find(|it| *it == self.applied).or(states().next()).or(self.shown.state);
    }
}

impl ProposedComment {
    /// It is the same whenever this recommendation is read.
    pub fn key(&self) -> &Digest {
        &self.key
    }

    pub fn target(&self) -> &IssueUrl {
        &self.target
    }

    /// Fit to publish.
    pub fn text(&self) -> &str {
        &self.text
    }

    pub fn is_private(&self) -> bool {
        self.is_private
    }

    pub fn link(&self) -> Option<&str> {
        self.link.as_deref()
    }

    pub fn record_commented(&mut self, link: String) {
        self.link = Some(link);
    }
}
