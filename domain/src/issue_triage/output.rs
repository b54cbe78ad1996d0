//! A recommendation for others to read: as JSON, in full for a terminal, and in short for a notification.

use serde::{Serialize, Serializer};

use super::{ProposedIssue, Recommendation, State, wire};
use crate::{
    Redacted,
    message::{Line, Section},
    redaction::export::masked_prose,
    text,
};

impl Serialize for Recommendation {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        #[derive(Serialize)]
        struct Shown<'a> {
            category: &'a str,
            state: State,
            issues: Vec<&'a wire::Issue>,
            #[serde(skip_serializing_if = "Option::is_none")]
            comments: Option<Vec<&'a wire::Comment>>,
            investigation: &'a str,
            #[serde(skip_serializing_if = "Vec::is_empty")]
            published: Vec<&'a str>,
        }

        let shown = Shown {
            category: &self.category,
            state: self.state,
            issues: self.issues().iter().map(|it| &it.shown).collect(),
            comments: self.comments.as_ref().map(|all| all.iter().map(|it| &it.shown).collect()),
            investigation: &self.investigation,
            published: self.links(),
        };
        shown.serialize(serializer)
    }
}

impl Recommendation {
    /// All of it, private findings too, with nothing that could drive a terminal.
    pub fn in_full(&self) -> String {
        let mut parts = vec![format!("{}, {}\n{}", self.category, self.state, indented(&self.investigation))];
        for issue in self.issues() {
            let questions = issue.shown.questionnaire.as_ref().filter(|it| !issue.shown.body.contains(it.trim()));
            let texts = [Some(&issue.shown.body), questions].into_iter().flatten().map(|it| indented(it));
            parts.push(format!("{}\n{}", self.account_of(issue), texts.collect::<Vec<_>>().join("\n\n")));
        }
        let comments = self.comments().iter();
        parts.extend(comments.map(|it| format!("Comment on {}\n{}", it.target(), indented(&it.shown.body))));
        let links = self.links();
        parts.extend((!links.is_empty()).then(|| format!("Published\n{}", indented(&links.join("\n")))));
        masked_prose(&parts.join("\n\n"))
    }

    /// What was found, and what became of each part. The caller must withhold it if it [is private](Self::is_private).
    pub fn in_short(&self) -> Vec<Section> {
        let line = |words: String, link: Option<&str>| Line {
            text: text!("{words}{}", if link.is_some() { "" } else { ": not published" }),
            link: link.map(Redacted::new),
        };
        let issues = self.issues().iter().map(|it| line(self.account_of(it), it.link()));
        let comments =
            self.comments().iter().map(|it| line(format!("Comment on #{}", it.target().number()), it.link()));
        let found = Some(Redacted::new(&self.investigation)).filter(|it| !it.is_empty());
        [Section::plain(found), Section::plain(issues.chain(comments))]
            .into_iter()
            .filter(|it| !it.lines.is_empty())
            .collect()
    }

    fn account_of(&self, issue: &ProposedIssue) -> String {
        let (recommended, adjusted, applied) =
            (issue.recommended_state(), issue.adjusted_state(), issue.applied_state());
        let state = match issue.shown.state.filter(|_| issue.link().is_some()).unwrap_or(recommended) {
            shown if shown != recommended => format!("{shown}; recommended {recommended}"),
            _ if adjusted != recommended => format!("{recommended}; {applied}, since its confirmation is blocked"),
            _ if applied != adjusted => format!("{recommended}; to be held as {applied}"),
            _ => recommended.to_string(),
        };
        let category = issue.shown.category.as_ref().unwrap_or(&self.category);
        let number = self.existing().map(|(target, _)| format!("#{} ", target.number())).unwrap_or_default();
        format!("{number}{} ({category}, {state})", Redacted::new(&issue.shown.title))
    }
}

fn indented(text: &str) -> String {
    text.trim_end().lines().map(|line| format!("  {line}").trim_end().to_owned()).collect::<Vec<_>>().join("\n")
}
