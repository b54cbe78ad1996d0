//! Passes a model's words on in whole sentences, so that redaction never sees half of something.

use sentinel_domain::Redacted;

use super::Listener;

/// Each piece is an event, so there are few.
const SHORTEST_BYTES: usize = 60;
const LONGEST_BYTES: usize = 1500;
const MOST_PIECES: usize = 24;

/// What is left is passed on when it is dropped.
pub(super) struct Speech {
    listener: Listener,
    unsent: String,
    pieces: usize,
}

impl Speech {
    pub fn to(listener: Listener) -> Self {
        Self { listener, unsent: String::new(), pieces: 0 }
    }

    pub fn add(&mut self, words: &str) {
        self.unsent.push_str(words);
        while self.pieces < MOST_PIECES {
            let head = &self.unsent[..self.unsent.floor_char_boundary(LONGEST_BYTES)];
            let sentence = [". ", "? ", "! ", "\n"].into_iter().filter_map(|end| head.rfind(end)).max();
            let word = || (head.len() < self.unsent.len()).then(|| head.rfind(' ').map_or(head.len(), |at| at + 1));
            let Some(end) = sentence.map(|at| at + 1).filter(|end| *end >= SHORTEST_BYTES).or_else(word) else {
                return;
            };
            self.send(end);
        }
        self.unsent.clear();
    }

    fn send(&mut self, end: usize) {
        let piece = Redacted::new(self.unsent.drain(..end).as_str());
        self.pieces += 1;
        if !piece.is_empty() {
            // Nobody may be listening any more.
            drop(self.listener.send(piece));
        }
    }
}

impl Drop for Speech {
    fn drop(&mut self) {
        self.send(self.unsent.len());
    }
}
