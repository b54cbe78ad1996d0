//! `[reasoning]`: when a model is asked, and what it may spend.

use std::num::{NonZeroU8, NonZeroU16, NonZeroU32};

use chrono::TimeDelta;
use sentinel_domain::{conclusion::Confidence, model::Price};
use sentinel_engine::{Instructions, ModelPolicy};
use sentinel_providers::model::Dollars;
use serde::Deserialize;

/// A prompt's file never changes once it is released. A new wording is a new file.
macro_rules! prompt {
    ($version:literal) => {
        Instructions {
            version: $version.into(),
            text: include_str!(concat!("../../config/prompts/", $version, ".md")).into(),
        }
    };
}

#[derive(Debug, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Reasoning {
    when: When,
    most_steps: Option<NonZeroU8>,
    most_seconds: Option<NonZeroU16>,
    most_tokens: Option<NonZeroU32>,
    most_dollars: Option<Dollars>,
    context_tokens: Option<Context>,
}

#[derive(Debug, Clone, Copy, Default, Deserialize)]
#[serde(rename_all = "snake_case")]
enum When {
    #[default]
    BelowHigh,
    Always,
    Never,
}

#[derive(Debug, Clone, Copy, Deserialize)]
#[serde(try_from = "u64")]
struct Context(u64);

impl TryFrom<u64> for Context {
    type Error = &'static str;

    fn try_from(tokens: u64) -> Result<Self, &'static str> {
        (4000..=200_000).contains(&tokens).then_some(Self(tokens)).ok_or("a context has 4000 to 200000 tokens")
    }
}

impl Reasoning {
    pub fn policy(&self, price: Price) -> ModelPolicy {
        ModelPolicy {
            runs_up_to: match self.when {
                When::BelowHigh => Some(Confidence::Medium),
                When::Always => Some(Confidence::High),
                When::Never => None,
            },
            steps: self.most_steps.map_or(6, |it| it.get().into()),
            time: TimeDelta::seconds(self.most_seconds.map_or(90, |it| it.get().into())),
            tokens: self.most_tokens.map_or(200_000, |it| it.get().into()),
            micro_dollars: self.most_dollars.map_or(1_000_000, |it| it.0),
            context_tokens: self.context_tokens.map_or(8000, |it| it.0),
            price,
            for_inquiry: prompt!("inquiry.v1"),
            for_questions: prompt!("question.v1"),
            for_issue_triage: prompt!("issue-triage.v1"),
        }
    }
}

#[cfg(test)]
mod tests {
    use sentinel_domain::Digest;

    use super::*;

    #[test]
    fn a_version_of_a_prompt_always_means_the_same_words() {
        let ModelPolicy { for_inquiry, for_questions, for_issue_triage, .. } =
            Reasoning::default().policy(Price::default());
        let digests = [for_inquiry, for_questions, for_issue_triage]
            .map(|it| format!("{} {}", it.version, Digest::of_bytes(&*it.text).short(12)));
        assert_eq!(digests, ["inquiry.v1 108602bb76bf", "question.v1 57de3825ae94", "issue-triage.v1 aa92dd3cd5ff"]);
    }
}
