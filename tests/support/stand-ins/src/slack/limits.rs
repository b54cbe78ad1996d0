//! Block Kit's limits, for the kinds of block that SENTINEL sends. Any other kind is refused.

use std::collections::HashSet;

use serde_json::Value;

use super::items;

/// Slack does not publish it, but has been seen to refuse at about this length.
const MOST_TEXT_IN_ALL: usize = 13_000;

pub(super) fn check(body: &Value) -> Result<(), &'static str> {
    let blocks = &body["blocks"];
    if length(&body["text"]) == 0 && items(blocks).count() == 0 {
        return Err("no_text");
    }
    if length(&body["text"]) > 4000 {
        return Err("msg_too_long");
    }
    let is_a_list = blocks.is_null() || blocks.as_array().is_some_and(|blocks| blocks.len() <= 50);
    if !(is_a_list && has_distinct(blocks, "block_id") && items(blocks).all(is_a_block)) {
        return Err("invalid_blocks");
    }
    if text_in(blocks) > MOST_TEXT_IN_ALL { Err("msg_blocks_too_long") } else { Ok(()) }
}

fn is_a_block(block: &Value) -> bool {
    let elements = &block["elements"];
    let holds = |most| (1..=most).contains(&items(elements).count());
    match block["type"].as_str() {
        Some("header") => is_plain(&block["text"], 150),
        Some("section") => is_text(&block["text"], 3000),
        Some("context") => holds(10) && items(elements).all(|element| is_text(element, 3000)),
        Some("actions") => holds(25) && has_distinct(elements, "action_id") && items(elements).all(is_a_button),
        _ => false,
    }
}

fn is_a_button(button: &Value) -> bool {
    let dialog = &button["confirm"];
    let asks_well = is_plain(&dialog["title"], 100)
        && is_text(&dialog["text"], 300)
        && is_plain(&dialog["confirm"], 30)
        && is_plain(&dialog["deny"], 30);
    button["type"] == "button"
        && is_plain(&button["text"], 75)
        && length(&button["value"]) <= 2000
        && matches!(button["style"].as_str(), None | Some("primary" | "danger"))
        && (dialog.is_null() || asks_well)
}

fn is_plain(object: &Value, most: usize) -> bool {
    object["type"] == "plain_text" && is_text(object, most)
}

fn is_text(object: &Value, most: usize) -> bool {
    let is_well_formed = match object["type"].as_str() {
        Some("plain_text") => object["verbatim"].is_null(),
        Some("mrkdwn") => object["emoji"].is_null(),
        _ => false,
    };
    is_well_formed && (1..=most).contains(&length(&object["text"]))
}

fn has_distinct(list: &Value, id: &str) -> bool {
    let mut seen = HashSet::new();
    items(list).filter_map(|item| item[id].as_str()).all(|id| id.chars().count() <= 255 && seen.insert(id))
}

fn text_in(value: &Value) -> usize {
    match value {
        Value::Array(items) => items.iter().map(text_in).sum(),
        Value::Object(fields) => length(&value["text"]) + fields.values().map(text_in).sum::<usize>(),
        _ => 0,
    }
}

fn length(text: &Value) -> usize {
    text.as_str().map_or(0, |text| text.chars().count())
}
