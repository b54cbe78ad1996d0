//! Tells the team's channel how a run ended. A private finding is replaced by a notice here.

use sentinel_domain::{
    Digest, Failure, Redacted,
    issue_triage::Recommendation,
    message::{Line, Message, Place, Section},
    text,
};

use super::{Case, TriageError, Triager};

impl Triager {
    /// The same ending is told once.
    pub async fn notify(
        &self,
        case: &Case,
        recommendation: Option<&Recommendation>,
        error: Option<&TriageError>,
    ) -> Result<(), Failure> {
        let Some(chat) = self.chat.as_ref().filter(|_| self.issues.settings.notify) else { return Ok(()) };
        let is_private = recommendation.is_some_and(Recommendation::is_private);
        let mut sections = match recommendation {
            Some(recommendation) if is_private => {
                let notice = Redacted::new("It made a private finding, which is withheld here.");
                let link = |link: &str| Line { text: "Published".into(), link: Some(link.into()) };
                vec![Section::plain([notice.into()].into_iter().chain(recommendation.links().into_iter().map(link)))]
            }
            Some(recommendation) => recommendation.in_short(),
            None => Vec::new(),
        };
        // A vendor's refusal and a mistake may both quote what was written.
        let why = error.map(|error| match error {
            TriageError::StillWrong(_) => "The model's recommendation was still wrong after its correction.".into(),
            _ if is_private => "The reason is withheld too.".into(),
            error => text!("{error}"),
        });
        sections.extend(why.map(|why| Section::titled("Why it failed", [why])));

        let ending = Digest::of(&(&case.version, recommendation.map(Recommendation::links), error.is_some()));
        let message = Message {
            marker: format!("issue-triage/{}", ending.short(24)).into(),
            place: Place::default(),
            headline: text!("Issue triage of {} {}.", case.title(), if error.is_some() { "failed" } else { "is done" }),
            sections,
            mentions: Vec::new(),
            buttons: None,
            rates: None,
        };
        chat.post(&message).await.map(drop)
    }
}
