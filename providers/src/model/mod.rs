//! Language models, in OpenAI's and Anthropic's formats. Each turn goes to the first in a list that will take it.

mod anthropic;
mod draft;
mod events;
mod openai;
mod settings;
mod speech;

use std::{
    sync::{Arc, Mutex, PoisonError},
    time::Duration,
};

use secrecy::SecretString;
use sentinel_domain::{
    Failure, FailureKind, Name, Redacted,
    model::{Attempt, Price, Prompt, Said, Spend},
};
use serde_json::Value;
use tokio::{
    sync::mpsc,
    time::{Instant, timeout_at},
};

pub use self::settings::{Api, Dollars, Settings};
use self::{draft::Draft, events::Events, speech::Speech};
use crate::{
    errand::Errand,
    failures::malformed,
    gate::{Access, Gate},
    http::{Call, Keys, Network, NetworkError, Transport},
    source::Answer,
};

/// A stream spends a few hundred bytes on each token.
const MOST_REPLY_BYTES: usize = 8 << 20;

/// A provider that had less time than this is not blamed for running out of it.
const FAIR_CHANCE: Duration = Duration::from_secs(15);

/// Takes a model's words as they arrive.
pub type Listener = mpsc::UnboundedSender<Redacted>;

/// The failover list.
pub struct Models(pub Vec<Model>);

#[derive(Clone)]
pub struct Model {
    name: Name,
    settings: Arc<Settings>,
    transport: Transport,
    keys: Keys,
    gate: Arc<dyn Gate>,
}

impl Models {
    /// Gives every attempt, and what the last said if it succeeded. The list shares the time that is left, so that
    /// a provider which hangs leaves some to the next.
    pub async fn ask(&self, prompt: Arc<Prompt>, within: Duration, listener: Listener) -> (Vec<Attempt>, Option<Said>) {
        let (deadline, mut attempts) = (Instant::now() + within, Vec::new());
        for (place, model) in self.0.iter().enumerate() {
            let left = deadline.saturating_duration_since(Instant::now());
            let share = if place + 1 < self.0.len() { left / 2 } else { left };
            let (outcome, spend) = model.ask(&prompt, Instant::now() + share, &listener).await;
            let (provider, failure) = (model.name.clone(), outcome.as_ref().err().cloned());
            attempts.push(Attempt { provider, model: model.settings.model.clone(), failure, spend });
            if let Ok(said) = outcome {
                return (attempts, Some(said));
            }
        }
        (attempts, None)
    }

    /// What a turn can cost at most, whichever provider takes it.
    pub fn dearest(&self) -> Price {
        let prices = self.0.iter().filter_map(|model| model.settings.price());
        prices.fold(Price::default(), |a, b| Price { input: a.input.max(b.input), output: a.output.max(b.output) })
    }
}

impl Model {
    pub fn connect(
        name: Name,
        settings: Settings,
        key: Option<SecretString>,
        network: &Network,
        gate: Arc<dyn Gate>,
    ) -> Result<Self, NetworkError> {
        let keys = key.map_or_else(Keys::default, |key| match settings.api {
            Api::OpenAi => Keys::bearer(key),
            Api::Azure => Keys::default().with("api-key", "", key),
            Api::Anthropic => Keys::default().with("x-api-key", "", key),
        });
        Ok(Self { name, transport: network.to(settings.url.clone())?, settings: Arc::new(settings), keys, gate })
    }

    async fn ask(&self, prompt: &Arc<Prompt>, deadline: Instant, listener: &Listener) -> (Answer<Said>, Spend) {
        // It is set once a request has gone out, and outlives one that is cut off, which may still be charged for.
        let draft = Arc::new(Mutex::new(None));
        let attempt = {
            let (model, prompt, listener, draft) = (self.clone(), prompt.clone(), listener.clone(), draft.clone());
            move || {
                let (model, prompt, listener, draft) = (model.clone(), prompt.clone(), listener.clone(), draft.clone());
                async move {
                    // One that has waited out its caller in the Adapter's queue must not be paid for.
                    let left = deadline.saturating_duration_since(Instant::now());
                    let exchange = model.exchange(&prompt, Speech::to(listener), &draft);
                    let outcome = if left.is_zero() { None } else { timeout_at(deadline, exchange).await.ok() };
                    outcome.unwrap_or_else(|| Err(if left < FAIR_CHANCE { hurried() } else { too_slow() }))
                }
            }
        };
        // Nothing waits for a model but its own Investigation, so it takes none of the reserved capacity.
        let call = Errand::run(Some(Errand::Routine), self.gate.call(Access::Write, attempt));
        let outcome = timeout_at(deadline + Duration::from_millis(100), call).await.unwrap_or_else(|_| Err(too_slow()));
        let draft: Option<Draft> = draft.lock().unwrap_or_else(PoisonError::into_inner).take();
        let spend = draft.as_ref().map(|draft| draft.spend(prompt, self.settings.price())).unwrap_or_default();
        let outcome = outcome.map_err(|failure| if failure == hurried() { too_slow() } else { failure });
        (outcome.map(|()| draft.map(Draft::said).unwrap_or_default()), spend)
    }

    async fn exchange(&self, prompt: &Prompt, mut speech: Speech, shared: &Mutex<Option<Draft>>) -> Answer<()> {
        let draft = || shared.lock().unwrap_or_else(PoisonError::into_inner);
        let mut take = |document: &Value| {
            let mut guard = draft();
            let draft = guard.get_or_insert_default();
            let outcome = match self.settings.api {
                Api::Anthropic => anthropic::take(draft, document),
                Api::OpenAi | Api::Azure => openai::take(draft, document),
            };
            speech.add(&draft.take_words());
            outcome
        };

        *draft() = Some(Draft::default());
        let mut reply = match self.transport.open(&self.request(prompt), &self.keys).await {
            Ok(reply) if reply.is_success() => reply,
            Ok(refusal) => {
                *draft() = None;
                let response = refusal.whole().await?;
                let error = response.json().ok().map(|body: Value| error_in(&body).clone()).unwrap_or_default();
                if openai::is_bad_generation(&error) {
                    return take(&serde_json::json!({"error": error}));
                }
                // Nothing keeps a model's quota but the breaker, which passes over a limit that says when to return.
                return Err(Failure { retry_after: None, ..response.failure(message_of(&error)) });
            }
            Err(failure) => return draft().take().map_or(Ok(()), |_| Err(failure)),
        };
        if !reply.is_event_stream() {
            return take(&reply.whole().await?.json()?);
        }
        let mut events = Events::default();
        let mut has_ended = false;
        while !has_ended {
            let chunk = reply.chunk(MOST_REPLY_BYTES).await?;
            has_ended = chunk.is_none();
            for data in events.add(chunk.as_deref().unwrap_or(b"\n\n")) {
                if data == "[DONE]" {
                    return Ok(());
                }
                let event: Value = serde_json::from_str(&reply.scrub(data))
                    .map_err(|_| malformed("an event of its stream is not JSON"))?;
                take(&event)?;
                if event["type"] == "message_stop" || openai::is_bad_generation(&event["error"]) {
                    return Ok(());
                }
            }
        }
        Err(malformed("its stream broke off before the end"))
    }

    fn request(&self, prompt: &Prompt) -> Call {
        match self.settings.api {
            Api::Anthropic => anthropic::request(&self.settings, prompt),
            Api::OpenAi | Api::Azure => openai::request(&self.settings, prompt),
        }
    }
}

/// In the form that a breaker counts neither way.
fn hurried() -> Failure {
    Failure { kind: FailureKind::RateLimit, retry_after: Some(FAIR_CHANCE), ..too_slow() }
}

fn too_slow() -> Failure {
    Failure::new(FailureKind::Timeout, "it did not finish in the time that it had")
}

/// Gemini puts its error in a list.
fn error_in(body: &Value) -> &Value {
    &body.get(0).unwrap_or(body)["error"]
}

fn message_of(error: &Value) -> Option<String> {
    error["message"].as_str().or(error.as_str()).map(str::to_owned)
}

/// An error that came after the status had said that all was well.
fn late_failure(error: &Value) -> Failure {
    let is_a_limit = error["type"] == "rate_limit_error" || error["code"] == 429;
    let kind = if is_a_limit { FailureKind::RateLimit } else { FailureKind::Retryable };
    Failure::new(kind, message_of(error).unwrap_or_else(|| "it reported an error".to_owned()))
}
