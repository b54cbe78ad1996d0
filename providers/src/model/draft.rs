//! A reply, as far as it has come.

use std::{collections::BTreeMap, mem};

use sentinel_domain::{
    Redacted,
    model::{Price, Prompt, Spend, Wish, tokens_in},
};
use serde_json::Value;

/// Further calls in one reply are only counted.
const MOST_CALLS: usize = 16;

#[derive(Default)]
pub(super) struct Draft {
    words: String,
    /// By their place in the reply.
    calls: BTreeMap<u64, FunctionCall>,
    /// A call that the provider itself found malformed.
    rejected: Option<Wish>,
    pub input_tokens: Option<u64>,
    pub output_tokens: Option<u64>,
    /// Our own count of the words, in case the provider gives none.
    counted: u64,
}

#[derive(Default)]
pub(super) struct FunctionCall {
    pub name: String,
    pub arguments: String,
}

impl FunctionCall {
    /// Arguments come as pieces of JSON text, or as a whole object.
    pub fn add(&mut self, arguments: &Value) {
        match arguments {
            Value::Null => {}
            Value::String(piece) => self.arguments.push_str(piece),
            whole => self.arguments = whole.to_string(),
        }
    }
}

impl Draft {
    pub fn say(&mut self, words: &Value) {
        let words = words.as_str().unwrap_or_default();
        self.counted += tokens_in(words);
        self.words.push_str(words);
    }

    pub fn take_words(&mut self) -> String {
        mem::take(&mut self.words)
    }

    pub fn begin_call(&mut self, place: u64, name: &str) -> &mut FunctionCall {
        // Gemini gives each call of a stream the same place, or none.
        let next = self.calls.last_key_value().map_or(0, |(last, _)| last.saturating_add(1));
        let call = self.calls.entry(place.max(next)).or_default();
        name.clone_into(&mut call.name);
        call
    }

    /// Without a place, the latest.
    pub fn call(&mut self, place: Option<u64>) -> Option<&mut FunctionCall> {
        match place {
            Some(place) => self.calls.get_mut(&place),
            None => self.calls.values_mut().next_back(),
        }
    }

    pub fn reject(&mut self, call: &str, why: &str) {
        self.rejected = Some(Wish::Unusable { call: Redacted::at_most(300, call), why: Redacted::at_most(300, why) });
    }

    pub fn wishes(self) -> Vec<Wish> {
        let beyond = self.calls.values().nth(MOST_CALLS).map(|FunctionCall { name, arguments }| Wish::Unusable {
            call: Redacted::at_most(
                300,
                format!("{} more calls, from {name}({arguments}) on", self.calls.len() - MOST_CALLS),
            ),
            why: "one reply has too many".into(),
        });
        let calls = self.calls.into_values().take(MOST_CALLS).map(|it| Wish::read(&it.name, &it.arguments));
        calls.chain(beyond).chain(self.rejected).collect()
    }

    pub fn spend(&self, prompt: &Prompt, price: Option<Price>) -> Spend {
        if let (Some(input @ 1..), Some(output)) = (self.input_tokens, self.output_tokens) {
            return Spend::of(input, output, price);
        }
        let calls: u64 = self.calls.values().map(|it| tokens_in(&it.name) + tokens_in(&it.arguments)).sum();
        Spend::of(prompt.tokens(), self.counted + calls, price).estimated()
    }
}
