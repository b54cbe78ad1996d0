//! Finding text by its words: the Evidence that a question is about, and the part of a runbook that a fault is.

use std::collections::BTreeSet;

use sentinel_domain::{
    EvidenceId, Redacted, ServiceName,
    evidence::{Evidence, Source},
    finding::RunbookSection,
    observation::Passage,
};

const MOST_EVIDENCE: usize = 6;
const MOST_SECTIONS: usize = 2;
const EXCERPT_CHARS: usize = 600;
/// One word in a section's text may be chance.
const FEWEST_IN_TEXT: usize = 3;

const COMMON: &str = "a about above after all also an and any anything are as at be been before but by can could did do does \
    for from had has have how i if in into is it its me more no not of on or our s show since so some tell than that the \
    their them then there these this to up us was we were what when where which who why will with would you";

type Words = BTreeSet<String>;

/// In lower case and without their endings, so that `Locks` finds `locked`.
fn words(text: &str) -> Words {
    let lower = text.to_lowercase();
    let is_telling = |word: &&str| !word.is_empty() && !COMMON.split_whitespace().any(|it| it == *word);
    let stem = |word: &str| {
        let bare = ["ments", "ment", "ies", "ing", "es", "ed", "s", "e", "y"]
            .into_iter()
            .filter_map(|it| word.strip_suffix(it));
        let stem = bare.into_iter().find(|stem| stem.len() >= 3).unwrap_or(word);
        stem.strip_suffix('y').unwrap_or(stem).to_owned()
    };
    lower.split(|c: char| !c.is_alphanumeric()).filter(is_telling).map(stem).collect()
}

/// The places of the texts that share a word with `wanted`, best first. A word counts for more the fewer have it.
fn ranked(wanted: &Words, texts: &[Words]) -> Vec<usize> {
    let rarity = |word| (1.0 + texts.len() as f64 / texts.iter().filter(|it| it.contains(word)).count() as f64).ln();
    let weights: Vec<_> = wanted.iter().map(|word| (word, rarity(word))).collect();
    let score = |text: &Words| weights.iter().filter(|it| text.contains(it.0)).map(|it| it.1).sum::<f64>();
    let mut scored: Vec<_> = texts.iter().map(score).enumerate().filter(|(_, score)| *score > 0.0).collect();
    scored.sort_by(|a, b| b.1.total_cmp(&a.1));
    let best = scored.first().map_or(0.0, |it| it.1);
    scored.into_iter().take_while(|it| it.1 >= best / 2.0).map(|it| it.0).collect()
}

/// What people call a source's Findings, which their claims need not say.
fn topic(source: Source) -> &'static str {
    match source {
        Source::Metrics => "metrics graph",
        Source::Logs => "logs message",
        Source::Traces => "traces spans",
        Source::Topology => "dependencies topology",
        Source::Changes => "changed deployed released",
        Source::Code | Source::Repository | Source::Pipelines => "code commit pr diff",
        Source::Database => "database db query sql",
        Source::Cluster => "kubernetes k8s cluster pods",
        Source::Paging => "oncall paged pagerduty",
        Source::Monitors => "monitors alerts",
        Source::Profiles => "profile flame",
        Source::Memory => "happened earlier past previous similar again",
        Source::Catalog => "catalog datahub dataset table lineage",
        Source::Runbooks => "runbook playbook",
        Source::Chat | Source::Issues | Source::Investigator | Source::Catalogue => "",
    }
}

/// The Evidence nearest to a question, best first. Of equals, what is `cited` goes first.
pub fn evidence_for<'a>(question: &str, evidence: &'a [Evidence], cited: &[EvidenceId]) -> Vec<&'a Evidence> {
    let mut evidence: Vec<_> = evidence.iter().collect();
    evidence.sort_by_key(|it| (cited.iter().position(|id| *id == it.id).unwrap_or(usize::MAX), &it.id));
    // A word that names the source counts beside the same word in the claim.
    let as_topic = |text: &str| words(text).into_iter().map(|word| format!("#{word}")).collect::<Words>();
    let texts: Vec<_> = evidence.iter().map(|it| &words(&it.claim) | &as_topic(topic(it.source))).collect();
    let wanted = &words(question) | &as_topic(question);
    ranked(&wanted, &texts).into_iter().take(MOST_EVIDENCE).map(|at| evidence[at]).collect()
}

/// Whether a question asks for the Diagnosis.
pub fn asks_why(question: &str) -> bool {
    let lower = question.to_lowercase();
    let mut all = lower.split(|c: char| !c.is_alphanumeric());
    all.any(|word| matches!(word, "why" | "cause" | "caused" | "causes" | "broke" | "diagnosis"))
}

/// The sections that have a word of the fault in their heading, or several in their text.
pub fn sections_for(service: &ServiceName, fault: &str, passages: &[Passage]) -> Vec<RunbookSection> {
    // Any section may name its own service.
    let wanted = &words(fault) - &words(service);
    let shared = |text: &str| words(text).intersection(&wanted).filter(|it| !it.starts_with(char::is_numeric)).count();
    let near = |it: &&Passage| !it.text.is_empty() && (shared(&it.heading) > 0 || shared(&it.text) >= FEWEST_IN_TEXT);
    let passages: Vec<_> = passages.iter().filter(near).collect();
    let texts: Vec<_> = passages.iter().map(|it| words(&format!("{} {}", it.heading, it.text))).collect();
    let section = |at: usize| {
        let Passage { file, line, heading, text } = passages[at];
        let (heading, excerpt) = (Redacted::at_most(200, heading), Redacted::at_most(EXCERPT_CHARS, text));
        RunbookSection { service: service.clone(), file: file.clone(), line: *line, heading, excerpt }
    };
    ranked(&wanted, &texts).into_iter().take(MOST_SECTIONS).map(section).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_forms_of_a_word_find_each_other() {
        for forms in
            ["Lock locks locked locking", "deploy deployed deploys deployment", "query queries", "change changes"]
        {
            assert_eq!(words(forms).len(), 1, "{:?}", words(forms));
        }
        assert!(words("What was it? Is there any…").is_empty());
    }
}
