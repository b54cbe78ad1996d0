//! The model's loop: observe, think, act. It is the same for the Parent and for a Service Investigator.
//!
//! The model chooses where to look, and code does the looking. All that it says is an event, so a restart asks again
//! only for the turn that was under way.

mod briefing;
mod looks;
mod page;
mod settings;
mod steps;

pub(crate) use briefing::{Briefing, reading_of};
use chrono::TimeDelta;
pub(crate) use page::Page;
use sentinel_domain::{
    CallId, Digest, Redacted, ServiceName, Time,
    event::Event,
    model::{Allowance, Asking, Look, Reply, Spend, Stop},
};
pub use settings::{Instructions, ModelPolicy};
pub(crate) use steps::{MOST_LOOKS_AT_ONCE, Outlook};

/// What one context has had to do with a model.
#[derive(Debug, Clone, Default, PartialEq)]
pub(crate) struct Counsel {
    /// With that of the contexts that it spawned.
    pub spend: Spend,
    pub turns: u32,
    /// Those that have no reply yet: at most one of the loop, and one for a question.
    pub under_way: Vec<Asking>,
    /// The present collection's.
    pub current: Option<Loop>,
    /// The looks that gave Evidence. Each later collection takes them again, so that it cannot lose what they showed.
    pub fruitful: Vec<Look>,
}

#[derive(Debug, Clone, PartialEq)]
pub(crate) struct Loop {
    pub allowance: Allowance,
    pub investigators: Vec<ServiceName>,
    pub steps: u32,
    pub spend: Spend,
    pub stop: Option<Stop>,
    /// How long the latest step took.
    pace: TimeDelta,
    notes: Vec<Note>,
    /// Of every call that the model has made.
    wishes: Vec<Digest>,
}

/// What became of one of the model's calls.
#[derive(Debug, Clone, PartialEq)]
enum Note {
    Looked(Look, Option<CallId>),
    Overruled(Redacted, Redacted),
}

impl Counsel {
    pub fn apply(&mut self, event: &Event) {
        let note = |current: &mut Option<Loop>, note| {
            current.iter_mut().zip([note]).for_each(|(it, note)| it.notes.push(note))
        };
        match event {
            Event::ModelLoopBegan { allowance, investigators } => {
                let (steps, spend, stop, pace, notes, wishes) = Default::default();
                let (allowance, investigators) = (*allowance, investigators.clone());
                self.current = Some(Loop { allowance, investigators, steps, spend, stop, pace, notes, wishes });
            }
            Event::ModelAsked(asking) => {
                self.turns += 1;
                self.under_way.push(asking.clone());
            }
            Event::ModelReplied(reply) => {
                let Some(at) = self.under_way.iter().position(|it| it.turn == reply.turn) else { return };
                self.spend = self.spend + reply.spend();
                if let (None, Some(current)) = (self.under_way.remove(at).question, &mut self.current) {
                    (current.steps, current.spend) = (current.steps + 1, current.spend + reply.spend());
                    current.pace = TimeDelta::try_milliseconds(reply.duration_ms.cast_signed()).unwrap_or_default();
                    current.wishes.extend(reply.wishes.iter().map(Digest::of));
                }
            }
            Event::ModelLooked { look, call_id } => {
                note(&mut self.current, Note::Looked(look.clone(), call_id.clone()))
            }
            Event::ModelOverruled { call, why, .. } => {
                note(&mut self.current, Note::Overruled(call.clone(), why.clone()))
            }
            Event::ModelLoopEnded { stop } => self.current.iter_mut().for_each(|it| it.stop = Some(*stop)),
            _ => {}
        }
    }

    pub fn start_collection(&mut self) {
        self.current = None;
        self.under_way.retain(|asking| asking.question.is_some());
    }

    pub fn asking(&self, turn: &CallId) -> Option<&Asking> {
        self.under_way.iter().find(|it| it.turn == *turn)
    }

    /// The look that this call takes, if the model chose it.
    pub fn look_of(&self, call: &CallId) -> Option<&Look> {
        self.current.iter().flat_map(Loop::looks).find(|(_, id)| *id == call).map(|(look, _)| look)
    }

    pub fn bore_fruit(&mut self, look: Look) {
        if !self.fruitful.contains(&look) {
            self.fruitful.push(look);
        }
    }

    /// What is spent, and what a loop that is under way may yet spend.
    pub fn committed(&self) -> Spend {
        let Some(Loop { allowance, spend, stop: None, .. }) = &self.current else { return self.spend };
        let input_tokens = allowance.tokens.saturating_sub(spend.tokens());
        let micro_dollars = allowance.micro_dollars.saturating_sub(spend.micro_dollars);
        self.spend + Spend { input_tokens, micro_dollars, ..Spend::default() }
    }

    /// A reply with no attempt for each turn that is under way, for when there is no model any more.
    pub fn abandoned(&self, started_at: Time) -> Vec<Reply> {
        let reply = |it: &Asking| Reply {
            turn: it.turn.clone(),
            started_at,
            duration_ms: 0,
            attempts: Vec::new(),
            wishes: Vec::new(),
        };
        self.under_way.iter().map(reply).collect()
    }

    pub fn add_spend(&mut self, spend: Spend) {
        self.spend = self.spend + spend;
        self.current.iter_mut().for_each(|it| it.spend = it.spend + spend);
    }
}

impl Loop {
    fn looks(&self) -> impl DoubleEndedIterator<Item = (&Look, &CallId)> {
        self.notes
            .iter()
            .filter_map(|note| if let Note::Looked(look, Some(id)) = note { Some((look, id)) } else { None })
    }
}
