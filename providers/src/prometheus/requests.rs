//! Traffic, errors and latency: one grouped query for each metric and convention, however many services there are.

use std::collections::{BTreeMap, BTreeSet};

use sentinel_domain::{
    Metric, ServiceName,
    evidence::{GapReason, Shortfall},
};

use super::{
    Prometheus,
    conventions::{Sees, Side},
    discovery::{Group, Held, Survey},
    grid::Size,
    metrics::{MOST_NAMED, Owner, Query, Wanted, blends},
    naming::is_job,
    protocols::quieter,
};
use crate::{
    labels::{any_of, literally, quoted},
    source::Metrics,
};

/// The label under which a result names its service.
pub const SERVICE: &str = "sentinel_service";
/// A histogram usually has about this many.
const BUCKETS: usize = 16;

#[derive(Clone, Copy)]
enum Form {
    Rate,
    Failures,
    Mean,
    Quantile(f64),
}

/// The last says whether a scan reads it. The others are read only by name. A quantile cannot pass the highest finite
/// bucket, and the mean can.
const RECIPES: [(&str, Side, Form, bool); 8] = [
    ("request_rate", Side::Server, Form::Rate, true),
    ("error_ratio", Side::Server, Form::Failures, true),
    ("latency_avg", Side::Server, Form::Mean, true),
    ("latency_p50", Side::Server, Form::Quantile(0.5), false),
    ("latency_p90", Side::Server, Form::Quantile(0.9), false),
    ("latency_p95", Side::Server, Form::Quantile(0.95), true),
    ("latency_p99", Side::Server, Form::Quantile(0.99), false),
    ("client_latency_p95", Side::Client, Form::Quantile(0.95), true),
];

/// The services that one convention answers for.
struct Part<'a> {
    held: &'a Held,
    groups: Vec<&'a Group>,
    service_labels: Vec<&'a str>,
    matchers: String,
    /// The groups of those services that do not count, and that the matchers cannot keep out.
    strays: Vec<&'a Group>,
    /// The groups that the matchers let in, and that the best label which they have does not name.
    renamed: Vec<&'a Group>,
}

impl Prometheus {
    pub(super) fn request_queries(&self, survey: &Survey, wanted: &Wanted<'_>) -> (Vec<Query>, Vec<Shortfall>) {
        let (mut queries, parts) = (Vec::new(), self.parts(survey, wanted.question.service.as_ref()));
        for part in &parts {
            let names: BTreeMap<_, _> = part.groups.iter().map(|it| (it.name.clone(), it.service.clone())).collect();
            let read = part.groups.iter().map(|group| group.series * BUCKETS).sum();
            let grid = self.grid(wanted, part.held.interval, Size { read, given: names.len() });
            for (metric, side, form, is_scanned) in RECIPES {
                let metric = Metric::new(metric);
                let is_asked = is_scanned || matches!(wanted.metrics, Metrics::Named(_));
                if side == part.held.convention.side && is_asked && wanted.metrics.includes(&metric) {
                    let text = self.expression(part, form, grid.range);
                    queries.push(Query { metric, text, grid, owner: Owner::Among(names.clone()) });
                }
            }
        }
        let groups = parts.iter().flat_map(|part| &part.groups);
        let mut gaps = blends(groups.map(|group| (&group.service, group.namespace.as_deref())));
        let partly_read = parts.iter().filter(|part| {
            part.held.convention.side == Side::Server && matches!(part.held.convention.sees, Sees::Only(_))
        });
        let services: BTreeSet<_> = partly_read.flat_map(|part| &part.groups).map(|group| &group.service).collect();
        let quieter = quieter(&survey.requests);
        let unread = services.into_iter().filter_map(|service| quieter.get(service)?.gap(service));
        let mut unread: Vec<_> = unread.filter(|_| !queries.is_empty()).collect();
        if unread.len() > MOST_NAMED {
            let detail = format!("the metrics of {} services leave out their HTTP or their RPC requests", unread.len());
            unread = vec![Shortfall::new(GapReason::Unreadable, detail)];
        }
        gaps.extend(unread);
        (queries, gaps)
    }

    /// Short enough for a link.
    pub(super) fn latency_graph(&self, survey: &Survey, service: &ServiceName) -> Option<String> {
        let part = self.parts(survey, Some(service)).into_iter().find(|it| it.held.convention.side == Side::Server)?;
        let rate = |suffix| format!("sum({})", self.rate(&part, suffix, "", 4 * part.held.interval));
        Some(format!("{}/{}", rate("sum"), rate("count")))
    }

    /// Each service is in one part on each side: that of the best convention that still has it, or else that had it.
    /// Those of its quieter protocol are passed over.
    fn parts<'a>(&'a self, survey: &'a Survey, service: Option<&ServiceName>) -> Vec<Part<'a>> {
        let is_asked = |group: &&Group| group.counts && service.is_none_or(|it| *it == group.service);
        let (mut best, quieter) = (BTreeMap::new(), quieter(&survey.requests));
        for (rank, held) in survey.requests.iter().enumerate() {
            let is_passed_over = |group: &Group| {
                let sees = quieter.get(&group.service).map(|it| Sees::Only(it.protocol));
                held.convention.side == Side::Server && sees == Some(held.convention.sees)
            };
            for group in held.groups.iter().filter(is_asked).filter(|it| !is_passed_over(it)) {
                let known = best.entry((&group.service, held.convention.side)).or_insert((true, rank));
                *known = (*known).min((!group.is_current, rank));
            }
        }
        let part = |(rank, held): (usize, &'a Held)| {
            let is_ours = |it: &&Group| best.get(&(&it.service, held.convention.side)).is_some_and(|it| it.1 == rank);
            let groups: Vec<_> = held.groups.iter().filter(is_asked).filter(is_ours).collect();
            let is_used = |label: &&str| held.groups.iter().any(|group| !group.label(label).is_empty());
            let service_labels: Vec<_> = self.service_labels(held.convention).into_iter().filter(is_used).collect();
            let by_service = service_labels.iter().filter(|_| service.is_some());
            let narrowed = held.convention.namespace.iter().filter(|label| is_used(label)).chain(by_service);
            let values: Vec<(&str, BTreeSet<_>)> =
                narrowed.map(|label| (*label, groups.iter().map(|group| group.label(label)).collect())).collect();
            let is_matched = |group: &&Group| values.iter().all(|(label, values)| values.contains(group.label(label)));
            let strays = held.groups.iter().filter(|it| !it.counts).filter(is_ours).filter(is_matched).collect();
            let best_label = |group: &Group| service_labels.iter().copied().find(|it| !group.label(it).is_empty());
            let renamed = held.groups.iter().filter(|it| it.named_by.as_deref() != best_label(it));
            let renamed = renamed.filter(is_matched).collect();
            let matchers = values.iter().map(|(label, values)| format!("{label}=~{}", any_of(values.iter().copied())));
            let matchers = matchers.collect::<Vec<_>>().join(",");
            (!groups.is_empty()).then_some(Part { held, groups, service_labels, matchers, strays, renamed })
        };
        survey.requests.iter().enumerate().filter_map(part).collect()
    }

    fn rate(&self, part: &Part<'_>, suffix: &str, matcher: &str, range: i64) -> String {
        let convention = part.held.convention;
        let rate = |suffix: &str, only: &str, matcher: &str| {
            let metric = format!("{}_{suffix}", convention.histogram);
            format!("rate({}[{range}s])", self.selector(&metric, &[only, &part.matchers, matcher]))
        };
        convention.each_once(|only| rate(suffix, only, matcher), |only| rate("count", only, ""))
    }

    fn expression(&self, part: &Part<'_>, form: Form, range: i64) -> String {
        let convention = part.held.convention;
        let sum = |suffix, keep| part.by_service(&self.rate(part, suffix, "", range), keep);
        let (count, unit) = (sum("count", ""), convention.unit);
        match form {
            Form::Rate => count,
            // Where nothing has ever failed there is no series of failures. Where there is no traffic, this is NaN.
            Form::Failures => {
                let failed = convention.failed.iter().map(|matcher| self.rate(part, "count", matcher, range));
                format!("({} or 0 * {count}) / {count}", part.by_service(&failed.collect::<Vec<_>>().join(" or "), ""))
            }
            Form::Mean => format!("{unit} * {} / {count}", sum("sum", "")),
            Form::Quantile(share) => format!("{unit} * histogram_quantile({share}, {})", sum("bucket", "le,")),
        }
    }
}

impl Part<'_> {
    /// Sums `rates` under [`SERVICE`], which takes the best label that each series has. `keep` ends in a comma.
    fn by_service(&self, rates: &str, keep: &str) -> String {
        let is_plain = self.strays.is_empty() && self.renamed.is_empty();
        let namespace_labels = if is_plain { &[] } else { self.held.convention.namespace };
        let labels: Vec<_> = self.service_labels.iter().chain(namespace_labels).copied().collect();
        let pattern = |label| if is_job(label) { "(?s)(?:.*/)?([^/]+|.+/)" } else { "(?s)(.+)" };
        let mut named = format!("sum by ({keep}{}) ({rates})", labels.join(","));
        for label in self.service_labels.iter().rev() {
            named = format!(r#"label_replace({named},"{SERVICE}","$1","{label}","{}")"#, pattern(label));
        }

        // The exceptions are picked out by all their labels, and take a name that is given or that is in `from`.
        let mut exceptions: BTreeMap<_, Vec<_>> = BTreeMap::new();
        let key = |group: &Group| literally(&labels.iter().map(|it| group.label(it)).collect::<Vec<_>>().join("\n"));
        for group in self.renamed.iter().filter(|group| group.counts) {
            let from = group.named_by.as_deref();
            let name = from.map_or_else(|| group.name.replace('$', "$$"), |_| "$1".to_owned());
            exceptions.entry((from, name)).or_default().push(key(group));
        }
        for group in self.strays.iter().chain(self.renamed.iter().filter(|group| !group.counts)) {
            exceptions.entry((None, String::new())).or_default().push(key(group));
        }
        for ((from, name), keys) in exceptions {
            let joined = labels.iter().copied().chain(from).map(quoted).collect::<Vec<_>>().join(",");
            let rest = from.map(|label| format!("\n{}", pattern(label))).unwrap_or_default();
            let (name, keys) = (quoted(&name), quoted(&format!("(?:{}){rest}", keys.join("|"))));
            let keyed = format!(r#"label_join({named},"sentinel_key","\n",{joined})"#);
            named = format!(r#"label_replace({keyed},"{SERVICE}",{name},"sentinel_key",{keys})"#);
        }
        format!("sum by ({keep}{SERVICE}) ({named})")
    }
}
