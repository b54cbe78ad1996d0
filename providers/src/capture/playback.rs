//! A replay of a capture: each question fares as it did.

use std::sync::Arc;

use async_trait::async_trait;
use sentinel_domain::evidence::Source;

use super::{
    asked::{Asked, Said},
    manifest::{Captured, Outcome},
    tap::{Answerer, tapped},
};
use crate::source::{Answer, Sources};

/// `replayed` serves the bundle's usual files.
pub fn as_captured(replayed: Sources, captured: Arc<Captured>) -> Sources {
    let catalogue = captured.background.contains(&Source::Catalogue).then(|| captured.catalogue.clone());
    let playback = Playback { replayed: replayed.clone(), captured: captured.clone() };
    let sources = tapped(&replayed, &captured.background, Arc::new(playback));
    Sources { catalogue, paging: replayed.paging, chat: replayed.chat, ..sources }
}

struct Playback {
    replayed: Sources,
    captured: Arc<Captured>,
}

#[async_trait]
impl Answerer for Playback {
    async fn answer(&self, asked: Asked) -> Answer<Said> {
        let key = asked.key();
        let Some(outcome) = self.captured.outcomes.iter().find(|outcome| outcome.question == key) else {
            return self.answer_new(&asked).await;
        };
        let Outcome { failure, truncated, newest, gaps, answer, .. } = outcome;
        if let Some(failure) = failure {
            return Err(failure.clone());
        }
        let items = match answer.zip(self.captured.answers.as_ref()) {
            Some((number, answers)) => answers.get(&number).cloned().unwrap_or_default(),
            None => asked.put_to(&self.replayed).await?.items,
        };
        Ok(Said { items, truncated: *truncated, newest: *newest, gaps: gaps.clone() })
    }
}

impl Playback {
    /// A later SENTINEL may ask what this one did not. The files then lack whatever its like lacked, and must not pass
    /// for the whole truth.
    async fn answer_new(&self, asked: &Asked) -> Answer<Said> {
        let is_like = |outcome: &&Outcome| outcome.question.split(" | ").next() == Some(asked.topic());
        let like = || self.captured.outcomes.iter().filter(is_like);
        if let Some(failure) = like().map(|it| it.failure.as_ref()).reduce(Option::and).flatten() {
            return Err(failure.clone());
        }
        let mut said = asked.put_to(&self.replayed).await?;
        said.truncated |= like().any(|it| it.truncated || it.failure.is_some());
        for gap in like().flat_map(|it| &it.gaps) {
            if !said.gaps.contains(gap) {
                said.gaps.push(gap.clone());
            }
        }
        Ok(said)
    }
}
