//! Whose a series is, when its labels may be those of a collector or of a caller's proxy.

use std::collections::{BTreeMap, BTreeSet};

use super::{
    Prometheus,
    api::Row,
    conventions::{Convention, OPEN_TELEMETRY, RELAYED, Sees},
    discovery::{Group, most_series},
    grid::Grid,
};

/// What a scrape calls its target.
const TARGETS: [&str; 3] = ["app_kubernetes_io_name", "app", "service"];
/// Words in the usual names of a collector.
const COLLECTORS: [&str; 4] = ["otel", "otelcol", "opentelemetry", "alloy"];

/// A job may be `NAMESPACE/NAME`.
pub fn is_job(label: &str) -> bool {
    label == "job" || label == RELAYED
}

fn split_job(job: &str) -> (Option<&str>, &str) {
    job.rsplit_once('/').filter(|(_, name)| !name.is_empty()).map_or((None, job), |(prefix, name)| (Some(prefix), name))
}

fn target(row: &Row) -> Option<&str> {
    TARGETS.into_iter().find_map(|label| row.label(label))
}

fn is_collector(name: &str) -> bool {
    name.split(['-', '_', '/']).any(|word| COLLECTORS.contains(&word))
}

type Sets<'a> = BTreeMap<&'a str, BTreeSet<&'a str>>;

/// How the jobs of one convention lie across the targets that were scraped.
#[derive(Default)]
struct Jobs<'a> {
    targets: Sets<'a>,
    namespaces: Sets<'a>,
    /// By target, the names in the `NAMESPACE/NAME` jobs that no other target has.
    names: Sets<'a>,
}

impl<'a> Jobs<'a> {
    fn of(convention: &Convention, rows: &[&'a Row]) -> Self {
        let mut jobs = Self::default();
        for row in rows.iter().filter(|row| convention.name == OPEN_TELEMETRY && row.label(RELAYED).is_none()) {
            let Some(job) = row.label("job") else { continue };
            jobs.targets.entry(job).or_default().extend(target(row));
            jobs.namespaces.entry(job).or_default().extend(convention.namespace.iter().find_map(|it| row.label(it)));
        }
        for (job, targets) in jobs.targets.iter().filter(|(_, targets)| targets.len() == 1) {
            if let ((Some(_), name), Some(target)) = (split_job(job), targets.first()) {
                jobs.names.entry(target).or_default().insert(name);
            }
        }
        jobs
    }

    /// Whether the target is a collector that was scraped with `honor_labels`, so that `job` is still the service's.
    /// A PodMonitor's job is `NAMESPACE/NAME` too, but there one job covers several targets, and not the reverse.
    fn is_relayed(&self, row: &Row) -> bool {
        let job = row.label("job").filter(|job| self.targets.contains_key(job));
        job.zip(target(row)).is_some_and(|(job, target)| {
            let name = split_job(job).1;
            let is_one_of_several = self.names.get(target).is_some_and(|all| all.len() > 1 && all.contains(name));
            is_one_of_several || (is_collector(target) && !is_collector(name))
        })
    }
}

impl Prometheus {
    /// `rows` are the survey's for this convention.
    pub(super) fn groups(&self, convention: &Convention, rows: &[&Row], grid: Grid) -> Vec<Group> {
        let jobs = Jobs::of(convention, rows);
        let mut groups: Vec<_> = rows.iter().filter_map(|row| self.group(convention, row, &jobs, grid)).collect();
        if convention.sees == Sees::Mesh {
            self.lend_workloads(&mut groups);
        }
        self.parted_by_job(groups)
    }

    fn group(&self, convention: &Convention, row: &Row, jobs: &Jobs<'_>, grid: Grid) -> Option<Group> {
        let known = |label: &str| row.label(label).filter(|it| convention.sees != Sees::Mesh || *it != "unknown");
        let (is_relayed, chosen) = (jobs.is_relayed(row), self.settings.service_label.as_ref().map(|it| it.as_str()));
        let is_own = |label: &&str| !is_relayed || !TARGETS.contains(label) || chosen == Some(label);
        let (label, value) =
            self.service_labels(convention).into_iter().filter(is_own).find_map(|it| Some((it, known(it)?)))?;
        let name = if is_job(label) { split_job(value).1 } else { value };
        let service = self.catalogue.labelled(name);

        let own = if row.label(RELAYED).is_some() { &convention.namespace[..1] } else { convention.namespace };
        let mut namespace = own.iter().find_map(|it| known(it));
        let mut counts = self.counts(&service, namespace);
        // A collector's namespace says nothing of the service, unless it tells two of its name apart.
        let job = row.label("job").unwrap_or_default();
        let prefix = split_job(job).0;
        let may_be_collectors = (is_relayed || (label == "job" && prefix.is_some()))
            && prefix != namespace
            && own.first().is_some_and(|it| known(it).is_none());
        if let Some(all) = jobs.namespaces.get(job).filter(|_| may_be_collectors) {
            counts |= !all.iter().any(|it| self.counts(&service, Some(it)));
            namespace = namespace.filter(|_| all.len() > 1);
        }
        Some(Group {
            counts,
            labels: row.metric.clone(),
            name: name.to_owned(),
            named_by: Some(label.to_owned()),
            service,
            namespace: namespace.map(str::to_owned),
            series: most_series(row),
            is_current: row.samples.last().is_some_and(|last| last.time.timestamp() + grid.step > grid.end),
            volume: 0.0,
        })
    }

    /// A request that found no pod names only a Kubernetes Service. It is the workload's, if just one is behind that.
    fn lend_workloads(&self, groups: &mut [Group]) {
        const ADDRESS: &str = "destination_service_name";
        let address = |group: &Group| (group.label(ADDRESS).to_owned(), group.namespace.clone());
        let is_lost = |group: &Group| group.named_by.as_deref() == Some(ADDRESS);
        let mut workloads: BTreeMap<_, BTreeSet<_>> = BTreeMap::new();
        for group in groups.iter().filter(|it| !is_lost(it)) {
            workloads.entry(address(group)).or_default().insert(group.name.clone());
        }
        for group in groups.iter_mut().filter(|it| is_lost(it)) {
            let only = workloads.get(&address(group)).filter(|all| all.len() == 1).and_then(BTreeSet::first);
            if let Some(workload) = only.filter(|it| **it != group.name) {
                (group.name, group.named_by) = (workload.clone(), None);
                group.service = self.catalogue.labelled(workload);
                group.counts = self.counts(&group.service, group.namespace.as_deref());
            }
        }
    }

    /// What comes before the name in a job is OpenTelemetry's namespace, which need not be Kubernetes's. So it is
    /// taken for one only where a name has several, and keeps series out only where one of those counts.
    fn parted_by_job(&self, mut groups: Vec<Group>) -> Vec<Group> {
        let mut prefixes: BTreeMap<_, BTreeSet<_>> = BTreeMap::new();
        for group in &groups {
            prefixes.entry(group.service.clone()).or_default().extend(group.job_prefix());
        }
        for group in &mut groups {
            let all = prefixes.get(&group.service).filter(|all| all.len() > 1);
            if let Some((all, own)) = all.zip(group.job_prefix()) {
                let counts = |prefix: &String| self.counts(&group.service, Some(prefix));
                group.counts = counts(&own) || !all.iter().any(counts);
                group.namespace = Some(own);
            }
        }
        groups
    }
}
