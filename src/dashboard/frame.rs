//! What surrounds every page.

use maud::{DOCTYPE, Markup, PreEscaped, html};

use super::{
    Reader,
    assets::{self, ICON, SCRIPT, STYLE},
    parts::form,
    paths,
};

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Tab {
    Investigations,
    Supervision,
}

/// When the script brings a page up to date.
pub enum Updates {
    Never,
    /// Every few seconds.
    Often,
    Seldom,
    /// Whenever this stream has an event.
    On(String),
}

pub fn signed_in(reader: &Reader, tab: Tab, title: &str, updates: Updates, content: Markup) -> Markup {
    let tabs = [(Tab::Investigations, "/", "Investigations"), (Tab::Supervision, paths::SUPERVISION, "Supervision")];
    let bar = html! {
        nav aria-label="Main" {
            @for (own, path, name) in tabs {
                a href=(path) aria-current=[(own == tab).then_some("true")] { (name) }
            }
        }
        div.who {
            span.quiet { (reader.principal) }
            (form(reader, paths::SIGN_OUT, html! { button.plain { "Sign out" } }))
        }
    };
    let page = (!matches!(updates, Updates::Never)).then_some(&reader.page);
    let events = if let Updates::On(events) = &updates { Some(events) } else { None };
    let body = html! {
        a.skip href="#main" { "Skip to the content" }
        header.bar { a.brand href="/" { "SENTINEL" } (bar) }
        p #offline role="status" {}
        main #main data-page=[page] data-events=[events] data-seldom[matches!(updates, Updates::Seldom)] { (content) }
    };
    document(title, served(), body)
}

pub fn signed_out(title: &str, content: Markup) -> Markup {
    document(title, served(), html! { header.bar { a.brand href="/" { "SENTINEL" } } main.narrow { (content) } })
}

pub fn in_a_file(title: &str, content: Markup) -> Markup {
    let head = html! {
        meta http-equiv="Content-Security-Policy" content=(assets::policy_of_a_file());
        meta name="referrer" content="no-referrer";
        style { (PreEscaped(STYLE.text)) }
    };
    document(title, head, html! { header.bar { span.brand { "SENTINEL" } } main { (content) } })
}

fn served() -> Markup {
    html! {
        link rel="stylesheet" href=(STYLE.path());
        link rel="icon" href=(ICON.path()) type=(ICON.media_type);
        script type="module" src=(SCRIPT.path()) {}
    }
}

fn document(title: &str, head: Markup, body: Markup) -> Markup {
    html! {
        (DOCTYPE)
        html lang="en" {
            head {
                meta charset="utf-8";
                meta name="viewport" content="width=device-width, initial-scale=1";
                meta name="color-scheme" content="light dark";
                title { (title) " · SENTINEL" }
                (head)
            }
            body { (body) }
        }
    }
}
