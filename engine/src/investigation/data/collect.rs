//! Triage reads the lineage; Evidence Collection examines each dataset upstream, and then what surrounds the cause.

use std::collections::BTreeMap;

use chrono::TimeDelta;
use sentinel_analysis as analysis;
use sentinel_domain::{
    Name, Window,
    conclusion::Triage,
    data::{Asset, AssetKind, Direction, Signal},
    event::Event,
    evidence::Source,
    finding::{AssertionsRead, AssetListed, ColumnChanged, Lineage, found},
    lifecycle::Phase,
    tool::inputs::*,
};

use crate::investigation::Turn;

/// A weekly job meets a change up to this long after it.
const LOOKBACK: TimeDelta = TimeDelta::days(8);
/// The clocks of those who report to a catalog differ.
const SKEW: TimeDelta = TimeDelta::minutes(5);

impl Turn<'_> {
    /// It ends at the signal, so that a later look judges the same failure, whatever has been mended since.
    pub(in crate::investigation) fn data_window(&self) -> Window {
        Window::new(self.state.alert.at - LOOKBACK, self.state.alert.at + SKEW)
    }

    pub(in crate::investigation) fn triage_data(&mut self, signal: &Signal) -> Option<()> {
        self.announce()?;
        let asset = Asset::of(&signal.asset);
        let listed = self.ask(GetEntity { asset: asset.clone() }, "see whether the catalog has the dataset")?;
        if self.findings().of::<AssetListed>(&listed).is_some_and(|(_, it)| !it.exists) {
            self.ask(SearchCatalog { asset }, "see which dataset may have been meant")?;
            self.enter(Phase::Correlation);
            return Some(());
        }
        let lineage =
            self.ask(GetLineage { asset: asset.clone(), direction: Direction::Upstream }, "see what feeds it");
        let marks = self.ask(GetPiiMarks { asset: asset.clone() }, "see whether text about it may be kept");
        lineage.and(marks)?;
        self.enter(Phase::EvidenceCollection);
        Some(())
    }

    pub(in crate::investigation) fn collect_data(&mut self, signal: &Signal) -> Option<()> {
        let alerting = Asset::of(&signal.asset);
        if self.state.collection.triage.is_none() {
            let upstream = self.findings().all::<Lineage>().filter(|it| it.direction == Direction::Upstream);
            let datasets = upstream.flat_map(|it| it.of_kind(AssetKind::Dataset)).chain([&alerting]).cloned();
            let mut is_done = true;
            for asset in Vec::from_iter(datasets) {
                is_done &= self.examine(signal, &asset).is_some();
            }
            is_done.then_some(())?;
            self.surround(signal, &alerting)?;
            let (window, blast_radius) =
                (self.state.collection.window, analysis::data::blast_radius(self.state.case(), signal));
            self.emit(Event::Triaged(Triage { window, onset: None, affected: Vec::new(), blast_radius }));
        }
        self.consult()?;
        self.enter(Phase::Correlation);
        Some(())
    }

    fn examine(&mut self, signal: &Signal, asset: &Asset) -> Option<()> {
        let (own, window, at) = (|| asset.clone(), self.state.collection.window, self.state.alert.at);
        let history = self.ask(GetSchemaHistory { asset: own(), window }, format!("see whether {asset} changed"));
        self.ask(GetPiiMarks { asset: own() }, "see whether text about it may be kept")?;
        let is_sensitive = self.state.is_sensitive(asset) || self.state.is_sensitive(&Asset::of(&signal.asset));

        let failed = signal.assertion.clone().filter(|_| asset.urn == signal.asset).map(|urn| (urn, at));
        let checks = self.ask(
            GetAssertions { asset: own(), window, failed, is_sensitive },
            format!("see whether {asset} is failing"),
        )?;
        let max_age_seconds = self.findings().of::<AssertionsRead>(&checks).and_then(|(_, it)| it.max_age_seconds);
        let updates =
            self.ask(GetOperations { asset: own(), at, max_age_seconds }, format!("see whether {asset} is stale"));

        let history = history?;
        let changes =
            found::<ColumnChanged>(&self.findings().evidence).filter(|(it, _)| history.evidence.contains(&it.id));
        let changed: BTreeMap<_, _> = changes.map(|(_, it)| (it.column.clone(), it.how.new_name().cloned())).collect();
        if !changed.is_empty() {
            let columns = changed.keys().cloned().collect();
            let queries =
                self.ask(GetQueries { asset: own(), columns, is_sensitive }, "see what uses the columns that changed");
            let schema = self.ask(GetSchema { asset: own() }, "see whether they are back");
            let columns = Vec::from_iter(changed);
            self.ask(
                FindColumnCommits { asset: own(), columns, window, is_sensitive },
                "see which commit changed them",
            )?;
            queries.and(schema)?;
        }
        updates.map(drop)
    }

    fn surround(&mut self, signal: &Signal, alerting: &Asset) -> Option<()> {
        let cause = self.state.data_cause();
        let origin = cause.as_ref().map_or(alerting, |it| &it.asset);
        let is_sensitive = self.state.is_sensitive(alerting) || self.state.is_sensitive(origin);
        let mut answers = vec![self.ask(
            GetLineage { asset: origin.clone(), direction: Direction::Downstream },
            "work out how far the harm reaches",
        )];
        for asset in [alerting, origin] {
            answers.push(self.ask(GetOwners { asset: asset.clone() }, "see who looks after it"));
            let earlier = GetPostMortems { asset: asset.clone(), signal: signal.clone(), is_sensitive };
            answers.push(self.ask(earlier, "see whether this has happened before"));
            if cause.as_ref().is_some_and(|it| it.column.is_some()) {
                answers.push(self.ask(GetSchema { asset: asset.clone() }, "see what the column means"));
            }
        }
        // What it recalls is in a person's words, or was written before the asset had its mark.
        if self.policy.background.contains(&Source::Memory) && !is_sensitive {
            let signature = [format!("{alerting} alerts"), format!("{alerting} fails {:?}", signal.assertion)];
            let (signature, before) = (signature.map(Name::new).into(), self.state.opened_at);
            let question = RecallIncidents { signature, services: Vec::new(), before };
            answers.push(self.ask(question, "see whether an earlier incident began like this"));
        }
        answers.iter().all(Option::is_some).then_some(())
    }
}
