//! What a model is told in a Triage run. Each prompt is made afresh, so it never outgrows the context.

use sentinel_domain::{
    issue_triage::{Look, Recommendation},
    model::Prompt,
    redaction::export::without_secrets,
};

use super::{Session, Stage};
use crate::counsel::Page;

/// No vendor's smaller models give more.
const MOST_OUTPUT_TOKENS: u64 = 4096;

impl Session<'_> {
    pub(super) fn compose(&self) -> Prompt {
        let Self { policy, subject, context, .. } = self;
        let looks = matches!(self.stage, Stage::Looking).then(|| Look::functions(subject.may_recall));
        let mut prompt = Prompt {
            instructions: policy.for_issue_triage.text.clone(),
            case: String::new(),
            functions: looks.into_iter().flatten().chain([Recommendation::function()]).collect(),
            most_output_tokens: (policy.context_tokens / 4).min(MOST_OUTPUT_TOKENS),
        };
        let mut page =
            Page::with_room(policy.context_tokens.saturating_sub(prompt.tokens() + prompt.most_output_tokens));

        let task = match &context.target {
            Some(url) => format!("Triage the existing issue {url}."),
            None => format!("Triage a Report about {}.", subject.repository),
        };
        let turn = match self.stage {
            Stage::Looking => format!("You have {} replies left.", self.allowance.steps - self.steps),
            Stage::Concluding => "This is your last reply. Call recommend.".to_owned(),
            Stage::Correcting(..) => "Mend all that is wrong, and call recommend again. You have one try.".to_owned(),
        };
        page.section("TASK", 2, [task, turn]);
        if let Stage::Correcting(_, mistakes) = &self.stage {
            page.quote(
                "WHAT IS WRONG",
                2,
                &mistakes.each().iter().map(|it| it.as_str()).collect::<Vec<_>>().join("\n"),
            );
        }
        page.section("CATEGORIES", 4, context.categories().map(ToString::to_string));
        if let Stage::Correcting(message, _) = &self.stage {
            page.quote("WHAT YOU RECOMMENDED", 2, &without_secrets(message));
        }
        page.quote(if context.target.is_some() { "THE ISSUE" } else { "THE REPORT" }, 2, &subject.text);
        page.quote("THE NEWEST OPEN ISSUES", 3, &subject.latest);
        for (call, outcome) in self.notes.iter().rev() {
            page.quote(&format!("YOUR CALL {call}"), if self.notes.len() == 1 { 1 } else { 2 }, outcome);
        }
        prompt.case = page.into_text();
        prompt
    }
}
