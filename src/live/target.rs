//! Whether what a person named is there, and where. A slip must not come back as "nothing found".

use std::collections::BTreeSet;

use futures_util::future::{OptionFuture, join3};
use sentinel_domain::{
    Failure, FailureKind, Name, ServiceName, Window,
    evidence::GapReason,
    figure::listed,
    observation::{KubeObject, Reading},
};
use sentinel_providers::{
    kubernetes::{Kubernetes, Resident},
    source::{Answer, Freshness, Metrics, Provider, Question, Sources},
};

use crate::{fault::Fault, spelling::did_you_mean, terminal, wiring::Installation};

pub const WHAT_TO_SET: &str = "put a kubeconfig in ~/.kube/config or KUBECONFIG, or set PROMETHEUS_URL, LOKI_URL, \
     TEMPO_URL, JAEGER_URL, or DD_API_KEY and DD_APP_KEY";

pub struct Target<'a> {
    pub service: Option<&'a ServiceName>,
    /// The service as it was typed.
    pub typed: Option<&'a ServiceName>,
    pub namespace: Option<&'a Name>,
    pub window: Window,
}

#[derive(Default)]
pub struct Found {
    /// Set if the service is known only as it was typed. Telemetry may spell a name with capitals.
    pub service: Option<ServiceName>,
    pub namespace: Option<Name>,
    /// Set if its workloads are all labelled as one other environment than the catalogue's.
    pub other_environment: Option<Name>,
}

impl Target<'_> {
    pub async fn find(&self, installation: &Installation) -> Result<Found, Fault> {
        let Installation { sources, kubernetes, .. } = installation;
        let has_telemetry = sources.metrics.is_some()
            || sources.traces.is_some()
            || sources.logs.as_ref().is_some_and(|logs| kubernetes.as_ref().is_none_or(|it| logs.name() != it.name()));
        let Some(kubernetes) = kubernetes else {
            if !has_telemetry {
                return Err(Fault::unusable(format!("there is nothing to read; {WHAT_TO_SET}")));
            }
            return self.outside_clusters(installation, &Reading::from_iter([])).await;
        };
        let residents = match kubernetes.residents(self.service).await {
            Ok(residents) => residents,
            // The report will show it as a gap.
            Err(_) if has_telemetry => return Ok(Found::default()),
            Err(failure) => return Err(self.unreadable(kubernetes, &failure)),
        };
        if let Some(namespace) = self.namespace.filter(|_| residents.items.is_empty()) {
            check_namespace(kubernetes, namespace).await?;
        }
        let ours: Vec<_> = residents.iter().filter(|it| self.service.is_none() || it.is_asked_for).collect();
        if ours.is_empty() {
            return self.outside_clusters(installation, &residents).await;
        }

        let (native, foreign): (Vec<_>, Vec<_>) = ours.into_iter().partition(|it| it.other_environment.is_none());
        let counted = if native.is_empty() { &foreign } else { &native };
        let namespaces: BTreeSet<_> = counted.iter().map(|it| &it.namespace).collect();
        if let Some(service) = self.service.filter(|_| namespaces.len() > 1) {
            let several = listed(&namespaces);
            return Err(Fault::unusable(format!("{service} runs in namespaces {several}; choose with --namespace")));
        }
        let environments: BTreeSet<_> = foreign.iter().flat_map(|it| &it.other_environment).collect();
        let other_environment = environments.first().filter(|_| native.is_empty() && environments.len() == 1);
        if other_environment.is_none() && self.service.is_none() && !foreign.is_empty() {
            let (names, own) = (listed(foreign.iter().map(|it| &it.service)), installation.catalogue.environment());
            terminal::note(format_args!("Left out, as labelled with another environment than {own}: {names}."));
        }
        let namespace = namespaces.first().copied().cloned();
        Ok(Found { service: None, namespace, other_environment: other_environment.copied().cloned() })
    }

    /// A service need not be a workload, if it has an entry or telemetry.
    async fn outside_clusters(
        &self,
        installation: &Installation,
        residents: &Reading<Resident>,
    ) -> Result<Found, Fault> {
        let Installation { sources, catalogue, kubernetes, .. } = installation;
        let Some(service) = self.service else { return Ok(Found::default()) };
        let is_cluster_whole = !residents.truncated && !has_failed(residents, FailureKind::is_transient);
        if catalogue.entry(service).is_some() {
            return Ok(Found::default());
        }
        if !is_cluster_whole || may_have_telemetry(sources, service, self.window).await {
            if let Some(hint) = did_you_mean(service, residents.iter().map(|it| it.service.as_str())) {
                terminal::note(format_args!("No workload that could be seen is `{service}`{hint}"));
            }
            return Ok(Found::default());
        }
        if let Some(typed) = self.typed.filter(|typed| *typed != service)
            && may_have_telemetry(sources, typed, self.window).await
        {
            return Ok(Found { service: Some(typed.clone()), ..Found::default() });
        }
        let all = Question { service: None, window: self.window };
        let series = sources.metrics.as_ref().map(|metrics| metrics.series(&all, &Metrics::All, Freshness::Shared));
        let series = OptionFuture::from(series).await.and_then(Result::ok);
        let measured = series.iter().flat_map(Reading::iter).map(|it| &it.service);
        let named = residents.iter().map(|it| &it.service).chain(catalogue.entries().map(|it| &it.name));
        let known: BTreeSet<_> = named.chain(measured).map(ServiceName::as_str).collect();

        let place = match (self.namespace, kubernetes) {
            (Some(namespace), _) => format!("namespace {namespace}"),
            (None, Some(kubernetes)) => format!("cluster {}", listed(kubernetes.cluster_names())),
            (None, None) => format!("the telemetry from {}", self.window),
        };
        let hint = did_you_mean(service, known.iter().copied())
            .or_else(|| known.first().map(|_| format!("; it has {}", listed(&known))))
            .unwrap_or_default();
        let unseen = residents.gaps.first().map(|gap| format!("\nNot everything could be seen: {}", gap.detail));
        Err(Fault::unusable(format!("no service `{service}` was found in {place}{hint}{}", unseen.unwrap_or_default())))
    }

    fn unreadable(&self, kubernetes: &Kubernetes, failure: &Failure) -> Fault {
        let advice = match (failure.kind, self.namespace) {
            (FailureKind::Authorization, _) if !failure.message.contains("forbidden") => {
                "Sign in to the cluster again."
            }
            (FailureKind::Authorization, Some(_)) => {
                "Check the namespace's spelling, and that this context may read it."
            }
            (FailureKind::Authorization, None) => "Name a namespace that you may read, with --namespace.",
            _ => "Check that `kubectl get pods` works, or choose another --context.",
        };
        Fault::failed(format!(
            "cluster {} cannot be read: {}\n{advice}",
            listed(kubernetes.cluster_names()),
            failure.message
        ))
    }
}

/// The API server lists a namespace that does not exist as an empty one.
pub async fn check_namespace(kubernetes: &Kubernetes, namespace: &Name) -> Result<(), Fault> {
    let all = kubernetes.namespaces().await.ok().filter(|all| !all.truncated && all.gaps.is_empty());
    let Some(all) = all.filter(|all| all.iter().all(|it| it.name() != namespace.as_str())) else { return Ok(()) };
    let names: Vec<_> = all.iter().map(KubeObject::name).map(Name::new).collect();
    let hint = did_you_mean(namespace, names.iter().map(Name::as_str));
    let hint = hint.unwrap_or_else(|| format!("; it has {}", listed(&names)));
    let clusters = listed(kubernetes.cluster_names());
    Err(Fault::unusable(format!("cluster {clusters} has no namespace `{namespace}`{hint}")))
}

/// A source that fails may know it. A cluster's logs are left out, since they go by its workloads.
async fn may_have_telemetry(sources: &Sources, service: &ServiceName, window: Window) -> bool {
    fn may<T>(answer: Option<Answer<Reading<T>>>) -> bool {
        answer.is_some_and(|answer| answer.map_or(true, |it| !it.items.is_empty() || has_failed(&it, |_| true)))
    }
    let question = Question { service: Some(service.clone()), window };
    let cluster = sources.cluster.as_ref().map(|cluster| cluster.name());
    let (series, spans, lines) = join3(
        OptionFuture::from(sources.metrics.as_ref().map(|it| it.series(&question, &Metrics::All, Freshness::Shared))),
        OptionFuture::from(sources.traces.as_ref().map(|it| it.spans(&question))),
        OptionFuture::from(sources.logs.as_ref().filter(|it| Some(it.name()) != cluster).map(|it| it.lines(&question))),
    )
    .await;
    may(series) || may(spans) || may(lines)
}

fn has_failed<T>(reading: &Reading<T>, counts: impl Fn(FailureKind) -> bool) -> bool {
    reading.gaps.iter().any(|gap| matches!(gap.reason, GapReason::Failed(kind) if counts(kind)))
}
