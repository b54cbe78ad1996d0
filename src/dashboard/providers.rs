//! What one fresh read of each provider found.

use maud::{Markup, html};

use super::{
    Reader,
    frame::{self, Tab, Updates},
    parts::{badge, instant, sentence},
    paths,
};
use crate::{
    account::Tone,
    preflight::{Check, Connectivity, Outcome},
};

pub fn providers(reader: &Reader, Connectivity { providers, problems, warnings, .. }: &Connectivity) -> Markup {
    let content = html! {
        div.heading { h1 { "Providers" } p.quiet { "Read at " (instant(reader.now)) } }
        @for problem in problems { p.notice.bad { (sentence(problem)) "." } }
        section.card {
            dl.facts {
                @for Check { name, outcome } in providers {
                    dt { (name) }
                    dd {
                        @match outcome {
                            Outcome::Ready { detail } => { (badge(Tone::Good, "Ready")) " " (detail) }
                            Outcome::Failed { kind, detail, fix } => {
                                (badge(Tone::Bad, sentence(kind))) " " (detail) div.quiet { (fix) }
                            }
                            Outcome::NotUsed { fix } => { (badge(Tone::Plain, "Not used")) " " span.quiet { (fix) } }
                            Outcome::Replayed => { (badge(Tone::Plain, "Replayed")) " A scenario stands in." }
                        }
                    }
                }
            }
            @if !warnings.is_empty() {
                h2 { "Before production" }
                ul { @for warning in warnings { li { (warning) } } }
            }
        }
        p { a.button href=(paths::SUPERVISION) { "Back to Supervision" } }
    };
    frame::signed_in(reader, Tab::Supervision, "Providers", Updates::Never, content)
}
