//! The list of Investigations.

use maud::{Markup, html};
use sentinel_domain::{
    digest::word,
    lifecycle::{Status, Summary},
    trigger::Kind,
    upshot::{Grounds, Upshot},
};
use sentinel_store::{Listed, Page, Selection};

use super::{
    Reader,
    frame::{self, Tab, Updates},
    parts::{self, sentence},
    paths, scenarios,
};
use crate::playground::Offer;

/// In a storm the others are a click away.
const MOST_WAITING: usize = 25;

const STATUSES: [Status; 5] =
    [Status::WaitingForApproval, Status::Running, Status::Completed, Status::InsufficientConfidence, Status::Failed];

pub struct Listing<'a> {
    pub selection: Selection,
    pub is_first: bool,
    /// They come before the page, which leaves them out.
    pub waiting: Vec<Listed>,
    pub page: Page,
    pub offers: &'a [Offer],
}

pub fn list(reader: &Reader, Listing { selection, is_first, mut waiting, page, offers }: Listing) -> Markup {
    waiting.sort_by_key(|it| (it.summary.expires_at.is_none(), it.summary.expires_at));
    let (search, status) = (selection.search.as_str(), selection.status.map(word).unwrap_or_default());
    let path = |status, cursor| paths::with_query("/", &[("q", search), ("status", status), ("cursor", cursor)]);
    let is_whole = is_first && search.is_empty() && selection.status.is_none();
    let is_empty = waiting.is_empty() && page.investigations.is_empty();
    let has_offers = is_whole && !offers.is_empty();

    let content = html! {
        @if has_offers { (scenarios::scenarios(reader, offers)) }
        div.heading #heading {
            @if has_offers { h2.large { "Investigations" } } @else { h1 { "Investigations" } }
            @if !(is_whole && is_empty) { (search_form(&selection)) }
        }
        @if !waiting.is_empty() {
            section #waiting {
                h2 { "Waiting for approval" }
                (rows(reader, waiting.iter().take(MOST_WAITING)))
                @if waiting.len() > MOST_WAITING {
                    p { a href=(path("waiting_for_approval", "")) { "More are waiting. See them all." } }
                }
            }
        }
        section #others {
            @if !page.investigations.is_empty() {
                @if !waiting.is_empty() { h2 { "Everything else" } }
                (rows(reader, page.investigations.iter()))
            } @else if page.next_cursor.is_some() {
                p.card.empty { "Nothing matches among these, and there are older ones to search." }
            } @else if is_empty {
                (nothing(is_whole, has_offers))
            }
            nav.pages aria-label="Pages" {
                @if !is_first { a.button href=(path(&status, "")) { "Newest" } }
                @if let Some(next) = &page.next_cursor { a.button href=(path(&status, next)) rel="next" { "Older" } }
            }
        }
    };
    let title =
        if waiting.is_empty() { "Investigations".to_owned() } else { format!("({}) Investigations", waiting.len()) };
    // A search may read thousands of rows.
    let updates = if search.is_empty() { Updates::Often } else { Updates::Seldom };
    frame::signed_in(reader, Tab::Investigations, &title, updates, content)
}

fn search_form(selection: &Selection) -> Markup {
    html! {
        form.row #search role="search" action="/" {
            input type="search" name="q" value=(selection.search) maxlength="200" aria-label="Search"
                placeholder="Title, service or id";
            select name="status" aria-label="Status" {
                option value="" { "Any status" }
                @for status in STATUSES {
                    option value=(word(status)) selected[selection.status == Some(status)] {
                        (sentence(word(status).replace('_', " ")))
                    }
                }
            }
            button { "Search" }
        }
    }
}

fn nothing(is_whole: bool, has_offers: bool) -> Markup {
    html! {
        div.card.empty {
            @if !is_whole {
                p { "No Investigation matches. " a href="/" { "Show them all." } }
            } @else if has_offers {
                p { "None yet. Start a scenario, and it appears here." }
            } @else {
                p { strong { "No Investigations yet." } }
                p { "One appears here as soon as PagerDuty or an alert reaches this service. To send one by hand:" }
                pre { "sentinel trigger --incident ID --service NAME" }
            }
        }
    }
}

fn rows<'a>(reader: &Reader, investigations: impl Iterator<Item = &'a Listed>) -> Markup {
    html! {
        table.list {
            thead {
                tr {
                    @for heading in ["Status", "Alert", "Service", "Confidence", "Age"] { th scope="col" { (heading) } }
                }
            }
            tbody {
                @for Listed { id, summary, created_at, .. } in investigations {
                    @let upshot = upshot_of(summary);
                    tr id=(id) {
                        td {
                            (parts::upshot(upshot))
                            @if summary.status == Status::Running { div.quiet { (sentence(summary.phase)) } }
                            @if let Some(until) = summary.expires_at.filter(|_| upshot == Upshot::WaitingForApproval) {
                                div { (parts::time_left(until, reader.now)) }
                            }
                        }
                        td.title {
                            a href=(paths::of(id, "")) {
                                @if summary.title.is_empty() { (summary.external_id) } @else { (summary.title) }
                            }
                            div.quiet {
                                (kind(summary.kind)) " " (summary.external_id)
                                @if let Some(cause) = &summary.cause { " · cause: " strong { (cause) } }
                            }
                        }
                        td { (summary.service.as_deref().unwrap_or_default()) }
                        td {
                            @let confidence = summary.confidence.filter(|_| upshot != Upshot::NothingWrong);
                            @if let Some(confidence) = confidence { (parts::confidence(confidence, "")) }
                        }
                        td.quiet { (parts::age(*created_at, reader.now)) }
                    }
                }
            }
        }
    }
}

pub(super) fn kind(kind: Kind) -> String {
    sentence(word(kind))
}

/// A Supervisor that gives up sets only the status.
fn upshot_of(summary: &Summary) -> Upshot {
    let (status, confidence) = (summary.status, summary.confidence);
    let plain =
        Grounds { status, confidence, is_all_clear: false, has_lapsed: false, rollback: None, outside_change: None };
    summary.upshot.filter(|_| status != Status::Failed).unwrap_or_else(|| Upshot::of(plain))
}
