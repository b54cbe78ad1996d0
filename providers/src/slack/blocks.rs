//! A message as Block Kit, within Slack's limits whatever it holds.

use sentinel_domain::{
    Digest, InvestigationId, Name,
    message::{Button, Buttons, Line, Message, Offer, Section},
};
use serde_json::{Value, json};

use super::{
    interaction,
    mrkdwn::{bold, cut, escape, inert, length, link, mention, unlinked},
};

const HEADER: usize = 150;
const SECTION: usize = 3000;
const QUESTION: usize = 300;
const HEADLINE: usize = 1000;
const TITLE: usize = 150;
const MOST_MENTIONS: usize = 25;
/// With the blocks into which long ones are split, and those around them, this stays under Slack's 50.
const MOST_SECTIONS: usize = 25;
/// A line with less room than this is left out rather than cut.
const SHORTEST_CUT: usize = 40;
const CUT_NOTE: &str = "Cut to fit Slack. `sentinel status` shows all of it.";

/// How much text the sections may have between them.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Room {
    /// Slack has been seen to refuse a message at about 13,000 characters.
    Full = 10_000,
    Tight = 3000,
}

/// What the id of a message's first block begins with. A search finds the message by it.
pub(super) fn tag(marker: &Name) -> String {
    format!("sentinel.{}.", Digest::of(marker).short(32))
}

/// The top-level `text`, which is what a notification shows.
pub(super) fn notification(message: &Message) -> String {
    let words: Vec<_> = [cut(&unlinked(headline(message)), HEADLINE)].into_iter().chain(mentions(message)).collect();
    words.join(" ")
}

pub(super) fn of(message: &Message, room: Room) -> Vec<Value> {
    let headline = headline(message);
    let mut is_cut = false;
    // A header is too loud for a reply, and too short for some headlines.
    let mut blocks = vec![if message.place.thread.is_none() && length(&escape(headline)) <= HEADER {
        json!({"type": "header", "text": plain(&escape(headline))})
    } else {
        is_cut |= length(&inert(headline)) + 2 > HEADLINE;
        section(&bold(headline, HEADLINE))
    }];

    let mut drafts: Vec<_> = message.sections.iter().filter_map(Draft::of).take(MOST_SECTIONS + 1).collect();
    is_cut |= drafts.len() > MOST_SECTIONS;
    drafts.truncate(MOST_SECTIONS);
    let share = fair_share(drafts.iter().map(Draft::length).collect(), room as usize);
    for draft in drafts {
        let rows = draft.fit(share, &mut is_cut);
        blocks.extend(pack(rows).iter().map(|text| section(text)));
    }
    if is_cut {
        blocks.push(json!({"type": "context", "elements": [markup(CUT_NOTE)]}));
    }

    let mentions: Vec<_> = mentions(message).collect();
    blocks.extend((!mentions.is_empty()).then(|| section(&mentions.join(" "))));
    blocks.extend(message.buttons.as_ref().map(actions));
    blocks.extend(message.rates.as_ref().map(ratings));
    // Slack asks for new block ids with each version of a message.
    let (tag, version) = (tag(&message.marker), Digest::of(&blocks));
    blocks[0]["block_id"] = format!("{tag}{}", version.short(12)).into();
    blocks
}

/// Slack refuses empty text.
fn headline(message: &Message) -> &str {
    if message.headline.is_empty() { "SENTINEL" } else { &message.headline }
}

fn mentions(message: &Message) -> impl Iterator<Item = String> {
    message.mentions.iter().filter_map(|user| mention(user)).take(MOST_MENTIONS)
}

/// One line of markup. Only its text may be cut.
struct Row {
    text: String,
    link: String,
}

impl Row {
    /// With its line break.
    fn length(&self) -> usize {
        length(&self.text) + length(&self.link) + 1
    }
}

struct Draft {
    title: Option<String>,
    rows: Vec<Row>,
}

impl Draft {
    /// `None` if it would be empty. Several lines under a title are a list; other lines are prose.
    fn of(section: &Section) -> Option<Self> {
        let title = section.title.as_ref().filter(|title| !title.is_empty()).map(|title| bold(title, TITLE));
        let bullet = if title.is_some() && section.lines.len() > 1 { "• " } else { "" };
        let row = |line: &Line| {
            let link = line.link.as_ref().and_then(|url| link(url, "view")).map(|link| format!("  {link}"));
            let is_blank = line.text.is_empty() && link.is_none();
            (!is_blank).then(|| Row { text: format!("{bullet}{}", inert(&line.text)), link: link.unwrap_or_default() })
        };
        let rows: Vec<_> = section.lines.iter().filter_map(row).collect();
        (title.is_some() || !rows.is_empty()).then_some(Self { title, rows })
    }

    fn title_length(&self) -> usize {
        self.title.as_ref().map_or(0, |title| length(title) + 1)
    }

    fn length(&self) -> usize {
        self.title_length() + self.rows.iter().map(|row| row.length().min(SECTION)).sum::<usize>()
    }

    /// Its lines, each of which fits a block, as far as `share` goes. It says how many are left out.
    fn fit(self, share: usize, is_cut: &mut bool) -> Vec<String> {
        let (mut left, count) = (share.saturating_sub(self.title_length()), self.rows.len());
        let mut lines = Vec::from_iter(self.title);
        for (index, mut row) in self.rows.into_iter().enumerate() {
            let room = left.min(SECTION);
            if row.length() > room {
                *is_cut = true;
                if room < SHORTEST_CUT {
                    lines.push(format!("_… and {} more_", count - index));
                    break;
                }
                if length(&row.link) > room / 2 {
                    row.link.clear();
                }
                row.text = cut(&row.text, room - length(&row.link) - 1);
            }
            left = left.saturating_sub(row.length());
            lines.push(row.text + &row.link);
        }
        lines
    }
}

/// The most that any one section may have. Short ones stay whole, so a long list cannot push out what follows it.
fn fair_share(mut lengths: Vec<usize>, mut room: usize) -> usize {
    lengths.sort_unstable();
    for (index, length) in lengths.iter().enumerate() {
        let share = room / (lengths.len() - index);
        if *length > share {
            return share;
        }
        room -= length;
    }
    usize::MAX
}

/// Joins lines into as few blocks' texts as will hold them.
fn pack(lines: Vec<String>) -> Vec<String> {
    let (mut texts, mut used) = (Vec::<String>::new(), 0);
    for line in lines {
        used += 1 + length(&line);
        match texts.last_mut() {
            Some(text) if used <= SECTION => text.extend(["\n", &line]),
            _ => {
                used = length(&line);
                texts.push(line);
            }
        }
    }
    texts
}

fn actions(buttons: &Buttons) -> Value {
    let value = interaction::value(&buttons.investigation_id, &buttons.request_id);
    let button = |button, label| json!({"type": "button", "action_id": interaction::action_id(button), "text": plain(label), "value": value});
    let elements = match &buttons.offer {
        Offer::Decision { question } => {
            let question = if question.is_empty() { "Approve this request?" } else { question };
            let mut approve = button(Button::Approve, "Approve");
            approve["style"] = "primary".into();
            approve["confirm"] = json!({
                "title": plain("Are you sure?"), "text": plain(&cut(&escape(question), QUESTION)),
                "confirm": plain("Approve"), "deny": plain("Cancel"),
            });
            vec![approve, button(Button::Reject, "Reject")]
        }
        Offer::Renewal => vec![button(Button::Renew, "Request again")],
    };
    json!({"type": "actions", "elements": elements})
}

fn ratings(id: &InvestigationId) -> Value {
    let elements = [(true, "Diagnosis right"), (false, "Diagnosis wrong")].map(|(is_right, label)| {
        json!({"type": "button", "action_id": interaction::rating_id(is_right), "text": plain(label), "value": id})
    });
    json!({"type": "actions", "elements": elements})
}

fn section(text: &str) -> Value {
    json!({"type": "section", "text": markup(text)})
}

fn markup(text: &str) -> Value {
    json!({"type": "mrkdwn", "text": text, "verbatim": true})
}

fn plain(text: &str) -> Value {
    json!({"type": "plain_text", "text": text, "emoji": false})
}
