//! One request to a model, in no vendor's format. It stands alone, so any provider can take any turn.

use std::sync::Arc;

use serde_json::Value;

/// What a server's chat template puts around the messages, and around each function.
const WRAPPING: u64 = 150;
const FUNCTION_WRAPPING: u64 = 30;

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Prompt {
    pub instructions: Arc<str>,
    /// Made only of redacted text and names.
    pub case: String,
    pub functions: Vec<Function>,
    pub most_output_tokens: u64,
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Function {
    pub name: String,
    pub description: &'static str,
    /// A JSON Schema.
    pub parameters: Value,
}

/// A reply, as the model gave it. It is not redacted, and so cannot be stored.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct Said {
    pub words: String,
    pub calls: Vec<FunctionCall>,
    /// A call that the provider itself found malformed, and why.
    pub rejected: Option<(String, String)>,
}

#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct FunctionCall {
    pub name: String,
    /// JSON, unless the model erred.
    pub arguments: String,
}

/// A call's arguments as JSON. Some servers send null or nothing for a call that has none.
pub(crate) fn arguments_given(arguments: &str) -> &str {
    if matches!(arguments.trim(), "" | "null") { "{}" } else { arguments }
}

impl Prompt {
    /// An estimate of its input, which errs on the high side.
    pub fn tokens(&self) -> u64 {
        let function = |it: &Function| {
            tokens_in(&it.name) + tokens_in(it.description) + tokens_in(&it.parameters.to_string()) + FUNCTION_WRAPPING
        };
        let functions: u64 = self.functions.iter().map(function).sum();
        WRAPPING + tokens_in(&self.instructions) + tokens_in(&self.case) + functions
    }
}

/// Each model has its own tokenizer. The smallest spend a token on each digit, mark and byte beyond ASCII, and on
/// every few letters.
pub fn tokens_in(text: &str) -> u64 {
    const LETTERS: usize = 4;
    let runs = text.as_bytes().chunk_by(|a, b| a.is_ascii_alphabetic() && b.is_ascii_lowercase());
    let mut follows_space = false;
    let cost = |run: &[u8]| {
        // A space joins the word after it, but not a number.
        let is_after_space = std::mem::replace(&mut follows_space, run == b" ");
        match run[0] {
            b' ' => usize::from(is_after_space),
            letter if letter.is_ascii_alphabetic() => run.len().div_ceil(LETTERS),
            _ => 1 + usize::from(is_after_space),
        }
    };
    runs.map(cost).sum::<usize>() as u64
}
