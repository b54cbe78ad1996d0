//! What a model is told. Each prompt is made afresh from the state, so it never outgrows the context.

use std::collections::{BTreeMap, BTreeSet};

use sentinel_domain::{
    EvidenceId, Redacted, ServiceName,
    conclusion::Conclusion,
    evidence::{Evidence, Source, gaps_in_short},
    figure::listed,
    finding::CallGraph,
    model::{Asking, Probe, Prompt, Wish},
    text,
    time::date_and_clock,
    trigger::Alert,
};

use super::{ModelPolicy, Note, Page};
use crate::{
    Policy,
    ledger::{Findings, Ledger},
};

const LINE_CHARS: usize = 400;
/// Kept for the line that says how much Evidence was left out.
const LAST_LINE_TOKENS: u64 = 20;

pub(crate) struct Briefing<'a> {
    pub policy: &'a Policy,
    pub model: &'a ModelPolicy,
    pub alert: &'a Alert,
    pub ledger: &'a Ledger,
    pub findings: &'a Findings,
    /// The one service that the context may read, if it is bound to one.
    pub own: Option<&'a ServiceName>,
    pub question: Option<&'a Redacted>,
}

/// What code made of the Evidence, and what that rests on.
pub(crate) fn reading_of(conclusion: &Conclusion) -> (Redacted, Vec<EvidenceId>) {
    let suspects = conclusion.suspects.iter().map(|it| format!("{} ({})", it.subject, it.kind));
    let reading = match (&conclusion.diagnosis, &conclusion.all_clear) {
        (Some(diagnosis), _) => text!("With {} confidence: {}", conclusion.confidence, diagnosis.summary),
        (None, Some(clear)) => clear.summary.clone(),
        (None, None) if conclusion.suspects.is_empty() => "No cause can be named, and there is no suspect.".into(),
        (None, None) => text!("No cause can be named. The suspects are {}.", listed(suspects)),
    };
    let disputed = conclusion.conflicts.iter().flat_map(|it| &it.citations);
    let suspected = conclusion.suspects.iter().flat_map(|it| &it.citations);
    (Redacted::at_most(2 * LINE_CHARS, &*reading), suspected.chain(disputed).cloned().collect())
}

impl Briefing<'_> {
    /// The prompt, and the Evidence that fitted. What the model has just fetched comes first, then `first`, and then
    /// each service's in turn.
    pub fn compose(&self, reading: &Redacted, first: &[EvidenceId]) -> (Prompt, Vec<EvidenceId>) {
        let looks = self.ledger.counsel.current.iter().filter(|_| self.question.is_none()).flat_map(|it| it.looks());
        let fetched = looks.rev().filter_map(|(_, id)| self.ledger.answer(id)).flat_map(|answer| &answer.evidence);
        let mut by_id: Vec<_> = self.findings.evidence.iter().filter(|it| self.may_see(it)).collect();
        by_id.sort_by_key(|it| &it.id);
        let mut counts = BTreeMap::new();
        let mut place = |it: &Evidence| *counts.entry(it.service.clone()).and_modify(|it| *it += 1).or_insert(0_usize);
        let mut others: Vec<_> = by_id.iter().map(|it| (place(it), &it.id)).collect();
        others.sort();
        let mut seen = BTreeSet::new();
        let order = fetched.chain(first).chain(others.iter().map(|it| it.1)).filter(|id| seen.insert(*id));
        self.write(reading, order)
    }

    /// The prompt of a turn that is under way.
    pub fn recall(&self, asking: &Asking) -> Prompt {
        self.write(&asking.reading, asking.shown.iter()).0
    }

    /// People's names and contacts are of no use to it.
    pub fn may_see(&self, evidence: &Evidence) -> bool {
        !matches!(evidence.source, Source::Chat | Source::Paging | Source::Issues)
    }

    fn write<'i>(&self, reading: &Redacted, order: impl Iterator<Item = &'i EvidenceId>) -> (Prompt, Vec<EvidenceId>) {
        let Self { model, alert, findings, .. } = self;
        let (instructions, functions) = match self.question {
            Some(_) => (&model.for_questions, vec![Wish::to_answer()]),
            None => (&model.for_inquiry, self.probes().map(Probe::function).chain([Wish::to_conclude()]).collect()),
        };
        let (instructions, most_output_tokens) = (instructions.text.clone(), model.context_tokens / 8);
        let mut prompt = Prompt { instructions, case: String::new(), functions, most_output_tokens };
        let room = model.context_tokens.saturating_sub(prompt.tokens() + most_output_tokens + LAST_LINE_TOKENS);
        let mut page = Page::with_room(room);

        let about = alert.service.as_ref().map(|it| format!(", for {it}")).unwrap_or_default();
        page.section("QUESTION", 2, self.question.map(ToString::to_string));
        page.section("ALERT", 4, [format!("{}{about}: {}", date_and_clock(alert.at), cut(&alert.title))]);
        page.section("THE ONLY SERVICE THAT YOU MAY READ OR BLAME", 4, self.own.map(ToString::to_string));
        page.section("WHAT CODE CONCLUDED", 3, [reading.to_string()]);
        if self.question.is_none() {
            page.section("YOUR CALLS SO FAR, LATEST FIRST", 3, self.calls());
            page.section("SERVICES", 8, self.services().filter(|_| self.own.is_none()).map(ToString::to_string));
        }
        page.section("WHAT COULD NOT BE SEEN", 8, gaps_in_short(&findings.gaps).iter().map(|it| cut(it)));

        let visible: BTreeMap<_, _> =
            findings.evidence.iter().filter(|it| self.may_see(it)).map(|it| (&it.id, it)).collect();
        page.line("EVIDENCE");
        let fits = |it: &&&Evidence| page.line(&format!("{} [{}] {}", it.id, it.source, cut(&it.claim)));
        let shown: Vec<_> = order.filter_map(|id| visible.get(id)).filter(fits).map(|it| it.id.clone()).collect();
        prompt.case = page.into_text();
        if shown.len() < visible.len() {
            prompt.case += &format!("({} more did not fit)\n", visible.len() - shown.len());
        }
        (prompt, shown)
    }

    fn probes(&self) -> impl Iterator<Item = Probe> {
        // Each looks at services, of which a data incident has none.
        let is_about_data = self.findings.evidence.iter().any(|it| it.source == Source::Catalog);
        Probe::ALL
            .iter()
            .copied()
            .filter(move |_| !is_about_data)
            .filter(|probe| self.policy.may_have(probe.source()) && !self.findings.lacks(probe.source()))
    }

    fn services(&self) -> impl Iterator<Item = &ServiceName> {
        let calls = self.findings.all::<CallGraph>().flat_map(|graph| &graph.dependencies);
        let named = self.findings.evidence.iter().filter_map(|it| it.finding.service());
        calls.flat_map(|it| [&it.caller, &it.callee]).chain(named).collect::<BTreeSet<_>>().into_iter()
    }

    fn calls(&self) -> Vec<String> {
        let Some(current) = &self.ledger.counsel.current else { return Vec::new() };
        let line = |note: &Note| match note {
            Note::Overruled(call, why) => format!("{call:.120} was refused: {why}"),
            Note::Looked(look, id) => match id.as_ref().and_then(|id| self.ledger.answer(id)) {
                None => format!("{look} was not needed: code has asked already, or there is no such source"),
                Some(answer) if let Some(failure) = &answer.failure => format!("{look} ended as {failure}"),
                Some(answer) if answer.evidence.is_empty() => format!("{look} found nothing"),
                Some(answer) => format!("{look} found {}", listed(&answer.evidence)),
            },
        };
        let left = format!("You have {} replies left.", current.allowance.steps.saturating_sub(current.steps));
        [left].into_iter().chain(current.notes.iter().rev().map(|note| cut(&line(note)))).collect()
    }
}

fn cut(text: &str) -> String {
    match text.char_indices().nth(LINE_CHARS) {
        Some((end, _)) => format!("{}…", &text[..end]),
        None => text.to_owned(),
    }
}
