//! What a model did in an Investigation, from the events of all its contexts.

use schemars::JsonSchema;
use sentinel_domain::{
    CallId, ContextId, Name, Redacted,
    event::{Event, Record},
    model::{Attempt, Opinion, Spend, Stop},
};
use serde::{Deserialize, Serialize};

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct ModelView {
    /// For the present answer. They are the model's own, and nothing rests on them.
    pub opinions: Vec<Opinion>,
    pub cost: Spend,
    /// Why the Parent's latest loop ended. `None` while it runs, or if it never ran.
    pub stop: Option<Stop>,
    pub turns: Vec<TurnView>,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct TurnView {
    pub turn: CallId,
    pub context_id: ContextId,
    pub prompt: Name,
    pub question: Option<Name>,
    /// As far as it has come.
    pub reasoning: Vec<Redacted>,
    pub is_under_way: bool,
    pub attempts: Vec<Attempt>,
    pub calls: Vec<CallView>,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct CallView {
    pub call: Redacted,
    pub overruled_because: Option<Redacted>,
}

impl ModelView {
    /// `None` if no model was meant to be asked.
    pub(super) fn of(history: &[Record], opinions: &[Opinion], stop: Option<Stop>) -> Option<Self> {
        let mut turns: Vec<TurnView> = Vec::new();
        for Record { context_id, event, .. } in history {
            let id = match event {
                Event::ModelAsked(asking) => {
                    let (turn, prompt, question) =
                        (asking.turn.clone(), asking.prompt.clone(), asking.question.clone());
                    let (reasoning, attempts, calls) = Default::default();
                    turns.push(TurnView {
                        turn,
                        context_id: context_id.clone(),
                        prompt,
                        question,
                        reasoning,
                        is_under_way: true,
                        attempts,
                        calls,
                    });
                    continue;
                }
                Event::ModelSpoke { turn, .. } | Event::ModelOverruled { turn, .. } => turn,
                Event::ModelReplied(reply) => &reply.turn,
                _ => continue,
            };
            turns.iter_mut().rfind(|it| it.turn == *id).into_iter().for_each(|turn| turn.apply(event));
        }
        let cost = turns.iter().flat_map(|turn| &turn.attempts).map(|it| it.spend).sum();
        (!turns.is_empty() || stop.is_some()).then(|| Self { opinions: opinions.to_vec(), cost, stop, turns })
    }
}

impl TurnView {
    fn apply(&mut self, event: &Event) {
        match event {
            Event::ModelSpoke { text, .. } => self.reasoning.push(text.clone()),
            Event::ModelReplied(reply) => {
                (self.is_under_way, self.attempts) = (false, reply.attempts.clone());
                self.calls =
                    reply.wishes.iter().map(|it| CallView { call: it.in_words(), overruled_because: None }).collect();
            }
            Event::ModelOverruled { call, why, .. } => {
                let meant = self.calls.iter_mut().rfind(|it| it.call == *call && it.overruled_because.is_none());
                meant.into_iter().for_each(|it| it.overruled_because = Some(why.clone()));
            }
            _ => {}
        }
    }
}
