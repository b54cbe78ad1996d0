//! The close of an Investigation, and the Post-Mortem that its events give.

use std::collections::BTreeSet;

use sentinel_domain::{
    Digest, EvidenceId, FailureKind, Name, Redacted,
    conclusion::{Cited, Conclusion, Confidence},
    event::Event,
    evidence::{Evidence, EvidenceGap, GapReason, Source},
    finding::{ChangeMade, PatchStatus, RollbackReceipt, found},
    lifecycle::{Phase, Status},
    post_mortem::{Fact, Moment, PostMortem, ProposedActionItem},
    rating::Review,
    remediation::RemediationOutcome,
    text,
    trigger::Kind,
};

use super::{Investigation, Response, Turn};

impl Turn<'_> {
    /// A Watch just ends. Any other gets a Post-Mortem first.
    pub(super) fn close(&mut self) {
        self.withdraw_offer();
        match self.state.kind {
            Kind::Incident | Kind::Data => {
                self.enter(Phase::PostMortem);
                self.post_closing_lookout();
            }
            Kind::Watch => self.finish(),
        }
    }

    pub(super) fn write_post_mortem(&mut self) {
        if !self.state.collection.post_mortem_drafted {
            self.redraft();
            self.post_closing();
        }
        self.keep_informed();
        if self.state.ledger.pending().next().is_none() && self.state.links.query.is_none() {
            self.finish();
        }
    }

    pub(super) fn redraft(&mut self) {
        if let Some(conclusion) = &self.state.collection.conclusion {
            let post_mortem = Box::new(self.state.draft_post_mortem(conclusion));
            self.emit(Event::PostMortemDrafted { post_mortem });
        }
    }

    fn finish(&mut self) {
        let collection = &self.state.collection;
        let diagnosed = collection.conclusion.as_ref().is_some_and(|it| it.confidence > Confidence::Insufficient);
        let status =
            if diagnosed && !collection.no_approver { Status::Completed } else { Status::InsufficientConfidence };
        self.emit(Event::Finished { status });
    }
}

impl Investigation {
    fn draft_post_mortem(&self, conclusion: &Conclusion) -> PostMortem {
        let diagnosis = conclusion.diagnosis.as_ref().filter(|_| !self.is_marked_wrong());
        let radius = self.collection.triage.as_ref().and_then(|triage| triage.blast_radius.as_ref());
        let blast_radius = radius.map_or_else(
            || uncited("It could not be worked out.".into()),
            |radius| Cited { summary: radius.summary.clone(), citations: radius.citations.clone() },
        );
        let inferences = diagnosis.map(|it| it.inferences.clone()).unwrap_or_default();
        let contributing_factors = diagnosis.map(|it| it.contributing_factors.clone()).unwrap_or_default();
        // A person may have blamed what was ruled out.
        let ruled_out = conclusion.ruled_out.iter().filter(|_| !self.is_marked_wrong());
        let ruled_out: Vec<_> =
            ruled_out.map(|it| Cited { summary: it.reason.clone(), citations: it.citations.clone() }).collect();
        let mitigation = self.mitigation();

        let leading = diagnosis.map(|it| &it.citations).into_iter().flatten();
        let disputed = conclusion.conflicts.iter().flat_map(|conflict| &conflict.citations);
        let suspected = conclusion.suspects.iter().take(1).flat_map(|suspect| &suspect.citations);
        let sections = inferences
            .iter()
            .chain(&contributing_factors)
            .chain(&ruled_out)
            .chain([&blast_radius, &mitigation])
            .chain(&conclusion.all_clear);
        let facts = self.facts(leading.chain(disputed).chain(suspected).chain(sections.flat_map(|it| &it.citations)));

        let gaps: BTreeSet<_> = self.ledger.findings.gaps.iter().map(|gap| text!("{gap}")).collect();
        let conflicts = conclusion.conflicts.iter().map(|conflict| conflict.summary.clone());
        let accepted_action_items =
            self.post_mortem.as_ref().map(|it| it.accepted_action_items.clone()).unwrap_or_default();
        let mut proposed_action_items = self.action_items(conclusion);
        proposed_action_items.retain(|item| !accepted_action_items.iter().any(|accepted| accepted.id == item.id));

        let own =
            conclusion.diagnosis.as_ref().map(|it| &it.summary).or(conclusion.all_clear.as_ref().map(|it| &it.summary));
        let own = own.map_or("The Evidence does not show the cause.".into(), Redacted::clone);
        let confidence = conclusion.confidence;
        let (summary, review) = match &self.review {
            None => (own, None),
            Some(review) if review.is_right => (own, Some(text!("Confidence: {confidence}. {review}"))),
            Some(Review { by, correction, .. }) => (
                correction.as_ref().map_or("The cause is not recorded.".into(), |it| it.summary.clone()),
                Some(text!("By {by}, in place of what SENTINEL had said with {confidence} confidence: {own}")),
            ),
        };
        let precedents = self.precedents().into_iter().map(|it| Cited { summary: it.summary, citations: it.citations });
        PostMortem {
            investigation_id: self.id.clone(),
            external_id: self.external_id().clone(),
            title: self.alert.title.clone(),
            summary,
            confidence,
            review,
            timeline: self.full_timeline(&facts),
            times: self.times(),
            blast_radius,
            facts,
            inferences,
            ruled_out,
            contributing_factors,
            already_known: precedents.chain(self.runbook_sections()).collect(),
            unknowns: conflicts.chain(gaps).collect(),
            mitigation,
            long_term_correction: self.long_term_correction(conclusion),
            proposed_action_items,
            accepted_action_items,
        }
    }

    fn facts<'a>(&self, cited: impl Iterator<Item = &'a EvidenceId>) -> Vec<Fact> {
        let mut seen = BTreeSet::new();
        let evidence = cited.filter(|id| seen.insert(*id)).filter_map(|id| self.all_evidence().find(|it| it.id == *id));
        evidence.map(Fact::of).collect()
    }

    /// The Investigation's own events, with the onset and the changes that its facts mention.
    fn full_timeline(&self, facts: &[Fact]) -> Vec<Moment> {
        let changes = found::<ChangeMade>(&self.ledger.findings.evidence)
            .filter(|(evidence, _)| facts.iter().any(|fact| fact.evidence == evidence.id))
            .map(|(evidence, change)| Moment { at: change.time, what: text!("{}.", evidence.claim) });
        let onset =
            self.collection.onset().map(|at| Moment { at, what: "The first symptom showed in the metrics.".into() });
        let mut moments: Vec<_> = changes.chain(onset).chain(self.moments_with_people()).collect();
        moments.sort_by_key(|moment| moment.at);
        moments
    }

    fn mitigation(&self) -> Cited {
        let mut accounts: Vec<_> = self.responses().map(|response| self.account_of(response)).collect();
        if accounts.is_empty() {
            accounts.push(uncited(match &self.collection.recommendation {
                Some(recommendation) => text!("SENTINEL changed nothing. It recommended: {}", recommendation.summary),
                None => "SENTINEL changed nothing.".into(),
            }));
        }
        let outside = self.outside_mitigations.iter();
        accounts.extend(
            outside.map(|it| Cited {
                summary: text!("Outside mitigation: {}", it.summary),
                citations: it.citations.clone(),
            }),
        );
        let summaries: Vec<_> = accounts.iter().map(|account| account.summary.as_str()).collect();
        Cited {
            summary: summaries.join(" ").into(),
            citations: accounts.iter().flat_map(|it| it.citations.clone()).collect(),
        }
    }

    fn account_of(&self, response: &Response) -> Cited {
        let Some(result) = response.result() else {
            let fate = response.closure.as_ref().map_or("not decided".to_owned(), ToString::to_string);
            return uncited(text!(
                "The request to roll back {} was {fate}, so it changed nothing.",
                response.request.service
            ));
        };
        let elsewhere = (result.investigation_id != self.id)
            .then(|| format!(" Investigation {} made the request.", result.investigation_id));
        let caveat = (result.outcome == RemediationOutcome::Mitigated)
            .then_some(" A rollback stops the harm and fixes nothing: the fault is still in the code.");
        let summary = text!("{}{}{}", result.summary, elsewhere.unwrap_or_default(), caveat.unwrap_or_default());
        Cited { summary, citations: result.citations.clone() }
    }

    /// This collection's, and what earlier remediations cite.
    fn all_evidence(&self) -> impl Iterator<Item = &Evidence> {
        self.ledger.findings.evidence.iter().chain(&self.earlier_evidence)
    }

    fn long_term_correction(&self, conclusion: &Conclusion) -> Option<Redacted> {
        let own = conclusion.diagnosis.as_ref().filter(|_| !self.is_marked_wrong());
        let corrected = self.correction().map(|it| text!("Keep this from coming back: {}", it.summary));
        corrected.or_else(|| own.map(|it| it.long_term_correction.clone()))
    }

    fn action_items(&self, conclusion: &Conclusion) -> Vec<ProposedActionItem> {
        let findings = &self.ledger.findings;
        let mut texts = Vec::from_iter(self.long_term_correction(conclusion));
        if let Some(deploy) = conclusion.implicated_deploy.as_ref().filter(|_| !self.is_marked_wrong()) {
            let (service, version) = (&deploy.service, &deploy.version);
            if found::<RollbackReceipt>(self.all_evidence()).any(|(_, receipt)| receipt.status == PatchStatus::Applied)
            {
                texts.push(text!("Hold deploys of {service} until the fault in {version} is corrected or reverted."));
            }
            texts.push(text!("Add a check that would have stopped {service} {version} before it reached production."));
        }
        texts.extend(conclusion.next_evidence.iter().filter(|_| self.correction().is_none()).cloned());
        // A part that our permissions hide is someone's choice, and no failure.
        let has_failed = |gap: &&EvidenceGap| match gap.reason {
            GapReason::Failed(FailureKind::Authorization) => findings.failed_calls.iter().any(|it| it.tool == gap.tool),
            reason => matches!(reason, GapReason::Failed(_)),
        };
        let failed = findings.gaps.iter().filter(has_failed);
        let failed: BTreeSet<_> = failed
            .map(|gap| gap.source)
            .filter(|source| *source != Source::Investigator && *source != Source::Catalogue)
            .collect();
        texts.extend(failed.iter().map(|source| text!("Find out why the {source} source failed during the Incident.")));

        let item =
            |text: Redacted| ProposedActionItem { id: Name::new(format!("item-{}", Digest::of(&text).short(8))), text };
        texts.into_iter().map(item).collect()
    }
}

fn uncited(summary: Redacted) -> Cited {
    Cited { summary, citations: Vec::new() }
}
