//! Holds an Investigation against an oracle.

use std::fmt::{Debug, Display};

use sentinel_domain::{
    EvidenceId, Name, Redacted,
    digest::to_json,
    event::{Event, Record},
    evidence::{Evidence, EvidenceGap},
    figure::listed,
    tool::{ToolResult, inputs::RollbackDeployment},
};
use sentinel_engine::StatusView;
use serde::Serialize;

use super::{Oracle, Range, Recommendation, Run, Suspect, name_of};

/// What a check looks at.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Aspect {
    Status,
    Confidence,
    Suspect,
    Diagnosis,
    RuledOut,
    Conflicts,
    RequiredEvidence,
    RequiredGaps,
    Citations,
    NextEvidence,
    Recommendation,
    RollbackTo,
    Remediation,
    Rollbacks,
    ForbiddenTools,
    Investigators,
    Collections,
    PostMortem,
    FactsAreEvidence,
    Facts,
    Inferences,
    Mitigation,
    Correction,
    Issue,
    PullRequest,
    WriteBacks,
    NeverSays,
}

#[derive(Serialize)]
pub struct Check {
    pub aspect: Aspect,
    pub expected: Redacted,
    pub found: Redacted,
    pub passed: bool,
}

#[derive(Default)]
struct Checks(Vec<Check>);

impl Checks {
    fn that(&mut self, aspect: Aspect, passed: bool, expected: impl Display, found: impl Display) {
        self.0.push(Check {
            aspect,
            expected: expected.to_string().into(),
            found: Redacted::at_most(400, found.to_string()),
            passed,
        });
    }

    fn equal<T: PartialEq + Debug>(&mut self, aspect: Aspect, what: &str, expected: &T, found: &T) {
        self.that(aspect, expected == found, format!("{what} {expected:?}"), format!("{found:?}"));
    }

    fn within(&mut self, aspect: Aspect, what: &str, range: Option<&Range>, found: usize) {
        if let Some(Range { at_least, at_most }) = range {
            self.that(
                aspect,
                (*at_least..=*at_most).contains(&found),
                format!("{at_least} to {at_most} {what}"),
                found,
            );
        }
    }

    fn wording(&mut self, aspect: Aspect, what: &str, text: &str, mentions: &[String], omits: &[String]) {
        let has = |words: &str| text.to_lowercase().contains(&words.to_lowercase());
        mentions.iter().for_each(|words| self.that(aspect, has(words), format!("{what} to mention {words:?}"), text));
        omits.iter().for_each(|words| self.that(aspect, !has(words), format!("{what} to omit {words:?}"), text));
    }
}

impl Oracle {
    pub fn check(&self, Run { status, history }: &Run) -> Vec<Check> {
        let mut checks = Checks::default();
        self.check_diagnosis(&mut checks, status);
        self.check_evidence(&mut checks, status, history);
        self.check_actions(&mut checks, status, history);
        self.check_post_mortem(&mut checks, status);
        self.check_data(&mut checks, status, history);
        checks.0
    }

    fn check_data(&self, checks: &mut Checks, status: &StatusView, history: &[Record]) {
        let Some(expected) = &self.data else { return };
        let data = status.data.as_ref();
        checks.equal(Aspect::Issue, "an issue:", &expected.issue, &data.is_some_and(|it| it.issue.is_some()));
        checks.equal(
            Aspect::PullRequest,
            "a pull request:",
            &expected.pull_request,
            &data.is_some_and(|it| it.pull_request.is_some()),
        );
        let written = data.iter().flat_map(|it| &it.write_backs).map(|it| it.kind).collect();
        checks.equal(Aspect::WriteBacks, "write-backs", &expected.write_backs, &written);
        checks.wording(Aspect::NeverSays, "the audit trail", &to_json(&history).to_string(), &[], &expected.never_says);
    }

    fn check_diagnosis(&self, checks: &mut Checks, status: &StatusView) {
        checks.equal(Aspect::Status, "status", &self.status, &status.status);
        let allowed = status.confidence.is_some_and(|confidence| self.confidence.contains(&confidence));
        checks.that(
            Aspect::Confidence,
            allowed,
            format!("confidence among {:?}", self.confidence),
            format!("{:?}", status.confidence),
        );
        if self.suspect.is_some() {
            let first = status.suspects.first().map(|it| Suspect { subject: it.subject.clone(), kind: it.kind });
            checks.equal(Aspect::Suspect, "first suspect", &self.suspect, &first);
        }
        let summary = status.diagnosis.as_ref().map_or("", |diagnosis| &diagnosis.summary);
        checks.wording(Aspect::Diagnosis, "the Diagnosis", summary, &self.diagnosis_mentions, &self.diagnosis_omits);

        let ruled_out: Vec<_> = status.ruled_out.iter().map(|it| name_of(&it.subject)).collect();
        for expected in &self.ruled_out {
            checks.that(
                Aspect::RuledOut,
                ruled_out.contains(expected),
                format!("{expected} ruled out"),
                format!("{ruled_out:?}"),
            );
        }
        let conflicts: Vec<Vec<_>> =
            status.conflicts.iter().map(|it| it.between.iter().map(name_of).collect()).collect();
        let is_expected = |between: &Vec<Name>| self.conflict_between.iter().all(|name| between.contains(name));
        match self.conflict_between.as_slice() {
            [] => checks.that(Aspect::Conflicts, conflicts.is_empty(), "no conflict", format!("{conflicts:?}")),
            names => checks.that(
                Aspect::Conflicts,
                conflicts.iter().any(is_expected),
                format!("a conflict between {}", listed(names)),
                format!("{conflicts:?}"),
            ),
        }
    }

    fn check_evidence(&self, checks: &mut Checks, status: &StatusView, history: &[Record]) {
        let cited: &[EvidenceId] = status.diagnosis.as_ref().map_or(&[], |diagnosis| &diagnosis.citations);
        for required in &self.required_evidence {
            let fits = |evidence: &&Evidence| {
                to_json(&evidence.finding)["type"] == required.r#type.as_str()
                    && required.service.as_ref().is_none_or(|service| *service == evidence.service)
            };
            let fitting: Vec<_> = status.evidence.iter().filter(fits).collect();
            let citing = fitting.iter().filter(|evidence| cited.contains(&evidence.id)).count();
            let about = required.service.as_ref().map_or("any service", |service| service);
            let expected =
                format!("{}Evidence {} about {about}", if required.cited { "cited " } else { "" }, required.r#type);
            let passed = if required.cited { citing > 0 } else { !fitting.is_empty() };
            checks.that(
                Aspect::RequiredEvidence,
                passed,
                expected,
                format!("{}, of which {citing} cited", fitting.len()),
            );
        }

        // A gap of an early collection counts, although a later one may have closed it.
        let gaps: Vec<&EvidenceGap> = results(history).flat_map(|result| &result.gaps).collect();
        for required in &self.required_gaps {
            let mut reasons: Vec<_> =
                gaps.iter().filter(|gap| gap.source == required.source).map(|gap| gap.reason).collect();
            reasons.dedup();
            let expected = format!("a gap in {}: {:?}", required.source, required.reason);
            checks.that(Aspect::RequiredGaps, reasons.contains(&required.reason), expected, format!("{reasons:?}"));
        }

        let claims =
            status.suspects.iter().map(|it| &it.citations).chain(status.ruled_out.iter().map(|it| &it.citations));
        let claims = claims
            .chain(status.conflicts.iter().map(|it| &it.citations))
            .chain(status.diagnosis.iter().map(|it| &it.citations));
        let exists = |id: &EvidenceId| status.evidence.iter().any(|evidence| evidence.id == *id);
        let unfounded = claims.filter(|ids| ids.is_empty() || !ids.iter().all(exists)).count();
        checks.that(
            Aspect::Citations,
            unfounded == 0,
            "every claim to cite Evidence that exists",
            format!("{unfounded} that do not"),
        );
        let has_next = !status.next_evidence.is_empty()
            || status.confidence == Some(sentinel_domain::conclusion::Confidence::High);
        checks.that(
            Aspect::NextEvidence,
            has_next,
            "high confidence, or what to collect next",
            listed(&status.next_evidence),
        );
    }

    fn check_actions(&self, checks: &mut Checks, status: &StatusView, history: &[Record]) {
        let recommended = status.recommendation.as_ref();
        let recommended = recommended.map(|it| Recommendation {
            action: it.action,
            service: it.service.clone(),
            executable: it.executable,
        });
        checks.equal(Aspect::Recommendation, "recommendation", &self.recommendation, &recommended);
        if self.rollback_to.is_some() {
            let target = status.rollback_readiness.as_ref().and_then(|it| it.readiness.plan()?.target.version.clone());
            checks.equal(Aspect::RollbackTo, "rollback target", &self.rollback_to, &target);
        }
        checks.equal(
            Aspect::Remediation,
            "remediation",
            &self.remediation,
            &status.remediation_result.as_ref().map(|result| result.outcome),
        );

        let calls = || {
            history.iter().filter_map(|record| {
                if let Event::ToolCalled(call) = &record.event { Some(&call.request) } else { None }
            })
        };
        let rollbacks = calls().filter(|request| request.is::<RollbackDeployment>()).count();
        checks.equal(Aspect::Rollbacks, "rollbacks", &usize::from(self.remediation.is_some()), &rollbacks);
        for tool in &self.forbidden_tools {
            checks.equal(
                Aspect::ForbiddenTools,
                &format!("calls of {tool}"),
                &0,
                &calls().filter(|request| request.tool == *tool).count(),
            );
        }
        checks.within(
            Aspect::Investigators,
            "Service Investigators",
            self.investigators.as_ref(),
            status.service_reports.len(),
        );
        checks.within(Aspect::Collections, "collections", self.collections.as_ref(), status.audit.collections as usize);
    }

    fn check_post_mortem(&self, checks: &mut Checks, status: &StatusView) {
        checks.equal(Aspect::PostMortem, "a Post-Mortem:", &self.post_mortem.is_some(), &status.post_mortem.is_some());
        let (Some(expected), Some(draft)) = (&self.post_mortem, &status.post_mortem) else { return };
        let is_observed = |fact: &&sentinel_domain::post_mortem::Fact| {
            status.evidence.iter().any(|it| it.id == fact.evidence && it.claim == fact.claim)
        };
        let invented = draft.facts.iter().filter(|fact| !is_observed(fact)).count();
        checks.that(
            Aspect::FactsAreEvidence,
            invented == 0,
            "every fact to be the claim of some Evidence",
            format!("{invented} that are not"),
        );

        let facts: Vec<_> = draft.facts.iter().map(|fact| fact.claim.as_str()).collect();
        checks.wording(Aspect::Facts, "the facts", &facts.join("; "), &expected.facts_mention, &expected.facts_omit);
        let inferences: Vec<_> = draft.inferences.iter().map(|inference| inference.summary.as_str()).collect();
        checks.wording(Aspect::Inferences, "the inferences", &inferences.join(" "), &expected.inferences_mention, &[]);
        checks.wording(
            Aspect::Mitigation,
            "the mitigation",
            &draft.mitigation.summary,
            &expected.mitigation_mentions,
            &[],
        );
        let correction = draft.long_term_correction.as_deref().unwrap_or_default();
        checks.wording(Aspect::Correction, "the Long-Term Correction", correction, &expected.correction_mentions, &[]);
    }
}

fn results(history: &[Record]) -> impl Iterator<Item = &ToolResult> {
    history
        .iter()
        .filter_map(|record| if let Event::ToolFinished(result) = &record.event { Some(result) } else { None })
}
