//! Which of the traces that were read answer a question, in the catalogue's names.

use std::collections::{BTreeMap, BTreeSet, HashMap};

use sentinel_domain::{
    Name, ServiceName,
    catalogue::Catalogue,
    evidence::{GapReason, Shortfall},
    figure::{count, listed},
    observation::{Dependency, Reading, Span},
};

use super::{store::Haul, trace::Record};
use crate::namespaces;

const MOST_NAMED: usize = 5;

pub struct Scope<'a> {
    pub catalogue: &'a Catalogue,
    pub service: Option<&'a ServiceName>,
}

impl Scope<'_> {
    pub fn label(&self) -> Option<&str> {
        self.service.map(|service| self.catalogue.label_of(service))
    }

    pub fn named(&self, label: &str) -> ServiceName {
        let asked = self.service.filter(|_| self.label() == Some(label));
        asked.cloned().unwrap_or_else(|| self.catalogue.labelled(label))
    }

    fn counts(&self, record: &Record) -> bool {
        record.namespace.is_none()
            || namespaces::counts(self.catalogue, Some(&self.named(&record.label)), record.namespace.as_deref())
    }

    /// A trace is kept or dropped whole. It may pass through a namespace that does not count, unless what it meets there
    /// has the name of a service that does.
    pub fn spans(&self, haul: &Haul) -> Reading<Span> {
        let mut homes: BTreeMap<&Name, BTreeSet<&Name>> = BTreeMap::new();
        for record in haul.traces.values().flat_map(|trace| &trace.records).filter(|record| self.counts(record)) {
            homes.entry(&record.label).or_default().extend(&record.namespace);
        }
        let is_asked = |label: &Name| self.label().is_none_or(|asked| **label == *asked);
        let kept = haul.traces.iter().filter(|(_, trace)| {
            trace.records.iter().any(|record| is_asked(&record.label) && self.counts(record))
                && trace.records.iter().all(|record| self.counts(record) || !homes.contains_key(&record.label))
        });
        let kept: Vec<_> = kept.collect();

        let mut gaps = haul.gaps.clone();
        let warnings: Vec<_> = kept.iter().filter_map(|(_, trace)| trace.warning.as_ref()).collect();
        gaps.extend(warnings.first().map(|first| {
            let detail = format!("{} came with a warning, such as: {first}", count(warnings.len(), "trace"));
            Shortfall::new(GapReason::Truncated, detail)
        }));
        let twins = homes.iter().filter(|(label, homes)| is_asked(label) && homes.len() > 1);
        gaps.extend(twins.take(MOST_NAMED).map(|(label, homes)| {
            let homes = listed(homes.iter().take(MOST_NAMED));
            let detail = format!("its spans come from the namespaces {homes}; give its catalogue entry a `namespace`");
            Shortfall { service: Some(self.named(label)), ..Shortfall::new(GapReason::Unreadable, detail) }
        }));
        let spans = kept.iter().flat_map(|(id, trace)| trace.spans(id, |label| self.named(label)));
        Reading { truncated: haul.is_sample, gaps, ..spans.collect() }
    }

    pub fn dependencies(&self, calls: impl IntoIterator<Item = Dependency>) -> Reading<Dependency> {
        let is_asked = |it: &Dependency| self.service.is_none_or(|asked| [&it.caller, &it.callee].contains(&asked));
        let calls: BTreeSet<_> = calls.into_iter().filter(|it| it.caller != it.callee && is_asked(it)).collect();
        calls.into_iter().collect()
    }

    pub fn calls(&self, haul: &Haul) -> Reading<Dependency> {
        let spans = self.spans(haul);
        let services: HashMap<_, _> = spans.iter().map(|it| ((&it.trace_id, &it.span_id), &it.service)).collect();
        let calls = self.dependencies(spans.iter().filter_map(|span| {
            let caller = *services.get(&(&span.trace_id, span.parent_id.as_ref()?))?;
            Some(Dependency { caller: caller.clone(), callee: span.service.clone() })
        }));
        Reading { truncated: spans.truncated, gaps: spans.gaps, ..calls }
    }
}
