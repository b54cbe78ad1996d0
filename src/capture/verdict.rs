//! What an Investigation came to, apart from its ids and its wording of the Evidence.

use sentinel_domain::{
    conclusion::{CauseKind, Subject},
    text,
};
use sentinel_engine::StatusView;
use serde_json::{Value, json};

use crate::oracle::name_of;

pub struct Verdict<'a>(pub &'a StatusView);

impl Verdict<'_> {
    /// The parts in which the two differ.
    pub fn differences(&self, other: &Self) -> Vec<&'static str> {
        let (ours, theirs) = (self.0, other.0);
        let summaries = [ours, theirs].map(|it| it.diagnosis.as_ref().map(|diagnosis| &diagnosis.summary));
        let agreements = [
            ("status", ours.status == theirs.status),
            ("confidence", ours.confidence == theirs.confidence),
            ("suspects", self.suspects() == other.suspects()),
            ("diagnosis", summaries[0] == summaries[1]),
            ("recommendation", self.recommendation() == other.recommendation()),
        ];
        agreements.into_iter().filter(|(_, agrees)| !agrees).map(|(part, _)| part).collect()
    }

    /// An `oracle.json` that this Investigation passes. It asks for names, and not for a wording.
    pub fn oracle(&self) -> Value {
        let status = self.0;
        let first = status.suspects.first().filter(|_| status.diagnosis.is_some());
        let plan = status.rollback_readiness.as_ref().and_then(|it| it.readiness.plan());
        let conflict = status.conflicts.first().into_iter().flat_map(|conflict| &conflict.between);
        json!({
            "description": text!("{}. SENTINEL wrote this oracle from its own result, which nobody has checked.", status.title),
            "status": status.status,
            "confidence": Vec::from_iter(status.confidence),
            "suspect": first.map(|it| {
                let subject = json!(it.subject);
                json!({"type": subject["type"], "name": subject["name"], "kind": it.kind})
            }),
            "ruled_out": Vec::from_iter(status.ruled_out.iter().map(|it| name_of(&it.subject))),
            "conflict_between": Vec::from_iter(conflict.map(name_of)),
            "recommendation": self.recommendation(),
            "rollback_to": plan.and_then(|plan| plan.target.version.as_ref()),
            "post_mortem": status.post_mortem.as_ref().map(|_| json!({})),
        })
    }

    fn suspects(&self) -> Vec<(&Subject, CauseKind)> {
        self.0.suspects.iter().map(|suspect| (&suspect.subject, suspect.kind)).collect()
    }

    fn recommendation(&self) -> Option<Value> {
        let recommendation = self.0.recommendation.as_ref();
        recommendation.map(|it| json!({"action": it.action, "service": it.service, "executable": it.executable}))
    }
}
