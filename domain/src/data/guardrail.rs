//! The guardrail. A catalog takes only a [`Permitted`] write, and only this module can make one.

use std::collections::BTreeSet;

use super::{Asset, CatalogChange, OWN_PREFIX, Owner, Proposal, Signal, Sla, WriteKind};
use crate::{
    Digest, Name, Redacted, Time, UserId,
    figure::listed,
    finding::{PiiMarks, WrittenBack},
    markdown::plain,
    name::Urn,
    observation::Label,
    post_mortem::PostMortem,
    text,
    time::{date_and_clock, span},
};

const MOST_MARKS: usize = 20;
const NEGATIONS: [&str; 4] = ["no", "non", "not", "false"];

/// All that can be written. Nothing here removes or replaces what others wrote.
#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Write {
    /// One with this id is brought up to date.
    Document {
        id: Name,
        kind: WriteKind,
        title: Redacted,
        text: String,
        assets: Vec<Urn>,
    },
    Assertion {
        urn: Urn,
        asset: Urn,
        sla: Sla,
        description: Redacted,
    },
    Owner {
        asset: Urn,
        owner: Urn,
    },
    Term {
        asset: Urn,
        column: Name,
        term: Urn,
    },
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Permitted {
    write: Write,
    account: WrittenBack,
}

impl Permitted {
    pub fn write(&self) -> &Write {
        &self.write
    }

    /// What to record once it has landed.
    pub fn into_account(self) -> WrittenBack {
        self.account
    }
}

/// What an Investigation wants to write without anyone's approval.
pub enum Wanted<'a> {
    PostMortem(&'a PostMortem),
    Assertion(&'a Asset, &'a Sla),
}

/// The labels that have one of the `words` which mean PII here, in words for people.
pub fn marks_among(labels: &[Label], words: &[Name]) -> Vec<Redacted> {
    let wanted: Vec<_> = words.iter().map(|it| words_of(it)).filter(|it| !it.is_empty()).collect();
    let has_one = |text: &String| {
        let own = words_of(text);
        let is_at = |at: usize| {
            let is_negated = at.checked_sub(1).is_some_and(|before| NEGATIONS.contains(&own[before].as_str()));
            !is_negated && wanted.iter().any(|it| own[at..].starts_with(it))
        };
        (0..own.len()).any(is_at)
    };
    let is_denied = |value: &String| NEGATIONS.contains(&value.trim().to_lowercase().as_str());
    let is_a_mark = |Label { names, values, .. }: &&Label| {
        values.iter().any(has_one)
            || (names.iter().any(has_one) && (values.is_empty() || !values.iter().all(is_denied)))
    };
    let marks = labels
        .iter()
        .filter(is_a_mark)
        .map(|it| text!("{} on {}", it.names.first().map_or("", String::as_str), it.place));
    marks.collect::<BTreeSet<_>>().into_iter().take(MOST_MARKS).collect()
}

/// In lower case. `EmailPII`, `PIIData` and `pii2` each have the word `pii`.
fn words_of(text: &str) -> Vec<String> {
    let letters: Vec<_> = text.chars().collect();
    let mut spaced = String::new();
    for (at, letter) in letters.iter().enumerate() {
        let (before, after) = (at.checked_sub(1).map(|at| letters[at]), letters.get(at + 1));
        let begins_word = letter.is_uppercase()
            && before.is_some_and(|it| it.is_lowercase() || after.is_some_and(|next| next.is_lowercase()));
        spaced.extend(begins_word.then_some(' '));
        spaced.push(*letter);
    }
    spaced.to_lowercase().split(|c: char| !c.is_alphabetic()).filter(|it| !it.is_empty()).map(str::to_owned).collect()
}

/// `marks` are those of every asset that the write tells of, read just now. If any is sensitive, or there are none,
/// all that is permitted is the record of the refusal.
pub fn judge(wanted: Wanted<'_>, signal: &Signal, marks: &[PiiMarks], now: Time) -> Permitted {
    let (alerting, assets) = (Asset::of(&signal.asset), Vec::from_iter(marks.iter().map(|it| it.asset.urn.clone())));
    let sensitive: Vec<_> = marks.iter().filter(|it| it.is_sensitive()).collect();
    let is_covered = |urn: &Urn| assets.contains(urn);
    let is_clear = sensitive.is_empty() && is_covered(&signal.asset);
    match wanted {
        Wanted::PostMortem(draft) if is_clear => {
            let lines = draft.to_markdown().lines().map(Redacted::new).collect();
            let id = signal.document_id(WriteKind::PostMortem);
            document(id, WriteKind::PostMortem, alerting, text!("Post-Mortem: {}", draft.title), lines, assets)
        }
        Wanted::Assertion(asset, sla) if is_clear && is_covered(&asset.urn) => assertion(asset, sla),
        _ => {
            let asset = sensitive.first().map_or(alerting, |it| it.asset.clone());
            let reason = match sensitive.iter().all(|it| it.marks.is_empty()) {
                true => "its PII marks could not be read",
                false => "it is marked as PII",
            };
            let marks = listed(sensitive.iter().flat_map(|it| &it.marks).map(plain));
            let lines = vec![
                text!("- Asset: {}", plain(&asset.urn)),
                text!("- Marks: {}", if marks.is_empty() { "not known" } else { &marks }),
                text!("- Reason: no Post-Mortem was written, because {reason}."),
                text!("- Time: {}", date_and_clock(now)),
            ];
            let (title, assets) = (text!("Post-Mortem withheld: {asset}"), vec![asset.urn.clone()]);
            document(signal.document_id(WriteKind::Refusal), WriteKind::Refusal, asset, title, lines, assets)
        }
    }
}

/// `owners` are the asset's, read just now. `None` if the approver no longer speaks for it.
pub fn judge_approved(proposal: &Proposal, approver: &UserId, owners: &[Owner]) -> Option<Permitted> {
    if !proposal.authorized_approvers.contains(approver) || !proposal.may_be_decided_by(approver, owners) {
        return None;
    }
    let (asset, urn) = (proposal.asset.clone(), proposal.asset.urn.clone());
    let (write, kind, urn) = match &proposal.change {
        CatalogChange::PublishRedactedPostMortem { document: id, lines } => {
            let (title, kind) = (text!("Post-Mortem (redacted): {asset}"), WriteKind::RedactedPostMortem);
            return Some(document(id.clone(), kind, asset, title, lines.clone(), vec![urn]));
        }
        CatalogChange::AddOwner { owner } => {
            (Write::Owner { asset: urn, owner: owner.urn.clone() }, WriteKind::Owner, owner.urn.clone())
        }
        CatalogChange::AddTerm { column, term } => {
            (Write::Term { asset: urn, column: column.clone(), term: term.clone() }, WriteKind::Term, term.clone())
        }
    };
    let (title, lines) = (text!("Approved: {proposal}"), vec![proposal.reason.clone(), text!("By {approver}.")]);
    Some(Permitted { write, account: WrittenBack { service: asset.about(), asset, kind, urn, title, lines } })
}

fn document(
    id: Name,
    kind: WriteKind,
    asset: Asset,
    title: Redacted,
    lines: Vec<Redacted>,
    assets: Vec<Urn>,
) -> Permitted {
    let (urn, text) =
        (format!("urn:li:document:{id}").into(), lines.iter().flat_map(|it| [it.as_str(), "\n"]).collect());
    let account = WrittenBack { service: asset.about(), asset, kind, urn, title: title.clone(), lines };
    Permitted { write: Write::Document { id, kind, title, text, assets }, account }
}

fn assertion(asset: &Asset, sla: &Sla) -> Permitted {
    // A later incident tightens or loosens the same assertion, and adds no second.
    let (about, description) = match sla {
        Sla::UpdatedWithin { seconds } => {
            (None, text!("{asset} is updated at least every {}", span(chrono::TimeDelta::seconds((*seconds).into()))))
        }
        Sla::KeepsColumn { column } => (Some(sla), text!("{asset} keeps the name and type of its column {column}")),
        Sla::PassesChecks { column: Some(column) } => {
            (Some(sla), text!("{asset}.{column} passes its checks on every load"))
        }
        Sla::PassesChecks { column: None } => (Some(sla), text!("{asset} passes its checks on every load")),
    };
    let urn = Urn::new(format!("urn:li:assertion:{OWN_PREFIX}{}", Digest::of(&(&asset.urn, about)).short(24)));
    let account = WrittenBack {
        service: asset.about(),
        asset: asset.clone(),
        kind: WriteKind::Assertion,
        urn: urn.clone(),
        title: description.clone(),
        lines: vec![text!("{}", crate::digest::to_json(sla))],
    };
    Permitted { write: Write::Assertion { urn, asset: asset.urn.clone(), sla: sla.clone(), description }, account }
}
