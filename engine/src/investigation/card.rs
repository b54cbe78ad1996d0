//! The card: one message for each cause, which always shows where its lead stands.

use std::collections::BTreeSet;

use chrono::TimeDelta;
use sentinel_domain::{
    EvidenceId, Redacted, ServiceName,
    conclusion::{Conclusion, Interim, Subject},
    event::Event,
    evidence::{Evidence, Source},
    finding::{DiffOrigin, DiffSummary, Finding, FindingType, PullRequestMerged},
    lifecycle::{Mode, Phase, Timer, TimerKind},
    message::{Buttons, Line, Message, Offer, Place, Section},
    remediation::Intent,
    text,
    time::clock,
    tool::{ToolCall, ToolRequest, inputs::ShowCard},
};

use super::{Investigation, Response, Stage, Turn};
use crate::Policy;

/// How often the card is brought up to date while a collection waits for its sources.
const INTERIM_EVERY: TimeDelta = TimeDelta::seconds(10);
const MOST_INTERIM_FINDINGS: usize = 5;

impl Turn<'_> {
    pub(super) fn keep_card(&mut self) {
        if !self.has_audience() || self.state.phase == Phase::Received || !self.state.has_card(self.policy) {
            return;
        }
        let input = ShowCard { card: self.state.card(self.policy) };
        if self.state.outbox.wants_card(&ToolRequest::new(&input)) {
            let key = format!("card {}", self.state.outbox.cards);
            self.ask_once(&key, "show the channel where the Investigation stands", |_| input);
        }
    }

    /// A replay waits for nothing, so it has no interim.
    pub(super) fn keep_interim(&mut self) {
        let is_collecting = (Phase::Triage..Phase::Correlation).contains(&self.state.phase);
        if !is_collecting || self.state.replay_clock.is_some() || !self.state.may_speak(self.policy) {
            return;
        }
        match self.state.collection.interim_timer {
            Some(timer) if timer.due > self.now => return,
            Some(_) => self.emit(Event::InterimReached(self.state.interim())),
            None if !self.state.has_card(self.policy) => return,
            None => {}
        }
        self.emit(Event::TimerSet(Timer { kind: TimerKind::Interim, due: self.now + INTERIM_EVERY }));
    }
}

impl Investigation {
    /// The card's thread.
    pub(super) fn thread(&self) -> Place {
        Place { service: self.alert.service.clone(), thread: Some(self.thread_marker()) }
    }

    fn interim(&self) -> Interim {
        let leading = self.conclude().suspects.into_iter().next();
        let stands_out = |it: &&Evidence| {
            matches!(it.finding, Finding::MetricAnomaly(_) | Finding::ChangeMade(_))
                || matches!(&it.finding, Finding::UnhealthyWorkload(it) if !it.is_oddity())
        };
        let others = self.ledger.findings.evidence.iter().filter(stands_out).map(|evidence| &evidence.id);
        let mut seen = BTreeSet::new();
        let citations = leading.iter().flat_map(|it| &it.citations).chain(others).filter(|id| seen.insert(*id));
        let model = self.ledger.counsel.current.as_ref().filter(|it| it.stop.is_none()).map(|_| "the model".into());
        Interim {
            citations: citations.take(MOST_INTERIM_FINDINGS).cloned().collect(),
            leading: leading.map(|suspect| suspect.subject),
            pending: self
                .ledger
                .pending()
                .filter_map(awaited)
                .chain(model)
                .collect::<BTreeSet<_>>()
                .into_iter()
                .collect(),
        }
    }

    pub(super) fn card(&self, policy: &Policy) -> Message {
        let collection = self.on_show().0;
        let link = self.incident.as_ref().and_then(|incident| incident.url.clone());
        let mut standing = vec![Line { text: self.standing(), link }];
        standing.extend(self.outside_mitigations.last().map(|it| it.summary.clone().into()));
        standing.extend(self.resolved.then(|| text!("The Incident is resolved.").into()));
        standing.extend(self.link_in_words().map(Line::from));

        let mut sections = vec![Section::plain(standing)];
        sections.extend(collection.conclusion.as_ref().map(answer));
        sections.push(Section::plain(self.review.iter().map(|review| text!("{review}"))));
        if let Some(Interim { leading, citations, pending }) = &self.collection.interim {
            let leading = leading.iter().map(|subject| text!("{subject} stands out most. This may change.").into());
            sections.push(Section::titled("So far", leading.chain(self.cited_lines(citations)).collect::<Vec<Line>>()));
            sections.push(Section::titled("Pending", pending.clone()));
        }
        if matches!(self.stage(), None | Some(Stage::Ended(None))) {
            sections.push(Section::titled("What to do", self.advice()));
        }
        sections.extend(self.data_sections());
        sections.extend(self.linked_incidents());
        sections.push(Section::plain(self.footnotes(policy)));
        sections.retain(|section| !section.lines.is_empty());
        Message {
            marker: self.card_marker(),
            place: Place { thread: None, ..self.thread() },
            headline: self.alert.title.clone(),
            sections,
            mentions: Vec::new(),
            buttons: self.buttons(),
            rates: self.can_be_rated_from_card().then(|| self.id.clone()),
        }
    }

    /// Not beside Approve and Reject, which a tired person could take them for, nor beside a correction, which they would undo.
    fn can_be_rated_from_card(&self) -> bool {
        self.failure.is_none()
            && self.correction().is_none()
            && self.on_show().0.recommendation.is_some()
            && matches!(self.stage(), None | Some(Stage::Ended(_)))
    }

    fn standing(&self) -> Redacted {
        if let Some(failure) = &self.failure {
            let last = self.response.as_ref().filter(|it| it.closure.is_some()).map(standing_of);
            let last = last.map(|last| format!(" Until then: {last}")).unwrap_or_default();
            return text!("The Investigation has failed, and will do nothing more: {failure}.{last}");
        }
        if let Some(response) = &self.response {
            return standing_of(response);
        }
        let conclusion = self.collection.conclusion.as_ref();
        let state = match conclusion.map(|it| it.diagnosis.is_some()) {
            None if self.collection.number > 1 => "Collecting again.",
            None => "Investigating.",
            Some(true) => "A cause is named.",
            Some(false) => "No cause can be named.",
        };
        let next = self.timer.filter(|timer| timer.kind == TimerKind::CollectAgain);
        let next = next.map(|timer| format!(" SENTINEL looks again at {}.", clock(timer.due)));
        let earlier = self.earlier_responses.last().and_then(Response::result).map(|it| format!(" {}", it.summary));
        text!("{state}{}{}", next.unwrap_or_default(), earlier.unwrap_or_default())
    }

    fn buttons(&self) -> Option<Buttons> {
        let response = self.response.as_ref().filter(|_| self.failure.is_none())?;
        let offer = match response.stage {
            Stage::Open => Offer::Decision { question: response.request.question() },
            _ if self.is_renewable() => Offer::Renewal,
            _ => return None,
        };
        Some(Buttons { investigation_id: self.id.clone(), ..response.request.buttons(offer) })
    }

    /// The recommendation and what to collect, a line each.
    pub(super) fn advice(&self) -> Vec<Redacted> {
        let collection = self.on_show().0;
        let recommended = collection.recommendation.iter().flat_map(|it| {
            let withheld = it.withheld_because.iter().map(|why| text!("SENTINEL will not roll back: {why}."));
            [text!("Recommended: {}", it.summary)].into_iter().chain(withheld).chain(it.command.clone())
        });
        let next = collection.conclusion.iter().flat_map(|it| &it.next_evidence);
        recommended.chain(next.map(|next| text!("To collect: {next}"))).collect()
    }

    /// The claims of this collection's Evidence, each with its link.
    pub(super) fn cited_lines<'a>(&'a self, ids: &'a [EvidenceId]) -> impl Iterator<Item = Line> {
        let evidence = ids.iter().filter_map(|id| self.ledger.findings.evidence.iter().find(|it| it.id == *id));
        evidence.map(|it| Line { text: text!("{} ({})", it.claim, it.source), link: self.link_of(it) })
    }

    /// A diff is best seen on its pull request.
    fn link_of(&self, evidence: &Evidence) -> Option<Redacted> {
        let merged = DiffSummary::within(&evidence.finding).and_then(|diff| {
            let is_its = |it: &&PullRequestMerged| {
                it.service == diff.service && diff.origin == DiffOrigin::PullRequest(it.number)
            };
            self.ledger.findings.all::<PullRequestMerged>().find(is_its)?.url.clone()
        });
        merged.or_else(|| evidence.provenance.link.clone())
    }

    fn footnotes(&self, policy: &Policy) -> Vec<Line> {
        let cause = self.on_show().0.conclusion.as_ref().and_then(Conclusion::cause);
        let suspect = cause.and_then(|(subject, _)| match subject {
            Subject::Service(service) => Some(service),
            Subject::Node(_) | Subject::Namespace(_) | Subject::Dataset(_) => None,
        });
        let services: BTreeSet<&ServiceName> = self.alert.service.iter().chain(suspect).collect();
        let runbooks = services.into_iter().filter_map(|service| {
            let runbook = policy.catalogue.entry(service)?.runbook.clone()?;
            Some(match runbook.starts_with("http") {
                true => Line { text: text!("The runbook of {service}"), link: Some(runbook) },
                false => text!("The runbook of {service}: {runbook}").into(),
            })
        });
        let mode = Some(self.mode(policy)).filter(|mode| *mode != Mode::Live).map(|mode| format!(", in {mode} mode"));
        let origin = text!("Investigation {}{}. Detail is in the thread.", self.id, mode.unwrap_or_default());
        runbooks.chain([origin.into()]).collect()
    }
}

fn answer(conclusion: &Conclusion) -> Section {
    match &conclusion.diagnosis {
        Some(it) => {
            Section::titled(&format!("Diagnosis, with {} confidence", conclusion.confidence), [it.summary.clone()])
        }
        None if let Some(clear) = &conclusion.all_clear => Section::titled("Nothing found", [clear.summary.clone()]),
        None => Section::titled("Look first at", conclusion.suspects.iter().take(3).map(|it| text!("{}", it.subject))),
    }
}

fn standing_of(Response { request, stage, closure, .. }: &Response) -> Redacted {
    let change = request.change();
    match (stage, closure) {
        (Stage::Drafted | Stage::Locked, _) => text!("About to ask for approval to roll {change}."),
        (Stage::Open, _) => text!(
            "Waiting for approval to roll {change}. Request {} is open until {}, to {}.",
            request.id,
            clock(request.expires_at),
            request.approvers_in_words()
        ),
        (Stage::Awaiting, _) => {
            text!("Investigation {} has asked to roll {change}. Decide it there.", request.investigation_id)
        }
        (Stage::Approved(approver) | Stage::Intended(Intent { approver, .. }), _) => {
            text!("Approved by {}. Rolling {change}.", request.approver_in_words(approver))
        }
        (Stage::Applied(_) | Stage::RolledOut { .. }, _) => text!("Rolled {change}. Checking that it helped."),
        (Stage::Ended(Some(result)), _) => text!("The rollback ended as {}. {}", result.outcome, result.summary),
        (Stage::Ended(None), Some(closure)) => {
            text!("The request to roll {change} was {}.", request.closure_in_words(closure))
        }
        (Stage::Ended(None), None) => text!("SENTINEL no longer waits for the request to roll {change}."),
    }
}

/// What a call for Evidence waits on, in words.
fn awaited(call: &ToolCall) -> Option<Redacted> {
    match call.source? {
        Source::Chat | Source::Paging => None,
        Source::Investigator => Some(match call.request.input["brief"]["mission"]["service"].as_str() {
            Some(service) => text!("the close look at {service}"),
            None => "the blast radius".into(),
        }),
        source => Some(text!("{source}")),
    }
}
