//! The pages that anyone may be shown.

use maud::{Markup, html};

use super::{frame, parts::hidden, paths};

pub fn sign_in(next: &str, refusal: Option<&str>, has_link: bool, is_demo: bool) -> Markup {
    let content = html! {
        section.card {
            h1 { "Sign in" }
            @if let Some(refusal) = refusal { p.notice.bad role="alert" { (refusal) } }
            @if is_demo {
                p { "Open the link that " code { "sentinel demo --serve" } " printed in your terminal." }
            } @else {
                form.stack method="post" action=(paths::SIGN_IN) {
                    (hidden("next", next))
                    // A password manager files the token under this name.
                    input hidden autocomplete="username" value="SENTINEL";
                    label for="token" { "Your token" }
                    input #token type="password" name="token" autocomplete="current-password" required autofocus;
                    button.primary { "Sign in" }
                }
                p.quiet { "The operator token can read. To approve, you need a token of your own:" }
                pre { "sentinel token create --name NAME --approver PAGERDUTY_USER_ID" }
                @if has_link { p.quiet { "The link that the service printed when it started signs you in too." } }
            }
        }
    };
    frame::signed_out("Sign in", content)
}

pub fn setback(heading: &str, why: &str, back: &str) -> Markup {
    let content = html! {
        section.card {
            h1 { (heading) }
            p role="alert" { "Why: " (why.trim_end_matches('.')) "." }
            p { a.button href=(back) { "Go back" } }
        }
    };
    frame::signed_out(heading, content)
}
