//! The installation's own secrets, which need no name or shape to be recognised.

use std::{
    borrow::Cow,
    sync::{PoisonError, RwLock},
};

use super::MASK;

/// Anything shorter could be an ordinary word.
const SHORTEST: usize = 12;

/// It is filled at the start, from the environment, and only grows.
static KNOWN: RwLock<Vec<Box<str>>> = RwLock::new(Vec::new());

/// From now on this value is masked wherever it appears.
pub fn conceal(secret: &str) {
    let mut known = KNOWN.write().unwrap_or_else(PoisonError::into_inner);
    if secret.len() >= SHORTEST && !known.iter().any(|it| **it == *secret) {
        known.push(secret.into());
    }
}

pub(super) fn mask(text: &str) -> Cow<'_, str> {
    let known = KNOWN.read().unwrap_or_else(PoisonError::into_inner);
    known.iter().fold(text.into(), |text, secret| match text.contains(&**secret) {
        true => text.replace(&**secret, MASK).into(),
        false => text,
    })
}
