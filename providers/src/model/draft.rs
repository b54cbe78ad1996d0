//! A reply, as far as it has come.

use std::{collections::BTreeMap, mem};

use sentinel_domain::model::{self, Price, Prompt, Said, Spend, tokens_in};
use serde_json::Value;

#[derive(Default)]
pub(super) struct Draft {
    /// Its thoughts and its answer, as far as they have not been taken.
    words: String,
    answer: String,
    /// By their place in the reply.
    calls: BTreeMap<u64, FunctionCall>,
    /// A call that the provider itself found malformed.
    rejected: Option<(String, String)>,
    pub input_tokens: Option<u64>,
    pub output_tokens: Option<u64>,
    /// Our own count of the words, in case the provider gives none.
    counted: u64,
}

#[derive(Default)]
pub(super) struct FunctionCall(model::FunctionCall);

impl FunctionCall {
    /// Arguments come as pieces of JSON text, or as a whole object.
    pub fn add(&mut self, arguments: &Value) {
        match arguments {
            Value::Null => {}
            Value::String(piece) => self.0.arguments.push_str(piece),
            whole => self.0.arguments = whole.to_string(),
        }
    }
}

impl Draft {
    pub fn say(&mut self, words: &Value) {
        self.answer.push_str(words.as_str().unwrap_or_default());
        self.think(words);
    }

    pub fn think(&mut self, words: &Value) {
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
        name.clone_into(&mut call.0.name);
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
        self.rejected = Some((call.to_owned(), why.to_owned()));
    }

    pub fn said(self) -> Said {
        Said { words: self.answer, calls: self.calls.into_values().map(|it| it.0).collect(), rejected: self.rejected }
    }

    pub fn spend(&self, prompt: &Prompt, price: Option<Price>) -> Spend {
        if let (Some(input @ 1..), Some(output)) = (self.input_tokens, self.output_tokens) {
            return Spend::of(input, output, price);
        }
        let calls: u64 = self.calls.values().map(|it| tokens_in(&it.0.name) + tokens_in(&it.0.arguments)).sum();
        Spend::of(prompt.tokens(), self.counted + calls, price).estimated()
    }
}
