//! Keeps a walk through pages finite.

use std::collections::HashSet;

use sentinel_domain::Digest;

use crate::{failures::malformed, source::Answer};

pub struct Pages {
    most: usize,
    seen: HashSet<Digest>,
    truncated: bool,
}

impl Pages {
    pub fn at_most(most: usize) -> Self {
        Self { most, seen: HashSet::new(), truncated: false }
    }

    /// Takes a page's cursor, link or offset to the next, and gives it back if that page is to be read.
    /// One that leads to a page already read is a malformed reply.
    pub fn next(&mut self, token: Option<String>) -> Answer<Option<String>> {
        let Some(token) = token.filter(|token| !token.is_empty()) else { return Ok(None) };
        if !self.seen.insert(Digest::of_bytes(&token)) {
            return Err(malformed("its paging leads back to a page already read"));
        }
        self.truncated = self.seen.len() >= self.most;
        Ok(Some(token).filter(|_| !self.truncated))
    }

    /// Whether pages were left unread.
    pub fn truncated(&self) -> bool {
        self.truncated
    }
}
