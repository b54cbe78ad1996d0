//! The demo's choice of scenarios.

use maud::{Markup, html};
use sentinel_domain::Name;

use super::{
    Reader,
    parts::{form, hidden},
    paths,
};
use crate::playground::{MOST_RUNS, Offer, PAUSE};

pub fn scenarios(reader: &Reader, offers: &[Offer]) -> Markup {
    html! {
        section #scenarios {
            h1 { "Start an incident" }
            p.quiet {
                "You are on call. Each scenario is a replay, so nothing real is read or changed. Its sources take "
                (PAUSE.as_millis()) " ms to answer, so that you can watch. The last " (MOST_RUNS) " runs are kept."
            }
            ul.offers {
                @for (place, offer) in offers.iter().enumerate() {
                    li.card {
                        code.quiet { (offer.name) }
                        h2 { (offer.title) }
                        p { (offer.lesson) }
                        (run(reader, &offer.name, html! {
                            button.primary[place == 0] aria-label={ "Start " (offer.name) } { "Start" }
                        }))
                    }
                }
            }
        }
    }
}

pub fn run(reader: &Reader, scenario: &Name, button: Markup) -> Markup {
    form(reader, paths::RUNS, html! { (hidden("scenario", scenario)) (button) })
}
