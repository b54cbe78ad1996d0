//! What speaks against the answer or limits it, and what each Service Investigator made of its service.

use maud::{Markup, html};
use sentinel_domain::{conclusion::Role, digest::word, evidence::gaps_in_short};

use super::View;
use crate::{
    account::Tone,
    dashboard::parts::{self, badge, section, sentence},
};

pub fn doubts(view: &View) -> Markup {
    let status = view.status;
    let gaps = gaps_in_short(&status.evidence_gaps);
    html! {
        div #limits {
            @if !status.conflicts.is_empty() {
                (section("conflicts", "In conflict", html! {
                    ul { @for it in &status.conflicts { li { (it.summary) (view.cite(&it.citations)) } } }
                }))
            }
            @if !status.ruled_out.is_empty() {
                (section("ruled-out", "Ruled out", html! {
                    ul { @for it in &status.ruled_out { li { (it.reason) (view.cite(&it.citations)) } } }
                }))
            }
            @if status.confidence.is_some() || !gaps.is_empty() {
                (section("gaps", "What we could not see", html! {
                    @if gaps.is_empty() { p { "Every source answered in full." } }
                    @else { ul { @for gap in &gaps { li { (sentence(gap)) } } } }
                    @if status.evidence_gaps.len() > gaps.len() {
                        details #every-gap {
                            summary { "Each of the " (status.evidence_gaps.len()) " gaps" }
                            ul {
                                @for gap in &status.evidence_gaps {
                                    li { (sentence(gap)) " " code.quiet { (gap.tool) } }
                                }
                            }
                        }
                    }
                }))
            }
        }
    }
}

pub fn reports(view: &View) -> Markup {
    let mut reports: Vec<_> = view.status.service_reports.iter().collect();
    if reports.is_empty() {
        return html! {};
    }
    reports.sort_by_key(|it| it.role != Role::Cause);
    let content = html! {
        p.quiet { "Each read only its own service. Correlation then weighed their Evidence together." }
        ul.reports {
            @for report in reports {
                @let tone = match report.role {
                    Role::Cause => Tone::Bad,
                    Role::Victim => Tone::Call,
                    Role::Healthy => Tone::Good,
                    Role::Unclear => Tone::Doubt,
                };
                li {
                    h3 { (report.service) }
                    div.row {
                        (badge(tone, sentence(word(report.role))))
                        (parts::confidence(report.confidence, " confidence"))
                    }
                    p { (report.summary) (view.cite(&report.citations)) }
                    @for it in &report.conflicts { p { "In conflict: " (it.summary) (view.cite(&it.citations)) } }
                    @for gap in gaps_in_short(&report.evidence_gaps) { p.quiet { (sentence(gap)) } }
                }
            }
        }
    };
    section("reports", "Service Investigators", content)
}
