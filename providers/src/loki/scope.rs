//! Which streams a question is about, and whose each line is.

use std::collections::BTreeSet;

use sentinel_domain::{Name, ServiceName, figure::listed};

use super::{Loki, api::Entry};
use crate::{
    labels::{self, Label, any_of},
    namespaces,
    source::{Answer, Freshness, Question},
};

/// The likeliest first.
const SERVICES: &[&str] = &[
    "service_name",
    "service",
    "app",
    "app_kubernetes_io_name",
    "application",
    "k8s_deployment_name",
    "compose_service",
    "container",
    "container_name",
    "k8s_container_name",
    "job",
];
const NAMESPACES: &[&str] = &["namespace", "k8s_namespace_name", "namespace_name", "kubernetes_namespace_name"];
const PODS: &[&str] = &["pod", "k8s_pod_name", "pod_name", "kubernetes_pod_name", "service_instance_id", "instance"];
/// What Loki and OpenTelemetry call a service that has no name.
const UNNAMED: &str = "unknown_service";

pub struct Scope<'a> {
    loki: &'a Loki,
    pub selector: String,
    pub about: About<'a>,
}

pub enum About<'a> {
    One(&'a ServiceName),
    All { label: &'a str, services: usize },
}

fn candidates<'a>(chosen: Option<&'a Label>, usual: &'static [&'static str]) -> impl Iterator<Item = &'a str> + Clone {
    chosen.map(Label::as_str).into_iter().chain(usual.iter().copied().filter(move |_| chosen.is_none()))
}

/// Collectors on Kubernetes write `NAMESPACE/NAME` into `job`, from where Loki may copy it to `service_name`.
fn parts(value: &str) -> (Option<&str>, &str) {
    let mut parts = value.rsplit('/').filter(|part| !part.is_empty());
    let name = parts.next().unwrap_or(value);
    (parts.next(), name)
}

impl Loki {
    /// The inner error says why no stream is about the question, and what to do.
    pub(super) async fn scope<'a>(
        &'a self,
        question: &'a Question,
        freshness: Freshness,
    ) -> Answer<Result<Scope<'a>, String>> {
        let (settings, service) = (&self.settings, question.service.as_ref());
        let known = self.label_names(question.window, freshness).await?;
        let is_known = |label: &&str| known.iter().any(|it| it == label);

        let namespaces = self.namespaces(service);
        let within = any_of(namespaces.iter().copied().chain([""]));
        let within = candidates(settings.namespace_label.as_ref(), NAMESPACES)
            .filter(|label| is_known(label) && !namespaces.is_empty())
            .map(|label| format!("{label}=~{within}"));
        let common: Vec<_> = within.chain(labels::matchers(&settings.labels)).collect();
        let selector = |own: Vec<String>| format!("{{{}}}", [own, common.clone()].concat().join(", "));
        let scope = |own, about| Ok(Ok(Scope { loki: self, selector: selector(own), about }));

        if let Some((service, own)) = service.and_then(|service| Some((service, settings.selectors.get(service)?))) {
            return scope(own.matchers().collect(), About::One(service));
        }
        let tried: Vec<_> = candidates(settings.service_label.as_ref(), SERVICES).filter(is_known).collect();
        for &label in &tried {
            let any = vec![format!("{label}=~\".+\"")];
            let values = self.label_values(label, &selector(any.clone()), question.window, freshness).await?;
            let values = values.iter().map(String::as_str).filter(|it| !it.is_empty() && !it.starts_with(UNNAMED));
            let Some(service) = service else {
                match values.count() {
                    0 => continue,
                    services => return scope(any, About::All { label, services }),
                }
            };
            let name = self.catalogue.label_of(service);
            let is_own = |value: &&str| [*value, parts(value).1].iter().any(|it| it.eq_ignore_ascii_case(name));
            let mut own: Vec<_> = values.filter(is_own).collect();
            if !candidates(settings.namespace_label.as_ref(), NAMESPACES).any(|label| is_known(&label)) {
                own.retain(|value| self.counts(service, parts(value).0));
            }
            if !own.is_empty() {
                return scope(vec![format!("{label}=~{}", any_of(own))], About::One(service));
            }
        }
        let among = if common.is_empty() { String::new() } else { format!(" in {}", selector(Vec::new())) };
        Ok(Err(match service {
            _ if known.is_empty() => "Loki has no streams in the window; check `tenant` under [loki]".to_owned(),
            Some(service) if !tried.is_empty() => format!(
                "no stream{among} has {} as its {}; set `telemetry` in its [[services]] entry, or add it to \
                 [loki.selectors]",
                self.catalogue.label_of(service),
                tried.join(" or ")
            ),
            _ => format!(
                "no label names a service{among}; check `labels` under [loki], or set `service_label` to one of {}",
                listed(known.iter().filter(|label| !label.starts_with("__")))
            ),
        }))
    }

    /// None stands for all. A question about every service also covers the namespaces that entries name.
    fn namespaces(&self, service: Option<&ServiceName>) -> BTreeSet<&str> {
        let own = self.catalogue.namespaces_of(service);
        let named = self.catalogue.entries().filter_map(|entry| entry.namespace.as_ref());
        own.iter().chain(named.filter(|_| service.is_none() && !own.is_empty())).map(Name::as_str).collect()
    }

    fn counts(&self, service: &ServiceName, namespace: Option<&str>) -> bool {
        namespaces::counts(&self.catalogue, Some(service), namespace)
    }
}

impl Scope<'_> {
    /// The line's service and namespace. `None` if it does not count.
    pub fn owner<'e>(&self, entry: &'e Entry) -> Option<(ServiceName, Option<&'e str>)> {
        let Loki { settings, catalogue, .. } = self.loki;
        let labelled = candidates(settings.namespace_label.as_ref(), NAMESPACES).find_map(|label| entry.label(label));
        let service = match self.about {
            About::One(service) => service.clone(),
            About::All { label, .. } => match settings.selectors.iter().find(|(_, own)| own.selects(entry)) {
                Some((service, _)) => service.clone(),
                None => {
                    let (_, name) = parts(entry.label(label).filter(|it| !it.starts_with(UNNAMED))?);
                    Some(catalogue.labelled(name)).filter(|it| !settings.selectors.contains_key(it))?
                }
            },
        };
        let prefix = || {
            let values = candidates(settings.service_label.as_ref(), SERVICES).filter_map(|label| entry.label(label));
            let is_own = |name: &str| name.eq_ignore_ascii_case(catalogue.label_of(&service));
            values.map(parts).find(|(_, name)| is_own(name))?.0
        };
        let namespace = labelled.or_else(prefix);
        self.loki.counts(&service, namespace).then_some((service, namespace))
    }

    pub fn pod(&self, entry: &Entry) -> Option<Name> {
        candidates(self.loki.settings.pod_label.as_ref(), PODS).find_map(|label| entry.label(label)).map(Name::new)
    }
}
