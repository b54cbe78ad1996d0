//! The mode switch.

use maud::{Markup, html};
use sentinel_domain::mode::{Mode, Switch};

use super::{
    Reader,
    parts::{self, form, hidden, section},
    paths,
};
use crate::modes::Overview;

const MOST_SWITCHES: usize = 5;

const CHOICES: [(Mode, &str); 3] = [
    (Mode::DryRun, "Sends nothing, and records what it would have sent."),
    (Mode::Advise, "Sends messages, and asks for no approval."),
    (Mode::Live, "Asks for approval, and carries out an approved rollback."),
];

pub fn modes(reader: &Reader, overview: &Overview) -> Markup {
    let may_choose = |mode| reader.csrf.is_some() && (reader.is_a_person() || mode <= overview.mode);
    let choices = html! {
        // Keyed by the mode, so that another person's switch replaces a choice that was not sent.
        fieldset.choices id={ "mode-" (overview.mode) } {
            legend { "The installation is in " code { (overview.mode) } }
            @for (mode, meaning) in CHOICES {
                label {
                    input type="radio" name="mode" value=(mode) checked[mode == overview.mode]
                        disabled[!may_choose(mode)];
                    span { code { (mode) } " " span.quiet { (meaning) } }
                }
            }
        }
    };
    let own: Vec<_> = overview.services.iter().filter(|it| !it.follows_installation).collect();
    let content = html! {
        @if reader.csrf.is_some() {
            (form(reader, paths::MODE, html! { (choices) button { "Switch" } }))
        } @else {
            (choices)
        }
        @if !reader.is_a_person() { p.quiet { "Raising a mode needs a personal token." } }
        @if !own.is_empty() {
            h3 { "Services with a mode of their own" }
            @for it in own {
                div.row id={ "mode-of-" (it.service) } {
                    span { strong { (it.service) } " is in " code { (it.mode) } }
                    (form(reader, paths::MODE, html! {
                        (hidden("service", &it.service)) (hidden("mode", "follow"))
                        button.plain { "Follow the installation" }
                    }))
                }
            }
        }
        @if reader.csrf.is_some() {
            details #one-mode { summary { "Switch one service" } (form(reader, paths::MODE, one_service(overview))) }
        }
        @if !overview.switches.is_empty() {
            details #switches {
                summary { "Latest switches" }
                ul { @for switch in overview.switches.iter().take(MOST_SWITCHES) { (past(reader, switch)) } }
            }
        }
    };
    section("modes", "Mode", content)
}

fn one_service(overview: &Overview) -> Markup {
    html! {
        div.row {
            input name="service" list="services" aria-label="Service" placeholder="Service" required;
            datalist #services { @for it in &overview.services { option value=(it.service) {} } }
            select name="mode" aria-label="Its mode" { @for (mode, _) in CHOICES { option { (mode) } } }
            button { "Switch" }
        }
    }
}

fn past(reader: &Reader, Switch { service, mode, by, at }: &Switch) -> Markup {
    html! {
        li {
            (by) " switched " (service.as_deref().unwrap_or("the installation")) " to "
            @if let Some(mode) = mode { code { (mode) } } @else { "follow the installation" }
            " " span.quiet { (parts::age(*at, reader.now)) }
        }
    }
}
