//! Joins the records of one container into events: a message, with the stack trace that belongs to it.

use std::{borrow::Cow, collections::BTreeMap};

use sentinel_domain::observation::LogLine;

use super::{
    account::{self, Account},
    frame::{self, Place},
    layout::{self, Record},
    line::{self, Level},
    part::{self, Part},
    wording,
};
use crate::stats::elapsed;

/// A runtime writes the lines of one trace within this time of each other.
const GAP_SECONDS: f64 = 2.0;
/// Of the lines of an event that are not frames, the first and the last are kept, this many in all.
const MOST_SAID: usize = 16;
/// An exception's message may go on for this many lines before its frames.
const MOST_MESSAGE_LINES: usize = 6;
/// Only this many lines of one record are read.
const MOST_LINES: usize = 2000;

pub struct Event<'a> {
    /// Its first record.
    pub line: &'a LogLine,
    pub level: Level,
    /// The message, and the root cause if that is on another line.
    pub words: String,
    pub account: Option<Account>,
    pub place: Option<Place<'a>>,
    pub has_trace: bool,
    pub is_success: bool,
}

struct Piece<'a> {
    line: &'a LogLine,
    record: Record<'a>,
    /// Of its first line.
    part: Part,
}

/// `lines` are of one run of one container, and all have a time or all lack it. Lines without a time are taken in the
/// order given, which is all that orders them. Frames with no message, as at the top of a tail, give no event.
pub fn events<'a>(lines: &[&'a LogLine]) -> Vec<Event<'a>> {
    let mut pieces: Vec<Piece<'a>> = lines.iter().map(|line| Piece::new(line)).collect();
    if lines.first().is_some_and(|line| line.time.is_some()) {
        pieces.sort_by_key(|piece| (piece.line.time, &piece.line.message, piece.line.unread_since));
        pieces.chunk_by_mut(|a, b| a.line.time == b.line.time).for_each(untie);
    }
    let mut events = Vec::new();
    let mut open: Option<Draft<'_, 'a>> = None;
    for (index, piece) in pieces.iter().enumerate() {
        if !open.as_ref().is_some_and(|draft| draft.takes(piece, &pieces[index + 1..])) {
            events.extend(open.take().and_then(Draft::finish));
        }
        open.get_or_insert_with(|| Draft::new(piece)).add(piece);
    }
    events.extend(open.and_then(Draft::finish));
    events
}

/// Records of one instant come in no order, so they are put in that of a trace. The second copy of a line goes after
/// the first copies of all others, which parts the traces of an error that struck twice.
fn untie(pieces: &mut [Piece<'_>]) {
    if pieces.len() < 2 {
        return;
    }
    let mut copies: BTreeMap<String, usize> = BTreeMap::new();
    let mut keys = BTreeMap::new();
    for piece in &*pieces {
        let stated = piece.record.level.filter(|_| piece.is_message());
        let mut copy = 0;
        if stated != Some(Level::Info) || piece.part == Part::Header {
            let seen = copies.entry(line::masked(&piece.record.text, line::MOST_WORDS)).or_default();
            copy = *seen;
            *seen += 1;
        }
        keys.insert(std::ptr::from_ref(piece.line), (copy, stated.is_none(), stated, piece.part));
    }
    pieces.sort_by_cached_key(|piece| keys.get(&std::ptr::from_ref(piece.line)).copied());
}

impl<'a> Piece<'a> {
    fn new(line: &'a LogLine) -> Self {
        let record = layout::read(&line.message);
        // A record with a layout is a message, whatever its text looks like.
        let is_bare = matches!(record.text, Cow::Borrowed(text) if text.len() == line.message.len());
        let first = record.text.lines().find(|it| !it.trim().is_empty()).unwrap_or_default();
        let part = if is_bare || line.message.contains('\x1b') { part::of(first) } else { Part::Text };
        Self { line, record, part }
    }

    fn is_message(&self) -> bool {
        matches!(self.part, Part::Text | Part::Header)
    }

    /// Whether a logger began it, with a level or a time.
    fn is_logged(&self) -> bool {
        let is_stamped =
            self.line.message.trim_start_matches('[').starts_with(|c: char| c.is_ascii_digit() || c == '{');
        self.is_message() && (self.record.level.is_some() || is_stamped)
    }
}

/// An event that may yet go on.
struct Draft<'p, 'a> {
    first: &'p Piece<'a>,
    newest: &'p Piece<'a>,
    /// Its lines that are not frames.
    said: Vec<(Part, &'p str)>,
    /// The part of its last line.
    last: Part,
    has_frames: bool,
    has_exception: bool,
    /// Python has begun a traceback and not yet named the exception.
    in_traceback: bool,
    place: Option<Place<'a>>,
}

impl<'p, 'a> Draft<'p, 'a> {
    fn new(first: &'p Piece<'a>) -> Self {
        Self {
            first,
            newest: first,
            said: Vec::new(),
            last: Part::Text,
            has_frames: false,
            has_exception: false,
            in_traceback: false,
            place: None,
        }
    }

    fn stated(&self) -> Option<Level> {
        self.first.record.level.filter(|_| self.first.is_message())
    }

    fn takes(&self, next: &Piece<'_>, later: &[Piece<'_>]) -> bool {
        if self.newest.line.time.zip(next.line.time).is_some_and(|(a, b)| elapsed(a, b) > GAP_SECONDS) {
            return false;
        }
        if self.last == Part::Header {
            return next.part != Part::Header;
        }
        let is_trace = self.has_frames || self.has_exception;
        let is_trouble = self.stated().is_some_and(|level| level > Level::Info);
        match next.part {
            Part::Header => false,
            Part::Frame => true,
            Part::PythonFrame => self.in_traceback || is_trouble || is_trace,
            Part::Traceback => self.last == Part::Chain || (is_trouble && !is_trace),
            Part::Exception => self.in_traceback || (is_trouble && !is_trace),
            Part::Cause | Part::Indented => is_trace || is_trouble || self.in_traceback,
            Part::Chain | Part::Property => is_trace || self.in_traceback,
            // A trimmed source line, which may well say "error".
            Part::Text if self.last == Part::PythonFrame => {
                !next.line.message.starts_with(|c: char| c.is_ascii_digit() || c == '{')
            }
            Part::Text if next.is_logged() => false,
            Part::Text if self.in_traceback => true,
            Part::Text => {
                let mut message = later.iter().take(MOST_MESSAGE_LINES).take_while(|it| !it.is_logged());
                let ending = message.find(|it| !matches!(it.part, Part::Text | Part::Indented));
                self.has_exception && ending.is_some_and(|it| matches!(it.part, Part::Frame | Part::Cause))
            }
        }
    }

    fn add(&mut self, piece: &'p Piece<'a>) {
        self.newest = piece;
        let lines = piece.record.text.lines().filter(|line| !line.trim().is_empty()).take(MOST_LINES);
        for (index, line) in lines.enumerate() {
            let part = match if index == 0 { piece.part } else { part::of(line) } {
                Part::Text if self.in_traceback && part::ends_traceback(line) => Part::Exception,
                Part::Text | Part::Indented | Part::Property if self.in_traceback => Part::Frame,
                part => part,
            };
            self.last = part;
            match part {
                Part::Frame => self.has_frames = true,
                Part::Traceback | Part::PythonFrame => (self.has_frames, self.in_traceback) = (true, true),
                Part::Chain => {}
                _ => {
                    self.has_exception |= matches!(part, Part::Exception | Part::Cause);
                    self.in_traceback = false;
                    if self.said.len() == MOST_SAID {
                        self.said.remove(MOST_SAID / 2);
                    }
                    self.said.push((part, line.trim()));
                }
            }
        }
        // Only Python lists the innermost frame last.
        if self.stated() != Some(Level::Info) && (self.place.is_none() || piece.part == Part::PythonFrame) {
            self.place = frame::find(&piece.line.message).or(self.place);
        }
    }

    fn finish(self) -> Option<Event<'a>> {
        let said: Vec<&str> = self.said.iter().map(|(_, text)| *text).collect();
        let (head, stated) = (*said.first()?, self.stated());
        let has_trace = self.has_frames || self.has_exception;
        let told = match stated {
            Some(Level::Info) => None,
            _ => account::read(&said, wording::is_servers(&self.first.line.message)),
        };
        let level = match stated {
            Some(level) => level,
            None if has_trace || told.is_some() => Level::Error,
            None => self.first.record.level.unwrap_or_else(|| line::suggested_level(head)),
        };
        let last = |part| self.said.iter().rposition(|(it, _)| *it == part);
        let told_by = told.as_ref().map(|(root, _)| *root).filter(|root| self.said[*root].0 != Part::Property);
        let after_header = (self.first.part == Part::Header && said.len() > 1).then_some(1);
        let root = told_by.or(last(Part::Cause)).or(last(Part::Exception)).or(after_header);
        let words = match root.map(|root| without_lead(said[root])).filter(|root| !head.contains(root)) {
            Some(root) => [head, root].map(|it| line::masked(without_lead(it), line::MOST_WORDS / 2)).join(" ← "),
            None => line::masked(without_lead(head), line::MOST_WORDS),
        };
        Some(Event {
            line: self.first.line,
            is_success: level == Level::Info && said.iter().take(2).any(|text| wording::is_success(text)),
            level,
            words,
            account: told.map(|(_, account)| account),
            place: self.place.filter(|_| level == Level::Error),
            has_trace: self.has_frames,
        })
    }
}

fn without_lead(line: &str) -> &str {
    ["Caused by: ", "---> ", "[cause]: "].iter().find_map(|lead| line.strip_prefix(lead)).unwrap_or(line)
}
