//! A model's loop in a Triage run: it looks, recommends, and has one turn to mend a mistake. The caps and the stops
//! are those of an Investigation's loop.

mod briefing;

use chrono::TimeDelta;
use sentinel_domain::{
    Failure, Name, Redacted, Time,
    issue_triage::{Context, Look, Mistakes, Recommendation},
    model::{Allowance, Attempt, FunctionCall, Prompt, Said, Spend, Stop},
    text,
};

use crate::{ModelPolicy, counsel::MOST_LOOKS_AT_ONCE};

/// What is to be triaged. Its texts are masked already.
pub struct Subject {
    pub repository: Name,
    /// The Report, or the existing issue with its comments.
    pub text: String,
    /// The newest open issues.
    pub latest: String,
    /// Whether past incidents may be read, which they may not for a repository that anyone can.
    pub may_recall: bool,
}

pub struct Session<'a> {
    policy: &'a ModelPolicy,
    context: &'a Context,
    subject: Subject,
    allowance: Allowance,
    steps: u32,
    spend: Spend,
    pace: TimeDelta,
    stage: Stage,
    /// Each call in words, with what came of it, oldest first.
    notes: Vec<(String, String)>,
    made: Vec<Look>,
}

enum Stage {
    Looking,
    /// It may only recommend.
    Concluding,
    /// With what it wrote.
    Correcting(String, Mistakes),
}

pub enum Next {
    /// There may be none. Each is to be [answered](Session::saw) before the next turn.
    Look(Vec<Look>),
    Done(Box<Recommendation>),
}

/// Why a session has no recommendation.
#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Ending {
    /// With the failure of each provider.
    Unanswered(Vec<(Name, Failure)>),
    Capped(Stop),
    StillWrong(Mistakes),
}

impl<'a> Session<'a> {
    /// `spend` is that of earlier attempts at this run, which counts against its caps.
    pub fn new(policy: &'a ModelPolicy, context: &'a Context, subject: Subject, spend: Spend, now: Time) -> Self {
        let ModelPolicy { steps, tokens, micro_dollars, time, .. } = *policy;
        let allowance = Allowance { steps, tokens, micro_dollars, until: now + time };
        let (steps, pace, notes, made) = Default::default();
        Self { policy, context, subject, allowance, steps, spend, pace, stage: Stage::Looking, notes, made }
    }

    pub fn spend(&self) -> Spend {
        self.spend
    }

    /// The next turn's prompt, and how long it may take. Looking ends while there is still room to recommend, and a
    /// turn that can only recommend has the whole time afresh.
    pub fn prompt(&mut self, now: Time) -> Result<(Prompt, TimeDelta), Ending> {
        if let Stage::Looking = self.stage {
            let prompt = self.compose();
            let spent = self.spend + self.policy.worst_of(&prompt);
            if self.policy.stop_before(&prompt, &self.allowance, self.steps + 1, spent, now + self.pace).is_none() {
                return Ok((prompt, self.allowance.until - now));
            }
            self.stage = Stage::Concluding;
        }
        let (prompt, Allowance { tokens, micro_dollars, .. }) = (self.compose(), self.allowance);
        let cap = self.policy.cap_broken_by(&prompt, self.spend, tokens, micro_dollars);
        cap.map_or(Ok((prompt, self.policy.time)), |cap| Err(Ending::Capped(cap)))
    }

    /// Takes the end of a turn. `said` is `None` if no provider answered.
    pub fn hear(&mut self, attempts: &[Attempt], said: Option<Said>, took: TimeDelta) -> Result<Next, Ending> {
        (self.steps, self.pace) = (self.steps + 1, took);
        self.spend = self.spend + attempts.iter().map(|it| it.spend).sum();
        let Some(Said { words, calls, rejected }) = said else {
            let failures = attempts.iter().filter_map(|it| Some((it.provider.clone(), it.failure.clone()?)));
            return Err(Ending::Unanswered(failures.collect()));
        };
        let recommend = Recommendation::function().name;
        match calls.iter().find(|call| call.name == recommend) {
            Some(call) => self.judge(call.arguments.clone()),
            None if matches!(self.stage, Stage::Looking) && !calls.is_empty() => Ok(Next::Look(self.choose(&calls))),
            None => self.judge(rejected.map_or(words, |(call, _)| call)),
        }
    }

    pub fn saw(&mut self, look: &Look, outcome: Result<String, Redacted>) {
        let told = match outcome {
            Ok(text) if text.trim().is_empty() => "It found nothing.".to_owned(),
            Ok(text) => text,
            Err(why) => format!("It was refused: {why}"),
        };
        self.notes.push((look.to_string(), told));
    }

    fn judge(&mut self, message: String) -> Result<Next, Ending> {
        match Recommendation::interpret(&message, self.context) {
            Ok(recommendation) => Ok(Next::Done(Box::new(recommendation))),
            Err(mistakes) if matches!(self.stage, Stage::Correcting(..)) => Err(Ending::StillWrong(mistakes)),
            Err(mistakes) => {
                self.stage = Stage::Correcting(message, mistakes);
                Ok(Next::Look(Vec::new()))
            }
        }
    }

    fn choose(&mut self, calls: &[FunctionCall]) -> Vec<Look> {
        let mut looks = Vec::new();
        for (place, FunctionCall { name, arguments }) in calls.iter().take(MOST_LOOKS_AT_ONCE + 1).enumerate() {
            let look = Look::read(name, arguments).and_then(|look| match look {
                _ if place == MOST_LOOKS_AT_ONCE => Err(text!("a reply may take {MOST_LOOKS_AT_ONCE} looks")),
                Look::RecallIncidents { .. } if !self.subject.may_recall => Err("it is not offered".into()),
                _ if self.made.contains(&look) => {
                    self.stage = Stage::Concluding;
                    Err("you have made this call before".into())
                }
                _ => Ok(look),
            });
            match look {
                Ok(look) => {
                    self.made.push(look.clone());
                    looks.push(look);
                }
                Err(why) => {
                    self.notes.push((Redacted::at_most(60, name).to_string(), format!("It was refused: {why}")))
                }
            }
        }
        looks
    }
}
