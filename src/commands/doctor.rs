//! `sentinel doctor`

use std::path::PathBuf;

use sentinel_actors::Adapters;
use sentinel_domain::{Redacted, ServiceName, figure::listed};
use serde::Serialize;

use crate::{
    client::{self, Client, Options},
    config::{Config, Environment},
    fault::Fault,
    oauth::Installs,
    preflight::{
        Connectivity, Verdict, filters, receiver,
        services::{self, MOST_SERVICES, Survey},
    },
    terminal,
    wiring::{Database, Installation},
};

#[derive(clap::Args)]
pub struct Arguments {
    /// The configuration file [default: SENTINEL_CONFIG]
    #[arg(long, value_name = "FILE")]
    config: Option<PathBuf>,
    /// Also show what is found of each service, or of those that are named
    #[arg(long, value_name = "NAME", num_args = 0..=MOST_SERVICES, value_parser = client::id::<ServiceName>)]
    services: Option<Vec<ServiceName>>,
    /// Check the receiver that is deployed there instead, with SENTINEL_TOKEN or else SENTINEL_API_TOKEN
    #[arg(long, conflicts_with_all = ["config", "services"])]
    url: Option<String>,
    /// Print the result as JSON
    #[arg(long)]
    json: bool,
}

#[derive(Serialize)]
struct Report {
    #[serde(flatten)]
    connectivity: Connectivity,
    #[serde(flatten)]
    survey: Option<Survey>,
    /// The entries of `[incidents]` that no page would match.
    filter_warnings: Vec<Redacted>,
}

pub async fn run(Arguments { config, services: named, url, json }: Arguments) -> Result<(), Fault> {
    if url.is_some() {
        let findings = receiver::check(&Client::even_without_token(&Options { url, json })?).await;
        terminal::show(&findings, json, |page| terminal::connectivity(&findings.connectivity, page))?;
        return findings.failure.map_or(Ok(()), |setback| Err(Fault::failed(setback)));
    }
    let (config, environment) = (Config::load(config.as_deref())?, Environment::read()?);
    // Only an OAuth install needs the store, and a check should not leave one behind.
    let store = if Installs::are_wanted()? { Some(Database::named()?.open().await?) } else { None };
    let installation = Installation::live(&config, &environment, store.as_ref(), Adapters::default()).await?;
    let Installation { sources, catalogue, preflights, .. } = &installation;
    let connectivity = preflights.connectivity().await;
    let paged = match &sources.paging {
        Some(paging) if named.is_some() || config.incidents.entries().next().is_some() => Some(paging.services().await),
        _ => None,
    };
    let filter_warnings = filters::warnings(&config.incidents, catalogue, paged.iter().flatten().next());
    let mut report = Report { connectivity, survey: None, filter_warnings };
    if let Some(named) = &named {
        let survey = services::survey(sources, paged.as_ref(), &config.incidents, named).await;
        // A cluster runs much that never pages, so only a service that was asked for has to be whole.
        let lacking: Vec<_> = survey.services.iter().filter(|it| !it.is_whole()).map(|it| &it.name).collect();
        if !named.is_empty() && !lacking.is_empty() {
            report.connectivity.problems.push(format!("something is missing for {}", listed(lacking)).into());
            report.connectivity.status = Verdict::NotReady;
        }
        report.survey = Some(survey);
    }
    terminal::show(&report, json, |page| {
        let services = report.survey.iter().map(|survey| terminal::survey(survey, page));
        services.chain([terminal::connectivity(&report.connectivity, page)]).collect::<Vec<_>>().join("\n\n")
    })?;
    for warning in &report.filter_warnings {
        terminal::note(format_args!("warning: {warning}"));
    }
    match report.connectivity.status {
        Verdict::Ready => Ok(()),
        Verdict::NotReady => Err(Fault::failed("not ready; docs/setup.md has the steps")),
    }
}
