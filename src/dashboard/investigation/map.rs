//! The service map: the cause, its victims, and the services next to them.

use std::collections::{BTreeMap, BTreeSet};

use maud::{Markup, html};
use sentinel_domain::{
    ServiceName,
    conclusion::{Role, Subject},
    figure::count,
    finding::{CallGraph, WaitsOnCallee, found},
};
use sentinel_engine::StatusView;

use super::{View, graph};
use crate::{account, dashboard::parts::section};

const NODE: (f64, f64) = (168.0, 42.0);
const CELL: (f64, f64) = (180.0, 78.0);
/// A name with more letters than the first is squeezed, and with more than the second it is cut.
const LETTERS: (usize, usize) = (19, 24);
/// Beyond this many services or calls, only those near the fault are drawn.
const FEW: usize = 8;

/// The style sheet shows one of the two, by the screen's width.
const LAYOUTS: [Layout; 2] =
    [Layout { class: "wide", columns: 4, most: 12 }, Layout { class: "slim", columns: 2, most: 8 }];

struct Layout {
    class: &'static str,
    columns: usize,
    most: usize,
}

/// The most worth showing comes first.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Part {
    Cause,
    Suspect,
    Victim,
    /// It suffers, and nothing shows why.
    Affected,
    AtRisk,
    Other,
}

impl Part {
    fn class_and_name(self) -> (&'static str, &'static str) {
        match self {
            Self::Cause => ("cause", "Cause"),
            Self::Suspect => ("suspect", "Suspect"),
            Self::Victim => ("victim", "Victim"),
            Self::Affected => ("victim", "Affected"),
            Self::AtRisk => ("other", "At risk"),
            Self::Other => ("other", ""),
        }
    }
}

pub type Calls<'a> = BTreeSet<(&'a ServiceName, &'a ServiceName)>;
pub type Parts<'a> = BTreeMap<&'a ServiceName, Part>;

/// What a map calls its boxes and arrows.
pub struct Wording {
    pub title: &'static str,
    pub noun: &'static str,
    pub verb: &'static str,
    pub legend: &'static str,
    pub unlinked: &'static str,
}

const WORDING: Wording = Wording {
    title: "Service map",
    noun: "service",
    verb: "calls",
    legend: "An arrow is a call.",
    unlinked: "No source says who calls whom.",
};

pub fn map(view: &View) -> Markup {
    let calls = calls(view.status);
    let parts = parts(view.status, &calls);
    if view.status.data.is_some() || (calls.is_empty() && parts.len() < 2) {
        return html! {};
    }
    let paged = view.status.alert.service.as_ref();
    let ranked = ranked(&parts, &calls, paged);
    let beyond_services = view.status.suspects.first().map(|it| &it.subject);
    let beyond_services =
        beyond_services.filter(|it| view.status.diagnosis.is_some() && !matches!(it, Subject::Service(_)));
    let note = html! { @if let Some(subject) = beyond_services { p { "The cause is " strong { (subject) } "." } } };
    draw(&WORDING, &parts, &calls, &ranked, paged, note)
}

/// `ranked` are those worth a box, the most important first.
pub fn draw(
    wording: &Wording,
    parts: &Parts,
    calls: &Calls,
    ranked: &[&ServiceName],
    paged: Option<&ServiceName>,
    note: Markup,
) -> Markup {
    let content = html! {
        (note)
        @for layout in &LAYOUTS {
            @let shown = &ranked[..ranked.len().min(layout.most)];
            div class=(layout.class) {
                (drawing(wording.title, shown, parts, calls, paged, layout.columns))
                p.quiet {
                    @if calls.is_empty() { (wording.unlinked) } @else { (wording.legend) }
                    @if shown.len() < parts.len() {
                        " These are the " (shown.len()) " that matter most here, of " (parts.len()) "."
                    }
                }
            }
        }
        details #every-service {
            summary { "All " (count(parts.len(), wording.noun)) ", as text" }
            dl.facts {
                @for service in in_order(parts) {
                    @let own = calls.iter().filter(|call| call.0 == service);
                    @let callees: Vec<_> = own.map(|call| call.1.as_str()).collect();
                    dt { (service) }
                    dd {
                        strong { (parts[service].class_and_name().1) }
                        @if !callees.is_empty() { " " span.quiet { (wording.verb) " " (callees.join(", ")) } }
                    }
                }
            }
        }
    };
    section("map", wording.title, content)
}

fn calls(status: &StatusView) -> Calls<'_> {
    let listed =
        found::<CallGraph>(&status.evidence).flat_map(|(_, it)| &it.dependencies).map(|it| (&it.caller, &it.callee));
    let waited = found::<WaitsOnCallee>(&status.evidence).map(|(_, it)| (&it.service, &it.callee));
    listed.chain(waited).filter(|(caller, callee)| caller != callee).collect()
}

fn parts<'a>(status: &'a StatusView, calls: &Calls<'a>) -> Parts<'a> {
    let mut parts: Parts = calls.iter().flat_map(|call| [(call.0, Part::Other), (call.1, Part::Other)]).collect();
    if status.all_clear.is_some() {
        return parts;
    }
    if let Some(triage) = &status.triage {
        parts.extend(triage.blast_radius.iter().flat_map(|it| &it.at_risk).map(|service| (service, Part::AtRisk)));
        parts.extend(triage.affected.iter().map(|it| (&it.service, Part::Affected)));
    }
    let victims = status.service_reports.iter().filter(|it| it.role == Role::Victim);
    let victims = victims.map(|it| (&it.service, Part::Victim));
    let named = |place: usize| match &status.suspects.get(place)?.subject {
        Subject::Service(service) => Some(service),
        _ => None,
    };
    if status.diagnosis.is_none() {
        parts.extend((0..account::LIKELIEST).filter_map(named).map(|service| (service, Part::Suspect)));
        parts.extend(victims.filter(|(service, _)| Some(*service) != named(0)));
        return parts;
    }
    // One that suffers and is known not to be at fault is a victim, with or without an investigator of its own.
    for cleared in &status.ruled_out {
        if let Subject::Service(service) = &cleared.subject
            && let Some(part @ Part::Affected) = parts.get_mut(service)
            && calls.iter().any(|call| call.0 == service && Some(call.1) == named(0))
        {
            *part = Part::Victim;
        }
    }
    parts.extend(victims);
    for subject in status.conflicts.iter().flat_map(|it| &it.between) {
        if let Subject::Service(service) = subject {
            parts.insert(service, Part::Suspect);
        }
    }
    parts.extend(named(0).map(|service| (service, Part::Cause)));
    parts
}

pub fn in_order<'a>(parts: &Parts<'a>) -> Vec<&'a ServiceName> {
    let mut services: Vec<_> = parts.keys().copied().collect();
    services.sort_by_key(|service| parts[service]);
    services
}

/// Those that play a part, and then those that are one call away from the most of them.
fn ranked<'a>(parts: &Parts<'a>, calls: &Calls<'a>, paged: Option<&ServiceName>) -> Vec<&'a ServiceName> {
    let is_involved = |service: &ServiceName| parts[service] < Part::AtRisk || Some(service) == paged;
    let mut nearness: BTreeMap<&ServiceName, usize> = BTreeMap::new();
    for (one, other) in
        calls.iter().flat_map(|call| [(call.0, call.1), (call.1, call.0)]).filter(|it| is_involved(it.1))
    {
        *nearness.entry(one).or_default() += if parts[other] <= Part::Suspect { 3 } else { 1 };
    }
    let mut services = in_order(parts);
    if !nearness.is_empty() {
        services.retain(|service| is_involved(service) || nearness.contains_key(service));
    }
    services.sort_by_key(|service| {
        let first = (parts[service] > Part::Suspect, Some(*service) != paged, !is_involved(service));
        (first, std::cmp::Reverse(nearness.get(service)))
    });
    let is_close = |service: &ServiceName| is_involved(service) || nearness.get(service).is_none_or(|it| *it >= 3);
    let kept = services.iter().filter(|service| is_close(service)).count().max(FEW);
    services.truncate(kept);
    services
}

fn drawing(
    title: &str,
    shown: &[&ServiceName],
    parts: &Parts,
    calls: &Calls,
    paged: Option<&ServiceName>,
    columns: usize,
) -> Markup {
    let index = |service| shown.iter().position(|it| *it == service);
    let suffers = |node: usize| parts[shown[node]] < Part::AtRisk;
    let mut calls: Vec<_> = calls.iter().filter_map(|call| index(call.0).zip(index(call.1))).collect();
    if calls.len() > FEW && (0..shown.len()).any(suffers) {
        // Calls between bystanders would bury the ones that matter.
        calls.retain(|call| {
            suffers(call.0) || suffers(call.1) || [call.0, call.1].iter().any(|it| Some(shown[*it]) == paged)
        });
    }
    calls.sort_by_key(|call| suffers(call.0) && suffers(call.1));
    let rows = graph::rows(shown.len(), &calls, columns);
    let width = rows.iter().map(Vec::len).max().unwrap_or(0).max(2) as f64 * CELL.0;
    let height = rows.len() as f64 * CELL.1 - (CELL.1 - NODE.1) + 4.0;
    let mut centres = vec![(0.0, 0.0); shown.len()];
    for (row, nodes) in rows.iter().enumerate() {
        for (place, node) in nodes.iter().enumerate() {
            let x = width / 2.0 + (place as f64 - (nodes.len() - 1) as f64 / 2.0) * CELL.0;
            centres[*node] = (x, row as f64 * CELL.1 + NODE.1 / 2.0 + 2.0);
        }
    }
    html! {
        svg.map width=(width) viewBox={ "0 0 " (width) " " (height) } role="img"
            aria-label={ "The " (title.to_lowercase()) ", which follows as text" } {
            @for &(caller, callee) in &calls {
                path.call.harmful[suffers(caller) && suffers(callee)]
                    d=(arrow(centres[caller], centres[callee], &centres)) {}
            }
            @for (service, (x, y)) in shown.iter().zip(&centres) {
                @let (class, name) = parts[service].class_and_name();
                g class=(class) {
                    title { (service) }
                    rect x=(x - NODE.0 / 2.0) y=(y - NODE.1 / 2.0) width=(NODE.0) height=(NODE.1) rx="8" {}
                    @let squeezed = (service.chars().count() > LETTERS.0).then_some(NODE.0 - 14.0);
                    text x=(x) y=(y + if name.is_empty() { 4.0 } else { -3.0 }) textLength=[squeezed]
                        lengthAdjust="spacingAndGlyphs" {
                        (shortened(service))
                    }
                    @if !name.is_empty() { text.part x=(x) y=(y + 13.0) { (name) } }
                }
            }
        }
    }
}

/// It swerves round a box in its way, since passing behind one would look like two calls.
fn arrow(from: (f64, f64), to: (f64, f64), boxes: &[(f64, f64)]) -> String {
    let down = if to.1 > from.1 { 1.0 } else { -1.0 };
    let (gap, rows) = (CELL.1 - NODE.1, ((to.1 - from.1).abs() / CELL.1).round() as usize);
    let (mut x, mut y) = (from.0, from.1 + down * NODE.1 / 2.0);
    let mut path = format!("M{x} {y}");
    for row in 1..=rows {
        let centre = from.1 + down * row as f64 * CELL.1;
        let straight = from.0 + (to.0 - from.0) * row as f64 / rows as f64;
        let in_the_way = boxes.iter().find(|it| row < rows && it.1 == centre && (it.0 - straight).abs() < CELL.0 / 2.0);
        let next = in_the_way.map_or(straight, |it| it.0 + (CELL.0 / 2.0 - 1.0).copysign(straight - it.0)).round();
        let (middle, end) = (y + down * gap / 2.0, y + down * gap);
        path += &format!("C{x} {middle} {next} {} {next} {end}", middle - down * 6.0);
        (x, y) = (next, if row < rows { end + down * NODE.1 } else { end });
        path += &format!("V{y}");
    }
    path + &format!("m-4 {back}l4 {forth}l4 {back}", back = -6.0 * down, forth = 6.0 * down)
}

/// Names often differ only at their ends.
pub fn shortened(name: &str) -> String {
    let letters: Vec<char> = name.chars().collect();
    match letters.len().checked_sub(LETTERS.1 / 2 - 1).filter(|_| letters.len() > LETTERS.1) {
        Some(tail) => letters[..LETTERS.1 / 2].iter().chain(&['…']).chain(&letters[tail..]).collect(),
        None => name.to_owned(),
    }
}
