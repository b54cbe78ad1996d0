//! Each asset that is stale, changed or failing, and how well that explains the signal.

use chrono::TimeDelta;
use sentinel_domain::{
    EvidenceId, Name, Time,
    conclusion::{CauseKind, RuledOut, Subject},
    data::{Asset, CheckKind, ColumnChange, Signal, Sla},
    finding::*,
    text,
    time::{date_and_clock, span},
};

use super::facts::Facts;

/// What went wrong this long before the signal's assertion last passed did not break it. Most pipelines run daily.
const SETTLED_AFTER: TimeDelta = TimeDelta::hours(26);

/// Ordered from the least.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Tie {
    /// It is upstream and in trouble, and no more is known.
    Upstream,
    /// The way from it to the signal is shown.
    Shown,
}

#[derive(Debug, Clone)]
pub(super) struct Trouble {
    pub asset: Asset,
    pub kind: CauseKind,
    pub tie: Tie,
    pub began: Time,
    /// A clause that begins with the asset's name.
    pub words: String,
    pub citations: Vec<EvidenceId>,
    pub column: Option<Name>,
    pub renamed_to: Option<Name>,
    pub sla: Sla,
}

pub(super) struct Survey<'a, 'b> {
    facts: &'b Facts<'a>,
    /// The assertion whose failure is the signal.
    pub symptom: Option<(&'a EvidenceId, &'a AssertionFailing)>,
    pub troubles: Vec<Trouble>,
    pub ruled_out: Vec<RuledOut>,
}

impl<'a, 'b> Survey<'a, 'b> {
    pub fn of(facts: &'b Facts<'a>, signal: &Signal) -> Self {
        let mut failing = facts.about(&facts.alerting, |it: &AssertionFailing| &it.asset).into_iter();
        let symptom = failing.find(|(_, it)| Some(&it.assertion) == signal.assertion.as_ref());
        let mut survey = Self { facts, symptom, troubles: Vec::new(), ruled_out: Vec::new() };
        for asset in facts.datasets() {
            survey.changed(asset);
            survey.stale(asset);
            survey.failing(asset);
        }
        survey
    }

    fn freshness(&self, asset: &Asset) -> Option<(&'a EvidenceId, &'a Freshness)> {
        self.facts.about(asset, |it: &Freshness| &it.asset).pop()
    }

    /// Whether the signal is about data that did not come, rather than about data that is wrong.
    fn is_about_lateness(&self) -> bool {
        match self.symptom {
            Some((_, it)) => it.kind == CheckKind::Freshness,
            None => self.freshness(&self.facts.alerting).is_some_and(|(_, it)| it.is_stale()),
        }
    }

    fn is_symptom_on(&self, column: Option<&Name>) -> bool {
        self.symptom.and_then(|(_, it)| it.column.as_ref()).zip(column).is_some_and(|(a, b)| a.eq_ignore_ascii_case(b))
    }

    /// Rules it out if the signal's assertion went on passing long after it began.
    fn is_old(&mut self, asset: &Asset, began: Time, what: &str, id: &EvidenceId) -> bool {
        let passed =
            self.symptom.and_then(|(own, it)| Some((own, it.last_passed.filter(|at| *at - began > SETTLED_AFTER)?)));
        let Some((own, passed)) = passed else { return false };
        let why = format!("{what}, but the assertion still passed {} later", span(passed - began));
        self.rule_out(asset, why, &[id, own]);
        true
    }

    /// Rules it out if the dataset that is late went on loading long after it began.
    fn is_outlived(&mut self, asset: &Asset, began: Time, what: &str, id: &EvidenceId) -> bool {
        let own = self.freshness(&self.facts.alerting).filter(|_| self.is_about_lateness());
        let Some((own, it)) = own.filter(|(_, it)| it.last_updated - began > SETTLED_AFTER) else { return false };
        self.rule_out(
            asset,
            format!("{what}, but {} still loaded {} later", it.asset, span(it.last_updated - began)),
            &[id, own],
        );
        true
    }

    fn rule_out(&mut self, asset: &Asset, why: String, citations: &[&EvidenceId]) {
        let (subject, citations) = (Subject::Dataset(asset.name.clone()), citations.iter().copied().cloned().collect());
        self.ruled_out.push(RuledOut { subject, reason: text!("{why}."), citations });
    }

    fn changed(&mut self, asset: &Asset) {
        let facts = self.facts;
        for (id, ColumnChanged { column, how, time, .. }) in facts.about(asset, |it: &ColumnChanged| &it.asset) {
            let mut words = format!("{asset} had its column {column} {how} at {}", date_and_clock(*time));
            let mut readers = facts.about(asset, |it: &ColumnRead| &it.asset);
            readers.retain(|(_, it)| it.column == *column);
            let unread =
                facts.about(asset, |it: &ColumnUnread| &it.asset).into_iter().find(|(_, it)| it.column == *column);
            // The signal's own schema event is about the latest change, and not about those of the days before.
            let is_the_signal = asset.urn == facts.alerting.urn
                && self.symptom.map_or((facts.case.alert.at - *time).abs() < TimeDelta::hours(1), |it| {
                    it.1.kind == CheckKind::Schema
                });
            let is_shown = is_the_signal || self.is_symptom_on(Some(column));
            let began_later = self.symptom.filter(|(_, it)| *time - it.since > SETTLED_AFTER);
            let is_gone = !matches!(how, ColumnChange::Retyped { .. });
            let schema = facts.about(asset, |it: &AssetSchema| &it.asset).pop().filter(|_| is_gone);
            if let Some((schema, _)) = schema.filter(|(_, it)| it.columns.iter().any(|it| it.name == *column)) {
                self.rule_out(asset, format!("{words}, but has it again"), &[id, schema]);
                continue;
            }
            match (unread.filter(|_| !is_shown), began_later) {
                _ if self.is_old(asset, *time, &words, id) || self.is_outlived(asset, *time, &words, id) => continue,
                (Some((unread, _)), _) => {
                    self.rule_out(asset, format!("{words}, but no known query uses it"), &[id, unread])
                }
                (_, Some((own, _))) => {
                    self.rule_out(asset, format!("{words}, long after the failures began"), &[id, own])
                }
                (None, None) => {
                    let mut commits = facts.about(asset, |it: &ColumnCommit| &it.asset);
                    commits.retain(|(_, it)| it.column == *column && it.time <= *time);
                    let commit = commits.into_iter().max_by_key(|(_, it)| it.time);
                    words.extend(commit.map(|(_, it)| format!(", after commit {:.10} in {}", it.sha, it.repository)));
                    words.extend(
                        readers.first().map(|(_, it)| format!(", and the query {} still uses {column}", it.query)),
                    );
                    // A new type breaks only some of the queries that use a column.
                    let breaks_readers = !readers.is_empty() && is_gone;
                    let stopped_then =
                        self.freshness(&facts.alerting).is_none_or(|(_, it)| it.last_updated <= *time + it.pace());
                    let is_shown = is_shown || (breaks_readers && stopped_then && self.is_cut_off_from(asset));
                    let is_a_sure_rename = is_shown && commit.is_some_and(|(_, it)| it.bears_out_rename);
                    let cited = [id].into_iter().chain(readers.iter().map(|it| it.0)).chain(commit.map(|it| it.0));
                    self.troubles.push(Trouble {
                        asset: asset.clone(),
                        kind: CauseKind::SchemaChange,
                        tie: if is_shown { Tie::Shown } else { Tie::Upstream },
                        began: *time,
                        words,
                        citations: cited.cloned().collect(),
                        column: Some(column.clone()),
                        renamed_to: how.new_name().filter(|_| is_a_sure_rename).cloned(),
                        sla: Sla::KeepsColumn { column: column.clone() },
                    });
                }
            }
        }
    }

    /// Whether the signal is about lateness, and some path to it from this asset has no fresh dataset in between.
    fn is_cut_off_from(&self, asset: &Asset) -> bool {
        let is_not_fresh = |urn: &_| self.freshness(&Asset::of(urn)).is_none_or(|(_, it)| it.is_stale());
        let alerting = &self.facts.alerting.urn;
        self.is_about_lateness()
            && (asset.urn == *alerting || self.facts.feeding(alerting, is_not_fresh).contains(&asset.urn))
    }

    fn stale(&mut self, asset: &Asset) {
        let late = self
            .facts
            .about(asset, |it: &AssertionFailing| &it.asset)
            .into_iter()
            .find(|(_, it)| it.kind == CheckKind::Freshness);
        let stale = self.freshness(asset).filter(|(_, it)| it.is_stale());
        let (id, began, words) = match (stale, late) {
            (Some((id, it)), _) => {
                (id, it.due_at(), format!("{asset} has not been updated since {}", date_and_clock(it.last_updated)))
            }
            (None, Some((id, it))) => {
                (id, it.since, format!("{asset} has failed a freshness assertion since {}", date_and_clock(it.since)))
            }
            (None, None) => return,
        };
        let is_alerting = asset.urn == self.facts.alerting.urn;
        if !is_alerting && (self.is_old(asset, began, &words, id) || self.is_outlived(asset, began, &words, id)) {
            return;
        }
        if let (false, true, Some((lineage, _))) =
            (self.is_cut_off_from(asset), self.is_about_lateness(), self.facts.upstream)
        {
            return self.rule_out(asset, format!("{words}, but what it feeds is fresh"), &[id, lineage]);
        }
        // It cannot have starved a dataset that was due, and missed its load, before this one had its last.
        let own = self.freshness(&self.facts.alerting).filter(|_| !is_alerting);
        let came_first =
            own.zip(stale).is_none_or(|((_, own), (_, it))| it.last_updated <= own.last_updated + own.pace());
        self.troubles.push(Trouble {
            asset: asset.clone(),
            kind: CauseKind::StaleData,
            tie: if self.is_about_lateness() && came_first { Tie::Shown } else { Tie::Upstream },
            began,
            words,
            citations: stale.map(|it| it.0).into_iter().chain(late.map(|it| it.0)).cloned().collect(),
            column: None,
            renamed_to: None,
            sla: stale.map_or(Sla::PassesChecks { column: None }, |(_, it)| Sla::UpdatedWithin {
                seconds: it.allowed_seconds,
            }),
        });
    }

    fn failing(&mut self, asset: &Asset) {
        let is_alerting = asset.urn == self.facts.alerting.urn;
        for (id, it) in self.facts.about(asset, |it: &AssertionFailing| &it.asset) {
            let on = it.column.as_ref().map(|column| format!(" on {column}")).unwrap_or_default();
            let words = format!("{asset} has failed a {} assertion{on} since {}", it.kind, date_and_clock(it.since));
            let is_beside_the_signal = is_alerting && self.symptom.is_some_and(|(own, _)| own != id);
            if it.kind == CheckKind::Freshness
                || is_beside_the_signal
                || (!is_alerting && self.is_old(asset, it.since, &words, id))
            {
                continue;
            }
            let came_first = self.symptom.is_some_and(|(_, own)| it.since <= own.since);
            self.troubles.push(Trouble {
                asset: asset.clone(),
                kind: CauseKind::DataQuality,
                tie: if !is_alerting && came_first && self.is_symptom_on(it.column.as_ref()) {
                    Tie::Shown
                } else {
                    Tie::Upstream
                },
                began: it.since,
                words,
                citations: vec![id.clone()],
                column: it.column.clone(),
                renamed_to: None,
                sla: Sla::PassesChecks { column: it.column.clone() },
            });
        }
    }
}
