//! What people have to say: their questions, and their verdict on the Diagnosis.

use maud::{Markup, html};
use sentinel_domain::{lifecycle::Status, question::Exchange};

use super::{View, command};
use crate::{
    account::Tone,
    dashboard::parts::{badge, hidden, section},
};

pub fn follow_up(view: &View) -> Markup {
    let status = view.status;
    let reader = view.reader.filter(|reader| reader.csrf.is_some() && status.status != Status::Failed);
    let form = |name, fields| reader.map_or_else(|| html! {}, |reader| command(reader, &status.id, name, fields));
    let questions = html! {
        @if !status.questions.is_empty() { ul.items #exchanges { @for it in &status.questions { (exchange(it)) } } }
        (form("ask", html! {
            div.row { label.wide { "Question " input name="question" maxlength="2000" required; } button { "Ask" } }
        }))
    };
    let verdict = html! {
        @if status.diagnosis.is_some() {
            div.row #verdicts {
                (form("rate", html! { (hidden("verdict", "right")) button { "SENTINEL is right" } }))
                (form("rate", html! { (hidden("verdict", "wrong")) button { "SENTINEL is wrong" } }))
            }
        }
        (form("rate", html! {
            (hidden("verdict", "wrong"))
            div.row {
                label.wide { "The real cause " input name="cause" maxlength="2000" required; }
                button { "Correct it" }
            }
            p.quiet { "Name the service at fault. Your words replace ours in the Post-Mortem and in memory." }
        }))
    };
    html! {
        div.beside #follow-up {
            @if reader.is_some() || !status.questions.is_empty() { (section("questions", "Questions", questions)) }
            @if reader.is_some() && status.confidence.is_some() { (section("rating", "Was it right?", verdict)) }
        }
    }
}

fn exchange(Exchange { question, answer }: &Exchange) -> Markup {
    html! {
        li id=(question.id) {
            p { strong { (question.question) } span.quiet { " · " (question.by) } }
            @match answer {
                None => p { (badge(Tone::Busy, "Thinking")) },
                Some(answer) => {
                    p { (answer.in_words()) }
                    ul { @for it in &answer.evidence { li { (it.claim) " " span.quiet { (it.source) ", " code { (it.evidence) } } } } }
                }
            }
        }
    }
}
