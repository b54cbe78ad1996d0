//! For each kind of cause: what to do now, what keeps it from coming back, and what would confirm it.
//!
//! A rule that knows more, such as the very index to create, says that in place of the first two.

mod applications;
mod changes;
mod cluster;
mod data;
mod dependencies;
mod paths;
mod routing;

use std::fmt::Display;

use sentinel_domain::conclusion::CauseKind;

/// Whole sentences about one subject.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Advice {
    pub fix: String,
    pub prevention: String,
    /// An observation that a person can make, and that would come out otherwise if the cause were another.
    pub confirmation: String,
}

/// The fix, the prevention and the confirmation, with `{}` for the subject.
type Texts = [&'static str; 3];

const FAMILIES: &[fn(CauseKind) -> Option<Texts>] = &[
    applications::texts,
    changes::texts,
    cluster::texts,
    data::texts,
    dependencies::texts,
    paths::texts,
    routing::texts,
];

const UNEXPLAINED: Texts = [
    "Start with {}. Read its logs and slowest traces, and ask its owners what changed.",
    "Establish the mechanism in {} before choosing a correction.",
    "One slow or failing request to {}, with its spans and log lines.",
];

pub fn advice(kind: CauseKind, subject: impl Display) -> Advice {
    let texts = FAMILIES.iter().find_map(|family| family(kind)).unwrap_or(UNEXPLAINED);
    let [fix, prevention, confirmation] = texts.map(|text| text.replace("{}", &subject.to_string()));
    Advice { fix, prevention, confirmation }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_kind_of_cause_has_advice_from_one_family() {
        for kind in CauseKind::ALL.iter().filter(|kind| **kind != CauseKind::Unexplained) {
            let texts: Vec<_> = FAMILIES.iter().filter_map(|family| family(*kind)).collect();
            assert_eq!(texts.len(), 1, "{kind:?}");
            assert!(texts[0].iter().all(|text| text.contains("{}") && text.ends_with('.')), "{kind:?}");
        }
    }
}
