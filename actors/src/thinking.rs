//! Carries out one turn of a model.

use std::{sync::Arc, time::Instant};

use chrono::Utc;
use futures_util::{FutureExt, Stream, StreamExt, stream};
use sentinel_domain::{
    CallId, Time,
    model::{Prompt, Reply, Wish},
};
use sentinel_engine::Input;
use sentinel_providers::model::Models;
use tokio::sync::mpsc;

/// The model's words as they arrive, and last of all its reply.
pub(crate) fn think(
    models: Option<Arc<Models>>,
    turn: CallId,
    prompt: Arc<Prompt>,
    until: Time,
) -> impl Stream<Item = Input> {
    let (listener, words) = mpsc::unbounded_channel();
    let id = turn.clone();
    let asking = async move {
        let (started_at, started) = (Utc::now(), Instant::now());
        let within = (until - started_at).to_std().unwrap_or_default();
        let (attempts, said) = match models {
            Some(models) => models.ask(prompt, within, listener).await,
            None => Default::default(),
        };
        for (attempt, failure) in attempts.iter().filter_map(|it| Some((it, it.failure.as_ref()?))) {
            tracing::warn!(provider = %attempt.provider, %failure, "a model did not answer");
        }
        let duration_ms = started.elapsed().as_millis().try_into().unwrap_or(u64::MAX);
        Reply { turn, started_at, duration_ms, attempts, wishes: said.map(Wish::all_in).unwrap_or_default() }
    };
    let state = Some((asking.boxed().shared(), words, id));
    let next = async |state: Option<_>| {
        let (asking, mut words, id): (futures_util::future::Shared<_>, mpsc::UnboundedReceiver<_>, CallId) = state?;
        let said = tokio::select! {
            biased;
            Some(text) = words.recv() => Ok(text),
            // Its last words may have come with it.
            reply = asking.clone() => words.try_recv().map_err(|_| reply),
        };
        Some(match said {
            Ok(text) => (Input::ModelSpoke(id.clone(), text), Some((asking, words, id))),
            Err(reply) => (Input::ModelReplied(Box::new(reply)), None),
        })
    };
    stream::unfold(state, next).boxed()
}
